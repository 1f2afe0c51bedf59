"""A back-test: fit on some labelled runs, score on others, beside the baselines."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from joblib import delayed

from tefd_bayes._shared.errors import InputError
from tefd_bayes._shared.names import NORMAL
from tefd_bayes.datasets import Dataset, Run, Runs
from tefd_bayes.evaluation.baselines import CART, SVM, AlwaysAlarm, PCAChart, SigmaChart
from tefd_bayes.evaluation.metrics import Scores, score
from tefd_bayes.evaluation.plots import plot_confusion
from tefd_bayes.evaluation.repeats import run_tasks, seeds
from tefd_bayes.evaluation.tables import as_json

if TYPE_CHECKING:
    from matplotlib.figure import Figure

OURS = "tefd"


@dataclass(frozen=True)
class Evaluation:
    """The outcome of a back-test.

    Attributes
    ----------
    scores : dict
        For each method, a `Scores` for each repeat. A method without randomness runs once.
    """

    scores: dict[str, list[Scores]]

    def summary(self) -> pd.DataFrame:
        """Return a row of overall scores for each method, averaged over the repeats."""
        return self._overall().mean()

    def spread(self) -> pd.DataFrame:
        """Return the standard deviation of those scores over the repeats."""
        return self._overall().std()

    def per_fault(self, method: str = OURS) -> pd.DataFrame:
        """Return a row of scores for each fault, averaged over the repeats."""
        tables = pd.concat([scores.per_fault for scores in self.scores[method]])
        return tables.groupby(level=0, sort=False).mean()

    def confusion(self, method: str = OURS) -> pd.DataFrame:
        """Return counts of rows, truth down and verdict across, summed over the repeats."""
        tables = pd.concat([scores.confusion for scores in self.scores[method]])
        return tables.groupby(level=0, sort=False).sum().astype(int)

    def plot_confusion(self, method: str = OURS) -> "Figure":
        """Draw what each class of rows was called."""
        return plot_confusion(self.confusion(method))

    def to_dict(self) -> dict[str, Any]:
        """Return all of the above for each method as JSON values, with None for NaN."""
        summary, spread = as_json(self.summary()), as_json(self.spread())
        return {
            method: {
                "repeats": len(repeats),
                "overall": summary[method],
                "spread": spread[method],
                "per_fault": as_json(self.per_fault(method)),
                "confusion": as_json(self.confusion(method)),
            }
            for method, repeats in self.scores.items()
        }

    def _overall(self) -> Any:
        rows = {name: pd.DataFrame([s.overall for s in all_]) for name, all_ in self.scores.items()}
        return pd.concat(rows, names=["method"]).groupby("method", sort=False)


def evaluate(
    data: Dataset,
    *,
    false_alarm_rate: float = 0.01,
    classifier: Any = "tree",
    baselines: bool = True,
    methods: Mapping[str, Callable[..., Any]] | None = None,
    repeats: int = 1,
    random_state: int = 0,
    n_jobs: int = -1,
    progress: bool = False,
) -> Evaluation:
    """Fit a `FaultMonitor` on `data.train`, and score it on `data.test`.

    Parameters
    ----------
    data : Dataset
    false_alarm_rate, classifier
        As for `FaultMonitor`.
    baselines : bool
        Also score always-alarm, a 3σ chart, PCA T²/Q and, given faults to learn, an SVM and CART.
    methods : dict, optional
        More methods by name. Each is called with ``random_state=``, and returns an object with
        ``fit(tables, labels)`` and ``predict(table)``.
    repeats : int
        Fits of each method, seeded `random_state`, `random_state` + 1 and so on.
    random_state : int
    n_jobs : int
        Workers, as in joblib. The result does not depend on it.
    progress : bool

    Examples
    --------
    >>> from tefd_bayes.datasets import load_sample
    >>> result = evaluate(load_sample().without_training_faults())
    >>> list(result.summary().index)
    ['tefd', 'always alarm', '3σ chart', 'PCA T²/Q']
    >>> bool(result.summary().loc["tefd", "detection_rate"] > 0.9)
    True
    """
    from tefd_bayes.monitor import FaultMonitor

    data = _checked(data)
    ours = partial(FaultMonitor, false_alarm_rate=false_alarm_rate, classifier=classifier)
    each_seed = seeds(random_state, repeats)
    # The cores go to the repeats or, where there is only one, to the monitor's own fit.
    outer, inner = (n_jobs, 1) if repeats > 1 else (1, n_jobs)
    entries: list[tuple[str, Any]] = [(OURS, ours(random_state=s, n_jobs=inner)) for s in each_seed]
    others = dict(methods or {})
    if baselines:
        entries += [("always alarm", AlwaysAlarm()), ("3σ chart", SigmaChart())]
        entries += [("PCA T²/Q", PCAChart(false_alarm_rate))]
        others = {"SVM": SVM, "CART": CART, **others} if data.train.faults else others
    if taken := others.keys() & dict(entries):
        raise InputError(f"A method may not be called {taken.pop()!r}: that name is taken.")
    entries += [(name, others[name](random_state=seed)) for name in others for seed in each_seed]

    tasks = [delayed(backtest)(model, data) for _, model in entries]
    results = run_tasks(tasks, outer, progress)
    scores: dict[str, list[Scores]] = {}
    for (name, _), result in zip(entries, results, strict=True):
        scores.setdefault(name, []).append(result)
    return Evaluation(scores)


def backtest(model: Any, data: Dataset) -> Scores:
    """Fit one model on the training runs, and score it on the test runs.

    Examples
    --------
    >>> from tefd_bayes.datasets import load_sample
    >>> float(backtest(AlwaysAlarm(), load_sample()).overall["false_alarm_rate"])
    1.0
    """
    model.fit(data.train.tables, data.train.labels)
    judge = model.diagnose if hasattr(model, "diagnose") else model.predict
    naming = bool(data.train.faults) and getattr(model, "names_faults", True)
    verdicts = [judge(table) for table in data.test.tables]
    return score(data.test, verdicts, sample_period=data.sample_period, naming=naming)


def split_runs(runs: Iterable[Run], training: Callable[[pd.Index], np.ndarray]) -> Dataset:
    """Cut runs in time into a training and a test part.

    Parameters
    ----------
    runs : list of Run
    training : callable
        Takes a run's index, and marks the rows to train on, which must be consecutive. The rows
        after them are the test; those before them are left out. A run with none is all test.

    Examples
    --------
    >>> run = Run("January", pd.DataFrame({"flow": range(10)}), "normal")
    >>> data = split_runs([run], lambda index: index < 7)
    >>> len(data.train[0].table), len(data.test[0].table)
    (7, 3)
    """
    train, test = Runs(), Runs()
    for run in runs:
        chosen = np.flatnonzero(training(run.table.index))
        if len(chosen) and chosen[-1] - chosen[0] >= len(chosen):
            raise InputError(f"The training rows of {run.name} are not consecutive.")
        start, stop = (chosen[0], chosen[-1] + 1) if len(chosen) else (0, 0)
        train += [run.cut(start, stop)] if start < stop else []
        test += [run.cut(stop)] if stop < len(run.table) else []
    return Dataset(train, test)


def _checked(data: Dataset) -> Dataset:
    """Refuse a data set that cannot give an honest score."""
    train, test = Runs(data.train), Runs(data.test)
    for part, runs in [("training", train), ("test", test)]:
        if not runs:
            raise InputError(f"There are no {part} rows.")
        if empty := [run.name for run in runs if run.table.empty]:
            raise InputError(f"The {part} run {empty[0]} is empty.")
    if not any((labels == NORMAL).any() for labels in train.labels):
        raise InputError(f'No training row is labelled "{NORMAL}".')
    sensors = train[0].table.columns
    for run in train + test:
        if len(lacking := sensors.difference(run.table.columns)):
            raise InputError(f"{run.name} lacks {lacking[0]!r}, which {train[0].name} has.")
    _refuse_overlap(train, test, sensors)
    return Dataset(train, test, data.sample_period)


def _refuse_overlap(train: Sequence[Run], test: Sequence[Run], sensors: pd.Index) -> None:
    """Refuse a test run that repeats a training run, or rows of one at the same times."""

    def fingerprints(run: Run) -> np.ndarray:
        timed = isinstance(run.table.index, pd.DatetimeIndex)
        rows = pd.util.hash_pandas_object(run.table[sensors], index=timed).to_numpy()
        # Without times only whole runs count: simulated ones may share their normal start.
        return rows if timed else rows.sum(keepdims=True)

    seen = pd.Index(np.concatenate([fingerprints(run) for run in train])).unique()
    for run in test:
        if (seen.get_indexer(fingerprints(run)) >= 0).any():
            raise InputError(
                f"The test run {run.name} repeats training rows, which would flatter every score."
            )
