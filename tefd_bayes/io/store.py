"""Holding a long file's values until their order is known."""

import tempfile
from typing import IO, Any

import numpy as np
import pandas as pd

_HASHED_CELLS = 1 << 22


class Store:
    """Blocks of values, each of shape (tags, rows): in memory or, past a size, on disk.

    Tags that appear later are `absent` from the earlier blocks.
    """

    def __init__(self, absent: float, memory_bytes: float = np.inf) -> None:
        self._absent, self._room = absent, memory_bytes
        self._blocks: list[Any] = []  # each an array, or its offset in the file
        self._starts = [0]
        self._tags = 0
        self._file: IO[bytes] | None = None

    def __len__(self) -> int:
        return self._starts[-1]

    def append(self, block: np.ndarray) -> None:
        """Add the next rows."""
        self._tags = max(self._tags, len(block))
        self._starts.append(len(self) + block.shape[1])
        self._blocks.append(block)
        self._room -= block.nbytes
        if self._room < 0:
            first = len(self._blocks) - 1 if self._file else 0
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
            for number in range(first, len(self._blocks)):
                held, self._blocks[number] = self._blocks[number], self._file.tell()
                np.save(self._file, held)

    def take(self, rows: np.ndarray, last_use: bool = False) -> np.ndarray:
        """Return a copy of some rows. On the `last_use`, blocks are freed as they are copied."""
        out = np.empty((self._tags, len(rows)))
        order = None if (np.diff(rows) > 0).all() else np.argsort(rows)
        ascending = rows if order is None else rows[order]
        bounds = np.searchsorted(ascending, self._starts)
        for number in np.flatnonzero(np.diff(bounds)).tolist():
            part = slice(bounds[number], bounds[number + 1])
            within = ascending[part] - self._starts[number]
            unbroken = within[-1] - within[0] + 1 == len(within)
            source = slice(within[0], within[-1] + 1) if unbroken else within
            block, target = self._block(number), part if order is None else order[part]
            out[: len(block), target], out[len(block) :, target] = block[:, source], self._absent
            if last_use:
                self._blocks[number] = None
        return out

    def fingerprint(self, rows: np.ndarray) -> np.ndarray:
        """Return a hash of each row's values."""
        pieces = np.array_split(rows, 1 + len(rows) * self._tags // _HASHED_CELLS)
        frames = (pd.DataFrame(self.take(piece).T) for piece in pieces)
        return np.concatenate([pd.util.hash_pandas_object(frame, index=False) for frame in frames])

    def close(self) -> None:
        """Remove the file, if there is one."""
        if self._file:
            self._file.close()

    def _block(self, number: int) -> np.ndarray:
        if self._file is None:
            return self._blocks[number]
        self._file.seek(self._blocks[number])
        return np.load(self._file)
