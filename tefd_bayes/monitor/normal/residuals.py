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
    set_basis,
    set_level,
)

# With them go the deviation's error from new ranges, and the innovation's as a factor.
INNOVATION, DEVIATION, LEVEL, BEYOND, ROOM = range(5)

MOST_SUSPECTS = 4
_SETTLING_ROWS = 32
_SWITCH_COST = 12.0  # the log odds against a change of regime in any one row
_DEGREES = 4  # of freedom
_USUAL_LEVEL = 3.0
_LAST_LEVEL, _LAST_ERROR, _WAS_SUSPECT = range(3)
_ELIGIBLE, _BARRED, _SUSPECT = range(3)  # whether a signal may yet become a suspect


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


class Judge(NamedTuple):
    """What `residuals_of` needs to know; make one with `judge_for`."""

    regression: Regression
    regimes: Regimes
    ranges: np.ndarray
    gain_errors: np.ndarray
    echoes: np.ndarray
    is_input: np.ndarray
    is_linked: np.ndarray
    owners: np.ndarray
    suspect: float


def judge_for(
    dynamics: Dynamics, regression: Regression, regimes: Regimes, is_input: np.ndarray
) -> Judge:
    """Return the arguments of `residuals_of` that never change."""
    parents = regression.parents()
    echoes = (constants.ECHO * dynamics.gains()).astype(np.float32)
    np.fill_diagonal(echoes, 0)
    limits = dynamics.ranges, dynamics.gain_errors, echoes
    links = parents | parents.T, regression.owners()
    return Judge(regression, regimes, *limits, is_input, *links, constants.SUSPECT)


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
    costs : ndarray
        How much less likely each regime is than the likeliest, as a logarithm.
    """

    bases: Annotated[np.ndarray, float, "factor", 4]
    signals: Annotated[np.ndarray, float, 3, "sensor"]
    regime: Annotated[np.ndarray, int, 3]
    costs: Annotated[np.ndarray, float, "regime"]

    @staticmethod
    def none(judge: Judge) -> "Past":
        """Return that of a run's start."""
        signals = np.repeat([[0.0], [1.0], [0.0]], len(judge.is_input), axis=1)
        costs = np.zeros(len(judge.regimes.offsets))
        return Past(
            judge.regression.new_memory(), signals, np.array([0, 2 * _SETTLING_ROWS, 0]), costs
        )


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
    bases, memory, is_settling = past.bases, past.signals, np.zeros(n_rows, np.bool_)
    residuals = np.empty((n_rows, 5, width), np.float32)
    expected = np.empty((n_rows, width), np.float32)
    fits, roles = np.empty((3, width)), np.empty(width, np.int8)
    for row in range(n_rows):
        level, out = levels[row], residuals[row]
        reach, is_unsure = _take_row(judge, level, bases, memory), False
        for b in range(len(bases)):
            is_unsure |= bases[b, ERROR] > 0
        for j in range(width):
            fits[0, j], fits[1, j], fits[2, j] = predict(model, bases, j, is_unsure)
            roles[j] = _BARRED if judge.is_input[j] else _ELIGIBLE
        regime = 0
        if len(past.costs) > 1:
            regime = _likeliest_regime(judge, level, innovations[row], fits, past.costs)
        _make_room(judge, regime, level, out)
        _standardise(judge.regimes, regime, level, innovations[row], reach, out)
        _deviate(judge, regime, level, fits, out, expected[row])
        for _ in range(MOST_SUSPECTS):
            suspect = _prime_suspect(out, roles, memory, judge.suspect)
            if suspect < 0:
                break
            offset = np.float32(level[suspect] - expected[row, suspect])
            for j in range(width):
                out[ROOM, j] += (judge.echoes[suspect, j] * offset) ** 2
            set_level(model, bases, suspect, expected[row, suspect], model.noise[suspect])
            for j in range(width):
                # Two suspects that stood in for each other could both lose touch with the plant.
                if judge.is_linked[suspect, j]:
                    fits[0, j], fits[1, j], fits[2, j] = predict(model, bases, j, True)
                    roles[j] = _BARRED
            roles[suspect] = _SUSPECT
            _deviate(judge, regime, level, fits, out, expected[row])

        is_settling[row] = _is_settling(regime, past.regime)
        for j in range(width if is_settling[row] else 0):
            out[INNOVATION, j] = out[DEVIATION, j] = out[LEVEL, j] = np.nan
        for j in range(width):
            out[ROOM, j] = np.sqrt(out[ROOM, j])
        for j in range(width):
            memory[_WAS_SUSPECT, j] = roles[j] == _SUSPECT
        for b in range(len(bases)):
            bases[b, PAST_VALUE] = bases[b, VALUE]
            bases[b, PAST_ERROR] = bases[b, ERROR] if bases[b, ERROR] > 1e-9 else 0.0
    return residuals, expected, is_settling


@kernel
def _standardise(
    regimes: Regimes,
    regime: int,
    level: np.ndarray,
    innovation: np.ndarray,
    reach: float,
    out: np.ndarray,
) -> None:
    """Write the innovations and levels as this regime has them."""
    offsets, _, scales = regimes
    for j in range(len(level)):
        shifted = innovation[j] - offsets[regime, INNOVATION, j]
        out[INNOVATION, j] = shifted / scales[regime, INNOVATION, j]
    for j in range(len(level)):
        out[LEVEL, j] = (level[j] - offsets[regime, LEVEL, j]) / (scales[regime, LEVEL, j] * reach)


@kernel
def _deviate(
    judge: Judge,
    regime: int,
    level: np.ndarray,
    fits: np.ndarray,
    out: np.ndarray,
    expected: np.ndarray,
) -> None:
    """Write the expected levels and the deviations from them, given what `predict` returned."""
    (offsets, _, scales), noise = judge.regimes, judge.regression.noise
    for j in range(len(level)):
        out[BEYOND, j] = max(fits[2, j] - offsets[regime, BEYOND, j], 0.0)
        expected[j] = fits[0, j] + offsets[regime, DEVIATION, j]
    for j in range(len(level)):
        own, beyond = noise[j] * scales[regime, DEVIATION, j], np.float64(out[BEYOND, j])
        error = np.sqrt(own * own + fits[1, j] * fits[1, j] + beyond * beyond)
        out[DEVIATION, j] = (level[j] - expected[j]) / error


@kernel
def _prime_suspect(out: np.ndarray, roles: np.ndarray, memory: np.ndarray, least: float) -> int:
    """Return the signal that is furthest off, or -1. The last row's suspects come first."""
    suspect, strongest = -1, 0.0
    for j in range(len(roles)):
        if abs(out[DEVIATION, j]) > least and roles[j] == _ELIGIBLE:
            claim = np.float64(out[DEVIATION, j]) ** 2 + np.float64(out[INNOVATION, j]) ** 2
            claim *= 1 + 3 * memory[_WAS_SUSPECT, j]
            if claim > strongest:
                suspect, strongest = j, claim
    return suspect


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
        else:  # unknown until it is guessed, or two missing signals would vouch for each other
            memory[_LAST_ERROR, j], has_gaps = 1.0, True
    for b in range(len(judge.owners)):
        owner = np.uintp(judge.owners[b])
        set_basis(model, bases, b, memory[_LAST_LEVEL, owner], memory[_LAST_ERROR, owner])
    for j in range(len(level) if has_gaps else 0):
        if level[j] != level[j]:
            guess, unsure, beyond = predict(model, bases, j, True)
            error = model.noise[j] + unsure + beyond
            if error > 1:  # no better than its mean
                guess, error = 0.0, 1.0
            memory[_LAST_LEVEL, j], memory[_LAST_ERROR, j] = guess, error
            set_level(model, bases, j, guess, error)
    return reach


@kernel
def _make_room(judge: Judge, regime: int, level: np.ndarray, out: np.ndarray) -> None:
    """Write by what factor the signals that are out of range raise each innovation's variance."""
    for j in range(len(level)):
        out[ROOM, j] = 1
    for k in range(len(level)):
        shifted = level[k] - judge.regimes.offsets[regime, LEVEL, k]
        if shifted < judge.ranges[0, k] or shifted > judge.ranges[1, k]:
            excess = np.float32(max(judge.ranges[0, k] - shifted, shifted - judge.ranges[1, k]))
            for j in range(len(level)):
                out[ROOM, j] += judge.gain_errors[k, j] * excess * excess


@kernel
def _likeliest_regime(
    judge: Judge, level: np.ndarray, innovation: np.ndarray, fits: np.ndarray, costs: np.ndarray
) -> int:
    """Return the last regime of the likeliest path (Viterbi, 1967), and move its `costs` on.

    The errors are Student's t, so that a fault in a few signals does not decide.
    """
    (offsets, spreads, _), best = judge.regimes, 0
    for regime in range(len(costs)):
        offset, spread, cost = offsets[regime], spreads[regime], min(costs[regime], _SWITCH_COST)
        for j in range(len(level)):
            error = judge.regression.noise[j] * spread[DEVIATION, j] + fits[1, j]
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
