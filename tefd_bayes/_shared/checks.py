"""Checks of settings, tables and labels that several methods share."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np

from tefd_bayes._shared.errors import InputError


def check_choice(name: str, value: Any, *choices: Any) -> None:
    """Refuse a setting that is none of its choices."""
    if value not in choices:
        raise InputError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}")


def check_count(name: str, value: Any, low: int, high: float = math.inf, *others: Any) -> None:
    """Refuse a setting that is neither a whole number in this range nor one of `others`."""
    _check_range(name, value, Integral, low, high, others)


def check_number(name: str, value: Any, low: float, high: float = math.inf, *others: Any) -> None:
    """Refuse a setting that is neither a number in this range nor one of `others`."""
    _check_range(name, value, Real, low, high, others)


def _check_range(
    name: str, value: Any, kind: Any, low: float, high: float, others: tuple[Any, ...]
) -> None:
    if not (low <= value <= high if isinstance(value, kind) else value in others):
        number = "a whole number" if kind is Integral else "a number"
        span = f"of at least {low:g}" if high == math.inf else f"from {low:g} to {high:,g}"
        allowed = ", or ".join([f"{number} {span}", *map(repr, others)])
        raise InputError(f"{name} must be {allowed}, not {value!r}")


def as_pandas(data: Any) -> Any:
    """Return any library's frame or series as that of pandas, and all else as it is.

    Names are kept, and times become a `DatetimeIndex`. Polars and Arrow have no index, so their
    first column of times serves as one.

    Examples
    --------
    >>> import datetime, pyarrow
    >>> as_pandas(pyarrow.table({"day": [datetime.date(2026, 3, 14)], "flow": [1.5]}))
                flow
    day
    2026-03-14   1.5
    """
    if isinstance(data, np.ndarray | list | tuple | dict):
        return data
    import pandas as pd

    if not isinstance(data, pd.DataFrame | pd.Series):
        import narwhals as nw

        frame = nw.from_native(data, pass_through=True, allow_series=True)
        frame = frame.collect() if isinstance(frame, nw.LazyFrame) else frame
        if not isinstance(frame, nw.DataFrame | nw.Series):
            return data
        data = frame.to_pandas()
        kinds = frame.schema if isinstance(frame, nw.DataFrame) else {}
        times = [name for name, kind in kinds.items() if kind in (nw.Datetime, nw.Date)]
        if times and times[0] in data:  # or else Arrow has restored the index of pandas
            data = data.set_index(pd.DatetimeIndex(data.pop(times[0])))
    if isinstance(data.index, pd.PeriodIndex):
        return data.to_timestamp()
    if isinstance(data.index.dtype, pd.ArrowDtype) and data.index.dtype.kind == "M":
        return data.set_axis(pd.DatetimeIndex(data.index))
    return data


def as_floats(data: Any, name: str) -> np.ndarray:
    """Return a fresh array of floats, with NaN for whatever is missing or masked.

    Examples
    --------
    >>> as_floats([1, None], "the series")
    array([ 1., nan])
    """
    data = as_pandas(data)
    if hasattr(data, "columns") and hasattr(data, "iloc"):  # a DataFrame, without loading pandas
        readings = np.empty(data.shape[::-1])
        for place, (label, column) in enumerate(data.items()):
            readings[place] = as_floats(column, f"column {label!r}")
        return readings.T
    try:
        dtype = data.dtype if hasattr(data, "dtype") else np.asarray(data).dtype
        if getattr(dtype, "kind", "f") in "cmM":
            raise TypeError("dates, durations and complex numbers are not readings")
        if isinstance(data, np.ma.MaskedArray):
            data = np.ma.filled(data.astype(float), np.nan)
        elif hasattr(data, "isna"):
            data = data.to_numpy(dtype=float, na_value=np.nan)
        elif dtype == np.dtype(object):
            from pandas import isna

            data = np.where(isna(np.asarray(data)), np.nan, data)
        return np.array(data, dtype=float, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers only: {error}") from error


def plain_table(table: Any) -> Any:
    """Prepare a table for scikit-learn, which ignores masks and names no column that it refuses."""
    import pandas as pd

    table = as_pandas(table)
    if isinstance(table, np.ma.MaskedArray):
        return as_floats(table, "the table")
    if isinstance(table, pd.DataFrame) and any(kind.kind not in "biuf" for kind in table.dtypes):
        return pd.DataFrame(as_floats(table, "the table"), table.index, table.columns)
    return table


def check_labelled(labels: Any) -> None:
    """Refuse labels with a gap, which scikit-learn lets through among text."""
    import pandas as pd

    values = np.asarray(labels, dtype=object if isinstance(labels, list | tuple) else None)
    if values.ndim and (missing := np.argwhere(pd.isna(values))).size:
        raise InputError(f"row {missing[0, 0]} has no label (None or NaN); leave such rows out")
