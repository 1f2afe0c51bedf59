"""Data quality, tag by tag: bad values, gaps, frozen stretches and constants."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from tefd_bayes._shared.rows import stretches
from tefd_bayes.io.info import counted, reading_info
from tefd_bayes.io.times import spell_duration

MIN_GAP_ROWS = 3
MIN_FROZEN_ROWS = 12
FROZEN_ODDS = 1e-6  # how unlikely a stretch must be, given how often its tag repeats a value
MIN_CHANGES = 5  # a tag must be seen to move before it can be said to freeze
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
    gaps : list of Stretch
        Three or more missing rows on end: the 20 longest, longest first.
    frozen : list of Stretch
        Stretches of one value that are too long to be chance: the 20 longest, longest first.
    """

    name: str
    unit: str
    missing: int
    bad_values: dict[str, int]
    minimum: float | None
    maximum: float | None
    gaps: list[Stretch]
    frozen: list[Stretch]

    @property
    def constant(self) -> bool:
        """Whether all its good values are the same."""
        return self.minimum is not None and self.minimum == self.maximum

    @property
    def problems(self) -> list[str]:
        """What is wrong with it, in words; empty for a sound tag."""
        found = []
        if self.minimum is None:
            found.append("no good value")
        if self.missing:
            reasons = ", ".join(f"{why} ({count:,})" for why, count in self.bad_values.items())
            found.append(f"{self.missing:,} bad: {reasons}")
        if self.constant:
            found.append(f"constant at {self.minimum:zg}")
        for noun, listed in [("gap", self.gaps), ("frozen", self.frozen)]:
            if listed and self.minimum is not None:
                longest = listed[0]
                found.append(f"{noun} for {longest.rows:,} rows, {longest}{_others(listed)}")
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
        self._rows = 0
        self._tags: dict[str, _TagCheck] = {}
        self._units: dict[str, str] = {}
        self._notes: dict[str, None] = {}
        self._steps: Counter[pd.Timedelta] = Counter()
        self._widest: list[Stretch] = []
        self._start: pd.Timestamp | None = None
        self._last: pd.DatetimeIndex | None = None  # the latest row's time

    def update(self, table: pd.DataFrame) -> None:
        """Take in the next rows."""
        info = reading_info(table)
        self._units.update(info.units)
        self._notes.update(dict.fromkeys(info.notes))
        if not len(table):
            return
        times = table.index if isinstance(table.index, pd.DatetimeIndex) else None
        if times is not None:
            times = times if self._last is None else self._last.append(times)
            self._update_times(times)
        columns = table.to_numpy(dtype=float).T
        for name, values in zip(map(str, table.columns), columns, strict=True):
            tag = self._tags.setdefault(name, _TagCheck())
            tag.update(values, self._rows, times, info.bad_values.get(name, {}))
        self._rows += len(table)

    def result(self) -> DataQuality:
        """Return the quality of the rows so far."""
        interval, gaps = None, []
        if steps := sorted(self._steps):
            running = np.cumsum([self._steps[step] for step in steps])
            interval = steps[int(np.searchsorted(running, running[-1] / 2))]
            gaps = [gap for gap in self._widest if _span(gap) > TIME_GAP_STEPS * interval]
        tags = [tag.result(name, self._units.get(name, "")) for name, tag in self._tags.items()]
        end = None if self._last is None else self._last[0]
        return DataQuality(self._rows, self._start, end, interval, gaps, tags, list(self._notes))

    def _update_times(self, times: pd.DatetimeIndex) -> None:
        """Count the steps; `times` begins with the previous chunk's last row, if there is one."""
        first_row = max(self._rows - 1, 0)
        steps = np.diff(times.to_numpy(f"datetime64[{times.unit}]"))
        forward = pd.TimedeltaIndex(steps[steps > np.timedelta64(0, "s")])
        coarse = forward.round("ms").where(forward >= pd.Timedelta("1ms"), forward)
        self._steps.update(coarse.value_counts().to_dict())
        for row in _largest(steps.view("i8")):
            gap = Stretch(first_row + row, first_row + row + 1, times[row], times[row + 1])
            self._widest.append(gap)
        self._widest = sorted(self._widest, key=lambda gap: -_span(gap))[:LISTED]
        self._start = times[0] if self._start is None else self._start
        self._last = times[-1:]


def check_quality(tables: pd.DataFrame | Iterable[pd.DataFrame]) -> DataQuality:
    """Sum up the quality of a table, given whole or as consecutive chunks.

    Examples
    --------
    >>> table = pd.DataFrame({"flow": [*range(30), *[7] * 20], "valve": 100.0})
    >>> [tag.problems for tag in check_quality(table).tags]
    [['frozen for 20 rows, rows 30..49'], ['constant at 100']]
    """
    check = QualityCheck()
    for table in [tables] if isinstance(tables, pd.DataFrame) else tables:
        check.update(table)
    return check.result()


def _others(stretches: list[Stretch]) -> str:
    """Say how many stretches there are besides the first."""
    more = "at least " if len(stretches) == LISTED else ""
    return f" (and {more}{len(stretches) - 1} more)" if len(stretches) > 1 else ""


class _Longest:
    """The longest stretches over which a condition holds, across chunks."""

    def __init__(self, min_rows: int, lead: int) -> None:
        self.min_rows = min_rows
        self.lead = lead  # rows before the first flag that belong to a stretch
        self.closed: list[Stretch] = []
        self.open: Stretch | None = None

    def update(self, flags: np.ndarray, offset: int, times: pd.DatetimeIndex | None) -> None:
        if self.open is None and not flags.any():
            return
        edges = stretches(flags).ravel() + offset
        starts, ends = edges[::2] - self.lead, edges[1::2] - 1
        earlier, self.open = self.open, None
        if earlier and flags[0]:
            starts[0] = earlier.start
        elif earlier:
            self.closed.append(earlier)

        def stretch(which: int) -> Stretch:
            start, end = int(starts[which]), int(ends[which])
            if times is None:
                return Stretch(start, end)
            first_row = max(offset - 1, 0)
            began = (
                earlier.start_time if earlier and start < first_row else times[start - first_row]
            )
            return Stretch(start, end, began, times[end - first_row])

        lengths = ends - starts + 1
        if flags[-1]:
            self.open, lengths = stretch(-1), lengths[:-1]
        self.closed += [stretch(i) for i in _largest(lengths) if lengths[i] >= self.min_rows]
        self.closed = self._best(self.closed)

    def result(self) -> list[Stretch]:
        return self._best([*self.closed, self.open] if self.open else self.closed)

    def _best(self, stretches: list[Stretch]) -> list[Stretch]:
        long = [stretch for stretch in stretches if stretch.rows >= self.min_rows]
        return sorted(long, key=lambda stretch: (-stretch.rows, stretch.start))[:LISTED]


class _TagCheck:
    def __init__(self) -> None:
        self.good = self.missing = self.repeats = 0
        self.last = self.minimum = self.maximum = np.nan
        self.reasons: Counter[str] = Counter()
        self.gaps = _Longest(MIN_GAP_ROWS, lead=0)
        self.flats = _Longest(MIN_FROZEN_ROWS, lead=1)

    def update(
        self,
        values: np.ndarray,
        offset: int,
        times: pd.DatetimeIndex | None,
        reasons: dict[str, int],
    ) -> None:
        bad = ~np.isfinite(values)
        missing = int(np.count_nonzero(bad))
        if missing:
            values = np.where(bad, np.nan, values)
        # A slice of a table still carries the whole table's counts, which no longer add up.
        self.reasons.update(reasons if sum(reasons.values()) == missing else {"missing": missing})
        same = np.concatenate([[values[0] == self.last], values[1:] == values[:-1]])
        self.gaps.update(bad, offset, times)
        self.flats.update(same, offset, times)
        self.good += len(values) - missing
        self.missing += missing
        self.repeats += int(np.count_nonzero(same))
        self.minimum = np.fmin.reduce(values, initial=self.minimum)
        self.maximum = np.fmax.reduce(values, initial=self.maximum)
        self.last = values[-1]

    def result(self, name: str, unit: str) -> TagQuality:
        low, high = (float(self.minimum), float(self.maximum)) if self.good else (None, None)
        reasons = dict(sorted((+self.reasons).items(), key=lambda item: (-item[1], item[0])))
        frozen = [] if low == high else self._frozen()
        return TagQuality(name, unit, self.missing, reasons, low, high, self.gaps.result(), frozen)

    def _frozen(self) -> list[Stretch]:
        """Keep the flat stretches that the tag's habit of repeating values cannot explain.

        Each is judged against the rows outside itself and the longer ones, so that a coarse
        gauge, a slow analyser or a set point is not called frozen for behaving as it always does.
        """
        flats = self.flats.result()
        good, repeats, frozen = self.good, self.repeats, 0
        for place, flat in enumerate(flats, 1):
            good, repeats = good - flat.rows, repeats - (flat.rows - 1)
            chance = (repeats + 1) / (good + 2)
            odds = (good - repeats + place) * chance ** (flat.rows - 1)
            if good - repeats >= MIN_CHANGES and odds < FROZEN_ODDS:
                frozen = place
        if frozen == LISTED:  # so many are a habit, as with a historian's deadband
            return [flat for flat in flats if flat.rows > 3 * flats[-1].rows]
        return flats[:frozen]


def _largest(sizes: np.ndarray) -> list[int]:
    """Return the positions of the `LISTED` largest; of equals, the earliest."""
    return np.argsort(-sizes, kind="stable")[:LISTED].tolist()


def _span(stretch: Stretch) -> pd.Timedelta:
    assert stretch.start_time is not None and stretch.end_time is not None
    return stretch.end_time - stretch.start_time


def _plain(value: Any) -> Any:
    if isinstance(value, pd.Timedelta):
        return value.total_seconds()
    return value.isoformat() if isinstance(value, pd.Timestamp) else value
