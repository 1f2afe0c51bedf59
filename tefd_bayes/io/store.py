"""Holding rows until their order is known."""

import os
import tempfile
from typing import IO, Any

import numpy as np
import pandas as pd

from tefd_bayes.io.numbers import NOT_LOGGED
from tefd_bayes.io.parser import Parser

_HASHED_CELLS = 1 << 22


class Store:
    """The rows that a parser has made.

    Values fill one array, made for the rows that the parser expects, which can become the table
    uncopied. Those that do not fit are kept in blocks, which past the `room` in memory go to disk.
    """

    def __init__(self, parser: Parser, room: float = np.inf) -> None:
        self._parser, self._room = parser, room
        self._records = bytearray()  # it grows in place; joining arrays takes twice the room
        self._blocks: list[Any] = []  # each an array, or its offset in the file
        self._starts = [0]
        self._file: IO[bytes] | None = None

    def __len__(self) -> int:
        return self._starts[-1]

    @property
    def records(self) -> np.ndarray:
        """The rows' records."""
        return np.frombuffer(self._records, self._fields)

    def append(self, records: np.ndarray, values: np.ndarray) -> None:
        """Add the next rows."""
        if not self._blocks:
            size = min(self._parser.expected_rows, self._room / (8 * len(values) + 1))
            self._first = np.empty((len(values), max(int(size), len(records))))
            self._fields = records.dtype
        self._records += records.tobytes()
        self._room -= values.nbytes
        start, end = len(self), len(self) + len(records)
        free = self._first[:, start:end]
        if len(self._blocks) <= 1 and free.shape == values.shape:
            free[:] = values
            self._blocks, self._starts = [self._first[:, :end]], [0, end]
            return
        self._blocks.append(values)
        self._starts.append(end)
        if self._room < 0:
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
            self._blocks[-1] = self._file.seek(0, os.SEEK_END)
            np.save(self._file, values)

    def take(self, rows: np.ndarray, last_use: bool = False) -> np.ndarray:
        """Return some rows' values: a copy, unless this is the store's `last_use`."""
        shape, order = (len(self._parser.tags), len(rows)), np.argsort(rows, kind="stable")
        if last_use and np.shape(self._blocks[0]) == shape and (rows == np.arange(len(rows))).all():
            return self._blocks[0]
        out, bounds = np.empty(shape), np.searchsorted(rows[order], self._starts)
        for number in np.flatnonzero(np.diff(bounds)).tolist():
            places, block = order[bounds[number] : bounds[number + 1]], self._blocks[number]
            if self._file and isinstance(block, int):
                self._file.seek(block)
                block = np.load(self._file)
            target, source = _as_slice(places), _as_slice(rows[places] - self._starts[number])
            out[: len(block), target] = block[:, source]
            out[len(block) :, target] = self._parser.reasons.mark(NOT_LOGGED)
        return out

    def fingerprint(self, rows: np.ndarray) -> np.ndarray:
        """Return a hash of each row's values."""
        pieces = np.array_split(rows, 1 + len(rows) * len(self._parser.tags) // _HASHED_CELLS)
        frames = (pd.DataFrame(self.take(piece).T) for piece in pieces)
        return np.concatenate([pd.util.hash_pandas_object(frame, index=False) for frame in frames])

    def close(self) -> None:
        """Remove the file, if there is one."""
        if self._file:
            self._file.close()


def _as_slice(places: np.ndarray) -> np.ndarray | slice:
    """Return a slice where places are consecutive, since it copies many times faster."""
    return slice(places[0], places[-1] + 1) if (np.diff(places) == 1).all() else places
