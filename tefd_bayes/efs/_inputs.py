"""Rows and labels, in the form that the kernels take."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from tefd_bayes._shared.errors import InputError

MAX_CLASSES = 1000
LARGEST = 1e100  # squares of sums of anything smaller are finite

_NAMED = (dict, pd.Series, Mapping)  # dict is the quickest to recognise

Row: TypeAlias = Mapping[Any, float] | pd.Series | Sequence[float] | np.ndarray


def kernel_rows(rows: np.ndarray) -> np.ndarray:
    """Return floats in C order, and writable: numba would compile anew for anything else."""
    rows = np.ascontiguousarray(rows, dtype=np.float64)
    return rows if rows.flags.writeable else rows.copy()


def checked_rows(rows: np.ndarray) -> np.ndarray:
    if max(rows.max(), -rows.min()) > LARGEST:
        raise InputError(f"Values beyond ±{LARGEST:g} cannot be used.")
    return kernel_rows(rows)


def keys_of(row: Any) -> list[Any] | None:
    return list(row.keys()) if isinstance(row, _NAMED) else None


def single_row(row: Any, keys: list[Any] | None, n_features: int) -> np.ndarray:
    """Return one row as a (1, n_features) array; named values are put in the order of `keys`."""
    if isinstance(row, _NAMED):
        if keys is None:  # after unnamed columns, the keys 0, 1, ... are positions
            given = list(row.keys())
            keys = sorted(given) if set(given) == set(range(n_features)) else given
        try:
            row = [row[key] for key in keys]
        except KeyError as error:
            raise InputError(f"The row lacks the feature {error}.") from None
    try:
        usable = len(row) == n_features and math.hypot(*row) <= LARGEST
    except (TypeError, OverflowError):
        usable = False
    if not usable:
        raise InputError(f"Expected a row of {n_features} finite numbers, not {row!r:.200}.")
    return np.array([row], dtype=np.float64)


def sorted_classes(labels: Iterable[Any]) -> np.ndarray:
    """Return the distinct labels in order, as `classes_` holds them."""
    distinct = set(labels)
    if len(distinct) > MAX_CLASSES:
        raise InputError(f"There are {len(distinct):,} classes; the limit is {MAX_CLASSES:,}.")
    if all(isinstance(label, str) for label in distinct):
        return np.array(sorted(distinct), dtype=object)
    if all(isinstance(label, int | float | np.number | np.bool) for label in distinct) and all(
        label % 1 == 0 for label in distinct
    ):
        return np.array(sorted(distinct))
    raise InputError(f"Labels must be all text or all whole numbers, not {distinct!r:.200}.")
