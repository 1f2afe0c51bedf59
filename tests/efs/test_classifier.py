import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from sklearn.base import clone
from sklearn.datasets import load_wine, make_moons
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import NotFittedError
from sklearn.utils.estimator_checks import check_estimator

from tefd_bayes import EvolvingFuzzyClassifier, InputError

ORDER_MATTERS = {"check_sample_weight_equivalence_on_dense_data": "it shuffles the rows"}
VARIANTS = [
    EvolvingFuzzyClassifier(),
    EvolvingFuzzyClassifier(max_rules=2, vigilance=2.0),
    EvolvingFuzzyClassifier(consequent="linear", undersampling=1),
    EvolvingFuzzyClassifier(premise="paper", vigilance=2.0),
    EvolvingFuzzyClassifier.paper(),
    EvolvingFuzzyClassifier.paper(consequent="linear"),
]


def blobs(centres, n=200, seed=0):
    """Return one block of rows for each class."""
    rows = np.repeat(list(centres.values()), n, axis=0).astype(float)
    return rows + np.random.default_rng(seed).normal(size=rows.shape), np.repeat(list(centres), n)


@pytest.fixture
def stream():
    rows, side = make_moons(900, noise=0.1, random_state=0)
    labels = np.array(["normal", "leak"])[side]
    labels[300:] = np.array(["leak", "normal"])[side[300:]]  # they swap
    rows[600::2] += 4
    labels[600::2] = "jam"
    return rows, labels


def assert_same_state(one, two):
    np.testing.assert_equal(one.to_state(), two.to_state())


@pytest.mark.filterwarnings("ignore")
def test_scikit_learn_checks():
    check_estimator(EvolvingFuzzyClassifier(), expected_failed_checks=ORDER_MATTERS)


@pytest.mark.filterwarnings("ignore")
def test_scikit_learn_checks_of_the_papers_settings():
    # Persistence ties a row's answer to the row before, and a threshold overrules the likeliest.
    model = EvolvingFuzzyClassifier.paper(persistence=1, threshold=None)
    check_estimator(model, expected_failed_checks=ORDER_MATTERS)


@pytest.mark.parametrize("model", VARIANTS, ids=range(len(VARIANTS)))
def test_batch_chunks_rows_and_restarts_give_the_same_model(model, stream):
    rows, labels = stream
    batch, chunked, single = clone(model).fit(rows, labels), clone(model), clone(model)
    for part in np.split(np.arange(900), [1, 3, 50, 599, 601, 777]):
        chunked.partial_fit(rows[part], labels[part]).save("model.tefd")
        chunked = EvolvingFuzzyClassifier.load("model.tefd")
    for row, label in zip(rows, labels, strict=True):
        single.learn_one(row, label)
    assert_same_state(batch, chunked)
    assert_same_state(batch, single)
    assert_same_state(batch, pickle.loads(pickle.dumps(batch)))
    assert [single.predict_one(row) for row in rows] == batch.predict(rows).tolist()
    assert batch.rules().to_frame()["label"].value_counts().max() <= model.max_rules


@pytest.mark.parametrize("in_blocks", [False, True])
def test_curved_classes_are_learned_in_any_order(in_blocks):
    rows, labels = make_moons(1500, noise=0.12, random_state=1)
    order = np.argsort(labels, kind="stable") if in_blocks else slice(None)
    model = EvolvingFuzzyClassifier().fit(rows[order], labels[order])
    assert model.score(*make_moons(1000, noise=0.12, random_state=2)) > 0.97
    assert "split" in set(model.history()["event"])


def test_a_gaussian_class_is_one_rule():
    assert EvolvingFuzzyClassifier().fit(*blobs({"a": [0, 0], "b": [2, 1]}, 5000)).n_rules_ == 2


def test_noisy_switches_do_not_split_a_class():
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=4000)
    rows = np.eye(3)[labels].repeat(2, axis=1) != (rng.random((4000, 6)) < 0.1)
    assert EvolvingFuzzyClassifier().fit(rows, labels).n_rules_ == 3


def test_it_beats_shrunk_lda_on_wide_autocorrelated_runs():
    def runs(seed):
        noise = np.random.default_rng(seed).normal(size=(6, 500, 60))
        rows = lfilter([0.1**0.5], [1, -(0.9**0.5)], noise, axis=1)
        for fault in range(3):
            rows[fault, :, fault] += 5
            rows[3 + fault, :, 10 * fault : 10 * fault + 10] *= 3
        return rows.reshape(-1, 60), np.repeat(range(6), 500)

    peer = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto").fit(*runs(0))
    ours = EvolvingFuzzyClassifier().fit(*runs(0))
    assert ours.score(*runs(1)) > max(0.9, peer.score(*runs(1)))


@pytest.mark.parametrize("consequent", ["constant", "linear"])
def test_units_do_not_matter(consequent):
    rows, labels = load_wine(return_X_y=True)
    other_units = rows * np.logspace(-6, 6, 13) * (-1) ** np.arange(13)
    other_units[:, -1] += 1e12
    model = EvolvingFuzzyClassifier(consequent=consequent)
    expected = model.fit(rows, labels).predict_proba(rows)
    found = model.fit(other_units, labels).predict_proba(other_units)
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_a_fault_outlasts_long_absence_and_a_wild_newcomer():
    centres = {"normal": [0, 0, 0], "leak": [6, 0, 0]}
    model = EvolvingFuzzyClassifier().fit(*blobs(centres))
    model.partial_fit(*blobs({"normal": [0, 0, 0]}, 50_000, seed=1))
    wild, names = blobs({"trip": [5, 5, 5]}, seed=2)
    model.partial_fit(1e4 * wild, names)
    assert model.score(*blobs(centres, seed=3)) > 0.99


def test_it_follows_classes_that_change_places():
    model, order = EvolvingFuzzyClassifier(memory=200), np.random.default_rng(0).permutation(2000)
    for centres in ({"a": [0, 0], "b": [8, 0]}, {"a": [8, 0], "b": [0, 0]}):
        rows, labels = blobs(centres, 1000)
        assert model.partial_fit(rows[order], labels[order]).score(rows, labels) > 0.99


def test_an_outlier_neither_blurs_a_rule_nor_stays():
    rows, labels = blobs({"normal": [0, 0], "leak": [6, 0]}, 800)
    rows[100] = 1e30
    model = EvolvingFuzzyClassifier().fit(rows, labels)
    assert model.history()["event"].tolist() == ["born", "born", "pruned", "born"]
    np.testing.assert_allclose([rule.spread for rule in model.rules()], 1, atol=0.1)


def test_a_sensor_that_thaws_is_learned():
    centres = {"a": [0, 0], "b": [0, 5]}
    frozen, labels = blobs(centres, 1000)
    frozen[:, 0] *= 1e-9
    model = EvolvingFuzzyClassifier().fit(frozen, labels).partial_fit(*blobs(centres, 600, seed=1))
    assert model.score(*blobs(centres, seed=2)) > 0.97
    assert model.n_rules_ <= 6


def test_a_feature_that_is_constant_within_classes_decides():
    rows, labels = blobs({"open": [0, 0, 0], "shut": [0, 0, 0]})
    rows[:, 0], rows[:, 1] = labels == "open", 7.7
    assert EvolvingFuzzyClassifier().fit(rows, labels).score(rows, labels) == 1


@pytest.mark.parametrize("d", [3, 20, 100])
def test_novelty_has_one_scale_in_any_dimension(d):
    model = EvolvingFuzzyClassifier(max_novelty=2.5).fit(*blobs({1: [0] * d, 2: [9] * d}, 1000))
    rows, _ = blobs({1: [0] * d, 3: [-6] * d}, seed=1)
    assert np.mean(model.novelty(rows[:200]) ** 2) == pytest.approx(1, abs=0.15)
    assert model.predict(rows).tolist() == [1] * 200 + ["unknown"] * 200


def test_linear_consequents_let_one_rule_draw_a_boundary():
    rows = np.random.default_rng(0).normal([100, 0], [5, 0.1], size=(2000, 2))
    labels = (rows[:, 0] - 100) / 5 > rows[:, 1] / 0.1
    model = EvolvingFuzzyClassifier(consequent="linear", max_rules=1).fit(rows, labels)
    design = np.column_stack([np.ones(2000), rows])
    least_squares = design @ np.linalg.lstsq(design, labels)[0]
    np.testing.assert_allclose(model.class_outputs(rows)[:, 1], least_squares, atol=0.02)


def test_unbalanced_priors_favour_the_frequent_class():
    rows, labels = blobs({"rare": [1.0], "usual": [0.0]}, 2000)
    for balanced, expected in ((True, 0.5), (False, 0.2)):
        model = EvolvingFuzzyClassifier(balanced=balanced).fit(rows[1500:], labels[1500:])
        assert model.predict_proba([[0.5]])[0, 0] == pytest.approx(expected, abs=0.04)


def test_assess_agrees_with_the_other_methods_in_any_thread(stream):
    rows, labels = stream
    model = EvolvingFuzzyClassifier().partial_fit(rows, labels, classes=["fire", "leak"])
    found, rules = model.assess(rows), model.rules()
    assert model.classes_.tolist() == ["fire", "jam", "leak", "normal"]
    assert (found.probabilities[:, 0] == 0).all()
    assert [rules[i].label for i in found.rule] == model.predict(rows).tolist()
    assert len(set(found.rule)) >= model.n_rules_ - 1
    many = np.tile(rows, (20, 1))
    with ThreadPoolExecutor(4) as pool:
        for novelty in pool.map(model.novelty, [many] * 8):
            np.testing.assert_array_equal(novelty, np.tile(found.novelty, 20))


def test_named_rows_may_come_in_any_order():
    model = EvolvingFuzzyClassifier()
    assert (model.predict_one({"a": 1}), model.predict_proba_one({"a": 1})) == (None, {})
    for (a, b), label in zip(*blobs({"x": [0, 9], "y": [9, 0]}), strict=True):
        model.learn_one({"a": a, "b": b}, label)
    assert model.predict_one({"b": 9, "a": 0}) == model.predict_one(pd.Series({"b": 9, "a": 0}))
    assert model.predict_proba_one({"b": 9, "a": 0})["x"] > 0.99
    assert model.predict(pd.DataFrame({"a": [9], "b": [0]})) == ["y"]


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda model: model.learn_one({"c": 1}, "x"), "none of the features"),
        (lambda model: model.learn_one([1, 2], "x", w=-1), "A weight must"),
        (lambda model: model.learn_one([1, np.inf], "x"), "2 finite numbers"),
        (lambda model: model.learn_one([1, "Bad"], "x"), "2 finite numbers"),
        (lambda model: model.learn_one([1, 2, 3], "x"), "2 finite numbers"),
        (lambda model: model.learn_one([1, 2], 3), "all text or all whole"),
        (lambda model: model.learn_one([1, 2], None), "all text or all whole"),
        (lambda model: model.fit([[1e200]], ["x"]), "Values beyond"),
        (lambda model: model.fit(np.ones((1, 1001)), ["x"]), "1 to 1,000 features"),
        (lambda model: model.fit(np.ones((3003, 1)), np.arange(3003) // 3), "1,001 classes"),
        (lambda model: model.assess(np.ones((1, 3))), "Expected 2 columns"),
        (lambda model: model.rules(["a"]), "2 feature names"),
        (lambda model: clone(model).set_params(max_rules=0).fit([[1]], [1]), "max_rules must"),
        (lambda model: clone(model).set_params(premise="x").learn_one([1], 1), "premise must"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(misuse, message):
    rows, labels = blobs({"x": [0, 9], "y": [9, 0]})
    model = EvolvingFuzzyClassifier().fit(pd.DataFrame(rows, columns=["a", "b"]), labels)
    before = model.to_state()
    with pytest.raises(InputError, match=message):
        misuse(model)
    np.testing.assert_equal(model.to_state(), before)


def test_a_rule_base_at_its_size_limit_stays_usable(monkeypatch):
    monkeypatch.setattr("tefd_bayes.efs.rulebase.MAX_UNPACKED_BYTES", 5000)
    rows, labels = blobs({number: [10 * number, 0] for number in range(40)}, 30)
    model = EvolvingFuzzyClassifier()
    with pytest.raises(InputError, match="would pass 5,000 bytes"):
        model.fit(rows, labels)
    assert model.score(rows[:90], labels[:90]) == 1


@pytest.mark.parametrize(
    "damage",
    [
        lambda state: state["labels"].pop(),
        lambda state: state["rule_base"]["groups"]["twin"].fill(7),
        lambda state: state["rule_base"]["groups"]["size"].fill(30),
        lambda state: state["rule_base"]["settings"]["max_rules"].fill(1),
        lambda state: state["rule_base"]["rules"]["id"].fill(0),
        lambda state: state["rule_base"]["metrics"].fill(np.nan),
        lambda state: state["rule_base"].update(means=np.zeros((2, 3, 2))),
    ],
)
def test_a_damaged_state_is_refused(damage, stream):
    state = EvolvingFuzzyClassifier().fit(*stream).to_state()
    damage(state)
    with pytest.raises(InputError):
        EvolvingFuzzyClassifier.from_state(state)


@pytest.mark.parametrize("model", VARIANTS, ids=range(len(VARIANTS)))
def test_a_long_rough_stream_stays_bounded_and_finite(model):
    model, rng = clone(model), np.random.default_rng(0)
    for step in range(40):
        labels = rng.integers(3, size=500)
        rows = rng.standard_t(2, size=(500, 3)) + 4 * labels[:, None] + step**2
        rows[:, 2] = 1.0 if step % 8 < 4 else rows[:, 1]  # frozen, then a copy of another
        rows[rng.integers(500)] *= 1e60
        model.partial_fit(rows, labels)
        assert all(np.isfinite(part).all() for part in model.assess(rows))
    assert model.n_rules_ <= 3 * model.max_rules
    assert len(model.history()) <= 2048
    EvolvingFuzzyClassifier.from_state(model.to_state())  # refuses numbers that are not finite


def test_unknown_among_numbered_classes_scores_as_wrong():
    rows, labels = blobs({0: [0, 9], 1: [9, 0]})
    model = EvolvingFuzzyClassifier(max_novelty=5).fit(rows, labels)
    assert model.score([[0, 9], [9, 0], [99, 99]], [0, 1, 1], sample_weight=[1, 2, 1]) == 0.75


def test_numbered_keys_are_positions_after_an_array():
    model = EvolvingFuzzyClassifier().fit(*blobs({"x": [0, 9], "y": [9, 0]}))
    assert model.predict_one({1: 9, 0: 0}) == model.predict_one({0: 0, 1: 9}) == "x"


def test_columns_of_two_levels_survive_a_file():
    rows, labels = blobs({"x": [0, 9], "y": [9, 0]})
    table = pd.DataFrame(rows, columns=pd.MultiIndex.from_product([["pump"], ["a", "b"]]))
    EvolvingFuzzyClassifier().fit(table, labels).save("model.tefd")
    assert EvolvingFuzzyClassifier.load("model.tefd").predict_one(table.iloc[0]) == labels[0]


@pytest.mark.parametrize("ask", [lambda m: m.n_rules_, lambda m: m.assess(np.ones((1, 2)))])
def test_an_unfitted_model_says_so(ask):
    with pytest.raises(NotFittedError):
        ask(EvolvingFuzzyClassifier())
