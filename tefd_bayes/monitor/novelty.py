"""Whether an event looks like any known fault."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tefd_bayes._shared.archive import State
from tefd_bayes._shared.jit import kernel, kernel_with
from tefd_bayes.monitor.signature import FROZEN_SHARE, MEAN, SQUARE
from tefd_bayes.monitor.storage import stored

_MOST_PATTERNS = 600
_STEADY_LIMIT, _WANDERING_LIMIT = 0.43, 0.51
_NOISE_PER_SENSOR = 0.3  # patterns smaller than this are mostly noise, so they all look alike


@dataclass(frozen=True)
class Likeness:
    """What one fault has looked like.

    A pattern is every sensor's surprise and offset on a logarithmic scale. Distance is relative
    to the larger of two patterns: 0 for equal ones, and 1 or more for those that share nothing.

    Attributes
    ----------
    patterns : ndarray of shape (n_patterns, 2 * n_sensors)
    limit : float
        The distance to the nearest of them beyond which an event is something else.
    freezes : ndarray of bool
        The sensors that it has frozen.
    """

    patterns: np.ndarray
    limit: float
    freezes: np.ndarray

    @classmethod
    def of(cls, moments: np.ndarray, wanders: bool, earlier: "Likeness | None" = None) -> Self:
        """Describe a fault by examples in random order, and by what was known of it before."""
        patterns = _patterns(moments[: max(len(moments) // 4, _MOST_PATTERNS // 3)])
        limit = _WANDERING_LIMIT if wanders else _STEADY_LIMIT
        freezes = moments[:, FROZEN_SHARE].max(axis=0) > 0
        if earlier:
            freezes |= earlier.freezes
            patterns, limit = np.vstack([earlier.patterns, patterns]), max(limit, earlier.limit)
        kept = np.ascontiguousarray(patterns[:: 1 + len(patterns) // _MOST_PATTERNS])
        return cls(kept, limit, freezes)

    @classmethod
    def from_state(cls, state: State, width: int) -> Self:
        """Rebuild from ``asdict(likeness)``."""
        patterns = stored(state["patterns"], -1, 2 * width, dtype=np.float32)
        return cls(patterns, float(state["limit"]), stored(state["freezes"], width, dtype=bool))


class Gallery:
    """The likenesses of all known faults, in the order of the classifier's classes."""

    def __init__(self, likenesses: list[Likeness]) -> None:
        self._patterns = np.vstack([likeness.patterns for likeness in likenesses])
        self._freezes = np.array([likeness.freezes for likeness in likenesses])
        self._starts = np.cumsum([0, *(len(likeness.patterns) for likeness in likenesses)])
        self._limits = np.repeat([likeness.limit for likeness in likenesses], np.diff(self._starts))

    def freezes(self, faults: np.ndarray, sensors: np.ndarray) -> np.ndarray:
        """Return whether each of these faults, by number, has frozen any of the marked sensors."""
        return (self._freezes @ sensors)[faults]

    def is_novel(self, moments: np.ndarray, faults: np.ndarray) -> np.ndarray:
        """Return whether each signature is unlike every fault; `faults` are the likeliest."""
        return _is_novel(_patterns(moments), faults, self._patterns, self._starts, self._limits)


@kernel
def _patterns(moments: np.ndarray) -> np.ndarray:
    n_rows, _, width = moments.shape
    patterns = np.empty((n_rows, 2 * width), np.float32)
    for row in range(n_rows):
        for j in range(width):
            patterns[row, j] = np.log(max(moments[row, SQUARE, j], 1.0)) / 2
            patterns[row, width + j] = np.arcsinh(moments[row, MEAN, j])
    return patterns


@kernel_with(fastmath={"reassoc", "contract"})
def _is_novel(
    found: np.ndarray, faults: np.ndarray, known: np.ndarray, starts: np.ndarray, limits: np.ndarray
) -> np.ndarray:
    novel, size = np.ones(len(found), np.bool_), found.shape[1]
    noise = 1 + _NOISE_PER_SENSOR * size / 2
    for row in range(len(found)):
        for step in range(len(known)):  # starting with the likeliest fault, to finish early
            other = (starts[faults[row]] + step) % len(known)
            gap = own = theirs = np.float32(0)
            for k in range(size):
                a, b = found[row, k], known[other, k]
                gap, own, theirs = gap + (a - b) * (a - b), own + a * a, theirs + b * b
            if gap <= limits[other] ** 2 * (max(own, theirs) + noise):
                novel[row] = False
                break
    return novel
