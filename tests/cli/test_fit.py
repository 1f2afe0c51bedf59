"""Fitting, explaining and learning, and the demo that does the first two."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tefd_bayes as tb
from tefd_bayes.datasets import Dataset, Run, Runs

LEAK, FIRE = ("level", 100, 200, -7), ("heat", 100, 200, 7)
LOG = "start,end,cause\n2026-03-03 02:00,2026-03-03 10:15,leak\n"  # rows 600 to 699


@pytest.fixture
def history(plant):
    table = plant(700, faults=[("level", 600, 700, -7)])
    table.to_csv("history.csv")
    Path("log.csv").write_text(LOG)
    return table


def fit(tefd, *arguments):
    return json.loads(tefd("fit", *arguments, "-o", "m.tefd", "--jobs", 1, "--json").stdout)


def name_of(tefd, model, path):
    found = json.loads(tefd("diagnose", path, "-m", model, "--json").stdout)["events"]
    return max(found, key=lambda event: event["end"] - event["alarm"])["fault"]


def test_periods_and_tags_choose_the_normal_data(tefd, history):
    assert fit(tefd, "history.csv")["normal_rows"] == 700
    chosen = ["--normal", "0..499", "--exclude", "100..199", "--ignore", "heat"]
    summary = fit(tefd, "history.csv", *chosen, "--false-alarm-rate", 0.02)
    assert (summary["normal_rows"], summary["false_alarm_rate"]) == (400, 0.02)
    assert tb.load("m.tefd").sensors_ == ["flow", "level", "pressure"]


def test_a_log_a_column_and_a_file_label_alike(tefd, history):
    history.assign(label=["normal"] * 600 + ["leak"] * 100).to_csv("column.csv")
    history[600:700].to_csv("leak.csv")
    history[:600].to_csv("good.csv")
    for arguments in [
        ["history.csv", "log.csv", "--labels", "log.csv"],
        ["column.csv"],
        ["good.csv", "leak.csv", "--fault", "leak=leak.csv"],
    ]:
        summary = fit(tefd, *arguments, "--classifier", "fuzzy")
        assert (summary["faults"], summary["normal_rows"]) == (["leak"], 600)


def test_a_new_fault_is_learned_and_explained(tefd, plant, history):
    for name, seed, fault in [("leak", 1, LEAK), ("fire", 2, FIRE), ("again", 3, FIRE)]:
        plant(300, seed, faults=[fault]).to_csv(f"{name}.csv")
    labelled = ["history.csv", "--labels", "log.csv", "--false-alarm-rate", "1e-4"]
    fit(tefd, *labelled)
    old = Path("m.tefd").read_bytes()
    assert name_of(tefd, "m.tefd", "again.csv") != "fire"
    for where in [[], ["--event", 1], ["--period", "100..199"]]:
        tefd("learn", "fire.csv", "-m", "m.tefd", "--name", "fire", "-o", "new.tefd", *where)
        assert name_of(tefd, "new.tefd", "again.csv") == "fire"
    assert name_of(tefd, "new.tefd", "leak.csv") == "leak"
    assert Path("m.tefd").read_bytes() == old

    assert "THEN fire" in " ".join(tefd("explain", "new.tefd").stdout.split())
    told = " ".join(tefd("explain", "new.tefd", "again.csv", "--event", 1).stdout.split())
    assert "Event 1: fire Began 2026-03-01 08:20" in told
    assert "THEN fire" in told
    assert "no event 9" in tefd("explain", "new.tefd", "again.csv", "--event", 9, code=2).stderr


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit history.csv -o history.csv", "would overwrite the input"),
        ("fit history.csv -o log.csv", "is no model"),
        ("fit history.csv --fault history.csv -o m.tefd", "NAME=FILE"),
        ("fit history.csv --labels old.csv -o m.tefd", "No fault in old.csv"),
        ("learn history.csv -m {model} --name leak -o {model}", "would overwrite the input"),
        ("fit history.csv --input load -o m.tefd", "inputs: there is no tag 'load'"),
        ("fit history.csv --running flow>x -o m.tefd", "'x' is no number"),
    ],
)
def test_slips_are_named_and_write_nothing(tefd, history, model, command, message):
    Path("old.csv").write_text(LOG.replace("2026", "2019"))
    before = {path: path.read_bytes() for path in Path().iterdir()}
    arguments = [word.format(model=model) for word in command.split()]
    assert message in tefd(*arguments, code=2).stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_dask_cluster_gives_the_same_model(tefd, plant, history):
    distributed = pytest.importorskip("distributed")
    plant(300, 2, faults=[FIRE])[100:200].to_csv("fire.csv")
    command = ["fit", "history.csv", "--labels", "log.csv", "--fault", "fire=fire.csv"]
    tefd(*command, "-o", "here.tefd")
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=2, processes=True, **settings) as cluster:
        tefd(*command, "-o", "there.tefd", "--scheduler", cluster.scheduler_address)
        assert cluster.scheduler.n_tasks > 0
    assert Path("there.tefd").read_bytes() == Path("here.tefd").read_bytes()


def test_demo_sets_each_answer_beside_the_truth(tefd, plant, monkeypatch):
    def run(name, seed, fault=None):
        rows = np.arange(300 if fault else 800)
        labels = np.where((rows >= 100) & (rows < 200) & bool(fault), name, "normal")
        return Run(f"week {seed}", plant(len(rows), seed, faults=[fault] if fault else []), labels)

    train = Runs([run("normal", 0), run("leak", 1, LEAK), run("fire", 2, FIRE)])
    test = Runs([run("normal", 3), run("leak", 4, LEAK), run("leak", 5, FIRE)])
    monkeypatch.setattr(tb.datasets, "load_sample", lambda: Dataset(train, test))
    text = " ".join(tefd("demo", "--classifier", "fuzzy").stdout.split())
    assert "Week 4 Truth leak, from 2026-03-01 08:20 Found leak, from 2026-03-01 08:20" in text
    assert "Week 5 Truth leak, from 2026-03-01 08:20 Found fire" in text
    assert "1 of 2 faults" in text
    assert "week 5" in Path("tefd-demo.html").read_text(encoding="utf-8")


def test_demo_exports_files_but_replaces_none(tefd):
    tefd("demo", "--export", "sample")
    assert len(pd.read_csv("sample/log.csv")) == 2
    Path("sample/log.csv").write_text("mine")
    assert "left alone" in tefd("demo", "--export", "sample", code=2).stderr
    assert Path("sample/log.csv").read_text() == "mine"


def test_a_log_entry_outside_the_data_is_pointed_out(tefd, history):
    Path("log.csv").write_text(LOG + "2025-03-02 02:00,2025-03-02 03:00,trip\n")
    said = tefd(
        "fit", "history.csv", "--labels", "log.csv", "--classifier", "fuzzy", "-o", "m"
    ).stderr
    assert "no row falls within '2025-03-02 02:00..2025-03-02 03:00 trip'\n" in said


def test_a_log_of_positions_labels_only_one_run(tefd, history):
    history.to_csv("other.csv")
    Path("log.csv").write_text("start,end,cause\n600,699,leak\n")
    said = tefd("fit", "history.csv", "other.csv", "--labels", "log.csv", "-o", "m", code=2).stderr
    assert "only one run" in said


def test_a_log_can_clear_a_wrong_label(tefd, history):
    history.assign(label=["trip"] * 50 + ["normal"] * 650).to_csv("column.csv")
    Path("log.csv").write_text(LOG + "2026-03-01,2026-03-01,normal\n")
    fit(tefd, "column.csv", "--labels", "log.csv", "--classifier", "fuzzy")
    assert tb.load("m.tefd").faults_ == ["leak"]


def test_learn_knows_a_name_in_any_case(tefd, history):
    fit(tefd, "history.csv", "--labels", "log.csv", "--classifier", "fuzzy")
    tefd("learn", "history.csv", "-m", "m.tefd", "--name", "Leak ", "--period", "600..", "-o", "n")
    assert tb.load("n").faults_ == ["leak"]


@pytest.mark.parametrize(
    "command",
    [
        "diagnose history.csv -m c",
        "explain c",
        "learn history.csv -m c --name leak -o n",
        "watch history.csv -m c --once",
    ],
)
def test_a_classifier_is_no_model(tefd, history, command):
    tb.EvolvingFuzzyClassifier().fit(history[595:605], [0] * 5 + [1] * 5).save("c")
    assert "holds only a classifier" in tefd(*command.split(), code=2).stderr


def test_a_tag_that_one_file_lacks_is_never_dropped_unasked(tefd, history):
    history.drop(columns="heat").to_csv("old.csv")
    for files in [("old.csv", "history.csv"), ("history.csv", "old.csv")]:
        said = tefd("fit", *files, "-o", "m", code=2).stderr
        assert "old.csv lacks 'heat', which history.csv has" in said
    fit(tefd, "old.csv", "history.csv", "--ignore", "heat")
    assert tb.load("m.tefd").sensors_ == ["flow", "level", "pressure"]
