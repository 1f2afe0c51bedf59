"""Delimited text and JSON Lines, as they arrive, to blocks of rows."""

import csv
import json
import re
from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from io import StringIO
from itertools import count, islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tefd_bayes._shared.errors import InputError
from tefd_bayes.io import cells
from tefd_bayes.io.head import Head, Row, is_header, is_reading, padded, read_head, row_reader
from tefd_bayes.io.info import counted
from tefd_bayes.io.options import option
from tefd_bayes.io.parser import Block, Parser, Section
from tefd_bayes.io.source import end_of_rows

_PIECE_BYTES = 1 << 17  # an odd line slows its own piece of a block alone
_LONGEST_PREAMBLE = 1 << 20


class Scanner:
    """Finds the header, and reads the lines below it.

    Attributes
    ----------
    section : Section or None
        None while the lines so far do not show the table.
    """

    def __init__(self, parser: Parser) -> None:
        self.section: Section | None = None
        self._parser, self._options = parser, parser.options
        self._waiting, self._line = b"", 1
        self._is_json = False
        self._has_words = False  # once a block has, the next are likely to

    def feed(self, text: bytes, sure: bool = False) -> Iterator[Block]:
        """Read whole lines. `sure` says that they show the table, if they hold any row at all."""
        if self.section is None:
            text = self._after_head(text, sure)
        if self._is_json:
            yield from self._read_json(text)
        elif self.section and text:
            if block := self.read_regular(text, self.section):
                yield self.numbered(block, text)
            elif len(text) > _PIECE_BYTES and (end := end_of_rows(text[: len(text) // 2])):
                yield from self.feed(text[:end])
                yield from self.feed(text[end:], sure)
            elif rest := (yield from self._read_irregular(text, self.section)):
                self.section = None
                self._options = replace(self._options, header=self._options.header and 1)
                yield from self.feed(rest, sure)

    def numbered(self, block: Block, text: bytes) -> Block:
        """Count the lines of the next block, which `read_regular` gave."""
        first = self._line
        self._line += count_lines(text)
        lines = cache(lambda: [n for n, line in enumerate(text.splitlines(), first) if line])
        return replace(block, line=lambda row: lines()[row])

    def read_regular(self, text: bytes, section: Section) -> Block | None:
        """Read lines with Arrow, in any thread; None unless all are plain rows of data."""
        head, delimiter = section.head, section.head.delimiter
        if self._is_json or (b'"' in text and not _is_quoted_strictly(text, delimiter)):
            return None
        if delimiter == " ":
            text, delimiter = b"\n".join(b"\t".join(s.split()) for s in text.splitlines()), "\t"
        types = {str(place): pa.string() for place in range(len(head.names))}

        def read(numeric: list[int]) -> pa.Table | None:
            with suppress(pa.ArrowInvalid):
                return pyarrow.csv.read_csv(
                    pa.BufferReader(text),
                    pyarrow.csv.ReadOptions(
                        use_threads=False, block_size=len(text) + 1, column_names=list(types)
                    ),
                    pyarrow.csv.ParseOptions(
                        delimiter=delimiter, ignore_empty_lines=not head.keeps_empty
                    ),
                    pyarrow.csv.ConvertOptions(
                        check_utf8=False,
                        column_types=types | {str(place): pa.float64() for place in numeric},
                        null_values=[""],
                        decimal_point=section.numbers.decimal_mark,
                    ),
                )
            return None

        numeric = [] if self._has_words else section.numeric
        if (table := read(numeric)) is None and numeric and (table := read([])) is not None:
            self._has_words = True
        if table is None:
            return None
        leading = [pc.utf8_trim(c, "# \t") for c in table.columns[:2] if c.type == pa.string()]
        known = pa.array(head.words, pa.string())
        if any(pc.any(pc.is_in(column, known)).as_py() for column in leading):
            return None
        has_totals = any(head.is_total(str(cell).strip()) for cell in table[0][-4:].to_pylist())
        return None if has_totals else section.parse(table, int)

    def _after_head(self, text: bytes, sure: bool) -> bytes:
        """Wait until the lines so far show the table; then return those below its header."""
        text, self._waiting = self._waiting + text, b""
        self._is_json = self._is_json or bool(re.search(rb'(?m)^\s*\{\s*"', text[:4096]))
        if self._is_json:
            return text
        head, lent, dialect = read_head(text, self._options), b"", self._parser.dialect
        if head and (earlier := dialect.get("header", "").encode()):  # a file cut short has none
            whole = read_head(earlier + text, self._options)
            is_bare = not head.above or (self._options.header and all(map(is_reading, head.above)))
            if whole and is_bare:
                head, lent = whole, earlier
        if head is None or not (sure or head.is_certain):
            if len(text) > _LONGEST_PREAMBLE:
                raise InputError(f"its first megabyte holds no table; see {option('delimiter')}")
            self._waiting = text
            return b""
        if head.skipped:
            lines = counted(head.skipped, "line")
            self._parser.notes.add(f"skipped {lines} above the data; see {option('header')}")
        self.section, text = self._parser.begin(head), lent + text
        dialect["header"] = text[: head.size].decode() if any(head.names) else ""
        self._line += count_lines(text[len(lent) : head.size])
        return text[head.size :]

    def _read_irregular(self, text: bytes, section: Section) -> Generator[Block, None, bytes]:
        """Read line by line, as far as a new header; return the text from there on."""
        head, parser, width = section.head, self._parser, len(section.head.names)
        lines = list(StringIO(text.decode(), newline=""))
        rows, numbers, end = [], [], len(lines)
        for place, row in _records(lines, head):
            number = self._line + place
            start = [cells.tidy(cell).lstrip("# ") for cell in row[:2]] if row else [""]
            if row is None:
                parser.bad_lines.append(f"line {number}: a quotation mark is out of place")
                continue
            if len(row) != width or head.words.intersection(start) or head.is_total(start[0]):
                row = list(map(cells.tidy, row))
                if head.repeats(row) or not (any(row) or head.keeps_empty):
                    continue
                if is_header(row, head.names):
                    end = place
                    break
                if head.is_total(start[0]):
                    parser.notes.add(f"left out the row {start[0]!r}")
                    continue
                is_prose = row and (len(row) < width or row[0].startswith("#"))
                if is_prose and not any(map(cells.is_value, row)):
                    continue  # a title, a comment or a footer
                is_cut = head.delimiter == " " or not lines[place].endswith(("\n", "\r"))
                if any(row[width:]) or (0 < len(row) < width and is_cut):
                    found = counted(len(row), "cell")
                    parser.bad_lines.append(f"line {number}: it has {found}, not {width}")
                    continue
                if 0 < len(row) < width and not head.ragged:  # so its last cell may be torn
                    parser.notes.add(f"line {number} is short: its last cell is not used")
                    row[-1] = "cut short"
            rows.append(padded(row, width))
            numbers.append(number)
        self._line += end
        if rows:
            yield section.parse(as_table(rows), numbers.__getitem__)
        return "".join(lines[end:]).encode()

    def _read_json(self, text: bytes) -> Iterator[Block]:
        """Read an object on each line; the keys of nested ones are joined with dots."""
        records, numbers = [], []
        for number, line in zip(count(self._line), text.splitlines()):
            try:
                records.append({**json.loads(line, parse_float=cells.without_mark, parse_int=str)})
                numbers.append(number)
            except (ValueError, TypeError, RecursionError):
                if line.strip():
                    self._parser.bad_lines.append(f"line {number}: it is no JSON object")
        self._line += count_lines(text)
        if (found := pd.json_normalize(records)).empty:
            return
        head = self.section.head if self.section else Head([], [], [])
        found = found.rename(columns=cells.tidy)
        names = list(dict.fromkeys([*head.names, *found.columns]))
        found = found.loc[:, ~found.columns.duplicated()].reindex(columns=names).astype(object)
        rows = found.where(found.notna(), "").map(str).to_numpy().tolist()
        if self.section is None or names != head.names:
            sample = [padded(row, len(names)) for row in head.sample[:60]] + rows[:60]
            self.section = self._parser.begin(Head(names, [""] * len(names), sample))
        yield self.section.parse(as_table(rows), numbers.__getitem__)


def _is_quoted_strictly(text: bytes, delimiter: str) -> bool:
    """Tell whether Arrow can take these quotes: all closed, and none after a blank."""
    return delimiter != " " and f'{delimiter} "'.encode() not in text and not text.count(b'"') % 2


def _records(lines: list[str], head: Head) -> Iterator[tuple[int, Row | None]]:
    """Yield each row with the place of its first line; None where its quotes make no sense."""
    first = place = 0
    while place < len(lines):
        reader = row_reader(islice(lines, first := place, None), head.delimiter, strict=True)
        with suppress(csv.Error):
            for row in reader:
                if first + reader.line_num > place + 1 and len(row) != len(head.names):
                    break  # a torn line's quote has swallowed the next
                yield place, row
                place = first + reader.line_num
        if place < len(lines):
            yield place, None
            place += 1


def as_table(rows: list[Row]) -> pa.Table:
    """Turn rows of equal length into columns."""
    columns = [pa.array(column, pa.string()) for column in zip(*rows, strict=True)]
    return pa.table(columns, names=list(map(str, range(len(columns)))))


def count_lines(text: bytes) -> int:
    """Count line ends, several times faster than `bytes.count` does."""
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n"))) or text.count(b"\r")
