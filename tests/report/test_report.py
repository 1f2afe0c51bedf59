import base64
import csv
import html
import json
import re
import shutil
import subprocess
from io import StringIO
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import tefd_bayes as tb
from tefd_bayes.report import build_report

AWKWARD = ["<script>document.title='run'</script>", "=1+1", r"$\frac{$ 温度;@x", "a\x1b[2Jb"]
BROWSERS = ["chromium", "chromium-browser", "google-chrome"]

# The report allows no script, so a page around it measures what the browser made of it.
PROBE = """<iframe width="1000" height="800" srcdoc="{page}" onload="
const page = this.contentDocument;
document.body.textContent = JSON.stringify({{
  title: page.title, text: page.body.innerText, scripts: page.scripts.length,
  images: [...page.images].map(image => image.naturalWidth),
  overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
}})"></iframe>"""


def plant(n_rows=900, columns=("flow", "level", "heat", "pressure"), start="2026-03-01"):
    values = np.random.default_rng(0).normal(50, 1, (n_rows, len(columns)))
    return pd.DataFrame(values, pd.date_range(start, periods=n_rows, freq="5min"), list(columns))


def report_on(table, **settings):
    return build_report(table, normal="0..599", false_alarm_rate=1e-4, **settings)


@pytest.fixture(scope="module")
def awkward():
    table = plant(columns=AWKWARD)
    table.iloc[700:760] += [9, 12, 8, 8]
    return report_on(table, title="<b>unit 4</b>")


def drawings(page):
    found = re.findall(r'src="data:image/svg\+xml;base64,([^"]+)"', page)
    return [" ".join(ElementTree.fromstring(base64.b64decode(svg)).itertext()) for svg in found]


def in_browser(page):
    browser = next(filter(None, map(shutil.which, BROWSERS)), None)
    if browser is None:
        pytest.skip("no Chromium on PATH")
    probe = Path("probe.html").resolve()
    probe.write_text('<meta charset="utf-8">' + PROBE.format(page=html.escape(page)), "utf-8")
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    flags = ["--headless", "--no-sandbox", f"--user-data-dir={probe.parent / 'profile'}", *offline]
    command = [browser, *flags, "--dump-dom", probe.as_uri()]
    dom = subprocess.run(command, capture_output=True, check=True, timeout=180).stdout.decode()
    return json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom, re.S)[1]))


def test_a_browser_draws_the_page_and_runs_nothing(awkward):
    seen = in_browser(awkward.to_html())
    assert seen["title"] == "Fault report: <b>unit 4</b>"
    assert (seen["scripts"], seen["overflow"]) == (0, 0)
    assert len(seen["images"]) == 3
    assert all(seen["images"])
    assert AWKWARD[0] in seen["text"]
    order = ["It began at 2026-03-03 10:20", "Timeline", "First to move", "Data quality", "Hash"]
    places = [seen["text"].index(part) for part in order]
    assert places == sorted(places)


def test_a_browser_shows_the_petrobras_upset(real_data):
    table = tb.read_table(real_data / "petrobras" / "real_process_data.csv")
    seen = in_browser(build_report(table, normal="2017-12-24 12:00..2018-01-01 00:00").to_html())
    assert re.search(r"Began\s+2018-01-02 0(5:5|6:[01])", seen["text"])
    assert all(seen["images"])


def test_the_page_needs_no_other_file_and_draws_names_as_they_are(awkward):
    page = awkward.to_html()
    assert {link[:1] for link in re.findall(r'(?:src|href)="([^"]*)"', page)} <= {"d", "#"}
    assert all(name in drawings(page)[-1] for name in AWKWARD[:3])
    assert page == awkward.to_html()


@pytest.mark.parametrize("separator", ",;")
def test_names_stay_text_in_a_spreadsheet(awkward, separator):
    assert awkward.ranked[0].event.sensors[0] == "=1+1"
    rows = list(csv.reader(StringIO(awkward.to_csv()), delimiter=separator))
    assert "'=1+1" in awkward.to_csv()
    assert not any(cell.startswith(("=", "@", "+", "-")) for row in rows for cell in row)


def test_json_keeps_names_whole_and_a_terminal_gets_no_control_codes(awkward):
    (event,) = json.loads(awkward.to_json())["events"]
    assert (set(event["sensors"]), event["confidence"]) == (set(AWKWARD), None)
    assert "\x1b[2J" not in awkward.to_text(styled=True)


def test_hundreds_of_events_make_a_small_page_that_leads_with_the_largest():
    table = plant(40_000)
    table.iloc[1000::90, 0] += 12
    table.iloc[20_000:23_000, 2] += 9
    report = report_on(table)
    assert len(report.findings) > 350
    assert report.ranked[0].event.sensors[0] == "heat"
    page = report.to_html()
    assert len(page) < 600_000
    assert page.count("<article") == 10
    assert len(report.to_csv().splitlines()) == len(report.findings) + 1
    assert len(str(report).splitlines()) < 50


def test_trends_show_the_right_rows_whatever_the_chunks():
    table = plant()
    table.iloc[700:760, 1] += 9
    chunks = [table[start : start + 71] for start in range(0, 900, 71)]
    report = report_on({"unit 4": chunks})
    axes = report.plot_trends(report.ranked[0].number).axes[0]
    rows, values = axes.lines[0].get_data()
    assert rows[0] < 700 < 760 < rows[-1]
    np.testing.assert_array_equal(values, table["level"].to_numpy()[rows])
    for tick, label in zip(axes.get_xticks(), axes.get_xticklabels(), strict=True):
        assert label.get_text().startswith(f"{table.index[round(tick)]:%H:%M}")


def test_a_table_brings_its_name_and_units_from_its_file():
    table = plant()
    table.iloc[700:, 0] -= 9
    header, rows = table.rename_axis("time").to_csv().split("\n", 1)
    Path("export.csv").write_text(f"{header}\n,m3/h,%,kW,bar\n{rows}")
    report = report_on(tb.read_table("export.csv"))
    assert report.title == "export.csv"
    assert re.search(r"flow read 4\S+ m3/h where \S+ was expected", report.summary[1])


def test_a_frozen_instrument_is_told_from_the_process():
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
def test_any_kind_of_clock_is_drawn(index, began):
    values = plant().to_numpy().copy()
    values[700:, 0] += 9
    report = report_on(values if index is None else pd.DataFrame(values, index))
    assert report.ranked[0].began == began
    assert "x1" in drawings(report.to_html(details=1))[-1]


def test_a_calm_plant_gets_a_report_too():
    report = report_on(plant())
    report.save("calm.html")
    assert "No event was found." in Path("calm.html").read_text("utf-8")
    with pytest.raises(tb.InputError, match="end it in"):
        report.save("calm.pdf")
