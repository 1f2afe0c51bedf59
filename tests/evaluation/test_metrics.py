from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from tefd_bayes import InputError
from tefd_bayes.datasets import Run
from tefd_bayes.evaluation import as_markdown, plot_confusion, score
from tefd_bayes.monitor.results import Diagnosis


def names(text):
    return [{".": "normal", "?": "unknown"}.get(letter, letter) for letter in text]


def run(text, index=None):
    return Run("run", pd.DataFrame({"flow": np.zeros(len(text))}, index), names(text))


@pytest.mark.parametrize("seed", range(5))
def test_row_scores_equal_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    truth, said = "".join(rng.choice(list("..abc"), 200)), "".join(rng.choice(list(".abz?"), 200))
    scores = score([run(truth[:70]), run(truth[70:])], [names(said[:70]), names(said[70:])])
    faulty, flagged = [x != "." for x in truth], [x != "." for x in said]
    macro = {"labels": list("abc"), "average": "macro"}
    expected = {
        "detection_rate": metrics.recall_score(faulty, flagged),
        "false_alarm_rate": 1 - metrics.recall_score(faulty, flagged, pos_label=False),
        "f1": metrics.f1_score(faulty, flagged),
        "mean_recall": metrics.recall_score(list(truth), list(said), **macro),
        "macro_f1": metrics.f1_score(list(truth), list(said), **macro),
    }
    assert scores.overall[list(expected)].to_dict() == pytest.approx(expected)
    assert scores.confusion.to_numpy().sum() == 200
    pairs = list(zip(truth, said, strict=True))
    assert scores.confusion.loc["c", "z"] == pairs.count(("c", "z"))


def test_each_episode_has_its_own_delay_and_onset():
    truth = "...aaaa...aaa..bbbbccc"
    said_ = ".....?a........?b....."
    scores = score([run(truth), run("....bb")], [names(said_), names(".bbbbb")])
    table = scores.per_fault[["missed", "delay", "onset_error"]].fillna(-1)
    assert table.T.to_dict("list") == {"a": [1, 2, 2], "b": [0, 0, 1.5], "c": [1, -1, -1]}
    assert scores.overall["missed"] == 2


def test_the_onset_is_that_of_the_event_which_caught_the_fault():
    said = np.array(names(".?......??.?"))
    events = [SimpleNamespace(alarm=a, onset=o) for a, o in [(1, 0), (8, 4), (11, 11)]]
    diagnosis = Diagnosis(pd.RangeIndex(12), said, np.zeros(12), events)
    overall = score([run(".....aaaaaaa")], [diagnosis]).overall
    assert (overall["delay"], overall["onset_error"]) == (3, 1)


def test_false_events_are_alarms_that_open_in_normal_time():
    truth = "..........aaa...."  # 14 normal rows
    said_ = ".??..?.....aaa..?"  # the alarm that outlasts the fault is not a new one
    half_days = pd.date_range("2025-01-01", periods=len(truth), freq="12h")
    by_index = score([run(truth, half_days)], [names(said_)])
    by_period = score([run(truth)], [names(said_)], sample_period=pd.Timedelta("1D"))
    assert by_index.overall["false_events_per_week"] == pytest.approx(3)
    assert by_period.overall["false_events_per_week"] == pytest.approx(1.5)
    assert np.isnan(score([run(truth)], [names(said_)]).overall["false_events_per_week"])


def test_what_cannot_be_scored_is_nan_not_zero():
    healthy = score([run("....")], [names("..?.")]).overall
    assert healthy["false_alarm_rate"] == 0.25
    assert healthy[["detection_rate", "delay", "mean_recall", "harmonic_mean"]].isna().all()
    assert np.isnan(score([run("aa")], [names("aa")]).overall["false_alarm_rate"])
    assert score([run(".a")], [names(".?")]).overall["mean_recall"] == 0
    assert np.isnan(score([run(".a")], [names(".?")], naming=False).overall["mean_recall"])


def test_verdicts_must_match_the_rows():
    with pytest.raises(InputError, match="3 rows but 2 verdicts"):
        score([run("..a")], [names("..")])
    with pytest.raises(InputError, match="0 for 1"):
        score([run("..a")], [])


def test_fault_names_stay_text_in_the_plot_and_the_table():
    name = r"cost $\bad$ | up"
    scores = score([Run("run", pd.DataFrame({"flow": [0, 1]}), ["normal", name])], [names("..")])
    figure = plot_confusion(scores.confusion)
    figure.savefig("confusion.png")  # mathtext would fail here
    assert figure.axes[0].get_yticklabels()[1].get_text() == name
    assert [text.get_position() for text in figure.axes[0].texts] == [(0, 0), (0, 1)]
    assert r"| cost $\bad$ \| up |" in as_markdown(scores.per_fault)
