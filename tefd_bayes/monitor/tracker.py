"""From flagged rows to events: when one opens, goes on, splits and ends.

Process events follow the alarm, one at a time. Instrument events follow frozen or missing sensors
beside them, so that a dead sensor hides nothing.
"""

from itertools import pairwise
from typing import Literal, Self

import numpy as np

from tefd_bayes._shared.archive import State
from tefd_bayes.monitor.detector import Block
from tefd_bayes.monitor.episode import ROWS_AFTER, ROWS_BEFORE, Episode
from tefd_bayes.monitor.history import History, Rows
from tefd_bayes.monitor.naming import NORMAL_CODE, Ballot, Namer
from tefd_bayes.monitor.sensors import FROZEN, MISSING

News = tuple[Literal["opened", "ended"], int, Episode]

_KEPT_ROWS = ROWS_BEFORE + ROWS_AFTER
# An event survives a calm spell about as long as it has been flagged, within these bounds.
_LEAST_PATIENCE, _MOST_PATIENCE = 4, 64
# A failing instrument jolts the alarm this soon after it sticks, and for no longer than this.
_JOLT_DELAY, _JOLT_ROWS = 8, 64


class Tracker:
    """Follows the events of one run. Any way of cutting the run gives the same events."""

    def __init__(self, namer: Namer, width: int) -> None:
        self.position = self._calm_since = 0
        self._namer, self._width, self._n_events = namer, width, 0
        self._process: Episode | None = None
        self._instruments: list[Episode] = []
        self._news: list[News] = []
        cells = np.empty((0, width))
        nothing = Rows(0, np.empty(0, np.int64), cells, cells, cells.astype(np.int8))
        self._history = History(_KEPT_ROWS, nothing)

    @property
    def open_episodes(self) -> list[Episode]:
        """The events that have not ended."""
        return [*([self._process] if self._process else []), *self._instruments]

    def push(self, block: Block, times: np.ndarray) -> np.ndarray:
        """Take the next rows; return the code of each one's name."""
        rows = Rows(self.position, times, block.levels, block.residuals, block.condition)
        self._history.add(rows)
        self.position = rows.stop
        codes = np.empty(len(times), int)
        codes.fill(NORMAL_CODE)
        if block.is_quiet and not (self._process or self._instruments):
            return codes
        for start, stop in _uniform_spans(block):
            span, part = rows, slice(start, stop)
            if stop - start < len(times):
                span = rows.between(rows.start + start, rows.start + stop)
            alarmed, evidence = bool(block.flags[start]), block.evidence[part]
            if self._instruments or np.count_nonzero(span.condition[0]):
                self._follow_instruments(span, evidence, codes[part], alarmed)
            if alarmed:
                self._follow_alarm(span, evidence, block.windows[part], codes[part])
            else:
                self._wait(span)
        for episode in self.open_episodes:
            if self.position >= episode.alarm + ROWS_AFTER:
                episode.context = self.context(episode)
        return codes

    def interrupt(self) -> None:
        """End every event, since the rows that follow belong to another time."""
        for episode in self.open_episodes:
            self._close(episode, self.position)
        self._calm_since = self.position

    def context(self, episode: Episode) -> Rows:
        """Return the rows around an event's alarm that have arrived."""
        start = episode.alarm - ROWS_BEFORE
        return episode.context or self._history.between(start, episode.alarm + ROWS_AFTER)

    def take_news(self) -> list[News]:
        """Return the openings and endings since the last call, in order."""
        news, self._news = self._news, []
        return sorted(news, key=lambda item: item[1]) if news else news

    def renamed(self) -> list[int]:
        """Return the numbers of the open events whose kind or name changed since the last call."""
        numbers = []
        for episode in self.open_episodes:
            title = f"{episode.kind}: {episode.ballot.winner(self._namer)}"
            if episode.announced not in ("", title):
                numbers.append(episode.number)
            episode.announced = title
        return numbers

    def _follow_alarm(
        self, span: Rows, evidence: np.ndarray, windows: np.ndarray, codes: np.ndarray
    ) -> None:
        done = 0
        while done < len(codes):
            position = span.start + done
            if self._process is None:
                window, sensor = int(windows[done]), int(evidence[done].argmax())
                self._process = self._open("process", position, position - window // 2)
                self._process.window, self._process.sensor = window, sensor
            episode = self._process
            rest = span.between(position, span.stop) if done else span
            rows = episode.add(rest, evidence[done:])
            stop = done + len(rows.times)
            if stop > done:
                codes[done:stop] = episode.ballot.vote(self._namer, rows)
            if stop < len(codes):
                calm_since = self._calm_since
                self._close(episode, span.start + stop)
                self._calm_since = calm_since  # the next may have begun a few rows ago
            done = stop

    def _wait(self, span: Rows) -> None:
        if episode := self._process:
            last = episode.end + min(_LEAST_PATIENCE + episode.n_flagged, _MOST_PATIENCE)
            if last < span.stop:
                self._close(episode, last)
            else:
                episode.ballot.watch(span)

    def _follow_instruments(
        self, span: Rows, evidence: np.ndarray, codes: np.ndarray, alarmed: bool
    ) -> None:
        condition = span.condition[0]
        for episode in list(self._instruments):
            if not condition[episode.stuck > 0].any():
                self._close(episode, span.start)
        # In an upset, valves saturate and readings go off scale: that is the upset's doing.
        is_new = condition == MISSING if alarmed else condition > 0
        for episode in self._instruments:
            is_new &= episode.stuck == 0
        for sensor in np.flatnonzero(is_new).tolist():
            since = self._stuck_since(sensor, span.start)
            self._instrument_event(since, span.start, alarmed).stuck[sensor] = condition[sensor]
        for episode in self._instruments:
            episode.add(span, evidence)
            if (condition[episode.stuck > 0] == FROZEN).any():
                codes[:] = episode.ballot.vote(self._namer, span, episode.stuck > 0)

    def _stuck_since(self, sensor: int, position: int) -> int:
        rows = self._history.between(position - ROWS_BEFORE, position + 1)
        levels = rows.levels[:, sensor]
        is_other = np.isfinite(levels)
        if rows.condition[-1, sensor] == FROZEN and is_other.any():
            is_other &= levels != levels[is_other][-1]
        return rows.start + (int(np.flatnonzero(is_other)[-1]) + 1 if is_other.any() else 0)

    def _instrument_event(self, since: int, position: int, alarmed: bool) -> Episode:
        """Return the event, old or new, of a sensor that has been stuck since this row."""
        for episode in self._instruments:
            if episode.earliest - _JOLT_DELAY <= since <= episode.alarm:
                return episode
        jolt = self._process
        if jolt and not alarmed and _is_jolt(jolt, since):
            episode, jolt.kind, self._process = jolt, "instrument", None
        else:
            episode = self._open("instrument", position, position)
        episode.earliest = since
        self._instruments.append(episode)
        return episode

    def _open(self, kind: Literal["process", "instrument"], alarm: int, start: int) -> Episode:
        ballot = Ballot.new(self._width)
        if start < alarm:
            ballot.watch(self._history.between(start, alarm))
        stuck, totals = np.zeros(self._width, np.int8), np.zeros((4, self._width))
        episode = Episode(
            self._n_events, kind, alarm, self._calm_since, 1, 0, stuck, totals, ballot
        )
        self._n_events += 1
        self._news.append(("opened", alarm, episode))
        return episode

    def _close(self, episode: Episode, position: int) -> None:
        episode.context = self.context(episode)
        if episode is self._process:
            self._process, self._calm_since = None, episode.end + 1
        else:
            self._instruments.remove(episode)
        self._news.append(("ended", position, episode))

    def to_state(self) -> State:
        """Return a copy of what the next rows depend on."""
        return {
            "n_events": self._n_events,
            "calm_since": self._calm_since,
            "episodes": [episode.to_state() for episode in self.open_episodes],
            "history": self._history.between(self.position - _KEPT_ROWS, self.position)._asdict(),
        }

    def restore(self, state: State) -> Self:
        """Go on from `to_state`."""
        rows = Rows.from_state(state["history"], self._width)
        self._history, self.position = History(_KEPT_ROWS, rows), rows.stop
        self._n_events, self._calm_since = int(state["n_events"]), int(state["calm_since"])
        episodes = [Episode.from_state(episode, self._width) for episode in state["episodes"]]
        self._process = next((episode for episode in episodes if episode.kind == "process"), None)
        self._instruments = [episode for episode in episodes if episode is not self._process]
        return self


def _uniform_spans(block: Block) -> list[tuple[int, int]]:
    """Cut a block wherever the alarm or a sensor's condition changes."""
    if len(block.flags) == 1:
        return [(0, 1)]
    changes = block.flags[1:] != block.flags[:-1]
    changes |= (block.condition[1:] != block.condition[:-1]).any(axis=1)
    return list(pairwise([0, *(np.flatnonzero(changes) + 1).tolist(), len(block.flags)]))


def _is_jolt(episode: Episode, stuck_since: int) -> bool:
    return 0 <= episode.alarm - stuck_since <= _JOLT_DELAY and episode.n_flagged <= _JOLT_ROWS
