"""Trees under evolution, and the compiled code that edits, scores and prunes them.

A genome is an int32 array with one row for each node, in preorder, so a subtree is a slice. A
test sends a row left if ``LOW <= code <= CUT``: missing values, code 0, go left if LOW is 0.
Where LOW is `BY_SET`, it sends left the codes whose bits are set in the fields from `SET` on,
which only the genomes of a table with categories have.
No function changes a genome that it is given.
"""

import numpy as np

from tefd_bayes._shared.jit import kernel
from tefd_bayes.gptree.binning import BinnedTable

FEATURE, CUT, LOW, SIZE, SET = range(5)
BY_SET = 2
LABEL = CUT  # a leaf has FEATURE -1, and its class where a test has its cut
TIE = 1e-9  # in rows: a smaller gain is rounding


def leaf(label: int = 0, width: int = SET) -> np.ndarray:
    """Return the tree that gives one class to every row; `width` is the sample's."""
    genome = np.zeros((1, width), np.int32)
    genome[0, :SET] = -1, label, 0, 1
    return genome


def join(test: np.ndarray | tuple[int, ...], left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return the tree with a test above two subtrees: a node, or (feature, cut, low)."""
    root = np.zeros_like(left[:1])
    root[0, : len(test)] = test
    root[0, SIZE] = 1 + len(left) + len(right)
    return np.concatenate([root, left, right])


def subtree(genome: np.ndarray, node: int) -> np.ndarray:
    """Return a node with everything under it."""
    return genome[node : node + genome[node, SIZE]]


def count_leaves(genome: np.ndarray) -> int:
    """Return the number of leaves."""
    return (len(genome) + 1) // 2


def members_of(genome: np.ndarray) -> np.ndarray:
    """Return whether each node's set holds each code."""
    words = np.ascontiguousarray(genome[:, SET:], "<i4")
    return np.unpackbits(words.view(np.uint8), axis=1, bitorder="little").astype(bool)


def words_of(members: np.ndarray) -> np.ndarray:
    """Return the fields from `SET` on: the inverse of `members_of`."""
    return np.packbits(members, axis=-1, bitorder="little").view("<i4")


@kernel
def passes(test: np.ndarray, code: int) -> bool:
    """Return whether a test sends a code to the left."""
    if test[LOW] == BY_SET:
        return (test[SET + np.int64(code) // 32] >> (np.int64(code) % 32)) & 1 == 1
    return (code >= test[LOW]) & (code <= test[CUT])


@kernel
def set_surcharge(n_categories: int) -> float:
    """Return the leaves that a test of a set costs beyond its own.

    What the best of all sets wins by chance grows with the root of the number of categories.
    """
    return max(np.sqrt(n_categories) / 2 - 1, 0.0)


@kernel
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    flat_source, flat_target = source.reshape(source.size), target.reshape(target.size)
    for i in range(source.size):
        flat_target[i] = flat_source[i]


@kernel
def splice(genome: np.ndarray, node: int, graft: np.ndarray) -> tuple[np.ndarray, int]:
    """Return `genome` with the subtree at `node` replaced by `graft`, and the depth of `node`."""
    growth = len(graft) - genome[node, SIZE]
    result = np.empty((len(genome) + growth, genome.shape[1]), np.int32)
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
    result, place = np.empty(genome.shape, np.int32), np.empty(len(genome), np.int64)
    place[0] = 0
    for node in range(len(genome)):
        for field in range(genome.shape[1]):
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
def partition(column: np.ndarray, test: np.ndarray, rows: np.ndarray, spare: np.ndarray) -> int:
    """Move the rows that go left to the front, keeping each side in order; return their number."""
    n_left = n_right = np.uint64(0)
    low, cut = test[LOW], test[CUT]
    for i in range(len(rows)):  # with no branch on the row, since none could be predicted
        row = rows[i]
        code = column[row]
        left = np.uint64(passes(test, code) if low == BY_SET else (code >= low) & (code <= cut))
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
                middle += partition(codes[feature], genome[node], order[start:stop], spare)
            right = node + 1 + genome[node + 1, SIZE]
            spans[node + 1, 0], spans[node + 1, 1] = start, middle
            spans[right, 0], spans[right, 1] = middle, stop
    return order, spans


def rows_at(genome: np.ndarray, node: int, sample: BinnedTable, rows: np.ndarray) -> np.ndarray:
    """Return those of `rows` that reach a node, in their order."""
    rows, spare = rows.copy(), np.empty_like(rows)
    at = 0
    while at != node:
        n_left = partition(sample.codes[genome[at, FEATURE]], genome[at], rows, spare)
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
            stops[top] = start + partition(codes[feature], genome[node], rows, spare)
            node += 1
        else:
            for row in rows:
                correct += weights[row] * (labels[row] == genome[node, LABEL])
            start, top, node = stops[top], top - 1, node + genome[node, SIZE]
    return correct


@kernel
def tally(genome: np.ndarray, sample: BinnedTable, rows: np.ndarray) -> np.ndarray:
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
