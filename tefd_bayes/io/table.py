"""Reading a file whole, run by run, or in chunks."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tefd_bayes._shared.errors import InputError
from tefd_bayes._shared.files import PathLike
from tefd_bayes._shared.rows import NO_TIME
from tefd_bayes._shared.runs import Run
from tefd_bayes.io import limits
from tefd_bayes.io.align import Series, align, series_of
from tefd_bayes.io.info import Notes, counted
from tefd_bayes.io.numbers import NOT_LOGGED
from tefd_bayes.io.options import ReadOptions, option
from tefd_bayes.io.ordering import order_rows, second_pass
from tefd_bayes.io.parser import Block, Parser
from tefd_bayes.io.runs import read_classes, split_runs
from tefd_bayes.io.scan import scan
from tefd_bayes.io.source import NoRowsError, naming, open_source, source_name
from tefd_bayes.io.store import Store
from tefd_bayes.io.times import AmbiguousDatesError

CHUNK_CELLS = 1 << 22
CHUNKED_MEMORY_BYTES = 256 << 20
_BAD_LINES_SHOWN = 5


def read_table(path: PathLike, **options: Any) -> pd.DataFrame:
    r"""Read sensor history from a file as it was exported.

    Parameters
    ----------
    path : path or "-"
        Delimited text, JSON Lines, a workbook or Parquet, compressed or not; "-" is standard input.
    **options
        See `ReadOptions`. What is not given is worked out from the file, or asked for.

    Returns
    -------
    pandas.DataFrame
        A float column for each tag, with NaN for bad values, and a time index where the file has
        timestamps. A tag that holds only words, such as a grade, is categorical. Labels and
        bookkeeping are left out, and runs follow one another: see `read_runs`. `reading_info`
        gives the units, the bad values and what was assumed.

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
        yield from loaded.chunks(slice(0, len(loaded.rows)), chunk_rows)


@dataclass
class ParsedFile:
    """A parsed file: `rows` lists the store's rows in their final order."""

    parser: Parser
    store: Store
    rows: np.ndarray
    index: pd.DatetimeIndex | None
    labels: np.ndarray | None
    runs: list[tuple[str, slice]]

    @property
    def assets(self) -> list[tuple[str, slice]]:
        """Each asset's name and rows; all rows under "" if no column names assets."""
        columns = self.parser.section.columns
        if not columns.has_assets:
            return [("", slice(0, len(self.rows)))]
        return [(name.partition(f"{columns.name_of('run')} ")[2], rows) for name, rows in self.runs]

    def table(self, part: slice, last_use: bool = False) -> pd.DataFrame:
        """Return some of the rows; `last_use` lets the store hand over its memory."""
        index = pd.RangeIndex(len(self.rows)) if self.index is None else self.index
        return self.parser.frame(self.store.take(self.rows[part], last_use), index[part])

    def chunks(self, part: slice, rows: int | None = None) -> Iterator[pd.DataFrame]:
        """Yield some of the rows, a few million cells at a time."""
        size = rows or CHUNK_CELLS // len(self.parser.tags)
        for start in range(part.start, part.stop, size):
            yield self.table(slice(start, min(start + size, part.stop)))


@contextmanager
def parse_file(
    path: PathLike,
    given: dict[str, Any],
    labelled: bool = False,
    memory_bytes: float = np.inf,
    dialect: dict[str, str] | None = None,
) -> Iterator[ParsedFile]:
    """Parse a file once, with the given options; values past `memory_bytes` wait on disk."""
    parser = Parser(source_name(path), ReadOptions.of(**given), Notes(), dialect)
    with closing(Store(parser.reasons.mark(NOT_LOGGED), memory_bytes)) as store:
        with naming(parser.source):
            with open_source(path, parser.options, parser.notes) as (file, parser.options):
                found = _fill(store, parser, scan(file, parser))
            _judge_bad_lines(parser, len(store))
            loaded = _arrange(parser, store, found, labelled)
        yield loaded


def _fill(store: Store, parser: Parser, blocks: Iterator[Block]) -> dict[str, Any]:
    """Put the values in the store, and return the rows' times, tags, blanks and other cells."""
    times, tags, blanks, others = [], [np.empty(0, np.int16)], [], []
    undated: list[Block] = []
    for block in blocks:
        long = parser.section.columns.long
        store.append(block.values)
        limits.check_size(len(store), len(block.values), long=long)
        if long:
            tags.append(parser.read_tags(block))
        elif not parser.aligning:
            parser.observe(block.values)
        blanks.append(block.blank)
        others.append(pa.table(block.other))
        undated.append(block)
        with suppress(AmbiguousDatesError):  # a later block may settle the order of day and month
            newest = parser.read_times(block)
            times += [*map(parser.read_times, undated[:-1]), newest]
            undated.clear()
    times += map(parser.read_times, undated)
    if not parser.section.columns.long:  # the last header may have no good row below it
        store.append(np.empty((len(parser.tags), 0)))
    pa.default_memory_pool().release_unused()
    if not times:
        return {}
    found = {"times": np.hstack(times), "tags": np.hstack(tags), "blank": np.hstack(blanks)}
    return found | {"other": pa.concat_tables(others)}


def _judge_bad_lines(parser: Parser, rows: int) -> None:
    """Note a few bad lines, such as a torn one. Many mean that the file was misunderstood."""
    bad = parser.bad_lines
    if len(bad) > max(_BAD_LINES_SHOWN, rows // 20) or (bad and len(bad) >= rows):
        timed = ["time_format", "date_order", "time_column"]
        advice = ", ".join(
            map(option, timed if bad[0].endswith("time") else ["delimiter", "header"])
        )
        raise InputError(
            f"{counted(len(bad), 'line')} cannot be read, such as {bad[0]}; see {advice}"
        )
    for line in bad[:_BAD_LINES_SHOWN]:
        parser.notes.add(f"left out {line}")
    if len(bad) > _BAD_LINES_SHOWN:
        parser.notes.add(f"left out {len(bad):,} bad lines in all")


def _arrange(parser: Parser, store: Store, found: dict[str, Any], labelled: bool) -> ParsedFile:
    """Split the rows into runs, and put each run in time order or align it."""
    columns = parser.section.columns
    if not found:
        raise NoRowsError("it has no rows of data")
    if columns.clocks:
        kept = (found["times"] != NO_TIME).any(axis=0)
    else:  # between others, an empty row is a moment with no readings
        kept = ~found["blank"]
        kept = kept if "run" in columns.other else np.logical_or.accumulate(kept[::-1])[::-1]
    if not kept.any() or not parser.tags:
        raise InputError(f"no row has a time and a value; see {option('time_format')}")
    runs = split_runs(parser, found["other"], np.flatnonzero(kept).astype(np.int32))
    aligned, parts, indexes, end = Store(np.nan), [], [], 0
    for name, rows in runs.items():
        if parser.aligning:
            table = align(_series(parser, store, found, rows, last_use=len(runs) == 1), parser)
            parser.observe(table.values)
            aligned.append(table.values)
            rows, times = rows[table.rows], table.times
        elif columns.clocks:
            rows = order_rows(rows, found["times"][0], store.fingerprint, parser)
            times = found["times"][0, rows]
        if columns.clocks:
            indexes.append(parser.times.index(times, partial(second_pass, times)))
        runs[name] = rows
        parts.append((name, slice(end, end := end + len(rows))))
    if not parser.has_numbers:
        advice = ", ".join(map(option, ["delimiter", "header", "good_quality"]))
        raise InputError(f"it holds no good number; see {advice}")
    rows = np.concatenate([*runs.values()])
    labels = read_classes(parser, found["other"]) if labelled else None
    return ParsedFile(
        parser,
        aligned if parser.aligning else store,
        np.arange(end) if parser.aligning else rows,
        indexes[0].append(indexes[1:]) if indexes else None,
        None if labels is None else labels[rows],
        parts,
    )


def _series(
    parser: Parser, store: Store, found: dict[str, Any], rows: np.ndarray, last_use: bool
) -> list[Series]:
    """Return the readings in some rows. On the `last_use`, the file's own are let go of."""
    times = (found.pop("times") if last_use else found["times"])[:, rows]
    tags = found["tags"][rows] if parser.section.columns.long else found["tags"]
    return series_of(parser, store.take(rows, last_use), times, tags)
