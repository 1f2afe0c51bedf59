"""What DEAP selects, and the problem that every operator works on."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from deap import base

from tefd_bayes.gptree.binning import Sample
from tefd_bayes.gptree.genome import count_leaves, depths


class Merit(base.Fitness):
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
        self.fitness: base.Fitness = Merit((merit,))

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

    sample: Sample
    max_leaves: int
    max_depth: int
    brier_weight: float = 0.0
    leaf_cost: float = 0.0

    @cached_property
    def rows(self) -> np.ndarray:
        """Every row of the sample. Their number is also their total weight."""
        return self.sample.all_rows

    def allows(self, genome: np.ndarray) -> bool:
        """Return whether a tree is within the limits."""
        return count_leaves(genome) <= self.max_leaves and depths(genome).max() <= self.max_depth
