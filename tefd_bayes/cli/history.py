"""A file's runs, as chunks that can be read again, its hash, and its tags' descriptions."""

import csv
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import StringIO
from pathlib import Path
from typing import Any

import pandas as pd

from tefd_bayes._shared.errors import InputError
from tefd_bayes.cli.reading import print_notes
from tefd_bayes.io.source import naming, read_text
from tefd_bayes.io.table import CHUNKED_MEMORY_BYTES, ParsedFile, parse_file


@dataclass(frozen=True)
class _Chunks:
    loaded: ParsedFile
    rows: slice

    def __iter__(self) -> Iterator[pd.DataFrame]:
        return self.loaded.chunks(self.rows)


@contextmanager
def open_history(path: str, reading: dict[str, Any]) -> Iterator[dict[str, _Chunks]]:
    """Parse a file once, print the notes, and yield its runs by name. Long files wait on disk."""
    with parse_file(path, reading, memory_bytes=CHUNKED_MEMORY_BYTES) as loaded:
        print_notes(loaded.table(slice(0, 1)))
        yield {name: _Chunks(loaded, rows) for name, rows in loaded.runs}


def title_of(path: str) -> str:
    """Return what to call an input in a report."""
    return "standard input" if path == "-" else Path(path).name


def read_descriptions(path: str, reading: dict[str, Any]) -> dict[str, str]:
    """Read a table whose first two columns are tags and what they measure."""
    with naming(path):
        content, options = read_text(path, reading.get("encoding"))
        text = content.decode()
        # Tags hold no delimiter, whereas descriptions may hold any.
        delimiter = options.delimiter or next((mark for mark in text if mark in ",;\t"), None)
        if delimiter is None:
            raise InputError("it needs two columns: tags, and their descriptions")
        rows = list(csv.reader(StringIO(text, newline=""), delimiter=delimiter))
    return {row[0]: row[1].strip() for row in rows if len(row) > 1}


def fingerprints(*paths: str | None) -> dict[str, str]:
    """Return the SHA-256 of each file that can be read again, which a pipe cannot."""
    hashes = {}
    for path in paths:
        if path and path != "-" and Path(path).is_file():
            with Path(path).open("rb") as file:
                hashes[Path(path).name] = hashlib.file_digest(file, "sha256").hexdigest()
    return hashes
