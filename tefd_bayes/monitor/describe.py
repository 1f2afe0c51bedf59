"""From an event's record to its description: which sensors changed, and how."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tefd_bayes._shared.rows import NO_TIME
from tefd_bayes.monitor.alarm import Alarm
from tefd_bayes.monitor.baseline import Baseline
from tefd_bayes.monitor.episode import ROWS_AFTER, Episode
from tefd_bayes.monitor.history import Rows
from tefd_bayes.monitor.naming import Namer
from tefd_bayes.monitor.onset import (
    LEAST_SAMPLES,
    ROWS_TO_COMPARE,
    Onset,
    event_onset,
    sensor_onset,
)
from tefd_bayes.monitor.results import Event, SensorChange
from tefd_bayes.monitor.sensors import FROZEN

MAX_SENSORS = 10

_INVOLVED = 0.6  # the least mean evidence of a sensor that takes part; 1 is the alarm limit
_LEAST_STRENGTH, _UNSEEN_STRENGTH = 0.2, 0.5  # as shares of the strongest sensor's


@dataclass(frozen=True)
class Describer:
    """Describes the events of one monitor."""

    names: list[str]
    baseline: Baseline
    namer: Namer

    def event(self, episode: Episode, context: Rows, ongoing: bool, zone: Any) -> Event:
        """Return an event as far as it is known; `context` holds the rows around its alarm."""
        context = context.between(0, min(episode.alarm + ROWS_AFTER, episode.end + 1))
        onset = event_onset(episode, context)
        best, low, high = onset.summary()
        before = _level_and_spread(context.between(low - ROWS_TO_COMPARE, low).levels)
        evidence, strength = _claims(episode, context, before[0], self.baseline.alarm)
        involved = _involved(episode, evidence, strength)
        onsets = {sensor: sensor_onset(episode, context, sensor, onset) for sensor in involved}
        # A weak claim with no change in the sensor's own readings is an echo of another's.
        enough = _UNSEEN_STRENGTH * strength[involved[0]]
        onsets = {j: own for j, own in onsets.items() if own.is_seen or strength[j] >= enough}
        changes = tuple(
            self._change(episode, sensor, strength[sensor], before[:, sensor], own)
            for sensor, own in onsets.items()
        )
        moved = [
            change for change, own in zip(changes, onsets.values(), strict=True) if own.is_seen
        ]
        moved = moved or [changes[0]]
        surely_begun = min(change.onset_high for change in moved)

        rows = {"alarm": episode.alarm, "onset": best, "onset_low": low, "onset_high": high}
        times = {name: context.times[max(row - context.start, 0)] for name, row in rows.items()}
        times["end"] = episode.end_time
        fault, confidence, rule = episode.ballot.verdict(self.namer)
        return Event(
            number=episode.number,
            **rows,
            end=episode.end,
            ongoing=ongoing,
            fault=fault,
            confidence=confidence,
            rule=rule,
            kind=episode.kind,
            changes=changes,
            first_movers=tuple(one.name for one in moved if one.onset_low <= surely_begun),
            onset_rows=onset.rows,
            onset_pmf=onset.pmf,
            times={name: pd.Timestamp(t, tz=zone) for name, t in times.items() if t != NO_TIME},
        )

    def _change(
        self, episode: Episode, sensor: int, strength: float, before: np.ndarray, onset: Onset
    ) -> SensorChange:
        (level, spread), (new_level, new_spread) = before, episode.level_and_spread[:, sensor]
        change: Any
        if episode.stuck[sensor]:
            change = "frozen" if episode.stuck[sensor] == FROZEN else "missing"
        elif episode.n_flagged >= LEAST_SAMPLES and abs(new_spread - spread) > abs(
            new_level - level
        ):
            change = "noisier" if new_spread > spread else "quieter"
        else:
            change = "up" if new_level > level else "down"
        mean, unit = self.baseline.sensors.mean[sensor], self.baseline.sensors.spread[sensor]
        return SensorChange(
            self.names[sensor],
            float(strength),
            change,
            float(mean + unit * level),
            float(mean + unit * new_level),
            float(unit * spread),
            float(unit * new_spread),
            *onset.summary(),
        )


def _level_and_spread(levels: np.ndarray) -> np.ndarray:
    """Return each sensor's mean and spread; those of normal operation where rows are too few."""
    count = np.isfinite(levels).sum(axis=0)
    mean = np.nansum(levels, axis=0) / np.maximum(count, 1)
    spread = np.sqrt(np.nansum((levels - mean) ** 2, axis=0) / np.maximum(count, 1))
    return np.where(count >= LEAST_SAMPLES, [mean, spread], [[0], [1]])


def _claims(
    episode: Episode, context: Rows, before: np.ndarray, alarm: Alarm
) -> tuple[np.ndarray, np.ndarray]:
    """Return each sensor's evidence, and the strength of its claim to attention.

    A surprise in one sensor echoes in all that it helps to predict, so the distance that it moved
    counts too: early on, since an upset spreads, and over the whole event.
    """
    moves = context.between(episode.alarm, context.stop).levels - before
    early = np.nansum(moves**2, axis=0) / len(moves)
    level, spread = episode.level_and_spread
    overall = np.nan_to_num((level - before) ** 2 + spread**2)
    # A sensor that has run into its stop is no longer scored, but its move counts all the same.
    evidence = np.maximum(episode.mean_evidence, np.sqrt(overall) * alarm.cell_weights[1])
    return evidence, np.log1p(evidence) * ((1 + early) * (1 + overall)) ** 0.25


def _involved(episode: Episode, evidence: np.ndarray, strength: np.ndarray) -> list[int]:
    if episode.kind == "instrument":
        return np.flatnonzero(episode.stuck).tolist()
    claims = strength * (evidence >= min(_INVOLVED, evidence.max()))
    order = np.argsort(-claims, kind="stable")[:MAX_SENSORS]
    return order[claims[order] >= _LEAST_STRENGTH * claims.max()].tolist()
