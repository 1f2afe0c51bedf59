"""The inputs of ``tefd watch``: a pipe, a growing file, or files as they are now."""

import os
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from io import BufferedReader
from pathlib import Path
from typing import Any, cast

import click
import pandas as pd

from tefd_bayes._shared.errors import InputError
from tefd_bayes.cli._reading import print_notes
from tefd_bayes.io import TableStream, read_chunks, reading_info
from tefd_bayes.io.source import BLOCK_BYTES, NOT_TEXT, source_name

Tables = Iterator[pd.DataFrame]

_LANDMARK_BYTES = 4096  # if these are as we left them, the file has only grown
_LONGEST_LAST_LINE = 1 << 20


def read_inputs(
    paths: Sequence[str], reading: dict[str, Any], poll: float | None
) -> Iterator[Tables]:
    """Yield the rows of each input. A followed file that is replaced counts as a new input."""
    notes: set[str] = set()

    def noted(tables: Tables) -> Tables:
        for table in tables:
            print_notes(table, notes)
            yield table

    for path in paths:
        if path == "-" or not Path(path).is_file():
            yield noted(_piped(path, reading))
        elif poll is None:
            yield noted(_as_it_is(path, reading))
        else:
            while True:
                yield noted(_growing(path, reading, poll))


def _piped(path: str, reading: dict[str, Any]) -> Tables:
    stream, tail = TableStream(source_name(path), **reading), b"\n"
    with nullcontext(sys.stdin.buffer) if path == "-" else Path(path).open("rb") as pipe:
        while data := cast(BufferedReader, pipe).read1(BLOCK_BYTES):
            tail = (tail + data[-4:])[-4:]
            yield from _rows(stream, data)
    if _whole_lines(tail) < len(tail):
        _note_unfinished(source_name(path))
    elif (table := stream.close()) is not None:
        yield table


def _growing(path: str, reading: dict[str, Any], poll: float) -> Tables:
    """Yield rows as they are appended, until the file is replaced, cut short or rewritten."""
    while not Path(path).exists():
        time.sleep(poll)
    stream, landmark = TableStream(path, **reading), b""
    with Path(path).open("rb", buffering=0) as file:
        while True:
            replaced = False  # asked before reading, so that the old file's last rows are not lost
            with suppress(FileNotFoundError):
                replaced = not os.path.samestat(Path(path).stat(), os.fstat(file.fileno()))
            file.seek(-len(landmark), os.SEEK_CUR)
            data = file.read(len(landmark) + BLOCK_BYTES)
            if not data.startswith(landmark):
                return
            if len(data) > len(landmark):
                yield from _rows(stream, data[len(landmark) :])
                landmark = data[-_LANDMARK_BYTES:]
            elif replaced:
                return
            else:
                time.sleep(poll)


def _rows(stream: TableStream, data: bytes) -> Tables:
    try:
        table = stream.feed(data)
    except InputError as error:
        raise InputError(str(error).replace("read it whole", "give it with --once")) from None
    if table is not None:
        yield table


def _as_it_is(path: str, reading: dict[str, Any]) -> Tables:
    """Read a copy, less a half-written last line, since the historian may be writing just now."""
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(shutil.copyfile(path, Path(folder, "export")))
        with copy.open("r+b") as file:
            if not file.read(4).startswith(NOT_TEXT):
                start = file.seek(max(copy.stat().st_size - _LONGEST_LAST_LINE, 0) // 2 * 2)
                tail = file.read()
                if (end := _whole_lines(tail)) < len(tail):
                    _note_unfinished(path)
                    file.truncate(start + end)
        try:
            for table in read_chunks(copy, **reading):
                info = reading_info(table)
                info.source = path
                yield info.attach(table)
        except InputError as error:
            raise type(error)(str(error).replace(str(copy), path)) from None


def _whole_lines(text: bytes) -> int:
    """Return where the last line ends, with the zero bytes of a wide line end, and DOS's mark."""
    end = max(text.rfind(b"\n"), text.rfind(b"\r")) + 1
    rest = text[end:]
    if end and not rest.strip(b"\0\x1a"):
        return len(text)
    return end + (end % 2 == 1 and rest[:1] == b"\0")


def _note_unfinished(source: str) -> None:
    click.echo(f"note: {source}: the last line has no line end, so it is left unread", err=True)
