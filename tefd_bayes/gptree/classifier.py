"""The scikit-learn classifier."""

import math
import time
import warnings
from collections.abc import Sequence
from numbers import Integral, Real
from random import Random
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, validate_data

from tefd_bayes._shared.errors import InputError
from tefd_bayes.gptree.binning import encode
from tefd_bayes.gptree.decoding import Decoder
from tefd_bayes.gptree.evolution import Archipelago, Schedule
from tefd_bayes.gptree.fitted import TABLE_FORMAT, FittedTreeClassifier
from tefd_bayes.gptree.genome import count_leaves
from tefd_bayes.gptree.individual import Individual, Problem
from tefd_bayes.gptree.island import Breeding, Island
from tefd_bayes.gptree.refinement import Refiner
from tefd_bayes.gptree.tree import Tree

_PAPER: dict[str, Any] = {
    "max_leaves": None,
    "max_depth": 100,
    "n_populations": 2,
    "population_size": 100,
    "n_generations": 1000,
    "crossover_rate": 0.9,
    "crossover_points": 2,
    "mutation_rate": 0.4,
    "tournament_size": 2,
    "elitism": True,
    "init": ("partition", "random"),
    "refine": False,
    "brier_weight": 0.0,
    "leaf_penalty": 0.0,
    "max_bins": None,
    "n_iter_no_change": None,
}
_INITS = ("greedy", "partition", "random")
_NUMBERS = {  # type, lowest, highest, and what else is allowed
    "max_leaves": (Integral, 1, math.inf, None),
    "max_depth": (Integral, 0, math.inf, None),
    "n_populations": (Integral, 1, math.inf),
    "population_size": (Integral, 1, math.inf),
    "n_generations": (Integral, 0, math.inf, "auto"),
    "crossover_rate": (Real, 0, 1),
    "crossover_points": (Integral, 1, math.inf),
    "mutation_rate": (Real, 0, 1),
    "exchange_rate": (Real, 0, 1),
    "tournament_size": (Integral, 1, math.inf),
    "brier_weight": (Real, 0, 1),
    "leaf_penalty": (Real, 0, 1, "auto"),
    "max_bins": (Integral, 2, math.inf, None),
    "max_time": (Real, 0, math.inf, None),
    "n_iter_no_change": (Integral, 1, math.inf, None),
}
_PARALLEL_CELLS = 200_000  # on a smaller table, threads spend their time waiting for the GIL


class GPTreeClassifier(FittedTreeClassifier):
    """A small decision tree, found by genetic programming in several populations.

    DOC
    """

    def __init__(
        self,
        max_leaves: int | None = 32,
        *,
        max_depth: int | None = None,
        n_populations: int = 2,
        population_size: int = 8,
        n_generations: int | str = "auto",
        crossover_rate: float = 0.3,
        crossover_points: int = 1,
        mutation_rate: float = 0.9,
        exchange_rate: float = 0.05,
        exchange: str = "best",
        tournament_size: int = 2,
        elitism: bool = True,
        init: str | Sequence[str] = "greedy",
        refine: bool = True,
        brier_weight: float = 0.5,
        leaf_penalty: float | str = "auto",
        max_bins: int | None = 255,
        class_weight: dict[Any, float] | str | None = None,
        max_time: float | None = None,
        n_iter_no_change: int | None = 20,
        warm_start: bool = False,
        n_jobs: int | None = None,
        verbose: bool = False,
        random_state: int | np.random.RandomState | np.random.Generator | None = None,
    ) -> None:
        self.max_leaves = max_leaves
        self.max_depth = max_depth
        self.n_populations = n_populations
        self.population_size = population_size
        self.n_generations = n_generations
        self.crossover_rate = crossover_rate
        self.crossover_points = crossover_points
        self.mutation_rate = mutation_rate
        self.exchange_rate = exchange_rate
        self.exchange = exchange
        self.tournament_size = tournament_size
        self.elitism = elitism
        self.init = init
        self.refine = refine
        self.brier_weight = brier_weight
        self.leaf_penalty = leaf_penalty
        self.max_bins = max_bins
        self.class_weight = class_weight
        self.max_time = max_time
        self.n_iter_no_change = n_iter_no_change
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    @classmethod
    def paper(cls, **changes: Any) -> Self:
        """Return the published setting: blind operators, and plain accuracy as fitness.

        Examples
        --------
        >>> model = GPTreeClassifier.paper(random_state=0)
        >>> model.n_populations, model.population_size, model.n_generations
        (2, 100, 1000)
        """
        return cls(**{**_PAPER, **changes})

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Evolve a tree. Ctrl-C stops the evolution and keeps the best tree so far.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)
            Numbers, with NaN for a missing value.
        y : array of shape (n_rows,)
            The class of each row.
        sample_weight : array of shape (n_rows,), optional
            How much each row counts, relative to the others.
        """
        self._check_settings()
        deadline = time.monotonic() + (math.inf if self.max_time is None else self.max_time)
        is_warm = self.warm_start and hasattr(self, "tree_")
        X, y = validate_data(self, X, y, reset=not is_warm, **TABLE_FORMAT)
        check_classification_targets(y)
        classes, labels = np.unique(y, return_inverse=True)
        if is_warm and not np.array_equal(classes, self.classes_):
            raise InputError("A warm start needs the same classes as the fit before it.")
        weights = self._weights(sample_weight, classes, labels)
        if not weights.all():
            X, labels, weights = X[weights > 0], labels[weights > 0], weights[weights > 0]

        sample, tops = encode(X, labels, weights, len(classes), self.max_bins, self.n_jobs)
        n_rows = len(sample.labels)
        has_nan = sample.codes.min(axis=1) == 0
        decoder = Decoder(X, labels, weights, len(classes), tops, has_nan, weights.sum() / n_rows)
        max_leaves = int(self.max_leaves or 2**30)
        problem = Problem(
            sample,
            max_leaves,
            max_leaves if self.max_depth is None else int(self.max_depth),
            float(self.brier_weight),
            _leaf_cost(n_rows)
            if self.leaf_penalty == "auto"
            else float(self.leaf_penalty) * n_rows,
        )
        random = Random(self._seed())
        archipelago = Archipelago(problem, self._islands(random), random)
        if is_warm:
            self._inherit(archipelago, decoder)
        archipelago.islands[0].found(problem)
        schedule = Schedule(
            _generations(problem) if self.n_generations == "auto" else int(self.n_generations),
            self.exchange_rate,
            self.exchange,
            self.n_iter_no_change,
            deadline,
        )
        n_jobs = self.n_jobs if sample.codes.size >= _PARALLEL_CELLS else 1
        self.stop_reason_ = archipelago.evolve(schedule, n_jobs, bool(self.verbose))
        self.classes_ = classes
        self._keep_results(archipelago, decoder)
        if self.stop_reason_ == "interrupt":
            warnings.warn("Interrupted: keeping the best tree so far.", stacklevel=2)
        return self

    def _check_settings(self) -> None:
        for name, (kind, lowest, highest, *others) in _NUMBERS.items():
            value = getattr(self, name)
            if not (lowest <= value <= highest if isinstance(value, kind) else value in others):
                number = "an integer" if kind is Integral else "a number"
                span = (
                    f"of at least {lowest}"
                    if highest == math.inf
                    else f"from {lowest} to {highest}"
                )
                options = " or ".join([f"{number} {span}", *map(repr, others)])
                raise InputError(f"{name} must be {options}, not {value!r}.")
        if self.exchange not in ("best", "random"):
            raise InputError(f"exchange must be 'best' or 'random', not {self.exchange!r}.")
        if not self._inits or any(init not in _INITS for init in self._inits):
            raise InputError(f"init must be one or more of {_INITS}, not {self.init!r}.")

    @property
    def _inits(self) -> list[Any]:
        return list(self.init) if isinstance(self.init, list | tuple) else [self.init]

    def _seed(self) -> int | None:
        if self.random_state is None:  # check_random_state would draw from NumPy's global one
            return None
        is_generator = isinstance(self.random_state, np.random.Generator)
        source: Any = self.random_state if is_generator else check_random_state(self.random_state)
        return int.from_bytes(source.bytes(8))

    def _weights(self, sample_weight: Any, classes: np.ndarray, labels: np.ndarray) -> np.ndarray:
        weights = np.ones(len(labels))
        if sample_weight is not None:
            weights = check_array(
                sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight"
            )
            if weights.shape != labels.shape:
                raise InputError(f"sample_weight has shape {weights.shape}, not {labels.shape}.")
        if self.class_weight == "balanced":
            totals = np.bincount(labels, np.abs(weights))
            weights = weights * (totals.mean() / np.where(totals > 0, totals, 1))[labels]
        elif self.class_weight is not None:
            by_class = compute_class_weight(self.class_weight, classes=classes, y=classes)
            weights = weights * by_class[labels]
        if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
            raise InputError("Weights must be finite, not negative, and not all zero.")
        return weights

    def _islands(self, random: Random) -> list[Island]:
        breeding = Breeding(
            self.population_size,
            self.crossover_rate,
            self.crossover_points,
            self.mutation_rate,
            self.tournament_size,
            self.elitism,
            self.refine,
        )
        return [
            Island(breeding, self._inits[number % len(self._inits)], random.getrandbits(64))
            for number in range(self.n_populations)
        ]

    def _inherit(self, archipelago: Archipelago, decoder: Decoder) -> None:
        """Start from the last populations or, since a file holds none, from the front."""
        populations = getattr(self, "populations_", None) or [self.front_trees_[::-1]]
        for number, island in enumerate(archipelago.islands):
            trees = [self.tree_] if number == 0 else []
            trees += populations[number % len(populations)]
            island.inherited = [decoder.encode(tree) for tree in trees[: self.population_size]][
                ::-1
            ]

    def _keep_results(self, archipelago: Archipelago, decoder: Decoder) -> None:
        best = archipelago.fittest()
        prunings: list[Individual] = []
        if self.refine:
            refiner = Refiner(archipelago.problem, archipelago.random)
            prunings = [
                refiner.evaluate(best.genome, n) for n in range(1, count_leaves(best.genome))
            ]
        self.tree_ = decoder.decode(best.genome, self.refine)
        self.front_trees_ = [
            decoder.decode(tree.genome, self.refine)
            for tree in archipelago.front([best, *prunings])
        ]
        self.logbook_ = archipelago.logbook()


def _leaf_cost(n_rows: int) -> float:
    return 0.5


def _generations(problem: Problem) -> int:
    return 30
