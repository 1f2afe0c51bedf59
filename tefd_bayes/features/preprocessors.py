"""The eight preprocessors that the wavelet paper compares."""

import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
import pywt
from numpy.typing import ArrayLike
from sklearn.base import OneToOneFeatureMixin

from tefd_bayes._shared.checks import check_choice, check_count
from tefd_bayes._shared.errors import InputError
from tefd_bayes.features._base import CausalTransformer, Stream, Table, mean_and_spread
from tefd_bayes.features.bank import MAX_LEVEL, FilterBank

PAPER_METHODS = (
    "none",
    "smoothing",
    "strong_smoothing",
    "peak_detection",
    "balanced",
    "moving_average_db4",
    "haar",
    "coiflet",
)

_SMOOTHING_WINDOWS = {"smoothing": 3, "strong_smoothing": 7}
_WAVELETS = {"haar": "haar", "coiflet": "coif4"}
_BALANCED_WINDOW = 16
_PEAK_DEVIATIONS = 2.0


class PaperPreprocessor(OneToOneFeatureMixin, CausalTransformer):
    """One of the eight preprocessors of the wavelet paper; a column in gives a column out.

    The paper is "A Wavelet-Based Evolving Fuzzy Framework for Fault Diagnosis in the Tennessee
    Eastman Process". It applies them after `ClippedNormalizer`.

    Parameters
    ----------
    method : str
        One of `PAPER_METHODS`:

        - ``"none"``: the input.
        - ``"smoothing"``, ``"strong_smoothing"``: the mean of 3 or 7 rows.
        - ``"peak_detection"``: 1 beyond two standard deviations from the mean, else 0.
        - ``"balanced"``: the standardised value where it exceeds the standard deviation of the
          16 latest rows, else 0.
        - ``"moving_average_db4"``: what the paper calls db4: the summed absolute differences of
          the means over ``2 ** k`` and ``2 ** (k + 1)`` rows, scaled to [0, 1].
        - ``"haar"``, ``"coiflet"``: the signal rebuilt from its Haar or coif4 details.
    level : int
        Time scales of the last three methods.
    keep : {"details", "approximation"}
        What ``"haar"`` and ``"coiflet"`` rebuild the signal from.
    causal : bool
        If true, windows trail, and means, deviations and ranges are those seen by `fit`. If
        false, windows are centred and all is taken from the whole series being transformed, as
        in the paper. That reads the future, so it is for repeating that experiment only.

    Examples
    --------
    >>> step = [[0.0], [0.0], [3.0], [3.0], [3.0]]
    >>> PaperPreprocessor("smoothing").fit_transform(step).ravel()
    array([0., 0., 1., 2., 3.])
    >>> PaperPreprocessor("smoothing", causal=False).fit_transform(step).ravel()
    array([0., 1., 2., 3., 3.])
    """

    def __init__(
        self,
        method: str = "moving_average_db4",
        *,
        level: int = 4,
        keep: str = "details",
        causal: bool = True,
    ) -> None:
        self.method = method
        self.level = level
        self.keep = keep
        self.causal = causal

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Learn the means, deviations and ranges that the causal forms use."""
        check_choice("method", self.method, *PAPER_METHODS)
        check_choice("keep", self.keep, "details", "approximation")
        check_count("level", self.level, 1, MAX_LEVEL - 1)  # equation 15 reads one scale more
        rows = self._read(X, fitting=True)
        self.mean_, self.scale_ = mean_and_spread(rows)
        if self.method == "moving_average_db4":
            rows = _without_gaps(rows)
            self.peak_ = _peak(_contrast(self._new_memory().approximations(rows - rows[0])))
        return self

    def transform(self, X: ArrayLike) -> Table:
        """Preprocess one run from its start."""
        if self.causal:
            return super().transform(X)
        return self._shaped_like(X, self._whole_series(_without_gaps(self._read(X))))

    def stream(self) -> Stream:
        """Start a run whose chunks, given to the result's ``transform``, follow one another."""
        if not self.causal:
            raise InputError("With causal=False the whole series is needed at once.")
        return super().stream()

    def _new_memory(self) -> Any:
        if self.method in _WAVELETS:
            return FilterBank(self.n_features_in_, _WAVELETS[self.method], self.level)
        if self.method == "moving_average_db4":
            return FilterBank(self.n_features_in_, "haar", self.level + 1)
        if self.method == "balanced":
            return _TrailingMean(2 * self.n_features_in_, _BALANCED_WINDOW)
        return _TrailingMean(self.n_features_in_, _SMOOTHING_WINDOWS.get(self.method, 1))

    def _filter(self, changes: np.ndarray, first: np.ndarray, memory: Any) -> np.ndarray:
        if self.method in _WAVELETS:
            smooth = memory.approximations(changes)[:, -1]
            output = changes - smooth if self.keep == "details" else smooth + first
        elif self.method == "moving_average_db4":
            output = np.minimum(_contrast(memory.approximations(changes)) / self.peak_, 1.0)
        elif self.method == "peak_detection":
            output = 1.0 * (abs(changes + first - self.mean_) > _PEAK_DEVIATIONS * self.scale_)
        elif self.method == "balanced":
            mean, square = np.hsplit(memory(np.hstack([changes, changes**2])), 2)
            output = _above(changes + first - self.mean_, square - mean**2) / self.scale_
        else:
            output = memory(changes) + first
        return output[:, :, None]

    def _whole_series(self, rows: np.ndarray) -> np.ndarray:
        mean, scale = mean_and_spread(rows)

        def centred(window: int) -> Any:
            return pd.DataFrame(rows).rolling(window, center=True, min_periods=1)

        if self.method in _WAVELETS:
            smooth = _rebuilt_from_approximation(rows, _WAVELETS[self.method], self.level)
            return rows - smooth if self.keep == "details" else smooth
        if self.method == "moving_average_db4":
            means = [centred(2 ** (k + 1)).mean() for k in range(self.level + 1)]
            contrast = _contrast(np.stack(means, axis=1))
            contrast -= contrast.min(axis=0)
            return contrast / _peak(contrast)
        if self.method == "peak_detection":
            return 1.0 * (abs(rows - mean) > _PEAK_DEVIATIONS * scale)
        if self.method == "balanced":
            return _above(rows - mean, centred(_BALANCED_WINDOW).var(ddof=0).to_numpy()) / scale
        return np.array(centred(_SMOOTHING_WINDOWS.get(self.method, 1)).mean())


class _TrailingMean:
    """The mean of the latest rows, added in one order whatever the chunks."""

    def __init__(self, n_columns: int, window: int) -> None:
        self._window = window
        self._tail = np.zeros((window - 1, n_columns))

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        joined = np.vstack([self._tail, rows])
        self._tail = joined[len(rows) :].copy()
        return (
            np.asarray(sum(joined[i : i + len(rows)] for i in range(self._window))) / self._window
        )


def _contrast(running_means: np.ndarray) -> np.ndarray:
    """Sum the paper's equation 15 over scales; the input is (rows, scales, columns)."""
    return np.asarray(sum(abs(np.diff(running_means, axis=1)).swapaxes(0, 1)))


def _peak(values: np.ndarray) -> np.ndarray:
    highest = values.max(axis=0)
    return np.where(highest > 0, highest, 1.0)


def _above(deviations: np.ndarray, local_variance: np.ndarray) -> np.ndarray:
    return np.where(deviations**2 > local_variance, deviations, 0.0)


def _without_gaps(rows: np.ndarray) -> np.ndarray:
    return np.array(pd.DataFrame(rows).ffill().bfill())


def _rebuilt_from_approximation(rows: np.ndarray, wavelet: str, level: int) -> np.ndarray:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Level value")  # short series are all boundary
        approximation, *details = pywt.wavedec(rows, wavelet, level=level, axis=0)
    return pywt.waverec([approximation, *map(np.zeros_like, details)], wavelet, axis=0)[: len(rows)]
