"""The normal rows that a model is fitted on, cut into blocks of time that are left out in turn."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.fft import dct

N_FOLDS = 10

_MOST_ROWS, _MOST_CELLS, _PIECE_ROWS = 50_000, 2_500_000, 1000
_WANDER_BLOCKS = 128


class Sample(NamedTuple):
    """Unbroken stretches of signals, end to end.

    Attributes
    ----------
    levels, filled : ndarray
        The signals, and the same with straight lines across their gaps.
    starts : ndarray
        The first row of each stretch.
    origins : ndarray
        Each row's position among all the normal rows.
    """

    levels: np.ndarray
    filled: np.ndarray
    starts: np.ndarray
    origins: np.ndarray

    @property
    def folds(self) -> np.ndarray:
        """The block of each row."""
        return np.arange(len(self.levels)) * N_FOLDS // len(self.levels)

    def pieces(self) -> Iterator[tuple[int, slice, int]]:
        """Yield each piece of a stretch in one block: the block, its rows, the stretch's start."""
        folds = self.folds
        cuts = np.union1d(self.starts, [*np.flatnonzero(np.diff(folds)) + 1, len(folds)])
        for start, stop in pairwise(cuts.tolist()):
            yield folds[start], slice(start, stop), self.starts[self.starts <= start][-1]


def draw_sample(stretches: list[np.ndarray]) -> Sample:
    """Return all the rows or, of a long baseline, evenly spaced pieces."""
    levels, lengths = np.vstack(stretches), [len(rows) for rows in stretches]
    n_rows, width = levels.shape
    wanted = np.clip(_MOST_CELLS // width, 5 * _PIECE_ROWS, _MOST_ROWS)
    n_pieces = -(-n_rows // _PIECE_ROWS)
    chosen = np.linspace(0, n_pieces - 1, min(n_pieces, wanted // _PIECE_ROWS)).round()
    origins = np.flatnonzero(np.isin(np.arange(n_rows) // _PIECE_ROWS, chosen))
    is_start = np.isin(origins, np.cumsum(lengths)) | (np.diff(origins, prepend=-2) > 1)
    levels = levels[origins].astype(float)
    return Sample(levels, _filled(levels), np.flatnonzero(is_start), origins)


def _filled(levels: np.ndarray) -> np.ndarray:
    filled, rows = levels.copy(), np.arange(len(levels))
    for j in np.flatnonzero(np.isnan(levels).any(axis=0)):
        known = np.isfinite(levels[:, j])
        filled[:, j] = np.interp(rows, rows[known], levels[known, j]) if known.any() else 0
    return filled


def wander(series: np.ndarray, variance: np.ndarray | float) -> np.ndarray:
    """Return how much of each series' variance lies in swings too slow to have been seen often.

    The share in the k-th cosine, which is k half swings long, counts 1/k. So a trend has nearly 1,
    a random walk about 0.7, and noise or a daily cycle nearly 0.
    """
    n_blocks = min(len(series), _WANDER_BLOCKS)
    whole = series[: len(series) // n_blocks * n_blocks]
    means = whole.reshape(n_blocks, -1, *series.shape[1:]).mean(axis=1)
    power = dct(means, axis=0, norm="ortho")[1:] ** 2 / n_blocks
    return np.minimum(np.tensordot(1 / np.arange(1, n_blocks), power, 1) / variance, 1)


def root_mean_square(values: np.ndarray) -> np.ndarray:
    """Return each column's, over the cells that it has."""
    count = np.maximum(np.isfinite(values).sum(axis=0), 1)
    return np.sqrt(np.nansum(np.square(values, dtype=float), axis=0) / count)
