"""Telling new rows from those that came before, and from those with a wrong date."""

import time
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import pandas as pd

from tefd_bayes._shared.errors import InputError
from tefd_bayes.io.times import DAY, HOUR, SECOND

SEEN, NEW, AHEAD, UNSURE = range(4)  # what a row is; the next will settle an unsure one

_NEVER = int(np.iinfo(np.int64).min) // 2
_REMEMBERED = 2000  # rows, and at least those of the last hour
_JUMP_STEPS, _LEAST_JUMP = 10, 2 * HOUR  # more than the clock skips in spring
_STRAY_ROWS = 12  # so many may be out of place, rather than the rows that follow them
_ROWS_TO_DIFFER = 20


@dataclass
class SeenRows:
    """What identifies the rows taken so far. Its fields are saved with the watcher's state.

    With timestamps, a row is new if it is later than all before it. A time may also come twice
    within one input, when the clock is put back or the seconds are left out. Such a row is new if
    its values differ from those seen at that time.

    A jump ahead is an outage or a wrong date. It is believed once a second row follows, and taken
    back if rows then turn up within the `gap` that it left.

    Without timestamps, an input that starts with the same row as the last one is that input again,
    and is taken up where it was left.
    """

    clock: str = ""
    earliest: int = _NEVER
    latest: int = _NEVER
    gap: list[int] = field(default_factory=lambda: [_NEVER, _NEVER])
    recent_times: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    recent_hashes: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint64))
    first_hash: int = 0
    last_hash: int = 0
    n_taken: int = 0

    def __post_init__(self) -> None:
        if self.recent_times.shape != self.recent_hashes.shape:
            raise ValueError("the recent times and hashes differ in number")
        self.start_input()

    @property
    def step(self) -> int:
        """The usual microseconds between rows; 0 if that is not known."""
        steps = np.diff(self.recent_times[-100:])
        return int(np.median(steps[steps > 0])) if (steps > 0).any() else 0

    def start_input(self) -> None:
        """Expect the first row of a file or a pipe."""
        self._reached, self._n_read = _NEVER, 0

    def admit(self, table: pd.DataFrame) -> np.ndarray:
        """Say what each row is, and remember those that are new."""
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
        times, hashes = _identify(table)
        steps = np.diff(times)
        usual = self.step or (int(np.median(abs(steps))) if len(steps) > _STRAY_ROWS else 0)
        jump, verdicts = max(_JUMP_STEPS * usual, _LEAST_JUMP), np.full(len(times), SEEN)
        cuts = (abs(steps) > jump) | np.diff(times > self.gap[0])
        for start, stop in pairwise([0, *np.flatnonzero(cuts) + 1, len(times)]):
            doubt = self._doubt(times[start:stop], hashes[start:stop], times[stop:], jump)
            verdicts[start:stop] = doubt or self._by_time(times[start:stop], hashes[start:stop])
        return verdicts

    def agrees(self, table: pd.DataFrame) -> bool | None:
        """Tell whether rows are this feed's, or certainly another's; None if nothing shows it."""
        if not (isinstance(table.index, pd.DatetimeIndex) and len(self.recent_times)):
            return None
        times, hashes = _identify(table)
        if np.isin(hashes, self.recent_hashes).any():
            return True
        shared = np.count_nonzero((times >= self.recent_times.min()) & (times <= self.latest))
        return False if shared >= _ROWS_TO_DIFFER or times.max() < self.earliest else None

    def _doubt(self, times: np.ndarray, hashes: np.ndarray, later: np.ndarray, jump: int) -> int:
        """Judge rows that lie close together in time: `AHEAD`, `UNSURE`, or else 0."""
        first, tomorrow = int(times[0]), time.time() * SECOND + DAY
        if self.gap[0] < first < self.gap[1] - jump:
            self.latest, self._reached, self.gap = self.gap[0], _NEVER, [_NEVER, _NEVER]
        if first <= self.latest + jump or hashes[0] in self.recent_hashes:
            return 0
        returns = (later[:_STRAY_ROWS] > self.latest) & (later[:_STRAY_ROWS] < first - jump)
        is_first = self.latest == _NEVER
        if len(times) <= _STRAY_ROWS and returns.any():
            return AHEAD
        if not is_first and first > tomorrow > self.latest + jump:
            return AHEAD
        if not is_first and len(times) == 1 and not (later[:1] > first).any():
            return UNSURE
        if not is_first or first > tomorrow:
            self.gap = [self.latest, first]
        return 0

    def _by_time(self, times: np.ndarray, hashes: np.ndarray) -> np.ndarray:
        known = pd.Index(np.r_[self.recent_hashes, hashes]).duplicated()[len(self.recent_hashes) :]
        # Rows of a jump that was taken back are known, and must not move the clock again.
        counted = np.where(known & (times > self.latest + HOUR), _NEVER, times)
        reached = np.maximum.accumulate(np.r_[self._reached, counted])
        latest = np.maximum(reached, self.latest)
        again = (times <= reached[:-1]) & (times > latest[:-1] - HOUR)
        new = ((times > latest[:-1]) | again) & ~known
        if self.latest == _NEVER:
            self.earliest = int(times[0])
        self._reached, self.latest = int(reached[-1]), int(latest[-1])
        times, hashes = np.r_[self.recent_times, times[new]], np.r_[self.recent_hashes, hashes[new]]
        recent = times > self.latest - HOUR
        recent[-_REMEMBERED:] = True
        self.recent_times, self.recent_hashes = times[recent], hashes[recent]
        if not recent.all() and times[~recent].max() >= self.gap[1]:  # too late to take it back
            self.gap = [_NEVER, _NEVER]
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
        return np.where(new, NEW, SEEN)


def _identify(table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    times = table.index.as_unit("us").asi8
    return times, pd.util.hash_pandas_object(table.set_axis(times)).to_numpy()
