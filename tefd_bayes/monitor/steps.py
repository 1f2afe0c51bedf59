"""Keep an alarm up after a step in a slow sensor.

The normal model predicts a slow sensor from its own last rows, so a step surprises it only once,
and a baseline that has not shown the sensor's range cannot call the new level abnormal either.
"""

import numpy as np
import pandas as pd

from tefd_bayes._shared.jit import kernel

_SMOOTHING = 0.25  # of the recent level that a step is measured from
_LEAST_STEP, _MARGIN = 3.0, 1.25  # standard deviations, and times the baseline's largest step
_NEAR = 2.0  # standard deviations from the old level, or from normal, within which it is back
_RECENT, _BOUNDARY = range(2)


def least_step(levels: np.ndarray) -> float:
    """Return the smallest move that counts as a step, given a sensor's normal levels."""
    recent = pd.Series(levels).ewm(alpha=_SMOOTHING, adjust=False).mean().to_numpy()
    return max(_MARGIN * np.abs(levels[1:] - recent[:-1]).max(), _LEAST_STEP)


def new_steps(width: int) -> np.ndarray:
    """Return `hold_steps`'s memory at the start of a run."""
    return np.repeat([[np.nan], [0.0]], width, axis=1)


@kernel
def hold_steps(
    levels: np.ndarray,
    least_steps: np.ndarray,
    memory: np.ndarray,
    evidence: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Score 1 for each sensor that stepped away from normal with an alarm, until it is back."""
    for row in range(len(levels)):
        for j in range(levels.shape[1]):
            level, recent, boundary = levels[row, j], memory[_RECENT, j], memory[_BOUNDARY, j]
            if level != level:
                continue
            step = level - recent if recent == recent else 0.0
            memory[_RECENT, j] = level - (1 - _SMOOTHING) * step
            is_step, side = abs(step) > least_steps[j], 1.0 if step > 0 else -1.0
            if boundary:
                if level / boundary < 1 or (is_step and step / boundary < 0):
                    memory[_RECENT, j], memory[_BOUNDARY, j] = level, 0.0
                else:
                    evidence[row, j], scores[row] = max(evidence[row, j], 1), max(scores[row], 1)
            elif is_step and evidence[row, j] > 1 and side * level > abs(recent) + _NEAR:
                memory[_BOUNDARY, j] = side * (max(side * recent, 0.0) + _NEAR)
