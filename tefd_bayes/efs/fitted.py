"""Everything that learned rules can do: answer, and describe themselves."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from tefd_bayes._shared.checks import plain_table
from tefd_bayes._shared.errors import InputError
from tefd_bayes._shared.names import UNKNOWN
from tefd_bayes.efs import decisions, inputs
from tefd_bayes.efs.decisions import Assessment
from tefd_bayes.efs.inputs import Row
from tefd_bayes.efs.learner import Learner
from tefd_bayes.efs.rulebase import RuleBase
from tefd_bayes.efs.rules import RuleSet, describe_history, describe_rules
from tefd_bayes.efs.system import FuzzySystem, export_system

TABLE_FORMAT: dict[str, Any] = {"dtype": float, "ensure_all_finite": "allow-nan"}


class FittedFuzzyClassifier(ClassifierMixin, BaseEstimator):
    """The half of `EvolvingFuzzyClassifier` that does not depend on how its rules were learned."""

    max_novelty: float | None
    threshold: float | None
    persistence: int
    normal_label: Any
    classes_: np.ndarray
    n_features_in_: int
    _learner: Learner
    _keys: list[Any] | None
    _known_keys: set[Any]  # empty unless a new key is a new feature
    _groups: dict[Any, int]  # by label, in order of appearance
    _columns: np.ndarray  # each group's place in `classes_`
    _streaks: np.ndarray

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return each row's class. With `persistence`, each call is a fresh run in time order."""
        return self._answer(self._read(X), np.zeros(len(self.classes_), dtype=int))

    def predict_one(self, x: Row) -> Any:
        """Return the class of a stream's next row, or None if nothing has been learned."""
        if not self.__sklearn_is_fitted__():
            return None
        return self._answer(self._read_one(x), self._streaks).item()

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return each row's probability of each class, given that it is of a known one."""
        return self.assess(self._read(X)).probabilities

    def predict_proba_one(self, x: Row) -> dict[Any, float]:
        """Return one row's probability of each class; empty if nothing has been learned."""
        if not self.__sklearn_is_fitted__():
            return {}
        found = self.assess(self._read_one(x))
        return dict(zip(self.classes_.tolist(), found.probabilities[0].tolist(), strict=True))

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy; "unknown" is wrong unless it is the row's label."""
        if self.max_novelty is None:
            return super().score(X, y, sample_weight)
        # scikit-learn's metrics refuse "unknown" among numbers.
        answers, labels = self.predict(X), np.asarray(y, dtype=object).ravel()
        check_consistent_length(answers, labels, sample_weight)
        weights = None if sample_weight is None else np.asarray(sample_weight)
        return float(np.average(answers == labels, weights=weights))

    def class_outputs(self, X: ArrayLike) -> np.ndarray:
        """Return what `threshold` applies to: one-vs-rest outputs, or else probabilities."""
        return self._outputs(self._score(self._read(X))[0])

    def novelty(self, X: ArrayLike) -> np.ndarray:
        """Return how far each row lies from the nearest rule of its most probable class.

        It is the Mahalanobis distance over the root of the number of features: about 1 or less
        for a familiar row.
        """
        return self.assess(self._read(X)).novelty

    def assess(self, rows: np.ndarray) -> Assessment:
        """Return class, probabilities, novelty and rule at once, for an array of numbers and NaN.

        Only the array's shape is checked, so this is the quickest way to ask.
        """
        if not self.__sklearn_is_fitted__():  # the full check is slow beside one row
            check_is_fitted(self)
        if rows.ndim != 2 or rows.shape[1] != self.n_features_in_:
            raise InputError(f"Expected {self.n_features_in_} columns, not shape {rows.shape}.")
        scores, novelties, positions = self._score(inputs.kernel_rows(rows))
        each, best = np.arange(len(rows)), scores.argmax(axis=1)
        rule = positions[each, best].astype(int)
        return Assessment(best, self._probabilities(scores), novelties[each, best], rule)

    def rules(
        self,
        feature_names: Sequence[str] | None = None,
        *,
        max_terms: int = 3,
        reference: tuple[ArrayLike, ArrayLike] | None = None,
    ) -> RuleSet:
        """Return the rules in words, class by class, oldest first.

        Parameters
        ----------
        feature_names : sequence of str, optional
            By default the columns' names, or x0, x1, ...
        max_terms : int
            The most terms to show: those that best tell the rule from the other classes.
        reference : (centre, spread), optional
            What "typical" means, for all features or for each. By default the normal class's
            mean and standard deviation or, without one, the medians of those of the classes.
        """
        check_is_fitted(self)
        if feature_names is None:
            feature_names = self._keys or [f"x{j}" for j in range(self.n_features_in_)]
        names, labels = list(map(str, feature_names)), list(self._groups)
        return describe_rules(self._base, labels, self._normal(), names, max_terms, reference)

    def to_fuzzy_system(self) -> FuzzySystem:
        """Return the rule base as plain arrays and scikit-fuzzy membership functions."""
        check_is_fitted(self)
        return export_system(self._base, list(self._groups))

    def history(self) -> pd.DataFrame:
        """Return the last 2,048 times a rule was born, split off, merged, pruned or outdated.

        The columns are ``row`` (rows learned before), ``event``, ``label``, ``rule`` (its id),
        ``other`` (the rule that it came from or went into) and ``n_rules`` (of the class, after).
        """
        check_is_fitted(self)
        return describe_history(self._base, list(self._groups))

    @property
    def n_rules_(self) -> int:
        """The number of rules, over all classes."""
        check_is_fitted(self)
        return int(self._base.arrays.groups["size"][1:].sum())

    def __sklearn_is_fitted__(self) -> bool:
        return bool(getattr(self, "_groups", None))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    @property
    def _base(self) -> RuleBase:
        return self._learner.base

    def _read(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return inputs.checked_rows(validate_data(self, plain_table(X), reset=False, **TABLE_FORMAT))

    def _read_one(self, x: Row) -> np.ndarray:
        if self._known_keys and hasattr(x, "get"):
            return inputs.row_of(list(map(x.get, self._keys or ())), self.n_features_in_)
        return inputs.single_row(x, self._keys, self.n_features_in_)

    def _score(self, rows: np.ndarray) -> np.ndarray:
        scores = np.empty((3, len(rows), len(self.classes_)))
        scores.fill(-np.inf)
        self._base.score(rows, self._columns, scores)
        return scores

    def _probabilities(self, scores: np.ndarray) -> np.ndarray:
        n_varying = self._base.arrays.totals["live_features"][0]
        return decisions.probabilities(scores, self._base.one_vs_rest, n_varying)

    def _outputs(self, scores: np.ndarray) -> np.ndarray:
        if self._base.one_vs_rest:
            return np.nan_to_num(scores, neginf=0.0)
        return self._probabilities(scores)

    def _normal(self) -> Any:
        candidates = ("normal", 0) if self.normal_label is None else (self.normal_label,)
        return next((label for label in candidates if label in self._groups), None)

    def _answer(self, rows: np.ndarray, streaks: np.ndarray) -> np.ndarray:
        found = self._score(rows)
        choice = best = found[0].argmax(axis=1)
        if (self.threshold is not None or self.persistence > 1) and self._normal() is not None:
            normal = self._columns[self._groups[self._normal()] - 1]
            outputs = self._outputs(found[0])
            choice = decisions.confirm(outputs, normal, self.threshold, self.persistence, streaks)
        if self.max_novelty is None:
            return self.classes_[choice]
        is_novel = found[1, np.arange(len(rows)), best] > self.max_novelty
        return np.where(is_novel, UNKNOWN, self.classes_.astype(object)[choice])
