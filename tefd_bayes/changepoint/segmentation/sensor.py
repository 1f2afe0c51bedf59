"""Segmenting one sensor: search, measure the noise that is left, and search again."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.polynomial import Polynomial

from tefd_bayes.changepoint.cleaning import gather, pull_in_spikes
from tefd_bayes.changepoint.segmentation import noise
from tefd_bayes.changepoint.segmentation.search import (
    Model,
    best_partition,
    centre_onsets,
    standard_residuals,
)

_MAX_SEARCHES = 10
_LONG = 5000  # samples above which a coarse search goes first
_STRIDE = 16


@dataclass(frozen=True, eq=False)
class SensorFit:
    """The segments of one sensor, over its valid samples.

    ``centre + scale * values`` is in the sensor's units, `times` are the original positions, and
    `bounds` index both, from 0 to their length.
    """

    times: np.ndarray
    values: np.ndarray
    centre: float
    scale: float
    bounds: np.ndarray
    model: Model
    wanders: bool

    @property
    def onsets(self) -> np.ndarray:
        """The original positions of the changes."""
        return self.times[self.bounds[1:-1]].astype(np.int64)


def fit_sensor(series: np.ndarray, sensor_count: int) -> SensorFit:
    """Segment one of `sensor_count` sensors, which share the risk of a false change."""
    times, values, centre, scale, resolution = _prepare(series)
    bounds, model, wanders = _settle(times, values, resolution, 8 + 2 * math.log(sensor_count))
    if wanders and _is_one_curve(times, values, bounds):
        bounds = np.array([0, len(values)])
    centre_onsets(times, values, bounds, model)
    return SensorFit(times, values, centre, scale, bounds, model, wanders)


def _settle(
    times: np.ndarray, values: np.ndarray, resolution: float, base_penalty: float
) -> tuple[np.ndarray, Model, bool]:
    """Return bounds and a model that agree with each other, and whether the series wanders.

    The noise starts white and only grows: from the other end, steps would pass for noise.
    """
    penalty = base_penalty + 1.3 * math.log(len(values))
    quiet, slow = noise.quiet_variance(values), noise.slow_variance(values)
    most_slow, most_inflation = noise.prominence(values)
    rounding = resolution**2 / 12
    if noise.is_interpolated(values):  # or every stored point would be a change of slope
        rounding = max(rounding, most_slow / 50)
    slow = min(slow, most_slow)

    def measure() -> tuple[noise.Dependence, float]:
        """Return the residuals' dependence, and what it adds to their long-run variance."""
        residuals, variance = standard_residuals(times, values, bounds, model)
        dependence = noise.dependence(residuals, bounds)
        return dependence, (dependence.inflation - 1) * variance

    assumed = noise.Dependence()
    model = _model(assumed, quiet, rounding, slow, penalty)
    bounds = _search(times, values, model)
    if len(bounds) == 2:
        return bounds, model, False
    found, found_slow = measure()

    # The first guesses may prove too cautious. Where changes are common, one more is less of a
    # surprise; and residuals that are steady noise show how much slow variance there really is.
    mean_length = len(values) / (len(bounds) - 1)
    crowded = base_penalty + 2.3 * math.log(mean_length)
    if found.inflation < 2 and slow < most_slow:
        look_again = slow > 0.2 * quiet or crowded < 0.85 * penalty
        revised = 0.0, min(penalty, crowded)
    else:
        look_again = mean_length > 8 * found.inflation and found_slow < slow / 2
        revised = found_slow, penalty
    if look_again:
        slow, penalty = revised
        model = _model(assumed, quiet, rounding, slow, penalty)
        bounds = _search(times, values, model)
        found, found_slow = measure()

    for _ in range(_MAX_SEARCHES):
        inflation = max(found.inflation, assumed.inflation)
        # Drift that was hidden under white noise can prove the series a wandering one after all.
        unmasked = slow < most_slow < found_slow and inflation > most_inflation
        if unmasked or slow == most_slow:
            slow, inflation = most_slow, min(inflation, most_inflation)
        tails = max(found.tails, assumed.tails)
        settled = inflation < 1.2 * assumed.inflation and tails < 1.2 * assumed.tails
        correlation = min(found.correlation, (inflation - 1) / (inflation + 1))
        assumed = noise.Dependence(inflation, tails, correlation)
        model = _model(assumed, quiet, rounding, slow, penalty)
        if settled and not unmasked:  # at most a few weak changes are left to drop
            bounds = best_partition(times, values, bounds, model, 16)
            break
        bounds = _search(times, values, model)
        if len(bounds) == 2:
            break
        found, found_slow = measure()
    return bounds, model, slow == most_slow and found.inflation > most_inflation


def _prepare(series: np.ndarray) -> tuple[np.ndarray, np.ndarray, float, float, float]:
    """Return positions and values without gaps or spikes, and their centre, scale and step."""
    values, rows = np.empty(len(series)), np.empty(len(series), np.int64)
    count, centre, extent = gather(series, values, rows)
    times, values = rows[:count].astype(float), values[:count]
    span = resolution = 0.0
    if extent > 0:
        # Well above the standard deviation of white noise, to leave ordinary samples alone.
        generous_noise = 1.7 * np.median(np.abs(noise.differences(values)))
        resolution = noise.resolution(values)
        pull_in_spikes(values, count, max(generous_noise, resolution / 2), np.empty(count))
        span = float(np.ptp(values))
    if span == 0:
        return times, np.zeros(count), centre + extent * values[0], 0.0, 0.0
    values /= span
    return times, values, centre, extent * span, resolution / span


def _model(
    assumed: noise.Dependence, quiet: float, rounding: float, slow: float, penalty: float
) -> Model:
    """Share the inflation between the weight and the roughness.

    Roughness alone is the AR(1) likelihood, which takes any odd jump for a change. Weight alone is
    deaf to short segments, however far they stand out.
    """
    weight = 1 / max(assumed.inflation ** (1 / 3), assumed.tails)
    roughness = max(assumed.inflation * weight - 1, 0.0) / (2 * (1 - assumed.correlation))
    return Model(
        weight=weight,
        floor=rounding + slow * weight,
        quiet=quiet * (1 + 2 * roughness),
        roughness=roughness,
        change_penalty=penalty,
        slope_penalty=0.75 * penalty,
    )


def _search(times: np.ndarray, values: np.ndarray, model: Model) -> np.ndarray:
    """Return the best bounds; in a long series, among the places that two quick looks suggest."""
    length = len(values)
    if length <= _LONG:
        return best_partition(times, values, np.arange(length + 1), model, 48)
    grid = np.append(np.arange(0, length, _STRIDE), length)
    eager = model._replace(change_penalty=0.7 * model.change_penalty)
    coarse = best_partition(times, values, grid, eager, 8)

    # Steps that follow each other closely would pass for spread on that grid.
    half = _STRIDE // 2
    sums = values[: length // half * half].reshape(-1, half) @ np.ones(half)
    spread = math.sqrt(_STRIDE * (model.quiet + model.floor) / model.weight)
    sharp = half * (1 + np.flatnonzero(np.abs(sums[2:] - sums[:-2]) > 4 * spread))

    suggested = np.zeros(length + 1, dtype=bool)
    suggested[np.clip(coarse[:, None] + np.arange(-_STRIDE, _STRIDE + 1), 0, length)] = True
    suggested[sharp[:, None] + np.arange(half + 1)] = True
    return best_partition(times, values, np.flatnonzero(suggested), model, 12)


def _is_one_curve(times: np.ndarray, values: np.ndarray, bounds: np.ndarray) -> bool:
    """Say whether a single parabola fits as well as the segments' lines: growth is no change."""

    def misfit(start: int, stop: int, degree: int) -> float:
        t, y = times[start:stop], values[start:stop]
        return float(np.sum((y - Polynomial.fit(t, y, degree)(t)) ** 2))

    return misfit(0, len(values), 2) <= sum(misfit(a, b, 1) for a, b in pairwise(bounds))
