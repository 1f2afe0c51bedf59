"""The compiled search for better tests at the inner nodes of a tree."""

import numpy as np

from tefd_bayes._shared.jit import kernel
from tefd_bayes.gptree.binning import N_COARSE, BinnedTable
from tefd_bayes.gptree.genome import (
    BY_SET,
    FEATURE,
    LOW,
    SIZE,
    TIE,
    mirror,
    partition,
    passes,
    route,
    set_surcharge,
)
from tefd_bayes.gptree.splits import SCREENED_ROWS, cumulate, sum_by_code, write_set, write_test

_FINALISTS = 2
_ZERO = np.float32(0)


@kernel
def best_cut(
    column: np.ndarray, n_codes: int, rows: np.ndarray, pull: np.ndarray
) -> tuple[float, int, int, bool]:
    """Return the most `pull` that a test on one column can put on one side.

    With it come the test's cut and low, and whether that side is the one where the test fails.
    """
    sums = sum_by_code(column, n_codes, rows, pull)
    highest = lowest = running = 0.0
    at_highest = at_lowest = 0
    for code in range(1, n_codes + 1):
        running += sums[code]
        if running > highest + TIE:
            highest, at_highest = running, code
        if running < lowest - TIE:
            lowest, at_lowest = running, code
    missing = max(sums[0], 0.0)
    if running - lowest > highest + TIE:
        return running - lowest + missing, at_lowest, int(sums[0] > 0), True
    return highest + missing, at_highest, int(sums[0] < 0), False


@kernel
def _improve_test(
    test: np.ndarray,
    sample: BinnedTable,
    rows: np.ndarray,
    pull: np.ndarray,
    n_left: int,
    leaf_cost: float,
    phase: float,
    work: np.ndarray,
) -> tuple[bool, bool]:
    """Change `test` if another sends more `pull` to the left subtree than the first `n_left` have.

    Return whether it changed, and whether the subtrees must trade places for that.
    """
    current = ideal = spread = 0.0
    for i in range(len(rows)):
        current += pull[i] if i < n_left else 0.0
        ideal += max(pull[i], 0.0)
        spread += abs(pull[i])
    if test[LOW] == BY_SET:
        current -= leaf_cost * set_surcharge(sample.n_codes[test[FEATURE]])
    if current > ideal - TIE:
        return False, False

    below, promise = work[:N_COARSE], work[N_COARSE]
    step = max(spread / SCREENED_ROWS, spread / len(rows) / 2)
    cumulate(sample.coarse, rows, pull, step, phase, below)
    missing, whole = below[0], below[N_COARSE - 1]
    for feature in range(len(promise)):
        promise[feature] = -np.inf
    for code in range(N_COARSE):
        for feature in range(len(promise)):
            x = below[code, feature]
            either = max(x - missing[feature], whole[feature] - x) + max(missing[feature], _ZERO)
            promise[feature] = max(promise[feature], either)

    before, finalist, swapped = current, np.int64(test[FEATURE]), False
    for _ in range(1 + _FINALISTS):
        if not sample.is_categorical[finalist]:
            gain, cut, low, swap = best_cut(
                sample.codes[finalist], sample.n_codes[finalist], rows, pull
            )
            if gain > current + TIE:
                current, swapped = gain, swap
                write_test(test, finalist, cut, low)
        promise[finalist] = -np.inf
        for feature in range(len(promise)):
            if promise[feature] > promise[finalist]:
                finalist = np.int64(feature)
    for feature in range(len(promise)):
        if sample.is_categorical[feature]:
            leaning = sum_by_code(sample.codes[feature], sample.n_codes[feature], rows, pull)
            gain = -leaf_cost * set_surcharge(sample.n_codes[feature])
            for amount in leaning:
                gain += max(amount, 0.0)
            if gain > current + TIE:
                current, swapped = gain, False
                write_set(test, feature, leaning)
    return current > before, swapped


@kernel
def _collect(
    genome: np.ndarray,
    node: int | np.int64,
    sample: BinnedTable,
    rows: np.ndarray,
    rewards: np.ndarray,
    by_row: np.ndarray,
) -> None:
    """Write into `by_row` the reward that each row gets if it starts at `node`."""
    order, spans = route(genome[node : node + genome[node, SIZE]], sample.codes, rows)
    labels = sample.labels
    for under in range(len(spans)):
        if genome[node + under, FEATURE] < 0:
            for row in order[spans[under, 0] : spans[under, 1]]:
                by_row[row] = rewards[node + under, labels[row]]


@kernel
def refit(
    genome: np.ndarray,
    sample: BinnedTable,
    rows: np.ndarray,
    rewards: np.ndarray,
    leaf_cost: float,
    phase: float,
) -> np.ndarray:
    """Return the tree with each test, from the root down, refitted to the subtrees under it.

    With the rest of the tree fixed, a row is pulled left by the difference between its rewards
    on the two sides. The best test for those pulls cannot lower the merit of the whole tree.
    """
    swapped = np.empty(len(genome), np.bool_)
    for node in range(len(genome)):
        swapped[node] = False
    result = mirror(genome, swapped)  # a copy
    codes, weights = sample.codes, sample.weights
    order, spare = np.empty(len(rows), np.uint32), np.empty(len(rows), np.uint32)
    for i in range(len(rows)):
        order[i] = rows[i]
    now, instead = np.empty(len(weights), np.float64), np.empty(len(weights), np.float64)
    _collect(genome, np.int64(0), sample, rows, rewards, now)
    pull = np.empty(len(rows), np.float64)
    work = np.empty((N_COARSE + 1, len(codes)), np.float32)
    spans = np.empty((len(genome), 2), np.int64)
    spans[0, 0], spans[0, 1] = 0, len(rows)
    for node in range(len(genome)):
        test = result[node]
        if test[FEATURE] < 0:
            continue
        start, stop = spans[node, 0], spans[node, 1]
        here, left, right = order[start:stop], node + 1, node + 1 + genome[node + 1, SIZE]
        n_left = partition(codes[test[FEATURE]], test, here, spare)
        _collect(genome, right, sample, here[:n_left], rewards, instead)
        _collect(genome, left, sample, here[n_left:], rewards, instead)
        for i in range(len(here)):
            row = here[i]
            pull[i] = (now[row] - instead[row]) * (weights[row] if i < n_left else -weights[row])

        changed, swap = _improve_test(test, sample, here, pull, n_left, leaf_cost, phase, work)
        swapped[node] = swap
        if changed:
            column = codes[test[FEATURE]]
            for i in range(len(here)):
                row = here[i]
                if (passes(test, column[row]) != swap) != (i < n_left):
                    now[row] = instead[row]
            n_left = partition(column, test, here, spare)
        first, second = (right, left) if swap else (left, right)
        spans[first, 0], spans[first, 1] = start, start + n_left
        spans[second, 0], spans[second, 1] = start + n_left, stop
    return mirror(result, swapped)
