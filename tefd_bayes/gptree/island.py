"""One population, and the step from each of its generations to the next."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from typing import Any

import numpy as np
from deap import base, tools

from tefd_bayes.gptree.genome import count_leaves
from tefd_bayes.gptree.individual import Individual, Problem
from tefd_bayes.gptree.operators import BlindOperators
from tefd_bayes.gptree.refinement import Refiner, RefiningOperators


@dataclass(frozen=True)
class Breeding:
    """How a population is made and bred; `GPTreeClassifier` describes each setting."""

    population_size: int
    crossover_rate: float
    crossover_points: int
    mutation_rate: float
    tournament_size: int
    elitism: bool
    refine: bool
    toolbox: Callable[[base.Toolbox], None] | None = None


def select_by_tournament(
    population: list[Individual], k: int, size: int, random: Random
) -> list[Individual]:
    """Return the winners of `k` tournaments.

    DEAP's own version draws entrants from the global generator, which all threads share.
    """
    return [tools.selBest(random.choices(population, k=size), 1)[0] for _ in range(k)]


def _guarded(evaluate: Callable[..., Individual], problem: Problem) -> Callable[..., Individual]:
    """Check a user's trees before scoring them. One that breaks a limit gives way to its parent."""

    def guarded(genome: np.ndarray, parent: Individual | None = None) -> Individual:
        genome = problem.checked(genome)
        if problem.allows(genome):
            return evaluate(genome, parent)
        return parent or Refiner(problem, Random(0)).evaluate(genome)

    return guarded


class Island:
    """A population with a generator of its own, so that it evolves alike wherever it runs."""

    def __init__(self, breeding: Breeding, init: str, seed: int) -> None:
        self.breeding, self.init, self.random = breeding, init, Random(seed)
        self.inherited: list[np.ndarray] = []  # trees that start ahead of new ones
        self.population: list[Individual] = []
        self.fittest = tools.HallOfFame(2)  # with room for one, it is empty during an update
        self.most_accurate: dict[int, Individual] = {}  # by number of leaves
        self.records: list[dict[str, Any]] = []
        self.halted = False  # set from outside, to stop after the tree in hand
        self._deadline = math.inf

    def found(self, problem: Problem) -> None:
        """Make one tree at once, so that there is a result however early the search stops."""
        self._add_founder(self._toolbox(problem))

    def advance(self, problem: Problem, generation: int, seconds: float = math.inf) -> "Island":
        """Breed up to and including a generation, or until time is up; 0 is the first."""
        self._deadline = time.monotonic() + seconds
        toolbox = self._toolbox(problem)
        while len(self.records) <= generation and not self._must_stop():
            if self.records:
                self._breed(toolbox)
            else:
                self._populate(toolbox)
        return self

    def _must_stop(self) -> bool:
        return self.halted or time.monotonic() >= self._deadline

    def _toolbox(self, problem: Problem) -> base.Toolbox:
        breeding, random = self.breeding, self.random
        blind = BlindOperators(problem, random)
        operators = RefiningOperators(problem, random) if breeding.refine else blind
        toolbox = base.Toolbox()
        if self.init == "greedy":
            grow = Refiner(problem, random).grow
            toolbox.register("tree", grow, problem.rows, problem.max_leaves, problem.max_depth)
        else:
            toolbox.register("tree", blind.random_tree, partitioned=self.init == "partition")
        toolbox.register("evaluate", operators.evaluate)
        toolbox.register("mate", operators.mate, n_points=breeding.crossover_points)
        toolbox.register("mutate", operators.mutate)
        toolbox.register(
            "select", select_by_tournament, size=breeding.tournament_size, random=random
        )
        if breeding.toolbox is not None:
            toolbox.problem, toolbox.random = problem, random
            toolbox.evaluate = _guarded(toolbox.evaluate, problem)
            breeding.toolbox(toolbox)
            mate, mutate = toolbox.mate, toolbox.mutate
            toolbox.mate = lambda *pair: list(map(problem.checked, mate(*map(np.copy, pair))))
            toolbox.mutate = lambda genome: problem.checked(mutate(genome.copy()))
        return toolbox

    def _add_founder(self, toolbox: base.Toolbox) -> None:
        genome = self.inherited.pop() if self.inherited else toolbox.tree()
        self.population.append(self.remember(toolbox.evaluate(genome)))

    def _populate(self, toolbox: base.Toolbox) -> None:
        while len(self.population) < self.breeding.population_size:
            self._add_founder(toolbox)
            if self._must_stop():
                break
        self._record(len(self.population))

    def _breed(self, toolbox: base.Toolbox) -> None:
        breeding, draw = self.breeding, self.random.random
        parents = toolbox.select(self.population, len(self.population))
        offspring, n_scored = list(parents), 0
        for first in range(0, len(parents), 2):  # winners come in random order: pair neighbours
            genomes = [parent.genome for parent in parents[first : first + 2]]
            if len(genomes) == 2 and draw() < breeding.crossover_rate:
                genomes = toolbox.mate(*genomes)
            for place, genome in enumerate(genomes, first):
                if draw() < breeding.mutation_rate:
                    genome = toolbox.mutate(genome)
                if genome is not parents[place].genome:
                    offspring[place] = self.remember(toolbox.evaluate(genome, parents[place]))
                    n_scored += 1
            if self._must_stop():
                break
        if breeding.elitism:
            worst = offspring.index(tools.selWorst(offspring, 1)[0])
            offspring[worst] = tools.selBest(self.population, 1)[0]
        self.population = offspring
        self._record(n_scored)

    def remember(self, individual: Individual) -> Individual:
        """Note a tree as soon as it is scored, so that an interruption loses nothing."""
        self.fittest.update([individual])
        n_leaves = count_leaves(individual.genome)
        rival = self.most_accurate.get(n_leaves)
        if rival is None or individual.accuracy > rival.accuracy:
            self.most_accurate[n_leaves] = individual
        return individual

    def ranked(self) -> list[Individual]:
        """Return the population, fittest first."""
        return tools.selBest(self.population, len(self.population))

    def _record(self, n_scored: int) -> None:
        merits = [individual.merit for individual in self.population]
        best = self.population[merits.index(max(merits))]
        self.records.append(
            {
                "generation": len(self.records),
                "scored": n_scored,
                "best": best.merit,
                "mean": sum(merits) / len(merits),
                "accuracy": best.accuracy,
                "leaves": count_leaves(best.genome),
            }
        )
