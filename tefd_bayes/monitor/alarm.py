"""The alarm: from residuals to one score for each row, and from scores to flags."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tefd_bayes._shared.archive import State
from tefd_bayes._shared.jit import kernel, kernel_with
from tefd_bayes.monitor.storage import stored

_SHORT_LEVELS = 4  # windows of up to 16 rows

_AGREEMENT_SLACK = 1.5  # standard errors
_UPSET = 1.5  # a short window's score, or half a single cell's
_CALM_ROWS = 3  # under the release, to end an alarm
_PEAK_DECAY = 0.95
_TYPICAL_MEMORY, _FADED_MEMORY = 512, 4096  # rows
_CALM_NEEDED, _N_ROWS, _LOG_TYPICAL, _PEAK = range(4)


@dataclass(frozen=True)
class Alarm:
    """How residuals become a score that is 1 at the limit.

    Attributes
    ----------
    energies : ndarray of shape (2, n_sensors)
        The usual energy of each residual and of its slow part.
    gains : ndarray of shape (n_levels, 3, n_sensors)
        One over each running statistic's spread in normal data.
    weights : ndarray of shape (n_levels, 3)
        One over each kind of statistic's limit; 0 for those not in use.
    cell_weights : ndarray of shape (2, n_sensors)
        One over the limit of a single residual, and of a single level.
    release : float
        The score under which a raised alarm ends.
    fade : float
        The share of an event's typical score under which the plant counts as recovering.
    """

    energies: np.ndarray
    gains: np.ndarray
    weights: np.ndarray
    cell_weights: np.ndarray
    release: float = 1.0
    fade: float = 0.0

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild from ``asdict(alarm)``."""
        gains = stored(state["gains"], -1, 3, -1)
        n_levels, _, width = gains.shape
        return cls(
            stored(state["energies"], 2, width),
            gains,
            stored(state["weights"], n_levels, 3),
            stored(state["cell_weights"], 2, width),
            float(state["release"]),
            float(state["fade"]),
        )

    @property
    def channel_weights(self) -> np.ndarray:
        """`weights` for each level and channel, as `weigh` takes them."""
        return np.repeat(self.weights, self.gains.shape[2], axis=1).astype(np.float32)

    def flag(self, scores: np.ndarray) -> np.ndarray:
        """Return which rows of a whole run are flagged."""
        flags = np.empty(len(scores), np.bool_)
        latch(scores, self.release, self.fade, new_latch(), flags)
        return flags


def new_latch() -> np.ndarray:
    """Return the state of an alarm that is not raised."""
    return np.zeros(_PEAK + 1)


@kernel
def weigh_cells(
    levels: np.ndarray, residuals: np.ndarray, weights: np.ndarray, evidence: np.ndarray
) -> None:
    """Write each cell's own score: the larger of its residual's and its level's."""
    for row in range(len(levels)):
        for j in range(levels.shape[1]):
            error = abs(residuals[row, j]) * weights[0, j]
            level = abs(levels[row, j]) * weights[1, j]
            evidence[row, j] = max(error, level) if error == error else 0.0


@kernel
def weigh(
    statistics: np.ndarray,
    weights: np.ndarray,
    calm_rows: int,
    evidence: np.ndarray,
    scores: np.ndarray,
    windows: np.ndarray,
) -> int:
    """Raise `evidence` to each sensor's largest statistic; write each row's score and window.

    A long window would keep an alarm up long after its fault. So it counts only as far as its
    last quarter agrees, and not at all while it reaches back into an upset. Returns `calm_rows`,
    the rows since the last upset.
    """
    n_rows, n_levels, n_channels = statistics.shape
    width = n_channels // 3
    sizes = np.empty(n_channels, np.float32)
    strongest = np.empty(n_channels, np.float32)
    for row in range(n_rows):
        score, window = 0.0, 1
        for j in range(width):
            score = max(score, evidence[row, j])
        is_upset = score > 2 * _UPSET
        for k in range(n_channels):
            strongest[k] = 0
        for level in range(n_levels):
            is_short = level < _SHORT_LEVELS
            if not is_short and calm_rows < 2 << level:
                break
            line, quarter = statistics[row, level], statistics[row, max(level - 2, 0)]
            slack = np.inf if is_short else _AGREEMENT_SLACK
            _size_up(line, quarter, np.float32(slack), weights[level], sizes)
            top = _keep_largest(sizes, strongest)
            if is_short and top > _UPSET:
                is_upset = True
            if top > score:
                score, window = float(top), 2 << level
        for j in range(width):
            largest = max(strongest[j], strongest[width + j], strongest[2 * width + j])
            evidence[row, j] = max(evidence[row, j], largest)
        scores[row], windows[row] = score, window
        calm_rows = 0 if is_upset else calm_rows + 1
    return calm_rows


@kernel_with(fastmath={"nnan", "nsz"})
def _size_up(
    line: np.ndarray, quarter: np.ndarray, slack: np.float32, weights: np.ndarray, sizes: np.ndarray
) -> None:
    zero = np.float32(0)
    for k in range(len(line)):
        agreement = max((quarter[k] if line[k] > zero else -quarter[k]) + slack, zero)
        sizes[k] = min(abs(line[k]), agreement + agreement) * weights[k]


@kernel
def _keep_largest(sizes: np.ndarray, strongest: np.ndarray) -> np.float32:
    """Raise `strongest` to `sizes`, and return the largest of those."""
    # Positive floats sort as their bits do, and only a maximum of integers is vectorised.
    bits, kept, top = sizes.view(np.int32), strongest.view(np.int32), np.int32(0)
    for k in range(len(bits)):
        kept[k], top = max(kept[k], bits[k]), max(top, bits[k])
    return np.int32(top).view(np.float32)


@kernel
def latch(
    scores: np.ndarray, release: float, fade: float, state: np.ndarray, flags: np.ndarray
) -> None:
    """Write the flags of the next rows; `state`, from `new_latch`, carries a run across calls."""
    for row in range(len(scores)):
        score = scores[row]
        if score >= (release if state[_CALM_NEEDED] else 1.0):
            state[_CALM_NEEDED] = _CALM_ROWS
        elif state[_CALM_NEEDED]:
            state[_CALM_NEEDED] -= 1
        flags[row] = state[_CALM_NEEDED] > 0
        if not flags[row]:
            state[_N_ROWS] = state[_LOG_TYPICAL] = state[_PEAK] = 0.0
        elif fade:
            state[_PEAK] = max(score, _PEAK_DECAY * state[_PEAK])
            flags[row] = state[_PEAK] >= fade * np.exp(state[_LOG_TYPICAL])
            state[_N_ROWS] = min(state[_N_ROWS] + 1, _TYPICAL_MEMORY)
            # What is left after a fade slowly becomes typical, and so is flagged again.
            memory = state[_N_ROWS] if flags[row] else _FADED_MEMORY
            state[_LOG_TYPICAL] += (np.log(max(score, release)) - state[_LOG_TYPICAL]) / memory
