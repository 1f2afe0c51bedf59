"""What DEAP selects, and the problem that every operator works on."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
from deap import base

from tefd_bayes._shared.errors import InputError
from tefd_bayes.gptree.binning import BinnedTable
from tefd_bayes.gptree.genome import (
    BY_SET,
    CUT,
    FEATURE,
    LABEL,
    LOW,
    SIZE,
    count_leaves,
    depths,
    leaf,
    tally,
)


class ScalarFitness(base.Fitness):
    """The one number that selection maximises."""

    weights = (1.0,)


class AccuracyAndSize(base.Fitness):
    """The two objectives of the front."""

    weights = (1.0, -1.0)


class Individual:
    """A scored genome. It never changes, so populations share it and a copy is itself."""

    __slots__ = ("accuracy", "fitness", "genome", "merit")

    def __init__(self, genome: np.ndarray, merit: float, accuracy: float) -> None:
        self.genome, self.merit, self.accuracy = genome, merit, accuracy
        self.fitness: base.Fitness = ScalarFitness((merit,))

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def for_front(self) -> "Individual":
        """Return the same tree, judged by accuracy and size."""
        twin = Individual(self.genome, self.merit, self.accuracy)
        twin.fitness = AccuracyAndSize((self.accuracy, count_leaves(self.genome)))
        return twin


@dataclass(frozen=True)
class Problem:
    """The training rows, the limits on a tree, and the terms of its merit."""

    sample: BinnedTable
    max_leaves: int
    max_depth: int
    brier_weight: float = 0.0
    leaf_cost: float = 0.0  # in rows
    fitness: Callable[[np.ndarray], float] | None = None  # of a confusion matrix
    gains: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))  # its slopes

    @cached_property
    def rows(self) -> np.ndarray:
        """The rows of the sample that have weight."""
        return np.flatnonzero(self.sample.weights).astype(np.uint32)

    @cached_property
    def total(self) -> float:
        """Their weight."""
        return float(self.sample.weights.sum())

    @cached_property
    def _width(self) -> int:
        return self.sample.width

    def leaf(self, label: int = 0) -> np.ndarray:
        """Return the genome that gives one class to every row."""
        return leaf(label, self._width)

    def confusion(self, genome: np.ndarray) -> np.ndarray:
        """Return the weight of each true class (rows) that a tree gives each name (columns)."""
        leaves = genome[:, FEATURE] < 0
        counts = tally(genome, self.sample, self.rows)[leaves]
        return counts.T @ np.eye(self.sample.n_classes)[genome[leaves, LABEL]]

    def individual(self, genome: np.ndarray, merit: float, correct: float) -> Individual:
        """Return a scored tree, given its merit and correct weight in rows.

        Under a user's fitness, that merit came from the slopes, and the fitness corrects it.
        """
        if self.fitness is not None:
            confusion = self.confusion(genome)
            merit += self.total * fitness_of(self.fitness, confusion)
            merit -= (confusion * self.gains).sum()
        return Individual(genome, merit / self.total, correct / self.total)

    def allows(self, genome: np.ndarray) -> bool:
        """Return whether a tree is within the limits."""
        return count_leaves(genome) <= self.max_leaves and depths(genome).max() <= self.max_depth

    def checked(self, genome: Any) -> np.ndarray:
        """Return a genome from a user's operator; refuse one that would derail the kernels."""
        nodes = np.asarray(genome)
        if nodes.shape[1:] != (self._width,) or nodes.dtype.kind != "i" or not len(nodes):
            raise InputError(f"An operator must return genomes: integers in {self._width} columns.")
        nodes, sample = np.array(nodes, np.int32, order="C"), self.sample
        sizes: list[int] = []
        for feature, cut, low, size in nodes[::-1, [FEATURE, CUT, LOW, SIZE]].tolist():
            if feature == -1:
                is_sound = size == 1 and 0 <= cut < sample.n_classes
            else:
                is_sound = (
                    0 <= feature < len(sample.codes)
                    and 0 <= cut <= sample.n_codes[feature]
                    and low in ((BY_SET,) if sample.is_categorical[feature] else (0, 1))
                    and len(sizes) > 1
                    and size == 1 + sizes.pop() + sizes.pop()
                )
            if not is_sound:
                raise InputError(
                    f"An operator made the impossible node {[feature, cut, low, size]}."
                )
            sizes.append(size)
        if len(sizes) != 1:
            raise InputError("An operator made a genome that holds more than one tree.")
        return nodes


def fitness_of(fitness: Callable[[np.ndarray], float], confusion: np.ndarray) -> float:
    """Call a user's fitness on a confusion matrix, scaled to sum to one."""
    value = fitness(confusion / confusion.sum())
    if not (np.ndim(value) == 0 and np.isfinite(value)):
        raise InputError(f"fitness must return one finite number, not {value!r}.")
    return float(value)
