"""Fit one change to one series, or to a table of sensors that share it."""

import warnings
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np

from tefd_bayes._shared.checks import as_pandas, check_choice, check_count
from tefd_bayes._shared.errors import InputError
from tefd_bayes.changepoint.convergence import ConvergenceWarning, diagnose
from tefd_bayes.changepoint.inputs import (
    as_series,
    as_table,
    is_table,
    read_timeline,
    usable_sensors,
)
from tefd_bayes.changepoint.models.beta import PaperSwitchpoint
from tefd_bayes.changepoint.models.switchpoint import Switchpoint, normalised
from tefd_bayes.changepoint.posterior import Chains, ChangepointPosterior
from tefd_bayes.changepoint.prepared import Prepared, check_model, prepare
from tefd_bayes.changepoint.priors import read_priors
from tefd_bayes.changepoint.shared import fit_shared
from tefd_bayes.changepoint.single import fit_one_change


def fit_changepoint(
    y: Any,
    method: Literal["exact", "metropolis"] = "exact",
    preset: Literal["paper"] | None = None,
    random_state: int | np.random.Generator | None = None,
    *,
    model: Literal["regression", "fuzzy"] | None = None,
    family: str | None = None,
    period: Any = None,
    priors: Mapping[str, Any] | None = None,
    draws: int | None = None,
    tune: int = 300,
    chains: int = 4,
    proposal: Literal["guided", "walk", "prior"] = "guided",
) -> Any:
    """Return the posterior of a single change: whether there is one, where, and how large.

    Parameters
    ----------
    y : list, array, Series or table
        At least 6 valid samples, in time order unless an index gives their times. NaN and
        infinities are gaps, and positions count them. The columns of a table share one onset.
    method : {"exact", "metropolis"}
        Integrate the parameters out, or sample the PyMC model. The posterior is the same.
    preset : {None, "paper"}
        "paper" is the fuzzy model exactly as in "A New Fault Classification Approach Based on
        Decision Tree Induced by Genetic Programming", section 2. It finds a change in most noise.
    model : {"regression", "fuzzy"}, optional
        The default, "regression", sees a change of level, slope or spread in the readings. "fuzzy"
        sees one in the Beta distribution of their c-means memberships. Both allow for
        autocorrelation, spikes and held values.
    family : {"normal", "student", "lognormal", "poisson", "bernoulli"}, optional
        The distribution of the readings; by default it is found from them.
    period : float, str or Timedelta, optional
        The length of a cycle, in rows or as a duration such as "24h", or 0 for none. By default it
        is found from the data.
    priors : dict, optional
        "change" is the probability of one, 0.15 by default. "onset" is a ``(first, last)`` pair of
        index labels, a SciPy distribution over positions, or a weight for each row. "effect" is
        the standard deviation of a change's size, in the series' units.
    random_state : int or Generator, optional
        Seeds the chains, and the draws of ``to_arviz``.
    draws, tune, chains : int
        For "metropolis": the draws kept and the draws discarded in each chain, and the number of
        chains. By default, `draws` suits the model and the series.
    proposal : {"guided", "walk", "prior"}
        For "metropolis": joint jumps to likely onsets, a random walk, or
        the paper's draws from the priors. The last two need ``preset="paper"``.

    Returns
    -------
    ChangepointPosterior, or SharedChangepoint for a table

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
    sampler = {"draws": draws, "tune": tune, "chains": chains, "proposal": proposal}
    check_settings(
        method, preset, model=model, family=family, period=period, priors=priors, **sampler
    )
    y, family = as_pandas(y), check_model(model, family)
    seed = None if random_state is None else np.random.default_rng(random_state).integers(2**63)
    if is_table(y):
        if method != "exact" or preset:
            raise InputError("a shared onset is exact and has no preset; pass one series for those")
        table = as_table(y)
        timeline = read_timeline(y, len(table))
        sensors = {
            name: prepare(as_series(table[name]), timeline, family, period)
            for name in usable_sensors(table)
        }
        return fit_shared(sensors, read_priors(priors, timeline), timeline, seed)

    series = as_series(y)
    timeline = read_timeline(y, series.size)
    fitted: Switchpoint
    if preset:
        fitted = PaperSwitchpoint(Prepared(series[timeline.order], timeline.times, "beta"))
    else:
        prepared = prepare(series, timeline, family, period)
        fitted = fit_one_change(prepared, read_priors(priors, timeline))

    sampled, p_change, onset_mass = None, fitted.p_change, fitted.onset_mass
    if method == "metropolis" and fitted.log_factors[1:].max() > -np.inf:
        sampled, mass = _sample(fitted, proposal, draws, tune, chains, np.random.default_rng(seed))
        onset_mass = _given_a_change(mass, fitted)
        p_change = float(1 - mass[0]) if fitted.draws_no_change else p_change
        if problems := sampled.convergence.problems:
            warnings.warn(
                f"the chains have not converged: {'; '.join(problems)}. "
                "Take more draws, or use method='exact'.",
                ConvergenceWarning,
                stacklevel=2,
            )
    pmf = timeline.restore(fitted.onset_prior.over_rows(onset_mass))
    return ChangepointPosterior(p_change, pmf, series, timeline, seed, fitted, sampled)


def check_settings(method: str, preset: str | None, **settings: Any) -> None:
    """Refuse settings that `fit_changepoint` does not have, or that do not go together."""
    check_choice("method", method, "exact", "metropolis")
    check_choice("preset", preset, None, "paper")
    least, choices = {"draws": 4, "tune": 0, "chains": 2}, ("family", "period", "priors")
    for name, value in settings.items():
        if name not in {*least, *choices, "model", "proposal"}:
            raise InputError(f"there is no setting named {name!r}")
        if name in least and not (name == "draws" and value is None):
            check_count(name, value, least[name])
        conflicts = (
            value is not None if name in choices else (name, value) == ("model", "regression")
        )
        if preset and conflicts:
            raise InputError(f"preset='paper' is the published fuzzy model, and takes no {name}")
    is_fuzzy = check_model(settings.get("model"), settings.get("family")) == "beta"
    if is_fuzzy and isinstance(settings.get("priors"), Mapping) and "effect" in settings["priors"]:
        raise InputError("model='fuzzy' takes no prior on the effect: memberships have no units")
    proposal = settings.get("proposal", "guided")
    check_choice("proposal", proposal, "guided", "walk", "prior")
    if proposal != "guided" and (method, preset) != ("metropolis", "paper"):
        raise InputError(f"proposal={proposal!r} needs method='metropolis' and preset='paper'")


def _given_a_change(mass: np.ndarray, fitted: Switchpoint) -> np.ndarray:
    """Return a chain's onset probabilities; if it never has a change, the exact ones."""
    return normalised(np.append(0, mass[1:])) if mass[1:].any() else fitted.onset_mass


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
    states, accepted = run_chains(fitted, proposal, draws, tune, chains, rng)
    by_chain = [{name: v[chain] for name, v in states.items()} for chain in range(chains)]
    masses = np.array([fitted.sampled_mass(chain) for chain in by_chain])
    flat = {name: np.concatenate(values) for name, values in states.items()}
    seen = {name: v.reshape(chains, draws) for name, v in fitted.complete(flat).items()}
    convergence = diagnose(seen, np.array([_given_a_change(mass, fitted) for mass in masses]))
    return Chains(states, accepted, convergence), masses.mean(axis=0)
