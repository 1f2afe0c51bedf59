"""A small plant, its exports and a model, for the tests of the commands."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import tefd_bayes as tb
from tefd_bayes.cli import main


def _plant(n_rows, seed=0, start="2026-03-01", faults=()):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(n_rows, 1)) + 0.5 * rng.normal(size=(n_rows, 4)) + [50, 20, 80, 5]
    times = pd.date_range(start, periods=n_rows, freq="5min", name="time")
    table = pd.DataFrame(values.round(3), times, ["flow", "level", "heat", "pressure"])
    for tag, first, stop, size in faults:
        table.loc[times[first:stop], tag] += size
    return table.round(3)


@pytest.fixture(scope="session")
def plant():
    """Return a maker of tables; a fault is (tag, first row, stop row, size of the step)."""
    return _plant


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "plant.tefd"
    tb.FaultMonitor(false_alarm_rate=1e-4).fit(_plant(1000)).save(path)
    return str(path)


@pytest.fixture
def tefd():
    """Return a runner of the command, which checks its exit code."""

    def run(*arguments, code=0, stdin=None):
        result = CliRunner().invoke(main, list(map(str, arguments)), stdin, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return run
