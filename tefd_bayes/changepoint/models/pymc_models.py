"""Every model written out in PyMC."""

from collections.abc import Callable, Mapping
from functools import singledispatch
from typing import Any

import numpy as np

from tefd_bayes._shared.checks import check_choice
from tefd_bayes._shared.errors import InputError
from tefd_bayes.changepoint.evidence.beta import RATE, SHAPE
from tefd_bayes.changepoint.evidence.regression import CORRELATION_PRIOR, NOISE_DOF, SPREAD
from tefd_bayes.changepoint.inputs import as_series
from tefd_bayes.changepoint.memberships import EDGE
from tefd_bayes.changepoint.models.beta import BetaSwitchpoint, PaperSwitchpoint
from tefd_bayes.changepoint.models.pymc_imports import pm, pt
from tefd_bayes.changepoint.models.rates import RateSwitchpoint
from tefd_bayes.changepoint.models.regression import RegressionSwitchpoint, whitened_design
from tefd_bayes.changepoint.models.switchpoint import Switchpoint


def switchpoint_model(
    memberships: Any,
    *,
    alpha: float = SHAPE,
    beta: float = RATE,
    priors: Mapping[str, Callable[[str], Any]] | None = None,
) -> Any:
    """Return the paper's model as a ``pm.Model``, to sample or to extend.

    The memberships are Beta(a, b) before the switchpoint m and Beta(c, d) from it on. m is uniform
    on 1..n, and m = n is no change.

    Parameters
    ----------
    memberships : sequence of float
        From 0 to 1, as `fuzzy_memberships` gives them. NaN is a gap, which keeps its position.
    alpha, beta : float
        The shape and rate of the Gamma prior on a, b, c and d.
    priors : mapping, optional
        Other priors for any of "a", "b", "c", "d" and "m": for each, a function that is given the
        name and makes the PyMC variable.

    Returns
    -------
    pm.Model
        With free variables a, b, c, d and m, and the observed variable "membership".

    Examples
    --------
    >>> import pymc as pm
    >>> late = {"m": lambda name: pm.DiscreteUniform(name, 3, 6)}
    >>> model = switchpoint_model([0.9, 0.8, 0.9, 0.2, 0.1, 0.2], priors=late)
    >>> [variable.name for variable in model.free_RVs]
    ['a', 'b', 'c', 'd', 'm']
    """
    series = as_series(memberships, min_samples=2)
    rows = np.flatnonzero(~np.isnan(series))
    if np.any((series[rows] < 0) | (series[rows] > 1)):
        raise InputError("memberships lie between 0 and 1; fuzzy_memberships makes them")
    if not (alpha > 0 and beta > 0):
        raise InputError(f"alpha and beta must be positive, not {alpha} and {beta}")
    makers: dict[str, Callable[[str], Any]] = {
        **dict.fromkeys("abcd", lambda name: pm.Gamma(name, alpha=alpha, beta=beta)),
        "m": lambda name: pm.DiscreteUniform(name, 1, series.size),
    }
    for name, maker in (priors or {}).items():
        check_choice("a prior's name", name, *makers)
        makers[name] = maker

    with pm.Model(coords={"position": rows}) as model:
        *shapes, m = (maker(name) for name, maker in makers.items())
        _memberships(series[rows].clip(EDGE, 1 - EDGE), m > rows, *shapes)
    return model


def _memberships(observed: np.ndarray, before: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    shapes = pt.switch(before, a, c), pt.switch(before, b, d)
    return pm.Beta("membership", *shapes, observed=observed, dims="position")


def _switchpoint(prior: np.ndarray) -> Any:
    """Return m, from a prior that has no change in place 0; in the model that is m = n."""
    chances = np.concatenate([[0.0], prior[1:], prior[:1]])
    allowed = np.flatnonzero(chances)
    return pm.Categorical("m", chances, initval=allowed[allowed.size // 2])


def _temper(variable: Any, observed: np.ndarray, weight: float) -> None:
    """Raise an observed variable's likelihood to a power."""
    pm.Potential("tempering", (weight - 1) * pm.logp(variable, observed).sum())


@singledispatch
def pymc_model(fitted: Switchpoint) -> Any:
    """Return a fitted model in PyMC, with nothing integrated out."""
    raise TypeError(f"{type(fitted).__name__} has no PyMC form")


@pymc_model.register
def _paper_model(fitted: PaperSwitchpoint) -> Any:
    return switchpoint_model(fitted.observed[1])


@pymc_model.register
def _fuzzy_model(fitted: BetaSwitchpoint) -> Any:
    prior, memberships = fitted.model, fitted.observed[1]
    places = np.arange(memberships.size)
    with pm.Model(coords={"position": places}) as model:
        a, b, c, d = (pm.Gamma(name, prior.a, prior.b) for name in "abcd")
        before = _switchpoint(fitted.m_prior) > places
        _temper(_memberships(memberships, before, a, b, c, d), memberships, prior.weight)
        penalty = prior.weight * prior.repeat_penalty
        pm.Potential("repeats", -penalty * pt.switch(before, a + b, c + d).sum())
    return model


@pymc_model.register
def _rate_model(fitted: RateSwitchpoint) -> Any:
    prior, family = (
        (pm.Gamma, pm.Poisson) if fitted.family == "poisson" else (pm.Beta, pm.Bernoulli)
    )
    y = np.rint(fitted.y).astype(np.int64)
    with pm.Model() as model:
        rates = prior("rates", fitted.model.a, fitted.model.b, shape=2)
        rate = pt.switch(_switchpoint(fitted.m_prior) > np.arange(y.size), rates[0], rates[1])
        _temper(family("y", rate * fitted.x, observed=y), y, fitted.model.weight)
    return model


@pymc_model.register
def _regression_model(fitted: RegressionSwitchpoint) -> Any:
    """Return the default model of the cleaned series, which is in units of its noise."""
    values, half = fitted.cleaned.values, NOISE_DOF / 2
    with pm.Model() as model:
        form = pm.Categorical("form", fitted.form_prior)
        correlation = pm.Categorical("correlation", CORRELATION_PRIOR)
        m, spread = _switchpoint(fitted.m_prior), pt.eq(form, SPREAD)
        variances = pm.InverseGamma("variances", half, half, shape=2, initval=np.ones(2))
        scales = pt.stack([variances[0], variances[0], variances[pt.switch(spread, 1, 0)]])
        coefficients = pm.Normal("coefficients", 0, pt.sqrt(fitted.g * scales))

        rho, gain, _, basis = whitened_design(pt, fitted.cleaned.ticks, form, correlation, m)
        mean = rho * np.roll(values, 1) + sum(coefficients[k] * basis[k] for k in range(3)) / gain
        variance = pt.switch(spread & (m <= np.arange(values.size)), variances[1], variances[0])
        pm.Normal("y", mean, pt.sqrt(variance) / gain, observed=values)
        pm.Potential("rounding", -(fitted.cleaned.rounding / variance).sum() / 2)
        # A change that a level and a trend already span is no change.
        distinct = ((basis[2] ** 2).sum() > 0) | pt.eq(m, values.size)
        pm.Potential("distinct", pt.switch(distinct, 0.0, -np.inf))
    return model
