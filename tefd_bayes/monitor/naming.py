"""Naming events: the classifier votes on each flagged row, and the votes so far give the name."""

import zlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from tefd_bayes._shared.archive import State
from tefd_bayes._shared.jit import kernel
from tefd_bayes.monitor import novelty, signature
from tefd_bayes.monitor.classifiers import (
    Classifier,
    FuzzyClassifier,
    OtherClassifier,
    TreeClassifier,
)
from tefd_bayes.monitor.examples import Case, draw_examples
from tefd_bayes.monitor.history import Rows
from tefd_bayes.monitor.results import NORMAL, UNKNOWN
from tefd_bayes.monitor.storage import stored

NORMAL_CODE, UNKNOWN_CODE = -1, 0  # a fault's code is 1 + its place in ``classes_``
TUNE = dict(mature=64.0, memory=256.0, wp=0.25)

_VOTES, _NAMED_ROWS, _SHARES = range(3)


class Namer:
    """The faults that a monitor knows: a classifier, and patterns to tell when none of them fits."""

    def __init__(self, sensors: list[str]) -> None:
        self.classifier: Classifier | None = None
        self._sensors = sensors
        self._patterns: dict[str, np.ndarray] = {}

    @cached_property
    def names(self) -> np.ndarray:
        """The name for each code."""
        faults = self.classifier.estimator.classes_ if self.classifier else []
        return np.array([UNKNOWN, *map(str, faults), NORMAL], dtype=object)

    @cached_property
    def rules(self) -> list[str]:
        """The classifier's rules, by number."""
        return self.classifier.rules() if self.classifier else []

    @cached_property
    def edition(self) -> int:
        """A number that changes whenever something is learned."""
        return zlib.crc32(b"".join(known.tobytes() for known in self._patterns.values()))

    def fit(
        self, cases: Mapping[str, list[Case]], kind: Any, rng: np.random.Generator, **settings: Any
    ) -> None:
        """Learn all faults at once, with "tree", "fuzzy" or an estimator."""
        if isinstance(kind, str) and kind == "fuzzy":
            for name, own in cases.items():
                self.learn(name, own, rng)
        elif cases:
            drawn = [self._examples(name, own, rng) for name, own in cases.items()]
            features = pd.concat([table for table, _ in drawn], ignore_index=True)
            names = np.repeat(list(cases), [len(table) for table, _ in drawn])
            weights = np.concatenate([own / own.sum() for _, own in drawn])
            weights /= weights.mean()
            if isinstance(kind, str):
                seed = int(rng.integers(2**31))
                self.classifier = TreeClassifier.fit(
                    features, names, weights, random_state=seed, **settings
                )
            else:
                self.classifier = OtherClassifier(kind, features, names, weights)
            self._forget_derived()

    def learn(self, name: str, cases: list[Case], rng: np.random.Generator) -> None:
        """Add a fault, or more cases of one, to the fuzzy rules."""
        classifier = self.classifier or FuzzyClassifier()
        assert isinstance(classifier, FuzzyClassifier)
        features, _ = self._examples(name, cases, rng)
        classifier.learn(features.iloc[rng.permutation(len(features))], name)
        self.classifier = classifier
        self._forget_derived()

    def _examples(
        self, name: str, cases: list[Case], rng: np.random.Generator
    ) -> tuple[pd.DataFrame, np.ndarray]:
        moments, ages = draw_examples(cases, rng)
        known = novelty.patterns(moments)
        self._patterns[name] = known[rng.permutation(len(known))[: novelty.MAX_PATTERNS]]
        columns = signature.feature_names(self._sensors)
        return pd.DataFrame(signature.features(moments), columns=columns), ages ** TUNE["wp"]

    def _forget_derived(self) -> None:
        for name in ("names", "rules", "edition"):
            vars(self).pop(name, None)

    def assess(self, moments: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each signature's probabilities, rule, and whether it fits no known fault."""
        assert self.classifier
        probabilities, rules = self.classifier.assess(signature.features(moments))
        return probabilities, rules, novelty.is_novel(moments, moments)

    def to_state(self) -> State:
        """Return JSON values and arrays."""
        classifier = self.classifier and self.classifier.to_state()
        return {"classifier": classifier, "patterns": list(self._patterns.items())}

    def restore(self, state: State, kind: str) -> Self:
        """Take over what `to_state` holds."""
        if state["classifier"]:
            wrapper = {"tree": TreeClassifier, "fuzzy": FuzzyClassifier}[kind]
            self.classifier = wrapper.from_state(state["classifier"])
        self._patterns = {name: stored(known, -1, -1) for name, known in state["patterns"]}
        return self


@dataclass
class Ballot:
    """One event's signature, and the votes on its name.

    Attributes
    ----------
    sums : ndarray
        See `signature`.
    age : int
        The rows in the signature.
    tally : ndarray of shape (3, n_codes)
        For each name: its votes, the rows that it named, and the sum of its share in them.
    rule_votes : ndarray of shape (n_codes, n_rules)
    edition : int
        Of the namer that voted. Once more has been learned, the vote starts again.
    """

    sums: np.ndarray
    age: int = 0
    tally: np.ndarray = field(default_factory=lambda: np.zeros((3, 1)))
    rule_votes: np.ndarray = field(default_factory=lambda: np.zeros((1, 0)))
    edition: int = -1

    @classmethod
    def new(cls, width: int) -> Self:
        """Return the ballot of an event without rows."""
        return cls(signature.new_sums(width))

    def watch(self, rows: Rows) -> np.ndarray:
        """Add rows to the signature, without a vote; return its moments after each."""
        self.age += len(rows.times)
        return signature.running_moments(self.sums, rows.levels, rows.residuals, rows.condition)

    def vote(self, namer: Namer, rows: Rows) -> np.ndarray:
        """Add flagged rows; return the code of the leading name after each."""
        moments = self.watch(rows)
        codes = np.full(len(moments), UNKNOWN_CODE)
        if namer.classifier:
            shape = (len(namer.names) - 1, len(namer.rules))
            if self.edition != namer.edition or self.rule_votes.shape != shape:
                self.tally, self.rule_votes = np.zeros((3, shape[0])), np.zeros(shape)
                self.edition = namer.edition
            age = self.age - len(codes)
            _count(
                *namer.assess(moments),
                age,
                self.tally,
                self.rule_votes,
                codes,
                TUNE["mature"],
                TUNE["memory"],
            )
        return codes

    def winner(self, namer: Namer) -> str:
        """Return the name given to most rows."""
        return namer.names[self._winning_code(namer)]

    def verdict(self, namer: Namer) -> tuple[str, float, str]:
        """Return the name given to most rows, its share of the votes, and its main rule."""
        if (code := self._winning_code(namer)) == UNKNOWN_CODE:
            return UNKNOWN, np.nan, ""
        share = self.tally[_SHARES, code] / self.tally[_NAMED_ROWS].sum()
        return namer.names[code], float(share), namer.rules[self.rule_votes[code].argmax()]

    def _winning_code(self, namer: Namer) -> int:
        is_current = self.edition == namer.edition
        return int(self.tally[_NAMED_ROWS].argmax()) if is_current else UNKNOWN_CODE

    def to_state(self) -> State:
        """Return JSON values and copies of the arrays."""
        return asdict(self)

    @classmethod
    def from_state(cls, state: State, width: int) -> Self:
        """Rebuild from `to_state`."""
        sums = stored(state["sums"], *signature.new_sums(width).shape)
        tally = stored(state["tally"], 3, -1)
        rule_votes = stored(state["rule_votes"], tally.shape[1], -1)
        return cls(sums, int(state["age"]), tally, rule_votes, int(state["edition"]))


@kernel
def _count(
    probabilities: np.ndarray,
    rules: np.ndarray,
    is_novel: np.ndarray,
    age: int,
    tally: np.ndarray,
    rule_votes: np.ndarray,
    codes: np.ndarray,
    mature: float,
    memory: float,
) -> None:
    votes = tally[_VOTES]
    for row in range(len(codes)):
        weight = min(age + row + 1, mature)  # a signature of few rows says little
        leader, total = UNKNOWN_CODE, 0.0
        for code in range(len(votes)):
            if code == UNKNOWN_CODE:
                vote = weight * is_novel[row]
            else:
                vote = weight * (not is_novel[row]) * probabilities[row, code - 1]
            votes[code] += vote - votes[code] / memory
            rule_votes[code, rules[row]] += vote
            total += votes[code]
            if votes[code] > votes[leader]:
                leader = code
        codes[row] = leader
        tally[_NAMED_ROWS, leader] += 1
        for code in range(len(votes)):
            tally[_SHARES, code] += votes[code] / total
