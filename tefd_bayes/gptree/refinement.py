"""The default operators: each edit is followed by a refit to the rows that it touches."""

from collections.abc import Callable
from operator import attrgetter
from random import Random

import numpy as np

from tefd_bayes.gptree.genome import (
    FEATURE,
    SIZE,
    TIE,
    count_leaves,
    depths,
    join,
    rows_at,
    splice,
    subtree,
    tally,
)
from tefd_bayes.gptree.individual import Individual, Problem
from tefd_bayes.gptree.pruning import prune, rewards_from
from tefd_bayes.gptree.refitting import refit
from tefd_bayes.gptree.splits import split_leaves

_GINI_SHARE = 0.4  # of new splits; the rest follow a stand-in for entropy
_GROWTH_NOISE = 0.6
_SMALL_GAIN = 0.01  # of the merit: a full tree that gains less from a level stops growing
_OVERGROWTH = 4  # times its share of leaves, for an edited subtree before its first refit
_SETTLING_ROUNDS = 2
_SEED_POLISHES = 5
_REGROWN_SIZE = 16  # up to this many leaves, a pruning may have the wrong tests at its top
_EVERY_SIZE = 64  # above this many leaves, the front has only some sizes


class Refiner:
    """Greedy growth, refitting and pruning, on any subtree and the rows that reach it."""

    def __init__(self, problem: Problem, random: Random) -> None:
        self.problem, self.random = problem, random

    def prune(
        self, genome: np.ndarray, rows: np.ndarray, max_leaves: int, max_depth: int
    ) -> tuple[np.ndarray, float, float]:
        """Return the best pruning, with its merit and its correct weight, both in rows."""
        problem = self.problem
        counts = tally(genome, problem.sample, rows)
        terms = problem.brier_weight, problem.leaf_cost, problem.gains, problem.sample.n_codes
        return prune(genome, counts, max_leaves, max_depth, *terms)

    def evaluate(self, genome: np.ndarray, max_leaves: int | None = None) -> Individual:
        """Label, prune and score a whole tree."""
        problem = self.problem
        genome, merit, correct = self.prune(
            genome, problem.rows, max_leaves or problem.max_leaves, problem.max_depth
        )
        return problem.individual(genome, merit, correct)

    def refit(self, genome: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Refit every test once."""
        problem, sample = self.problem, self.problem.sample
        rewards = rewards_from(tally(genome, sample, rows), problem.brier_weight, problem.gains)
        return refit(genome, sample, rows, rewards, problem.leaf_cost, self.random.random())

    def split_leaves(self, genome: np.ndarray, rows: np.ndarray, noise: float = 0.0) -> np.ndarray:
        """Split every mixed leaf; each column's gain is first cut by up to the share `noise`."""
        sample = self.problem.sample
        favour = 1 - np.frombuffer(self.random.randbytes(len(sample.codes)), np.uint8) * noise / 256
        gini = self.random.random() < _GINI_SHARE
        return split_leaves(genome, sample, rows, favour, gini, self.random.random())

    def grow(
        self, rows: np.ndarray, max_leaves: int, max_depth: int, noise: float = _GROWTH_NOISE
    ) -> np.ndarray:
        """Grow a tree greedily, level by level, keeping the best `max_leaves` leaves of each."""
        genome, previous = self.problem.leaf(), -np.inf
        terms = 1.0, 0.0, self.problem.gains, self.problem.sample.n_codes
        for _ in range(min(max_leaves.bit_length() - 1, max_depth)):
            genome = self.split_leaves(genome, rows, noise)
        while True:
            genome = self.split_leaves(genome, rows, noise)
            counts = tally(genome, self.problem.sample, rows)
            # By the Brier score alone, which also credits a split that changes no label yet.
            genome, merit, _ = prune(genome, counts, max_leaves, max_depth, *terms)
            if merit - previous <= _SMALL_GAIN * merit * (count_leaves(genome) == max_leaves) + TIE:
                return genome
            previous = merit

    def polish(self, individual: Individual, max_rounds: int = 1) -> Individual:
        """Refit the whole tree and move leaves to where they gain most, while that helps."""
        rows = self.problem.rows
        for _ in range(max_rounds):
            better = self.evaluate(self.refit(self.split_leaves(individual.genome, rows), rows))
            if better.merit <= individual.merit + TIE:
                break
            individual = better
        return individual

    def smaller_trees(self, genome: np.ndarray) -> list[Individual]:
        """Return a good tree of each smaller size: pruned from this one, or grown from the last."""
        rows, n_leaves = self.problem.rows, count_leaves(genome)
        spread = np.geomspace(_EVERY_SIZE, max(n_leaves, _EVERY_SIZE), 16).astype(int).tolist()
        trees = [self.evaluate(self.problem.leaf())]
        for size in sorted(n for n in {*range(2, _EVERY_SIZE), *spread} if n < n_leaves):
            rivals = [genome]
            if size <= _REGROWN_SIZE:
                rivals.append(self.refit(self.split_leaves(trees[-1].genome, rows), rows))
            best = max((self.evaluate(rival, size) for rival in rivals), key=attrgetter("merit"))
            trees.append(self.evaluate(self.refit(best.genome, rows), size))
        return trees


class RefiningOperators:
    """Crossover and mutation that rebuild a subtree from the data.

    Operators take and return genomes within the limits; `evaluate` scores one.
    """

    def __init__(self, problem: Problem, random: Random) -> None:
        self.problem, self.random = problem, random
        self.refiner = Refiner(problem, random)

    def evaluate(self, genome: np.ndarray, parent: Individual | None = None) -> Individual:
        """Score a tree. One that is new or beats its parent is polished; a worse one gives way."""
        child = self.refiner.evaluate(genome)
        if parent is None:
            return self.refiner.polish(child, _SEED_POLISHES)
        if child.merit > parent.merit + TIE:
            return self.refiner.polish(child)
        return child if child.merit > parent.merit - TIE else parent

    def mate(self, first: np.ndarray, second: np.ndarray, n_points: int) -> list[np.ndarray]:
        """Replace subtrees of each parent by the part of the other that handles their rows."""
        if np.array_equal(first, second):
            return [first, second]
        return [self._receive(first, second, n_points), self._receive(second, first, n_points)]

    def _receive(self, child: np.ndarray, donor: np.ndarray, n_points: int) -> np.ndarray:
        for _ in range(n_points):
            child = self._rebuild(child, lambda old, rows: donor)
        return child

    def mutate(self, genome: np.ndarray) -> np.ndarray:
        """Rebuild a subtree after one of five edits."""
        edits = self._regrow, self._insert, self._rotate, self._hoist, self._thin
        (edit,) = self.random.choices(edits, weights=(2, 2, 1, 4, 2))
        return self._rebuild(genome, edit if len(genome) > 1 else self._insert)

    def _rebuild(
        self, genome: np.ndarray, edit: Callable[[np.ndarray, np.ndarray], np.ndarray]
    ) -> np.ndarray:
        """Edit a random subtree, let it settle on its rows, and prune the whole to the limits."""
        problem, refiner = self.problem, self.refiner
        node = self._draw_test(genome)
        rows, old = rows_at(genome, node, problem.sample, problem.rows), subtree(genome, node)
        max_depth = problem.max_depth - int(depths(genome)[node])
        n_leaves = max(count_leaves(old), 3) + self.random.getrandbits(1)
        new = refiner.prune(edit(old, rows), rows, _OVERGROWTH * n_leaves, max_depth)[0]
        new = refiner.refit(new, rows)
        for _ in range(_SETTLING_ROUNDS):
            new = refiner.prune(refiner.split_leaves(new, rows), rows, n_leaves, max_depth)[0]
            new = refiner.refit(new, rows)
        return refiner.evaluate(splice(genome, node, new)[0]).genome

    def _draw_test(self, genome: np.ndarray) -> int:
        """Draw an inner node (or a lone leaf), favouring those with much under them."""
        chances = np.sqrt(genome[:, SIZE] - 1).tolist()
        return self.random.choices(range(len(genome)), chances)[0] if len(genome) > 1 else 0

    def _regrow(self, old: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Start afresh."""
        return self.refiner.grow(rows, count_leaves(old) + 1, self.problem.max_depth)

    def _insert(self, old: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Put a new test above two copies of the subtree."""
        stump = self.refiner.split_leaves(self.problem.leaf(), rows, noise=1.0)
        if len(old) == 1:  # the first of two tests may gain nothing alone
            return self.refiner.split_leaves(stump, rows)
        return join(stump[0], old, old) if len(stump) > 1 else old

    def _rotate(self, old: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Ask one of the subtree's own tests first."""
        return join(self.random.choice(old[old[:, FEATURE] >= 0]), old, old)

    def _hoist(self, old: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Keep only one side of the top test, for all its rows."""
        return self.refiner.split_leaves(self._drop_test(old, 0), rows)

    def _thin(self, old: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Keep only one side of each of two random tests."""
        for _ in range(2):
            if len(old) > 1:
                old = self._drop_test(old, self.random.choice(np.flatnonzero(old[:, FEATURE] >= 0)))
        return self.refiner.split_leaves(old, rows)

    def _drop_test(self, genome: np.ndarray, node: int) -> np.ndarray:
        kept = node + 1 + self.random.getrandbits(1) * genome[node + 1, SIZE]
        return splice(genome, node, subtree(genome, kept))[0]
