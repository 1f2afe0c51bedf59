"""Each compiled kernel against a slow, obvious reference."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from tefd_bayes.gptree import genome as g
from tefd_bayes.gptree.binning import N_COARSE, encode
from tefd_bayes.gptree.decoding import round_between
from tefd_bayes.gptree.operators import BlindOperators
from tefd_bayes.gptree.pruning import prune, rewards_from
from tefd_bayes.gptree.refitting import best_cut, refit
from tefd_bayes.gptree.splits import split_leaves


@pytest.fixture
def trees(problem, random):
    operators = BlindOperators(problem, random)
    return [operators.random_tree(partitioned=bool(i % 2)) for i in range(25)]


def nested(genome):
    if genome[0, g.FEATURE] < 0:
        assert len(genome) == genome[0, g.SIZE] == 1
        return int(genome[0, g.LABEL])
    assert genome[0, g.SIZE] == len(genome)
    middle = 1 + genome[1, g.SIZE]
    return tuple(genome[0, :3]), nested(genome[1:middle]), nested(genome[middle:])


def visited(genome, codes):
    nodes = [0]
    while (node := genome[nodes[-1]])[g.FEATURE] >= 0:
        goes_left = node[g.LOW] <= codes[node[g.FEATURE]] <= node[g.CUT]
        if node[g.LOW] == g.BY_SET:
            goes_left = g.members_of(node[None])[0, codes[node[g.FEATURE]]]
        nodes.append(nodes[-1] + 1 + (0 if goes_left else genome[nodes[-1] + 1, g.SIZE]))
    return nodes


def leaf_merit(counts, problem):
    brier = (counts**2).sum() / counts.sum() if counts.any() else 0
    weight = problem.brier_weight
    return (1 - weight) * counts.max() + weight * brier - problem.leaf_cost


def merit(genome, problem):
    counts = g.tally(genome, problem.sample, problem.rows)
    leaves = sum(leaf_merit(row, problem) for row in counts[genome[:, g.FEATURE] < 0])
    return leaves - sum(surcharge(node, problem) for node in genome)


def surcharge(node, problem):
    return problem.leaf_cost * (40**0.5 / 2 - 1) * (node[g.LOW] == g.BY_SET)


def test_routing_matches_a_walk_for_each_row(trees, problem):
    sample = problem.sample
    for tree in trees[:8]:
        paths = [visited(tree, codes) for codes in sample.codes.T]
        counts = np.zeros((len(tree), 4))
        for path, label, weight in zip(paths, sample.labels, sample.weights, strict=True):
            counts[path, label] += weight
            assert g.depths(tree)[path[-1]] == len(path) - 1
        np.testing.assert_allclose(g.tally(tree, sample, problem.rows), counts)
        right = [tree[path[-1], g.LABEL] for path in paths] == sample.labels
        correct = g.weigh_correct(tree, sample.codes, sample.labels, sample.weights)
        assert correct == pytest.approx(sample.weights @ right)
        node = len(tree) // 2
        reaching = [row for row, path in enumerate(paths) if node in path]
        assert g.rows_at(tree, node, sample, problem.rows).tolist() == reaching


def test_splice_replaces_one_subtree(trees):
    def replaced(genome, node, graft):
        if node == 0:
            return nested(graft)
        test, left, right = nested(genome)
        middle = 1 + genome[1, g.SIZE]
        if node < middle:
            return test, replaced(genome[1:middle], node - 1, graft), right
        return test, left, replaced(genome[middle:], node - middle, graft)

    for tree, graft in zip(trees[:10], trees[10:], strict=False):
        for node in range(len(tree)):
            result, depth = g.splice(tree, node, graft)
            assert nested(result) == replaced(tree, node, graft)
            assert depth == g.depths(tree)[node]


def test_mirror_swaps_subtrees(trees):
    def flipped(tree):
        return tree if isinstance(tree, int) else (tree[0], flipped(tree[2]), flipped(tree[1]))

    for tree in trees:
        assert nested(g.mirror(tree, np.ones(len(tree), bool))) == flipped(nested(tree))


@pytest.mark.parametrize(("max_leaves", "max_depth"), [(1, 9), (3, 9), (5, 2), (9, 9)])
def test_prune_finds_the_best_of_all_prunings(trees, problem, max_leaves, max_depth):
    def prunings(tree, counts, node, depth):
        found = [(1, leaf_merit(counts[node], problem))]
        if tree[node, g.FEATURE] >= 0:
            sides = [c for c in (node + 1, node + 1 + tree[node + 1, g.SIZE]) if counts[c].any()]
            if len(sides) == 1:
                return prunings(tree, counts, sides[0], depth)
            if depth < max_depth:
                pairs = product(*(prunings(tree, counts, side, depth + 1) for side in sides))
                found += [
                    (a[0] + b[0], a[1] + b[1] - surcharge(tree[node], problem)) for a, b in pairs
                ]
        return found

    for tree in trees:
        counts = g.tally(tree, problem.sample, problem.rows)
        pruned, value, _ = prune(
            tree, counts, max_leaves, max_depth, 0.3, 0.5, problem.gains, problem.sample.n_codes
        )
        best = max(value for n, value in prunings(tree, counts, 0, 0) if n <= max_leaves)
        assert value == pytest.approx(best) == merit(pruned, problem)
        assert replace(problem, max_leaves=max_leaves, max_depth=max_depth).allows(pruned)
        assert g.tally(pruned, problem.sample, problem.rows).any(axis=1).all()


def test_best_cut_beats_every_other_test():
    rng = np.random.default_rng(0)
    for _ in range(30):
        column, pull = rng.integers(7, size=25).astype(np.uint8), rng.normal(size=25)

        def gain(cut, low, swap, column=column, pull=pull):
            return pull @ (((column >= low) & (column <= cut)) != swap)

        found, *test = best_cut(column, 6, np.arange(25, dtype=np.uint32), pull)
        best = max(gain(*other) for other in product(range(7), (0, 1), (False, True)))
        assert found == pytest.approx(best) == gain(*test)


def test_refit_never_lowers_the_merit_and_mostly_raises_it(trees, problem):
    gains = []
    for tree in trees:
        rewards = rewards_from(
            g.tally(tree, problem.sample, problem.rows), problem.brier_weight, problem.gains
        )
        refitted = refit(tree, problem.sample, problem.rows, rewards, problem.leaf_cost, 0.5)
        nested(refitted)
        gains.append(merit(refitted, problem) - merit(tree, problem))
    assert min(gains) > -1e-9
    assert np.median(gains) > 20


@pytest.mark.parametrize(("gini", "power"), [(True, 2), (False, 1.25)])
def test_sprout_finds_the_purest_split_of_a_small_table(gini, power):
    rng = np.random.default_rng(0)
    for _ in range(10):
        X, y = rng.integers(12, size=(60, 5)).astype(float), rng.integers(3, size=60)
        sample, *_ = encode(X, y, np.ones(60), 3, 255)

        def purity(stump, sample=sample):
            counts = g.tally(stump, sample, sample.all_rows)[1:]
            return ((counts**power).sum(1) / np.maximum(counts.sum(1), 1) ** (power - 1)).sum()

        found = split_leaves(g.leaf(), sample, sample.all_rows, np.ones(5), gini, 0.5)
        stumps = (g.join((f, cut, 0), g.leaf(), g.leaf()) for f in range(5) for cut in range(12))
        assert purity(found) == pytest.approx(max(map(purity, stumps)))


@pytest.mark.parametrize("max_bins", [2, 40, 255, None])
def test_codes_keep_the_order_of_values(max_bins):
    X = np.random.default_rng(0).normal(size=(900, 2))
    X[::7, 0], X[:600, 1] = np.nan, 0
    sample, tops, _ = encode(X, np.arange(900), np.ones(900), 900, max_bins)
    for column, top in enumerate(tops):
        expected = np.where(np.isnan(X[:, column]), 0, np.searchsorted(top, X[:, column]))
        np.testing.assert_array_equal(sample.codes[column], expected)
        assert len(top) - 1 <= (max_bins or 900)
    assert sample.coarse.max() < N_COARSE


def test_round_between_stays_near_the_middle():
    assert round_between(2.913, 9.004) == 6
    assert round_between(1.0, np.nextafter(1.0, 2)) == 1
    rng = np.random.default_rng(0)
    for low, width in 10.0 ** rng.uniform(-300, 300, (200, 1)) * rng.normal(size=(200, 2)):
        position = (round_between(low, low + abs(width)) - low) / abs(width)
        assert 0.449 < position < 0.551
