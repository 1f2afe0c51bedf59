"""The learning loop (the paper's Algorithm 2), which batches and single rows share."""

import math

import numpy as np

from tefd_bayes.efs.evolution import STRAY_SUPPORT, make_room, update_premise
from tefd_bayes.efs.inference import (
    DOUBT,
    FILLED,
    consequent,
    fill_gaps,
    fire,
    has_gap,
    strongest_rule,
)
from tefd_bayes.efs.layout import (
    ACTIVATION,
    BACKGROUND,
    BORN,
    COEFFICIENTS,
    DISTANCE,
    GRAIN,
    MEAN,
    ORIGIN,
    PREVIOUS,
    PRUNED,
    SCRATCH,
    STEP,
    VARIANCE,
    WHOLE,
    Arrays,
    hot_kernel,
    inlined,
    inner_kernel,
)
from tefd_bayes.efs.moments import refresh
from tefd_bayes.efs.paper import merge_close_rules, update_paper_premise
from tefd_bayes.efs.slots import add_rule, clear, copy_into, remove_rule

STRAY_AGE = 500  # rows of its class after which a rule that found no company is dropped
SURPRISE_DECAY, MAX_SURPRISE = 0.8, 2.5  # passed by four far rows in a row
NEGLIGIBLE = 1e-12  # where a decaying number stops, short of the slow subnormal range
SLOPES_FROM_SUPPORT = 8  # a linear consequent stays constant until its rule has a scale


@hot_kernel
def has_room(base: Arrays, own: int) -> bool:
    """Return whether a row of this group can be learned without larger arrays."""
    totals = base.totals[0]
    births = totals.groups + 1 if base.settings[0].one_vs_rest else 1
    if own == totals.groups:
        births += base.groups[BACKGROUND].size
    return totals.rules + births < len(base.rules) and own < len(base.groups)


@inner_kernel
def learn_row(base: Arrays, row: np.ndarray, own: int, weight: float) -> None:
    """Learn one row. Groups are numbered from 1 in order of first appearance."""
    settings, totals = base.settings[0], base.totals[0]
    _note_values(base, row)
    if own == totals.groups:
        _open_group(base, own)
    first, last = (0, totals.groups) if settings.one_vs_rest else (own, own + 1)
    for group in range(first, last):
        if group == own:
            base.groups[own].positives += 1
        elif _is_thinned_out(base, group):
            continue
        familiar = _teach_group(base, group, row, 1.0 if group == own else 0.0, weight)
        if group == own and (familiar or settings.paper):
            _describe_class(base, own, base.gaps[FILLED])
    totals.rows += 1


@hot_kernel
def _note_values(base: Arrays, row: np.ndarray) -> None:
    """Keep each feature's last value. Its first is taken to have held until now."""
    for j in range(len(row)):
        if math.isnan(row[j]):
            continue
        if math.isnan(base.latest[j]):
            for slot in range(len(base.means)):
                for part in range(base.means.shape[1]):
                    base.means[slot, part, j] = row[j] if base.rules[slot].id else 0.0
            for group in range(base.totals[0].groups):
                base.profiles[group, MEAN, j] = base.profiles[group, PREVIOUS, j] = row[j]
        base.latest[j] = row[j]


@inner_kernel
def _open_group(base: Arrays, group: int) -> None:
    """Start a class as if its rules had seen every earlier row as one of the rest."""
    base.totals[0].groups += 1
    base.groups[group] = base.groups[BACKGROUND]
    base.groups[group].size = 0
    copy_into(base.profiles[group], base.profiles[BACKGROUND])
    for position in range(base.groups[BACKGROUND].size):
        add_rule(base, group, base.members[BACKGROUND, position], BORN)


@hot_kernel
def _is_thinned_out(base: Arrays, group: int) -> bool:
    """Pass evenly spaced rows of the rest, at the rate that gives the wanted ratio so far."""
    state = base.groups[group]
    state.negatives += 1
    if state.positives == 0:
        return False
    state.credit += min(base.settings[0].undersampling * state.positives / state.negatives, 1.0)
    if state.credit < 1.0:
        return True
    state.credit -= 1.0
    return False


@hot_kernel
def _describe_class(base: Arrays, group: int, row: np.ndarray) -> None:
    """Track the class's mean and variance, from which rules take their words."""
    profile, state = base.profiles[group], base.groups[group]
    state.described += 1
    rate = 1.0 / min(state.described, base.settings[0].memory / state.independence)
    for j in range(len(row)):
        offset = row[j] - profile[MEAN, j]
        profile[MEAN, j] += rate * offset
        profile[VARIANCE, j] = (1.0 - rate) * (profile[VARIANCE, j] + rate * offset * offset)


@hot_kernel
def _relative_weight(base: Arrays, group: int, weight: float) -> float:
    """Return a row's weight over its group's mean, which stays the unit of the group's counts."""
    state = base.groups[group]
    if weight != state.row_weight:
        mean = state.row_weight + (weight - state.row_weight) / (state.weight + 1.0)
        for slot in base.members[group, : state.size]:
            base.rules[slot].weight *= state.row_weight / mean
            for part in range(base.counts.shape[1]):
                base.counts[slot, part] *= state.row_weight / mean
        state.row_weight = mean
    return weight / state.row_weight


@hot_kernel
def _complete(base: Arrays, slot: int, row: np.ndarray) -> None:
    """Write the row to ``gaps[FILLED]``; a rule's guess, or else the last value, fills a gap."""
    filled = base.gaps[FILLED]
    if slot != SCRATCH and has_gap(row):
        fill_gaps(base, slot, row, base.gaps)
        return
    for j in range(len(row)):
        filled[j] = 0.0 if math.isnan(base.latest[j]) else base.latest[j]
        base.gaps[DOUBT, j] = 0.0


@inlined
def _teach_group(base: Arrays, group: int, given: np.ndarray, target: float, heft: float) -> bool:
    """Update the winning rule or add one; return False if the row was far from all rules."""
    settings, state, row = base.settings[0], base.groups[group], base.gaps[FILLED]
    state.clock += 1
    if state.size == 0:
        _complete(base, SCRATCH, given)
        state.independence, state.weight, state.row_weight = 1.0, 1.0, heft
        copy_into(base.profiles[group, PREVIOUS], row)
        _give_birth(base, group, row, target, 1.0)
        return True

    best = fire(base, group, given, base.firing, base.work[0], base.gaps)
    _complete(base, base.members[group, best], given)
    weight = _relative_weight(base, group, heft)
    nearest, horizon = math.inf, settings.memory / state.independence
    keep = 1.0 - 1.0 / horizon
    state.weight = keep * state.weight + 1.0
    for position in range(state.size):
        rule = base.rules[base.members[group, position]]
        rule.weight = max(keep * rule.weight, NEGLIGIBLE)
        nearest = min(nearest, base.firing[DISTANCE, position])

    is_far = is_new = nearest > settings.vigilance**2
    if settings.paper:
        is_new = is_far and state.size < settings.max_rules
    elif state.clock <= settings.min_support or settings.max_rules == 1:
        is_far = is_new = False  # distances mean little until the class has shown its spread
    else:
        state.surprise = max(SURPRISE_DECAY * state.surprise + is_far, NEGLIGIBLE)
        youngest = base.rules[base.members[group, state.size - 1]]
        if is_far and state.surprise > MAX_SURPRISE and youngest.support < settings.min_support:
            # So many far rows are no outliers: the spread has grown, and one rule must learn it.
            best, is_new = state.size - 1, False
    if is_new:
        if state.size >= settings.max_rules:
            make_room(base, group)
        _give_birth(base, group, row, target, weight)
    else:
        _judge(base, group, best, row, target)
        winner = base.members[group, best]
        rule = base.rules[winner]
        rule.support += 1
        rule.weight += weight
        rule.last_used = state.clock
        if settings.one_vs_rest:
            total = 0.0  # of the activations, in units of the winner's
            for activation in base.firing[ACTIVATION, : state.size]:
                total += math.exp(min(activation - base.firing[ACTIVATION, best], 0.0))
            _fit_consequent(base, winner, row, target, weight / total)
        if settings.paper:
            update_paper_premise(base, winner, row, weight)
        else:
            _note_step(base, group, row, 1.0 / min(state.clock - 1, horizon))
            update_premise(base, group, winner, row, weight)
    if state.clock % settings.prune_interval == 0:
        _prune(base, group)
        if settings.paper:
            merge_close_rules(base, group)
    return not is_far


@hot_kernel
def _note_step(base: Arrays, group: int, row: np.ndarray, rate: float) -> None:
    profile = base.profiles[group]
    for j in range(len(row)):
        squared = (row[j] - profile[PREVIOUS, j]) ** 2
        profile[STEP, j] += rate * (squared / 2 - profile[STEP, j])
        if squared > 0.0 and (profile[GRAIN, j] == 0.0 or squared / 4 < profile[GRAIN, j]):
            profile[GRAIN, j] = squared / 4
        profile[PREVIOUS, j] = row[j]


@inner_kernel
def _give_birth(base: Arrays, group: int, row: np.ndarray, target: float, weight: float) -> None:
    slot = add_rule(base, group, SCRATCH, BORN)
    rule = base.rules[slot]
    rule.support = 1
    rule.judged = rule.correct = 1.0
    rule.last_used = base.groups[group].clock
    base.counts[slot, WHOLE] = rule.weight = weight
    copy_into(base.means[slot, WHOLE], row)
    clear(base.covariances[slot])
    clear(base.metrics[slot])
    base.consequents[slot, 0, 0] = (
        1.0 / weight
    )  # the row itself is one observation of the intercept
    base.consequents[slot, COEFFICIENTS, 0] = target
    if base.settings[0].paper:
        for j in range(len(row)):
            base.metrics[slot, j, j] = base.settings[0].initial_spread ** -2
    else:
        refresh(base, group, slot)


@hot_kernel
def _judge(base: Arrays, group: int, best: int, row: np.ndarray, target: float) -> None:
    """Score the rule that would have decided this row, before it is learned."""
    settings, winner = base.settings[0], base.members[group, best]
    if settings.one_vs_rest:
        decider, right = winner, (consequent(base, winner, row) >= 0.5) == (target == 1.0)
    elif base.groups[group].clock <= settings.min_support:
        return  # no rule is to blame for the first rows of a class that nobody knew
    else:
        decider = strongest_rule(base, group, best, row)
        right = decider == winner
    rule = base.rules[decider]
    keep = 1.0 if settings.paper else 1.0 - 1.0 / settings.memory
    rule.judged = keep * rule.judged + 1.0
    rule.correct = (keep * rule.correct if rule.correct > NEGLIGIBLE else 0.0) + right
    if not right:
        rule.confused += 0.5
        base.rules[winner].confused += 0.5


@hot_kernel
def _fit_consequent(base: Arrays, slot: int, row: np.ndarray, target: float, weight: float) -> None:
    """Take one step of recursive least squares, weighted by the normalised activation."""
    matrix, regressors, gain = base.consequents[slot], base.work[1], base.work[2]
    size = matrix.shape[1]
    regressors[0] = 1.0
    for j in range(1, size):
        if matrix[j, j] == 0.0 and base.rules[slot].support >= SLOPES_FROM_SUPPORT:
            spread = base.settings[0].initial_spread
            variance = spread**2 if base.settings[0].paper else base.typical[j - 1]
            if variance > 0.0:
                matrix[j, j] = 1.0 / variance
                matrix[ORIGIN, j] = base.means[slot, WHOLE, j - 1]
        regressors[j] = row[j - 1] - matrix[ORIGIN, j]
    error, leverage = target - consequent(base, slot, row), 0.0
    for i in range(size):
        gain[i] = 0.0
        for j in range(size):
            gain[i] += matrix[i, j] * regressors[j]
        leverage += gain[i] * regressors[i]
    scale = 1.0 / (1.0 / weight + max(leverage, 0.0))
    for i in range(size):
        matrix[COEFFICIENTS, i] += scale * gain[i] * error
        for j in range(size):
            matrix[i, j] -= scale * gain[i] * gain[j]


@inner_kernel
def _prune(base: Arrays, group: int) -> None:
    """Remove rules that are inaccurate, old or stray (Algorithm 1), but never a group's last."""
    settings, state, position = base.settings[0], base.groups[group], 0
    while position < state.size and state.size > 1:
        slot = base.members[group, position]
        rule = base.rules[slot]
        age = state.clock - rule.last_used
        tested = rule.support >= settings.min_support
        inaccurate = tested and rule.correct < settings.min_accuracy * rule.judged
        stray = not settings.paper and rule.support <= STRAY_SUPPORT and age > STRAY_AGE
        if inaccurate or stray or age > settings.max_age:
            remove_rule(base, group, slot, SCRATCH, PRUNED)
        else:
            position += 1
