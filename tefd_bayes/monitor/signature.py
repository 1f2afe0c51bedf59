"""An event's signature: how each sensor has behaved since the event began."""

import numpy as np

from tefd_bayes._shared.jit import kernel
from tefd_bayes.monitor.history import Rows
from tefd_bayes.monitor.sensors import FROZEN

GLOSSARY = {
    "level": "the sensor's mean, in standard deviations from its normal mean",
    "offset": "the mean of its surprise: its reading less what the other sensors and the last "
    "rows predict, in units of that error's normal size",
    "surprise": "the root mean square of that error; 1 is normal",
    "steadiness": "offset over surprise: 1 is always too high, -1 always too low, 0 either way",
    "share": "its surprise as a multiple of that of all sensors",
    "slowness": "about 1 where the error is noise, up to 2 where it moves slowly, and less than 1 "
    "where it oscillates",
    "frozen": "the share of rows in which the sensor was frozen",
}
MEAN, SQUARE, SLOW_SQUARE, LEVEL, FROZEN_SHARE = range(5)

_MEMORY = 512  # rows; older ones fade, so that a lasting event can still change its name
_COUNT, _LEVEL_COUNT, _RECENT = 5, 6, 7
_LEAST_SQUARE = 0.01


def feature_names(sensors: list[str]) -> list[str]:
    """Return the name of each column of `features`."""
    return [f"{sensor} {word}" for word in GLOSSARY for sensor in sensors]


def new_sums(width: int) -> np.ndarray:
    """Return the running sums of an event that has no rows yet."""
    sums = np.zeros((_RECENT + 3, width))
    sums[SQUARE] = sums[SLOW_SQUARE] = 1
    return sums


def running_moments(sums: np.ndarray, rows: Rows) -> np.ndarray:
    """Add rows to `sums`; return the moments since the start, by row, kind and sensor."""
    moments = np.empty((len(rows.times), FROZEN_SHARE + 1, sums.shape[1]))
    _accumulate(rows.levels, rows.residuals, rows.condition, sums, moments)
    return moments


def amplified(moments: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Return the moments if each cell's departure from normal were `gains` times as large."""
    result, gains = moments.copy(), gains[:, None]
    result[:, [MEAN, LEVEL]] *= gains
    squares = result[:, SQUARE : SLOW_SQUARE + 1]
    squares += (gains**2 - 1) * np.maximum(squares - 1, 0)
    return result


def features(moments: np.ndarray) -> np.ndarray:
    """Return what the classifier sees: `GLOSSARY`'s words for each sensor."""
    table = np.empty((len(moments), len(GLOSSARY), moments.shape[2]), np.float32)
    _fill_features(moments, table)
    return table.reshape(len(moments), -1)


@kernel
def _accumulate(
    levels: np.ndarray,
    residuals: np.ndarray,
    condition: np.ndarray,
    sums: np.ndarray,
    moments: np.ndarray,
) -> None:
    for row in range(len(levels)):
        for j in range(levels.shape[1]):
            error, level = residuals[row, j], levels[row, j]
            if error == error:
                sums[_COUNT, j] = min(sums[_COUNT, j] + 1, _MEMORY)
                rate, total = 1 / sums[_COUNT, j], error
                for back in range(_RECENT, _RECENT + 3):
                    total += sums[back, j]
                    sums[back, j] = sums[back + 1, j] if back < _RECENT + 2 else error
                sums[MEAN, j] += rate * (error - sums[MEAN, j])
                sums[SQUARE, j] += rate * (error * error - sums[SQUARE, j])
                sums[SLOW_SQUARE, j] += rate * (total * total / 4 - sums[SLOW_SQUARE, j])
            if level == level:
                sums[_LEVEL_COUNT, j] = min(sums[_LEVEL_COUNT, j] + 1, _MEMORY)
                rate, frozen = 1 / sums[_LEVEL_COUNT, j], condition[row, j] == FROZEN
                sums[LEVEL, j] += rate * (level - sums[LEVEL, j])
                sums[FROZEN_SHARE, j] += rate * (frozen - sums[FROZEN_SHARE, j])
            for kind in range(FROZEN_SHARE + 1):
                moments[row, kind, j] = sums[kind, j]


@kernel
def _fill_features(moments: np.ndarray, table: np.ndarray) -> None:
    width = moments.shape[2]
    for row in range(len(moments)):
        now, out, overall = moments[row], table[row], _LEAST_SQUARE
        for j in range(width):
            overall += now[SQUARE, j] / width
        for j in range(width):
            square = now[SQUARE, j] + _LEAST_SQUARE
            out[0, j] = now[LEVEL, j]
            out[1, j] = now[MEAN, j]
            out[2, j] = np.sqrt(square)
            out[3, j] = now[MEAN, j] / np.sqrt(square)
            out[4, j] = np.sqrt(square / overall)
            out[5, j] = np.sqrt((now[SLOW_SQUARE, j] + _LEAST_SQUARE) / square)
            out[6, j] = now[FROZEN_SHARE, j]
