import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from tefd_bayes.cli import main


def changes(*arguments):
    return CliRunner().invoke(main, ["changes", *arguments], catch_exceptions=False)


@pytest.fixture
def export():
    rng = np.random.default_rng(0)
    times = pd.date_range("2026-03-14 06:00", periods=200, freq="5min", name="time")
    table = pd.DataFrame(rng.normal(50, 1, (200, 2)), times, ["flow", "speed"])
    table.iloc[120:, 0] += 10
    table.to_csv("export.csv")
    return table


def test_table_names_the_time_sensor_and_values(export):
    headline, _, _, row = changes("export.csv").stdout.splitlines()
    assert headline == "1 change in 200 rows of 2 sensors"
    assert row.split()[:6] == ["120", "2026-03-14", "16:00", "16:00", "flow", "level"]
    assert [float(cell) for cell in row.split()[6:8]] == pytest.approx([50, 60], abs=0.3)


def test_json_and_plot(export):
    (change,) = json.loads(changes("export.csv", "--json", "--plot", "a.PNG").stdout)["changes"]
    assert (change["onset"], change["onset_time"]) == (120, "2026-03-14T16:00:00")
    assert change["credible_set"] == [120]
    assert change["sensors"][0]["after"]["level"] == pytest.approx(60, abs=0.3)
    assert Path("a.PNG").read_bytes().startswith(b"\x89PNG")


def test_one_sensor_without_a_change(export):
    result = changes("export.csv", "--sensor", "speed", "--plot", "a.svg")
    assert result.stdout == "No change in 200 rows of 1 sensor\n"
    assert Path("a.svg").exists()


def test_turns_are_listed_apart(export):
    export.assign(speed=(export["speed"] - 50).cumsum()).to_csv("export.csv")
    firm, turns = changes("export.csv").stdout.split("In sensors that wander")
    assert "flow" in firm
    assert "speed" in turns
    assert "flow" not in turns


def test_the_seam_between_runs_is_no_change(export):
    runs = export.reset_index(drop=True).assign(batch=["a"] * 120 + ["b"] * 80)
    runs.to_csv("runs.csv", index=False)
    arguments = ["runs.csv", "--run-column", "batch"]
    assert json.loads(changes(*arguments, "--json").stdout) == {"changes": []}
    assert "choose it with --run" in changes(*arguments, "--plot", "a.png").stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["export.csv", "--sensor", "Flow"], "no sensor named 'Flow'; the closest is 'flow'"),
        (["export.csv", "--plot", "export.csv"], "needs a .png, .svg or .pdf file"),
        (["export.csv", "--plot", "nowhere/a.png"], "there is no folder nowhere"),
        (["short.csv"], "too short"),
    ],
)
def test_mistakes_are_named(export, arguments, message):
    export[:4].to_csv("short.csv")
    result = changes(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_the_moments_that_many_sensors_share_come_first():
    rng, rows = np.random.default_rng(0), np.arange(400)[:, None]
    values = rng.normal(size=(400, 20)) + 9 * (rows >= 10 + 9 * np.arange(20))
    values[:, :12] += 20 * (rows >= 300 + np.arange(12) % 2)
    values[:, 15:] += 20 * (rows >= 250)
    pd.DataFrame(values).add_prefix("tag").to_csv("plant.csv", index=False)
    lines = changes("plant.csv").stdout.splitlines()
    assert [line.split()[1:3] for line in lines[5:7]] == [["300", "12"], ["250", "5"]]
    assert len(lines) == 9
    assert "--all" in lines[-1]
    assert changes("plant.csv", "--all").stdout.count("level") == 37
