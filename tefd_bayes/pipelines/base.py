"""What the pipelines share: reading runs and their labels, settings, and files."""

from collections.abc import Callable, Mapping
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from tefd_bayes._shared.archive import State, read_archive, write_archive
from tefd_bayes._shared.checks import as_floats, as_pandas, check_labelled
from tefd_bayes._shared.errors import InputError
from tefd_bayes._shared.files import PathLike

Estimator = TypeVar("Estimator", bound=BaseEstimator)


def is_one_run(runs: Any) -> bool:
    """Return whether this is a single table, and not a list or 3-D array of them."""
    return hasattr(runs, "table") or len(getattr(runs, "shape", ())) == 2


def read_runs(runs: Any, sensors: list[str] | None = None) -> list[pd.DataFrame]:
    """Return tables of floats with the same columns: `sensors`, or else those of the first run.

    Named columns are found by name, and others by position. Infinities are gaps.
    """
    if isinstance(runs, str | Mapping) or not (hasattr(runs, "__iter__") or is_one_run(runs)):
        raise InputError(f"Expected a list of tables or a 3-D array, not a {type(runs).__name__}.")
    tables = []
    for number, run in enumerate([runs] if is_one_run(runs) else runs):
        tables.append(_read_run(run, sensors, f"run {number}"))
        sensors = list(tables[0].columns)
    if not tables:
        raise InputError("There are no runs.")
    return tables


def _read_run(run: Any, sensors: list[str] | None, name: str) -> pd.DataFrame:
    run = as_pandas(run if isinstance(run, pd.DataFrame) else getattr(run, "table", run))
    run = run.to_frame() if isinstance(run, pd.Series) else run
    index = run.index if isinstance(run, pd.DataFrame) else None
    is_named = index is not None and not run.columns.equals(pd.RangeIndex(run.shape[1]))
    by_position = sensors == _positions(len(sensors or ()))  # the first run had no names
    if is_named and not (by_position and set(sensors or ()).isdisjoint(run.columns)):
        run = run.set_axis([str(column) for column in run.columns], axis=1)
        if run.columns.has_duplicates:
            raise InputError(f"{name} has two columns of one name.")
        if lacking := [sensor for sensor in sensors or () if sensor not in run]:
            raise InputError(f"{name} lacks the sensor {lacking[0]!r}.")
        sensors = sensors or list(run.columns)
        run = run[sensors]
    values = as_floats(run, name)
    values = values[:, None] if values.ndim == 1 else values
    if values.ndim != 2 or not values.size:
        raise InputError(
            f"{name} must be a table of rows and sensors, not of shape {values.shape}."
        )
    sensors = sensors or _positions(values.shape[1])
    if values.shape[1] != len(sensors):
        raise InputError(f"{name} has {values.shape[1]} columns, not {len(sensors)}.")
    return pd.DataFrame(np.where(np.isinf(values), np.nan, values), index, sensors)


def _positions(n_columns: int) -> list[str]:
    return [f"x{column}" for column in range(n_columns)]


def read_row_labels(labels: Any, runs: Any, tables: list[pd.DataFrame]) -> list[np.ndarray]:
    """Return a label for each row of each run; a run's single name stands for all its rows."""
    each = [labels] if is_one_run(runs) else labels
    if not hasattr(each, "__len__") or len(each) != len(tables):
        raise InputError(f"Give a list of labels for each of the {len(tables)} runs.")
    found = []
    for number, (names, table) in enumerate(zip(each, tables, strict=True)):
        names = [names] * len(table) if np.ndim(names) == 0 else names
        check_labelled(names)
        if np.shape(names) != (len(table),):
            raise InputError(f"run {number} has {len(table)} rows, and {len(names)} labels.")
        found.append(np.asarray(names))
    return found


def configured(estimator: Estimator, settings: dict[str, Any]) -> Estimator:
    """Set each setting on the estimator, or else on those of its parts that have it."""
    known = estimator.get_params()
    for name, value in settings.items():
        owners = [name] if name in known else [key for key in known if key.endswith(f"__{name}")]
        if not owners:
            raise InputError(f"{type(estimator).__name__} has no setting named {name!r}.")
        estimator.set_params(**dict.fromkeys(owners, value))
    return estimator


def plain_settings(estimator: BaseEstimator) -> State:
    """Return an estimator's own settings as JSON values: no parts, and no generator."""
    return {
        name: None if isinstance(value, np.random.Generator | np.random.RandomState) else value
        for name, value in estimator.get_params(deep=False).items()
        if not isinstance(value, BaseEstimator)
    }


class BasePipeline(BaseEstimator):
    """An estimator that can be stored as data."""

    def to_state(self) -> State:
        """Return the settings and all that was learned, as JSON values and arrays."""
        raise NotImplementedError

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild a pipeline from the result of `to_state`."""
        raise NotImplementedError

    def save(self, path: PathLike) -> None:
        """Write the pipeline to a file of JSON and arrays, which ``tb.load`` opens."""
        write_archive(path, type(self).__name__, self.to_state())

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a file that `save` wrote."""
        return read_archive(path, {cls.__name__: cls.from_state})


class RowPipeline(BasePipeline):
    """A pipeline that names each row of each run.

    It is no ``ClassifierMixin``, or scikit-learn would try to stratify by lists of labels.
    """

    sensors_: list[str]

    def predict(self, runs: Any) -> Any:
        """Return an array with a name for each row; for a list of runs, a list of them."""
        return self._for_each(runs, self._name_rows)

    def score(self, runs: Any, labels: Any) -> float:
        """Return the share of all rows that are named rightly."""
        tables = self._read(runs)
        truth = np.concatenate(read_row_labels(labels, runs, tables)).astype(object)
        return float(np.mean(np.concatenate(self.predict(tables)) == truth))

    def _name_rows(self, table: pd.DataFrame) -> np.ndarray:
        raise NotImplementedError

    def _read(self, runs: Any) -> list[pd.DataFrame]:
        check_is_fitted(self, "sensors_")
        return read_runs(runs, self.sensors_)

    def _for_each(self, runs: Any, answer: Callable[[pd.DataFrame], Any]) -> Any:
        answers = list(map(answer, self._read(runs)))
        return answers[0] if is_one_run(runs) else answers
