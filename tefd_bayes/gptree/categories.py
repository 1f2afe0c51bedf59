"""Columns of text and categories, as the positions that a `Tree` reads."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from tefd_bayes._shared.checks import as_pandas, plain_table
from tefd_bayes._shared.errors import InputError
from tefd_bayes.gptree.tree import MAX_CATEGORIES
from tefd_bayes.gptree.weighting import repeats_of

Categories = list[list[Any] | None]


def find_categories(X: Any, sample_weight: Any = None) -> Categories:
    """Return each column's categories, or None for one of numbers; nothing if all are numbers.

    A category that occurs once tells of its row alone, and is left out.
    """
    table = _as_frame(as_pandas(X))
    if table is None:
        return []
    repeats = np.ones(len(table))
    if np.shape(sample_weight) == repeats.shape:
        repeats = repeats_of(np.asarray(sample_weight, float))
    found: Categories = []
    for _, column in table.items():
        if not _is_categorical(column):
            found.append(None)
            continue
        codes, values = pd.factorize(column)
        counts: dict[Any, float] = {}
        for value, count in zip(values, np.bincount(codes + 1, repeats)[1:], strict=True):
            counts[_plain(value)] = counts.get(_plain(value), 0) + count
        repeated = sorted((value for value in counts if counts[value] > 1), key=_order)
        commonest = sorted(repeated, key=counts.__getitem__, reverse=True)[:MAX_CATEGORIES]
        found.append(sorted(commonest, key=_order))
    return found if any(levels is not None for levels in found) else []


def number_categories(X: Any, categories: Categories, names: np.ndarray | None) -> Any:
    """Return the table with each category's position in its place; NaN for any other value."""
    X = as_pandas(X)
    if all(levels is None for levels in categories) or np.ndim(X) != 2:
        return plain_table(X)
    table = X.copy(deep=False) if isinstance(X, pd.DataFrame) else pd.DataFrame(_as_objects(X))
    expected = list(table.columns if names is None or not hasattr(X, "columns") else names)
    if table.shape[1] != len(categories) or list(table.columns) != expected:
        wanted = len(categories) if names is None else list(names)
        raise InputError(f"The tree needs the columns of its fit, in their order: {wanted}.")
    for place, levels in enumerate(categories):
        if levels is not None:
            codes, values = pd.factorize(table.iloc[:, place])
            position = {level: number for number, level in enumerate(levels)}
            positions = [position.get(_plain(value), np.nan) for value in values]
            table.isetitem(place, np.array([*positions, np.nan])[codes])
    return plain_table(table)


def _as_frame(X: Any) -> pd.DataFrame | None:
    """Return a table that may hold text as a DataFrame, and None for anything else."""
    if isinstance(X, pd.DataFrame):
        return X
    values = np.asarray(X)
    return pd.DataFrame(_as_objects(X)) if values.ndim == 2 and values.dtype.kind in "OU" else None


def _as_objects(X: Any) -> np.ndarray:
    return np.where(np.ma.getmask(X), np.nan, np.asarray(X, dtype=object))


def _is_categorical(column: pd.Series) -> bool:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return not (column.dtype.ordered and column.dtype.categories.dtype.kind in "biuf")
    if column.dtype.kind not in "OU" or not any(isinstance(value, str) for value in column):
        return False
    # Decimals kept as text, perhaps with a status word among them, are readings all the same.
    numbers = pd.to_numeric(pd.Series(column.dropna().unique(), dtype=object), errors="coerce")
    return not (numbers.notna().mean() > 0.5 and (numbers % 1 > 0).any())


def _plain(value: Any) -> Any:
    """Return a category as a JSON value."""
    value = value.item() if isinstance(value, np.number | np.bool) else value
    return value if isinstance(value, int | float) and np.isfinite(float(value)) else str(value)


def _order(value: Any) -> tuple[bool, Any]:
    return not isinstance(value, Real), value
