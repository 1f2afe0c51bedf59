"""Any discrete wavelet as a causal scikit-learn transformer."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OneToOneFeatureMixin

from tefd_bayes._shared.checks import check_choice
from tefd_bayes.features._base import CausalTransformer
from tefd_bayes.features.bank import FilterBank


class WaveletFeatures(CausalTransformer):
    """Split each column into time scales, using no row later than the one described.

    The output has the input's length and index. Each call of `transform` is a fresh run;
    `stream` carries the state from chunk to chunk.

    Parameters
    ----------
    wavelet : str
        Any discrete wavelet of PyWavelets.
    level : int
        Number of time scales. Detail ``j`` holds periods of ``2 ** j`` to ``2 ** (j + 1)`` rows.
    keep : {"both", "details", "approximation"}
        The details of every level, the coarsest approximation, or both.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"flow": [5.0, 5.0, 9.0, 9.0]}, index=[10, 20, 30, 40])
    >>> WaveletFeatures("haar", level=2).fit_transform(table)
        flow d1  flow d2  flow a2
    10      0.0      0.0      5.0
    20      0.0      0.0      5.0
    30      2.0      1.0      6.0
    40      0.0      2.0      7.0
    """

    def __init__(self, wavelet: str = "db4", level: int = 4, keep: str = "both") -> None:
        self.wavelet = wavelet
        self.level = level
        self.keep = keep

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Return the outputs' names, such as ``"flow d2"`` and ``"flow a4"``."""
        columns = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        bands = [*(f"d{level + 1}" for level in range(self.level)), f"a{self.level}"][self._kept()]
        return np.array([f"{column} {band}" for column in columns for band in bands], dtype=object)

    def _kept(self) -> slice:
        choices = {"both": slice(None), "details": slice(-1), "approximation": slice(-1, None)}
        check_choice("keep", self.keep, *choices)
        return choices[self.keep]

    def _new_memory(self) -> FilterBank:
        self._kept()
        return FilterBank(self.n_features_in_, self.wavelet, self.level)

    def _filter(self, changes: np.ndarray, first: np.ndarray, memory: FilterBank) -> np.ndarray:
        approximations, details = memory.decompose(changes)
        bands = np.concatenate([details, approximations[:, -1:] + first], axis=1)
        return bands[:, self._kept()].transpose(0, 2, 1)
