"""The inputs of ``tefd watch``: a pipe, a growing file, or a file as it is now."""

import glob
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from queue import Empty, Queue
from threading import Thread
from typing import IO, Any, NamedTuple

import numpy as np
import pandas as pd

from tefd_bayes._shared.errors import InputError
from tefd_bayes._shared.files import when_free
from tefd_bayes.cli.reading import note, print_notes
from tefd_bayes.io import ReadOptions, TableStream
from tefd_bayes.io.info import Notes
from tefd_bayes.io.source import BLOCK_BYTES, NOT_TEXT, naming, source_name
from tefd_bayes.io.source import open_source as open_unpacked
from tefd_bayes.io.table import CHUNKED_MEMORY_BYTES, parse_file

_LANDMARK_BYTES = 4096
_LONGEST_LAST_LINE = 1 << 20


class Batch(NamedTuple):
    """Some rows. `asset` is "" unless a column names it, and `reading` changes with each input."""

    path: str
    reading: object
    asset: str
    table: pd.DataFrame
    lines: np.ndarray  # each row's, in its input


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
                        lines = file.records(rows)["line"]
                        for table in file.chunks(rows):
                            own, lines = np.split(lines, [len(table)])
                            yield self._batch(asset, table, own)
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
        for asset, table in tables.items():
            yield self._batch(asset, table, self._stream.lines[asset])

    def _batch(self, asset: str, table: pd.DataFrame, lines: np.ndarray) -> Batch:
        print_notes(table, self._notes)
        return Batch(self.path, self._reading, asset, table, lines)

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

    def bytes_after(self, file: IO[bytes]) -> tuple[bytes, "Landmark"] | None:
        """Return the next bytes of a file and their landmark, or None if it is another file."""
        file.seek(self.end - self.size)
        data = file.read(self.size + BLOCK_BYTES)
        if len(data) < self.size or zlib.crc32(data[: self.size]) != self.checksum:
            return None
        new, last = data[self.size :], data[-_LANDMARK_BYTES:]
        return new, Landmark(self.end + len(new), len(last), zlib.crc32(last))


class Rotated(NamedTuple):
    """A copy of a file that the followed one has been rotated to. They sort oldest first."""

    first_time: int  # 0 without timestamps
    modified: int
    copy: Path
    was_followed: bool


class GrowingFile(Source):
    """A file that is appended to, and may be rotated, cut short or rewritten.

    Its memory holds the "landmark" of the file that it is in the middle of, and a time at which
    that was "modified". Any rotated file that was modified later has yet to be read.
    """

    def _start(self) -> None:
        super()._start()
        self._landmark, self._has_rows = Landmark(), False

    def poll(self, seconds: float) -> Iterator[Batch]:
        """Yield the rows that have been added, first those in files that were rotated away."""
        self.is_behind = False
        path, known = Path(self.path), Landmark(*self._memory.get("landmark", ()))
        try:
            with path.open("rb") as file:  # for a moment only: Windows cannot rename an open file
                is_same = self._has_rows or (known.end and known.bytes_after(file))
                found, modified = self._landmark.bytes_after(file), path.stat().st_mtime_ns
        except OSError:  # it is being rotated, or is locked, or its share is out of reach
            return
        self._memory.setdefault("modified", 0 if known.end else modified)
        if found is None or (found[0] and not is_same):
            with tempfile.TemporaryDirectory() as folder:
                rotated = self._rotated(self._landmark if self._has_rows else known, Path(folder))
                if found is None or rotated:
                    yield from self._catch_up(rotated)
                    yield from self.poll(seconds)
                    return
        if found[0]:
            yield from self._advance(*found, modified)
            self.is_behind = len(found[0]) == BLOCK_BYTES

    def _advance(self, data: bytes, landmark: Landmark, modified: int) -> Iterator[Batch]:
        self._landmark = landmark
        for batch in self._feed(data):
            if not self._has_rows:
                self._has_rows = True
                self._memory.update(landmark=list(landmark), modified=modified)
            yield batch

    def _catch_up(self, rotated: list[Rotated]) -> Iterator[Batch]:
        """Finish the file that was being read, and read those that came after it."""
        if not (self._has_rows and rotated and rotated[0].was_followed):
            yield from self._finish()
        for older in rotated:
            with older.copy.open("rb") as file:
                while (found := self._landmark.bytes_after(file)) and found[0]:
                    yield from self._advance(*found, older.modified)
            yield from self._finish()
        self._memory["modified"] = max([self._memory["modified"], *(r.modified for r in rotated)])
        self._memory.pop("landmark", None)

    def _finish(self) -> Iterator[Batch]:
        if self._stream:
            yield from self._feed(b"")
        self._start()

    def _rotated(self, landmark: Landmark, folder: Path) -> list[Rotated]:
        """Copy the rotated files that hold unread rows: their names may change again meanwhile."""
        path, since, times, followed = Path(self.path), self._memory["modified"], {}, None
        for other in path.parent.glob(f"{glob.escape(path.stem)}*"):
            with suppress(OSError):
                if other != path and other.is_file() and other.stat().st_mtime_ns >= since:
                    times[other] = other.stat().st_mtime_ns
        for other in sorted(times, key=times.__getitem__) if landmark.end else []:
            with suppress(OSError, InputError), _unpacked(other) as file:
                followed = other if landmark.bytes_after(file) else followed
        pattern, found = _rotated_names(path, followed), []
        for other, modified in times.items():
            if other == followed or (modified > since and re.fullmatch(pattern, other.name)):
                try:
                    with _unpacked(other) as file, (copy := folder / other.name).open("wb") as out:
                        shutil.copyfileobj(file, out)
                    found.append(Rotated(self._first_time(copy), modified, copy, other == followed))
                except (OSError, InputError) as error:
                    note(f"the rows of {other.name} are not watched: {error}")
        if found and landmark.end and not followed:
            note(f"{path}: the file that was being read is gone, so rows may be missing")
        found.sort()
        return found[next((n for n, one in enumerate(found) if one.was_followed), 0) :]

    def _first_time(self, copy: Path) -> int:
        stream = TableStream(copy.name, dict(self._dialect), **self._options)
        with copy.open("rb") as file:
            tables = stream.feed_assets(file.read(BLOCK_BYTES))
        return min((getattr(table.index[0], "value", 0) for table in tables.values()), default=0)


@contextmanager
def _unpacked(path: Path) -> Iterator[IO[bytes]]:
    with naming(path.name), open_unpacked(path, ReadOptions(), Notes()) as (file, _):
        yield file


def _rotated_names(path: Path, example: Path | None) -> str:
    """Return a pattern for names such as live.csv.2.gz and live-20260314.csv.

    A name such as live-2.csv may be another asset's, and counts only if it is like the `example`.
    """
    stem, suffix, packed = re.escape(path.stem), re.escape(path.suffix), r"(\.(gz|bz2|xz|zip))?"
    endings = [rf"{suffix}[._-]\d[\d._T-]*", rf"[._ -]\d{{4}}[._-]?\d\d[\d._ T-]*{suffix}"]
    if example:
        ending = re.sub(f"{packed}$", "", example.name[len(path.stem) :])
        endings.append(re.sub(r"\d+", r"\\d+", re.escape(ending)))
    return f"{stem}({'|'.join(endings)}){packed}"


def open_source(path: str, options: dict[str, Any], memory: dict[str, Any], once: bool) -> Source:
    """Return the source for a path, or for "-"."""
    is_pipe = path == "-" or (Path(path).exists() and not Path(path).is_file())
    return (Pipe if is_pipe else Source if once else GrowingFile)(path, options, memory)
