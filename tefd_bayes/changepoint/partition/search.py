"""The cheapest partition of a series, and the evidence for each onset."""

import math

import numpy as np

from tefd_bayes._shared.jit import kernel
from tefd_bayes.changepoint.evidence.cost import (
    MIN_LENGTH,
    Line,
    RegimeModel,
    cost,
    fit_line,
    join,
    moments,
    one_sample,
    step_sums,
)

NEGLIGIBLE = 24.0  # an onset that costs this much more than the best is 160,000 times less likely


@kernel
def best_partition(
    times: np.ndarray, values: np.ndarray, cuts: np.ndarray, model: RegimeModel, beam: int
) -> np.ndarray:
    """Return the cheapest subset of `cuts`, which run from 0 to the length, as do those returned.

    This is optimal partitioning with PELT's pruning (Killick et al., 2012). At most `beam` starts
    of the last segment stay alive, spaced ever wider with age, so time is always linear.
    """
    previous = np.zeros(len(cuts), np.int64)
    start = np.zeros(beam + 1, np.int64)
    paid = np.zeros(beam + 1)
    total = np.zeros(beam + 1)
    summary = [(0.0, 0.0, 0.0, 0.0, 0.0, 0.0) for _ in range(beam + 1)]
    alive = 1
    for k in range(1, len(cuts)):
        block = moments(times, values, cuts[k - 1], cuts[k], model.roughness)
        step = step_sums(times, values, max(cuts[k - 1], 1), model.roughness)
        best = np.inf
        for j in range(alive):
            m = block if start[j] == k - 1 else join(summary[j], block, step)
            summary[j] = m
            total[j] = -np.inf  # too short to judge
            if m[0] >= MIN_LENGTH:
                total[j] = paid[j] + cost(m, model)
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
    path = [len(cuts) - 1]
    while path[-1] > 0:
        path.append(previous[path[-1]])
    return cuts[np.array(path[::-1])]


@kernel
def onset_costs(
    times: np.ndarray, values: np.ndarray, start: int, onset: int, stop: int, model: RegimeModel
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
            step = step_sums(times, values, i + 1, model.roughness)
            after.append(join(after[-1], one_sample(times[i], values[i]), step))
        left = moments(times, values, start, first, model.roughness)
        costs = np.empty(last - first + 1)
        for i in range(first, last + 1):
            costs[i - first] = cost(left, model) + cost(after[last - i], model)
            step = step_sums(times, values, i, model.roughness)
            left = join(left, one_sample(times[i], values[i]), step)
        hopeless = costs.min() + NEGLIGIBLE
        if (first == earliest or costs[0] > hopeless) and (last == latest or costs[-1] > hopeless):
            return first, costs
        reach *= 3


@kernel
def centre_onsets(
    times: np.ndarray, values: np.ndarray, bounds: np.ndarray, model: RegimeModel
) -> None:
    """Move each inner bound, in place, to the median of its posterior given its neighbours."""
    for j in range(1, len(bounds) - 1):
        first, costs = onset_costs(times, values, bounds[j - 1], bounds[j], bounds[j + 1], model)
        mass = np.exp((costs.min() - costs) / 2).cumsum()
        bounds[j] = first + np.count_nonzero(mass < mass[-1] / 2)


@kernel
def standard_residuals(
    times: np.ndarray, values: np.ndarray, bounds: np.ndarray, model: Line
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
