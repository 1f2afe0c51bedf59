import random

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.svm import LinearSVC
from sklearn.tree import ExtraTreeClassifier

import tefd_bayes as tb


def recall(monitor, run, name):
    return np.mean(monitor.predict(run)[150:] == name)


@pytest.mark.parametrize("classifier", ["tree", "fuzzy", LinearSVC()], ids=str)
def test_known_faults_are_named_and_a_new_one_is_unknown(plant, fit_with, classifier):
    monitor = fit_with(["leak", "fouling"], classifier=classifier)
    assert monitor.faults_ == ["fouling", "leak"] == list(monitor.classifier_.classes_)
    for name, expected in [("leak", "leak"), ("fouling", "fouling"), ("chatter", "unknown")]:
        assert recall(monitor, plant(400, 20, name), expected) > 0.95
    event = monitor.diagnose(plant(400, 21, "leak")).events[-1]
    assert event.confidence > 0.8 and event.rule in monitor.rules() and event.rule.endswith("leak")


@pytest.mark.parametrize("classifier", ["tree", "fuzzy", LinearSVC()], ids=str)
def test_a_single_known_fault_does_not_lend_its_name_to_others(plant, fit_with, classifier):
    monitor = fit_with(["leak"], classifier=classifier)
    assert recall(monitor, plant(400, 22, "leak"), "leak") > 0.95
    assert recall(monitor, plant(400, 22, "fouling"), "unknown") > 0.95


def test_an_unseeded_estimator_gets_the_monitors_seed(fit_with):
    trees = [fit_with(["leak", "fouling"], classifier=ExtraTreeClassifier()) for _ in range(2)]
    np.testing.assert_array_equal(*(one.classifier_.tree_.threshold for one in trees))


def test_rules_use_only_words_of_the_glossary(tree):
    assert tree.glossary()
    for rule in tree.rules():
        assert any(f" {word} " in rule for word in tree.glossary())


def test_learning_adds_a_fault_and_keeps_the_others(plant, fit_with):
    monitor = fit_with(["leak"], classifier="fuzzy")
    monitor.learn(plant(500, 30, "chatter", stop=350), "chatter").save("model.tefd")
    monitor = tb.load("model.tefd").learn(plant(400, 31, "fouling")[150:], "a fouling")
    for fault, name in [("leak", "leak"), ("chatter", "chatter"), ("fouling", "a fouling")]:
        assert recall(monitor, plant(400, 32, fault), name) > 0.9


def test_an_open_event_takes_the_name_that_it_is_given(plant):
    monitor, run = tb.FaultMonitor(classifier="fuzzy").fit(plant(1200, 0)), plant(400, 33, "leak")
    stream = monitor.stream()
    assert stream.push(run[:350]).faults[-1] == "unknown"
    monitor.learn(run[:350], "leak")
    reading = stream.push(run[350:])
    assert set(reading.faults) == {"leak"}
    assert [(notice.what, notice.event.fault) for notice in reading.notices] == [
        ("renamed", "leak")
    ]


def test_a_fading_tail_is_recovery(plant, detector):
    run = plant(1500, 2)
    run.iloc[300:, 5] += 200 * np.r_[np.ones(300), np.exp(-np.arange(900) / 50)]
    (event,) = detector.diagnose(run).events
    assert 600 < event.end < 760  # it is under its limit only from row 850


def test_a_seed_fixes_the_model_and_leaves_global_generators_alone(fit_with, tree):
    before = random.getstate(), np.random.get_state()[1].copy()  # noqa: NPY002
    again = fit_with(["leak", "fouling"], n_jobs=2)
    np.testing.assert_equal(again.to_state(), tree.to_state())
    np.testing.assert_equal((random.getstate(), np.random.get_state()[1]), before)  # noqa: NPY002


def test_a_frozen_sensor_is_named_only_for_a_fault_that_froze_it(plant):
    def stuck(seed, sensor):
        run = plant(500, seed)
        run.iloc[150:, sensor] = run.iloc[149, sensor]
        return run

    faint = plant(500, 41)
    faint.iloc[150:, 2] += 1.2
    runs, labels = [plant(1200, 0), stuck(40, 5), faint], ["normal", "iced", "faint"]
    monitor = tb.FaultMonitor().fit(runs, labels)
    assert recall(monitor, stuck(42, 5), "iced") > 0.9
    assert recall(monitor, stuck(42, 4), "unknown") > 0.9


@pytest.mark.parametrize("classifier", ["tree", LinearSVC()], ids=str)
def test_any_monitor_learns_a_fault_and_keeps_the_others(plant, fit_with, classifier):
    monitor = fit_with(["leak", "fouling"], classifier=classifier)
    monitor.learn(plant(400, 30, "chatter"), "chatter")
    for fault in ("leak", "fouling", "chatter"):
        assert recall(monitor, plant(400, 32, fault), fault) > 0.9
    assert "chatter" in tb.report.build_report(plant(400, 33, "chatter"), monitor).to_html()


def test_a_sister_machine_with_its_own_offsets_names_the_same_faults(plant, tree):
    sister = tb.FaultMonitor().fit(plant(1200, 8) + 20).adopt_faults(tree)
    assert recall(sister, plant(400, 34, "fouling") + 20, "fouling") > 0.9


def test_a_clone_has_the_settings_and_no_fit(tree):
    twin = clone(tb.FaultMonitor(0.02, inputs=["feed"], running="feed > 5"))
    assert twin.get_params()["inputs"] == ["feed"] and twin.running == "feed > 5"
    with pytest.raises(tb.InputError, match="not fitted"):
        clone(tree).rules()
