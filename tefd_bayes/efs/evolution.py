"""The default premises: ellipsoids that follow their rows, split in two, and merge."""

import math

import numpy as np

from tefd_bayes.efs.inference import FAR, consequent, squared_distance
from tefd_bayes.efs.layout import (
    GRAIN,
    LEFT,
    MERGED,
    PRUNED,
    RIGHT,
    SCRATCH,
    SPLIT,
    WHOLE,
    Arrays,
    hot_kernel,
    inlined,
    inner_kernel,
)
from tefd_bayes.efs.moments import absorb, blend, factor_rule, log_volume, refresh, shrinkage
from tefd_bayes.efs.slots import add_rule, remove_rule

STRAY_SUPPORT = 3  # a rule with no more rows than this is taken for an outlier

# Two rules describe rows better than one by a gain, in nats a row. It is -0.69 for two copies of
# one rule, -0.19 for the halves of a Gaussian, and 0 for the halves of a uniform block.
SPLIT_GAIN = 0.15
SPLIT_GAIN_IF_CONFUSED = -0.1
MERGE_GAIN = -0.15
SAME_ROWS_GAIN = -0.6
CONFUSED_SHARE = 0.05


@inlined
def update_premise(base: Arrays, group: int, slot: int, row: np.ndarray, weight: float) -> None:
    """Let the winning rule take a row; now and then, see whether it should split or merge."""
    rule, d = base.rules[slot], len(row)
    memory = base.settings[0].memory / base.groups[group].independence
    absorb(base, slot, WHOLE, row, weight, memory)
    absorb(base, slot, _nearer_half(base, slot, row), row, weight, math.inf)
    rule.unfactored += 1
    if rule.unfactored >= min(base.counts[slot, WHOLE] / 8, 128 + d):
        refresh(base, group, slot)

    on_trial = base.counts[slot, LEFT] + base.counts[slot, RIGHT]
    if on_trial >= min((30 + 10 * d) * (1 + rule.failed_trials / 2), max(memory, 30 + 10 * d)):
        if not _try_split(base, group, slot):
            rule.failed_trials += 1
            _end_trial(base, slot)
            _try_merge(base, group, slot)
    elif rule.support >= 4 and rule.support & (rule.support - 1) == 0:
        _try_merge(base, group, slot)


@inner_kernel
def make_room(base: Arrays, group: int) -> None:
    """Drop the oldest stray rule, or else merge the lightest rule into its neighbour."""
    lightest = base.members[group, 0]
    for position in range(base.groups[group].size):
        slot = base.members[group, position]
        if base.rules[slot].support <= STRAY_SUPPORT:
            remove_rule(base, group, slot, SCRATCH, PRUNED)
            return
        if base.rules[slot].weight < base.rules[lightest].weight:
            lightest = slot
    _merge(base, group, _neighbour(base, group, lightest), lightest)


@hot_kernel
def _nearer_half(base: Arrays, slot: int, row: np.ndarray) -> int:
    """Run two-means on a rule's rows, starting from the first row and its mirror image."""
    means = base.means[slot]
    if base.counts[slot, LEFT] == 0.0:
        for j in range(len(row)):
            means[LEFT, j] = row[j]
            means[RIGHT, j] = 2 * means[WHOLE, j] - row[j]
        return LEFT
    lean = 0.0
    for j in range(len(row)):
        if base.typical[j] > 0.0:
            from_middle = row[j] - (means[LEFT, j] + means[RIGHT, j]) / 2
            lean += from_middle * (means[RIGHT, j] - means[LEFT, j]) / base.typical[j]
    return RIGHT if lean > 0.0 else LEFT


@inner_kernel
def _end_trial(base: Arrays, slot: int) -> None:
    base.counts[slot, LEFT] = base.counts[slot, RIGHT] = 0.0
    base.rules[slot].confused = 0.0


@inner_kernel
def _set_blur(base: Arrays, group: int, count: float) -> None:
    """Choose what `_gain` adds to each variance, for moments of `count` rows.

    Blurring by the grain keeps a switch or a counter from looking like a cluster for each value.
    """
    shrink = shrinkage(base, group, count)
    for j in range(len(base.typical)):
        base.work[2, j] = shrink * base.typical[j] + base.profiles[group, GRAIN, j]


@inner_kernel
def _gain(base: Arrays, one: int, one_part: int, two: int, two_part: int, share: float) -> float:
    """Return what two sets of moments gain over their blend, which stays in the scratch slot."""
    blur = base.work[2]
    apart = (1 - share) * (log_volume(base, one, one_part, 1.0, blur) - math.log(1 - share))
    apart += share * (log_volume(base, two, two_part, 1.0, blur) - math.log(share))
    blend(base, SCRATCH, WHOLE, one, one_part, 1.0)
    blend(base, SCRATCH, WHOLE, two, two_part, share)
    return log_volume(base, SCRATCH, WHOLE, 1.0, blur) - apart


@inner_kernel
def _chance_gain(base: Arrays, group: int, count: float) -> float:
    """Return the gain that a second mean and covariance bring to `count` rows by chance."""
    d = max(base.totals[0].live_features, 2)  # in one dimension, the average understates it
    return d * (d + 3) / 4 / (count * base.groups[group].independence)


@inner_kernel
def _try_split(base: Arrays, group: int, slot: int) -> bool:
    rule, counts = base.rules[slot], base.counts[slot]
    count = counts[LEFT] + counts[RIGHT]
    share = counts[RIGHT] / count
    if base.groups[group].size >= base.settings[0].max_rules or not 0.1 < share < 0.9:
        return False
    _set_blur(base, group, count)
    chance = _chance_gain(base, group, count)
    needed = SPLIT_GAIN_IF_CONFUSED if rule.confused > CONFUSED_SHARE * count else SPLIT_GAIN
    if _gain(base, slot, LEFT, slot, RIGHT, share) < needed + 2 * chance:
        return False
    # The halves know only the latest rows: they must not replace a rule that knows more.
    if _gain(base, SCRATCH, WHOLE, slot, WHOLE, 0.5) > SAME_ROWS_GAIN + chance:
        return False
    twin = add_rule(base, group, slot, SPLIT)
    base.rules[twin].support = max(int(share * rule.support), 1)
    rule.support -= base.rules[twin].support
    for child, half, part in ((twin, RIGHT, share), (slot, LEFT, 1 - share)):
        blend(base, child, WHOLE, child, half, 1.0)
        base.counts[child, WHOLE] = base.counts[child, half]
        base.rules[child].weight *= part
        base.rules[child].judged = base.rules[child].correct = 1.0
        base.rules[child].failed_trials = 0
        _end_trial(base, child)
        factor_rule(base, group, child)
    return True


@inner_kernel
def _neighbour(base: Arrays, group: int, slot: int) -> int:
    nearest, least = slot, math.inf
    for position in range(base.groups[group].size):
        other = base.members[group, position]
        if other != slot:
            distance = squared_distance(base, other, base.means[slot, WHOLE], base.work[0], FAR)
            if distance < least:
                nearest, least = other, distance
    return nearest


@inner_kernel
def _try_merge(base: Arrays, group: int, slot: int) -> None:
    other = _neighbour(base, group, slot)
    centre = base.means[slot, WHOLE]
    disagreement = abs(consequent(base, slot, centre) - consequent(base, other, centre))
    if other == slot or disagreement >= base.settings[0].merge_consequent:
        return
    count = base.counts[slot, WHOLE] + base.counts[other, WHOLE]
    share = base.counts[other, WHOLE] / count
    _set_blur(base, group, min(share, 1 - share) * count)
    gain = _gain(base, slot, WHOLE, other, WHOLE, share)
    evenness = 4 * share * (1 - share)
    if gain < MERGE_GAIN * evenness + _chance_gain(base, group, count) / 2:
        if share > 0.5:
            slot, other = other, slot
        _merge(base, group, slot, other)


@inner_kernel
def _merge(base: Arrays, group: int, heir: int, slot: int) -> None:
    counts = base.counts
    counts[heir, WHOLE] += counts[slot, WHOLE]
    blend(base, heir, WHOLE, slot, WHOLE, counts[slot, WHOLE] / counts[heir, WHOLE])
    remove_rule(base, group, slot, heir, MERGED)
    factor_rule(base, group, heir)
