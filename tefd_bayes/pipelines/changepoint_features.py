"""Each sensor's change-point posterior, as a row of features for each run."""

import zlib
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from tefd_bayes._shared.archive import State
from tefd_bayes._shared.checks import check_choice, check_count
from tefd_bayes._shared.errors import InputError
from tefd_bayes.changepoint import ChangepointPosterior, fit_changepoint, scan_changepoints
from tefd_bayes.pipelines.base import plain_settings, read_runs

MIN_ROWS = 6
OF_CHANGE = ("p_change", "onset", "effect", "spread")
OF_RUN = ("mean", "std", "roughness")

_STATISTICS: dict[str, Callable[[ChangepointPosterior], float]] = {
    "p_change": lambda post: post.p_change,
    "onset": lambda post: post.pmf @ np.arange(len(post.pmf)),
    "effect": lambda post: post.effect,
    "spread": lambda post: post.after.spread,
    "peak": lambda post: post.p_change * post.pmf.max(),
    "mean": lambda post: np.nanmean(post.series),
    "std": lambda post: np.nanstd(post.series),
    "roughness": lambda post: np.diff(post.series[~np.isnan(post.series)]).std(),
}


class ChangepointFeatures(TransformerMixin, BaseEstimator):
    """Turn each run into a row that says whether, when and how each sensor changed.

    Parameters
    ----------
    model, method, preset
        As for `fit_changepoint`.
    statistics : sequence of str
        The columns for each sensor, which are named as in ``"flow onset"``:

        - ``"p_change"``: the probability of a change.
        - ``"onset"``: its expected row, given a change.
        - ``"effect"``: how far it moved the rows after it, with its sign, in the sensor's units.
        - ``"spread"``: the standard deviation after it.
        - ``"peak"``: the highest probability that a change starts at any one row.
        - ``"mean"``, ``"std"``: of all rows.
        - ``"roughness"``: the standard deviation of the steps from row to row.
    window : int, optional
        Of a longer run, use for each sensor the window of this many rows with the highest peak.
    options : dict, optional
        Further arguments of `fit_changepoint`, such as ``draws``.
    n_jobs : int, optional
        Runs to work on at once.
    random_state : int, optional
        Seeds Metropolis. A run's row does not depend on the other runs, or on `n_jobs`.

    Attributes
    ----------
    sensors_ : list of str

    Examples
    --------
    >>> run = pd.DataFrame({"flow": [5.0] * 12 + [3.0] * 8})
    >>> features = ChangepointFeatures()
    >>> features.fit_transform([run]).round(1)
       flow p_change  flow onset  flow effect  flow spread
    0            1.0        12.0         -2.0          0.0
    >>> features.posterior(run, "flow").credible_set(0.9)
    array([12])
    """

    def __init__(
        self,
        model: str | None = None,
        method: str = "exact",
        preset: str | None = None,
        *,
        statistics: Sequence[str] = OF_CHANGE,
        window: int | None = None,
        options: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        random_state: int | np.random.Generator | None = None,
    ) -> None:
        self.model = model
        self.method = method
        self.preset = preset
        self.statistics = statistics
        self.window = window
        self.options = options
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Note the sensors of a list of tables, or of an array of shape (runs, rows, sensors)."""
        check_count("window", self.window, MIN_ROWS, np.inf, None)
        if isinstance(self.statistics, str) or not 0 < len(self.statistics) == len(
            set(self.statistics)
        ):
            raise InputError(f"statistics must list distinct names, not {self.statistics!r}")
        for name in self.statistics:
            check_choice("a statistic", name, *_STATISTICS)
        self.sensors_ = list(read_runs(X)[0].columns)
        self._seed = int(np.random.default_rng(self.random_state).integers(2**63))
        return self

    def fit_transform(self, X: Any, y: Any = None) -> pd.DataFrame:
        """Fit, and return a row for each run. The runs are read once, so they may be generated."""
        tables = read_runs(X)
        return self.fit(tables).transform(tables)

    def transform(self, X: Any) -> pd.DataFrame:
        """Return a row for each run. A sensor with fewer than 6 values in a run gets NaN."""
        check_is_fitted(self)
        tables = read_runs(X, self.sensors_)
        for number, table in enumerate(tables):
            if len(table) < MIN_ROWS:
                raise InputError(f"run {number} has {len(table)} rows, and needs {MIN_ROWS}.")
        rows = Parallel(self.n_jobs)(delayed(self._describe)(table) for table in tables)
        return pd.DataFrame(rows, columns=self.get_feature_names_out())

    def posterior(self, run: Any, name: str) -> ChangepointPosterior:
        """Return the posterior behind a cell, given its run and its sensor's or column's name."""
        check_is_fitted(self)
        owners = np.repeat(self.sensors_, len(self.statistics)).tolist()
        sensors = dict(zip(self.get_feature_names_out(), owners, strict=True))
        if (sensor := name if name in self.sensors_ else sensors.get(name)) is None:
            raise InputError(f"There is no sensor or column named {name!r}.")
        return self._fit_one(read_runs([run], self.sensors_)[0][sensor])

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the columns' names."""
        check_is_fitted(self)
        names = [f"{sensor} {name}" for sensor in self.sensors_ for name in self.statistics]
        return np.array(names, dtype=object)

    def to_state(self) -> State:
        """Return the settings and the sensors, as JSON values."""
        return {"settings": plain_settings(self), "sensors": self.sensors_, "seed": self._seed}

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild a transformer from the result of `to_state`."""
        self = cls(**state["settings"] | {"statistics": tuple(state["settings"]["statistics"])})
        self.fit(pd.DataFrame(0.0, [0], state["sensors"]))._seed = state["seed"]
        return self

    def _describe(self, table: pd.DataFrame) -> np.ndarray:
        is_peak_only = tuple(self.statistics) == ("peak",) and self.method == "exact"
        if is_peak_only and self.window and len(table) >= self.window and not self.options:
            return self._scan(table).max().to_numpy()  # many times quicker than a fit for each
        cells = np.full((table.shape[1], len(self.statistics)), np.nan)
        for place, (_, series) in enumerate(table.items()):
            if series.count() >= MIN_ROWS:
                posterior = self._fit_one(series)
                cells[place] = [_STATISTICS[name](posterior) for name in self.statistics]
        return cells.ravel()

    def _scan(self, table: Any) -> pd.DataFrame:
        window = self.window or len(table)
        return scan_changepoints(table, window, statistic="peak", n_jobs=1, **self._which)

    def _fit_one(self, series: pd.Series) -> ChangepointPosterior:
        values = np.ascontiguousarray(series)
        if self.window and len(values) > self.window:
            stop = 1 + int(self._scan(values).fillna(-1).to_numpy().argmax())
            series = series.iloc[stop - self.window : stop]
        seed = self._seed + zlib.crc32(values.tobytes())
        settings = {"method": self.method, "random_state": seed, **(self.options or {})}
        return fit_changepoint(series, **self._which, **settings)

    @property
    def _which(self) -> dict[str, Any]:
        return {"model": self.model, "preset": self.preset}
