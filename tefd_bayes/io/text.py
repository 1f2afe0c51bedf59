"""Splitting lines of delimited text into cells."""

import csv

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tefd_bayes._shared.errors import InputError
from tefd_bayes.io import cells
from tefd_bayes.io.cells import tidy
from tefd_bayes.io.head import Head, Row, padded, parse_rows
from tefd_bayes.io.info import Notes, counted, listed
from tefd_bayes.io.options import option


def split(text: bytes, head: Head, notes: Notes) -> pa.Table:
    """Split whole lines into a column of strings for each of the head's names."""
    delimiter = head.delimiter
    if delimiter == " " and b'"' not in text:
        text, delimiter = b"\n".join(b"\t".join(line.split()) for line in text.splitlines()), "\t"
    names = list(map(str, range(len(head.names))))
    table = None
    if b'"' not in text or _is_quoted_strictly(text, delimiter):
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(text),
                pyarrow.csv.ReadOptions(
                    column_names=names, use_threads=False, block_size=len(text) + 1
                ),
                pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()), check_utf8=False
                ),
            )
        except pa.ArrowInvalid:  # rows of unequal length
            table = None
    if table is None:
        rows = _even_rows(text, delimiter, head, notes)
        columns = list(zip(*rows, strict=True)) or [()] * len(names)
        table = pa.table([pa.array(column, pa.string()) for column in columns], names=names)
    return _without_headers(table, head, notes)


def _is_quoted_strictly(text: bytes, delimiter: str) -> bool:
    """Tell whether Arrow can take these quotes: all closed, and none after a blank."""
    spaced = f'{delimiter} "'.encode() in text
    return delimiter != " " and not spaced and text.count(b'"') % 2 == 0


def _even_rows(text: bytes, delimiter: str, head: Head, notes: Notes) -> list[Row]:
    """Give every row the head's width, or refuse where cells could belong to other columns."""
    width = len(head.names)
    try:
        rows = parse_rows(text.decode(), delimiter, strict=True)
    except csv.Error as error:
        raise InputError(f"a quotation mark is not closed, or is out of place ({error})") from None
    if rows and len(rows[-1]) < width and not text.endswith((b"\n", b"\r")) and any(rows.pop()):
        notes.add("left out the last line, which is cut short")
    even = []
    for row in rows:
        if len(row) != width:
            row = [tidy(cell) for cell in row]
            is_prose = len(row) < width and not any(map(cells.is_value, row))
            if row in head.above or not any(row) or (is_prose and not set(row) & set(head.names)):
                continue
            if any(row[width:]) or (head.delimiter == " " and len(row) < width):
                raise InputError(
                    f"the row {delimiter.join(row)[:80]!r} has {counted(len(row), 'cell')}, not "
                    f"{width}; see {option('delimiter')} and {option('header')}"
                )
            if len(row) < width:
                notes.add("some rows are short: their last cells count as empty")
        even.append(padded(row, width))
    return even


def _without_headers(table: pa.Table, head: Head, notes: Notes) -> pa.Table:
    """Drop the header rows that appended exports repeat, and rows of totals."""
    names = head.words.intersection(head.names)
    words = head.words
    known = pa.array(words, pa.string())
    suspects = np.zeros(len(table), bool)
    for column in table.columns[:2]:
        found = pc.is_in(pc.utf8_trim(column, "# \t"), value_set=known)
        suspects |= found.to_numpy(zero_copy_only=False)
    suspects[-4:] = True
    keep = np.ones(len(table), bool)
    above = [[cell for cell in row if cell] for row in head.above]
    for place in np.flatnonzero(suspects):
        start = [tidy(column[place].as_py()) for column in table.columns[:2]]
        if cells.is_summary(start[0]) and not any(
            cells.is_summary(row[0]) for row in head.sample[:1]
        ):
            keep[place] = False
            notes.add(f"left out the row {start[0]!r}")
        elif any(cell and (cell in words or cell.lstrip("# ") in words) for cell in start):
            row = [cell for column in table.columns if (cell := tidy(column[place].as_py()))]
            keep[place] = row not in above
            if keep[place] and 2 * len(names.intersection(row)) > len(row) > 1:
                raise InputError(f"its columns change partway, to {listed(row)}: split it there")
    return table if keep.all() else table.filter(keep)
