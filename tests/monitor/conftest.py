import numpy as np
import pandas as pd
import pytest

from tefd_bayes import FaultMonitor

SENSORS = ["feed", "valve", "level", "pressure", "temperature", "ambient"]
ONSET = 150


def simulate(n_rows, seed, fault=None, onset=ONSET, stop=None):
    """A small plant whose sensors lag and drive each other, with one of a few faults."""
    rng = np.random.default_rng(seed)
    shocks, is_on = rng.normal(size=(n_rows, 6)), np.zeros(n_rows, bool)
    is_on[onset:stop] = True
    if fault == "leak":
        shocks[is_on, 2] -= 4
    elif fault == "fouling":
        shocks[is_on, 4] += 4
    elif fault == "chatter":
        shocks[is_on, 3] *= 6
    state = np.zeros_like(shocks)
    for row in range(n_rows):
        state[row] = 0.5 * state[row - 1] + shocks[row]
        state[row, 1] = state[row, 0] + 0.05 * shocks[row, 1]
        state[row, 3] += 0.4 * state[row - 1, 0]
    index = pd.date_range("2026-03-01", periods=n_rows, freq="5min", tz="Europe/Berlin")
    return pd.DataFrame(state * [5, 2, 1, 10, 0.5, 1] + 50, index, SENSORS)


def labelled(faults, **settings):
    runs = [simulate(1200, 0), *(simulate(400, 1 + i, name) for i, name in enumerate(faults))]
    labels = [["normal"] * ONSET + [name] * (400 - ONSET) for name in faults]
    return FaultMonitor(**settings).fit(runs, ["normal", *labels])


@pytest.fixture(scope="session")
def plant():
    return simulate


@pytest.fixture(scope="session")
def fit_with():
    return labelled


@pytest.fixture(scope="session")
def detector():
    return FaultMonitor().fit(simulate(1200, 0))


@pytest.fixture(scope="session")
def tree():
    return labelled(["leak", "fouling"])


@pytest.fixture(scope="session")
def eventful():
    """A run with two faults, holes, a frozen sensor, a dead one and a jump in time."""
    run = simulate(900, 7, "leak", 100, 220)
    run.iloc[600:760] = simulate(900, 7, "fouling", 600).iloc[600:760]
    run = run.mask(np.random.default_rng(0).random(run.shape) < 0.02)
    run.iloc[380:450, 5] = 50.25
    run.iloc[520:700, 1] = np.nan
    return run.drop(run.index[820:850])
