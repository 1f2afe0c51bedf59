"""Rows, scores and users' text as a report writes them."""

import math
import re

import pandas as pd

from tefd_bayes._shared.words import duration

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


class PlantTime:
    """Speaks of rows in plant time, or by position where there are no timestamps.

    Examples
    --------
    >>> clock = PlantTime(pd.date_range("2026-03-14 06:00", periods=40, freq="5min"))
    >>> clock.at(25), clock.between(24, 26), clock.lasting(25, 39)
    ('2026-03-14 08:05', '2026-03-14 08:00 to 08:10', '1 h 15 min')
    >>> PlantTime(pd.RangeIndex(40)).between(24, 26)
    'rows 24 to 26'
    """

    def __init__(self, index: pd.Index) -> None:
        self.times = index if isinstance(index, pd.DatetimeIndex) else None
        self.step = pd.Timedelta(0)
        self._precision = "minutes"
        if self.times is not None:
            first = self.times[:1000]
            if len(first) > 1:
                self.step = (first[1:] - first[:-1]).median()
            if first.second.any() or first.microsecond.any():
                is_fast = self.step < pd.Timedelta("1s") and first.microsecond.any()
                self._precision = "milliseconds" if is_fast else "seconds"

    def at(self, row: int, beside: int | None = None) -> str:
        """Name a row, without the date if it is that of the row `beside`."""
        if self.times is None:
            return f"row {row}"
        time = self.times[row].tz_localize(None)
        day, hour = time.isoformat(" ", self._precision).split(" ")
        same_day = beside is not None and self.times[beside].date() == time.date()
        return hour if same_day else f"{day} {hour}"

    def between(self, first: int, last: int, beside: int | None = None) -> str:
        """Name a stretch of rows, both ends included."""
        if first == last:
            return self.at(first, beside)
        if self.times is None:
            return f"rows {first} to {last}"
        return f"{self.at(first, beside)} to {self.at(last, first)}"

    def gap_before(self, row: int) -> bool:
        """Tell whether a row comes more than three usual steps after the last."""
        if self.times is None or row == 0 or self.step <= pd.Timedelta(0):
            return False
        return self.times[row] - self.times[row - 1] > 3 * self.step

    def lasting(self, first: int, last: int) -> str:
        """Say how long a stretch of rows is, both ends included."""
        rows = last - first + 1
        if self.times is None or self.step <= pd.Timedelta(0):
            return f"{rows:,} row{'s' * (rows != 1)}"
        elapsed = self.times[last] - self.times[first] + self.step
        was_put_back = elapsed < rows * self.step and not (
            self.times[first : last + 1].is_monotonic_increasing
        )
        return duration(rows * self.step if was_put_back else elapsed)


def times_limit(score: float) -> str:
    """Write a multiple of the alarm limit."""
    if not math.isfinite(score):
        return "–"
    return ">9,999×" if score > 9999 else f"{score:,.{int(score < 10)}f}×"


def printable(text: object, longest: int | None = None) -> str:
    """Keep a user's text on one line, where it cannot steer a terminal or break a drawing."""
    line = _CONTROL.sub(" ", str(text))
    if longest is None or len(line) <= longest:
        return line
    return f"{line[: longest // 2]}…{line[longest // 2 + 1 - longest :]}"  # tags differ at the end
