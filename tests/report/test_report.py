import csv
import json
import re
from concurrent.futures import ThreadPoolExecutor
from io import StringIO
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest

import tefd_bayes as tb
from tefd_bayes.report import build_report


def test_the_page_needs_no_other_file(awkward):
    page = awkward.to_html()
    assert {link[:1] for link in re.findall(r'(?:src|href)="([^"]*)"', page)} <= {"#"}
    assert page.count("</script") == page.count("<script") == 2


def test_threads_change_neither_the_pages_nor_the_settings_of_matplotlib(plant):
    table = plant()
    table.iloc[700:760, 1] += 9
    with mpl.rc_context({"font.size": 21, "svg.fonttype": "path"}), ThreadPoolExecutor(4) as pool:
        before = dict(mpl.rcParams.copy())
        pages = set(pool.map(lambda _: build_report(table).to_html(), range(6)))
        assert dict(mpl.rcParams.copy()) == before
    assert pages == {build_report(table).to_html()}


@pytest.mark.parametrize("separator", ",;")
def test_names_stay_text_in_a_spreadsheet(awkward, separator):
    assert awkward.ranked[0].event.sensors[0] == "=1+1"
    awkward.save_rows("rows.csv")
    text = awkward.to_csv() + Path("rows.csv").read_text("utf-8-sig").split("\n")[0]
    rows = list(csv.reader(StringIO(text), delimiter=separator))
    assert "'=1+1" in awkward.to_csv()
    assert not any(cell.startswith(("=", "@", "+", "-")) for row in rows for cell in row)


def test_json_keeps_names_whole_and_a_terminal_gets_no_control_codes(awkward):
    (event,) = json.loads(awkward.to_json())["events"]
    assert (set(event["sensors"]), event["confidence"]) == (set(awkward.monitor.sensors_), None)
    assert "\x1b[2J" not in awkward.to_text(styled=True)


def test_hundreds_of_events_make_a_small_page_that_leads_with_the_largest(plant, report_on):
    table = plant(40_000)
    table.iloc[1000::90, 0] += 12
    table.iloc[20_000:23_000, 2] += 9
    report = report_on(table)
    assert len(report.findings) > 350
    assert report.ranked[0].event.sensors[0] == "heat"
    page = report.to_html()
    assert len(page) < 1_500_000
    assert page.count("<article") == 10
    assert len(report.to_csv().splitlines()) == len(report.findings) + 1
    assert len(str(report).splitlines()) < 50


def test_trends_show_the_right_rows_whatever_the_chunks(plant, report_on):
    table = plant()
    table.iloc[700:760, 1] += 9
    chunks = [table[start : start + 71] for start in range(0, 900, 71)]
    report = report_on({"unit 4": chunks})
    axes = report.plot_trends(report.ranked[0].number).axes[0]
    rows, values = axes.lines[0].get_data()
    rows = rows.astype(int)
    assert rows[0] < 700 < 760 < rows[-1]
    np.testing.assert_array_equal(values, table["level"].to_numpy()[rows])
    expected = report.monitor.expected(table)["level"].to_numpy()[rows]
    np.testing.assert_allclose(axes.lines[1].get_ydata(), expected, 1e-5)
    band = axes.collections[0].get_paths()[0].vertices[:, 1]
    assert band.max() - expected.max() == pytest.approx(2, abs=0.3)  # the noise is 1
    for tick, label in zip(axes.get_xticks(), axes.get_xticklabels(), strict=True):
        assert label.get_text().startswith(f"{table.index[round(tick)]:%H:%M}")


def test_a_table_brings_its_name_and_units_from_its_file(plant, report_on):
    table = plant()
    table.iloc[700:, 0] -= 9
    header, rows = table.rename_axis("time").to_csv().split("\n", 1)
    Path("export.csv").write_text(f"{header}\n,m3/h,%,kW,bar\n{rows}")
    report = report_on(tb.read_table("export.csv"))
    assert report.title == "export.csv"
    assert re.search(r"flow read 4\S+ m3/h where \S+ was expected", report.summary[1])


def test_a_frozen_instrument_is_told_from_the_process(plant, report_on):
    table = plant()
    table.iloc[700:, 3] = table.iloc[700, 3]
    text = " ".join(report_on(table).summary)
    assert "failed instrument" in text
    assert "pressure froze" in text


@pytest.mark.parametrize(
    ("index", "began"),
    [
        (None, "row 700"),
        (pd.date_range("2026-03-01", periods=900, freq="100ms"), "2026-03-01 00:01:10.000"),
        (pd.date_range("2020-01-01", periods=900, freq="D"), "2021-12-01 00:00"),
        (pd.date_range("2026-10-24 15:00", periods=900, freq="min", tz="CET"), "2026-10-25 02:40"),
    ],
)
def test_any_kind_of_clock_is_drawn(index, began, plant, report_on):
    values = plant().to_numpy().copy()
    values[700:, 0] += 9
    report = report_on(values if index is None else pd.DataFrame(values, index))
    assert report.ranked[0].began == began
    assert report.plot_trends(report.ranked[0].number).axes[0].get_title("left") == "x1"
    assert began in report.to_html(details=1)


def test_a_calm_plant_gets_a_report_too(plant, report_on):
    report = report_on(plant())
    report.save("calm.html")
    assert "No event was found." in Path("calm.html").read_text("utf-8")
    with pytest.raises(tb.InputError, match="end it in"):
        report.save("calm.pdf")


def test_an_outage_that_a_historian_filled_is_missing_data(plant, report_on):
    table = plant(columns="abcdefgh")
    table.iloc[200:400] = table.iloc[700:800] = np.nan
    table.iloc[820:880, :3] = table.iloc[620:680, 7] = np.nan
    table = table.interpolate().round(4)
    report = report_on({"unit 4": [table[:300], table[300:]]})
    assert report.monitor.summary()["normal_rows"] == 400
    assert "2026-03-03 10:20 to 18:35. These rows count as missing" in " ".join(report.summary)
    assert report.to_rows()["score"][700:800].isna().all()
    lost = {(change.name, change.change) for f in report.findings for change in f.event.changes}
    assert lost == {(tag, "missing") for tag in "abc"}


def test_operating_states_and_inputs_are_no_obstacle(plant):
    table = plant()
    table["grade"] = np.where(np.arange(900) // 50 % 2, "A", "B")
    table["pump on"] = np.arange(900) // 70 % 2 == 0
    table["flow"] += 20 * (table["grade"] == "A") + 3 * table["level"]
    table.iloc[700:760, 0] += 12
    report = build_report(table, inputs="level", exclude="850..860")
    assert (report.ranked[0].event.onset, report.ranked[0].sensors) == (700, "flow up")
    assert 'id="event-' in report.to_html()
    assert report.plot_trends(report.ranked[0].number).axes
    assert report.to_rows()["expected flow"][720] == pytest.approx(
        table["flow"].iloc[720] - 12, abs=4
    )


def test_a_history_with_no_sound_part_is_called_so(plant):
    table = plant(1800)
    table += 12 * np.random.default_rng(1).normal(size=(9, 4)).repeat(200, axis=0)
    assert "No part of the data looks sound" in " ".join(build_report(table).summary)
    assert "looks sound" not in " ".join(build_report(plant()).summary)


def test_a_run_that_is_faulty_throughout_is_no_baseline(plant):
    table = plant(1200)
    table.iloc[900:, 2] += 9
    report = build_report({"good": table[:900], "bad": table[900:].set_axis(table.index[:300])})
    assert (report.ranked[0].run.name, report.ranked[0].sensors) == ("bad", "heat up")
    assert "bad (none)" in " ".join(report.summary)
    assert report.to_rows()["run"].value_counts().to_dict() == {"good": 900, "bad": 300}
