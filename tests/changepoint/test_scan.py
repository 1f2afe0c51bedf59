import numpy as np
import pandas as pd
import pytest

import tefd_bayes as tb
from tefd_bayes.changepoint import scan as scanning

presets = pytest.mark.parametrize("preset", [None, "paper"])
WINDOW = 12


@pytest.fixture
def table():
    rng, rows = np.random.default_rng(0), np.arange(40)
    columns = {
        "step": rng.normal(size=40) + 4 * (rows >= 20),
        "spike": rng.normal(size=40) + 1000 * (rows == 18),
        "held": rng.normal(size=20).repeat(2),
        "gaps": np.where((rows % 7 == 0) | (abs(rows - 25) < 4), np.nan, rng.normal(size=40)),
        "valve": rows >= 15,
        "counts": rng.poisson(1 + 4 * (rows >= 20)),
        "events": rng.random(40) < 0.3,
    }
    return pd.DataFrame(columns, index=pd.date_range("2025-01-01", periods=40, freq="min"))


@pytest.mark.parametrize("settings", [{}, {"model": "fuzzy"}, {"preset": "paper"}])
def test_each_value_is_the_fit_of_its_trailing_window(table, settings):
    preset = settings.get("preset")
    change, peak = (np.full(table.shape, np.nan) for _ in range(2))
    for row, column in np.ndindex(table.shape):
        y = table.iloc[max(row + 1 - WINDOW, 0) : row + 1, column]
        if len(y) == WINDOW and y.count() >= 6:
            post = tb.fit_changepoint(y, **settings)
            change[row, column], peak[row, column] = post.p_change, post.p_change * post.pmf.max()
    expected = {"p_change": change, "peak": peak, None: peak if preset else change}
    for statistic, values in expected.items():
        scan = tb.scan_changepoints(table, WINDOW, **settings, statistic=statistic)
        assert scan.index.equals(table.index)
        assert scan.columns.equals(table.columns)
        np.testing.assert_allclose(scan, values, atol=1e-3 if preset else 1e-9)


@presets
def test_later_rows_and_the_division_of_work_change_nothing(table, preset, monkeypatch):
    whole = tb.scan_changepoints(table, WINDOW, preset=preset, n_jobs=1)
    monkeypatch.setattr(scanning, "_SAMPLES_PER_TASK", 7 * WINDOW)
    early = tb.scan_changepoints(table[:30].to_numpy(float), WINDOW, preset=preset, n_jobs=2)
    np.testing.assert_array_equal(early, whole[:30])


def test_a_scan_takes_the_fits_priors(table):
    scan = tb.scan_changepoints(table["step"], 40, priors={"change": 0.01}, n_jobs=1)
    assert scan.iloc[-1, 0] == tb.fit_changepoint(table["step"], priors={"change": 0.01}).p_change


def test_windows_too_long_for_the_table_of_evidence_are_fitted_one_by_one():
    y = np.random.default_rng(0).normal(size=202)
    scan = tb.scan_changepoints(y, 201, preset="paper", statistic="p_change", n_jobs=1)
    assert scan[0].count() == 2
    assert scan.iloc[-1, 0] == tb.fit_changepoint(y[1:], preset="paper").p_change


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"window": 5}, "from 6 to 250,000"),
        ({"window": 12.5}, "whole number"),
        ({"window": 41}, "has 40 rows"),
        ({"statistic": "mean"}, "statistic"),
        ({"windows": 12}, "windows"),
    ],
)
def test_bad_settings_are_named(table, settings, message):
    with pytest.raises(tb.InputError, match=message):
        tb.scan_changepoints(table, **settings)


def test_a_column_that_is_no_sensor_is_named(table):
    with pytest.raises(tb.InputError, match="column 'index'"):
        tb.scan_changepoints(table.reset_index())
