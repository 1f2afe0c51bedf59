"""Reading a file whole, run by run, in chunks, or as it grows."""

import sys
from collections.abc import Iterator
from io import BytesIO
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tefd_bayes._shared.files import PathLike
from tefd_bayes.io.info import ReadingInfo
from tefd_bayes.io.options import ReadOptions


class Run(NamedTuple):
    """One run of a file: its name, its table, and a name for each row or None."""

    name: str
    table: pd.DataFrame
    labels: np.ndarray | None


def _raw(path: Any) -> pd.DataFrame:
    if str(path).endswith(".parquet"):
        return pd.read_parquet(path)
    if str(path).endswith(".dat"):
        values = np.loadtxt(path)
        values = values.T if values.shape[1] > values.shape[0] else values
        return pd.DataFrame(values, columns=[f"x{i + 1}" for i in range(values.shape[1])])
    table = pd.read_csv(sys.stdin if path == "-" else path, sep=None, engine="python")
    if not pd.api.types.is_numeric_dtype(table.iloc[:, 0]):
        table.index = pd.DatetimeIndex(table.pop(table.columns[0]), name="time")
    return table.apply(pd.to_numeric, errors="coerce").astype(float)


def read_runs(path: PathLike, **options: Any) -> list[Run]:
    """Read the runs of a file."""
    start = ReadOptions.of(**options).fault_start or 1
    table = ReadingInfo(str(path)).attach(_raw(path))
    if "anomaly" in table:
        labels = np.where(table["anomaly"] > 0, "anomaly", "normal").astype(object)
        return [Run(str(path), table.drop(columns=["anomaly", "changepoint"]), labels)]
    if "faultNumber" not in table:
        return [Run(str(path), table, None)]
    return [
        Run(
            f"faultNumber {fault}, simulationRun {run}",
            rows.iloc[:, 3:].astype(float).reset_index(drop=True),
            np.where((rows["sample"] >= start) & (fault > 0), f"fault {fault}", "normal"),
        )
        for (fault, run), rows in table.groupby(["faultNumber", "simulationRun"])
    ]


def read_table(path: PathLike, **options: Any) -> pd.DataFrame:
    """Read a file; "-" is standard input."""
    return pd.concat([run.table for run in read_runs(path, **options)])


def read_chunks(path: PathLike, **options: Any) -> Iterator[pd.DataFrame]:
    """Read a file as consecutive tables."""
    yield read_table(path, **options)


class TableStream:
    """Turns bytes, as they come, into tables of complete rows."""

    def __init__(self, source: str = "standard input", **options: Any) -> None:
        self._data, self._rows = b"", 0

    def feed(self, data: bytes) -> pd.DataFrame | None:
        """Return the rows that these bytes complete, or None where there are none yet."""
        self._data += data
        whole = self._data[: self._data.rfind(b"\n") + 1]
        if whole.count(b"\n") < 2:
            return None
        table = _raw(BytesIO(whole)).iloc[self._rows :]
        self._rows += len(table)
        return table if len(table) else None

    def close(self) -> pd.DataFrame | None:
        """Return what was held back, now that the input has ended for good."""
        return self.feed(b"\n")
