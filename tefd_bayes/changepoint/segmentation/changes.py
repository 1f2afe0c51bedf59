"""What each change is: its posterior, its kind, and the sensors that share it."""

import bisect
import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from tefd_bayes._shared.credible import credible_set
from tefd_bayes.changepoint.inputs import Timeline
from tefd_bayes.changepoint.models.regimes import MIN_LENGTH, Line, Moments, cost, fit_line, moments
from tefd_bayes.changepoint.models.switchpoint import level_or_spread
from tefd_bayes.changepoint.partition.search import onset_costs
from tefd_bayes.changepoint.partition.sensor import Partition
from tefd_bayes.changepoint.prepared import Prepared, Regime, flat_regime

Kind = Literal["level", "slope", "spread"]


@dataclass(frozen=True)
class Shift:
    """What one sensor did at a change.

    Attributes
    ----------
    sensor : hashable
        The column's name, or its number in an array.
    onset : int
        The onset in this sensor alone.
    kind : {"level", "slope", "spread"}
        What changed most.
    before, after : Regime
    log_odds : float
        Of this change against none between its neighbours.
    may_be_drift : bool
        Whether this is a turn in a sensor that wanders, of a sort that a random walk has too.
        The odds do not allow for that.
    """

    sensor: Hashable
    onset: int
    kind: Kind
    before: Regime
    after: Regime
    log_odds: float
    may_be_drift: bool

    @property
    def p_change(self) -> float:
        """The probability of this change, given its neighbours."""
        return (1 + math.tanh(self.log_odds / 2)) / 2


@dataclass(frozen=True, eq=False)
class Change:
    """One change, with the posterior of its onset given the changes on either side.

    Attributes
    ----------
    onset : int
        The first position of the new regime: the posterior's median, or the first reading after it.
    shifts : tuple of Shift
        The sensors that changed, strongest evidence first. `p_change`, `kind`, `before` and `after`
        are those of the first.
    positions, pmf : ndarray
        The plausible onsets, and the probability of each.

    Examples
    --------
    >>> import tefd_bayes as tb
    >>> (change,) = tb.segment([2.0] * 20 + [5.0] * 20).changes
    >>> change.onset, change.kind, change.before.level, change.after.level
    (20, 'level', 2.0, 5.0)
    >>> change.p_change, change.credible_set(0.9)
    (1.0, array([20]))
    """

    onset: int
    shifts: tuple[Shift, ...]
    positions: np.ndarray = field(repr=False)
    pmf: np.ndarray = field(repr=False)

    @property
    def p_change(self) -> float:
        """The probability of this change, given its neighbours."""
        return self.shifts[0].p_change

    @property
    def kind(self) -> Kind:
        """What changed most: "level", "slope" or "spread"."""
        return self.shifts[0].kind

    @property
    def before(self) -> Regime:
        """The level, slope and spread up to the onset."""
        return self.shifts[0].before

    @property
    def after(self) -> Regime:
        """The level, slope and spread from the onset on."""
        return self.shifts[0].after

    def credible_set(self, probability: float = 0.9) -> np.ndarray:
        """Return the fewest positions that hold the onset with this probability, in order."""
        return self.positions[credible_set(self.pmf, probability)]


def line(series: Prepared, fit: Partition, start: int, stop: int, time: float) -> Regime:
    """Describe samples start..stop-1 on the model's scale, with their level at `time`."""
    if not isinstance(fit.model, Line):
        rows = fit.rows[start:stop]
        values = (
            series.values[rows]
            if series.family == "beta"
            else fit.y[start:stop] / fit.x[start:stop]
        )
        return flat_regime(values)
    count, mean_time, mean, tt, ty, yy = moments(fit.x, fit.y, start, stop, 0.0)
    sloped = fit_line(_moments(fit, start, stop), fit.model)[1] != 0
    slope = ty / tt if sloped else 0.0
    return Regime(
        level=fit.centre + fit.scale * (mean + slope * (time - mean_time)),
        slope=fit.scale * slope,
        spread=fit.scale * math.sqrt(max(yy - slope * ty, 0.0) / (count - 1 - sloped)),
    )


def _moments(fit: Partition, start: int, stop: int) -> Moments:
    return moments(fit.x, fit.y, start, stop, fit.model.roughness)


def describe(series: Prepared, fit: Partition, sensor: Hashable) -> list[Change]:
    """Return the changes of one sensor, with rows counted in time order."""
    return [
        _describe_one(series, fit, sensor, *fit.bounds[j : j + 3].tolist())
        for j in range(len(fit.bounds) - 2)
    ]


def _describe_one(
    series: Prepared, fit: Partition, sensor: Hashable, start: int, cut: int, stop: int
) -> Change:
    model, onset = fit.model, int(fit.rows[cut])
    first, costs = onset_costs(fit.x, fit.y, start, cut, stop, model)
    weights = np.exp((costs.min() - costs) / 2)
    unbroken = cost(_moments(fit, start, stop), model)
    log_odds = (unbroken - costs.min() - model.change_penalty) / 2 + math.log(weights.sum())

    sides, time = [(start, cut), (cut, stop)], series.times[onset]
    before, after = (line(series, fit, *side, time) for side in sides)
    kind: Kind = "level"
    if isinstance(model, Line):
        # The saving splits into what a second line gives, and what a second variance adds to that.
        counts = np.array([cut - start, stop - cut])
        variances = model.floor + np.array([fit_line(_moments(fit, *s), model)[2] for s in sides])
        by_spread = model.weight * (
            counts @ np.log(counts @ variances / (stop - start) / variances)
        )
        shorter = min(time - fit.x[start], fit.x[stop - 1] + 1 - time)
        if 2 * by_spread > unbroken - costs[cut - first]:
            kind = "spread"
        elif abs(after.slope - before.slope) * shorter / 3 > abs(after.level - before.level):
            kind = "slope"
    elif series.family == "beta":
        kind = level_or_spread(before, after)
    before, after = (Regime(*map(float, series.regime(*side))) for side in (before, after))
    may_be_drift = fit.wanders and not _is_beyond_drift(fit.y[start:cut], fit.y[cut:stop])
    shift = Shift(sensor, onset, kind, before, after, float(log_odds), may_be_drift)

    # A change in a gap shows in the sample after it, so each row of the gap has that one's weight.
    seen = fit.rows[first - 1 : first + len(costs)]
    rows = np.arange(seen[0] + 1, seen[-1] + 1)
    if rows.size > weights.size:
        rows = rows[np.isin(rows, seen) | ~np.isfinite(series.readings[rows])]
        weights = weights[seen[1:].searchsorted(rows)]
    return Change(onset, (shift,), rows, weights / weights.sum())


def as_given(change: Change, timeline: Timeline) -> Change:
    """Return a change with its rows counted as the caller has them."""
    if isinstance(timeline.order, slice):
        return change
    shifts = tuple(replace(s, onset=int(timeline.positions(s.onset))) for s in change.shifts)
    order = np.argsort(positions := timeline.positions(change.positions))
    return Change(
        int(timeline.positions(change.onset)), shifts, positions[order], change.pmf[order]
    )


def _is_beyond_drift(before: np.ndarray, after: np.ndarray) -> bool:
    """Say whether a sensor does what a random walk would not: jump, or leave a long calm."""
    usual_move = max(np.median(np.abs(np.diff(side))) for side in (before, after))
    if abs(after[0] - before[-1]) > 15 * usual_move:
        return True
    return any(
        len(calm) >= 30 and np.mean((other - calm.mean()) ** 2) > 100 * calm.var()
        for calm, other in ((before, after), (after, before))
    )


def combine(changes: Iterable[Change]) -> list[Change]:
    """Join the changes of different sensors whose onsets agree, and put them in time order.

    A joint change keeps the sharpest posterior. Multiplying them would count the noise that
    sensors share as evidence many times over.
    """
    onsets: list[int] = []
    joint: dict[int, Change] = {}
    for change in sorted(changes, key=lambda change: (-round(change.pmf.max(), 3), change.onset)):
        (shift,) = change.shifts
        plausible = change.credible_set(0.99)
        first = bisect.bisect_right(onsets, min(plausible[0], change.onset) - MIN_LENGTH)
        stop = bisect.bisect_left(onsets, max(plausible[-1], change.onset) + MIN_LENGTH)
        free = [
            onset
            for onset in onsets[first:stop]
            if onset == change.onset or all(s.sensor != shift.sensor for s in joint[onset].shifts)
        ]
        if free:
            nearest = min(free, key=lambda onset: abs(onset - change.onset))
            shifts = sorted((*joint[nearest].shifts, shift), key=lambda s: -s.log_odds)
            joint[nearest] = replace(joint[nearest], shifts=tuple(shifts))
        else:
            bisect.insort(onsets, change.onset)
            joint[change.onset] = change
    return [joint[onset] for onset in onsets]
