"""What is done to continuous readings first: skip gaps, thin held values, pull in spikes."""

from typing import NamedTuple

import numpy as np

from tefd_bayes._shared.jit import kernel
from tefd_bayes.changepoint.noise import MEDIAN_MOVE, differences, noise_size, smallest_move

SPIKE_LIMIT = 2.0  # noise standard deviations from the median of five
_NEIGHBOURS = 9  # moves on each side that set a sample's local noise
_LOCAL_TRUST = 0.7  # so few moves often overstate the noise
_LONGEST_HOLD = 6  # typical runs; a longer one is a frozen sensor
_COARSE = 1.5001  # smallest moves in a coarse instrument's mean move; not round, to avoid ties
_LEAST_NOISE = 1e-4  # of the range, so that a noiseless series has a scale
_ROUND_OFF = 4 * np.finfo(float).eps


class Cleaned(NamedTuple):
    """A series as the default model sees it.

    Attributes
    ----------
    values : ndarray
        In units of the noise, about a mean of zero.
    rows : ndarray
        The original position of each value.
    ticks : ndarray
        The time from the value before, in sampling intervals.
    centre, noise : float
        ``centre + noise * values`` is in the original units. A constant series has no noise.
    rounding : float
        The variance that the instrument's resolution adds to a value.
    interval : int
        The rows in one sampling interval.
    """

    values: np.ndarray
    rows: np.ndarray
    ticks: np.ndarray
    centre: float
    noise: float
    rounding: float
    interval: int


@kernel
def clean(series: np.ndarray, times: np.ndarray) -> Cleaned:
    """Return the samples that the default model is fitted to."""
    values, rows, centre, extent = valid_samples(series)
    values, rows = _thin_holds(values, rows)
    n, interval = values.size, _usual_gap(rows)
    clock, ticks = np.empty(n), np.empty(n)
    for i in range(n):
        clock[i] = times[rows[i]]
        ticks[i] = (clock[i] - clock[i - 1]) / interval if i else 1.0
    noise = noise_size(values)
    step = smallest_move(values) if noise else 0.0
    values = pull_in_spikes(values, clock, noise)

    low, high, mean = np.inf, -np.inf, 0.0
    for value in values:
        low, high, mean = min(low, value), max(high, value), mean + value / n
    if low == high:
        return Cleaned(np.zeros(n), rows, ticks, centre + extent * low, 0.0, 0.0, interval)
    noise = max(noise, _LEAST_NOISE * (high - low))
    for i in range(n):
        values[i] = (values[i] - mean) / noise
    rounding = (step / noise) ** 2 / 12
    return Cleaned(values, rows, ticks, centre + extent * mean, extent * noise, rounding, interval)


@kernel
def valid_samples(series: np.ndarray) -> tuple[np.ndarray, np.ndarray, float, float]:
    """Return the finite samples scaled to about [-1, 1], their rows, and their centre and scale.

    The scale is 0 where the samples differ by no more than floating-point round-off.
    """
    values, rows = np.empty(series.size), np.empty(series.size, np.int64)
    n, low, high = 0, np.inf, -np.inf
    for row in range(series.size):
        if np.isfinite(series[row]):
            values[n], rows[n] = series[row], row
            low, high, n = min(low, series[row]), max(high, series[row]), n + 1
    centre, extent = high / 2 + low / 2, high / 2 - low / 2
    if not extent > _ROUND_OFF * abs(centre):
        return np.zeros(n), rows[:n], centre, 0.0
    # Measured from a typical sample, so that a huge spike does not round the others away.
    centre = _median_of_three(values[0], values[n // 2], values[n - 1])
    for i in range(n):
        values[i] = (values[i] / 2 - centre / 2) / extent * 2
    return values[:n], rows[:n], centre, extent


@kernel
def _median_of_three(a: float, b: float, c: float) -> float:
    return max(min(a, b), min(max(a, b), c))


@kernel
def _usual_gap(places: np.ndarray) -> int:
    """Return the lower median of the gaps between positions, in time linear in their span."""
    gap = within = 0
    while 2 * within < places.size - 1:
        gap += 1
        for i in range(1, places.size):
            within += places[i] - places[i - 1] == gap
    return gap


@kernel
def _thin_holds(values: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Keep one sample of each held value; a frozen stretch keeps one for each typical run."""
    n, bounds, runs, travelled = values.size, np.zeros(values.size + 1, np.int64), 1, 0.0
    for i in range(1, n):
        if values[i] != values[i - 1]:
            bounds[runs], runs = i, runs + 1
            travelled += abs(values[i] - values[i - 1])
    bounds[runs] = n
    if runs < 4 or 3 * (runs - 2) > 2 * n:  # a clean step, or mostly runs of one
        return values, rows
    hold = _usual_gap(bounds[1:runs])
    # Where nearly every move is one unit of the last digit, repeats are readings, not holds.
    are_readings = hold == 1 or travelled < _COARSE * smallest_move(values) * (runs - 1)
    kept = 0
    for run in range(runs):
        start, stop = bounds[run], bounds[run + 1]
        for i in range(start, stop, hold):
            if i == start or are_readings or stop - start > _LONGEST_HOLD * hold:
                values[kept], rows[kept], kept = values[i], rows[i], kept + 1
    return values[:kept], rows[:kept]


def pull_in_wild_spikes(values: np.ndarray, times: np.ndarray, step: float = 0.0) -> np.ndarray:
    """Pull in spikes at a limit so wide that ordinary samples, and a flicker by `step`, stay."""
    noise = max(1.7 * np.median(np.abs(differences(values))), step / 2)
    return pull_in_spikes(values, times, noise)


@kernel
def pull_in_spikes(values: np.ndarray, times: np.ndarray, noise: float) -> np.ndarray:
    """Limit each sample's distance from the median of five, as Hampel's filter does.

    The limit follows the noisier of its two sides, so the edge of a burst is left alone.
    """
    n, pulled = values.size, values.copy()
    if n < 5:
        return pulled
    for i in range(n):
        at = min(max(i, 2), n - 3)
        a, b, c, d = values[at - 2], values[at - 1], values[at + 1], values[at + 2]
        median = _median_of_three(values[at], max(min(a, b), min(c, d)), min(max(a, b), max(c, d)))
        if i != at:  # at either end, the median lags behind a steady climb
            median += (times[i] - times[at]) * _steady_slope(values, times, at - 1 - (i > at))
        if abs(values[i] - median) > SPIKE_LIMIT * noise:
            before = _local_noise(values, max(i - 1 - _NEIGHBOURS, 0), i)
            after = _local_noise(values, i + 1, min(i + 2 + _NEIGHBOURS, n))
            limit = SPIKE_LIMIT * max(noise, _LOCAL_TRUST * max(before, after))
            pulled[i] = min(max(values[i], median - limit), median + limit)
    return pulled


@kernel
def _steady_slope(values: np.ndarray, times: np.ndarray, start: int) -> float:
    """Return the gentlest of three slopes if all go the same way, and otherwise 0."""
    least, most = np.inf, -np.inf
    for i in range(start, start + 3):
        slope = (values[i + 1] - values[i]) / (times[i + 1] - times[i])
        least, most = min(least, slope), max(most, slope)
    return max(least, 0.0) + min(most, 0.0)


@kernel
def _local_noise(values: np.ndarray, start: int, stop: int) -> float:
    """Return the noise's size from the lower median of a few moves, found by ranking them."""
    median = 0.0
    for i in range(start + 1, stop):
        move, smaller = abs(values[i] - values[i - 1]), 0
        for j in range(start + 1, stop):
            smaller += abs(values[j] - values[j - 1]) < move
        if 2 * smaller < stop - start - 1:
            median = max(median, move)
    return median / MEDIAN_MOVE
