"""One face for the three kinds of classifier that can name a fault.

Sizes vary by factors, so each classifier learns the inverse hyperbolic sine of the features.
"""

from typing import Any, Protocol, Self

import numpy as np
import pandas as pd

from tefd_bayes._shared.archive import State
from tefd_bayes._shared.errors import InputError

MAX_LEAVES = 64
MAX_FUZZY_SENSORS = 300  # a fuzzy rule holds a covariance over three features for each

_ROWS_FOR_A_LEAF = 25  # examples that a leaf must put right to earn its place
_GENERATIONS = 20  # longer runs fit the accidents of the training runs
_FUZZY_RULES = 4  # for each fault


class Classifier(Protocol):
    """What the monitor asks of a classifier."""

    estimator: Any

    def assess(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's probabilities, in the order of ``classes_``, and its rule's number."""

    def rules(self) -> list[str]:
        """Return the rules, by number."""


class TreeClassifier:
    """One small tree, evolved by genetic programming."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    @classmethod
    def fit(
        cls, features: pd.DataFrame, names: np.ndarray, weights: np.ndarray, **settings: Any
    ) -> Self:
        """Evolve a tree, and put its thresholds back into the features' own units."""
        from tefd_bayes.gptree import GPTreeClassifier
        from tefd_bayes.gptree.tree import Tree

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
        return cls(tree.set_params(n_jobs=None, verbose=False))

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild from the estimator's state."""
        from tefd_bayes.gptree import GPTreeClassifier

        return cls(GPTreeClassifier.from_state(state))

    def assess(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's probabilities and leaf."""
        leaves = self.estimator.tree_.apply(features)
        return self.estimator.tree_.proba[leaves], leaves

    def rules(self) -> list[str]:
        """Return a rule for each leaf."""
        tree = self.estimator
        return [
            f"IF {tree.leaf_rule(leaf, conjunction='AND')} THEN {tree.classes_[label]}"
            for leaf, label in enumerate(tree.tree_.label)
        ]


class FuzzyClassifier:
    """Evolving fuzzy rules, which can learn a fault without the data of the others."""

    def __init__(self, estimator: Any = None) -> None:
        from tefd_bayes.efs import EvolvingFuzzyClassifier

        self.estimator = estimator or EvolvingFuzzyClassifier(max_rules=_FUZZY_RULES)

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild from the estimator's state."""
        from tefd_bayes.efs import EvolvingFuzzyClassifier

        return cls(EvolvingFuzzyClassifier.from_state(state))

    def learn(self, features: pd.DataFrame, name: str) -> None:
        """Add examples of one fault."""
        self.estimator.partial_fit(np.arcsinh(features), [name] * len(features))

    def assess(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's probabilities and most active rule, from the leading features."""
        assessment = self.estimator.assess(np.arcsinh(features[:, : self.estimator.n_features_in_]))
        return assessment.probabilities, assessment.rule

    def rules(self) -> list[str]:
        """Return the rules in words, with "typical" meaning normal operation."""
        names = self.estimator.feature_names_in_
        usual = np.arcsinh([float(name.endswith(" surprise")) for name in names])
        return [rule.text for rule in self.estimator.rules(reference=(usual, 0.5))]


class OtherClassifier:
    """Any scikit-learn classifier. It has no rules to show, and cannot be saved as data."""

    def __init__(
        self, estimator: Any, features: pd.DataFrame, names: np.ndarray, weights: np.ndarray
    ) -> None:
        from sklearn.base import clone
        from sklearn.utils.validation import has_fit_parameter

        self.estimator = clone(estimator)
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

    def rules(self) -> list[str]:
        """Return who names each class."""
        return [f"{type(self.estimator).__name__} says {name}" for name in self.estimator.classes_]


def check_kind(kind: Any, n_sensors: int) -> None:
    """Refuse a `classifier` setting that does not exist, or that cannot take so many sensors."""
    if not (hasattr(kind, "fit") or kind in ("tree", "fuzzy")):
        raise InputError(f"classifier must be 'tree', 'fuzzy' or a scikit-learn one, not {kind!r}.")
    if kind == "fuzzy" and n_sensors > MAX_FUZZY_SENSORS:
        raise InputError(
            f"The fuzzy classifier takes at most {MAX_FUZZY_SENSORS} sensors, and there are "
            f"{n_sensors:,}. Use the tree, or one monitor for each unit of the plant."
        )
