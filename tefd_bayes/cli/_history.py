"""A file's runs, as chunks that can be read again, and its hash."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from tefd_bayes.cli._reading import print_notes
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


def fingerprints(*paths: str | None) -> dict[str, str]:
    """Return the SHA-256 of each file that can be read again, which a pipe cannot."""
    hashes = {}
    for path in paths:
        if path and path != "-" and Path(path).is_file():
            with Path(path).open("rb") as file:
                hashes[Path(path).name] = hashlib.file_digest(file, "sha256").hexdigest()
    return hashes
