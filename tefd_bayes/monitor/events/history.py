"""The last rows of a run, from which an event's beginning is read."""

from collections import deque
from typing import Annotated, NamedTuple

import numpy as np

LEVELS, EXPECTATIONS, INNOVATIONS, CONDITIONS = range(4)


class Rows(NamedTuple):
    """Consecutive rows of a run's sensors, from position `start`.

    Attributes
    ----------
    times : ndarray
    cells : ndarray
        By row, the four properties below. One array is quicker to hand to a kernel than four.
    """

    start: int
    times: Annotated[np.ndarray, np.int64, "row"]
    cells: Annotated[np.ndarray, np.float32, "row", 4, "sensor"]

    @staticmethod
    def none(start: int, width: int) -> "Rows":
        """Return no rows."""
        return Rows(start, np.empty(0, np.int64), np.empty((0, 4, width), np.float32))

    @staticmethod
    def joined(pieces: list["Rows"]) -> "Rows":
        """Return a copy of consecutive pieces, as one."""
        starts, times, cells = zip(*pieces, strict=True)
        return Rows(starts[0], np.concatenate(times), np.concatenate(cells))

    @property
    def levels(self) -> np.ndarray:
        """Each sensor's signal."""
        return self.cells[:, LEVELS]

    @property
    def expected(self) -> np.ndarray:
        """What each signal should have been."""
        return self.cells[:, EXPECTATIONS]

    @property
    def innovations(self) -> np.ndarray:
        """See `normal.residuals`."""
        return self.cells[:, INNOVATIONS]

    @property
    def condition(self) -> np.ndarray:
        """Whether each instrument was working, frozen or missing."""
        return self.cells[:, CONDITIONS]

    @property
    def stop(self) -> int:
        """The position after the last row."""
        return self.start + len(self.times)

    def between(self, start: int, stop: int) -> "Rows":
        """Return those of the rows from `start` up to `stop` that are here."""
        rows = slice(max(start - self.start, 0), max(stop - self.start, 0))
        return Rows(max(start, self.start), self.times[rows], self.cells[rows])


class RecentRows:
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
        return Rows.joined(pieces)


def mean_of(cells: np.ndarray) -> np.ndarray:
    """Return each sensor's mean over the rows that it has; 0 without any."""
    return np.nansum(cells, axis=0, dtype=float) / np.maximum(np.isfinite(cells).sum(axis=0), 1)
