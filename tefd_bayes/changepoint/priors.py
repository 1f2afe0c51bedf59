"""What is believed about a change before the data."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from tefd_bayes._shared.checks import as_floats, check_choice, check_number
from tefd_bayes._shared.errors import InputError
from tefd_bayes._shared.jit import kernel
from tefd_bayes.changepoint.inputs import Timeline

CHANGE_PRIOR = 0.15


class Priors(NamedTuple):
    """The probability of a change, a weight for each row as its onset, and its usual size."""

    change: float = CHANGE_PRIOR
    onset: np.ndarray | None = None
    effect: float | None = None


class OnsetPrior:
    """The prior of an onset, over a series' rows and over the samples at `rows` that a model sees.

    Attributes
    ----------
    by_row, by_sample : ndarray
        The two probabilities.
    shown_in : ndarray
        For each row, the sample in which a change there first shows.
    """

    def __init__(self, series: np.ndarray, rows: np.ndarray, weights: Any = None) -> None:
        possible, self.shown_in = possible_onsets(series, rows)
        weights = possible if weights is None else possible * weights
        if not weights.any():
            raise InputError("the onset's prior allows no row between two valid samples")
        self.by_row = weights / weights.sum()
        self.by_sample = np.bincount(self.shown_in, self.by_row, rows.size)

    def over_rows(self, mass: np.ndarray) -> np.ndarray:
        """Share each sample's probability among the rows that it stands for."""
        prior = np.where(self.by_sample > 0, self.by_sample, 1)
        return self.by_row * (mass / prior)[self.shown_in]


@kernel
def possible_onsets(series: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return whether a regime may start at each row, and the first sample that would show it.

    It may start at any sample but the first, or in a gap between two, but not in a held value.
    """
    possible, shown_in = np.zeros(series.size), np.zeros(series.size, np.int64)
    for m in range(1, rows.size):
        for row in range(rows[m - 1] + 1, rows[m] + 1):
            possible[row], shown_in[row] = row == rows[m] or not np.isfinite(series[row]), m
    return possible, shown_in


def read_priors(priors: Mapping[str, Any] | None, timeline: Timeline) -> Priors:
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
        onset = _row_weights(onset, timeline.index, timeline.times.size)[timeline.order]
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
