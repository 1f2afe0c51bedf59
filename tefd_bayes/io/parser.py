"""From columns of cells to values, times and tags: the steps that files and streams share."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tefd_bayes._shared.errors import InputError
from tefd_bayes._shared.rows import NO_TIME
from tefd_bayes.io import cells, limits
from tefd_bayes.io.align import Series
from tefd_bayes.io.columns import find_columns
from tefd_bayes.io.head import Head
from tefd_bayes.io.info import Notes, ReadingInfo, counted, listed
from tefd_bayes.io.numbers import EMPTY, Numbers
from tefd_bayes.io.options import ReadOptions, option
from tefd_bayes.io.ordering import second_pass
from tefd_bayes.io.times import Times, encode


@dataclass
class Block:
    """Consecutive rows of a file.

    Attributes
    ----------
    values : ndarray of shape (value columns, rows)
    text : pyarrow.Table
        The columns that are not values: times, labels, runs and tags.
    blank : ndarray of bool
        The rows in which no value column has anything.
    """

    values: np.ndarray
    text: pa.Table
    blank: np.ndarray


class Parser:
    """Reads the rows of one file, as its head shows them to be."""

    def __init__(self, head: Head, source: str, options: ReadOptions, notes: Notes) -> None:
        self.head, self.source, self.options, self.notes = head, source, options, notes
        self.columns = columns = find_columns(head, options, notes)
        self.numbers = Numbers(head, columns.values, options, notes)
        self.reasons = self.numbers.reasons
        self.times = Times(options, notes, columns.time_format)
        self.tags = [] if columns.long else [columns.names[n] for n in columns.values]
        pairs = zip(self.tags, columns.values, strict=False)
        self.units = {tag: head.units[n] for tag, n in pairs if head.units[n]}
        if (options.interval or options.max_gap) and not columns.clocks:
            raise InputError(f"alignment needs timestamps; name them with {option('time_column')}")

    @property
    def local(self) -> bool:
        """Whether times are a local clock's, which may repeat an hour."""
        return self.times.zone is None

    def parse(self, table: pa.Table) -> Block:
        """Read the values of some rows. Safe to call from several threads."""
        columns = self.columns
        values = self.numbers.read([table.column(n) for n in columns.values], columns.switches)
        return self.block(values, table.column)

    def block(self, values: np.ndarray, column: Callable[[int], pa.ChunkedArray]) -> Block:
        """Apply the quality columns to some values, and set their times and labels beside them."""
        columns = self.columns
        blank = self.reasons.has(values[0], EMPTY)
        blank[blank] = self.reasons.has(values[:, blank], EMPTY).all(axis=0)
        for series, place in zip(values, columns.values, strict=True):
            if place in columns.quality:
                codes, texts = encode(column(columns.quality[place]))
                marks = np.array([self._judge(cells.tidy(text)) for text in texts.to_pylist()])[
                    codes
                ]
                np.copyto(series, marks, where=np.isnan(marks) & ~np.isnan(series))
        text = {role: column(place) for role, place in columns.other.items()}
        for number, clock in enumerate(columns.clocks):
            text[f"time{number}"] = timestamp_cells(list(map(column, clock)))
        return Block(values, pa.table(text), blank)

    def read_times(self, text: pa.Table, blank: np.ndarray) -> list[np.ndarray]:
        """Return the times of each clock. A few rows may lack one, as a footer does."""
        clocks = [self.times.read(text[f"time{n}"]) for n in range(len(self.columns.clocks))]
        if not clocks:
            return clocks
        lost = np.flatnonzero(np.all([times == NO_TIME for times in clocks], axis=0) & ~blank)
        if len(lost):
            example = listed([text["time0"][int(lost[0])].as_py() or ""])
            if len(lost) > max(5, len(blank) // 20) or len(lost) == len(blank) > 1:
                raise InputError(
                    f"{len(lost):,} rows have no time that can be read, such as {example}; see "
                    + ", ".join(map(option, ["time_format", "date_order", "time_column"]))
                )
            self.notes.add(f"left out {counted(len(lost), 'row')} with no time, such as {example}")
        return clocks

    def read_tags(self, text: pa.Table) -> np.ndarray:
        """Return each reading's place in `tags`, which grows as tags appear; -1 for no tag."""
        codes, texts = encode(text["tag"])
        names = [cells.tidy(name) for name in texts.to_pylist()]
        self.tags = list(dict.fromkeys([*self.tags, *filter(None, names)]))
        limits.check_size(0, len(self.tags))
        if "unit" in text.column_names:
            firsts = text["unit"].take(np.unique(codes, return_index=True)[1]).to_pylist()
            units = zip(names, firsts, strict=True)
            self.units.update({name: cells.tidy(unit) for name, unit in units if name and unit})
        places = {name: place for place, name in enumerate(self.tags)}
        return np.array([places.get(name, -1) for name in names], np.int16)[codes]

    def series(
        self, values: np.ndarray, clocks: list[np.ndarray], tags: np.ndarray | None
    ) -> list[Series]:
        """Return each tag's readings. In the wide layout, an empty cell is no reading."""
        if tags is not None:
            order = np.argsort(tags, kind="stable")
            bounds = np.searchsorted(tags[order], np.arange(len(self.tags) + 1))
            groups = np.split(order, bounds)[1:-1]
            return [Series(clocks[0][rows], values[0, rows], rows) for rows in groups]
        found = []
        for column, place in zip(values, self.columns.values, strict=True):
            times = clocks[self.columns.clock_of(place)]
            rows = np.flatnonzero((times != NO_TIME) & ~self.reasons.has(column, EMPTY))
            found.append(Series(times[rows], column[rows], rows))
        return found

    def needs_alignment(self) -> bool:
        """Tell whether rows are readings, to be aligned; so too if each holds a few tags only."""
        columns, rows = self.columns, len(self.head.sample)
        if columns.long or len(columns.clocks) > 1 or self.options.interval or self.options.max_gap:
            return True
        used = "".join("x" if any(r[n] for n in columns.values) else " " for r in self.head.sample)
        if (
            "x" not in used.split()
        ):  # empty rows come in stretches: outages, not waits for a reading
            rows = used.count("x")
        filled = [count for n in columns.values if (count := len(self.head.column(n)))]
        sparse = bool(filled) and max(filled) < 0.9 * rows and np.mean(filled) <= rows / 2
        return bool(columns.clocks and rows >= 10 and sparse)

    def index(self, times: np.ndarray, before: np.ndarray | None = None) -> pd.DatetimeIndex:
        """Return the index for some times, which follow those `before`."""
        repeated = np.zeros(len(times), bool)
        if self.options.timezone and self.local:
            context = times if before is None else np.concatenate([before, times])
            repeated = second_pass(context)[len(context) - len(times) :]
        return self.times.index(times, repeated)

    def frame(self, values: np.ndarray, index: pd.Index) -> pd.DataFrame:
        """Make the table, which takes over `values`."""
        bad_values = self.reasons.settle(values, self.tags)
        table = pd.DataFrame(values.T, index=index, columns=self.tags, copy=False)
        return ReadingInfo(self.source, self.units, list(self.notes), bad_values).attach(table)

    def _judge(self, quality: str) -> float:
        """Return 0 for a good reading's quality, or else the mark of a bad value."""
        if good := self.options.good_quality:
            is_good = _code(quality) in map(_code, good)
        elif cells.is_number(quality) or cells.is_state(quality) or quality.startswith("0x"):
            raise InputError(
                f"quality codes such as {quality!r} differ by vendor (good is 1 in WinCC, 0 in "
                f"IP.21, 192 in OPC); name the good one with {option('good_quality')}, or ignore "
                f"them with {option('quality_column', 'none')}"
            )
        else:
            is_good = quality.lower().startswith("good") or quality.lower() in ("", "ok")
        return 0.0 if is_good else self.reasons.mark(f"quality {quality[:40]}")


def timestamp_cells(columns: list[pa.ChunkedArray]) -> pa.ChunkedArray:
    """Return a clock's cells, with the time of day joined to the date where they are apart."""
    if len(columns) == 1:
        return columns[0]
    date, time = (pc.utf8_trim_whitespace(column.cast(pa.string())) for column in columns)
    date = pc.replace_substring_regex(date, r"[ T]00:00(:00(\.0+)?)?$", "")
    return pc.binary_join_element_wise(date, time, " ")


def _code(quality: str) -> str:
    return quality.lower().removesuffix(".0")
