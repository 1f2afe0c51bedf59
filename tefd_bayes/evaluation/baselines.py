"""Textbook methods to set beside the monitor. Each has its `fit` and `predict`."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from tefd_bayes._shared.errors import InputError
from tefd_bayes._shared.names import NORMAL, UNKNOWN

_PCA_VARIANCE = 0.9
_CART_LEAVES = 64  # as many as the monitor's tree may have
_SVM_ROWS = 5000  # its training time grows with the square


class _TextbookMethod:
    """Standardises by the normal rows, leaves out sensors constant there, and fills gaps."""

    names_faults = False

    def fit(self, runs: Sequence[pd.DataFrame], labels: Sequence[np.ndarray]) -> Self:
        """Learn from tables and the labels of their rows."""
        names = np.concatenate(labels)
        normal = pd.concat(runs, ignore_index=True)[names == NORMAL]
        normal = normal.where(np.isfinite(normal))
        normal = normal.loc[:, normal.max() > normal.min()]
        if normal.empty:
            raise InputError("No sensor varies in the normal training rows.")
        self._mean, self._spread = normal.mean(), normal.std()
        self._learn(np.vstack([self._standardise(run) for run in runs]), names)
        return self

    def predict(self, table: pd.DataFrame) -> np.ndarray:
        """Return a name for each row."""
        verdicts = self._judge(self._standardise(table))
        return verdicts if self.names_faults else np.where(verdicts, UNKNOWN, NORMAL)

    def _standardise(self, table: pd.DataFrame) -> np.ndarray:
        rows = (table[self._mean.index] - self._mean) / self._spread
        return rows.where(np.isfinite(rows)).ffill().fillna(0).to_numpy(float)

    def _learn(self, rows: np.ndarray, names: np.ndarray) -> None:
        pass

    def _judge(self, rows: np.ndarray) -> np.ndarray:
        raise NotImplementedError


class AlwaysAlarm(_TextbookMethod):
    """Flag every row: what F1 and the detection rate give away for nothing."""

    def _judge(self, rows: np.ndarray) -> np.ndarray:
        return np.ones(len(rows), bool)


class SigmaChart(_TextbookMethod):
    """Flag a row where any sensor is over three standard deviations from its normal mean."""

    def _judge(self, rows: np.ndarray) -> np.ndarray:
        return abs(rows).max(axis=1) > 3


class PCAChart(_TextbookMethod):
    """Flag a row where Hotelling's T² or the residual Q passes its limit.

    The components hold 90% of the normal variance. Each limit is the quantile of the normal
    training rows that leaves half of `false_alarm_rate` above it.
    """

    def __init__(self, false_alarm_rate: float = 0.01) -> None:
        self.false_alarm_rate = false_alarm_rate

    def _learn(self, rows: np.ndarray, names: np.ndarray) -> None:
        from sklearn.decomposition import PCA

        normal = rows[names == NORMAL]
        self._pca = PCA(_PCA_VARIANCE, whiten=True).fit(normal)
        self._limits = np.quantile(self._statistics(normal), 1 - self.false_alarm_rate / 2, axis=0)
        if self._pca.n_components_ == rows.shape[1]:  # Q is then rounding error
            self._limits[1] = np.inf

    def _statistics(self, rows: np.ndarray) -> np.ndarray:
        components = self._pca.transform(rows)
        residuals = rows - self._pca.inverse_transform(components)
        return np.column_stack([(components**2).sum(axis=1), (residuals**2).sum(axis=1)])

    def _judge(self, rows: np.ndarray) -> np.ndarray:
        return (self._statistics(rows) - self._limits).max(axis=1) > 0


class _RowClassifier(_TextbookMethod):
    names_faults = True
    _model: Any

    def __init__(self, random_state: int | None = None) -> None:
        self.random_state = random_state

    def _judge(self, rows: np.ndarray) -> np.ndarray:
        return self._model.predict(rows)


class SVM(_RowClassifier):
    """A radial-basis support vector machine on single rows, at most 5,000 of them."""

    def _learn(self, rows: np.ndarray, names: np.ndarray) -> None:
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler
        from sklearn.svm import SVC

        order = np.random.default_rng(self.random_state).permutation(len(rows))
        classes = pd.Series(order).groupby(names[order])
        depth = (classes.cumcount() / classes.transform("size")).to_numpy()
        kept = order[np.argsort(depth, kind="stable")[:_SVM_ROWS]]  # the same share of each class
        # Scaled again over all classes, or the largest fault would set the kernel's width.
        self._model = make_pipeline(StandardScaler(), SVC(C=10)).fit(rows[kept], names[kept])


class CART(_RowClassifier):
    """A greedy tree of 64 leaves on single rows."""

    def _learn(self, rows: np.ndarray, names: np.ndarray) -> None:
        from sklearn.tree import DecisionTreeClassifier

        tree = DecisionTreeClassifier(max_leaf_nodes=_CART_LEAVES, random_state=self.random_state)
        self._model = tree.fit(rows, names)
