"""Every model written out in PyMC."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from tefd_bayes._shared.checks import check_choice
from tefd_bayes._shared.errors import InputError
from tefd_bayes.changepoint.cleaning import Cleaned
from tefd_bayes.changepoint.families import POISSON
from tefd_bayes.changepoint.inputs import as_series
from tefd_bayes.changepoint.memberships import EDGE
from tefd_bayes.changepoint.models import regression_evidence as evidence
from tefd_bayes.changepoint.models._pymc import pm, pt
from tefd_bayes.changepoint.models.beta_evidence import RATE, SHAPE
from tefd_bayes.changepoint.models.conjugate import Conjugate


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


def _clip(value: Any, low: Any, high: Any) -> Any:
    """Clip with operations that NumPy has; uncompiled, ``pt.clip`` takes one value at a time."""
    return pt.minimum(pt.maximum(value, low), high)


def _temper(variable: Any, observed: np.ndarray, weight: float) -> None:
    """Raise an observed variable's likelihood to a power."""
    pm.Potential("tempering", (weight - 1) * pm.logp(variable, observed).sum())


def beta_model(fitted: Conjugate, memberships: np.ndarray, m_prior: np.ndarray) -> Any:
    """Return the fuzzy model."""
    places = np.arange(memberships.size)
    with pm.Model(coords={"position": places}) as model:
        a, b, c, d = (pm.Gamma(name, fitted.a, fitted.b) for name in "abcd")
        before = _switchpoint(m_prior) > places
        _temper(_memberships(memberships, before, a, b, c, d), memberships, fitted.weight)
        pm.Potential("blur", -fitted.weight * fitted.blur * pt.switch(before, a + b, c + d).sum())
    return model


def rate_model(fitted: Conjugate, exposure: np.ndarray, y: np.ndarray, m_prior: np.ndarray) -> Any:
    """Return the model of counts or events."""
    prior, family = (pm.Gamma, pm.Poisson) if fitted.family == POISSON else (pm.Beta, pm.Bernoulli)
    y = np.rint(y).astype(np.int64)
    with pm.Model() as model:
        rates = prior("rates", fitted.a, fitted.b, shape=2)
        rate = pt.switch(_switchpoint(m_prior) > np.arange(y.size), rates[0], rates[1])
        _temper(family("y", rate * exposure, observed=y), y, fitted.weight)
    return model


def regression_model(
    cleaned: Cleaned, width: float, form_prior: np.ndarray, m_prior: np.ndarray
) -> Any:
    """Return the default model of the cleaned series, which is in units of its noise."""
    values, ticks = cleaned.values, cleaned.ticks
    places, time = np.arange(values.size), ticks.cumsum()
    lagged = np.concatenate([[0.0], time[:-1]])
    with pm.Model() as model:
        form = pm.Categorical("form", form_prior)
        correlation = pm.Categorical("correlation", evidence.CORRELATION_PRIOR)
        m = _switchpoint(m_prior)
        half = evidence.NOISE_DOF / 2
        variances = pm.InverseGamma("variances", half, half, shape=2, initval=np.ones(2))

        spread = pt.eq(form, evidence.SPREAD)
        trend = pt.eq(form, evidence.STEP_ON_TREND) | pt.eq(form, evidence.RAMP_ON_TREND)
        ramp = pt.eq(form, evidence.RAMP) | pt.eq(form, evidence.RAMP_ON_TREND)
        scales = pt.stack([variances[0], variances[0], variances[pt.switch(spread, 1, 0)]])
        coefficients = pm.Normal("coefficients", 0, pt.sqrt(width * scales))

        phi = pt.as_tensor(evidence.CORRELATIONS)[correlation]
        rho = phi ** evidence.lags(ticks).astype(np.int64) * (places > 0)
        rho = pt.switch(spread & pt.eq(places, m), 0.0, rho)
        gain = pt.sqrt((1 - phi**2) / (1 - rho**2))
        after, knee = m <= places, pt.as_tensor(time)[_clip(m - 1, 0, values.size - 1)]
        duration = pt.as_tensor(evidence.DURATIONS)[form]
        top = pt.as_tensor(time)[_clip(m + duration - 1, 0, values.size - 1)]
        height = pt.switch(ramp, time[-1], top - knee)
        ramped = _clip(time - knee, 0, height) - rho * _clip(lagged - knee, 0, height)
        columns = (
            gain * pt.switch(spread & after, 0.0, 1 - rho),
            gain * trend * (time - rho * lagged),
            gain * pt.switch(ramp | (duration > 1), ramped, after - rho * (m < places)),
        )

        mean = rho * np.roll(values, 1)
        basis: list[Any] = []
        for k, column in enumerate(columns):  # Zellner's prior is spherical on an orthonormal basis
            free = column - sum((unit * column).sum() * unit for unit in basis)
            energy = (free**2).sum()
            distinct = energy > evidence.COLLINEAR * (column**2).sum()
            basis.append(distinct * free / pt.sqrt(pt.switch(distinct, energy, 1.0)))
            mean = mean + coefficients[k] * basis[k] / gain
        variance = pt.switch(spread & after, variances[1], variances[0])
        pm.Normal("y", mean, pt.sqrt(variance) / gain, observed=values)
        pm.Potential("rounding", -(cleaned.rounding / variance).sum() / 2)
        # A change that a level and a trend already span is no change.
        pm.Potential("distinct", pt.switch(distinct | pt.eq(m, values.size), 0.0, -np.inf))
    return model
