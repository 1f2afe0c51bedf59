"""The headline accuracy, where the public data is at hand."""

import numpy as np
import pytest

import tefd_bayes as tb
from benchmarks import _field


def test_real_recordings(real_data):
    """The quicker sets, each held to a little worse than docs/accuracy.md gives."""
    table = _field.scores(real_data, ["asd", "skab"])
    assert (table["normal flagged"][["asd", "skab"]] <= [0.08, 0.23]).all()
    assert (table["faulty flagged"][["asd", "skab"]] >= [0.38, 0.76]).all()
    assert table.loc["asd", "sensors"] >= 0.6


@pytest.fixture(scope="module")
def braatz(real_data):
    return tb.datasets.load_tep(real_data / "tep-braatz")


def test_detection_and_diagnosis_on_tennessee_eastman(real_data, braatz):
    monitor = tb.FaultMonitor().fit(braatz.train.tables, braatz.train.labels)
    faulty = [run for run in braatz.test if run.fault != "normal"]
    said = {run.fault: monitor.predict(run.table)[160:] for run in faulty}
    assert np.mean([names != "normal" for names in said.values()]) >= 0.96
    assert np.mean([names == fault for fault, names in said.items()]) >= 0.90
    normal = tb.datasets.load_rieth(real_data / "tep-runs" / "normal.parquet")
    assert np.mean([monitor.predict(table) != "normal" for table in normal.tables]) <= 0.02
    for run in braatz.test.only(*(f"fault {number}" for number in (1, 4, 5, 6, 7, 14))):
        assert abs(monitor.events(run.table).query("end >= 160")["onset"].iloc[0] - 160) <= 3


def test_the_refinery_upset(real_data):
    table = tb.read_table(real_data / "petrobras" / "real_process_data.csv")
    monitor = tb.FaultMonitor().fit(table["2017-12-24 12:00":"2018-01-01 00:00"])
    flags = monitor.predict(table["2018-01-01 00:00":"2018-01-02 06:15"]) != "normal"
    assert flags[:-4].mean() <= 0.02
    assert flags[-4:].any()
    early = tb.FaultMonitor().fit(table[:"2017-12-28 00:00"])  # by then, other events are open
    assert early.events(table)["onset_time"].between("2018-01-02 05:55", "2018-01-02 06:10").any()
