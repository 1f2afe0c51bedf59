"""A small plant, and a report on one with awkward names."""

import numpy as np
import pandas as pd
import pytest

from tefd_bayes.report import build_report

AWKWARD = ["</script><script>document.title='run'</script>", "=1+1", r"$\frac{$ 温度;@x"]
AWKWARD += ["<!--<script>a\x1b[2Jb"]


def _plant(n_rows=900, columns=("flow", "level", "heat", "pressure"), start="2026-03-01"):
    values = np.random.default_rng(0).normal(50, 1, (n_rows, len(columns)))
    return pd.DataFrame(values, pd.date_range(start, periods=n_rows, freq="5min"), list(columns))


def _report_on(table, **settings):
    return build_report(table, normal="0..599", false_alarm_rate=1e-4, **settings)


@pytest.fixture(scope="session")
def plant():
    return _plant


@pytest.fixture(scope="session")
def report_on():
    return _report_on


@pytest.fixture(scope="session")
def awkward():
    table = _plant(columns=AWKWARD)
    table.iloc[700:760] += [9, 12, 8, 8]
    words = {"descriptions": {AWKWARD[2]: "<i>Печь</i>"}, "remarks": "<img src=x> was replaced"}
    return _report_on(table, title="<b>unit 4</b>", **words)
