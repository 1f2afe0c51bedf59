"""Checks on what callers pass in, and the times of its rows."""

from typing import Any, NamedTuple

import numpy as np

from tefd_bayes._shared.checks import as_floats, as_pandas
from tefd_bayes._shared.errors import InputError

MIN_SAMPLES = 6
MAX_SAMPLES = 250_000  # the default model takes about 1.2 kB a sample
_EVEN = 0.11  # intervals that differ by less are one interval, as calendar months are


class Timeline(NamedTuple):
    """When the rows were read.

    Attributes
    ----------
    index : pandas.Index or None
        The caller's labels.
    order : ndarray or slice
        Puts the rows in time order.
    times : ndarray
        In that order, and in units of the usual interval.
    interval : float or None
        That interval in seconds, if the index holds dates or durations.
    """

    index: Any
    order: Any
    times: np.ndarray
    interval: float | None = None

    def positions(self, rows: Any) -> Any:
        """Return where the caller has these rows, which are counted in time order."""
        return rows if isinstance(self.order, slice) else self.order[rows]

    def restore(self, ordered: np.ndarray) -> np.ndarray:
        """Put values for each row back in the caller's order."""
        restored = np.empty_like(ordered)
        restored[self.order] = ordered
        return restored


def read_timeline(data: Any, length: int) -> Timeline:
    """Return the times in the data's index; rows without any are evenly spaced and in order."""
    index = data.index if hasattr(data, "iloc") else None
    stamps, dated = _stamps(index)
    if stamps is None or length < 2 or np.ptp(stamps) == 0:
        return Timeline(index, slice(None), np.arange(length, dtype=float))
    order: Any = slice(None)
    if (np.diff(stamps) < 0).any():
        rows = np.arange(length)[:: -1 if stamps[0] > stamps[-1] else 1]
        order = rows[np.argsort(stamps[rows], kind="stable")]
    steps = np.diff(stamps[order])
    interval = float(np.median(steps[steps > 0]))
    steps = np.maximum(steps / interval, 1e-3)
    if np.all(np.abs(steps - 1) < _EVEN):
        interval, steps = interval * steps.mean(), np.ones(length - 1)
    return Timeline(index, order, np.append(0.0, steps.cumsum()), interval if dated else None)


def _stamps(index: Any) -> tuple[np.ndarray | None, bool]:
    """Return an index as numbers if it tells the time, and whether those are seconds."""
    if index is None or (hasattr(index, "step") and index.step > 0):
        return None, False
    index = index.to_timestamp() if hasattr(index, "to_timestamp") else index
    if index.inferred_type == "date":
        index = index.astype("datetime64[s]")
    if index.dtype.kind in "mM":
        if index.hasnans:
            raise InputError(f"row {index.isna().argmax()} has no time (NaT); leave it out")
        return np.asarray((index - index.min()).total_seconds()), True
    if index.dtype.kind not in "iuf" or not index.is_unique:
        return None, False
    # Whole numbers that fall and have no name are the old row labels of a table that was reversed.
    may_fall = index.dtype.kind == "f" or index.name is not None
    if index.is_monotonic_increasing or (may_fall and index.is_monotonic_decreasing):
        stamps = index.to_numpy(float)
        return stamps if np.isfinite(stamps).all() else None, False
    return None, False


def is_table(y: Any) -> bool:
    """Say whether the data have several columns."""
    shape: Any = (
        y.shape if hasattr(y, "shape") else np.shape(y[:1]) if isinstance(y, list | tuple) else ()
    )
    return isinstance(y, dict) or (len(shape) == 2 and shape[1] > 1)


def check_length(valid: int, least: int = MIN_SAMPLES) -> None:
    """Refuse a series with too few valid samples."""
    if valid < least:
        raise InputError(
            f"the series is too short: it has {valid} valid samples, "
            f"and at least {least} are needed"
        )


def as_series(y: Any, min_samples: int = MIN_SAMPLES) -> np.ndarray:
    """Return one series as floats; a table of one column counts as a series."""
    series = as_floats(y, "the series")
    if series.ndim == 2 and series.shape[1] == 1:
        series = series[:, 0]
    if series.ndim != 1:
        raise InputError(f"expected one series, not an array of shape {series.shape}")
    if series.size > MAX_SAMPLES:
        raise InputError(
            f"the series has {series.size:,} samples and the limit is {MAX_SAMPLES:,}; "
            "segment takes longer ones"
        )
    check_length(int(np.isfinite(series).sum()), min_samples)
    return series


def as_table(y: Any) -> Any:
    """Return a series or a table as a fresh DataFrame of floats."""
    import pandas as pd

    y = as_pandas(y)
    if isinstance(y, dict | pd.Series):
        try:
            y = pd.DataFrame(y)
        except ValueError as error:
            raise InputError(f"the columns do not make a table: {error}") from error
    readings = as_floats(y, "the data")
    if readings.ndim not in (1, 2):
        raise InputError(f"expected a series or a table, not an array of shape {readings.shape}")
    if not isinstance(y, pd.DataFrame):
        return pd.DataFrame(readings, copy=False)
    return pd.DataFrame(readings, y.index, y.columns, copy=False)


def usable_sensors(table: Any) -> list[Any]:
    """Return the columns that have enough valid samples, of which there must be one."""
    if table.columns.has_duplicates:
        raise InputError(f"two sensors are named {table.columns[table.columns.duplicated()][0]!r}")
    valid = np.isfinite(table.to_numpy()).sum(axis=0)
    check_length(valid.max(initial=0))
    return table.columns[valid >= MIN_SAMPLES].tolist()
