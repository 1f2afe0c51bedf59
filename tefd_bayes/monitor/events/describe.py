"""From an event's record to its description: when it began, which sensors changed, and how."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tefd_bayes._shared.rows import NO_TIME
from tefd_bayes.monitor.alarm.statistics import SOURCES, Alarm
from tefd_bayes.monitor.events.episode import (
    DEVIATION_SQUARE,
    EXPECTED,
    LEVEL,
    LEVEL_SQUARE,
    ROWS_AFTER,
    Episode,
)
from tefd_bayes.monitor.events.history import Rows, mean_of
from tefd_bayes.monitor.events.onset import Onset, locate
from tefd_bayes.monitor.events.ranking import rank_sensors
from tefd_bayes.monitor.normal.model import NormalModel
from tefd_bayes.monitor.normal.residuals import DEVIATION
from tefd_bayes.monitor.normal.signals import FROZEN
from tefd_bayes.monitor.results import Event, SensorChange, is_off

_ROWS_TO_COMPARE, _LEAST_ROWS = 48, 8
_SEEN = 3.0  # the log odds from which a sensor has an onset of its own
_CLEAR = 3.0  # a sensor's evidence
_WIDE_LIMIT = 20  # a deviation's limit, in standard deviations
_WITNESSES, _FIRST_ROWS = 3, 3


@dataclass(frozen=True)
class Describer:
    """Describes the events of one monitor, whose rows are `interval` nanoseconds apart."""

    names: list[str]
    units: dict[str, str]
    model: NormalModel
    alarm: Alarm
    interval: int | None

    def event(
        self,
        episode: Episode,
        context: Rows,
        verdict: tuple[str, float, str],
        ongoing: bool,
        zone: Any,
    ) -> Event:
        """Return an event as far as it is known; `context` holds the rows around its alarm."""
        context = context.between(0, min(episode.alarm + ROWS_AFTER, episode.end + 1))
        if is_instrument := episode.kind == "instrument":
            onset, witness = Onset.certain(episode.earliest), -1
            strengths = dict.fromkeys(np.flatnonzero(episode.sums.stuck).tolist(), 0.0)
        else:
            onset, witness = self._onset(episode, context)
            parts = _before(context, onset), context.between(onset.summary()[0], context.stop)
            strengths = rank_sensors(episode, *parts, self._usual_deviations, witness)
        (best, low, high), before = onset.summary(), _before(context, onset)
        onsets = {
            j: onset if is_instrument or j == witness else self._own_onset(context, j, onset)
            for j in strengths
        }
        changes = tuple(self._changes(episode, before, strengths, onsets))
        moved = [
            one
            for one, j in zip(changes, onsets, strict=True)
            if j == witness or onsets[j] is not onset
        ]
        surely_begun = min((change.onset_high for change in moved or changes), default=high)

        rows = {"alarm": episode.alarm, "onset": best, "onset_low": low, "onset_high": high}
        stamps = {name: context.times[max(row - context.start, 0)] for name, row in rows.items()}
        stamps["end"] = episode.end_time
        times = {name: pd.Timestamp(t, tz=zone) for name, t in stamps.items() if t != NO_TIME}
        duration = None
        if {"onset", "end"} <= times.keys():
            duration = times["end"] - times["onset"] + pd.Timedelta(self.interval or 0)
        return Event(
            episode.number,
            episode.alarm,
            *(best, low, high),
            episode.end,
            ongoing,
            *verdict,
            kind=episode.kind,
            severity=_severity(episode, changes),
            duration=duration,
            changes=changes,
            first_movers=tuple(c.name for c in moved or changes if c.onset <= surely_begun),
            onset_rows=onset.rows,
            onset_pmf=onset.pmf,
            times=times,
        )

    @cached_property
    def _usual_deviations(self) -> np.ndarray:
        """Each sensor's noise, or more where its limit shows that it strays much further."""
        width = len(self.names)
        weights = self.alarm.weights[SOURCES == DEVIATION][0, :width]
        return self.model.regression.noise[:width] / np.minimum(_WIDE_LIMIT * weights, 1)

    @cached_property
    def _responses(self) -> np.ndarray:
        return self.model.dynamics.step_responses()

    def _onset(self, episode: Episode, context: Rows) -> tuple[Onset, int]:
        """Return the event's onset, and the sensor that shows it best of those that raised it."""
        alarm, start = episode.alarm, max(episode.earliest, context.start)
        rows = context.between(start, context.stop)
        onsets = {
            j: locate(rows.innovations[:, j], self._responses[:, j], start, start, alarm, alarm)
            for j in _first_surprised(episode, context)
        }
        witness = max(onsets, key=lambda j: onsets[j].log_odds)
        return onsets[witness], witness

    def _own_onset(self, context: Rows, sensor: int, event: Onset) -> Onset:
        """Return when a sensor followed; where its rows show no change, take the event's onset."""
        first = event.summary()[1]
        rows = context.between(first - _ROWS_TO_COMPARE, context.stop)
        series, response = rows.innovations[:, sensor], self._responses[:, sensor]
        own = locate(series, response, rows.start, first, rows.stop, first)
        return own if own.log_odds > _SEEN else event

    def _changes(
        self, episode: Episode, before: Rows, strengths: dict[int, float], onsets: dict[int, Onset]
    ) -> list[SensorChange]:
        means, signals, width = episode.means, self.model.signals, len(self.names)
        is_known = np.isfinite(before.levels).sum(axis=0) >= _LEAST_ROWS
        old = np.where(is_known, mean_of(before.levels), 0)
        old_spread = np.where(is_known, np.sqrt(mean_of((before.levels - old) ** 2)), 1)
        new_spread = np.sqrt(np.maximum(means[LEVEL_SQUARE] - means[LEVEL] ** 2, 0))
        shift = means[LEVEL] - means[EXPECTED]
        scatter = np.sqrt(np.maximum(means[DEVIATION_SQUARE] - shift**2, 0))
        noise = self.model.regression.noise[:width]
        levels = np.zeros((3, len(signals.mean)))
        levels[:, :width] = old, means[LEVEL], means[EXPECTED]
        readings, bands, changes = signals.in_units(levels), self.model.bands(), []
        for j, strength in strengths.items():
            # Where the other sensors foresaw its move, its own past is what to compare with.
            move = means[LEVEL, j] - old[j]
            if is_off(shift[j], move, 2 * noise[j]) or not is_known[j]:
                move = shift[j]
            change: Any = "up" if move > 0 else "down"
            if episode.sums.stuck[j]:
                change = "frozen" if episode.sums.stuck[j] == FROZEN else "missing"
            elif episode.n_flagged >= _LEAST_ROWS and scatter[j] - noise[j] > 1.5 * abs(move):
                change = "noisier"
            before_j, after, expected = readings[:, j].tolist()
            unit = float(signals.spread[j])
            if not unit and move:  # of a constant, only the direction of the change is known
                after = np.nan
            changes.append(
                SensorChange(
                    self.names[j],
                    strength,
                    change,
                    before_j,
                    after,
                    unit * float(old_spread[j]),
                    unit * float(new_spread[j]),
                    *onsets[j].summary(),
                    expected=expected,
                    band=float(bands[j]),
                    unit=self.units.get(self.names[j], "") + " a row" * bool(signals.direction[j]),
                )
            )
        return changes


def _first_surprised(episode: Episode, context: Rows) -> list[int]:
    """Return the sensors whose innovations were largest at the alarm, and just before it."""
    alarm, usual = episode.alarm, episode.sums.background[1]
    first = context.between(alarm - _FIRST_ROWS + 1, alarm + _FIRST_ROWS)
    recent = context.between(alarm - _ROWS_TO_COMPARE, alarm + 1)
    at_once, slowly = (mean_of((part.innovations - usual) ** 2) for part in (first, recent))
    return [*np.argsort(-at_once)[: _WITNESSES - 1].tolist(), int(slowly.argmax())]


def _before(context: Rows, onset: Onset) -> Rows:
    low = onset.summary()[1]
    return context.between(low - _ROWS_TO_COMPARE, low)


def _severity(episode: Episode, changes: tuple[SensorChange, ...]) -> float:
    # A tag that hardly ever moves can pass its limit a thousand times over, and mean little.
    distance = np.log2(1 + episode.load / episode.n_flagged)
    breadth = max(sum(change.evidence > _CLEAR for change in changes), 1)
    return float(np.log10(1 + distance * episode.n_flagged * breadth))
