"""Checks on what callers pass in."""

from typing import Any

import numpy as np

from tefd_bayes._shared.errors import InputError
from tefd_bayes.changepoint.cleaning import MIN_SAMPLES

MAX_SAMPLES = 250_000  # the default model takes about 1.2 kB a sample


def as_floats(data: Any, name: str) -> np.ndarray:
    """Return a fresh array of floats, with NaN for whatever is missing or masked."""
    try:
        dtype = data.dtype if hasattr(data, "dtype") else np.asarray(data).dtype
        if getattr(dtype, "kind", "f") in "cmM":
            raise TypeError("dates, durations and complex numbers are not readings")
        if isinstance(data, np.ma.MaskedArray):
            data = np.ma.filled(data.astype(float), np.nan)
        if hasattr(data, "isna"):
            data = data.to_numpy(dtype=float, na_value=np.nan)
        return np.array(data, dtype=float, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers only: {error}") from error


def as_series(y: Any, min_samples: int = MIN_SAMPLES) -> np.ndarray:
    """Return one series as floats; a table of one column counts as a series."""
    series = as_floats(y, "the series")
    if series.ndim == 2 and series.shape[1] == 1:
        series = series[:, 0]
    if series.ndim != 1:
        raise InputError(
            f"expected one series, not an array of shape {series.shape}; "
            "scan_changepoints and segment take several sensors"
        )
    if series.size > MAX_SAMPLES:
        raise InputError(
            f"the series has {series.size:,} samples and the limit is {MAX_SAMPLES:,}; "
            "segment takes longer ones"
        )
    valid = np.count_nonzero(np.isfinite(series))
    if valid < min_samples:
        raise InputError(
            f"the series is too short: it has {valid} valid samples, "
            f"and at least {min_samples} are needed"
        )
    return series


def check_choice(name: str, value: Any, *choices: Any) -> None:
    """Refuse a setting that is none of its choices."""
    if value not in choices:
        raise InputError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}")


def check_count(name: str, value: Any, least: int) -> None:
    """Refuse a setting that is not a whole number, or is too small."""
    if not isinstance(value, int | np.integer) or value < least:
        raise InputError(f"{name} must be a whole number, at least {least}, not {value!r}")
