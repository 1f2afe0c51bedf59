"""Set each statistic's limit from what it did on unseen normal rows, signal by signal."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from tefd_bayes.monitor import constants
from tefd_bayes.monitor.alarm.statistics import (
    ENERGY,
    JUMP,
    N_STATISTICS,
    SOURCES,
    SPANS,
    Alarm,
    sizes_of,
)
from tefd_bayes.monitor.normal.model import NormalModel
from tefd_bayes.monitor.normal.residuals import DEVIATION, LEVEL
from tefd_bayes.monitor.normal.sample import wander

_N_BLOCKS = 20
_SPANS_IN_BASELINE = 8  # an average is used only if the baseline holds this many
_USUAL_RATE = 0.01  # the false-alarm rate at which the constants hold as they stand
_USUAL_WIDTH, _TAIL_INDEX = 100, 5  # the signals up to which they do, and the tails beyond
_CELLS_AT_ONCE = 2**19
_DEVIATIONS = SOURCES == DEVIATION
_SHARPNESS = 5  # twice the wander means a thirtieth of the swings
_LEAST_ENERGY = 0.0125  # a twentieth of white noise's
_START = 3.5  # what the shortest energy's start at 1 adds to its sum
_JUMP_SPAN = 5  # a jump is held, so it counts as more than its one row
# The spread of each statistic under white noise.
_WHITE = np.sqrt(np.where(SOURCES == ENERGY, 1.1, 1) / SPANS)[:, None]


class Fluctuation(NamedTuple):
    """What the statistics did in the baseline, by statistic and signal.

    Attributes
    ----------
    spread : ndarray
        The root mean square, and no less than white noise has.
    peak : ndarray
        The second highest of the peaks in twenty blocks of time.
    wander : ndarray
        See `sample.wander`.
    """

    spread: np.ndarray
    peak: np.ndarray
    wander: np.ndarray


def calibrate(model: NormalModel, residuals: np.ndarray, false_alarm_rate: float) -> Alarm:
    """Return the alarm for a model and its residuals on unseen normal rows."""
    energy, seen = measure(residuals)
    limits = limits_for(seen, model)
    quantile = NormalDist().inv_cdf
    limits *= quantile(false_alarm_rate / 2) / quantile(_USUAL_RATE / 2)
    in_use = (SPANS == 1) | (len(residuals) >= _SPANS_IN_BASELINE * SPANS)
    # A constant has no noise to average away, and its averages would only prolong each move.
    is_judged = ((model.signals.spread > 0) | (SPANS == 1)[:, None]) & ~model.is_input
    weights = (in_use[:, None] & is_judged) / limits
    return Alarm(energy, weights.astype(np.float32), constants.RELEASE)


def limits_for(seen: Fluctuation, model: NormalModel) -> np.ndarray:
    """Return the limit of each statistic of each signal; docs/monitor-model.md has the equation."""
    multiples = {
        ENERGY: constants.ENERGY_LIMIT,
        DEVIATION: constants.DEVIATION_LIMIT,
        LEVEL: constants.LEVEL_LIMIT,
        JUMP: constants.JUMP_LIMIT,
    }
    limits = np.array([[multiples[source]] for source in SOURCES]) * seen.spread
    limits[_DEVIATIONS] = np.hypot(limits[_DEVIATIONS], constants.LEAST_OFFSET)
    # The more signals there are, the higher the spike that one of them will show by chance.
    crowding = max(len(model.wander) / _USUAL_WIDTH, 1) ** (1 / _TAIL_INDEX)
    limits[SOURCES == ENERGY] *= crowding
    limits = np.maximum(limits, constants.PEAK_MARGIN * crowding * seen.peak)
    limits[_DEVIATIONS] /= np.minimum(model.regression.noise, 1) ** constants.TIGHTNESS
    return limits * _room_for_wander(seen, model) * _room_for_bursts(seen)


def _room_for_wander(seen: Fluctuation, model: NormalModel) -> np.ndarray:
    """A statistic that has made few swings supports only a Student-t limit with few degrees."""
    wanders = seen.wander.copy()
    # A slow deviation that has stayed small while its signal drifted may just have been lucky.
    slowness = np.minimum(seen.spread[_DEVIATIONS][-1], 1)
    wanders[_DEVIATIONS] = np.maximum(wanders[_DEVIATIONS], slowness * model.wander)
    wanders[SOURCES == LEVEL] /= 2  # it is the last guard, for a signal that all others let go
    swings = np.clip(wanders / constants.DRIFTING, 0.1, 1) ** -_SHARPNESS
    return stdtrit(swings, constants.WANDER_RISK) / NormalDist().inv_cdf(constants.WANDER_RISK)


def _room_for_bursts(seen: Fluctuation) -> np.ndarray:
    """Averaging gains little where the noise itself comes and goes."""
    bursts = (seen.spread / _WHITE)[SOURCES == ENERGY][1]
    spans = np.where(SOURCES == JUMP, _JUMP_SPAN, SPANS)[:, None]
    return bursts ** (constants.BURSTINESS * np.log(spans) / np.log(SPANS.max()))


def measure(residuals: np.ndarray) -> tuple[np.ndarray, Fluctuation]:
    """Return each signal's usual energy and fluctuation, through the code that runs live."""
    n_rows, _, width = residuals.shape
    groups = np.array_split(range(width), min(-(-n_rows * width // _CELLS_AT_ONCE), width))
    parts = [_measure(np.ascontiguousarray(residuals[..., group])) for group in groups]
    energy, *seen = (np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True))
    return energy, Fluctuation(*seen)


def _measure(residuals: np.ndarray) -> tuple[np.ndarray, ...]:
    n_rows, _, width = residuals.shape
    alarm = Alarm(np.ones(width), np.zeros((N_STATISTICS, width), np.float32), 1.0)
    values = alarm.statistics(residuals)
    energy = np.square(values[:, SOURCES.tolist().index(ENERGY)] + 1).mean(axis=0, dtype=float)
    energy = np.maximum(energy - _START / n_rows, _LEAST_ENERGY)
    values = alarm._replace(usual_energy=energy).statistics(residuals)
    spread = np.maximum(np.sqrt(np.square(values).mean(axis=0, dtype=float)), _WHITE)
    edges = np.arange(_N_BLOCKS) * n_rows // _N_BLOCKS
    peak = np.sort(np.maximum.reduceat(sizes_of(values), edges), axis=0)[-2]
    return energy, spread, peak, wander(values, spread**2)
