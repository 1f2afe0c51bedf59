"""Fresh Tennessee Eastman runs from the ``tep-studio`` simulator."""

from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from tefd_bayes._shared.errors import InputError
from tefd_bayes._shared.files import PathLike, atomic_write
from tefd_bayes._shared.progress import progress_bar
from tefd_bayes.datasets.cache import cache_folder
from tefd_bayes.datasets.plant import SAMPLE_PERIOD, SENSORS, fault_label, label_rows
from tefd_bayes.datasets.runs import Dataset, Run, Runs

#: The ten faults of the wavelet paper.
ON_OFF_FAULTS = (1, 2, 4, 5, 6, 7, 8, 10, 13, 14)
_ON_OFF_SHAPE = {"n_rows": 2001, "onset": 500, "stop": 1011}
_ONSETS_SHAPE = {"n_rows": 48, "onset": 24}
_LAST_FAULT = 20  # the simulator's 21st disturbance is not the Braatz files' fault 21
# The simulator starts off its closed-loop steady state, and swings for some 30 hours.
_SETTLING_ROWS = 800


def simulate_tep(
    fault: int = 0,
    n_rows: int = 960,
    *,
    onset: int = 160,
    stop: int | None = None,
    random_state: int | np.random.Generator | None = None,
) -> Run:
    """Simulate the plant under Ricker's decentralised control, a row every three minutes.

    This needs the extra "simulate". The controller differs from the one behind the Braatz files,
    so a monitor fitted on one does not suit the other.

    Parameters
    ----------
    fault : int
        1 to 20, or 0 for normal operation.
    n_rows : int
        The run is shorter if the plant trips: it ends with the last whole row before that.
    onset, stop : int
        The fault is on in rows ``onset:stop``.
    random_state : int or numpy.random.Generator, optional

    Examples
    --------
    >>> run = simulate_tep(4, n_rows=100, onset=40, random_state=0)  # doctest: +SKIP
    >>> run.table.shape, run.fault, run.onset  # doctest: +SKIP
    ((100, 52), 'fault 4', 40)
    """
    if fault not in range(_LAST_FAULT + 1):
        raise InputError(f"The simulator has faults 1 to {_LAST_FAULT}, not {fault!r}.")
    if n_rows < 1:
        raise InputError(f"n_rows must be at least 1, not {n_rows}.")
    if fault and not 0 <= onset < (n_rows if stop is None else min(stop, n_rows)):
        raise InputError(f"The fault is on in rows {onset}:{stop}, which is none of {n_rows} rows.")
    if not find_spec("tep_studio"):
        raise InputError('Simulating needs an extra: pip install "tefd-bayes[simulate]".')
    from tefd_bayes.datasets.closed_loop import N_DISTURBANCES, run_closed_loop

    disturbances = np.zeros((_SETTLING_ROWS + n_rows, N_DISTURBANCES))
    if fault:
        disturbances[_SETTLING_ROWS:][onset:stop, fault - 1] = 1
    # Its generator multiplies modulo 2**32, so each factor of 2 in a seed halves the period.
    seed = 2 * int(np.random.default_rng(random_state).integers(2**31)) + 1
    rows = run_closed_loop(disturbances, seed)[_SETTLING_ROWS:, : len(SENSORS)]
    table = pd.DataFrame(rows, columns=list(SENSORS))
    return Run(fault_label(fault), table, label_rows(fault, len(table), onset, stop))


def load_on_off(
    folder: PathLike | None = None, *, seed: int = 0, n_jobs: int = -1, progress: bool = False
) -> Dataset:
    """Return the wavelet paper's runs, in which a fault comes and goes.

    The training and test sets each have a normal run and one for each of ten faults, all with
    their own noise. A run has 2,001 rows, with the fault on in rows 500 to 1,010, unless the plant
    trips first, as fault 6 makes it do. Runs are simulated once, and then read from disk.

    Parameters
    ----------
    folder : path, optional
        Where to keep the runs; by default in the cache.
    seed : int
        Another seed gives other runs.
    n_jobs : int
        Runs to simulate at once.
    progress : bool

    Examples
    --------
    >>> load_on_off().test.only("fault 4")[0].onset  # doctest: +SKIP
    500
    """
    home = cache_folder("on-off") if folder is None else Path(folder)
    faults = (0, *ON_OFF_FAULTS)
    plan = {
        f"seed{seed}_{part}_{fault:02}": (fault, [seed, place, fault])
        for place, part in enumerate(["train", "test"])
        for fault in faults
    }
    runs = _cached_runs(home, plan, _ON_OFF_SHAPE, n_jobs, progress)
    return Dataset(Runs(runs[: len(faults)]), Runs(runs[len(faults) :]), SAMPLE_PERIOD)


def load_onsets(
    folder: PathLike | None = None, *, seed: int = 0, n_jobs: int = -1, progress: bool = False
) -> Runs:
    """Return ten short runs of each of 20 faults: 24 normal rows, then 24 faulty ones.

    They are what the GP-tree paper's experiment needs. The parameters, and the cache, are as for
    `load_on_off`.

    Examples
    --------
    >>> len(load_onsets())  # doctest: +SKIP
    200
    """
    home = cache_folder("onsets") if folder is None else Path(folder)
    plan = {
        f"seed{seed}_{fault:02}_run{number}": (fault, [seed, 2 + number, fault])
        for fault in range(1, _LAST_FAULT + 1)
        for number in range(10)
    }
    return _cached_runs(home, plan, _ONSETS_SHAPE, n_jobs, progress)


def _cached_runs(
    folder: Path,
    plan: dict[str, tuple[int, list[int]]],
    shape: dict[str, int],
    n_jobs: int,
    progress: bool,
) -> Runs:
    """Return the runs of a plan, which gives a fault and a seed for each name."""
    folder.mkdir(parents=True, exist_ok=True)
    tasks = (delayed(_cached_run)(folder / f"{name}.parquet", *plan[name], shape) for name in plan)
    done = Parallel(n_jobs, prefer="threads", return_as="generator")(tasks)
    return Runs(progress_bar(done, show=progress, label="Simulating", total=len(plan)))


def _cached_run(path: Path, fault: int, seed: list[int], shape: dict[str, int]) -> Run:
    if not path.exists():
        run = simulate_tep(fault, **shape, random_state=np.random.default_rng(seed))
        with atomic_write(path) as file:
            run.table.assign(label=run.labels).to_parquet(file)
    try:
        table = pd.read_parquet(path)
        return Run(path.stem, table[list(SENSORS)], table["label"].to_numpy())
    except (KeyError, ValueError) as error:
        raise InputError(f"{path} is damaged; delete it to simulate it again: {error}") from error
