"""From a genome over codes to a `Tree` over the table's own values, and back."""

from dataclasses import dataclass

import numpy as np

from tefd_bayes._shared.jit import kernel
from tefd_bayes.gptree.genome import CUT, FEATURE, LABEL, LOW, SIZE
from tefd_bayes.gptree.tree import Tree, descend, find_leaves, link, pack, sum_upwards


@dataclass(frozen=True)
class Decoder:
    """The training table, with the highest value of each code of each column."""

    X: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    n_classes: int
    tops: list[np.ndarray]
    has_nan: np.ndarray
    row_weight: float  # the weight that counts as one row

    def decode(self, genome: np.ndarray, centre: bool) -> Tree:
        """Return the tree of a genome; if `centre`, with each threshold in the middle of its gap."""
        feature = genome[:, FEATURE]
        right, parent = link(feature)
        threshold = [self.tops[f][cut] if f >= 0 else 0.0 for f, cut in genome[:, :LOW].tolist()]
        nodes = pack(feature, np.array(threshold), genome[:, LOW] == 0, right)
        verdicts = genome[feature < 0, LABEL]
        if centre:
            _centre_thresholds(nodes, verdicts, self.X, self.labels)
        cells = find_leaves(nodes, self.X) * self.n_classes + self.labels
        counts = np.bincount(cells, self.weights, len(verdicts) * self.n_classes)
        counts = counts.reshape(-1, self.n_classes)

        node_counts = sum_upwards(counts, feature, parent)
        totals = node_counts.sum(axis=1)
        tests = np.flatnonzero(feature >= 0)
        unseen = tests[~self.has_nan[feature[tests]]]
        nodes["nan_left"][unseen] = totals[unseen + 1] >= totals[right[unseen]]
        proba = _probabilities(node_counts / self.row_weight, parent)[feature < 0]
        _put_first(proba, verdicts)
        return Tree(feature, nodes["threshold"], nodes["nan_left"], counts, proba, self.has_nan)

    def encode(self, tree: Tree) -> np.ndarray:
        """Return the genome nearest to a tree, which may have been fitted to other rows."""
        genome = np.zeros((len(tree.feature), 4), np.int32)
        genome[:, FEATURE], genome[:, SIZE] = tree.feature, 1
        genome[tree.leaf_nodes, LABEL] = tree.label
        for node in np.flatnonzero(tree.feature >= 0)[::-1]:
            tops = self.tops[tree.feature[node]]
            genome[node, CUT] = np.searchsorted(tops, tree.threshold[node], side="right") - 1
            genome[node, LOW] = not tree.nan_left[node]
            genome[node, SIZE] += genome[node + 1, SIZE] + genome[tree.right[node], SIZE]
        return genome


def _probabilities(counts: np.ndarray, parent: np.ndarray) -> np.ndarray:
    """Return class shares with one row's worth of the parent's added: few rows prove little."""
    proba = np.empty_like(counts)
    proba[0] = counts[0] / counts[0].sum()
    for node in range(1, len(counts)):
        proba[node] = (counts[node] + proba[parent[node]]) / (counts[node].sum() + 1)
    return proba


def _put_first(proba: np.ndarray, verdicts: np.ndarray) -> None:
    """Raise each leaf's own class to just above the rest, so that it is what the leaf predicts."""
    outvoted = np.flatnonzero(proba.argmax(axis=1) != verdicts)
    proba[outvoted, verdicts[outvoted]] = proba[outvoted].max(axis=1) * (1 + 1e-6)
    proba /= proba.sum(axis=1, keepdims=True)


@kernel
def round_between(low: float, high: float) -> float:
    """Return a short decimal in the middle tenth of [low, high), so that rules print exactly."""
    middle, digits = low / 2 + high / 2, -np.floor(np.log10((high / 2 - low / 2) / 5))
    for places in (digits - 1, digits):
        scale = 10.0 ** abs(places)  # exact, unlike a negative power of ten
        short = np.rint(middle * scale) / scale if places > 0 else np.rint(middle / scale) * scale
        if low <= short < high and abs(short - middle) <= (high / 2 - low / 2) / 10:
            return short + 0.0
    return middle if low <= middle < high else low


@kernel
def _centre_thresholds(
    nodes: np.ndarray, verdicts: np.ndarray, X: np.ndarray, labels: np.ndarray
) -> None:
    """Put each threshold midway between the nearest rows that need the side they are on.

    A row needs its side if it is classed correctly there and would not be on the other. A side
    with no such row is bounded by all its rows. No correct row becomes wrong.
    """
    order, spare = np.empty(len(X), np.int64), np.empty(len(X), np.int64)
    for row in range(len(X)):
        order[row] = row
    spans = np.empty((len(nodes), 2), np.int64)
    spans[0, 0], spans[0, 1] = 0, len(X)
    for at in range(len(nodes)):
        node = nodes[at]
        feature, right = node["feature"], np.int64(node["right"])
        if feature < 0:
            continue
        start, stop = spans[at, 0], spans[at, 1]
        low = any_low = -np.inf
        high = any_high = np.inf
        for i in range(start, stop):
            row = order[i]
            value = np.float64(X[row, feature])
            if low < value < high:
                works_left = verdicts[descend(nodes, at + 1, X, row)] == labels[row]
                works_right = verdicts[descend(nodes, right, X, row)] == labels[row]
                if value <= node["threshold"]:
                    any_low = max(any_low, value)
                    low = value if works_left and not works_right else low
                else:
                    any_high = min(any_high, value)
                    high = value if works_right and not works_left else high
        low, high = any_low if low == -np.inf else low, any_high if high == np.inf else high
        if low > -np.inf and high < np.inf:
            node["threshold"] = round_between(low, high)
        elif low > -np.inf and not node["nan_left"]:  # the test only asks whether x is missing
            node["threshold"] = np.inf
        elif high < np.inf and node["nan_left"]:
            node["threshold"] = -np.inf

        middle, n_right = start, 0
        for i in range(start, stop):
            row = order[i]
            value = np.float64(X[row, feature])
            left = value <= node["threshold"] or (node["nan_left"] and value != value)
            order[middle] = spare[n_right] = row
            middle, n_right = middle + left, n_right + 1 - left
        for i in range(n_right):
            order[middle + i] = spare[i]
        spans[at + 1, 0], spans[at + 1, 1] = start, middle
        spans[right, 0], spans[right, 1] = middle, stop
