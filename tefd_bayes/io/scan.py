"""One pass over a file of any format, block by block."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from io import BufferedReader
from itertools import chain, zip_longest
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tefd_bayes._shared.errors import InputError
from tefd_bayes.io import cells, limits
from tefd_bayes.io.head import Head, parse_rows, read_head
from tefd_bayes.io.info import Notes
from tefd_bayes.io.options import ReadOptions, option
from tefd_bayes.io.parser import Block, Parser
from tefd_bayes.io.source import BLOCK_BYTES, PARQUET, Lines, NoRowsError, magic, to_csv
from tefd_bayes.io.text import split

COMPILED_FROM_BYTES = 96 << 20  # below this, loading numba costs more than it saves
_MOST_THREADS = 8
_BATCH_CELLS = 1 << 21


def scan(
    file: IO[bytes], source: str, options: ReadOptions, notes: Notes
) -> tuple[Parser, Iterator[Block]]:
    """Read a file's head, and return its parser and its blocks."""
    if magic(file) == PARQUET:
        return _scan_parquet(file, source, options, notes)
    texts = Lines(options.encoding, notes).read(file)
    first = next(texts, b"")
    if options.layout != "transposed":
        head = read_head(first, options, notes)
        if options.layout or not head or not _is_transposed(head, first, notes):
            parser = Parser(required(head, first), source, options, notes)
            size = os.fstat(file.fileno()).st_size if isinstance(file, BufferedReader) else 0
            _refuse_too_many_lines(file, size, first, parser)
            return parser, _parse_texts(chain([first[parser.head.size :]], texts), parser, size)
    delimiter = required(read_head(first, replace(options, header=0), Notes()), first).delimiter
    rows = parse_rows(b"".join([first, *texts]).decode(), delimiter)
    text = to_csv(zip_longest(*filter(any, rows), fillvalue=""))
    options = replace(options, delimiter=",", layout="wide")
    parser = Parser(required(read_head(text, options, notes), text), source, options, notes)
    return parser, _parse_texts([text[parser.head.size :]], parser)


def required(head: Head | None, text: bytes) -> Head:
    """Refuse a file that has no table."""
    if head is None:
        raise NoRowsError("it has no rows of data" if text.strip() else "it is empty")
    return head


def _parse_texts(texts: Iterable[bytes], parser: Parser, size: int = 0) -> Iterator[Block]:
    worthwhile = COMPILED_FROM_BYTES // (8 if "numba" in sys.modules else 1)

    def parse(numbered: tuple[int, bytes]) -> Block:
        number, text = numbered
        if len(text) >= BLOCK_BYTES // 2 and max(size, number * BLOCK_BYTES) >= worthwhile:
            from tefd_bayes.io.bulk import parse_regular

            if block := parse_regular(text, parser):
                return block
        return parser.parse(split(text, parser.head, parser.notes))

    return _in_threads(parse, enumerate(texts))


def _in_threads(work: Callable[[Any], Block], items: Iterable[Any]) -> Iterator[Block]:
    """Map in order, a few items ahead. Not joblib: a cluster would only slow this down."""
    threads = min(pa.cpu_count(), _MOST_THREADS)
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[Block]] = deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _is_transposed(head: Head, text: bytes, notes: Notes) -> bool:
    """Tell bare numbers, wider than tall, that vary less along a line than down a column."""
    width = len(head.names)
    if any(head.names) or max(text.count(end) for end in b"\r\n") >= width:
        return False
    corner = [row[:100] for row in head.sample[:30]]
    if not all(
        cells.is_value(cell) or cells.is_status(cell) or not cell for row in corner for cell in row
    ):
        return False
    numbers = (
        pd.DataFrame(corner).replace(",", ".", regex=True).apply(pd.to_numeric, errors="coerce")
    )
    if numbers[0].isna().all():  # timestamps
        return False
    along, down = (numbers.diff(axis=axis).abs().stack().median() for axis in (1, 0))
    transposed = bool(along < down / 2) or (len(corner) == 1 and width > limits.MAX_TAGS)
    meaning, other = ("tag", "wide") if transposed else ("time", "transposed")
    notes.add(
        f"more columns than lines: read each line as one {meaning}; see {option('layout', other)}"
    )
    return transposed


def _refuse_too_many_lines(file: IO[bytes], size: int, first: bytes, parser: Parser) -> None:
    """Where the size of a plain file suggests too many rows, count them before parsing any."""
    tags, long, start = len(parser.columns.values), parser.columns.long, first[: 1 << 20]
    expected = size * start.count(b"\n") // len(start)
    try:
        limits.check_size(expected, tags, long=long)
    except InputError:
        position, lines = file.tell(), -first.count(b"\n", 0, parser.head.size)
        file.seek(0)
        while data := file.read(BLOCK_BYTES):
            lines += int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
            limits.check_size(lines, tags, long=long)
        file.seek(position)


def _scan_parquet(
    file: IO[bytes], source: str, options: ReadOptions, notes: Notes
) -> tuple[Parser, Iterator[Block]]:
    import pyarrow.parquet

    def tables() -> Iterator[pa.Table]:
        try:
            parquet = pyarrow.parquet.ParquetFile(file)
            counts.append(parquet.metadata.num_rows)
            size = max(_BATCH_CELLS // max(parquet.metadata.num_columns, 1), 1)
            for batch in parquet.iter_batches(size):
                columns = list(map(_typed_or_text, batch.columns))
                yield pa.table(columns, names=batch.schema.names)
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"it cannot be read as Parquet ({error})") from None

    counts: list[int] = []
    batches = tables()
    first = next(batches, None)
    if first is None:
        raise NoRowsError("it has no rows of data")
    names = list(map(cells.tidy, first.column_names))
    columns = [column[:30].cast(pa.string()).fill_null("").to_pylist() for column in first.columns]
    head = Head(names, [""] * len(names), [list(row) for row in zip(*columns, strict=True)])
    parser = Parser(head, source, options, notes)
    limits.check_size(counts[0], len(parser.columns.values), long=parser.columns.long)
    return parser, _in_threads(parser.parse, chain([first], batches))


def _typed_or_text(column: pa.Array) -> pa.Array:
    kinds = pa.types
    typed = (kinds.is_floating, kinds.is_integer, kinds.is_boolean, kinds.is_timestamp)
    return column if any(test(column.type) for test in typed) else column.cast(pa.string())
