"""Segmenting one sensor: search, measure the noise that is left, and search again."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import Polynomial

from tefd_bayes.changepoint import noise
from tefd_bayes.changepoint.cleaning import pull_in_wild_spikes, valid_samples
from tefd_bayes.changepoint.evidence.conjugate import calibrate
from tefd_bayes.changepoint.evidence.cost import Line, Moments, RegimeModel, cost, moments
from tefd_bayes.changepoint.partition.search import (
    best_partition,
    centre_onsets,
    onset_costs,
    standard_residuals,
)

_MAX_SEARCHES = 10
_LONG = 5000  # samples above which a coarse search goes first
_STRIDE = 16


@dataclass(frozen=True, eq=False)
class Partition:
    """The regimes of one series, over the samples that its model sees.

    `rows` are their positions, `x` and `y` their statistics, and `bounds` index all three, from 0
    to their length. Under a `Line`, x is the time and ``centre + scale * y`` the value.
    """

    rows: np.ndarray
    x: np.ndarray
    y: np.ndarray
    bounds: np.ndarray
    model: RegimeModel
    centre: float = 0.0
    scale: float = 1.0
    wanders: bool = False

    @property
    def onsets(self) -> np.ndarray:
        """The positions of the changes."""
        return self.rows[self.bounds[1:-1]]

    def moments(self, start: int, stop: int) -> Moments:
        """Summarise samples start..stop-1."""
        return moments(self.x, self.y, start, stop, self.model.roughness)

    def onset_evidence(self, change: int) -> tuple[int, np.ndarray, float]:
        """Return a change's `onset_costs`, and its log odds against none between its neighbours."""
        start, onset, stop = self.bounds[change : change + 3].tolist()
        first, costs = onset_costs(self.x, self.y, start, onset, stop, self.model)
        unbroken = cost(self.moments(start, stop), self.model) - self.model.change_penalty
        return first, costs, float(np.logaddexp.reduce((unbroken - costs) / 2))


def fit_lines(series: np.ndarray, times: np.ndarray, sensor_count: int = 1) -> Partition:
    """Segment one of `sensor_count` continuous sensors, which share the risk of a false change."""
    values, rows, centre, extent = valid_samples(series)
    times, step = times if rows.size == series.size else times[rows], noise.resolution(values)
    values = pull_in_wild_spikes(values, times, step)
    span = float(np.ptp(values)) or 1.0
    values /= span
    bounds, model, wanders = _settle(times, values, step / span, 8 + 2 * math.log(sensor_count))
    if (
        _is_one_curve(times, values, bounds)
        if wanders
        else _only_swings(times, values, bounds, model)
    ):
        bounds, model = np.array([0, len(values)]), model._replace(change_penalty=np.inf)
    centre_onsets(times, values, bounds, model)
    return Partition(rows, times, values, bounds, model, centre, extent * span, wanders)


def fit_conjugate(
    family: int, rows: np.ndarray, x: np.ndarray, y: np.ndarray, sensor_count: int = 1
) -> Partition:
    """Segment counts, events or memberships, in turn with measuring the noise that is left."""
    penalty = 2 + 2 * math.log(len(y) * sensor_count)
    bounds = np.append(np.arange(0, len(y) - 5, 10), len(y))  # too short for a change to matter
    model = calibrate(family, x, y, 0.0, penalty, bounds)
    model = model._replace(weight=1 / model.dispersion)
    for _ in range(_MAX_SEARCHES):
        bounds = _search(x, y, model)
        measured = calibrate(family, x, y, 0.0, penalty, bounds)
        if measured.weight > 0.9 * model.weight:
            break
        model = measured
    centre_onsets(x, y, bounds, model)
    return Partition(rows, x, y, bounds, model)


def detrended(columns: np.ndarray, times: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Return each column less its own straight line in each regime."""
    starts, sizes = bounds[:-1], np.diff(bounds)

    def means(values: np.ndarray) -> np.ndarray:
        return (np.add.reduceat(values, starts, axis=-1) / sizes).repeat(sizes, axis=-1)

    times, columns = times - means(times), columns - means(columns)
    return columns - times * means(columns * times) / means(times * times)


def description_length(
    values: np.ndarray, times: np.ndarray, bounds: np.ndarray, penalty: float
) -> float:
    """Return the cost of lines in AR(2) noise, on a scale that any two partitions share."""
    residuals = detrended(values, times, bounds)
    lagged = np.array([residuals[1:-1], residuals[:-2]])
    fit = np.linalg.lstsq(lagged @ lagged.T, lagged @ residuals[2:], rcond=1e-9)[0]
    squares = np.append([0, 0], (residuals[2:] - fit @ lagged) ** 2)
    sizes, prior = np.diff(bounds), 4 * squares.mean() + 1e-20
    variances = (np.add.reduceat(squares, bounds[:-1]) + prior) / (sizes + 4)
    return float(sizes @ np.log(variances)) + penalty * (len(bounds) - 2)


def are_changes_briefer(
    values: np.ndarray, times: np.ndarray, bounds: np.ndarray, penalty: float
) -> bool:
    """Say whether changes describe a series more briefly than one line in AR(2) noise does."""
    unbroken = description_length(values, times, bounds[[0, -1]], penalty)
    return description_length(values, times, bounds, penalty) < unbroken


def _settle(
    times: np.ndarray, values: np.ndarray, resolution: float, base_penalty: float
) -> tuple[np.ndarray, Line, bool]:
    """Return bounds and a model that agree with each other, and whether the series wanders.

    The noise starts white and only grows: from the other end, steps would pass for noise.
    """
    penalty = base_penalty + 1.3 * math.log(len(values))
    white, slow = noise.white_variance(values), noise.slow_variance(values)
    most_slow, most_inflation = noise.wander_limits(values)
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
    model = _model(assumed, white, rounding, slow, penalty)
    bounds = _search(times, values, model)
    if len(bounds) == 2:
        return bounds, model, False
    found, found_slow = measure()

    # The first guesses may prove too cautious. Where changes are common, one more is less of a
    # surprise; and residuals that are steady noise show how much slow variance there really is.
    mean_length = len(values) / (len(bounds) - 1)
    crowded = base_penalty + 2.3 * math.log(mean_length)
    if found.inflation < 2 and slow < most_slow:
        look_again = slow > 0.2 * white or crowded < 0.85 * penalty
        revised = 0.0, min(penalty, crowded)
    else:
        look_again = mean_length > 8 * found.inflation and found_slow < slow / 2
        revised = found_slow, penalty
    if look_again:
        slow, penalty = revised
        model = _model(assumed, white, rounding, slow, penalty)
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
        model = _model(assumed, white, rounding, slow, penalty)
        if settled and not unmasked:  # at most a few weak changes are left to drop
            bounds = best_partition(times, values, bounds, model, 16)
            break
        bounds = _search(times, values, model)
        if len(bounds) == 2:
            break
        found, found_slow = measure()
    return bounds, model, slow == most_slow and found.inflation > most_inflation


def _model(
    assumed: noise.Dependence, white: float, rounding: float, slow: float, penalty: float
) -> Line:
    """Share the inflation between the weight and the roughness.

    Roughness alone is the AR(1) likelihood, which takes any odd jump for a change. Weight alone is
    deaf to short segments, however far they stand out.
    """
    weight = 1 / max(assumed.inflation ** (1 / 3), assumed.tails)
    roughness = max(assumed.inflation * weight - 1, 0.0) / (2 * (1 - assumed.correlation))
    return Line(
        weight=weight,
        floor=rounding + slow * weight,
        prior_variance=white * (1 + 2 * roughness),
        roughness=roughness,
        change_penalty=penalty,
        slope_penalty=0.75 * penalty,
    )


def _search(times: np.ndarray, values: np.ndarray, model: RegimeModel) -> np.ndarray:
    """Return the best bounds; in a long series, among the places that two quick looks suggest."""
    length = len(values)
    if length <= _LONG:
        return best_partition(times, values, np.arange(length + 1), model, 48)
    grid = np.append(np.arange(0, length, _STRIDE), length)
    eager = model._replace(change_penalty=0.7 * model.change_penalty)
    coarse = best_partition(times, values, grid, eager, 8)

    suggested = np.zeros(length + 1, dtype=bool)
    suggested[np.clip(coarse[:, None] + np.arange(-_STRIDE, _STRIDE + 1), 0, length)] = True
    if isinstance(model, Line):  # steps that follow each other closely pass for spread on that grid
        half = _STRIDE // 2
        sums = values[: length // half * half].reshape(-1, half) @ np.ones(half)
        spread = math.sqrt(_STRIDE * (model.prior_variance + model.floor) / model.weight)
        sharp = half * (1 + np.flatnonzero(np.abs(sums[2:] - sums[:-2]) > 4 * spread))
        suggested[sharp[:, None] + np.arange(half + 1)] = True
    return best_partition(times, values, np.flatnonzero(suggested), model, 12)


def _only_swings(times: np.ndarray, values: np.ndarray, bounds: np.ndarray, model: Line) -> bool:
    """Say whether many turns are the swings of an irregular cycle, which AR(2) noise describes."""
    many = len(bounds) >= 7 and len(values) <= _LONG
    return many and not are_changes_briefer(values, times, bounds, model.change_penalty / 2)


def _is_one_curve(times: np.ndarray, values: np.ndarray, bounds: np.ndarray) -> bool:
    """Say whether a single parabola fits as well as the segments' lines: growth is no change."""
    off_curve = values - Polynomial.fit(times, values, 2)(times)
    off_lines = detrended(values, times, bounds)
    return bool(off_curve @ off_curve <= off_lines @ off_lines)
