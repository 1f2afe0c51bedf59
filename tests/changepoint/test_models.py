"""Families, cycles, real times, priors, the fuzzy model and a shared onset."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.signal import lfilter

import tefd_bayes as tb
from tefd_bayes.changepoint.evidence.beta import beta_log_evidence

ROWS = np.arange(200)
LATE = ROWS >= 80
NOISE = np.random.default_rng(0).normal(size=200)

FAMILIES = {
    "student": lambda rng, late: rng.standard_t(2.5, 200) + 2 * late,
    "lognormal": lambda rng, late: np.exp(rng.normal(size=200) + 1.3 * late),
    "poisson": lambda rng, late: rng.poisson(3 - 2 * late, 200),
    "bernoulli": lambda rng, late: rng.random(200) < 0.02 + 0.25 * late,
}


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_is_found_and_can_be_believed(family):
    rng = np.random.default_rng(1)
    quiet, moved = (
        [tb.fit_changepoint(FAMILIES[family](rng, late)) for _ in range(200)] for late in (0, LATE)
    )
    assert np.mean([post.changed for post in quiet]) <= 0.04
    assert np.mean([post.family == family for post in moved]) >= 0.9
    assert np.mean([post.kind == "level" for post in moved]) >= 0.9
    assert np.mean([80 in post.credible_set(0.9) for post in moved]) >= 0.87


@pytest.mark.parametrize("family", FAMILIES)
def test_predictions_are_what_the_family_can_give_and_observations_are_raw(family):
    y = FAMILIES[family](np.random.default_rng(2), LATE)
    trace = tb.fit_changepoint(y, family=family, random_state=0).to_arviz(50, 2)
    np.testing.assert_array_equal(trace["observed_data"]["y"], y)
    for group in ("prior_predictive", "posterior_predictive"):
        simulated = trace[group]["y"].values
        assert simulated.min() >= 0 or family == "student"
        assert (simulated == simulated.round()).all() == (family in ("poisson", "bernoulli"))
    assert np.median(simulated[..., 80:]) == pytest.approx(np.median(y[80:] * 1.0), abs=1)


WILD = {
    "Cauchy": lambda rng: rng.standard_cauchy(200),
    "t(0.7)": lambda rng: rng.standard_t(0.7, 200),
    "rounded Cauchy": lambda rng: rng.standard_cauchy(200).round(),
    "held Cauchy": lambda rng: rng.standard_cauchy(100).repeat(2),
    "many high spikes": lambda rng: rng.normal(size=200) + 100 * (rng.random(200) < 0.08),
}


@pytest.mark.parametrize("noise", WILD)
def test_very_heavy_tails_are_no_change_and_hide_none(noise):
    rng = np.random.default_rng(12)
    quiet = [WILD[noise](rng) for _ in range(200)]
    assert np.mean([tb.fit_changepoint(y).changed for y in quiet]) <= 0.05
    moved = [tb.fit_changepoint(y + 5 * LATE) for y in quiet]
    assert np.mean([post.changed and abs(post.onset - 80) <= 4 for post in moved]) >= 0.9


def test_cauchy_noise_is_no_segment_and_its_onsets_are_covered():
    noises = np.random.default_rng(13).standard_cauchy((200, 200))
    assert np.mean([tb.segment(y).onsets.size > 0 for y in noises.reshape(-1, 1000)]) <= 0.1
    assert np.mean([80 in tb.fit_changepoint(y + 2 * LATE).credible_set() for y in noises]) >= 0.87


def test_a_short_pulse_is_no_heavy_tail():
    assert tb.segment(NOISE + 10 * (abs(ROWS - 91.5) < 2)).onsets.tolist() == [90, 94]


def test_skew_is_found_in_any_units():
    y = FAMILIES["lognormal"](np.random.default_rng(3), LATE)
    expected = tb.fit_changepoint(y)
    for gain, offset in ((1e6, 0), (1, 1e6), (-1, 0)):
        post = tb.fit_changepoint(gain * y + offset)
        np.testing.assert_allclose(post.pmf, expected.pmf, atol=1e-4)
        assert post.effect == pytest.approx(gain * expected.effect, rel=1e-3)


def test_a_large_step_with_more_noise_is_a_change_of_level():
    post = tb.fit_changepoint(np.where(LATE, 20 + 2 * NOISE, NOISE))
    assert (post.onset, post.kind) == (80, "level")
    assert (post.effect, post.after.spread) == pytest.approx((20, 2), abs=0.4)


@pytest.mark.parametrize("settings", [{}, {"model": "fuzzy"}])
def test_effects_are_signed_and_their_intervals_cover(settings):
    rng = np.random.default_rng(4)
    fits = [tb.fit_changepoint(rng.normal(50 - 2 * LATE), **settings) for _ in range(40)]
    effects = np.array([post.effects()["effect"] for post in fits])
    assert np.mean((effects[:, 1] < -2) & (effects[:, 2] > -2)) >= 0.8
    assert np.mean(effects[:, 2] - effects[:, 1]) < 0.8
    np.testing.assert_allclose([post.effect for post in fits], effects[:, 0], atol=0.2)


@pytest.mark.parametrize("signs", [(1, 1, 1), (1, -1, 1)])
def test_several_steps_do_not_hide_each_other(signs):
    rng = np.random.default_rng(5)
    for _ in range(20):
        post = tb.fit_changepoint(rng.normal(5 * (ROWS[:, None] >= [50, 100, 150]) @ signs))
        assert min(abs(post.onset - np.array([50, 100, 150]))) <= 1
        assert abs(post.effect) == pytest.approx(5, abs=1)
        assert "one of several" in repr(post)


def test_a_long_ramp_changes_where_it_starts():
    post = tb.fit_changepoint(NOISE + np.clip(ROWS - 79, 0, 30))
    assert (post.onset, post.kind) == (pytest.approx(80, abs=2), "slope")


@pytest.mark.parametrize(
    ("period", "cycle"),
    [(12, 3 * np.sin(ROWS * np.pi / 6)), (7, 6.0 * (ROWS % 7 > 4)), (61, 3 * np.sin(ROWS / 9.71))],
)
def test_a_cycle_is_no_change_and_hides_none(period, cycle):
    assert not tb.fit_changepoint(NOISE + cycle).changed
    assert not tb.segment(NOISE + cycle).changes
    y = NOISE + cycle + 2 * LATE
    for post in (tb.fit_changepoint(y), tb.fit_changepoint(y, period=period)):
        assert post.period == pytest.approx(period, rel=0.02)
        assert 80 in post.credible_set(0.99)
        assert post.effect == pytest.approx(2, abs=0.5)
    assert tb.fit_changepoint(y, period=0).period is None


def test_a_few_evenly_spaced_steps_are_no_cycle():
    y = np.random.default_rng(0).normal(np.repeat([0, 5, 0, 5, 0, 5], 100))
    assert tb.segment(y).onsets.tolist() == [100, 200, 300, 400, 500]


def test_a_cycle_that_grows_with_the_level_is_multiplicative():
    post = tb.fit_changepoint(np.exp(ROWS / 80 + 0.3 * np.sin(ROWS * np.pi / 6) + 0.03 * NOISE))
    assert (post.changed, post.family, post.period) == (False, "lognormal", 12)


def test_a_period_can_be_a_duration():
    y = pd.Series(NOISE, pd.date_range("2025", periods=200, freq="2h"))
    assert tb.fit_changepoint(y, period="24h").period == 12


@pytest.mark.parametrize("noise", [0, 1])
def test_a_line_sampled_unevenly_is_no_change(noise):
    hours = np.random.default_rng(6).exponential(1 + 4 * LATE).cumsum()
    for index in (hours, pd.Timestamp("2025") + pd.to_timedelta(hours, unit="h")):
        y = pd.Series(hours / 2 + noise * NOISE, index)
        assert not tb.fit_changepoint(y).changed
        assert not tb.segment(y).changes
        assert (tb.scan_changepoints(y)[0] > 0.5).mean() < 0.1


def test_newest_first_is_read_in_time_order():
    y = pd.Series(NOISE + 5 * LATE, pd.date_range("2025", periods=200, freq="h"))
    post, (change,) = tb.fit_changepoint(y[::-1]), tb.segment(y[::-1]).changes
    assert (post.onset, post.onset_time, change.onset) == (119, y.index[80], 119)
    assert post.effect > 4 < change.after.level - change.before.level
    pd.testing.assert_frame_equal(tb.scan_changepoints(y[::-1]), tb.scan_changepoints(y)[::-1])


def test_a_change_in_a_gap_may_be_at_any_of_its_rows():
    post = tb.fit_changepoint(np.where(abs(ROWS - 80) < 10, np.nan, NOISE + 9 * LATE))
    assert post.onset == 90
    np.testing.assert_allclose(post.pmf[71:91], 1 / 20, atol=1e-3)
    assert set(post.to_arviz(200)["posterior"]["m"].values.ravel()) >= set(range(71, 91))


def test_priors_enter_by_bayes_rule():
    y = NOISE + 0.5 * LATE
    plain = tb.fit_changepoint(y, priors={"change": 0.5})
    odds = plain.p_change / (1 - plain.p_change)
    wary = tb.fit_changepoint(y, priors={"change": 0.01})
    assert wary.p_change == pytest.approx(odds / (odds + 99))
    belief = stats.norm(100, 15)
    expected = plain.pmf * belief.pdf(ROWS)
    for onset in (belief, belief.pdf(ROWS)):
        post = tb.fit_changepoint(y, priors={"onset": onset})
        np.testing.assert_allclose(post.pmf, expected / expected.sum(), atol=1e-12)
    dated = pd.Series(y, pd.date_range("2025", periods=200))
    post = tb.fit_changepoint(dated, priors={"onset": ("2025-01-11", "2025-01-13")})
    assert np.flatnonzero(post.pmf).tolist() == [10, 11, 12]


def test_the_prior_of_the_effect_has_the_size_asked_for():
    post = tb.fit_changepoint(10 * NOISE, priors={"effect": 4, "onset": (100, 100)}, random_state=0)
    prior = post.to_arviz(2000, 1)["prior"]
    steps = (prior["phi"] == 0) & (prior["duration"] == 1) & (prior["slope_after"] == 0)
    relative = (prior["effect"] * 10 / prior["spread_before"]).values[steps.values]
    assert np.median(np.abs(relative)) / 0.674 == pytest.approx(4, rel=0.2)


@pytest.mark.parametrize(
    "noise",
    [
        lambda rng: rng.normal(size=200),
        lambda rng: lfilter([1], [1, -0.5], rng.normal(size=200)),
        lambda rng: rng.normal(0, 0.6, 200).round(),
        lambda rng: rng.random(200) < 0.05,
    ],
    ids=["white", "AR(0.5)", "coarse", "repeats"],
)
def test_the_fuzzy_model_has_a_real_no_change(noise):
    rng = np.random.default_rng(7)
    assert (
        np.mean([tb.fit_changepoint(noise(rng), model="fuzzy").changed for _ in range(80)]) < 0.05
    )


def test_the_fuzzy_model_finds_steps():
    rng = np.random.default_rng(8)
    fits = [tb.fit_changepoint(rng.normal(2 * LATE), model="fuzzy") for _ in range(60)]
    assert all(post.changed for post in fits)
    assert np.mean([80 in post.credible_set() for post in fits]) >= 0.85
    assert tb.fit_changepoint([1] * 30 + [2] * 30, model="fuzzy").onset == 30
    assert tb.segment(NOISE + 5 * LATE, model="fuzzy").onsets.tolist() == [80]


@pytest.mark.parametrize("size", [0.3, 2, 40])
def test_gauss_hermite_evidence_matches_a_fine_grid(size):
    from scipy.special import betaln, logsumexp

    a, (x, y) = np.exp(np.arange(-12, 6, 0.03)), size * np.array([0.3, 1.9])
    prior = stats.gamma.logpdf(a, 1.5, scale=2) + np.log(0.03 * a)
    grid = (prior - a * x)[:, None] + prior - a * y - size * betaln(a[:, None], a)
    evidence = beta_log_evidence(size, 0.5 + x, 0.5 + y, 1.5, 0.5)
    assert evidence == pytest.approx(logsumexp(grid), abs=0.03)


def test_faint_steps_in_many_sensors_are_dated_together():
    rng, errors = np.random.default_rng(9), []
    for _ in range(40):
        steps = rng.choice([-0.4, 0.4], 20)
        post = tb.fit_changepoint(rng.normal(np.outer(LATE, steps)))
        errors.append(abs(post.onset - 80))
    assert np.mean(np.array(errors) <= 3) >= 0.85
    assert [np.sign(sensor.effect) for sensor in post.sensors.values()] == list(np.sign(steps))


def test_many_quiet_sensors_are_no_change():
    post = tb.fit_changepoint(np.random.default_rng(0).normal(size=(100, 150)))
    assert (post.changed, post.pmf[0]) == (False, 0)


def test_noise_that_sensors_share_is_no_shared_change():
    rng = np.random.default_rng(10)
    tables = (rng.normal(size=(200, 10)) + 3 * rng.normal(size=(200, 1)) for _ in range(30))
    assert sum(tb.fit_changepoint(table).changed for table in tables) <= 1


def test_a_shared_onset_names_the_sensors_that_took_part():
    rng = np.random.default_rng(11)
    table = pd.DataFrame(rng.normal(size=(200, 6)), pd.date_range("2025", periods=200))
    table = table.assign(flow=NOISE - 4 * LATE, trips=rng.poisson(1 + 4 * LATE), broken=np.nan)
    post = tb.fit_changepoint(table, random_state=0)
    frame = post.to_frame()
    assert post.onset_time == table.index[80]
    assert frame.index[frame["p_change"] > 0.5].tolist() == ["flow", "trips"]
    assert frame.loc["flow", "effect_low"] < -4 < frame.loc["flow", "effect_high"]
    effects = post.to_arviz(50)["posterior"]["effect"]
    assert float(effects.sel(sensor="trips").mean()) == pytest.approx(4, abs=0.6)


@pytest.mark.parametrize(
    ("y", "settings", "message"),
    [
        (NOISE, {"model": "beta"}, "model must be"),
        (NOISE, {"family": "poisson"}, "needs counts"),
        (NOISE, {"family": "bernoulli"}, "two values"),
        (NOISE, {"model": "fuzzy", "family": "normal"}, "takes no family"),
        (NOISE, {"preset": "paper", "period": 12}, "takes no period"),
        (NOISE, {"period": 150}, "from 2 to 100"),
        (NOISE, {"period": "24h"}, "index of times"),
        (NOISE, {"priors": {"size": 1}}, "prior's name"),
        (NOISE, {"priors": {"change": 15}}, "from 0 to 1"),
        (NOISE, {"priors": {"onset": [1, 2, 3]}}, "200 weights"),
        (NOISE, {"priors": {"onset": (300, 400)}}, "allows no row"),
        (np.ones((9, 2)), {"method": "metropolis"}, "shared onset"),
        (pd.Series(NOISE[:7], pd.to_datetime(["2025"] * 6 + [None])), {}, "row 6 has no time"),
    ],
)
def test_bad_settings_are_named(y, settings, message):
    with pytest.raises(tb.InputError, match=message):
        tb.fit_changepoint(y, **settings)
