"""From readings to signals: standardised numbers that stay in one range while all is well.

A counter's signal is its rate, an angle's is its turn from the usual direction, and a lab value is
held until the next. What never varied has no scale, so its signal is the sign of a change.
"""

from typing import Annotated, NamedTuple

import numpy as np

from tefd_bayes._shared.jit import kernel
from tefd_bayes._shared.rows import frozen_after
from tefd_bayes.monitor.storage import PerSensor

WORKING, FROZEN, MISSING = 0, 1, 2  # an instrument's condition
MIN_VALUES = 10

_LARGEST_LEVEL = 1e6  # standard deviations; products of this stay finite in single precision
_MOST_PATIENCE = 256
_RARE = 0.02  # a share of a tag's steps
_LEAP = 10  # times a counter's usual step
_FEW_RATES = 30
_LAST, _ROWS_HELD, _ROWS_ABSENT = range(3)


class Signals(NamedTuple):
    """How each tag's readings become its signal, and when its instrument has failed.

    Attributes
    ----------
    mean, spread : ndarray
        In the tag's units; of a counter, per row. The spread of a constant is 0.
    tolerance : ndarray
        The change in a constant that does not count.
    direction : ndarray
        1 or -1 for a tag whose signal is its rate, and otherwise 0.
    period : ndarray
        A full turn of an angle, and otherwise 0.
    valid_rows : ndarray
        For how many rows a value stands in for the missing ones after it.
    patience : ndarray
        The rows for which it may hold one value before we stop using it, the same before we
        call it frozen, and the rows for which it may be absent before we call it missing.
    """

    mean: PerSensor
    spread: PerSensor
    tolerance: PerSensor
    direction: PerSensor
    period: PerSensor
    valid_rows: PerSensor
    patience: Annotated[np.ndarray, float, "sensor", 3]

    def new_memory(self) -> np.ndarray:
        """Return `encode`'s memory at the start of a run."""
        return np.repeat([[np.nan], [0.0], [0.0]], len(self.mean), axis=1)

    def levels(self, values: np.ndarray) -> np.ndarray:
        """Return the signals of one unbroken stretch."""
        rows = np.array(values, order="C")  # each other layout would be compiled for
        return encode(self, rows, np.ones(len(rows), bool), self.new_memory())[0]

    def decode(self, values: np.ndarray, levels: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """Return the readings that have the `wanted` signals, where `values` had `levels`."""
        wanted = wanted.astype(float)
        moved = values + self.spread * (wanted - levels)
        return np.where(self.direction != 0, moved, self.in_units(wanted))

    def in_units(self, levels: np.ndarray) -> np.ndarray:
        """Return signals in their tags' own units; of a counter, per row."""
        readings = self.mean + self.spread * levels
        is_angle = self.period > 0
        readings[..., is_angle] %= self.period[is_angle]
        return readings


def fit_signals(stretches: list[np.ndarray]) -> Signals:
    """Describe the columns of unbroken stretches of normal rows."""
    columns = np.vstack(stretches).T
    facts = np.array([_describe(np.ascontiguousarray(column)) for column in columns])
    return Signals._make([*facts[:, :-3].T.copy(), facts[:, -3:].copy()])


def _describe(column: np.ndarray) -> list[float]:
    rows = np.flatnonzero(np.isfinite(column))
    values, longest_gap = column[rows], np.diff(np.r_[-1, rows, len(column)]).max() - 1
    missing_after = max(3 * longest_gap, 30) if 3 * longest_gap <= _MOST_PATIENCE else np.inf
    is_sampled = len(rows) > 1 and np.median(np.diff(rows)) > 1
    valid_rows = 3 * np.quantile(np.diff(rows), 0.9) if is_sampled else 0
    steps = np.diff(values)
    habits = [valid_rows, *_holds_allowed(steps), missing_after]
    direction = _counting_direction(steps)
    period = 0.0 if direction else _full_turn(values, steps)
    if direction:
        values = (steps / np.diff(rows))[steps * direction >= 0]
    elif period:
        turns = values / period
        usual = np.angle(np.exp(2j * np.pi * turns).sum()) / (2 * np.pi)
        values = period * (turns - np.round(turns - usual))
    unit = np.abs(values).max(initial=0) or 1  # squares of very large or small units overflow
    mean, spread = (values / unit).mean() * unit if len(values) else 0.0, 0.0
    tolerance = 1e-14 * abs(mean)
    if not steps.any() and mean % 1:
        # A set point or a stale reading, unlike a switch: its move is news, its new value is not.
        direction, mean = 1.0, 0.0
    elif direction and len(np.unique((values / unit).round(4))) < _FEW_RATES:
        # A clock, or a line that a historian drew between a few points: its rate is all rounding.
        tolerance = _LEAP * unit
    elif np.abs(values - mean).max(initial=0) > tolerance:
        spread = (values / unit).std() * unit
    return [mean, spread, tolerance, direction, period, *habits]


def _counting_direction(steps: np.ndarray) -> float:
    """Return the way in which a tag counts, if it moves one way only but for its resets."""
    direction = np.sign(np.sign(steps).sum())
    forward, back = steps[steps * direction > 0], steps[steps * direction < 0]
    if len(forward) < MIN_VALUES or len(back) > _RARE * len(forward):
        return 0.0
    return direction if (back / forward.mean() < -_LEAP).all() else 0.0


def _full_turn(values: np.ndarray, steps: np.ndarray) -> float:
    """Return a tag's range if it is a circle: leaps from end to end are then ordinary steps."""
    if len(values) < MIN_VALUES:
        return 0.0
    span, sizes = np.ptp(values), np.abs(steps)
    is_leap, is_high = sizes > span / 2, values > values.min() + span / 2
    if not 0 < is_leap.mean() < 0.25:
        return 0.0
    ordinary, across = np.median(sizes[~is_leap]), np.median(span - sizes[is_leap])
    fewest = min(len(np.unique(values[side])) for side in (is_high, ~is_high))
    return span if across < 2.5 * ordinary < span / 10 and fewest >= MIN_VALUES else 0.0


def _holds_allowed(steps: np.ndarray) -> tuple[float, float]:
    holds = np.diff(np.flatnonzero(np.r_[True, steps != 0, True]))
    frozen = frozen_after(holds.max(), len(steps) + 1)
    return 1 if len(holds) > (1 - _RARE) * len(steps) else frozen - 1, frozen


@kernel
def encode(
    signals: Signals, values: np.ndarray, running: np.ndarray, memory: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the next rows' signals, the same less values held too long, and their conditions."""
    levels, trusted = np.empty(values.shape, np.float32), np.empty(values.shape)
    condition = np.zeros(values.shape, np.int8)
    for row in range(len(values)):
        for j in range(values.shape[1]):
            value, last, elapsed = values[row, j], memory[_LAST, j], memory[_ROWS_ABSENT, j] + 1
            if not running[row]:
                memory[_LAST, j], memory[_ROWS_ABSENT, j] = np.nan, 0
                levels[row, j] = trusted[row, j] = np.nan
                continue
            was_steady = memory[_ROWS_HELD, j] >= MIN_VALUES
            if np.isfinite(value):
                memory[_ROWS_HELD, j] = memory[_ROWS_HELD, j] + 1 if value == last else 1
                memory[_LAST, j], memory[_ROWS_ABSENT, j] = value, 0
            else:
                memory[_ROWS_ABSENT, j] = elapsed
                is_valid = elapsed <= signals.valid_rows[j] and not signals.direction[j]
                value = last if is_valid else np.nan
            if signals.direction[j]:
                value = (value - last) / elapsed
                if not signals.mean[j]:
                    value *= was_steady
                elif value / signals.mean[j] < -_LEAP:  # it was reset
                    value = np.nan
            level = value - signals.mean[j]
            if signals.period[j]:
                level -= signals.period[j] * np.rint(level / signals.period[j])
            if signals.spread[j]:
                level /= signals.spread[j]
            elif level == level:
                level = np.sign(level) * (abs(level) > signals.tolerance[j])
            if abs(level) > _LARGEST_LEVEL:
                level = np.sign(level) * _LARGEST_LEVEL
            levels[row, j] = level
            trusted[row, j] = level if memory[_ROWS_HELD, j] <= signals.patience[j, 0] else np.nan
            if memory[_ROWS_ABSENT, j] >= signals.patience[j, 2]:
                condition[row, j] = MISSING
            elif memory[_ROWS_HELD, j] >= signals.patience[j, 1]:
                condition[row, j] = FROZEN
    return levels, trusted, condition
