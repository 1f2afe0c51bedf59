"""Fuzzy c-means memberships: two centres, fuzzifier 2, the membership of the lower centre."""

import math
from typing import Any

import numpy as np

from tefd_bayes.changepoint.cleaning import gather
from tefd_bayes.changepoint.inputs import as_series
from tefd_bayes.changepoint.vector_math import vectorised

EDGE = 1e-9  # a Beta density is zero or infinite at 0 and 1, and a clean step lands there
_MAX_ITERATIONS = 1000
_SETTLED = 1e-7


def fuzzy_memberships(y: Any) -> np.ndarray:
    """Return each sample's membership of the lower of two fuzzy c-means centres.

    Parameters
    ----------
    y : sequence of float
        The series. A missing or infinite sample gives NaN.

    Returns
    -------
    ndarray
        Strictly between 0 and 1; 0.5 throughout for a constant series.

    Examples
    --------
    >>> fuzzy_memberships([1.0, 1.2, 0.9, 2.0, 3.1, 2.9, 3.0]).round(1)
    array([1. , 1. , 1. , 0.5, 0. , 0. , 0. ])
    """
    series = as_series(y, min_samples=1)
    values, rows = np.empty(series.size), np.empty(series.size, dtype=np.int64)
    count, _, extent = gather(series, values, rows)
    memberships = np.full(series.size, np.nan)
    memberships[rows[:count]] = _cluster(values[:count]) if extent else 0.5
    return memberships


def _cluster(values: np.ndarray) -> np.ndarray:
    from skfuzzy.cluster import cmeans

    # A given start keeps the result repeatable; `seed=` would reseed NumPy's global generator.
    to_low, to_high = (values - values.mean() + [[values.std()], [-values.std()]]) ** 2
    start = np.array([to_high, to_low]) / (to_low + to_high)
    found, memberships, *_ = cmeans(values[None], 2, 2.0, _SETTLED, _MAX_ITERATIONS, init=start)
    return memberships[found[:, 0].argmin()].clip(EDGE, 1 - EDGE)


@vectorised
def centres(values: np.ndarray) -> tuple[float, float]:
    """Return the two centres of values near 1 in size: scikit-fuzzy's result, compiled."""
    n = values.size
    total = energy = 0.0
    for i in range(n):
        total += values[i]
        energy += values[i] * values[i]
    mean = total / n
    spread = math.sqrt(energy / n - mean * mean)
    low, high = mean - spread, mean + spread
    for _ in range(_MAX_ITERATIONS):
        low_weight = low_sum = high_weight = high_sum = 0.0
        for i in range(n):
            u = membership(values[i], low, high)
            low_weight += u * u
            low_sum += u * u * values[i]
            high_weight += (1 - u) * (1 - u)
            high_sum += (1 - u) * (1 - u) * values[i]
        moved = abs(low_sum / low_weight - low) + abs(high_sum / high_weight - high)
        low, high = low_sum / low_weight, high_sum / high_weight
        if moved < _SETTLED * spread:
            break
    return low, high


@vectorised
def membership(value: float, low: float, high: float) -> float:
    """Return a value's membership of the lower centre."""
    to_low, to_high = (value - low) ** 2, (value - high) ** 2
    return to_high / (to_low + to_high)


@vectorised
def cluster_in_place(values: np.ndarray) -> None:
    """Replace values near 1 in size by their memberships."""
    low, high = centres(values)
    for i in range(values.size):
        values[i] = min(max(membership(values[i], low, high), EDGE), 1 - EDGE)
