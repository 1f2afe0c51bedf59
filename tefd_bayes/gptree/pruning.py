"""What a leaf is worth, and the best pruning of a tree.

`gains[true, named]` is what a row earns if a leaf names that class. An empty matrix stands for
accuracy, which spares a product for each leaf.
"""

import numpy as np

from tefd_bayes._shared.jit import kernel
from tefd_bayes.gptree.genome import BY_SET, FEATURE, LABEL, LOW, SIZE, TIE, set_surcharge


@kernel
def summarise(counts: np.ndarray, gains: np.ndarray) -> tuple[int, float, float, float]:
    """Return the class to name, what that earns, the weight, and the sum of squared shares."""
    best, most, total, squares = 0, -np.inf, 0.0, 0.0
    for label in range(len(counts)):
        total += counts[label]
        squares += counts[label] * counts[label]
        earned = 0.0 if len(gains) else counts[label]
        for true in range(len(gains)):
            earned += counts[true] * gains[true, label]
        if earned > most:
            best, most = label, earned
    return best, most, total, squares / (total * total) if total * total > 0 else 0.0


@kernel
def rewards_from(counts: np.ndarray, brier_weight: float, gains: np.ndarray) -> np.ndarray:
    """Return what a row of each class adds to the merit if it ends at each node."""
    rewards = np.empty(counts.shape, np.float64)
    for node in range(len(counts)):
        named, _, total, purity = summarise(counts[node], gains)
        for label in range(counts.shape[1]):
            earned = gains[label, named] if len(gains) else 1.0 * (label == named and total > 0)
            share = counts[node, label] / total if total > 0 else 0.0
            rewards[node, label] = earned + brier_weight * (2 * share - purity - earned)
    return rewards


@kernel
def prune(
    genome: np.ndarray,
    counts: np.ndarray,
    max_leaves: int,
    max_depth: int,
    brier_weight: float,
    leaf_cost: float,
    gains: np.ndarray,
    n_codes: np.ndarray,
) -> tuple[np.ndarray, float, float]:
    """Return the best pruning within the limits, its merit and the weight that it gets right.

    Leaves take their best class, and a test that sends every row one way gives way to that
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
        label[node], earned, total, purity = summarise(counts[node], gains)
        as_leaf[node] = earned + brier_weight * (total * purity - earned) - leaf_cost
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
                if genome[node, LOW] == BY_SET:
                    merit[cell] -= leaf_cost * set_surcharge(n_codes[genome[node, FEATURE]])

    root = heir[0]
    quota[root] = 1
    for n in range(2, room[root] + 1):
        if merit[first[root] + n - 1] > merit[first[root] + quota[root] - 1] + TIE:
            quota[root] = n
    pruned = np.empty((2 * quota[root] - 1, genome.shape[1]), np.int32)
    at, correct = 0, 0.0
    for node in range(n_nodes):
        n = quota[node]
        if n == 0:
            continue
        for field in range(genome.shape[1]):
            pruned[at, field] = genome[node, field] if n > 1 else 0
        if n == 1:
            pruned[at, FEATURE], pruned[at, LABEL] = -1, label[node]
            correct += counts[node, label[node]]
        else:
            k = on_left[first[node] + n - 1]
            quota[heir[node + 1]], quota[heir[node + 1 + genome[node + 1, SIZE]]] = k, n - k
        pruned[at, SIZE] = 2 * n - 1
        at += 1
    return pruned, merit[first[root] + quota[root] - 1], correct
