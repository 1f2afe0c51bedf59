"""Labelled runs, and data sets of them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tefd_bayes._shared.names import NORMAL
from tefd_bayes._shared.runs import Run


class Runs(list[Run]):
    """A list of runs, whose `tables` and `labels` are what `FaultMonitor.fit` takes.

    Examples
    --------
    >>> flow = pd.DataFrame({"flow": [5, 5, 2]})
    >>> runs = Runs([Run("Monday", flow, "normal"), Run("Tuesday", flow, "leak")])
    >>> runs.faults, runs.only("normal")
    (['leak'], [Run(name='Monday')])
    """

    @property
    def tables(self) -> list[pd.DataFrame]:
        """Each run's table."""
        return [run.table for run in self]

    @property
    def labels(self) -> list[np.ndarray]:
        """Each run's labels."""
        return [run.labels for run in self]

    @property
    def faults(self) -> list[str]:
        """The names of the faults, in order of first appearance."""
        names = dict.fromkeys(name for run in self for name in pd.unique(run.labels))
        return [name for name in names if name != NORMAL]

    def only(self, *faults: str) -> "Runs":
        """Return the runs whose `fault` is one of these; "normal" picks the healthy ones."""
        return Runs(run for run in self if run.fault in faults)


@dataclass(frozen=True)
class Dataset:
    """Runs to fit on, and other runs to test on.

    Attributes
    ----------
    train, test : Runs
    sample_period : pandas.Timedelta, optional
        The time between rows.

    Examples
    --------
    >>> from tefd_bayes.datasets import load_sample
    >>> data = load_sample()
    >>> len(data.train), len(data.test), data.sample_period.seconds
    (17, 9, 180)
    """

    train: Runs
    test: Runs
    sample_period: pd.Timedelta | None = None

    def map(self, change: Callable[[Run], Run]) -> "Dataset":
        """Return the data set with `change` applied to every run."""
        train, test = Runs(map(change, self.train)), Runs(map(change, self.test))
        return Dataset(train, test, self.sample_period)

    def without_training_faults(self) -> "Dataset":
        """Return the data set with each training run ended before its first faulty row."""
        healthy = Runs(run.cut(0, run.onset) for run in self.train if run.onset != 0)
        return Dataset(healthy, self.test, self.sample_period)
