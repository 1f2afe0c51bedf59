import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from tefd_bayes import GPTreeClassifier, InputError, load
from tefd_bayes.gptree import Tree


def quick(**settings):
    return GPTreeClassifier(**{"max_leaves": 8, "n_generations": 4, "random_state": 0} | settings)


@parametrize_with_checks([quick(n_generations=1, population_size=2)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_pipeline_and_grid_search(pump):
    pipeline = make_pipeline(StandardScaler(), quick())
    search = GridSearchCV(pipeline, {"gptreeclassifier__max_leaves": [2, 3]}, cv=2).fit(*pump)
    assert search.best_estimator_[-1].n_leaves_ == 3
    assert search.best_score_ == 1


def test_beats_cart_on_held_out_digits():
    X, y = load_digits(return_X_y=True)
    carts = [
        DecisionTreeClassifier(criterion=criterion, max_leaf_nodes=10, random_state=0)
        for criterion in ("gini", "entropy")
    ]
    models = [quick(max_leaves=10, n_generations=20), *carts]
    ours, *theirs = (model.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) for model in models)
    assert ours > max(theirs) + 0.03


def test_solves_xor_which_no_single_split_helps():
    X = np.random.default_rng(0).random((1500, 5))
    y = (X[:, 1] > 0.5) ^ (X[:, 3] > 0.5)
    model = quick(max_leaves=4, n_generations=20).fit(X, y)
    assert model.used_features_.tolist() == [1, 3]
    assert model.score(X, y) > 0.995


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e6, 0), (1, 1e9), (-1, 0), (1e-200, 0)])
def test_threshold_is_in_the_middle_of_the_gap(scale, offset):
    rng = np.random.default_rng(0)
    x = np.concatenate([rng.uniform(0, 1, 3000), rng.uniform(9, 30, 12)])
    tree = quick().fit(x[:, None] * scale + offset, x > 5).tree_
    assert tree.n_leaves == 2
    middle = (1 + x[3000:].min()) / 2
    assert (tree.threshold[0] - offset) / scale == pytest.approx(middle, rel=0.1)


def test_thresholds_are_finer_than_the_bins():
    x = np.random.default_rng(0).random((5000, 1))
    assert quick().fit(x, x[:, 0] > 0.37).score(x, x[:, 0] > 0.37) == 1


@pytest.mark.parametrize("sign", [1, -1])
def test_the_widest_of_many_perfect_columns_is_chosen(sign):
    y = np.arange(200) % 2
    gaps = np.full(30, 1.2)
    gaps[17] = 6 * sign
    X = np.random.default_rng(0).random((200, 30)) + y[:, None] * gaps
    model = quick().fit(X, y)
    assert model.used_features_.tolist() == [17]
    assert model.score(X, y) == 1


def test_missing_values_go_where_they_belong():
    x = np.tile([1.0, 2.0, 8.0, np.nan], 10)[:, None]
    for y, rule in [
        ("aaba", "(x0 <= 5 or missing)"),
        ("aabb", "(x0 > 5 or missing)"),
        ("aaab", "x0 is missing"),
    ]:
        model = quick().fit(x, list(y * 10))
        assert (model.n_leaves_, "".join(model.predict(x[:4]))) == (2, y)
        assert model.leaf_rule(model.apply([[np.nan]])[0]) == rule
    assert model.predict([[-1e9], [1e9]]).tolist() == ["a", "a"]


@pytest.mark.parametrize("common", [0, 1])
def test_a_first_missing_value_follows_most_rows(common):
    y = np.array([common] * 9 + [1 - common] * 3)
    assert quick().fit(y[:, None] * 1.0, y).predict([[np.nan]]) == common


def test_weights_decide_an_overlap():
    X, y = np.zeros((10, 1)), np.array(["common"] * 8 + ["rare"] * 2)
    assert quick().fit(X, y).predict(X[:1]) == "common"
    assert quick(class_weight={"rare": 5}).fit(X, y).predict(X[:1]) == "rare"
    assert quick().fit(X, y, [1] * 8 + [5] * 2).predict(X[:1]) == "rare"
    balanced = quick(class_weight="balanced").fit(X, y)
    np.testing.assert_allclose(balanced.predict_proba(X[:1]), 0.5, atol=1e-5)


def test_row_order_and_the_scale_of_weights_do_not_matter(noisy):
    X, y = noisy
    expected = quick().fit(X, y).predict_proba(X)
    for weight in (2.0**-20, 1000):
        other = quick().fit(X[::-1], y[::-1], np.full(len(y), weight))
        np.testing.assert_allclose(other.predict_proba(X), expected)


def test_printed_rules_are_the_model(noisy):
    X, y = noisy
    table = pd.DataFrame(X[:, 2:], columns=list("abcd"))
    model = quick(max_leaves=20, leaf_penalty=0).fit(table, y)
    fresh = pd.DataFrame(np.random.default_rng(1).normal(size=(3000, 4)), columns=list("abcd"))
    lines, leaves = model.rules().splitlines(), model.apply(fresh)
    assert len(lines) == model.n_leaves_ > 8
    for leaf, line in enumerate(lines):
        rule = model.leaf_rule(leaf)
        np.testing.assert_array_equal(fresh.eval(rule), leaves == leaf)
        assert f"{leaf}: if {rule} then {model.tree_.label[leaf]} (" in line
        assert all(rule.split().count(name) <= 1 for name in "abcd")


def test_explain_importances_and_plots(pump):
    X, y = pump
    model = quick().fit(X, y)
    assert model.feature_importances_ == pytest.approx([0.5, 0, 0.5])
    text = model.explain(X.iloc[50])
    assert f"flow <= 6 (is {X['flow'][50]})" in text
    assert text.endswith("leak (100% right, covers 33.3%)")
    assert text == model.explain(X.iloc[[50]]) == model.explain(X.to_numpy()[50])
    with pytest.raises(InputError, match="one row"):
        model.explain(X)

    ax = quick().fit(X.rename(columns={"flow": r"$\flow$"}), y).plot_tree()
    ax.figure.canvas.draw()
    assert r"$\flow$ <= 6" in [label.get_text() for label in ax.texts]
    best = model.plot_fitness().lines[0].get_ydata()
    np.testing.assert_array_equal(best, model.logbook_.select("best")[:5])
    plt.close("all")


def test_the_front_trades_size_for_accuracy(noisy):
    model = quick(max_leaves=12).fit(*noisy)
    rules = model.rules()
    assert model.front_.index[:4].tolist() == [1, 2, 3, 4]
    assert (np.diff(model.front_) > 0).all()
    for n_leaves, accuracy in model.front_.items():
        chosen = model.with_leaves(n_leaves)
        assert (chosen.n_leaves_, chosen.score(*noisy)) == (n_leaves, pytest.approx(accuracy))
    assert model.rules() == rules


def test_size_limits_and_penalty(noisy):
    assert quick(max_leaves=None, max_depth=2).fit(*noisy).depth_ == 2
    assert quick(max_leaves=None, leaf_penalty=0.05).fit(*noisy).n_leaves_ <= 5
    assert quick(max_leaves=1).fit(*noisy).leaf_rule(0) == "always"


@pytest.mark.parametrize("labels", [["a", "b", "c"], np.array(["a", "b", "c"], object), [3, 1, 2]])
def test_save_and_load(pump, labels):
    X, y = pump[0], np.repeat(labels, 40)
    model = quick(class_weight={y[0]: 2}).fit(X, y)
    model.save("tree.tefd")
    loaded = GPTreeClassifier.load("tree.tefd")
    assert loaded.get_params() == model.get_params()
    assert (loaded.rules(), loaded.logbook_) == (model.rules(), model.logbook_)
    assert loaded.front_.equals(model.front_)
    np.testing.assert_array_equal(loaded.predict(X), y, strict=True)
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize(
    "damage",
    [
        {"feature": [7, -1, 0, -1, -1]},
        {"feature": [-1, 0, 0, -1, -1]},
        {"feature": [0, 0, -1, -1, 0]},
        {"threshold": [np.nan] * 5},
        {"threshold": [1.0]},
        {"proba": np.ones((2, 3))},
    ],
)
def test_a_damaged_tree_is_refused(pump, damage):
    with pytest.raises(InputError, match="do not describe a tree"):
        Tree.from_state(quick().fit(*pump).tree_.to_state() | damage)


def test_a_fitted_tree_needs_no_heavy_library():
    script = "import sys, tefd_bayes.gptree.tree; print({'sklearn', 'deap'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


@pytest.mark.parametrize(
    "setting",
    [
        {"max_leaves": 0},
        {"max_leaves": 2.5},
        {"n_generations": "many"},
        {"mutation_rate": 1.5},
        {"max_time": float("nan")},
        {"exchange": "worst"},
        {"refine": "no"},
        {"init": []},
        {"init": "cart"},
        {"fitness": "f1"},
    ],
)
def test_a_bad_setting_is_named(pump, setting):
    with pytest.raises(InputError, match=f"^{next(iter(setting))} must be"):
        quick(**setting).fit(*pump)


def test_negative_weights_are_refused(pump):
    with pytest.raises(InputError, match="not negative"):
        quick().fit(*pump, sample_weight=np.arange(120) - 1)


def test_explain_takes_named_values_in_any_order(pump):
    X, y = pump
    model, row = quick().fit(X, y), X.iloc[50]
    assert model.explain(row.to_dict()) == model.explain(row[::-1]) == model.explain(X.iloc[[50]])
    with pytest.raises(InputError, match="lacks the column 'flow'"):
        model.explain(row.drop("flow"))
    with pytest.raises(InputError, match="needs 3 values, not 2"):
        model.explain([1, 2])


def test_a_refused_fit_leaves_the_old_model_whole(pump):
    X, y = pump
    model = quick().fit(X, y)
    rules = model.rules()
    with pytest.raises(InputError, match="sample_weight"):
        model.fit(X[X.columns[::-1]], y, sample_weight=[1])
    assert model.rules() == rules
    assert model.score(X, y) == 1


def test_the_front_needs_a_fit():
    with pytest.raises(NotFittedError):
        _ = quick().front_


def test_a_format_1_file_answers_as_it_did_and_evolves_further():
    folder = Path(__file__).parent / "format1"
    model, answers = load(folder / "tree.tefd"), pd.read_csv(folder / "answers.csv")
    rows = answers[["flow", "heat"]]
    np.testing.assert_allclose(model.predict_proba(rows), answers[model.classes_])
    assert model.set_params(warm_start=True).fit(rows, model.predict(rows)).n_leaves_ >= 3
