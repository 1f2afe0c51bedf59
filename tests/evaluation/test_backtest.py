import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from joblib import parallel_config

from tefd_bayes import InputError
from tefd_bayes.cli import main
from tefd_bayes.datasets import Dataset, Run, Runs
from tefd_bayes.evaluation import evaluate, split_runs

EPISODES = [(600, "leak", "flow"), (800, "fouling", "heat")]
EPISODES += [(1200, "leak", "flow"), (1400, "fouling", "heat")]


@pytest.fixture
def history():
    """1,500 minutes of three sensors, in which each of two plain faults happens twice."""
    index = pd.date_range("2025-03-01", periods=1500, freq="min", name="time")
    noise = np.random.default_rng(0).normal(size=(1500, 3))
    table, labels = pd.DataFrame(noise, index, ["flow", "heat", "level"]), ["normal"] * 1500
    for start, fault, sensor in EPISODES:
        table.loc[index[start : start + 80], sensor] += 12
        labels[start : start + 80] = [fault] * 80
    return Run("history", table, labels)


@pytest.fixture
def data(history):
    return Dataset(Runs([history.cut(0, 1000)]), Runs([history.cut(1000)]))


class Guesser:
    def __init__(self, random_state):
        self.rng = np.random.default_rng(random_state)

    def fit(self, tables, labels):
        assert tables[0].index.max() < pd.Timestamp("2025-03-01 16:40"), "it saw test rows"

    def predict(self, table):
        return self.rng.choice(["normal", "leak"], len(table))


def test_repeats_differ_by_seed_and_not_by_the_number_of_jobs(data):
    settings = {"repeats": 2, "methods": {"guess": Guesser}, "classifier": "fuzzy"}
    result = evaluate(data, n_jobs=1, **settings)
    with parallel_config("threading"):
        assert evaluate(data, n_jobs=2, **settings).to_dict() == result.to_dict()
    assert [len(scores) for scores in result.scores.values()] == [2, 1, 1, 1, 2, 2, 2]
    rates = [scores.overall["detection_rate"] for scores in result.scores["guess"]]
    assert rates[0] != rates[1]
    assert result.summary().loc["guess", "detection_rate"] == pytest.approx(np.mean(rates))
    assert result.confusion("guess").loc["leak"].sum() == 160


def test_what_comes_before_the_training_period_is_not_tested(history):
    data = split_runs([history], lambda index: index.hour == 2)
    assert data.train[0].table.index.equals(history.table.index[120:180])
    assert data.test[0].table.index.equals(history.table.index[180:])
    with pytest.raises(InputError, match="not consecutive"):
        split_runs([history], lambda index: index.hour == 0)


def test_data_that_cannot_give_an_honest_score_is_refused(history):
    untimed = Run("copy", history.table.reset_index(drop=True), history.labels)
    lacking = Run("short", history.table[1000:].drop(columns="heat"), "normal")
    for train, test, message in [
        ([history.cut(0, 1000)], [history.cut(990)], "repeats training rows"),
        ([untimed], [untimed], "repeats training rows"),
        ([history.cut(0, 1000)], [lacking], "short lacks 'heat'"),
        ([history.cut(600, 680)], [history.cut(1000)], 'No training row is labelled "normal"'),
        ([history], [], "no test rows"),
    ]:
        with pytest.raises(InputError, match=message):
            evaluate(Dataset(train, test))


@pytest.fixture
def files(history):
    history.table.to_csv("export.csv")
    times = history.table.index
    log = [(times[start], times[start + 79], fault) for start, fault, _ in EPISODES]
    pd.DataFrame(log, columns=["start", "end", "cause"]).to_csv("log.csv", index=False)
    Path("rows.csv").write_text("start,end,cause\n100,179,leak\n")
    Path("later").mkdir()
    labelled = history.table.assign(label=history.labels)
    labelled[:1000].to_csv("earlier.csv")
    labelled[1000:].to_parquet("later/runs.parquet")
    history.table[:500].to_csv("healthy.csv")


def tefd(arguments):
    return CliRunner().invoke(main, ["evaluate", *arguments.split()], catch_exceptions=False)


def test_an_export_with_a_log_scores_as_labelled_files_do(files):
    by_log = tefd(
        "export.csv log.csv --labels log.csv --train-on ..999 --json --plot confusion.svg"
    )
    by_column = tefd("--train earlier.csv --test later --json")
    assert by_log.exit_code == by_column.exit_code == 0, by_log.stderr + by_column.stderr
    scores = json.loads(by_log.stdout, parse_constant=pytest.fail)
    assert scores == json.loads(by_column.stdout)
    assert scores["tefd"]["overall"]["mean_recall"] > 0.9
    assert scores["tefd"]["overall"]["onset_error"] <= 1
    assert scores["always alarm"]["overall"]["f1"] == pytest.approx(2 * 160 / (160 + 500))
    assert scores["3σ chart"]["overall"]["mean_recall"] is None
    assert "fouling" in Path("confusion.svg").read_text("utf-8")


@pytest.mark.parametrize("training", ["healthy.csv", "earlier.csv --normal-only"])
def test_without_faults_to_learn_only_detection_is_scored(files, training):
    result = tefd(f"--train {training} --test later")
    assert result.exit_code == 0, result.stderr
    assert "| PCA T²/Q" in result.stdout
    assert "| fouling" in result.stdout
    assert "recall" not in result.stdout
    assert "SVM" not in result.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "Give one of"),
        ("--train earlier.csv --test later export.csv", "Give one of"),  # as a shell pattern gives
        ("--train healthy.csv --test export.csv", "no labels to score against"),
        ("--train healthy.csv --test export.csv --labels rows.csv", "row positions"),
        ("healthy.csv --train-on ..400 --labels log.csv", "No fault in log.csv"),
        ("--train earlier.csv --test later --ignore LAB-*", "No tag matches"),
        ("--train earlier.csv --test earlier.csv", "repeats training rows"),
        ("earlier.csv --train-on 2030-01-01..", "no training rows"),
        ("earlier.csv --train-on ..500 --plot earlier.csv", "end earlier.csv in .png"),
    ],
)
def test_a_request_that_would_mislead_is_refused(files, arguments, message):
    result = tefd(arguments)
    assert result.exit_code == 2
    assert message in result.stderr
