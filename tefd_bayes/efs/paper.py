"""The paper's premises: equations 10 and 11, and the merging of Algorithm 1."""

import numpy as np

from tefd_bayes.efs.layout import COEFFICIENTS, MERGED, WHOLE, Arrays, hot_kernel, inner_kernel
from tefd_bayes.efs.slots import remove_rule

EPSILON = 1e-10


@hot_kernel
def update_paper_premise(base: Arrays, slot: int, row: np.ndarray, weight: float) -> None:
    """Move the winner towards a row that its support already counts, and update its metric."""
    centre, metric, offset = base.means[slot, WHOLE], base.metrics[slot], base.work[0]
    length = EPSILON
    for i in range(len(row)):
        centre[i] += min(weight * base.settings[0].learning_rate, 1.0) * (row[i] - centre[i])
        offset[i] = row[i] - centre[i]
        length += offset[i] * offset[i]
    rate = weight / (base.rules[slot].support - 1 + weight)
    for i in range(len(row)):
        step = rate * offset[i] / length
        for j in range(i + 1):
            metric[i, j] = (1.0 - rate) * metric[i, j] + step * offset[j]


@inner_kernel
def merge_close_rules(base: Arrays, group: int) -> None:
    """Merge pairs with near centres and consequents into the more accurate of the two."""
    first = 0
    while first < base.groups[group].size:
        second = first + 1
        while second < base.groups[group].size:
            heir, slot = base.members[group, first], base.members[group, second]
            if not _are_alike(base, heir, slot):
                second += 1
                continue
            one, two = base.rules[heir], base.rules[slot]
            if two.correct * one.judged > one.correct * two.judged:
                heir, slot, second = slot, heir, first + 1
            share = base.rules[slot].support / (one.support + two.support)
            centre = base.means[heir, WHOLE]
            for j in range(len(centre)):
                centre[j] += share * (base.means[slot, WHOLE, j] - centre[j])
            remove_rule(base, group, slot, heir, MERGED)
        first += 1


@inner_kernel
def _are_alike(base: Arrays, one: int, two: int) -> bool:
    settings, squared = base.settings[0], 0.0
    gap = base.consequents[one, COEFFICIENTS, 0] - base.consequents[two, COEFFICIENTS, 0]
    for j in range(base.means.shape[2]):
        squared += (base.means[one, WHOLE, j] - base.means[two, WHOLE, j]) ** 2
    return squared < settings.merge_distance**2 and abs(gap) < settings.merge_consequent
