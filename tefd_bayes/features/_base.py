"""What the transformers share: tables keep their index, and streams keep their past.

Users pickle a `Stream`, and a pickle names its class and module, so neither may be renamed.
"""

from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from tefd_bayes._shared.checks import plain_table

Table: TypeAlias = np.ndarray | pd.DataFrame


class TableTransformer(TransformerMixin, BaseEstimator):
    """A transformer that accepts gaps, and answers a DataFrame or Series with a DataFrame."""

    def _read(self, table: ArrayLike, *, fitting: bool = False) -> np.ndarray:
        if not fitting:
            check_is_fitted(self)
        table = plain_table(table.to_frame() if isinstance(table, pd.Series) else table)
        return validate_data(self, table, reset=fitting, dtype=float, ensure_all_finite="allow-nan")

    def _shaped_like(self, table: ArrayLike, values: np.ndarray) -> Table:
        if isinstance(table, pd.DataFrame | pd.Series):
            return pd.DataFrame(values, table.index, self.get_feature_names_out())
        return values

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class CausalTransformer(TableTransformer):
    """A filter over rows in time order, whose output for a row depends on no later row."""

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Check the settings, and note the columns."""
        self._read(X, fitting=True)
        self._new_memory()
        return self

    def transform(self, X: ArrayLike) -> Table:
        """Filter one run from its start; `stream` filters a run that arrives in chunks."""
        return self.stream().transform(X)

    def stream(self) -> "Stream":
        """Start a run whose chunks, given to the result's ``transform``, follow one another."""
        check_is_fitted(self)
        return Stream(self)

    def _new_memory(self) -> Any:
        raise NotImplementedError

    def _filter(self, changes: np.ndarray, first: np.ndarray, memory: Any) -> np.ndarray:
        """Map the rows ``first + changes`` to an array of shape (rows, columns, outputs)."""
        raise NotImplementedError


class Stream:
    """One run passing through a causal transformer, chunk by chunk.

    A column's first value is taken to have held for ever, so that the start of a run looks like
    no step. A gap holds the last value; until a column has had one, its outputs are NaN.

    Examples
    --------
    >>> from tefd_bayes.features import WaveletFeatures
    >>> stream = WaveletFeatures("haar", level=1).fit([[0.0]]).stream()
    >>> stream.transform([[10.0]]), stream.transform([[14.0]])
    (array([[ 0., 10.]]), array([[ 2., 12.]]))
    """

    def __init__(self, transformer: CausalTransformer) -> None:
        self._transformer = transformer
        self._memory = transformer._new_memory()
        self._first = np.full(transformer.n_features_in_, np.nan)
        self._last = self._first.copy()

    def transform(self, chunk: ArrayLike) -> Table:
        """Filter the next rows of the run."""
        return self._transformer._shaped_like(chunk, self._advance(self._transformer._read(chunk)))

    def _advance(self, rows: np.ndarray) -> np.ndarray:
        rows = np.vstack([self._last, rows])
        if np.isnan(rows).any():
            rows = pd.DataFrame(rows).ffill().to_numpy()
        unstarted = np.isnan(rows)
        earliest = rows[unstarted.argmin(axis=0), np.arange(rows.shape[1])]
        self._first = np.where(np.isnan(self._first), earliest, self._first)
        self._last = rows[-1].copy()
        changes = np.where(unstarted, 0.0, rows - self._first)[1:]
        outputs = self._transformer._filter(changes, self._first, self._memory)
        outputs[unstarted[1:]] = np.nan
        n_rows, n_columns, n_outputs = outputs.shape
        return outputs.reshape(n_rows, n_columns * n_outputs)


def mean_and_spread(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's mean and standard deviation, gaps left out; a constant's is 1."""
    columns = pd.DataFrame(values)
    varies = columns.max() > columns.min()  # rounding gives a constant a tiny deviation
    return columns.mean().to_numpy(), columns.std(ddof=0).where(varies, 1.0).to_numpy()
