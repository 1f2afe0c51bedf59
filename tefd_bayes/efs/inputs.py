"""Rows and labels, in the form that the kernels take."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from tefd_bayes._shared.checks import as_floats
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
    """Return the rows, unless a value is too large for the kernels."""
    if max(np.fmax.reduce(rows, None), -np.fmin.reduce(rows, None)) > LARGEST:
        raise InputError(f"Values beyond ±{LARGEST:g} cannot be used.")
    return kernel_rows(rows)


def keys_of(row: Any) -> list[Any] | None:
    """Return a row's keys; None if its values have no names."""
    return list(row.keys()) if isinstance(row, _NAMED) else None


def single_row(row: Any, keys: list[Any] | None, n_features: int) -> np.ndarray:
    """Return one row as a (1, n_features) array; named values are put in the order of `keys`."""
    if isinstance(row, _NAMED):
        if keys is None:  # after unnamed columns, the keys 0, 1, ... are positions
            given = list(row.keys())
            keys = sorted(given) if set(given) == set(range(n_features)) else given
        if len(row) and not any(key in row for key in keys):
            raise InputError(f"The row has none of the features, such as {keys[0]!r}.")
        row = [row.get(key) for key in keys]
    return row_of(row, n_features)


def row_of(values: Any, n_features: int) -> np.ndarray:
    """Return numbers as a (1, n_features) array; None, NA and NaN are missing."""
    try:
        if len(values) == n_features and math.hypot(*values) <= LARGEST:
            return np.array([values], dtype=np.float64)
    except (TypeError, OverflowError):
        pass
    try:
        present = [value for value in values if not pd.isna(value)]
        if len(values) == n_features and math.hypot(*present) <= LARGEST:
            return as_floats(values, "the row")[None]
    except (TypeError, OverflowError, ValueError):
        pass
    raise InputError(f"Expected a row of {n_features} finite numbers or gaps, not {values!r:.200}.")


def checked_weights(weights: Any, n_rows: int) -> np.ndarray:
    """Return a weight for each row."""
    weights = np.ones(n_rows) if weights is None else as_floats(weights, "sample_weight")
    if weights.shape != (n_rows,):
        raise InputError(f"sample_weight has shape {weights.shape}, not {(n_rows,)}.")
    if not ((weights == 0) | (weights >= 1 / LARGEST) & (weights <= LARGEST)).all():
        raise InputError(f"A weight must be zero, or from {1 / LARGEST:g} to {LARGEST:g}.")
    return weights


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
