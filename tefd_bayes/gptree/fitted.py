"""Everything that a fitted classifier can do: predict, explain, draw and be stored."""

import copy
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from deap import tools
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from tefd_bayes._shared.archive import State, read_archive, write_archive
from tefd_bayes._shared.errors import InputError
from tefd_bayes._shared.files import PathLike
from tefd_bayes.gptree.categories import number_categories
from tefd_bayes.gptree.export import to_graphviz, to_python, to_sql
from tefd_bayes.gptree.rules import describe_path, describe_row, describe_rules
from tefd_bayes.gptree.tree import Tree

ARCHIVE_KIND = "GPTreeClassifier"
TABLE_FORMAT: dict[str, Any] = {
    "dtype": [np.float64, np.float32],
    "order": "C",
    "ensure_all_finite": "allow-nan",
}


class FittedTreeClassifier(ClassifierMixin, BaseEstimator):
    """The half of `GPTreeClassifier` that does not depend on how its tree was found."""

    tree_: Tree
    classes_: np.ndarray
    front_trees_: list[Tree]
    logbook_: tools.Logbook
    stop_reason_: str

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    @property
    def _tree(self) -> Tree:
        check_is_fitted(self, "tree_")
        return self.tree_

    @property
    def _names(self) -> list[str]:
        if hasattr(self, "feature_names_in_"):
            return list(self.feature_names_in_)
        return [f"x{column}" for column in range(self.n_features_in_)]

    @property
    def n_leaves_(self) -> int:
        """The number of leaves, which is the number of rules."""
        return self._tree.n_leaves

    @property
    def depth_(self) -> int:
        """The most tests on a path."""
        return int(self._tree.node_depths.max())

    @property
    def used_features_(self) -> np.ndarray:
        """The positions of the columns that the tree tests, in ascending order."""
        return self._tree.used_features

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of the fall in Gini impurity."""
        return self._tree.importances()

    @property
    def front_(self) -> pd.Series:
        """The best training accuracy found for each number of leaves; see `with_leaves`."""
        check_is_fitted(self, "tree_")
        sizes = pd.Index([tree.n_leaves for tree in self.front_trees_], name="leaves")
        return pd.Series([tree.accuracy for tree in self.front_trees_], sizes, name="accuracy")

    def with_leaves(self, n_leaves: int) -> Self:
        """Return a copy that uses the most accurate tree found with at most `n_leaves` leaves."""
        check_is_fitted(self, "tree_")
        small_enough = [tree for tree in self.front_trees_ if tree.n_leaves <= n_leaves]
        if not small_enough:
            raise InputError(f"The smallest tree found has {self.front_.index[0]} leaves.")
        other = copy.copy(self)
        other.tree_ = small_enough[-1]
        return other

    def apply(self, X: Any) -> np.ndarray:
        """Return the leaf that each row reaches, numbered from 0 as in `rules`."""
        return self._tree.apply(self._read(X))

    def predict(self, X: Any) -> np.ndarray:
        """Return the class of each row."""
        labels = self._tree.label[self.apply(X)]
        return self.classes_[labels]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each row's class probabilities, in the order of `classes_`."""
        return self._tree.proba[self.apply(X)]

    def rules(self) -> str:
        """Return the tree as text, one rule for each leaf, in the columns' own names."""
        return describe_rules(self._tree, self._names, self.classes_)

    def leaf_rule(self, leaf: int) -> str:
        """Return the conditions that lead to a leaf, one for each column."""
        return describe_path(self._tree, self._tree.path(leaf), self._names)

    def explain(self, row: Any) -> str:
        """Return the path of one row, test by test.

        The row is a mapping or Series by column name, a vector, or a table of one row.
        """
        tree = self._tree
        if isinstance(row, Mapping | pd.Series):
            names = row.keys() if self._columns is None else self._columns
            if lacking := [name for name in names if name not in row]:
                raise InputError(f"The row lacks the column {lacking[0]!r}.")
            row = [row[name] for name in names]
        if np.ndim(row) == 1:
            if len(row) != tree.n_features:
                raise InputError(f"The row needs {tree.n_features} values, not {len(row)}.")
            row = pd.DataFrame([row], columns=self._columns)
        values = self._read(row)
        if len(values) != 1:
            raise InputError(f"explain takes one row, not {len(values)}.")
        return describe_row(tree, values[0], self._names, self.classes_)

    def _read(self, X: Any) -> np.ndarray:
        table = number_categories(X, self._tree.categories, self._columns)
        return validate_data(self, table, reset=False, **TABLE_FORMAT)

    @property
    def _columns(self) -> np.ndarray | None:
        return getattr(self, "feature_names_in_", None)

    def to_graphviz(self) -> str:
        """Return the tree in Graphviz's DOT language."""
        return to_graphviz(self._tree, self._names, self.classes_)

    def to_python(self, name: str = "predict") -> str:
        """Return the source of a function that classifies one row, and imports nothing.

        The row is a mapping by column name or, if the columns had no names, a sequence.
        """
        tree = self._tree
        keys = range(tree.n_features) if self._columns is None else self._names
        return to_python(tree, keys, self.classes_, name)

    def to_sql(self) -> str:
        """Return a standard SQL ``CASE`` expression for the class; a missing value is NULL."""
        return to_sql(self._tree, self._names, self.classes_)

    def plot_tree(self, ax: Any = None) -> Any:
        """Draw the tree, and return the matplotlib axes."""
        from tefd_bayes.gptree.plots import plot_tree

        return plot_tree(self._tree, self._names, self.classes_, ax)

    def plot_fitness(self, ax: Any = None) -> Any:
        """Plot each population's best and mean fitness, and return the matplotlib axes."""
        from tefd_bayes.gptree.plots import plot_fitness

        check_is_fitted(self, "tree_")
        return plot_fitness(self.logbook_, ax)

    def to_state(self) -> State:
        """Return the settings, the trees and the log, as JSON values and arrays."""
        tree, settings = self._tree, self.get_params()
        if isinstance(settings["class_weight"], dict):  # JSON would turn its keys into text
            settings["class_weight"] = list(settings["class_weight"].items())
        if isinstance(settings["random_state"], np.random.RandomState | np.random.Generator):
            settings["random_state"] = None
        settings |= {name: None for name, value in settings.items() if callable(value)}
        is_object = self.classes_.dtype == object
        return {
            "settings": settings,
            "classes": self.classes_.tolist() if is_object else self.classes_,
            "columns": None if self._columns is None else self._names,
            "tree": tree.to_state(),
            "front": [other.to_state() for other in self.front_trees_],
            "log": {key: np.array(self.logbook_.select(key)) for key in self.logbook_.header},
            "stop_reason": self.stop_reason_,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild a classifier from the result of `to_state`."""
        settings = dict(state["settings"])
        if isinstance(settings["class_weight"], list):
            settings["class_weight"] = dict(settings["class_weight"])
        self = cls(**settings)
        classes = state["classes"]
        self.classes_ = np.array(classes, dtype=object) if isinstance(classes, list) else classes
        self.tree_ = Tree.from_state(state["tree"])
        self.front_trees_ = [Tree.from_state(tree) for tree in state["front"]]
        self.n_features_in_ = self.tree_.n_features
        if state["columns"] is not None:
            self.feature_names_in_ = np.array(state["columns"], dtype=object)
        for tree in (self.tree_, *self.front_trees_):
            if tree.proba.shape[1:] != self.classes_.shape or tree.n_features != len(self._names):
                raise InputError("The saved trees do not match the saved classes and columns.")
        self.logbook_ = tools.Logbook()
        self.logbook_.header = tuple(state["log"])
        for values in zip(*(column.tolist() for column in state["log"].values()), strict=True):
            self.logbook_.record(**dict(zip(state["log"], values, strict=True)))
        self.stop_reason_ = state["stop_reason"]
        return self

    def save(self, path: PathLike) -> None:
        """Write the classifier to a file of JSON and arrays, without a user's functions."""
        write_archive(path, ARCHIVE_KIND, self.to_state())

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a file that `save` wrote."""
        return read_archive(path, {ARCHIVE_KIND: cls.from_state})
