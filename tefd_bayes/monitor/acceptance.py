"""Take in rows that were flagged but were fine, as one more way of running.

The baseline's relations and limits stay as they are. The new regime only shifts and scales the
residuals, and applies to the rows that it explains better than the baseline does.
"""

import numpy as np
import pandas as pd

from tefd_bayes.monitor.alarm.statistics import ENERGY, JUMP, SOURCES, Alarm, sizes_of
from tefd_bayes.monitor.baseline import Baseline
from tefd_bayes.monitor.normal.regimes import BEYOND, DEVIATION, INNOVATION, LEVEL, ROOM, Regimes

_MOST_NEW_REGIMES = 4
_STILL_FLAGGED = 0.05  # of the rows that were
_USUAL, _USUAL_SIZE = 0.95, 1.96  # a share of the rows, and what Gaussian noise stays under in it
_PLAINLY_OTHER = 2.0  # an offset or a spread, in the baseline's standard deviations
_MARGIN = 1.25  # one spell shows less of a way of running than a baseline does
_JUDGED = np.select([SOURCES == ENERGY, SOURCES == JUMP], [INNOVATION, DEVIATION], SOURCES)


def accept(baseline: Baseline, values: np.ndarray) -> tuple[Baseline, np.ndarray]:
    """Return the baseline under which these rows are normal, and the signals that were not.

    The signals come furthest first.
    """
    model, width = baseline.model, values.shape[1]
    # Without suspects, so that each deviation is that from the others as they read.
    plain = model._replace(regimes=Regimes.baseline(width), is_input=np.ones(width, bool))
    levels, expected, residuals = plain.residuals(values)
    residuals[:, LEVEL], residuals[:, ROOM] = levels, 1
    residuals[:, DEVIATION] = (levels - expected) / model.regression.noise

    flagged, unusual = _flags(baseline, values), _unusual(baseline, values)
    enough = _STILL_FLAGGED * flagged.sum()
    for _ in range(_MOST_NEW_REGIMES):
        if flagged.sum() <= enough:
            break
        new = _regime(residuals[flagged], baseline.alarm)
        new.offsets[0, DEVIATION] *= model.regression.noise
        regimes = Regimes(*map(np.concatenate, zip(baseline.model.regimes, new, strict=True)))
        wider = baseline._replace(model=model._replace(regimes=regimes))
        before, flagged = flagged, _flags(wider, values)
        if flagged.sum() >= before.sum():
            break
        baseline = wider
    return baseline, unusual


def _regime(residuals: np.ndarray, alarm: Alarm) -> Regimes:
    """Return the regime of some rows. It is the baseline's but where they clearly differ.

    Chance differences in the other signals would outweigh a real one in a few.
    """
    offsets, centred = _quantile(residuals[:, :BEYOND], 0.5), residuals.copy()
    centred[:, :BEYOND] -= offsets
    spreads = np.maximum(_quantile(np.abs(centred[:, :BEYOND]), _USUAL) / _USUAL_SIZE, 1)
    differs = np.maximum(np.abs(offsets), spreads) > _PLAINLY_OTHER
    differs |= _excess(residuals, alarm) > 1
    scales = _MARGIN * np.maximum(_excess(centred, alarm), spreads)
    offsets = np.vstack([offsets * differs, _quantile(residuals[:, BEYOND], _USUAL)])
    return Regimes(offsets[None], np.where(differs, spreads, 1)[None], scales[None])


def _excess(residuals: np.ndarray, alarm: Alarm) -> np.ndarray:
    """Return by what factor each residual must shrink for its statistics to let go in most rows."""
    start = (SOURCES == ENERGY)[:, None]  # an energy is counted from 1
    sizes = _quantile(np.abs(alarm.statistics(residuals) + start), _USUAL)
    excess = sizes * alarm.weights / (alarm.release + start * alarm.weights)
    return np.array([excess[kind == _JUDGED].max(axis=0) for kind in range(BEYOND)])


def _flags(baseline: Baseline, values: np.ndarray) -> np.ndarray:
    return np.concatenate([found.flags for _, found in baseline.detector().follow(values)])


def _unusual(baseline: Baseline, values: np.ndarray) -> np.ndarray:
    """Return the signals that are over a limit in many rows, furthest first."""
    alarm, (*_, residuals) = baseline.alarm, baseline.model.residuals(values)
    evidence = (sizes_of(alarm.statistics(residuals)) * alarm.weights).max(axis=1)
    counts, order = (evidence >= 1).sum(axis=0), np.argsort(-np.log1p(evidence).sum(axis=0))
    return order[counts[order] > counts.max() / 2]


def _quantile(cells: np.ndarray, share: float) -> np.ndarray:
    table = pd.DataFrame(cells.reshape(len(cells), -1))
    return table.quantile(share).fillna(0).to_numpy(copy=True).reshape(cells.shape[1:])
