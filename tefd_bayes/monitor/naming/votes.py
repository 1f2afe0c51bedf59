"""An event's name: the classifier votes on the flagged rows, and the votes so far decide."""

from itertools import count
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
_STRIDES = (1, 2, 4, 8)  # in each stretch of that many rows, and ever after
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
        namer, first = self._namer, self.age + 1
        moments = running_moments(self._counts.sums, rows.cells, namer.noise, background)
        self.age += len(moments)
        if not (is_flagged and namer.experts):
            return np.full(len(moments), UNKNOWN_CODE if is_flagged else NORMAL_CODE)
        if self._counts.edition != namer.edition:
            self._start_again()
        codes, tally = np.empty(len(moments), int), self._counts.tally
        codes.fill(leader := tally[_VOTES].argmax())
        forced = 0 if tally.item(_VOTES, leader) else first  # its first vote does not wait
        every_age = range(first, self.age + 1)
        if voting := [age for age in every_age if age == forced or not age % _stride(age)]:
            ages, strides = np.array(voting), np.array([*map(_stride, voting)])
            # Beside another event, what is left after taking that one off can look like anything.
            reach = _REACH_BESIDE if np.count_nonzero(background) else 1.0
            opinions = namer.assess(moments.take(ages - first, axis=0), ages, frozen, reach)
            _count(*opinions, ages, strides, first, tally, self._counts.rule_votes, codes)
        return codes

    def rows_to_next_vote(self) -> float:
        """Return how many more flagged rows will have the last one's name."""
        if not self._namer.experts:
            return np.inf
        return next(n for n in count() if not (self.age + n + 1) % _stride(self.age + n + 1))

    def _start_again(self) -> None:
        n_codes, n_rules = len(self._namer.faults) + 1, len(self._namer.rules)
        tallies = np.zeros((3, n_codes)), np.zeros((n_codes, n_rules))
        self._counts = _Counts(self._counts.sums, *tallies, self._namer.edition)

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
        if self._counts.rule_votes.shape != (len(self._namer.faults) + 1, len(self._namer.rules)):
            self._start_again()
        self.age, self.announced = int(state["age"]), str(state["announced"])
        return self


def _stride(age: int) -> int:
    """Return for how many rows a vote stands. An old signature hardly changes from row to row."""
    return _STRIDES[age // _MATURE_ROWS] if age < _MATURE_ROWS * len(_STRIDES) else _STRIDES[-1]


@kernel
def _count(
    probabilities: np.ndarray,
    rules: np.ndarray,
    is_novel: np.ndarray,
    ages: np.ndarray,
    strides: np.ndarray,
    first_age: int,
    tally: np.ndarray,
    rule_votes: np.ndarray,
    codes: np.ndarray,
) -> None:
    """Count the votes cast at these ages, and write the leader into `codes` from each one on."""
    votes = tally[_VOTES]
    for k, age in enumerate(ages):
        weight = min(age, _MATURE_ROWS) * strides[k]
        # A recognised fault that grows past all that training showed is still that fault.
        is_established = age > _ESTABLISHED_ROWS and votes.argmax() != UNKNOWN_CODE
        if not (is_novel[k] and is_established):
            for code in range(len(votes)):
                if is_novel[k]:
                    vote = 0.0 if code else float(weight)
                else:
                    vote = weight * probabilities[k, code - 1] if code else 0.0
                votes[code] += vote - votes[code] * strides[k] / _VOTE_MEMORY
                rule_votes[code, rules[k]] += vote
        leader, total = votes.argmax(), votes.sum()
        for row in range(
            age - first_age, ages[k + 1] - first_age if k + 1 < len(ages) else len(codes)
        ):
            codes[row] = leader
        tally[_NAMED_ROWS, leader] += strides[k]
        for code in range(len(votes)):
            tally[_SHARES, code] += strides[k] * votes[code] / total
