import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from tefd_bayes import InputError, datasets, fit_changepoint
from tefd_bayes.cli import main
from tefd_bayes.datasets import SENSORS, Dataset, Run, Runs
from tefd_bayes.datasets.plant import label_rows
from tefd_bayes.evaluation import gp_tree_paper as gp
from tefd_bayes.evaluation import harmonic_mean, reproduce_gp_tree
from tefd_bayes.evaluation import wavelet_efs_paper as efs
from tefd_bayes.pipelines.paper_fuzzy_chain import undersample


def stepped(fault, seed, n_rows=44, onset=20, stop=None):
    """Noise, with a clear step in the sensor that has the fault's number."""
    values = np.random.default_rng([fault, seed]).normal(size=(n_rows, 52))
    values[onset:stop, fault - 1] += 20 * (fault > 0)
    table = pd.DataFrame(values, columns=list(SENSORS))
    return Run(f"{fault}.{seed}", table, label_rows(fault, n_rows, onset, stop))


def test_the_copied_tables_agree_with_the_papers_own_means():
    assert gp.TABLE_2.mean().tolist() == pytest.approx([80.32, 67.20, 41.26], abs=0.01)
    assert efs.TABLE_5["sensitivity"].mean() == pytest.approx(97.37, abs=0.02)
    for sensitivity, specificity, f1 in pd.concat([efs.TABLES_3_AND_4, efs.TABLE_5]).to_numpy():
        assert harmonic_mean(sensitivity, specificity) == pytest.approx(f1, abs=0.3)
    assert len(gp.VARIABLES) == 30


def test_a_vector_is_the_peak_of_the_papers_posterior_in_a_window_that_holds_the_onset():
    run = stepped(1, 0, n_rows=100, onset=50)
    vectors = gp.onset_windows([run]).vectors["probabilities"]
    assert vectors.shape == (23, 30)
    for vector, start in [(vectors[0], 27), (vectors[-1], 49)]:
        posterior = fit_changepoint(run.table["xmeas_2"][start : start + 24], preset="paper")
        assert vector[1] == pytest.approx(posterior.p_change * posterior.pmf.max(), abs=1e-3)


def test_splits_hold_out_three_tenths_and_by_run_shares_no_run():
    windows = gp.onset_windows(
        [stepped(fault, seed) for fault in range(1, 5) for seed in range(10)]
    )
    assert len(windows.labels) == 730
    for by_run in (False, True):
        test = gp.held_out(windows, by_run, seed=0)
        assert pd.Series(test).groupby(windows.labels).mean().between(0.28, 0.32).all()
        assert set(windows.owners[test]).isdisjoint(windows.owners[~test]) == by_run


def test_runs_without_an_onset_or_too_few_are_refused():
    with pytest.raises(InputError, match="three runs"):
        reproduce_gp_tree([stepped(1, 0), stepped(2, 0)])
    with pytest.raises(InputError, match="start of a fault"):
        gp.onset_windows([stepped(1, 0, onset=0)])


def test_undersampling_keeps_every_faulty_row_and_the_order():
    labels = label_rows(4, 1000, 100, 150)
    rows = undersample(labels == "fault 4", np.random.default_rng(0))
    assert pd.Series(labels[rows]).value_counts().to_dict() == {"normal": 100, "fault 4": 50}
    assert (np.diff(rows) > 0).all()


def reproduce(*arguments):
    options = ["--repeats", "1", "--jobs", "1", "--json", "--output", "out"]
    result = CliRunner().invoke(main, ["reproduce", *arguments, *options], catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def test_gp_tree_command_tells_plain_faults_apart(tmp_path):
    keys = {"sample": range(1, 501)}
    pd.concat(
        stepped(fault, seed, 500).table.assign(faultNumber=fault, simulationRun=seed, **keys)
        for fault in (1, 2)
        for seed in range(4)
    ).to_parquet("runs.parquet")
    result = reproduce("gp-tree", "--runs", "runs.parquet", "--generations", "5")
    recall = result["tables"]["Table 2: recall (%)"]
    assert recall["fault 2"]["paper"] == 96.43
    assert min(recall["mean"]["here, shuffled"], recall["mean"]["here, by run"]) > 80
    assert "](gp-tree-table2.png)" in (tmp_path / "out" / "gp-tree.md").read_text("utf-8")
    assert (tmp_path / "out" / "gp-tree-table2.png").read_bytes().startswith(b"\x89PNG")


def test_wavelet_command_finds_steps_in_the_papers_variables(monkeypatch, tmp_path):
    parts = [Runs(stepped(f, seed, 400, 100, 200) for f in (0, 1, 4)) for seed in (0, 1)]
    monkeypatch.setattr(datasets, "load_on_off", lambda **_: Dataset(*parts))
    result = reproduce("wavelet-efs")
    conventional, wavelets, by_fault, _, readings = result["tables"].values()
    assert conventional["strong_smoothing"]["h. mean, paper"] == 65.51
    # The paper's rules grow so wide that even these steps need the higher of its thresholds.
    assert readings["strong_smoothing"]["threshold 0.5"] > 80
    assert wavelets["default pipeline"]["h. mean, here"] > 90
    assert wavelets["default monitor"]["h. mean, here"] > 80
    assert list(by_fault) == ["fault 1", "fault 4"]
    assert "xmeas_1," in result["notes"][1]
    assert "xmeas_4," in result["notes"][1]
    assert len(list((tmp_path / "out").glob("*.png"))) == 2
