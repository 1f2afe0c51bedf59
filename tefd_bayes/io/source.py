"""From a path to whole lines of UTF-8: compression, workbooks and text encodings."""

import bz2
import codecs
import csv
import gzip
import lzma
import re
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import date, datetime
from io import BytesIO, StringIO
from pathlib import Path
from typing import IO, Any

from tefd_bayes._shared.errors import InputError
from tefd_bayes._shared.files import PathLike
from tefd_bayes.io import cells, limits
from tefd_bayes.io.info import Notes, listed
from tefd_bayes.io.options import ReadOptions, option

BLOCK_BYTES = 2 << 20  # a block and its cells stay in the processor's cache
PARQUET = b"PAR1"
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_DECOMPRESSORS: dict[bytes, Any] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zX": lzma.open,
}
NOT_TEXT = (PARQUET, _ZIP, _OLD_EXCEL, *_DECOMPRESSORS)
_LONGEST_QUOTED_CELL, _MOST_QUOTED_LINES = 1 << 16, 20
_TELLING = re.compile(rb"[^\x01-\x7f][^\r\n]*")
_NARROW = ["utf-8", "utf-8-sig", "cp1252"]
_ENCODINGS = [*_NARROW, "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"]


class NoRowsError(InputError):
    """A file is empty, or ends with its header."""


def source_name(path: PathLike) -> str:
    """Return what messages call the input."""
    return "standard input" if path == "-" else str(path)


@contextmanager
def naming(source: str) -> Iterator[None]:
    """Put the file's name before whatever is wrong with it."""
    try:
        yield
    except (InputError, csv.Error) as error:
        kind = type(error) if isinstance(error, InputError) else InputError
        raise kind(f"{source}: {error}") from None
    except (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        if getattr(error, "errno", None):  # the system's, not a decompressor's
            raise
        raise InputError(f"{source}: it is damaged or cut short ({error})") from None


@contextmanager
def open_source(
    path: PathLike, options: ReadOptions, notes: Notes
) -> Iterator[tuple[IO[bytes], ReadOptions]]:
    """Yield text or Parquet bytes, and the options for reading them. Content decides, not names."""
    with ExitStack() as stack:
        place = Path(path).expanduser()
        file: IO[bytes] = sys.stdin.buffer if path == "-" else stack.enter_context(place.open("rb"))
        if not file.seekable():
            pipe, file = file, stack.enter_context(tempfile.SpooledTemporaryFile(64 << 20))
            shutil.copyfileobj(pipe, file)
            file.seek(0)
        for start, decompress in _DECOMPRESSORS.items():
            if magic(file).startswith(start):
                file = stack.enter_context(decompress(file))
        if magic(file) == _ZIP:
            archive = zipfile.ZipFile(file)
            members = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
            file.seek(0)
            try:
                file = stack.enter_context(archive.open(members[0])) if len(members) == 1 else file
            except RuntimeError as error:  # a password, or a method such as Deflate64
                why = "it has a password" if "password" in str(error) else str(error).lower()
                raise InputError(f"unpack this zip first: {why}") from None
        if magic(file) in (_ZIP, _OLD_EXCEL):
            file = BytesIO(to_csv(_sheet_rows(file, options.sheet, notes)))
            options = replace(options, encoding="utf-8", delimiter=",")
        yield file, options


def read_text(path: PathLike, encoding: str | None) -> tuple[bytes, ReadOptions]:
    """Return a small file or workbook as UTF-8, and the options for reading that."""
    with open_source(path, ReadOptions(encoding=encoding), Notes()) as (file, options):
        return Lines(options.encoding, Notes()).feed(file.read(), final=True), options


def magic(file: IO[bytes]) -> bytes:
    """Return the next four bytes, and leave them to be read."""
    start = file.read(4)
    file.seek(-len(start), 1)
    return start


def to_csv(rows: Iterable[Sequence[Any]]) -> bytes:
    """Write cells as comma-separated UTF-8."""
    text = StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()


def _sheet_rows(file: IO[bytes], sheet: str | None, notes: Notes) -> Iterable[Sequence[Any]]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(file)
        if sheet is not None and sheet not in book.sheet_names:
            raise InputError(f"it has no sheet {sheet!r}, only {listed(book.sheet_names)}")
        names = [sheet] if sheet else book.sheet_names
        sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in names]
    except CalamineError as error:
        raise InputError(f"it is neither a workbook nor a zip of one table ({error})") from None
    largest = max(sheets, key=lambda one: one.height * one.width)
    if len(sheets) > 1:
        notes.add(f"read the largest sheet, {largest.name!r}; {option('sheet')} picks another")
    rows = largest.to_python(skip_empty_area=False, preserve_errors=True)
    timed = any(isinstance(cell, datetime) for row in rows[:1000] for cell in row)
    return ([_as_shown(cell, timed) for cell in row] for row in rows)


def _as_shown(cell: Any, timed: bool) -> Any:
    """Spell a typed cell so that it reads one way; a workbook gives midnight as a bare date."""
    if isinstance(cell, float):
        return cells.without_mark(cell)
    if timed and type(cell) is date:
        return f"{cell} 00:00:00"
    return getattr(cell, "value", cell)  # errors have one


class Lines:
    """Turns bytes, cut anywhere, into whole lines of UTF-8."""

    def __init__(self, encoding: str | None, notes: Notes) -> None:
        self._notes, self._candidates = notes, _ENCODINGS
        self._decoder = codecs.getincrementaldecoder(encoding)("replace") if encoding else None
        self._undecoded = self._held = b""

    def feed(self, data: bytes, final: bool = False) -> bytes:
        """Return the lines that are now whole; if `final`, all that is left."""
        text = self._held + self._decode(data, final)
        end = len(text) if final else end_of_rows(text)
        text, self._held = text[:end], text[end:]
        if len(self._held) + len(self._undecoded) > limits.MAX_LINE_BYTES:
            raise InputError(f"a line is longer than the limit of {limits.MAX_LINE_BYTES:,} bytes")
        for padding in (b"\0", b"\x1a", codecs.BOM_UTF8):
            if padding[:1] in text:
                text = text.replace(padding, b"")
        return text

    def read(self, file: IO[bytes]) -> Iterator[bytes]:
        """Yield a file in blocks of whole lines."""
        # Blocks that end with a line pass through uncopied.
        while data := file.read(BLOCK_BYTES):
            data += file.readline(limits.MAX_LINE_BYTES if b"\n" in data else BLOCK_BYTES)
            if text := self.feed(data, final=len(data) < BLOCK_BYTES):
                yield text
        if text := self.feed(b"", final=True):
            yield text

    def _decode(self, data: bytes, final: bool) -> bytes:
        if self._decoder is None:
            data = self._undecoded + data
            end = len(data) if final else _end_of_lines(data)
            lines, self._undecoded = data[:end], data[end:]
            if lines.isascii() and b"\0" not in lines:  # ASCII needs no decoding, and shows nothing
                self._candidates = _NARROW if lines else self._candidates
                return lines
            import chardet

            # The first line that is not ASCII decides, so that noise further down cannot.
            size = max(next(_TELLING.finditer(lines)).end(), 64)
            found = chardet.detect(lines, max_bytes=size, include_encodings=self._candidates)
            name, self._undecoded = found["encoding"] or "utf-8", b""
            if not name.lower().startswith("utf"):
                self._notes.add(f"read as {name}; if names look wrong, set {option('encoding')}")
            self._decoder = codecs.getincrementaldecoder(name)("replace")
        return self._decoder.decode(data, final).encode()


def _end_of_lines(text: bytes) -> int:
    newline = text.rfind(b"\n")
    return max(newline, text.rfind(b"\r", newline + 1)) + 1


def end_of_rows(text: bytes) -> int:
    """Return where the last whole row ends: at a line's end, but not inside a quoted cell."""
    end = _end_of_lines(text)
    while (quote := text.rfind(b'"', max(end - _LONGEST_QUOTED_CELL, 0), end)) >= 0:
        opens_a_cell = text[quote - 1 : quote] in b",;\t|\r\n"
        is_torn = text.count(b"\n", quote) > _MOST_QUOTED_LINES
        if is_torn or not opens_a_cell or text.count(b'"', 0, end) % 2 == 0:
            break
        end = _end_of_lines(text[:quote])
    return end
