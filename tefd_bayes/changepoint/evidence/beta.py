"""The evidence of a regime of memberships, with the two Beta shapes integrated out.

The shapes have a Gamma(shape, rate) prior. A regime of memberships u enters through its size and
two *rates*, ``rate - sum(log u)`` and ``rate - sum(log(1 - u))``. In x = log a and y = log b its
evidence is the integral of ``exp(log_density)``, up to a factor that every switchpoint shares.
"""

import math

import numpy as np

from tefd_bayes._shared.jit import kernel

SHAPE, RATE = 0.1, 0.1  # of the paper's prior
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(4)
_WEIGHTS = _WEIGHTS * np.exp(_NODES**2 / 2)


@kernel
def log_density(
    x: float, y: float, size: float, rate_a: float, rate_b: float, shape: float
) -> float:
    """Return the log of prior times likelihood at a = exp(x), b = exp(y), less a constant."""
    a, b = math.exp(x), math.exp(y)
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    return shape * (x + y) - a * rate_a - b * rate_b - size * log_beta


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
def laplace(
    size: float, rate_a: float, rate_b: float, shape: float
) -> tuple[float, float, float, float, float]:
    """Return the mode (x, y), and the Cholesky factor (xx, yx, yy) of the covariance there."""
    mean_a, mean_b = math.exp(-rate_a / size), math.exp(-rate_b / size)
    gap = 1 - mean_a - mean_b
    x, y = math.log(0.5 + mean_a / (2 * gap)), math.log(0.5 + mean_b / (2 * gap))
    xx = xy = yy = 0.0
    for _ in range(100):
        a, b = math.exp(x), math.exp(y)
        (psi_a, tri_a), (psi_b, tri_b) = _polygammas(a), _polygammas(b)
        psi, tri = _polygammas(a + b)
        pull_x = shape - a * (rate_a + size * (psi_a - psi))
        pull_y = shape - b * (rate_b + size * (psi_b - psi))
        xx, yy = shape + size * a * a * (tri_a - tri), shape + size * b * b * (tri_b - tri)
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
def beta_log_evidence(
    size: float, rate_a: float, rate_b: float, shape: float, rate: float
) -> float:
    """Integrate the shapes out, by quadrature about their mode.

    A prior shape under 1 leaves long tails, which the trapezoid rule reaches with nodes that
    spread out as sinh. Otherwise sixteen Gauss-Hermite nodes are enough.
    """
    if size == 0:
        return 0.0
    x, y, xx, yx, yy = laplace(size, rate_a, rate_b, shape)
    peak, total = log_density(x, y, size, rate_a, rate_b, shape), 0.0
    step, reach = (0.4, 13) if size < 4 else (0.7, 6) if size < 12 else (1.0, 4)
    count = 2 * reach + 1 if shape < 1 else _NODES.size
    for i in range(count):
        u, across = _node(i, step, reach, shape)
        for j in range(count):
            v, along = _node(j, step, reach, shape)
            at = log_density(x + xx * u, y + yx * u + yy * v, size, rate_a, rate_b, shape)
            total += math.exp(at - peak) * across * along
    return peak + math.log(total * xx * yy) + 2 * (shape * math.log(rate) - math.lgamma(shape))


@kernel
def _node(i: int, step: float, reach: int, shape: float) -> tuple[float, float]:
    """Return a quadrature node and its weight."""
    if shape >= 1:
        return _NODES[i], _WEIGHTS[i]
    u = math.sinh((i - reach) * step / 3)
    return 3 * u, step * math.sqrt(1 + u * u)
