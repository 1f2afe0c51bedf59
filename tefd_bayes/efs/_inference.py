"""How strongly rules fire for a row, and what they conclude."""

import math

import numpy as np

from tefd_bayes.efs._layout import (
    ACTIVATION,
    COEFFICIENTS,
    DISTANCE,
    ORIGIN,
    WHOLE,
    Arrays,
    entry_kernel,
    hot_kernel,
)

DEGREES_OF_FREEDOM = 30.0  # of the Student t membership: one wild feature must not decide a row
MIN_SHARE = 0.01  # of its class that a rule keeps, however long it has not been seen
FAR = 1e300


@hot_kernel
def squared_distance(
    base: Arrays, slot: int, row: np.ndarray, offset: np.ndarray, limit: float
) -> float:
    """Return a row's squared Mahalanobis distance from a rule; any value once past `limit`."""
    d, metrics, total = len(row), base.metrics, 0.0
    for i in range(d):
        offset[i] = row[i] - base.means[slot, WHOLE, i]
    paper = base.settings[0].paper
    for i in range(d):
        own, earlier = metrics[slot, i, i] * offset[i], 0.0
        for j in range(i):
            earlier += metrics[slot, i, j] * offset[j]
        if paper:  # a symmetric matrix, of which this is the lower half
            total += (own + 2 * earlier) * offset[i]
        else:
            total += (own + earlier) ** 2
            if total > limit:
                break
    return min(max(total, 0.0), FAR)


@hot_kernel
def log_peak(base: Arrays, group: int, slot: int) -> float:
    """Return the log activation of a rule at its own centre."""
    settings, rule = base.settings[0], base.rules[slot]
    if settings.paper:
        return 0.0
    share = max(rule.weight / base.groups[group].weight, MIN_SHARE * min(rule.support / 100, 1.0))
    if not settings.balanced:
        share *= base.groups[group].clock
    return math.log(share) + rule.log_height


@hot_kernel
def _falloff(base: Arrays, distance: float) -> float:
    """Return how far the log activation drops at a squared distance."""
    if base.settings[0].paper:
        return distance / 2
    power = (DEGREES_OF_FREEDOM + base.totals[0].live_features) / 2
    return power * math.log(1.0 + distance / DEGREES_OF_FREEDOM)


@hot_kernel
def _reach(base: Arrays, falloff: float) -> float:
    """Return the squared distance at which the log activation has dropped by `falloff`."""
    if base.settings[0].paper:
        return 2 * falloff
    power = (DEGREES_OF_FREEDOM + base.totals[0].live_features) / 2
    return DEGREES_OF_FREEDOM * (math.exp(falloff / power) - 1.0)


@hot_kernel
def fire(base: Arrays, group: int, row: np.ndarray, firing: np.ndarray, work: np.ndarray) -> int:
    """Fill in how a group's rules fire for a row; return the position of the most active."""
    best = 0
    for position in range(base.groups[group].size):
        slot = base.members[group, position]
        distance = squared_distance(base, slot, row, work, FAR)
        firing[DISTANCE, position] = distance
        firing[ACTIVATION, position] = log_peak(base, group, slot) - _falloff(base, distance)
        if firing[ACTIVATION, position] > firing[ACTIVATION, best]:
            best = position
    return best


@hot_kernel
def strongest_rule(base: Arrays, group: int, position: int, row: np.ndarray) -> int:
    """Return the slot of the most active rule of all, given the best of the group just fired."""
    best, activation = base.members[group, position], base.firing[ACTIVATION, position]
    for other in range(1, base.totals[0].groups):
        if other == group:
            continue
        for slot in base.members[other, : base.groups[other].size]:
            peak = log_peak(base, other, slot)
            if peak > activation:
                # Most rules are far away, and a few terms of their distance show it.
                limit = _reach(base, peak - activation)
                distance = squared_distance(base, slot, row, base.work[0], limit)
                if distance < limit:
                    best, activation = slot, peak - _falloff(base, distance)
    return best


@hot_kernel
def consequent(base: Arrays, slot: int, row: np.ndarray) -> float:
    """Return a rule's estimate that the row is of the rule's class."""
    parameters = base.consequents[slot]
    value = parameters[COEFFICIENTS, 0]
    for j in range(1, parameters.shape[1]):
        value += parameters[COEFFICIENTS, j] * (row[j - 1] - parameters[ORIGIN, j])
    return value


@entry_kernel
def score_rows(
    base: Arrays,
    rows: np.ndarray,
    columns: np.ndarray,
    firing: np.ndarray,
    work: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill ``out[:, row, column]`` with a score, a novelty and the best rule's position.

    `columns` places each class; rules are counted through the classes in that order. A score
    is the Takagi-Sugeno output in one-vs-rest, and otherwise a log activation.
    """
    settings = base.settings[0]
    d = rows.shape[1] if settings.paper else max(base.totals[0].live_features, 1)
    for group in range(1, len(columns) + 1):
        column, rules_before = columns[group - 1], 0
        for other in range(1, len(columns) + 1):
            if columns[other - 1] < column:
                rules_before += base.groups[other].size
        for index in range(len(rows)):
            row = rows[index]
            best = fire(base, group, row, firing, work)
            peak, nearest, total, output = firing[ACTIVATION, best], FAR, 0.0, 0.0
            for position in range(base.groups[group].size):
                nearest = min(nearest, firing[DISTANCE, position])
                activation = math.exp(firing[ACTIVATION, position] - peak)
                total += activation
                output += activation * consequent(base, base.members[group, position], row)
            score = output / total if settings.one_vs_rest else peak + math.log(total)
            out[0, index, column] = score
            out[1, index, column] = math.sqrt(nearest / d)
            out[2, index, column] = rules_before + best
