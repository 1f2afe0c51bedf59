"""Keep the record of a run's events as they open, go on and end.

Process events are those of `grouping`. Instrument events follow frozen or missing sensors beside
them, so that a dead sensor hides nothing.
"""

from itertools import pairwise
from typing import Literal, Self

import numpy as np

from tefd_bayes._shared.archive import State
from tefd_bayes.monitor.events.episode import NO_SLOT, ROWS_AFTER, ROWS_BEFORE, Episode, Sums
from tefd_bayes.monitor.events.grouping import CLOSED
from tefd_bayes.monitor.events.history import RecentRows, Rows, mean_of
from tefd_bayes.monitor.normal.signals import FROZEN, MISSING
from tefd_bayes.monitor.storage import from_state, to_state

News = tuple[Literal["opened", "ended"], int, Episode]
Part = tuple[Episode, Rows, np.ndarray]  # some rows of an event, with its strength in each

_KEPT_ROWS = ROWS_BEFORE + ROWS_AFTER
_BACKGROUND = (48, 16)  # rows before the alarm
_INSTRUMENT_STRENGTH = 0.1  # for its severity: a failed instrument is no failed plant
# A failing instrument sets off the alarm this soon after it sticks, and for no longer than this.
_UPSET_DELAY, _UPSET_ROWS = 8, 64


class Tracker:
    """Follows the events of one run. Any way of cutting the run gives the same events.

    Attributes
    ----------
    position : int
        The number of rows seen.
    episodes : list of Episode
        The events that have not ended, oldest first.
    """

    def __init__(self, width: int) -> None:
        self.position = self._n_events = self._calm_since = 0
        self.episodes: list[Episode] = []
        self._width, self._news = width, list[News]()
        self._history = RecentRows(_KEPT_ROWS, Rows.none(0, width))

    def push(self, rows: Rows, strengths: np.ndarray, changes: np.ndarray) -> list[Part]:
        """Take the next rows, with a `Detection`'s strengths and changes; return events' parts."""
        self._history.add(rows)
        self.position, parts = rows.stop, list[Part]()
        for first, stop in pairwise(sorted({0, *changes.nonzero()[0].tolist(), len(changes)})):
            span, own = rows.between(rows.start + first, rows.start + stop), strengths[first:stop]
            if changes[first]:
                self._follow_slots(span.start, own[0].tolist())
                self._follow_instruments(span.start, span.condition[0], own[0])
            active = [e for e in self.episodes if e.slot != NO_SLOT and own[0, e.slot] > 0]
            for episode in self.episodes:
                parts.append((episode, span, _add(episode, span, own, active)))
        for episode in self.episodes:
            if not episode.context and self.position >= episode.alarm + ROWS_AFTER:
                episode.context = self.context(episode)
        return parts

    def interrupt(self) -> None:
        """End every event, since the rows that follow belong to another time."""
        for episode in list(self.episodes):
            self._close(episode, self.position)
        self._calm_since = self.position

    def context(self, episode: Episode) -> Rows:
        """Return the rows around an event's alarm that have arrived."""
        start = max(episode.alarm - ROWS_BEFORE, episode.earliest - ROWS_AFTER)
        return episode.context or self._history.between(start, episode.alarm + ROWS_AFTER)

    def take_news(self) -> list[News]:
        """Return the openings and endings since the last call, in order."""
        news, self._news = self._news, []
        return news

    def _follow_slots(self, position: int, strengths: list[float]) -> None:
        for episode in list(self.episodes):
            if episode.slot != NO_SLOT and strengths[episode.slot] == CLOSED:
                self._close(episode, position)
        taken = {episode.slot: episode for episode in self.episodes if episode.slot != NO_SLOT}
        for slot, strength in enumerate(strengths):
            if strength > 0 and slot not in taken:
                episode = self._open("process", position, slot)
                for other in taken.values():  # the rows in which that one set in would mislead
                    settled = min(other.alarm + ROWS_AFTER, (other.alarm + position + 1) // 2)
                    episode.earliest = max(episode.earliest, settled)
                if any(other.alarm < position - _BACKGROUND[0] for other in taken.values()):
                    rows = self._history.between(*(position - back for back in _BACKGROUND))
                    before = rows.levels, rows.innovations, rows.levels - rows.expected
                    episode.sums.background[:] = [mean_of(cells) for cells in before]

    def _follow_instruments(self, position: int, condition: np.ndarray, slots: np.ndarray) -> None:
        for episode in list(self.episodes):
            if episode.slot == NO_SLOT and not condition[episode.sums.stuck > 0].any():
                self._close(episode, position)
        # In an upset, valves saturate and readings go off scale: that is the upset's doing.
        is_new = condition == MISSING if slots.max() > 0 else condition > 0
        for episode in self.episodes:
            is_new &= episode.sums.stuck == 0
        for sensor in np.flatnonzero(is_new).tolist():
            episode = self._instrument_event(self._stuck_since(sensor, position), position, slots)
            episode.sums.stuck[sensor] = condition[sensor]

    def _stuck_since(self, sensor: int, position: int) -> int:
        rows = self._history.between(position - ROWS_BEFORE, position + 1)
        levels = rows.levels[:, sensor]
        is_other = np.isfinite(levels)
        if rows.condition[-1, sensor] == FROZEN and is_other.any():
            is_other &= levels != levels[is_other][-1]
        return rows.start + (int(np.flatnonzero(is_other)[-1]) + 1 if is_other.any() else 0)

    def _instrument_event(self, since: int, position: int, slots: np.ndarray) -> Episode:
        """Return the event, old or new, of a sensor that has been stuck since this row."""
        for episode in self.episodes:
            if episode.slot == NO_SLOT:
                if episode.earliest - _UPSET_DELAY <= since <= episode.alarm:
                    return episode
            elif slots[episode.slot] == 0 and _is_its_upset(episode, since):
                self._calm_since = max(self._calm_since, episode.end + 1)
                break
        else:
            episode = self._open("instrument", position, NO_SLOT)
        episode.kind, episode.slot, episode.earliest = "instrument", NO_SLOT, since
        return episode

    def _open(self, kind: Literal["process", "instrument"], alarm: int, slot: int) -> Episode:
        earliest = min(self._calm_since, alarm)
        episode = Episode(self._n_events, kind, alarm, earliest, slot, Sums.zeros(self._width))
        self._n_events += 1
        self.episodes.append(episode)
        self._news.append(("opened", alarm, episode))
        return episode

    def _close(self, episode: Episode, position: int) -> None:
        episode.context = self.context(episode)
        if episode.kind == "process":
            self._calm_since = max(self._calm_since, episode.end + 1)
        self.episodes.remove(episode)
        self._news.append(("ended", position, episode))

    def to_state(self) -> State:
        """Return a copy of what the next rows depend on."""
        return {
            "n_events": self._n_events,
            "calm_since": self._calm_since,
            "episodes": [episode.to_state() for episode in self.episodes],
            "history": to_state(self._history.between(self.position - _KEPT_ROWS, self.position)),
        }

    def restore(self, state: State) -> Self:
        """Go on from `to_state`."""
        rows = from_state(Rows, state["history"], {"sensor": self._width})
        self._history, self.position = RecentRows(_KEPT_ROWS, rows), rows.stop
        self._n_events, self._calm_since = int(state["n_events"]), int(state["calm_since"])
        self.episodes = [Episode.from_state(one, self._width) for one in state["episodes"]]
        return self


def _add(episode: Episode, rows: Rows, strengths: np.ndarray, active: list[Episode]) -> np.ndarray:
    """Give an event some rows in which nothing opens or ends; return its strength in each."""
    if episode.slot == NO_SLOT:
        episode.add(rows, own := np.full(len(strengths), _INSTRUMENT_STRENGTH), True)
        return own * (rows.condition[0, episode.sums.stuck > 0] == FROZEN).any()
    own = strengths[:, episode.slot].copy()
    if episode in active:
        episode.add(rows, own, episode is active[-1])
    return own


def _is_its_upset(episode: Episode, stuck_since: int) -> bool:
    return 0 <= episode.alarm - stuck_since <= _UPSET_DELAY and episode.n_flagged <= _UPSET_ROWS
