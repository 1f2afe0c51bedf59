"""The last rows of a run, from which an event's beginning is read."""

from collections import deque
from typing import Annotated, NamedTuple

import numpy as np

Cells = Annotated[np.ndarray, np.float32, "row", "sensor"]


class Rows(NamedTuple):
    """Consecutive rows of a run's sensors, from position `start`.

    Attributes
    ----------
    times : ndarray
    levels, expected : ndarray
        Each signal, and what it should have been.
    innovations, condition : ndarray
        See `normal.residuals` and `normal.signals`.
    """

    start: int
    times: Annotated[np.ndarray, np.int64, "row"]
    levels: Cells
    expected: Cells
    innovations: Cells
    condition: Annotated[np.ndarray, np.int8, "row", "sensor"]

    @staticmethod
    def none(start: int, width: int) -> "Rows":
        """Return no rows."""
        cells = np.empty((0, width), np.float32)
        return Rows(start, np.empty(0, np.int64), cells, cells, cells, cells.astype(np.int8))

    @staticmethod
    def joined(pieces: list["Rows"]) -> "Rows":
        """Return a copy of consecutive pieces, as one."""
        _, *arrays = zip(*pieces, strict=True)
        return Rows(pieces[0].start, *map(np.concatenate, arrays))

    @property
    def stop(self) -> int:
        """The position after the last row."""
        return self.start + len(self.times)

    def between(self, start: int, stop: int) -> "Rows":
        """Return those of the rows from `start` up to `stop` that are here."""
        rows = slice(max(start - self.start, 0), max(stop - self.start, 0))
        return Rows(max(start, self.start), *(array[rows] for array in self[1:]))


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
        return Rows.joined(pieces)


def mean_of(cells: np.ndarray) -> np.ndarray:
    """Return each sensor's mean over the rows that it has; 0 without any."""
    return np.nansum(cells, axis=0, dtype=float) / np.maximum(np.isfinite(cells).sum(axis=0), 1)
