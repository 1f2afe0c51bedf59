import numpy as np
import pandas as pd
import pytest

from tefd_bayes import EvolvingFuzzyClassifier, InputError
from tefd_bayes.efs import plot_history, plot_rule, plot_rules
from tefd_bayes.efs.rules import word_degrees

COLUMNS = ["pressure", "flow", "level", r"cost $\oops$"]


@pytest.fixture(scope="module")
def plant():
    rows = np.random.default_rng(0).normal(size=(4, 400, 4))
    rows[1, :, :2] += [1.8, -2.5]
    rows[2, :, 2] *= 6
    rows[3, :, 3] += 9
    table = pd.DataFrame(rows.reshape(-1, 4) * [10, 0.1, 1, 1] + [2700, 4, 50, 0], columns=COLUMNS)
    return table, np.repeat(["normal", "leak", "sticking", r"$\bad$"], 400)


@pytest.fixture(scope="module")
def model(plant):
    return EvolvingFuzzyClassifier().fit(*plant)


def test_rules_name_what_changed_from_normal(model):
    texts = {rule.label: rule.text for rule in model.rules()}
    assert texts["leak"].startswith("IF flow is low AND pressure is high")
    assert texts["sticking"].startswith("IF level is erratic")
    assert texts[r"$\bad$"] == rf"IF {COLUMNS[3]} is very high THEN $\bad$"
    assert {term.word for term in model.rules()[2].terms} == {"typical"}


def test_a_rule_reports_its_centre_support_and_accuracy(model):
    leak = model.rules()[1]
    assert (leak.terms[0].centre, leak.terms[0].spread) == pytest.approx((3.75, 0.1), abs=0.015)
    assert leak.support == 400
    assert 0.7 < leak.accuracy < 1  # it also decides some rows of "sticking"
    assert str(model.rules()).splitlines()[1].endswith(f"accuracy {leak.accuracy:.0%})")


def test_names_length_and_reference_can_be_chosen(model):
    rules = model.rules(list("abcd"), max_terms=1, reference=([2700, 3, 50, 0], [10, 0.1, 1, 1]))
    assert rules[1].text == "IF b is very high THEN leak"


def test_a_linear_conclusion_is_the_rules_formula():
    rows = np.random.default_rng(0).normal(-20, 2, size=(500, 1))
    model = EvolvingFuzzyClassifier(consequent="linear", max_rules=1).fit(rows, rows[:, 0] > -20)
    label, _, intercept, sign, slope, name, plus, offset = model.rules()[1].conclusion.split()
    assert (label, sign, name, plus) == ("True", "+", "(x0", "+")
    value = float(intercept) + float(slope) * (-19 + float(offset[:-1]))
    assert value == pytest.approx(model.class_outputs([[-19]])[0, 1], abs=0.02)


def test_the_words_partition_the_line():
    np.testing.assert_allclose(word_degrees(np.linspace(-50, 50, 999)).sum(axis=0), 1)


def test_the_history_accounts_for_every_rule(plant):
    table, labels = plant
    model = EvolvingFuzzyClassifier(vigilance=2.5, max_age=200).fit(table, labels)
    history = model.history()
    assert set(history["event"]) >= {"born", "merged", "pruned"}
    ended = history["event"].isin(["merged", "pruned"])
    assert set(history["rule"][~ended]) - set(history["rule"][ended]) == {
        rule.id for rule in model.rules()
    }
    assert (history["label"] == labels[history["row"]]).all()
    assert history.groupby("label")["n_rules"].last().sum() == model.n_rules_


def test_plots_show_names_as_they_are(model):
    rules = model.rules()
    figures = plot_rule(rules[0]), plot_rules(rules), plot_history(model.history())
    for figure in figures:
        figure.draw_without_rendering()  # mathtext would fail on these names
    assert figures[0].axes[0].get_xlabel() == f"{COLUMNS[3]} is very high"
    assert len(figures[1].axes[0].get_yticklabels()) == len(rules)
    assert r"$\bad$" in [text.get_text() for text in figures[2].legends[0].get_texts()]
    with pytest.raises(InputError, match="Choose 1 to 100"):
        plot_rules(rules * 30)
