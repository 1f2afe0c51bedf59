"""The paper's model with the Beta shapes integrated out.

A segment of memberships u enters through its size and two *rates*, ``RATE - sum(log u)`` and
``RATE - sum(log(1 - u))``. In x = log a and y = log b its evidence is the integral of
``exp(log_density)``, up to a factor that is the same for every switchpoint.
"""

import math

import numpy as np

from tefd_bayes._shared.jit import kernel

SHAPE, RATE = 0.1, 0.1  # of the Gamma prior on a, b, c and d
_PRIOR_SCALE = 2 * (SHAPE * math.log(RATE) - math.lgamma(SHAPE))


def segment_statistics(memberships: np.ndarray) -> np.ndarray:
    """Return (size, rate of a, rate of b) for the segments before and after m = 1..n."""
    terms = np.stack([np.ones(memberships.size), -np.log(memberships), -np.log1p(-memberships)], 1)
    statistics = np.zeros((2, *terms.shape))
    statistics[0] = terms.cumsum(axis=0)
    statistics[1, :-1] = terms[:0:-1].cumsum(axis=0)[::-1]
    return statistics + np.array([0, RATE, RATE])


@kernel
def log_density(x: float, y: float, size: float, rate_a: float, rate_b: float) -> float:
    """Return the log of prior times likelihood at a = exp(x), b = exp(y)."""
    a, b = math.exp(x), math.exp(y)
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    return _PRIOR_SCALE + SHAPE * (x + y) - a * rate_a - b * rate_b - size * log_beta


@kernel
def _polygammas(x: float) -> tuple[float, float]:
    """Return digamma and trigamma, by recurrence and then their asymptotic series."""
    digamma = trigamma = 0.0
    while x < 8:
        digamma, trigamma, x = digamma - 1 / x, trigamma + 1 / (x * x), x + 1
    r, q = 1 / x, 1 / (x * x)
    digamma += math.log(x) - r / 2 - q * (1 / 12 - q * (1 / 120 - q / 252))
    return digamma, trigamma + r + q / 2 + r * q * (1 / 6 - q * (1 / 30 - q / 42))


@kernel
def laplace(size: float, rate_a: float, rate_b: float) -> tuple[float, float, float, float, float]:
    """Return the mode (x, y), and the Cholesky factor (xx, yx, yy) of the covariance there."""
    mean_a, mean_b = math.exp(-rate_a / size), math.exp(-rate_b / size)
    gap = 1 - mean_a - mean_b
    x, y = math.log(0.5 + mean_a / (2 * gap)), math.log(0.5 + mean_b / (2 * gap))
    xx = xy = yy = 0.0
    for _ in range(100):
        a, b = math.exp(x), math.exp(y)
        (psi_a, tri_a), (psi_b, tri_b) = _polygammas(a), _polygammas(b)
        psi, tri = _polygammas(a + b)
        pull_x = SHAPE - a * (rate_a + size * (psi_a - psi))
        pull_y = SHAPE - b * (rate_b + size * (psi_b - psi))
        xx, yy = SHAPE + size * a * a * (tri_a - tri), SHAPE + size * b * b * (tri_b - tri)
        xy = -size * a * b * tri
        determinant = xx * yy - xy * xy
        dx, dy = (
            (yy * pull_x - xy * pull_y) / determinant,
            (xx * pull_y - xy * pull_x) / determinant,
        )
        longest = max(abs(dx), abs(dy))
        x, y = x + dx / max(longest, 1.0), y + dy / max(longest, 1.0)
        if longest < 1e-5:
            break
    along = 1 / math.sqrt(xx - xy * xy / yy)
    return x, y, along, -along * xy / yy, 1 / math.sqrt(yy)


@kernel
def log_evidence(size: float, rate_a: float, rate_b: float) -> float:
    """Integrate the shapes out, by the trapezoid rule about their mode.

    The nodes spread out as sinh, which reaches the long tails that a short segment leaves.
    """
    if size == 0:
        return 0.0
    x, y, xx, yx, yy = laplace(size, rate_a, rate_b)
    step, reach = (0.4, 13) if size < 4 else (0.7, 6) if size < 12 else (1.0, 4)
    peak, total = log_density(x, y, size, rate_a, rate_b), 0.0
    for i in range(-reach, reach + 1):
        u = math.sinh(i * step / 3)
        for j in range(-reach, reach + 1):
            v = math.sinh(j * step / 3)
            at = log_density(x + 3 * xx * u, y + 3 * (yx * u + yy * v), size, rate_a, rate_b)
            total += math.exp(at - peak) * math.sqrt((1 + u * u) * (1 + v * v))
    return peak + math.log(total * step * step * xx * yy)


@kernel
def log_evidences(statistics: np.ndarray) -> np.ndarray:
    """Return `log_evidence` for each row of (size, rate of a, rate of b)."""
    out = np.empty(len(statistics))
    for i in range(out.size):
        out[i] = log_evidence(statistics[i, 0], statistics[i, 1], statistics[i, 2])
    return out


def switchpoint_weights(memberships: np.ndarray) -> np.ndarray:
    """Return the unnormalised posterior of m = 1..n."""
    statistics = segment_statistics(memberships).reshape(-1, 3)
    log_weights = log_evidences(statistics).reshape(2, -1).sum(axis=0)
    return np.exp(log_weights - log_weights.max())
