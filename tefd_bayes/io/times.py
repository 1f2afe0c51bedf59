"""Cells to timestamps."""

import re
from contextlib import suppress
from datetime import datetime, timedelta, timezone, tzinfo
from itertools import compress
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tefd_bayes._shared.errors import InputError
from tefd_bayes._shared.rows import NO_TIME
from tefd_bayes.io import cells
from tefd_bayes.io.info import Notes
from tefd_bayes.io.numbers import encode, plain_numbers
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
_NUMERIC_DATE = re.compile(r"\D*(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)\D*")
_ORDER_NAMES = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


class AmbiguousDatesError(InputError):
    """The dates so far read both day first and month first."""


class Times:
    """Reads one file's timestamps, and remembers how it read them."""

    def __init__(self, options: ReadOptions, notes: Notes, dialect: dict[str, str]) -> None:
        self.zone: tzinfo | None = None  # where times state an offset, and so are kept in UTC
        self.strict = True  # a time against the date order or the zone is refused, not just unread
        self.plant_zone = ZoneInfo(options.timezone) if options.timezone else None
        self.format, self._order = options.time_format, options.date_order
        self._notes, self._dialect = notes, dialect

    def read(self, column: pa.ChunkedArray) -> np.ndarray:
        """Return a time for each cell, or `NO_TIME`."""
        times = self._read(column)
        return np.where((times > -_REACH) & (times < _REACH), times, NO_TIME).astype(np.int64)

    def _show_in(self, zone: tzinfo | None) -> None:
        self.zone = self.zone or (zone and (self.plant_zone or zone))

    def _read(self, column: pa.ChunkedArray) -> np.ndarray:
        if pa.types.is_timestamp(column.type):
            self._show_in(pd.Timestamp(0, tz=column.type.tz).tzinfo)
            return _integers(column)
        column = column.cast(pa.string()).fill_null("")
        if self.format in _EPOCHS:
            unit, origin, precision = _EPOCHS[self.format]
            self._show_in(None if self.format == "excel" else self.plant_zone)
            numbers = plain_numbers(pc.replace_substring(column, ",", ".").combine_chunks(), ".")
            return np.round(numbers.clip(-1e20, 1e20) * (unit / precision)) * precision + origin
        if self.format:
            codes, texts = encode(column)
            return self._read_format(pd.Series(texts))[codes]
        with suppress(pa.ArrowInvalid):
            _integers(column[:1])  # to fail fast
            return _integers(column)
        # Few dates and few times of day make up all the timestamps: each is parsed once.
        (date_codes, dates), (clock_codes, clocks) = _dates_and_clocks(column)
        times = self._read_dates(dates)[date_codes] + self._read_clocks(clocks)[clock_codes]
        return times.view(np.int64)

    def _read_format(self, texts: pd.Series) -> np.ndarray:
        try:
            parsed = pd.to_datetime(texts, format=self.format, errors="coerce", utc=True)
            self._show_in(pd.to_datetime(texts[parsed.notna()][:1], format=self.format).dt.tz)
        except (ValueError, re.error) as error:
            raise InputError(f"{option('time_format')}: {error}") from None
        return pd.DatetimeIndex(parsed).as_unit("us").asi8

    def _read_dates(self, dates: list[str]) -> np.ndarray:
        order = self._order or self._choose_order([*filter(_NUMERIC_DATE.fullmatch, dates)])
        days = np.array([_day(date, order) for date in dates], "datetime64[us]")
        for date in compress(dates, np.isnat(days) & self.strict):
            if _day(date, "dmy") or _day(date, "mdy"):
                kind = _ORDER_NAMES[order]
                raise InputError(f"{date} is no date {kind}; see {option('date_order')}")
        return days

    def _choose_order(self, dates: list[str]) -> str:
        dmy, mdy = ({d: day for d in dates if (day := _day(d, order))} for order in ("dmy", "mdy"))
        only = {"dmy": [d for d in dmy if d not in mdy], "mdy": [d for d in mdy if d not in dmy]}
        choice = f"{option('date_order', 'dmy')} or {option('date_order', 'mdy')}"
        if not self.strict:  # a stream goes on, and leaves out the rarer kind
            only[min(only, key=lambda order: len(only[order]))] = []
        if all(only.values()):
            raise InputError(
                f"{only['dmy'][0]} has the day first but {only['mdy'][0]} the month; a spreadsheet "
                f"may have changed some dates. Export it again, or read one kind with {choice}"
            )
        if not (telling := [date for date in dates if dmy.get(date) != mdy.get(date)]):
            return "dmy"
        order = next(filter(only.get, only), self._dialect.get("date_order"))
        if not order and not re.search(r"\d\.\d", telling[0]):  # with dots, the day comes first
            raise AmbiguousDatesError(
                f"the date {telling[0]} reads both day first and month first; give {choice}"
            )
        self._order = self._dialect["date_order"] = order or "dmy"
        self._notes.add(f"read dates {_ORDER_NAMES[self._order]}; see {option('date_order')}")
        return self._order

    def _read_clocks(self, clocks: list[str]) -> np.ndarray:
        """Return the time since midnight, less the offset from UTC where there is one."""
        found = pc.extract_regex([clock.lower() or "0:00" for clock in clocks], f"^{cells.CLOCK}$")
        text = {part.name: pc.struct_field(found, part.name).fill_null("") for part in found.type}
        text["fraction"] = pc.utf8_slice_codeunits(pc.utf8_rpad(text["fraction"], 6, "0"), 0, 6)
        half, zone, sign = (np.array(text.pop(name)) for name in ("half", "zone", "sign"))
        hour, minute, second, fraction, hours, minutes = (
            np.array(pc.utf8_lpad(digits, 1, "0").cast(pa.int64())) for digits in text.values()
        )
        readable = np.array(found.is_valid()) & (hour <= 24) & (minute < 60) & (second < 70)
        hour = np.where(half == "", hour, hour % 12 + 12 * (half == "p"))
        seconds = hour * 3600 + minute * 60 + second
        if (stated := (sign != "") | np.isin(zone, ["z", "utc", "gmt"])).any():
            offsets = np.where(sign == "-", -60, 60) * (hours * 60 + minutes)
            offsets *= abs(offsets) < 24 * 3600
            self._show_in(timezone(timedelta(seconds=(first := int(offsets[stated][0])))))
            seconds -= np.where(stated, offsets, first)
            if not self.plant_zone and (offsets[stated] != first).any():
                self._notes.add(f"all times are shown in {self.zone}; see {option('timezone')}")
        return np.where(readable, seconds * SECOND + fraction, NO_TIME).view("timedelta64[us]")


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


def _integers(times: pa.ChunkedArray) -> np.ndarray:
    times = times.cast(pa.timestamp("us", getattr(times.type, "tz", None)), safe=False)
    return times.cast(pa.int64()).fill_null(NO_TIME).to_numpy()


def _day(date: str, order: str) -> datetime | None:
    """Read a date: three numbers in some order, year first, with a month's name, or a serial."""
    with suppress(ValueError):
        if numbers := _NUMERIC_DATE.fullmatch(date):
            year, month, day = (numbers[order.index(part) + 1] for part in "ymd")
            form = "%Y %m %d" if len(year) == 4 else "%y %m %d"
            return datetime.strptime(f"{year} {month} {day}", form)
        if re.fullmatch(r"[2-7]\d{4}", date):
            return datetime(1899, 12, 30) + timedelta(int(date))
        if "_" in date:
            return datetime.strptime(date, "%Y_%j")
        if cells.is_time(date) or re.fullmatch(r"\d{8}", date):
            plain = re.sub("[年月]", "-", date).rstrip("日")
            return pd.to_datetime(plain, yearfirst=order == "ymd").to_pydatetime()
    return None
