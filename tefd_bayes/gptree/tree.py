"""A fitted decision tree, as arrays."""

from typing import Any, Self

import numpy as np

from tefd_bayes._shared.errors import InputError
from tefd_bayes._shared.jit import kernel

MAX_CATEGORIES = 255

# A node sends a row to the next node if its test holds, and to `right` if not.
NODE = np.dtype(
    [
        ("threshold", "f8"),
        ("feature", "i4"),
        ("right", "i4"),
        ("leaf", "i4"),
        ("nan_left", "?"),
        ("by_set", "?"),
        ("members", "u1", (MAX_CATEGORIES + 1) // 8),  # a bit for each category
    ],
    align=True,
)


class Tree:
    """A binary tree of tests ``x[feature] <= threshold`` or ``x[feature] in set``.

    Nodes are in preorder, and leaves are numbered from 0, left to right.

    Parameters
    ----------
    feature : array of shape (n_nodes,)
        The column that each node tests; -1 for a leaf.
    threshold : array of shape (n_nodes,)
        Values up to this go left.
    nan_left : array of shape (n_nodes,)
        Whether a missing value goes left.
    counts : array of shape (n_leaves, n_classes)
        The training weight of each class in each leaf.
    proba : array of shape (n_leaves, n_classes)
        Class probabilities. A leaf predicts its most probable class, given in `label`.
    has_nan : array of shape (n_features,)
        Which columns had missing values in training.
    categories : list of length n_features, optional
        None for a column of numbers; else its categories, whose positions stand for them in
        `apply`. Any other value counts as missing.
    members : array of shape (n_nodes, most categories of a column), optional
        Which categories go left.

    Examples
    --------
    >>> stump = Tree([0, -1, -1], [2.5, 0, 0], [True, False, False],
    ...              counts=[[9, 1], [0, 5]], proba=[[0.9, 0.1], [0.0, 1.0]], has_nan=[False])
    >>> stump.proba[stump.apply(np.array([[1.0], [4.0]]))]
    array([[0.9, 0.1],
           [0. , 1. ]])
    """

    def __init__(
        self,
        feature: Any,
        threshold: Any,
        nan_left: Any,
        counts: Any,
        proba: Any,
        has_nan: Any,
        categories: Any = None,
        members: Any = None,
    ) -> None:
        self.feature = np.array(feature, dtype=np.int64)
        self.threshold = np.array(threshold, dtype=np.float64)
        self.nan_left = np.array(nan_left, dtype=bool)
        self.counts = np.array(counts, dtype=np.float64)
        self.proba = np.array(proba, dtype=np.float64)
        self.has_nan = np.array(has_nan, dtype=bool)
        self.n_features = len(self.has_nan)
        self.categories: list[list[Any] | None] = categories or [None] * self.n_features
        self.members = np.array(self.feature[:, None][:, :0] if members is None else members, bool)
        self.leaf_nodes = np.flatnonzero(self.feature < 0)
        self.n_leaves = len(self.leaf_nodes)
        self._check()
        self.right, self.parent = link(self.feature)
        self.label = self.proba.argmax(axis=1)
        self._nodes = pack(
            self.feature, self.threshold, self.nan_left, self.right, self.categories, self.members
        )

    def _check(self) -> None:
        """Refuse arrays that would send the compiled code out of bounds."""
        n_nodes = 2 * self.n_leaves - 1
        open_slots = 1 + np.cumsum(np.where(self.feature < 0, -1, 1))
        if not (
            self.feature.shape == self.threshold.shape == self.nan_left.shape == (n_nodes,)
            and (open_slots[:-1] > 0).all()
            and self.feature.max() < self.n_features
            and self.has_nan.ndim == 1
            and len(self.categories) == self.n_features
            and self.members.shape == (n_nodes, most_categories(self.categories))
            and self.members.shape[1] <= MAX_CATEGORIES
            and self.proba.ndim == 2
            and self.counts.shape == self.proba.shape
            and len(self.proba) == self.n_leaves
            and np.isfinite([self.counts, self.proba]).all()
            and not np.isnan(self.threshold).any()
        ):
            raise InputError("These arrays do not describe a tree.")

    def apply(self, X: np.ndarray) -> np.ndarray:
        """Return the leaf of each row of a 2-D float array, of which only the width is checked."""
        if X.shape[1] != self.n_features:
            raise InputError(f"The tree needs {self.n_features} columns, not {X.shape[1]}.")
        return find_leaves(self._nodes, X)

    @property
    def used_features(self) -> np.ndarray:
        """The columns that the tree tests, in ascending order."""
        return np.unique(self.feature[self.feature >= 0])

    @property
    def accuracy(self) -> float:
        """The share of the training weight that the tree gets right."""
        return float(self.counts[np.arange(self.n_leaves), self.label].sum() / self.counts.sum())

    @property
    def node_depths(self) -> np.ndarray:
        """The number of tests above each node."""
        depths = np.zeros(len(self.feature), dtype=np.int64)
        for node in range(1, len(depths)):
            depths[node] = depths[self.parent[node]] + 1
        return depths

    @property
    def node_counts(self) -> np.ndarray:
        """The training weight of each class at each node."""
        return sum_upwards(self.counts, self.feature, self.parent)

    def path(self, leaf: int) -> list[tuple[int, bool]]:
        """Return the nodes above a leaf, root first, each with whether the path goes left."""
        if not 0 <= leaf < self.n_leaves:
            raise InputError(f"There is no leaf {leaf}: they run from 0 to {self.n_leaves - 1}.")
        steps, node = [], int(self.leaf_nodes[leaf])
        while node:
            parent = int(self.parent[node])
            steps.append((parent, node == parent + 1))
            node = parent
        return steps[::-1]

    def importances(self) -> np.ndarray:
        """Return each column's share of the fall in Gini impurity."""
        counts = self.node_counts
        purity = (counts**2).sum(axis=1) / np.maximum(counts.sum(axis=1), np.finfo(float).tiny)
        tests = np.flatnonzero(self.feature >= 0)
        gains = np.maximum(purity[tests + 1] + purity[self.right[tests]] - purity[tests], 0)
        return np.bincount(self.feature[tests], gains, self.n_features) / (gains.sum() or 1.0)

    def to_state(self) -> dict[str, Any]:
        """Return the tree as a dictionary of arrays."""
        names = ("feature", "threshold", "nan_left", "counts", "proba", "has_nan")
        return {name: getattr(self, name) for name in (*names, "categories", "members")}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Rebuild a tree from the result of `to_state`."""
        return cls(**state)


def most_categories(categories: list[list[Any] | None]) -> int:
    """Return the most categories that a column has."""
    return max((len(levels) for levels in categories if levels), default=0)


def link(feature: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the right child and the parent of each node of a tree in preorder."""
    right, parent = np.zeros(len(feature), np.int64), np.arange(-1, len(feature) - 1)
    waiting: list[int] = []
    for node in range(1, len(feature)):
        if feature[node - 1] >= 0:
            waiting.append(node - 1)
        else:
            parent[node] = waiting.pop()
            right[parent[node]] = node
    return right, parent


def sum_upwards(of_leaves: np.ndarray, feature: np.ndarray, parent: np.ndarray) -> np.ndarray:
    """Return, for each node, the sum of the rows of `of_leaves` that belong to leaves under it."""
    sums = np.zeros((len(feature), of_leaves.shape[1]))
    sums[feature < 0] = of_leaves
    for node in range(len(feature) - 1, 0, -1):
        sums[parent[node]] += sums[node]
    return sums


def pack(
    feature: np.ndarray,
    threshold: np.ndarray,
    nan_left: np.ndarray,
    right: np.ndarray,
    categories: list[list[Any] | None],
    members: np.ndarray,
) -> np.ndarray:
    """Return one `NODE` record for each node."""
    nodes = np.zeros(len(feature), NODE)
    nodes["feature"], nodes["threshold"], nodes["nan_left"] = feature, threshold, nan_left
    nodes["right"], nodes["leaf"] = right, np.cumsum(feature < 0) - 1
    nodes["by_set"] = [
        column >= 0 and categories[column] is not None for column in feature.tolist()
    ]
    bits = np.packbits(members, axis=1, bitorder="little")
    nodes["members"][:, : bits.shape[1]] = bits
    return nodes


@kernel
def goes_left(node: Any, value: float) -> bool:
    """Return whether a `NODE` sends a value to the left."""
    if not node["by_set"]:
        return value <= node["threshold"] or (node["nan_left"] and value != value)
    if 0 <= value < MAX_CATEGORIES:
        return (node["members"][int(value) // 8] >> (int(value) % 8)) & 1 == 1
    return node["nan_left"]


@kernel
def descend(nodes: np.ndarray, at: int | np.int64, X: np.ndarray, row: int) -> int:
    """Return the leaf that one row reaches from node `at`."""
    while nodes[at]["feature"] >= 0:
        node = nodes[at]
        left = goes_left(node, np.float64(X[row, node["feature"]]))
        at = at + 1 if left else node["right"]
    return nodes[at]["leaf"]


@kernel
def find_leaves(nodes: np.ndarray, X: np.ndarray) -> np.ndarray:
    """Return the leaf that each row reaches from the root."""
    leaves = np.empty(len(X), np.int64)
    for row in range(len(X)):
        leaves[row] = descend(nodes, np.int64(0), X, row)
    return leaves
