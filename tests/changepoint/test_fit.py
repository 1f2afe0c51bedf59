import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import tefd_bayes as tb

presets = pytest.mark.parametrize("preset", [None, "paper"])


def stepped(seed=0, size=3.0, n=60, onset=35):
    return np.random.default_rng(seed).normal(size=n) + size * (np.arange(n) >= onset)


def autoregressive(rng, phi):
    return lfilter([1], [1, -phi], rng.normal(size=400))[200:]


NO_CHANGE = {
    "white": lambda rng: rng.normal(size=200),
    "AR(0.5)": lambda rng: autoregressive(rng, 0.5),
    "AR(0.9)": lambda rng: autoregressive(rng, 0.9),
    "Student t": lambda rng: rng.standard_t(3, 200),
    "held": lambda rng: rng.normal(size=40).repeat(5),
    "spike": lambda rng: rng.normal(size=200) + 1000 * (np.arange(200) == rng.integers(200)),
    "last digit": lambda rng: rng.normal(0, 0.35, 200).round(),
    "long gap": lambda rng: np.where(
        abs(np.arange(200) - 99) < 30, np.nan, autoregressive(rng, 0.9)
    ),
}


@pytest.mark.parametrize("noise", NO_CHANGE)
def test_noise_is_rarely_a_change(noise):
    rng = np.random.default_rng(0)
    assert np.mean([tb.fit_changepoint(NO_CHANGE[noise](rng)).changed for _ in range(400)]) <= 0.03


@pytest.mark.parametrize(
    ("kind", "change", "largest_set"),
    [
        ("level", lambda tail: tail + 1, 20),
        ("level", lambda tail: tail + 2, 6),
        ("level", lambda tail: tail + 4, 1),
        ("spread", lambda tail: tail * 3, 8),
        ("spread", lambda tail: tail * 0, 3),
        ("slope", lambda tail: tail + 0.15 * np.arange(1, tail.size + 1), 15),
    ],
)
def test_changes_are_found_named_and_located(kind, change, largest_set):
    rng, named, covered, sizes = np.random.default_rng(1), [], [], []
    for onset in rng.integers(40, 161, 300):
        y = rng.normal(size=200)
        y[onset:] = change(y[onset:])
        post = tb.fit_changepoint(y)
        named.append(post.kind == kind)
        covered.append(onset in post.credible_set(0.9))
        sizes.append(post.credible_set(0.9).size)
    assert np.mean(named) >= 0.9
    assert np.mean(covered) >= 0.85
    assert np.median(sizes) <= largest_set


@pytest.mark.parametrize("duration", [3, 6, 10, 30])
@pytest.mark.parametrize("size", [10, 100])
def test_a_gradual_move_to_a_new_level_is_not_taken_for_a_random_walk(duration, size):
    y = stepped(size=0, n=200) + size * np.clip((np.arange(200) - 89) / duration, 0, 1)
    assert 85 <= tb.fit_changepoint(y).onset < 90 + duration


def test_the_papers_equation_2_changes_where_its_ramp_starts():
    noise = np.diff(np.random.default_rng(0).uniform(size=61))
    assert tb.fit_changepoint(np.clip(0.1 * np.arange(1, 61) - 1.5, 1, 2) + 0.1 * noise).onset == 25


def test_three_samples_at_the_end_are_a_change_not_spikes():
    assert tb.fit_changepoint(stepped(size=50, onset=57)).onset == 57


def test_a_spike_does_not_hide_a_step():
    y = stepped(size=5)
    y[10] = 1e300
    assert tb.fit_changepoint(y).onset == 35


def test_a_straight_line_is_no_change_but_its_corner_is():
    assert not tb.fit_changepoint(np.arange(50)).changed
    assert tb.fit_changepoint(np.maximum(np.arange(50) - 24, 0)).onset == 25


@presets
def test_containers_give_the_same_answer(preset):
    y = stepped()
    y[[0, 20]] = np.nan
    expected = tb.fit_changepoint(y, preset=preset).pmf
    for same in (
        [None if np.isnan(value) else value for value in y],
        pd.Series(y, index=np.arange(60)[::-1]),
        pd.Series(y, dtype="Float64"),
        pd.DataFrame({"flow": y}),
        np.ma.array(np.nan_to_num(y, nan=-999), mask=np.isnan(y)),
        np.nan_to_num(y, nan=np.inf),
    ):
        np.testing.assert_array_equal(tb.fit_changepoint(same, preset=preset).pmf, expected)


@presets
@pytest.mark.parametrize("digits", [0, 9])
def test_units_do_not_matter(preset, digits):
    y = stepped(size=1.5).round(digits)
    expected = tb.fit_changepoint(y, preset=preset)
    for same in (1e6 * y, 1e-200 * y, y + 1e9, -y):
        post = tb.fit_changepoint(same, preset=preset)
        np.testing.assert_allclose(post.pmf, expected.pmf, atol=1e-4)
        assert post.p_change == pytest.approx(expected.p_change, abs=1e-4)


@presets
def test_gaps_keep_their_positions(preset):
    y = pd.Series(stepped(size=10), index=pd.date_range("2025-01-01", periods=60, freq="h"))
    y.iloc[[0, 1, 7, 8, 9, 50]] = np.nan
    post = tb.fit_changepoint(y, preset=preset)
    assert (post.onset, post.onset_time) == (35, y.index[35])
    assert post.pmf.sum() == pytest.approx(1)


@presets
@pytest.mark.parametrize("y", [[0] * 20, [0.3, 0.1 + 0.2] * 5 + [0.3] * 10])
def test_a_constant_is_no_change(preset, y):
    for method in ("exact", "metropolis"):
        post = tb.fit_changepoint(y, method, preset)
        assert (post.changed, post.p_change, post.onset, post.kind) == (False, 0.0, None, None)
        np.testing.assert_allclose(post.pmf, [0] + [1 / 19] * 19)


@presets
@pytest.mark.parametrize(("before", "after"), [(4, 4), (10, 10), (3, 197), (1500, 500)])
def test_a_noiseless_step_is_certain(preset, before, after):
    post = tb.fit_changepoint([7] * before + [5] * after, preset=preset)
    assert post.p_change > (0.95 if preset else 0.999)  # the paper's priors limit a short one
    assert post.credible_set(0.9).tolist() == [before]


def test_any_series_gives_a_distribution():
    rng = np.random.default_rng(2)
    for _ in range(1500):
        levels = rng.choice([0, 1, 2, 1e-9, -1e308, 1e308, np.nan], rng.integers(2, 5))
        y = rng.choice(levels, 12).repeat(rng.integers(1, rng.integers(2, 9), 12))
        if np.isfinite(y).sum() >= 6:
            post = tb.fit_changepoint(y)
            assert 0 <= post.p_change <= 1
            assert post.pmf[0] == 0
            assert post.pmf.min() >= 0
            assert post.pmf.sum() == pytest.approx(1)


def test_a_credible_set_is_the_smallest_that_suffices():
    post = tb.fit_changepoint(stepped(size=0.7))
    mass = post.pmf[post.credible_set(0.8)]
    assert mass.sum() - mass.min() < 0.8 <= mass.sum()
    assert mass.min() >= np.delete(post.pmf, post.credible_set(0.8)).max()
    assert post.credible_set(1).tolist() == list(range(1, 60))
    with pytest.raises(tb.InputError, match="at most 1"):
        post.credible_set(90)


def test_a_posterior_can_cross_to_another_process():
    post = tb.fit_changepoint(stepped())
    assert repr(pickle.loads(pickle.dumps(post))) == repr(post)


@pytest.mark.parametrize(
    ("y", "settings", "message"),
    [
        ([], {}, "too short"),
        ([1, 2, 3] + [np.nan] * 9, {}, "3 valid samples"),
        (["low", "high"] * 5, {}, "numbers only"),
        (pd.Series(pd.date_range("2025", periods=9, tz="UTC")), {}, "numbers only"),
        (np.ones((9, 2, 2)), {}, "one series"),
        (np.ones(250_001), {}, "limit"),
        (range(9), {"method": "nuts"}, "'exact' or 'metropolis'"),
        (range(9), {"preset": "Paper"}, "preset"),
        (range(9), {"method": "metropolis", "chains": 1}, "at least 2"),
        (range(9), {"method": "metropolis", "proposal": "prior"}, "preset='paper'"),
    ],
)
def test_bad_input_is_named(y, settings, message):
    with pytest.raises(tb.InputError, match=message):
        tb.fit_changepoint(y, **settings)


def test_the_default_loads_nothing_heavy():
    code = (
        "import sys, tefd_bayes as tb; tb.fit_changepoint;"
        "print({'pymc', 'arviz', 'matplotlib', 'pandas', 'skfuzzy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
