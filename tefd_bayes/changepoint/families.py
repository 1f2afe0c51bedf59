"""Which distribution the noise of a series follows."""

import math
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tefd_bayes._shared.jit import kernel
from tefd_bayes.changepoint.noise import noise_size

FAMILIES = ("normal", "student", "lognormal", "poisson", "bernoulli", "beta")
NORMAL, STUDENT, LOGNORMAL, POISSON, BERNOULLI, BETA = range(6)  # as kernels know them

_LARGEST_RATE = 100  # above it counts are as good as normal, and that family has slopes too
_WINDOW = 11  # of the running median that noise is measured from
_BOUND, _WILD = 4.0, 7.0  # median distances from that median
_SAMPLE = 2000  # samples that are enough to judge a shape
_DEGREES = np.array([1, 1.5, 2, 2.5, 3, 4, 5, 7, 10, 15, 30])
DECISIVE = 4.0  # log likelihood that a further parameter must gain


@kernel
def discrete_family(series: np.ndarray) -> int:
    """Return BERNOULLI for events, POISSON for counts, and otherwise NORMAL.

    Whole numbers are counts only if they scatter as counts do. A series in which no sample
    differs from both neighbours is a state, such as a valve's, and every move of it is a change.
    """
    values, n = np.empty(series.size), 0
    low, high, two_valued, whole, is_state = np.inf, -np.inf, True, True, True
    for value in series:
        if np.isfinite(value):
            two_valued &= not low < high or value in (low, high)
            whole &= value >= 0 and value == np.floor(value)
            if not (two_valued or whole):
                return NORMAL
            is_state &= not (n > 1 and values[n - 2] != values[n - 1] != value)
            low, high, values[n], n = min(low, value), max(high, value), value, n + 1
    if is_state or high - low <= 1e-15 * abs(high):
        return NORMAL
    if two_valued:
        return BERNOULLI
    mean, noise = values[:n].sum() / n, noise_size(values[:n])
    dispersion = noise * noise / mean
    near_zero = mean < 3 * noise and high < 1e15
    are_counts = dispersion > 0.4 and (near_zero or (dispersion < 2 and mean < _LARGEST_RATE))
    return POISSON if are_counts else NORMAL


def can_give(family: str, value: Any) -> Any:
    """Say whether a family can give a value, or each of an array of them."""
    if family == "bernoulli":
        return (value == 0) | (value == 1)
    if family == "poisson":
        return (value >= 0) & (value % 1 == 0)
    return (value > 0) | (family != "lognormal")


def skew_direction(values: np.ndarray) -> int:
    """Return 1 or -1 if the noise has one tail clearly longer than the other, and otherwise 0."""
    noise = np.sort(_noise(values))
    below, above = -noise[noise.size // 20], noise[-1 - noise.size // 20]
    if min(below, above) <= 0 or np.mean(noise == 0) > 0.3:  # a curve is its own running median
        return 0
    skew = (above - below) / (above + below)  # Kelly's measure
    return int(np.sign(skew)) if abs(skew) > max(0.15, 2.5 / math.sqrt(noise.size)) else 0


def lognormal_origin(values: np.ndarray) -> tuple[float, bool]:
    """Return the origin from which logarithms move most like normal noise, and if that is a gain.

    This is the shifted transformation of Box and Cox (1964), judged by moves so that it is blind
    to changes of level.
    """
    pairs = sliding_window_view(values - values.min(), 2)[:: 1 + values.size // _SAMPLE]
    moves = np.abs(pairs[:, 1] - pairs[:, 0])
    usual = np.median(moves[moves > 0]) if moves.any() else 1.0
    margins = usual * 2.0 ** np.array([*range(-5, 5), 20])  # the last is as good as no logarithm
    logs = np.log1p(pairs / margins[:, None, None])
    scatter = np.abs(logs[..., 1] - logs[..., 0]).mean(axis=1) * (margins / usual)
    fits = -len(pairs) * (np.log(scatter + 1e-300) + logs.mean(axis=(1, 2)))
    return float(values.min() - margins[fits.argmax()]), bool(fits.max() - fits[-1] > DECISIVE)


def has_heavy_tails(values: np.ndarray) -> bool:
    """Say whether wild samples are so common that they often fall close together."""
    distance = np.abs(_noise(values))
    scale = _local_scale(distance)
    wild = (distance > _WILD * scale) & (scale > 0)
    lone = np.count_nonzero(wild[1:-1] & ~wild[:-2] & ~wild[2:])  # several in a row are a pulse
    return bool(lone >= max(3, 0.015 * distance.size))


def winsorise(values: np.ndarray) -> np.ndarray:
    """Hold values near their running median (Huber, 1964).

    The bound widens only where a stretch is far noisier than the rest. One that followed every
    stretch would vary by chance, and pass for a change of spread.
    """
    # Beside a step a running median is the most extreme sample of its side, so spikes go first.
    centre = _running_median(_running_median(values, 3), _WINDOW)
    distance = np.abs(values - centre)
    bound = _BOUND * np.maximum(np.median(distance), _local_scale(distance) / 3)
    return values.clip(centre - bound, centre + bound)


def _running_median(values: np.ndarray, window: int) -> np.ndarray:
    from scipy.ndimage import median_filter

    return median_filter(values, window, mode="mirror")


def _noise(values: np.ndarray) -> np.ndarray:
    """Return the values less their running median; of a long series, stretches from all over."""
    if values.size > _SAMPLE:
        values = np.concatenate([part[: _SAMPLE // 4] for part in np.array_split(values, 4)])
    return values - _running_median(values, _WINDOW)


def _local_scale(distance: np.ndarray) -> np.ndarray:
    """Return the median distance on each sample's noisier side."""
    padded = np.pad(_running_median(distance, 2 * _WINDOW + 1), _WINDOW, mode="edge")
    return np.maximum(padded[: distance.size], padded[-distance.size :])


def fit_student(residuals: np.ndarray) -> tuple[float, float, bool]:
    """Return a Student t's degrees of freedom and scale, and whether it beats a normal."""
    squares = np.clip(residuals[:: 1 + residuals.size // _SAMPLE], -1e100, 1e100) ** 2 + 1e-12
    dof = _DEGREES[:, None]
    variance = np.full(dof.shape, np.median(squares))
    for _ in range(30):  # expectation-maximisation
        variance = ((dof + 1) / (dof / squares + 1 / variance)).mean(axis=1, keepdims=True)
    constants = [math.lgamma((v + 1) / 2) - math.lgamma(v / 2) for v in _DEGREES]
    tails = (dof + 1) * np.log1p(squares / (dof * variance)) + np.log(np.pi * dof * variance)
    fits = constants - tails.mean(axis=1) / 2
    best = fits.argmax()
    gain = squares.size * (fits[best] + np.log(2 * np.pi * np.e * squares.mean()) / 2)
    noisy = np.median(squares) > 1e-6
    return float(_DEGREES[best]), math.sqrt(variance[best, 0]), bool(noisy and gain > DECISIVE)
