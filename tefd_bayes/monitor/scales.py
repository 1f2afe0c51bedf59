"""Residuals at many time scales: the causal Haar bank, in units of its own standard error.

Three channels follow each residual: its value, its energy, and the energy of its slow part. The
bank's approximations are their running means over 2, 4, ... rows.
"""

from typing import Self

import numpy as np

from tefd_bayes._shared.archive import State
from tefd_bayes._shared.jit import kernel
from tefd_bayes.features.bank import FilterBank
from tefd_bayes.monitor.storage import stored

VALUE, ENERGY, SLOW_ENERGY = range(3)
SLOW_ROWS = 4
CLIP = 4.0  # so that one spike does not fill a long window

# Sums of neighbouring rows overlap, so their energy has this many rows to a degree of freedom.
_SLOW_OVERLAP = (2 * SLOW_ROWS**2 + 1) / (3 * SLOW_ROWS)


class Scales:
    """The running statistics of one run's residuals.

    Parameters
    ----------
    energies : ndarray of shape (2, n_sensors)
        The usual energy of each residual and of its slow part.
    n_levels : int

    Attributes
    ----------
    calm_rows : int
        The rows since the last upset, which `Alarm.score` counts.
    """

    def __init__(self, energies: np.ndarray, n_levels: int) -> None:
        self._energies = energies
        self._recent = np.zeros((SLOW_ROWS - 1, energies.shape[1]))
        self.calm_rows = 2**n_levels
        self._bank = FilterBank(3 * energies.shape[1], "haar", n_levels)

    def channels(self, residuals: np.ndarray) -> np.ndarray:
        """Take the next rows; return the three channels, zero where all is as usual."""
        channels = np.empty((len(residuals), 3, residuals.shape[1]))
        _fill_channels(residuals, self._energies, self._recent, channels)
        return channels

    def push(self, residuals: np.ndarray, gains: np.ndarray) -> np.ndarray:
        """Take the next rows; return z-scores times `gains`, by row, level, channel and sensor."""
        means = self._bank.approximations(self.channels(residuals).reshape(len(residuals), -1))
        scores = means.reshape(len(residuals), *gains.shape)
        _to_z_scores(scores, gains)
        return scores

    def to_state(self) -> State:
        """Return a copy of what the next rows depend on."""
        return {
            "recent": self._recent.copy(),
            "calm_rows": self.calm_rows,
            "bank": self._bank.to_state(),
        }

    def restore(self, state: State) -> Self:
        """Go on from `to_state`."""
        bank = FilterBank.from_state(state["bank"])
        if (bank.n_channels, bank.level) != (self._bank.n_channels, self._bank.level):
            raise ValueError("the filter bank does not fit the model")
        self._recent, self._bank = stored(state["recent"], *self._recent.shape), bank
        self.calm_rows = int(state["calm_rows"])
        return self


@kernel
def _fill_channels(
    residuals: np.ndarray, energies: np.ndarray, recent: np.ndarray, channels: np.ndarray
) -> None:
    for row in range(len(residuals)):
        for j in range(residuals.shape[1]):
            is_there = residuals[row, j] == residuals[row, j]
            value = min(max(residuals[row, j], -CLIP), CLIP) if is_there else 0.0
            total = value + recent[0, j] + recent[1, j] + recent[2, j]
            recent[0, j], recent[1, j], recent[2, j] = recent[1, j], recent[2, j], value
            slow = min(total * total / SLOW_ROWS, CLIP * CLIP)
            channels[row, VALUE, j] = value
            channels[row, ENERGY, j] = value * value / energies[0, j] - 1 if is_there else 0.0
            channels[row, SLOW_ENERGY, j] = slow / energies[1, j] - 1 if is_there else 0.0


@kernel
def _to_z_scores(means: np.ndarray, gains: np.ndarray) -> None:
    """Scale running means in place; for energies, by Fisher's square root of a chi-square."""
    n_rows, n_levels, _, width = means.shape
    for row in range(n_rows):
        for level in range(n_levels):
            rows = float(2 << level)
            line, gain, root = means[row, level, VALUE], gains[level, VALUE], np.sqrt(rows)
            for j in range(width):
                line[j] *= root * gain[j]
            for channel in range(ENERGY, SLOW_ENERGY + 1):
                line, gain = means[row, level, channel], gains[level, channel]
                root = np.sqrt(2 * rows / (1.0 if channel == ENERGY else _SLOW_OVERLAP))
                for j in range(width):
                    line[j] = (np.sqrt(abs(line[j] + 1)) - 1) * root * gain[j]
