"""What the "auto" settings come to, judged from quick trees."""

import time
from collections.abc import Callable
from dataclasses import replace
from operator import attrgetter
from random import Random
from typing import NamedTuple

import numpy as np

from tefd_bayes.gptree.genome import FEATURE, LABEL, TIE, count_leaves, tally
from tefd_bayes.gptree.individual import Individual, Problem, fitness_of
from tefd_bayes.gptree.refinement import Refiner, RefiningOperators
from tefd_bayes.gptree.weighting import N_FOLDS

_CHEAPEST_LEAF = 0.5  # rows: a leaf must at least put one row right
_COST_STEP = 1.5
_SLOPE_ROUNDS = 4
_FIRST_ROOM = 32  # leaves; quick trees get four times as many whenever they use half
_PATIENCE = 2  # costs that do clearly worse than the best, before the rest go untried
_LARGE = 1000  # leaves: a few mutations would not change such a tree, and take long
_MUTATIONS = 3  # of each quick tree, at each cost
_SIGNAL = 1.5  # standard errors by which a tree with a worse Brier score must beat a single leaf


def pilot_tree(problem: Problem) -> Individual:
    """Return a greedy tree that is the same for every seed."""
    refiner = Refiner(problem, Random(0))
    genome = refiner.grow(problem.rows, problem.max_leaves, problem.max_depth, noise=0.0)
    return refiner.evaluate(genome)


def generations_for(pilot: Individual, problem: Problem) -> int:
    """Return as many generations as a set amount of work allows; a clock would not repeat."""
    sample, genome = problem.sample, pilot.genome
    unweighted = sample._replace(weights=np.ones(len(sample.labels)))
    tests_made = tally(genome, unweighted, problem.rows)[genome[:, FEATURE] >= 0].sum()
    # Roughly in milliseconds: overhead, routing rows, and screening columns.
    per_generation = 7 + tests_made / 4000 + count_leaves(genome) * len(sample.codes) / 500
    return int(np.clip((2500 + len(problem.rows) / 10) / per_generation, 5, 300))


def with_fitness(problem: Problem, fitness: Callable[[np.ndarray], float]) -> Problem:
    """Return the problem under a user's fitness, with its slopes for the kernels to follow.

    The slopes are averaged over a few greedy trees, each of which follows those before it. For a
    cost matrix they are exact.
    """
    room = min(problem.max_leaves, _FIRST_ROOM)
    quick = replace(problem, max_leaves=room, leaf_cost=_CHEAPEST_LEAF)
    shares = _class_weights(problem) / problem.total
    confusions, slopes = [np.outer(shares, shares) + 1e-9], []  # guessing: no ratio is 0/0
    for _ in range(_SLOPE_ROUNDS):
        confusions.append(quick.confusion(pilot_tree(quick).genome) / problem.total)
        slopes.append(_slopes(fitness, np.mean(confusions, axis=0)))
        # A fitness that moves in steps has no slope, and accuracy guides the search.
        gains = np.mean(slopes, axis=0) if np.any(slopes) else np.eye(len(shares))
        problem = replace(problem, brier_weight=0.0, fitness=fitness, gains=gains)
        leaf_cost = _stake(problem) * np.sqrt(problem.total) / 10
        quick = replace(problem, max_leaves=room, leaf_cost=leaf_cost)
    return problem


def _slopes(fitness: Callable[[np.ndarray], float], confusion: np.ndarray) -> np.ndarray:
    """Return how the fitness changes as rows that were right are given each other name."""
    start, slopes = fitness_of(fitness, confusion), np.zeros_like(confusion)
    for true, named in zip(*np.nonzero(1 - np.eye(len(confusion))), strict=True):
        direction = np.zeros_like(confusion)
        direction[true, [true, named]] = -1, 1
        steps = confusion[true, true] * np.array([0.001, 0.01, 0.1])  # one may cross a jump
        rises = [fitness_of(fitness, confusion + step * direction) - start for step in steps]
        slopes[true, named] = np.median(rises / steps)
    return slopes


def _class_weights(problem: Problem) -> np.ndarray:
    return np.bincount(problem.sample.labels, problem.sample.weights, problem.sample.n_classes)


def _stake(problem: Problem) -> float:
    """Return the merit that hangs on an average row."""
    if problem.fitness is None:
        return 1.0
    return float(np.ptp(problem.gains, axis=1) @ _class_weights(problem) / problem.total)


def choose_size(
    problem: Problem, folds: list[np.ndarray], deadline: float
) -> tuple[Problem, list[np.ndarray]]:
    """Return the problem with the cost of a leaf that does best on held-out rows, and a tree.

    This is cost-complexity cross-validation (Breiman, Friedman, Olshen and Stone, 1984). Quick
    trees grow as the cost falls from what noise alone could win, then evolve a little as it rises
    again. Of the costs that do about as well as the best, the middle one is taken.
    """
    dearest = 2 * _noise_ceiling(problem.total - _class_weights(problem).max())
    n_costs = 1 + int(np.log(dearest / _CHEAPEST_LEAF) / np.log(_COST_STEP))
    costs, stake = _CHEAPEST_LEAF * _COST_STEP ** np.arange(n_costs)[::-1], _stake(problem)
    trials = [_Trial(problem, held_out, stake) for held_out in folds]
    if not trials or not stake:
        return replace(problem, leaf_cost=stake * _CHEAPEST_LEAF), []

    sweep = _sweep(trials, costs, True, deadline)
    if sweep.sizes[sweep.best] > _LARGE:
        chosen = int(np.argmax(sweep.behind <= 2))
    else:
        costs = costs[: sweep.best + 2][::-1]
        for trial, genome in zip(trials, sweep.trees[sweep.best], strict=True):
            trial.genome = genome
        sweep = _sweep(trials, costs, False, deadline)
        chosen = _middle_of_best(sweep, costs, problem.total)
    room = min(problem.max_leaves, max(_FIRST_ROOM, round(1.5 * sweep.sizes[chosen])))
    problem = replace(problem, leaf_cost=stake * costs[chosen], max_leaves=room)
    # Where leaves are dear, the evolution might not find again what the quick trees found.
    found = map(Refiner(problem, Random(0)).evaluate, sweep.trees[chosen])
    return problem, [max(found, key=attrgetter("merit")).genome]


class _Sweep(NamedTuple):
    """How the first costs of a series did."""

    best: int
    least_loss: float
    behind: np.ndarray  # each one's loss over the best, in standard errors
    brier_behind: np.ndarray  # the same by the Brier score, on which a tree of noise does badly
    sizes: list[int]  # of the largest tree
    trees: list[list[np.ndarray]]


def _sweep(trials: list["_Trial"], costs: np.ndarray, growing: bool, deadline: float) -> _Sweep:
    losses, sizes, trees = [], [], []
    n_held_out = sum(trial.test.total for trial in trials[:N_FOLDS])
    for cost in costs:
        losses.append([trial.loss(cost, growing) for trial in trials])
        trees.append([trial.genome for trial in trials])
        sizes.append(max(map(count_leaves, trees[-1])))
        table = np.array(losses)  # by cost, fold and kind of loss
        best = int(table[:, :, 0].sum(axis=1).argmin())
        excess, least = table - table[best], table[best].mean(axis=0).clip(min=0)
        error = excess.std(axis=1) / np.sqrt(min(len(trials), N_FOLDS))
        # Folds also differ by what their searches found, which is no error of measurement.
        error = error.clip(max=np.sqrt(least / n_held_out))
        behind, brier_behind = (excess.mean(axis=1) / (error + TIE)).T
        # Some structure, such as parity, shows only in a tree that has first grown far too large.
        is_settled = sizes[best] > 1 or sizes[-1] > 4 * _FIRST_ROOM
        n_worse = np.count_nonzero(behind[best:] > 2) + (sizes[-1] > _LARGE and behind[-1] > 2)
        if (growing and is_settled and n_worse >= _PATIENCE) or time.monotonic() > deadline:
            break
    return _Sweep(best, least[0], behind, brier_behind, sizes, trees)


def _middle_of_best(sweep: _Sweep, costs: np.ndarray, total: float) -> int:
    """Choose among rising costs: the last, if a single leaf does as well as any tree."""
    if sweep.sizes[-1] == 1 and sweep.brier_behind[-1] <= 0 and sweep.behind[-1] <= _SIGNAL:
        return len(sweep.sizes) - 1
    good = np.flatnonzero(sweep.behind <= 0.5)
    needed = good[costs[good] <= _noise_ceiling(sweep.least_loss * total)]
    return needed[(len(needed) - 1) // 2] if len(needed) else good[0]


def _noise_ceiling(errors: float) -> float:
    """Return more rows than a test puts right by chance among so many errors."""
    return _CHEAPEST_LEAF + 2 * np.sqrt(max(errors, 0))


class _Trial:
    """One fold's quick tree, which grows as leaves get cheaper."""

    def __init__(self, problem: Problem, held_out: np.ndarray, stake: float) -> None:
        sample = problem.sample
        self.training = replace(problem, sample=sample._replace(weights=sample.weights - held_out))
        self.test = replace(problem, sample=sample._replace(weights=held_out))
        self.stake, self.share = stake, self.training.total / problem.total
        self.random, self.room = Random(0), 0
        self.genome = self.greedy = problem.leaf()

    def loss(self, leaf_cost: float, growing: bool) -> tuple[float, float]:
        """Grow or mutate the tree under this cost, and return its losses on the held-out rows."""
        is_cramped = (
            growing and 2 * count_leaves(self.genome) > self.room < self.training.max_leaves
        )
        if is_cramped:
            self.room = min(4 * self.room or _FIRST_ROOM, self.training.max_leaves)
        leaf_cost *= self.stake * self.share
        problem = replace(self.training, max_leaves=self.room, leaf_cost=leaf_cost)
        refiner, operators = Refiner(problem, self.random), RefiningOperators(problem, self.random)
        if is_cramped:
            self.greedy = refiner.grow(problem.rows, self.room, problem.max_depth, noise=0.0)
        start = max(map(refiner.evaluate, (self.genome, self.greedy)), key=attrgetter("merit"))
        tree = refiner.polish(start, 3)
        for _ in range(0 if growing else _MUTATIONS):
            tree = operators.evaluate(operators.mutate(tree.genome), tree)
        self.genome = tree.genome
        return self._held_out_loss()

    def _held_out_loss(self) -> tuple[float, float]:
        """Return the loss in merit, and the Brier score. A user's fitness stands for both."""
        test, leaves = self.test, self.genome[:, FEATURE] < 0
        if test.fitness is not None:
            regret = test.gains.max(axis=1, keepdims=True) - test.gains
            loss = (test.confusion(self.genome) * regret).sum() / test.total / self.stake
            return loss, loss
        seen = tally(self.genome, self.training.sample, self.training.rows)[leaves]
        held = tally(self.genome, test.sample, test.rows)[leaves]
        shares = (seen + seen.sum(axis=0) / seen.sum()) / (seen.sum(axis=1, keepdims=True) + 1)
        brier = (held * (2 * shares - (shares**2).sum(axis=1, keepdims=True))).sum()
        correct = held[np.arange(len(held)), self.genome[leaves, LABEL]].sum()
        merit = correct + test.brier_weight * (brier - correct)
        return 1 - merit / test.total, 1 - brier / test.total
