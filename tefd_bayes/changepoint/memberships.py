"""Fuzzy c-means (Bezdek, 1981): two centres, fuzzifier 2, the membership of the lower centre."""

import math
from typing import Any

import numpy as np

from tefd_bayes.changepoint.cleaning import valid_samples
from tefd_bayes.changepoint.inputs import as_series
from tefd_bayes.changepoint.noise import dot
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
    values, rows, _, _ = valid_samples(series)
    memberships = np.full(series.size, np.nan)
    memberships[rows] = cluster(values)
    return memberships


@vectorised
def cluster(values: np.ndarray) -> np.ndarray:
    """Return the memberships of values near 1 in size."""
    low, high = centres(values)
    memberships = np.empty(values.size)
    for i in range(values.size):
        memberships[i] = min(max(membership(values[i], low, high), EDGE), 1 - EDGE)
    return memberships


@vectorised
def centres(values: np.ndarray) -> tuple[float, float]:
    """Return the two centres of values near 1 in size; a constant lies midway between them."""
    n, mean = values.size, values.sum() / values.size
    spread = math.sqrt(dot(values, values) / n - mean * mean)
    if not spread > 0:
        return mean - 1, mean + 1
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
