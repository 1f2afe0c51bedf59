"""Choosing variables by least angle regression."""

import math
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.linear_model import lars_path_gram
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from tefd_bayes._shared.checks import check_count, check_labelled, check_number, plain_table
from tefd_bayes._shared.errors import InputError
from tefd_bayes.features._base import Table, mean_and_spread


class LarsSelector(SelectorMixin, BaseEstimator):
    """Keep the variables with the largest coefficients in a least angle regression.

    Columns and targets are standardised first. Class labels give one regression for each class
    against the rest, and a variable scores the sum of its absolute coefficients. Numbers that are
    not all whole are one regression target.

    Parameters
    ----------
    n_features : int
        How many variables to keep.
    alpha : float or None
        The lasso penalty, as in scikit-learn's ``LassoLars``. None follows each path until
        `n_features` variables are in.

    Attributes
    ----------
    scores_ : ndarray
        Each variable's score.
    ranking_ : ndarray
        Positions of all variables, best first. Those that enter no path follow by correlation.

    Examples
    --------
    >>> rows = np.random.default_rng(0).normal(size=(200, 5))
    >>> LarsSelector(2).fit(rows, rows[:, 3] > rows[:, 1]).get_support(indices=True)
    array([1, 3])
    """

    def __init__(self, n_features: int = 7, alpha: float | None = None) -> None:
        self.n_features = n_features
        self.alpha = alpha

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Score the variables against class labels or a numeric target."""
        check_count("n_features", self.n_features, 1)
        check_number("alpha", self.alpha, 0, math.inf, None)
        check_labelled(y)
        rows, labels = validate_data(self, plain_table(X), y, dtype=float, ensure_min_samples=2)
        if len(pd.unique(labels)) < 2:
            raise InputError("y holds one class or value only, which no variable can explain.")
        is_number = labels.dtype.kind == "f" and (labels % 1).any()
        targets = labels[:, None] if is_number else pd.get_dummies(labels).to_numpy(float)
        rows, targets = _standardised(rows), _standardised(targets)
        gram = rows.T @ rows
        correlations = targets.T @ rows
        coefficients = [self._coefficients(own, gram, len(rows)) for own in correlations]
        self.scores_ = np.abs(coefficients).sum(axis=0)
        self.ranking_: np.ndarray = np.lexsort((-abs(correlations).sum(axis=0), -self.scores_))
        return self

    def _coefficients(self, correlations: np.ndarray, gram: np.ndarray, n_rows: int) -> np.ndarray:
        """Follow the lasso path to `alpha`, or until `n_features` variables are in."""
        n_steps = self.n_features + 1 if self.alpha is None else 10 * len(gram)
        while True:  # a step may also drop a variable, so the steps needed are not known
            *_, path = lars_path_gram(
                correlations,
                gram,
                n_samples=n_rows,
                method="lasso",
                alpha_min=self.alpha or 0,
                max_iter=n_steps,
            )
            enough = np.flatnonzero(np.count_nonzero(path, axis=0) >= self.n_features)
            if self.alpha is None and len(enough):
                return path[:, enough[0]]
            if path.shape[1] <= n_steps or n_steps >= 10 * len(gram):
                return path[:, -1]
            n_steps *= 2

    def transform(self, X: ArrayLike) -> Table:
        """Return the chosen columns, in their first order; a DataFrame keeps its index."""
        if isinstance(X, pd.DataFrame):
            chosen = self.get_support()
            validate_data(self, X, reset=False, skip_check_array=True)
            return X.loc[:, chosen]
        return super().transform(plain_table(X))

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return np.isin(np.arange(self.n_features_in_), self.ranking_[: self.n_features])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _standardised(values: np.ndarray) -> np.ndarray:
    mean, spread = mean_and_spread(values)
    return (values - mean) / spread
