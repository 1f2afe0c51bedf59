"""An event's name: the classifier votes on each flagged row, and the votes so far decide."""

from typing import Annotated, NamedTuple, Self

import numpy as np

from tefd_bayes._shared.archive import State
from tefd_bayes._shared.jit import kernel
from tefd_bayes._shared.names import UNKNOWN
from tefd_bayes.monitor.events.history import Rows
from tefd_bayes.monitor.naming.namer import NORMAL_CODE, UNKNOWN_CODE, Namer
from tefd_bayes.monitor.naming.signature import N_SUMS, new_sums, running_moments
from tefd_bayes.monitor.storage import from_state, to_state

_MATURE_ROWS = 64  # a younger signature says less, so its vote counts less
_VOTE_MEMORY = 128
_ESTABLISHED_ROWS = 256
_REACH_BESIDE = 0.75  # of the distance from an exemplar within which a signature is known
_BOLDNESS = 1.5  # the examples are blurred, so a share of the votes understates the probability
_VOTES, _NAMED_ROWS, _SHARES = range(3)


class _Counts(NamedTuple):
    sums: Annotated[np.ndarray, float, N_SUMS, "sensor"]  # see `signature`
    # For each name: its votes, the rows that it named, and the sum of its share in them.
    tally: Annotated[np.ndarray, float, 3, "code"]
    rule_votes: Annotated[np.ndarray, float, "code", "rule"]
    edition: int  # of the namer that voted; once more has been learned, the vote starts again


class Votes:
    """One event's signature, and the votes on its name.

    Attributes
    ----------
    age : int
        The rows in the signature.
    announced : str
        The kind and name in the last notice.
    """

    def __init__(self, namer: Namer) -> None:
        self.age, self.announced, self._namer = 0, "", namer
        self._counts = _Counts(new_sums(len(namer.noise)), np.zeros((3, 1)), np.zeros((1, 0)), -1)

    def add(
        self, rows: Rows, background: np.ndarray, is_flagged: bool, frozen: np.ndarray | None
    ) -> np.ndarray:
        """Add rows; return the code of the leading name after each, if they are flagged.

        `frozen` marks the sensors of an instrument event.
        """
        namer, counts = self._namer, self._counts
        moments = running_moments(counts.sums, rows, namer.noise, background)
        self.age += len(moments)
        codes = np.full(len(moments), UNKNOWN_CODE if is_flagged else NORMAL_CODE)
        if is_flagged and namer.experts:
            shape = (len(namer.faults) + 1, len(namer.rules))
            if counts.edition != namer.edition or counts.rule_votes.shape != shape:
                counts = _Counts(
                    counts.sums, np.zeros((3, shape[0])), np.zeros(shape), namer.edition
                )
                self._counts = counts
            ages = np.arange(self.age - len(moments) + 1, self.age + 1)
            # Beside another event, what is left after taking that one off can look like anything.
            reach = _REACH_BESIDE if background.any() else 1.0
            _count(*namer.assess(moments, ages, frozen, reach), ages, *counts[1:3], codes)
        return codes

    def verdict(self) -> tuple[str, float, str]:
        """Return the name given to most rows, the probability that it is right, and its rule."""
        _, tally, rule_votes, edition = self._counts
        code = tally[_NAMED_ROWS].argmax()
        if edition != self._namer.edition or code == UNKNOWN_CODE:
            return UNKNOWN, np.nan, ""
        share = tally[_SHARES, code] / tally[_NAMED_ROWS].sum()
        return (
            self._namer.names[code],
            1 - (1 - float(share)) ** _BOLDNESS,
            self._namer.rules[rule_votes[code].argmax()],
        )

    def to_state(self) -> State:
        """Return JSON values and copies of the arrays."""
        return to_state(self._counts) | {"age": self.age, "announced": self.announced}

    def restore(self, state: State) -> Self:
        """Go on from `to_state`."""
        self._counts = from_state(_Counts, state, {"sensor": len(self._namer.noise)})
        self.age, self.announced = int(state["age"]), str(state["announced"])
        return self


@kernel
def _count(
    probabilities: np.ndarray,
    rules: np.ndarray,
    is_novel: np.ndarray,
    ages: np.ndarray,
    tally: np.ndarray,
    rule_votes: np.ndarray,
    codes: np.ndarray,
) -> None:
    votes = tally[_VOTES]
    for row in range(len(codes)):
        weight = min(ages[row], _MATURE_ROWS)
        # A recognised fault that grows past all that training showed is still that fault.
        is_established = ages[row] > _ESTABLISHED_ROWS and votes.argmax() != UNKNOWN_CODE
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
