"""The size of the report for a year of minutes × 100 tags, and its time to open in Chromium."""

import os
import re
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import tefd_bayes as tb

ROWS, TAGS = 525_600, 100
# A frame's load event comes after its script has drawn every chart.
OPENER = """<iframe src="report.html" width="1100" height="900"
onload="document.title = Math.round(performance.now())"></iframe>"""


def plant():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(ROWS, 5)) @ rng.normal(size=(5, TAGS)) + rng.normal(size=(ROWS, TAGS))
    for tag, start in enumerate(range(40_000, ROWS, 40_000)):
        values[start : start + 2000, tag] += 9
    times = pd.date_range("2026-01-01", periods=ROWS, freq="min")
    return pd.DataFrame(values, times, [f"TI-{100 + tag}" for tag in range(TAGS)])


def seconds_to_open(folder):
    (opener := folder / "opener.html").write_text(OPENER)
    command = [shutil.which("chromium") or "google-chrome", "--headless", "--dump-dom"]
    command += [f"--user-data-dir={folder / 'profile'}", "--disable-background-networking"]
    command += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    page = subprocess.run([*command, opener.as_uri()], capture_output=True, text=True, check=True)
    return int(re.search(r"<title>(\d+)", page.stdout)[1]) / 1000


if __name__ == "__main__":
    report = tb.report.build_report(plant(), normal="0..19999")
    with tempfile.TemporaryDirectory() as name:
        page, began = Path(name, "report.html"), time.perf_counter()
        report.save(page)
        print(f"{page.stat().st_size / 1e6:.1f} MB, made in {time.perf_counter() - began:.1f} s")
        print(f"opens in {np.median([seconds_to_open(page.parent) for _ in range(3)]):.2f} s")
