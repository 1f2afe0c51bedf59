"""The cost of a segment, the cheapest partition, and the evidence for each onset.

Costs are minus twice a log likelihood. The kernels share one file because they inline each other.
"""

import math
from typing import NamedTuple

import numpy as np

from tefd_bayes._shared.jit import kernel, kernel_with

MIN_LENGTH = 3
_PRIOR_SAMPLES = 2.0  # the weight of `Model.quiet` in a segment's variance
_NEGLIGIBLE = 24.0  # an onset that costs this much more than the best is 160,000 times less likely

# Count, mean time, mean value, and the centred sums tt, ty and yy. Unlike running totals, these
# keep their precision beside a step a billion times the noise.
Moments = tuple[float, float, float, float, float, float]
Seam = tuple[float, float, float]


class Model(NamedTuple):
    """What a segment is charged. Variances are in the squared units of the series."""

    weight: float  # independent samples per sample
    floor: float  # variance added to that of every segment
    quiet: float  # prior guess at a segment's variance
    roughness: float  # what a squared step between residuals adds to their sum of squares
    change_penalty: float
    slope_penalty: float


@kernel_with(fastmath={"reassoc", "contract"})
def moments(
    times: np.ndarray, values: np.ndarray, start: int, stop: int, roughness: float
) -> Moments:
    """Summarise samples start..stop-1, of which there is at least one."""
    t0, y0 = times[start], values[start]
    st = sy = stt = sty = syy = 0.0
    for i in range(np.uint64(start + 1), np.uint64(stop)):  # unsigned, so that the loop vectorises
        before = i - np.uint64(1)
        t, y = times[i] - t0, values[i] - y0
        dt, dy = times[i] - times[before], values[i] - values[before]
        st += t
        sy += y
        stt += t * t + roughness * dt * dt
        sty += t * y + roughness * dt * dy
        syy += y * y + roughness * dy * dy
    n = float(stop - start)
    mean_t, mean_y = st / n, sy / n
    return n, t0 + mean_t, y0 + mean_y, stt - st * mean_t, sty - st * mean_y, syy - sy * mean_y


@kernel
def seam(times: np.ndarray, values: np.ndarray, i: int, roughness: float) -> Seam:
    """Return what the step into sample `i` adds to the sums, unless a segment starts there."""
    dt, dy = times[i] - times[i - 1], values[i] - values[i - 1]
    return roughness * dt * dt, roughness * dt * dy, roughness * dy * dy


@kernel
def join(a: Moments, b: Moments, step: Seam) -> Moments:
    """Summarise two adjacent stretches, and the step between them, together."""
    n = a[0] + b[0]
    share = b[0] / n
    dt, dy, w = b[1] - a[1], b[2] - a[2], a[0] * share
    return (
        n,
        a[1] + share * dt,
        a[2] + share * dy,
        a[3] + b[3] + w * dt * dt + step[0],
        a[4] + b[4] + w * dt * dy + step[1],
        a[5] + b[5] + w * dy * dy + step[2],
    )


@kernel
def fit_line(m: Moments, model: Model) -> tuple[float, float, float]:
    """Return a segment's cost, its slope (zero unless that pays for itself) and its variance."""
    n, prior = m[0], _PRIOR_SAMPLES * model.quiet
    flat = (m[5] + prior) / (n - 1 + _PRIOR_SAMPLES)
    explained = m[4] * m[4]  # times m[3]
    # As log x <= x - 1, most segments need no second logarithm to rule a slope out.
    if model.weight * n * explained > model.slope_penalty * (
        (m[5] + prior + (n - 2 + _PRIOR_SAMPLES) * model.floor) * m[3] - explained
    ):
        sloped = (max(m[5] - explained / m[3], 0.0) + prior) / (n - 2 + _PRIOR_SAMPLES)
        cost = model.weight * n * math.log(sloped + model.floor) + model.slope_penalty
        if cost < model.weight * n * math.log(flat + model.floor):
            return cost, m[4] / m[3], sloped
    return model.weight * n * math.log(flat + model.floor), 0.0, flat


@kernel
def best_partition(
    times: np.ndarray, values: np.ndarray, cuts: np.ndarray, model: Model, beam: int
) -> np.ndarray:
    """Return the cheapest subset of `cuts`, which run from 0 to the length, as do those returned.

    This is optimal partitioning with PELT's pruning. At most `beam` starts of the last segment
    stay alive, spaced ever wider with age, so time is linear even where nothing changes.
    """
    previous = np.zeros(len(cuts), np.int64)
    start = np.zeros(beam + 1, np.int64)
    paid = np.zeros(beam + 1)
    total = np.zeros(beam + 1)
    summary = [(0.0, 0.0, 0.0, 0.0, 0.0, 0.0) for _ in range(beam + 1)]
    alive = 1
    for k in range(1, len(cuts)):
        block = moments(times, values, cuts[k - 1], cuts[k], model.roughness)
        step = seam(times, values, max(cuts[k - 1], 1), model.roughness)
        best = np.inf
        for j in range(alive):
            m = block if start[j] == k - 1 else join(summary[j], block, step)
            summary[j] = m
            total[j] = -np.inf  # too short to judge
            if m[0] >= MIN_LENGTH:
                total[j] = paid[j] + fit_line(m, model)[0]
                if total[j] < best:
                    best, previous[k] = total[j], start[j]
        if alive == beam:
            crowded, closest = 0, np.inf
            for j in range(alive - 1):
                spacing = (cuts[start[j + 1]] - cuts[start[j]]) / (cuts[k] - cuts[start[j]])
                if spacing < closest and total[j + 1] > -np.inf:
                    crowded, closest = j, spacing
            total[crowded + (total[crowded + 1] > total[crowded])] = np.inf
        # A start further behind than the price of a new segment can never catch up.
        limit = best + model.change_penalty + model.slope_penalty
        kept = 0
        for j in range(alive):
            if total[j] < limit:
                if kept < j:
                    start[kept], paid[kept], summary[kept] = start[j], paid[j], summary[j]
                kept += 1
        alive = kept
        if best < np.inf:
            start[alive], paid[alive] = k, best + model.change_penalty
            alive += 1
    count, k = 1, len(cuts) - 1
    while k > 0:
        count, k = count + 1, previous[k]
    bounds = np.zeros(count, np.int64)
    k = len(cuts) - 1
    for j in range(count - 1, 0, -1):
        bounds[j], k = cuts[k], previous[k]
    return bounds


@kernel
def onset_costs(
    times: np.ndarray, values: np.ndarray, start: int, onset: int, stop: int, model: Model
) -> tuple[int, np.ndarray]:
    """Return the cost of two segments over start..stop-1, for each plausible place of the onset.

    The costs are of consecutive places, the first of which is returned too.
    """
    earliest, latest = start + MIN_LENGTH, stop - MIN_LENGTH
    reach = 24
    while True:
        first, last = max(earliest, onset - reach), min(latest, onset + reach)
        after = [moments(times, values, last, stop, model.roughness)]
        for i in range(last - 1, first - 1, -1):
            step = seam(times, values, i + 1, model.roughness)
            after.append(join(after[-1], (1.0, times[i], values[i], 0.0, 0.0, 0.0), step))
        left = moments(times, values, start, first, model.roughness)
        costs = np.empty(last - first + 1)
        best = np.inf
        for i in range(first, last + 1):
            costs[i - first] = fit_line(left, model)[0] + fit_line(after[last - i], model)[0]
            best = min(best, costs[i - first])
            step = seam(times, values, i, model.roughness)
            left = join(left, (1.0, times[i], values[i], 0.0, 0.0, 0.0), step)
        if (first == earliest or costs[0] > best + _NEGLIGIBLE) and (
            last == latest or costs[-1] > best + _NEGLIGIBLE
        ):
            return first, costs
        reach *= 3


@kernel
def centre_onsets(times: np.ndarray, values: np.ndarray, bounds: np.ndarray, model: Model) -> None:
    """Move each inner bound, in place, to the median of its posterior given its neighbours."""
    for j in range(1, len(bounds) - 1):
        first, costs = onset_costs(times, values, bounds[j - 1], bounds[j], bounds[j + 1], model)
        best = np.inf
        for cost in costs:
            best = min(best, cost)
        mass = 0.0
        for i in range(len(costs)):
            mass += math.exp((best - costs[i]) / 2)
            costs[i] = mass
        i = 0
        while costs[i] < mass / 2:
            i += 1
        bounds[j] = first + i


@kernel
def standard_residuals(
    times: np.ndarray, values: np.ndarray, bounds: np.ndarray, model: Model
) -> tuple[np.ndarray, float]:
    """Return the residuals in units of their segment's spread, and their variance before that."""
    residuals = np.empty(len(values))
    squares = 0.0
    for j in range(len(bounds) - 1):
        m = moments(times, values, bounds[j], bounds[j + 1], model.roughness)
        _, slope, variance = fit_line(m, model)
        scale = 1 / math.sqrt(variance + model.floor)
        for i in range(np.uint64(bounds[j]), np.uint64(bounds[j + 1])):
            residual = values[i] - m[2] - slope * (times[i] - m[1])
            residuals[i] = residual * scale
            squares += residual * residual
    return residuals, squares / len(values)
