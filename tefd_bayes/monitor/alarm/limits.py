"""Set each statistic's limit from what it did on unseen normal rows, signal by signal."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from tefd_bayes.monitor import constants
from tefd_bayes.monitor.alarm.statistics import (
    ENERGY,
    N_STATISTICS,
    SLOW_SPAN,
    SOURCES,
    SPANS,
    Alarm,
    weigh,
)
from tefd_bayes.monitor.normal.model import NormalModel
from tefd_bayes.monitor.normal.residuals import DEVIATION, INNOVATION
from tefd_bayes.monitor.normal.sample import wander

_N_BLOCKS = 20
_SPANS_IN_BASELINE = 8  # an average is used only if the baseline holds this many
_USUAL_RATE = 0.01  # the false-alarm rate at which the constants hold as they stand
_CELLS_AT_ONCE = 2**19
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
    limits = limits_for(seen, model, len(residuals))
    quantile = NormalDist().inv_cdf
    limits *= quantile(false_alarm_rate / 2) / quantile(_USUAL_RATE / 2)
    in_use = (SPANS == 1) | (len(residuals) >= _SPANS_IN_BASELINE * SPANS)
    weights = (in_use[:, None] & ~model.is_input) / limits
    return Alarm(energy, weights.astype(np.float32), constants.RELEASE, constants.CEILING)


def limits_for(seen: Fluctuation, model: NormalModel, n_rows: int) -> np.ndarray:
    """Return the limit of each statistic of each signal; docs/monitor.md has the equation."""
    spans, is_deviation = SPANS[:, None], (SOURCES == DEVIATION)[:, None]
    multiples = [constants.INNOVATION_LIMIT, constants.DEVIATION_LIMIT, constants.LEVEL_LIMIT]
    multiples += [constants.ENERGY_LIMIT, constants.JUMP_LIMIT]
    gaussian = np.array(multiples)[SOURCES, None] * seen.spread
    gaussian = np.hypot(gaussian, constants.LEAST_OFFSET * is_deviation)
    limits = np.maximum(gaussian, constants.PEAK_MARGIN * seen.peak)

    limits = limits * np.where(is_deviation, np.minimum(model.regression.noise, 1) ** -0.144, 1)
    own = seen.wander * np.where(SOURCES == 2, 1.2, 1.6)[:, None]
    wanders = np.maximum(
        own, (2.5 * (SOURCES == ENERGY)[:, None] + 1.2 * is_deviation) * model.wander
    )
    swings = 1 / np.clip(wanders, 1e-3, 1) ** 4
    risk = constants.WANDER_RISK
    limits *= stdtrit(swings, risk) / NormalDist().inv_cdf(risk)

    bursts = (seen.spread / _WHITE)[SOURCES == ENERGY][1]
    limits *= bursts ** (np.where(is_deviation, 1.5, 3) * np.log(spans) / np.log(SPANS.max()))
    return limits * (1 + constants.SHORT_BASELINE * np.sqrt(spans / n_rows))


def measure(residuals: np.ndarray) -> tuple[np.ndarray, Fluctuation]:
    """Return each signal's usual energy and fluctuation, through the code that runs live."""
    n_rows, _, width = residuals.shape
    groups = np.array_split(range(width), min(-(-n_rows * width // _CELLS_AT_ONCE), width))
    parts = [_measure(np.ascontiguousarray(residuals[..., group])) for group in groups]
    energy, *seen = (np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True))
    return energy, Fluctuation(*seen)


def _measure(residuals: np.ndarray) -> tuple[np.ndarray, ...]:
    from scipy.signal import lfilter

    n_rows, _, width = residuals.shape
    rate = 2 / (SLOW_SPAN + 1)
    slow = lfilter([rate], [1, rate - 1], np.nan_to_num(residuals[:, INNOVATION]), axis=0)
    energy = np.maximum((slow**2).mean(axis=0), 0.05 / SLOW_SPAN)
    silent = Alarm(energy, np.zeros((N_STATISTICS, width), np.float32), 1.0, 1.0)
    values = np.empty((n_rows, N_STATISTICS, width), np.float32)
    weigh(silent, residuals, np.ones(n_rows, bool), silent.new_memory(), values)
    spread = np.maximum(np.sqrt(np.square(values).mean(axis=0, dtype=float)), _WHITE)
    edges = np.arange(_N_BLOCKS) * n_rows // _N_BLOCKS
    sizes = np.where((SOURCES == ENERGY)[:, None], values, np.abs(values))
    peak = np.sort(np.maximum.reduceat(sizes, edges), axis=0)[-2]
    return energy, spread, peak, wander(values, spread**2)
