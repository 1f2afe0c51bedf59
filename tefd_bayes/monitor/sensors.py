"""Each sensor on its own: its usual range, and whether it has frozen or gone missing."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tefd_bayes._shared.archive import State
from tefd_bayes._shared.jit import kernel
from tefd_bayes.monitor.steps import least_step
from tefd_bayes.monitor.storage import stored

WORKING, FROZEN, MISSING = 0, 1, 2
MIN_VALUES = 10
MAX_PATIENCE = 256
DRIFTING = 0.5  # the `Sensors.wander` from which a sensor's level is left free

_N_BLOCKS = 10
_LARGEST_LEVEL = 1e9  # standard deviations; squares and sums of this stay finite
_LONGEST_HOLD = 30  # a sensor that holds values for longer is a set point or a switch
_RARE = 0.02  # where repeats are rarer, the first one is already distrusted


@dataclass(frozen=True)
class Sensors:
    """What normal data says of each sensor.

    Attributes
    ----------
    mean, spread : ndarray
    wander : ndarray
        The share of its variance that lies between long blocks of the baseline. Near 1, the
        sensor was still drifting, and the baseline has not shown its range.
    least_step : ndarray
        See `steps`.
    patience : ndarray of shape (3, n_sensors)
        The rows for which it may hold one value before we stop using it, the same before we
        call it frozen, and the rows for which it may be absent before we call it missing.
    """

    mean: np.ndarray
    spread: np.ndarray
    wander: np.ndarray
    least_step: np.ndarray
    patience: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray) -> Self:
        """Describe the columns of normal data, none of them constant."""
        facts = np.array([_describe(np.ascontiguousarray(column)) for column in values.T]).T.copy()
        return cls(facts[0], facts[1], facts[2], facts[3], facts[4:])

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild from ``vars(sensors)``."""
        width = len(state["mean"])
        names = ("mean", "spread", "wander", "least_step")
        vectors = {name: stored(state[name], width) for name in names}
        return cls(**vectors, patience=stored(state["patience"], 3, width))

    def new_memory(self) -> np.ndarray:
        """Return `screen`'s memory at the start of a run: last value, rows held, rows absent."""
        return np.repeat([[np.nan], [0.0], [0.0]], len(self.mean), axis=1)


def why_useless(column: np.ndarray) -> str | None:
    """Return why a sensor's normal data cannot be modelled, if it cannot."""
    values = column[np.isfinite(column)]
    if len(values) < MIN_VALUES:
        return f"fewer than {MIN_VALUES} values in the normal data"
    if np.ptp(values) <= 4 * np.spacing(np.abs(values).max()):
        return "constant in the normal data"
    return None


def _describe(column: np.ndarray) -> list[float]:
    present = np.isfinite(column)
    values = column[present]
    unit = np.abs(values).max()  # squares of very large or small units would not be finite
    mean, spread = (values / unit).mean() * unit, (values / unit).std() * unit
    levels = (values - mean) / spread
    blocks = np.array_split(levels, _N_BLOCKS)
    by_chance = min(_N_BLOCKS / len(values), 0.5)
    wander = max(np.var([block.mean() for block in blocks]) - by_chance, 0)

    holds = np.diff(np.flatnonzero(np.r_[True, values[1:] != values[:-1], True]))
    # Holds of a coarse or idle sensor have a long tail, so its limit grows with their square.
    frozen_after = np.clip(holds.max() * (holds.max() + 3.0), 8, MAX_PATIENCE)
    step = least_step(levels)
    if holds.max() > min(_LONGEST_HOLD, len(values) / 4):  # it neither freezes nor steps amiss
        frozen_after = step = np.inf
    trusted_hold = 1 if len(holds) > (1 - _RARE) * len(values) else frozen_after - 1
    longest_gap = np.diff(np.flatnonzero(np.r_[True, present, True])).max() - 1
    missing_after = max(3 * longest_gap, 30) if 3 * longest_gap <= MAX_PATIENCE else np.inf
    return [mean, spread, wander, step, trusted_hold, frozen_after, missing_after]


@kernel
def screen(
    values: np.ndarray,
    mean: np.ndarray,
    spread: np.ndarray,
    patience: np.ndarray,
    memory: np.ndarray,
    levels: np.ndarray,
    trusted: np.ndarray,
    condition: np.ndarray,
) -> bool:
    """Standardise the next rows into `levels`, and into `trusted` less values held too long.

    Writes each cell's condition, and returns whether any sensor is frozen or missing.
    """
    troubled = False
    for row in range(len(values)):
        for j in range(len(mean)):
            value, level = values[row, j], np.nan
            if np.isfinite(value):
                level = min(max((value - mean[j]) / spread[j], -_LARGEST_LEVEL), _LARGEST_LEVEL)
                memory[1, j] = memory[1, j] + 1 if value == memory[0, j] else 1
                memory[0, j], memory[2, j] = value, 0
            else:
                memory[2, j] += 1
            levels[row, j] = level
            trusted[row, j] = level if memory[1, j] <= patience[0, j] else np.nan
            condition[row, j] = WORKING
            if memory[2, j] >= patience[2, j]:
                condition[row, j], troubled = MISSING, True
            elif memory[1, j] >= patience[1, j]:
                condition[row, j], troubled = FROZEN, True
    return troubled
