"""Readings, each with its own time, to rows."""

import numpy as np

from tefd_bayes._shared.rows import NO_TIME
from tefd_bayes.io import limits
from tefd_bayes.io.info import counted
from tefd_bayes.io.numbers import NOT_LOGGED
from tefd_bayes.io.options import duration, option
from tefd_bayes.io.ordering import clock_changes, is_newest_first, note_repeated_hour
from tefd_bayes.io.parser import Parser
from tefd_bayes.io.times import DAY, HOUR, SECOND, spell_duration

HELD_STEPS = 5  # an unevenly logged tag is held for this many of its median steps
HELD_ROWS = 60  # and no tag for more rows than this
_ROUND_STEPS = np.array(
    [n * unit for unit in (1, 1000) for n in (1, 2, 5, 10, 20, 50, 100, 200, 500)]
    + [n * unit for unit in (SECOND, 60 * SECOND) for n in (1, 2, 3, 5, 10, 15, 20, 30)]
    + [n * HOUR for n in (1, 2, 3, 4, 6, 8, 12)]
    + [DAY, 7 * DAY]
)


def align(readings: np.ndarray, parser: Parser) -> tuple[np.ndarray, np.ndarray, int, bool]:
    """Give each row every tag's latest reading, unless that is too old. No row looks ahead.

    Returns the rows' records, each that of the last reading that it draws on; their values; the
    usual step between them; and whether their times are a grid's and not the readings' own.
    """
    options, notes, read = parser.options, parser.notes, readings["value"]
    order = np.argsort(readings["tag"], kind="stable").astype(np.int32)
    later = np.arange(1, len(parser.tags), dtype=np.int16)
    places = np.split(order, np.searchsorted(np.sort(readings["tag"], kind="stable"), later))
    tags = [readings["time"][own] for own in places]
    if is_newest_first(np.concatenate([np.sign(np.diff(tag)).astype(np.int8) for tag in tags])):
        tags, places = [tag[::-1] for tag in tags], [own[::-1] for own in places]
    repeated_hours = [] if parser.times.zone else _unfold(tags, places, read)
    for number, (tag, own) in enumerate(zip(tags, places, strict=True)):
        if (np.diff(tag) <= 0).any():  # of the readings at one time, the last stands
            tags[number], lasts, same = np.unique(tag[::-1], True, True)
            places[number] = own[::-1][lasts]
            if (read[places[number][same]].view(np.int64) != read[own[::-1]].view(np.int64)).any():
                notes.add("where a tag has several values for one time, the last is kept")
    shared, step = _row_times(tags, duration(options.interval))
    max_gap, on_grid = duration(options.max_gap), shared is None
    holds = [max_gap or _hold(tag, step) for tag in tags]
    times = _grid(tags, holds, step) if shared is None else shared
    limits.check_size(len(times), len(tags))

    values = np.full((len(tags), len(times)), parser.reasons.mark(NOT_LOGGED))
    last, held = np.zeros(len(times), int), False
    for tag, own, hold, out in zip(tags, places, holds, values, strict=True):
        if len(tag):
            latest = np.searchsorted(tag, times, side="right") - 1
            age = times - tag[latest]
            fresh = (latest >= 0) & (age <= hold)
            out[fresh] = read[drawn := own[latest[fresh]]]
            last[fresh] = np.maximum(last[fresh], drawn)
            held = held or bool(age[fresh].any())
    if held or on_grid:
        longest = f"up to {spell_duration(max_gap)}" if max_gap else "until the next one is overdue"
        notes.add(
            f"aligned on a row every {spell_duration(step)}, each reading held {longest}; "
            f"see {option('interval')} and {option('max_gap')}"
        )
    records = readings[last]
    for hour in repeated_hours:
        note_repeated_hour(hour, notes)
        times = times - HOUR * (times >= hour + HOUR)
    records["time"] = times
    return records, values, step, on_grid


def _unfold(tags: list[np.ndarray], places: list[np.ndarray], values: np.ndarray) -> list[int]:
    """Add an hour to all times after each clock change; return where each repeated hour starts."""
    changes = [{tag[at] // HOUR * HOUR: at for at in clock_changes(tag)} for tag in tags]
    hours = set()
    for tag, own, steps_back in zip(tags, places, changes, strict=True):
        for hour, at in steps_back.items():
            before = values[own[np.searchsorted(tag[:at], tag[at]) : at]]
            again = values[own[at : at + len(before)]]
            # The same values again are an overlap between exports.
            if not len(before) or not np.array_equal(before[: len(again)], again, equal_nan=True):
                hours.add(hour)
    for tag, back in zip(tags, changes, strict=True):
        later = [np.arange(len(tag)) >= back[h] if h in back else tag >= h + HOUR for h in hours]
        tag += HOUR * sum(later)
    return sorted(hours)


def _row_times(tags: list[np.ndarray], interval: int) -> tuple[np.ndarray | None, int]:
    """Return the times that the tags share, or None where they need a grid; and the usual step."""
    if interval:
        return None, interval
    own_steps = [np.median(np.diff(tag)) for tag in tags if len(tag) > 1]
    most = sum(map(len, tags)) / (0.75 * len(tags))  # if logged together
    times = max(tags, key=len)
    for tag in tags:
        if not np.array_equal(tag, times):
            times = np.sort(np.r_[times, tag], kind="stable")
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


def _grid(tags: list[np.ndarray], holds: list[int], step: int) -> np.ndarray:
    """Return the multiples of `step` at which some tag has a reading that counts."""
    firsts, lasts = [], []
    for tag, hold in zip(tags, holds, strict=True):  # the unbroken spans of each tag
        starts, ends = -(-tag // step), (tag + hold) // step + 1
        firsts.append(starts[starts > np.r_[NO_TIME, ends[:-1]][: len(starts)]])
        lasts.append(ends[np.r_[starts[1:] > ends[:-1], True][: len(ends)]])
    starts, ends = np.concatenate(firsts), np.concatenate(lasts)
    last = max(-(-tag[-1] // step) for tag in tags if len(tag))
    order = np.argsort(starts, kind="stable")
    starts, ends = starts[order], np.maximum.accumulate(ends[order])
    lengths = np.maximum(np.minimum(ends, np.append(starts[1:], last + 1)) - starts, 0)
    total = int(lengths.sum())
    advice = f"{counted(total, 'row')} after alignment; give a longer {option('interval')}"
    limits.check_size(total, len(tags), advice=advice)
    return (np.repeat(starts - (np.cumsum(lengths) - lengths), lengths) + np.arange(total)) * step
