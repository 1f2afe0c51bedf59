"""From columns of cells to rows of values: the steps that files and streams share."""

from collections import Counter, defaultdict

import numpy as np
import pandas as pd

from tefd_bayes._shared.errors import InputError
from tefd_bayes._shared.rows import NO_TIME
from tefd_bayes.io import cells, limits
from tefd_bayes.io.columns import Columns
from tefd_bayes.io.head import Head
from tefd_bayes.io.info import Notes, ReadingInfo, listed
from tefd_bayes.io.numbers import EMPTY, NOT_LOGGED, OTHER, Block, Numbers, Reasons
from tefd_bayes.io.options import ReadOptions, option
from tefd_bayes.io.times import Times

_MOST_STATES = 100  # more distinct words than this are remarks
_REASONS_SHOWN = 12


class Parser:
    """What is known of one file so far: its tags, their units, and how its times read.

    It makes a record of each row: its "time" and "line", and a code for its "run", "label" and
    "sample" where it has them. The values come apart, in an array of shape (tags, rows). If it is
    `aligning`, it makes a record of each reading instead, which also has its "tag" and "value".
    """

    columns: Columns  # below the latest header
    numbers: Numbers

    def __init__(self, source: str, options: ReadOptions, dialect: dict[str, str] | None) -> None:
        # The "header" and "date_order" last seen serve where a file does not show its own.
        self.dialect = {} if dialect is None else dialect
        self.source, self.options, self.notes = source, options, Notes()
        self.reasons, self.times = Reasons(), Times(options, self.notes, self.dialect)
        self.names: defaultdict[str, dict[str, int]] = defaultdict(dict)  # each role's codes
        self.tags = self.names["tag"]
        self.units: dict[str, str] = {}
        self.bad_lines: list[str] = []
        self.aligning, self.expected_rows = False, 0
        self._numeric: set[int] = set()
        self._words: defaultdict[int, Counter[str]] = defaultdict(Counter)

    def begin(self, head: Head) -> None:
        """Start on the rows below a header. Its columns are matched to earlier ones by name."""
        options, columns = self.options, Columns(head, self.options, self.notes)
        asked = bool(options.interval or options.max_gap)
        if old := getattr(self, "columns", None):
            roles = [(len(one.clocks), set(one.other) - {"unit"}) for one in (old, columns)]
            if roles[0] != roles[1] or len(old.clocks) > 1:
                raise InputError(f"its layout changes partway, to {listed(head.names)}: split it")
            self.notes.add("its columns change partway, and are matched by name")
        elif asked and not columns.clocks:
            raise InputError(f"alignment needs timestamps; name them with {option('time_column')}")
        elif columns.clocks:
            self.aligning = asked or columns.are_scattered()
        self.numbers = Numbers(columns, self.reasons)
        self.columns, self.times.format = columns, columns.time_format
        if not columns.long:
            self._codes("tag", columns.tags)
            units = {n: head.units[n] or self.numbers.units.get(n) for n in columns.values}
            self.units.update({columns.names[n]: unit for n, unit in units.items() if unit})

    def rows(self, block: Block) -> tuple[np.ndarray, np.ndarray]:
        """Return the records and their values. A line with values but no time is a bad line."""
        columns, values, other = block.columns, block.values, block.other
        times = np.array([*map(self.times.read, block.stamps)] or [np.zeros_like(block.lines)])
        kept = (times != NO_TIME).any(axis=0)
        for row in np.flatnonzero(~kept & ~block.blank).tolist():
            cell = listed([block.stamps[0][row].as_py() or ""])
            self.bad_lines.append(f"line {block.lines[row]}: {cell} cannot be read as a time")
        if "run" in other and not columns.clocks:
            kept = ~block.blank
        if "unit" in other:
            (tags, names), (codes, units) = other["tag"], other.pop("unit")
            firsts = [units[n] for n in codes[np.unique(tags, return_index=True)[1]]]
            self.units.update(pair for pair in zip(names, firsts, strict=True) if all(pair))
        fields = {"time": times[0], "line": block.lines.astype(np.uint32)}
        for role, (codes, texts) in sorted(other.items()):
            fields[role] = self._codes(role, texts)[codes]
        if columns.long:
            fields["value"], kept = values[0], kept & (fields["tag"] >= 0)
        elif self.aligning:  # an empty cell is no reading
            times = times[list(map(columns.clock_of, columns.values))]
            rows, places = np.nonzero(((times != NO_TIME) & ~self.reasons.has(values, EMPTY)).T)
            fields = {name: field[rows] for name, field in fields.items()}
            fields |= {"time": times[places, rows], "value": values[places, rows]}
            fields["tag"] = self._codes("tag", columns.tags)[places]
            kept = np.ones(len(rows), bool)
        elif columns.tags != list(self.tags):
            values = np.full((len(self.tags), len(kept)), self.reasons.mark(NOT_LOGGED))
            values[self._codes("tag", columns.tags)] = block.values
        values = np.empty((0, len(kept))) if self.aligning else values
        kinds = [(name, field.dtype) for name, field in fields.items()]
        records = np.asarray(np.rec.fromarrays(list(fields.values()), kinds))
        return (records, values) if kept.all() else (records[kept], values[:, kept])

    def _codes(self, role: str, texts: list[str]) -> np.ndarray:
        """Number texts in their order of appearance in the file; a tag with no name is -1."""
        if role == "sample":  # it is its own number
            return np.array(list(map(cells.to_float, texts)))
        known, is_tag = self.names[role], role == "tag"
        codes = [known.setdefault(text, len(known)) if text or not is_tag else -1 for text in texts]
        limits.check_size(0, len(self.tags))
        return np.array(codes, np.int16 if is_tag else np.int32)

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
        tags, categories, bad_values = list(self.tags), {}, {}
        for tag, words in self._states().items():
            meanings = {word: float(code) for code, word in enumerate(words)}
            if _is_switch(words) and tags[tag] not in self.options.keep:
                meanings = {w: cells.SWITCH[w.lower()] for w in words if cells.is_switch(w)}
                self.notes.add(f"read on and off as 1 and 0 in {tags[tag]!r}")
            else:
                categories[tag] = list(words)
            for word, meaning in meanings.items():
                values[tag, self.reasons.has(values[tag], word)] = meaning
        for name, series in zip(tags, values, strict=True):
            if (bad := np.isnan(series)).any():
                bad_values[name] = dict(self.reasons.count(series[bad], _REASONS_SHOWN))
                series[bad] = np.nan
        table = pd.DataFrame(values.T, index=index, columns=tags, copy=False)
        for tag, names in categories.items():
            codes = np.nan_to_num(values[tag], nan=-1).astype(int)
            table.isetitem(tag, pd.Categorical.from_codes(codes, names))
        return ReadingInfo(self.source, self.units, list(self.notes), bad_values).attach(table)

    def _states(self) -> dict[int, dict[str, int]]:
        """Count the words of each tag that holds a few words, and no number."""
        return {
            tag: {word: tally[word] for word in sorted(words)}
            for tag, tally in self._words.items()
            if OTHER not in tally and len(tally) <= _MOST_STATES
            if (words := self.reasons.words.intersection(tally))
        }


def _is_switch(words: dict[str, int]) -> bool:
    return sum(words[word] for word in filter(cells.is_switch, words)) >= 0.95 * sum(words.values())
