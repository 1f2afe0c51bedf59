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
        Positions of all variables, best first.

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
        if self.alpha is None:
            path = {"method": "lar", "max_iter": self.n_features}
        else:
            path = {"method": "lasso", "alpha_min": self.alpha, "max_iter": 10 * len(gram)}
        self.scores_ = np.zeros(len(gram))
        for products in targets.T @ rows:
            *_, coefficients = lars_path_gram(products, gram, n_samples=len(rows), **path)
            self.scores_ += abs(coefficients[:, -1])
        self.ranking_: np.ndarray = np.argsort(-self.scores_, kind="stable")
        return self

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
