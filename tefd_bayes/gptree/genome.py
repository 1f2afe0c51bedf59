"""Trees under evolution, and the compiled code that edits, scores and prunes them.

A genome is an int32 array with one row for each node, in preorder, so a subtree is a slice. A
test sends a row left if ``LOW <= code <= CUT``: missing values, code 0, go left if LOW is 0.
No function changes a genome that it is given.
"""

import numpy as np

from tefd_bayes._shared.jit import kernel
from tefd_bayes.gptree.binning import Sample

FEATURE, CUT, LOW, SIZE = range(4)
LABEL = CUT  # a leaf has FEATURE -1, and its class where a test has its cut
TIE = 1e-9  # in rows: a smaller gain is rounding


def leaf(label: int = 0) -> np.ndarray:
    """Return the tree that gives one class to every row."""
    return np.array([[-1, label, 0, 1]], np.int32)


def join(
    test: np.ndarray | tuple[int, int, int], left: np.ndarray, right: np.ndarray
) -> np.ndarray:
    """Return the tree with a (feature, cut, low) test above two subtrees."""
    root = np.array([[*test[:SIZE], 1 + len(left) + len(right)]], np.int32)
    return np.concatenate([root, left, right])


def subtree(genome: np.ndarray, node: int) -> np.ndarray:
    """Return a node with everything under it."""
    return genome[node : node + genome[node, SIZE]]


def count_leaves(genome: np.ndarray) -> int:
    """Return the number of leaves."""
    return (len(genome) + 1) // 2


@kernel
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    flat_source, flat_target = source.reshape(source.size), target.reshape(target.size)
    for i in range(source.size):
        flat_target[i] = flat_source[i]


@kernel
def splice(genome: np.ndarray, node: int, graft: np.ndarray) -> tuple[np.ndarray, int]:
    """Return `genome` with the subtree at `node` replaced by `graft`, and the depth of `node`."""
    growth = len(graft) - genome[node, SIZE]
    result = np.empty((len(genome) + growth, 4), np.int32)
    _copy(genome[:node], result)
    _copy(graft, result[node:])
    _copy(genome[node + genome[node, SIZE] :], result[node + len(graft) :])
    at = depth = 0
    while at != node:
        result[at, SIZE] += growth
        right = at + 1 + genome[at + 1, SIZE]
        at, depth = at + 1 if node < right else right, depth + 1
    return result, depth


@kernel
def mirror(genome: np.ndarray, swapped: np.ndarray) -> np.ndarray:
    """Return the tree in which the two subtrees of each `swapped` node have traded places."""
    result, place = np.empty((len(genome), 4), np.int32), np.empty(len(genome), np.int64)
    place[0] = 0
    for node in range(len(genome)):
        for field in range(4):
            result[place[node], field] = genome[node, field]
        if genome[node, FEATURE] >= 0:
            left, right = node + 1, node + 1 + genome[node + 1, SIZE]
            first, second = (right, left) if swapped[node] else (left, right)
            place[first], place[second] = place[node] + 1, place[node] + 1 + genome[first, SIZE]
    return result


@kernel
def depths(genome: np.ndarray) -> np.ndarray:
    """Return the number of tests above each node."""
    depth = np.empty(len(genome), np.int64)
    depth[0] = 0
    for node in range(len(genome)):
        if genome[node, FEATURE] >= 0:
            depth[node + 1] = depth[node + 1 + genome[node + 1, SIZE]] = depth[node] + 1
    return depth


@kernel
def partition(column: np.ndarray, low: int, cut: int, rows: np.ndarray, spare: np.ndarray) -> int:
    """Move the rows that go left to the front, keeping each side in order; return their number."""
    n_left = n_right = np.uint64(0)
    for i in range(len(rows)):  # with no branch, since none could be predicted
        row = rows[i]
        code = column[row]
        left = np.uint64((code >= low) & (code <= cut))
        rows[n_left] = spare[n_right] = row
        n_left += left
        n_right += np.uint64(1) - left
    for i in range(n_right):
        rows[n_left + np.uint64(i)] = spare[i]
    return np.int64(n_left)  # type: ignore[return-value]


@kernel
def route(genome: np.ndarray, codes: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows ordered by leaf, and the start and stop of each node's share of them."""
    order, spare = np.empty(len(rows), np.uint32), np.empty(len(rows), np.uint32)
    for i in range(len(rows)):
        order[i] = rows[i]
    spans = np.empty((len(genome), 2), np.int64)
    spans[0, 0], spans[0, 1] = 0, len(rows)
    for node in range(len(genome)):
        feature = genome[node, FEATURE]
        if feature >= 0:
            start, stop = spans[node, 0], spans[node, 1]
            middle = start
            if stop > start:
                low, cut = genome[node, LOW], genome[node, CUT]
                middle += partition(codes[feature], low, cut, order[start:stop], spare)
            right = node + 1 + genome[node + 1, SIZE]
            spans[node + 1, 0], spans[node + 1, 1] = start, middle
            spans[right, 0], spans[right, 1] = middle, stop
    return order, spans


def rows_at(genome: np.ndarray, node: int, sample: Sample, rows: np.ndarray) -> np.ndarray:
    """Return those of `rows` that reach a node, in their order."""
    rows, spare = rows.copy(), np.empty_like(rows)
    at = 0
    while at != node:
        feature, cut, low, _ = genome[at]
        n_left = partition(sample.codes[feature], low, cut, rows, spare)
        right = at + 1 + int(genome[at + 1, SIZE])
        at, rows = (at + 1, rows[:n_left]) if node < right else (right, rows[n_left:])
    return rows


@kernel
def weigh_correct(
    genome: np.ndarray, codes: np.ndarray, labels: np.ndarray, weights: np.ndarray
) -> float:
    """Return the weight of the rows that reach a leaf labelled with their class.

    Unlike `route`, this never enters a branch without rows. Under blind operators, most are.
    """
    order, spare = np.empty(len(labels), np.uint32), np.empty(len(labels), np.uint32)
    for row in range(len(labels)):
        order[row] = row
    stops = np.empty(len(genome), np.int64)  # a stack; each span starts where the last stopped
    stops[0], top, start, node, correct = len(labels), 0, 0, 0, 0.0
    while start < len(labels):
        feature, rows = genome[node, FEATURE], order[start : stops[top]]
        if feature >= 0 and len(rows):
            top += 1
            stops[top] = start + partition(
                codes[feature], genome[node, LOW], genome[node, CUT], rows, spare
            )
            node += 1
        else:
            for row in rows:
                correct += weights[row] * (labels[row] == genome[node, LABEL])
            start, top, node = stops[top], top - 1, node + genome[node, SIZE]
    return correct


@kernel
def tally(genome: np.ndarray, sample: Sample, rows: np.ndarray) -> np.ndarray:
    """Return the weight of each class at each node."""
    order, spans = route(genome, sample.codes, rows)
    labels, weights = sample.labels, sample.weights
    counts = np.empty((len(genome), sample.n_classes), np.float64)
    for node in range(len(genome) - 1, -1, -1):
        if genome[node, FEATURE] < 0:
            for label in range(sample.n_classes):
                counts[node, label] = 0.0
            for row in order[spans[node, 0] : spans[node, 1]]:
                counts[node, labels[row]] += weights[row]
        else:
            right = node + 1 + genome[node + 1, SIZE]
            for label in range(sample.n_classes):
                counts[node, label] = counts[node + 1, label] + counts[right, label]
    return counts


@kernel
def summarise(counts: np.ndarray) -> tuple[int, float, float]:
    """Return the commonest class, the total weight, and the sum of squared class shares."""
    commonest, total, squares = 0, 0.0, 0.0
    for label in range(len(counts)):
        total += counts[label]
        squares += counts[label] * counts[label]
        if counts[label] > counts[commonest]:
            commonest = label
    return commonest, total, squares / (total * total) if total * total > 0 else 0.0


@kernel
def prune(
    genome: np.ndarray,
    counts: np.ndarray,
    max_leaves: int,
    max_depth: int,
    brier_weight: float,
    leaf_cost: float,
) -> tuple[np.ndarray, float, float]:
    """Return the best pruning within the limits, its merit and the weight that it gets right.

    Leaves take their commonest class, and a test that sends every row one way gives way to that
    child. The optimum is exact: a knapsack over the number of leaves under each node.
    """
    n_nodes = len(genome)
    table = np.empty((n_nodes, 7), np.int64)
    label, alive, depth, heir, room, first, quota = (
        table[:, 0], table[:, 1], table[:, 2], table[:, 3], table[:, 4], table[:, 5], table[:, 6]
    )  # fmt: skip
    as_leaf = np.empty(n_nodes, np.float64)
    n_cells = 0
    for node in range(n_nodes):
        label[node], total, purity = summarise(counts[node])
        right_weight = counts[node, label[node]]
        as_leaf[node] = right_weight + brier_weight * (total * purity - right_weight) - leaf_cost
        alive[node], heir[node], quota[node], first[node] = total > 0, node, 0, n_cells
        n_cells += min((genome[node, SIZE] + 1) // 2, max_leaves)

    depth[0] = 0
    for node in range(n_nodes):
        if genome[node, FEATURE] >= 0:
            left, right = node + 1, node + 1 + genome[node + 1, SIZE]
            if not (alive[left] and alive[right]):
                heir[node] = left if alive[left] else right
            depth[left] = depth[right] = depth[node] + (heir[node] == node)

    # Cell first[node] + k: the best merit with k + 1 leaves, and how many of them lie on the left.
    merit, on_left = np.empty(n_cells, np.float64), np.empty(n_cells, np.int64)
    for node in range(n_nodes - 1, -1, -1):
        if heir[node] != node:
            heir[node] = heir[heir[node]]
            continue
        merit[first[node]], room[node] = as_leaf[node], 1
        if genome[node, FEATURE] >= 0 and depth[node] < max_depth:
            left, right = heir[node + 1], heir[node + 1 + genome[node + 1, SIZE]]
            room[node] = min(room[left] + room[right], max_leaves)
            for n in range(2, room[node] + 1):
                cell = first[node] + n - 1
                merit[cell] = -np.inf
                for k in range(max(1, n - room[right]), min(room[left], n - 1) + 1):
                    both = merit[first[left] + k - 1] + merit[first[right] + n - k - 1]
                    if both > merit[cell]:
                        merit[cell], on_left[cell] = both, k

    root = heir[0]
    quota[root] = 1
    for n in range(2, room[root] + 1):
        if merit[first[root] + n - 1] > merit[first[root] + quota[root] - 1] + TIE:
            quota[root] = n
    pruned = np.empty((2 * quota[root] - 1, 4), np.int32)
    at, correct = 0, 0.0
    for node in range(n_nodes):
        n = quota[node]
        if n == 1:
            pruned[at, FEATURE], pruned[at, LABEL], pruned[at, LOW] = -1, label[node], 0
            correct += counts[node, label[node]]
        elif n > 1:
            for field in range(SIZE):
                pruned[at, field] = genome[node, field]
            k = on_left[first[node] + n - 1]
            quota[heir[node + 1]], quota[heir[node + 1 + genome[node + 1, SIZE]]] = k, n - k
        if n:
            pruned[at, SIZE] = 2 * n - 1
            at += 1
    return pruned, merit[first[root] + quota[root] - 1], correct
