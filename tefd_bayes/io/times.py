"""Cells to timestamps."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta, timezone, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tefd_bayes._shared.errors import InputError
from tefd_bayes._shared.rows import NO_TIME
from tefd_bayes.io import cells
from tefd_bayes.io.info import Notes
from tefd_bayes.io.options import ReadOptions, option

# Inside the reader a time is an integer: microseconds since 1970.
SECOND = 1_000_000
HOUR = 3600 * SECOND
DAY = 24 * HOUR

_EPOCHS = {  # the unit, the origin and the precision of times kept as numbers
    "unix": (SECOND, 0, 1),
    "unix-ms": (1000, 0, 1),
    "unix-us": (1, 0, 1),
    "unix-ns": (0.001, 0, 1),
    "excel": (DAY, -25569 * DAY, 1000),
}
_REACH = 290 * 365 * DAY  # from 1970. Dates beyond, such as 1601 and 9999, stand for "never"
_DATE_AND_CLOCK = r"^\s*(?P<date>[^:]*?)(?:[T ,_:-]+(?P<clock>\d\d?:\d\d.*?))?\s*$"
_CLOCK = (
    r"(?i)^(?P<hour>[01]?\d|2[0-4]):(?P<minute>[0-5]\d)(?::(?P<second>[0-6]\d)"
    r"(?:[.,:](?P<fraction>\d+))?)?[\s\pZ]*(?:(?P<half>[ap])\.?m\.?)?\s*(?P<zone>[a-z]{1,4})?"
    r"(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?" + cells.ZONE_NAME + "$"
)
_NUMERIC_DATE = re.compile(r"(?<![\d./-])(\d\d?)([-/.])(\d\d?)[-/.](\d{4}|\d\d)(?=\D*$)")
_ORDER_NAMES = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


class AmbiguousDatesError(InputError):
    """The dates so far read both day first and month first."""


class Times:
    """Reads one file's timestamps, and remembers how it read them.

    Attributes
    ----------
    zone : tzinfo or None
        Where timestamps state their offset, the zone to show them in: they are then read as UTC.
    format : str or None
    strict : bool
        Whether a time that contradicts the date order or the zone is refused, or only unread.
    """

    def __init__(self, options: ReadOptions, notes: Notes, dialect: dict[str, str]) -> None:
        self.zone: tzinfo | None = None
        self.format, self.strict = options.time_format, True
        self._plant_zone = ZoneInfo(options.timezone) if options.timezone else None
        self._order, self._notes, self._dialect = options.date_order, notes, dialect

    def read(self, column: pa.ChunkedArray) -> np.ndarray:
        """Return a time for each cell, or `NO_TIME`."""
        times = self._read(column)
        return np.where((times > -_REACH) & (times < _REACH), times, NO_TIME)

    def _read(self, column: pa.ChunkedArray) -> np.ndarray:
        if not len(column):
            return np.empty(0, np.int64)
        if pa.types.is_temporal(column.type):
            zone = getattr(column.type, "tz", None)
            if zone:
                self.zone = self._plant_zone or pd.Timestamp(0, tz=zone).tzinfo
            return _integers(column.cast(pa.timestamp("us", zone), safe=False))
        column = column.cast(pa.string()).fill_null("")
        if self.format:
            codes, texts = encode(column)
            return self._read_format(pd.Series(texts), self.format)[codes]
        with suppress(pa.ArrowInvalid):
            column[:1].cast(pa.timestamp("us"))  # to fail fast
            return _integers(column.cast(pa.timestamp("us")))
        # Few dates and few times of day make up all the timestamps: each is parsed once.
        (date_codes, dates), (clock_codes, clocks) = _dates_and_clocks(column)
        days = self._read_dates(dates)[date_codes]
        since_midnight = self._read_clocks(pa.array(clocks, pa.string()))[clock_codes]
        unread = (days == NO_TIME) | (since_midnight == NO_TIME)
        return np.where(unread, NO_TIME, days + since_midnight)

    def index(self, times: np.ndarray, second_pass: Callable[[], np.ndarray]) -> pd.DatetimeIndex:
        """Return the index; `second_pass` marks the times after the clock was put back."""
        index = pd.DatetimeIndex(times.view("datetime64[us]"), name="time")
        if self.zone:
            return index.tz_localize("UTC").tz_convert(self.zone)
        if not self._plant_zone:
            return index
        local = index.tz_localize(
            self._plant_zone,
            ambiguous=~second_pass(),
            nonexistent="NaT" if self.strict else "shift_forward",
        )
        if local.hasnans:
            raise InputError(
                f"there is no {index[local.isna()][0]} in {self._plant_zone}, where the clock "
                f"skips that hour; leave out {option('timezone')} if the file ignores summer time"
            )
        return local

    def _read_format(self, texts: pd.Series, form: str) -> np.ndarray:
        if form in _EPOCHS:
            unit, origin, precision = _EPOCHS[form]
            numbers = texts.map(cells.to_float).to_numpy(float)
            steps = np.round(numbers * (unit / precision))
            valid = np.abs(steps) * precision < 2**62
            times = np.where(valid, steps, 0).astype(np.int64) * precision + origin
            if form != "excel":
                self.zone = self._plant_zone
            return np.where(valid, times, NO_TIME)
        try:
            parsed = pd.to_datetime(texts, format=form, errors="coerce", utc=True)
            first = pd.to_datetime(texts[parsed.notna()][:1], format=form)
        except (ValueError, re.error) as error:
            raise InputError(f"{option('time_format')}: {error}") from None
        self.zone = self.zone or (first.dt.tz and (self._plant_zone or first.dt.tz))
        return pd.DatetimeIndex(parsed).as_unit("us").asi8

    def _read_dates(self, dates: list[str]) -> np.ndarray:
        matches = {
            date: match
            for date in dates
            if (match := _NUMERIC_DATE.search(date)) and not re.match(r"\d{4}", date)
        }
        order = self._order or self._choose_order(list(matches.values()))
        days = [
            _in_order(matches[d], order) if d in matches else _spelled_out(d, order) for d in dates
        ]
        for date, day in zip(dates, days, strict=True):
            if (
                self.strict
                and not day
                and date in matches
                and any(_in_order(matches[date], o) for o in ("dmy", "mdy"))
            ):
                raise InputError(
                    f"{date} is no date {_ORDER_NAMES[order]}; see {option('date_order')}"
                )
        return np.array(days, "datetime64[us]").view(np.int64)

    def _choose_order(self, dates: list[re.Match[str]]) -> str:
        only = {
            order: [
                date[0] for date in dates if _in_order(date, order) and not _in_order(date, other)
            ]
            for order, other in [("dmy", "mdy"), ("mdy", "dmy")]
        }
        choice = f"{option('date_order', 'dmy')} or {option('date_order', 'mdy')}"
        if not self.strict:  # a stream goes on, and leaves out the rarer kind
            only[min(only, key=lambda order: len(only[order]))] = []
        if all(only.values()):
            raise InputError(
                f"{only['dmy'][0]} has the day first but {only['mdy'][0]} the month; a spreadsheet "
                f"may have changed some dates. Export it again, or read one kind with {choice}"
            )
        either_way = [
            date for date in dates if int(date[1]) != int(date[3]) and _in_order(date, "dmy")
        ]
        if not either_way and not only["mdy"]:
            return "dmy"
        order = next(filter(only.get, only), self._dialect.get("date_order"))
        if not order and either_way[0][2] != ".":  # no country writes the month first with dots
            raise AmbiguousDatesError(
                f"the date {either_way[0][0]} reads both day first and month first; give {choice}"
            )
        self._order = self._dialect["date_order"] = order or "dmy"
        self._notes.add(f"read dates {_ORDER_NAMES[self._order]}; see {option('date_order')}")
        return self._order

    def _read_clocks(self, clocks: pa.Array) -> np.ndarray:
        """Return the time since midnight, less the offset from UTC where there is one."""
        parts = pc.extract_regex(clocks, _CLOCK)

        def text(name: str) -> pa.Array:
            return pc.utf8_lower(pc.struct_field(parts, name).fill_null(""))

        def number(digits: pa.Array) -> np.ndarray:
            return pc.utf8_lpad(digits, 1, "0").cast(pa.int64()).to_numpy()

        def is_in(name: str, *words: str) -> np.ndarray:
            return pc.is_in(text(name), pa.array(words)).to_numpy(zero_copy_only=False)

        hour = number(text("hour"))
        hour = np.where(is_in("half", "a", "p"), hour % 12 + 12 * is_in("half", "p"), hour)
        seconds = hour * 3600 + number(text("minute")) * 60 + number(text("second"))
        fraction = number(pc.utf8_slice_codeunits(pc.utf8_rpad(text("fraction"), 6, "0"), 0, 6))
        stated = is_in("sign", "+", "-") | is_in("zone", "z", "utc", "gmt")
        offsets = number(text("hours")) * 3600 + number(text("minutes")) * 60
        offsets = np.where(is_in("sign", "-"), -offsets, offsets) * (offsets < 24 * 3600)
        if stated.any():
            first = int(offsets[stated][0])
            self.zone = self.zone or self._plant_zone or timezone(timedelta(seconds=first))
            seconds = seconds - np.where(stated, offsets, first)
            if not self._plant_zone and (offsets[stated] != first).any():
                self._notes.add(
                    f"times are shown in {self.zone} throughout; see {option('timezone')}"
                )
        readable = pc.or_(parts.is_valid(), pc.equal(clocks, "")).to_numpy(zero_copy_only=False)
        return np.where(readable, seconds * SECOND + fraction, NO_TIME)


def encode(column: pa.ChunkedArray) -> tuple[np.ndarray, list[str]]:
    """Return a code for each cell, and the distinct texts, tidied, in order of appearance."""
    if not pa.types.is_dictionary(column.type):
        column = column.cast(pa.string()).fill_null("").dictionary_encode()
    coded = column.combine_chunks()
    return coded.indices.to_numpy(), list(map(cells.whole, coded.dictionary.to_pylist()))


def duration(value: Any) -> int | None:
    """Return an option such as "5min" in microseconds."""
    return None if value is None else pd.Timedelta(value) // pd.Timedelta("1us")


def spell_time(time: int) -> str:
    """Write a time for a note."""
    return str(pd.Timestamp(int(time), unit="us"))


def spell_duration(length: float) -> str:
    """Write microseconds as an option would take them."""
    units = {"D": DAY, "h": HOUR, "min": 60 * SECOND, "s": SECOND, "ms": 1000, "us": 1}
    whole = round(length)
    return next(f"{whole // size}{unit}" for unit, size in units.items() if whole % size == 0)


def _dates_and_clocks(column: pa.ChunkedArray) -> list[tuple[np.ndarray, list[str]]]:
    """Split timestamps in two, and encode each part."""
    # Most split at one character, which is many times faster than the pattern.
    if simple := re.match(r"\S+?([ T])\d\d?:", column[0].as_py()):
        halves = pc.split_pattern(column, simple[1], max_splits=1)
        if pc.min(pc.list_value_length(halves)).as_py() == 2:
            parts = [encode(pc.list_element(halves, n)) for n in (0, 1)]
            if all(":" in clock[1:3] for clock in parts[1][1]):
                return parts
    for pattern, respelled in cells.RESPELLED.items():
        column = pc.replace_substring_regex(column, rf"^\s*{pattern}\s*$", respelled)
    fields = pc.extract_regex(column, _DATE_AND_CLOCK)
    return [encode(pc.struct_field(fields, name)) for name in ("date", "clock")]


def _integers(timestamps: pa.ChunkedArray) -> np.ndarray:
    return timestamps.cast(pa.int64()).fill_null(NO_TIME).to_numpy()


def _in_order(date: re.Match[str], order: str) -> datetime | None:
    part = dict(zip(order, (date[1], date[3], date[4]), strict=True))
    year = "%Y" if len(part["y"]) == 4 else "%y"
    try:
        return datetime.strptime(f"{part['y']} {part['m']} {part['d']}", f"{year} %m %d")
    except ValueError:
        return None


def _spelled_out(date: str, order: str) -> datetime | None:
    """Read a date whose order is plain: year first, with a month's name, or a serial."""
    if re.fullmatch(r"[2-7]\d{4}", date):
        return datetime(1899, 12, 30) + timedelta(int(date))
    with suppress(ValueError):
        if "_" in date:
            return datetime.strptime(date, "%Y_%j")
        if cells.is_time(date) or re.fullmatch(r"\d{8}", date):
            plain = re.sub("[年月]", "-", date).rstrip("日")
            return pd.to_datetime(plain, yearfirst=order == "ymd").to_pydatetime()
    return None
