"""Fit one change to one series."""

import warnings
from typing import Any, Literal

import numpy as np

from tefd_bayes._shared.checks import check_choice, check_count
from tefd_bayes._shared.errors import InputError
from tefd_bayes.changepoint.beta_switchpoint import BetaSwitchpoint
from tefd_bayes.changepoint.cleaning import clean
from tefd_bayes.changepoint.convergence import ConvergenceWarning, diagnose
from tefd_bayes.changepoint.inputs import as_series
from tefd_bayes.changepoint.memberships import fuzzy_memberships
from tefd_bayes.changepoint.posterior import Chains, ChangepointPosterior
from tefd_bayes.changepoint.regression_switchpoint import RegressionSwitchpoint
from tefd_bayes.changepoint.switchpoint import Switchpoint, normalised


def fit_changepoint(
    y: Any,
    method: Literal["exact", "metropolis"] = "exact",
    preset: Literal["paper"] | None = None,
    random_state: int | np.random.Generator | None = None,
    *,
    draws: int | None = None,
    tune: int = 300,
    chains: int = 4,
    proposal: Literal["guided", "walk", "prior"] = "guided",
) -> ChangepointPosterior:
    """Return the posterior of a single change in a series: whether there is one, and where.

    Parameters
    ----------
    y : list, array or Series
        In time order, with at least 6 valid samples. NaN and infinities are gaps, and positions
        count them.
    method : {"exact", "metropolis"}
        Integrate the parameters out, or sample them with PyMC. The posterior is the same.
    preset : {None, "paper"}
        The default model sees a change of level, slope or spread, and allows for autocorrelation,
        spikes and held values. "paper" is the fuzzy c-means and Beta model of "A New Fault
        Classification Approach Based on Decision Tree Induced by Genetic Programming", section 2.
    random_state : int or Generator, optional
        Seeds the chains, and the draws of ``to_arviz``.
    draws, tune, chains : int
        For "metropolis": the draws kept and the draws discarded in each chain, and the number of
        chains. By default, `draws` suits the model and the series.
    proposal : {"guided", "walk", "prior"}
        For "metropolis": a random walk with joint jumps to likely onsets, a random walk alone, or
        the paper's draws from the priors. The last two need ``preset="paper"``.

    Returns
    -------
    ChangepointPosterior

    Warns
    -----
    ConvergenceWarning
        If the chains have not converged.

    Examples
    --------
    >>> y = np.random.default_rng(0).normal(size=100)
    >>> fit_changepoint(y).changed
    False
    >>> y[60:] += 4
    >>> post = fit_changepoint(y)
    >>> post.onset, post.kind, post.credible_set(0.9)
    (60, 'level', array([60]))
    """
    check_settings(method, preset, draws=draws, tune=tune, chains=chains, proposal=proposal)
    series = as_series(y)
    fitted = _fit(series, preset)
    seed = None if random_state is None else np.random.default_rng(random_state).integers(2**63)

    sampled = None
    if method == "exact" or np.ptp(fitted.observed) == 0:
        mass = fitted.mass()
    else:
        sampled, mass = _sample(fitted, proposal, draws, tune, chains, np.random.default_rng(seed))
        if problems := sampled.convergence.problems:
            warnings.warn(
                f"the chains have not converged: {'; '.join(problems)}. "
                "Take more draws, or use method='exact'.",
                ConvergenceWarning,
                stacklevel=2,
            )

    pmf = np.zeros(series.size)
    pmf[fitted.rows[1:]] = _given_a_change(mass)
    index = y.index if hasattr(y, "iloc") else None
    p_change = float(mass[1:].sum() / (mass[0] + mass[1:].sum()))
    return ChangepointPosterior(p_change, pmf, series, index, fitted, sampled, seed)


def check_settings(method: str, preset: str | None, **sampler: Any) -> None:
    """Refuse settings that `fit_changepoint` does not have."""
    check_choice("method", method, "exact", "metropolis")
    check_choice("preset", preset, None, "paper")
    least = {"draws": 4, "tune": 0, "chains": 2}
    for name, value in sampler.items():
        if name not in {*least, "proposal"}:
            raise InputError(f"there is no setting named {name!r}")
        if name in least and not (name == "draws" and value is None):
            check_count(name, value, least[name])
    proposal = sampler.get("proposal", "guided")
    check_choice("proposal", proposal, "guided", "walk", "prior")
    if proposal != "guided" and (method, preset) != ("metropolis", "paper"):
        raise InputError(f"proposal={proposal!r} needs method='metropolis' and preset='paper'")


def _fit(series: np.ndarray, preset: str | None) -> Switchpoint:
    if preset is None and (cleaned := clean(series)).values.size:
        return RegressionSwitchpoint(cleaned)
    rows = np.flatnonzero(np.isfinite(series))
    # What cleaning found constant belongs to both centres equally.
    memberships = np.full(rows.size, 0.5) if preset is None else fuzzy_memberships(series)[rows]
    return BetaSwitchpoint(memberships, rows)


def _given_a_change(mass: np.ndarray) -> np.ndarray:
    """Return the onset's probabilities; where a change is ruled out, they are the prior's."""
    return normalised(mass[1:] if mass[1:].any() else np.ones(mass.size - 1))


def _sample(
    fitted: Switchpoint,
    proposal: str,
    draws: int | None,
    tune: int,
    chains: int,
    rng: np.random.Generator,
) -> tuple[Chains, np.ndarray]:
    from tefd_bayes.changepoint.metropolis import run_chains

    draws = draws or fitted.default_draws
    raw, accepted = run_chains(fitted, proposal, draws, tune, chains, rng)
    by_chain = [{name: values[chain] for name, values in raw.items()} for chain in range(chains)]
    masses = np.array([fitted.sampled_mass(chain) for chain in by_chain])
    flat = {name: np.concatenate(values) for name, values in raw.items()}
    kept = {name: v.reshape(chains, draws) for name, v in fitted.complete(flat, rng).items()}
    convergence = diagnose(kept, np.array([_given_a_change(mass) for mass in masses]))
    return Chains(kept, accepted, convergence), masses.mean(axis=0)
