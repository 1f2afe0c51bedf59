"""One asset's stream, whose progress and news survive a crash.

News is saved together with the state that gave it, then sent, then struck from the state. So a
crash at any moment can repeat a line, letter for letter, but never lose one.
"""

import json
import time
from copy import copy
from dataclasses import asdict, dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tefd_bayes._shared.archive import State, read_archive, write_archive
from tefd_bayes._shared.errors import InputError
from tefd_bayes._shared.files import when_free
from tefd_bayes._shared.names import UNKNOWN
from tefd_bayes.cli.options import load_monitor
from tefd_bayes.cli.reading import note
from tefd_bayes.cli.watching.announcing import Announcer, Message
from tefd_bayes.cli.watching.overlap import AHEAD, NEW, SEEN, UNSURE, SeenRows
from tefd_bayes.io.info import counted, listed
from tefd_bayes.io.times import SECOND, spell_duration
from tefd_bayes.monitor import Event
from tefd_bayes.report.records import event_record, plain

_KIND = "watch state"
_LEAST_SILENCE, _SILENT_STEPS, _SILENT_WAITS = 3600, 10, 3  # seconds, rows, and waits for rows


@dataclass(frozen=True)
class Settings:
    """What all the watchers of one command share. Times are in seconds."""

    announcer: Announcer
    renames: dict[str, str] = field(default_factory=dict)
    silence: float | None = None
    heartbeat: float | None = None


@dataclass
class _Progress:
    """What is saved beside the stream and the rows seen.

    Attributes
    ----------
    tags : list of str
        Those whose values identify a row. They stay when the model changes.
    held : dict or None
        The "time", "line" and "cells" of a row that has jumped ahead, until the next settles it.
    arrived, waits : float, list of float
        When new rows last came, by this computer's clock, and the latest waits for them.
    silence : str
        The id of the open silence event.
    told : list of str
        The ids of the open events that people have been told of.
    """

    tags: list[str]
    held: dict[str, Any] | None = None
    arrived: float = field(default_factory=lambda: time.time())
    waits: list[float] = field(default_factory=list)
    silence: str = ""
    told: list[str] = field(default_factory=list)
    messages: list[Message] = field(default_factory=list)


class Watcher:
    """Takes tables, skips the rows seen before, and announces the events in the rest.

    Attributes
    ----------
    saw_event : bool
        Whether an event was open at any row since the start, or has been announced since.
    """

    def __init__(self, asset: str, model: Path, state: Path, settings: Settings) -> None:
        self.asset, self._model, self._state = asset, model, state
        self._settings, self._announcer = settings, settings.announcer
        self._edition, self._monitor = _edition(model), load_monitor(str(model))
        self._stream, self._seen = self._monitor.stream(), SeenRows()
        self._progress = _Progress(self._monitor.sensors_)
        self._unsent: list[str] = []
        self._input: object = None
        self._lost: list[str] = []
        self._is_skipping, self._last_beat, self._last_time = False, -np.inf, None
        if state.exists():
            try:
                read_archive(state, {_KIND: self._restore})
            except InputError as error:
                advice = "To start afresh, name a new --state, or delete the old one."
                raise InputError(f"{str(error).rstrip('.')}. {advice}") from None
        self.saw_event = bool(self._stream.open_events() or self._progress.silence)
        self._send()

    def hand_over(self, state: Path) -> None:
        """Move the state to where the watcher that goes on from here will look."""
        self._save()
        when_free(lambda: self._state.replace(state))

    def agrees(self, table: pd.DataFrame) -> bool | None:
        """Tell whether rows are this asset's, or certainly another's; None if nothing shows it."""
        return self._seen.agrees(self._identifying(self._conformed(table)))

    def read(self, table: pd.DataFrame, reading: object, lines: np.ndarray) -> None:
        """Take the next rows of an input, which `reading` tells from the one before."""
        self._take_up_new_model()
        if reading is not self._input:
            self._input, self._is_skipping = reading, False
            self._seen.start_input()
        progress = self._progress
        table, lines = self._with_held_row(self._conformed(table), lines)
        before, verdicts = copy(self._seen), self._seen.admit(self._identifying(table))
        if len(ahead := table.index[verdicts == AHEAD]):
            rows, start = counted(len(ahead), "row"), _place(lines[verdicts == AHEAD][0], ahead[0])
            note(f"{self.asset}: left out {rows} from {start}, far ahead of the others")
        if not self._is_skipping and SEEN in verdicts:
            self._note_skipping(table.index[verdicts == SEEN])
        self._is_skipping = verdicts[-1] == SEEN
        for row in np.flatnonzero(verdicts == UNSURE):
            line, when, cells = int(lines[row]), table.index[row], table.iloc[row].to_dict()
            place = _place(line, when)
            note(f"{self.asset}: {place} is far ahead of the others, and waits for the next row")
            progress.held = {"time": when.isoformat(), "line": line, "cells": plain(cells)}
        if NEW in verdicts:
            try:
                self._push(table[verdicts == NEW])
            except InputError:  # other assets may go on, and this one's state be saved again
                self._seen = before
                raise
        if NEW in verdicts or UNSURE in verdicts:
            self._save()
            self._send()

    def tick(self) -> None:
        """Do what the passing of time calls for."""
        now, progress, settings = time.time(), self._progress, self._settings
        usual = max(_SILENT_STEPS * self._seen.step / SECOND, _LEAST_SILENCE)
        limit = settings.silence or max(usual, _SILENT_WAITS * np.median(progress.waits or 0))
        if now - progress.arrived > limit and progress.silence not in progress.told:
            is_new, waiting = not progress.silence, len(progress.messages)
            progress.silence = f"{_moment(progress.arrived):%Y%m%dT%H%M%S}-silence"
            self._tell(self._silence("opened"), write=is_new)
            if is_new or len(progress.messages) > waiting:
                self._save()
        if settings.heartbeat and not 0 <= now - self._last_beat < settings.heartbeat:
            self._last_beat = now
            self._announcer.write([json.dumps(self._heartbeat())])
        self._send()

    def _conformed(self, table: pd.DataFrame) -> pd.DataFrame:
        """Give a table the model's tags under the model's names; a lost one has no values."""
        wanted, table = self._monitor.columns_.watched, table.copy(deep=False)
        spelling = {name.casefold(): name for name in wanted}
        for old, new in self._settings.renames.items():
            old, new = (old, new) if old.casefold() in spelling else (new, old)  # after a refit
            if new in table:
                renamed = table.pop(new)
                table[old] = renamed.combine_first(table[old]) if old in table else renamed
        absent = {key: name for key, name in spelling.items() if name not in table}
        table = table.rename(columns=lambda name: absent.pop(name.casefold(), name))
        lost = [name for name in wanted if name not in table]
        if len(lost) == len(wanted):
            return table  # the monitor matches it by position, or says what it lacks
        if lost and lost != self._lost:
            note(f"{self.asset}: the input lacks {listed(lost)}; if renamed, give --rename OLD=NEW")
        self._lost = lost
        # Until a sensor gives its first number, its status words are taken for states.
        wordy = {*table.select_dtypes("category")} & {*wanted} - {*self._monitor.columns_.states}
        return table.assign(**dict.fromkeys([*lost, *wordy], np.nan))

    def _identifying(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return the watched tags alone, so that exports may differ in the others."""
        tags, numbers = self._progress.tags, table.select_dtypes("number")
        return numbers.reindex(columns=tags) if numbers.columns.isin(tags).any() else numbers

    def _with_held_row(
        self, table: pd.DataFrame, lines: np.ndarray
    ) -> tuple[pd.DataFrame, np.ndarray]:
        """Put the row that was held back before the first that may be new."""
        held, index = self._progress.held, table.index
        if not (held and isinstance(index, pd.DatetimeIndex)):
            return table, lines
        if not len(later := np.flatnonzero(index.as_unit("us").asi8 > self._seen.latest)):
            return table, lines
        self._progress.held, when = None, pd.Timestamp(held["time"])
        row = pd.DataFrame([held["cells"]], [when.tz_convert(index.tz) if index.tz else when])
        row = row.reindex(columns=table.columns).astype(table.select_dtypes("number").dtypes)
        if when in index:
            return table, lines
        lines = np.insert(lines, later[0], held.get("line", 0))
        return pd.concat([table[: later[0]], row, table[later[0] :]]), lines

    def _push(self, table: pd.DataFrame) -> None:
        progress, first, now = self._progress, self._stream.position, time.time()
        times = table.index if isinstance(table.index, pd.DatetimeIndex) else None
        notices = self._stream.push(table).notices
        if progress.silence:
            self._tell(self._silence("ended"))
        progress.waits = [*progress.waits[-4:], now - progress.arrived]
        progress.arrived, progress.silence = now, ""
        self._last_time = None if times is None else times[-1]
        for notice in notices:
            when = None if times is None else times[max(notice.position - first, 0)]
            self._tell(self._news(notice.what, notice.event, when, notice.position), notice.event)
        for event in self._stream.open_events() if self._announcer.urls else []:
            news = self._news("opened", event, self._last_time, self._stream.position - 1)
            self._tell(news, event, write=False)  # it may by now be severe, or long, or unmuted

    def _tell(self, news: dict[str, Any], event: Event | None = None, write: bool = True) -> None:
        """Queue a line, and a message if people are to hear of it."""
        announcer, told = self._announcer, self._progress.told
        if write:
            self._unsent.append(json.dumps(news, allow_nan=False))
        is_told, is_over = news["id"] in told, news["what"] == "ended"
        is_due = news["what"] != "opened" if is_told else not news["muted"] and self._matters(event)
        if is_due and announcer.urls:
            self._progress.messages.append(announcer.message(news))
            told += [news["id"]] * (not is_told)
        if is_over and news["id"] in told:
            told.remove(news["id"])

    def _matters(self, event: Event | None) -> bool:
        if event is None:
            return True
        announcer, times = self._announcer, event.times
        seconds = (times["end"] - times["alarm"]).total_seconds() if times else np.inf
        is_planned = announcer.is_muted(times.get("end"), event.end)
        return (
            not is_planned
            and event.severity >= announcer.min_severity
            and seconds >= announcer.min_duration
        )

    def _news(self, what: str, event: Event, when: Any, position: int) -> dict[str, Any]:
        alarm = event.times.get("alarm")
        since = f"row{event.alarm}" if alarm is None else f"{alarm:%Y%m%dT%H%M%S}"
        line = self._line(f"{since}-{event.number + 1}", what, event.sentence, when, position)
        return line | {"severity": plain(event.severity)} | event_record(event)

    def _silence(self, what: str) -> dict[str, Any]:
        now, arrived = time.time(), self._progress.arrived
        unit = 60 if now - arrived > 120 else 1
        length = spell_duration(max((now - arrived) // unit, 1) * unit * SECOND)
        sentence = (
            f"Rows are arriving again, after {length}."
            if what == "ended"
            else f"No new row has arrived for {length}."
        )
        line = self._line(
            self._progress.silence, what, sentence, _moment(now), self._stream.position - 1
        )
        return line | {"kind": "silence", "fault": UNKNOWN, "sensors": []}

    def _heartbeat(self) -> dict[str, Any]:
        rows, progress = self._stream.position, self._progress
        n_open = len(self._stream.open_events()) + bool(progress.silence)
        sentence = f"Watching: {counted(rows, 'row')} so far, and {counted(n_open, 'open event')}."
        line = self._line(None, "heartbeat", sentence, _moment(time.time()), rows - 1)
        return line | {"open_events": n_open, "undelivered": len(progress.messages)}

    def _line(
        self, name: str | None, what: str, sentence: str, when: Any, position: int
    ) -> dict[str, Any]:
        return {
            "id": name,
            "what": what,
            "asset": self.asset,
            "severity": None,
            "sentence": sentence,
            "time": None if when is None else when.isoformat(),
            "position": int(position),
            "muted": self._announcer.is_muted(when, position),
        }

    def _send(self) -> None:
        if self._unsent:
            self.saw_event = True
            self._announcer.write(self._unsent)
            self._unsent = []
            self._save()
        if self._announcer.deliver(self._progress.messages):
            self._save()

    def _take_up_new_model(self) -> None:
        """Go on under a model that has replaced ours on disk; keep ours if that cannot be used."""
        if (edition := _edition(self._model)) in (self._edition, None):
            return
        self._edition = edition
        try:
            monitor = load_monitor(str(self._model))
            self._monitor, self._stream = monitor, monitor.stream(self._stream.to_state())
            note(f"{self.asset}: now watching with the new {self._model}")
        except (InputError, OSError) as error:
            note(f"{self.asset}: still watching with the earlier model: {error}")

    def _save(self) -> None:
        parts = {"stream": self._stream.to_state(), "seen": asdict(self._seen)}
        parts["progress"] = vars(self._progress)
        write_archive(self._state, _KIND, {**parts, "unsent": self._unsent})

    def _restore(self, state: State) -> None:
        try:
            self._stream = self._monitor.stream(state["stream"])
        except InputError as error:
            raise InputError(f"{self._state}: {error}") from None
        self._seen = SeenRows(**state["seen"])
        self._progress = _Progress(**state.get("progress", vars(self._progress)))  # not in format 1
        self._unsent = [str(line) for line in state["unsent"]]

    def _note_skipping(self, index: pd.Index) -> None:
        if isinstance(index, pd.DatetimeIndex):
            latest = pd.Timestamp(self._seen.latest, unit="us", tz=index.tz)
            note(f"skipping rows from {index[0]}, since {self._state} has reached {latest}")
        else:
            note(f"skipping the first {counted(self._seen.n_taken, 'row')}: {self._state} has them")


def _place(line: int, when: pd.Timestamp) -> str:
    return f"line {line} ({when})" if line else str(when)


def _edition(path: Path) -> tuple[int, int] | None:
    try:
        return path.stat().st_mtime_ns, path.stat().st_size
    except OSError:
        return None


def _moment(seconds: float) -> pd.Timestamp:
    """Return a time of this computer's clock, in its own zone."""
    return pd.Timestamp(datetime.fromtimestamp(int(seconds)).astimezone())
