"""The scikit-learn classifier."""

import copy
import math
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from random import Random
from typing import Any, NamedTuple, Self

import numpy as np
from deap import base
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from tefd_bayes._shared.checks import (
    check_choice,
    check_count,
    check_labelled,
    check_number,
)
from tefd_bayes._shared.errors import InputError
from tefd_bayes.gptree.binning import BinnedTable, encode
from tefd_bayes.gptree.categories import find_categories, number_categories
from tefd_bayes.gptree.decoding import Decoder, thresholds_of
from tefd_bayes.gptree.evolution import Archipelago, Schedule
from tefd_bayes.gptree.fitted import TABLE_FORMAT, FittedTreeClassifier
from tefd_bayes.gptree.individual import Individual, Problem
from tefd_bayes.gptree.island import Breeding, Island
from tefd_bayes.gptree.margins import widen_margins
from tefd_bayes.gptree.planning import choose_size, generations_for, pilot_tree, with_fitness
from tefd_bayes.gptree.refinement import Refiner
from tefd_bayes.gptree.tree import Tree
from tefd_bayes.gptree.weighting import deal_folds, weigh_rows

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
_PARALLEL_CELLS = 200_000  # on a smaller table, threads spend their time waiting for the GIL


class Generation(NamedTuple):
    """What a `callback` is told: the populations, and the fittest tree so far with its fitness."""

    number: int
    populations: list[list[Individual]]
    tree: Tree
    fitness: float


class GPTreeClassifier(FittedTreeClassifier):
    """A small decision tree, found by genetic programming in several populations.

    By default the search starts from greedy trees, and refits every subtree that crossover or
    mutation touches. `paper` gives the algorithm of "A New Fault Classification Approach Based
    on Decision Tree Induced by Genetic Programming" as published.

    Parameters
    ----------
    max_leaves : int or None, default=None
        The most leaves, or rules. A leaf names one class, so allow at least one for each.
    max_depth : int or None, default=None
        The most tests on a path.
    n_populations : int, default=2
        Populations, which evolve apart between exchanges.
    population_size : int, default=5
        Trees in each population.
    n_generations : int or "auto", default="auto"
        "auto" takes from 5 to 300, fewer where a generation is more work.
    crossover_rate : float, default=0.5
        The probability that a pair of parents exchanges subtrees.
    crossover_points : int, default=1
        How many subtrees they exchange.
    mutation_rate : float, default=0.6
        The probability that a child mutates.
    exchange_rate : float, default=0.05
        The probability, after a generation, that each population sends a tree to the next.
    exchange : {"best", "random"}, default="best"
        Which tree it sends.
    tournament_size : int, default=2
        Trees that compete to become each parent.
    elitism : bool, default=True
        Whether a generation's best tree replaces the worst of the next.
    init : {"greedy", "partition", "random"} or a list of them, default="greedy"
        How first trees grow: by impurity, with noise; at random from the rows that reach each
        node; or at random from all rows. Populations take the entries of a list in turn.
    refine : bool, default=True
        Label leaves, refit tests, prune and place thresholds from the data. If False, the
        operators are blind, and need far larger populations and more generations.
    brier_weight : float, default=0.2
        The share of fitness that is one minus the Brier score; the rest is accuracy.
    leaf_penalty : float or "auto", default="auto"
        The fitness that a leaf costs: with 0.01, it must win about 1% of the rows. "auto"
        takes what does best on held-out rows.
    fitness : callable, optional
        Maps a confusion matrix to the number to maximise, in place of accuracy and Brier score.
        Rows are true classes and columns named ones, as in ``classes_``, and it sums to 1.
    toolbox : callable, optional
        Is given each population's ``deap.base.Toolbox``, to register or decorate operators.
    callback : callable, optional
        Is given a `Generation` after each one. Returning True stops the evolution.
    max_bins : int or None, default=255
        Thresholds searched for each column. None searches every value.
    class_weight : dict, "balanced" or None, default=None
        A weight for each class. "balanced" gives each the same total.
    max_time : float or None, default=None
        Seconds after which the evolution stops. The result then depends on the machine.
    n_iter_no_change : int or None, default=50
        Stop after this many generations without a fitter tree.
    warm_start : bool, default=False
        Go on from the trees of the last fit. Rows may differ; columns and classes may not.
    n_jobs : int or None, default=None
        Populations to run at once, on a table large enough to gain. It never changes the tree.
    verbose : bool, default=False
        Show progress on standard error.
    random_state : int, RandomState, Generator or None, default=None
        The seed.

    Attributes
    ----------
    tree_ : Tree
    classes_ : ndarray
    n_leaves_, depth_ : int
    used_features_, feature_importances_ : ndarray
    front_ : pandas.Series
        Training accuracy against the number of leaves; `with_leaves` picks from it.
    front_trees_ : list of Tree
    logbook_ : deap.tools.Logbook
        A record for each generation of each population.
    stop_reason_ : {"n_generations", "n_iter_no_change", "max_time", "callback", "interrupt"}

    Examples
    --------
    >>> import pandas as pd
    >>> pump = pd.DataFrame({"flow": [9, 8, 9, 2, 3, 8], "heat": [40, 42, 41, 41, 40, 70]})
    >>> state = ["fine", "fine", "fine", "leak", "leak", "worn"]
    >>> model = GPTreeClassifier(max_leaves=3, random_state=0).fit(pump, state)
    >>> model.predict(pd.DataFrame({"flow": [1, 9], "heat": [41, 75]})).tolist()
    ['leak', 'worn']
    >>> model.n_leaves_
    3
    """

    def __init__(
        self,
        max_leaves: int | None = None,
        *,
        max_depth: int | None = None,
        n_populations: int = 2,
        population_size: int = 5,
        n_generations: int | str = "auto",
        crossover_rate: float = 0.5,
        crossover_points: int = 1,
        mutation_rate: float = 0.6,
        exchange_rate: float = 0.05,
        exchange: str = "best",
        tournament_size: int = 2,
        elitism: bool = True,
        init: str | Sequence[str] = "greedy",
        refine: bool = True,
        brier_weight: float = 0.2,
        leaf_penalty: float | str = "auto",
        fitness: Callable[[np.ndarray], float] | None = None,
        toolbox: Callable[[base.Toolbox], None] | None = None,
        callback: Callable[[Generation], bool | None] | None = None,
        max_bins: int | None = 255,
        class_weight: dict[Any, float] | str | None = None,
        max_time: float | None = None,
        n_iter_no_change: int | None = 50,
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
        self.fitness = fitness
        self.toolbox = toolbox
        self.callback = callback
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

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Evolve a tree. Ctrl-C stops the evolution and keeps the best tree so far.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)
            Numbers, text or categories, with NaN or None for a missing value.
        y : array of shape (n_rows,)
            The class of each row.
        sample_weight : array of shape (n_rows,), optional
            How much each row counts, relative to the others. Whole numbers count as repeats.
        groups : array of shape (n_rows,), optional
            Each row's run or batch. A group's rows are held out together to choose the size.
        """
        self._check_settings()
        deadline = time.monotonic() + (math.inf if self.max_time is None else self.max_time)
        is_warm = self.warm_start and hasattr(self, "tree_")
        check_labelled(y)
        categories = self.tree_.categories if is_warm else find_categories(X, sample_weight)
        table = number_categories(X, categories, self._columns if is_warm else None)
        # A copy takes the new columns, so that refused input leaves the old model whole.
        X, y = validate_data(copy.copy(self), table, y, reset=not is_warm, **TABLE_FORMAT)
        categories = categories or [None] * X.shape[1]
        check_classification_targets(y)
        classes, labels = np.unique(y, return_inverse=True)
        if is_warm and not np.array_equal(classes, self.classes_):
            raise InputError("A warm start needs the same classes as the fit before it.")
        weights, repeats = weigh_rows(sample_weight, self.class_weight, classes, labels)
        if groups is not None and np.shape(groups) != labels.shape:
            raise InputError(f"groups has shape {np.shape(groups)}, not {labels.shape}.")
        if not (kept := weights > 0).all():
            X, labels, weights, repeats = X[kept], labels[kept], weights[kept], repeats[kept]
            groups = None if groups is None else np.asarray(groups)[kept]

        sample, tops, places = encode(
            X, labels, weights, len(classes), self.max_bins, categories, self.n_jobs
        )
        decoder = Decoder(X, labels, weights, sample, tops, categories)
        folds = partial(deal_folds, sample, places, repeats, groups)
        problem, n_generations, quick_trees = self._plan(sample, folds, deadline)
        random = Random(self._seed())
        archipelago = Archipelago(problem, self._islands(random), random)
        if is_warm:
            self._inherit(archipelago, decoder)
        elif self._inits[0] == "greedy" and self.toolbox is None:
            archipelago.islands[0].inherited += quick_trees
        archipelago.islands[0].found(problem)
        schedule = Schedule(
            n_generations,
            self.exchange_rate,
            self.exchange,
            self.n_iter_no_change,
            deadline,
            partial(self._report, archipelago, decoder) if self.callback else None,
        )
        n_jobs = self.n_jobs if sample.codes.size >= _PARALLEL_CELLS else 1
        self.stop_reason_ = archipelago.evolve(schedule, n_jobs, bool(self.verbose))
        validate_data(self, table, reset=not is_warm, skip_check_array=True)
        self.classes_ = classes
        self._keep_results(archipelago, decoder)
        if self.stop_reason_ == "interrupt":
            warnings.warn("Interrupted: keeping the best tree so far.", stacklevel=2)
        return self

    def _check_settings(self) -> None:
        for name in ("n_populations", "population_size", "crossover_points", "tournament_size"):
            check_count(name, getattr(self, name), 1)
        for name in ("crossover_rate", "mutation_rate", "exchange_rate", "brier_weight"):
            check_number(name, getattr(self, name), 0, 1)
        for name in ("elitism", "refine", "warm_start"):
            check_choice(name, getattr(self, name), False, True)
        check_count("max_leaves", self.max_leaves, 1, math.inf, None)
        check_count("max_depth", self.max_depth, 0, math.inf, None)
        check_count("n_generations", self.n_generations, 0, math.inf, "auto")
        check_count("max_bins", self.max_bins, 2, math.inf, None)
        check_count("n_iter_no_change", self.n_iter_no_change, 1, math.inf, None)
        check_number("leaf_penalty", self.leaf_penalty, 0, 1, "auto")
        check_number("max_time", self.max_time, 0, math.inf, None)
        check_choice("exchange", self.exchange, "best", "random")
        for name in ("fitness", "toolbox", "callback"):
            if not callable(hook := getattr(self, name)) and hook is not None:
                raise InputError(f"{name} must be a function or None, not {hook!r}")
        for init in self._inits or [self.init]:
            check_choice("init", init, "greedy", "partition", "random")

    @property
    def _inits(self) -> list[Any]:
        return list(self.init) if isinstance(self.init, list | tuple) else [self.init]

    def _seed(self) -> int | None:
        if self.random_state is None:  # check_random_state would draw from NumPy's global one
            return None
        is_generator = isinstance(self.random_state, np.random.Generator)
        source: Any = self.random_state if is_generator else check_random_state(self.random_state)
        return int.from_bytes(source.bytes(8))

    def _plan(
        self, sample: BinnedTable, folds: Callable[[], list[np.ndarray]], deadline: float
    ) -> tuple[Problem, int, list[np.ndarray]]:
        """Settle each "auto": return the problem, the generations, and a tree found on the way."""
        max_leaves = int(self.max_leaves or (len(sample.labels) if self.refine else 2**30))
        max_depth = max_leaves if self.max_depth is None else int(self.max_depth)
        problem = Problem(sample, max_leaves, max_depth, float(self.brier_weight))
        if self.fitness is not None:
            problem = with_fitness(problem, self.fitness)
        if self.leaf_penalty == "auto":
            halfway = (time.monotonic() + deadline) / 2
            problem, found = choose_size(problem, folds(), halfway)
        else:
            problem, found = (
                replace(problem, leaf_cost=float(self.leaf_penalty) * problem.total),
                [],
            )
        if self.n_generations == "auto":
            return problem, generations_for(pilot_tree(problem), problem), found
        return problem, int(self.n_generations), found

    def _report(self, archipelago: Archipelago, decoder: Decoder, number: int) -> bool:
        best = archipelago.fittest()
        populations = [island.ranked() for island in archipelago.islands]
        state = Generation(number, populations, decoder.decode(best.genome, False), best.merit)
        return bool(self.callback and self.callback(state))

    def _islands(self, random: Random) -> list[Island]:
        breeding = Breeding(
            self.population_size,
            self.crossover_rate,
            self.crossover_points,
            self.mutation_rate,
            self.tournament_size,
            self.elitism,
            self.refine,
            self.toolbox,
        )
        return [
            Island(breeding, self._inits[number % len(self._inits)], random.getrandbits(64))
            for number in range(self.n_populations)
        ]

    def _inherit(self, archipelago: Archipelago, decoder: Decoder) -> None:
        """Start from the last populations or, since a file holds none, from the front."""
        problem = archipelago.problem
        refiner = Refiner(problem, archipelago.random)
        for number, island in enumerate(archipelago.islands):
            genomes = [decoder.recode(self.tree_)] if number == 0 else []
            if hasattr(self, "_survivors"):
                tops, populations = self._survivors
                survivors = populations[number % len(populations)]
                genomes += [decoder.recut(old, thresholds_of(old, tops)) for old in survivors]
            else:
                genomes += map(decoder.recode, self.front_trees_[::-1])
            for genome in reversed(genomes[: self.population_size]):
                fits = problem.allows(genome)
                island.inherited.append(genome if fits else refiner.evaluate(genome).genome)

    def _keep_results(self, archipelago: Archipelago, decoder: Decoder) -> None:
        best = archipelago.fittest()
        smaller: list[Individual] = []
        # Moving tests into gaps keeps what a tree gets right, but not what else a user rewards.
        is_ours = self.fitness is None and self.toolbox is None
        if self.refine:
            refiner = Refiner(archipelago.problem, archipelago.random)
            if is_ours:
                best = refiner.evaluate(widen_margins(best.genome, decoder.sample, decoder.tops))
            smaller = refiner.smaller_trees(best.genome)
        self.tree_ = decoder.decode(best.genome, centre=self.refine and is_ours)
        front = archipelago.front([best, *smaller])
        self.front_trees_ = []
        for tree in (
            decoder.decode(member.genome, centre=self.refine and is_ours) for member in front
        ):
            if not self.front_trees_ or tree.accuracy > self.front_trees_[-1].accuracy:
                self.front_trees_.append(tree)  # exact thresholds can change the order
        populations = [[tree.genome for tree in island.ranked()] for island in archipelago.islands]
        self._survivors: tuple[list[np.ndarray], list[list[np.ndarray]]] = decoder.tops, populations
        self.logbook_ = archipelago.logbook()
