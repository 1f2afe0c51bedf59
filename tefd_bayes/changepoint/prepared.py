"""A series as the models see it: its family chosen, and its cycle taken out."""

from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np

from tefd_bayes._shared.checks import check_choice, check_number
from tefd_bayes._shared.errors import InputError
from tefd_bayes.changepoint.cleaning import clean
from tefd_bayes.changepoint.evidence.conjugate import membership_samples, rate_samples
from tefd_bayes.changepoint.families import (
    BETA,
    DECISIVE,
    FAMILIES,
    can_give,
    discrete_family,
    has_heavy_tails,
    lognormal_origin,
    skew_direction,
    winsorise,
)
from tefd_bayes.changepoint.inputs import MIN_SAMPLES, Timeline
from tefd_bayes.changepoint.noise import grid_step
from tefd_bayes.changepoint.partition.fit import Partition, fit_conjugate, fit_lines
from tefd_bayes.changepoint.seasons import find_season

LONG_ENOUGH = 48  # samples; fewer cannot show skew, a cycle or several changes


class Regime(NamedTuple):
    """A sensor on one side of a change, in its own units and without its cycle.

    Attributes
    ----------
    level : float
        The value of the regime's line at the onset. For skewed noise it is the median.
    slope : float
        Per row, or per usual interval of a time index; zero where the regime is best taken as flat.
    spread : float
        The standard deviation about the line.
    """

    level: Any
    slope: Any
    spread: Any


def flat_regime(values: np.ndarray) -> Regime:
    """Return the mean and standard deviation of values of any size."""
    size = np.abs(values).max() or 1.0
    return Regime(float(size * (values / size).mean()), 0.0, float(size * (values / size).std()))


@dataclass(frozen=True, eq=False)
class Prepared:
    """One series in time order.

    Attributes
    ----------
    readings, times : ndarray
        The samples as given, with their gaps, and their times in usual intervals.
    family : str
        One of `FAMILIES`; "beta" is the fuzzy model's.
    origin, unit : float
        A reading is ``origin + unit * value``, or ``origin + unit * exp(value)`` if lognormal.
    period : float or None
    season : ndarray or None
        The cycle's part of each value.
    may_be_student : bool
        Whether a fit is to look for heavy tails, which only its residuals can show.
    """

    readings: np.ndarray
    times: np.ndarray
    family: str
    origin: float = 0.0
    unit: float = 1.0
    period: float | None = None
    season: np.ndarray | None = None
    may_be_student: bool = False

    @property
    def is_conjugate(self) -> bool:
        """Whether the regimes are counts, events or memberships, and so have no slope."""
        return self.family in ("poisson", "bernoulli", "beta")

    @cached_property
    def rows(self) -> np.ndarray:
        """The positions of the valid samples."""
        return np.flatnonzero(np.isfinite(self.readings))

    @cached_property
    def fresh(self) -> Any:
        """An index of the valid samples, with a held value counted once."""
        repeats = np.count_nonzero(self.readings[1:] == self.readings[:-1])
        if self.family != "poisson" and 3 * repeats > self.readings.size:
            return clean(self.readings, self.times).rows
        return slice(None) if np.isfinite(self.readings).all() else self.rows

    def held(self, fresh_values: np.ndarray) -> np.ndarray:
        """Give each row the value of the last fresh sample."""
        if isinstance(self.fresh, slice):
            return fresh_values
        return fresh_values[self.fresh.searchsorted(np.arange(self.times.size), "right") - 1]

    @cached_property
    def values(self) -> np.ndarray:
        """The readings on the model's scale. Counts keep their cycle, which is their exposure."""
        values = self.readings
        if self.family in ("lognormal", "bernoulli"):
            values = np.where(np.isfinite(values), values, np.nan)
            with np.errstate(over="ignore"):
                values = (values - self.origin) * np.sign(self.unit)
            values = np.log(values) if self.family == "lognormal" else np.sign(values)
        return values if self.season is None or self.family == "poisson" else values - self.season

    @cached_property
    def bounded(self) -> np.ndarray:
        """The values, with the wild ones of a Student t pulled in."""
        if self.family != "student":
            return self.values
        bounded = self.held(winsorise(self.values[self.fresh]))
        return np.where(np.isfinite(self.readings), bounded, np.nan)

    @cached_property
    def exposure(self) -> np.ndarray:
        """What the cycle multiplies the rate of each valid count by."""
        if self.season is None or self.family != "poisson":
            return np.ones(self.rows.size)
        return np.maximum(1 + self.season[self.rows] / self.values[self.rows].mean(), 0.05)

    def to_readings(self, values: Any) -> Any:
        """Return values in the sensor's units."""
        with np.errstate(over="ignore"):
            return self.origin + self.unit * (
                np.exp(np.minimum(values, 300)) if self.family == "lognormal" else values
            )

    def regime(self, level: Any, slope: Any, spread: Any) -> Regime:
        """Return a regime in the sensor's units."""
        reading = self.to_readings(level)
        gain = reading - self.origin if self.family == "lognormal" else self.unit
        return Regime(reading, gain * slope, abs(gain) * spread)

    def samples(self) -> tuple[int, np.ndarray, np.ndarray, np.ndarray]:
        """Return a conjugate model's family, the rows that it sees, and their x and y."""
        family = FAMILIES.index(self.family)
        if family == BETA:
            return family, *membership_samples(self.values, self.times)
        if self.season is not None:  # a cycle's peak is no spike
            return family, self.rows, self.exposure, self.values[self.rows]
        return family, *rate_samples(family, self.values, self.times)

    def partition(self, sensor_count: int = 1) -> Partition:
        """Return the best partition into regimes."""
        if self.is_conjugate:
            return fit_conjugate(*self.samples(), sensor_count)
        # A coarse instrument's flicker looks wild too, and the search must see it to allow for it.
        is_wild = self.family == "student" and not grid_step(self.values[self.rows])
        return fit_lines(self.bounded if is_wild else self.values, self.times, sensor_count)

    def only(self, start: int, stop: int) -> Self:
        """Return the series with every row outside start..stop-1 left out."""
        readings = np.full(self.readings.size, np.nan)
        readings[start:stop] = self.readings[start:stop]
        return replace(self, readings=readings)


def check_model(model: str | None, family: str | None) -> str | None:
    """Refuse a model or family that there is not; return the family that the two name."""
    check_choice("model", model, "regression", "fuzzy", None)
    check_choice("family", family, *FAMILIES[:BETA], None)
    if model == "fuzzy" and family is not None:
        raise InputError("model='fuzzy' takes no family: its memberships are Beta")
    return "beta" if model == "fuzzy" else family


def prepare(series: np.ndarray, timeline: Timeline, family: str | None, period: Any) -> Prepared:
    """Put a series in time order, and find whichever of its family and period is None."""
    readings, period = np.ascontiguousarray(series[timeline.order]), _in_intervals(period, timeline)
    plain = _with_family(readings, timeline.times, family)
    if plain.family == "bernoulli":
        if period:
            raise InputError("a series of two values takes no period; use family='normal'")
        return plain
    if family is not None or plain.family != "normal":
        return _with_season(plain, period)
    if skewed := _skewed(plain):
        skewed = _with_season(skewed, period)
        if not (period := skewed.period):
            return skewed
    plain = _with_season(plain, period)
    if plain.period and (multiplicative := _multiplicative(plain)):
        return multiplicative
    values = plain.values[plain.fresh]
    if skewed and skew_direction(values):  # or else the skew was the cycle's own
        return skewed
    # Taking out a cycle of uneven pulses leaves wild values that the readings do not have.
    heavy = len(values) >= LONG_ENOUGH and all(
        map(has_heavy_tails, (values, readings[plain.fresh]))
    )
    return replace(plain, family="student") if heavy else plain


def _with_family(readings: np.ndarray, times: np.ndarray, given: str | None) -> Prepared:
    """Check a family against the readings, or choose between counts, events and the rest."""
    family = given or FAMILIES[discrete_family(readings)]
    if family in ("normal", "student", "beta"):
        return Prepared(readings, times, family, may_be_student=given in (None, "student"))
    valid = readings[np.isfinite(readings)]
    if family == "lognormal":
        origin = 0.0 if can_give(family, valid).all() else lognormal_origin(valid)[0]
        return Prepared(readings, times, family, origin)
    if family == "poisson":
        if not can_give(family, valid).all():
            raise InputError("family='poisson' needs counts: whole numbers that are not negative")
        return Prepared(readings, times, family)
    low, high = (0, 1) if can_give(family, valid).all() else (valid.min(), valid.max())
    if not np.isin(valid, (low, high)).all():
        raise InputError("family='bernoulli' needs a series of two values, such as 0 and 1")
    return Prepared(readings, times, family, low, min(float(high) - float(low), 1e308) or 1.0)


def _skewed(series: Prepared) -> Prepared | None:
    """Return the series as lognormal, if its noise is skewed and logarithms mend that."""
    values = series.readings[series.fresh]
    with np.errstate(all="ignore"):  # readings near the largest float show no skew
        if len(values) < LONG_ENOUGH or not (sign := skew_direction(values)):
            return None
        origin, gains = lognormal_origin(sign * values)
    if not (gains and origin < (sign * values).min()):
        return None
    logged = Prepared(series.readings, series.times, "lognormal", sign * origin, sign)
    return None if has_heavy_tails(logged.values[series.fresh]) else logged


def _multiplicative(series: Prepared) -> Prepared | None:
    """Return the series as lognormal, if its cycle and noise grow with its level."""
    readings = series.readings[series.fresh]
    if not 0 < 1.5 * readings.min() < readings.max():
        return None
    logged = _with_season(Prepared(series.readings, series.times, "lognormal"), series.period)
    plain, relative = (np.abs(np.diff(s.values[s.fresh])).mean() for s in (series, logged))
    gain = readings.size * (np.log(plain / relative) - np.log(readings).mean())
    return logged if gain > 2 * DECISIVE else None


def _with_season(series: Prepared, period: float | None) -> Prepared:
    fresh = series.fresh
    values, times = series.values[fresh], series.times[fresh]
    if period == 0 or len(values) < (MIN_SAMPLES if period else LONG_ENOUGH):
        return series
    interval = 1.0 if isinstance(fresh, slice) else max(float(np.median(np.diff(fresh))), 1.0)
    found = find_season(
        values, times / interval if interval > 1 else times, period and period / interval
    )
    if found is None:
        return series
    season = series.held(found.values)
    return replace(series, period=period or float(found.period * interval), season=season)


def _in_intervals(period: Any, timeline: Timeline) -> float | None:
    """Return a period as a number of usual intervals; 0 is none, and None is unknown."""
    if period is None or (isinstance(period, Real) and period == 0):
        return None if period is None else 0
    if not isinstance(period, Real) or isinstance(period, np.timedelta64):
        import pandas as pd

        if timeline.interval is None:
            raise InputError(f"period={period!r} needs an index of times; or give a number of rows")
        try:
            period = pd.Timedelta(period).total_seconds() / timeline.interval
        except (TypeError, ValueError) as error:
            raise InputError(f"period must be rows or a duration such as '24h': {error}") from error
    check_number("period, in rows,", period, 2, max((timeline.times[-1] + 1) / 2, 2), 0, None)
    return float(period)
