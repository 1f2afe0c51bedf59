from importlib.resources import files

import pandas as pd
import pytest

from tefd_bayes import InputError
from tefd_bayes.datasets import FAULTS, SENSORS, Run, load_sample


def test_the_sample_is_small():
    assert files("tefd_bayes.datasets").joinpath("tep_sample.parquet").stat().st_size < 3e6


def test_test_runs_are_unseen_runs_of_the_trained_faults():
    data = load_sample()
    assert len(data.train.faults) == 8
    assert data.test.faults == data.train.faults
    assert set(data.train.faults) < set(FAULTS.values())
    assert len(data.train.only("normal")[0].table) >= 2000
    rows = pd.concat(data.train.tables + data.test.tables)
    assert list(rows) == list(SENSORS.values())
    assert rows.index.is_unique
    assert not rows.duplicated().any()


def test_the_label_changes_on_the_row_where_the_plant_does():
    for run in load_sample().test.only("A feed loss"):
        assert (run.table["A feed flow"] < 0.1).tolist() == (run.labels != "normal").tolist()


@pytest.mark.parametrize(
    ("labels", "message"), [(["normal"], "2 rows but 1 labels"), (["normal", None], "row 1")]
)
def test_a_run_needs_a_label_for_each_row(labels, message):
    with pytest.raises(InputError, match=message):
        Run("Monday", pd.DataFrame({"flow": [1, 2]}), labels)
