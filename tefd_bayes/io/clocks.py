"""Which columns hold timestamps, whole or in parts."""

import re
from collections.abc import Callable
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from tefd_bayes.io import cells
from tefd_bayes.io.head import Head

# Patterns for a column's `keyword`.
TIME_NAMES = (
    r"(local|utc|unix|epoch)?(date|time|datetime|t(ime)?stamp|ts|zeit|zeitstempel|datum)"
    r"(start|begin|end)?(utc|[mun]?s)?"
)
_CLOCK_NAMES = r"time|(uhr)?zeit|tid|aika|klo|ora"
_DATE_PARTS = ["year|yr|yy(yy)?|jahr", "month|mon?|mm|monat", "day|dy|dd|tag"]
_ORDINAL_PARTS = [_DATE_PARTS[0], "doy|dayofyear|julianday"]
_TIME_PARTS = ["hour|hr|hh|stunde", "minute|min?|mn|mm", "second|sec|ss|sekunde"]
_UNIX = {"unix": 1, "unix-ms": 1e3, "unix-us": 1e6, "unix-ns": 1e9}
_COMPACT = {8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}


class Clock(NamedTuple):
    """The columns of one timestamp: those of its date, or of all of it, and of its time of day."""

    date: tuple[int, ...]
    time: tuple[int, ...] = ()
    counts_hours: bool = False  # the time of day is a number of hours, and perhaps of minutes

    @property
    def places(self) -> tuple[int, ...]:
        """All its columns."""
        return self.date + self.time

    def cells(self, table: pa.Table) -> pa.ChunkedArray:
        """Return the timestamps, with their parts joined."""
        if len(self.places) == 1:
            return table[self.date[0]]

        def joined(places: tuple[int, ...], mark: str, *more: str) -> pa.ChunkedArray:
            parts = [pc.utf8_trim_whitespace(table[n].cast(pa.string())) for n in places]
            parts = [pc.replace_substring_regex(p, r"^(\d+)[.,]0$", r"\1") for p in parts]
            parts = [pc.replace_substring_regex(p, r"^(\d)$", r"0\1") for p in parts]
            return pc.binary_join_element_wise(*parts, *more, mark)

        date = joined(self.date, "_" if len(self.date) == 2 else "-")  # 2026_73 is no month
        date = pc.replace_substring_regex(date, r"[ T]00:00(:00(\.0+)?)?$", "")
        minutes = ["00"] * (self.counts_hours and len(self.time) == 1)
        time = [joined(self.time, ":", *minutes)] if self.time else []
        return pc.binary_join_element_wise(date, *time, " ")


def find_clocks(head: Head, places: list[int]) -> list[Clock]:
    """Return the sources of timestamps, a date paired with the time of day beside it."""
    clocks: list[Clock] = []
    free = set(places)

    def parts(patterns: list[str], whole_day: bool = False) -> tuple[int, ...]:
        found: list[int] = []
        for pattern in patterns:
            named = [n for n in sorted(free - {*found}) if re.fullmatch(pattern, head.keywords[n])]
            if not named or not mostly(lambda c: cells.to_float(c) % 1 == 0, head.column(named[0])):
                break
            found.append(named[0])
        return () if whole_day and len(found) < len(patterns) else tuple(found)

    dates = [(n,) for n in places if mostly(cells.is_time, head.column(n)) or _is_serial(head, n)]
    for date in dates or filter(None, [parts(_DATE_PARTS, True) or parts(_ORDINAL_PARTS, True)]):
        if not free.issuperset(date):
            continue
        free -= {*date}
        beside = [n for n in (max(date) + 1, min(date) - 1) if n in free]
        paired = tuple(n for n in beside if _is_time_of_day(head, n, date[0]))[:1]
        is_day = len(date) > 1 or mostly(cells.is_date, head.column(date[0]))
        hours = parts(_TIME_PARTS) if is_day and not paired else ()
        if paired or not _is_serial(head, date[0]):
            clocks.append(Clock(date, paired or hours, bool(hours)))
            free -= {*clocks[-1].time}
    return clocks


def clock_with(place: int, clocks: list[Clock]) -> Clock:
    """Return the clock that a column is part of, or else that column alone."""
    return next((clock for clock in clocks if place in clock.places), Clock((place,)))


def _is_time_of_day(head: Head, place: int, date: int) -> bool:
    """Tell a column of clock times. Only its name tells 06.05.00 from a date."""
    joined = [f"{row[date]} {row[place]}" for row in head.sample if row[place]]
    is_named = re.fullmatch(_CLOCK_NAMES, head.keywords[place]) is not None
    is_dotted = is_named and mostly(cells.is_time, joined)
    return is_dotted or mostly(cells.is_clock, head.column(place))


def _is_serial(head: Head, place: int) -> bool:
    is_named = re.fullmatch(TIME_NAMES, head.keywords[place]) is not None
    return is_named and digits_format(head.column(place), head.names[place]) in ("excel", "%Y%m%d")


def digits_format(column: list[str], name: str) -> str | None:
    """Return the format in which a column of bare digits gives plausible dates."""
    if column and re.fullmatch(r"\d{8}[T _-][\d:]{4,8}Z?", column[0]):
        return guess_datetime_format(column[0])
    if (numbers := pd.Series(cells.floats(column))).empty:
        return None
    digits = numbers.map("{:.0f}".format)
    if (compact := _COMPACT.get(len(digits.iloc[0]))) and digits.str.match("19|20").all():
        is_date = pd.to_datetime(digits, format=compact, errors="coerce").notna()
        if is_date.mean() > 0.9:
            return compact
    # A few may be torn.
    low, high = numbers.quantile([0.1, 0.9], interpolation="nearest")
    if 20_000 <= low <= high <= 80_000:
        counts_seconds = (numbers % 1 == 0).all() and "dat" not in name.lower()
        return None if counts_seconds or re.search(r"[\[(_ ](m?s|sec|min|h)\b", name) else "excel"
    fitting = [form for form, unit in _UNIX.items() if 3e8 <= low / unit <= high / unit <= 4e9]
    return fitting[0] if fitting else None


def mostly(test: Callable[[str], object], column: list[str]) -> bool:
    """Tell whether at least half the cells pass a test, one of the first among them."""
    return any(map(test, column[:5])) and cells.share(test, column) >= 0.5
