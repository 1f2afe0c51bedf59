"""Reading rows as they arrive."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from tefd_bayes._shared.errors import InputError
from tefd_bayes._shared.rows import NO_TIME
from tefd_bayes.io.align import HELD_ROWS, align
from tefd_bayes.io.options import ReadOptions, duration, option
from tefd_bayes.io.ordering import is_newest_first, time_index
from tefd_bayes.io.parser import Parser
from tefd_bayes.io.source import NOT_TEXT, Lines, naming
from tefd_bayes.io.store import Store
from tefd_bayes.io.text import Scanner
from tefd_bayes.io.times import DAY, HOUR, spell_time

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
        self._parser = parser = Parser(source, ReadOptions.of(**options), dialect)
        if parser.options.layout == "transposed":
            raise InputError(f"{source}: it has a line for each tag, so {_WHOLE_FILE}")
        parser.times.strict = False
        self._lines, self._scanner = Lines(parser.options.encoding, parser.notes), Scanner(parser)
        self._start = b""  # the first bytes, which tell text from other formats
        self._assets: defaultdict[str, _AssetFeed] = defaultdict(lambda: _AssetFeed(parser))
        self.lines: dict[str, np.ndarray] = {}  # the line of each row in each asset's last table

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
                if len(block.stamps) > 1:
                    raise InputError(f"each tag has its own column of times, so {_WHOLE_FILE}")
                (records, values), names = parser.rows(block), list(parser.names["run"])
                runs = records["run"] if block.columns.has_assets else np.full(len(records), -1)
                for run in pd.unique(runs):
                    asset = self._assets[names[run] if run >= 0 else ""]
                    asset.news.append(records[runs == run], values[:, runs == run])
            notes = [f"left out {line}" for line in parser.bad_lines]
            parser.notes.update(dict.fromkeys(notes))
            tables = {}
            for name, asset in self._assets.items():
                if found := asset.table(final):
                    tables[name], self.lines[name] = found
        if tables:  # each bad line is told once, or a year's would pile up
            parser.bad_lines.clear()
            for note in notes:
                parser.notes.pop(note, None)
        return tables


class _AssetFeed:
    """One asset's recent rows or readings, which make tables once they can change no more."""

    def __init__(self, parser: Parser) -> None:
        self._parser, self._count, self.news = parser, 0, Store(parser)
        self._recent = np.empty(0, np.int64)  # the times of the latest rows
        self._held: list[np.ndarray] = []  # readings that later rows may draw on
        self._first = self._last = NO_TIME  # the times of the aligned rows given out
        self._last_was_repeated = False

    def table(self, final: bool) -> tuple[pd.DataFrame, np.ndarray] | None:
        """Return the rows that are complete, and their lines."""
        parser, news = self._parser, self.news
        if not (len(news) or (final and self._held)):
            return None
        self.news = Store(parser)
        if parser.aligning:
            records, values = self._aligned([news.records] if len(news) else [], final)
        else:
            records, values = news.records, news.take(np.arange(len(news)))
        if not len(records):
            return None
        index = pd.RangeIndex(self._count, self._count + len(records))
        if parser.columns.clocks:
            recent = np.r_[self._recent, records["time"]]
            if self._count < 10 and len(recent) > 3 and is_newest_first(np.diff(recent)):
                raise InputError(f"its newest row comes first, so {_WHOLE_FILE}")
            index = time_index(recent, parser.times)[-len(records) :]
            hours = 3 if parser.options.timezone else 0  # enough to see the clock put back
            self._recent = recent[-10 - np.count_nonzero(abs(recent - recent[-1]) < hours * HOUR) :]
        self._count += len(records)
        parser.observe(values)
        return parser.frame(values, index), records["line"]

    def _aligned(self, news: list[np.ndarray], final: bool) -> tuple[np.ndarray, np.ndarray]:
        parser, readings = self._parser, np.concatenate(self._held + news)
        if self._last > self._first:
            times, tags = readings["time"], readings["tag"]
            if not np.isin(tags[times <= self._first], self._held[0]["tag"]).all():
                raise InputError(f"it is sorted by tag and not by time, so {_WHOLE_FILE}")
            # Readings far ahead of a later one have a wrong date, and would hold back the rest.
            if (ahead := times - DAY > np.minimum.accumulate(times[::-1])[::-1]).any():
                line, when = readings["line"][ahead][0], spell_time(times[ahead][0])
                parser.notes.add(f"left out line {line}, dated {when}, since earlier ones follow")
                readings = readings[~ahead]
                if self._last > readings["time"].max():  # some have been given out
                    self._last = readings["time"].min() - 1
        records, values, step, on_grid = align(readings, parser)
        if on_grid and not parser.options.interval:
            raise InputError(f"its tags are logged at different times; give {option('interval')}")
        times = records["time"]
        start, end = np.searchsorted(times, self._last), len(times) - (not final)
        if len(given := np.flatnonzero(times == self._last)):
            start = given[-1 if self._last_was_repeated else 0] + 1
        if start < end:
            self._first = times[0] if self._first == NO_TIME else self._first
            self._last, self._last_was_repeated = times[end - 1], times[end - 1] in times[: end - 1]
            age = max(duration(parser.options.max_gap), 3 * HELD_ROWS * step)
            readings = readings[np.logical_or.accumulate(readings["time"] >= self._last - age)]
        self._held = [readings]
        return records[start:end], values[:, start:end].copy()
