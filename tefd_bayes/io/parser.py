"""From columns of cells to values, times and tags: the steps that files and streams share."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tefd_bayes._shared.errors import InputError
from tefd_bayes._shared.rows import NO_TIME
from tefd_bayes.io import cells, limits
from tefd_bayes.io.columns import Finder
from tefd_bayes.io.head import Head
from tefd_bayes.io.info import Notes, ReadingInfo, listed
from tefd_bayes.io.numbers import EMPTY, NOT_LOGGED, OTHER, Numbers, Reasons
from tefd_bayes.io.options import ReadOptions, option
from tefd_bayes.io.times import Times, encode

_MOST_STATES = 100  # more distinct words than this are remarks
_REASONS_SHOWN = 12


@dataclass
class Block:
    """Consecutive rows of a file.

    Attributes
    ----------
    values : ndarray of shape (tags, rows), or (1, rows) in the long layout
    stamps : list of pyarrow.ChunkedArray
        The cells of each clock.
    other : dict of pyarrow.ChunkedArray
        The cells of the labels, runs, samples, tags and units.
    blank : ndarray of bool
        The rows in which no value column has anything.
    line : callable
        Gives a row's line in the file.
    """

    values: np.ndarray
    stamps: list[pa.ChunkedArray]
    other: dict[str, pa.ChunkedArray]
    blank: np.ndarray
    line: Callable[[int], int]


class Section:
    """The rows below one header. A change of columns starts another section."""

    def __init__(self, head: Head, parser: "Parser") -> None:
        self.head, self._options, self._reasons = head, parser.options, parser.reasons
        self.columns = columns = Finder(head, parser.options, parser.notes).find()
        self.numbers = Numbers(head, columns.values, parser.options, parser.reasons, parser.notes)
        self.cell_units = {n: u for n in columns.values if (u := cells.shared_unit(head.column(n)))}
        self.numeric = [n for n in columns.values if all(map(cells.is_number, head.column(n)))]
        self.numeric = [n for n in self.numeric if n not in self.cell_units]
        self._slots = [0]
        if not columns.long:
            self._slots = parser.places([columns.names[n] for n in columns.values])
            units = {n: head.units[n] or self.cell_units.get(n) for n in columns.values}
            parser.units.update({columns.names[n]: unit for n, unit in units.items() if unit})
        self._height = 1 if columns.long else len(parser.tags)

    def parse(self, table: pa.Table, line: Callable[[int], int]) -> Block:
        """Read the values of some rows. Safe to call from several threads."""
        columns, reasons, found = self.columns, self._reasons, table.columns
        for place, unit in self.cell_units.items():  # in the long layout, each tag has its own
            suffix = r"[\s\pZ]+[^\d\s]\S*" if columns.long else rf"[\s\pZ]*\Q{unit}\E"
            found[place] = pc.replace_substring_regex(found[place], rf"(\d){suffix}\s*$", r"\1")
        values = self.numbers.read([found[n] for n in columns.values])
        blank = reasons.has(values[0], EMPTY)
        blank[blank] = reasons.has(values[:, blank], EMPTY).all(axis=0)
        for series, place in zip(values, columns.values, strict=True):
            if place in columns.quality:
                codes, texts = encode(found[columns.quality[place]])
                marks = np.array(list(map(self._judge, texts)))[codes]
                np.copyto(series, marks, where=np.isnan(marks) & ~reasons.has(series, EMPTY))
        if self._slots != list(range(self._height)):
            own, values = values, np.full((self._height, len(table)), reasons.mark(NOT_LOGGED))
            values[self._slots] = own
        other = {
            role: found[n].cast(pa.string()).fill_null("") for role, n in columns.other.items()
        }
        other = {role: column.dictionary_encode() for role, column in other.items()}
        return Block(values, [clock.cells(table) for clock in columns.clocks], other, blank, line)

    def _judge(self, quality: str) -> float:
        """Return 0 for a good reading's quality, or else the mark of a bad value."""
        if good := self._options.good_quality:
            is_good = quality.lower() in (cells.whole(code).lower() for code in good)
        elif cells.is_number(quality) or cells.is_switch(quality) or quality.startswith("0x"):
            raise InputError(
                f"quality codes such as {quality!r} differ by vendor (good is 1 in WinCC, 0 in "
                f"IP.21, 192 in OPC); name the good one with {option('good_quality')}, or ignore "
                f"them with {option('quality_column', 'none')}"
            )
        else:
            is_good = quality.lower().startswith("good") or quality.lower() in ("", "ok")
        return 0.0 if is_good else self._reasons.mark(f"quality {quality[:40]}")


class Parser:
    """What is known of one file so far: its tags, their units, and how its times read.

    Attributes
    ----------
    section : Section
        The latest.
    aligning : bool
        Whether its rows are readings, to be aligned.
    dialect : dict
        The "header" and "date_order" last seen, which serve where a file does not show its own.
    bad_lines : list of str
        What is wrong with each line that was left out.
    """

    section: Section

    def __init__(
        self, source: str, options: ReadOptions, notes: Notes, dialect: dict[str, str] | None = None
    ) -> None:
        self.dialect = {} if dialect is None else dialect
        self.source, self.options, self.notes = source, options, notes
        self.reasons, self.times = Reasons(), Times(options, notes, self.dialect)
        self.tags: list[str] = []
        self.units: dict[str, str] = {}
        self.bad_lines: list[str] = []
        self.aligning = False
        self._numeric: set[int] = set()
        self._words: defaultdict[int, Counter[str]] = defaultdict(Counter)

    def begin(self, head: Head) -> Section:
        """Start on the rows below a header. Its columns are matched to earlier ones by name."""
        section, options = Section(head, self), self.options
        columns, asked = section.columns, bool(options.interval or options.max_gap)
        if hasattr(self, "section"):
            old = self.section.columns
            roles = [(len(one.clocks), set(one.other) - {"unit"}) for one in (old, columns)]
            if roles[0] != roles[1] or len(old.clocks) > 1:
                raise InputError(f"its layout changes partway, to {listed(head.names)}: split it")
            self.notes.add("its columns change partway, and are matched by name")
        elif asked and not columns.clocks:
            raise InputError(f"alignment needs timestamps; name them with {option('time_column')}")
        elif columns.clocks:
            scattered = columns.long or len(columns.clocks) > 1
            self.aligning = asked or scattered or _is_sparse(head, columns.values)
        self.section, self.times.format = section, options.time_format or columns.time_format
        return section

    def places(self, names: list[str]) -> list[int]:
        """Return each name's place in `tags`, which grows as tags appear; -1 for no name."""
        self.tags = list(dict.fromkeys([*self.tags, *filter(None, names)]))
        limits.check_size(0, len(self.tags))
        places = {name: place for place, name in enumerate(self.tags)}
        return [places.get(name, -1) for name in names]

    def read_times(self, block: Block) -> np.ndarray:
        """Return a row of times for each clock. A line with values but no time is a bad line."""
        times = np.array([self.times.read(stamps) for stamps in block.stamps], np.int64)
        if block.stamps:
            for row in np.flatnonzero((times == NO_TIME).all(axis=0) & ~block.blank).tolist():
                cell = listed([block.stamps[0][row].as_py() or ""])
                self.bad_lines.append(f"line {block.line(row)}: {cell} cannot be read as a time")
        return times.reshape(len(block.stamps), len(block.blank))

    def read_tags(self, block: Block) -> np.ndarray:
        """Return each reading's place in `tags`, in the long layout."""
        codes, names = encode(block.other.pop("tag"))
        if "unit" in block.other:
            which, units = encode(block.other.pop("unit"))
            firsts = [units[n] for n in which[np.unique(codes, return_index=True)[1]]]
            self.units.update(pair for pair in zip(names, firsts, strict=True) if all(pair))
        return np.array(self.places(names), np.int16)[codes]

    def observe(self, values: np.ndarray) -> None:
        """Learn from rows of the table which tags hold numbers, and the words of the others."""
        for tag in set(range(len(values))) - self._numeric:
            if np.isnan(values[tag]).all():
                self._words[tag] += self.reasons.count(values[tag], _MOST_STATES)
            else:
                self._numeric.add(tag)
                self._words.pop(tag, None)

    @property
    def has_numbers(self) -> bool:
        """Whether any tag has held a number, or is a switch."""
        return bool(self._numeric) or any(map(_is_switch, self._states().values()))

    def frame(self, values: np.ndarray, index: pd.Index) -> pd.DataFrame:
        """Make the table, which takes over `values`."""
        categories, bad_values = {}, {}
        for tag, words in self._states().items():
            meanings = {word: float(code) for code, word in enumerate(words)}
            if _is_switch(words) and self.tags[tag] not in self.options.keep:
                meanings = {w: cells.SWITCH[w.lower()] for w in words if cells.is_switch(w)}
                self.notes.add(f"read on and off as 1 and 0 in {self.tags[tag]!r}")
            else:
                categories[tag] = list(words)
            for word, meaning in meanings.items():
                values[tag, self.reasons.has(values[tag], word)] = meaning
        for name, series in zip(self.tags, values, strict=True):
            if (bad := np.isnan(series)).any():
                bad_values[name] = dict(self.reasons.count(series[bad], _REASONS_SHOWN))
                series[bad] = np.nan
        table = pd.DataFrame(values.T, index=index, columns=self.tags, copy=False)
        for tag, names in categories.items():
            codes = np.nan_to_num(values[tag], nan=-1).astype(int)
            table.isetitem(tag, pd.Categorical.from_codes(codes, names))
        return ReadingInfo(self.source, self.units, list(self.notes), bad_values).attach(table)

    def _states(self) -> dict[int, dict[str, int]]:
        """Count the words of each tag that holds a few words, and no number."""
        found = {
            tag: {word: tally[word] for word in sorted(self.reasons.words.intersection(tally))}
            for tag, tally in self._words.items()
            if OTHER not in tally and len(tally) <= _MOST_STATES
        }
        return {tag: words for tag, words in found.items() if words}


def _is_switch(words: dict[str, int]) -> bool:
    return sum(words[word] for word in filter(cells.is_switch, words)) >= 0.95 * sum(words.values())


def _is_sparse(head: Head, places: list[int]) -> bool:
    """Tell rows that each hold a few of the tags only."""
    used = "".join("x" if any(row[n] for n in places) else " " for row in head.sample)
    # Empty rows that come in stretches are outages, not waits for a reading.
    rows = len(used) if "x" in used.split() else used.count("x")
    filled = [count for n in places if (count := len(head.column(n)))] or [rows]
    return bool(rows >= 10 and max(filled) < 0.9 * rows and np.mean(filled) <= rows / 2)
