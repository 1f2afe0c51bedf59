"""Drift, gaps, weights, River, export and old files."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_t

from tefd_bayes import EvolvingFuzzyClassifier, load


def mixed(centres, n, seed=0, p=None):
    rng = np.random.default_rng(seed)
    picks = rng.choice(len(centres), n, p=p)
    rows = np.array(list(centres.values()), float)[picks]
    return rows + rng.normal(size=rows.shape), np.array(list(centres))[picks]


def prequential(model, rows, labels):
    right = []
    for row, label in zip(rows, labels, strict=True):
        right.append(model.predict_one(row) == label)
        model.learn_one(row, label)
    return np.mean(right)


def outdated(model):
    return set(model.history().query("event == 'outdated'")["label"])


@pytest.mark.parametrize("settings", [{}, {"consequent": "linear"}])
def test_swapped_classes_are_relearned_and_the_others_kept(settings):
    model = EvolvingFuzzyClassifier(**settings).fit(*mixed({"absent": [-9, -9]}, 300))
    model.partial_fit(*mixed({"a": [0, 0], "b": [6, 0], "c": [0, 6]}, 3000))
    assert prequential(model, *mixed({"a": [6, 0], "b": [0, 0], "c": [0, 6]}, 1000, 1)) > 0.93
    assert outdated(model) == {"a", "b"}
    assert model.predict_one([-9, -9]) == "absent"


def test_gradual_drift_is_followed():
    old, labels = mixed({"a": [0, 0], "b": [5, 0]}, 6000)
    is_new = np.random.default_rng(1).random(6000) < np.linspace(-1, 2, 6000)
    rows = np.where(is_new[:, None], [5, 0] - old, old)
    model = EvolvingFuzzyClassifier().fit(rows[:4500], labels[:4500])
    assert model.score(rows[4500:], labels[4500:]) > 0.97


def test_a_steady_stream_keeps_what_it_has_learned():
    rows, labels = mixed({"a": [0, 0, 0], "b": [1, 1, 0]}, 30_000)
    model = EvolvingFuzzyClassifier().fit(rows, labels)
    assert model.score(*mixed({"a": [0, 0, 0], "b": [1, 1, 0]}, 20_000, 1)) > 0.75  # best: 0.76


@pytest.mark.parametrize("block", [12, 200])
def test_classes_taught_in_turn_are_no_drift(block):
    models = [EvolvingFuzzyClassifier(), EvolvingFuzzyClassifier(detect_drift=False, balanced=True)]
    rng = np.random.default_rng(0)
    for turn in range(60):
        rows = rng.normal(4 * ((turn + turn // 30) % 3), 1, (block, 2))
        for model in models:
            model.partial_fit(rows, [turn % 3] * block)
    assert not outdated(models[0])
    np.testing.assert_allclose(*(model.predict_proba(rows) for model in models))


def test_mixed_rows_set_the_priors():
    model = EvolvingFuzzyClassifier().fit(*mixed({"rare": [1], "usual": [0]}, 5000, p=[0.2, 0.8]))
    assert model.predict_proba([[0.5]])[0, 0] == pytest.approx(0.2, abs=0.05)


@pytest.mark.parametrize("missing", [[], [0], [1, 3], [0, 2, 3]])
def test_a_row_with_gaps_is_judged_by_the_marginal(missing):
    rng = np.random.default_rng(0)
    rows = np.vstack([rng.normal(size=(300, 4)) @ rng.normal(size=(4, 4)) for _ in range(2)])
    model = EvolvingFuzzyClassifier(max_rules=1).fit(rows, np.repeat([0, 1], 300))
    asked, present = rows[::40].copy(), np.setdiff1d(range(4), missing)
    densities = []
    for rule in model.to_fuzzy_system().rules:
        shape = np.linalg.inv(rule.axes.T @ rule.axes)[np.ix_(present, present)]
        densities.append(multivariate_t(rule.centre[present], shape, df=30).pdf(asked[:, present]))
    asked[:, missing] = np.nan
    np.testing.assert_allclose(model.predict_proba(asked).T, densities / np.sum(densities, axis=0))


@pytest.mark.parametrize("make", [EvolvingFuzzyClassifier, EvolvingFuzzyClassifier.paper])
def test_rows_with_gaps_are_learned(make):
    centres = {"a": [0, 0, 0], "b": [4, 4, 4]}
    rows, labels = mixed(centres, 3000)
    rows[np.random.default_rng(1).random(rows.shape) < 0.4] = np.nan
    rows[:5] = np.nan
    model = make().fit(rows, labels)
    assert model.score(*mixed(centres, 500, 1)) > 0.98
    assert np.isfinite(model.predict_proba(rows)).all()
    if model.premise == "shrunk":
        main = [rule.spread for rule in model.rules() if rule.support > 500]
        np.testing.assert_allclose(main, np.ones((2, 3)), atol=0.2)


@pytest.mark.parametrize("consequent", ["constant", "linear"])
def test_keys_may_go_missing_and_appear(consequent):
    model = EvolvingFuzzyClassifier(consequent=consequent)
    for number, (row, label) in enumerate(
        zip(*mixed({0: [0, 1e6], 1: [0, 1e6 + 8]}, 900), strict=True)
    ):
        named = {"idle": row[0], "late": row[1]} if number > 40 else {"idle": row[0]}
        model.learn_one(named, label)
        if number == 20:
            model = EvolvingFuzzyClassifier.from_state(model.to_state())
    assert [model.predict_one({"late": 1e6 + shift, "idle": None}) for shift in (0, 8)] == [0, 1]
    assert sum(model.predict_proba_one({}).values()) == pytest.approx(1)


def test_weights_give_weighted_moments_and_priors():
    rng = np.random.default_rng(0)
    rows, weights = rng.normal(size=(200, 2)), rng.exponential(size=200) * (np.arange(200) > 3)
    for unit in (1e-6, 1, 1e6):
        model = EvolvingFuzzyClassifier(max_rules=1).fit(rows, ["a"] * 200, unit * weights)
        np.testing.assert_allclose(
            model.rules()[0].centre, weights @ rows / weights.sum(), atol=0.01
        )
    rows, labels = mixed({"a": [0], "b": [1]}, 4000)
    model = EvolvingFuzzyClassifier().fit(rows, labels, np.where(labels == "a", 4, 1))
    assert model.predict_proba([[0.5]])[0, 0] == pytest.approx(0.8, abs=0.05)


def test_it_is_a_river_classifier():
    pytest.importorskip("river")
    from river import datasets, ensemble, evaluate, metrics, preprocessing

    model = (preprocessing.StandardScaler() | EvolvingFuzzyClassifier()).clone()
    metric = metrics.Accuracy() + metrics.ROCAUC()
    assert min(evaluate.progressive_val_score(datasets.Phishing(), model, metric).get()) > 0.85
    bag = ensemble.BaggingClassifier(EvolvingFuzzyClassifier(), n_models=2, seed=0)
    assert evaluate.progressive_val_score(datasets.Phishing(), bag, metrics.Accuracy()).get() > 0.85


@pytest.mark.parametrize(
    "model",
    [
        EvolvingFuzzyClassifier(),
        EvolvingFuzzyClassifier(membership="gaussmf", balanced=False),
        EvolvingFuzzyClassifier(consequent="linear"),
        EvolvingFuzzyClassifier.paper(),
        EvolvingFuzzyClassifier.paper(membership="gbellmf", consequent="linear"),
    ],
    ids=range(5),
)
def test_the_exported_system_gives_the_same_probabilities(model):
    rows, labels = mixed({"z": [0, 0, 1], "b": [2, 0, 0], "m": [0, 3, 0]}, 900)
    rows[::3, 0] += 7
    system, asked = model.fit(rows, labels).to_fuzzy_system(), np.vstack([rows, 5 * rows])
    assert system.membership.func.__module__.startswith("skfuzzy")
    assert [rule.label for rule in system.rules] == [rule.label for rule in model.rules()]
    np.testing.assert_allclose(system.predict_proba(asked), model.predict_proba(asked), atol=1e-8)


@pytest.mark.parametrize("name", ["default", "paper"])
def test_a_format_1_file_answers_as_it_did_and_learns_on(name):
    folder = Path(__file__).parent / "format1"
    model, answers = load(folder / f"{name}.tefd"), pd.read_csv(folder / f"{name}.csv")
    rows = answers[["flow", "heat"]]
    np.testing.assert_allclose(model.predict_proba(rows), answers[model.classes_], atol=1e-12)
    model.partial_fit(rows + 50, ["new"] * len(rows)).save("model.tefd")
    assert "new" in [rule.label for rule in load("model.tefd").rules()]
