"""The ways of running that were accepted as fine, and which of them a row is in."""

from typing import Annotated, NamedTuple

import numpy as np

from tefd_bayes._shared.jit import kernel

# The kinds of residual, as `residuals` defines them.
# With them go the deviation's error from new ranges, and the innovation's as a factor.
INNOVATION, DEVIATION, LEVEL, BEYOND, ROOM = range(5)

SETTLING_ROWS = 32
_SWITCH_COST = 12.0  # the log odds against a change of regime in any one row
_DEGREES = 4  # of freedom


class Regimes(NamedTuple):
    """The ways of running that are fine: first the baseline's, then each that was accepted.

    Attributes
    ----------
    offsets, spreads : ndarray
        By regime, each residual's centre and its spread relative to the baseline's. The offsets
        also hold the error from new ranges, which the regime has since made known.
    scales : ndarray
        What each residual is divided by. It exceeds the spread where the residual swings slowly.
    """

    offsets: Annotated[np.ndarray, float, "regime", 4, "sensor"]
    spreads: Annotated[np.ndarray, float, "regime", 3, "sensor"]
    scales: Annotated[np.ndarray, float, "regime", 3, "sensor"]

    @staticmethod
    def baseline(width: int) -> "Regimes":
        """Return the baseline's alone."""
        return Regimes(np.zeros((1, 4, width)), np.ones((1, 3, width)), np.ones((1, 3, width)))


@kernel
def is_settling(regime: int, last: np.ndarray) -> bool:
    """Grant time after a change of regime, unless the plant only wavers between two."""
    if regime != last[0]:
        if last[1] >= 2 * SETTLING_ROWS:
            last[2] = SETTLING_ROWS
        last[0], last[1] = regime, 0
    last[1], last[2] = last[1] + 1, max(last[2] - 1, 0)
    return last[2] > 0


@kernel
def likeliest_regime(
    regimes: Regimes,
    noise: np.ndarray,
    level: np.ndarray,
    innovation: np.ndarray,
    fits: np.ndarray,
    costs: np.ndarray,
) -> int:
    """Return the last regime of the likeliest path (Viterbi, 1967), and move its `costs` on.

    The errors are Student's t, so that a fault in a few signals does not decide. `fits` holds
    what `regression.predict` returned for each signal.
    """
    (offsets, spreads, _), best = regimes, 0
    for regime in range(len(costs)):
        offset, spread, cost = offsets[regime], spreads[regime], min(costs[regime], _SWITCH_COST)
        for j in range(len(level)):
            error = noise[j] * spread[DEVIATION, j] + fits[1, j]
            cost += _misfit(level[j] - fits[0, j] - offset[DEVIATION, j], error)
            cost += _misfit(level[j] - offset[LEVEL, j], spread[LEVEL, j])
            cost += _misfit(innovation[j] - offset[INNOVATION, j], spread[INNOVATION, j])
        costs[regime] = cost
        best = regime if cost < costs[best] else best
    least = costs[best]
    for regime in range(len(costs)):
        costs[regime] -= least
    return best


@kernel
def _misfit(error: float, spread: float) -> float:
    if error != error:
        return 0.0
    return np.log(spread**2 * (1 + (error / spread) ** 2 / _DEGREES) ** (_DEGREES + 1)) / 2
