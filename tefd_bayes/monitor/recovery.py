"""Learn from labels when a fault is over, though the plant has yet to settle."""

from dataclasses import replace

import numpy as np

from tefd_bayes._shared.names import NORMAL
from tefd_bayes.monitor.baseline import Baseline
from tefd_bayes.monitor.detector import Detector
from tefd_bayes.monitor.tables import is_fault

_FADES = (0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5)
_COST_OF_MISS = 5  # in flagged normal rows
_WORTHWHILE = 0.05  # flagged normal rows to be saved for each faulty row


def with_fade(baseline: Baseline, runs: list[tuple[np.ndarray, np.ndarray]]) -> Baseline:
    """Return the baseline with the `Alarm.fade` that suits runs of values and labels."""
    if not any((is_fault(labels[:-1]) & (labels[1:] == NORMAL)).any() for _, labels in runs):
        return baseline
    scores = [
        np.concatenate([block.scores for _, block in Detector(baseline).follow(values)])
        for values, _ in runs
    ]
    labels = np.concatenate([labels for _, labels in runs])
    faulty, normal = is_fault(labels), labels == NORMAL

    def cost(fade: float) -> int:
        flags = np.concatenate([replace(baseline.alarm, fade=fade).flag(run) for run in scores])
        return _COST_OF_MISS * (faulty & ~flags).sum() + (normal & flags).sum()

    fade = min(_FADES, key=cost)
    if cost(0.0) - cost(fade) < _WORTHWHILE * faulty.sum():
        return baseline
    # The next case of a fault may dip further than these did, while it is still there.
    return replace(baseline, alarm=replace(baseline.alarm, fade=fade / 2))
