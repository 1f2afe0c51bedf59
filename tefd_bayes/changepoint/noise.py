"""Measures of noise: from the moves between samples, and from the residuals of a fit."""

import math
from typing import NamedTuple

import numpy as np

from tefd_bayes._shared.jit import kernel
from tefd_bayes.changepoint.vector_math import vectorised

MEAN_MOVE, MEDIAN_MOVE = 1.128, 0.954  # of |x[t] - x[t-1]| in white noise of unit variance
_TRIM = 4.0001  # mean moves, past which one is a step or a spike; not round, to avoid ties
_SAMPLE = 10_000  # differences that are enough for a scale
_VIEW = 1000  # samples against whose variance a turn must stand out
_ROUND_OFF = 1e-24  # a variance that is arithmetic's own, in a series that spans 1


class Dependence(NamedTuple):
    """How far residuals are from white Gaussian noise, which has the defaults."""

    inflation: float = 1.0  # of the variance of a long mean
    tails: float = 1.0  # the same for a mean of squares
    correlation: float = 0.0  # at lag one


def differences(values: np.ndarray, lag: int = 1, order: int = 1) -> np.ndarray:
    """Return the first or second differences at a lag; of a long series, an even sample."""
    count = len(values) - order * lag
    at = np.arange(min(count, _SAMPLE))
    if count > _SAMPLE:  # the golden ratio keeps in step with no period
        at = (at * 0.6180339887498949 % 1 * count).astype(np.int64)
    steps = values[at + lag] - values[at]
    return steps if order == 1 else values[at + 2 * lag] - values[at + lag] - steps


@kernel
def smallest_move(values: np.ndarray) -> float:
    """Return the smallest move that is not zero, or infinity for a constant."""
    smallest = np.inf
    for i in range(1, values.size):
        if values[i] != values[i - 1]:
            smallest = min(smallest, abs(values[i] - values[i - 1]))
    return smallest


@vectorised
def noise_size(values: np.ndarray) -> float:
    """Return the noise's standard deviation, from a trimmed mean of the moves."""
    moves, moving = np.empty(values.size - 1), 0
    for i in range(moves.size):
        moves[i] = abs(values[i + 1] - values[i])
        moving += moves[i] > 0
    if moving < 3:  # one step or one spike on a flat line
        return 0.0
    mean, kept = np.inf, values.size
    while True:
        total, inside = 0.0, 0
        for i in range(moves.size):
            total += moves[i] if moves[i] <= _TRIM * mean else 0.0
            inside += moves[i] <= _TRIM * mean
        if inside >= kept:
            return max(mean / MEAN_MOVE, smallest_move(values) / 2)
        mean, kept = total / inside, inside


def grid_step(values: np.ndarray) -> float:
    """Return the step of a coarse instrument, even under slight dither; otherwise zero."""
    moves = np.abs(differences(values))
    large = np.quantile(moves, 0.92)
    flickers = moves[moves > large / 8]
    if large == 0 or len(flickers) < 10:
        return 0.0
    step = np.median(flickers[flickers <= 1.5 * flickers.min()])
    on_grid = np.abs(flickers / step - np.round(flickers / step)) < 0.1
    return float(step) if on_grid.mean() > 0.9 else 0.0


def resolution(values: np.ndarray) -> float:
    """Return the instrument's step, or zero where moves are so few that each may be a change."""
    moves_often = np.count_nonzero(differences(values)) >= 30
    return grid_step(values) or (smallest_move(values) if moves_often else 0.0)


def is_interpolated(values: np.ndarray) -> bool:
    """Say whether the series is mostly exact straight lines, as a compressed archive returns."""
    bend, move = (np.median(np.abs(differences(values, 1, order))) for order in (2, 1))
    return bool(bend < 1e-3 * move)


def white_variance(values: np.ndarray) -> float:
    """Return the variance of white noise with the same median step."""
    steps = differences(values)
    return float(np.median(np.abs(steps - np.median(steps))) ** 2 / MEDIAN_MOVE**2 + _ROUND_OFF)


def slow_variance(values: np.ndarray) -> float:
    """Return a generous guess at what autocorrelation adds to the noise's long-run variance.

    In white noise, differences have the same variance at every lag; in AR(1) noise that at lag two
    is 1 + rho times that at lag one. Trimming hides the steps from this comparison, and second
    differences hide the slopes. A random walk or a smooth curve gives infinity.
    """
    standard_error = len(values) ** -0.5
    least = 1e-6 * np.median(differences(values) ** 2) + _ROUND_OFF  # below it, all is round-off

    def variance(lag: int, order: int) -> float:
        steps = differences(values, lag, order)
        kept = np.sort((steps - np.median(steps)) ** 2)[: len(steps) * 9 // 10]
        return float(kept.mean() / 0.623 + least)  # 0.623 is left of a Gaussian's variance

    white = variance(1, 1) / 2
    rho = variance(2, 1) / 2 / white - 1 + standard_error
    if len(values) > 16:
        near = variance(1, 2)
        white, rho = min(
            (white, rho),
            (near / 6, variance(4, 2) / near - 1 + 4 * standard_error),
            key=lambda guess: guess[1],
        )
    return np.inf if rho >= 1 else max(white * ((1 + rho) / (1 - rho) ** 2 - 1), 0.0)


def wander_limits(values: np.ndarray) -> tuple[float, float]:
    """Return the most slow variance, and the most inflation, to charge to a wandering series.

    A series that hardly ever returns to its mean could pass off any change as noise. These limits
    let through the turns that dominate its plot.
    """
    view = min(len(values), _VIEW)
    starts = np.linspace(0, len(values) - view, min(-(-len(values) // view), 100)).astype(int)
    variance = values[starts[:, None] + np.arange(view)].var(axis=1).mean() + _ROUND_OFF
    # n (1 - rho), as in a unit-root test: about 5 in a random walk of any length.
    returns = len(values) * np.mean(differences(values) ** 2) / (2 * variance)
    return float(variance * np.sqrt(view) / 90), float(max(1.0, (returns / 4) ** 2))


def dependence(residuals: np.ndarray, bounds: np.ndarray) -> Dependence:
    """Measure the standardised residuals of the segments between `bounds`."""
    variance = residuals @ residuals / len(residuals)
    if variance < 1e-6:
        return Dependence()
    rho = min(max(autocorrelation(residuals), 0.0), 0.99)
    drift = _drift_variance(residuals, len(bounds) - 1)
    inflation = max((1 + rho) / (1 - rho), drift / variance)

    tails = _tails(residuals)
    if inflation > tails * 1.05:  # held values and sawteeth look Gaussian, but their steps do not
        innovations = residuals[1:] - rho * residuals[:-1]
        transitions = bounds[1:-1, None] + np.arange(-3, 2)
        tails = max(tails, min(inflation, _tails(np.delete(innovations, transitions.ravel()))))
    return Dependence(float(inflation), tails, rho)


def _drift_variance(residuals: np.ndarray, segments: int) -> float:
    """Return the long-run variance of slow drift, which shows only in the means of blocks."""
    means, block, largest = residuals, 1, 0.0
    while len(means) >= 32 * segments:
        whole = len(means) // 4 * 4
        means, block = means[:whole].reshape(-1, 4) @ np.full(4, 0.25), 4 * block
        # Fitting a segment takes this much from the correlation, and choosing it twice as much.
        bias = segments / len(means)
        rho = min(autocorrelation(means) + 3 * bias, 0.95)
        # Where many steps are found, some are missed, and those leave a little correlation too.
        if rho > max(2 / np.sqrt(len(means)), bias + 0.07 * np.log(segments)):
            largest = max(largest, block * (means @ means / len(means)) * (1 + rho) / (1 - rho))
    return largest


def _tails(centred: np.ndarray) -> float:
    return max(1.0, (kurtosis(centred) - 1) / 2)


def autocorrelation(centred: np.ndarray) -> float:
    """Return the correlation at lag one."""
    return float(centred[1:] @ centred[:-1] / (centred @ centred + _ROUND_OFF))


@vectorised
def kurtosis(centred: np.ndarray) -> float:
    """Return the kurtosis, which is 3 for normal noise."""
    squares = fourths = 0.0
    for i in range(centred.size):
        square = centred[i] * centred[i]
        squares, fourths = squares + square, fourths + square * square
    return centred.size * fourths / (squares**2 + _ROUND_OFF)


@vectorised
def dot(a: np.ndarray, b: np.ndarray) -> float:
    """Return a @ b; in a kernel that operator would load SciPy's linear algebra."""
    total = 0.0
    for i in range(a.size):
        total += a[i] * b[i]
    return total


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
def noise_about_levels(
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
            mean = level * exposure[i]
            residual = (values[i] - mean) / (math.sqrt(mean) if counted and mean else 1.0)
            squares, products = squares + residual * residual, products + residual * previous
            previous = residual
    rho = products / (squares + _ROUND_OFF)  # within regimes: across a bound it is the step's own
    rho += (bounds.size + 1) * (1 + 2 * rho) / values.size  # what fitting the levels took from it
    rho = min(max(rho, 0.0), 0.99)
    return squares / max(values.size - bounds.size + 1, 1), (1 + rho) / (1 - rho)
