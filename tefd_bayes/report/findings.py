"""Events in the setting of their run: numbered, weighed and put into words."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tefd_bayes._shared.names import NORMAL, UNKNOWN
from tefd_bayes._shared.rows import stretches
from tefd_bayes._shared.words import and_list, numbers, rounded
from tefd_bayes.io.info import counted
from tefd_bayes.monitor.results import Diagnosis, Event, SensorChange
from tefd_bayes.monitor.tables import period_of
from tefd_bayes.report.history import History
from tefd_bayes.report.words import PlantTime, times_limit

# False alarms stay near the limit and soon pass.
_SLIGHT_PEAK, _SLIGHT_ROWS = 1.5, 30
_SENSORS_WIDTH = 48


@dataclass(frozen=True, eq=False)
class DiagnosedRun:
    """A run with its diagnosis, and marks on the rows that served as the baseline."""

    name: str
    history: History
    diagnosis: Diagnosis
    known_good: np.ndarray
    units: dict[str, str]

    def __len__(self) -> int:
        return len(self.diagnosis.index)

    @property
    def excluded(self) -> np.ndarray:
        """Marks on the rows that were left out."""
        return self.history.excluded

    def periods(self, rows: np.ndarray) -> list[str]:
        """Return each unbroken stretch of some rows as FROM..TO."""
        return [period_of(self.diagnosis.index, start, stop - 1) for start, stop in stretches(rows)]

    @cached_property
    def clock(self) -> PlantTime:
        """Its rows' times, in words."""
        return PlantTime(self.diagnosis.index)


class SensorLine(NamedTuple):
    """One sensor's part in an event, as the cells of a table."""

    sensor: str
    change: str
    actual: str
    expected: str
    off: str
    unit: str
    moved: str


@dataclass(frozen=True, eq=False)
class Finding:
    """An event as a report tells it.

    Attributes
    ----------
    number : int
        Its number in the report, from 1.
    event : Event

    Examples
    --------
    >>> import pandas as pd, tefd_bayes as tb
    >>> flow = np.random.default_rng(0).normal(50, 1, 400) - 8 * (np.arange(400) >= 340)
    >>> finding = tb.report.build_report(pd.DataFrame({"flow": flow}), normal="0..299").ranked[0]
    >>> finding.began, finding.name, finding.sensors
    ('row 340', 'unknown fault', 'flow down')
    """

    number: int
    event: Event
    run: DiagnosedRun = field(repr=False)

    @cached_property
    def peak(self) -> float:
        """The plant's highest score meanwhile, in alarm limits; NaN for an instrument."""
        return np.nan if self.event.kind == "instrument" else float(self._scores.max())

    @property
    def is_slight(self) -> bool:
        """Whether it looks like a false alarm."""
        return self.peak < _SLIGHT_PEAK and len(self._scores) < _SLIGHT_ROWS

    @property
    def name(self) -> str:
        """The fault's name, or what there is to say without one."""
        if self.event.kind == "instrument":
            return "instrument fault"
        return "unknown fault" if self.event.fault == UNKNOWN else self.event.fault

    @property
    def began(self) -> str:
        """The most probable onset."""
        return self.run.clock.at(self.event.onset)

    @property
    def may_be_older(self) -> bool:
        """Whether the record shows nothing of the time just before the onset."""
        onset = self.event.onset
        return onset == 0 or bool(self.run.excluded[onset - 1]) or self.run.clock.gap_before(onset)

    @property
    def interval(self) -> str:
        """The bounds of the onset's 90% credible set."""
        event = self.event
        return self.run.clock.between(event.onset_low, event.onset_high, beside=event.onset)

    @property
    def lasted(self) -> str:
        """The time from the onset to the last flagged row, with + if it goes on."""
        return self._length + "+" * self.event.ongoing

    @property
    def sensors(self) -> str:
        """The sensors with the strongest evidence and what each did, as far as fits a line."""
        told = [f"{change.name} {_how(change)}" for change in self.event.leading]
        while len(told) > 1 and len(", ".join(told)) > _SENSORS_WIDTH:
            told.pop()
        return ", ".join(told)

    @property
    def label(self) -> str:
        """The fault's name or, without one, what the sensors did."""
        return self.sensors if self.event.fault == UNKNOWN and self.sensors else self.name

    @property
    def story(self) -> str:
        """What happened, in two or three sentences."""
        event = self.event
        course = "had not ended by the last row" if event.ongoing else f"lasted {self._length}"
        began = self.began + " or earlier," * self.may_be_older
        sentences = [f"It began at {began} and {course}."]
        if event.kind == "instrument":
            sentences.append("It looks like a failed instrument, not a change in the process.")
        elif event.fault != UNKNOWN:
            sentences.append(f"It matches the known fault “{event.fault}”.")
        if event.changes:
            told = and_list([*map(str, event.leading)])
            sentences.append(f"What changed{' most' * (len(event.changes) > 1)}: {told}.")
        return " ".join(sentences)

    @property
    def facts(self) -> dict[str, str]:
        """Its particulars, by heading."""
        event, clock = self.event, self.run.clock
        doubt = f"90%: {self.interval}"
        if event.onset_low == event.onset_high:
            doubt = f"{min(event.onset_pmf.max(), 0.99):.0%} sure"
        if self.may_be_older:
            doubt = "or earlier: there is no data just before"
        facts = {
            "Began": f"{self.began} ({doubt})",
            "Alarm": clock.at(event.alarm),
            "Ended": f"not yet, after {self._length}"
            if event.ongoing
            else f"{clock.at(event.end)}, after {self._length}",
        }
        if event.kind == "process":
            peak = f"the plant's score reached {times_limit(self.peak)} its limit"
            facts["Severity"] = f"{event.severity:.1f}; {peak}"
            if event.first_movers:
                tie = " (too close to put in order)" * (len(event.first_movers) > 1)
                facts["First to move"] = and_list(event.first_movers, most=6) + tie
        if np.isfinite(event.confidence) and event.kind == "process":
            facts["Fault"] = f"{event.fault} (confidence {event.confidence:.0%})"
        if event.rule:
            facts["Rule"] = event.rule
        if self.run.known_good[event.alarm]:
            facts["Note"] = "This lies in a period that was taken as normal."
        return facts

    def sensor_lines(self, most: int) -> list[SensorLine]:
        """Return the sensors with the strongest evidence."""
        return [
            SensorLine(
                change.name,
                _how(change),
                *_line(change),
                self.run.clock.between(change.onset_low, change.onset_high, self.event.onset),
            )
            for change in self.event.changes[:most]
        ]

    @property
    def _scores(self) -> np.ndarray:
        return np.nan_to_num(self.run.diagnosis.scores[self.event.alarm : self.event.end + 1])

    @property
    def _length(self) -> str:
        return self.run.clock.lasting(min(self.event.onset, self.event.alarm), self.event.end)


def summarise(
    runs: Sequence[DiagnosedRun], ranked: Sequence[Finding], backtest: str, normal_given: bool
) -> list[str]:
    """Return the plain summary: a headline, then a few short paragraphs."""
    judged = [~(run.known_good & normal_given | run.excluded) for run in runs]
    n_judged = sum(map(np.count_nonzero, judged))
    flagged = sum(
        np.count_nonzero((run.diagnosis.faults != NORMAL) & rows)
        for run, rows in zip(runs, judged, strict=True)
    )
    outside = " outside the normal period" * normal_given
    share = (
        f"{flagged / n_judged:.1%} of the rows{outside} were flagged. False alarms: {backtest}."
        if n_judged
        else "Every row was given as normal or left out, so none was judged afresh."
    )
    if not ranked:
        return ["No event was found.", share]
    clear = [finding for finding in ranked if not finding.is_slight]
    slight = len(ranked) - len(clear)
    if slight:
        share += " A slight event is brief and barely over the limit, as false alarms are."
    if not clear:
        return [f"No clear event was found, only {counted(slight, 'slight one')}.", share]
    headline = counted(len(clear), "clear event" if slight else "event")
    headline += f" and {counted(slight, 'slight one')}" if slight else ""
    headline += " was found." if len(ranked) == 1 else " were found."
    paragraphs = [headline, clear[0].story]
    if len(ranked) > 1:
        where = f", in {clear[0].run.name}" * (len(runs) > 1)
        paragraphs[1] = f"The most severe is event {clear[0].number}{where}. {clear[0].story}"
    if others := [found for found in clear[1:] if found.event.kind == "process"][:2]:
        told = [f"event {f.number} from {f.began} ({f.label})" for f in others]
        paragraphs.append(f"Next in severity: {and_list(told)}.")
    failed = {name: None for f in clear if f.event.kind == "instrument" for name in f.event.sensors}
    if failed and len(clear) > 1:
        paragraphs.append(f"Instruments that froze or stopped reporting: {and_list([*failed])}.")
    return [*paragraphs, share]


def _how(change: SensorChange) -> str:
    """Say what a sensor did. A new operating state has no value, and so no direction."""
    is_new_state = change.change in ("up", "down") and np.isnan(change.after)
    return "changed" if is_new_state else change.change


def _line(change: SensorChange) -> tuple[str, str, str, str]:
    """Return what it read, what it should have read, the difference, and the unit."""
    if change.change == "noisier":
        after, before = numbers(change.spread_after, change.spread_before)
        return f"±{after}", f"±{before}", "", change.unit
    if np.isnan(change.after) or change.change == "missing":
        return "", "", "", ""
    off = change.after - change.expected
    difference = "+" * (off > 0) + rounded(off) if change.is_off else ""
    return *numbers(change.after, change.expected), difference, change.unit
