"""Data quality, tag by tag: bad values, gaps, frozen and interpolated stretches, constants."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from tefd_bayes._shared.checks import as_pandas
from tefd_bayes._shared.rows import NO_TIME, frozen_after, stretches
from tefd_bayes.io.info import ReadingInfo, counted, reading_info
from tefd_bayes.io.times import spell_duration

MIN_GAP_ROWS = 3
STAND_INS = [999, 999.25, 999.9, 999.99, 9999, 9999.9, 9999.99, 99999, 999999, 32767, 32768, 65535]
_HUGE = 1e30  # 1e38 and the largest float32 are stand-ins too
TIME_GAP_STEPS = 3
LISTED = 20  # stretches kept of each kind, so that memory does not grow with the file
_LEAD = 2  # rows that must be known before one can be seen to continue a line


@dataclass(frozen=True)
class Stretch:
    """Consecutive rows, both ends included.

    Attributes
    ----------
    start, end : int
        0-based positions.
    start_time, end_time : pandas.Timestamp or None
    """

    start: int
    end: int
    start_time: pd.Timestamp | None = None
    end_time: pd.Timestamp | None = None

    @property
    def rows(self) -> int:
        """Its length."""
        return self.end - self.start + 1

    def __str__(self) -> str:
        if self.start_time is None:
            return f"rows {self.start}..{self.end}"
        return f"{self.start_time}..{self.end_time}"


@dataclass(frozen=True)
class TagQuality:
    """The quality of one tag.

    Attributes
    ----------
    name, unit : str
    missing : int
        Rows without a good value.
    bad_values : dict
        Their number by reason, the commonest first.
    minimum, maximum : float or None
        None where the tag has no good value.
    gaps, frozen, interpolated : list of Stretch
        Three or more missing rows on end; one value, or one straight line, for longer than is
        its habit. Of each the 20 longest, longest first.
    stand_ins : dict
        The number of times that it holds each code such as -9999, far from its other values.
    states : list of str
        The words of a tag that holds no numbers.
    """

    name: str
    unit: str
    missing: int
    bad_values: dict[str, int]
    minimum: float | None
    maximum: float | None
    gaps: list[Stretch]
    frozen: list[Stretch]
    interpolated: list[Stretch]
    stand_ins: dict[str, int]
    states: list[str]

    @property
    def constant(self) -> bool:
        """Whether all its good values are the same."""
        return self.minimum is not None and self.minimum == self.maximum

    @property
    def problems(self) -> list[str]:
        """What is wrong with it, in words; empty for a sound tag."""
        is_dead = self.minimum is None and not self.states
        found = ["no good value"] * is_dead
        if self.missing:
            reasons = ", ".join(f"{why} ({count:,})" for why, count in self.bad_values.items())
            found.append(f"{self.missing:,} bad: {reasons}")
        if self.constant:
            found.append(f"constant at {self.minimum:zg}")
        for code, count in self.stand_ins.items():
            found.append(f"{code} ({count:,}) may stand for a bad value: give --missing {code}")
        kinds = {"gap": self.gaps, "frozen": self.frozen, "interpolated": self.interpolated}
        for noun, listed in kinds.items():
            if listed and not is_dead:
                found.append(f"{noun} for {listed[0].rows:,} rows, {listed[0]}{_others(listed)}")
        return found


@dataclass(frozen=True)
class DataQuality:
    """The quality of a table.

    Attributes
    ----------
    rows : int
    start, end : pandas.Timestamp or None
        The first and last timestamps.
    interval : pandas.Timedelta or None
        The median step between rows.
    time_gaps : list of Stretch
        Neighbouring rows more than three intervals apart: the 20 widest, widest first.
    tags : list of TagQuality
    notes : list of str
        What the reader assumed.
    """

    rows: int
    start: pd.Timestamp | None
    end: pd.Timestamp | None
    interval: pd.Timedelta | None
    time_gaps: list[Stretch]
    tags: list[TagQuality]
    notes: list[str]

    @property
    def summary(self) -> str:
        """Its size and span, in words."""
        text = f"{counted(self.rows, 'row')}, {counted(len(self.tags), 'tag')}"
        if self.start is not None:
            text += f", from {self.start} to {self.end}"
        if self.interval is not None:
            text += f", a row every {spell_duration(self.interval / pd.Timedelta('1us'))}"
        return text

    @property
    def problems(self) -> list[str]:
        """What is wrong with the table as a whole, in words."""
        gaps = self.time_gaps
        return [f"No rows within {gaps[0]}{_others(gaps)}"] if gaps else []

    def to_dict(self) -> dict[str, Any]:
        """Return it all as JSON values: times in ISO 8601, the interval in seconds."""
        plain = asdict(self, dict_factory=lambda pairs: {k: _plain(v) for k, v in pairs})
        for entry, tag in zip(plain["tags"], self.tags, strict=True):
            entry["constant"] = tag.constant
        return plain


class QualityCheck:
    """Gathers data quality from consecutive chunks of one table, in bounded memory.

    Examples
    --------
    >>> check = QualityCheck()
    >>> check.update(pd.DataFrame({"flow": [1.0, 2.0, None]}))
    >>> check.update(pd.DataFrame({"flow": [None, None, 3.0]}))
    >>> print(check.result().tags[0].gaps[0])
    rows 2..4
    """

    def __init__(self) -> None:
        self._rows, self._info = 0, ReadingInfo()
        self._tags: defaultdict[str, _TagCheck] = defaultdict(_TagCheck)
        self._steps: Counter[int] = Counter()
        self._widest = np.empty((0, 4), np.int64)  # laid out as in `_Longest`
        self._times = np.full(_LEAD, NO_TIME)  # of the latest rows
        self._start, self._zone = NO_TIME, None

    def update(self, table: pd.DataFrame) -> None:
        """Take in the next rows."""
        table = as_pandas(table)
        info = reading_info(table)
        self._info.units |= info.units
        self._info.notes += [note for note in info.notes if note not in self._info.notes]
        if not len(table):
            return
        index, times = table.index, np.r_[self._times, np.full(len(table), NO_TIME)]
        if isinstance(index, pd.DatetimeIndex):
            times[_LEAD:], self._zone = index.as_unit("us").asi8, index.tz
            self._update_times(times[_LEAD - bool(self._rows) :])
        for name, column in table.items():
            reasons = info.bad_values.get(str(name), {})
            self._tags[str(name)].update(column, self._rows, times, reasons)
        self._rows, self._times = self._rows + len(table), times[-_LEAD:]

    def result(self) -> DataQuality:
        """Return the quality of the rows so far."""
        interval, gaps, zone, units = None, [], self._zone, self._info.units
        if steps := sorted(self._steps):
            running = np.cumsum([self._steps[step] for step in steps])
            usual = steps[int(np.searchsorted(running, running[-1] / 2))]
            wide = self._widest[self._widest[:, 3] - self._widest[:, 2] > TIME_GAP_STEPS * usual]
            interval, gaps = pd.Timedelta(usual, "us"), _as_stretches(wide, zone)
        tags = [tag.result(name, units.get(name, ""), zone) for name, tag in self._tags.items()]
        start, end = _time(self._start, zone), _time(self._times[-1], zone)
        return DataQuality(self._rows, start, end, interval, gaps, tags, list(self._info.notes))

    def _update_times(self, times: np.ndarray) -> None:
        """Count the steps; `times` begins with the previous chunk's last row, if there is one."""
        self._start = self._start if self._rows else times[0]
        steps, rows = np.diff(times), max(self._rows - 1, 0) + np.arange(len(times))
        coarse = np.where(steps < 1000, steps, steps.round(-3))
        self._steps.update(pd.Series(coarse[steps > 0]).value_counts().to_dict())
        pairs = np.r_[self._widest, np.c_[rows[:-1], rows[1:], times[:-1], times[1:]]]
        self._widest = pairs[_largest(pairs[:, 3] - pairs[:, 2])]


def check_quality(tables: pd.DataFrame | Iterable[pd.DataFrame]) -> DataQuality:
    """Sum up the quality of a table, given whole or as consecutive chunks.

    Examples
    --------
    >>> table = pd.DataFrame({"flow": [*range(30), *[7] * 20], "valve": 100.0})
    >>> [tag.problems for tag in check_quality(table).tags]
    [['frozen for 20 rows, rows 30..49'], ['constant at 100']]
    """
    check = QualityCheck()
    tables = as_pandas(tables)
    for table in [tables] if isinstance(tables, pd.DataFrame) else tables:
        check.update(table)
    return check.result()


def _others(stretches: list[Stretch]) -> str:
    """Say how many stretches there are besides the first."""
    more = "at least " if len(stretches) == LISTED else ""
    return f" (and {more}{len(stretches) - 1} more)" if len(stretches) > 1 else ""


class _Longest:
    """The longest stretches over which a condition holds, across chunks."""

    def __init__(self, lead: int) -> None:
        self._lead = lead  # rows before the first flag that belong to a stretch
        self._found = np.empty((0, 4), np.int64)  # first and last rows, and their times; in order

    def update(self, flags: np.ndarray, offset: int, times: np.ndarray) -> None:
        if not flags.any():
            return
        ends = stretches(flags) - [self._lead, 1]
        old, new = self._found, np.c_[ends + offset, times[ends + _LEAD]]
        if flags[0] and len(old) and old[-1, 1] == offset - 1:
            new[0, ::2], old = old[-1, ::2], old[:-1]
        found = np.r_[old, new]
        self._found = found[np.union1d(_largest(found[:, 1] - found[:, 0]), len(found) - 1)]

    def longest(self, min_rows: int, zone: Any) -> list[Stretch]:
        found = self._found[_largest(self._found[:, 1] - self._found[:, 0])]
        return [stretch for stretch in _as_stretches(found, zone) if stretch.rows >= min_rows]

    def unusual(self, n_rows: int, zone: Any) -> list[Stretch]:
        """Keep the stretches that are too long for a tag whose other rows are sound."""
        found, count = self.longest(0, zone), 0
        holds = [stretch.rows + 1 - self._lead for stretch in found] + [1]
        for n in range(1, min(len(found) + 1, LISTED)):
            if holds[n - 1] >= frozen_after(holds[n], n_rows - sum(holds[:n])):
                count = n
        return found[:count]


class _TagCheck:
    def __init__(self) -> None:
        self.rows, self.last, self.decimals = 0, np.full(_LEAD, np.nan), 0
        self.low = self.high = np.nan  # of all but the stand-ins
        self.reasons: Counter[str] = Counter()
        self.codes: Counter[float] = Counter()
        self.states: dict[str, None] = {}
        self.gaps, self.flats, self.lines = _Longest(lead=0), _Longest(lead=1), _Longest(lead=2)

    def update(
        self, column: pd.Series, offset: int, times: np.ndarray, reasons: dict[str, int]
    ) -> None:
        if column.dtype.kind in "biuf":
            values = np.r_[self.last, column.to_numpy(float, na_value=np.nan)]
            values[np.isinf(values)] = np.nan
            bad, self.last = np.isnan(values[_LEAD:]), values[-_LEAD:].copy()
            self._update_range(values[_LEAD:])
            self.flats.update(values[2:] == values[1:-1], offset, times)
            bends = np.diff(np.where(abs(values) < _HUGE, values, np.nan), 2)
            self.lines.update(abs(bends) <= self._rounding(values), offset, times)
        else:
            bad = column.isna().to_numpy()
            self.states |= dict.fromkeys(map(str, column.dropna().unique()))
        self.gaps.update(bad, offset, times)
        self.rows += len(bad)
        # A slice of a table still carries the whole table's counts, which no longer add up.
        missing = int(np.count_nonzero(bad))
        self.reasons.update(reasons if sum(reasons.values()) == missing else {"missing": missing})

    def _update_range(self, values: np.ndarray) -> None:
        if (is_huge := abs(values) >= _HUGE).any():
            self.codes.update(values[is_huge].tolist())
            values = values[~is_huge]
        low, high = np.fmin.reduce(values, initial=np.nan), np.fmax.reduce(values, initial=np.nan)
        for extreme in (low, high):
            if np.isclose(abs(extreme), STAND_INS, 1e-7).any():
                self.codes[float(extreme)] += int(np.count_nonzero(values == extreme))
                return self._update_range(values[values != extreme])
        self.low, self.high = np.fmin(self.low, low), np.fmax(self.high, high)
        return None

    def _rounding(self, values: np.ndarray) -> np.ndarray:
        """Return how far a straight line may bend for its last decimal, or for single precision."""
        some = values[abs(values) < _HUGE][:500]
        while self.decimals < 15 and not np.allclose(some.round(self.decimals), some, 1e-7, 0):
            self.decimals += 1
        return 1.5 * 10.0**-self.decimals + 2.4e-7 * abs(values[_LEAD:])

    def result(self, name: str, unit: str, zone: Any) -> TagQuality:
        seen = [float(x) for x in (self.low, self.high, *self.codes) if not np.isnan(x)]
        low, high, span = min(seen, default=None), max(seen, default=None), self.high - self.low
        far = [x for x in self.codes if not self.low - span <= x <= self.high + span]
        good = self.rows - self.reasons.total()
        flats = self.flats.longest(0, zone)
        lines = [  # a flat line is straight too
            line
            for line in self.lines.unusual(good, zone)
            if all(min(f.end, line.end) - max(f.start, line.start) < line.rows / 2 for f in flats)
        ]
        return TagQuality(
            name,
            unit,
            self.reasons.total(),
            dict(sorted((+self.reasons).items(), key=lambda item: (-item[1], item[0]))),
            low,
            high,
            self.gaps.longest(MIN_GAP_ROWS, zone),
            self.flats.unusual(good, zone),
            lines,
            {
                f"{code:.9g}" if abs(code) >= _HUGE else f"{code:g}": self.codes[code]
                for code in far
            },
            list(self.states),
        )


def _largest(sizes: np.ndarray) -> np.ndarray:
    """Return the positions of the `LISTED` largest; of equals, the earliest."""
    return np.argsort(-sizes, kind="stable")[:LISTED]


def _as_stretches(found: np.ndarray, zone: Any) -> list[Stretch]:
    return [Stretch(a, b, _time(c, zone), _time(d, zone)) for a, b, c, d in found.tolist()]


def _time(microseconds: int, zone: Any) -> pd.Timestamp | None:
    return None if microseconds == NO_TIME else pd.Timestamp(microseconds, unit="us", tz=zone)


def _plain(value: Any) -> Any:
    if isinstance(value, pd.Timedelta):
        return value.total_seconds()
    return value.isoformat() if isinstance(value, pd.Timestamp) else value
