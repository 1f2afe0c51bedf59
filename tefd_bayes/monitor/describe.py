"""From an event's record to its description: since when, and in which sensors."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tefd_bayes.changepoint.fit import fit_changepoint
from tefd_bayes.monitor.episode import (
    COUNT,
    EVIDENCE,
    LEVEL_SQUARES,
    LEVEL_SUM,
    ROWS_AFTER,
    Episode,
)
from tefd_bayes.monitor.history import Rows
from tefd_bayes.monitor.naming import Namer
from tefd_bayes.monitor.results import Event, SensorChange
from tefd_bayes.monitor.sensors import FROZEN, Sensors
from tefd_bayes.monitor.tables import NO_TIME

MAX_SENSORS = 10
CREDIBILITY = 0.9

_INVOLVED = 0.6  # the mean evidence of a sensor that takes part; 1 is the alarm limit
_SHORT_WINDOW = 4
_LEAST_BEFORE, _LEAST_AFTER = 48, 8
_LEAST_SAMPLES = 8


class _Onset(NamedTuple):
    rows: np.ndarray
    pmf: np.ndarray
    p_change: float

    def summary(self) -> tuple[int, int, int]:
        """Return the most probable row and the bounds of the credible set."""
        order = np.argsort(-self.pmf, kind="stable")
        credible = self.rows[order[: np.searchsorted(self.pmf[order].cumsum(), CREDIBILITY) + 1]]
        return int(credible[0]), int(credible.min()), int(credible.max())


@dataclass(frozen=True)
class Describer:
    """Describes the events of one monitor."""

    names: list[str]
    sensors: Sensors
    namer: Namer

    def event(self, episode: Episode, context: Rows, ongoing: bool, zone: Any) -> Event:
        """Return an event as far as it is known; `context` holds the rows around its alarm."""
        context = context.between(0, min(episode.alarm + ROWS_AFTER, episode.end + 1))
        if episode.kind == "instrument":
            onset = _Onset(np.array([episode.earliest]), np.ones(1), 1.0)
            involved = np.flatnonzero(episode.stuck)
            own_onsets = [onset] * len(involved)
        else:
            onset = _process_onset(episode, context)
            involved = _ranked_sensors(episode)
            own_onsets = [_sensor_onset(episode, context, j, onset) for j in involved]
        positions = dict(zip(("onset", "onset_low", "onset_high"), onset.summary(), strict=True))
        before = context.between(positions["onset_low"] - _LEAST_BEFORE, positions["onset_low"])
        changes = tuple(
            self._change(episode, sensor, before.levels[:, sensor], own)
            for sensor, own in zip(involved, own_onsets, strict=True)
        )
        moved = [c for c, own in zip(changes, own_onsets, strict=True) if own.p_change > 0.5]
        moved = moved or list(changes[:1])
        latest_first = min(change.onset_high for change in moved)
        times = {
            name: context.times[max(row - context.start, 0)]
            for name, row in {"alarm": episode.alarm, **positions}.items()
        } | {"end": episode.end_time}
        fault, confidence, rule = episode.ballot.verdict(self.namer)
        return Event(
            number=episode.number,
            alarm=episode.alarm,
            **positions,
            end=episode.end,
            ongoing=ongoing,
            fault=fault,
            confidence=confidence,
            rule=rule,
            kind=episode.kind,
            changes=changes,
            first_movers=tuple(c.name for c in moved if c.onset_low <= latest_first),
            onset_rows=onset.rows,
            onset_pmf=onset.pmf,
            times={name: pd.Timestamp(t, tz=zone) for name, t in times.items() if t != NO_TIME},
        )

    def _change(
        self, episode: Episode, sensor: int, before: np.ndarray, onset: _Onset
    ) -> SensorChange:
        before = before[np.isfinite(before)]
        # A run that starts in the event has no "before" but normal operation.
        level, spread = (before.mean(), before.std()) if len(before) >= _LEAST_SAMPLES else (0, 1)
        totals = episode.totals[:, sensor]
        count = totals[COUNT] or np.nan
        level_after = totals[LEVEL_SUM] / count
        spread_after = np.sqrt(max(totals[LEVEL_SQUARES] / count - level_after**2, 0))
        change: Any
        if episode.stuck[sensor]:
            change = "frozen" if episode.stuck[sensor] == FROZEN else "missing"
        elif count < _LEAST_SAMPLES or abs(level_after - level) >= abs(spread_after - spread):
            change = "up" if level_after > level else "down"
        else:
            change = "noisier" if spread_after > spread else "quieter"
        mean, unit = self.sensors.mean[sensor], self.sensors.spread[sensor]
        return SensorChange(
            self.names[sensor],
            float(_strength(episode)[sensor]),
            change,
            *(float(mean + unit * value) for value in (level, level_after)),
            *(float(unit * value) for value in (spread, spread_after)),
            *onset.summary(),
        )


def _strength(episode: Episode) -> np.ndarray:
    """Return each sensor's claim to be the culprit.

    A surprise in one sensor echoes in all that predict it, so its distance from its own usual
    range counts too.
    """
    evidence = episode.totals[EVIDENCE] / episode.n_flagged
    distance = np.sqrt(episode.totals[LEVEL_SQUARES] / np.maximum(episode.totals[COUNT], 1))
    return np.log1p(evidence) * np.sqrt(1 + distance**2)


def _ranked_sensors(episode: Episode) -> np.ndarray:
    evidence = episode.totals[EVIDENCE] / episode.n_flagged
    takes_part = evidence >= min(max(_INVOLVED, min(evidence.max() / 2, 1)), evidence.max())
    order = np.argsort(-_strength(episode), kind="stable")
    return order[takes_part[order]][:MAX_SENSORS]


def _process_onset(episode: Episode, context: Rows) -> _Onset:
    """Locate the change in the evidence that raised the alarm."""
    window, alarm = episode.window, episode.alarm
    first = max(alarm - 2 * window - _LEAST_AFTER, episode.earliest)
    start = max(first - _LEAST_BEFORE, episode.earliest)
    rows = context.between(start, alarm + max(window // 2, _LEAST_AFTER))
    if window > _SHORT_WINDOW:
        series = rows.residuals[:, episode.sensor]
    else:  # a sudden change may show in another sensor from one row to the next
        errors = np.nan_to_num(np.abs(rows.residuals))
        leaders = np.argsort(-errors[alarm - rows.start :].sum(axis=0))[:3]
        series = np.log1p(np.minimum(errors[:, [episode.sensor, *leaders]].max(axis=1), 8))
    return _locate(series, rows.start, max(first, rows.start), alarm)


def _sensor_onset(episode: Episode, context: Rows, sensor: int, event: _Onset) -> _Onset:
    """Locate the change in a sensor's own readings; where they show none, take the event's."""
    first = event.summary()[1]
    rows = context.between(max(first - _LEAST_BEFORE, episode.earliest), context.stop)
    levels = rows.levels[:, sensor]
    before = levels[: first - rows.start]
    before = before[np.isfinite(before)]
    if len(before) < _LEAST_SAMPLES:
        return event._replace(p_change=0.0)
    # The first departure matters here, however much larger the later swings are.
    departures = np.clip((levels - before.mean()) / max(before.std(), 1e-3), -6, 6)
    own = _locate(departures, rows.start, max(first - 2, rows.start), rows.stop - 1)
    return own if own.p_change > 0.5 else event._replace(p_change=0.0)


def _locate(series: np.ndarray, start: int, first: int, last: int) -> _Onset:
    """Return the posterior of an onset from row `first` to `last` of a series that begins at `start`."""
    rows = np.arange(first, last + 1)
    if np.isfinite(series[: last - start]).sum() < _LEAST_SAMPLES:  # too little came before
        pmf = 0.9 ** np.arange(len(rows))
        return _Onset(rows, pmf / pmf.sum(), 0.0)
    posterior = fit_changepoint(series)
    pmf = posterior.pmf[rows - start] + 1e-300
    return _Onset(rows, pmf / pmf.sum(), posterior.p_change * pmf.sum())
