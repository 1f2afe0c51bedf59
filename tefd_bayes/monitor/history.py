"""The last few hundred rows of a run, from which an event's beginning is read."""

from collections import deque
from typing import NamedTuple, Self

import numpy as np

from tefd_bayes._shared.archive import State
from tefd_bayes.monitor.storage import stored


class Rows(NamedTuple):
    """Consecutive rows of a run, from position `start`. See `Block` for the arrays."""

    start: int
    times: np.ndarray
    levels: np.ndarray
    residuals: np.ndarray
    condition: np.ndarray

    @property
    def stop(self) -> int:
        """The position after the last row."""
        return self.start + len(self.times)

    def between(self, start: int, stop: int) -> "Rows":
        """Return those of the rows from `start` up to `stop` that are here."""
        rows = slice(max(start - self.start, 0), max(stop - self.start, 0))
        return Rows(max(start, self.start), *(array[rows] for array in self[1:]))

    @classmethod
    def from_state(cls, state: State, width: int) -> Self:
        """Rebuild from ``rows._asdict()``."""
        times = stored(state["times"], -1, dtype=np.int64)
        return cls(
            int(state["start"]),
            times,
            stored(state["levels"], len(times), width),
            stored(state["residuals"], len(times), width),
            stored(state["condition"], len(times), width, dtype=np.int8),
        )


class History:
    """Keeps the newest rows, and at least `length` before them."""

    def __init__(self, length: int, first: Rows) -> None:
        self._length, self._pieces = length, deque([first])

    def add(self, rows: Rows) -> None:
        """Append the next rows."""
        self._pieces.append(rows)
        while self._pieces[1].start <= rows.start - self._length:
            self._pieces.popleft()

    def between(self, start: int, stop: int) -> Rows:
        """Return a copy of those of the rows from `start` up to `stop` that are still kept."""
        pieces = [piece for piece in self._pieces if piece.stop > start and piece.start < stop]
        pieces = pieces or [self._pieces[-1]]
        pieces[0] = pieces[0].between(start, stop)
        pieces[-1] = pieces[-1].between(start, stop)
        _, *arrays = zip(*pieces, strict=True)
        return Rows(pieces[0].start, *map(np.concatenate, arrays))
