"""Set the alarm's limits from normal data, so that it keeps to the stated false-alarm rate."""

from collections.abc import Iterator
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from tefd_bayes.monitor.alarm import Alarm, weigh, weigh_cells
from tefd_bayes.monitor.scales import channels_of, new_bank, z_scores
from tefd_bayes.monitor.sensors import DRIFTING
from tefd_bayes.monitor.tables import chunks

_MAX_LEVELS = 7
_WINDOWS_IN_BASELINE = 10  # a window can be calibrated only if the baseline holds this many
_SHORTEST_WINDOWS = (2, 4, 32)  # of value, energy and slow energy
_DRIFT_EFFECTS = (1, 2, 4)  # how strongly a drift shows in each of them
_LONE_ROW_ROOM = 1.15  # a single odd row is the commonest false alarm, and the least useful
_DRIFT_ROOM = 3  # further multiples of its range that a drifting sensor's level may use
_CALM_QUANTILE = 0.85
_LEAST_RELEASE = 0.5
_LEAST_EXCEEDANCES = 5  # rates that the baseline shows fewer times are extrapolated
_FLATTERY = 5  # over the root of the number of rows


def calibrate(
    levels: np.ndarray, residuals: np.ndarray, wander: np.ndarray, false_alarm_rate: float
) -> Alarm:
    """Return the alarm for normal rows, their out-of-fold residuals and `Sensors.wander`."""
    n_rows, width = residuals.shape
    n_levels = int(np.clip(np.log2(n_rows / _WINDOWS_IN_BASELINE), 2, _MAX_LEVELS))
    drift = float(np.mean(wander**2))
    energies, weights = _usual_energies(residuals), _weights(n_levels, drift)
    cell_spreads = [
        _spread(_mean_of(residuals**4)) * _LONE_ROW_ROOM,
        _spread(_mean_of(levels**4)) * (1 + _DRIFT_ROOM * np.minimum(wander / DRIFTING, 1)),
    ]
    in_z = Alarm(
        energies, _gains(residuals, energies, n_levels), weights, 1 / np.array(cell_spreads)
    )

    def gaussian_limit(rate: float) -> float:
        return -NormalDist().inv_cdf(rate / (2 * (np.count_nonzero(weights) + 1) * width))

    alarm = _with_limit(in_z, gaussian_limit(false_alarm_rate))
    scores = scores_of(alarm, levels, residuals)
    calm = float(np.quantile(scores, _CALM_QUANTILE))
    shown_rate = min(max(false_alarm_rate, _LEAST_EXCEEDANCES / n_rows), 0.5)
    rarer = gaussian_limit(false_alarm_rate) / gaussian_limit(shown_rate)
    limit = max(_observed_limit(alarm, scores, calm, shown_rate) * rarer, 1)
    # The spreads were fitted to these very rows, which flatters them, the more so the fewer.
    alarm = _with_limit(alarm, limit * (1 + _FLATTERY / np.sqrt(n_rows)))
    # Drift has muted the long windows, so a raised alarm must lean on its release instead.
    return _with_release(alarm, calm * (1 - drift) / limit)


def scores_of(alarm: Alarm, levels: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """Return the score of each row of a whole run, from residuals that are already at hand."""
    evidence, scores = np.empty(levels.shape), np.empty(len(levels))
    windows, calm_rows = np.empty(len(levels), np.int64), 2 ** len(alarm.gains)
    weigh_cells(levels, residuals, alarm.cell_weights, evidence)
    weights = alarm.channel_weights
    for rows, statistics in _statistics(residuals, alarm.energies, alarm.gains):
        flat, outputs = statistics.reshape(*statistics.shape[:2], -1), (evidence, scores, windows)
        calm_rows = weigh(flat, weights, calm_rows, *(out[rows] for out in outputs))
    return scores


def _with_limit(alarm: Alarm, limit: float) -> Alarm:
    return replace(alarm, weights=alarm.weights / limit, cell_weights=alarm.cell_weights / limit)


def _with_release(alarm: Alarm, release: float) -> Alarm:
    return replace(alarm, release=min(max(release, _LEAST_RELEASE), 1.0))


def _observed_limit(alarm: Alarm, scores: np.ndarray, calm: float, rate: float) -> float:
    """Return the lowest limit at which no more than `rate` of these rows are flagged."""
    low, high = 0.0, float(scores.max()) + 1
    for _ in range(40):
        limit = (low + high) / 2
        too_many = _with_release(alarm, calm / limit).flag(scores / limit).mean() > rate
        low, high = (limit, high) if too_many else (low, limit)
    return high


def _mean_of(values: np.ndarray) -> np.ndarray:
    return np.nansum(values, axis=0) / np.maximum(np.isfinite(values).sum(axis=0), 1)


def _spread(fourth_moment: np.ndarray, caution: float = 1) -> np.ndarray:
    """Return the spread of the Gaussian with the same tails, and no less than white noise has."""
    return np.sqrt(1 + caution * np.maximum(np.sqrt(fourth_moment / 3) - 1, 0))


def _usual_energies(residuals: np.ndarray) -> np.ndarray:
    """Return the mean of the two energy channels, which follow the value's."""
    excess = channels_of(residuals, np.ones((2, residuals.shape[1])))[:, 1:].sum(axis=0)
    return np.maximum(1 + excess / np.maximum(np.isfinite(residuals).sum(axis=0), 1), 0.01)


def _statistics(
    residuals: np.ndarray, energies: np.ndarray, gains: np.ndarray
) -> Iterator[tuple[slice, np.ndarray]]:
    channels, bank = channels_of(residuals, energies), new_bank(len(gains), residuals.shape[1])
    return ((rows, z_scores(channels[rows], bank, gains)) for rows in chunks(*residuals.shape))


def _gains(residuals: np.ndarray, energies: np.ndarray, n_levels: int) -> np.ndarray:
    ones = np.ones((n_levels, 3, residuals.shape[1]))
    fourth_powers = np.zeros_like(ones)
    for _, statistics in _statistics(residuals, energies, ones):
        fourth_powers += np.square(np.square(statistics)).sum(axis=0, dtype=float)
    # A baseline shows few slow swings, so whatever exceeds white noise in it is counted double.
    return 1 / _spread(fourth_powers / len(residuals), caution=2)


def _weights(n_levels: int, drift: float) -> np.ndarray:
    """Return 1 for each statistic in use, or less for the long windows of an unsettled plant."""
    windows = 2.0 ** np.arange(1, n_levels + 1)[:, None]
    # A drift adds to the variance of a running statistic in proportion to its window.
    return (windows >= _SHORTEST_WINDOWS) / np.sqrt(1 + drift * windows * _DRIFT_EFFECTS)
