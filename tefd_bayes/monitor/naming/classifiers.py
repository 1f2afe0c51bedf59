"""One face for the three kinds of classifier that can name a fault.

Sizes vary by factors, so each classifier learns the inverse hyperbolic sine of the features.
"""

from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd

from tefd_bayes._shared.archive import State
from tefd_bayes._shared.errors import InputError
from tefd_bayes.gptree.tree import Tree
from tefd_bayes.monitor.naming.rules import Wording

MAX_LEAVES = 64
MAX_FUZZY_SENSORS = 300  # a fuzzy rule holds a covariance over a few features for each

_ROWS_FOR_A_LEAF = 15  # examples that a leaf must put right to earn its place
_GENERATIONS = 20  # longer runs fit the accidents of the training runs
_FUZZY_RULES = 4  # for each fault


class Classifier(Protocol):
    """What the monitor asks of a classifier."""

    kind: str

    @property
    def estimator(self) -> Any:
        """The fitted scikit-learn estimator."""

    @property
    def faults(self) -> list[str]:
        """Its classes."""

    def to_state(self) -> State:
        """Return the estimator as JSON values and arrays."""

    def assess(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's probabilities, in the order of `faults`, and its rule's number."""

    def rules(self, wording: Wording, features: list[str]) -> list[str]:
        """Return the rules, by number, given the features of each sensor that it takes."""


class TreeClassifier:
    """One small tree, evolved by genetic programming.

    It works from the estimator's state, so that diagnosing does not wait for scikit-learn to load.
    """

    kind = "tree"

    def __init__(self, state: State) -> None:
        self._state, self._tree = state, Tree.from_state(state["tree"])
        self.faults = [str(name) for name in state["classes"]]
        if self._tree.proba.shape[1] != len(self.faults):
            raise ValueError("the tree does not fit its classes")

    @cached_property
    def estimator(self) -> Any:
        """The `GPTreeClassifier`."""
        from tefd_bayes.gptree import GPTreeClassifier

        return GPTreeClassifier.from_state(self._state)

    @classmethod
    def fit(
        cls, features: pd.DataFrame, names: np.ndarray, weights: np.ndarray, **settings: Any
    ) -> Self:
        """Evolve a tree, and put its thresholds back into the features' own units."""
        from tefd_bayes.gptree import GPTreeClassifier

        def in_own_units(fitted: Tree) -> Tree:
            thresholds = [float(f"{value:.3g}") for value in np.sinh(fitted.threshold)]
            return Tree.from_state(fitted.to_state() | {"threshold": thresholds})

        penalty = _ROWS_FOR_A_LEAF / len(features)
        tree = GPTreeClassifier(
            MAX_LEAVES, n_generations=_GENERATIONS, leaf_penalty=penalty, **settings
        ).fit(np.arcsinh(features), names, sample_weight=weights)
        if tree.stop_reason_ == "interrupt":  # a half-evolved tree must not pass for a model
            raise KeyboardInterrupt
        tree.tree_ = in_own_units(tree.tree_)
        tree.front_trees_ = [in_own_units(other) for other in tree.front_trees_]
        return cls(tree.set_params(n_jobs=None, verbose=False).to_state())

    def assess(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's probabilities and leaf."""
        leaves = self._tree.apply(features)
        return self._tree.proba.take(leaves, axis=0), leaves

    def rules(self, wording: Wording, features: list[str]) -> list[str]:
        """Return a rule for each leaf."""
        return wording.rules(self._tree, features, self.faults)

    def to_state(self) -> State:
        """Return the estimator's state."""
        return self._state


class _Estimator:
    estimator: Any

    @property
    def faults(self) -> list[str]:
        """The classes."""
        return [str(name) for name in self.estimator.classes_]


class FuzzyClassifier(_Estimator):
    """Evolving fuzzy rules, which can learn a fault without the data of the others."""

    kind = "fuzzy"

    def __init__(self, state: State | None = None) -> None:
        from tefd_bayes.efs import EvolvingFuzzyClassifier as Fuzzy

        # Faults are taught one after another, which is neither drift nor a sign of their frequency.
        new = Fuzzy(max_rules=_FUZZY_RULES, detect_drift=False, balanced=True)
        self.estimator = Fuzzy.from_state(state) if state else new

    def to_state(self) -> State:
        """Return the estimator's state."""
        return self.estimator.to_state()

    def learn(self, features: pd.DataFrame, name: str) -> None:
        """Add examples of one fault."""
        self.estimator.partial_fit(np.arcsinh(features), [name] * len(features))

    def assess(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's probabilities and most active rule."""
        assessment = self.estimator.assess(np.arcsinh(features))
        return assessment.probabilities, assessment.rule

    def rules(self, wording: Wording, features: list[str]) -> list[str]:
        """Return the rules in words, with "typical" meaning normal operation."""
        names = self.estimator.feature_names_in_
        usual = np.arcsinh([float(name.endswith(" surprise")) for name in names])
        return [rule.text for rule in self.estimator.rules(reference=(usual, 0.5))]


class OtherClassifier(_Estimator):
    """Any scikit-learn classifier. It has no rules to show, and cannot be saved as data."""

    def __init__(
        self,
        estimator: Any,
        features: pd.DataFrame,
        names: np.ndarray,
        weights: np.ndarray,
        seed: int,
    ) -> None:
        from sklearn.base import clone
        from sklearn.utils.validation import has_fit_parameter

        self.estimator, self.kind = clone(estimator), type(estimator).__name__
        unseeded = [
            name
            for name, value in self.estimator.get_params().items()
            if name.endswith("random_state") and value is None
        ]
        self.estimator.set_params(**dict.fromkeys(unseeded, seed))
        takes_weights = has_fit_parameter(self.estimator, "sample_weight")
        extra = {"sample_weight": weights} if takes_weights else {}
        if len(set(names)) == 1:  # most classifiers refuse a single class
            from sklearn.dummy import DummyClassifier

            self.estimator, extra = DummyClassifier(), {}
        self.estimator.fit(np.arcsinh(features.to_numpy()), names, **extra)

    def assess(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's probabilities, and the number of its most probable class."""
        estimator, rows = self.estimator, np.arcsinh(features)
        if hasattr(estimator, "predict_proba"):
            probabilities = estimator.predict_proba(rows)
        else:
            probabilities = estimator.predict(rows)[:, None] == estimator.classes_
        return probabilities.astype(np.float64, order="C"), probabilities.argmax(axis=1)

    def rules(self, wording: Wording, features: list[str]) -> list[str]:
        """Return who names each class."""
        return [f"{self.kind} says {name}" for name in self.estimator.classes_]

    def to_state(self) -> State:
        """Refuse, since model files hold data only."""
        raise InputError(
            f"A monitor with a {self.kind} cannot be saved, because model "
            "files hold data only. Use classifier='tree' or 'fuzzy'."
        )


def check_kind(kind: Any, n_sensors: int) -> None:
    """Refuse a `classifier` setting that does not exist, or that cannot take so many sensors."""
    if not (hasattr(kind, "fit") or kind in ("tree", "fuzzy")):
        raise InputError(f"classifier must be 'tree', 'fuzzy' or a scikit-learn one, not {kind!r}.")
    if kind == "fuzzy" and n_sensors > MAX_FUZZY_SENSORS:
        raise InputError(
            f"The fuzzy classifier takes at most {MAX_FUZZY_SENSORS} sensors, and there are "
            f"{n_sensors:,}. Use the tree, or one monitor for each unit of the plant."
        )
