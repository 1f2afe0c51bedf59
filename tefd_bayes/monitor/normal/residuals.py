"""Hold each row against the normal model: three standardised residuals for every signal.

The *innovation* is what the other signals and the last rows, its own too, did not foresee. The
*deviation* is its distance from what the other signals say it should read. The *level* is its
distance from its usual value.
"""

from typing import Annotated, NamedTuple

import numpy as np

from tefd_bayes._shared.jit import kernel
from tefd_bayes.monitor import constants
from tefd_bayes.monitor.normal.gaussian import Dynamics
from tefd_bayes.monitor.normal.regression import (
    ERROR,
    PAST_ERROR,
    PAST_VALUE,
    VALUE,
    Regression,
    predict,
    set_level,
)

# With them go the deviation's error from new ranges, and the innovation's as a factor.
INNOVATION, DEVIATION, LEVEL, BEYOND, ROOM = range(5)

MOST_SUSPECTS = 4
_SETTLING_ROWS = 32
_USUAL_LEVEL = 3.0
_LAST_LEVEL, _LAST_ERROR, _WAS_SUSPECT = range(3)


class Regimes(NamedTuple):
    """The ways of running that are fine: first the baseline's, then each that was accepted.

    Attributes
    ----------
    offsets, scales : ndarray
        By regime, each residual's mean and its spread relative to the baseline's. The offsets
        also hold the error from new ranges, which the regime has since made known.
    """

    offsets: Annotated[np.ndarray, float, "regime", 4, "sensor"]
    scales: Annotated[np.ndarray, float, "regime", 3, "sensor"]

    @staticmethod
    def baseline(width: int) -> "Regimes":
        """Return the baseline's alone."""
        return Regimes(np.zeros((1, 4, width)), np.ones((1, 3, width)))


class Judge(NamedTuple):
    """What `residuals_of` needs to know; make one with `judge_for`."""

    regression: Regression
    regimes: Regimes
    ranges: np.ndarray
    gain_errors: np.ndarray
    is_input: np.ndarray
    is_linked: np.ndarray
    suspect: float


def judge_for(
    dynamics: Dynamics, regression: Regression, regimes: Regimes, is_input: np.ndarray
) -> Judge:
    """Return the arguments of `residuals_of` that never change."""
    parents = regression.parents()
    limits = dynamics.ranges, dynamics.gain_errors
    return Judge(regression, regimes, *limits, is_input, parents | parents.T, constants.SUSPECT)


class Past(NamedTuple):
    """What `residuals_of` remembers.

    Attributes
    ----------
    bases : ndarray
        See `regression`.
    signals : ndarray
        Each signal's last level, how unsure that is, and whether it was a suspect.
    regime : ndarray
        The last regime, the rows since it began, and the rows that the plant has left to settle.
    """

    bases: Annotated[np.ndarray, float, "factor", 4]
    signals: Annotated[np.ndarray, float, 3, "sensor"]
    regime: Annotated[np.ndarray, int, 3]

    @staticmethod
    def none(regression: Regression) -> "Past":
        """Return that of a run's start."""
        signals = np.repeat([[0.0], [1.0], [0.0]], len(regression.noise), axis=1)
        return Past(regression.new_memory(), signals, np.zeros(3, int))


@kernel
def residuals_of(
    judge: Judge, levels: np.ndarray, innovations: np.ndarray, past: Past
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the next rows' residuals, by row, kind and signal, and their expected levels.

    Last comes whether the plant is settling into another regime, when it has no residuals.
    A missing signal is replaced by its expected value. So is a suspect, the one that deviates
    most, so that the signals which it predicts are not blamed for its fault (Dunia and Qin, 1998,
    AIChE Journal 44).
    """
    model, (n_rows, width) = judge.regression, levels.shape
    (offsets, scales), bases, memory = judge.regimes, past.bases, past.signals
    is_settling = np.zeros(n_rows, np.bool_)
    residuals = np.empty((n_rows, 5, width), np.float32)
    expected = np.empty((n_rows, width), np.float32)
    fits, is_barred = np.empty((3, width)), np.empty(width, np.int8)
    for row in range(n_rows):
        level, out = levels[row], residuals[row]
        reach = _take_row(judge, level, bases, memory)
        for j in range(width):
            fits[0, j], fits[1, j], fits[2, j] = predict(model, bases, j)
            is_barred[j] = judge.is_input[j]
        regime = _likeliest_regime(judge, level, fits) if len(offsets) > 1 else 0
        offset, scale = offsets[regime], scales[regime]
        _make_room(judge, level, offset[LEVEL], out[ROOM])

        for n_suspects in range(MOST_SUSPECTS + 1):
            suspect, strongest = -1, 0.0
            for j in range(width):
                noise, beyond = model.noise[j], max(fits[2, j] - offset[BEYOND, j], 0.0)
                error = np.sqrt((noise * scale[DEVIATION, j]) ** 2 + fits[1, j] ** 2 + beyond**2)
                deviation = (level[j] - fits[0, j] - offset[DEVIATION, j]) / error
                innovation = (innovations[row, j] - offset[INNOVATION, j]) / scale[INNOVATION, j]
                out[INNOVATION, j], out[DEVIATION, j] = innovation, deviation
                out[LEVEL, j] = (level[j] - offset[LEVEL, j]) / (scale[LEVEL, j] * reach)
                out[BEYOND, j], expected[row, j] = beyond, fits[0, j] + offset[DEVIATION, j]
                if abs(deviation) > judge.suspect and not is_barred[j]:
                    claim = (deviation**2 + innovation**2) * (1 + 3 * memory[_WAS_SUSPECT, j])
                    if claim > strongest:
                        suspect, strongest = j, claim
            if suspect < 0 or n_suspects == MOST_SUSPECTS:
                break
            set_level(model, bases, suspect, expected[row, suspect], model.noise[suspect])
            for j in range(width):
                # Two suspects that stood in for each other could both lose touch with the plant.
                if judge.is_linked[suspect, j]:
                    fits[0, j], fits[1, j], fits[2, j] = predict(model, bases, j)
                    is_barred[j] = 1
            is_barred[suspect] = 2

        is_settling[row] = _is_settling(regime, past.regime)
        for j in range(width):
            if is_settling[row]:
                out[INNOVATION, j] = out[DEVIATION, j] = out[LEVEL, j] = np.nan
            memory[_WAS_SUSPECT, j] = is_barred[j] == 2
        for b in range(len(bases)):
            bases[b, PAST_VALUE] = bases[b, VALUE]
            bases[b, PAST_ERROR] = bases[b, ERROR] if bases[b, ERROR] > 1e-9 else 0.0
    return residuals, expected, is_settling


@kernel
def _is_settling(regime: int, last: np.ndarray) -> bool:
    """Grant time after a change of regime, unless the plant only wavers between two."""
    if regime != last[0]:
        if last[1] >= 2 * _SETTLING_ROWS:
            last[2] = _SETTLING_ROWS
        last[0], last[1] = regime, 0
    last[1], last[2] = last[1] + 1, max(last[2] - 1, 0)
    return last[2] > 0


@kernel
def _take_row(judge: Judge, level: np.ndarray, bases: np.ndarray, memory: np.ndarray) -> float:
    """Set the bases. Return how far the inputs are out of range, which all levels may follow."""
    model, reach, has_gaps = judge.regression, 1.0, False
    for j in range(len(level)):
        if level[j] == level[j]:
            memory[_LAST_LEVEL, j], memory[_LAST_ERROR, j] = level[j], 0.0
            if judge.is_input[j]:
                reach = max(reach, abs(level[j]) / _USUAL_LEVEL)
        else:
            memory[_LAST_ERROR, j], has_gaps = max(memory[_LAST_ERROR, j], model.noise[j]), True
        set_level(model, bases, j, memory[_LAST_LEVEL, j], memory[_LAST_ERROR, j])
    for j in range(len(level) if has_gaps else 0):
        if level[j] != level[j]:
            guess, unsure, beyond = predict(model, bases, j)
            error = model.noise[j] + unsure + beyond
            if error > 1:  # no better than its mean
                guess, error = 0.0, 1.0
            memory[_LAST_LEVEL, j], memory[_LAST_ERROR, j] = guess, error
            set_level(model, bases, j, guess, error)
    return reach


@kernel
def _make_room(judge: Judge, level: np.ndarray, offset: np.ndarray, room: np.ndarray) -> None:
    """Write by what factor the signals that are out of range make each innovation less sure."""
    for j in range(len(level)):
        room[j] = 1
    for k in range(len(level)):
        shifted = level[k] - offset[k]
        if shifted < judge.ranges[0, k] or shifted > judge.ranges[1, k]:
            excess = np.float32(max(judge.ranges[0, k] - shifted, shifted - judge.ranges[1, k]))
            for j in range(len(level)):
                room[j] += judge.gain_errors[k, j] * excess * excess
    for j in range(len(level)):
        room[j] = np.sqrt(room[j])


@kernel
def _likeliest_regime(judge: Judge, level: np.ndarray, fits: np.ndarray) -> int:
    """Compare under Cauchy errors, so that a fault in a few signals does not decide."""
    (offsets, scales), best, least = judge.regimes, 0, np.inf
    for regime in range(len(offsets)):
        offset, scale, cost = offsets[regime], scales[regime], 0.0
        for j in range(len(level)):
            if level[j] == level[j]:
                error = judge.regression.noise[j] * scale[DEVIATION, j] + fits[1, j]
                deviation = (level[j] - fits[0, j] - offset[DEVIATION, j]) / error
                distance = (level[j] - offset[LEVEL, j]) / scale[LEVEL, j]
                cost += np.log((1 + deviation**2) * error * (1 + distance**2) * scale[LEVEL, j])
        if cost < least:
            best, least = regime, cost
    return best
