"""Reading rows as they arrive."""

from typing import Any

import numpy as np
import pandas as pd

from tefd_bayes._shared.errors import InputError
from tefd_bayes._shared.rows import NO_TIME
from tefd_bayes.io import cells
from tefd_bayes.io.align import HELD_ROWS, align
from tefd_bayes.io.head import Head, read_head
from tefd_bayes.io.info import Notes
from tefd_bayes.io.options import ReadOptions, option
from tefd_bayes.io.ordering import is_newest_first
from tefd_bayes.io.parser import Parser
from tefd_bayes.io.source import NOT_TEXT, Lines, naming
from tefd_bayes.io.text import split
from tefd_bayes.io.times import HOUR, duration

_ROWS_TO_BE_SURE = 5
_LONGEST_PREAMBLE = 1 << 20
_WHOLE_FILE = "it cannot be followed row by row: read it whole"


class TableStream:
    r"""Turns the bytes of a pipe or a growing file into tables of complete rows.

    Cells are read as `read_table` reads them, but rows stay in their order of arrival. A
    half-written last line is held back, and a repeated header is skipped. In the long layout, or
    with `interval`, a row is complete once a later reading has arrived.

    Parameters
    ----------
    source : str
        What messages call the input.
    **options
        See `ReadOptions`.

    Examples
    --------
    >>> stream = TableStream()
    >>> stream.feed(b"flow,level\n1.5,40\n1.")["flow"].to_dict()
    {0: 1.5}
    >>> stream.feed(b"6,41\nflow,level\n")["flow"].to_dict()
    {1: 1.6}
    """

    def __init__(self, source: str = "standard input", **options: Any) -> None:
        self._source, self._options, self._notes = source, ReadOptions.of(**options), Notes()
        if self._options.layout == "transposed":
            raise InputError(f"{source}: it has a line for each tag, so {_WHOLE_FILE}")
        self._lines = Lines(self._options.encoding, self._notes)
        self._start = b""  # the first bytes, which tell text from other formats
        self._preamble = b""
        self._parser: Parser | None = None
        self._readings: _Readings | None = None
        self._rows = 0
        self._recent = np.empty(0, np.int64)  # the times of the last rows

    def feed(self, data: bytes) -> pd.DataFrame | None:
        """Return the rows that these bytes complete, or None where there are none yet."""
        with naming(self._source):
            self._start += data[: 4 - len(self._start)]
            if self._start.startswith(NOT_TEXT):
                raise InputError(f"it is not plain text, so {_WHOLE_FILE}")
            return self._read(self._lines.feed(data), final=False)

    def close(self) -> pd.DataFrame | None:
        """Return what was held back, now that the input has ended for good."""
        with naming(self._source):
            return self._read(self._lines.feed(b"", final=True), final=True)

    def _read(self, text: bytes, final: bool) -> pd.DataFrame | None:
        if self._parser is None and (text or final):
            text = self._after_head(text, final)
        parser = self._parser
        if parser is None or not (text or final):
            return None
        block = parser.parse(split(text, parser.head, self._notes))
        clocks = parser.read_times(block.text, block.blank)
        if not clocks:
            values, first = block.values, self._rows
            self._rows += values.shape[1]
            return parser.frame(values, pd.RangeIndex(first, self._rows)) if values.size else None
        timed = clocks[0] != NO_TIME
        times, values = clocks[0][timed], block.values.compress(timed, axis=1)
        if self._readings:
            tags = parser.read_tags(block.text)[timed] if parser.columns.long else None
            times, values = self._readings.add(times, values, tags, final)
        if not len(times):
            return None
        index = parser.index(times, self._recent)
        recent = np.concatenate([self._recent, times])
        if self._rows < 10 and len(recent) > 3 and is_newest_first(np.diff(recent)):
            raise InputError(f"its newest row comes first, so {_WHOLE_FILE}")
        hours = 3 if self._options.timezone else 0  # enough to see that the clock was put back
        self._recent = recent[-10 - np.count_nonzero(abs(recent - recent[-1]) < hours * HOUR) :]
        self._rows += len(times)
        return parser.frame(values, index)

    def _after_head(self, text: bytes, final: bool) -> bytes:
        """Wait until the lines so far show the table; then return those below its header."""
        self._preamble += text
        notes = Notes()
        head = read_head(self._preamble, self._options, notes)
        if head is None or not (final or _is_certain(head)):
            if len(self._preamble) > _LONGEST_PREAMBLE:
                raise InputError(f"its first megabyte holds no table; see {option('delimiter')}")
            return b""
        self._notes.update(notes)
        self._parser = parser = Parser(head, self._source, self._options, self._notes)
        if len(parser.columns.clocks) > 1:
            raise InputError(f"each tag has its own column of times, so {_WHOLE_FILE}")
        if parser.needs_alignment():
            self._readings = _Readings(parser)
        text, self._preamble = self._preamble[head.size :], b""
        return text


def _is_certain(head: Head) -> bool:
    """Tell data from details of the export, such as "Interval,5", above a header yet to come."""
    return any(map(_is_reading, head.sample)) or (
        len(head.sample) >= _ROWS_TO_BE_SURE and any(map(cells.is_value, head.sample[-1]))
    )


def _is_reading(row: list[str]) -> bool:
    mostly_values = cells.share(cells.is_value, row) > 0.5
    return any(map(cells.is_number, row)) and (mostly_values or any(map(cells.is_time, row)))


class _Readings:
    """The recent readings of a stream, from which rows are made once they can change no more."""

    def __init__(self, parser: Parser) -> None:
        self._parser = parser
        self._times = np.empty(0, np.int64)
        self._values = np.empty((len(parser.columns.values), 0))
        self._tags = np.empty(0, np.int16)
        self._first = self._last = NO_TIME  # the times of the rows given out
        self._last_was_repeated = False

    def add(
        self, times: np.ndarray, values: np.ndarray, tags: np.ndarray | None, final: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Take readings, and return the times and values of the rows that they complete."""
        parser = self._parser
        if tags is not None:
            if (
                self._last > self._first
                and not np.isin(tags[times <= self._first], self._tags).all()
            ):
                raise InputError(f"it is sorted by tag and not by time, so {_WHOLE_FILE}")
            self._tags = np.concatenate([self._tags, tags])
        self._times = np.concatenate([self._times, times])
        self._values = np.concatenate([self._values, values], axis=1)
        series = parser.series(self._values, [self._times], None if tags is None else self._tags)
        if not any(len(tag.times) for tag in series):
            return times[:0], values[:, :0]
        table = align(series, parser.local, parser.options, parser.reasons, parser.notes)
        if table.on_grid and not parser.options.interval:
            raise InputError(f"its tags are logged at different times; give {option('interval')}")

        given = np.flatnonzero(table.times == self._last)
        if len(given):
            start = given[-1 if self._last_was_repeated else 0] + 1
        else:
            start = np.searchsorted(table.times, self._last)
        end = len(table.times) if final else len(table.times) - 1
        if start < end:
            self._first = table.times[0] if self._first == NO_TIME else self._first
            self._last = table.times[end - 1]
            self._last_was_repeated = self._last in table.times[: end - 1]
            self._forget(max(duration(parser.options.max_gap) or 0, 3 * HELD_ROWS * table.step))
        return table.times[start:end], table.values[:, start:end].copy()

    def _forget(self, age: int) -> None:
        keep = np.logical_or.accumulate(self._times >= self._last - age)
        self._times, self._values = self._times[keep], self._values.compress(keep, axis=1)
        if self._parser.columns.long:
            self._tags = self._tags[keep]
