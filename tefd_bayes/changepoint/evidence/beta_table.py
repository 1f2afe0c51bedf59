"""The Beta evidence of every segment that a window can hold, tabulated for the scan.

With p and q a segment's two rates per sample, the evidence is smooth in the *tilt* |p - q| and
the *scatter* logit(1 - exp(-p) - exp(-q)), so a coarse grid and cubic interpolation are enough.
"""

import math
from functools import lru_cache

import numpy as np

from tefd_bayes._shared.jit import kernel
from tefd_bayes.changepoint.evidence.beta import RATE, SHAPE, beta_log_evidence
from tefd_bayes.changepoint.memberships import EDGE
from tefd_bayes.changepoint.vector_math import exp_in_place, in_order, log_in_place

LONGEST_WINDOW = 200  # past it, the interpolation's error, which grows with the size, would show
_SPACING = 0.4
_LEAST_SCATTER = math.log(RATE / LONGEST_WINDOW) - 2 * _SPACING
_MOST_RATE = 2 * RATE - math.log(EDGE)  # of p + q
_TILTS = int(_MOST_RATE / _SPACING) + 4
_SCATTERS = int((_MOST_RATE / 2 - _LEAST_SCATTER) / _SPACING) + 4


@lru_cache(maxsize=4)
def evidence_table(window: int) -> np.ndarray:
    """Return the log evidence by segment size, tilt and scatter."""
    size, tilt, scatter = np.indices((window + 1, _TILTS, _SCATTERS), dtype=float)
    tilt, scatter = (tilt - 1) * _SPACING, _LEAST_SCATTER + scatter * _SPACING
    q = np.logaddexp(0, -tilt) + np.logaddexp(0, scatter)
    p = q + tilt
    # Most nodes lie too far from any possible segment for interpolation to read them.
    read = (p + q < _MOST_RATE + 7 * _SPACING) & (size * np.exp(scatter + 3 * _SPACING) > RATE)
    table = np.zeros(size.shape)
    evidence = np.vectorize(beta_log_evidence)
    table[read] = evidence(size[read], (size * p)[read], (size * q)[read], SHAPE, RATE)
    return table


@in_order
def _cubic_weights(t: float) -> tuple[float, float, float, float]:
    """Return Lagrange's weights for nodes at -1, 0, 1 and 2."""
    inner, outer = t * (t - 1) * (1 / 6), (t + 1) * (t - 2) * 0.5
    return inner * (2 - t), outer * (t - 1), -outer * t, inner * (t + 1)


@in_order
def _look_up(table: np.ndarray, size: int, tilt: float, scatter: float) -> float:
    row, column = abs(tilt) * (1 / _SPACING), (scatter - _LEAST_SCATTER) * (1 / _SPACING) - 1
    i, j = min(int(row), _TILTS - 4), min(max(int(column), 0), _SCATTERS - 4)
    across, (a, b, c, d) = _cubic_weights(row - i), _cubic_weights(column - j)
    total = 0.0
    for k in range(4):
        near = a * table[size, i + k, j] + b * table[size, i + k, j + 1]
        total += across[k] * (near + c * table[size, i + k, j + 2] + d * table[size, i + k, j + 3])
    return total


@kernel
def switchpoint_weights(memberships: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Return the posterior of m, not normalised, with no change in place 0."""
    n = memberships.size
    segments = 2 * n - 1  # n that start the window, then n - 1 that end it, each by size
    rates, other, weights = np.empty(2 * segments), np.empty(2 * segments), np.empty(n)
    for i in range(n):
        other[i], other[n + i] = memberships[i], 1 - memberships[i]
    log_in_place(other[: 2 * n])
    for side in range(2):
        head = tail = RATE
        for i in range(n):
            head -= other[side * n + i]
            rates[side * segments + i] = head / (i + 1)
        for i in range(n - 1):
            tail -= other[side * n + n - 1 - i]
            rates[side * segments + n + i] = tail / (i + 1)
    for i in range(2 * segments):
        other[i] = -rates[i]
    exp_in_place(other, 0.0)
    tilts, scatters = rates[:segments], rates[segments:]
    for i in range(segments):
        tilts[i] = rates[i] - rates[segments + i]
        scatters[i] = 1 / (other[i] + other[segments + i]) - 1
    log_in_place(scatters)

    weights[0] = largest = _look_up(table, n, tilts[n - 1], scatters[n - 1])
    for m in range(1, n):
        first, second = m - 1, segments - m
        weights[m] = _look_up(table, m, tilts[first], scatters[first])
        weights[m] += _look_up(table, n - m, tilts[second], scatters[second])
        largest = max(largest, weights[m])
    exp_in_place(weights, largest)
    return weights
