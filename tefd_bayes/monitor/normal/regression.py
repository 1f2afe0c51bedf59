"""Each signal as a sum of terms in the others, and how unsure that sum is.

A *basis* is a running mean of one signal, or its distance from a knot. A *term* is a coefficient
times two bases, either of which may be the constant 1.
"""

from typing import Annotated, NamedTuple

import numpy as np

from tefd_bayes._shared.jit import inlined, kernel
from tefd_bayes.monitor.storage import PerSensor

VALUE, ERROR, PAST_VALUE, PAST_ERROR = range(4)  # of a basis
_COEFFICIENT, _LOW, _HIGH, _SLOPE_ERROR = range(4)


class Regression(NamedTuple):
    """The bases and terms of all signals, in the order of the signals.

    Attributes
    ----------
    basis_starts, term_starts : ndarray
        Where each signal's bases, and the terms that predict it, begin.
    rates, knots : ndarray
        The weight of a new row in each basis, and its knot or NaN.
    lag_errors : ndarray
        How far a basis may be off at the start of a run, before it has a past.
    factors : ndarray
        Each term's two bases; one past the last is the constant.
    terms : ndarray
        Each term's coefficient, its lowest and highest value in the baseline, and the error to
        allow for each unit beyond those.
    noise : ndarray
        Each signal's error on unseen rows.
    """

    basis_starts: Annotated[np.ndarray, int, "edge"]
    rates: Annotated[np.ndarray, float, "basis"]
    knots: Annotated[np.ndarray, float, "basis"]
    lag_errors: Annotated[np.ndarray, float, "basis"]
    term_starts: Annotated[np.ndarray, int, "edge"]
    factors: Annotated[np.ndarray, int, "term", 2]
    terms: Annotated[np.ndarray, float, "term", 4]
    noise: PerSensor

    def check(self) -> None:
        """Refuse indices that would send the compiled code out of bounds."""
        for starts, items in [(self.basis_starts, self.rates), (self.term_starts, self.terms)]:
            steps = np.diff(starts, prepend=0, append=len(items))
            if len(starts) != len(self.noise) + 1 or (steps < 0).any():
                raise ValueError("the regression's parts do not fit together")
        if not ((self.factors >= 0) & (self.factors <= len(self.rates))).all():
            raise ValueError("a term has no such basis")

    def owners(self) -> np.ndarray:
        """Return the signal of each basis."""
        return np.arange(len(self.noise)).repeat(np.diff(self.basis_starts))

    def parents(self) -> np.ndarray:
        """Return, for each signal in a row, which others predict it."""
        width, owners = len(self.noise), np.r_[self.owners(), len(self.noise)]
        links = np.zeros((width, width + 1), bool)
        links[np.arange(width).repeat(np.diff(self.term_starts))[:, None], owners[self.factors]] = 1
        return links[:, :-1]

    def new_memory(self) -> np.ndarray:
        """Return the bases at the start of a run."""
        memory = np.zeros((len(self.rates) + 1, 4))
        memory[:-1, PAST_VALUE], memory[:-1, PAST_ERROR] = np.nan, self.lag_errors
        memory[-1, [VALUE, PAST_VALUE]] = 1
        return memory


@inlined
def _advance(past: float, level: float, rate: float, knot: float) -> float:
    if knot == knot:
        return abs(level - knot)
    return past + rate * (level - past) if past == past else level


@kernel
def basis_values(
    levels: np.ndarray, owners: np.ndarray, rates: np.ndarray, knots: np.ndarray
) -> np.ndarray:
    """Return the bases of one unbroken stretch without gaps, by row."""
    values = np.empty((len(levels), len(rates)), np.float32)
    for row in range(len(levels)):
        for b in range(len(rates)):
            past = values[row - 1, b] if row else np.nan
            values[row, b] = _advance(past, levels[row, owners[b]], rates[b], knots[b])
    return values


@inlined
def set_basis(model: Regression, bases: np.ndarray, b: int, level: float, error: float) -> None:
    """Take `level`, give or take `error`, as the present value of a basis' signal."""
    rate = model.rates[b]
    bases[b, VALUE] = _advance(bases[b, PAST_VALUE], level, rate, model.knots[b])
    bases[b, ERROR] = (1 - rate) * bases[b, PAST_ERROR] + rate * error


@inlined
def set_level(model: Regression, bases: np.ndarray, j: int, level: float, error: float) -> None:
    """Set all the bases of one signal."""
    for b in range(model.basis_starts[j], model.basis_starts[j + 1]):
        set_basis(model, bases, b, level, error)


@inlined
def plausible(expected: float, level: float, low: float, high: float) -> float:
    """Return an expected value that is not wild, for a signal known from `low` to `high`.

    A new load takes the reading out of that range as well. If only the expectation goes far, the
    signals behind it are at fault.
    """
    if expected > high and level == level:
        return min(expected, high + (high - low) + 2 * max(level - high, 0))
    if expected < low and level == level:
        return max(expected, low - (high - low) - 2 * max(low - level, 0))
    return expected


@inlined
def predict(
    model: Regression, bases: np.ndarray, j: int, is_unsure: bool
) -> tuple[float, float, float]:
    """Return a signal's expected value, its error from unsure bases, and that from new ranges."""
    expected = unsure = beyond = 0.0
    # Unsigned indices spare each look-up its test for a negative one.
    for t in range(np.uintp(model.term_starts[j]), np.uintp(model.term_starts[j + 1])):
        a, b = np.uintp(model.factors[t, 0]), np.uintp(model.factors[t, 1])
        value, coefficient = bases[a, VALUE] * bases[b, VALUE], model.terms[t, _COEFFICIENT]
        expected += coefficient * value
        if is_unsure:
            error = bases[a, ERROR] * abs(bases[b, VALUE]) + bases[b, ERROR] * abs(bases[a, VALUE])
            unsure += abs(coefficient) * (error + bases[a, ERROR] * bases[b, ERROR])
        if value > model.terms[t, _HIGH] or value < model.terms[t, _LOW]:
            excess = max(value - model.terms[t, _HIGH], model.terms[t, _LOW] - value)
            beyond += model.terms[t, _SLOPE_ERROR] * excess
    return expected, unsure, beyond
