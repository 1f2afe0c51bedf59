"""The faults that a monitor knows, and which of them a signature looks like."""

import zlib
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd

from tefd_bayes._shared.archive import State
from tefd_bayes._shared.names import NORMAL, UNKNOWN
from tefd_bayes.monitor.naming.classifiers import (
    MAX_FUZZY_SENSORS,
    Classifier,
    FuzzyClassifier,
    OtherClassifier,
    TreeClassifier,
)
from tefd_bayes.monitor.naming.examples import Case, blurred, draw_examples
from tefd_bayes.monitor.naming.novelty import Exemplars, NoveltyTest
from tefd_bayes.monitor.naming.rules import Wording
from tefd_bayes.monitor.naming.signature import FEATURES, features
from tefd_bayes.monitor.storage import from_state, to_state

NORMAL_CODE, UNKNOWN_CODE = -1, 0  # a fault's code is 1 + its place in `Namer.faults`
TREE_FEATURES = list(FEATURES)
FUZZY_FEATURES = ["level", "offset", "surprise"]  # a covariance captures their ratios

_TREE_EXAMPLES, _FUZZY_EXAMPLES = 1400, 300  # of a fault with one case
_AGE_POWER = 0.25  # of an example's weight: most flagged rows have old signatures
_KINDS: dict[str, Any] = {one.kind: one for one in (TreeClassifier, FuzzyClassifier)}


class Expert:
    """A classifier, the features of each sensor that it takes, and the exemplars of its faults."""

    def __init__(
        self, classifier: Classifier, features: list[str], exemplars: Mapping[str, Exemplars]
    ) -> None:
        self.classifier, self.features = classifier, features
        self.exemplars = {name: exemplars[name] for name in classifier.faults}
        self._places = np.array([FEATURES.index(feature) for feature in features])
        self._novelty = NoveltyTest(list(self.exemplars.values()))

    def assess(
        self, moments: np.ndarray, ages: np.ndarray, frozen: np.ndarray | None, enough: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each signature's probabilities, rule, and distance from the exemplars."""
        table = features(moments).take(self._places, axis=1).reshape(len(moments), -1)
        probabilities, rules = self.classifier.assess(table)
        likeliest = probabilities.argmax(axis=1)
        distances = self._novelty.distances(moments, ages, likeliest, enough)
        if frozen is not None:  # or a calm plant with a dead sensor would pass for a faint fault
            distances[~self._novelty.freezes(likeliest, frozen)] = np.inf
        return probabilities, rules, distances

    def to_state(self) -> State:
        """Return JSON values and arrays."""
        return {
            "kind": self.classifier.kind,
            "classifier": self.classifier.to_state(),
            "features": self.features,
            "exemplars": [(name, to_state(own)) for name, own in self.exemplars.items()],
        }

    @classmethod
    def from_state(cls, state: State, width: int) -> Self:
        """Rebuild from `to_state`."""
        sizes = {"sensor": width, "two a sensor": 2 * width}
        exemplars = {
            name: from_state(Exemplars, own, {**sizes}) for name, own in state["exemplars"]
        }
        return cls(_KINDS[state["kind"]](state["classifier"]), state["features"], exemplars)


class Namer:
    """Names signatures. Faults learned later, or from a sister plant, have experts of their own.

    Attributes
    ----------
    experts : list of Expert
    faults, rules : list of str
    names : ndarray
        The name for each code.
    edition : int
        A number that changes whenever something is learned.
    noise : ndarray
        The size of each sensor's normal deviation.
    """

    def __init__(self, wording: Wording, experts: list[Expert] | None = None) -> None:
        self._wording = wording
        self.noise = wording.model.regression.noise[: len(wording.sensors)]
        self.adopt(experts or [])

    def adopt(self, experts: list[Expert]) -> None:
        """Name faults with these experts from now on."""
        self.experts = experts
        self.faults = list({name: None for expert in experts for name in expert.exemplars})
        self.names = np.array([UNKNOWN, *self.faults, NORMAL], dtype=object)
        rules = [expert.classifier.rules(self._wording, expert.features) for expert in experts]
        self.rules = [rule for own in rules for rule in own]
        self._first_rules = np.cumsum([0, *map(len, rules)])
        self._columns = [[*map(self.faults.index, expert.exemplars)] for expert in experts]
        patterns = [own.patterns for expert in experts for own in expert.exemplars.values()]
        self.edition = zlib.crc32(b"".join(map(np.ndarray.tobytes, patterns)))

    def fit(
        self, cases: Mapping[str, list[Case]], kind: Any, rng: np.random.Generator, **settings: Any
    ) -> None:
        """Learn several faults at once, with "tree", "fuzzy" or an estimator."""
        if isinstance(kind, str) and kind == "fuzzy":
            for name, own in cases.items():
                self.learn(name, own, rng)
        elif cases:
            drawn = [
                self._examples(own, _TREE_EXAMPLES, TREE_FEATURES, rng) for own in cases.values()
            ]
            tables, ages, exemplars = zip(*drawn, strict=True)
            names = np.repeat(list(cases), [len(table) for table in tables])
            weights = np.concatenate([own**_AGE_POWER / (own**_AGE_POWER).sum() for own in ages])
            data = pd.concat(tables, ignore_index=True), names, weights / weights.mean()
            seed = int(rng.integers(2**31))
            classifier: Classifier = (
                TreeClassifier.fit(*data, random_state=seed, **settings)
                if isinstance(kind, str)
                else OtherClassifier(kind, *data, seed)
            )
            known = dict(zip(cases, exemplars, strict=True))
            self.adopt([*self.experts, Expert(classifier, TREE_FEATURES, known)])

    def learn(self, name: str, cases: list[Case], rng: np.random.Generator) -> None:
        """Add a fault, or more cases of one, without the data of the others."""
        if len(self.noise) > MAX_FUZZY_SENSORS:
            return self.fit({name: cases}, "tree", rng)
        others, classifier, chosen, known = self.experts, FuzzyClassifier(), FUZZY_FEATURES, {}
        if others and isinstance(last := others[-1].classifier, FuzzyClassifier):
            classifier, chosen, known = last, others[-1].features, dict(others[-1].exemplars)
            others = others[:-1]
        table, _, known[name] = self._examples(cases, _FUZZY_EXAMPLES, chosen, rng, known.get(name))
        classifier.learn(table, name)
        return self.adopt([*others, Expert(classifier, chosen, known)])

    def _examples(
        self,
        cases: list[Case],
        count: int,
        chosen: list[str],
        rng: np.random.Generator,
        earlier: Exemplars | None = None,
    ) -> tuple[pd.DataFrame, np.ndarray, Exemplars]:
        moments, ages, wanders = draw_examples(cases, count, self.noise, rng)
        table = features(blurred(moments, wanders, rng))[:, [*map(FEATURES.index, chosen)]]
        columns = [f"{sensor} {feature}" for feature in chosen for sensor in self._wording.sensors]
        frame = pd.DataFrame(table.reshape(len(table), -1), columns=columns)
        return frame, ages, Exemplars.of(moments, ages, wanders, earlier)

    def assess(
        self, moments: np.ndarray, ages: np.ndarray, frozen: np.ndarray | None, reach: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each signature's probabilities and rule, from the expert nearest to it.

        Last comes whether it is novel: further than `reach` from every exemplar.
        """
        if len(self.experts) == 1:
            probabilities, rules, distances = self.experts[0].assess(moments, ages, frozen, reach)
            return probabilities, rules, distances > reach
        probabilities = np.zeros((len(moments), len(self.faults)))
        rules, distances = np.zeros(len(moments), int), np.full(len(moments), np.inf)
        for expert, columns, first in zip(
            self.experts, self._columns, self._first_rules, strict=False
        ):
            shares, own_rules, own = expert.assess(moments, ages, frozen, 0.0)
            nearer = np.flatnonzero(own < distances)
            probabilities[nearer] = 0
            probabilities[nearer[:, None], columns] = shares[nearer]
            rules[nearer], distances[nearer] = first + own_rules[nearer], own[nearer]
        return probabilities, rules, distances > reach
