"""The PyMC models, Metropolis, the ArviZ export and the plot."""

import subprocess
import sys

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytest
from scipy import stats

import tefd_bayes as tb
from tefd_bayes.changepoint import ConvergenceWarning, fuzzy_memberships
from tefd_bayes.changepoint.convergence import diagnose
from tefd_bayes.changepoint.metropolis import log_joint

Y = np.random.default_rng(3).normal(size=24) + 2.0 * (np.arange(24) >= 14)
Y[[2, 3, 18]] = np.nan


@pytest.fixture(autouse=True)
def _interpret_graphs():
    """Compiling these small models takes far longer than interpreting them."""
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        yield


def distance(p, q):
    return np.abs(p - q).sum() / 2


def test_the_model_is_the_papers():
    u = np.array([0.9, np.nan, 0.7, 0.8, 0.2, 0.1])
    shapes = {"a": 3.0, "b": 1.0, "c": 0.5, "d": 2.0}
    point = {f"{name}_log__": np.log(value) for name, value in shapes.items()} | {"m": 4}
    expected = (
        stats.beta.logpdf([0.9, 0.7, 0.8], 3, 1).sum()
        + stats.beta.logpdf([0.2, 0.1], 0.5, 2).sum()
        + stats.gamma.logpdf(list(shapes.values()), 0.1, scale=10).sum()
        - np.log(6)
    )
    assert tb.switchpoint_model(u).compile_logp(jacobian=False)(point) == pytest.approx(expected)


def test_priors_can_be_set_and_the_edges_are_safe():
    priors = {"m": lambda name: pm.DiscreteUniform(name, 2, 2)}
    model = tb.switchpoint_model([1, 1, 0, 0], alpha=400, beta=100, priors=priors)
    a, m = pm.draw([model["a"], model["m"]], random_seed=0)
    assert (a, m) == (pytest.approx(4, abs=1), 2)
    assert np.isfinite(model.compile_logp()(model.initial_point()))
    with pytest.raises(tb.InputError, match="between 0 and 1"):
        tb.switchpoint_model([0.5, 7.0])
    with pytest.raises(tb.InputError, match="prior's name"):
        tb.switchpoint_model([0.5, 0.7], priors={"e": pm.Flat})


RNG = np.random.default_rng(0)
LATE = np.arange(60) >= 35
MODELS = {
    "normal": (Y.round(1), {"priors": {"effect": 2, "onset": (5, 20)}}),
    "no change": (Y, {"priors": {"change": 0}}),
    "lognormal": (np.exp(Y), {"family": "lognormal"}),
    "poisson": (RNG.poisson((3 + 2 * LATE) * (1.5 + np.sin(np.arange(60)))), {"period": 2 * np.pi}),
    "bernoulli": (RNG.random(60) < 0.2 + 0.4 * LATE, {}),
    "fuzzy": (Y.round(), {"model": "fuzzy"}),
    "paper": (Y, {"preset": "paper"}),
}


@pytest.mark.parametrize("name", MODELS)
def test_each_pymc_model_integrates_to_the_closed_form(name):
    """Importance weights of the joint density, summed for each m, are its posterior."""
    y, settings = MODELS[name]
    post = tb.fit_changepoint(y, **settings)
    fitted, size = post._fitted, post.fitted_positions.size
    states, log_proposal = fitted.propose(6000, np.random.default_rng(0))
    weights = log_joint(post.to_pymc(), states, size) - log_proposal
    weights = np.exp(weights - weights.max())
    mass = np.bincount(states["m"] % size, weights, size) / weights.sum()
    assert distance(mass, fitted.m_posterior) < 0.05
    assert weights.sum() ** 2 / (weights @ weights) > 3000


@pytest.mark.parametrize("name", ["normal", "no change", "poisson", "bernoulli"])
def test_joint_over_conditional_density_is_the_exact_evidence(name, monkeypatch):
    target = "tefd_bayes.changepoint.models.switchpoint.defensive"
    monkeypatch.setattr(target, lambda weights, _: weights / weights.sum())
    y, settings = MODELS[name]
    post = tb.fit_changepoint(y, **settings)
    states, log_posterior = post._fitted.propose(300, np.random.default_rng(0))
    assert np.ptp(log_joint(post.to_pymc(), states, len(y)) - log_posterior) < 1e-5


@pytest.mark.parametrize("name", ["poisson", "fuzzy", "paper", "normal"])
def test_metropolis_agrees_with_exact(name):
    y, settings = MODELS[name]
    exact = tb.fit_changepoint(y, random_state=0, **settings)
    post = tb.fit_changepoint(y, "metropolis", random_state=0, **settings)
    assert post.converged
    assert distance(post.pmf, exact.pmf) < 0.05
    assert post.p_change == pytest.approx(exact.p_change, abs=0.03)
    sampled, drawn = post.to_arviz()["posterior"], exact.to_arviz(500)["posterior"]
    for variable in sampled.data_vars:
        pair = (group[variable].values.ravel() for group in (sampled, drawn))
        assert stats.ks_2samp(*pair)[0] < 0.08


@pytest.mark.parametrize(
    ("preset", "proposal"), [(None, "guided"), ("paper", "walk"), ("paper", "prior")]
)
def test_a_short_run_says_that_it_has_not_converged(preset, proposal):
    with pytest.warns(ConvergenceWarning, match="ESS"):
        post = tb.fit_changepoint(
            Y, "metropolis", preset, 0, draws=40, tune=20, chains=2, proposal=proposal
        )
    assert not post.converged
    assert "NOT CONVERGED" in repr(post)
    assert distance(post.pmf, tb.fit_changepoint(Y, preset=preset).pmf) < 0.6
    assert 0 < post.to_arviz()["sample_stats"]["accepted"].mean() < 1


@pytest.mark.filterwarnings("ignore::tefd_bayes.changepoint.ConvergenceWarning")
def test_a_metropolis_scan_is_seeded_and_leaves_global_state_alone():
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    settings = {"method": "metropolis", "preset": "paper", "draws": 20, "tune": 0, "chains": 2}
    first, again = (tb.scan_changepoints(Y, 24, random_state=5, **settings) for _ in range(2))
    assert 0 < first.iloc[-1, 0] == again.iloc[-1, 0]
    np.testing.assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002


def test_a_certain_onset_converges_but_stuck_chains_do_not():
    pmfs = np.array([[0.0, 1.0]] * 2)
    assert not diagnose({"m": np.full((2, 500), 7)}, pmfs).problems
    assert "R-hat" in diagnose({"m": np.array([[7] * 500, [9] * 500])}, pmfs).problems[0]


@pytest.mark.parametrize("preset", [None, "paper"])
def test_arviz_takes_the_exact_draws(preset):
    post = tb.fit_changepoint(Y, preset=preset, random_state=0)
    trace = post.to_arviz()
    assert set("abcdm") & set(az.summary(trace).index) == set("abcdm" if preset else "m")
    counts = np.bincount(trace["posterior"]["m"].values.ravel(), minlength=25)
    assert distance(counts[:24] / counts[:24].sum(), post.pmf) < 0.04
    assert counts[24] / 4000 == pytest.approx(1 - post.p_change if preset else 0, abs=0.02)

    (name,) = trace["observed_data"].data_vars
    observed, simulated = trace["observed_data"][name], trace["posterior_predictive"][name]
    low, high = simulated.quantile([0.05, 0.95], ["chain", "draw"])
    assert ((low < observed) & (observed < high)).mean() > 0.8
    if preset:
        np.testing.assert_array_equal(observed, fuzzy_memberships(Y)[observed["position"]])

    trace.to_netcdf("trace.nc")
    np.testing.assert_array_equal(
        az.from_netcdf("trace.nc")["posterior"]["m"], trace["posterior"]["m"]
    )


@pytest.mark.parametrize(
    ("tail", "expected"),
    [
        (lambda t: 10 + 0 * t, {"level_before": 50, "level_after": 60, "spread_after": 1}),
        (lambda t: np.minimum(t + 2, 20), {"level_after": 70, "duration": 10}),
        (lambda t: 0.1 * t, {"slope_after": 0.1, "level_before": 50}),
        (lambda t: np.random.default_rng(1).normal(0, 4.9, t.size), {"spread_after": 5}),
    ],
)
def test_draws_recover_the_parameters_in_the_series_units(tail, expected):
    y = np.random.default_rng(0).normal(50, 1, 600)
    y[300:] += tail(np.arange(300))
    y[1::2] = np.nan
    draws = tb.fit_changepoint(y, random_state=0).to_arviz(100, 1)["posterior"]
    for name, value in expected.items():
        tolerance = 0.5 if name.startswith("level") else 0.25 * value
        assert float(draws[name].median()) == pytest.approx(value, abs=tolerance)


def test_a_constant_exports_its_level_and_no_effect():
    draws = tb.fit_changepoint([1] * 9).to_arviz(20)["posterior"]
    assert (draws["level_before"] == 1).all()
    assert (draws["effect"] == 0).all()


def test_the_plot_marks_the_onset_in_time():
    times = pd.date_range("2025-03-01", periods=20, freq="h", tz="Europe/Berlin")
    figure = tb.fit_changepoint(pd.Series([0.0] * 12 + [1.0] * 8, index=times)).plot()
    assert "level at 12, 2025-03-01 12:00" in figure.axes[0].get_title(loc="left")
    assert figure.axes[0].lines[-1].get_xdata()[0] == np.datetime64("2025-03-01T12")
    plt.close(figure)


def test_loading_pymc_leaves_the_global_generator_alone():
    script = """
import random, tefd_bayes as tb
before = random.getstate()
tb.switchpoint_model([0.9, 0.1])
tb.fit_changepoint([0.0] * 6 + [1.0] * 6).to_arviz(draws=4)
assert random.getstate() == before"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


@pytest.mark.parametrize(
    ("cxx", "mode", "used"),
    [("", "Mode", "NUMBA"), ("g++", "Mode", "Mode"), ("", "FAST_COMPILE", "FAST_COMPILE")],
)
def test_numba_stands_in_for_a_missing_compiler(monkeypatch, cxx, mode, used):
    def report_mode(*_, **__):
        raise LookupError(pytensor.config.mode)

    monkeypatch.setattr(pm, "Metropolis", report_mode)
    with pytensor.config.change_flags(cxx=cxx, mode=mode):
        with pytest.raises(LookupError, match=f"^{used}$"):
            tb.fit_changepoint(Y, "metropolis", "paper", proposal="walk")
        assert pytensor.config.mode == mode


@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
def test_loo_prefers_the_right_model_and_keeps_the_index():
    rng, times = np.random.default_rng(0), pd.date_range("2025", periods=120, freq="h")
    y = pd.Series(rng.standard_t(2, 120) + 5 * (np.arange(120) >= 70), times)
    settings = {"found": {}, "normal": {"family": "normal"}, "none": {"priors": {"change": 0}}}
    traces = {
        k: tb.fit_changepoint(y, random_state=0, **s).to_arviz(200) for k, s in settings.items()
    }
    assert az.compare(traces).index[0] == "found"
    assert (traces["found"]["log_likelihood"]["time"] == times).all()


def test_the_log_likelihood_is_the_density_of_the_raw_readings():
    y = np.exp(Y)
    trace = tb.fit_changepoint(y, family="lognormal", random_state=0).to_arviz(50, 1)
    draws, first = trace["posterior"], trace["log_likelihood"]["y"][..., 0].values
    flat = (draws["slope_before"] == 0).values
    median, spread = (draws[f"{name}_before"].values for name in ("level", "spread"))
    expected = stats.lognorm.logpdf(y[0], spread / median, scale=median)
    np.testing.assert_allclose(first[flat], expected[flat])
