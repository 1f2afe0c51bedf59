"""The compiled search for a leaf's new test, and what it shares with refitting.

Both screen every column at once, on coarse codes and a few hundred of the node's rows, so a
search near the root of a large table costs little more than one near a leaf. A column of
categories has no order to screen, and is searched on all rows.
"""

from typing import Any

import numpy as np

from tefd_bayes._shared.jit import kernel
from tefd_bayes.gptree.binning import N_COARSE, BinnedTable
from tefd_bayes.gptree.genome import (
    BY_SET,
    CUT,
    FEATURE,
    LOW,
    SET,
    SIZE,
    TIE,
    route,
    set_surcharge,
)

Whole = int | np.int64  # for a literal int, numba would compile a kernel anew

SCREENED_ROWS = 256
_SCREENED_ROWS_PER_CLASS = 16  # at least, so that a rare class is seen
_ZERO = np.float32(0)
_TINY = np.float32(1e-20)


@kernel
def cumulate(
    coarse: np.ndarray,
    rows: np.ndarray,
    amounts: np.ndarray,
    step: float,
    phase: float,
    below: np.ndarray,
) -> None:
    """Estimate ``below[code, feature]``, the sum of `amounts` over rows with at most that code.

    Amounts of at least `step` count in full. Smaller ones pile up, each sign apart, and the row
    that completes a step stands for it.
    """
    n_features = below.shape[1]
    for code in range(N_COARSE):
        for feature in range(n_features):
            below[code, feature] = 0
    gains = losses = phase * step
    for i in range(len(rows)):
        amount = amounts[i]
        if abs(amount) < step:
            gains += max(amount, 0.0)
            losses -= min(amount, 0.0)
            if gains >= step:
                gains, amount = gains - step, step
            elif losses >= step:
                losses, amount = losses - step, -step
            else:
                continue
        row, single = rows[i], np.float32(amount)
        for feature in range(n_features):
            below[coarse[row, feature], feature] += single
    for code in range(1, N_COARSE):
        previous, current = below[code - 1], below[code]
        for feature in range(n_features):
            current[feature] += previous[feature]


@kernel
def _power(x: Any, gini: bool) -> float:
    """Return x^(q - 1) for Tsallis impurity: q = 2 is Gini; q = 1.25 is near entropy, but fast."""
    return x if gini else np.sqrt(np.sqrt(x))


@kernel
def write_test(test: np.ndarray, feature: Whole, cut: Whole, low: Whole) -> None:
    """Make a test of a cut, with an empty set."""
    test[FEATURE], test[CUT], test[LOW] = feature, cut, low
    for word in range(SET, len(test)):
        test[word] = 0


@kernel
def write_set(test: np.ndarray, feature: int, leaning: np.ndarray) -> None:
    """Make a test that sends left the codes whose `leaning` is positive."""
    write_test(test, feature, np.int64(0), np.int64(BY_SET))
    for code in range(len(leaning)):
        if leaning[code] > TIE:
            test[SET + code // 32] |= 1 << (code % 32)


@kernel
def sum_by_code(
    column: np.ndarray, n_codes: int, rows: np.ndarray, amounts: np.ndarray
) -> np.ndarray:
    """Return the sum of the rows' `amounts` for each code."""
    sums = np.empty(n_codes + 1, np.float64)
    for code in range(n_codes + 1):
        sums[code] = 0.0
    for i in range(len(rows)):
        sums[column[rows[i]]] += amounts[i]
    return sums


@kernel
def _new_set(
    sample: BinnedTable, feature: int, rows: np.ndarray, shares: np.ndarray, label: int, gini: bool
) -> tuple[float, np.ndarray]:
    """Return the purity after parting the categories rich in one class from the rest, and those."""
    column, labels, rate = sample.codes[feature], sample.labels, 0.0
    for i in range(len(rows)):
        rate += shares[i] * (labels[rows[i]] == label)
    excess = np.empty(len(rows), np.float64)
    for i in range(len(rows)):
        excess[i] = shares[i] * ((labels[rows[i]] == label) - rate)
    leaning = sum_by_code(column, sample.n_codes[feature], rows, excess)
    sides = np.empty((3, 2), np.float64)  # the weight of one class, of all, and the purity
    sides[0, 0] = sides[0, 1] = sides[1, 0] = sides[1, 1] = sides[2, 0] = sides[2, 1] = 0.0
    for i in range(len(rows)):
        sides[0, int(leaning[column[rows[i]]] > TIE)] += shares[i]
        if i == len(rows) - 1 or labels[rows[i + 1]] != labels[rows[i]]:
            for side in range(2):
                sides[1, side] += sides[0, side]
                sides[2, side] += sides[0, side] * _power(np.float32(sides[0, side]), gini)
                sides[0, side] = 0.0
    if min(sides[1, 0], sides[1, 1]) == 0:
        return -np.inf, leaning
    purity = sides[2, 0] / _power(np.float32(sides[1, 0]), gini)
    return purity + sides[2, 1] / _power(np.float32(sides[1, 1]), gini), leaning


@kernel
def _new_test(
    test: np.ndarray,
    sample: BinnedTable,
    rows: np.ndarray,
    favour: np.ndarray,
    gini: bool,
    phase: float,
    work: np.ndarray,
) -> None:
    """Make `test` the one that most reduces impurity; leave it alone if no test divides."""
    labels, n_features = sample.labels, len(favour)
    amounts, total = np.empty(len(rows), np.float64), 0.0
    for i in range(len(rows)):
        amounts[i] = sample.weights[rows[i]]
        total += amounts[i]
    below, weight, left, right = work[0], work[1], work[2], work[3]
    for code in range(N_COARSE):
        for feature in range(n_features):
            weight[code, feature] = left[code, feature] = right[code, feature] = 0

    start = 0
    while start < len(rows):  # one class at a time
        stop, class_total = start, 0.0
        while stop < len(rows) and labels[rows[stop]] == labels[rows[start]]:
            amounts[stop] /= total
            class_total += amounts[stop]
            stop += 1
        step = min(1 / SCREENED_ROWS, class_total / _SCREENED_ROWS_PER_CLASS)
        cumulate(sample.coarse, rows[start:stop], amounts[start:stop], step, phase, below)
        whole = below[N_COARSE - 1]
        for code in range(N_COARSE):
            for feature in range(n_features):
                x = below[code, feature]
                rest = whole[feature] - x
                weight[code, feature] += x
                left[code, feature] += x * _power(x, gini)
                right[code, feature] += rest * _power(rest, gini)
        start = stop

    whole = weight[N_COARSE - 1]
    unsplit = left[N_COARSE - 1, 0] / _power(whole[0], gini)
    for code in range(N_COARSE - 1):
        for feature in range(n_features):
            x = weight[code, feature]
            rest = whole[feature] - x
            split = left[code, feature] / _power(x + _TINY, gini)
            split += right[code, feature] / _power(rest + _TINY, gini)
            below[code, feature] = split if min(x, rest) > _ZERO else -np.float32(1)
    best, best_feature, best_code = -1e-5, -1, 0
    for code in range(N_COARSE - 1):
        for feature in range(n_features):
            gain = (below[code, feature] - unsplit) * favour[feature]
            if gain > best and below[code, feature] >= 0:
                best, best_feature, best_code = gain, feature, code
    if best_feature >= 0:
        n_codes = max(sample.n_codes[best_feature], N_COARSE - 1)
        cut = (best_code * n_codes + N_COARSE - 2) // (N_COARSE - 1)
        write_test(test, best_feature, cut, np.int64(0))
    for feature in range(n_features):
        if sample.is_categorical[feature]:
            label = labels[rows[int(phase * len(rows))]]
            purity, leaning = _new_set(sample, feature, rows, amounts, label, gini)
            chance = 2 * set_surcharge(sample.n_codes[feature]) ** 2 * (1 - unsplit) / total
            gain = (purity - unsplit - chance) * favour[feature]
            if gain > best:
                best = gain
                write_set(test, feature, leaning)


@kernel
def split_leaves(
    genome: np.ndarray,
    sample: BinnedTable,
    rows: np.ndarray,
    favour: np.ndarray,
    gini: bool,
    phase: float,
) -> np.ndarray:
    """Return the tree with each mixed leaf split in two, unlabelled.

    `favour` multiplies the gain of each feature; `phase`, in [0, 1), picks the screened rows.
    """
    order, spans = route(genome, sample.codes, rows)
    work = np.empty((4, N_COARSE, len(favour)), np.float32)
    width = genome.shape[1]
    grown, test = np.empty((2 * len(genome) + 1, width), np.int32), np.empty(width, np.int32)
    at = len(grown)
    for node in range(len(genome) - 1, -1, -1):  # backwards, so that children's sizes are known
        for field in range(width):
            test[field] = genome[node, field]
        here = order[spans[node, 0] : spans[node, 1]]
        if test[FEATURE] < 0 and len(here) and sample.labels[here[0]] != sample.labels[here[-1]]:
            _new_test(test, sample, here, favour, gini, phase, work)
            for _ in range(2 if test[FEATURE] >= 0 else 0):
                at -= 1
                write_test(grown[at], np.int64(-1), np.int64(0), np.int64(0))
                grown[at, SIZE] = 1
        at -= 1
        for field in range(width):
            grown[at, field] = test[field]
        grown[at, SIZE] = 1
        if test[FEATURE] >= 0:
            grown[at, SIZE] += grown[at + 1, SIZE] + grown[at + 1 + grown[at + 1, SIZE], SIZE]
    return grown[at:]
