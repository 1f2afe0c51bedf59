"""Users' tables, times and labels, checked and turned into arrays."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from tefd_bayes._shared.checks import as_pandas, plain_table
from tefd_bayes._shared.errors import InputError
from tefd_bayes._shared.names import NORMAL, UNKNOWN
from tefd_bayes._shared.rows import NO_TIME

NO_LABEL = ""
_CHUNK_CELLS = 2**15

SHORT_GAP, LONG_GAP = 5, 64  # intervals after which dynamics, and events, no longer carry over


def as_table(table: Any) -> pd.DataFrame:
    """Return a DataFrame or a 2-D array as a DataFrame."""
    table = as_pandas(table)
    if isinstance(table, pd.DataFrame):
        return table
    if isinstance(table, pd.Series):
        return table.to_frame()
    try:
        if isinstance(table, Mapping):
            return pd.DataFrame(table)
        cells = np.asarray(plain_table(table))
    except ValueError as error:
        raise InputError("The table's rows differ in length.") from error
    if cells.ndim != 2:
        raise InputError(f"A table needs rows and columns; this one has shape {cells.shape}.")
    return pd.DataFrame(cells, copy=False)


def is_list_of_tables(data: Any) -> bool:
    """Tell several tables from one that is written as a list of rows."""
    return isinstance(data, list | tuple) and all(np.ndim(part) == 2 for part in data)


def as_runs(runs: Any) -> list[pd.DataFrame]:
    """Return a table, or a list of tables, as a list of DataFrames."""
    if is_list_of_tables(runs):
        if not runs:
            raise InputError("There are no runs to learn from.")
        return [as_table(run) for run in runs]
    return [as_table(runs)]


def row_labels(labels: Any, lengths: list[int]) -> list[np.ndarray]:
    """Return a name for each row of each run; `NO_LABEL` marks the rows to leave out."""
    if labels is None or isinstance(labels, str):
        labels = [labels] * len(lengths)
    labels = list(labels)
    if len(lengths) == 1 and len(labels) != 1:
        labels = [labels]
    if len(labels) != len(lengths):
        raise InputError(f"There are {len(lengths)} runs but labels for {len(labels)}.")
    named = []
    for number, (label, length) in enumerate(zip(labels, lengths, strict=True)):
        if np.ndim(label) == 0:
            codes, names = np.zeros(length, int), [NORMAL if label is None else label]
        elif len(label) == length:
            codes, names = pd.factorize(np.asarray(label, dtype=object))
        else:
            raise InputError(f"Run {number} has {length} rows but {len(label)} labels.")
        named.append(np.array([*map(_tidy, names), NO_LABEL], dtype=object)[codes])
    return named


def is_fault(labels: np.ndarray) -> np.ndarray:
    """Return which of the names from `row_labels` are those of faults."""
    return (labels != NORMAL) & (labels != NO_LABEL)


def _tidy(label: Any) -> str:
    name = str(label).strip()
    return {NORMAL: NORMAL, UNKNOWN: NO_LABEL}.get(name.casefold(), name)


def chunks(n_rows: int, width: int) -> Iterator[slice]:
    """Cut rows into pieces whose working arrays fit in the processor's cache."""
    length = max(_CHUNK_CELLS // width, 128)
    return (slice(start, min(start + length, n_rows)) for start in range(0, n_rows, length))


def nanoseconds(index: pd.Index) -> np.ndarray:
    """Return each row's time, or `NO_TIME`."""
    if isinstance(index, pd.DatetimeIndex):
        return index.as_unit("ns").asi8
    return np.full(len(index), NO_TIME)


def usual_interval(times: Sequence[np.ndarray]) -> int | None:
    """Return the median time between the rows of some runs, if they have times."""
    steps = np.concatenate([np.diff(run[run != NO_TIME]) for run in times])
    if (steps < 0).sum() > max((steps > 0).sum() / 2, 1):
        raise InputError(
            "The rows are out of order, or run from newest to oldest. Sort them by time."
        )
    return int(np.median(steps[steps > 0])) if (steps > 0).any() else None


def follows_gap(times: Any, previous: Any, interval: int, gap: int = SHORT_GAP) -> Any:
    """Return whether each time lies more than `gap` intervals after the previous."""
    return (previous != NO_TIME) & (times > previous + gap * interval)


def period_of(index: pd.Index, first: int, last: int) -> str:
    """Return some rows as ``FROM..TO``, by time if they have one, as `period_mask` reads it."""
    if isinstance(index, pd.DatetimeIndex):
        return "..".join(index[row].isoformat(" ") for row in (first, last))
    return f"{first}..{last}"
