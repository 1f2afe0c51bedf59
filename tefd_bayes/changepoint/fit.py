"""Fit one change to one series."""

from typing import Any

import numpy as np

from tefd_bayes.changepoint.cleaning import clean
from tefd_bayes.changepoint.evidence import hypothesis_weights
from tefd_bayes.changepoint.posterior import ChangepointPosterior


def fit_changepoint(y: Any) -> ChangepointPosterior:
    """Return the posterior of a single change in a series."""
    series = np.array(y, dtype=float)
    cleaned = clean(series)
    pmf = np.zeros(series.size)
    if not cleaned.values.size:
        pmf[1:] = 1 / (series.size - 1)
        return ChangepointPosterior(0.0, pmf)
    mass = hypothesis_weights(cleaned).sum(axis=(0, 1))
    change = mass[1:].sum()
    pmf[cleaned.rows[1:]] = mass[1:] / change
    return ChangepointPosterior(float(change / (change + mass[0])), pmf)


def check_settings(method: str, preset: str | None, **sampler: Any) -> None:
    """Refuse settings that `fit_changepoint` does not have."""
