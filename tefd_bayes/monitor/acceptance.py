"""Take in rows that were flagged but were fine, as one more way of running.

The baseline's relations and limits stay as they are. The new regime only shifts and scales the
residuals, and applies to the rows that it explains better than the baseline does.
"""

import numpy as np
import pandas as pd

from tefd_bayes.monitor.baseline import Baseline
from tefd_bayes.monitor.detector import Detector
from tefd_bayes.monitor.normal.residuals import BEYOND, DEVIATION, INNOVATION, LEVEL, Regimes

_MOST_NEW_REGIMES = 4
_STILL_FLAGGED = 0.2  # of the rows that were; fewer are the ways in and out
_SPREAD_QUANTILE = 0.9  # 1.6 standard deviations, since one spell shows less than a baseline


def accept(baseline: Baseline, values: np.ndarray) -> tuple[Baseline, np.ndarray]:
    """Return the baseline under which these rows are normal, and which signals were not."""
    model, width = baseline.model, values.shape[1]
    # Without suspects, so that each deviation is that from the others as they read.
    plain = model._replace(regimes=Regimes.baseline(width), is_input=np.ones(width, bool))
    found = [one for _, one in Detector(plain, baseline.alarm).follow(values)]
    residuals = np.concatenate([one.residuals[:, : BEYOND + 1] for one in found]).astype(float)
    residuals[:, LEVEL] = np.vstack([one.levels for one in found])
    residuals[:, DEVIATION] = residuals[:, LEVEL] - np.vstack([one.expected for one in found])
    usual = np.ones((3, width))
    usual[DEVIATION] = model.regression.noise

    flagged, unusual = _flags(baseline, values)
    enough = _STILL_FLAGGED * flagged.sum()
    for _ in range(_MOST_NEW_REGIMES):
        if flagged.sum() <= enough:
            break
        rows = residuals[flagged]
        offsets = _quantile(rows, 0.5)
        scales = _quantile(np.abs(rows - offsets), _SPREAD_QUANTILE)[[INNOVATION, DEVIATION, LEVEL]]
        offsets[BEYOND] = _quantile(rows, _SPREAD_QUANTILE)[BEYOND]
        old = baseline.model.regimes
        regimes = Regimes(
            np.r_[old.offsets, offsets[None]],
            np.r_[old.scales, np.maximum(scales / usual, 1)[None]],
        )
        baseline = baseline._replace(model=model._replace(regimes=regimes))
        flagged, _ = _flags(baseline, values)
    return baseline, unusual


def _flags(baseline: Baseline, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Mark the flagged rows, and the signals that are over a limit in many of them."""
    found = [one for _, one in baseline.detector().follow(values)]
    counts = sum((one.evidence.max(axis=1) >= 1).sum(axis=0) for one in found)
    return np.concatenate([one.flags for one in found]), counts > np.max(counts) / 2


def _quantile(cells: np.ndarray, share: float) -> np.ndarray:
    table = pd.DataFrame(cells.reshape(len(cells), -1))
    return table.quantile(share).fillna(0).to_numpy(copy=True).reshape(cells.shape[1:])
