"""Telling new rows from those that an earlier export, or an earlier start, already brought."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from tefd_bayes._shared.errors import InputError

_NEVER = int(np.iinfo(np.int64).min) // 2
_HOUR = 3_600_000_000  # in microseconds


@dataclass
class SeenRows:
    """What identifies the rows taken so far. Its fields are saved with the watcher's state.

    With timestamps, a row is new if it is later than all before it. A time may also come twice
    within one input, when the clock is put back or the seconds are left out. Such a row is new if
    its values differ from those seen at that time.

    Without timestamps, an input that starts with the same row as the last one is that input again,
    and is taken up where it was left.
    """

    clock: str = ""
    latest: int = _NEVER
    recent_times: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    recent_hashes: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint64))
    first_hash: int = 0
    last_hash: int = 0
    n_taken: int = 0

    def __post_init__(self) -> None:
        if self.recent_times.shape != self.recent_hashes.shape:
            raise ValueError("the recent times and hashes differ in number")
        self.start_input()

    def start_input(self) -> None:
        """Expect the first row of a file or a pipe."""
        self._reached, self._n_read = _NEVER, 0

    def admit(self, table: pd.DataFrame) -> np.ndarray:
        """Mark the rows that are new, and remember them."""
        index = table.index
        timed = isinstance(index, pd.DatetimeIndex)
        clock = "no timestamps" if not timed else "a time zone" if index.tz else "no time zone"
        if self.clock not in ("", clock):
            raise InputError(
                f"The input has {clock}, but the rows watched so far had {self.clock}. Read it "
                "with the same options as before, or name a new --state."
            )
        self.clock = clock
        if not timed:
            return self._by_position(pd.util.hash_pandas_object(table, index=False).to_numpy())
        times = index.as_unit("us").asi8
        return self._by_time(times, pd.util.hash_pandas_object(table.set_axis(times)).to_numpy())

    def _by_time(self, times: np.ndarray, hashes: np.ndarray) -> np.ndarray:
        reached = np.maximum.accumulate(np.r_[self._reached, times])
        latest = np.maximum(reached, self.latest)
        new = times > latest[:-1]
        again = (times <= reached[:-1]) & (times > latest[:-1] - _HOUR)
        if again.any():
            known = pd.Index(np.r_[self.recent_hashes, hashes]).duplicated()
            new |= again & ~known[len(self.recent_hashes) :]
        self._reached, self.latest = int(reached[-1]), int(latest[-1])
        times, hashes = np.r_[self.recent_times, times[new]], np.r_[self.recent_hashes, hashes[new]]
        recent = times > self.latest - _HOUR
        self.recent_times, self.recent_hashes = times[recent], hashes[recent]
        return new

    def _by_position(self, hashes: np.ndarray) -> np.ndarray:
        if not self._n_read and int(hashes[0]) != self.first_hash:
            self.first_hash, self.n_taken = int(hashes[0]), 0
        positions = self._n_read + np.arange(len(hashes))
        if (hashes[positions == self.n_taken - 1] != self.last_hash).any():
            raise InputError(
                "The input starts like the last one but goes on differently, and has no timestamps "
                "to tell which rows are new. Name a new --state."
            )
        self._n_read += len(hashes)
        new = positions >= self.n_taken
        if new.any():
            self.n_taken, self.last_hash = self._n_read, int(hashes[-1])
        return new
