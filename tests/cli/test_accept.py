"""Saying that an event was fine."""

import json
import shlex
from pathlib import Path

import pytest

import tefd_bayes as tb


def spell(first, stop):
    return [("flow", first, stop, 12), ("heat", first, stop, 6)]


def diagnosed(tefd, *arguments):
    return json.loads(tefd("diagnose", *arguments, "--json").stdout)


@pytest.mark.parametrize("where", ["", "--event 1", "--period 100..399"])
def test_an_accepted_load_is_normal_and_hides_no_fault(tefd, plant, model, where):
    plant(500, 1, faults=spell(100, 400)).to_csv("first.csv")
    old = Path(model).read_bytes()
    tefd("accept", "first.csv", "-m", model, "-o", "new.tefd", *where.split())
    assert Path(model).read_bytes() == old
    assert "Accepted 2026-03-01 08:20:00.." in " ".join(tefd("explain", "new.tefd").stdout.split())

    again = plant(900, 2, faults=[*spell(100, 800), ("level", 600, 700, -8)])
    flagged = tb.load("new.tefd").predict(again) != "normal"
    assert flagged[100:600].mean() <= 0.03
    assert flagged[600:700].mean() >= 0.9


def test_a_standing_change_brings_a_command_that_mends_the_model(tefd, plant, model):
    plant(900, 1, faults=spell(300, 900)).to_csv("my export.csv", date_format="%d/%m/%Y %H:%M")
    export = ["my export.csv", "--date-order", "dmy", "--exclude", "400..409"]
    Path("m.tefd").write_bytes(Path(model).read_bytes())
    text = tefd("diagnose", *export, "-m", "m.tefd").stdout
    assert "The baseline looks out of date" in text
    assert "growing" not in text
    (command,) = [line for line in text.splitlines() if line.startswith("  tefd accept")]
    tefd(*shlex.split(command)[1:])
    assert diagnosed(tefd, *export, "-m", "m-new.tefd")["commands"] == []


def test_a_slow_decline_is_not_passed_off_as_a_new_normal(tefd, plant, model):
    table = plant(900, 1)
    table["heat"] += [max(row - 200, 0) / 60 for row in range(900)]
    table.to_csv("export.csv")
    assert "still growing" in " ".join(diagnosed(tefd, "export.csv", "-m", model)["summary"])


def test_without_a_model_the_advice_is_a_longer_normal_period(tefd, plant):
    plant(1500, 1, faults=spell(1000, 1500)).to_csv("export.csv")
    (options,) = diagnosed(tefd, "export.csv", "--normal", "0..799")["commands"]
    assert diagnosed(tefd, "export.csv", *shlex.split(options))["commands"] == []


@pytest.mark.parametrize("rows", [(100, 600), (840, 900)])
def test_a_past_or_a_fresh_fault_leaves_the_baseline_in_good_standing(tefd, plant, model, rows):
    plant(900, 1, faults=spell(*rows)).to_csv("export.csv")
    assert "out of date" not in tefd("diagnose", "export.csv", "-m", model).stdout


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("learn export.csv --name Normal -o new.tefd", "use tefd accept"),
        ("accept export.csv -o new.tefd", "2 clear events"),
        ("accept export.csv --event 9 -o new.tefd", "no event 9"),
        ("accept export.csv --event 2 -o new.tefd", "failed instrument"),
        ("accept export.csv --period 2020-01-01..2020-01-02 -o new.tefd", "holds no row"),
        ("accept export.csv --period 10..20 --exclude 0..30 -o new.tefd", "left out"),
        ("accept export.csv --event 1 -o {model}", "would overwrite the input"),
    ],
)
def test_slips_are_named_and_write_nothing(tefd, plant, model, command, message):
    table = plant(600, 1, faults=spell(100, 200))
    table.iloc[450:, 3] = table.iloc[450, 3]
    table.to_csv("export.csv")
    words = [word.format(model=model) for word in command.split()]
    assert message in tefd(*words, "-m", model, code=2).stderr
    assert not Path("new.tefd").exists()
