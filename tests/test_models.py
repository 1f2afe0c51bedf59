"""The reference models open, and do what their cards say. They also stand for format version 1."""

import re
from pathlib import Path

import numpy as np
import pytest

import tefd_bayes as tb

MODELS = Path(__file__).parents[1] / "models"


@pytest.mark.parametrize(("name", "n_faults"), [("tep-tree", 21), ("tep-fuzzy", 10)])
def test_it_loads_and_tells_its_own_plant_from_another(name, n_faults):
    monitor = tb.load(MODELS / f"{name}.tefd")
    assert monitor.sensors_ == list(tb.datasets.SENSORS)
    assert len(monitor.faults_) == len(monitor.classifier_.classes_) == n_faults
    other_controller = tb.datasets.load_sample().test[0].table.to_numpy()
    assert "normal" not in monitor.predict(other_controller)


@pytest.mark.parametrize("name", ["tep-tree", "tep-fuzzy"])
def test_it_has_the_recall_on_its_card(real_data, name):
    monitor = tb.load(MODELS / f"{name}.tefd")
    runs = tb.datasets.load_tep(real_data / "tep-braatz").test.only(*monitor.faults_)
    recall = np.mean([monitor.predict(run.table)[160:] == run.fault for run in runs])
    (stated,) = re.findall(r"Mean recall ([\d.]+\d)", (MODELS / f"{name}.md").read_text("utf-8"))
    assert recall == pytest.approx(float(stated), abs=0.002)
