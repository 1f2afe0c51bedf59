"""Adding, copying and removing rules, and the record of it."""

import numpy as np

from tefd_bayes.efs.layout import BACKGROUND, HISTORY_LENGTH, SCRATCH, Arrays, inner_kernel


@inner_kernel
def copy_into(target: np.ndarray, source: np.ndarray) -> None:
    """Copy an array element by element, so that nothing is allocated."""
    for i in range(source.size):
        target.flat[i] = source.flat[i]


@inner_kernel
def clear(target: np.ndarray) -> None:
    """Set every element to zero."""
    for i in range(target.size):
        target.flat[i] = 0.0


@inner_kernel
def copy_rule(base: Arrays, slot: int, source: Arrays, model: int) -> None:
    """Copy all but the id of a rule, perhaps of another rule base, into a slot."""
    number = base.rules[slot].id
    base.rules[slot] = source.rules[model]
    base.rules[slot].id = number
    copy_into(base.counts[slot], source.counts[model])
    copy_into(base.means[slot], source.means[model])
    copy_into(base.covariances[slot], source.covariances[model])
    copy_into(base.metrics[slot], source.metrics[model])
    copy_into(base.consequents[slot], source.consequents[model])


@inner_kernel
def add_rule(base: Arrays, group: int, model: int, kind: int) -> int:
    """Give the group a new rule that is a copy of the slot `model`, and return its slot."""
    totals, slot = base.totals[0], SCRATCH + 1
    while base.rules[slot].id != 0:
        slot += 1
    copy_rule(base, slot, base, model)
    totals.rules += 1
    totals.next_id += 1
    base.rules[slot].id = totals.next_id
    base.members[group, base.groups[group].size] = slot
    base.groups[group].size += 1
    _record(base, kind, group, slot, model)
    return slot


@inner_kernel
def remove_rule(base: Arrays, group: int, slot: int, heir: int, kind: int) -> None:
    """Free a rule's slot; `heir` is the rule that took it in, or SCRATCH."""
    kept = 0
    for position in range(base.groups[group].size):
        if base.members[group, position] != slot:
            base.members[group, kept] = base.members[group, position]
            kept += 1
    base.groups[group].size = kept
    base.totals[0].rules -= 1
    _record(base, kind, group, slot, heir)
    if heir != SCRATCH:
        rule, survivor = base.rules[slot], base.rules[heir]
        survivor.support += rule.support
        survivor.weight += rule.weight
        survivor.judged += rule.judged
        survivor.correct += rule.correct
        survivor.last_used = max(survivor.last_used, rule.last_used)
    base.rules[slot].id = 0


@inner_kernel
def _record(base: Arrays, kind: int, group: int, slot: int, other: int) -> None:
    if group == BACKGROUND:  # the background's rules are no class's yet
        return
    totals = base.totals[0]
    event = base.history[totals.events % HISTORY_LENGTH]
    totals.events += 1
    event.row = totals.rows
    event.kind = kind
    event.group = group
    event.rule = base.rules[slot].id
    event.other = base.rules[other].id
    event.size = base.groups[group].size
