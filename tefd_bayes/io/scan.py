"""One pass over a file of any format, block by block."""

import os
from collections.abc import Generator, Iterator
from dataclasses import replace
from functools import partial
from io import BufferedReader, StringIO
from itertools import chain, zip_longest
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa

from tefd_bayes._shared.ahead import ahead
from tefd_bayes._shared.errors import InputError
from tefd_bayes._shared.files import PathLike
from tefd_bayes.io import cells, limits
from tefd_bayes.io.head import Head, find_delimiter, read_head, row_reader
from tefd_bayes.io.numbers import Block
from tefd_bayes.io.options import option
from tefd_bayes.io.parser import Parser
from tefd_bayes.io.source import PARQUET, Lines, NoRowsError, magic, open_source, to_csv
from tefd_bayes.io.text import Scanner, count_lines

_MOST_THREADS = 8
_BATCH_CELLS = 1 << 21


def scan(path: PathLike, parser: Parser) -> Generator[Block, None, None]:
    """Yield the rows of a file."""
    with open_source(path, parser.options, parser.notes) as (file, parser.options):
        yield from (_scan_parquet if magic(file) == PARQUET else _scan_text)(file, parser)


def _scan_text(file: IO[bytes], parser: Parser) -> Iterator[Block]:
    options = parser.options
    texts = Lines(options.encoding, parser.notes).read(file)
    first = next(texts, b"")
    if options.layout == "transposed" or (not options.layout and _is_transposed(first, parser)):
        lines = list(StringIO(b"".join([first, *texts]).decode(), newline=""))
        rows = row_reader(lines, options.delimiter or find_delimiter(lines))
        first = to_csv(zip_longest(*filter(any, rows), fillvalue=""))
        parser.options = replace(options, delimiter=",", layout="wide")
    scanner = Scanner(parser)
    blocks = list(scanner.feed(first, sure=True))
    if not hasattr(parser, "columns"):
        raise NoRowsError("it has no rows of data" if first.strip() else "it is empty")
    _expect_rows(file, first, parser)
    yield from blocks
    threads = min(pa.cpu_count(), _MOST_THREADS)
    jobs = ((text, partial(scanner.read_regular, text)) for text in texts)
    for text, block in ahead(jobs, threads, lead=threads):  # a cluster would only slow this down
        yield from scanner.feed(text, True, block)


def _is_transposed(text: bytes, parser: Parser) -> bool:
    """Tell bare numbers, wider than tall, that vary less along a line than down a column."""
    lines = count_lines(text[: 1 << 20])
    head = read_head(text, parser.options) if 2 * lines**2 < len(text) else None
    if head is None or any(head.names) or lines >= len(head.names):
        return False
    corner = [row[:100] for row in head.sample[:30]]
    numbers = pd.DataFrame(corner).map(cells.to_float)
    is_bare = all(cells.is_value(c) or cells.is_status(c) for c in filter(None, chain(*corner)))
    if not is_bare or numbers[0].isna().all():  # or it starts with timestamps
        return False
    along, down = (numbers.diff(axis=axis).abs().stack().median() for axis in (1, 0))
    transposed = bool(along < down / 2) or (len(corner) == 1 and len(head.names) > limits.MAX_TAGS)
    meaning, other = ("tag", "wide") if transposed else ("time", "transposed")
    parser.notes.add(
        f"more columns than lines: read each line as one {meaning}; see {option('layout', other)}"
    )
    return transposed


def _expect_rows(file: IO[bytes], first: bytes, parser: Parser) -> None:
    """Estimate the rows of a plain file; if they seem too many, count them before parsing more."""
    size = os.fstat(file.fileno()).st_size if isinstance(file, BufferedReader) else 0
    columns, lines = parser.columns, size * count_lines(first) // len(first)
    check = partial(limits.check_size, tags=len(columns.values), long=columns.long)
    try:
        check(lines)
    except InputError:
        position, lines = file.tell(), -count_lines(first[: columns.head.size])
        file.seek(0)
        for data in iter(partial(file.read, 1 << 22), b""):
            check(lines := lines + count_lines(data))
        file.seek(position)
    parser.expected_rows = 0 if parser.aligning else lines + lines // 10


def _scan_parquet(file: IO[bytes], parser: Parser) -> Iterator[Block]:
    import pyarrow.parquet

    try:
        parquet = pyarrow.parquet.ParquetFile(file)
        size = max(_BATCH_CELLS // max(parquet.metadata.num_columns, 1), 1)
        for number, batch in enumerate(parquet.iter_batches(size)):
            table = pa.Table.from_batches([batch])
            if not number:
                names = list(map(cells.tidy, table.column_names))
                top = [column[:30].cast(pa.string()).fill_null("").to_pylist() for column in table]
                parser.begin(Head(names, [""] * len(names), [*map(list, zip(*top, strict=True))]))
                n_tags, long = len(parser.columns.values), parser.columns.long
                limits.check_size(parquet.metadata.num_rows, n_tags, long=long)
            yield parser.numbers.parse(table, number * size + 1 + np.arange(len(table)))
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"it cannot be read as Parquet ({error})") from None
