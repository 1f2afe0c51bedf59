"""A stream whose progress and news survive a crash.

News is saved together with the state that gave it, then printed, then struck from the state. So a
crash at any moment can repeat a line, letter for letter, but never lose one.
"""

import glob
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

import click
import pandas as pd
from filelock import FileLock, Timeout

from tefd_bayes._shared.archive import State, read_archive, write_archive
from tefd_bayes._shared.errors import InputError
from tefd_bayes.cli._overlap import SeenRows
from tefd_bayes.io.info import counted
from tefd_bayes.monitor import FaultMonitor
from tefd_bayes.monitor.results import Notice
from tefd_bayes.report.records import event_record

_KIND = "watch state"


class Watcher:
    """Takes tables, skips the rows seen before, and announces the events in the rest.

    Attributes
    ----------
    saw_event : bool
        Whether an event was open at any row since the start, or has been announced since.
    """

    def __init__(self, monitor: FaultMonitor, state_path: str, log_path: str | None) -> None:
        self._monitor, self._state_path, self._log_path = monitor, state_path, log_path
        self._stream, self._seen = monitor.stream(), SeenRows()
        self._columns = monitor.columns_
        self._unsent: list[str] = []
        if Path(state_path).exists():
            try:
                read_archive(state_path, {_KIND: self._restore})
            except InputError as error:
                advice = "To start afresh, name a new --state, or delete the old one."
                raise InputError(f"{str(error).rstrip('.')}. {advice}") from None
        self.saw_event = bool(self._stream.open_events())
        self._send()

    def read(self, tables: Iterable[pd.DataFrame]) -> None:
        """Take the consecutive tables of one input."""
        self._seen.start_input()
        skipping = False
        for table in tables:
            # Only the watched tags identify a row, so that exports may differ in the others.
            new = self._seen.admit(pd.DataFrame(self._columns.of_table(table), table.index))
            if not skipping and not new.all():
                self._note_skipping(table.index[~new])
            skipping = not new[-1]
            if new.any():
                self._push(table[new])

    def _push(self, table: pd.DataFrame) -> None:
        first = self._stream.position
        for notice in self._stream.push(table).notices:
            self._unsent.append(_line(notice, table.index[max(notice.position - first, 0)]))
        self._save()
        self._send()

    def _send(self) -> None:
        if not self._unsent:
            return
        self.saw_event = True
        if self._log_path:
            _append(self._log_path, "".join(f"{line}\n" for line in self._unsent).encode())
        for line in self._unsent:
            click.echo(line)
        self._unsent = []
        self._save()

    def _save(self) -> None:
        stream, seen = self._stream.to_state(), asdict(self._seen)
        write_archive(
            self._state_path, _KIND, {"stream": stream, "seen": seen, "unsent": self._unsent}
        )

    def _restore(self, state: State) -> None:
        try:
            self._stream = self._monitor.stream(state["stream"])
        except InputError as error:
            raise InputError(f"{self._state_path}: {error}") from None
        self._seen = SeenRows(**state["seen"])
        self._unsent = [str(line) for line in state["unsent"]]

    def _note_skipping(self, index: pd.Index) -> None:
        if isinstance(index, pd.DatetimeIndex):
            latest = pd.Timestamp(self._seen.latest, unit="us", tz=index.tz)
            note = f"rows from {index[0]} were seen before; {self._state_path} has reached {latest}"
        else:
            note = f"the first {counted(self._seen.n_taken, 'row')} are in {self._state_path}"
        click.echo(f"note: skipping: {note}", err=True)


@contextmanager
def open_watcher(monitor: FaultMonitor, state_path: str, log_path: str | None) -> Iterator[Watcher]:
    """Yield a watcher that has its state to itself. The system frees the lock if we are killed."""
    state = Path(state_path).resolve()
    try:
        lock = FileLock(f"{state}.lock").acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another tefd watch is using {state_path}.") from None
    with lock:
        for draft in state.parent.glob(f".{glob.escape(state.name)}.{'[0-9a-f]' * 8}.part"):
            draft.unlink()  # left by a kill in the middle of a save
        yield Watcher(monitor, state_path, log_path)


def _line(notice: Notice, time: object) -> str:
    event = notice.event
    alarm = event.times.get("alarm")
    since = f"row{event.alarm}" if alarm is None else f"{alarm:%Y%m%dT%H%M%S}"
    news = {
        "id": f"{since}-{event.number + 1}",
        "what": notice.what,
        "time": time.isoformat() if isinstance(time, pd.Timestamp) else None,
        "position": int(notice.position),
    }
    return json.dumps(news | event_record(event), allow_nan=False)


def _append(path: str, lines: bytes) -> None:
    """Add whole lines to a log: all of them or, as when the disk is full, none."""
    with Path(path).open("a+b", buffering=0) as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(size - 1, 0))
        if file.read(1) not in (b"", b"\n"):  # torn by a power cut
            lines = b"\n" + lines
        try:
            while lines:
                lines = lines[file.write(lines) :]
            os.fsync(file.fileno())
        except OSError as error:
            file.truncate(size)
            error.filename = path
            raise
