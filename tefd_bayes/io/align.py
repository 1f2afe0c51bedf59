"""Readings, each with its own time, to rows."""

from dataclasses import dataclass

import numpy as np

from tefd_bayes._shared.rows import NO_TIME
from tefd_bayes.io import limits
from tefd_bayes.io.info import Notes, counted
from tefd_bayes.io.numbers import EMPTY, NOT_LOGGED
from tefd_bayes.io.options import option
from tefd_bayes.io.ordering import clock_changes, is_newest_first, note_repeated_hour
from tefd_bayes.io.parser import Parser
from tefd_bayes.io.times import DAY, HOUR, SECOND, duration, spell_duration

HELD_STEPS = 5  # an unevenly logged tag is held for this many of its median steps
HELD_ROWS = 60  # and no tag for more rows than this
_ROUND_STEPS = np.array(
    [n * unit for unit in (1, 1000) for n in (1, 2, 5, 10, 20, 50, 100, 200, 500)]
    + [n * unit for unit in (SECOND, 60 * SECOND) for n in (1, 2, 3, 5, 10, 15, 20, 30)]
    + [n * HOUR for n in (1, 2, 3, 4, 6, 8, 12)]
    + [DAY, 7 * DAY]
)


@dataclass
class Series:
    """One tag's readings, and the row of the file that each came from."""

    times: np.ndarray
    values: np.ndarray
    rows: np.ndarray

    def __getitem__(self, which: np.ndarray | slice) -> "Series":
        return Series(self.times[which], self.values[which], self.rows[which])


@dataclass
class Aligned:
    """A table made of readings.

    Attributes
    ----------
    times : ndarray
        As the clock showed them.
    values : ndarray of shape (tags, rows)
    rows : ndarray
        For each row, the latest row of the file that it draws on.
    step : int
        The usual time between rows.
    on_grid : bool
        Whether the times are a grid's and not the readings' own.
    """

    times: np.ndarray
    values: np.ndarray
    rows: np.ndarray
    step: int
    on_grid: bool


def series_of(
    parser: Parser, values: np.ndarray, times: np.ndarray, tags: np.ndarray
) -> list[Series]:
    """Return each tag's readings. In the wide layout, an empty cell is no reading."""
    columns, found = parser.section.columns, []
    if columns.long:
        order = np.argsort(tags, kind="stable").astype(np.int32)
        groups = np.split(order, np.searchsorted(tags[order], np.arange(len(parser.tags) + 1)))
        return [Series(times[0, rows], values[0, rows], rows) for rows in groups[1:-1]]
    for number, column in enumerate(values):
        own = times[columns.clock_of(columns.values[number]) if len(times) > 1 else 0]
        rows = np.flatnonzero((own != NO_TIME) & ~parser.reasons.has(column, EMPTY))
        found.append(Series(own[rows], column[rows], rows))
    return found


def align(tags: list[Series], parser: Parser) -> Aligned:
    """Give each row every tag's latest reading, unless that is too old. No row looks ahead."""
    options, notes = parser.options, parser.notes
    directions = [np.sign(np.diff(tag.times)).astype(np.int8) for tag in tags]
    if is_newest_first(np.concatenate(directions)):
        tags = [tag[::-1] for tag in tags]
    repeated_hours = [] if parser.times.zone else _unfold(tags, notes)
    tags = [_in_order(tag, notes) for tag in tags]
    times, step = _row_times(tags, duration(options.interval))
    max_gap = duration(options.max_gap)
    holds = [max_gap or _hold(tag.times, step) for tag in tags]
    on_grid = times is None
    if times is None:
        times = _grid(tags, holds, step)
    limits.check_size(len(times), len(tags))

    values = np.full((len(tags), len(times)), parser.reasons.mark(NOT_LOGGED))
    rows, held = np.full(len(times), -1), False
    for tag, hold, out in zip(tags, holds, values, strict=True):
        if len(tag.times):
            latest = np.searchsorted(tag.times, times, side="right") - 1
            age = times - tag.times[latest]
            fresh = (latest >= 0) & (age <= hold)
            out[fresh] = tag.values[latest[fresh]]
            rows[fresh] = np.maximum(rows[fresh], tag.rows[latest[fresh]])
            held = held or bool(age[fresh].any())
    if held or on_grid:
        longest = f"up to {spell_duration(max_gap)}" if max_gap else "until the next one is overdue"
        notes.add(
            f"aligned on a row every {spell_duration(step)}, each reading held {longest}; "
            f"see {option('interval')} and {option('max_gap')}"
        )
    for hour in repeated_hours:
        times = times - HOUR * (times >= hour + HOUR)
    return Aligned(times, values, rows, step, on_grid)


def _unfold(tags: list[Series], notes: Notes) -> list[int]:
    """Add an hour to all times after each clock change; return where each repeated hour starts."""
    changes: list[dict[int, int]] = [{} for _ in tags]
    repeated = set()
    for tag, own in zip(tags, changes, strict=True):
        for place in clock_changes(tag.times):
            hour = int(tag.times[place] // HOUR * HOUR)
            own[hour] = place
            before = tag.values[np.searchsorted(tag.times[:place], tag.times[place]) : place]
            again = tag.values[place : place + len(before)]
            # The same values again are an overlap between exports.
            if not len(before) or not np.array_equal(before[: len(again)], again, equal_nan=True):
                repeated.add(hour)
    hours = sorted(repeated)
    for tag, own in zip(tags, changes, strict=True):
        later = [
            np.arange(len(tag.times)) >= own[hour] if hour in own else tag.times >= hour + HOUR
            for hour in hours
        ]
        tag.times += HOUR * sum(later)
    for hour in hours:
        note_repeated_hour(hour, notes)
    return hours


def _in_order(tag: Series, notes: Notes) -> Series:
    """Sort a tag's readings; of those at one time, the last stands."""
    if (np.diff(tag.times) > 0).all():
        return tag
    tag = tag[np.argsort(tag.times, kind="stable")]
    superseded = np.diff(tag.times) == 0
    if (superseded & (np.diff(tag.values.view(np.int64)) != 0)).any():
        notes.add("where a tag has several values for one time, the last is kept")
    return tag[np.append(~superseded, True)]


def _row_times(tags: list[Series], interval: int | None) -> tuple[np.ndarray | None, int]:
    """Return the times that the tags share, or None where they need a grid; and the usual step."""
    if interval:
        return None, interval
    own_steps = [np.median(np.diff(tag.times)) for tag in tags if len(tag.times) > 1]
    most = sum(len(tag.times) for tag in tags) / (0.75 * len(tags))  # if logged together
    times = max((tag.times for tag in tags), key=len)
    for tag in tags:
        if not np.array_equal(tag.times, times):
            times = np.sort(np.r_[times, tag.times], kind="stable")
            times = times[np.r_[True, np.diff(times) > 0]]
            if own_steps and len(times) > most and np.median(np.diff(times)) < min(own_steps):
                break  # they are finer than any tag's own
    else:
        steps = np.diff(times)
        if not own_steps or len(times) <= most or _is_even(steps):
            return times, int(np.median(steps)) if len(steps) else 1
    typical = np.quantile(own_steps, 0.5, method="lower")
    return None, int(_ROUND_STEPS[np.argmin(np.abs(np.log(_ROUND_STEPS / typical)))])


def _is_even(steps: np.ndarray) -> bool:
    return bool(np.mean(steps == np.median(steps)) >= 0.8)


def _hold(times: np.ndarray, row_step: int) -> int:
    """Return the greatest age at which a tag's reading still counts."""
    if len(times) < 2:
        return row_step - 1
    steps = np.diff(times)
    usual = int(np.median(steps))
    on_rows = usual <= row_step and not (steps % row_step).any()
    own = usual - 1 if _is_even(steps) or on_rows else HELD_STEPS * usual
    return min(max(own, row_step - 1), HELD_ROWS * row_step)


def _grid(tags: list[Series], holds: list[int], step: int) -> np.ndarray:
    """Return the multiples of `step` at which some tag has a reading that counts."""
    firsts, lasts = [], []
    for tag, hold in zip(tags, holds, strict=True):  # the unbroken spans of each tag
        starts, ends = -(-tag.times // step), (tag.times + hold) // step + 1
        firsts.append(starts[starts > np.r_[NO_TIME, ends[:-1]][: len(starts)]])
        lasts.append(ends[np.r_[starts[1:] > ends[:-1], True][: len(ends)]])
    starts, ends = np.concatenate(firsts), np.concatenate(lasts)
    last = max(-(-tag.times[-1] // step) for tag in tags if len(tag.times))
    order = np.argsort(starts, kind="stable")
    starts, ends = starts[order], np.maximum.accumulate(ends[order])
    lengths = np.maximum(np.minimum(ends, np.append(starts[1:], last + 1)) - starts, 0)
    total = int(lengths.sum())
    advice = f"{counted(total, 'row')} after alignment; give a longer {option('interval')}"
    limits.check_size(total, len(tags), advice=advice)
    return (np.repeat(starts - (np.cumsum(lengths) - lengths), lengths) + np.arange(total)) * step
