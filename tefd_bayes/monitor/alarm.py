"""The alarm: from residuals to one score for each row, and from scores to flags."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from tefd_bayes._shared.archive import State
from tefd_bayes._shared.jit import kernel
from tefd_bayes.monitor.scales import Scales
from tefd_bayes.monitor.storage import stored

_SHORT_LEVELS = 4  # windows of up to 16 rows

_CHUNK_CELLS = 2**14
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
        See `Scales`.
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

    def new_scales(self) -> Scales:
        """Return the running statistics at the start of a run."""
        return Scales(self.energies, len(self.gains))

    def score(
        self, levels: np.ndarray, residuals: np.ndarray, scales: Scales
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Take the next rows; return the score of each row, each cell and each statistic."""
        statistics = scales.push(residuals, self.gains)
        scores, evidence = np.empty(len(levels)), np.empty(levels.shape)
        _weigh_cells(levels, residuals, self.cell_weights, evidence)
        scales.calm_rows = _weigh(statistics, self.weights, scales.calm_rows, evidence, scores)
        return scores, evidence, statistics

    def flag(self, scores: np.ndarray, latch: np.ndarray | None = None) -> np.ndarray:
        """Return which rows are flagged. `latch`, from `new_latch`, carries a run across calls."""
        flags = np.empty(len(scores), np.bool_)
        _latch(scores, self.release, self.fade, new_latch() if latch is None else latch, flags)
        return flags


def new_latch() -> np.ndarray:
    """Return the state of an alarm that is not raised."""
    return np.zeros(_PEAK + 1)


def chunks(n_rows: int, width: int) -> Iterator[slice]:
    """Cut rows into pieces whose statistics fit in the processor's cache."""
    length = max(_CHUNK_CELLS // width, 64)
    return (slice(start, min(start + length, n_rows)) for start in range(0, n_rows, length))


@kernel
def _weigh_cells(
    levels: np.ndarray, residuals: np.ndarray, weights: np.ndarray, evidence: np.ndarray
) -> None:
    for row in range(len(levels)):
        for j in range(levels.shape[1]):
            error = abs(residuals[row, j]) * weights[0, j]
            level = abs(levels[row, j]) * weights[1, j]
            evidence[row, j] = max(error, level) if error == error else 0.0


@kernel
def _weigh(
    statistics: np.ndarray,
    weights: np.ndarray,
    calm_rows: int,
    evidence: np.ndarray,
    scores: np.ndarray,
) -> int:
    """Turn z-scores, in place, into multiples of their limits, and keep the largest.

    A long window would keep an alarm up long after its fault. So it counts only as far as its
    last quarter agrees, and not at all while it reaches back into an upset.
    """
    n_rows, n_levels, n_channels, width = statistics.shape
    strongest = np.empty(width)
    for row in range(n_rows):
        for level in range(n_levels - 1, _SHORT_LEVELS - 1, -1):
            is_clear = calm_rows >= 2 << level
            for channel in range(n_channels):
                line, quarter = statistics[row, level, channel], statistics[row, level - 2, channel]
                for j in range(width):
                    agreement = quarter[j] if line[j] > 0 else -quarter[j]
                    agreed = min(abs(line[j]), 2 * max(agreement + _AGREEMENT_SLACK, 0.0))
                    line[j] = agreed * is_clear
        for j in range(width):
            strongest[j] = 0.0
        for level in range(n_levels):
            for channel in range(n_channels):
                line, weight = statistics[row, level, channel], weights[level, channel]
                for j in range(width):
                    line[j] = abs(line[j]) * weight
                    strongest[j] = max(strongest[j], line[j])
            if level == _SHORT_LEVELS - 1:
                calm_rows += 1
                for j in range(width):
                    is_upset = max(strongest[j], evidence[row, j] / 2) > _UPSET
                    calm_rows = 0 if is_upset else calm_rows
        score = 0.0
        for j in range(width):
            evidence[row, j] = max(evidence[row, j], strongest[j])
            score = max(score, evidence[row, j])
        scores[row] = score
    return calm_rows


@kernel
def _latch(
    scores: np.ndarray, release: float, fade: float, state: np.ndarray, flags: np.ndarray
) -> None:
    for row in range(len(scores)):
        score = scores[row]
        if score > (release if state[_CALM_NEEDED] else 1.0):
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
