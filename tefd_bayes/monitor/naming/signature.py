"""An event's signature: how each sensor has behaved since the event began."""

import numpy as np

from tefd_bayes._shared.jit import kernel
from tefd_bayes.monitor.events.history import CONDITIONS, EXPECTATIONS, INNOVATIONS, LEVELS
from tefd_bayes.monitor.normal.signals import FROZEN

# The features of each sensor, which `rules` puts into words.
FEATURES = ("level", "offset", "surprise", "steadiness", "share", "slowness", "frozen", "deviation")
OFFSET, SQUARE, SLOW_SQUARE, LEVEL, FROZEN_SHARE, DEVIATION = range(6)  # the moments
N_MOMENTS = 6
N_SUMS = N_MOMENTS + 5

_MEMORY = 512  # rows; older ones fade, so that a lasting event can still change its name
_COUNT, _LEVEL_COUNT, _RECENT = range(N_MOMENTS, N_MOMENTS + 3)
_LEAST_SQUARE = 0.01


def new_sums(width: int) -> np.ndarray:
    """Return the running sums of an event that has no rows yet."""
    sums = np.zeros((N_SUMS, width))
    sums[SQUARE] = sums[SLOW_SQUARE] = 1
    return sums


def amplified(moments: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Return the moments if each cell's departure from normal were `gains` times as large."""
    result, gains = moments.copy(), gains[:, None]
    result[:, [OFFSET, LEVEL, DEVIATION]] *= gains
    squares = result[:, SQUARE : SLOW_SQUARE + 1]
    squares += (gains**2 - 1) * np.maximum(squares - 1, 0)
    return result


@kernel
def running_moments(
    sums: np.ndarray, cells: np.ndarray, noise: np.ndarray, background: np.ndarray
) -> np.ndarray:
    """Add the cells of `Rows` to `sums`; return the moments so far, by row, kind and sensor.

    `noise` is the size of a normal deviation, and `background` is as in `episode.Sums`.
    """
    moments = np.empty((len(cells), N_MOMENTS, len(noise)))
    for row in range(len(cells)):
        for j in range(len(noise)):
            error, level = cells[row, INNOVATIONS, j] - background[1, j], cells[row, LEVELS, j]
            if error == error:
                sums[_COUNT, j] = min(sums[_COUNT, j] + 1, _MEMORY)
                rate, total = 1 / sums[_COUNT, j], error
                for back in range(_RECENT, N_SUMS):
                    total += sums[back, j]
                    sums[back, j] = sums[back + 1, j] if back + 1 < N_SUMS else error
                sums[OFFSET, j] += rate * (error - sums[OFFSET, j])
                sums[SQUARE, j] += rate * (error * error - sums[SQUARE, j])
                sums[SLOW_SQUARE, j] += rate * (total * total / 4 - sums[SLOW_SQUARE, j])
            if level == level:
                sums[_LEVEL_COUNT, j] = min(sums[_LEVEL_COUNT, j] + 1, _MEMORY)
                rate, frozen = 1 / sums[_LEVEL_COUNT, j], cells[row, CONDITIONS, j] == FROZEN
                deviation = (level - cells[row, EXPECTATIONS, j] - background[2, j]) / noise[j]
                sums[LEVEL, j] += rate * (level - background[0, j] - sums[LEVEL, j])
                sums[FROZEN_SHARE, j] += rate * (frozen - sums[FROZEN_SHARE, j])
                sums[DEVIATION, j] += rate * (deviation - sums[DEVIATION, j])
            for kind in range(N_MOMENTS):
                moments[row, kind, j] = sums[kind, j]
    return moments


@kernel
def features(moments: np.ndarray) -> np.ndarray:
    """Return the `FEATURES` of each sensor, by row, feature and sensor."""
    n_rows, _, width = moments.shape
    table = np.empty((n_rows, len(FEATURES), width), np.float32)
    for row in range(n_rows):
        now, out, overall = moments[row], table[row], _LEAST_SQUARE
        for j in range(width):
            overall += now[SQUARE, j] / width
        for j in range(width):
            square = now[SQUARE, j] + _LEAST_SQUARE
            out[0, j] = now[LEVEL, j]
            out[1, j] = now[OFFSET, j]
            out[2, j] = np.sqrt(square)
            out[3, j] = now[OFFSET, j] / np.sqrt(square)
            out[4, j] = np.sqrt(square / overall)
            out[5, j] = np.sqrt((now[SLOW_SQUARE, j] + _LEAST_SQUARE) / square)
            out[6, j] = now[FROZEN_SHARE, j]
            out[7, j] = now[DEVIATION, j]
    return table
