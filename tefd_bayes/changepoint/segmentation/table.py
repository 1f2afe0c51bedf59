"""`segment`, and what it returns."""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from tefd_bayes._shared.errors import InputError
from tefd_bayes.changepoint.inputs import Timeline, as_table, read_timeline, usable_sensors
from tefd_bayes.changepoint.prepared import Regime, check_model, prepare
from tefd_bayes.changepoint.segmentation.changes import Change, as_given, combine
from tefd_bayes.changepoint.segmentation.sensor import SegmentedSensor

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PLOTTED = 8


class Segmentation:
    """The changes that `segment` found.

    Attributes
    ----------
    data : DataFrame
        The readings, a column for each sensor.
    wandering : list
        Sensors that drift too freely to have a steady noise. Their changes are the turns that
        dominate their plot; see `Shift.may_be_drift`.
    periods : dict
        The length of the cycle, in rows, of each sensor that has one.
    skipped : list
        Sensors with too few valid samples to segment.

    Examples
    --------
    >>> result = segment({"flow": [3.0] * 9 + [4.0] * 9, "speed": [7.0] * 18})
    >>> result
    <Segmentation of 18 rows: 1 change, at 9>
    >>> result.to_frame()[["onset", "sensor", "kind", "level_before", "level_after"]]
       onset sensor   kind  level_before  level_after
    0      9   flow  level           3.0          4.0
    """

    def __init__(
        self, data: pd.DataFrame, timeline: Timeline, sensors: list[SegmentedSensor]
    ) -> None:
        self.data, self._timeline, self._sensors = data, timeline, sensors
        self._names = [sensor.name for sensor in sensors]
        self.wandering = [sensor.name for sensor in sensors if sensor.partition.wanders]
        self.periods = {s.name: s.series.period for s in sensors if s.series.period}
        self.skipped = [name for name in data.columns if name not in self._names]

    def __repr__(self) -> str:
        count = len(self.onsets)
        found = f"{count:,} change{'s' * (count > 1)}, at " if count else "no change"
        listed = ", ".join(map(str, self.onsets[:8])) + ", ..." * (count > 8)
        return f"<Segmentation of {len(self.data):,} rows: {found}{listed}>"

    @cached_property
    def changes(self) -> list[Change]:
        """The changes in time order, each with its posterior, kind and sensors."""
        changes = [change for sensor in self._sensors for change in sensor.changes()]
        changes = combine(changes) if len(self._sensors) > 1 else changes
        return [as_given(change, self._timeline) for change in changes]

    @cached_property
    def onsets(self) -> np.ndarray:
        """The position of the first row of each new regime."""
        if len(self._sensors) == 1:
            return self._timeline.positions(self._sensors[0].partition.onsets)
        return np.array([change.onset for change in self.changes], dtype=np.int64)

    @cached_property
    def families(self) -> dict[Hashable, str]:
        """The distribution of each sensor's noise, as found or given."""
        return {sensor.name: sensor.family() for sensor in self._sensors}

    @cached_property
    def n_changes_pmf(self) -> np.ndarray:
        """The posterior of the number of changes: item k is the probability of k.

        For one sensor it sums over all partitions. For several it counts the joint `changes`, each
        with its own `p_change`.
        """
        if len(self._sensors) == 1:
            return self._sensors[0].posterior.n_changes_pmf
        pmf = np.ones(1)
        for change in self.changes:
            pmf = np.convolve(pmf, [1 - change.p_change, change.p_change])
        return pmf

    @cached_property
    def p_onset(self) -> pd.DataFrame:
        """The probability that a regime starts at each row of each sensor, over all partitions."""
        return self._like_data(SegmentedSensor.p_onset)

    def _like_data(self, column: Callable[[SegmentedSensor], np.ndarray]) -> pd.DataFrame:
        table = np.full(self.data.shape, np.nan)
        for sensor in self._sensors:
            table[:, self.data.columns.get_loc(sensor.name)] = column(sensor)
        return pd.DataFrame(self._timeline.restore(table), self.data.index, self.data.columns)

    def to_arviz(self, draws: int = 1000, chains: int = 4, random_state: Any = None) -> Any:
        """Return independent draws of each sensor's partition, and the observations, for ArviZ.

        The posterior has `n_changes`, and `onset`: the position of the first change, the second and
        so on, or the number of rows where a draw has fewer. A table adds the dimension "sensor".
        """
        from tefd_bayes.changepoint.export import sample_shape, table_to_arviz

        shape, rows = sample_shape(chains, draws), len(self.data)
        rng = np.random.default_rng(random_state)
        each = [sensor.posterior.draw(chains * draws, rng) for sensor in self._sensors]
        onsets = np.full((chains * draws, len(each), max(2, *(d.shape[1] for d in each)) - 1), rows)
        for place, (drawn, sensor) in enumerate(zip(each, self._sensors, strict=True)):
            positions = np.append(self._timeline.positions(sensor.partition.rows), rows)
            ordered = np.sort(np.where(drawn > 0, drawn, positions.size - 1))[:, :-1]
            onsets[:, place, : ordered.shape[1]] = positions[ordered]
        dims = ("sensor",) * (len(each) > 1)
        onsets = onsets.reshape(*shape, *(len(each),) * len(dims), -1)
        posterior = {
            "n_changes": (dims, (onsets < rows).sum(axis=-1)),
            "onset": ((*dims, "change"), onsets),
        }
        table = self.data[self._names].to_numpy()
        return table_to_arviz(posterior, table, self.data.index, self._names, {})

    def to_frame(self, probability: float = 0.9) -> pd.DataFrame:
        """Return a row for each change and each sensor that shares it.

        `onset_low` and `onset_high` span the credible set of this probability and the onset. With a
        time index, each of the three positions has a ``*_time`` column too.
        """
        positions = ["onset", "onset_low", "onset_high"]
        sides = [f"{name}_{side}" for name in Regime._fields for side in ("before", "after")]
        rows = []
        for change in self.changes:
            credible = np.append(change.credible_set(probability), change.onset)
            when = (change.onset, credible.min(), credible.max())
            for shift in change.shifts:
                values = np.column_stack([shift.before, shift.after]).ravel()
                rows.append(
                    (*when, shift.sensor, shift.kind, shift.p_change, *values, shift.may_be_drift)
                )
        frame = pd.DataFrame(
            rows, columns=[*positions, "sensor", "kind", "p_change", *sides, "may_be_drift"]
        )
        frame = frame.astype(
            dict.fromkeys(positions, "int64")
            | dict.fromkeys(["p_change", *sides], "float64")
            | {"may_be_drift": "bool"}
        )
        if isinstance(self.data.index, pd.DatetimeIndex | pd.PeriodIndex | pd.TimedeltaIndex):
            for place, name in enumerate(positions, len(positions)):
                frame.insert(place, f"{name}_time", self.data.index[frame[name]])
        return frame

    def fitted(self) -> pd.DataFrame:
        """Return each sensor's own lines and cycle, in the shape of `data`, with its gaps."""
        return self._like_data(SegmentedSensor.fitted)

    def plot(self, sensors: Sequence[Hashable] | None = None, probability: float = 0.9) -> "Figure":
        """Draw sensors with their segments, above the onsets' posteriors.

        By default these are the eight sensors with the most evidence of change. Shading spans each
        credible set of this probability.
        """
        from tefd_bayes.changepoint.segmentation.plot import plot_segmentation

        if sensors is None:
            evidence = dict.fromkeys(self._names, 0.0)
            for shift in (shift for change in self.changes for shift in change.shifts):
                evidence[shift.sensor] += 1 + shift.log_odds
            sensors = sorted(evidence, key=lambda name: -evidence[name])[:_PLOTTED]
        sensors = [sensors] if isinstance(sensors, str) else sensors
        if unknown := [name for name in sensors if name not in self.data.columns]:
            raise InputError(f"there is no sensor named {unknown[0]!r}")
        return plot_segmentation(
            self.data, self.fitted(), self.changes, sensors, self.wandering, probability
        )


def segment(
    y: Any,
    *,
    model: Literal["regression", "fuzzy"] | None = None,
    family: str | None = None,
    period: Any = None,
    n_jobs: int = -1,
) -> Segmentation:
    """Find any number of changes of level, slope or spread, in one sensor or many.

    There is no penalty to tune: the noise's size, autocorrelation and tails are measured from the
    data. Spikes of one or two samples are no change, and units do not matter.

    Parameters
    ----------
    y : list, array, Series, DataFrame or dict of columns
        A column for each sensor, and rows in time order unless an index gives their times. NaN and
        infinite values are gaps, which keep their positions.
    model, family, period : optional
        As for `fit_changepoint`. Each sensor's family and period are found unless given.
    n_jobs : int
        Sensors to work on at once; -1 for one on each core.

    Returns
    -------
    Segmentation

    Raises
    ------
    InputError
        If `y` is not numbers, or no sensor has six valid samples.

    Examples
    --------
    >>> import numpy as np
    >>> y = np.random.default_rng(0).normal(size=300)
    >>> y[100:] += 5
    >>> y[200:] = 5 + 6 * (y[200:] - 5)
    >>> [(change.onset, change.kind) for change in segment(y).changes]
    [(100, 'level'), (200, 'spread')]
    """
    family, data = check_model(model, family), as_table(y)
    usable, timeline = usable_sensors(data), read_timeline(data, len(data))
    # A constant sensor runs no risk of a false change, so it should cost the others nothing.
    moving = max((data.max() > data.min())[usable].sum(), 1) if len(usable) > 1 else 1

    def fit(name: Hashable, readings: np.ndarray) -> SegmentedSensor:
        return SegmentedSensor(name, prepare(readings.copy(), timeline, family, period), moving)

    run = Parallel(n_jobs if len(usable) > 1 else 1, prefer="threads")
    return Segmentation(
        data, timeline, run(delayed(fit)(name, data[name].to_numpy()) for name in usable)
    )
