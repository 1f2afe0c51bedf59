"""The wavelet paper's chain: normalise, select, preprocess, and one detector for each fault."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import check_is_fitted

from tefd_bayes._shared.archive import State
from tefd_bayes._shared.checks import check_choice
from tefd_bayes._shared.errors import InputError
from tefd_bayes._shared.names import NORMAL
from tefd_bayes.efs import EvolvingFuzzyClassifier, RuleSet
from tefd_bayes.features import ClippedNormalizer, LarsSelector, PaperPreprocessor
from tefd_bayes.pipelines.base import RowPipeline, plain_settings, read_row_labels, read_runs

REST_PER_FAULTY_ROW = 2
_LEARNED = ("n_features_in_", "mean_", "scale_", "peak_")


class PaperWaveletFuzzy(RowPipeline):
    """The system of the wavelet paper, which ``wavelet_fuzzy("paper")`` returns.

    The paper is "A Wavelet-Based Evolving Fuzzy Framework for Fault Diagnosis in the Tennessee
    Eastman Process". It is here for comparison: see the manual for how poorly it does.

    Parameters
    ----------
    preprocessor : PaperPreprocessor
    classifier : EvolvingFuzzyClassifier
        The settings of each fault's detector.
    n_features : int
        The sensors that least angle regression keeps.
    shuffle : bool
        Whether a detector learns its rows in random order.
    random_state : int, optional
        Seeds the undersampling.

    Attributes
    ----------
    sensors_, selected_ : list of str
    detectors_ : dict of EvolvingFuzzyClassifier
        By fault. Each knows that fault as class 1, and all else as 0.

    Examples
    --------
    >>> runs = np.random.default_rng(0).normal([[[0, 0]], [[0, 9]]], size=(2, 200, 2))
    >>> pipeline = PaperWaveletFuzzy.published(random_state=0).set_params(n_features=1)
    >>> pipeline.fit(runs, ["normal", "leak"]).selected_
    ['x1']
    """

    def __init__(
        self,
        preprocessor: PaperPreprocessor,
        classifier: EvolvingFuzzyClassifier,
        n_features: int = 7,
        shuffle: bool = False,
        random_state: int | None = None,
    ) -> None:
        self.preprocessor = preprocessor
        self.classifier = classifier
        self.n_features = n_features
        self.shuffle = shuffle
        self.random_state = random_state

    @classmethod
    def published(cls, random_state: int | None = None) -> Self:
        """Return it with the paper's "db4", in its causal form, and the settings of its Table 2."""
        detector = EvolvingFuzzyClassifier.paper(undersampling=None)  # `fit` draws the rows
        return cls(PaperPreprocessor(), detector, random_state=random_state)

    def fit(self, runs: Any, labels: Any) -> Self:
        """Learn a detector for each fault. Some rows must be labelled "normal" or 0."""
        tables = read_runs(runs)
        names = read_row_labels(labels, runs, tables)
        every_name, values = np.concatenate(names), [table.to_numpy() for table in tables]
        classes = pd.unique(every_name).tolist()
        normal = NORMAL if NORMAL in classes else 0
        if normal not in classes or len(classes) < 2:
            raise InputError('The labels need a fault, and "normal" or 0.')

        # After a fault the plant is still recovering, so wholly normal runs set the scale if any.
        quiet = [rows for rows, own in zip(values, names, strict=True) if (own == normal).all()]
        normalizer = ClippedNormalizer().fit(
            np.vstack(quiet or [np.vstack(values)[every_name == normal]])
        )
        scaled = [np.asarray(normalizer.transform(rows)) for rows in values]
        kept = (
            LarsSelector(self.n_features)
            .fit(np.nan_to_num(np.vstack(scaled)), every_name)
            .get_support()
        )
        preprocessor = _fit_to_runs(self.preprocessor, [rows[:, kept] for rows in scaled])
        inputs = [np.asarray(preprocessor.transform(rows[:, kept])) for rows in scaled]
        rng = np.random.default_rng(self.random_state)
        self.detectors_ = {
            fault: self._fit_detector(inputs, [own == fault for own in names], rng)
            for fault in classes
            if fault != normal
        }
        self.normal_, self.normalizer_, self.preprocessor_ = normal, normalizer, preprocessor
        self.sensors_, self.selected_ = list(tables[0].columns), list(tables[0].columns[kept])
        return self

    def _fit_detector(
        self, inputs: list[np.ndarray], is_faulty: list[np.ndarray], rng: np.random.Generator
    ) -> EvolvingFuzzyClassifier:
        # Its own runs come last, or its rules would be pruned for age while the others pass.
        order = sorted(range(len(inputs)), key=lambda run: is_faulty[run].any())
        rows, targets = (
            np.concatenate([part[run] for run in order]) for part in (inputs, is_faulty)
        )
        chosen = undersample(targets, rng)
        if self.shuffle:
            rng.shuffle(chosen)
        return clone(self.classifier).fit(rows[chosen], targets[chosen].astype(int))

    @property
    def classes_(self) -> np.ndarray:
        """The normal label, then the faults."""
        return np.array([self.normal_, *self.detectors_])

    def detect(self, run: Any, fault: Any) -> np.ndarray:
        """Return whether one fault's detector is on, for each row of one run."""
        rows = self._inputs(self._read([run])[0])
        check_choice("fault", fault, *self.detectors_)
        return self.detectors_[fault].predict(rows) == 1

    def rules(self, max_terms: int = 3) -> RuleSet:
        """Return each detector's rules; a conclusion is that fault's output."""
        check_is_fitted(self, "sensors_")
        return RuleSet(
            replace(rule, label=fault, conclusion=f"{fault}{rule.conclusion.removeprefix('1')}")
            for fault, detector in self.detectors_.items()
            for rule in detector.rules(self.selected_, max_terms=max_terms)
            if rule.label == 1
        )

    def to_state(self) -> State:
        """Return the settings and all that was learned, as JSON values and arrays."""
        check_is_fitted(self, "sensors_")
        return {
            "settings": plain_settings(self),
            "sensors": self.sensors_,
            "selected": self.selected_,
            "normal": self.normal_,
            "normalizer": _state_of(self.normalizer_),
            "preprocessor": _state_of(self.preprocessor_),
            "detectors": [[fault, model.to_state()] for fault, model in self.detectors_.items()],
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild a pipeline from the result of `to_state`."""
        detectors = {name: EvolvingFuzzyClassifier.from_state(s) for name, s in state["detectors"]}
        preprocessor = _restored(PaperPreprocessor, state["preprocessor"])
        self = cls(
            clone(preprocessor), clone(detectors[state["detectors"][0][0]]), **state["settings"]
        )
        self.sensors_, self.selected_ = state["sensors"], state["selected"]
        self.normal_, self.normalizer_ = (
            state["normal"],
            _restored(ClippedNormalizer, state["normalizer"]),
        )
        self.preprocessor_, self.detectors_ = preprocessor, detectors
        self.predict(np.zeros((1, len(self.sensors_))))  # fails unless the parts fit together
        return self

    def _inputs(self, table: pd.DataFrame) -> np.ndarray:
        scaled = np.asarray(self.normalizer_.transform(table.to_numpy()))
        return np.asarray(
            self.preprocessor_.transform(scaled[:, table.columns.isin(self.selected_)])
        )

    def _name_rows(self, table: pd.DataFrame) -> np.ndarray:
        """Name the fault with the highest output among those detected, or else normal."""
        rows = self._inputs(table)
        outputs = [
            np.where(model.predict(rows) == 1, model.class_outputs(rows)[:, 1], -np.inf)
            for model in self.detectors_.values()
        ]
        return self.classes_[np.argmax([np.full(len(rows), -np.inf), *outputs], axis=0)]


def undersample(is_faulty: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return, in order, the faulty rows and twice as many of the rest."""
    own, rest = np.flatnonzero(is_faulty), np.flatnonzero(~is_faulty)
    drawn = rng.choice(rest, min(REST_PER_FAULTY_ROW * len(own), len(rest)), replace=False)
    return np.sort(np.concatenate([own, drawn]))


def _fit_to_runs(preprocessor: PaperPreprocessor, runs: list[np.ndarray]) -> PaperPreprocessor:
    fitted = clone(preprocessor).fit(np.vstack(runs))
    if hasattr(fitted, "peak_"):  # the step from one run to the next is no peak
        fitted.peak_ = np.max([clone(preprocessor).fit(rows).peak_ for rows in runs], axis=0)
    return fitted


def _state_of(transformer: BaseEstimator) -> State:
    learned = {name: getattr(transformer, name) for name in _LEARNED if hasattr(transformer, name)}
    return {"settings": transformer.get_params(), **learned}


def _restored(kind: Any, state: State) -> Any:
    transformer = kind(**state["settings"])
    vars(transformer).update({name: state[name] for name in _LEARNED if name in state})
    return transformer
