"""Data quality, tag by tag: bad values, gaps, frozen and interpolated stretches, constants."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from tefd_bayes._shared.checks import as_pandas
from tefd_bayes._shared.rows import frozen_after, stretches
from tefd_bayes.io.info import ReadingInfo, counted, reading_info
from tefd_bayes.io.times import spell_duration

MIN_GAP_ROWS = 3
STAND_INS = [999, 999.25, 999.9, 999.99, 9999, 9999.9, 9999.99, 99999, 999999, 32767, 32768, 65535]
_HUGE = 1e30  # 1e38 and the largest float32 are stand-ins too
TIME_GAP_STEPS = 3
LISTED = 20  # stretches kept of each kind, so that memory does not grow with the file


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
    """Gathers data quality from consecutive chunks of one table, keeping only their times.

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
        self._indexes: list[pd.DatetimeIndex] = []

    def update(self, table: pd.DataFrame) -> None:
        """Take in the next rows."""
        table = as_pandas(table)
        info = reading_info(table)
        self._info.units |= info.units
        self._info.notes = list(dict.fromkeys(self._info.notes + info.notes))
        if len(table):
            for name, column in table.items():
                self._tags[str(name)].update(column, self._rows, info.bad_values.get(str(name), {}))
            self._indexes += [table.index] * isinstance(table.index, pd.DatetimeIndex)
            self._rows += len(table)

    def result(self) -> DataQuality:
        """Return the quality of the rows so far."""
        times = self._indexes[0].append(self._indexes[1:]) if self._indexes else None

        def stretch(start: int, end: int) -> Stretch:
            return Stretch(start, end, *([] if times is None else times[[start, end]]))

        interval, gaps, units = None, [], self._info.units
        if times is not None and ((steps := np.diff(times.as_unit("us").asi8)) > 0).any():
            usual = np.quantile(steps[steps > 0], 0.5, method="lower")
            interval = pd.Timedelta(usual if usual < 1000 else usual.round(-3), "us")
            widest = _largest(steps).tolist()
            gaps = [stretch(row, row + 1) for row in widest if steps[row] > TIME_GAP_STEPS * usual]
        tags = [tag.result(name, units.get(name, ""), stretch) for name, tag in self._tags.items()]
        start, end = (None, None) if times is None else times[[0, -1]]
        return DataQuality(self._rows, start, end, interval, gaps, tags, self._info.notes)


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
        self._found = np.empty((0, 2), int)  # the first and last row of each, in order

    def update(self, flags: np.ndarray, offset: int) -> None:
        if flags.any():
            old, new = self._found, stretches(flags) + offset - [self._lead, 1]
            if flags[0] and len(old) and old[-1, 1] == offset - 1:
                new[0, 0], old = old[-1, 0], old[:-1]
            found = np.r_[old, new]
            self._found = found[np.union1d(_largest(found[:, 1] - found[:, 0]), len(found) - 1)]

    def longest(self) -> list[list[int]]:
        return self._found[_largest(self._found[:, 1] - self._found[:, 0])].tolist()

    def unusual(self, n_rows: int) -> list[list[int]]:
        """Keep the stretches that are too long for a tag whose other rows are sound."""
        found, count = self.longest(), 0
        holds = [end - start + 2 - self._lead for start, end in found] + [1]
        for n in range(1, min(len(found) + 1, LISTED)):
            if holds[n - 1] >= frozen_after(holds[n], n_rows - sum(holds[:n])):
                count = n
        return found[:count]


class _TagCheck:
    def __init__(self) -> None:
        self.rows, self.decimals = 0, 0
        self.last = np.full(2, np.nan)  # two values show whether the next continues a line
        self.low = self.high = np.nan  # of all but the stand-ins
        self.reasons: Counter[str] = Counter()
        self.codes: Counter[float] = Counter()
        self.states: dict[str, None] = {}
        self.gaps, self.flats, self.lines = _Longest(lead=0), _Longest(lead=1), _Longest(lead=2)

    def update(self, column: pd.Series, offset: int, reasons: dict[str, int]) -> None:
        if column.dtype.kind in "biuf":
            values = np.concatenate([self.last, column.to_numpy(float, na_value=np.nan)])
            is_huge = abs(values) >= _HUGE
            if has_huge := is_huge.any():
                values[np.isinf(values)] = np.nan
                self.codes.update(values[2:][abs(values[2:]) >= _HUGE].tolist())
            bad, self.last = np.isnan(values[2:]), values[-2:].copy()
            self.flats.update(values[2:] == values[1:-1], offset)
            if has_huge:
                values[is_huge] = np.nan
            self._update_range(values[2:])
            self.lines.update(abs(np.diff(values, 2)) <= self._rounding(values[2:]), offset)
        else:
            bad = column.isna().to_numpy()
            self.states |= dict.fromkeys(map(str, column.dropna().unique()))
        self.gaps.update(bad, offset)
        self.rows += len(bad)
        # A slice of a table still carries the whole table's counts, which no longer add up.
        missing = int(np.count_nonzero(bad))
        self.reasons.update(reasons if sum(reasons.values()) == missing else {"missing": missing})

    def _update_range(self, values: np.ndarray) -> None:
        low, high = np.fmin.reduce(values, initial=np.nan), np.fmax.reduce(values, initial=np.nan)
        for extreme in (low, high):
            if any(math.isclose(abs(extreme), code, rel_tol=1e-7) for code in STAND_INS):
                self.codes[float(extreme)] += int(np.count_nonzero(values == extreme))
                return self._update_range(values[values != extreme])
        self.low, self.high = np.fmin(self.low, low), np.fmax(self.high, high)
        return None

    def _rounding(self, values: np.ndarray) -> np.ndarray:
        """Return how far a straight line may bend for its last decimal, or for single precision."""
        some = values[~np.isnan(values)][:500]
        while (
            self.decimals < 15 and (abs(some.round(self.decimals) - some) > 1e-7 * abs(some)).any()
        ):
            self.decimals += 1
        return 1.5 * 10.0**-self.decimals + 2.4e-7 * abs(values)

    def result(self, name: str, unit: str, stretch: Callable[[int, int], Stretch]) -> TagQuality:
        seen = [float(x) for x in (self.low, self.high, *self.codes) if not np.isnan(x)]
        missing, span = self.reasons.total(), self.high - self.low
        far = [x for x in self.codes if not self.low - span <= x <= self.high + span]
        codes = {f"{x:.9g}" if abs(x) >= _HUGE else f"{x:g}": self.codes[x] for x in far}
        reasons = dict(sorted((+self.reasons).items(), key=lambda item: (-item[1], item[0])))
        gaps = [stretch(a, b) for a, b in self.gaps.longest() if b - a + 1 >= MIN_GAP_ROWS]
        frozen = [stretch(a, b) for a, b in self.flats.unusual(self.rows - missing)]
        lines = [  # a flat line is straight too
            stretch(a, b)
            for a, b in self.lines.unusual(self.rows - missing)
            if all(min(b, d) - max(a, c) < (b - a + 1) / 2 for c, d in self.flats.longest())
        ]
        low, high, states = min(seen, default=None), max(seen, default=None), list(self.states)
        return TagQuality(
            name, unit, missing, reasons, low, high, gaps, frozen, lines, codes, states
        )


def _largest(sizes: np.ndarray) -> np.ndarray:
    """Return the positions of the `LISTED` largest; of equals, the earliest."""
    return np.argsort(-sizes, kind="stable")[:LISTED]


def _plain(value: Any) -> Any:
    if isinstance(value, pd.Timedelta):
        return value.total_seconds()
    return value.isoformat() if isinstance(value, pd.Timestamp) else value
