"""Text and categories split as sets, and trees are exported whole."""

import re
import sqlite3

import numpy as np
import pandas as pd
import pytest

from tefd_bayes import GPTreeClassifier, InputError, load


def quick(**settings):
    return GPTreeClassifier(**{"n_generations": 5, "random_state": 0} | settings)


@pytest.mark.parametrize("n_levels", [6, 40, 200])
@pytest.mark.parametrize(
    "dress",
    [
        lambda codes: pd.DataFrame({"unit": pd.Categorical(codes)}),
        lambda codes: pd.DataFrame({"unit": [f"u{code}" for code in codes]}),
        lambda codes: np.array([[f"u{code}"] for code in codes]),
    ],
)
def test_one_test_parts_any_two_sets(n_levels, dress):
    codes = np.arange(3000) % n_levels
    y = np.random.default_rng(0).permutation(n_levels)[codes] % 2
    model = quick().fit(dress(codes), y)
    model.save("tree.tefd")
    assert model.n_leaves_ == 2
    assert load("tree.tefd").score(dress(codes[:5]), y[:5]) == model.score(dress(codes), y) == 1


def test_a_set_is_found_where_no_category_leans_alone():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"grade": rng.choice(list("abcdefgh"), 2000), "load": rng.random(2000)})
    y = X["grade"].isin(list("adeh")) ^ (X["load"] > 0.5)
    model = quick(n_generations=20).fit(X, y)
    assert (model.n_leaves_, model.score(X, y)) == (4, 1)


def test_names_and_idle_categories_do_not_pass_for_signal():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"id": [f"r{i}" for i in range(1000)], "x": rng.random(1000)})
    X["lot"] = pd.Categorical(rng.integers(150, size=1000))
    assert quick().fit(X, (X["x"] > 0.5) ^ (rng.random(1000) < 0.2)).used_features_.tolist() == [1]


def test_new_and_missing_categories_follow_most_rows():
    X = pd.DataFrame({"pump": ["a", "b", "c"] * 10})
    model = quick(warm_start=True).fit(X, X["pump"] == "b").fit(X[::-1], X["pump"][::-1] == "b")
    assert model.predict(pd.DataFrame({"pump": ["z", None, "b"]})).tolist() == [False, False, True]
    assert {model.leaf_rule(0), model.leaf_rule(1)} == {"pump in ['b']", "pump not in ['b']"}
    assert model.explain({"pump": "b"}).startswith("pump in ['b'] (is 'b')")
    with pytest.raises(InputError, match="columns of its fit"):
        model.predict(pd.DataFrame({"valve": ["a"]}))


def test_readings_kept_as_text_are_no_categories():
    X, y = pd.DataFrame({"flow": ["1.5", "2.5", "7.5", "8.5"] * 5}), [0, 0, 1, 1] * 5
    assert quick().fit(X, y).leaf_rule(0) == "flow <= 5"
    with pytest.raises(InputError, match="'flow' must hold numbers"):
        quick().fit(X.replace("8.5", "Bad"), y)


def awkward_table(seed, words=("it's", 'say "hi"', "a\\", "b\nc", "); --", None)):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(600, 2)), columns=['flow "A"', "it's\n#\\"])
    X = X.mask(rng.random(X.shape) < 0.15)
    X["select"] = rng.choice(np.array(words, object), 600)
    score = X.iloc[:, 0].fillna(1) + X["select"].isin(words[::2]) + 2 * X.iloc[:, 1].isna()
    return X, np.array(["o'k", '"bad"', "\\"])[(score + rng.normal(0, 0.3, 600)).astype(int) % 3]


@pytest.mark.parametrize(
    "model",
    [
        quick(max_leaves=25, leaf_penalty=0),
        quick(max_leaves=1),
        GPTreeClassifier.paper(population_size=10, n_generations=15, random_state=0),
    ],
)
def test_exported_code_answers_as_the_tree_does(model):
    model.fit(*awkward_table(0))
    fresh, _ = awkward_table(1, ("it's", "a\\", "b\nc", "new", None))
    expected = model.predict(fresh).tolist()

    namespace = {}
    exec(model.to_python("name_it"), namespace)
    assert [namespace["name_it"](row) for row in fresh.to_dict("records")] == expected

    database = sqlite3.connect(":memory:")
    fresh.to_sql("readings", database)
    assert [
        said for (said,) in database.execute(f"SELECT {model.to_sql()} FROM readings")
    ] == expected
    database.close()

    statement = r'  \d+( -> \d+)? \[label="([^"\\]|\\.)*"(, style=rounded)?\];'
    lines = model.to_graphviz().splitlines()[2:-1]
    assert len(lines) == 4 * model.n_leaves_ - 3
    assert all(re.fullmatch(statement, line) for line in lines)


def test_an_exported_function_takes_a_sequence_after_unnamed_columns(noisy):
    model, namespace = quick().fit(*noisy), {}
    exec(model.to_python(), namespace)
    assert list(map(namespace["predict"], noisy[0])) == model.predict(noisy[0]).tolist()
    with pytest.raises(InputError, match="cannot name"):
        model.to_python("f(): pass #")
