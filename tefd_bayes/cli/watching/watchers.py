"""All that one ``tefd watch`` looks after: its inputs, and a watcher for each asset in them."""

import glob
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from time import sleep
from typing import Any
from urllib.parse import unquote

import pandas as pd
from filelock import FileLock, Timeout

from tefd_bayes._shared.errors import InputError
from tefd_bayes._shared.files import atomic_write, file_name
from tefd_bayes.cli.reading import flags_only, note
from tefd_bayes.cli.watching.following import Batch, Pipe, Source, open_source
from tefd_bayes.cli.watching.watcher import Settings, Watcher
from tefd_bayes.io.source import NoRowsError


class Watchers:
    """Sends each batch of rows to its asset's watcher.

    Parameters
    ----------
    model : pathlib.Path
        One model for all assets, or a folder with a model for each.
    state : pathlib.Path
        The state of the feed that has no name of its own. The other files' names start with it.
    name : str
        What to call that feed.
    settings : Settings

    Attributes
    ----------
    failures : set of str
        What went wrong with some inputs or assets, while the others were watched.
    """

    def __init__(self, model: Path, state: Path, name: str, settings: Settings) -> None:
        self._model, self._state, self._name, self._settings = model, state, name, settings
        self.failures: set[str] = set()
        self._all: dict[str, Watcher] = {}
        self._owner: tuple[object, str] = (None, "")  # of the latest export
        self._memory_file = Path(f"{state}.inputs")
        self._saved = self._memory_file.read_text() if self._memory_file.exists() else "{}"
        try:
            self._memory: dict[str, Any] = {**json.loads(self._saved)}
        except (ValueError, TypeError):
            raise InputError(f"{self._memory_file} is damaged. Delete it to go on.") from None
        for path in sorted(state.parent.glob(f"{glob.escape(state.name)}.*.asset")):
            if self._model_of(asset := unquote(path.stem[len(state.name) + 1 :])).exists():
                self._watcher(asset)
        if not model.is_dir() and (state.exists() or not self._all):
            self._watcher("")  # at once: a feed that never starts is silent too

    @property
    def saw_event(self) -> bool:
        """Whether any asset had an event open at some point."""
        return any(watcher.saw_event for watcher in self._all.values())

    def read_once(self, paths: Sequence[str], reading: dict[str, Any], poll: float) -> None:
        """Read some files in turn, as they are now."""
        n_empty = 0
        for path in paths:
            source = open_source(path, reading, self._memory.setdefault("", {}), once=True)
            try:
                while not source.ended:
                    self._poll(source, poll, by="content" if len(paths) > 1 else "")
            except NoRowsError as error:  # one empty export must not hide all the later ones
                if (n_empty := n_empty + 1) == len(paths):
                    self._tick()
                    raise
                note(str(error))
            except InputError as error:
                self._fail(error, go_on=self._model.is_dir())
        self._tick()

    def follow(self, paths: Sequence[str], reading: dict[str, Any], poll: float) -> None:
        """Follow some files side by side, or a pipe until it ends."""
        memories = [self._memory.setdefault(str(Path(path).resolve()), {}) for path in paths]
        sources = [
            open_source(p, reading, m, once=False) for p, m in zip(paths, memories, strict=True)
        ]
        many = len(paths) > 1
        while sources := [source for source in sources if not source.ended]:
            is_busy = False
            for source in sources:
                try:
                    is_busy |= self._poll(source, poll, by="name" if many else "")
                except InputError as error:
                    self._fail(error, go_on=many)
            if any(source.is_behind for source in sources):
                continue  # new rows may lie further down, so there is no silence yet
            self._tick()
            if not (is_busy or any(isinstance(source, Pipe) for source in sources)):
                sleep(poll)

    def _poll(self, source: Source, seconds: float, by: str) -> bool:
        """Hand out a source's new rows; `by` says what tells one file's asset from another's."""
        is_busy = False
        for batch in source.poll(seconds):
            self._remember()
            is_busy = True
            try:
                watcher = self._watcher(self._asset_of(batch, by), batch.table)
                watcher.read(batch.table, batch.reading, batch.lines)
            except InputError as error:
                self._fail(error, go_on=bool(batch.asset), about=batch.asset)
        self._remember()
        return is_busy

    def _asset_of(self, batch: Batch, by: str) -> str:
        stem = Path(batch.path).stem
        if batch.asset:
            return batch.asset
        if self._model.is_dir():  # P-1.tefd serves P-1.csv and P-1_march.csv
            starts = [stem[: mark.start()] for mark in re.finditer(r"[\W_]|$", stem)]
            return next((name for name in starts[::-1] if self._model_of(name).exists()), stem)
        if by != "content":
            return stem if by else ""
        if batch.reading is not self._owner[0]:
            verdicts = {name: one.agrees(batch.table) for name, one in self._all.items()}
            known = [name for name in verdicts if verdicts[name] or name == stem]
            if not known and verdicts.get("") is False:
                note(f"{batch.path} differs from the rows seen for its times: it is another asset")
                known = [stem]
            self._owner = (batch.reading, known[0] if known else "")
        return self._owner[1]

    def _watcher(self, asset: str, table: pd.DataFrame | None = None) -> Watcher:
        if asset not in self._all:
            if not (model := self._model_of(asset)).exists():
                raise InputError(f"there is no {model}, so these rows are not watched")
            state = Path(f"{self._state}.{file_name(asset)}.asset") if asset else self._state
            # A feed that had no name may turn out to be this asset.
            if table is not None and "" in self._all and self._all[""].agrees(table) is not False:
                self._all.pop("").hand_over(state)
            self._all[asset] = Watcher(asset or self._name, model, state, self._settings)
        return self._all[asset]

    def _model_of(self, asset: str) -> Path:
        return self._model / f"{file_name(asset)}.tefd" if self._model.is_dir() else self._model

    def _tick(self) -> None:
        for watcher in self._all.values():
            watcher.tick()

    def _fail(self, error: InputError, go_on: bool, about: str = "") -> None:
        if not go_on:
            raise error
        if (message := f"{about}: " * bool(about) + flags_only(str(error))) not in self.failures:
            self.failures.add(message)
            note(message)

    def _remember(self) -> None:
        if (text := json.dumps(self._memory)) != self._saved:
            with atomic_write(self._memory_file) as file:
                file.write(text.encode())
            self._saved = text


@contextmanager
def locked(state: str) -> Iterator[None]:
    """Keep a state to ourselves. The system frees the lock if we are killed."""
    path = Path(state).resolve()
    try:
        lock = FileLock(f"{path}.lock").acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another tefd watch is using {state}.") from None
    with lock:
        for own in ("", ".inputs", ".*.asset"):
            for draft in path.parent.glob(f".{glob.escape(path.name)}{own}.{'[0-9a-f]' * 8}.part"):
                draft.unlink()  # left by a kill in the middle of a save
        yield
