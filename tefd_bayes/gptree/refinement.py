"""The default operators: each edit is followed by a local refit to the rows that it touches."""

from random import Random

import numpy as np

from tefd_bayes.gptree.genome import (
    FEATURE,
    TIE,
    count_leaves,
    depths,
    join,
    leaf,
    prune,
    rows_at,
    splice,
    subtree,
    tally,
)
from tefd_bayes.gptree.individual import Individual, Problem
from tefd_bayes.gptree.splits import refit, rewards_from, sprout

P = dict(noise=0.5, gini=0.5, extra=2, slack=0.0, w=(1, 1, 1, 1), over=2, rounds=1, keep=1)


class Refiner:
    """Greedy growth, refitting and pruning, on any subtree and the rows that reach it."""

    def __init__(self, problem: Problem, random: Random) -> None:
        self.problem, self.random = problem, random
        self._no_favour = np.ones(len(problem.sample.codes))

    def prune(
        self, genome: np.ndarray, rows: np.ndarray, max_leaves: int, max_depth: int
    ) -> tuple[np.ndarray, float, float]:
        """Return the best pruning, with its merit and its correct weight, both in rows."""
        problem = self.problem
        counts = tally(genome, problem.sample, rows)
        return prune(genome, counts, max_leaves, max_depth, problem.brier_weight, problem.leaf_cost)

    def evaluate(self, genome: np.ndarray, max_leaves: int | None = None) -> Individual:
        """Label, prune and score a whole tree."""
        problem = self.problem
        genome, merit, correct = self.prune(
            genome, problem.rows, max_leaves or problem.max_leaves, problem.max_depth
        )
        return Individual(genome, merit / len(problem.rows), correct / len(problem.rows))

    def refit(self, genome: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Refit every test once."""
        sample = self.problem.sample
        rewards = rewards_from(tally(genome, sample, rows), self.problem.brier_weight)
        return refit(genome, sample, rows, rewards, self.random.random())

    def sprout(self, genome: np.ndarray, rows: np.ndarray, noise: float = 0.0) -> np.ndarray:
        """Split every mixed leaf; each column's gain is first cut by up to the share `noise`."""
        favour = self._no_favour
        if noise:
            draws = np.frombuffer(self.random.randbytes(len(favour)), np.uint8)
            favour = 1 - draws * (noise / 256)
        gini = self.random.random() < P["gini"]
        return sprout(genome, self.problem.sample, rows, favour, gini, self.random.random())

    def grow(self, rows: np.ndarray, max_leaves: int, max_depth: int, noise: float) -> np.ndarray:
        """Grow a tree level by level, keeping the best `max_leaves` leaves' worth of each."""
        sample, genome, best = self.problem.sample, leaf(), -np.inf
        while True:
            genome = self.sprout(genome, rows, noise)
            if count_leaves(genome) <= max_leaves and 2 ** depths(genome).max() < max_leaves:
                if best == -len(genome):
                    return genome
                best = -len(genome)
                continue
            # By the Brier score alone, which also credits a split that changes no label yet.
            genome, merit, _ = prune(
                genome, tally(genome, sample, rows), max_leaves, max_depth, 1.0, 0.0
            )
            if (
                merit <= best + max(self.problem.leaf_cost, TIE)
                or count_leaves(genome) == max_leaves
                and merit < best * 1.01
            ):
                return genome
            best = merit

    def polish(self, individual: Individual, max_rounds: int = 1) -> Individual:
        """Refit the whole tree and move leaves to where they gain most, while that helps."""
        rows = self.problem.rows
        for _ in range(max_rounds):
            better = self.evaluate(self.refit(self.sprout(individual.genome, rows), rows))
            if better.merit <= individual.merit + TIE / len(rows):
                break
            individual = better
        return individual


class RefiningOperators:
    """Crossover and mutation that rebuild a subtree from the data."""

    def __init__(self, problem: Problem, random: Random) -> None:
        self.problem, self.random = problem, random
        self.refiner = Refiner(problem, random)

    def evaluate(self, genome: np.ndarray, parent: Individual | None = None) -> Individual:
        """Score a tree, after polishing it if it is new or beats its parent."""
        child = self.refiner.evaluate(genome)
        if parent is None:
            return self.refiner.polish(child, 5)
        gain = (child.merit - parent.merit) * len(self.problem.rows)
        if abs(gain) > 1e-6 and gain > -P["slack"] * len(self.problem.rows):
            child = self.refiner.polish(child)
        return parent if P["keep"] and child.merit < parent.merit else child

    def mate(self, first: np.ndarray, second: np.ndarray, n_points: int) -> list[np.ndarray]:
        """Replace subtrees of each parent by the part of the other that handles their rows."""
        children = []
        for child, donor in ((first, second), (second, first)):
            for _ in range(n_points if first is not second else 0):
                node = self.random.randrange(len(child))
                child = self._rebuild(child, node, donor)
            children.append(child)
        return children

    def mutate(self, genome: np.ndarray) -> np.ndarray:
        return self._rebuild(genome, self.random.randrange(len(genome)), None)

    def _rebuild(self, genome: np.ndarray, node: int, donor: np.ndarray | None) -> np.ndarray:
        problem, refiner = self.problem, self.refiner
        tests = np.flatnonzero(genome[:, FEATURE] >= 0)
        node = int(self.random.choice(tests)) if len(tests) else 0
        rows, old = rows_at(genome, node, problem.sample, problem.rows), subtree(genome, node)
        max_depth = problem.max_depth - int(depths(genome)[node])
        n_leaves = min(count_leaves(old) + self.random.randint(0, P["extra"]), problem.max_leaves)
        new = donor if donor is not None else self._vary(old, rows, n_leaves, max_depth)
        new = refiner.refit(refiner.prune(new, rows, P["over"] * n_leaves, max_depth)[0], rows)
        for _ in range(P["rounds"]):
            new = refiner.prune(refiner.sprout(new, rows), rows, n_leaves, max_depth)[0]
            new = refiner.refit(new, rows)
        return refiner.evaluate(splice(genome, node, new)).genome

    def _vary(self, old: np.ndarray, rows: np.ndarray, n_leaves: int, max_depth: int) -> np.ndarray:
        refiner = self.refiner
        kind = self.random.choices(range(4), P["w"])[0] if len(old) > 1 else 0
        if kind == 0:
            return refiner.grow(rows, n_leaves, max_depth, P["noise"])
        if kind == 1:
            stump = refiner.sprout(leaf(), rows, 1.0)
            return join(stump[0], old, old) if len(stump) > 1 else old
        left = subtree(old, 1)
        if kind == 2:
            return refiner.sprout(self.random.choice([left, old[1 + len(left) :]]), rows)
        return join(self.random.choice(old[old[:, FEATURE] >= 0]), old, old)
