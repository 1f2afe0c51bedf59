"""Compiled searches for tests: new ones for leaves, and better ones for inner nodes.

Both screen every column at once, on coarse codes and a few hundred of the node's rows, so a
search near the root of a large table costs little more than one near a leaf.
"""

import numpy as np

from tefd_bayes._shared.jit import kernel
from tefd_bayes.gptree.binning import N_COARSE, Sample
from tefd_bayes.gptree.genome import (
    CUT,
    FEATURE,
    LOW,
    SIZE,
    TIE,
    partition,
    route,
    summarise,
)

_SCREENED_ROWS = 256
_SCREENED_ROWS_PER_CLASS = 16  # at least, so that a rare class is seen
_FINALISTS = 2
_ZERO = np.float32(0)
_TINY = np.float32(1e-20)


@kernel
def _cumulate(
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
def _power(x: float, gini: bool) -> float:
    """Return x^(q - 1) for Tsallis impurity: q = 2 is Gini; q = 1.25 is near entropy, but fast."""
    return x if gini else np.sqrt(np.sqrt(x))


@kernel
def _new_test(
    sample: Sample,
    rows: np.ndarray,
    favour: np.ndarray,
    gini: bool,
    phase: float,
    work: np.ndarray,
) -> tuple[int, int]:
    """Return the feature and cut that most reduce impurity; feature -1 if no test divides."""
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
        step = min(1 / _SCREENED_ROWS, class_total / _SCREENED_ROWS_PER_CLASS)
        _cumulate(sample.coarse, rows[start:stop], amounts[start:stop], step, phase, below)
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
    n_codes = max(sample.n_codes[best_feature], N_COARSE - 1)
    return best_feature, (best_code * n_codes + N_COARSE - 2) // (N_COARSE - 1)


@kernel
def sprout(
    genome: np.ndarray,
    sample: Sample,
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
    grown = np.empty((2 * len(genome) + 1, 4), np.int32)
    at = len(grown)
    for node in range(len(genome) - 1, -1, -1):  # backwards, so that children's sizes are known
        feature, cut, low = genome[node, FEATURE], genome[node, CUT], genome[node, LOW]
        here = order[spans[node, 0] : spans[node, 1]]
        if feature < 0 and len(here) and sample.labels[here[0]] != sample.labels[here[-1]]:
            feature, cut = _new_test(sample, here, favour, gini, phase, work)
            for _ in range(2 if feature >= 0 else 0):
                at -= 1
                grown[at, FEATURE], grown[at, CUT], grown[at, LOW], grown[at, SIZE] = -1, 0, 0, 1
        at -= 1
        grown[at, FEATURE], grown[at, CUT], grown[at, LOW], grown[at, SIZE] = feature, cut, low, 1
        if feature >= 0:
            grown[at, SIZE] += grown[at + 1, SIZE] + grown[at + 1 + grown[at + 1, SIZE], SIZE]
    return grown[at:]


@kernel
def best_cut(
    column: np.ndarray, n_codes: int, rows: np.ndarray, pull: np.ndarray
) -> tuple[float, int, int]:
    """Return the most `pull` that a test on one column can send left, with its cut and low."""
    sums = np.empty(n_codes + 1, np.float64)
    for code in range(n_codes + 1):
        sums[code] = 0.0
    for i in range(len(rows)):
        sums[column[rows[i]]] += pull[i]
    best, running, first, last = 0.0, 0.0, 0, 0
    for code in range(1, n_codes + 1):
        running += sums[code]
        if running > best + TIE:
            best, first, last = running, code, code
        elif running > best - TIE and last == code - 1:
            last = code
    return best + max(sums[0], 0.0), (first + last) // 2, np.int64(sums[0] < 0)


@kernel
def _improve_test(
    test: np.ndarray,
    sample: Sample,
    rows: np.ndarray,
    pull: np.ndarray,
    phase: float,
    work: np.ndarray,
) -> None:
    """Change `test` if another sends more `pull` to the left."""
    column, low, cut = sample.codes[test[FEATURE]], test[LOW], test[CUT]
    current = ideal = spread = 0.0
    for i in range(len(rows)):
        code = column[rows[i]]
        current += pull[i] * ((code >= low) & (code <= cut))
        ideal += max(pull[i], 0.0)
        spread += abs(pull[i])
    if current > ideal - TIE:
        return

    below, promise = work[:N_COARSE], work[N_COARSE]
    step = max(spread / _SCREENED_ROWS, spread / len(rows) / 2)
    _cumulate(sample.coarse, rows, pull, step, phase, below)
    missing = below[0]
    for feature in range(len(promise)):
        promise[feature] = missing[feature]
    for code in range(1, N_COARSE):
        for feature in range(len(promise)):
            promise[feature] = max(promise[feature], below[code, feature])
    for feature in range(len(promise)):
        promise[feature] -= min(missing[feature], _ZERO)

    finalist = np.int64(test[FEATURE])
    for _ in range(1 + _FINALISTS):
        gain, cut, low = best_cut(sample.codes[finalist], sample.n_codes[finalist], rows, pull)
        if gain > current + TIE:
            current, test[FEATURE], test[CUT], test[LOW] = gain, finalist, cut, low
        promise[finalist] = -np.inf
        for feature in range(len(promise)):
            if promise[feature] > promise[finalist]:
                finalist = feature


@kernel
def rewards_from(counts: np.ndarray, brier_weight: float) -> np.ndarray:
    """Return what a row of each class adds to the merit if it ends at each node."""
    rewards = np.empty(counts.shape, np.float64)
    for node in range(len(counts)):
        commonest, total, purity = summarise(counts[node])
        for label in range(counts.shape[1]):
            share = counts[node, label] / total if total > 0 else 0.0
            rewards[node, label] = brier_weight * (2 * share - purity)
        rewards[node, commonest] += (1 - brier_weight) * (total > 0)
    return rewards


@kernel
def refit(
    genome: np.ndarray, sample: Sample, rows: np.ndarray, rewards: np.ndarray, phase: float
) -> np.ndarray:
    """Return the tree with each test, from the root down, refitted to the subtrees under it.

    With the rest of the tree fixed, a row is pulled left by the difference between its rewards
    on the two sides. The best test for those pulls cannot lower the merit of the whole tree.
    """
    result = np.empty((len(genome), 4), np.int32)
    for node in range(len(genome)):
        for field in range(4):
            result[node, field] = genome[node, field]
    codes, labels, weights = sample.codes, sample.labels, sample.weights
    order, spare = np.empty(len(rows), np.uint32), np.empty(len(rows), np.uint32)
    for i in range(len(rows)):
        order[i] = rows[i]
    by_row, pull = np.empty(len(labels), np.float64), np.empty(len(rows), np.float64)
    work = np.empty((N_COARSE + 1, len(codes)), np.float32)
    spans = np.empty((len(genome), 2), np.int64)
    spans[0, 0], spans[0, 1] = 0, len(rows)
    for node in range(len(genome)):
        if genome[node, FEATURE] < 0:
            continue
        start, stop = spans[node, 0], spans[node, 1]
        here, right = order[start:stop], node + 1 + genome[node + 1, SIZE]
        for child in (node + 1, right):
            routed, shares = route(genome[child : child + genome[child, SIZE]], codes, here)
            for under in range(len(shares)):
                if genome[child + under, FEATURE] < 0:
                    for row in routed[shares[under, 0] : shares[under, 1]]:
                        reward = rewards[child + under, labels[row]]
                        by_row[row] = by_row[row] - reward if child == right else reward
        for i in range(len(here)):
            pull[i] = by_row[here[i]] * weights[here[i]]
        test = result[node]
        _improve_test(test, sample, here, pull, phase, work)
        middle = start + partition(codes[test[FEATURE]], test[LOW], test[CUT], here, spare)
        spans[node + 1, 0], spans[node + 1, 1] = start, middle
        spans[right, 0], spans[right, 1] = middle, stop
    return result
