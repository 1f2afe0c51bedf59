"""One face for the three kinds of classifier that can name a fault."""

from typing import Any, Protocol

import numpy as np
import pandas as pd

from tefd_bayes._shared.archive import State
from tefd_bayes._shared.errors import InputError

MAX_LEAVES = 64
TUNE = dict(log=True, tree={}, fuzzy={})


class Classifier(Protocol):
    """What the monitor asks of a classifier."""

    estimator: Any

    def assess(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's probabilities, in the order of ``classes_``, and its rule's number."""

    def rules(self) -> list[str]:
        """Return the rules, by number."""

    def to_state(self) -> State:
        """Return the fitted estimator as JSON values and arrays."""


class TreeClassifier:
    """One small tree, evolved by genetic programming."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    @classmethod
    def fit(
        cls, features: pd.DataFrame, names: np.ndarray, weights: np.ndarray, **settings: Any
    ) -> "TreeClassifier":
        """Evolve a tree whose thresholds are in the features' own units."""
        from tefd_bayes.gptree import GPTreeClassifier
        from tefd_bayes.gptree.tree import Tree

        # Sizes vary by factors, so the middle of a gap is found on a logarithmic scale.
        tree = GPTreeClassifier(MAX_LEAVES, **settings, **TUNE["tree"])
        tree.fit(np.arcsinh(features), names, sample_weight=weights)

        def in_own_units(fitted: Tree) -> Tree:
            thresholds = [float(f"{value:.3g}") for value in np.sinh(fitted.threshold)]
            return Tree.from_state(fitted.to_state() | {"threshold": thresholds})

        tree.tree_ = in_own_units(tree.tree_)
        tree.front_trees_ = [in_own_units(other) for other in tree.front_trees_]
        return cls(tree)

    @classmethod
    def from_state(cls, state: State) -> "TreeClassifier":
        """Rebuild from `to_state`."""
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
            f"IF {tree.leaf_rule(leaf).replace(' and ', ' and ')} THEN {tree.classes_[label]}"
            for leaf, label in enumerate(tree.tree_.label)
        ]

    def to_state(self) -> State:
        """Return the tree as JSON values and arrays."""
        return self.estimator.to_state()


class FuzzyClassifier:
    """Evolving fuzzy rules, which can learn a fault without the data of the others."""

    def __init__(self, estimator: Any = None) -> None:
        from tefd_bayes.efs import EvolvingFuzzyClassifier

        self.estimator = estimator or EvolvingFuzzyClassifier(**TUNE["fuzzy"])

    @classmethod
    def from_state(cls, state: State) -> "FuzzyClassifier":
        """Rebuild from `to_state`."""
        from tefd_bayes.efs import EvolvingFuzzyClassifier

        return cls(EvolvingFuzzyClassifier.from_state(state))

    def learn(self, features: pd.DataFrame, name: str) -> None:
        """Add examples of one fault."""
        self._columns = list(features.columns)
        width = features.shape[1] // 7
        self.estimator.partial_fit(
            np.arcsinh(features.iloc[:, : 3 * width]), [name] * len(features)
        )

    def assess(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's probabilities and most active rule."""
        width = features.shape[1] // 7
        assessment = self.estimator.assess(np.arcsinh(features[:, : 3 * width]))
        return assessment.probabilities, assessment.rule

    def rules(self) -> list[str]:
        """Return the rules in words."""
        return [rule.text for rule in self.estimator.rules()]

    def to_state(self) -> State:
        """Return the rules as JSON values and arrays."""
        return self.estimator.to_state()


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
        self.estimator.fit(np.arcsinh(features.to_numpy()), names, **extra)

    def assess(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's probabilities, and the number of its most probable class."""
        if hasattr(self.estimator, "predict_proba"):
            probabilities = self.estimator.predict_proba(np.arcsinh(features))
        else:
            probabilities = (
                self.estimator.predict(np.arcsinh(features))[:, None] == self.estimator.classes_
            )
        return probabilities.astype(np.float64, order="C"), probabilities.argmax(axis=1)

    def rules(self) -> list[str]:
        """Return who names each class."""
        return [f"{type(self.estimator).__name__} says {name}" for name in self.estimator.classes_]

    def to_state(self) -> State:
        """Refuse, since only pickle could store an arbitrary object."""
        raise InputError(
            f"A monitor with a {type(self.estimator).__name__} cannot be saved, because model "
            "files hold data only. Use classifier='tree' or 'fuzzy'."
        )
