"""A change, and the sensors that share it."""

import bisect
import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from tefd_bayes._shared.credible import credible_set
from tefd_bayes.changepoint.evidence.cost import MIN_LENGTH
from tefd_bayes.changepoint.inputs import Timeline
from tefd_bayes.changepoint.prepared import Regime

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


def as_given(change: Change, timeline: Timeline) -> Change:
    """Return a change with its rows counted as the caller has them."""
    if isinstance(timeline.order, slice):
        return change
    shifts = tuple(replace(s, onset=int(timeline.positions(s.onset))) for s in change.shifts)
    order = np.argsort(positions := timeline.positions(change.positions))
    return Change(
        int(timeline.positions(change.onset)), shifts, positions[order], change.pmf[order]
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
