"""Both models written out in PyMC."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from tefd_bayes._shared.checks import check_choice
from tefd_bayes._shared.errors import InputError
from tefd_bayes.changepoint import evidence
from tefd_bayes.changepoint.beta_evidence import RATE, SHAPE
from tefd_bayes.changepoint.beta_switchpoint import SHAPES
from tefd_bayes.changepoint.cleaning import Cleaned
from tefd_bayes.changepoint.inputs import as_series
from tefd_bayes.changepoint.memberships import EDGE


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
    from tefd_bayes.changepoint._pymc import pm

    series = as_series(memberships, min_samples=2)
    rows = np.flatnonzero(~np.isnan(series))
    if np.any((series[rows] < 0) | (series[rows] > 1)):
        raise InputError("memberships lie between 0 and 1; fuzzy_memberships makes them")
    if not (alpha > 0 and beta > 0):
        raise InputError(f"alpha and beta must be positive, not {alpha} and {beta}")
    makers: dict[str, Callable[[str], Any]] = {
        **dict.fromkeys(SHAPES, lambda name: pm.Gamma(name, alpha=alpha, beta=beta)),
        "m": lambda name: pm.DiscreteUniform(name, 1, series.size),
    }
    for name, maker in (priors or {}).items():
        check_choice("a prior's name", name, *makers)
        makers[name] = maker

    with pm.Model(coords={"position": rows}) as model:
        a, b, c, d, m = (maker(name) for name, maker in makers.items())
        before = m > rows
        pm.Beta(
            "membership",
            alpha=pm.math.switch(before, a, c),
            beta=pm.math.switch(before, b, d),
            observed=series[rows].clip(EDGE, 1 - EDGE),
            dims="position",
        )
    return model


def regression_model(cleaned: Cleaned) -> Any:
    """Return the default model, given a change, with nothing integrated out."""
    import pytensor.tensor as pt

    from tefd_bayes.changepoint._pymc import pm

    values, ticks = cleaned.values, cleaned.ticks
    places, time = np.arange(values.size), ticks.cumsum().astype(float)
    lagged = np.concatenate([[0.0], time[:-1]])
    with pm.Model() as model:
        form = pm.Categorical("form", evidence.FORM_PRIOR)
        correlation = pm.Categorical("correlation", evidence.CORRELATION_PRIOR)
        m = pm.DiscreteUniform("m", 1, values.size - 1)
        half = evidence.NOISE_DOF / 2
        variances = pm.InverseGamma("variances", half, half, shape=2, initval=np.ones(2))

        spread = pt.eq(form, evidence.SPREAD)
        trend = pt.eq(form, evidence.STEP_ON_TREND) | pt.eq(form, evidence.RAMP_ON_TREND)
        ramp = pt.eq(form, evidence.RAMP) | pt.eq(form, evidence.RAMP_ON_TREND)
        scales = pt.stack([variances[0], variances[0], variances[pt.switch(spread, 1, 0)]])
        coefficients = pm.Normal("coefficients", 0, pt.sqrt(evidence.prior_width(values) * scales))

        phi = pt.as_tensor(evidence.CORRELATIONS)[correlation]
        rho = pt.as_tensor(evidence.CORRELATIONS[:, None] ** ticks * (places > 0))[correlation]
        rho = pt.switch(spread & pt.eq(places, m), 0.0, rho)
        gain = pt.sqrt((1 - phi**2) / (1 - rho**2))
        after, knee = m <= places, pt.as_tensor(time)[pt.clip(m - 1, 0, values.size - 1)]
        duration = pt.as_tensor(evidence.DURATIONS)[form]
        top = pt.as_tensor(time)[pt.clip(m + duration - 1, 0, values.size - 1)]
        height = pt.switch(ramp, time[-1], top - knee)
        ramped = pt.clip(time - knee, 0, height) - rho * pt.clip(lagged - knee, 0, height)
        columns = (
            gain * pt.switch(spread & after, 0.0, 1 - rho),
            gain * trend * (time - rho * lagged),
            gain * pt.switch(ramp | (duration > 1), ramped, after - rho * (m < places)),
        )

        residual = gain * (values - rho * np.roll(values, 1))
        basis: list[Any] = []
        for k, column in enumerate(columns):  # Zellner's prior is spherical on an orthonormal basis
            free = column - sum((unit * column).sum() * unit for unit in basis)
            energy = (free**2).sum()
            distinct = energy > evidence.COLLINEAR * (column**2).sum()
            basis.append(pt.switch(distinct, free / pt.sqrt(energy), 0.0))
            residual = residual - coefficients[k] * basis[k]
        variance = pt.switch(spread & after, variances[1], variances[0])
        misfit = (residual**2 + cleaned.rounding) / variance + pt.log(variance / gain**2)
        # A change that a level and a trend already span is no change.
        pm.Potential("y", pt.switch(distinct, -misfit.sum() / 2, -np.inf))
    return model
