import numpy as np
import pandas as pd
import pytest

from tefd_bayes import InputError
from tefd_bayes.datasets import SENSORS, Run, load_on_off, load_sample, simulate, simulate_tep
from tefd_bayes.datasets.closed_loop import STEP_HOURS, STEPS_PER_ROW, run_closed_loop
from tefd_bayes.datasets.make_sample import sample_run


@pytest.fixture
def studio():
    return pytest.importorskip("tep_studio", reason='needs the extra "simulate"')


def test_the_compiled_loop_equals_the_simulators_own_runner(studio):
    flags = np.zeros((30, 28))
    flags[2:27, [5, 6]] = 1  # losing feeds drives valves to their limits
    plant = studio.TennesseeEastmanProcess(ms_flag=0)
    steps = studio.ClosedLoopSimulation(simulator=plant, horizon=1.5).run(
        seed=12345, disturbance_schedule=lambda hours: flags[round(hours / STEP_HOURS) // 100]
    )
    kept = steps.results[STEPS_PER_ROW - 1 :: STEPS_PER_ROW]
    expected = np.array([[*step.measurements, *step.implemented_action] for step in kept])
    assert expected[:, 41:].max() == 100
    np.testing.assert_allclose(run_closed_loop(flags, 12345), expected, rtol=1e-9, atol=1e-12)


def test_the_script_rebuilds_a_bundled_run_that_ends_in_a_trip(studio):
    bundled = load_sample().test.only("A feed loss")[0]
    rebuilt = sample_run(int(bundled.name.split()[1]) - 1)
    assert 160 < len(rebuilt) < 480
    np.testing.assert_allclose(rebuilt[list(SENSORS)], bundled.table, rtol=1e-3, atol=1e-6)


def test_a_fault_is_on_in_exactly_its_labelled_rows(studio):
    run = simulate_tep(6, n_rows=8, onset=3, stop=5, random_state=1)
    assert np.flatnonzero(run.labels == "fault 6").tolist() == [3, 4]
    assert np.flatnonzero(run.table["xmeas_1"] < 0.1).tolist() == [3, 4]


@pytest.mark.parametrize(
    "settings", [{"fault": 21}, {"n_rows": 0}, {"fault": 1, "n_rows": 100}, {"fault": 1, "stop": 9}]
)
def test_a_run_that_cannot_be_made_is_refused(settings):
    with pytest.raises(InputError):
        simulate_tep(**settings)


def test_without_the_extra_the_message_names_it(monkeypatch):
    monkeypatch.setattr(simulate, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"tefd-bayes\[simulate\]"):
        simulate_tep()


def test_on_off_runs_have_their_own_noise_and_are_simulated_once(monkeypatch, tmp_path):
    calls = []

    def quick(fault, n_rows, onset, stop, random_state):
        calls.append((n_rows, onset, stop))
        table = pd.DataFrame(random_state.random((1, 52)), columns=list(SENSORS))
        return Run("", table, f"fault {fault}" if fault else "normal")

    monkeypatch.setattr(simulate, "simulate_tep", quick)
    first, second = load_on_off(tmp_path), load_on_off(tmp_path, n_jobs=1)
    assert calls == [(2001, 500, 1011)] * 22
    assert len(first.test.faults) == 10
    rows = pd.concat(first.train.tables + first.test.tables)
    assert rows.equals(pd.concat(second.train.tables + second.test.tables))
    assert not rows.duplicated().any()

    (tmp_path / "seed0_test_04.parquet").write_text("half a file")
    with pytest.raises(InputError, match=r"seed0_test_04\.parquet is damaged"):
        load_on_off(tmp_path)
