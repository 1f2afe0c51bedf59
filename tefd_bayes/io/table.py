"""Reading a file whole, run by run, or in chunks."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tefd_bayes._shared.errors import InputError
from tefd_bayes._shared.files import PathLike
from tefd_bayes._shared.rows import NO_TIME
from tefd_bayes.io import limits
from tefd_bayes.io.align import align
from tefd_bayes.io.info import Notes
from tefd_bayes.io.options import ReadOptions, option
from tefd_bayes.io.ordering import order_rows
from tefd_bayes.io.parser import Block, Parser
from tefd_bayes.io.runs import Run, read_classes, split_runs
from tefd_bayes.io.scan import scan
from tefd_bayes.io.source import naming, open_source, source_name
from tefd_bayes.io.store import Store

CHUNK_CELLS = 1 << 22
CHUNKED_MEMORY_BYTES = 256 << 20


def read_table(path: PathLike, **options: Any) -> pd.DataFrame:
    r"""Read sensor history from a file as it was exported.

    Parameters
    ----------
    path : path or "-"
        Delimited text, a workbook or Parquet, compressed or not; "-" is standard input.
    **options
        See `ReadOptions`. What is not given is worked out from the file, or asked for.

    Returns
    -------
    pandas.DataFrame
        A float column for each tag, with NaN for bad values, and a time index where the file has
        timestamps. Labels and bookkeeping are left out, and runs follow one another: see
        `read_runs`. `reading_info` gives the units, the bad values and what was assumed.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("export.csv").write_text("Zeit;Fluss\n14.03.2026 06:00;1,5\n14.03.2026 06:05;Bad")
    >>> read_table("export.csv")
                         Fluss
    time
    2026-03-14 06:00:00    1.5
    2026-03-14 06:05:00    NaN
    """
    with parse_file(path, options) as loaded:
        return loaded.table(slice(None), last_use=True)


def read_runs(path: PathLike, **options: Any) -> list[Run]:
    r"""Read the runs of a file, each with its labels. Most files hold one run and no labels.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("runs.csv").write_text(
    ...     "faultNumber,simulationRun,sample,flow\n0,1,1,5.0\n0,1,2,5.1\n4,1,1,5.0\n4,1,2,9.0\n"
    ... )
    >>> for name, table, labels in read_runs("runs.csv", fault_start=2):
    ...     print(name, list(table), list(labels))
    faultNumber 0, simulationRun 1 ['flow'] ['normal', 'normal']
    faultNumber 4, simulationRun 1 ['flow'] ['normal', 'fault 4']
    """
    with parse_file(path, options, labelled=True) as loaded:
        runs, alone = [], len(loaded.runs) == 1
        for name, part in loaded.runs:
            table = loaded.table(part, last_use=alone)
            if loaded.index is None:
                table.index = pd.RangeIndex(len(table))
            runs.append(Run(name, table, None if loaded.labels is None else loaded.labels[part]))
        return runs


def read_chunks(
    path: PathLike, chunk_rows: int | None = None, **options: Any
) -> Iterator[pd.DataFrame]:
    r"""Yield the table that `read_table` returns, a few million cells at a time.

    The whole file is parsed first, so that its order and its dates are known before any row is
    given out. If its values take over 256 MB, they wait in a temporary file.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("export.csv").write_text("flow\n1\n2\n3\n")
    >>> [chunk["flow"].to_dict() for chunk in read_chunks("export.csv", chunk_rows=2)]
    [{0: 1.0, 1: 2.0}, {2: 3.0}]
    """
    if chunk_rows is not None and chunk_rows < 1:
        raise InputError(f"chunk_rows must be at least 1, not {chunk_rows}")
    with parse_file(path, options, memory_bytes=CHUNKED_MEMORY_BYTES) as loaded:
        size = chunk_rows or CHUNK_CELLS // len(loaded.parser.tags)
        for start in range(0, len(loaded.rows), size):
            yield loaded.table(slice(start, start + size))


@dataclass
class ParsedFile:
    """A parsed file: `rows` lists the store's rows in their final order."""

    parser: Parser
    store: Store
    rows: np.ndarray
    index: pd.DatetimeIndex | None
    labels: np.ndarray | None
    runs: list[tuple[str, slice]]

    def table(self, part: slice, last_use: bool = False) -> pd.DataFrame:
        """Return some of the rows; `last_use` lets the store hand over its memory."""
        index = pd.RangeIndex(len(self.rows)) if self.index is None else self.index
        return self.parser.frame(self.store.take(self.rows[part], last_use), index[part])


@contextmanager
def parse_file(
    path: PathLike, given: dict[str, Any], labelled: bool = False, memory_bytes: float = np.inf
) -> Iterator[ParsedFile]:
    """Parse a file once, with the given options; values past `memory_bytes` wait on disk."""
    options, notes, source = ReadOptions.of(**given), Notes(), source_name(path)
    with closing(Store(memory_bytes)) as store:
        with naming(source):
            with open_source(path, options, notes) as (file, options):
                parser, text, blank = _fill(store, *scan(file, source, options, notes))
            loaded = _arrange(parser, store, text, blank, labelled)
        del text, blank
        pa.default_memory_pool().release_unused()
        yield loaded


def _fill(
    store: Store, parser: Parser, blocks: Iterator[Block]
) -> tuple[Parser, pa.Table, np.ndarray]:
    texts, blanks, has_numbers = [], [], False
    for block in blocks:
        store.append(block.values)
        limits.check_size(len(store), len(block.values), long=parser.columns.long)
        texts.append(block.text)
        blanks.append(block.blank)
        has_numbers = has_numbers or not np.isnan(block.values).all()
    if not has_numbers:
        advice = ", ".join(map(option, ["delimiter", "header", "good_quality"]))
        raise InputError(f"it holds no good number; see {advice}")
    return parser, pa.concat_tables(texts), np.concatenate(blanks)


def _arrange(
    parser: Parser, store: Store, text: pa.Table, blank: np.ndarray, labelled: bool
) -> ParsedFile:
    """Split the rows into runs, and put each run in time order or align it."""
    options, columns = parser.options, parser.columns
    clocks = parser.read_times(text, blank)
    tags = parser.read_tags(text) if columns.long else None
    if clocks:
        kept = np.flatnonzero(np.any([times != NO_TIME for times in clocks], axis=0))
    else:  # between others, an empty row is a moment with no readings
        kept = np.flatnonzero(~blank)
        kept = kept if "run" in columns.other else np.arange(kept[-1] + 1)
    if not len(kept) or not parser.tags:
        raise InputError(f"no row has a time and a tag; see {option('time_format')}")
    aligning = parser.needs_alignment()

    aligned, runs, sources, indexes, end = Store(), [], [], [], 0
    for name, rows in split_runs(parser, text, kept):
        if aligning:
            own_clocks = [times[rows] for times in clocks]
            series = parser.series(
                store.take(rows), own_clocks, None if tags is None else tags[rows]
            )
            table = align(series, parser.local, options, parser.reasons, parser.notes)
            aligned.append(table.values)
            rows = rows[table.rows]
            indexes.append(parser.index(table.times))
        elif clocks:
            rows = _in_time_order(parser, store, rows, clocks[0])
            indexes.append(parser.index(clocks[0][rows]))
        sources.append(rows)
        runs.append((name, slice(end, end := end + len(rows))))
    rows = np.concatenate(sources)
    labels = read_classes(parser, text) if labelled else None
    return ParsedFile(
        parser,
        aligned if aligning else store,
        np.arange(end) if aligning else rows,
        indexes[0].append(indexes[1:]) if indexes else None,
        None if labels is None else labels[rows],
        runs,
    )


def _in_time_order(parser: Parser, store: Store, rows: np.ndarray, times: np.ndarray) -> np.ndarray:
    order = order_rows(
        times[rows], lambda some: store.fingerprint(rows[some]), parser.local, parser.notes
    )
    return rows[order]
