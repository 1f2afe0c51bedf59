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
    peak : float
        The highest score so far.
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
    peak: float = 0.0
    announced: str = ""
    context: Rows | None = field(default=None, repr=False)

    def add(self, rows: Rows, evidence: np.ndarray) -> None:
        """Take in flagged rows."""
        self.end, self.end_time = rows.stop - 1, int(rows.times[-1])
        self.n_flagged += len(evidence)
        self.peak = max(self.peak, _add_up(rows.levels, evidence, self.totals))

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
def _add_up(levels: np.ndarray, evidence: np.ndarray, totals: np.ndarray) -> float:
    peak = 0.0
    for row in range(len(levels)):
        for j in range(levels.shape[1]):
            peak = max(peak, evidence[row, j])
            totals[_EVIDENCE, j] += evidence[row, j]
            if levels[row, j] == levels[row, j]:
                totals[_COUNT, j] += 1
                totals[_LEVEL_SUM, j] += levels[row, j]
                totals[_LEVEL_SQUARES, j] += levels[row, j] ** 2
    return peak
