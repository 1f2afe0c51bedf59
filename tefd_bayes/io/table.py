"""Reading a file whole, run by run, or in chunks."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tefd_bayes._shared.errors import InputError
from tefd_bayes._shared.files import PathLike
from tefd_bayes._shared.runs import Run
from tefd_bayes.io import limits
from tefd_bayes.io.align import align
from tefd_bayes.io.info import counted
from tefd_bayes.io.numbers import Block
from tefd_bayes.io.options import ReadOptions, option
from tefd_bayes.io.ordering import order_rows, time_index
from tefd_bayes.io.parser import Parser
from tefd_bayes.io.runs import read_classes, split_runs
from tefd_bayes.io.scan import scan
from tefd_bayes.io.source import NoRowsError, naming, source_name
from tefd_bayes.io.store import Store
from tefd_bayes.io.times import AmbiguousDatesError

CHUNK_CELLS = 1 << 22
CHUNKED_MEMORY_BYTES = 256 << 20
_BAD_LINES_SHOWN = 5
_TIME_ADVICE = ", ".join(map(option, ["time_format", "date_order", "time_column"]))
_TABLE_ADVICE = ", ".join(map(option, ["delimiter", "header", "encoding"]))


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
    with parse_file(path, options) as loaded:
        runs, alone = [], len(loaded.runs) == 1
        labels = read_classes(loaded.records(slice(None)), loaded.parser)
        for name, part in loaded.runs:
            table = loaded.table(part, last_use=alone)
            if not loaded.parser.columns.clocks:
                table.index = pd.RangeIndex(len(table))
            runs.append(Run(name, table, None if labels is None else labels[part]))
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
        yield from loaded.chunks(slice(0, len(loaded.index)), chunk_rows)


class ParsedFile:
    """A file's rows, split into runs, and each run put in time order or aligned."""

    def __init__(self, parser: Parser, store: Store, n_rows: int) -> None:
        self.parser, self._store = parser, Store(parser) if parser.aligning else store
        self.runs: list[tuple[str, slice]] = []
        order, indexes, end = [], [], 0
        for name, rows in split_runs(store.records[:n_rows], parser).items():
            if parser.aligning:
                records, values, *_ = align(store.records[rows], parser)
                parser.observe(values)
                self._store.append(records, values)
                rows = np.arange(end, len(self._store))
            else:
                rows = order_rows(np.r_[rows], store, parser)
            order.append(rows)
            if parser.columns.clocks:
                indexes.append(time_index(self._store.records["time"][rows], parser.times))
            self.runs.append((name, slice(end, end := end + len(rows))))
        self._rows = np.concatenate(order)
        self.index = indexes[0].append(indexes[1:]) if indexes else pd.RangeIndex(end)
        if not parser.has_numbers:
            advice = f"{_TABLE_ADVICE}, {option('good_quality')}"
            raise InputError(f"it holds no good number; see {advice}")

    @property
    def assets(self) -> list[tuple[str, slice]]:
        """Each asset's name and rows; all rows under "" if no column names assets."""
        columns = self.parser.columns
        if not columns.has_assets:
            return [("", slice(0, len(self.index)))]
        return [(name.partition(f"{columns.name_of('run')} ")[2], rows) for name, rows in self.runs]

    def records(self, part: slice) -> np.ndarray:
        """Return the parser's records of some of the rows."""
        return self._store.records[self._rows[part]]

    def table(self, part: slice, last_use: bool = False) -> pd.DataFrame:
        """Return some of the rows; `last_use` lets the store hand over its memory."""
        return self.parser.frame(self._store.take(self._rows[part], last_use), self.index[part])

    def chunks(self, part: slice, rows: int | None = None) -> Iterator[pd.DataFrame]:
        """Yield some of the rows, a few million cells at a time."""
        size = rows or CHUNK_CELLS // len(self.parser.tags)
        for start in range(part.start, part.stop, size):
            yield self.table(slice(start, min(start + size, part.stop)))


@contextmanager
def parse_file(
    path: PathLike,
    given: dict[str, Any],
    memory_bytes: float = np.inf,
    dialect: dict[str, str] | None = None,
) -> Iterator[ParsedFile]:
    """Parse a file once, with the given options; values past `memory_bytes` wait on disk."""
    parser = Parser(source_name(path), ReadOptions.of(**given), dialect)
    with closing(Store(parser, memory_bytes)) as store:
        with naming(parser.source), closing(scan(path, parser)) as blocks:
            loaded = ParsedFile(parser, store, _fill(store, parser, blocks))
        yield loaded


def _fill(store: Store, parser: Parser, blocks: Iterator[Block]) -> int:
    """Put the rows in the store, and return their number without the empty ones at the end."""
    n_lines = n_rows = 0
    for block, (records, values) in _dated(blocks, parser):
        n_lines += len(block.lines)
        limits.check_size(n_lines, len(block.values), long=block.columns.long)
        # Between others, an empty row is a moment with no readings.
        is_whole = block.stamps or "run" in block.other
        if size := len(records if is_whole else np.trim_zeros(~block.blank, "b")):
            n_rows = len(store) + size
        store.append(records, values)
        parser.observe(values)
    pa.default_memory_pool().release_unused()
    _judge_bad_lines(parser, n_lines)
    if not n_lines:
        raise NoRowsError("it has no rows of data")
    if not n_rows:
        raise InputError(f"no row has a time and a value; see {_TIME_ADVICE}")
    return n_rows


def _dated(blocks: Iterator[Block], parser: Parser) -> Iterator[tuple[Block, Any]]:
    """Yield each block with its rows. It may wait for a later one to settle the date order."""
    waiting: list[Block] = []
    for block in blocks:
        waiting.append(block)
        with suppress(AmbiguousDatesError):
            newest = parser.rows(block)
            yield from zip(waiting, [*map(parser.rows, waiting[:-1]), newest], strict=True)
            waiting.clear()
    yield from zip(waiting, map(parser.rows, waiting), strict=True)


def _judge_bad_lines(parser: Parser, rows: int) -> None:
    """Note a few bad lines, such as a torn one. Many mean that the file was misunderstood."""
    bad = parser.bad_lines
    if len(bad) > max(_BAD_LINES_SHOWN, rows // 20) or (bad and len(bad) >= rows):
        advice = _TIME_ADVICE if bad[0].endswith("time") else _TABLE_ADVICE
        lines = counted(len(bad), "line")
        raise InputError(f"{lines} cannot be read, such as {bad[0]}; see {advice}")
    for line in bad[:_BAD_LINES_SHOWN]:
        parser.notes.add(f"left out {line}")
    if len(bad) > _BAD_LINES_SHOWN:
        parser.notes.add(f"left out {len(bad):,} bad lines in all")
