"""One pass over a file of any format, block by block."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from io import BufferedReader, StringIO
from itertools import chain, count, zip_longest
from operator import add
from typing import IO, Any

import pandas as pd
import pyarrow as pa

from tefd_bayes._shared.errors import InputError
from tefd_bayes.io import cells, limits
from tefd_bayes.io.head import Head, find_delimiter, read_head, row_reader
from tefd_bayes.io.options import option
from tefd_bayes.io.parser import Block, Parser
from tefd_bayes.io.source import BLOCK_BYTES, PARQUET, Lines, NoRowsError, magic, to_csv
from tefd_bayes.io.text import Scanner, count_lines

_MOST_THREADS = 8
_BATCH_CELLS = 1 << 21


def scan(file: IO[bytes], parser: Parser) -> Iterator[Block]:
    """Yield the rows of text or Parquet."""
    if magic(file) == PARQUET:
        yield from _scan_parquet(file, parser)
        return
    options = parser.options
    texts = Lines(options.encoding, parser.notes).read(file)
    first = next(texts, b"")
    if options.layout == "transposed" or (not options.layout and _is_transposed(first, parser)):
        lines = list(StringIO(b"".join([first, *texts]).decode(), newline=""))
        rows = row_reader(lines, options.delimiter or find_delimiter(lines))
        first = to_csv(zip_longest(*filter(any, rows), fillvalue=""))
        parser.options = replace(options, delimiter=",", layout="wide")
    scanner = Scanner(parser)
    yield from scanner.feed(first, sure=True)
    if not hasattr(parser, "section"):
        raise NoRowsError("it has no rows of data" if first.strip() else "it is empty")
    _refuse_too_many_lines(file, first, parser)

    def attempt(text: bytes) -> tuple[bytes, object, Block | None]:
        section = scanner.section
        return text, section, scanner.read_regular(text, section) if section else None

    for text, section, block in _in_threads(attempt, texts):
        if block and section is scanner.section:
            yield scanner.numbered(block, text)
        else:  # it has odd lines, or an earlier block has brought a new header
            yield from scanner.feed(text, sure=True)


def _in_threads(work: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
    """Map in order, a few items ahead. Not joblib: a cluster would only slow this down."""
    threads = min(pa.cpu_count(), _MOST_THREADS)
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[Any]] = deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _is_transposed(text: bytes, parser: Parser) -> bool:
    """Tell bare numbers, wider than tall, that vary less along a line than down a column."""
    lines = max(text.count(end, 0, 1 << 20) for end in b"\r\n")
    head = read_head(text, parser.options) if 2 * lines**2 < len(text) else None
    if head is None or any(head.names) or lines >= len(head.names):
        return False
    corner = [row[:100] for row in head.sample[:30]]
    if not all(cells.is_value(c) or cells.is_status(c) for c in filter(None, chain(*corner))):
        return False
    numbers = pd.DataFrame(corner).map(cells.to_float)
    if numbers[0].isna().all():  # timestamps
        return False
    along, down = (numbers.diff(axis=axis).abs().stack().median() for axis in (1, 0))
    transposed = bool(along < down / 2) or (len(corner) == 1 and len(head.names) > limits.MAX_TAGS)
    meaning, other = ("tag", "wide") if transposed else ("time", "transposed")
    parser.notes.add(
        f"more columns than lines: read each line as one {meaning}; see {option('layout', other)}"
    )
    return transposed


def _refuse_too_many_lines(file: IO[bytes], first: bytes, parser: Parser) -> None:
    """Where the size of a plain file suggests too many rows, count them before parsing more."""
    size = os.fstat(file.fileno()).st_size if isinstance(file, BufferedReader) else 0
    columns, start = parser.section.columns, first[: 1 << 20]
    check = partial(limits.check_size, tags=len(columns.values), long=columns.long)
    try:
        check(size * start.count(b"\n") // len(start))
    except InputError:
        position, lines = file.tell(), -first.count(b"\n", 0, parser.section.head.size)
        file.seek(0)
        while data := file.read(BLOCK_BYTES):
            check(lines := lines + count_lines(data))
        file.seek(position)


def _scan_parquet(file: IO[bytes], parser: Parser) -> Iterator[Block]:
    import pyarrow.parquet

    try:
        parquet = pyarrow.parquet.ParquetFile(file)
        size = max(_BATCH_CELLS // max(parquet.metadata.num_columns, 1), 1)
        tables = (
            pa.table(list(map(_typed_or_text, batch.columns)), names=batch.schema.names)
            for batch in parquet.iter_batches(size)
        )
        if (first := next(tables, None)) is None:
            raise NoRowsError("it has no rows of data")
        names = list(map(cells.tidy, first.column_names))
        sample = zip(
            *(c[:30].cast(pa.string()).fill_null("").to_pylist() for c in first), strict=True
        )
        section = parser.begin(Head(names, [""] * len(names), list(map(list, sample))))
        columns = section.columns
        limits.check_size(parquet.metadata.num_rows, len(columns.values), long=columns.long)
        numbered = zip(
            chain([first], tables), (partial(add, n) for n in count(1, size)), strict=False
        )
        yield from _in_threads(lambda pair: section.parse(*pair), numbered)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"it cannot be read as Parquet ({error})") from None


def _typed_or_text(column: pa.Array) -> pa.Array:
    kinds = pa.types
    if kinds.is_decimal(column.type):  # by way of text, which rounds once
        return column.cast(pa.string()).cast(pa.float64())
    typed = (kinds.is_floating, kinds.is_integer, kinds.is_boolean, kinds.is_timestamp)
    return column if any(test(column.type) for test in typed) else column.cast(pa.string())
