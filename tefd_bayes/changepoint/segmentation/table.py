"""`segment`, and what it returns."""

from collections.abc import Hashable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from tefd_bayes._shared.checks import as_floats
from tefd_bayes._shared.errors import InputError
from tefd_bayes.changepoint.cleaning import MIN_SAMPLES
from tefd_bayes.changepoint.segmentation.changes import Change, Regime, combine, describe, regime
from tefd_bayes.changepoint.segmentation.sensor import SensorFit, fit_sensor

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Segmentation:
    """The changes that `segment` found.

    Attributes
    ----------
    data : DataFrame
        The readings, a column for each sensor.
    wandering : list
        Sensors that drift too freely to have a steady noise. Their changes are the turns that
        dominate their plot; see `Shift.may_be_drift`.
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

    def __init__(self, data: pd.DataFrame, fits: dict[Hashable, SensorFit]) -> None:
        self.data = data
        self.wandering = [name for name, fit in fits.items() if fit.wanders]
        self.skipped = [name for name in data.columns if name not in fits]
        self._fits = fits

    def __repr__(self) -> str:
        count = len(self.onsets)
        found = f"{count:,} change{'s' * (count > 1)}, at " if count else "no change"
        listed = ", ".join(map(str, self.onsets[:8])) + ", ..." * (count > 8)
        return f"<Segmentation of {len(self.data):,} rows: {found}{listed}>"

    @cached_property
    def changes(self) -> list[Change]:
        """The changes in time order, each with its posterior, kind and sensors."""
        changes = [change for name, fit in self._fits.items() for change in describe(fit, name)]
        return combine(changes) if len(self._fits) > 1 else changes

    @cached_property
    def onsets(self) -> np.ndarray:
        """The position of the first row of each new regime."""
        if len(self._fits) == 1:
            (fit,) = self._fits.values()
            return fit.onsets
        return np.array([change.onset for change in self.changes], dtype=np.int64)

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
        """Return each sensor's own segments as lines, in the shape of `data`, with its gaps."""
        lines = np.full(self.data.shape, np.nan)
        for name, fit in self._fits.items():
            column = lines[:, self.data.columns.get_loc(name)]
            for start, stop in pairwise(fit.bounds.tolist()):
                times = fit.times[start:stop]
                level, slope, _ = regime(fit, start, stop, times[0])
                column[times.astype(np.int64)] = level + slope * (times - times[0])
        return pd.DataFrame(lines, self.data.index, self.data.columns)

    def plot(self, sensors: Sequence[Hashable] | None = None, probability: float = 0.9) -> "Figure":
        """Draw sensors with their segments, above the onsets' posteriors.

        By default these are the eight sensors with the most evidence of change. Shading spans each
        credible set of this probability.
        """
        from tefd_bayes.changepoint.segmentation.plot import plot_segmentation

        return plot_segmentation(self, sensors, probability)


def segment(y: Any, *, n_jobs: int = -1) -> Segmentation:
    """Find any number of changes of level, slope or spread, in one sensor or many.

    There is no penalty to tune: the noise's size, autocorrelation and tails are measured from the
    data. Spikes of one or two samples are no change, and units do not matter.

    Parameters
    ----------
    y : list, array, Series, DataFrame or dict of columns
        Rows in time order, and a column for each sensor. NaN and infinite values are gaps, which
        keep their positions.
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
    data = _as_table(y)
    readings = data.to_numpy()
    valid = np.isfinite(readings).sum(axis=0)
    usable = np.flatnonzero(valid >= MIN_SAMPLES)
    if not usable.size:
        raise InputError(
            f"the series is too short: it has {valid.max(initial=0)} valid samples, "
            f"and at least {MIN_SAMPLES} are needed"
        )
    # A constant sensor runs no risk of a false change, so it should cost the others nothing.
    moving = (data.max() > data.min()).to_numpy()[usable].sum() if usable.size > 1 else 1
    fits = Parallel(n_jobs if usable.size > 1 else 1, prefer="threads")(
        delayed(fit_sensor)(readings[:, j].copy(), max(moving, 1)) for j in usable
    )
    return Segmentation(data, dict(zip(data.columns[usable].tolist(), fits, strict=True)))


def _as_table(y: Any) -> pd.DataFrame:
    if isinstance(y, dict | pd.Series):
        try:
            y = pd.DataFrame(y)
        except ValueError as error:
            raise InputError(f"the columns do not make a table: {error}") from error
    readings = as_floats(y, "the data")
    if readings.ndim not in (1, 2):
        raise InputError(f"expected a series or a table, not an array of shape {readings.shape}")
    if not isinstance(y, pd.DataFrame):
        return pd.DataFrame(readings, copy=False)
    if y.columns.has_duplicates:
        raise InputError(f"two sensors are named {y.columns[y.columns.duplicated()][0]!r}")
    return pd.DataFrame(readings, y.index, y.columns, copy=False)
