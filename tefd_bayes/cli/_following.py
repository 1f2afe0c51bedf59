"""The inputs of ``tefd watch``: a pipe, a growing file, or a file as it is now."""

import glob
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import nullcontext, suppress
from itertools import repeat
from pathlib import Path
from queue import Empty, Queue
from threading import Thread
from typing import Any, NamedTuple

import pandas as pd

from tefd_bayes._shared.errors import InputError
from tefd_bayes._shared.files import when_free
from tefd_bayes.cli._reading import note, print_notes
from tefd_bayes.io import TableStream
from tefd_bayes.io.source import BLOCK_BYTES, NOT_TEXT, source_name
from tefd_bayes.io.table import CHUNKED_MEMORY_BYTES, parse_file

_LANDMARK_BYTES = 4096
_LONGEST_LAST_LINE = 1 << 20


class Batch(NamedTuple):
    """Some rows. `asset` is "" unless a column names it, and `reading` changes with each input."""

    path: str
    reading: object
    asset: str
    table: pd.DataFrame


class Source:
    """A file as it is now. The other sources add the ways to wait for more.

    Parameters
    ----------
    path : str
    options : dict
        The reading options.
    memory : dict
        What is kept of this source across restarts.
    """

    def __init__(self, path: str, options: dict[str, Any], memory: dict[str, Any]) -> None:
        self.path, self.ended, self.is_behind = path, False, False
        self._options, self._memory = options, memory
        self._dialect = memory.setdefault("dialect", {})
        self._notes: set[str] = set()
        self._start()

    def poll(self, seconds: float) -> Iterator[Batch]:
        """Yield the new rows. Only a pipe waits for them, for up to `seconds`."""
        self.ended = True
        with tempfile.TemporaryDirectory() as folder:
            copy = when_free(lambda: self._copy(Path(folder, "export")))
            try:
                with parse_file(copy, self._options, CHUNKED_MEMORY_BYTES, self._dialect) as file:
                    file.parser.source = self.path
                    for asset, rows in file.assets:
                        yield from self._batches(zip(repeat(asset), file.chunks(rows)))
            except InputError as error:
                raise type(error)(str(error).replace(str(copy), self.path)) from None

    def _copy(self, copy: Path) -> Path:
        """Copy the file, less a half-written last line: the historian may be writing just now."""
        with shutil.copyfile(self.path, copy).open("r+b") as file:
            if not file.read(4).startswith(NOT_TEXT):
                start = file.seek(max(copy.stat().st_size - _LONGEST_LAST_LINE, 0) // 2 * 2)
                file.truncate(start + self._whole_lines(file.read()))
        return copy

    def _start(self) -> None:
        self._reading, self._tail = object(), b"\n"
        self._stream: TableStream | None = None

    def _feed(self, data: bytes) -> Iterator[Batch]:
        """Take the next bytes of the input, or its end if there are none."""
        self._tail = (self._tail + data[-4:])[-4:]
        if not data and self._whole_lines(self._tail) < len(self._tail):
            return
        name = source_name(self.path)
        self._stream = self._stream or TableStream(name, self._dialect, **self._options)
        try:
            tables = self._stream.feed_assets(data, final=not data)
        except InputError as error:
            raise InputError(str(error).replace("read it whole", "give it with --once")) from None
        yield from self._batches(tables.items())

    def _batches(self, tables: Iterable[tuple[str, pd.DataFrame]]) -> Iterator[Batch]:
        for asset, table in tables:
            print_notes(table, self._notes)
            yield Batch(self.path, self._reading, asset, table)

    def _whole_lines(self, text: bytes) -> int:
        """Return where the last line ends, with the zeros of a wide line end, and DOS's mark."""
        end = max(text.rfind(b"\n"), text.rfind(b"\r")) + 1
        rest = text[end:]
        if not rest.strip(b"\0\x1a") or rest.endswith(b"}"):  # nor can a JSON object go on
            return len(text)
        note(f"{source_name(self.path)}: the last line has no line end, so it is left unread")
        return end + (end % 2 == 1 and rest[:1] == b"\0")


class Pipe(Source):
    """Standard input or a named pipe, read in a thread so that its silence can be noticed."""

    _arrived: Queue[bytes | OSError] | None = None

    def poll(self, seconds: float) -> Iterator[Batch]:
        """Yield the rows that arrive within some seconds."""
        if self._arrived is None:
            self._arrived = Queue(1)
            Thread(target=self._receive, args=[self._arrived], daemon=True).start()
        try:
            data = self._arrived.get(timeout=seconds)
        except Empty:
            return
        if isinstance(data, OSError):
            raise data
        self.ended = not data
        yield from self._feed(data)

    def _receive(self, arrived: Queue[bytes | OSError]) -> None:
        try:
            # Unbuffered, or Python could not exit while this thread holds the buffer's lock.
            stdin = getattr(sys.stdin.buffer, "raw", sys.stdin.buffer)
            with nullcontext(stdin) if self.path == "-" else Path(self.path).open("rb", 0) as pipe:
                while data := pipe.read(BLOCK_BYTES):
                    arrived.put(data)
            arrived.put(b"")
        except OSError as error:
            arrived.put(error)


class Landmark(NamedTuple):
    """The last bytes read. A file that still holds them there is the same file, only longer."""

    end: int = 0
    size: int = 0
    checksum: int = 0

    def bytes_after(self, path: Path) -> tuple[bytes, "Landmark"] | None:
        """Return the next bytes of a file and their landmark, or None if it is another file."""
        with path.open("rb") as file:  # for a moment only: Windows cannot rename an open file
            file.seek(self.end - self.size)
            data = file.read(self.size + BLOCK_BYTES)
        if len(data) < self.size or zlib.crc32(data[: self.size]) != self.checksum:
            return None
        new, last = data[self.size :], data[-_LANDMARK_BYTES:]
        return new, Landmark(self.end + len(new), len(last), zlib.crc32(last))


class GrowingFile(Source):
    """A file that is appended to, and may be rotated, cut short or rewritten."""

    def _start(self) -> None:
        super()._start()
        self._landmark, self._has_rows = Landmark(), False

    def poll(self, seconds: float) -> Iterator[Batch]:
        """Yield the rows that have been added."""
        self.is_behind = False
        path, known = Path(self.path), Landmark(*self._memory.get("landmark", ()))
        try:
            is_same = self._has_rows or known.bytes_after(path) is not None
            found = self._landmark.bytes_after(path) if is_same else None
        except OSError:  # it is being rotated, or is locked, or its share is out of reach
            return
        if found is None:
            for older in self._renamed(path, self._landmark if self._has_rows else known):
                while (found := self._landmark.bytes_after(older)) and found[0]:
                    yield from self._advance(*found)
            yield from self._feed(b"")
            self._memory.pop("landmark", None)
            self._start()
            yield from self.poll(seconds)
        elif found[0]:
            yield from self._advance(*found)
            self.is_behind = len(found[0]) == BLOCK_BYTES

    def _advance(self, data: bytes, landmark: Landmark) -> Iterator[Batch]:
        self._landmark = landmark
        for batch in self._feed(data):
            if not self._has_rows:
                self._has_rows, self._memory["landmark"] = True, list(landmark)
            yield batch

    def _renamed(self, path: Path, landmark: Landmark) -> list[Path]:
        """Find the file that was followed, under its new name, to read its last rows."""
        for other in path.parent.glob(f"{glob.escape(path.stem)}*") if landmark.end else []:
            with suppress(OSError):
                if other.is_file() and landmark.bytes_after(other):
                    return [other]
        return []


def open_source(path: str, options: dict[str, Any], memory: dict[str, Any], once: bool) -> Source:
    """Return the source for a path, or for "-"."""
    is_pipe = path == "-" or (Path(path).exists() and not Path(path).is_file())
    return (Pipe if is_pipe else Source if once else GrowingFile)(path, options, memory)
