"""The learning loop over a stream, which notices drift by racing young rules against old ones.

These are paired learners (Bach and Maloof, "Paired Learners for Concept Drift", 2008). A
*challenger* learns the latest rows only, and nothing is forgotten unless it predicts better. Both
tests are cumulative sums of log likelihood ratios (Page, "Continuous Inspection Schemes", 1954).

Only rows whose classes arrive mixed take part. When classes are taught one at a time, an error
says that two of them overlap, and nothing about change.
"""

import math

import numpy as np

from tefd_bayes.efs.inference import class_score, fire
from tefd_bayes.efs.layout import Arrays, entry_kernel, hot_kernel, inner_kernel
from tefd_bayes.efs.learning import has_room, learn_row

FINISHED, NEEDS_ROOM, RESTART, TAKEOVER = range(4)  # why the loop returns

SHORT_STREAK, LONG_STREAK = 10, 50  # rows of one class in a row
MIXED_SHARE = 0.3  # of recent streaks that must be short
FREQUENCY_MEMORY = 500  # rows
CHALLENGER_LIFE = 1500  # rows
ERROR_RISE, ERROR_LIMIT = 0.2, 4.0  # the rise that restarts the challenger, and the nats it takes
WIN_RATE, LEAD_LIMIT = 0.65, 4.0  # a better challenger's share of disputes, and the nats it takes


@entry_kernel
def learn_rows(
    base: Arrays, challenger: Arrays, rows: np.ndarray, groups: np.ndarray, weights: np.ndarray
) -> tuple[int, int]:
    """Learn rows in order, until Python is needed; return how many were learned, and why."""
    totals = base.totals[0]
    for index in range(len(rows)):
        row, own, weight = rows[index], groups[index], weights[index]
        if not has_room(base, own):
            return index, NEEDS_ROOM
        is_known = own < totals.groups
        twin = base.groups[own].twin or challenger.totals[0].groups
        if base.settings[0].detect_drift and not has_room(challenger, twin):
            return index, NEEDS_ROOM
        is_mixed = _note_order(base, own)
        is_racing = is_mixed and is_known and base.settings[0].detect_drift != 0
        verdict = _test_challenger(base, challenger, row, own) if is_racing else FINISHED
        learn_row(base, row, own, weight)
        if is_mixed:
            _count(base, own)
        if is_racing:
            base.groups[own].twin = twin
            learn_row(challenger, row, twin, weight)
            _count(challenger, twin)
        if verdict != FINISHED:
            return index + 1, verdict
    return len(rows), FINISHED


@hot_kernel
def _note_order(base: Arrays, own: int) -> bool:
    """Return whether classes are arriving mixed."""
    totals = base.totals[0]
    if own != totals.last_group:
        totals.mixing += ((0 < totals.streak < SHORT_STREAK) - totals.mixing) / 8
        totals.last_group, totals.streak = own, 0
    totals.streak += 1
    return totals.mixing > MIXED_SHARE and totals.streak <= LONG_STREAK


@inner_kernel
def _count(base: Arrays, own: int) -> None:
    """Update each class's share of recent rows."""
    base.totals[0].mixed_rows += 1
    rate = 1.0 / min(base.totals[0].mixed_rows, FREQUENCY_MEMORY)
    for group in range(1, base.totals[0].groups):
        state = base.groups[group]
        state.frequency = max(state.frequency + rate * ((group == own) - state.frequency), 1e-12)


@inner_kernel
def _predicted_group(base: Arrays, row: np.ndarray) -> int:
    """Return the group that the rules name; 0 if there are none."""
    named, highest = 0, -math.inf
    for group in range(1, base.totals[0].groups):
        best = fire(base, group, row, base.firing, base.work[0], base.gaps)
        score = class_score(base, group, base.firing, best)
        if score > highest:
            named, highest = group, score
    return named


@hot_kernel
def _test_challenger(base: Arrays, challenger: Arrays, row: np.ndarray, own: int) -> int:
    """Score both on a row that neither has learned, and say what should become of them."""
    totals, named = base.totals[0], _predicted_group(base, row)
    erred = named != own
    # A challenger that has not met both classes has no claim either way.
    if base.groups[own].twin and base.groups[named].twin:
        if erred == (_predicted_group(challenger, row) == base.groups[own].twin):
            totals.lead += math.log(2 * (WIN_RATE if erred else 1 - WIN_RATE))
            base.groups[own].blame += erred
            base.groups[named].blame += erred
        if totals.lead <= 0.0:
            totals.lead = 0.0
            for group in range(totals.groups):
                base.groups[group].blame = 0.0

    usual = min(max(totals.error_rate, 0.01), 0.99 - ERROR_RISE)
    surprise = math.log(1 + ERROR_RISE / usual if erred else 1 - ERROR_RISE / (1 - usual))
    totals.error_sum = max(totals.error_sum + surprise, 0.0)
    totals.watched += 1
    totals.error_rate += (erred - totals.error_rate) / min(totals.watched + 20, FREQUENCY_MEMORY)
    if totals.lead > LEAD_LIMIT:
        return TAKEOVER
    has_risen = totals.error_sum > ERROR_LIMIT and totals.watched > 100
    is_spent = has_risen or totals.watched > CHALLENGER_LIFE
    return RESTART if is_spent and totals.lead < LEAD_LIMIT / 2 else FINISHED
