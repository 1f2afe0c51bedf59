"""Delimited text and JSON Lines, as they arrive, to blocks of rows."""

import csv
import json
import re
from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import replace
from io import StringIO
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.csv import ConvertOptions, ParseOptions, ReadOptions, read_csv

from tefd_bayes._shared.errors import InputError
from tefd_bayes.io import cells
from tefd_bayes.io.head import Head, Row, is_header, is_reading, padded, read_head, row_reader
from tefd_bayes.io.info import counted
from tefd_bayes.io.numbers import Block
from tefd_bayes.io.options import option
from tefd_bayes.io.parser import Parser
from tefd_bayes.io.source import end_of_rows

_PIECE_BYTES = 1 << 17  # an odd line slows its own piece of a block alone
_LONGEST_PREAMBLE = 1 << 20


class Scanner:
    """Finds the header, and reads the lines below it."""

    def __init__(self, parser: Parser) -> None:
        self.head: Head | None = None  # None while the lines so far do not show the table
        self._parser, self._options = parser, parser.options
        self._waiting, self._line = b"", 1
        self._is_json = False
        self._has_words = False  # once a block has, the next are likely to

    def feed(self, text: bytes, sure: bool = False, block: Block | None = None) -> Iterator[Block]:
        """Read whole lines, unless `block` has. `sure` says that they show the table, if any."""
        if self.head is None:
            text, block = self._after_head(text, sure), None
        if self._is_json:
            yield from self._read_json(text)
        elif self.head and text:
            is_current = block and block.columns.head is self.head  # no new header has come since
            if block := block if is_current else self.read_regular(text):
                yield block._replace(lines=block.lines + self._line)
                self._line += len(block.lines)
            elif len(text) > _PIECE_BYTES and (end := end_of_rows(text[: len(text) // 2])):
                yield from self.feed(text[:end])
                yield from self.feed(text[end:], sure)
            elif rest := (yield from self._read_irregular(text, self.head)):
                self.head = None
                self._options = replace(self._options, header=self._options.header and 1)
                yield from self.feed(rest, sure)

    def read_regular(self, text: bytes) -> Block | None:
        """Read lines with Arrow, in any thread; None unless each is a plain row of data."""
        numbers = self._parser.numbers
        head, delimiter, quoted = numbers.columns.head, numbers.columns.head.delimiter, b'"' in text
        # Arrow takes no quote that is left open, or that follows a blank.
        is_loose = quoted and (f'{delimiter} "'.encode() in text or text.count(b'"') % 2)
        if self._is_json or is_loose or (quoted and delimiter == " "):
            return None
        if delimiter == " ":
            text = b"".join(b" ".join(line.split()) + b"\n" for line in text.splitlines())
        mark = numbers.decimal_mark
        types = {str(place): pa.string() for place in range(len(head.names))}
        reading = ReadOptions(use_threads=False, block_size=len(text) + 1, column_names=types)
        parsing = ParseOptions(delimiter=delimiter, ignore_empty_lines=False)
        converting = ConvertOptions(check_utf8=False, null_values=[""], decimal_point=mark)
        for floats in [[]] if self._has_words else [numbers.plain, []]:
            converting.column_types = types | {str(place): pa.float64() for place in floats}
            with suppress(pa.ArrowInvalid):
                table = read_csv(pa.BufferReader(text), reading, parsing, converting)
                self._has_words = floats != numbers.plain
                break
        else:
            return None
        leading = [pc.utf8_trim(c, "# \t") for c in table.columns[:2] if c.type == pa.string()]
        if (
            any(pc.any(pc.is_in(column, pa.array(head.words, "str"))).as_py() for column in leading)
            or any(head.is_total(str(cell).strip()) for cell in table[0][-8:].to_pylist())
            or (quoted and count_lines(text) > len(table))
        ):
            return None
        block = numbers.parse(table, np.arange(len(table)))
        # Without times, only the text tells an empty line from a row of empty cells.
        return block if block.stamps or head.keeps_empty or not block.blank.any() else None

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
        self._parser.begin(head)
        self.head, text = head, lent + text
        dialect["header"] = text[: head.size].decode() if any(head.names) else ""
        self._line += count_lines(text[len(lent) : head.size])
        return text[head.size :]

    def _read_irregular(self, text: bytes, head: Head) -> Generator[Block, None, bytes]:
        """Read line by line, as far as a new header; return the text from there on."""
        parser, width = self._parser, len(head.names)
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
                is_cut |= len(row) - 1 in parser.columns.other.values() and not head.ragged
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
            yield parser.numbers.parse(as_table(rows), np.array(numbers))
        return "".join(lines[end:]).encode()

    def _read_json(self, text: bytes) -> Iterator[Block]:
        """Read an object on each line; the keys of nested ones are joined with dots."""
        records, numbers = [], []
        for number, line in enumerate(text.splitlines(), self._line):
            try:
                records.append({**json.loads(line, parse_float=cells.without_mark, parse_int=str)})
                numbers.append(number)
            except (ValueError, TypeError, RecursionError):
                if line.strip():
                    self._parser.bad_lines.append(f"line {number}: it is no JSON object")
        self._line += count_lines(text)
        if (found := pd.json_normalize(records)).empty:
            return
        head = self.head or Head([], [], [])
        found = found.rename(columns=cells.tidy)
        names = list(dict.fromkeys([*head.names, *found.columns]))
        found = found.loc[:, ~found.columns.duplicated()].reindex(columns=names).astype(object)
        rows = found.where(found.notna(), "").map(str).to_numpy().tolist()
        if names != head.names:
            sample = [padded(row, len(names)) for row in head.sample[:60]] + rows[:60]
            self.head = Head(names, [""] * len(names), sample)
            self._parser.begin(self.head)
        yield self._parser.numbers.parse(as_table(rows), np.array(numbers))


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
