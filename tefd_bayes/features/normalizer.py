"""Scaling by what normal operation looks like."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OneToOneFeatureMixin
from sklearn.utils.validation import check_consistent_length

from tefd_bayes._shared.errors import InputError
from tefd_bayes.features._base import Table, TableTransformer, mean_and_spread


class ClippedNormalizer(OneToOneFeatureMixin, TableTransformer):
    """Standardise each column by the mean and deviation of normal rows, then clip it.

    Parameters
    ----------
    clip : float or None
        Outputs are held to this many standard deviations; None leaves them free.
    normal_label : object
        Where `fit` is given labels, it uses the rows that carry this one. Labels that never
        say ``"normal"`` mean nothing to the default, which then uses every row.

    Attributes
    ----------
    mean_, scale_ : ndarray
        Of each column; a constant column's scale is 1.

    Examples
    --------
    >>> rows, labels = [[9.0], [11.0], [50.0]], ["normal", "normal", "leak"]
    >>> ClippedNormalizer().fit_transform(rows, labels).ravel()
    array([-1.,  1.,  3.])
    """

    def __init__(self, clip: float | None = 3.0, normal_label: object = "normal") -> None:
        self.clip = clip
        self.normal_label = normal_label

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Learn each column's mean and standard deviation from the normal rows."""
        if self.clip is not None and not self.clip > 0:
            raise InputError(f"clip must be positive or None, not {self.clip!r}.")
        rows = self._read(X, fitting=True)
        if y is not None:
            normal = np.asarray(y, dtype=object).ravel() == self.normal_label
            check_consistent_length(rows, normal)
            if normal.any():
                rows = rows[normal]
            elif self.normal_label != "normal":
                raise InputError(f"No row is labelled {self.normal_label!r}.")
        self.mean_, self.scale_ = mean_and_spread(rows)
        return self

    def transform(self, X: ArrayLike) -> Table:
        """Return the rows in standard deviations from normal; gaps stay gaps."""
        limit = self.clip or np.inf
        return self._shaped_like(
            X, ((self._read(X) - self.mean_) / self.scale_).clip(-limit, limit)
        )
