"""Periods, as FROM..TO or as the entries of a start, end, cause log."""

import re
from io import StringIO
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tefd_bayes._shared.errors import InputError
from tefd_bayes._shared.files import PathLike
from tefd_bayes._shared.names import NORMAL
from tefd_bayes._shared.rows import NO_TIME
from tefd_bayes.io import cells
from tefd_bayes.io.clocks import Clock, clock_with, digits_format, find_clocks
from tefd_bayes.io.head import Head, padded, read_head, row_reader
from tefd_bayes.io.info import Notes, listed
from tefd_bayes.io.options import ReadOptions, option
from tefd_bayes.io.runs import class_name
from tefd_bayes.io.source import naming, read_text, source_name
from tefd_bayes.io.text import as_table
from tefd_bayes.io.times import DAY, Times

_START = r"(event|fault)?(start|begin|from|since|von|beginn|onset)(ed|time|date|row|at|utc)*"
_END = r"(event|fault)?(end|stop|to|until|finish|bis|ende)(ed|time|date|row|at|utc)*"
_NO_END = r"ongoing|open|now|still .*"
_CAUSES = [r"(root)?cause|ursache", r"(fault|label|class|reason)(name|type)?", r"event|description"]


def period_mask(period: str, index: pd.Index, *, offset: int = 0, **options: Any) -> np.ndarray:
    """Mark the rows of a period.

    Parameters
    ----------
    period : str
        "FROM..TO", both included and either left open. They are timestamps, or whole numbers for
        0-based positions. A date alone as TO takes in that whole day, and a time of day alone is
        the first such time after FROM.
    index : pandas.Index
        The table's index.
    offset : int
        For a chunk, the position of its first row.
    **options
        See `ReadOptions`; `date_order`, `time_format` and `timezone` apply.

    Returns
    -------
    ndarray of bool
        All False if the period misses the table.

    Examples
    --------
    >>> index = pd.date_range("2026-03-14 06:00", periods=4, freq="5min")
    >>> period_mask("2026-03-14 06:05..06:10", index)
    array([False,  True,  True, False])
    >>> period_mask("..1", index)
    array([ True,  True, False, False])
    """
    with naming(f"the period {period!r}"):
        ends = [cells.tidy(end) for end in re.split(r"\.{2,}|…", period)]
        if len(ends) != 2:
            raise InputError("write it as FROM..TO, such as '2026-03-14 06:00..08:00' or 0..499")
        clock, low, high = _bounds(ends[:1], ends[1:], index, offset, ReadOptions.of(**options))
    return (clock >= low) & (clock <= high)


def read_labels(path: PathLike, index: pd.Index, *, offset: int = 0, **options: Any) -> np.ndarray:
    r"""Turn a start, end, cause log into a name for each row of a table.

    Start and end are read as by `period_mask`; an empty end means that the fault goes on. Where
    entries overlap, the one that starts later names the row. Rows in no entry are "normal". Causes
    that differ only in case are one.

    Parameters
    ----------
    path : path or "-"
        Delimited text or a workbook.
    index : pandas.Index
        The table's index.
    offset : int
        For a chunk, the position of its first row.
    **options
        The table's `ReadOptions`; `date_order`, `time_format`, `timezone` and `encoding` apply.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("log.csv").write_text("Start,End,Cause\n2026-03-14 06:05,2026-03-14 06:10,leak\n")
    >>> list(read_labels("log.csv", pd.date_range("2026-03-14 06:00", periods=4, freq="5min")))
    ['normal', 'leak', 'leak', 'normal']
    """
    return LabelLog(path, **options).labels(index, offset=offset)


class LabelLog:
    """A start, end, cause log, read once to label one table after another."""

    def __init__(self, path: PathLike, **options: Any) -> None:
        self.source, self._options = source_name(path), ReadOptions.of(**options)
        with naming(self.source):
            self._starts, self._ends, self._causes = _read_log(path, self._options.encoding)
        self._matched = np.zeros(len(self._causes), bool)

    @property
    def unmatched(self) -> list[str]:
        """The entries that have held no row of any table."""
        entries = zip(self._starts, self._ends, self._causes, strict=True)
        return ["{}..{} {}".format(*entry) for entry in compress(entries, ~self._matched)]

    @property
    def found_a_fault(self) -> bool:
        """Whether any row has been named as faulty."""
        return any(cause != NORMAL for cause in compress(self._causes, self._matched))

    def gives_positions(self, index: pd.Index) -> bool:
        """Whether it counts the rows of such a table, and so can belong to only one."""
        return _are_positions(self._starts + self._ends, index)

    def labels(self, index: pd.Index, own: Any = NORMAL, offset: int = 0) -> np.ndarray:
        """Return a name for each row; a row in no entry keeps its `own`."""
        labels = np.full(len(index), own, dtype=object)
        with naming(self.source):
            clock, lows, highs = _bounds(self._starts, self._ends, index, offset, self._options)
        for entry in np.argsort(lows, kind="stable"):
            rows = (clock >= lows[entry]) & (clock <= highs[entry])
            labels[rows] = self._causes[entry]
            self._matched[entry] |= rows.any()
        return labels


def _are_positions(texts: list[str], index: pd.Index) -> bool:
    """Tell whole numbers that are too small to be times."""
    filled = [text for text in texts if text]
    if isinstance(index, pd.DatetimeIndex) and digits_format(filled, ""):
        return False
    return all(re.fullmatch(r"\d{1,18}", text) for text in filled)


def _bounds(
    starts: list[str], ends: list[str], index: pd.Index, offset: int, options: ReadOptions
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the rows' times or positions, and each period's first and last, on the same scale."""
    # A time of day alone is the first such time after the start.
    days = [
        re.match(r".*?[ T](?=\d\d?:)", start) if cells.is_clock(end) else None
        for start, end in zip(starts, ends, strict=True)
    ]
    texts = starts + [day[0] + end if day else end for day, end in zip(days, ends, strict=True)]
    filled = [text for text in texts if text]
    if _are_positions(texts, index):
        clock = np.arange(len(index)) + offset
        bounds = np.array([int(text) if text else NO_TIME for text in texts], np.int64)
    elif not isinstance(index, pd.DatetimeIndex):
        wrong = next(text for text in filled if not re.fullmatch(r"\d{1,18}", text))
        raise InputError(f"the table has no timestamps: give 0-based row positions, not {wrong!r}")
    else:
        reader = Times(options, Notes(), {})
        if (form := digits_format(filled, "")) or all(map(cells.is_time, filled)):
            reader.format = form  # they need not follow the table
        bounds = reader.read(pa.chunked_array([texts], pa.string()))
        if unread := list(filter(None, compress(texts, bounds == NO_TIME))):
            raise InputError(f"cannot read {listed(unread)} as a time such as 2026-03-14 06:00")
        if reader.zone and not index.tz:
            raise InputError(
                "it gives an offset from UTC but the table has none; leave the offset out, or "
                f"name the table's zone with {option('timezone')}"
            )
        clock = (index if reader.zone else index.tz_localize(None)).as_unit("us").asi8
        first, last = np.split(bounds, 2)
        last += DAY * ((last < first) & np.array([day is not None for day in days]))
        last += np.array([_extent(end) for end in ends])
    lows, highs = np.split(bounds, 2)
    highs = np.where(highs == NO_TIME, np.iinfo(np.int64).max, highs)  # NO_TIME is the least
    for entry in np.flatnonzero(highs < lows)[:1]:
        raise InputError(f"the end {ends[entry]!r} comes before the start {starts[entry]!r}")
    return clock, lows, highs


def _extent(end: str) -> int:
    """Return how far past its first instant an end reaches: through its day, or its month."""
    if re.fullmatch(r"\d{4}-\d\d", end):
        return pd.Timestamp(end).days_in_month * DAY - 1
    return DAY - 1 if cells.is_date(end) or re.fullmatch(r"(19|20)\d{6}", end) else 0


def _read_log(path: PathLike, encoding: str | None) -> tuple[list[str], list[str], list[str]]:
    text, options = read_text(path, encoding)
    head = read_head(text, options)
    if head is None:
        raise InputError("it has no entries; a label log has the columns start, end and cause")
    if any(head.names) and head.above[-1][1:] != head.names[1:]:
        raise InputError(f"cannot read the times of the entry {listed(head.above[-1])}")
    lines, width = StringIO(text[head.size :].decode(), newline=""), len(head.names)
    rows = [list(map(cells.tidy, row)) for row in row_reader(lines, head.delimiter, strict=True)]
    rows = [row for row in rows if not (head.repeats(row) or head.is_total("".join(row[:1])))]
    if long := [row for row in rows if any(row[width:])]:
        raise InputError(f"the entry {listed(long[0])} has more than {width} cells")
    rows = [padded(row, width) for row in rows if len(row) > 1 or any(map(cells.is_value, row))]
    columns = [role.cells(as_table(rows)).to_pylist() for role in _log_columns(head)]
    starts, ends, causes = [], [], []
    spellings: dict[str, str] = {}  # "Pump leak" and "pump leak" are one fault
    for start, end, cause in (map(cells.tidy, entry) for entry in zip(*columns, strict=True)):
        if start and cause:
            starts.append(start)
            ends.append("" if re.fullmatch(_NO_END, end.lower()) else end)
            causes.append(spellings.setdefault(cause.casefold(), class_name(cause)))
        elif start or end or cause:
            raise InputError(f"the entry {listed([start, end, cause])} lacks a start or a cause")
    return starts, ends, causes


def _log_columns(head: Head) -> list[Clock]:
    """Find the start, the end and the cause: by name, or else in that order."""
    places = [n for n, name in enumerate(head.names) if name or head.column(n)]
    words = [n for n in places if not all(map(cells.is_value, head.column(n)))]
    clocks = find_clocks(head, places)

    def named(pattern: str) -> Clock | None:
        found = [n for n in places if re.fullmatch(pattern, head.keywords[n])]
        return clock_with(found[0], clocks) if found else None

    start, end = named(_START), named(_END)
    if start and start == end:  # a timestamp and the end's time of day, taken for one time
        start, end = Clock(start.date), Clock(start.time)
    if not (start and end) and len(clocks) >= 2:
        start, end = clocks[:2]
    elif not (start or end) and len(places) == 3 and places[1] not in words:
        start, end = Clock((places[0],)), Clock((places[1],))
    rest = [n for n in places if not any(n in role.places for role in (start, end) if role)]
    words = [n for n in rest if n in words] or rest
    cause = next(filter(None, map(named, _CAUSES)), Clock((*words,)) if len(words) == 1 else None)
    if not (start and end and cause):
        found = listed(filter(None, head.names)) or "no header"
        raise InputError(f"a label log needs the columns start, end and cause; it has {found}")
    return [start, end, cause]
