"""When an event began, and when each of its sensors moved."""

from typing import NamedTuple

import numpy as np

from tefd_bayes._shared.credible import credible_set
from tefd_bayes.changepoint.fit import fit_changepoint
from tefd_bayes.monitor.episode import Episode
from tefd_bayes.monitor.history import Rows

CREDIBILITY = 0.9
ROWS_TO_COMPARE, LEAST_SAMPLES = 48, 8

_SHORT_WINDOW = 4
_LEAST_AFTER = 8
_LARGEST_DEPARTURE = 6  # the first departure matters here, however large the later swings are
_LEAST_SPREAD = 0.5  # of normal; a slow sensor's last few rows understate its range


class Onset(NamedTuple):
    """Candidate rows, the probability of each, and whether the series changes there at all."""

    rows: np.ndarray
    pmf: np.ndarray
    is_seen: bool

    def summary(self) -> tuple[int, int, int]:
        """Return the most probable row and the bounds of the credible set."""
        credible = self.rows[credible_set(self.pmf, CREDIBILITY)]
        return int(self.rows[self.pmf.argmax()]), int(credible[0]), int(credible[-1])


def event_onset(episode: Episode, context: Rows) -> Onset:
    """Locate the change in the evidence that raised the alarm."""
    if episode.kind == "instrument":
        return _certain(episode.earliest)
    window, alarm = episode.window, episode.alarm
    first = max(alarm - 2 * window - _LEAST_AFTER, episode.earliest, context.start)
    start = max(first - ROWS_TO_COMPARE, episode.earliest)
    rows = context.between(start, alarm + max(window // 2, _LEAST_AFTER))
    errors = np.clip(rows.residuals, -_LARGEST_DEPARTURE, _LARGEST_DEPARTURE)
    sensor = episode.sensor
    if window <= _SHORT_WINDOW:  # a controller may pass a sudden change on to another sensor
        sensor = int(np.nansum(rows.residuals[alarm - rows.start :] ** 2, axis=0).argmax())
    onset = _locate(errors[:, sensor], rows.start, first, alarm)
    is_spike = window == 1 and not onset.is_seen and alarm - rows.start >= LEAST_SAMPLES
    return _certain(alarm) if is_spike else onset


def sensor_onset(episode: Episode, context: Rows, sensor: int, event: Onset) -> Onset:
    """Locate the change in a sensor's own readings; where they show none, take the event's."""
    if episode.kind == "instrument":
        return event
    first, is_trigger = event.summary()[1], sensor == episode.sensor
    rows = context.between(max(first - ROWS_TO_COMPARE, episode.earliest), context.stop)
    levels = rows.levels[:, sensor]
    before = levels[: first - rows.start]
    if len(before := before[np.isfinite(before)]) >= LEAST_SAMPLES:
        departures = (levels - before.mean()) / max(before.std(), _LEAST_SPREAD)
        departures = np.clip(departures, -_LARGEST_DEPARTURE, _LARGEST_DEPARTURE)
        own = _locate(departures, rows.start, first - 2, rows.stop - 1)
        # The sensor that raised the alarm had moved by then, whatever it did later.
        if own.is_seen and not (is_trigger and own.summary()[1] > episode.alarm):
            return own
    return event._replace(is_seen=is_trigger)


def _certain(row: int) -> Onset:
    return Onset(np.array([row]), np.ones(1), True)


def _locate(series: np.ndarray, start: int, first: int, last: int) -> Onset:
    """Return the posterior over rows `first` to `last`, for a series from row `start`."""
    rows = np.arange(first, last + 1)
    if np.isfinite(series[: last - start]).sum() < LEAST_SAMPLES:  # too little came before
        pmf = 0.9 ** np.arange(len(rows))
        return Onset(rows, pmf / pmf.sum(), False)
    posterior = fit_changepoint(series)
    pmf = posterior.pmf[rows - start] + np.finfo(float).tiny
    return Onset(rows, pmf / pmf.sum(), posterior.p_change * pmf.sum() > 0.5)
