"""From a genome over codes to a `Tree` over the table's own values, and back."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tefd_bayes._shared.jit import kernel
from tefd_bayes.gptree.binning import BinnedTable
from tefd_bayes.gptree.genome import (
    BY_SET,
    CUT,
    FEATURE,
    LABEL,
    LOW,
    SET,
    SIZE,
    members_of,
    route,
    words_of,
)
from tefd_bayes.gptree.tree import (
    Tree,
    descend,
    find_leaves,
    goes_left,
    link,
    most_categories,
    pack,
    sum_upwards,
)


@dataclass(frozen=True)
class Decoder:
    """The training table, with the highest value of each code of each column."""

    X: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    sample: BinnedTable
    tops: list[np.ndarray]
    categories: list[list[Any] | None]

    @cached_property
    def has_nan(self) -> np.ndarray:
        """Whether each column has a missing value."""
        return self.sample.codes.min(axis=1) == 0

    def decode(self, genome: np.ndarray, centre: bool) -> Tree:
        """Return the tree of a genome; if `centre`, with thresholds in the middle of gaps."""
        feature, n_classes = genome[:, FEATURE], self.sample.n_classes
        right, parent = link(feature)
        sets, thresholds = self._sets(genome), thresholds_of(genome, self.tops)
        nan_left = (genome[:, LOW] == 0) | sets[:, :1].any(axis=1)
        members = sets[:, 1 : 1 + most_categories(self.categories)]
        nodes = pack(feature, thresholds, nan_left, right, self.categories, members)
        verdicts = genome[feature < 0, LABEL]
        if centre:
            _centre_thresholds(nodes, verdicts, self.X, self.labels)
        cells = find_leaves(nodes, self.X) * n_classes + self.labels
        counts = np.bincount(cells, self.weights, len(verdicts) * n_classes)
        counts = counts.reshape(-1, n_classes)

        node_counts = sum_upwards(counts, feature, parent)
        totals = node_counts.sum(axis=1)
        tests = np.flatnonzero(feature >= 0)
        unseen = tests[~self.has_nan[feature[tests]]]
        nodes["nan_left"][unseen] = totals[unseen + 1] >= totals[right[unseen]]
        proba = _probabilities(node_counts, parent)[feature < 0]
        _put_first(proba, verdicts)
        thresholds, nan_left = nodes["threshold"], nodes["nan_left"]
        return Tree(
            feature, thresholds, nan_left, counts, proba, self.has_nan, self.categories, members
        )

    def _sets(self, genome: np.ndarray) -> np.ndarray:
        """Return the codes that go left. One that no row brings to a test follows most weight."""
        sample, sets = self.sample, members_of(genome)
        by_set = genome[:, LOW] == BY_SET
        sets[~by_set] = False
        if by_set.any():
            order, spans = route(genome, sample.codes, sample.all_rows)
            for node in np.flatnonzero(by_set):
                rows = order[slice(*spans[node])]
                codes = sample.codes[genome[node, FEATURE], rows]
                weights = np.bincount(codes, sample.weights[rows], sets.shape[1])
                sets[node, weights == 0] = weights @ sets[node] >= weights.sum() / 2
        return sets

    def recode(self, tree: Tree) -> np.ndarray:
        """Return the genome of a tree, perhaps from other rows, with the same categories."""
        genome = np.zeros((len(tree.feature), self.sample.width), np.int32)
        genome[:, FEATURE], genome[:, LOW], genome[:, SIZE] = tree.feature, ~tree.nan_left, 1
        genome[tree.leaf_nodes, LABEL] = tree.label
        for node in range(len(genome) - 1, 0, -1):
            genome[tree.parent[node], SIZE] += genome[node, SIZE]
        sets = members_of(genome)
        for node in np.flatnonzero(tree.feature >= 0).tolist():
            if self.categories[tree.feature[node]] is not None:
                genome[node, LOW] = BY_SET
                sets[node, : 1 + tree.members.shape[1]] = tree.nan_left[node], *tree.members[node]
        genome[:, SET:] = words_of(sets)
        return self.recut(genome, tree.threshold)

    def recut(self, genome: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
        """Return a genome, perhaps from other rows, with the cuts that match its thresholds."""
        genome = genome.copy()
        for node in np.flatnonzero((genome[:, FEATURE] >= 0) & (genome[:, LOW] != BY_SET)):
            tops = self.tops[genome[node, FEATURE]]
            genome[node, CUT] = np.searchsorted(tops, thresholds[node], side="right") - 1
        return genome


def thresholds_of(genome: np.ndarray, tops: list[np.ndarray]) -> np.ndarray:
    """Return the highest training value that each test sends left; 0 for a leaf."""
    tests = genome[:, [FEATURE, CUT]].tolist()
    return np.array([tops[feature][cut] if feature >= 0 else 0.0 for feature, cut in tests])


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
def _gap(
    nodes: np.ndarray,
    at: int,
    verdicts: np.ndarray,
    X: np.ndarray,
    labels: np.ndarray,
    rows: np.ndarray,
) -> tuple[float, float]:
    """Return the values nearest to a node's threshold, of rows that need the left and the right.

    A row needs a side if it is classed correctly there and not on the other. Where no row needs
    a side, the nearest row on that side stands in.
    """
    node = nodes[at]
    feature, threshold, right = node["feature"], node["threshold"], np.int64(node["right"])
    low = any_low = -np.inf
    high = any_high = np.inf
    for sweep in range(3):  # the later two take in rows just on the wrong side of the threshold
        for row in rows:
            value = np.float64(X[row, feature])
            if low < value < high:
                works_left = verdicts[descend(nodes, at + 1, X, row)] == labels[row]
                works_right = verdicts[descend(nodes, right, X, row)] == labels[row]
                is_left = value <= threshold
                if works_left != works_right and works_left == (sweep == 1 if sweep else is_left):
                    low, high = (value, high) if works_left else (low, value)
                if is_left:
                    any_low = max(any_low, value)
                else:
                    any_high = min(any_high, value)
    if low == -np.inf and any_low < high:
        low = any_low
    if high == np.inf and any_high > low:
        high = any_high
    return low, high


@kernel
def _centre_thresholds(
    nodes: np.ndarray, verdicts: np.ndarray, X: np.ndarray, labels: np.ndarray
) -> None:
    """Put each threshold in the middle of its gap, from the root down. No correct row is lost."""
    order, spare = np.empty(len(X), np.int64), np.empty(len(X), np.int64)
    for row in range(len(X)):
        order[row] = row
    spans = np.empty((len(nodes), 2), np.int64)
    spans[0, 0], spans[0, 1] = 0, len(X)
    for at in range(len(nodes)):
        node = nodes[at]
        if node["feature"] < 0:
            continue
        start, stop = spans[at, 0], spans[at, 1]
        if not node["by_set"]:
            low, high = _gap(nodes, at, verdicts, X, labels, order[start:stop])
            if low > -np.inf and high < np.inf:
                node["threshold"] = round_between(low, high)
            elif low > -np.inf and low <= node["threshold"] and not node["nan_left"]:
                node["threshold"] = np.inf  # no value goes right: the test asks if x is missing

        middle, n_right = start, 0
        for i in range(start, stop):
            row = order[i]
            left = goes_left(node, np.float64(X[row, node["feature"]]))
            order[middle] = spare[n_right] = row
            middle, n_right = middle + left, n_right + 1 - left
        for i in range(n_right):
            order[middle + i] = spare[i]
        spans[at + 1, 0], spans[at + 1, 1] = start, middle
        spans[node["right"], 0], spans[node["right"], 1] = middle, stop
