"""One run's passage through a monitor: batch, chunks and single rows all go through here."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from tefd_bayes._shared.ahead import ahead
from tefd_bayes._shared.archive import State
from tefd_bayes._shared.names import NORMAL
from tefd_bayes._shared.rows import NO_TIME
from tefd_bayes.monitor.backlog import Backlog
from tefd_bayes.monitor.detector import Detection, Memory
from tefd_bayes.monitor.events.describe import Describer
from tefd_bayes.monitor.events.episode import NO_SLOT, Episode
from tefd_bayes.monitor.events.history import EXPECTATIONS, LEVELS
from tefd_bayes.monitor.events.tracker import Tracker
from tefd_bayes.monitor.handover import handed_over
from tefd_bayes.monitor.migration import upgraded_stream
from tefd_bayes.monitor.model import Model
from tefd_bayes.monitor.naming.namer import NORMAL_CODE, UNKNOWN_CODE
from tefd_bayes.monitor.naming.votes import Votes
from tefd_bayes.monitor.results import Event, Notice, Reading, Status
from tefd_bayes.monitor.storage import from_state, to_state
from tefd_bayes.monitor.tables import (
    LONG_GAP,
    SHORT_GAP,
    as_table,
    chunks,
    follows_gap,
    nanoseconds,
)

_NO_TIMES, _LABELLED = np.array([NO_TIME]), (pd.Series, pd.DataFrame)
_TABLE_ROWS = 2**16  # converted at a time, so that a long table is never copied whole


class _Piece(NamedTuple):
    """Some rows of a table, and the gap in time before them."""

    rows: slice
    values: np.ndarray
    times: np.ndarray
    gap: int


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
        self._model, self._layout, self._width = model, model.layout, len(model.layout.sensors)
        self._detector, self._tracker = model.baseline.detector(), Tracker(self._width)
        self._describer = Describer(
            model.layout.sensors, model.layout.units, *model.baseline[:2], model.interval
        )
        self._votes: dict[int, Votes] = {}
        self._last_time: int = NO_TIME
        self._zone: Any = None
        self._backlog = Backlog(len(model.layout.signals))
        self._name, self._name_holds, self._edition = NORMAL, 0.0, model.namer.edition

    @property
    def position(self) -> int:
        """The number of rows seen."""
        return self._tracker.position + self._backlog.n_rows

    def push(self, table: Any, *, notices: bool = True, expected: bool = False) -> Reading:
        """Take the next rows.

        "opened" and "ended" come at the same rows however a run is cut; "renamed" is judged at
        the end of each call. ``notices=False`` saves the work of describing events, and
        ``expected=True`` adds what each sensor should have read.
        """
        table = as_table(table)
        self._catch_up()
        codes, scores = np.empty(len(table), int), np.empty(len(table))
        readings = np.empty((len(table), self._width)) if expected else None
        news: list[tuple[Any, int, int]] = []
        described: dict[int, Event] = {}
        for (rows, values, times, gap), found in self._detections(table):
            if gap == LONG_GAP:
                self._tracker.interrupt()
            codes[rows], scores[rows] = self._names(times, found), found.scores
            if readings is not None:
                readings[rows] = self._expected(values, times, found)
            for what, position, episode in self._tracker.take_news():
                news.append((what, position, episode.number))
                if what == "ended":
                    if notices:  # at once, to let go of its rows
                        described[episode.number] = self._event(episode, ongoing=False)
                    del self._votes[episode.number]
        told = []
        if notices:
            news += [("renamed", self.position - 1, number) for number in self._renamed()]
            wanted = {number for *_, number in news}
            for episode in self._tracker.episodes:
                if episode.number in wanted:
                    described[episode.number] = self._event(episode, ongoing=True)
            told = [Notice(what, row, described[number]) for what, row, number in news]
        return Reading(self._model.namer.names[codes], scores, told, readings)

    def update(self, row: Any) -> Status:
        """Take one row: a Series, a mapping, a vector or a one-row table."""
        layout, backlog, times = self._layout, self._backlog, _NO_TIMES
        values = layout.columns.of_row(row)
        if isinstance(row, _LABELLED):
            label = row.name if row.ndim == 1 else row.index[0]
            if isinstance(label, pd.Timestamp):
                times, self._zone = np.array([label.value]), label.tz
        if gap := self._gap_before(time := times.item(), time):
            self._detector.forget_last_rows()
            if gap == LONG_GAP:
                self._catch_up()
                self._tracker.interrupt()
        signals, running = layout.extended(values, times), layout.is_running(values)
        at = backlog.n_rows
        score, has_changed = self._detector.write(signals, running, backlog.found, at)
        backlog.times[at], backlog.n_rows, position = time, at + 1, self._tracker.position + at
        if has_changed or at >= self._name_holds or self._edition != self._model.namer.edition:
            self._catch_up()
        return Status(position, self._name, score)

    def open_events(self) -> list[Event]:
        """Return the events that have not ended, as far as they are known."""
        self._catch_up()
        return [self._event(episode, ongoing=True) for episode in self._tracker.episodes]

    def _catch_up(self) -> None:
        """Track and name the single rows that have waited, which is quicker for many at once."""
        if self._backlog.n_rows:
            self._names(*self._backlog.take())
            for what, _, episode in self._tracker.take_news():
                if what == "ended":
                    del self._votes[episode.number]

    def _detections(self, table: pd.DataFrame) -> Iterator[tuple[_Piece, Detection]]:
        """Check a table, and detect in pieces that hold no gap in time, ahead of the caller."""
        model, times = self._model, nanoseconds(table.index)
        model.check_pace(times)
        self._zone = getattr(table.index, "tz", None)
        for first in range(0, max(len(table), 1), _TABLE_ROWS):
            part = table.iloc[first : first + _TABLE_ROWS] if len(table) > _TABLE_ROWS else table
            values, own = self._layout.columns.of_table(part), times[first : first + _TABLE_ROWS]
            cuts = {rows.start for rows in chunks(*values.shape)} | {len(values)}
            if model.interval:
                cuts.update(
                    (np.flatnonzero(follows_gap(own[1:], own[:-1], model.interval)) + 1).tolist()
                )
            yield from ahead(
                self._start(first + a, np.array(values[a:b], order="C"), own[a:b].copy())
                for a, b in pairwise(sorted(cuts))
            )

    def _start(
        self, first: int, values: np.ndarray, times: np.ndarray
    ) -> tuple[_Piece, Callable[[], Detection]]:
        gap, layout = self._gap_before(times.item(0), times.item(-1)), self._layout
        rest = self._detector.start(
            layout.extended(values, times), layout.is_running(values), gap > 0
        )
        return _Piece(slice(first, first + len(times)), values, times, gap), rest

    def _gap_before(self, first: int, last: int) -> int:
        """Return the kind of gap before these times, or 0. After a long one, start afresh."""
        interval, previous, self._last_time = self._model.interval, self._last_time, last
        if not (interval and follows_gap(first, previous, interval)):
            return 0
        if not follows_gap(first, previous, interval, LONG_GAP):
            return SHORT_GAP
        self._detector = self._model.baseline.detector()
        return LONG_GAP

    def _names(self, times: np.ndarray, found: Detection) -> np.ndarray:
        """Return each row's code: that of its strongest event, where a name beats "unknown"."""
        first, namer = self._tracker.position, self._model.namer
        parts = self._tracker.push(found.rows(first, times, self._width), *found[2:])
        codes, strongest = np.full(len(times), NORMAL_CODE), np.zeros(len(times))
        flagging = []  # the votes of the events that flag the last row
        for episode, span, strengths in parts:
            if episode.number not in self._votes:
                self._votes[episode.number] = Votes(namer)
            frozen = episode.sums.stuck > 0 if episode.slot == NO_SLOT else None
            votes, rows = self._votes[episode.number], slice(span.start - first, span.stop - first)
            own = votes.add(span, episode.sums.background, is_flagged := strengths[0] > 0, frozen)
            if len(parts) == 1:
                codes[rows] = own
            else:
                claims = strengths * np.where(own == UNKNOWN_CODE, 1e-20, 1)
                np.copyto(codes[rows], own, where=claims > strongest[rows])
                np.maximum(strongest[rows], claims, out=strongest[rows])
            if is_flagged and rows.stop == len(times):
                flagging.append(votes)
        # Until the detector sees a change, only a vote or a rival can change the name.
        holds = 0 if flagging[1:] and namer.experts else Backlog.MOST_ROWS - 1
        self._name_holds = min([holds, *(votes.rows_to_next_vote() for votes in flagging)])
        self._name, self._edition = namer.names[codes[-1]], namer.edition
        return codes

    def _expected(self, values: np.ndarray, times: np.ndarray, found: Detection) -> np.ndarray:
        signals, layout = self._model.baseline.model.signals, self._layout
        levels, expected = found.cells[:, LEVELS], found.cells[:, EXPECTATIONS]
        readings = signals.decode(layout.extended(values, times), levels, expected)
        return np.where(layout.is_running(values)[:, None], readings[:, : self._width], np.nan)

    def _renamed(self) -> list[int]:
        """Return the numbers of the open events whose kind or name changed since the last call."""
        numbers = []
        for episode in self._tracker.episodes:
            votes = self._votes[episode.number]
            title = f"{episode.kind}: {votes.verdict()[0]}"
            if votes.announced not in ("", title):
                numbers.append(episode.number)
            votes.announced = title
        return numbers

    def _event(self, episode: Episode, ongoing: bool) -> Event:
        context, verdict = self._tracker.context(episode), self._votes[episode.number].verdict()
        return self._describer.event(episode, context, verdict, ongoing, self._zone)

    def to_state(self) -> State:
        """Return all that the next rows depend on, as JSON values and arrays."""
        self._catch_up()
        signals = self._model.baseline.model.signals
        return {
            "model": self._model.fingerprint,
            "sensors": self._layout.sensors,
            "scales": np.array([signals.mean, signals.spread])[:, : self._width],
            "last_time": self._last_time,
            "detector": to_state(self._detector.memory),
            "tracker": self._tracker.to_state(),
            "votes": [self._votes[one.number].to_state() for one in self._tracker.episodes],
        }

    def restore(self, state: State) -> Self:
        """Go on from `to_state`. The open events of another model's state are taken over."""
        state, own = upgraded_stream(state, fresh := self.to_state()), self._detector.memory
        is_same_model = state["model"] == fresh["model"]
        if is_same_model:
            sizes = {
                "sensor": own.window.shape[1],
                "lag": len(own.window),
                "factor": len(own.past.bases),
                "regime": len(own.past.costs),
            }
            self._detector.memory = from_state(Memory, state["detector"], sizes)
        else:
            state = handed_over(state, fresh)
            own.readings[:, : self._width] = state["readings"]
        self._last_time = int(state["last_time"])
        self._tracker.restore(state["tracker"])
        for episode, votes in zip(self._tracker.episodes, state["votes"], strict=True):
            self._votes[episode.number] = Votes(self._model.namer).restore(votes)
            if episode.slot != NO_SLOT and not is_same_model:
                sensors = self._event(episode, ongoing=True).sensors
                own.slots.hold(episode.slot, [*map(self._layout.sensors.index, sensors)])
        return self
