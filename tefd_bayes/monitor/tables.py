"""Users' tables, rows and labels, checked and turned into arrays."""

from collections import Counter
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


def column_names(columns: Sequence[Any] | pd.Index) -> list[str]:
    """Return distinct names: x1, x2, ... where there are none, and a.1 for a second a."""
    if list(columns) == list(range(len(columns))):
        return _placeholders(len(columns))
    seen: Counter[str] = Counter()
    names = []
    for name in map(str, columns):
        names.append(f"{name}.{seen[name]}" if seen[name] else name)
        seen[name] += 1
    return names


def _placeholders(count: int) -> list[str]:
    return [f"x{number}" for number in range(1, count + 1)]


class Columns:
    """Finds the watched sensors in a table or a row: by name, or by position if either has none.

    Parameters
    ----------
    names : list of str
        The columns of the training data.
    watched : list of str
        Those that the monitor uses.
    """

    def __init__(self, names: list[str], watched: list[str]) -> None:
        self.names, self.watched = names, watched
        place = {name: number for number, name in enumerate(names)}
        self._own_places = np.array([place[name] for name in watched])
        self._last: tuple[Any, np.ndarray] = (None, self._own_places)

    def of_table(self, table: pd.DataFrame) -> np.ndarray:
        """Return the watched columns as floats, with NaN for a missing value."""
        places = self._places(table.columns)
        is_whole = np.array_equal(places, np.arange(table.shape[1]))
        chosen = table if is_whole else table.iloc[:, places]
        if not all(dtype.kind in "fiub" for dtype in chosen.dtypes):
            chosen = pd.DataFrame(
                {name: _numbers(chosen.iloc[:, j], name) for j, name in enumerate(self.watched)}
            )
        return chosen.to_numpy(dtype=np.float64, na_value=np.nan)

    def of_row(self, row: Any) -> np.ndarray:
        """Return the watched values of a vector, mapping, Series or one-row table, as one row."""
        cells: Any
        columns: Any
        if type(row) is np.ndarray and row.ndim == 1:
            columns, cells = range(len(row)), row
        elif isinstance(row, dict | Mapping):
            columns, cells = list(row), list(row.values())
        elif isinstance(row, pd.Series):
            columns, cells = row.index, row.values
        elif hasattr(row, "_fields"):
            return self.of_row(self._by_name(row))
        elif np.ndim(row) == 1:
            columns, cells = range(len(row)), plain_table(row)
        elif len(table := as_table(row)) == 1:
            return np.array(self.of_table(table), order="C")
        else:
            raise InputError(f"update takes one row, not {len(table)}.")
        places = self._places(columns)
        try:
            return np.asarray(cells, np.float64).take(places)[None]
        except (TypeError, ValueError):  # text, which may lie in a column that is not watched
            chosen = pd.DataFrame([np.asarray(cells, object)[places]], columns=self.watched)
            return np.array(self.of_table(chosen), order="C")

    def _by_name(self, row: Any) -> Any:
        """Return a named tuple as a mapping, or as a vector where its columns had no names."""
        cells = {name: cell for name, cell in row._asdict().items() if name != "Index"}
        if any(name.startswith("_") for name in cells):  # `itertuples` drops odd names
            if self.names != _placeholders(len(cells)):
                raise InputError("This named tuple has lost some names. Use iterrows instead.")
            return list(cells.values())
        return cells

    def _places(self, columns: Any) -> np.ndarray:
        last, places = self._last  # a stream brings the same columns again and again
        if type(columns) is type(last) and (
            columns.equals(last) if isinstance(columns, pd.Index) else columns == last
        ):
            return places
        found = column_names(columns)
        for name, given in zip(found, map(str, columns), strict=True):
            if name != given and given in self.watched and name not in self.names:
                raise InputError(f"The data has two columns called {given!r}.")
        self._last = (columns, places := self._find(found))
        return places

    def _find(self, found: list[str]) -> np.ndarray:
        place = {name.strip().casefold(): number for number, name in enumerate(found)}
        exact = {name: number for number, name in enumerate(found)}
        places = [exact.get(name, place.get(name.strip().casefold(), -1)) for name in self.watched]
        is_nameless = found == _placeholders(len(found))
        if is_nameless or (max(places) < 0 and self.names == _placeholders(len(self.names))):
            if len(found) != len(self.names):
                raise InputError(
                    f"The data has {len(found)} columns, and the monitor was fitted on "
                    f"{len(self.names)}. Columns without names are matched by position."
                )
            return self._own_places
        if absent := [name for name, at in zip(self.watched, places, strict=True) if at < 0]:
            more = f" and {len(absent) - 5} more" if len(absent) > 5 else ""
            raise InputError(
                f"The data lacks columns that the monitor needs: {', '.join(absent[:5])}{more}."
            )
        return np.array(places)


def _numbers(column: pd.Series, name: str) -> np.ndarray:
    if column.dtype.kind in "mM":
        raise InputError(f"Column {name!r} holds times, not readings. Make it the table's index.")
    numbers = pd.to_numeric(column, errors="coerce")
    if (is_text := (numbers.isna() & column.notna()).to_numpy()).any():
        row = int(is_text.argmax())
        raise InputError(
            f"Column {name!r} holds text, {column.iloc[row]!r} in row {row}. Drop the column, or "
            "load the file with read_table, which takes status words as missing values."
        )
    return numbers.to_numpy(dtype=np.float64, na_value=np.nan)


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
