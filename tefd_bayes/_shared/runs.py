"""A run: what a file is split into, and what a data set is made of."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from tefd_bayes._shared.checks import as_pandas
from tefd_bayes._shared.errors import InputError
from tefd_bayes._shared.names import NORMAL


@dataclass(frozen=True, eq=False)
class Run:
    """One unbroken stretch of sensor history. It unpacks as ``name, table, labels``.

    Attributes
    ----------
    name : str
    table : pandas.DataFrame
    labels : ndarray of str or None
        "normal" or the name of a fault, for each row; None where nothing is known. One name may be
        given for the whole run.

    Examples
    --------
    >>> run = Run("Tuesday", pd.DataFrame({"flow": [5, 5, 2]}), ["normal", "normal", "leak"])
    >>> run.fault, run.onset
    ('leak', 2)
    """

    name: str
    table: pd.DataFrame = field(repr=False)
    labels: Any = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if not isinstance(table := as_pandas(self.table), pd.DataFrame):
            table = pd.DataFrame(table)
        object.__setattr__(self, "table", table)
        if self.labels is None:
            return
        labels = np.asarray(self.labels, dtype=object)
        if labels.ndim and labels.shape != (len(table),):
            raise InputError(f"{self.name} has {len(table):,} rows but {labels.size:,} labels.")
        codes, names = pd.factorize(np.broadcast_to(labels, len(table)))
        if (codes < 0).any():
            raise InputError(f"{self.name} has no label for row {codes.argmin()}.")
        object.__setattr__(self, "labels", names.astype(str).astype(object)[codes])

    def __iter__(self) -> Iterator[Any]:
        return iter((self.name, self.table, self.labels))

    def cut(self, start: int, stop: int | None = None) -> "Run":
        """Return rows ``start:stop`` as a run."""
        labels = None if self.labels is None else self.labels[start:stop]
        return Run(self.name, self.table.iloc[start:stop], labels)

    @property
    def onset(self) -> int | None:
        """The position of the first faulty row, or None if there is none."""
        faulty = np.flatnonzero([] if self.labels is None else self.labels != NORMAL)
        return int(faulty[0]) if len(faulty) else None

    @property
    def fault(self) -> str:
        """The name of the first fault, or "normal"."""
        onset = self.onset
        return NORMAL if onset is None else self.labels[onset]
