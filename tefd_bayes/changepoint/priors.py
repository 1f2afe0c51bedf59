"""What is believed about a change before the data."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from tefd_bayes._shared.checks import as_floats, check_choice, check_number
from tefd_bayes._shared.errors import InputError
from tefd_bayes.changepoint.inputs import Timeline

CHANGE_PRIOR = 0.15


class Priors(NamedTuple):
    """The probability of a change, a weight for each row as its onset, and its usual size."""

    change: float = CHANGE_PRIOR
    onset: np.ndarray | None = None
    effect: float | None = None

    def onset_weights(self, gaps: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's weight as the onset, and the first sample that a change there shows in.

        `rows` are the samples that a model sees. A change in a gap shows in the sample after it.
        """
        weights = np.zeros(gaps.size)
        weights[rows[0] : rows[-1]] = gaps[rows[0] : rows[-1]]
        weights[rows[1:]] = 1.0
        if self.onset is not None:
            weights *= self.onset
            if not weights.any():
                raise InputError("the onset's prior allows no row between two valid samples")
        return weights / weights.sum(), rows.searchsorted(np.arange(gaps.size)) % rows.size


def read_priors(priors: Mapping[str, Any] | None, index: Any, timeline: Timeline) -> Priors:
    """Check the caller's priors, and put that of the onset in time order."""
    if priors is None:
        return Priors()
    if not isinstance(priors, Mapping):
        raise InputError(f"priors must be a dict such as {{'change': 0.5}}, not {priors!r}")
    for name in priors:
        check_choice("a prior's name", name, *Priors._fields)
    change, onset, effect = Priors(**priors)
    check_number("the prior of a change", change, 0, 1)
    check_number("the prior size of the effect", effect, 1e-300, 1e300, None)
    if onset is not None:
        onset = _row_weights(onset, index, timeline.times.size)[timeline.order]
    return Priors(float(change), onset, effect)


def _row_weights(onset: Any, index: Any, length: int) -> np.ndarray:
    positions = np.arange(length)
    if isinstance(onset, tuple) and len(onset) == 2:
        labels = positions if index is None else index
        try:
            return np.asarray((labels >= onset[0]) & (labels <= onset[1]), dtype=float)
        except (TypeError, ValueError) as error:
            raise InputError(f"the onset's range must be labels of the index: {error}") from error
    if density := getattr(onset, "pmf", None) or getattr(onset, "pdf", None):
        onset = density(positions)
    weights = as_floats(onset, "the onset's prior")
    if weights.shape != (length,) or not np.all(np.isfinite(weights) & (weights >= 0)):
        raise InputError(
            "the onset's prior must be a (first, last) pair, a SciPy distribution, "
            f"or {length:,} weights that are not negative"
        )
    return weights
