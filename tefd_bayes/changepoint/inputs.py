"""Checks on what callers pass in."""

from typing import Any

import numpy as np

from tefd_bayes._shared.checks import as_floats
from tefd_bayes._shared.errors import InputError
from tefd_bayes.changepoint.cleaning import MIN_SAMPLES

MAX_SAMPLES = 250_000  # the default model takes about 1.2 kB a sample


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
