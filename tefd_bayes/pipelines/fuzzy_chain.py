"""Wavelets into evolving fuzzy rules: a rule base for each band, and their joint verdict."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from tefd_bayes._shared.archive import State
from tefd_bayes._shared.checks import check_choice
from tefd_bayes._shared.names import UNKNOWN
from tefd_bayes.efs import EvolvingFuzzyClassifier, RuleSet
from tefd_bayes.features import FilterBank, WaveletFeatures
from tefd_bayes.pipelines.base import (
    RowPipeline,
    configured,
    plain_settings,
    read_row_labels,
    read_runs,
)
from tefd_bayes.pipelines.paper_fuzzy_chain import PaperWaveletFuzzy

SIGNAL = "signal"
_ENERGY_LEVEL = 5  # an energy is the mean square of 2 ** 5 rows
_QUIET = 0.1  # of the usual energy, added before the logarithm: a frozen sensor stays finite
# Each band's say, beside the signal's 1. They repeat its rows, and the slow ones lag an onset.
_DETAIL_WEIGHT, _ENERGIES_WEIGHT, _APPROXIMATION_WEIGHT = 0.3, 0.4, 0.05


def wavelet_fuzzy(
    preset: str | None = None, random_state: int | None = None, **settings: Any
) -> "WaveletFuzzy | PaperWaveletFuzzy":
    """Return a pipeline that names each row of a run, by fuzzy rules on its wavelet bands.

    Parameters
    ----------
    preset : {None, "paper"}
        None gives a `WaveletFuzzy`, and "paper" a `PaperWaveletFuzzy`.
    random_state : int, optional
        Seeds the paper's undersampling. The default pipeline draws nothing.
    **settings
        Any setting of the pipeline or of its parts, such as ``wavelet`` or ``max_rules``.

    Examples
    --------
    >>> runs = np.random.default_rng(0).normal(size=(4, 300, 2))
    >>> runs[:, 100:, 0] *= 4
    >>> labels = [["normal"] * 100 + ["chatter"] * 200] * 4
    >>> pipeline = wavelet_fuzzy().fit(runs[:3], labels[:3])
    >>> pipeline.predict(runs[3])[[50, 250]].tolist()
    ['normal', 'chatter']
    """
    check_choice("preset", preset, None, "paper")
    if preset is None:
        return configured(WaveletFuzzy(classifier=_new_classifier()), settings)
    return configured(PaperWaveletFuzzy.published(random_state), settings)


def _new_classifier() -> EvolvingFuzzyClassifier:
    """Return rules for recorded runs, whose order and lengths say nothing of drift or priors."""
    return EvolvingFuzzyClassifier(detect_drift=False, balanced=True)


class WaveletFuzzy(RowPipeline):
    """Evolving fuzzy rules on the readings, and on their causal wavelet bands.

    The bands are the readings, the finest detail, each detail's recent energy, and the coarsest
    approximation. Each has its own rules, as each scale has its own model in multiscale PCA
    (Bakshi, 1998), and their log probabilities are added with fixed weights.

    Parameters
    ----------
    wavelet : str or None
        Any discrete wavelet of PyWavelets. None leaves only the readings.
    level : int
        The number of details.
    classifier : EvolvingFuzzyClassifier, optional
        The settings for each band's rules.

    Attributes
    ----------
    classes_ : ndarray
    sensors_ : list of str
    classifiers_ : dict of EvolvingFuzzyClassifier
        By band: "signal", "d1", "d1 energy", "d2 energy", "d3 energy" and "a3".

    Examples
    --------
    >>> runs = np.random.default_rng(0).normal([[[0]], [[9]]], size=(2, 200, 1))
    >>> WaveletFuzzy().fit(runs, ["normal", "leak"]).rules("a3")[0].text
    'IF x0 a3 is very high THEN leak'
    """

    def __init__(
        self,
        wavelet: str | None = "haar",
        level: int = 3,
        classifier: EvolvingFuzzyClassifier | None = None,
    ) -> None:
        self.wavelet = wavelet
        self.level = level
        self.classifier = classifier

    def fit(self, runs: Any, labels: Any) -> Self:
        """Forget everything, then learn the runs. Each starts with empty filters.

        Parameters
        ----------
        runs : list of tables, or an array of shape (runs, rows, sensors)
        labels : list
            For each run, a name for each row, or one name for all its rows.
        """
        tables = read_runs(runs)
        names = read_row_labels(labels, runs, tables)
        fresh = clone(self)  # so that refused input leaves the old model whole
        fresh.sensors_ = list(tables[0].columns)
        fresh.usual_energy_ = fresh._usual_energy(tables)
        model = self.classifier or _new_classifier()
        fresh.classifiers_ = {band: clone(model) for band in fresh._weights}
        fresh.partial_fit(tables, names)
        self.sensors_, self.usual_energy_ = fresh.sensors_, fresh.usual_energy_
        self.classifiers_: dict[str, EvolvingFuzzyClassifier] = fresh.classifiers_
        return self

    def partial_fit(self, runs: Any, labels: Any) -> Self:
        """Learn further runs, which may hold new faults."""
        if not hasattr(self, "sensors_"):
            return self.fit(runs, labels)
        tables = self._read(runs)
        for table, names in zip(tables, read_row_labels(labels, runs, tables), strict=True):
            for band, rows in self.stream().bands(table).items():
                self.classifiers_[band].partial_fit(rows, names)
        return self

    @property
    def classes_(self) -> np.ndarray:
        """The names that it has learned."""
        return self.classifiers_[SIGNAL].classes_

    def predict_proba(self, runs: Any) -> Any:
        """Return each row's probability of each of `classes_`; for a list of runs, a list."""
        return self._for_each(runs, lambda table: self.stream().predict_proba(table))

    def stream(self) -> "FuzzyStream":
        """Start a run whose chunks, given to the result's ``predict``, follow one another."""
        check_is_fitted(self, "sensors_")
        return FuzzyStream(self)

    def rules(self, band: str | None = None, max_terms: int = 3) -> RuleSet:
        """Return the rules of one band, or of all, those on the readings first."""
        check_is_fitted(self, "sensors_")
        check_choice("band", band, None, *self.classifiers_)
        rules = RuleSet()
        for each in [band] if band else self.classifiers_:
            names = [name if each == SIGNAL else f"{name} {each}" for name in self.sensors_]
            rules += self.classifiers_[each].rules(names, max_terms=max_terms)
        return rules

    def to_state(self) -> State:
        """Return the settings and the rules, as JSON values and arrays."""
        check_is_fitted(self, "sensors_")
        return {
            "settings": plain_settings(self),
            "sensors": self.sensors_,
            "usual_energy": self.usual_energy_,
            "classifiers": [model.to_state() for model in self.classifiers_.values()],
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild a pipeline from the result of `to_state`."""
        models = list(map(EvolvingFuzzyClassifier.from_state, state["classifiers"]))
        self = cls(**state["settings"] | {"classifier": clone(models[0])})
        self.sensors_, self.usual_energy_ = state["sensors"], state["usual_energy"]
        self.classifiers_ = dict(zip(self._weights, models, strict=True))
        self.predict(np.zeros((1, len(self.sensors_))))  # fails unless the parts fit together
        return self

    @property
    def _weights(self) -> dict[str, float]:
        if self.wavelet is None:
            return {SIGNAL: 1.0}
        energies = {f"d{j + 1} energy": _ENERGIES_WEIGHT / self.level for j in range(self.level)}
        return {
            SIGNAL: 1.0,
            "d1": _DETAIL_WEIGHT,
            **energies,
            f"a{self.level}": _APPROXIMATION_WEIGHT,
        }

    def _wavelets(self) -> WaveletFeatures:
        return WaveletFeatures(str(self.wavelet), self.level).fit(np.zeros((1, len(self.sensors_))))

    def _usual_energy(self, tables: list[pd.DataFrame]) -> np.ndarray:
        """Return each detail's mean square in the median run in which it moves."""
        if self.wavelet is None:
            return np.ones(0)
        wavelets = self._wavelets()
        squares = [
            pd.DataFrame(wavelets.transform(table.to_numpy()) ** 2).mean() for table in tables
        ]
        usual = pd.DataFrame(squares).replace(0.0, np.nan).median().fillna(1.0).to_numpy()
        return usual.reshape(len(self.sensors_), -1)[:, :-1].copy()

    def _name_rows(self, table: pd.DataFrame) -> np.ndarray:
        return self.stream().predict(table)


class FuzzyStream:
    """One run passing through a `WaveletFuzzy`, chunk by chunk."""

    def __init__(self, pipeline: WaveletFuzzy) -> None:
        self._pipeline = pipeline
        if pipeline.wavelet is not None:
            self._wavelets = pipeline._wavelets().stream()
            self._means = FilterBank(pipeline.usual_energy_.size, "haar", _ENERGY_LEVEL)

    def bands(self, chunk: Any) -> dict[str, np.ndarray]:
        """Return the next rows in each band. A run starts at the usual energies."""
        pipeline = self._pipeline
        rows = pipeline._read([chunk])[0].to_numpy()
        if pipeline.wavelet is None:
            return {SIGNAL: rows}
        scales = np.reshape(self._wavelets.transform(rows), (*rows.shape, -1))
        is_gap = np.isnan(rows)[:, :, None]  # a held value would pass for a frozen sensor
        excess = np.where(is_gap, 0.0, scales[:, :, :-1] ** 2 / pipeline.usual_energy_ - 1)
        means = self._means.approximations(excess.reshape(len(rows), -1))[:, -1]
        energies = np.log((means + 1).clip(min=0) + _QUIET).reshape(excess.shape)
        bands = np.where(
            is_gap, np.nan, np.dstack([rows, scales[:, :, 0], energies, scales[:, :, -1]])
        )
        return dict(zip(pipeline._weights, np.moveaxis(bands, 2, 0), strict=True))

    def predict_proba(self, chunk: Any) -> np.ndarray:
        """Return the class probabilities of the next rows."""
        return self._assess(chunk)[0]

    def predict(self, chunk: Any) -> np.ndarray:
        """Return the names of the next rows; "unknown" where the readings pass ``max_novelty``."""
        probabilities, novelty = self._assess(chunk)
        names = self._pipeline.classes_[probabilities.argmax(axis=1)]
        limit = self._pipeline.classifiers_[SIGNAL].max_novelty
        return names if limit is None else np.where(novelty > limit, UNKNOWN, names.astype(object))

    def _assess(self, chunk: Any) -> tuple[np.ndarray, np.ndarray]:
        models, weights = self._pipeline.classifiers_, self._pipeline._weights
        found = {band: models[band].assess(rows) for band, rows in self.bands(chunk).items()}
        evidence = sum(
            w * np.log(found[band].probabilities + 1e-300) for band, w in weights.items()
        )
        return softmax(evidence, axis=1), found[SIGNAL].novelty
