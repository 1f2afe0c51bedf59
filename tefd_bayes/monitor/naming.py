"""Naming events: the classifier votes on each flagged row, and the votes so far give the name."""

import zlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from tefd_bayes._shared.archive import State
from tefd_bayes._shared.jit import kernel
from tefd_bayes._shared.names import NORMAL, UNKNOWN
from tefd_bayes.monitor import signature
from tefd_bayes.monitor.classifiers import (
    Classifier,
    FuzzyClassifier,
    OtherClassifier,
    TreeClassifier,
)
from tefd_bayes.monitor.examples import Case, blurred, draw_examples
from tefd_bayes.monitor.history import Rows
from tefd_bayes.monitor.novelty import Gallery, Likeness
from tefd_bayes.monitor.storage import stored

NORMAL_CODE, UNKNOWN_CODE = -1, 0  # a fault's code is 1 + its place in `Classifier.faults`

_TREE_EXAMPLES, _FUZZY_EXAMPLES = 700, 300  # of a fault with one case
_FUZZY_WORDS = 3  # the first in the glossary; the rest are ratios, which a covariance captures
_AGE_POWER = 0.25  # of an example's weight: most flagged rows have old signatures
_MATURE_ROWS = 64  # a younger signature says less, so its vote counts less
_VOTE_MEMORY = 128
_ESTABLISHED_ROWS = 256
_VOTES, _NAMED_ROWS, _SHARES = range(3)


class Namer:
    """The faults that a monitor knows: a classifier, and a likeness of each to check it against.

    Attributes
    ----------
    classifier : Classifier or None
    names : ndarray
        The name for each code.
    rules : list of str
    edition : int
        A number that changes whenever something is learned.
    """

    def __init__(self, sensors: list[str]) -> None:
        self._sensors = sensors
        self._likenesses: dict[str, Likeness] = {}
        self._adopt(None)

    def fit(
        self, cases: Mapping[str, list[Case]], kind: Any, rng: np.random.Generator, **settings: Any
    ) -> None:
        """Learn all faults at once, with "tree", "fuzzy" or an estimator."""
        if isinstance(kind, str) and kind == "fuzzy":
            for name, own in cases.items():
                self.learn(name, own, rng)
        elif cases:
            drawn = [self._examples(name, own, _TREE_EXAMPLES, rng) for name, own in cases.items()]
            features = pd.concat([table for table, _ in drawn], ignore_index=True)
            names = np.repeat(list(cases), [len(table) for table, _ in drawn])
            weights = np.concatenate([own / own.sum() for _, own in drawn])
            weights /= weights.mean()
            seed = int(rng.integers(2**31))
            if isinstance(kind, str):
                self._adopt(
                    TreeClassifier.fit(features, names, weights, random_state=seed, **settings)
                )
            else:
                self._adopt(OtherClassifier(kind, features, names, weights, seed))

    def learn(self, name: str, cases: list[Case], rng: np.random.Generator) -> None:
        """Add a fault, or more cases of one, to the fuzzy rules."""
        classifier = self.classifier or FuzzyClassifier()
        assert isinstance(classifier, FuzzyClassifier)
        features, _ = self._examples(name, cases, _FUZZY_EXAMPLES, rng)
        classifier.learn(features.iloc[:, : _FUZZY_WORDS * len(self._sensors)], name)
        self._adopt(classifier)

    def _examples(
        self, name: str, cases: list[Case], count: int, rng: np.random.Generator
    ) -> tuple[pd.DataFrame, np.ndarray]:
        moments, ages, wanders = draw_examples(cases, count, rng)
        self._likenesses[name] = Likeness.of(moments, wanders, self._likenesses.get(name))
        columns = signature.feature_names(self._sensors)
        features = signature.features(blurred(moments, rng))
        return pd.DataFrame(features, columns=columns), ages**_AGE_POWER

    def _adopt(self, classifier: Classifier | None) -> None:
        faults = classifier.faults if classifier else []
        self.classifier = classifier
        self.names = np.array([UNKNOWN, *faults, NORMAL], dtype=object)
        self.rules = classifier.rules() if classifier else []
        likenesses = [self._likenesses[name] for name in faults]
        self.edition = zlib.crc32(b"".join(one.patterns.tobytes() for one in likenesses))
        self._gallery = Gallery(likenesses) if classifier else None

    def assess(
        self, moments: np.ndarray, frozen: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each signature's probabilities, rule, and whether it fits no known fault."""
        assert self.classifier and self._gallery
        probabilities, rules = self.classifier.assess(signature.features(moments))
        likeliest = probabilities.argmax(axis=1)
        is_novel = self._gallery.is_novel(moments, likeliest)
        if frozen is not None:  # or a calm plant with a dead sensor would pass for a faint fault
            is_novel |= ~self._gallery.freezes(likeliest, frozen)
        return probabilities, rules, is_novel

    def to_state(self) -> State:
        """Return JSON values and arrays."""
        return {
            "classifier": self.classifier and self.classifier.to_state(),
            "likenesses": [(name, asdict(one)) for name, one in self._likenesses.items()],
        }

    def restore(self, state: State, kind: str) -> Self:
        """Take over what `to_state` holds."""
        width = len(self._sensors)
        self._likenesses = {
            name: Likeness.from_state(one, width) for name, one in state["likenesses"]
        }
        if state["classifier"]:
            wrapper = TreeClassifier if kind == "tree" else FuzzyClassifier
            self._adopt(wrapper(state["classifier"]))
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
        return signature.running_moments(self.sums, rows)

    def vote(self, namer: Namer, rows: Rows, frozen: np.ndarray | None = None) -> np.ndarray:
        """Add flagged rows; return the code of the leading name after each.

        `frozen` marks the sensors of an instrument event.
        """
        moments = self.watch(rows)
        codes = np.full(len(moments), UNKNOWN_CODE)
        if namer.classifier:
            shape = (len(namer.names) - 1, len(namer.rules))
            if self.edition != namer.edition or self.rule_votes.shape != shape:
                self.tally, self.rule_votes = np.zeros((3, shape[0])), np.zeros(shape)
                self.edition = namer.edition
            age = self.age - len(codes)
            _count(*namer.assess(moments, frozen), age, self.tally, self.rule_votes, codes)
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
) -> None:
    votes = tally[_VOTES]
    for row in range(len(codes)):
        weight = min(age + row + 1, _MATURE_ROWS)
        # A recognised fault that grows past all that training showed is still that fault.
        is_established = age + row >= _ESTABLISHED_ROWS and votes.argmax() != UNKNOWN_CODE
        if not (is_novel[row] and is_established):
            for code in range(len(votes)):
                if is_novel[row]:
                    vote = 0.0 if code else float(weight)
                else:
                    vote = weight * probabilities[row, code - 1] if code else 0.0
                votes[code] += vote - votes[code] / _VOTE_MEMORY
                rule_votes[code, rules[row]] += vote
        codes[row], total = votes.argmax(), votes.sum()
        tally[_NAMED_ROWS, codes[row]] += 1
        for code in range(len(votes)):
            tally[_SHARES, code] += votes[code] / total
