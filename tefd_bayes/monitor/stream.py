"""One run's passage through a monitor: batch, chunks and single rows all go through here."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd

from tefd_bayes._shared.archive import State
from tefd_bayes._shared.errors import InputError
from tefd_bayes._shared.rows import NO_TIME
from tefd_bayes.monitor.baseline import Baseline
from tefd_bayes.monitor.describe import Describer
from tefd_bayes.monitor.detector import Detector
from tefd_bayes.monitor.episode import Episode
from tefd_bayes.monitor.naming import Namer
from tefd_bayes.monitor.results import Event, Notice, Reading, Status
from tefd_bayes.monitor.tables import (
    LONG_GAP,
    Columns,
    as_table,
    chunks,
    follows_gap,
    nanoseconds,
    usual_interval,
)
from tefd_bayes.monitor.tracker import Tracker

_INTERVAL_TOLERANCE, _ROWS_TO_JUDGE_INTERVAL = 2.5, 20
_NO_TIMES, _LABELLED = np.array([NO_TIME]), (pd.Series, pd.DataFrame)
_TABLE_ROWS = 2**16  # converted at a time, so that a long table is never copied whole


@dataclass(frozen=True)
class Model:
    """All that a fitted monitor knows.

    Attributes
    ----------
    interval : int or None
        The nanoseconds between rows of the training data, if it had times.
    """

    columns: Columns
    interval: int | None
    baseline: Baseline
    namer: Namer

    @property
    def fingerprint(self) -> int:
        """A number that ties a stream's state to the baseline that it came from."""
        return zlib.crc32(
            self.baseline.model.noise.tobytes() + self.baseline.alarm.weights.tobytes()
        )

    def check_pace(self, times: np.ndarray) -> None:
        """Refuse rows that come at another rate than those that taught the dynamics."""
        found = usual_interval([times])
        if self.interval and found and len(times) >= _ROWS_TO_JUDGE_INTERVAL:
            ratio = found / self.interval
            if max(ratio, 1 / ratio) > _INTERVAL_TOLERANCE:
                raise InputError(
                    f"These rows are {found / 1e9:g} s apart, and the monitor was fitted on rows "
                    f"{self.interval / 1e9:g} s apart. Resample one of the two, as with --interval."
                )


class Stream:
    """A live run. Make one with `FaultMonitor.stream`.

    Examples
    --------
    >>> from tefd_bayes import FaultMonitor
    >>> rows = np.random.default_rng(0).normal(size=(600, 3))
    >>> rows[550:, 1] += 9
    >>> stream = FaultMonitor().fit(rows[:500]).stream()
    >>> stream.push(rows[500:540]).notices
    []
    >>> [(notice.what, notice.position) for notice in stream.push(rows[540:]).notices]
    [('opened', 50)]
    """

    def __init__(self, model: Model) -> None:
        self._model = model
        self._detector = Detector(model.baseline)
        self._tracker = Tracker(model.namer, model.baseline.width)
        self._describer = Describer(model.columns.watched, model.baseline, model.namer)
        self._last_time: int = NO_TIME
        self._zone: Any = None

    @property
    def position(self) -> int:
        """The number of rows seen."""
        return self._tracker.position

    def push(self, table: Any, *, notices: bool = True) -> Reading:
        """Take the next rows.

        "opened" and "ended" come at the same rows however a run is cut; "renamed" is judged at
        the end of each call. ``notices=False`` saves the work of describing events.
        """
        table = as_table(table)
        codes, scores = np.empty(len(table), int), np.empty(len(table))
        news: list[tuple[Any, int, int]] = []
        described: dict[int, Event] = {}
        for rows, values, times in self._pieces(table):
            codes[rows], scores[rows] = self._advance(values, times)
            for what, position, episode in self._tracker.take_news():
                news.append((what, position, episode.number))
                if notices and what == "ended":  # at once, to let go of its rows
                    described[episode.number] = self._event(episode, ongoing=False)
        found = []
        if notices:
            news += [("renamed", self.position - 1, number) for number in self._tracker.renamed()]
            wanted = {number for *_, number in news}
            for episode in self._tracker.open_episodes:
                if episode.number in wanted:
                    described[episode.number] = self._event(episode, ongoing=True)
            found = [Notice(what, row, described[number]) for what, row, number in news]
        return Reading(self._model.namer.names[codes], scores, found)

    def update(self, row: Any) -> Status:
        """Take one row: a Series, a mapping, a vector or a one-row table."""
        values = self._model.columns.of_row(row)
        times = _NO_TIMES
        if isinstance(row, _LABELLED):
            label = row.name if row.ndim == 1 else row.index[0]
            if isinstance(label, pd.Timestamp):
                times, self._zone = np.array([label.value]), label.tz
        codes, scores = self._advance(values, times)
        self._tracker.take_news()
        return Status(self.position - 1, self._model.namer.names[codes.item()], scores.item())

    def open_events(self) -> list[Event]:
        """Return the events that have not ended, as far as they are known."""
        return [self._event(episode, ongoing=True) for episode in self._tracker.open_episodes]

    def _pieces(self, table: pd.DataFrame) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        """Check a table, and cut it into pieces that hold no gap in time."""
        model, times = self._model, nanoseconds(table.index)
        model.check_pace(times)
        self._zone = getattr(table.index, "tz", None)
        for first in range(0, max(len(table), 1), _TABLE_ROWS):
            part = table.iloc[first : first + _TABLE_ROWS] if len(table) > _TABLE_ROWS else table
            values, own = model.columns.of_table(part), times[first : first + _TABLE_ROWS]
            cuts = {rows.start for rows in chunks(*values.shape)} | {len(values)}
            if model.interval:
                cuts.update(
                    (np.flatnonzero(follows_gap(own[1:], own[:-1], model.interval)) + 1).tolist()
                )
            for start, stop in pairwise(sorted(cuts)):
                rows = slice(first + start, first + stop)
                yield rows, np.array(values[start:stop], order="C"), own[start:stop].copy()

    def _advance(self, values: np.ndarray, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        interval = self._model.interval
        if interval and follows_gap(times.item(0), self._last_time, interval):
            self._detector.forget_last_rows()
            if follows_gap(times.item(0), self._last_time, interval, LONG_GAP):
                self._detector = Detector(self._model.baseline)
                self._tracker.interrupt()
        self._last_time = times.item(-1)
        block = self._detector.push(values)
        return self._tracker.push(block, times), block.scores

    def _event(self, episode: Episode, ongoing: bool) -> Event:
        return self._describer.event(episode, self._tracker.context(episode), ongoing, self._zone)

    def to_state(self) -> State:
        """Return all that the next rows depend on, as JSON values and arrays."""
        return {
            "model": self._model.fingerprint,
            "last_time": self._last_time,
            "detector": self._detector.to_state(),
            "tracker": self._tracker.to_state(),
        }

    def restore(self, state: State) -> Self:
        """Go on from `to_state`."""
        if state["model"] != self._model.fingerprint:
            raise InputError("This stream state was made with another model.")
        self._last_time = int(state["last_time"])
        self._detector.restore(state["detector"])
        self._tracker.restore(state["tracker"])
        return self
