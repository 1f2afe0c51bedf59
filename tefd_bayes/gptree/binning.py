"""The training table as the search sees it: small integer codes, with equal rows merged."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed

N_COARSE = 32
_COLUMNS_PER_TASK = 16


class BinnedTable(NamedTuple):
    """Distinct coded rows, sorted by class. Code 0 is a missing value."""

    codes: np.ndarray  # (n_features, n_rows): a test reads one column
    coarse: np.ndarray  # (n_rows, n_features), below N_COARSE: a search reads whole rows
    n_codes: np.ndarray  # the highest code of each column
    labels: np.ndarray
    weights: np.ndarray  # in rows of the table: a row that occurs ten times weighs ten
    n_classes: int
    is_categorical: np.ndarray  # for each column; its coarse codes are all 0

    @property
    def width(self) -> int:
        """The numbers in a genome's node: four, and 32 bits of a set in each further one."""
        return 4 + int(self.n_codes[self.is_categorical].max(initial=-1)) // 32 + 1

    @property
    def all_rows(self) -> np.ndarray:
        """The index of every row, unsigned, which spares the kernels a test for negatives."""
        return np.arange(len(self.labels), dtype=np.uint32)


def encode(
    X: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    n_classes: int,
    max_bins: int | None,
    categories: Sequence[Sequence[Any] | None] | None = None,
    n_jobs: int | None = None,
) -> tuple[BinnedTable, list[np.ndarray], np.ndarray]:
    """Return the sample, each column's highest value of each code, and each row's place.

    Rows are sorted and equal ones merged, so the search sees a repeated row as a heavier one.
    A column with `categories` holds their positions, and each has a code of its own.
    """
    categories = categories or [None] * X.shape[1]
    # Half of the bins follow the rows and half the classes, so that a rare class gets its own.
    class_sizes = np.bincount(labels)
    mass = 0.5 / len(labels) + 0.5 / (np.count_nonzero(class_sizes) * class_sizes[labels])
    dtype = np.uint8 if max_bins is not None and max_bins < 256 else np.uint32
    blocks = Parallel(n_jobs if X.size > 1e6 else 1, prefer="threads")(
        delayed(_encode_columns)(X[:, first : first + _COLUMNS_PER_TASK], mass, max_bins, dtype)
        for first in range(0, X.shape[1], _COLUMNS_PER_TASK)
    )
    tops = [top for _, block_tops in blocks for top in block_tops]
    codes = np.concatenate([block for block, _ in blocks])
    del blocks
    for column, levels in enumerate(categories):
        if levels is not None:
            codes[column] = np.nan_to_num(X[:, column] + 1)
            tops[column] = np.append(-np.inf, np.arange(len(levels)))

    keys = np.empty((len(X), 4 + codes[:, 0].nbytes), np.uint8)
    keys[:, :4] = labels.astype(">u4")[:, None].view(np.uint8)
    keys[:, 4:].view(dtype)[:] = codes.T
    _, kept, merged_into = np.unique(
        keys.view(f"V{keys.shape[1]}").ravel(), return_index=True, return_inverse=True
    )
    del keys
    codes = codes.take(kept, axis=1)

    n_codes = np.array([len(top) - 1 for top in tops])
    coarse = np.empty(codes.shape, np.uint8)
    for column, highest in enumerate(n_codes):
        steps = np.arange(-1, highest) * (N_COARSE - 1) // max(highest, N_COARSE - 1)
        coarse[column] = (steps + 1)[codes[column]]
    is_categorical = np.array([levels is not None for levels in categories])
    coarse[is_categorical] = 0
    sample = BinnedTable(
        codes,
        np.ascontiguousarray(coarse.T),
        n_codes,
        labels[kept].astype(np.uint32),
        np.bincount(merged_into, weights),
        n_classes,
        is_categorical,
    )
    return sample, tops, merged_into


def _encode_columns(
    block: np.ndarray, mass: np.ndarray, max_bins: int | None, dtype: type
) -> tuple[np.ndarray, list[np.ndarray]]:
    codes: np.ndarray = np.zeros(block.shape[::-1], dtype)
    tops = []
    for column, values in enumerate(np.ascontiguousarray(block.T)):
        present = np.flatnonzero(values == values)
        order = present[values[present].argsort()]
        ordered = values[order].astype(np.float64)
        ends = np.flatnonzero(ordered[1:] > ordered[:-1])
        if max_bins is not None and len(ends) >= max_bins:
            ends = _widest_gaps(ordered, ends, np.cumsum(mass[order]), max_bins - 1)
        if len(order):
            ends = np.append(ends, len(order) - 1)
        codes[column, order] = np.repeat(np.arange(1, len(ends) + 1), np.diff(ends, prepend=-1))
        tops.append(np.append(-np.inf, ordered[ends]))
    return codes, tops


def _widest_gaps(ordered: np.ndarray, ends: np.ndarray, mass: np.ndarray, n: int) -> np.ndarray:
    """Keep one of `ends` in each of `n` quantile ranges: a gap between classes must survive."""
    quantile = np.concatenate([[0.0], mass[ends] / mass[-1], [1.0]])
    # The mass on both sides counts too, which keeps the edges of a much repeated value.
    merit = (ordered[ends + 1] / 2 - ordered[ends] / 2) * (quantile[2:] - quantile[:-2])
    ranges = np.minimum((quantile[1:-1] * n).astype(np.int64), n - 1)
    starts = np.flatnonzero(np.diff(ranges, prepend=-1))
    best = np.repeat(np.maximum.reduceat(merit, starts), np.diff(starts, append=len(ends)))
    winners = np.flatnonzero(merit == best)
    return ends[winners[np.diff(ranges[winners], prepend=-1) > 0]]
