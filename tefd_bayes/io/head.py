"""Finding the table in the first lines of delimited text."""

import csv
import re
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from io import BytesIO, TextIOWrapper
from itertools import compress, islice, zip_longest
from statistics import multimode
from typing import Any

from tefd_bayes.io import cells
from tefd_bayes.io.cells import share, tidy
from tefd_bayes.io.options import ReadOptions

Row = list[str]
_DELIMITERS = ["\t", ";", "|", ",", " "]
_HEAD_BYTES, _HEAD_LINES = 1 << 17, 30  # the head is so many lines, and then so many bytes
_SAMPLE_ROWS, _ROWS_TO_BE_SURE = 30, 5


@dataclass
class Head:
    """What the top of a file says of its table."""

    names: Row  # one for each column; "" where there is none
    units: Row
    sample: list[Row]  # some rows of data, in order
    delimiter: str = ","
    size: int = 0  # the bytes above the first row of data
    above: list[Row] = field(default_factory=list)  # their rows, which an appended export repeats
    skipped: int = 0  # how many of those are neither names nor units
    ragged: bool = False  # rows often leave out their last cells
    keeps_empty: bool = False  # an empty line is a row, as it is in a table of one column

    @cached_property
    def keywords(self) -> Row:
        """What identifies each name."""
        return list(map(cells.keyword, self.names))

    @property
    def is_certain(self) -> bool:
        """Whether the rows are data, and not details such as "Interval,5" above a later header."""
        is_long = len(self.sample) >= _ROWS_TO_BE_SURE and any(map(cells.is_value, self.sample[-1]))
        return is_long or any(map(is_reading, self.sample))

    @cached_property
    def words(self) -> set[str]:
        """The words by which a row's first cells give it away as a repeated header."""
        words = {*self.names, *(cell for row in self.above for cell in row[:2])}
        return {word for word in words if word and not cells.is_value(word)}

    def column(self, place: int) -> Row:
        """Return the sample's filled cells in one column."""
        return [row[place] for row in self.sample if row[place]]

    def repeats(self, row: Row) -> bool:
        """Tell a row that stands above the data too."""
        return any(row[: _used_width(row)] == old[: _used_width(old)] for old in self.above)

    def is_total(self, title: str) -> bool:
        """Tell a row of totals by its first cell."""
        return bool(cells.is_summary(title)) and not cells.is_summary(self.sample[0][0])


def read_head(text: bytes, options: ReadOptions) -> Head | None:
    """Find the delimiter, the header and the units; None if there is no row of data."""
    file = TextIOWrapper(BytesIO(text), "utf-8", newline="")
    lines = [*islice(file, _HEAD_LINES), *file.readlines(_HEAD_BYTES)]
    delimiter = options.delimiter or find_delimiter(lines)
    reader, rows, starts = row_reader(lines, delimiter), [], [0]
    for row in reader:
        rows.append(list(map(tidy, row)))
        starts.append(reader.line_num)
    rows = rows[: _second_header(rows)] if options.header is None else rows
    if not any(map(any, rows)):
        return None
    if options.header is None:
        header, first = _find_header(rows)
    else:
        header = bisect_left(starts, options.header) - 1 if options.header else None
        first = 0 if header is None else header + 1
    if not (body := [row for row in rows[first:] if any(row)]):
        return None

    names: Row = [] if header is None else rows[header]
    names = [str(float(n)) if re.fullmatch(r"\d+e-\d+", n) else n for n in names]  # typed numbers
    if names and names[0].startswith("#") and names[0] != "#":
        names[0] = names[0].lstrip("# ")
    width = max(multimode(map(len, body)))
    if delimiter == " " and names[:1] == ["#"]:
        del names[0]
    # R, and a timestamp split at its blank, leave the first column without a name.
    shift = [""] * (len(names) == width - 1 > 0 and _is_row_name(body, delimiter))
    names = shift + names if names else [""] * max(map(len, body))
    width = len(names)

    units: Row = []
    below = [] if header is None else [n for n in range(header + 1, len(rows)) if any(rows[n])]
    for place in below[: 1 + sum(n < first for n in below)]:
        if not units and _is_units(rows[place]):
            units, first = shift + rows[place], max(first, place + 1)
    above = [row for row in rows[:first] if any(row)]
    skipped = len(above) - (header is not None) - bool(units)
    units = [unit.strip("[]()-") for unit in padded(units, width)]
    if not (body := [row for row in rows[first:] if any(row) and row not in above]):
        return None
    further = body[_SAMPLE_ROWS :: len(body) // _SAMPLE_ROWS + 1]
    sample = [padded(row, width) for row in body[:_SAMPLE_ROWS] + further]
    ragged = sum(len(row) < width for row in body) > max(len(body) / 10, len(body) > 5)
    keeps_empty = width == 1 and rows[first:].count([]) < len(body) - 1  # or it is double-spaced
    while keeps_empty and header is not None and not rows[first - 1]:
        first -= 1
    size = len("".join(lines[: starts[first]]).encode())
    return Head(names, units, sample, delimiter, size, above, skipped, ragged, keeps_empty)


def row_reader(lines: Iterable[str], delimiter: str, strict: bool = False) -> Any:
    """Return a `csv.reader`, for which a blank delimiter is any run of blanks."""
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def is_reading(row: Row) -> bool:
    """Tell a row that can only be data."""
    mostly_values = share(cells.is_value, row) > 0.5
    has_number = any(cells.is_number(cells.split_unit(cell)[0]) for cell in row)
    return has_number and (mostly_values or any(map(cells.is_time, row)))


def is_header(row: Row, names: Iterable[str]) -> bool:
    """Tell a row that names columns, given names that are known from above."""
    known = set(filter(None, row)).intersection(names)
    is_named = any(not (cells.is_value(name) or cells.is_status(name)) for name in known)
    return is_named and _used_width(row) > 1 and not any(map(cells.is_value, set(row) - known))


def _second_header(rows: list[Row]) -> int | None:
    """Return where columns are named again, below some data."""
    first = next((n for n, row in enumerate(rows) if len(row) > 1 and is_reading(row[:50])), 0)
    names = {cell for row in rows[:first] for cell in row}
    return next((n for n in range(first + 1, len(rows)) if is_header(rows[n], names)), None)


def find_delimiter(lines: list[str]) -> str:
    """Choose the delimiter that cuts the last lines into the most numbers and times."""
    filled = [line for line in lines if line.strip()]
    if filled and (hint := re.match(r'"?sep=(.)', filled[0])):
        return hint[1]
    last = [line[:2000] for line in filled[-_SAMPLE_ROWS:] if re.search(r"\d", line)] or filled[-1:]
    is_comma_series = share(lambda line: bool(re.fullmatch(r"-?\d+,\d+\s*", line)), last) > 0.5
    if is_comma_series and not any("," in line for line in filled[:1]):
        return ";"

    def score(delimiter: str) -> float:
        rows = list(row_reader(last, delimiter))
        if 2 * sum(len(row) > 1 for row in rows) < len(rows) or max(map(len, rows), default=0) < 2:
            return -1
        values = share(cells.is_value, (cell.strip() for row in rows for cell in row))
        # Blanks occur within timestamps and words, and commas within numbers.
        return values - {" ": 0.15 if values == 1 else 0.5, ",": 0.1}.get(delimiter, 0)

    return max(_DELIMITERS, key=score)


def _find_header(rows: list[Row]) -> tuple[int | None, int]:
    """Return the places of the header, if there is one, and of the first row of data."""
    filled = [place for place, row in enumerate(rows) if any(row)]
    tail = [rows[n] for n in filled if any(map(cells.is_value, rows[n][:50]))][-_SAMPLE_ROWS:]
    if not tail:
        return filled[0], filled[0] + 1
    tail = tail[len(tail) // 2 :]
    columns = list(zip_longest(*tail, fillvalue=""))
    timed = [n for n, column in enumerate(columns) if share(cells.is_time, column) >= 0.5]
    numeric = [n for n, column in enumerate(columns) if share(cells.is_value, column) >= 0.5]
    width, used = max(multimode(map(len, tail))), max(multimode(map(_used_width, tail)))

    def may_be_data(row: Row) -> bool:
        row = padded(row, len(columns))
        if timed:
            return any(cells.is_time(row[n]) for n in timed)
        return any(cells.is_value(row[n]) or cells.is_status(row[n]) for n in numeric)

    def is_data(row: Row) -> bool:
        values = share(cells.is_value, (row[n] for n in numeric if n < len(row)))
        return _used_width(row) >= used and may_be_data(row) and (bool(timed) or values > 0.5)

    first = next((n for n in filled if is_data(rows[n])), filled[-1])
    for n in range(first + 1, min(first + 3, len(rows) - 1)):  # details of a site, above the names
        names = {cell for cell in rows[n] if not (cells.is_value(cell) or cells.is_status(cell))}
        if not timed and len(names - {""}) >= max(used, 3):
            return n, n + 1
    top = rows[first]
    if first == filled[0] and len(top) > 1 and _counts(top if top[0] else top[1:], 0):
        return first, first + 1  # pandas numbers the columns that have no names
    # Rows with gaps or status words may come before the first full one.
    while first and may_be_data(rows[first - 1]) and len(rows[first - 1]) >= min(width, used):
        first -= 1
    above = [n for n in filled if n < first and not (timed and may_be_data(rows[n]))]
    header = _choose_names(rows, above, min(width, used), len(columns))
    if header is not None:
        below = range(header + 1, first)
        is_moment = [may_be_data(rows[n]) or (not timed and _is_uniform(rows[n])) for n in below]
        return header, next(compress(below, is_moment), first)
    words = [cell for cell in rows[first] if cell and not cells.is_value(cell)]
    if not timed and len(words) > len(columns) - len(numeric) and share(cells.is_status, words) < 1:
        return first, first + 1  # some tags are called by a number
    if above and _used_width(rows[above[-1]]) > 1 and not any(map(cells.is_value, rows[above[-1]])):
        return above[-1], first  # too few names: the rows will be refused
    return None, first


def _choose_names(rows: list[Row], places: list[int], width: int, widest: int) -> int | None:
    """Pick the names from among titles, groups, descriptions and units."""

    def fullness(place: int) -> int:
        """Count distinct names, leaving aside the first, which is often blank."""
        row = rows[place]
        return len(set(row[1:] or row) - {""}) - (len(row) > 1 and row[0] == row[1])

    places = [n for n in places if len(rows[n]) >= width - 1 and 2 * _used_width(rows[n]) >= width]
    places = [n for n in places if not rows[n][0].startswith("sep=")]
    places = [n for n in places if share(cells.is_value, rows[n]) < 1]
    places = [n for n in places if not _is_units(rows[n])] or places[:1]
    if not places:
        return None
    places = [n for n in places if _used_width(rows[n]) <= widest] or places
    header = max(reversed(places), key=fullness)
    # Descriptions come below the names; but above two columns, details of the export look alike.
    while width > 2 and header - 1 in places and fullness(header - 1) == fullness(header):
        if share(cells.is_value, rows[header - 1]) > share(cells.is_value, rows[header]):
            break  # a logger's model and serial number
        header -= 1
    return header


def _counts(numbers: Row, first: int) -> bool:
    return numbers == [str(first + n) for n in range(len(numbers))]


def _is_uniform(row: Row) -> bool:
    """Tell a row in which every tag is empty, or has the same word."""
    return len(row) > 1 and len(set(row)) == 1 and not _is_units(row)


def _is_units(row: Row) -> bool:
    # A lone letter is as likely a name as a unit.
    telling = not row[0] or any(
        len(cell) > 1 or not cell.isalpha() for cell in filter(cells.is_unit, row)
    )
    return telling and share(cells.is_unit, row) >= 0.5 and not any(map(cells.is_value, row))


def _is_row_name(body: list[Row], delimiter: str) -> bool:
    firsts = [row[0] for row in body[:_SAMPLE_ROWS]]
    are_dates = delimiter == " " and share(cells.is_time, firsts) > 0.5
    return any(row[-1] for row in body) and (are_dates or _counts(firsts, 1))


def _used_width(row: Row) -> int:
    return next((n for n in range(len(row), 0, -1) if row[n - 1]), 0)


def padded(row: Row, width: int) -> Row:
    """Cut or fill a row to a width."""
    return row[:width] + [""] * (width - len(row))
