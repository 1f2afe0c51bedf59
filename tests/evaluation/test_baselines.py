import numpy as np
import pandas as pd
import pytest

from tefd_bayes import InputError
from tefd_bayes.evaluation import baselines
from tefd_bayes.evaluation.baselines import CART, SVM, PCAChart, SigmaChart


def coupled(n_rows, seed):
    """Two sensors that move together, and one that never moves."""
    level, noise = np.random.default_rng(seed).normal(size=(2, n_rows))
    return pd.DataFrame({"in": level, "out": 1000 * (level + 0.1 * noise), "valve": 50.0})


def fit_normal(model, table):
    return model.fit([table], [np.full(len(table), "normal")])


def test_the_sigma_chart_flags_beyond_three_deviations_and_holds_gaps():
    chart = fit_normal(SigmaChart(), coupled(5000, 0))
    rows = pd.DataFrame({"valve": 0.0, "out": 0.0, "in": [np.nan, 2.8, -3.2, np.inf, 0]})
    assert (chart.predict(rows) == "unknown").tolist() == [False, False, True, True, False]


def test_pca_keeps_its_rate_and_sees_a_broken_relation_that_the_sigma_chart_misses():
    pca = fit_normal(PCAChart(0.05), coupled(5000, 0))
    assert (pca.predict(coupled(5000, 1)) != "normal").mean() == pytest.approx(0.05, abs=0.012)
    rows = pd.DataFrame({"in": [1, 4], "out": [-1000, 4000], "valve": 50})  # for Q, and for T²
    assert pca.predict(rows).tolist() == ["unknown", "unknown"]
    assert fit_normal(SigmaChart(), coupled(5000, 0)).predict(rows)[0] == "normal"


@pytest.mark.parametrize("model", [SVM, CART])
def test_classifiers_name_even_a_rare_fault(model, monkeypatch):
    monkeypatch.setattr(baselines, "_SVM_ROWS", 200)
    tables = [coupled(2000, 0), coupled(300, 1) + 10, coupled(8, 2) - 10]
    names = ["normal", "high", "low"]
    labels = [np.full(len(table), name) for table, name in zip(tables, names, strict=True)]
    rows = pd.DataFrame({"in": [0, 10, -10], "out": 0, "valve": 50})
    assert model(random_state=0).fit(tables, labels).predict(rows).tolist() == names


def test_a_plant_in_which_nothing_varies_is_refused():
    with pytest.raises(InputError, match="No sensor varies"):
        fit_normal(SigmaChart(), coupled(50, 0)[["valve"]])
