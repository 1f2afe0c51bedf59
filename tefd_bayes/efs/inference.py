"""How strongly rules fire for a row, and what they conclude."""

import math

import numpy as np

from tefd_bayes.efs.layout import (
    ACTIVATION,
    BY_FREQUENCY,
    BY_ORDER,
    COEFFICIENTS,
    DISTANCE,
    ORIGIN,
    OUTPUT,
    WHOLE,
    Arrays,
    entry_kernel,
    hot_kernel,
    inner_kernel,
)

DEGREES_OF_FREEDOM = 30.0  # of the Student t membership: one wild feature must not decide a row
MIN_SHARE = 0.01  # of its class that a rule keeps, however long it has not been seen
FAR = 1e300
MIN_FREQUENCY = 0.01  # that a class keeps, however long it has not been seen
FILLED, DOUBT = -1, -2  # rows of the working space for gaps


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
    state = base.groups[group]
    if not settings.one_vs_rest:
        share *= state.row_weight
    if settings.balanced == BY_FREQUENCY:
        share *= state.clock
    elif settings.balanced == BY_ORDER and not settings.one_vs_rest:
        share *= state.frequency + max(1.0 / (1 + base.totals[0].mixed_rows), MIN_FREQUENCY)
    return math.log(share) + rule.log_height


@hot_kernel
def _falloff(base: Arrays, distance: float, n_missing: int) -> float:
    """Return how far the log activation drops at a squared distance."""
    if base.settings[0].gaussian:
        return distance / 2
    power = (DEGREES_OF_FREEDOM + base.totals[0].live_features - n_missing) / 2
    return power * math.log(1.0 + distance / DEGREES_OF_FREEDOM)


@hot_kernel
def _reach(base: Arrays, falloff: float) -> float:
    """Return the squared distance at which the log activation has dropped by `falloff`."""
    if base.settings[0].gaussian:
        return 2 * falloff
    power = (DEGREES_OF_FREEDOM + base.totals[0].live_features) / 2
    return DEGREES_OF_FREEDOM * (math.exp(falloff / power) - 1.0)


@hot_kernel
def has_gap(row: np.ndarray) -> bool:
    """Return whether a value is missing."""
    total = 0.0
    for value in row:
        total += value
    return math.isnan(total)


@hot_kernel
def count_gaps(base: Arrays, row: np.ndarray) -> int:
    """Return how many of the features that count are missing."""
    count = 0
    for j in range(len(row)):
        count += math.isnan(row[j]) and (base.settings[0].paper or base.typical[j] > 0.0)
    return count


@inner_kernel
def fill_gaps(base: Arrays, slot: int, row: np.ndarray, gaps: np.ndarray) -> float:
    """Write the row that a rule finds likeliest into ``gaps[FILLED]``; return its marginal's gain.

    The filled row's distance is that of the values present, under the rule's marginal. That is
    higher than the joint density by the log gain returned. It is least squares over the missing
    values, by Cholesky. ``gaps[DOUBT]`` gets about the variance that each has left.
    """
    d, metric, centre = len(row), base.metrics[slot], base.means[slot, WHOLE]
    filled, doubt, gain = gaps[FILLED], gaps[DOUBT], 0.0
    for j in range(d):
        filled[j] = centre[j] if math.isnan(row[j]) else row[j]
    for i in range(d):  # the whitened offset, with each gap at the centre
        doubt[i] = 0.0
        for j in range(0 if base.settings[0].paper else i + 1):
            doubt[i] += metric[i, j] * (filled[j] - centre[j])
    if base.settings[0].paper:  # its metric is no inverse covariance, so gaps stay at the centre
        return 0.0
    for j in range(d):
        if not math.isnan(row[j]):
            continue
        gaps[j, j] = filled[j] = 0.0
        if metric[j, j] == 0.0:
            continue
        for i in range(j, d):
            filled[j] -= metric[i, j] * doubt[i]
        for k in range(j + 1):
            if math.isnan(row[k]) and metric[k, k] != 0.0:
                value = 0.0
                for i in range(j, d):
                    value += metric[i, j] * metric[i, k]
                floor = 1e-12 * value
                for m in range(k):
                    value -= gaps[j, m] * gaps[k, m]
                gaps[j, k] = value / gaps[k, k] if k < j else math.sqrt(max(value, floor))
                filled[j] -= gaps[j, k] * filled[k] if k < j else 0.0
            else:
                gaps[j, k] = 0.0
        filled[j] /= gaps[j, j]
        gain -= math.log(gaps[j, j])
    for j in range(d - 1, -1, -1):
        doubt[j] = 0.0
        if math.isnan(row[j]) and metric[j, j] != 0.0:
            for k in range(j + 1, d):
                if math.isnan(row[k]) and metric[k, k] != 0.0:
                    filled[j] -= gaps[k, j] * filled[k]
            filled[j] /= gaps[j, j]
            doubt[j] = gaps[j, j] ** -2
    for j in range(d):
        filled[j] += centre[j] if math.isnan(row[j]) else 0.0
    return gain


@inner_kernel
def fire(
    base: Arrays,
    group: int,
    row: np.ndarray,
    firing: np.ndarray,
    work: np.ndarray,
    gaps: np.ndarray,
) -> int:
    """Fill in how a group's rules fire for a row; return the position of the most active."""
    best, is_whole = 0, not has_gap(row)
    n_missing = 0 if is_whole else count_gaps(base, row)
    for position in range(base.groups[group].size):
        slot = base.members[group, position]
        peak = log_peak(base, group, slot) + (0.0 if is_whole else fill_gaps(base, slot, row, gaps))
        filled = row if is_whole else gaps[FILLED]
        distance = squared_distance(base, slot, filled, work, FAR)
        firing[DISTANCE, position] = distance
        firing[ACTIVATION, position] = peak - _falloff(base, distance, n_missing)
        firing[OUTPUT, position] = consequent(base, slot, filled)
        if firing[ACTIVATION, position] > firing[ACTIVATION, best]:
            best = position
    return best


@hot_kernel
def class_score(base: Arrays, group: int, firing: np.ndarray, best: int) -> float:
    """Return a fired group's Takagi-Sugeno output in one-vs-rest, or else its log activation."""
    peak, total, output = firing[ACTIVATION, best], 0.0, 0.0
    for position in range(base.groups[group].size):
        activation = math.exp(firing[ACTIVATION, position] - peak)
        total += activation
        output += activation * firing[OUTPUT, position]
    return output / total if base.settings[0].one_vs_rest else peak + math.log(total)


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
                    best, activation = slot, peak - _falloff(base, distance, 0)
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
    gaps: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill ``out[:, row, column]`` with a score, a novelty and the best rule's position.

    `columns` places each class; rules are counted through the classes in that order.
    """
    d = rows.shape[1] if base.settings[0].paper else base.totals[0].live_features
    for group in range(1, len(columns) + 1):
        column, rules_before = columns[group - 1], 0
        for other in range(1, len(columns) + 1):
            if columns[other - 1] < column:
                rules_before += base.groups[other].size
        for index in range(len(rows)):
            row = rows[index]
            best, nearest = fire(base, group, row, firing, work, gaps), FAR
            for position in range(base.groups[group].size):
                nearest = min(nearest, firing[DISTANCE, position])
            n_present = d - count_gaps(base, row) if has_gap(row) else d
            out[0, index, column] = class_score(base, group, firing, best)
            out[1, index, column] = math.sqrt(nearest / max(n_present, 1))
            out[2, index, column] = rules_before + best
