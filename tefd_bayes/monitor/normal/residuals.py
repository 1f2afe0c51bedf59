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
from tefd_bayes.monitor.normal.regimes import (
    BEYOND,
    DEVIATION,
    INNOVATION,
    LEVEL,
    ROOM,
    SETTLING_ROWS,
    Regimes,
    is_settling,
    likeliest_regime,
)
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

MOST_SUSPECTS = 4
_USUAL_LEVEL = 3.0
_LAST_LEVEL, _LAST_ERROR, _WAS_SUSPECT = range(3)
_ELIGIBLE, _BARRED, _SUSPECT = range(3)  # whether a signal may yet become a suspect


class ResidualModel(NamedTuple):
    """What `residuals_of` needs to know; make one with `residual_model`."""

    regression: Regression
    regimes: Regimes
    ranges: np.ndarray
    gain_errors: np.ndarray
    echoes: np.ndarray
    is_input: np.ndarray
    is_linked: np.ndarray
    owners: np.ndarray
    suspect: float


def residual_model(
    dynamics: Dynamics, regression: Regression, regimes: Regimes, is_input: np.ndarray
) -> ResidualModel:
    """Return the arguments of `residuals_of` that never change."""
    parents = regression.parents()
    echoes = (constants.ECHO * dynamics.gains()).astype(np.float32)
    np.fill_diagonal(echoes, 0)
    limits = dynamics.ranges, dynamics.gain_errors, echoes
    links = parents | parents.T, regression.owners()
    return ResidualModel(regression, regimes, *limits, is_input, *links, constants.SUSPECT)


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
    def none(model: ResidualModel) -> "Past":
        """Return that of a run's start."""
        signals = np.repeat([[0.0], [1.0], [0.0]], len(model.is_input), axis=1)
        costs = np.zeros(len(model.regimes.offsets))
        return Past(
            model.regression.new_memory(), signals, np.array([0, 2 * SETTLING_ROWS, 0]), costs
        )


@kernel
def residuals_of(
    model: ResidualModel, levels: np.ndarray, innovations: np.ndarray, past: Past
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the next rows' residuals, by row, kind and signal, and their expected levels.

    Last comes whether the plant is settling into another regime, when it has no residuals.
    A missing signal is replaced by its expected value. So is a suspect, the one that deviates
    most, so that the signals which it predicts are not blamed for its fault (Dunia and Qin, 1998,
    AIChE Journal 44).
    """
    regression, (n_rows, width) = model.regression, levels.shape
    bases, memory, settling = past.bases, past.signals, np.zeros(n_rows, np.bool_)
    residuals = np.empty((n_rows, 5, width), np.float32)
    expected = np.empty((n_rows, width), np.float32)
    fits, roles = np.empty((3, width)), np.empty(width, np.int8)
    for row in range(n_rows):
        level, out = levels[row], residuals[row]
        reach, is_unsure = _take_row(model, level, bases, memory), False
        for b in range(len(bases)):
            is_unsure |= bases[b, ERROR] > 0
        for j in range(width):
            fits[0, j], fits[1, j], fits[2, j] = predict(regression, bases, j, is_unsure)
            roles[j] = _BARRED if model.is_input[j] else _ELIGIBLE
        regime = 0
        if len(past.costs) > 1:
            regime = likeliest_regime(
                model.regimes, regression.noise, level, innovations[row], fits, past.costs
            )
        _make_room(model, regime, level, out)
        _standardise(model.regimes, regime, level, innovations[row], reach, out)
        _deviate(model, regime, level, fits, out, expected[row])
        for _ in range(MOST_SUSPECTS):
            suspect = _prime_suspect(out, roles, memory, model.suspect)
            if suspect < 0:
                break
            offset = np.float32(level[suspect] - expected[row, suspect])
            for j in range(width):
                out[ROOM, j] += (model.echoes[suspect, j] * offset) ** 2
            set_level(regression, bases, suspect, expected[row, suspect], regression.noise[suspect])
            for j in range(width):
                # Two suspects that stood in for each other could both lose touch with the plant.
                if model.is_linked[suspect, j]:
                    fits[0, j], fits[1, j], fits[2, j] = predict(regression, bases, j, True)
                    roles[j] = _BARRED
            roles[suspect] = _SUSPECT
            _deviate(model, regime, level, fits, out, expected[row])

        settling[row] = is_settling(regime, past.regime)
        for j in range(width if settling[row] else 0):
            out[INNOVATION, j] = out[DEVIATION, j] = out[LEVEL, j] = np.nan
        for j in range(width):
            out[ROOM, j] = np.sqrt(out[ROOM, j])
        for j in range(width):
            memory[_WAS_SUSPECT, j] = roles[j] == _SUSPECT
        for b in range(len(bases)):
            bases[b, PAST_VALUE] = bases[b, VALUE]
            bases[b, PAST_ERROR] = bases[b, ERROR] if bases[b, ERROR] > 1e-9 else 0.0
    return residuals, expected, settling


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
    model: ResidualModel,
    regime: int,
    level: np.ndarray,
    fits: np.ndarray,
    out: np.ndarray,
    expected: np.ndarray,
) -> None:
    """Write the expected levels and the deviations from them, given what `predict` returned."""
    (offsets, _, scales), noise = model.regimes, model.regression.noise
    for j in range(len(level)):
        out[BEYOND, j] = max(fits[2, j] - offsets[regime, BEYOND, j], 0.0)
        expected[j] = fits[0, j] + offsets[regime, DEVIATION, j]
    for j in range(len(level)):
        own, beyond = noise[j] * scales[regime, DEVIATION, j], np.float64(out[BEYOND, j])
        error = np.sqrt(own * own + fits[1, j] * fits[1, j] + beyond * beyond)
        out[DEVIATION, j] = (level[j] - expected[j]) / error


@kernel
def _prime_suspect(out: np.ndarray, roles: np.ndarray, memory: np.ndarray, least: float) -> int:
    """Return the signal that is furthest off, or -1.

    The last row's suspects come first, and need half the deviation, so that noise frees none.
    """
    suspect, strongest = -1, 0.0
    for j in range(len(roles)):
        was_suspect = memory[_WAS_SUSPECT, j]
        if abs(out[DEVIATION, j]) > least / (1 + was_suspect) and roles[j] == _ELIGIBLE:
            claim = np.float64(out[DEVIATION, j]) ** 2 + np.float64(out[INNOVATION, j]) ** 2
            claim *= 1 + 3 * was_suspect
            if claim > strongest:
                suspect, strongest = j, claim
    return suspect


@kernel
def _take_row(
    model: ResidualModel, level: np.ndarray, bases: np.ndarray, memory: np.ndarray
) -> float:
    """Set the bases. Return how far the inputs are out of range, which all levels may follow."""
    regression, reach, has_gaps = model.regression, 1.0, False
    for j in range(len(level)):
        if level[j] == level[j]:
            memory[_LAST_LEVEL, j], memory[_LAST_ERROR, j] = level[j], 0.0
            if model.is_input[j]:
                reach = max(reach, abs(level[j]) / _USUAL_LEVEL)
        else:  # unknown until it is guessed, or two missing signals would vouch for each other
            memory[_LAST_ERROR, j], has_gaps = 1.0, True
    for b in range(len(model.owners)):
        owner = np.uintp(model.owners[b])
        set_basis(regression, bases, b, memory[_LAST_LEVEL, owner], memory[_LAST_ERROR, owner])
    for j in range(len(level) if has_gaps else 0):
        if level[j] != level[j]:
            guess, unsure, beyond = predict(regression, bases, j, True)
            error = regression.noise[j] + unsure + beyond
            if error > 1:  # no better than its mean
                guess, error = 0.0, 1.0
            memory[_LAST_LEVEL, j], memory[_LAST_ERROR, j] = guess, error
            set_level(regression, bases, j, guess, error)
    return reach


@kernel
def _make_room(model: ResidualModel, regime: int, level: np.ndarray, out: np.ndarray) -> None:
    """Write by what factor the signals that are out of range raise each innovation's variance."""
    for j in range(len(level)):
        out[ROOM, j] = 1
    for k in range(len(level)):
        shifted = level[k] - model.regimes.offsets[regime, LEVEL, k]
        if shifted < model.ranges[0, k] or shifted > model.ranges[1, k]:
            excess = np.float32(max(model.ranges[0, k] - shifted, shifted - model.ranges[1, k]))
            for j in range(len(level)):
                out[ROOM, j] += model.gain_errors[k, j] * excess * excess
