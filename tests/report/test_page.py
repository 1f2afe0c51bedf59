"""The page, as used in a real browser."""

import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tefd_bayes.report import build_report

BROWSERS = ["chromium", "chromium-browser", "google-chrome"]

# The report runs no script but its own, so a page around it plays the user.
PROBE = """<meta charset="utf-8"><body><script>
async function use(frame) {
  const page = frame.contentDocument, one = selector => page.querySelector(selector);
  const all = selector => [...page.querySelectorAll(selector)];
  const pause = () => new Promise(resume => setTimeout(resume, 50));
  const mouse = async (selector, type, x, y = 0.5) => {
    const target = one(`${selector} .u-over`), box = target.getBoundingClientRect();
    const place = {clientX: box.left + x * box.width, clientY: box.top + y * box.height};
    target.dispatchEvent(new frame.contentWindow.MouseEvent(
      type, {...place, bubbles: true, movementX: 1}));
    await pause();
  };
  const point = async (selector, x, y) => {
    await mouse(selector, "mouseenter", x, y);
    await mouse(selector, "mousemove", x, y);
    return one(`${selector} .readout`).textContent;
  };
  const tags = () => all("#trends .tag").map(tag => tag.textContent);
  const inked = canvas => canvas.getContext("2d")
    .getImageData(canvas.width / 2, 0, 9, canvas.height - 45).data.some(Boolean);
  await pause();
  const seen = {
    title: page.title, text: page.body.innerText, scripts: page.scripts.length,
    charts: all("canvas").map(inked), foreign: all("b, img, bdi *").length,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
  };
  STEPS
  document.body.textContent = JSON.stringify(seen);
}
</script><iframe width="1000" height="3000" onload="use(this)" srcdoc="PAGE"></iframe>"""


def in_browser(report, steps=""):
    browser = next(filter(None, map(shutil.which, BROWSERS)), None)
    if browser is None:
        pytest.skip("no Chromium on PATH")
    probe = Path("probe.html").resolve()
    probe.write_text(
        PROBE.replace("STEPS", steps).replace("PAGE", html.escape(report.to_html())), "utf-8"
    )
    flags = ["--headless", f"--user-data-dir={probe.parent / 'profile'}", "--enable-logging=stderr"]
    flags += ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [browser, *flags, "--virtual-time-budget=9000", "--dump-dom", probe.as_uri()]
    done = subprocess.run(command, capture_output=True, check=True, timeout=180, encoding="utf-8")
    console = [line for line in done.stderr.splitlines() if ":CONSOLE" in line]
    assert [line for line in console if "willReadFrequently" not in line] == []  # the probe's
    seen = json.loads(html.unescape(re.search(r"<body>(.*)</body>", done.stdout, re.S)[1]))
    assert (seen["scripts"], seen["overflow"], seen["foreign"]) == (2, 0, 0)
    assert all(seen["charts"])
    return seen


def test_names_stay_text(awkward):
    seen = in_browser(awkward, "seen.offered = all('option').map(option => option.value);")
    assert seen["title"] == "Fault report: <b>unit 4</b>"
    assert seen["offered"] == awkward.monitor.sensors_
    assert len(seen["charts"]) == 3 + 1 + 4
    for text in [awkward.monitor.sensors_[0], "温度", "<i>Печь</i>", "<img src=x> was replaced"]:
        assert text in seen["text"]
    order = ["It began at 2026-03-03 10:20", "Timeline", "First to move", "Data quality", "Hash"]
    places = [seen["text"].index(part) for part in order]
    assert places == sorted(places)


def test_a_user_zooms_in_and_finds_the_tag_that_moved(plant, report_on):
    table = plant(20_000) + np.array([0, 0, 1e9, 0])
    table.iloc[14_000:16_000, 2] += 9
    table.iloc[100:104, 0] = np.nan
    steps = """
      await point("#score", 0.65); await mouse("#score", "mousedown", 0.65);
      await mouse("#score", "mousemove", 0.85); await mouse("#score", "mouseup", 0.85);
      seen.zoomed = one("#shown").textContent;
      seen.plant = [await point("#plant", 0.5, 0.6), await point("#plant", 0.5, 0.4)];
      await mouse("#plant", "mousedown", 0.5, 0.4); await mouse("#plant", "mouseup", 0.5, 0.4);
      await mouse("#plant", "click", 0.5, 0.4);
      seen.clicked = tags();
      one("[data-event]").click(); await pause();
      seen.event = [tags(), await point("#trends", 0.5)];
      one("[data-all]").click(); one("summary").click();
      seen.after = [one("#shown").textContent, one("#quality").innerText];
    """
    seen = in_browser(report_on(table), steps)
    assert re.fullmatch(r"2026-04-15 0\S+ to 2026-04-2[89] \S+", seen["zoomed"])
    assert re.search(r"heat, [3-6]\S* bands above expected", seen["plant"][0])
    assert "level, within its band" in seen["plant"][1]
    assert seen["clicked"] == ["level", "heat"]
    assert seen["event"][0] == ["heat"]
    actual, expected = map(
        float, re.search(r": (\S+?) ?, expected (\S+)", seen["event"][1]).groups()
    )
    assert (actual, expected) == pytest.approx((1e9 + 59, 1e9 + 50), abs=2.5)
    assert seen["after"][0] == ""
    assert "gap for 4 rows" in seen["after"][1]
    assert "gap for 4 rows" not in seen["text"]


def test_any_tag_can_be_seen_when_there_is_no_event(plant, report_on):
    table = plant().reset_index(drop=True)
    report = report_on({"A": table, "B": table}, descriptions={"pressure": "Column top"})
    steps = """
      one("#find").value = "column"; one("#find").dispatchEvent(new Event("change")); await pause();
      seen.found = [tags(), await point("#trends", 0.75)];
    """
    seen = in_browser(report, steps)
    assert "No event was found." in seen["text"]
    assert seen["found"][0] == ["pressure", "flow"]
    row, value = re.match(r"B, row (4\d\d): ([\d.]+)", seen["found"][1]).groups()
    assert float(value) == pytest.approx(table["pressure"][int(row)], abs=0.01)


def test_a_wide_plant_makes_a_page_under_10_mb(plant):
    table = plant(12_000, [f"tag {n}" for n in range(100)])  # more rows add no bins
    table.iloc[9000:9500, 7] += 9
    report = build_report(table, normal="0..1999", false_alarm_rate=1e-4)
    assert len(report.to_html().encode()) < 9e6
    assert "tag 7 read" in in_browser(report)["text"]


def test_a_new_operating_state_is_shown_by_name(plant, report_on):
    table = plant()
    table["grade"] = np.where(
        np.arange(900) >= 800, "C", np.where(np.arange(900) // 50 % 2, "A", "B")
    )
    report = report_on(table)
    assert report.ranked[0].sensors == "grade changed"
    assert "expected grade" not in report.to_rows()
    assert report.plot_trends(1).axes[0].get_yticklabels()[0].get_text() == "(new)"
    steps = "seen.states = [await point('#trends', 0.08), await point('#trends', 0.95)];"
    assert [told.split(": ")[1] for told in in_browser(report, steps)["states"]] == ["a", "(new)"]
