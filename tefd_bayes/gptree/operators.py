"""The published initialisers and operators, which are blind: only selection sees the classes."""

from random import Random

import numpy as np

from tefd_bayes.gptree.genome import (
    BY_SET,
    FEATURE,
    LABEL,
    SET,
    SIZE,
    count_leaves,
    depths,
    join,
    rows_at,
    splice,
    subtree,
    tally,
    weigh_correct,
)
from tefd_bayes.gptree.individual import Individual, Problem

_LEAF_PROBABILITY = 0.5


class BlindOperators:
    """Random trees, subtree crossover, and node and leaf mutation.

    Operators take and return genomes within the limits; `evaluate` scores one.
    """

    def __init__(self, problem: Problem, random: Random) -> None:
        self.problem, self.random = problem, random

    def evaluate(self, genome: np.ndarray, parent: Individual | None = None) -> Individual:
        """Score a tree by the labels that its leaves carry."""
        problem, sample = self.problem, self.problem.sample
        correct = merit = weigh_correct(genome, sample.codes, sample.labels, sample.weights)
        if problem.fitness is not None:
            merit = (problem.confusion(genome) * problem.gains).sum()
        elif problem.brier_weight:
            counts = tally(genome, sample, problem.rows)[genome[:, FEATURE] < 0]
            counts = counts[counts.any(axis=1)]
            merit += problem.brier_weight * ((counts**2).sum(1) @ (1 / counts.sum(1)) - correct)
        merit -= problem.leaf_cost * count_leaves(genome)
        return problem.individual(genome, merit, correct)

    def random_test(self, rows: np.ndarray) -> np.ndarray:
        """Draw a column, then its value in one of `rows` and a side for gaps, or else a set."""
        sample, random, test = self.problem.sample, self.random, self.problem.leaf()[0]
        feature = random.randrange(len(sample.codes))
        if sample.is_categorical[feature]:
            test[:SIZE] = feature, 0, BY_SET
            test[SET:] = np.frombuffer(random.randbytes(test[SET:].nbytes), "<i4")
        else:
            test[:SIZE] = feature, sample.codes[feature, random.choice(rows)], random.getrandbits(1)
        return test

    def random_tree(self, partitioned: bool) -> np.ndarray:
        """Grow a random tree.

        If `partitioned`, a node draws only from the rows that reach it, and is a leaf once they
        have one class. Otherwise each node draws from the whole table.
        """
        problem, sample = self.problem, self.problem.sample
        genome, pending = problem.leaf(), [(0, problem.rows)]
        max_leaves = min(problem.max_leaves, len(problem.rows))
        while pending:
            node = len(genome) - len(pending)  # the nodes still to be drawn are the last leaves
            depth, rows = pending.pop()
            drawn_from = rows if len(rows) else problem.rows
            if (
                depth == problem.max_depth
                or count_leaves(genome) == max_leaves
                or (partitioned and len(np.unique(sample.labels[rows])) < 2)
                or (depth and self.random.random() < _LEAF_PROBABILITY)
            ):
                genome[node, LABEL] = sample.labels[self.random.choice(drawn_from)]
                continue
            stump = join(self.random_test(drawn_from), problem.leaf(), problem.leaf())
            genome, _ = splice(genome, node, stump)
            for side in (2, 1):
                pending.append(
                    (depth + 1, rows_at(stump, side, sample, rows) if partitioned else rows)
                )
        return genome

    def draw_points(self, genome: np.ndarray, n_points: int) -> list[int]:
        """Draw nodes, and keep those whose subtrees overlap no earlier one."""
        points: list[int] = []
        for _ in range(n_points):
            new = int(self.random.random() * len(genome))
            if all(max(new, old) >= min(new, old) + genome[min(new, old), SIZE] for old in points):
                points.append(new)
        return points

    def mate(self, first: np.ndarray, second: np.ndarray, n_points: int) -> list[np.ndarray]:
        """Swap up to `n_points` subtrees. A child that breaks a limit gives way to its parent."""
        pairs = list(
            zip(self.draw_points(first, n_points), self.draw_points(second, n_points), strict=False)
        )
        return [
            self._receive(first, second, pairs),
            self._receive(second, first, [pair[::-1] for pair in pairs]),
        ]

    def _receive(
        self, parent: np.ndarray, donor: np.ndarray, pairs: list[tuple[int, int]]
    ) -> np.ndarray:
        child = parent
        for node, donated in sorted(pairs, reverse=True):  # so that earlier nodes stay in place
            graft = subtree(donor, donated)
            child, depth = splice(child, node, graft)
            room = self.problem.max_depth - depth
            if len(graft) // 2 > room and depths(graft).max() > room:
                return parent
        return child if count_leaves(child) <= self.problem.max_leaves else parent

    def mutate(self, genome: np.ndarray) -> np.ndarray:
        """Redraw one node: the column and threshold of a test, or the class of a leaf."""
        node, child = self.random.randrange(len(genome)), genome.copy()
        if genome[node, FEATURE] < 0:
            child[node, LABEL] = self.random.randrange(self.problem.sample.n_classes)
        else:
            child[node] = self.random_test(self.problem.rows)
            child[node, SIZE] = genome[node, SIZE]
        return child
