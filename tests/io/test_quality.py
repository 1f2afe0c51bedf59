import json
from dataclasses import fields

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from tefd_bayes import read_table
from tefd_bayes.cli import main
from tefd_bayes.io import ReadOptions, check_quality


@pytest.fixture
def plant():
    rng = np.random.default_rng(0)
    index = pd.date_range("2026-03-14", periods=700, freq="min").delete(slice(300, 400))
    table = pd.DataFrame(rng.normal(size=(600, 3)), index, ["sound", "stuck", "gappy"])
    table.iloc[100:130, 1] = 0.5
    table.iloc[[7, 50, 51, 52, 53, 597, 598, 599], 2] = np.nan
    return table.assign(
        constant=4.0,
        dead=np.nan,
        coarse=np.cumsum(rng.random(600) < 0.1),
        analyser=np.repeat(rng.normal(size=40), 15),
        set_point=np.repeat([1.0, 2.0], 300),
    )


def test_each_problem_is_found_and_habits_are_not(plant):
    quality = check_quality(plant)
    tags = {tag.name: tag for tag in quality.tags}
    assert [name for name in tags if tags[name].problems] == ["stuck", "gappy", "constant", "dead"]
    [frozen] = tags["stuck"].frozen
    assert (frozen.start, frozen.end, frozen.start_time) == (100, 129, plant.index[100])
    assert [(gap.start, gap.end) for gap in tags["gappy"].gaps] == [(50, 53), (597, 599)]
    assert tags["constant"].problems == ["constant at 4"]
    assert tags["dead"].problems[0] == "no good value"
    assert quality.interval == pd.Timedelta("1min")
    assert [(gap.start, gap.end) for gap in quality.time_gaps] == [(299, 300)]


@pytest.mark.parametrize("size", [3, 50, 101])
def test_chunks_give_the_same(plant, size):
    chunks = (plant.iloc[at : at + size] for at in range(0, len(plant), size))
    assert check_quality(chunks) == check_quality(plant)


@pytest.mark.parametrize("code", [-9999, -999.9, 1e38, float(np.finfo("f4").max)])
def test_stand_ins_are_pointed_out_with_an_option_that_works(read, code):
    table = pd.DataFrame({"flow": np.arange(60.0) ** 0.5, "level": np.arange(940, 1000)})
    table.loc[[5, 40], "flow"] = code
    flow, level = check_quality([table[:30], table[30:]]).tags
    [(spelled, count)] = flow.stand_ins.items()
    assert (count, level.stand_ins) == (2, {})
    assert read(table.to_csv(), missing=spelled)["flow"].isna().sum() == 2


@pytest.mark.parametrize("store", [lambda t: t, lambda t: t.round(2), lambda t: t.astype("f4")])
def test_an_outage_that_was_interpolated_is_pointed_out(store):
    table = pd.DataFrame(np.random.default_rng(0).normal(50, 1, (2000, 2)), columns=["a", "b"])
    table["archived"] = table["b"][::15]  # compression draws lines everywhere: a habit
    table.loc[700:899, "a"] = np.nan
    table = store(table.interpolate(limit_area="inside"))
    a, b, archived = check_quality([table[:800], table[800:]]).tags
    assert [(line.start, line.end) for line in a.interpolated] == [(699, 900)]
    assert b.problems == archived.interpolated == []


def test_a_state_is_no_problem(inputs):
    result = CliRunner().invoke(main, ["check", str(inputs / "grade-column.csv"), "--all"])
    assert "No tag has" in result.stdout
    assert "a state: 'A', 'B'" in result.stdout


def test_a_slice_does_not_claim_the_whole_files_bad_values(inputs):
    table = read_table(inputs / "status-words.csv")
    assert check_quality(table).tags[1].bad_values == {"I/O Timeout": 2}
    assert check_quality(table.iloc[20:]).tags[1].bad_values == {}


def test_check_command(inputs):
    result = CliRunner().invoke(main, ["check", str(inputs / "status-words.csv")])
    assert "40 rows, 3 tags" in result.stdout
    assert "TI-204 Kühler  2 bad: I/O Timeout (2)" in result.stdout
    content = (inputs / "title-and-units.csv").read_bytes()
    result = CliRunner().invoke(main, ["check", "-", "--json"], input=content)
    assert json.loads(result.stdout)["tags"][0]["unit"] == "m3/h"
    assert "note: standard input: read dates month first; see --date-order\n" in result.stderr


def test_check_takes_every_reading_option(inputs):
    usage = CliRunner().invoke(main, ["check", "--help"]).stdout
    assert all(f"--{field.name.replace('_', '-')} " in usage for field in fields(ReadOptions))
    command = ["check", str(inputs / "ambiguous-dates.csv"), "--all"]
    refused = CliRunner().invoke(main, command)
    assert (refused.exit_code, "--date-order dmy" in refused.stderr) == (2, True)
    assert "2026-03-04" in CliRunner().invoke(main, [*command, "--date-order", "dmy"]).stdout
