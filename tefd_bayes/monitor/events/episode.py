"""An event while it runs: what has to be remembered to describe it."""

from dataclasses import dataclass, field
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np

from tefd_bayes._shared.archive import State
from tefd_bayes._shared.jit import kernel
from tefd_bayes.monitor.events.history import EXPECTATIONS, INNOVATIONS, LEVELS, Rows
from tefd_bayes.monitor.storage import from_state, to_state

ROWS_BEFORE, ROWS_AFTER = 704, 64  # around the alarm, kept to find the onset
NO_SLOT = -1
COUNT, LEVEL, LEVEL_SQUARE, EXPECTED, DEVIATION_SQUARE, INNOVATION_SQUARE = range(6)


class Sums(NamedTuple):
    """An episode's arrays, by sensor.

    Attributes
    ----------
    totals : ndarray
        Over the flagged rows.
    background : ndarray
        The level, innovation and deviation that an earlier event had brought about.
    stuck : ndarray
        Of an instrument event, the condition of each of its sensors; 0 for the others.
    """

    totals: Annotated[np.ndarray, float, 6, "sensor"]
    background: Annotated[np.ndarray, float, 3, "sensor"]
    stuck: Annotated[np.ndarray, np.int8, "sensor"]

    @staticmethod
    def zeros(width: int) -> "Sums":
        """Return those of an event without rows."""
        return Sums(np.zeros((6, width)), np.zeros((3, width)), np.zeros(width, np.int8))


@dataclass(eq=False)
class Episode:
    """The running record of one event. Rows are positions in the run.

    Attributes
    ----------
    number, kind, alarm, end
        As in `Event`.
    earliest : int
        The first row that may belong to it; of an instrument event, the onset itself.
    slot : int
        Where `grouping` keeps a process event.
    sums : Sums
    load : float
        The sum of its strength over the flagged rows.
    context : Rows or None
        The rows around the alarm, once they have all arrived.
    """

    number: int
    kind: Literal["process", "instrument"]
    alarm: int
    earliest: int
    slot: int
    sums: Sums
    end: int = -1
    end_time: int = 0
    n_flagged: int = 0
    load: float = 0.0
    context: Rows | None = field(default=None, repr=False)

    def add(self, rows: Rows, strengths: np.ndarray, is_newest: bool) -> None:
        """Take in rows in which it is flagged. What the sensors do tells of the newest event."""
        self.end, self.end_time = rows.stop - 1, rows.times.item(-1)
        totals = self.sums.totals
        self.load = _add_up(rows.cells, strengths, self.n_flagged, self.load, totals, is_newest)
        self.n_flagged += len(strengths)

    @property
    def means(self) -> np.ndarray:
        """The totals over their count; NaN for a sensor without values."""
        totals = self.sums.totals
        return totals / np.where(totals[COUNT] > 0, totals[COUNT], np.nan)

    def to_state(self) -> State:
        """Return JSON values and copies of the arrays."""
        return {name: to_state(value) for name, value in vars(self).items()}

    @classmethod
    def from_state(cls, state: State, width: int) -> Self:
        """Rebuild from `to_state`."""
        sums = from_state(Sums, state["sums"], {"sensor": width})
        context = state["context"] and from_state(Rows, state["context"], {"sensor": width})
        arrays: State = {"sums": sums, "context": context}
        return cls(**state | arrays)


@kernel
def _add_up(
    cells: np.ndarray,
    strengths: np.ndarray,
    n_flagged: int,
    load: float,
    totals: np.ndarray,
    is_newest: bool,
) -> float:
    """Add rows to the totals, if they tell of this event; return its load with them."""
    for row in range(len(cells)):
        # The rows in which the alarm only dies away must not water down what was wrong.
        load += strengths[row]
        weight = min(strengths[row] * (n_flagged + row + 1) / load, 1.0) ** 4
        for j in range(cells.shape[2] if is_newest else 0):
            level, expected = np.float64(cells[row, LEVELS, j]), cells[row, EXPECTATIONS, j]
            innovation = np.float64(cells[row, INNOVATIONS, j])
            if level == level:
                surprise = innovation**2 if innovation == innovation else 1.0
                totals[COUNT, j] += weight
                totals[LEVEL, j] += weight * level
                totals[LEVEL_SQUARE, j] += weight * level**2
                totals[EXPECTED, j] += weight * expected
                totals[DEVIATION_SQUARE, j] += weight * (level - expected) ** 2
                totals[INNOVATION_SQUARE, j] += weight * surprise
    return load
