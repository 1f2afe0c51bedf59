"""What the default model does to a series first: skip gaps, thin held values, pull in spikes."""

from typing import NamedTuple

import numpy as np

from tefd_bayes._shared.jit import kernel
from tefd_bayes.changepoint.vector_math import vectorised

MIN_SAMPLES = 6
SPIKE_LIMIT = 2.0  # noise standard deviations from the median of five
_NEIGHBOURS = 9  # moves on each side that set a sample's local noise
_LOCAL_TRUST = 0.7  # so few moves often overstate the noise
_MEAN_MOVE = 1.128  # the mean and the median of |x[t] - x[t-1]| in white noise of unit variance
_MEDIAN_MOVE = 0.954
_LONGEST_HOLD = 6  # typical runs; a longer one is a frozen sensor
# Neither is round, so that whole-number readings never tie with it, whatever their units.
_TRIM = 4.0001  # mean moves; a larger move is a step or a spike, not noise
_COARSE = 1.5001  # smallest moves, in the mean move of a coarse instrument
_LEAST_NOISE = 1e-4  # of the range, so that a noiseless series has a scale
_ROUND_OFF = 4 * np.finfo(float).eps


class Cleaned(NamedTuple):
    """A series as the default model sees it.

    Attributes
    ----------
    values : ndarray
        In units of the noise, about a mean of zero. Empty if the series is constant.
    rows : ndarray
        The original position of each value.
    ticks : ndarray
        The time from the value before, in sampling intervals.
    centre, noise : float
        ``centre + noise * values`` is in the original units.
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


def clean(series: np.ndarray, times: np.ndarray) -> Cleaned:
    """Return the samples that the default model is fitted to."""
    values, ticks, scratch, clock = np.empty((4, series.size))
    rows = np.empty(series.size, dtype=np.int64)
    found = clean_into(series, times, values, rows, ticks, scratch, clock)
    return Cleaned(values[: found[0]], rows[: found[0]], ticks[: found[0]], *found[1:])


@kernel
def clean_into(
    series: np.ndarray,
    times: np.ndarray,
    values: np.ndarray,
    rows: np.ndarray,
    ticks: np.ndarray,
    scratch: np.ndarray,
    clock: np.ndarray,
) -> tuple[int, float, float, float, int]:
    """Fill the arrays of `Cleaned`; return how many values there are, and its four numbers."""
    count, centre, extent = gather(series, values, rows)
    if extent == 0:
        return 0, centre, 0.0, 0.0, 1
    count = _thin_holds(values, rows, count, scratch)
    interval = _count_ticks(times, rows, count, ticks, scratch)
    noise, resolution = noise_size(values, count, scratch)
    for i in range(count):
        clock[i] = times[rows[i]]
    pull_in_spikes(values, clock, count, noise, scratch)

    low, high, mean = values[0], values[0], 0.0
    for i in range(count):
        low, high = min(low, values[i]), max(high, values[i])
        mean += values[i]
    if low == high:
        return 0, centre + extent * low, 0.0, 0.0, 1
    mean /= count
    noise = max(noise, _LEAST_NOISE * (high - low))
    for i in range(count):
        values[i] = (values[i] - mean) / noise
    return count, centre + extent * mean, extent * noise, (resolution / noise) ** 2 / 12, interval


@kernel
def gather(series: np.ndarray, values: np.ndarray, rows: np.ndarray) -> tuple[int, float, float]:
    """Copy the finite samples, scaled to [-1, 1]; return their count, midrange and half range.

    The half range is 0 where the samples differ by no more than floating-point round-off.
    """
    count, low, high = 0, np.inf, -np.inf
    for row in range(series.size):
        if np.isfinite(series[row]):
            values[count], rows[count] = series[row], row
            low, high = min(low, series[row]), max(high, series[row])
            count += 1
    centre, extent = high / 2 + low / 2, high / 2 - low / 2
    if not extent > _ROUND_OFF * abs(centre):
        return count, centre, 0.0
    # Measured from a typical sample, so that a huge spike does not round the others away.
    centre = _median_of_three(values[0], values[count // 2], values[count - 1])
    for i in range(count):
        values[i] = (values[i] / 2 - centre / 2) / extent * 2
    return count, centre, extent


@kernel
def _median_of_three(a: float, b: float, c: float) -> float:
    return max(min(a, b), min(max(a, b), c))


@kernel
def _usual_length(lengths: np.ndarray, count: int) -> int:
    """Return the lower median of `count` whole numbers, in time linear in their sum."""
    length = within = 0
    while 2 * within < count:
        length += 1
        for i in range(count):
            within += lengths[i] == length
    return length


@kernel
def _thin_holds(values: np.ndarray, rows: np.ndarray, count: int, lengths: np.ndarray) -> int:
    """Keep one sample of each held value; a frozen stretch keeps one for each typical run."""
    whole_runs, start, travelled, smallest = 0, 0, 0.0, np.inf
    for i in range(1, count):
        move = abs(values[i] - values[i - 1])
        if move > 0:
            travelled, smallest = travelled + move, min(smallest, move)
            if start > 0:
                lengths[whole_runs] = i - start
                whole_runs += 1
            start = i
    if whole_runs < 2 or 3 * whole_runs > 2 * count:  # a clean step, or mostly runs of one
        return count
    hold = _usual_length(lengths, whole_runs)
    # Where nearly every move is one unit of the last digit, repeats are readings, not holds.
    readings = hold == 1 or travelled < _COARSE * smallest * (whole_runs + 1)
    kept, start = 0, 0
    for end in range(1, count + 1):
        if end == count or values[end] != values[start]:
            for i in range(start, end, hold):
                if i == start or readings or end - start > _LONGEST_HOLD * hold:
                    values[kept], rows[kept] = values[i], rows[i]
                    kept += 1
            start = end
    return kept


@kernel
def _count_ticks(
    times: np.ndarray, rows: np.ndarray, count: int, ticks: np.ndarray, scratch: np.ndarray
) -> int:
    """Write each sample's time from the one before, in usual intervals; return that interval."""
    for i in range(1, count):
        scratch[i - 1] = rows[i] - rows[i - 1]
    interval, ticks[0] = _usual_length(scratch, count - 1), 1.0
    for i in range(1, count):
        ticks[i] = (times[rows[i]] - times[rows[i - 1]]) / interval
    return interval


@vectorised
def noise_size(values: np.ndarray, count: int, moves: np.ndarray) -> tuple[float, float]:
    """Return the noise's size from a trimmed mean of the moves, and the smallest move."""
    moving, resolution = 0, np.inf
    for i in range(count - 1):
        moves[i] = abs(values[i + 1] - values[i])
        if moves[i] > 0:
            moving, resolution = moving + 1, min(resolution, moves[i])
    if moving < 3:  # one step or one spike on a flat line
        return 0.0, 0.0
    mean, kept = np.inf, count
    while True:
        total, inside = 0.0, 0
        for i in range(count - 1):
            total += moves[i] if moves[i] <= _TRIM * mean else 0.0
            inside += moves[i] <= _TRIM * mean
        if inside >= kept:
            return max(mean / _MEAN_MOVE, resolution / 2), resolution
        mean, kept = total / inside, inside


@kernel
def pull_in_spikes(
    values: np.ndarray, times: np.ndarray, count: int, noise: float, pulled: np.ndarray
) -> None:
    """Limit each sample's distance from the median of five.

    The limit follows the noisier of its two sides, so the edge of a burst is left alone.
    """
    if count < 5:
        return
    for i in range(count):
        at = min(max(i, 2), count - 3)
        a, b, c, d = values[at - 2], values[at - 1], values[at + 1], values[at + 2]
        median = _median_of_three(values[at], max(min(a, b), min(c, d)), min(max(a, b), max(c, d)))
        if i != at:  # at either end, the median lags behind a steady climb
            median += (times[i] - times[at]) * _steady_slope(values, times, at - 1 - (i > at))
        pulled[i] = values[i]
        distance = values[i] - median
        if abs(distance) > SPIKE_LIMIT * noise:
            before = _local_noise(values, max(i - 1 - _NEIGHBOURS, 0), i)
            after = _local_noise(values, i + 1, min(i + 2 + _NEIGHBOURS, count))
            limit = SPIKE_LIMIT * max(noise, _LOCAL_TRUST * max(before, after))
            if abs(distance) > limit:
                pulled[i] = median + (limit if distance > 0 else -limit)
    for i in range(count):
        values[i] = pulled[i]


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
    return median / _MEDIAN_MOVE
