import math

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import tefd_bayes as tb
from tefd_bayes._shared.checks import as_pandas, check_count, check_number
from tefd_bayes.features import LarsSelector

TREE = tb.GPTreeClassifier(3, n_generations=1, random_state=0)
LEARNERS = [TREE, tb.EvolvingFuzzyClassifier(), LarsSelector(1)]
LABELS = ["normal"] * 30 + ["leak"] * 30


@pytest.fixture
def table():
    values = np.random.default_rng(0).normal(size=(60, 2))
    values[30:, 0] += 9
    return pd.DataFrame(values, columns=["flow", "heat"])


def test_a_refused_setting_lists_what_is_allowed():
    check_count("n", np.int64(3), 1)
    check_number("rate", "auto", 0, 1, "auto")
    with pytest.raises(tb.InputError, match=r"whole number of at least 1, or None, not 2\.5"):
        check_count("n", 2.5, 1, math.inf, None)
    with pytest.raises(tb.InputError, match="a number from 0 to 1, not nan"):
        check_number("rate", math.nan, 0, 1)


@pytest.mark.parametrize("extra", ["open", pd.date_range("2025", periods=60)])
def test_a_column_that_is_no_sensor_is_named(table, extra):
    table["extra"] = extra
    for model in (*LEARNERS, tb.WaveletFeatures()):
        if isinstance(extra, str) and isinstance(model, tb.GPTreeClassifier):
            continue  # to a tree, text is a category
        with pytest.raises(tb.InputError, match="column 'extra' must hold numbers"):
            model.fit(table, LABELS)
    with pytest.raises(tb.InputError, match="column 'extra' must hold numbers"):
        tb.segment(table)


def test_the_missing_value_of_pandas_is_a_gap_anywhere(table):
    readings = [pd.NA, *table["flow"][1:]]
    assert tb.fit_changepoint(readings).onset == 30
    assert tb.segment(readings).onsets.tolist() == [30]
    assert tb.segment(pd.Series(readings)).onsets.tolist() == [30]


def test_masked_values_are_gaps(table):
    gappy = table.mask(table > 9).to_numpy()
    masked = np.ma.masked_equal(np.nan_to_num(gappy, nan=-999), -999)
    assert TREE.fit(masked, LABELS).rules() == TREE.fit(gappy, LABELS).rules()
    np.testing.assert_array_equal(TREE.apply(masked), TREE.apply(gappy))
    wavelets = tb.WaveletFeatures()
    np.testing.assert_array_equal(wavelets.fit_transform(masked), wavelets.fit_transform(gappy))
    fuzzy = tb.EvolvingFuzzyClassifier().fit(masked, LABELS)
    assert max(abs(rule.centre).max() for rule in fuzzy.rules()) < 100


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA])
@pytest.mark.parametrize("container", [list, pd.Series])
def test_a_row_without_a_label_is_named(table, gap, container):
    for model in LEARNERS:
        with pytest.raises(tb.InputError, match="row 7 has no label"):
            model.fit(table, container([*LABELS[:7], gap, *LABELS[8:]]))


@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
def test_any_frame_keeps_its_names_and_times(table, zone):
    table.index = pd.date_range("2026-03-14", periods=60, freq="min", tz=zone, name="time")
    flat = table.reset_index()
    frames = [pl.from_pandas(flat), pl.from_pandas(flat).lazy(), pa.table(flat), pa.table(table)]
    frames.append(table.set_axis(pd.Index(pd.arrays.ArrowExtensionArray(pa.array(table.index)))))
    for frame in frames if zone else [*frames, table.to_period()]:
        found = as_pandas(frame)
        assert isinstance(found.index, pd.DatetimeIndex)
        assert found.to_dict() == table.to_dict()


def test_other_frames_are_matched_by_name():
    values = np.random.default_rng(0).normal([0, 50], size=(400, 2))
    table = pd.DataFrame(values, columns=["flow", "heat"])
    monitor = tb.FaultMonitor().fit(pl.from_pandas(table))
    for convert in (pl.from_pandas, pa.table):
        assert list(monitor.predict(convert(table[["heat", "flow"]]))) == list(
            monitor.predict(table)
        )
