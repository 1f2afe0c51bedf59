"""The evolving fuzzy classifier, for scikit-learn and for streams."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from tefd_bayes._shared.archive import State, read_archive, write_archive
from tefd_bayes._shared.checks import check_labelled, plain_table
from tefd_bayes._shared.errors import InputError
from tefd_bayes._shared.files import PathLike
from tefd_bayes.efs import inputs
from tefd_bayes.efs.fitted import TABLE_FORMAT, FittedFuzzyClassifier
from tefd_bayes.efs.inputs import Row
from tefd_bayes.efs.learner import Learner
from tefd_bayes.efs.river_api import RiverMixin
from tefd_bayes.efs.settings import PAPER_PARAMETERS, check_parameters, new_rule_base

ARCHIVE_KIND = "EvolvingFuzzyClassifier"
_UNIT_WEIGHT = np.ones(1)


class EvolvingFuzzyClassifier(RiverMixin, FittedFuzzyClassifier):
    """Takagi-Sugeno rules that are born, split, merged and pruned as rows arrive.

    It learns in one pass, takes new classes at any time, and replaces rules that drift has
    outdated. It needs no scaled input, and never forgets a class for being absent. `paper` gives
    the system of "A Wavelet-Based Evolving Fuzzy Framework for Fault Diagnosis in the Tennessee
    Eastman Process". Where River is installed, it is a River classifier too.

    Parameters
    ----------
    premise : {"shrunk", "paper"}
        How a rule follows its rows: by their mean and shrunk covariance, or by the paper's
        equations 10 and 11, which expect standardised input.
    membership : {"auto", "gbellmf", "gaussmf"}
        scikit-fuzzy's function of the distance from a rule: the generalised bell, which gives a
        Student t, or the Gaussian. "auto" is the bell, but the Gaussian for the paper's premise.
    one_vs_rest : bool
        Whether a class's rules also learn the other classes' rows, as target 0.
    consequent : {"constant", "linear"}
        Linear consequents imply `one_vs_rest`.
    vigilance : float or None
        The Mahalanobis distance beyond which a row starts a rule. None is ``2 sqrt(d) + 2.5``
        for ``d`` features.
    max_rules : int
        The most rules for one class.
    memory : float
        Independent rows that a rule remembers. Only rows that it wins make it forget.
    detect_drift : bool
        Where classes arrive mixed, whether young rules may replace those that they outdo.
    balanced : bool or "auto"
        Whether classes are equally likely beforehand, or as likely as they have been frequent.
        "auto" counts only recent rows that arrived mixed, not a class taught in a block.
    max_novelty : float or None
        `predict` says "unknown" where `novelty` is higher.
    threshold : float or None
        The output above which a fault is detected. None detects the most probable class.
    persistence : int
        Detections in a row before a fault is named. This and `threshold` need a normal class.
    normal_label : object
        The class that means no fault. None takes ``"normal"`` or 0, if there is such a class.
    undersampling : float or None
        Rows of the rest to learn for each row of the class, in one-vs-rest. None takes all.
    prune_interval, min_support, min_accuracy, max_age
        Every `prune_interval` rows of a class, its rules go that have `min_support` rows and less
        than `min_accuracy`, or that have won none of its last `max_age` rows.
    merge_consequent : float
        Rules merge only if their consequents differ by less.
    merge_distance, learning_rate, initial_spread : float
        For the paper's premise: the distance within which centres merge, their step towards a
        row, and a new rule's width.

    Attributes
    ----------
    classes_ : ndarray
    n_rules_ : int
        Over all classes.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> def run(pressure, flow):
    ...     return pd.DataFrame(rng.normal([pressure, flow], 1, (200, 2)), columns=["p", "flow"])
    >>> model = EvolvingFuzzyClassifier(max_novelty=3).fit(run(2700, 40), ["normal"] * 200)
    >>> model.predict_one({"p": 2690, "flow": 40})
    'unknown'
    >>> model.partial_fit(run(2690, 40), ["leak"] * 200).predict_one({"p": 2690, "flow": 40})
    'leak'
    >>> model.rules()[0].text
    'IF p is very low THEN leak'
    """

    def __init__(
        self,
        *,
        premise: str = "shrunk",
        membership: str = "auto",
        one_vs_rest: bool = False,
        consequent: str = "constant",
        vigilance: float | None = None,
        max_rules: int = 40,
        memory: float = 1000,
        detect_drift: bool = True,
        balanced: bool | str = "auto",
        max_novelty: float | None = None,
        threshold: float | None = None,
        persistence: int = 1,
        normal_label: Any = None,
        undersampling: float | None = None,
        prune_interval: int = 50,
        min_support: int = 20,
        min_accuracy: float = 0.0,
        max_age: int | None = None,
        merge_consequent: float = 0.1,
        merge_distance: float = 0.15,
        learning_rate: float = 0.05,
        initial_spread: float = 0.5,
    ) -> None:
        self.premise = premise
        self.membership = membership
        self.one_vs_rest = one_vs_rest
        self.consequent = consequent
        self.vigilance = vigilance
        self.max_rules = max_rules
        self.memory = memory
        self.detect_drift = detect_drift
        self.balanced = balanced
        self.max_novelty = max_novelty
        self.threshold = threshold
        self.persistence = persistence
        self.normal_label = normal_label
        self.undersampling = undersampling
        self.prune_interval = prune_interval
        self.min_support = min_support
        self.min_accuracy = min_accuracy
        self.max_age = max_age
        self.merge_consequent = merge_consequent
        self.merge_distance = merge_distance
        self.learning_rate = learning_rate
        self.initial_spread = initial_spread

    @classmethod
    def paper(cls, **changes: Any) -> Self:
        """Return a classifier with the paper's published settings, and any changes to them."""
        return cls(**PAPER_PARAMETERS | changes)

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Forget everything, then learn the rows in order. NaN is a missing value."""
        return self._learn_table(X, y, sample_weight, (), afresh=True)

    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Learn more rows; `classes` may list classes that are yet to come, but need not."""
        announced = () if classes is None else np.asarray(classes).tolist()
        afresh = not self.__sklearn_is_fitted__()
        return self._learn_table(X, y, sample_weight, announced, afresh=afresh)

    def learn_one(self, x: Row, y: Any, w: float = 1.0) -> None:
        """Learn one row with weight `w`: a mapping from feature to value, or a sequence.

        A key may be missing. A new key is a new feature, unless learning began with a table.
        """
        weights = _UNIT_WEIGHT if w == 1 else inputs.checked_weights([w], 1)
        if not weights[0] or not (len(x) or self.__sklearn_is_fitted__()):
            return
        if not self.__sklearn_is_fitted__():
            self._start(len(x), inputs.keys_of(x), takes_new_keys=True)
        elif self._known_keys and hasattr(x, "keys") and not self._known_keys.issuperset(x.keys()):
            keys = list(dict.fromkeys([*(self._keys or ()), *x.keys()]))
            inputs.single_row(x, keys, len(keys))  # refuse bad input before changing anything
            inputs.sorted_classes([*self._groups, y])
            self._learner.widen(len(keys))
            self._set_features(len(keys), keys, takes_new_keys=True)
        row = self._read_one(x)
        if y in self._groups:
            self._learner.learn(row, np.array([self._groups[y]], dtype=np.int64), weights)
        else:
            self._learn(row, np.zeros(1, dtype=int), np.array([y]).tolist(), weights, ())

    def to_state(self) -> State:
        """Return all that is needed to predict and to go on learning, as JSON values and arrays."""
        check_is_fitted(self)
        return {
            "parameters": self.get_params(),
            "keys": self._keys,
            "classes": self.classes_.tolist(),
            "labels": list(self._groups),
            "streaks": self._streaks.copy(),
            "takes_new_keys": bool(self._known_keys),
            **self._learner.to_state(),
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild a classifier from `to_state`."""
        parameters = {"detect_drift": False} | state["parameters"]  # format 1 had no such setting
        model, learner = cls(**parameters), Learner.from_state(state)
        base = learner.base
        n_features, keys = len(base.arrays.typical), state["keys"]
        if keys is not None:  # JSON has no tuples, which name the columns of a MultiIndex
            keys = [tuple(key) if isinstance(key, list) else key for key in keys]
        model._start(n_features, keys, state.get("takes_new_keys", False))
        model._learner = learner
        model._set_classes(state["labels"], inputs.sorted_classes(state["classes"]))
        if (
            len(model._groups) != base.n_classes
            or state["streaks"].shape != model.classes_.shape
            or (keys is not None and len(keys) != n_features)
        ):
            raise InputError("The classifier's names do not fit its rules.")
        model._streaks[:] = state["streaks"]
        return model

    def save(self, path: PathLike) -> None:
        """Write the classifier to a file that holds data only."""
        write_archive(path, ARCHIVE_KIND, self.to_state())

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a file written by `save`."""
        return read_archive(path, {ARCHIVE_KIND: cls.from_state})

    def _start(self, n_features: int, keys: list[Any] | None, takes_new_keys: bool) -> None:
        self._learner = Learner(new_rule_base(self.get_params(), n_features))
        self._set_features(n_features, keys, takes_new_keys)
        self._set_classes([], np.array([]))

    def _set_features(self, n_features: int, keys: list[Any] | None, takes_new_keys: bool) -> None:
        self.n_features_in_, self._keys = n_features, keys
        self._known_keys = set(keys or ()) if takes_new_keys else set()
        self.__dict__.pop("feature_names_in_", None)
        if keys is not None and all(isinstance(key, str) for key in keys):
            self.feature_names_in_ = np.array(keys, dtype=object)

    def _set_classes(self, labels: list[Any], classes: np.ndarray) -> None:
        columns = classes.tolist()
        self._groups = {label: number + 1 for number, label in enumerate(labels)}
        self._columns = np.array([columns.index(label) for label in labels], dtype=int)
        streaks = dict(zip(self.classes_, self._streaks, strict=True)) if labels else {}
        self._streaks = np.array([streaks.get(label, 0) for label in columns], int)
        self.classes_ = classes

    def _learn_table(
        self, X: Any, y: Any, sample_weight: Any, announced: Sequence[Any], *, afresh: bool
    ) -> Self:
        check_parameters(self.get_params())
        check_labelled(y)
        X = plain_table(X)
        # A stand-in takes the new columns, so that refused input leaves the old model whole.
        rows, y = validate_data(
            type(self)() if afresh else self, X, y, reset=afresh, **TABLE_FORMAT
        )
        weights = inputs.checked_weights(sample_weight, len(rows))
        if not weights.any():
            raise InputError("Some weight must be above zero.")
        if not (kept := weights > 0).all():
            rows, y, weights = rows[kept], y[kept], weights[kept]
        codes, labels = pd.factorize(y)
        if not isinstance(labels[0], str):
            check_classification_targets(y)
        rows = inputs.checked_rows(rows)
        if afresh:
            inputs.sorted_classes([*labels, *announced])  # refuse them before forgetting anything
            self._start(rows.shape[1], list(X.columns) if hasattr(X, "columns") else None, False)
        self._learn(rows, codes, labels.tolist(), weights, announced)
        return self

    def _learn(
        self,
        rows: np.ndarray,
        codes: np.ndarray,
        labels: list[Any],
        weights: np.ndarray,
        announced: Sequence[Any],
    ) -> None:
        classes = inputs.sorted_classes([*self.classes_.tolist(), *labels, *announced])
        known = [*self._groups, *(label for label in labels if label not in self._groups)]
        groups = np.array([known.index(label) + 1 for label in labels], dtype=np.int64)
        try:
            self._learner.learn(rows, groups[codes], weights)
        finally:  # an interrupted call keeps the rows that it has learned
            self._set_classes(known[: self._base.n_classes], classes)
