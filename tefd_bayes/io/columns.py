"""What each column is: time, sensor, label, or bookkeeping."""

import re
from collections import Counter
from itertools import pairwise

import numpy as np

from tefd_bayes._shared.errors import InputError
from tefd_bayes.io import cells, limits
from tefd_bayes.io.clocks import TIME_NAMES, Clock, clock_with, digits_format, find_clocks, mostly
from tefd_bayes.io.head import Head
from tefd_bayes.io.info import Notes, listed
from tefd_bayes.io.options import NONE, ReadOptions, option

# Patterns for a column's `keyword`.
_COUNTER = r"sample|index|idx|row|step|unnamed0|elapsed(time)?|seconds|minutes|hours|rec(ord|num)"
_LABEL = r"faultnumber|faultid|fault|anomaly|isanomaly|labels?|class|normalattack|attack"
_RUN = r"simulationrun|run(id|no|number)?|batch(id|no|number)"
_ASSET = r"(asset|machine|equipment|device|turbine|well|site|station)(id|no|number|name)?"
_ASSET_ID = r"asset|(asset|machine|equipment|device|turbine|well|pump|unit)(id|name)"
_TAG = r"(tag|point|item|var|variable|sensor|signal|channel)(name|id|path)?|name|field"
_VALUE = r"(iptrend|var|real|tag|sensor|v)?(value|val)|wert|reading"
_QUALITY = r"(iptrend|data|opc|value)?q?(quality|status|validity)(code)?"
_UNIT = r"(eng|engineering)?units?|uom"
_STATE = r"grade|mode|state|product|recipe|phase"
_REMARK = r"remarks?|comments?|notes?|description|operator|shift|kommentar|bemerkung"


class Columns:
    """The places of the columns below one header, by role."""

    def __init__(self, head: Head, options: ReadOptions, notes: Notes) -> None:
        self.head, self.options, self.notes, self.keywords = head, options, notes, head.keywords
        self.names = [name or f"column {n + 1}" for n, name in enumerate(head.names)]
        self.values: list[int] = []  # the sensors; in the long layout, the one column of values
        self.quality: dict[int, int] = {}  # the quality column of each of those that has one
        self.other: dict[str, int] = {}  # the "label", "run", "sample", "tag" and "unit" columns
        self.headerless = not any(head.names)
        self.free = [n for n, name in enumerate(head.names) if name or head.column(n)]
        if self.headerless:  # a tag may be empty in the first rows, but a last separator is none
            self.free = list(range(max(self.free) + 1))
        limits.check_size(0, len(self.free) // 3)  # before looking at each; some are not tags
        self._find_time()
        self._find_labels()
        self.long = self._is_long()
        if self.long:
            self._find_long()
        else:
            self._find_wide()
        self.tags = [self.names[n] for n in self.values]

    def name_of(self, role: str) -> str:
        """Return the name of one of the `other` columns."""
        return self.names[self.other[role]]

    def clock_of(self, place: int) -> int:
        """Return which of the clocks times a column: the nearest on its left."""
        return max(sum(clock.date[0] < place for clock in self.clocks) - 1, 0)

    def are_scattered(self) -> bool:
        """Tell whether the readings of one time are spread over several rows."""
        used = "".join("x" if any(row[n] for n in self.values) else " " for row in self.head.sample)
        # Empty rows that come in stretches are outages, not waits for a reading.
        rows = len(used) if "x" in used.split() else used.count("x")
        filled = [count for n in self.values if (count := len(self.head.column(n)))] or [rows]
        is_sparse = rows >= 10 and max(filled) < 0.9 * rows and np.mean(filled) <= rows / 2
        return bool(self.long or len(self.clocks) > 1 or is_sparse)

    def _named(self, pattern: str) -> list[int]:
        return [n for n in self.free if re.fullmatch(pattern, self.keywords[n])]

    def _take(self, role: str, pattern: str = "") -> int | None:
        """Claim the column that an option names or else the first that matches."""
        found, given = self._named(pattern), getattr(self.options, f"{role}_column", None)
        if given is not None:
            wanted, names = cells.tidy(str(given)), self.names
            found = [n for n in self.free if names[n] == wanted]
            found = found or [n for n in self.free if names[n].lower() == wanted.lower()]
            if not found and given != NONE:
                raise InputError(f"{option(f'{role}_column')}: no {given!r} among {listed(names)}")
        return self.free.pop(self.free.index(found[0])) if found else None

    def _leave_out(self, places: list[int], why: str, advice: str = "keep") -> None:
        if places := [n for n in places if self.names[n] not in self.options.keep]:
            names = listed(self.names[n] for n in places)
            self.notes.add(f"left out {names}: {why}; see {option(advice)}")
            self.free = [n for n in self.free if n not in places]

    def _find_time(self) -> None:
        head, clocks = self.head, find_clocks(self.head, self.free)
        named = sorted(self._named(TIME_NAMES) + [n for n in self.free if head.names[n] == "t"])
        dated = self._named(".*(date|datum|stamp).*")
        named += [n for n in dated if "%" in (self._time_format(n) or "")]
        if 0 in self.free and not head.names[0] and not self.headerless:
            named.append(0)
        if not self.options.time_format:  # TS and t may be sensors
            named = [n for n in named if len(self.keywords[n]) > 2 or _runs_one_way(head.column(n))]
        self.clocks = chosen = self._choose_clocks(clocks, named)
        self.time_format = self.options.time_format
        if chosen and len(chosen[0].places) == 1 and not self.time_format:
            self.time_format = self._time_format(chosen[0].date[0])
            if self.time_format:
                self.notes.add(f"read times as with {option('time_format', self.time_format)}")
        self.free = [n for n in self.free if not any(n in clock.places for clock in chosen)]

        spare = {n for clock in clocks for n in clock.places}
        spare |= {n for n in named if head.names[n] or not self._holds_numbers(n)}
        spare |= {n for n in self.free if mostly(cells.is_clock, head.column(n))}
        advice = "time_column" if chosen or clocks else "time_format"
        self._leave_out([n for n in self.free if n in spare], "a time, but not the index", advice)

    def _choose_clocks(self, clocks: list[Clock], named: list[int]) -> list[Clock]:
        """Choose among the columns that hold dates, or else those `named` like a time."""
        if self.options.time_column is not None:
            return [] if (place := self._take("time")) is None else [clock_with(place, clocks)]
        if clocks:
            # Several serve only where each stands before tags of its own.
            ends = [min(clock.places) for clock in clocks[1:]] + [len(self.head.names)]
            apart = all(max(c.places) + 1 < end for c, end in zip(clocks, ends, strict=True))
            # The start of a query stays the same, but for a torn cell.
            moves = {c: min(max(len({*self.head.column(n)}) for n in c.places), 3) for c in clocks}
            if apart and min(moves.values()) > 1 and min(clocks[0].places) == self.free[0]:
                return clocks
            return [max(clocks, key=lambda c: (moves[c], moves[c] == 1 and c.date[0] in named))]
        if self.options.time_format:
            return [Clock(((named or self.free)[0],))]
        return [Clock((place,)) for place in filter(self._time_format, named)][:1]

    def _time_format(self, place: int) -> str | None:
        return digits_format(self.head.column(place), self.head.names[place])

    def _find_labels(self) -> None:
        other = self.other
        for role, pattern in [("label", _LABEL), ("run", _RUN)]:
            if (place := self._take(role, pattern)) is not None:
                other[role] = place
        if other and (place := self._take("sample", "sample")) is not None:
            other["sample"] = place
        self._leave_out([n for n in self.free if self._counts_rows(n)], "it counts rows")
        # The runs of assets lie side by side in time.
        self.has_assets = "run" in other and self.options.run_column is not None
        if "run" not in other and self.options.run_column is None:
            for place in list(filter(self._holds_assets, self.free))[:1]:
                other["run"], self.has_assets = place, True
                self.free.remove(place)
        for role in filter(other.__contains__, ["label", "run"]):
            name, flag = self.name_of(role), option(f"{role}_column")
            self.notes.add(f"{name!r} gives the {role}s and is no sensor; see {flag}")
        if "label" in other:
            self._leave_out(self._named(f"{_LABEL}|changepoint"), "a label, not a sensor")

    def _holds_assets(self, place: int) -> bool:
        """Tell assets by the column's name, or by names that tell apart rows of the same time."""
        name, clocks, rows = self.keywords[place], self.clocks, self.head.sample
        if len(self.free) == 1 or self.names[place] == self.options.tag_column:
            return False
        if re.fullmatch(_ASSET_ID, name):
            return True
        if len(clocks) != 1 or re.fullmatch(_ASSET, name):
            return len(clocks) == 1 and self._holds_names(place)
        stamps = [tuple(row[n] for n in clocks[0].places) for row in rows]
        pairs = {(stamp, row[place]) for stamp, row in zip(stamps, rows, strict=True)}
        is_key = len(set(stamps)) < 0.8 * len(rows) and len(pairs) == len(rows)
        is_numbered = name in ("pump", "unit", "id") and len(self.free) > 2
        is_named = is_numbered or self._holds_names(place)
        return is_key and is_named and not self._is_long()

    def _is_long(self) -> bool:
        if self.options.layout or self.options.tag_column or self.options.value_column:
            return self.options.layout in ("long", None)
        beside = self._named(f"{_QUALITY}|{_UNIT}|{_REMARK}|{_STATE}")
        rest = [n for n in self.free if n not in beside and not self._holds_quality(n)]
        is_pair = len(rest) == 2 and self._holds_names(rest[0]) and self._holds_numbers(rest[1])
        is_named = bool(self._named(_TAG) and self._named(_VALUE))
        return len(self.clocks) == 1 and (is_pair or is_named)

    def _holds_numbers(self, place: int) -> bool:
        return any(cells.is_number(cells.split_unit(c)[0]) for c in self.head.column(place))

    def _holds_names(self, place: int) -> bool:
        column = self.head.column(place)
        other_kinds = (cells.is_value, cells.is_status, cells.is_switch)
        return bool(column) and not any(test(cell) for cell in column for test in other_kinds)

    def _holds_quality(self, place: int) -> bool:
        return any(cell.lower().startswith("good") for cell in self.head.column(place))

    def _find_long(self) -> None:
        tag, value = self._take("tag", _TAG), self._take("value", _VALUE)
        if tag is not None and {*self.head.column(tag)} == {"value"}:  # InfluxDB's usual field
            tag = self._take("measurement", "measurement") or tag
        quality, unit = self._take("quality", _QUALITY), self._take("unit", _UNIT)
        if quality is None and self.options.quality_column is None:
            quality = next(filter(self._holds_quality, self.free), None)
        tag = next(filter(self._holds_names, self.free), None) if tag is None else tag
        value = next(filter(self._holds_numbers, self.free), None) if value is None else value
        if tag is None or value is None or not self.clocks:
            needed = ", ".join(option(f"{role}_column") for role in ("tag", "value", "time"))
            raise InputError(f"the long layout needs three columns; name them with {needed}")
        self.other["tag"], self.values = tag, [value]
        del self.clocks[1:]
        if unit is not None:
            self.other["unit"] = unit
        if quality is not None:
            self.quality[value] = quality
        self.notes.add(
            f"read as one reading a row, tags in {self.names[tag]!r} and values in "
            f"{self.names[value]!r}; see {option('layout')}"
        )
        rest = [n for n in self.free if n not in (tag, value, quality)]
        self._leave_out(rest, "not the values", "value_column")

    def _find_wide(self) -> None:
        remarks = [n for n in self._named(_REMARK) if not self._holds_numbers(n)]
        self._leave_out(remarks, "text, not a sensor")
        if self.options.quality_column is None:
            self.quality = {a: b for a, b in pairwise(self.free) if self._is_quality_of(a, b)}
        elif (place := self._take("quality")) is not None:
            self.quality = dict.fromkeys(self.free, place)
        judges = set(self.quality.values())
        self.values = [n for n in self.free if n not in judges]
        if not self.values:
            raise InputError(f"it has no column of values, only {listed(self.names)}")
        if self.headerless:
            self.notes.add(f"no header, so the tags are x1, x2, …; see {option('header')}")
        seen: Counter[str] = Counter()
        for number, place in enumerate(self.values, 1):
            name = wanted = f"x{number}" if self.headerless else self.names[place]
            while seen[name]:
                seen[wanted] += 1
                name = f"{wanted} ({seen[wanted]})"
                self.notes.add("columns of the same name are numbered (2), (3), …")
            seen[name] += 1
            self.names[place] = name

    def _counts_rows(self, place: int) -> bool:
        name = self.head.names[place]
        unnamed = place == 0 and name in ("", "#") and not self.headerless
        unnamed = unnamed or name == "__index_level_0__"  # pandas' index, in Parquet
        if not unnamed and not re.fullmatch(_COUNTER, self.keywords[place]):
            return False
        numbers = cells.floats(self.head.column(place))
        rising = sum(a < b for a, b in pairwise(numbers))
        shuffled = unnamed and all(map(str.isdigit, self.head.column(place)))
        return bool(numbers) and (shuffled or rising >= 0.8 * (len(numbers) - 1))

    def _is_quality_of(self, tag: int, place: int) -> bool:
        found = re.fullmatch(r"(.*?)(quality|status)(code)?", self.keywords[place])
        name = self.keywords[tag]
        if not found or found[1] not in ("", name, re.sub("(value|pv)$", "", name)):
            return False
        return self._holds_quality(place) or bool(found[1] and found[2] == "quality")


def _runs_one_way(column: list[str]) -> bool:
    steps = [b - a for a, b in pairwise(cells.floats(column))]
    return min(sum(step < 0 for step in steps), sum(step > 0 for step in steps)) <= len(steps) / 10
