"""Reading rows as they arrive."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from tefd_bayes._shared.errors import InputError
from tefd_bayes._shared.rows import NO_TIME
from tefd_bayes.io.align import HELD_ROWS, align, series_of
from tefd_bayes.io.info import Notes
from tefd_bayes.io.numbers import NOT_LOGGED
from tefd_bayes.io.options import ReadOptions, option
from tefd_bayes.io.ordering import is_newest_first, second_pass
from tefd_bayes.io.parser import Block, Parser
from tefd_bayes.io.source import NOT_TEXT, Lines, naming
from tefd_bayes.io.text import Scanner
from tefd_bayes.io.times import DAY, HOUR, duration, encode, spell_time

_WHOLE_FILE = "it cannot be followed row by row: read it whole"


class TableStream:
    r"""Turns the bytes of a pipe or a growing file into tables of complete rows.

    Cells are read as `read_table` reads them, but rows stay in their order of arrival. A
    half-written last line is held back, a repeated header is skipped, and a bad line is left out
    with a note. In the long layout, or with `interval`, a row is complete once a later reading has
    arrived.

    Parameters
    ----------
    source : str
        What messages call the input.
    dialect : dict, optional
        Kept up to date with the header and the date order. Pass the same one for a writer's next
        file, which may then lack a header, or start on a date that reads both ways.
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

    def __init__(
        self, source: str = "standard input", dialect: dict[str, str] | None = None, **options: Any
    ) -> None:
        self._parser = parser = Parser(source, ReadOptions.of(**options), Notes(), dialect)
        if parser.options.layout == "transposed":
            raise InputError(f"{source}: it has a line for each tag, so {_WHOLE_FILE}")
        parser.times.strict = False
        self._lines, self._scanner = Lines(parser.options.encoding, parser.notes), Scanner(parser)
        self._start = b""  # the first bytes, which tell text from other formats
        self._assets: defaultdict[str, _Rows] = defaultdict(lambda: _Rows(parser))

    def feed(self, data: bytes, final: bool = False) -> pd.DataFrame | None:
        """Return the rows that these bytes complete, or None where there are none yet."""
        tables = self.feed_assets(data, final)
        if len(self._assets) > 1:
            raise InputError(f"{self._parser.source}: it holds several assets; use feed_assets")
        return next(iter(tables.values()), None)

    def close(self) -> pd.DataFrame | None:
        """Return what was held back, now that the input has ended for good."""
        return self.feed(b"", final=True)

    def feed_assets(self, data: bytes, final: bool = False) -> dict[str, pd.DataFrame]:
        """Return the new rows of each asset, under "" if the input has no column of assets."""
        parser = self._parser
        with naming(parser.source):
            self._start += data[: 4 - len(self._start)]
            if self._start.startswith(NOT_TEXT):
                raise InputError(f"it is not plain text, so {_WHOLE_FILE}")
            for block in self._scanner.feed(self._lines.feed(data, final), sure=final):
                self._take(block)
            notes = [f"left out {line}" for line in parser.bad_lines]
            parser.notes.update(dict.fromkeys(notes))
            found = {name: rows.table(final) for name, rows in self._assets.items()}
        tables = {name: table for name, table in found.items() if table is not None}
        if tables:  # each bad line is told once, or a year's would pile up
            parser.bad_lines.clear()
            for note in notes:
                parser.notes.pop(note, None)
        return tables

    def _take(self, block: Block) -> None:
        parser, columns = self._parser, self._parser.section.columns
        if len(columns.clocks) > 1:
            raise InputError(f"each tag has its own column of times, so {_WHOLE_FILE}")
        times = parser.read_times(block)[0] if block.stamps else np.zeros(len(block.blank), int)
        tags = parser.read_tags(block) if columns.long else np.zeros(len(times), np.int16)
        codes, names = encode(block.other["run"]) if columns.has_assets else (0, [""])
        for code, name in enumerate(names):
            if (own := (codes == code) & (times != NO_TIME)).any():
                self._assets[name].add(times[own], block.values[:, own], tags[own])


class _Rows:
    """One asset's recent rows or readings, which make tables once they can change no more."""

    def __init__(self, parser: Parser) -> None:
        self._parser, self._count, self._has_news = parser, 0, False
        self._times = self._recent = np.empty(0, np.int64)
        self._values, self._tags = np.empty((1, 0)), np.empty(0, np.int16)
        self._first = self._last = NO_TIME  # the times of the aligned rows given out
        self._last_was_repeated = False

    def add(self, times: np.ndarray, values: np.ndarray, tags: np.ndarray) -> None:
        if self._last > self._first and not np.isin(tags[times <= self._first], self._tags).all():
            raise InputError(f"it is sorted by tag and not by time, so {_WHOLE_FILE}")
        self._values, self._has_news = np.hstack([self._widened(), values]), True
        self._times, self._tags = np.r_[self._times, times], np.r_[self._tags, tags]

    def table(self, final: bool) -> pd.DataFrame | None:
        parser, self._has_news, has_news = self._parser, False, self._has_news
        if not (has_news or final):
            return None
        if parser.aligning:
            times, values = self._aligned(final)
        else:
            times, values = self._times, self._widened()
            self._keep(np.zeros(len(times), bool))
        if not len(times):
            return None
        index = pd.RangeIndex(self._count, self._count + len(times))
        if parser.section.columns.clocks:
            recent = np.r_[self._recent, times]
            if self._count < 10 and len(recent) > 3 and is_newest_first(np.diff(recent)):
                raise InputError(f"its newest row comes first, so {_WHOLE_FILE}")
            index = parser.times.index(times, lambda: second_pass(recent)[-len(times) :])
            hours = 3 if parser.options.timezone else 0  # enough to see the clock put back
            self._recent = recent[-10 - np.count_nonzero(abs(recent - recent[-1]) < hours * HOUR) :]
        self._count += len(times)
        parser.observe(values)
        return parser.frame(values, index)

    def _aligned(self, final: bool) -> tuple[np.ndarray, np.ndarray]:
        parser = self._parser
        # Readings far ahead of a later one have a wrong date, and would hold back all the rest.
        ahead = self._times - DAY > np.minimum.accumulate(self._times[::-1])[::-1]
        if self._last > self._first and ahead.any():
            when = spell_time(self._times[ahead][0])
            parser.notes.add(f"left out readings dated {when}, since earlier ones follow")
            self._keep(~ahead)
            if self._last > self._times.max():  # some have been given out
                self._last = self._times.min() - 1
        series = series_of(parser, self._widened(), self._times[None], self._tags)
        if not any(len(tag.times) for tag in series):
            return self._times[:0], self._values
        table = align(series, parser)
        if table.on_grid and not parser.options.interval:
            raise InputError(f"its tags are logged at different times; give {option('interval')}")
        start = np.searchsorted(table.times, self._last)
        if len(given := np.flatnonzero(table.times == self._last)):
            start = given[-1 if self._last_was_repeated else 0] + 1
        end = len(table.times) - (not final)
        if start < end:
            self._first = table.times[0] if self._first == NO_TIME else self._first
            self._last = table.times[end - 1]
            self._last_was_repeated = self._last in table.times[: end - 1]
            age = max(duration(parser.options.max_gap) or 0, 3 * HELD_ROWS * table.step)
            self._keep(np.logical_or.accumulate(self._times >= self._last - age))
        return table.times[start:end], table.values[:, start:end].copy()

    def _widened(self) -> np.ndarray:
        """Return the values, with room for the tags that have appeared since."""
        parser = self._parser
        more = 0 if parser.section.columns.long else len(parser.tags) - len(self._values)
        absent = np.full((more, len(self._times)), parser.reasons.mark(NOT_LOGGED))
        return np.vstack([self._values, absent])

    def _keep(self, which: np.ndarray) -> None:
        self._times, self._tags = self._times[which], self._tags[which]
        self._values = self._values[:, which]
