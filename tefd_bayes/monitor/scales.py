"""Residuals at many time scales: the causal Haar bank, in units of its own standard error.

Three channels follow each residual: its value, its energy, and the energy of its slow part. The
bank's approximations are their running means over 2, 4, ... rows.
"""

import numpy as np

from tefd_bayes._shared.jit import kernel, kernel_with
from tefd_bayes.features.bank import FilterBank

_SLOW_ROWS = 4
_CLIP = 4.0  # so that one spike does not fill a long window
# Sums of neighbouring rows overlap, so their energy has this many rows to a degree of freedom.
_SLOW_OVERLAP = (2 * _SLOW_ROWS**2 + 1) / (3 * _SLOW_ROWS)


def new_recent(width: int) -> np.ndarray:
    """Return the residuals before a run's first, as `fill_channels` keeps them."""
    return np.zeros((_SLOW_ROWS - 1, width))


def new_bank(n_levels: int, width: int) -> FilterBank:
    """Return the bank for the channels of so many sensors."""
    return FilterBank(3 * width, "haar", n_levels)


def channels_of(residuals: np.ndarray, energies: np.ndarray) -> np.ndarray:
    """Return a whole run's channels, by row, kind and sensor: zero where all is as usual."""
    n_rows, width = residuals.shape
    channels = np.empty((n_rows, 3 * width))
    fill_channels(residuals, energies, new_recent(width), channels)
    return channels.reshape(n_rows, 3, width)


def z_factors(gains: np.ndarray) -> np.ndarray:
    """Return what `fill_z_scores` needs to give z-scores times `gains`, by level and channel."""
    windows = 2.0 ** np.arange(1, len(gains) + 1)[:, None]
    roots = np.sqrt(windows * [1, 2, 2 / _SLOW_OVERLAP])
    return (gains * roots[..., None]).reshape(len(gains), -1).astype(np.float32)


def z_scores(channels: np.ndarray, bank: FilterBank, gains: np.ndarray) -> np.ndarray:
    """Take the next channels; return z-scores times `gains`, by row, level, kind and sensor."""
    means = bank.approximations(channels.reshape(len(channels), -1))
    scores = np.empty(means.shape, np.float32)
    fill_z_scores(means, z_factors(gains), scores)
    return scores.reshape(len(channels), *gains.shape)


@kernel
def fill_channels(
    residuals: np.ndarray, energies: np.ndarray, recent: np.ndarray, channels: np.ndarray
) -> None:
    """Write the next rows' channels, given the usual energy of each residual and its slow part."""
    width = residuals.shape[1]
    for row in range(len(residuals)):
        for j in range(width):
            is_there = residuals[row, j] == residuals[row, j]
            value = min(max(residuals[row, j], -_CLIP), _CLIP) if is_there else 0.0
            total = value + recent[0, j] + recent[1, j] + recent[2, j]
            recent[0, j], recent[1, j], recent[2, j] = recent[1, j], recent[2, j], value
            slow = min(total * total / _SLOW_ROWS, _CLIP * _CLIP)
            channels[row, j] = value
            channels[row, width + j] = (value * value / energies[0, j] - 1) * is_there
            channels[row, 2 * width + j] = (slow / energies[1, j] - 1) * is_there


@kernel_with(fastmath={"nnan", "nsz"})
def fill_z_scores(means: np.ndarray, factors: np.ndarray, scores: np.ndarray) -> None:
    """Scale running means; for energies, by Fisher's square root of a chi-square."""
    n_rows, n_levels, n_channels = means.shape
    one = np.float32(1)
    for row in range(n_rows):
        for level in range(n_levels):
            for k in range(n_channels // 3):
                scores[row, level, k] = np.float32(means[row, level, k]) * factors[level, k]
            for k in range(np.uint64(n_channels // 3), np.uint64(n_channels)):
                root = np.sqrt(abs(np.float32(means[row, level, k]) + one))
                scores[row, level, k] = (root - one) * factors[level, k]
