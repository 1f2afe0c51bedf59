"""An event while it runs: what has to be remembered to name and describe it."""

from dataclasses import dataclass, field
from typing import Literal, Self

import numpy as np

from tefd_bayes._shared.archive import State
from tefd_bayes._shared.jit import kernel
from tefd_bayes.monitor.history import Rows
from tefd_bayes.monitor.naming import Ballot
from tefd_bayes.monitor.storage import stored

ROWS_BEFORE, ROWS_AFTER = 320, 64  # around the alarm, kept to find the onset

# A weak event is overtaken when the score jumps to many times its mean, or to fewer in a sensor
# that had no part in it.
_WEAK, _SETTLED_ROWS = 1.5, 6
_JUMP, _JUMP_ELSEWHERE, _BYSTANDER = 10.0, 3.0, 0.7
_EVIDENCE, _COUNT, _LEVEL_SUM, _LEVEL_SQUARES = range(4)


@dataclass(eq=False)
class Episode:
    """The running record of one event. Rows are positions in the run.

    Attributes
    ----------
    number, kind, alarm, end
        As in `Event`.
    earliest : int
        The first row that may belong to it; of an instrument event, the onset itself.
    window, sensor : int
        The length and the sensor of the statistic that raised the alarm.
    stuck : ndarray
        Of an instrument event, the condition of each of its sensors; 0 for the others.
    totals : ndarray of shape (4, n_sensors)
        Sums over the flagged rows.
    ballot : Ballot
    announced : str
        The kind and name in the last notice.
    context : Rows or None
        The rows around the alarm, once they have all arrived.
    """

    number: int
    kind: Literal["process", "instrument"]
    alarm: int
    earliest: int
    window: int
    sensor: int
    stuck: np.ndarray
    totals: np.ndarray
    ballot: Ballot
    end: int = -1
    end_time: int = 0
    n_flagged: int = 0
    announced: str = ""
    context: Rows | None = field(default=None, repr=False)

    def add(self, rows: Rows, evidence: np.ndarray) -> Rows:
        """Take in flagged rows, up to one in which another event overtakes this; return them."""
        age = rows.start - self.alarm if self.kind == "process" else -len(evidence)
        count = _add_up(rows.levels, evidence, age, self.n_flagged, self.totals)
        if count:
            self.end, self.end_time = rows.start + count - 1, int(rows.times[count - 1])
            self.n_flagged += count
        return rows if count == len(evidence) else rows.between(rows.start, rows.start + count)

    @property
    def mean_evidence(self) -> np.ndarray:
        """Each sensor's mean score in the flagged rows."""
        return self.totals[_EVIDENCE] / self.n_flagged

    @property
    def level_and_spread(self) -> np.ndarray:
        """Each sensor's standardised mean and spread in the flagged rows; NaN without values."""
        count = np.where(self.totals[_COUNT] > 0, self.totals[_COUNT], np.nan)
        level, squares = self.totals[[_LEVEL_SUM, _LEVEL_SQUARES]] / count
        return np.array([level, np.sqrt(np.maximum(squares - level**2, 0))])

    def to_state(self) -> State:
        """Return JSON values and copies of the arrays."""
        return vars(self) | {
            "stuck": self.stuck.copy(),
            "totals": self.totals.copy(),
            "ballot": self.ballot.to_state(),
            "context": self.context and self.context._asdict(),
        }

    @classmethod
    def from_state(cls, state: State, width: int) -> Self:
        """Rebuild from `to_state`."""
        arrays: State = {
            "stuck": stored(state["stuck"], width, dtype=np.int8),
            "totals": stored(state["totals"], 4, width),
            "ballot": Ballot.from_state(state["ballot"], width),
            "context": state["context"] and Rows.from_state(state["context"], width),
        }
        return cls(**state | arrays)


@kernel
def _add_up(
    levels: np.ndarray, evidence: np.ndarray, age: int, n_flagged: int, totals: np.ndarray
) -> int:
    for row in range(len(levels)):
        if age + row >= _SETTLED_ROWS:
            sums, top = totals[_EVIDENCE], evidence[row].argmax()
            typical, own = sums.max() / (n_flagged + row), sums[top] / (n_flagged + row)
            jump = _JUMP_ELSEWHERE if own < _BYSTANDER else _JUMP
            if typical < _WEAK and evidence[row, top] > jump * max(typical, 1):
                return row
        for j in range(levels.shape[1]):
            totals[_EVIDENCE, j] += evidence[row, j]
            if levels[row, j] == levels[row, j]:
                totals[_COUNT, j] += 1
                totals[_LEVEL_SUM, j] += levels[row, j]
                totals[_LEVEL_SQUARES, j] += levels[row, j] ** 2
    return len(levels)
