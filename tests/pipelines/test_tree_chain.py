import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import tefd_bayes as tb
from tefd_bayes.pipelines import changepoint_features, changepoint_tree

SENSORS = ["flow", "heat", "level"]


def make_run(fault, seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(60 + seed % 7, 3))
    if fault == "chatter":
        values[30:, 2] *= 6
    else:
        values[30:, 0] += 6 if fault == "surge" else -6
    return pd.DataFrame(values + 50, columns=SENSORS)


NAMES = ["leak", "surge", "chatter"] * 8
RUNS = [make_run(name, seed) for seed, name in enumerate(NAMES)]


@pytest.mark.parametrize("settings", [{}, {"model": "fuzzy"}, {"preset": "paper"}])
def test_features_describe_the_change_and_lead_back_to_its_posterior(settings):
    features = tb.ChangepointFeatures(**settings)
    table = features.fit_transform(RUNS[:2])
    assert list(table)[:4] == ["flow p_change", "flow onset", "flow effect", "flow spread"]
    np.testing.assert_allclose(table.iloc[:, :4], [[1, 30, -6, 1], [1, 30, 6, 1]], atol=0.8)
    assert features.posterior(RUNS[1], "heat onset").p_change == table.loc[1, "heat p_change"]
    assert features.posterior(RUNS[1], "flow").onset == 30


def test_metropolis_agrees_and_a_cell_keeps_its_seed(monkeypatch):
    fitted = {}

    def fit_once_for_each_seed(series, **settings):  # sampling takes seconds
        if (seed := settings["random_state"]) not in fitted:
            fitted[seed] = tb.fit_changepoint(series, **settings)
        return fitted[seed]

    runs = [RUNS[0][["flow"]]]
    exact = tb.ChangepointFeatures().fit_transform(runs)
    monkeypatch.setattr(changepoint_features, "fit_changepoint", fit_once_for_each_seed)
    sampled = tb.ChangepointFeatures(method="metropolis")
    np.testing.assert_allclose(sampled.fit_transform(runs), exact, atol=0.2)
    assert sampled.posterior(runs[0], "flow").r_hat is not None
    assert len(fitted) == 1


def test_runs_come_in_any_form_and_columns_in_any_order():
    features = tb.ChangepointFeatures().fit(RUNS)
    expected = features.transform([run[:60] for run in RUNS[:3]])
    shuffled = [run[:60][SENSORS[::-1]].assign(note="text") for run in RUNS[:3]]
    for runs in (shuffled, np.array([run[:60] for run in RUNS[:3]])):
        pd.testing.assert_frame_equal(features.transform(runs), expected)
    unnamed = tb.ChangepointFeatures().fit(RUNS[0].to_numpy())
    np.testing.assert_array_equal(unnamed.transform(RUNS[0][:60]), expected[:1])
    assert features.fit_transform(run[:60] for run in RUNS[:3]).equals(expected)
    dead = features.transform(RUNS[0][:60].assign(heat=np.nan))
    assert dead.isna().sum(axis=1).item() == dead.filter(like="heat").size == 4


def test_the_papers_window_finds_the_change_in_a_long_run():
    features = changepoint_tree("paper").features.fit(RUNS)
    posterior = features.posterior(RUNS[0], "flow peak")
    assert (len(posterior.series), posterior.onset_time) == (24, 30)


def test_it_cross_validates_by_run():
    assert cross_val_score(changepoint_tree(random_state=0), RUNS, NAMES, cv=3).mean() > 0.95
    other = make_pipeline(tb.ChangepointFeatures(), LogisticRegression(max_iter=1000))
    assert cross_val_score(other, RUNS, NAMES, cv=2).mean() > 0.9


@pytest.mark.parametrize("preset", [None, "paper"])
def test_it_prints_saves_and_loads(preset):
    pipeline = changepoint_tree(preset, 0, n_generations=3).fit(RUNS, NAMES)
    pipeline.save("chain.tefd")
    loaded = tb.load("chain.tefd")
    assert "flow " in pipeline.rules()
    assert loaded.rules() == pipeline.rules() == clone(loaded).fit(RUNS, NAMES).rules()
    np.testing.assert_array_equal(loaded.predict_proba(RUNS), pipeline.predict_proba(RUNS))
    assert f": {loaded.predict(RUNS[0])[0]} (" in loaded.explain(RUNS[0])


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda: changepoint_tree(leaves=3), "no setting named 'leaves'"),
        (lambda: changepoint_tree().fit(RUNS, NAMES[1:]), "one name for each of the 24"),
        (lambda: changepoint_tree().fit([], []), "no runs"),
        (lambda: changepoint_tree().fit("runs.csv", NAMES), "list of tables"),
        (lambda: changepoint_tree().fit([RUNS[0], RUNS[1][["flow"]]], "ab"), "lacks the sensor"),
        (lambda: changepoint_tree().fit([RUNS[0][:3]], ["a"]), "run 0 has 3 rows"),
        (lambda: tb.ChangepointFeatures(statistics=["size"]).fit(RUNS), "a statistic must"),
        (lambda: tb.ChangepointFeatures().fit(RUNS).posterior(RUNS[0], "x"), "no sensor or"),
    ],
)
def test_bad_input_is_named(misuse, message):
    with pytest.raises(tb.InputError, match=message):
        misuse()
