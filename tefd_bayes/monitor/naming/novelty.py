"""Whether an event looks like any known fault."""

from typing import Annotated, NamedTuple

import numpy as np

from tefd_bayes._shared.jit import kernel, kernel_with
from tefd_bayes.monitor.naming.signature import FROZEN_SHARE, OFFSET, SQUARE

_MOST_PATTERNS = 600
_STEADY_LIMIT, _WANDERING_LIMIT = 0.43, 0.51
_NOISE_PER_SENSOR = 0.3  # patterns smaller than this are mostly noise, so they all look alike
_AGE_RATIO = 2.0


class Exemplars(NamedTuple):
    """What one fault has looked like.

    A pattern is every sensor's surprise and offset on a logarithmic scale. Distance is relative
    to the larger of two patterns: 0 for equal ones, and 1 or more for those that share nothing.

    Attributes
    ----------
    patterns : ndarray
    ages : ndarray
        The oldest event to which each pattern applies. A fault that wanders looks steady only
        while it is young.
    limit : float
        The distance to the nearest pattern beyond which an event is something else.
    freezes : ndarray
        The sensors that it has frozen.
    """

    patterns: Annotated[np.ndarray, np.float32, "exemplar", "two a sensor"]
    ages: Annotated[np.ndarray, float, "exemplar"]
    limit: float
    freezes: Annotated[np.ndarray, bool, "sensor"]

    @staticmethod
    def of(
        moments: np.ndarray, ages: np.ndarray, wanders: bool, earlier: "Exemplars | None"
    ) -> "Exemplars":
        """Describe a fault by examples in random order, and by what was known of it before."""
        count = max(len(moments) // 4, _MOST_PATTERNS // 3)
        patterns, oldest = _patterns(moments[:count]), _AGE_RATIO * ages[:count]
        oldest[(oldest >= ages.max()) | (not wanders)] = np.inf
        limit = _WANDERING_LIMIT if wanders else _STEADY_LIMIT
        freezes = moments[:, FROZEN_SHARE].max(axis=0) > 0
        if earlier:
            patterns, oldest = np.vstack([earlier.patterns, patterns]), np.r_[earlier.ages, oldest]
            limit, freezes = max(limit, earlier.limit), freezes | earlier.freezes
        every = 1 + len(patterns) // _MOST_PATTERNS
        return Exemplars(patterns[::every].copy(), oldest[::every].copy(), limit, freezes)


class NoveltyTest:
    """The exemplars of a classifier's faults, in the order of its classes."""

    def __init__(self, faults: list[Exemplars]) -> None:
        counts = [len(fault.patterns) for fault in faults]
        self._freezes = np.array([fault.freezes for fault in faults])
        self._known = (
            np.vstack([fault.patterns for fault in faults]),
            np.concatenate([fault.ages for fault in faults]),
            np.repeat([fault.limit for fault in faults], counts),
            np.cumsum([0, *counts]),
        )

    def freezes(self, faults: np.ndarray, sensors: np.ndarray) -> np.ndarray:
        """Return whether each of these faults, by number, has frozen any of the marked sensors."""
        return (self._freezes @ sensors)[faults]

    def distances(
        self, moments: np.ndarray, ages: np.ndarray, faults: np.ndarray, enough: float
    ) -> np.ndarray:
        """Return each signature's distance from the nearest exemplar, which is 1 at the limit.

        The search starts with the likeliest `faults`, and stops at a distance of `enough`.
        """
        return _distances(_patterns(moments), ages, faults, enough, *self._known)


@kernel
def _patterns(moments: np.ndarray) -> np.ndarray:
    n_rows, _, width = moments.shape
    patterns = np.empty((n_rows, 2 * width), np.float32)
    for row in range(n_rows):
        for j in range(width):
            patterns[row, j] = np.log(max(moments[row, SQUARE, j], 1.0)) / 2
            patterns[row, width + j] = np.arcsinh(moments[row, OFFSET, j])
    return patterns


@kernel_with(fastmath={"reassoc", "contract"})
def _distances(
    found: np.ndarray,
    ages: np.ndarray,
    faults: np.ndarray,
    enough: float,
    known: np.ndarray,
    oldest: np.ndarray,
    limits: np.ndarray,
    starts: np.ndarray,
) -> np.ndarray:
    distances, size = np.empty(len(found)), found.shape[1]
    noise = 1 + _NOISE_PER_SENSOR * size / 2
    for row in range(len(found)):
        least = np.inf
        for step in range(len(known)):
            other = (starts[faults[row]] + step) % len(known)
            if ages[row] > oldest[other]:
                continue
            gap = own = theirs = np.float32(0)
            for k in range(size):
                a, b = found[row, k], known[other, k]
                gap, own, theirs = gap + (a - b) * (a - b), own + a * a, theirs + b * b
            least = min(least, gap / (limits[other] ** 2 * (max(own, theirs) + noise)))
            if least <= enough * enough:
                break
        distances[row] = np.sqrt(least)
    return distances
