"""Find a monitor's tags in a user's table or row, and read them as numbers."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from tefd_bayes._shared.checks import plain_table
from tefd_bayes._shared.errors import InputError
from tefd_bayes._shared.words import and_list
from tefd_bayes.monitor.tables import as_table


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


class ColumnFinder:
    """Finds the watched sensors in a table or a row: by name, or by position if either has none.

    Parameters
    ----------
    names : list of str
        The columns of the training data.
    watched : list of str
        Those that the monitor uses.
    states : dict
        The known values of each column of text. A state reads as its position there, or -1.
    """

    def __init__(
        self, names: list[str], watched: list[str], states: Mapping[str, list[str]] | None = None
    ) -> None:
        self.names, self.watched, self.states = names, watched, dict(states or {})
        place = {name: number for number, name in enumerate(names)}
        self._own_places = np.array([place[name] for name in watched])
        self._in_order = np.arange(len(watched))  # the places where there is no other column
        self._last: tuple[Any, np.ndarray] = (None, self._own_places)

    def of_table(self, table: pd.DataFrame) -> np.ndarray:
        """Return the watched columns as floats, with NaN for a missing value."""
        places = self.places(table.columns)
        chosen = table if places is self._in_order else table.iloc[:, places]
        if self.states or not all(dtype.kind in "fiub" for dtype in chosen.dtypes):
            chosen = pd.DataFrame(
                {name: self._read(chosen.iloc[:, j], name) for j, name in enumerate(self.watched)}
            )
        return chosen.to_numpy(dtype=np.float64, na_value=np.nan)

    def of_row(self, row: Any) -> np.ndarray:
        """Return the watched values of a vector, mapping, Series or one-row table, as one row."""
        cells: Any
        columns: Any
        if type(row) is np.ndarray and row.ndim == 1:
            columns, cells = range(len(row)), row
        elif type(row) is dict or isinstance(row, Mapping):
            columns, cells = list(row), row.values()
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
        places = self.places(columns)
        if not self.states:
            try:
                is_array = type(cells) is np.ndarray
                values = cells.astype(float) if is_array else np.fromiter(cells, float, len(cells))
                return (values if places is self._in_order else values.take(places))[None]
            except (TypeError, ValueError):  # text, which may lie in a column that is not watched
                pass
        chosen = pd.DataFrame([np.array([*cells], object)[places]], columns=self.watched)
        return np.array(self.of_table(chosen), order="C")

    def _read(self, column: pd.Series, name: str) -> np.ndarray:
        if name not in self.states:
            return _numbers(column, name)
        codes, found = pd.factorize(column)
        known = pd.Index(self.states[name]).get_indexer(pd.Index([*map(state_name, found)]))
        return np.r_[known, np.nan][codes]

    def _by_name(self, row: Any) -> Any:
        """Return a named tuple as a mapping, or as a vector where its columns had no names."""
        cells = {name: cell for name, cell in row._asdict().items() if name != "Index"}
        if any(name.startswith("_") for name in cells):  # `itertuples` drops odd names
            if self.names != _placeholders(len(cells)):
                raise InputError("This named tuple has lost some names. Use iterrows instead.")
            return list(cells.values())
        return cells

    def places(self, columns: Any) -> np.ndarray:
        """Return the position of each watched column among these."""
        last, places = self._last  # a stream brings the same columns again and again
        if type(columns) is type(last) and (
            columns == last if type(last) in (list, range) else columns.equals(last)
        ):
            return places
        found = column_names(columns)
        for name, given in zip(found, map(str, columns), strict=True):
            if name != given and given in self.watched and name not in self.names:
                raise InputError(f"The data has two columns called {given!r}.")
        places = self._find(found)
        places = self._in_order if np.array_equal(places, range(len(found))) else places
        self._last = (columns, places)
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


def state_name(value: Any) -> str:
    """Return a state as it is compared: whatever its letter case, and 1.0 as 1."""
    return str(value).strip().casefold().removesuffix(".0")


def holds_states(column: pd.Series) -> bool:
    """Tell a column of operating states from one of numbers, which may have some text in it."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return True
    if column.dtype.kind != "O" or not column.notna().any():
        return False
    return bool(pd.to_numeric(column.drop_duplicates(), errors="coerce").isna().all())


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


def find_tag(name: Any, names: list[str], setting: str) -> str:
    """Return the column that a setting means, in any letter case."""
    matches = [tag for tag in names if tag.casefold() == str(name).casefold()]
    if not matches:
        raise InputError(f"{setting}: there is no tag {name!r}; there are {and_list(names, 8)}.")
    return name if name in matches else matches[0]
