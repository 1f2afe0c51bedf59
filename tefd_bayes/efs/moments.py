"""Means and covariances of rules: updating, pooling, shrinking and factoring them."""

import math

import numpy as np

from tefd_bayes.efs.inference import DOUBT
from tefd_bayes.efs.layout import (
    GRAIN,
    SCRATCH,
    STEP,
    WHOLE,
    WITHIN,
    Arrays,
    hot_kernel,
    inner_kernel,
)

PRIOR_ROWS_PER_FEATURE = 0.125  # the weight of the typical variance, in independent rows
MIN_INDEPENDENCE = 0.02
WILDEST_CLASS = 5.0  # times the median class's variance: one wild class must not blur the rest
TOLERATED_CHANGE = 1.5  # in the typical variance, before every rule is factored anew
JITTER = 1e-10  # outweighs the rounding in a covariance that is nearly singular
TINY = 1e-200


@hot_kernel
def absorb(
    base: Arrays, slot: int, part: int, row: np.ndarray, weight: float, memory: float
) -> None:
    """Add a row to running moments, which turn exponential once they hold `memory` rows."""
    count = min(base.counts[slot, part] + weight, max(memory, weight))
    base.counts[slot, part] = count
    rate, offset, covariance = weight / count, base.work[0], base.covariances[slot, part]
    for i in range(len(row)):
        offset[i] = row[i] - base.means[slot, part, i]
        base.means[slot, part, i] += rate * offset[i]
    keep = 1.0 - rate
    for i in range(len(row)):
        step = keep * rate * offset[i]
        for j in range(i + 1):
            covariance[i, j] = keep * covariance[i, j] + step * offset[j]
        covariance[i, i] += rate * base.gaps[DOUBT, i]  # a filled value hides its own variance


@inner_kernel
def blend(base: Arrays, slot: int, part: int, other: int, other_part: int, share: float) -> None:
    """Mix other moments into these, with the given share; a share of 1 copies them."""
    offset, covariance = base.work[0], base.covariances[slot, part]
    theirs, keep = base.covariances[other, other_part], 1.0 - share
    for i in range(len(covariance)):
        mean = base.means[other, other_part, i]
        offset[i] = mean - base.means[slot, part, i]
        base.means[slot, part, i] = mean - keep * offset[i]
    for i in range(len(covariance)):
        step = keep * share * offset[i]
        for j in range(i + 1):
            covariance[i, j] = keep * covariance[i, j] + share * theirs[i, j] + step * offset[j]


@inner_kernel
def shrinkage(base: Arrays, group: int, count: float) -> float:
    """Return the share of the typical variance in a covariance taken from `count` rows."""
    prior = 1.0 + PRIOR_ROWS_PER_FEATURE * base.totals[0].live_features
    return prior / (prior + max(count - 1.0, 0.0) * base.groups[group].independence)


@inner_kernel
def log_volume(base: Arrays, slot: int, part: int, keep: float, added: np.ndarray) -> float:
    """Factor ``keep * covariance + diag(added)``; return half its log determinant.

    The Cholesky factor is left in the scratch slot. A feature to which nothing is added has
    never varied, so it has no scale yet, and is left out.
    """
    factor, covariance, total = base.metrics[SCRATCH], base.covariances[slot, part], 0.0
    for i in range(len(factor)):
        floor = added[i]
        for j in range(i + 1):
            value = keep * covariance[i, j]
            for k in range(j):
                value -= factor[i, k] * factor[j, k]
            if floor == 0.0:
                factor[i, j] = 0.0
            elif j < i:
                factor[i, j] = value * factor[j, j]
            else:  # the diagonal is kept as its reciprocal
                factor[i, i] = 1.0 / math.sqrt(max(value, 0.0) + floor + JITTER * covariance[i, i])
                total -= math.log(factor[i, i])
    return total


@inner_kernel
def factor_rule(base: Arrays, group: int, slot: int) -> None:
    """Bring a rule's metric up to date with its covariance."""
    rule, factor, inverse = base.rules[slot], base.metrics[SCRATCH], base.metrics[slot]
    shrink = shrinkage(base, group, base.counts[slot, WHOLE])
    for j in range(len(factor)):
        base.work[2, j] = shrink * base.typical[j]
    rule.log_height = -log_volume(base, slot, WHOLE, 1.0 - shrink, base.work[2])
    rule.unfactored = 0
    for i in range(len(factor)):
        for j in range(i):
            inverse[i, j] = 0.0
        inverse[i, i] = factor[i, i]
        for k in range(i):
            weight = factor[i, k] * factor[i, i]
            for j in range(k + 1):
                inverse[i, j] -= weight * inverse[k, j]


@inner_kernel
def refresh(base: Arrays, group: int, slot: int) -> None:
    """Factor one rule anew, or every rule if the typical variance has moved."""
    _measure_group(base, group)
    latest, moved, live = base.work[1], False, 0
    for j in range(len(base.typical)):
        latest[j] = _typical_variance(base, j)
        low, high = min(latest[j], base.typical[j]), max(latest[j], base.typical[j])
        moved |= high > TOLERATED_CHANGE * low
        live += latest[j] > 0.0
    if not moved:
        factor_rule(base, group, slot)
        return
    base.totals[0].live_features = live
    for j in range(len(base.typical)):
        base.typical[j] = latest[j]
    for other in range(base.totals[0].groups):
        for position in range(base.groups[other].size):
            factor_rule(base, other, base.members[other, position])


@inner_kernel
def _measure_group(base: Arrays, group: int) -> None:
    """Update the variance within a group's rules, and what one of its rows is worth."""
    profile, worth, varied = base.profiles[group], 0.0, 0
    for j in range(profile.shape[1]):
        scatter, freedom = 0.0, 0.0
        for position in range(base.groups[group].size):
            slot = base.members[group, position]
            scatter += base.counts[slot, WHOLE] * base.covariances[slot, WHOLE, j, j]
            freedom += max(base.counts[slot, WHOLE] - 1.0, 0.0)
        profile[WITHIN, j] = scatter / freedom if scatter > TINY and freedom > 0.0 else 0.0
        if profile[WITHIN, j] > 0.0:
            # An AR(1) series estimates a covariance as well as this share of independent rows.
            correlation = max(1.0 - profile[STEP, j] / profile[WITHIN, j], 0.0)
            worth += (1.0 - correlation**2) / (1.0 + correlation**2)
            varied += 1
            profile[WITHIN, j] = max(profile[WITHIN, j], profile[GRAIN, j])
    base.groups[group].independence = max(worth / varied, MIN_INDEPENDENCE) if varied else 1.0


@inner_kernel
def _typical_variance(base: Arrays, j: int) -> float:
    """Average a feature's variance within rules over the classes, taming the wildest."""
    n_groups, profiles = base.totals[0].groups, base.profiles
    too_low, median = 0.0, math.inf
    for group in range(n_groups):  # the lower median of those that vary, weighted by evidence
        variance, balance = profiles[group, WITHIN, j], 0.0
        if too_low < variance < median:
            for other in range(n_groups):
                if profiles[other, WITHIN, j] > 0.0:
                    say = min(base.groups[other].clock - 1, 50)
                    balance += say if profiles[other, WITHIN, j] <= variance else -say
            if balance >= 0.0:
                median = variance
            else:
                too_low = variance
    if median == math.inf:
        return _variance_between_rules(base, j)
    total, says = 0.0, 0
    for group in range(n_groups):
        say = min(max(base.groups[group].clock - 1, 0), 50)
        total += say * min(profiles[group, WITHIN, j], WILDEST_CLASS * median)
        says += say
    return total / says


@inner_kernel
def _variance_between_rules(base: Arrays, j: int) -> float:
    """Give a scale to a feature that is constant within each rule, from its range over them."""
    low, high = math.inf, -math.inf
    for slot in range(len(base.rules)):
        if base.rules[slot].id != 0:
            low, high = min(low, base.means[slot, WHOLE, j]), max(high, base.means[slot, WHOLE, j])
    variance = ((high - low) / 4) ** 2
    return variance if variance > TINY else 0.0
