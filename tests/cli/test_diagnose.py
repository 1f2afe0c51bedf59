import hashlib
import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tefd_bayes as tb

NORMAL = ["--normal", "2026-03-01..2026-03-02", "--false-alarm-rate", "1e-4"]


@pytest.fixture
def export(plant):
    table = plant(900, faults=[("flow", 700, 760, -8)])
    table.to_csv("export.csv")
    return table


def events(result):
    return json.loads(result.stdout)["events"]


def test_one_command_goes_from_an_export_to_a_report(tefd, export):
    outputs = shlex.split("--report out.html --events out.csv --events out.json")
    text = tefd("diagnose", "export.csv", *NORMAL, *outputs).stdout
    assert "1 event was found" in text
    assert "It began at 2026-03-03 10:20" in text
    assert "flow read 4" in text
    assert pd.read_csv("out.csv")["onset_time"].tolist() == ["2026-03-03 10:20:00"]
    assert json.loads(Path("out.json").read_text())["events"][0]["sensors"][0] == "flow"
    digest = hashlib.sha256(Path("export.csv").read_bytes()).hexdigest()
    assert digest in Path("out.html").read_text(encoding="utf-8")


def test_chunks_and_standard_input_give_the_same_events(tefd, export, monkeypatch):
    whole = events(tefd("diagnose", "export.csv", *NORMAL, "--json"))
    monkeypatch.setattr("tefd_bayes.io.table.CHUNK_CELLS", 4 * 101)
    piped = tefd("diagnose", "-", *NORMAL, "--json", stdin=Path("export.csv").read_bytes())
    keys = ["alarm", "onset", "end", "sensors"]
    assert [[e[key] for key in keys] for e in events(piped)] == [[whole[0][key] for key in keys]]
    assert events(piped)[0]["peak"] == pytest.approx(whole[0]["peak"])


@pytest.mark.parametrize("leave_out", [["--exclude", "690..800"], ["--ignore", "fl*"]])
def test_what_is_left_out_raises_no_event(tefd, export, leave_out):
    assert events(tefd("diagnose", "export.csv", *NORMAL, *leave_out, "--json")) == []


def test_the_runs_of_a_file_are_diagnosed_apart(tefd, plant, model):
    runs = [plant(200, seed, faults=[("heat", 50 * seed, 200, 9)]) for seed in (1, 2)]
    rows = [run.assign(faultNumber=1, simulationRun=n) for n, run in enumerate(runs, 1)]
    pd.concat(rows).to_csv("runs.csv", index=False)
    found = events(tefd("diagnose", "runs.csv", "-m", model, "--json", "--report", "out.html"))
    assert [(event["run"][-1], event["onset"]) for event in found] == [("1", 50), ("2", 100)]


def test_exit_code_tells_a_scheduler_of_events(tefd, export, model):
    export[:600].to_csv("calm.csv")
    tefd("diagnose", "export.csv", "-m", model)
    tefd("diagnose", "export.csv", "-m", model, "--exit-code", code=3)
    assert "No event" in tefd("diagnose", "calm.csv", "-m", model, "--exit-code").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--normal 0..500 --model export.csv", "not both"),
        ("--exclude 0..900", "left out"),
        ("--rows out.txt", "end out.txt in .csv or .parquet"),
        ("--rows link.csv", "would overwrite the input"),
        ("--normal 2025-01-01..2025-01-09", "runs from 2026-03-01"),
        ("--normal 0..5", "20"),
        ("--normal 0..500 --exclude 0..600", "left out"),
        ("--normal 0..500 --ignore flw", "No tag matches 'flw'"),
        ("--normal 0..500 --events ./export.csv", "would overwrite the input"),
        ("--normal 0..500 --events link.csv", "would overwrite the input"),
        ("--normal 0..500 --events a.csv --events a.csv", "another output"),
        ("--normal 0..500 --report other.csv", "end other.csv in .html"),
        ("--normal 0..500 --report nowhere/out.html", "folder does not exist"),
        ("--model export.csv", "no tefd_bayes file"),
    ],
)
def test_slips_are_named_and_write_nothing(tefd, export, arguments, message):
    Path("link.csv").hardlink_to("export.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in tefd("diagnose", "export.csv", *arguments.split(), code=2).stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_history_with_no_sound_third_is_refused_for_that_reason(tefd):
    tefd("demo", "--export", "plant")
    assert "can serve as a baseline" in tefd("diagnose", "plant/new.csv", code=2).stderr


def test_petrobras_upset_is_an_event_with_no_option(tefd, real_data):
    found = events(tefd("diagnose", real_data / "petrobras" / "real_process_data.csv", "--json"))
    onsets = [event["onset_time"] for event in sorted(found, key=lambda e: -e["severity"])[:3]]
    assert any("2018-01-02T05:45" <= onset <= "2018-01-02T06:15" for onset in onsets)


@pytest.mark.parametrize("reading", ["", "--timezone Europe/Berlin --date-order dmy"])
def test_the_periods_that_it_chose_can_be_pasted(tefd, export, reading):
    command = ["diagnose", "export.csv", *reading.split()]
    text = tefd(*command).stdout
    assert "It began at 2026-03-03 10:20" in text
    (line,) = [line for line in text.splitlines() if line.startswith("  --normal")]
    chosen, pasted = (tefd(*command, *more, "--json") for more in [[], shlex.split(line)])
    assert events(chosen) == events(pasted)
    first, second = (json.loads(result.stdout) for result in (chosen, pasted))
    assert first["normal_periods"] == second["normal_periods"]
    assert 700 < first["monitor"]["normal_rows"] == second["monitor"]["normal_rows"] <= 840


@pytest.mark.parametrize(
    ("path", "read"), [("rows.csv", pd.read_csv), ("rows.parquet", pd.read_parquet)]
)
def test_every_row_is_exported(tefd, export, model, monkeypatch, path, read):
    monkeypatch.setattr("tefd_bayes.io.table.CHUNK_CELLS", 4 * 101)
    for _ in range(2):  # it may replace its like
        tefd("diagnose", "export.csv", "-m", model, "--rows", path, "--exclude", "890..")
    rows, monitor = read(path), tb.load(model)
    assert pd.to_datetime(rows["time"]).tolist() == export.index.tolist()
    assert rows["fault"][:890].tolist() == monitor.predict(export[:890]).tolist()
    np.testing.assert_allclose(rows["score"][:890], monitor.diagnose(export[:890]).scores, 1e-4)
    expected = rows.filter(like="expected ")
    np.testing.assert_allclose(expected[:890], monitor.expected(export[:890]), 1e-5)
    assert rows["event"][705:755].eq(1).all()
    assert rows["event"][:690].isna().all()
    assert rows[890:].drop(columns=["time", "row"]).isna().all(axis=None)


def test_rows_replace_no_export(tefd, export, model):
    export.to_csv("a.csv")
    export.to_parquet("a.parquet")
    for path in ["a.csv", "a.parquet"]:
        said = tefd("diagnose", "export.csv", "-m", model, "--rows", path, code=2).stderr
        assert "left alone" in said


def test_descriptions_and_remarks_are_shown(tefd, export, model):
    Path("tags.csv").write_text("Tag;Text\nFLOW;Zulauf, gekühlt\n", "cp1252")
    more = ["--tags", "tags.csv", "--remark", "Filter changed", "--report", "out.html"]
    text = tefd("diagnose", "export.csv", "-m", model, *more).stdout
    for shown in [text, Path("out.html").read_text("utf-8")]:
        assert "Zulauf, gekühlt" in shown
        assert "Filter changed" in shown


def test_events_replace_older_events_but_no_export(tefd, plant, model):
    for name in ["a.csv", "b.csv"]:
        plant(100).to_csv(name)
    assert (
        "left alone" in tefd("diagnose", "-m", model, "--events", "a.csv", "b.csv", code=2).stderr
    )
    assert Path("a.csv").read_bytes() == Path("b.csv").read_bytes()
    for _ in range(2):
        tefd("diagnose", "b.csv", "-m", model, "--events", "events.csv")


def test_errors_name_flags_and_not_python_arguments(tefd, model):
    Path("a.csv").write_text("time,flow\n04/03/2026 06:00,1\n")
    said = tefd("diagnose", "a.csv", "-m", model, code=2).stderr
    assert said.endswith("give --date-order dmy or --date-order mdy\n")


def test_an_onset_with_no_data_before_it_is_not_called_sure(tefd, plant, model):
    table = plant(400, seed=1, faults=[("level", 200, 400, -8)])
    table.to_csv("whole.csv")
    table[250:].to_csv("late.csv")
    table.drop(table.index[150:250]).to_csv("gap.csv")
    assert "or earlier" not in tefd("diagnose", "whole.csv", "-m", model).stdout
    for arguments in [["late.csv"], ["gap.csv"], ["whole.csv", "--exclude", "150..249"]]:
        said = tefd("diagnose", *arguments, "-m", model).stdout
        assert "2026-03-01 20:50 (or earlier" in said


def test_a_file_that_shows_only_two_of_a_models_states_raises_no_event(tefd, plant):
    plant(900, 0).assign(pump=["Running", "Stopped", "Standby"] * 300).to_csv("good.csv")
    plant(300, 1).assign(pump=["Running", "Stopped"] * 150).to_csv("later.csv")
    tefd("fit", "good.csv", "-o", "m.tefd")
    assert events(tefd("diagnose", "later.csv", "-m", "m.tefd", "--json")) == []
