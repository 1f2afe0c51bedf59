"""The evidence of a regime of counts, events or memberships.

Each enters through its length and the sums of two statistics, x and y. The fit, the scan, the
segmentation and the stream all call `log_evidence`. The likelihood is raised to a power below 1
where samples are correlated or overdispersed, as in a quasi-likelihood (Wedderburn, 1974).
"""

import math
from typing import NamedTuple

import numpy as np

from tefd_bayes._shared.jit import kernel
from tefd_bayes.changepoint.cleaning import noise_size, pull_in_spikes
from tefd_bayes.changepoint.families import BERNOULLI, FAMILIES, POISSON
from tefd_bayes.changepoint.models.beta_evidence import beta_log_evidence

BETA = len(FAMILIES)
MARGIN = 0.04  # keeps memberships from 0 and 1, where a Beta density has no bound
_BLUR = 0.5  # where every membership repeats the one before
_SHAPE, _RATE = 1.5, 0.5  # of the Gamma prior on the Beta shapes
_BETA_POWER = 0.65  # memberships are only roughly Beta, and at full power onsets are too sure


class Conjugate(NamedTuple):
    """A family, its prior's two parameters, and the power of its likelihood."""

    family: int
    a: float
    b: float
    weight: float
    dispersion: float  # of counts: their variance over their mean
    blur: float  # of memberships: each adds this to the prior's rate, which bounds the shapes
    change_penalty: float
    slope_penalty: float  # these two are 0: a regime here has no slope and no AR(1) term
    roughness: float


@kernel
def statistics(
    family: int, values: np.ndarray, exposure: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return x and y for each sample: exposure and count, or the two logs of a membership."""
    x, y = exposure.copy(), values.copy()
    if family == BETA:
        for i in range(y.size):
            x[i], y[i] = statistic(values[i])
    return x, y


@kernel
def statistic(membership: float) -> tuple[float, float]:
    """Return x and y for one membership."""
    u = MARGIN + (1 - 2 * MARGIN) * membership
    return -math.log(u), -math.log(1 - u)


@kernel
def pull_in_counts(counts: np.ndarray, times: np.ndarray) -> None:
    """Limit wild counts in place, leaving room for the long tail that counts have."""
    scratch = np.empty(counts.size)
    noise = noise_size(counts, counts.size, scratch)[0]
    pull_in_spikes(counts, times, counts.size, max(2.5 * noise, 2.0), scratch)
    for i in range(counts.size):
        counts[i] = max(np.rint(counts[i]), 0.0)


@kernel
def log_evidence(count: float, sum_x: float, sum_y: float, model: Conjugate) -> float:
    """Return a regime's log marginal likelihood, less terms that every partition shares."""
    a, b = model.a, model.b
    count, sum_x, sum_y = model.weight * count, model.weight * sum_x, model.weight * sum_y
    if model.family == BETA:
        rate = b + model.blur * count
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
    return factors


@kernel
def best_split(values: np.ndarray) -> np.ndarray:
    """Return the bounds of the two levels that fit best, by least squares."""
    n, mean = values.size, values.sum() / values.size
    bounds, total, best = np.full(3, n), 0.0, -1.0
    bounds[0] = 0
    for m in range(1, n):
        total += values[m - 1] - mean
        if total * total / (m * (n - m)) > best:
            bounds[1], best = m, total * total / (m * (n - m))
    return bounds


@kernel
def leftover_noise(
    values: np.ndarray, exposure: np.ndarray, bounds: np.ndarray, counted: bool
) -> tuple[float, float]:
    """Return the variance about each regime's level, and what correlation multiplies a mean's by.

    For counts the variance is over the mean, which is Pearson's dispersion.
    """
    squares = products = 0.0
    for j in range(bounds.size - 1):
        start, stop, previous = bounds[j], bounds[j + 1], 0.0
        level = values[start:stop].sum() / exposure[start:stop].sum()
        for i in range(start, stop):
            residual = values[i] - level * exposure[i]
            if counted and level > 0:
                residual /= math.sqrt(level * exposure[i])
            squares, products = squares + residual * residual, products + residual * previous
            previous = residual
    rho = products / squares if squares > 1e-20 else 0.0
    rho += (bounds.size + 1) * (1 + 2 * rho) / values.size  # what fitting the levels took from it
    rho = min(max(rho, 0.0), 0.99)
    return squares / max(values.size - bounds.size + 1, 1), (1 + rho) / (1 - rho)


@kernel
def calibrate(
    family: int, x: np.ndarray, y: np.ndarray, bounds: np.ndarray, effect: float, penalty: float
) -> Conjugate:
    """Centre the prior on the data, and set the power from the noise within `bounds`.

    Empty bounds stand for the best single split. `effect` is the prior standard deviation of a
    change of rate, or 0 for about as much as the rate itself.
    """
    signal, exposure, repeats = y.copy(), x.copy(), 0
    if family == BETA:
        for i in range(y.size):
            signal[i], exposure[i] = y[i] - x[i], 1.0
            repeats += i > 0 and y[i] == y[i - 1]
    bounds = bounds if bounds.size else best_split(signal)
    variance, inflation = leftover_noise(signal, exposure, bounds, family == POISSON)
    rate, power, dispersion = (y.sum() + 0.5) / (x.sum() + 1), 1.0, 1.0
    if family == BETA:
        a, b, power = _SHAPE, _RATE, _BETA_POWER
    elif family == BERNOULLI:
        size = (
            max(2 * rate * (1 - rate) / effect**2 - 1, 0.5) if effect else 1 / min(rate, 1 - rate)
        )
        a, b = size * rate, size * (1 - rate)
    else:
        a, dispersion = 2 * (rate / effect) ** 2 if effect else 1.0, max(variance, 1.0)
        b = a / rate
    weight, blur = power / (inflation * dispersion), _BLUR * repeats / y.size
    return Conjugate(family, a, b, weight, dispersion, blur, penalty, 0.0, 0.0)
