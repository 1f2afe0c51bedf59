"""What each column is: time, sensor, label, or bookkeeping."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise

from pandas.tseries.api import guess_datetime_format

from tefd_bayes._shared.errors import InputError
from tefd_bayes.io import cells, limits
from tefd_bayes.io.cells import keyword, share
from tefd_bayes.io.head import Head
from tefd_bayes.io.info import Notes, listed
from tefd_bayes.io.options import NONE, ReadOptions, option

# Patterns for a column's `keyword`.
_TIME = r"(local|utc|unix|epoch)?(date|time|datetime|timestamp|ts|zeit|zeitstempel|datum)(utc|m?s)?"
_COUNTER = r"sample|index|idx|row|step|unnamed0|elapsed(time)?|seconds|minutes|hours"
_LABEL = r"faultnumber|faultid|fault|anomaly|isanomaly|labels?|class|normalattack|attack"
_RUN = r"simulationrun|run(id|no|number)?|batch(id|no|number)"
_TAG = r"(tag|point|item|var|variable|sensor|signal|channel)(name|id|path)?|name"
_VALUE = r"(iptrend|var|real|tag|sensor|v)?(value|val)|wert|reading"
_QUALITY = r"(iptrend|data|opc|value)?q?(quality|status|validity)(code)?"
_UNIT = r"(eng|engineering)?units?|uom"
_REMARK = r"remarks?|comments?|notes?|description|operator|shift|kommentar|bemerkung"
_CLOCK_NAMES = r"time|(uhr)?zeit|tid|aika|klo|ora"
_NUMERIC_TIMES = {  # the span of plausible values for each format
    "excel": (20_000, 80_000),
    "%Y%m%d": (19_000_101, 21_001_231),
    "unix": (3e8, 4e9),
    "unix-ms": (3e11, 4e12),
    "%Y%m%d%H%M%S": (1.9e13, 2.2e13),
}


@dataclass
class Columns:
    """The places of a file's columns, by role.

    Attributes
    ----------
    names : list of str
        A distinct name for every column.
    values : list of int
        The sensors; in the long layout, the one column of values.
    switches : list of bool
        For each of `values`, whether it holds words such as ON and OFF.
    quality : dict
        The quality column of each of `values` that has one.
    clocks : list of tuple
        Each source of timestamps: one column, or a date and a time of day.
    time_format : str or None
        The format of timestamps that are bare digits.
    other : dict
        The "label", "run", "sample", "tag" and "unit" columns that there are.
    """

    names: list[str]
    values: list[int] = field(default_factory=list)
    switches: list[bool] = field(default_factory=list)
    quality: dict[int, int] = field(default_factory=dict)
    clocks: list[tuple[int, ...]] = field(default_factory=list)
    time_format: str | None = None
    other: dict[str, int] = field(default_factory=dict)

    @property
    def long(self) -> bool:
        """Whether each row is one reading of one tag."""
        return "tag" in self.other

    def clock_of(self, place: int) -> int:
        """Return which of the clocks times a column: the nearest on its left."""
        return max(sum(clock[0] < place for clock in self.clocks) - 1, 0)


def find_columns(head: Head, options: ReadOptions, notes: Notes) -> Columns:
    """Give each column its role."""
    return _Finder(head, options, notes).find()


def find_clocks(head: Head, places: list[int]) -> list[tuple[int, ...]]:
    """Return the columns of timestamps, a date paired with the time of day beside it."""
    clocks: list[tuple[int, ...]] = []
    for place in places:
        if any(place in clock for clock in clocks):
            continue
        column = head.column(place)
        dated = _mostly(cells.is_time, column)
        if dated or _is_date_serial(column, head.names[place]):
            beside = [n for n in (place + 1, place - 1) if 0 <= n < len(head.names)]
            beside = [n for n in beside if not any(n in clock for clock in clocks)]
            paired = [n for n in beside if _is_time_of_day(head, n, place)]
            if dated or paired:
                clocks.append((place, *paired[:1]))
    return clocks


def _is_time_of_day(head: Head, place: int, date: int) -> bool:
    """Tell a column of clock times. Only its name tells 06.05.00 from a date."""
    if _mostly(cells.is_clock, head.column(place)):
        return True
    joined = [f"{row[date]} {row[place]}" for row in head.sample if row[place]]
    is_named = re.fullmatch(_CLOCK_NAMES, keyword(head.names[place])) is not None
    return is_named and _mostly(cells.is_time, joined)


def numeric_time_format(column: list[str], name: str) -> str | None:
    """Return the format in which a column of numbers gives plausible dates."""
    numbers = _numbers(column)
    for time_format, (low, high) in _NUMERIC_TIMES.items():
        if numbers and all(low <= number <= high for number in numbers):
            counts_seconds = all(map(float.is_integer, numbers)) and "dat" not in name.lower()
            has_unit = re.search(r"[\[(_ ](m?s|sec|min|h)\b", name)
            return None if time_format == "excel" and (counts_seconds or has_unit) else time_format
    return None


class _Finder:
    def __init__(self, head: Head, options: ReadOptions, notes: Notes) -> None:
        self.head, self.options, self.notes = head, options, notes
        self.keywords = [keyword(name) for name in head.names]
        self.columns = Columns([name or f"column {n + 1}" for n, name in enumerate(head.names)])
        self.headerless = not any(head.names)
        self.free = [n for n, name in enumerate(head.names) if name or head.column(n)]
        if self.headerless:  # a tag may be empty in the first rows, but a last separator is none
            self.free = list(range(max(self.free) + 1))

    def find(self) -> Columns:
        limits.check_size(0, len(self.free) // 3)  # before looking at each; some are not tags
        self._find_time()
        self._find_labels()
        self._leave_out([n for n in self.free if self._counts_rows(n)], "it counts rows")
        if self.options.layout == "long" or (self.options.layout is None and self._looks_long()):
            self._find_long()
        else:
            self._find_wide()
        columns = self.columns
        limits.check_size(0, len(columns.values))
        for place in columns.values:
            words = [cell for cell in self.head.column(place) if not cells.is_status(cell)]
            columns.switches.append(bool(words) and all(map(cells.is_state, words)))
        if switches := [
            n for n, is_one in zip(columns.values, columns.switches, strict=True) if is_one
        ]:
            self.notes.add(f"read on and off as 1 and 0 in {self._listed(switches)}")
        return columns

    def _take(self, name: str, pattern: str) -> int | None:
        """Claim the column that an option names or else the first that matches."""
        given = getattr(self.options, f"{name}_column", None)
        if given is None:
            found = [n for n in self.free if re.fullmatch(pattern, self.keywords[n])]
        else:
            wanted, names = cells.tidy(str(given)), self.columns.names
            found = [n for n in self.free if names[n] == wanted]
            found = found or [n for n in self.free if names[n].lower() == wanted.lower()]
            if not found and given != NONE:
                raise InputError(f"{option(f'{name}_column')}: no {given!r} among {listed(names)}")
        if found:
            self.free.remove(found[0])
        return found[0] if found else None

    def _leave_out(self, places: list[int], why: str, advice: str = "keep") -> None:
        places = [n for n in places if self.columns.names[n] not in self.options.keep]
        if places:
            self.notes.add(f"left out {self._listed(places)}: {why}; see {option(advice)}")
            self.free = [n for n in self.free if n not in places]

    def _listed(self, places: list[int]) -> str:
        return listed(self.columns.names[n] for n in places)

    def _find_time(self) -> None:
        head, columns = self.head, self.columns
        clocks = find_clocks(head, self.free)
        named = [
            n for n in self.free if re.fullmatch(_TIME, self.keywords[n]) or head.names[n] == "t"
        ]
        if 0 in self.free and not head.names[0] and not self.headerless:
            named.append(0)
        if not self.options.time_format:  # TS and t may be sensors
            named = [n for n in named if len(self.keywords[n]) > 2 or _runs_one_way(head.column(n))]
        columns.clocks = chosen = self._choose_clocks(clocks, named)
        alone = chosen and len(chosen[0]) == 1 and not self.options.time_format
        if alone and (found := self._time_format(chosen[0][0])):
            columns.time_format = found
            self.notes.add(f"read times as with {option('time_format', found)}")
        self.free = [n for n in self.free if not any(n in clock for clock in chosen)]

        spare = {n for clock in clocks for n in clock}
        spare |= {n for n in named if head.names[n] or not self._holds_numbers(n)}
        spare |= {n for n in self.free if _mostly(cells.is_clock, head.column(n))}
        advice = "time_column" if chosen or clocks else "time_format"
        self._leave_out([n for n in self.free if n in spare], "a time, but not the index", advice)

    def _choose_clocks(
        self, clocks: list[tuple[int, ...]], named: list[int]
    ) -> list[tuple[int, ...]]:
        """Choose among the columns that hold dates, or else those `named` like a time."""
        if self.options.time_column is not None:
            place = self._take("time", "")
            return [] if place is None else [next((c for c in clocks if place in c), (place,))]
        if clocks:
            # Several serve only where each stands before tags of its own.
            ends = [min(clock) for clock in clocks[1:]] + [len(self.head.names)]
            apart = all(max(clock) + 1 < end for clock, end in zip(clocks, ends, strict=True))
            moving = all(len({*self.head.column(clock[-1])}) > 1 for clock in clocks)
            return clocks if apart and moving and min(clocks[0]) == self.free[0] else clocks[:1]
        if self.options.time_format:
            return [((named or self.free)[0],)]
        return [(place,) for place in list(filter(self._time_format, named))[:1]]

    def _time_format(self, place: int) -> str | None:
        column = self.head.column(place)
        if column and re.fullmatch(r"\d{8}[T _-][\d:]{4,8}Z?", column[0]):
            return guess_datetime_format(column[0])
        return numeric_time_format(column, self.head.names[place])

    def _find_labels(self) -> None:
        other = self.columns.other
        for role, pattern in [("label", _LABEL), ("run", _RUN)]:
            if (place := self._take(role, pattern)) is not None:
                other[role] = place
                self.notes.add(
                    f"{self._listed([place])} gives the {role}s and is no sensor; "
                    f"see {option(f'{role}_column')}"
                )
        if other and (place := self._take("sample", "sample")) is not None:
            other["sample"] = place
        if "label" in other:
            more = [n for n in self.free if re.fullmatch(f"{_LABEL}|changepoint", self.keywords[n])]
            self._leave_out(more, "a label, not a sensor")

    def _looks_long(self) -> bool:
        if self.options.tag_column or self.options.value_column:
            return True
        if len(self.columns.clocks) != 1:
            return False
        named = [any(re.fullmatch(p, self.keywords[n]) for n in self.free) for p in (_TAG, _VALUE)]
        rest = [
            n
            for n in self.free
            if not re.fullmatch(f"{_QUALITY}|{_UNIT}|{_REMARK}", self.keywords[n])
        ]
        rest = [n for n in rest if not self._holds_quality(n)]
        return all(named) or (
            len(rest) == 2 and self._holds_names(rest[0]) and self._holds_numbers(rest[1])
        )

    def _holds_numbers(self, place: int) -> bool:
        return any(map(cells.is_number, self.head.column(place)))

    def _holds_names(self, place: int) -> bool:
        column = self.head.column(place)
        other_kinds = (cells.is_value, cells.is_status, cells.is_state)
        return bool(column) and not any(test(cell) for cell in column for test in other_kinds)

    def _holds_quality(self, place: int) -> bool:
        return any(cell.lower().startswith("good") for cell in self.head.column(place))

    def _find_long(self) -> None:
        columns = self.columns
        tag, value = self._take("tag", _TAG), self._take("value", _VALUE)
        quality, unit = self._take("quality", _QUALITY), self._take("unit", _UNIT)
        if quality is None and self.options.quality_column is None:
            quality = next(filter(self._holds_quality, self.free), None)
        tag = next(filter(self._holds_names, self.free), None) if tag is None else tag
        value = next(filter(self._holds_numbers, self.free), None) if value is None else value
        if tag is None or value is None or not columns.clocks:
            needed = ", ".join(option(f"{role}_column") for role in ("tag", "value", "time"))
            raise InputError(f"the long layout needs three columns; name them with {needed}")
        columns.other["tag"], columns.values = tag, [value]
        del columns.clocks[1:]
        if unit is not None:
            columns.other["unit"] = unit
        if quality is not None:
            columns.quality[value] = quality
        self.notes.add(
            f"read as one reading a row, tags in {self._listed([tag])} and values in "
            f"{self._listed([value])}; see {option('layout')}"
        )
        self._leave_out(
            [n for n in self.free if n not in (tag, value, quality)],
            "not the values",
            "value_column",
        )

    def _find_wide(self) -> None:
        columns = self.columns
        remarks = [n for n in self.free if re.fullmatch(_REMARK, self.keywords[n])]
        self._leave_out([n for n in remarks if not self._holds_numbers(n)], "text, not a sensor")
        if self.options.quality_column not in (None, NONE):
            place = self._take("quality", "")
            assert place is not None
            columns.quality = dict.fromkeys(self.free, place)
        elif self.options.quality_column is None:
            columns.quality = {a: b for a, b in pairwise(self.free) if self._is_quality_of(a, b)}
        judges = set(columns.quality.values())
        columns.values = [n for n in self.free if n not in judges]
        if not columns.values:
            raise InputError(f"it has no column of values, only {listed(columns.names)}")
        if self.headerless:
            self.notes.add(f"no header, so the tags are x1, x2, …; see {option('header')}")
        seen: Counter[str] = Counter()
        for number, place in enumerate(columns.values, 1):
            name = wanted = f"x{number}" if self.headerless else columns.names[place]
            while seen[name]:
                seen[wanted] += 1
                name = f"{wanted} ({seen[wanted]})"
                self.notes.add("columns of the same name are numbered (2), (3), …")
            seen[name] += 1
            columns.names[place] = name

    def _counts_rows(self, place: int) -> bool:
        name = self.head.names[place]
        unnamed = place == 0 and name in ("", "#") and not self.headerless
        unnamed = unnamed or name == "__index_level_0__"  # pandas' index, in Parquet
        if not unnamed and not re.fullmatch(_COUNTER, self.keywords[place]):
            return False
        numbers = _numbers(self.head.column(place))
        rising = sum(a < b for a, b in pairwise(numbers))
        shuffled = unnamed and all(map(str.isdigit, self.head.column(place)))
        return bool(numbers) and (shuffled or rising >= 0.8 * (len(numbers) - 1))

    def _is_quality_of(self, tag: int, place: int) -> bool:
        found = re.fullmatch(r"(.*?)(quality|status)(code)?", self.keywords[place])
        if not found or found[1] not in (
            "",
            re.sub("(value|pv)$", "", self.keywords[tag]),
            self.keywords[tag],
        ):
            return False
        return self._holds_quality(place) or bool(found[1] and found[2] == "quality")


def _is_date_serial(column: list[str], name: str) -> bool:
    return bool(re.fullmatch(_TIME, keyword(name))) and numeric_time_format(column, name) == "excel"


def _mostly(test: Callable[[str], bool], column: list[str]) -> bool:
    return any(map(test, column[:5])) and share(test, column) >= 0.5


def _runs_one_way(column: list[str]) -> bool:
    steps = [b - a for a, b in pairwise(_numbers(column))]
    return min(sum(step < 0 for step in steps), sum(step > 0 for step in steps)) <= len(steps) / 10


def _numbers(column: list[str]) -> list[float]:
    texts = [cell.replace(",", ".") for cell in column]
    return [float(text) for text in texts if re.fullmatch(r"-?\d+\.?\d*([eE][+-]?\d+)?", text)]
