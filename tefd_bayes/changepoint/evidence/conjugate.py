"""The evidence of a regime of counts, events or memberships.

Each enters through its length and the sums of two statistics, x and y. The fit, the scan, the
segmentation and the stream all call `log_evidence`. The likelihood is raised to a power below 1
where samples are correlated or overdispersed, as in a quasi-likelihood (Wedderburn, 1974).
"""

import math
from typing import NamedTuple

import numpy as np

from tefd_bayes._shared.jit import kernel
from tefd_bayes.changepoint.cleaning import clean, pull_in_spikes, valid_samples
from tefd_bayes.changepoint.evidence.beta import beta_log_evidence
from tefd_bayes.changepoint.families import BERNOULLI, BETA, POISSON
from tefd_bayes.changepoint.memberships import cluster
from tefd_bayes.changepoint.noise import best_split, noise_about_levels, noise_size

BEST_SPLIT = np.zeros(0, np.int64)  # in place of bounds: the two regimes that fit best
_MARGIN = 0.04  # keeps memberships from 0 and 1, where a Beta density has no bound
_REPEAT_PENALTY = 0.5  # where every membership repeats the one before
_SHAPE, _RATE = 1.5, 0.5  # of the Gamma prior on the Beta shapes
_BETA_POWER = 0.65  # memberships are only roughly Beta, and at full power onsets are too sure

Samples = tuple[np.ndarray, np.ndarray, np.ndarray]  # the rows that a model sees, their x and y


class Conjugate(NamedTuple):
    """A family, its prior's two parameters, and the power of its likelihood."""

    family: int
    a: float
    b: float
    weight: float = 1.0
    dispersion: float = 1.0  # of counts: their variance over their mean
    repeat_penalty: float = 0.0  # each membership adds it to the prior's rate, to bound the shapes
    change_penalty: float = 0.0
    slope_penalty: float = 0.0  # these two stay 0: a regime here has no slope and no AR(1) term
    roughness: float = 0.0


@kernel
def rate_samples(family: int, series: np.ndarray, times: np.ndarray) -> Samples:
    """Return counts without their spikes, or events as 0 and 1, each with an exposure of 1."""
    rows = valid_samples(series)[1]
    y = series[rows]
    if family == POISSON:  # the limit leaves room for the long tail that counts have
        y = pull_in_spikes(y, times[rows], max(2.5 * noise_size(y), 2.0))
    low, high = y.min(), y.max()
    for i in range(y.size):
        y[i] = y[i] > low if family == BERNOULLI and low < high else max(np.rint(y[i]), 0.0)
    return rows, np.ones(y.size), y


@kernel
def membership_samples(series: np.ndarray, times: np.ndarray) -> Samples:
    """Return the memberships of the cleaned series, as their two statistics."""
    cleaned = clean(series, times)
    x, y = np.empty(cleaned.rows.size), cluster(cleaned.values)
    for i in range(y.size):
        x[i], y[i] = beta_statistics(y[i])
    return cleaned.rows, x, y


@kernel
def beta_statistics(membership: float) -> tuple[float, float]:
    """Return x and y for one membership."""
    u = _MARGIN + (1 - 2 * _MARGIN) * membership
    return -math.log(u), -math.log(1 - u)


@kernel
def log_evidence(count: float, sum_x: float, sum_y: float, model: Conjugate) -> float:
    """Return a regime's log marginal likelihood, less terms that every partition shares."""
    a, b = model.a, model.b
    count, sum_x, sum_y = model.weight * count, model.weight * sum_x, model.weight * sum_y
    if model.family == BETA:
        rate = b + model.repeat_penalty * count
        return beta_log_evidence(count, rate + sum_x, rate + sum_y, a, b)
    shared = math.lgamma(a + sum_y) - math.lgamma(a)
    if model.family == POISSON:
        return shared + a * math.log(b) - (a + sum_y) * math.log(b + sum_x)
    failures = math.lgamma(b + max(count - sum_y, 0.0)) - math.lgamma(b)
    return shared + failures + math.lgamma(a + b) - math.lgamma(a + b + count)


@kernel
def split_log_factors(x: np.ndarray, y: np.ndarray, model: Conjugate) -> np.ndarray:
    """Return the log Bayes factor of a change at each sample; place 0, no change, has 0."""
    n, all_x, all_y = float(y.size), x.sum(), y.sum()
    whole, factors = log_evidence(n, all_x, all_y, model), np.zeros(y.size)
    sum_x = sum_y = 0.0
    for m in range(1, y.size):
        sum_x, sum_y = sum_x + x[m - 1], sum_y + y[m - 1]
        after = log_evidence(n - m, all_x - sum_x, all_y - sum_y, model)
        factors[m] = log_evidence(float(m), sum_x, sum_y, model) + after - whole
    if model.family == BETA and y.min() == y.max():  # the series is constant
        factors[1:] = -np.inf
    return factors


@kernel
def calibrate(
    family: int, x: np.ndarray, y: np.ndarray, effect: float, penalty: float, bounds: np.ndarray
) -> Conjugate:
    """Centre the prior on the data, and set the power from the noise within regimes.

    `effect` is the prior standard deviation of a change of rate, or 0 for about as much as the
    rate itself. `bounds` are those of the regimes, or `BEST_SPLIT`.
    """
    signal, exposure, repeats = y.copy(), x.copy(), 0
    if family == BETA:
        for i in range(y.size):
            signal[i], exposure[i] = y[i] - x[i], 1.0
            repeats += i > 0 and y[i] == y[i - 1]
    regimes = bounds.copy() if bounds.size else best_split(signal)
    variance, inflation = noise_about_levels(signal, exposure, regimes, family == POISSON)
    rate, power, dispersion = (y.sum() + 0.5) / (x.sum() + 1), 1.0, 1.0
    if family == BETA:
        a, b, power = _SHAPE, _RATE, _BETA_POWER
    elif family == BERNOULLI:
        size = 1 / min(rate, 1 - rate)
        if effect:
            size = max(2 * rate * (1 - rate) / effect**2 - 1, 0.5)
        a, b = size * rate, size * (1 - rate)
    else:
        a, dispersion = 2 * (rate / effect) ** 2 if effect else 1.0, max(variance, 1.0)
        b = a / rate
    weight, repeat_penalty = power / (inflation * dispersion), _REPEAT_PENALTY * repeats / y.size
    return Conjugate(family, a, b, weight, dispersion, repeat_penalty, penalty, 0.0, 0.0)
