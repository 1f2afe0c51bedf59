"""Long files, alignment, runs and labels."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from tefd_bayes import InputError, read_table
from tefd_bayes.cli.reading import load_runs
from tefd_bayes.io import read_runs, reading_info

START = pd.Timestamp("2026-03-14 06:00")


def readings(**seconds):
    """A long export in which each reading's value is its time in seconds."""
    lines = [
        f"{tag},{START + pd.Timedelta(seconds=s)},{s}" for tag in seconds for s in seconds[tag]
    ]
    return "\n".join(["tag,time,value", *lines])


def ages(table):
    return (-table).add((table.index - START).total_seconds(), axis=0)


def test_a_bad_quality_makes_a_bad_value(inputs, clean):
    table = read_table(inputs / "long-with-quality.csv")
    clean.loc["2026-03-14 07:00", "TI-204 Kühler"] = np.nan
    assert_frame_equal(table, clean)
    assert reading_info(table).bad_values == {"TI-204 Kühler": {"quality Bad": 1}}


def test_numeric_quality_must_be_named(inputs, read):
    path = inputs / "long-with-quality.csv"
    text = path.read_text(encoding="utf-8").replace("Good", "192").replace("Bad", "0")
    with pytest.raises(InputError, match="--good-quality"):
        read(text)
    assert_frame_equal(read(text, good_quality=192), read_table(path))
    assert (read(text, quality_column="none") == 253).sum().sum() == 1


def test_quality_beside_each_tag(read):
    table = read("a.PV,a.Quality,b,b Status,Product Quality\n1,Good,2,Good,7\n253,Bad,3,Good,8\n")
    expected = pd.DataFrame({"a.PV": [1, np.nan], "b": [2.0, 3], "Product Quality": [7.0, 8]})
    assert_frame_equal(table, expected)


def test_long_layout_is_told_without_its_usual_names(clean, read):
    long = clean.reset_index().melt("time", var_name="Messstelle", value_name="Istwert")
    assert_frame_equal(read(long.to_csv(index=False)), clean)
    assert_frame_equal(read(long.to_csv(index=False, header=False)), clean)
    assert_frame_equal(
        read(long.sort_values("time", kind="stable", ascending=False).to_csv()), clean
    )
    table = read(
        long.assign(Unit="bar", Other=1).to_csv(), tag_column="Messstelle", value_column="Istwert"
    )
    assert_frame_equal(table, clean)
    assert reading_info(table).units["PT_330"] == "bar"


def test_a_slow_tag_is_held_but_not_across_a_gap(read):
    table = read(readings(fast=range(0, 3600, 60), slow=[0, 300, 600, 900, 1200, 1500, 3300]))
    assert list(table["fast"]) == list(range(0, 3600, 60))
    assert list(ages(table)["slow"].iloc[:6]) == [0, 60, 120, 180, 240, 0]
    assert reading_info(table).bad_values == {"slow": {"not logged": 25}}


def test_a_dropped_reading_is_not_invented(read):
    table = read(readings(a=range(0, 600, 60), b=[s for s in range(0, 600, 60) if s != 120]))
    assert list(np.flatnonzero(table["b"].isna())) == [2]


def test_uneven_tags_go_on_a_grid_that_never_looks_ahead(read):
    rng = np.random.default_rng(0)
    seconds = {tag: np.cumsum(rng.integers(30, 90, 100)) for tag in "abc"}
    for times in seconds.values():
        times[50:] += 86400
    table = read(readings(**seconds))
    assert pd.Series(table.index).diff().median() == pd.Timedelta("1min")
    assert len(table) < 120
    assert 0 <= ages(table).min().min() <= ages(table).max().max() < 330

    table = read(readings(**seconds), interval="2min", max_gap="45s")
    rows = pd.DataFrame({"at": (table.index - START).total_seconds().astype(int)})
    for tag, times in seconds.items():
        expected = pd.merge_asof(
            rows, pd.DataFrame({"at": times, tag: times}), on="at", tolerance=45
        )
        np.testing.assert_array_equal(table[tag], expected[tag])


def test_wide_files_with_times_for_each_tag_or_a_tag_for_each_row(read):
    times = pd.date_range(START, periods=12, freq="min")
    late = times + pd.Timedelta("7s")
    paired = pd.DataFrame({"a Time": times, "a": range(12), "b Time": late, "b": range(12)})
    sparse = pd.concat(
        [pd.DataFrame({"a": range(12)}, times), pd.DataFrame({"b": range(12)}, late)]
    )
    for text in [paired.to_csv(index=False), sparse.sort_index().to_csv()]:
        table = read(text)
        assert table.loc[times[5]].to_dict() == {"a": 5, "b": 4}


@pytest.mark.parametrize("by", ["tag", "row"])
def test_long_layout_keeps_the_repeated_hour(inputs, read, by):
    wide = read_table(inputs / "clock-change.csv").assign(constant=1.0)
    long = wide.reset_index().melt("time", var_name="tag", ignore_index=False)
    long = long.sort_index(kind="stable") if by == "row" else long
    assert_frame_equal(read(long.to_csv(index=False)), wide)


RIETH = "faultNumber,simulationRun,sample,a\n" + "".join(
    f"{fault}.0,{run},{sample},{fault * 100 + run * 10 + sample}\n"
    for sample in (2, 1, 3)
    for run in (1, 2)
    for fault in (0, 4)
)


def test_runs_in_rieths_layout(read):
    runs = read(RIETH, read_runs, fault_start=3)
    assert [run.name for run in runs][1] == "faultNumber 4, simulationRun 1"
    assert runs[1].table.to_dict() == {"a": {0: 411, 1: 412, 2: 413}}
    assert list(runs[1].labels) == ["normal", "normal", "fault 4"]
    assert set(runs[2].labels) == {"normal"}
    assert read(RIETH).shape == (12, 1)


@pytest.mark.parametrize("name", ["asset", "Anlage"])
def test_assets_are_never_interleaved(inputs, clean, read, name):
    text = (inputs / "two-assets.csv").read_text(encoding="utf-8").replace("asset", name)
    first, second = read(text, read_runs)
    assert (first.name, second.name) == (f"{name} P-1", f"{name} P-2")
    assert_frame_equal(first.table, clean)
    assert_frame_equal(second.table, 2 * clean)
    assert len(read(text.replace(name, "Pump").replace("P-", ""), read_runs)) == 2
    long = pd.read_csv(inputs / "two-assets.csv").melt(["time", "asset"], var_name="tag")
    assert_frame_equal(read(long.to_csv(index=False), read_runs)[1].table, 2 * clean)


def test_labels_and_assets_survive_alignment(read):
    text = "time,asset,a,label\n" + "".join(
        f"2026-03-14 06:0{n},P,{n},{n // 2}\n2026-03-14 06:0{n},dead,,0\n" for n in range(4)
    )
    [(name, table, labels)] = read(text, read_runs, interval="1min")
    assert (name, list(table["a"])) == ("asset P", [0, 1, 2, 3])
    assert list(labels) == ["normal"] * 2 + ["fault 1"] * 2


def test_labels_follow_their_rows_and_are_no_sensors(read):
    text = "time,a,anomaly,changepoint\n2026-03-15,2,1.0,1.0\n2026-03-14,1,0.0,0.0\n"
    [(_, table, labels)] = read(text, read_runs)
    assert list(table) == list(read(text)) == ["a"]
    assert list(labels) == ["normal", "anomaly"]
    [run] = read(text, read_runs, label_column="none")
    assert (list(run.table), run.labels) == (["a", "anomaly", "changepoint"], None)
    [run] = read("a,state\n1,Normal\n2,leak\n", read_runs, label_column="state")
    assert list(run.labels) == ["normal", "leak"]


def test_a_run_signal_is_not_taken_for_run_numbers(read):
    text = "run,a\n1,5\n0,6\n1,7\n"
    with pytest.raises(InputError, match="--run-column none"):
        read(text)
    assert read(text, run_column="none").shape == (3, 2)


def test_simulated_runs(real_data):
    runs = read_runs(real_data / "tep-runs" / "test.parquet", fault_start=161)
    assert {run.table.shape for run in runs} == {(960, 52)}
    assert sum((run.labels != "normal").sum() for run in runs) == 21 * 2 * 800


@pytest.mark.parametrize(("length", "onset"), [(500, 20), (960, 160)])
def test_faults_in_runs_of_rieths_lengths_start_where_his_do(length, onset):
    rows = {"faultNumber": 4, "simulationRun": 1, "sample": range(1, length + 1), "xmeas_1": 0.25}
    pd.DataFrame(rows).to_parquet("runs.parquet")
    (run,) = load_runs("runs.parquet", {})
    assert list(run.labels) == ["normal"] * onset + ["fault 4"] * (length - onset)


@pytest.mark.parametrize("outage", [slice(0, 100), slice(5, 450)])
def test_an_outage_of_every_tag_is_a_gap_and_no_reason_to_align(read, outage):
    times = pd.date_range("2026-03-14", periods=600, freq="5min", name="time", unit="us")
    table = pd.DataFrame(np.arange(1800.0).reshape(-1, 3) ** 0.5, times, ["a", "b", "c"]).round(3)
    table.iloc[outage] = np.nan
    pd.testing.assert_frame_equal(read(table.to_csv()), table, check_freq=False)


def test_empty_rows_between_readings_are_dropped(read):
    times = pd.date_range("2026-03-14", periods=600, freq="s", name="time")
    table = pd.DataFrame(np.arange(1200.0).reshape(-1, 2) ** 0.5, times, ["a", "b"])
    assert list(read(table[::20].reindex(times).to_csv()).index) == list(times[::20])
