"""Change-point posteriors into an evolved tree."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, clone
from sklearn.utils.validation import check_is_fitted

from tefd_bayes._shared.archive import State
from tefd_bayes._shared.checks import check_choice, check_labelled
from tefd_bayes._shared.errors import InputError
from tefd_bayes.gptree import GPTreeClassifier
from tefd_bayes.pipelines.base import BasePipeline, configured, read_runs
from tefd_bayes.pipelines.changepoint_features import OF_CHANGE, OF_RUN, ChangepointFeatures

MAX_LEAVES = 40
PAPER_WINDOW = 24


def changepoint_tree(
    preset: str | None = None, random_state: int | None = None, **settings: Any
) -> "ChangepointTree":
    """Return a pipeline that names whole runs, by a tree over each sensor's change point.

    Parameters
    ----------
    preset : {None, "paper"}
        By default the tree has at most 40 leaves, and sees each sensor's change, mean, standard
        deviation and roughness. "paper" is "A New Fault Classification Approach Based on Decision
        Tree Induced by Genetic Programming": the peak onset probability in 24 rows, and its trees.
    random_state : int, optional
    **settings
        Any setting of `ChangepointFeatures` or `GPTreeClassifier`, such as ``model="fuzzy"``.

    Examples
    --------
    >>> runs = np.random.default_rng(0).normal(size=(12, 40, 2))
    >>> runs[:6, 20:, 0] += 5
    >>> runs[6:, 20:, 0] -= 5
    >>> pipeline = changepoint_tree(random_state=0).fit(runs[1:], ["up"] * 5 + ["down"] * 6)
    >>> pipeline.predict(runs[:1]).tolist()
    ['up']
    """
    check_choice("preset", preset, None, "paper")
    if preset is None:
        features, tree = (
            ChangepointFeatures(statistics=OF_CHANGE + OF_RUN),
            GPTreeClassifier(MAX_LEAVES),
        )
    else:
        features = ChangepointFeatures(preset="paper", statistics=("peak",), window=PAPER_WINDOW)
        tree = GPTreeClassifier.paper()
    return configured(ChangepointTree(features, tree), {"random_state": random_state} | settings)


class ChangepointTree(ClassifierMixin, BasePipeline):
    """`ChangepointFeatures`, then a `GPTreeClassifier`; `changepoint_tree` makes one.

    A run is one sample, so scikit-learn's cross-validation splits by run.

    Parameters
    ----------
    features : ChangepointFeatures
    tree : GPTreeClassifier

    Attributes
    ----------
    features_, tree_
        Their fitted copies.
    classes_ : ndarray
    n_leaves_ : int

    Examples
    --------
    >>> runs = [[0.0] * 10 + [step] * 10 for step in (1.0, 3.0, -1.0, -3.0)]
    >>> pipeline = ChangepointTree(ChangepointFeatures(), GPTreeClassifier(random_state=0))
    >>> pipeline.fit(runs, ["up", "up", "down", "down"]).n_leaves_
    2
    """

    def __init__(self, features: ChangepointFeatures, tree: GPTreeClassifier) -> None:
        self.features = features
        self.tree = tree

    def fit(self, runs: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Evolve a tree on the runs' features.

        Parameters
        ----------
        runs : list of tables, or an array of shape (runs, rows, sensors)
            Each holds at most one change. Lengths may differ.
        y : array of shape (runs,)
            A name for each run.
        sample_weight, groups : array of shape (runs,), optional
            As for `GPTreeClassifier.fit`. Give windows that were cut from one run one group.
        """
        tables = read_runs(runs)
        if not hasattr(y, "__len__") or len(y) != len(tables) or any(map(np.ndim, y)):
            raise InputError(f"Give one name for each of the {len(tables)} runs.")
        check_labelled(y)
        features = clone(self.features)
        self.tree_ = clone(self.tree).fit(features.fit_transform(tables), y, sample_weight, groups)
        self.features_ = features
        return self

    @property
    def classes_(self) -> np.ndarray:
        """The names that it has learned."""
        return self.tree_.classes_

    @property
    def n_leaves_(self) -> int:
        """The number of rules."""
        return self.tree_.n_leaves_

    def predict(self, runs: Any) -> np.ndarray:
        """Return a name for each run."""
        return self._fitted().tree_.predict(self.features_.transform(runs))

    def predict_proba(self, runs: Any) -> np.ndarray:
        """Return each run's probability of each of `classes_`."""
        return self._fitted().tree_.predict_proba(self.features_.transform(runs))

    def rules(self) -> str:
        """Return the tree as text, one rule for each leaf."""
        return self._fitted().tree_.rules()

    def explain(self, run: Any) -> str:
        """Return the tests that one run meets, with its values."""
        return self._fitted().tree_.explain(self.features_.transform([run]))

    def to_state(self) -> State:
        """Return both parts, as JSON values and arrays."""
        return {"tree": self._fitted().tree_.to_state(), "features": self.features_.to_state()}

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild a pipeline from the result of `to_state`."""
        features = ChangepointFeatures.from_state(state["features"])
        tree = GPTreeClassifier.from_state(state["tree"])
        if not np.array_equal(features.get_feature_names_out(), tree.feature_names_in_):
            raise InputError("The saved tree does not match the saved features.")
        self = cls(clone(features), clone(tree))
        self.features_, self.tree_ = features, tree
        return self

    def _fitted(self) -> Self:
        check_is_fitted(self, "tree_")
        return self
