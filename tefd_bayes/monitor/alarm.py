"""The alarm: one score for each row, and limits that give the stated false-alarm rate."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Self

import numpy as np

from tefd_bayes._shared.archive import State
from tefd_bayes._shared.jit import kernel
from tefd_bayes.monitor.scales import ENERGY, SLOW_ENERGY, VALUE, Scales
from tefd_bayes.monitor.storage import stored

DRIFTING = 0.5  # the `Sensors.wander` from which a sensor's level is left free
TUNE = dict(
    m1=1.15, lvl=3, k=0.5, ew=2, rel=0.85, settle=3, mar=5, infl=2, c=1.5, upset=1.5, short=4, a=0
)

_MAX_LEVELS = 7
_WINDOWS_IN_BASELINE = 10  # a window can be calibrated only if the baseline holds this many
_SHORTEST_WINDOW = {VALUE: 2, ENERGY: 4, SLOW_ENERGY: 32}
_FIRST_CHECKED_LEVEL = 4  # windows from 32 rows up count only while their last quarter agrees
_LEAST_EXCEEDANCES = 5  # rates that the baseline shows fewer times are extrapolated
_CHUNK_CELLS = 2**14


@dataclass(frozen=True)
class Alarm:
    """How residuals become a score that is 1 at the limit.

    Attributes
    ----------
    energies : ndarray of shape (2, n_sensors)
        See `Scales`.
    gains : ndarray of shape (n_levels, 3, n_sensors)
        One over each running statistic's spread in normal data.
    weights : ndarray of shape (n_levels, 3)
        One over each kind of statistic's limit; 0 for those not in use.
    row_weights : ndarray of shape (2, n_sensors)
        One over the limit of a single residual, and of a single level.
    release : float
        The score under which a raised alarm ends.
    """

    energies: np.ndarray
    gains: np.ndarray
    weights: np.ndarray
    row_weights: np.ndarray
    release: float

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild from ``vars(alarm)``."""
        gains = stored(state["gains"], -1, 3, -1)
        n_levels, _, width = gains.shape
        return cls(
            stored(state["energies"], 2, width),
            gains,
            stored(state["weights"], n_levels, 3),
            stored(state["row_weights"], 2, width),
            float(state["release"]),
        )

    def new_scales(self) -> Scales:
        """Return the running statistics at the start of a run."""
        return Scales(self.energies, len(self.gains))

    def score(
        self, levels: np.ndarray, residuals: np.ndarray, scales: Scales
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Take the next rows; return the score of each row, each cell and each statistic."""
        statistics = scales.push(residuals, self.gains)
        scores, evidence = np.empty(len(levels)), np.empty(levels.shape)
        _weigh_cells(levels, residuals, self.row_weights, evidence)
        _weigh(
            statistics,
            self.weights,
            scales.calm_rows,
            evidence,
            scores,
            TUNE["c"],
            TUNE["upset"],
            TUNE["short"],
        )
        return scores, evidence, statistics

    def flag(self, scores: np.ndarray, calm_needed: int = 0) -> tuple[np.ndarray, int]:
        """Return which rows are flagged, and how many calm rows would now end the alarm."""
        flags = np.empty(len(scores), np.bool_)
        return flags, _latch(scores, self.release, calm_needed, flags, TUNE["settle"])


def calibrate(
    levels: np.ndarray, residuals: np.ndarray, wander: np.ndarray, false_alarm_rate: float
) -> Alarm:
    """Set the limits from normal rows and their out-of-fold residuals."""
    n_rows, width = residuals.shape
    n_levels = int(np.clip(np.log2(n_rows / _WINDOWS_IN_BASELINE), 2, _MAX_LEVELS))
    energies = _usual_energies(residuals)
    level_room = 1 + TUNE["lvl"] * np.minimum(wander / DRIFTING, 1)
    row_spreads = [
        TUNE["m1"] * _spread(_mean_of(residuals**4)),
        level_room * _spread(_mean_of(levels**4)),
    ]
    weights = _weights(n_levels, wander) / np.sqrt(
        1 + TUNE["a"] * (2 << np.arange(n_levels))[:, None] / n_rows
    )
    n_statistics = (np.count_nonzero(weights) + 1) * width
    floor = _gaussian_limit(false_alarm_rate, n_statistics)
    alarm = Alarm(
        energies,
        _gains(residuals, energies, n_levels),
        weights / floor,
        1 / np.array(row_spreads) / floor,
        1.0,
    )
    scales = alarm.new_scales()
    scores = np.concatenate(
        [alarm.score(levels[rows], residuals[rows], scales)[0] for rows in chunks(n_rows, width)]
    )
    calm = float(np.quantile(scores, TUNE["rel"]))
    limit = _limit(alarm, scores, calm, false_alarm_rate, n_statistics)
    calm *= 1 + TUNE["mar"] / np.sqrt(len(scores))
    return replace(
        alarm,
        weights=alarm.weights / limit,
        row_weights=alarm.row_weights / limit,
        release=min(max(calm / limit, 0.5), 1.0),
    )


def chunks(n_rows: int, width: int) -> Iterator[slice]:
    """Cut rows into pieces whose statistics fit in the processor's cache."""
    length = max(_CHUNK_CELLS // width, 64)
    return (slice(start, min(start + length, n_rows)) for start in range(0, n_rows, length))


def _mean_of(values: np.ndarray) -> np.ndarray:
    return np.nansum(values, axis=0) / np.maximum(np.isfinite(values).sum(axis=0), 1)


def _spread(fourth_moment: np.ndarray, caution: float | np.ndarray = 1) -> np.ndarray:
    """Return the spread of the Gaussian with the same tails, and no less than white noise has."""
    return np.sqrt(1 + caution * np.maximum(np.sqrt(fourth_moment / 3) - 1, 0))


def _usual_energies(residuals: np.ndarray) -> np.ndarray:
    channels = Scales(np.ones((2, residuals.shape[1])), 1).channels(residuals)[:, ENERGY:]
    return np.maximum(1 + _mean_of(np.where(np.isnan(residuals)[:, None], np.nan, channels)), 0.01)


def _gains(residuals: np.ndarray, energies: np.ndarray, n_levels: int) -> np.ndarray:
    scales, ones = Scales(energies, n_levels), np.ones((n_levels, 3, residuals.shape[1]))
    fourth_powers = np.zeros_like(ones)
    for rows in chunks(*residuals.shape):
        fourth_powers += np.square(np.square(scales.push(residuals[rows], ones))).sum(axis=0)
    # A baseline shows few slow swings, so whatever exceeds white noise in it is counted double.
    return 1 / _spread(fourth_powers / len(residuals), caution=TUNE["infl"])


def _weights(n_levels: int, wander: np.ndarray) -> np.ndarray:
    """Return 1 for each statistic in use, or less for long windows of an unsettled plant."""
    windows = 2.0 ** np.arange(1, n_levels + 1)[:, None]
    # A drift of this variance would add to a running statistic in proportion to its window.
    drift = TUNE["k"] * np.mean(wander**2)
    in_use = windows >= list(_SHORTEST_WINDOW.values())
    return in_use / np.sqrt(1 + drift * windows * [1, TUNE["ew"], 2 * TUNE["ew"]])


def _gaussian_limit(rate: float, n_statistics: int) -> float:
    return -NormalDist().inv_cdf(rate / (2 * n_statistics))


def _limit(alarm: Alarm, scores: np.ndarray, calm: float, rate: float, n_statistics: int) -> float:
    """Return the score that unseen normal rows exceed at about the given rate, or less often."""
    shown_rate = min(max(rate, _LEAST_EXCEEDANCES / len(scores)), 0.5)
    low, high = 0.0, float(scores.max()) + 1
    for _ in range(40):
        limit = (low + high) / 2
        trial = replace(alarm, release=min(max(calm / limit, 0.5), 1.0))
        too_many = trial.flag(scores / limit)[0].mean() > shown_rate
        low, high = (limit, high) if too_many else (low, limit)

    rarer = _gaussian_limit(rate, n_statistics) / _gaussian_limit(shown_rate, n_statistics)
    limit = max(high * rarer, 1)
    # The spreads were fitted to these very rows, which flatters them, the more so the fewer.
    return limit * (1 + TUNE["mar"] / np.sqrt(len(scores)))


@kernel
def _weigh(
    statistics: np.ndarray,
    weights: np.ndarray,
    calm_rows: np.ndarray,
    evidence: np.ndarray,
    scores: np.ndarray,
    slack: float,
    upset: float,
    n_short: int,
) -> None:
    """Turn z-scores, in place, into multiples of their limits, and keep the largest.

    A long window would keep an alarm up long after its fault. So it counts only as far as its
    last quarter agrees, and not at all while it reaches back into an upset of that sensor.
    """
    n_rows, n_levels, n_channels, width = statistics.shape
    strongest = np.empty(width)
    for row in range(n_rows):
        for level in range(n_levels - 1, n_short - 1, -1):
            for channel in range(n_channels):
                line, quarter = statistics[row, level, channel], statistics[row, level - 2, channel]
                for j in range(width):
                    agreement = quarter[j] if line[j] > 0 else -quarter[j]
                    agreed = min(abs(line[j]), 2 * max(agreement + slack, 0.0))
                    line[j] = agreed if calm_rows[j] >= (2 << level) - (1 << n_short) else 0.0
        for j in range(width):
            strongest[j] = 0.0
        for level in range(n_levels):
            for channel in range(n_channels):
                line, weight = statistics[row, level, channel], weights[level, channel]
                for j in range(width):
                    line[j] = abs(line[j]) * weight
                    strongest[j] = max(strongest[j], line[j])
            if level == min(n_short, n_levels) - 1:
                for j in range(width):
                    calm_rows[j] = 0 if strongest[j] > upset else calm_rows[j] + 1
        scores[row] = 0.0
        for j in range(width):
            evidence[row, j] = max(evidence[row, j], strongest[j])
            scores[row] = max(scores[row], evidence[row, j])


@kernel
def _weigh_cells(
    levels: np.ndarray, residuals: np.ndarray, weights: np.ndarray, evidence: np.ndarray
) -> None:
    for row in range(len(levels)):
        for j in range(levels.shape[1]):
            error = abs(residuals[row, j]) * weights[0, j]
            level = abs(levels[row, j]) * weights[1, j]
            evidence[row, j] = max(error, level) if error == error else 0.0


@kernel
def _latch(
    scores: np.ndarray, release: float, calm_needed: int, flags: np.ndarray, settle: int
) -> int:
    for row in range(len(scores)):
        if scores[row] > (release if calm_needed else 1.0):
            calm_needed = settle
        elif calm_needed:
            calm_needed -= 1
        flags[row] = calm_needed > 0
    return calm_needed
