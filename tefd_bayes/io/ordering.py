"""Putting rows in time order, without mixing up the hour that the clock repeats."""

import numpy as np
import pandas as pd

from tefd_bayes._shared.errors import InputError
from tefd_bayes.io.info import Notes, counted
from tefd_bayes.io.options import option
from tefd_bayes.io.parser import Parser
from tefd_bayes.io.store import Store
from tefd_bayes.io.times import HOUR, Times, spell_time

_CLOCK_CHANGE_MONTHS, _CLOCK_CHANGE_HOURS = (3, 4, 9, 10, 11), (23, 0, 1, 2, 3)


def is_newest_first(steps: np.ndarray) -> bool:
    """Tell whether most steps in time go back."""
    return bool(np.count_nonzero(steps < 0) > 2 * np.count_nonzero(steps > 0))


def clock_changes(times: np.ndarray) -> list[int]:
    """Return the positions at which a clock was put back by an hour.

    Time steps back within one hour of the clock, and either carries on evenly once an hour is
    added, or does so on a weekend night in a month when some country ends summer time.
    """
    steps = np.diff(times)
    back = np.flatnonzero(steps <= 0) + 1
    if not len(back) or len(back) == len(steps):
        return []
    usual = np.median(steps[steps > 0])
    if usual < HOUR:
        back = back[steps[back - 1] < 0]
    if usual > HOUR or len(back) > 10 + len(times) // 50:  # or rows in no order at all
        return []
    changes = []
    for place in back.tolist():
        step, when = steps[place - 1], pd.Timestamp(int(times[place]), unit="us")
        even = 0 < step + HOUR <= 1.5 * usual and steps[max(place - 2, 0)] <= 1.5 * usual
        night = when.month in _CLOCK_CHANGE_MONTHS and when.hour in _CLOCK_CHANGE_HOURS
        within_hour = times[place - 1] <= (times[place] // HOUR + 1) * HOUR
        if (even and (within_hour or night)) or (within_hour and night and when.dayofweek >= 5):
            changes.append(place)
    return changes


def time_index(times: np.ndarray, reader: Times) -> pd.DatetimeIndex:
    """Return the index for some ordered times, in their zone."""
    index, zone = pd.DatetimeIndex(times.astype("datetime64[us]"), name="time"), reader.plant_zone
    if reader.zone or not zone:
        return index.tz_localize("UTC").tz_convert(reader.zone) if reader.zone else index
    first_pass = np.ones(len(times), bool)
    for place in clock_changes(times):
        first_pass[place:] &= times[place:] >= times[place] + HOUR
    local = index.tz_localize(zone, first_pass, "NaT" if reader.strict else "shift_forward")
    if local.hasnans:
        raise InputError(
            f"there is no {index[local.isna()][0]} in {zone}, where the clock skips that hour; "
            f"leave out {option('timezone')} if the file ignores summer time"
        )
    return local


def note_repeated_hour(time: int, notes: Notes) -> None:
    """Say that the clock was put back."""
    notes.add(
        f"the hour from {spell_time(time)} is repeated, as at a clock change: rows stay in "
        f"file order; {option('timezone')} tells the two apart"
    )


def order_rows(rows: np.ndarray, store: Store, parser: Parser) -> np.ndarray:
    """Return those of some rows that are to be kept, in time order."""
    times, notes, local = store.records["time"], parser.notes, parser.times.zone is None
    steps = np.diff(times[rows])
    if (steps > 0).all() or not parser.columns.clocks:
        return rows
    if is_newest_first(steps):
        notes.add(f"newest first, so reversed; {option('time_column', 'none')} keeps file order")
        rows = rows[::-1]
    copies = _copies(rows, store, local)
    if copies.any():
        notes.add(f"left out {counted(int(copies.sum()), 'row')} that the file holds twice")
        rows = rows[~copies]

    elapsed = times[rows]
    for place in clock_changes(elapsed) if local else []:
        note_repeated_hour(times[rows[place]], notes)
        elapsed[place:] += HOUR
    steps = np.diff(elapsed)
    back = np.flatnonzero(steps < 0)
    if len(back):
        order = np.argsort(elapsed, kind="stable")
        interleaves = ((np.diff(elapsed[order]) == 0) & (np.diff(order) > 1)).any()
        if len(back) > 1 + len(rows) // 10 or not interleaves:
            notes.add(f"sorted by time; {option('time_column', 'none')} keeps file order")
            return rows[order]
        notes.add(
            f"time goes back to {spell_time(times[rows[back[0] + 1]])} with other values: rows "
            f"stay in file order; if these are separate runs, see {option('run_column')}"
        )
    elif (steps == 0).any():
        notes.add("some rows share a timestamp: all are kept, in file order")
    return rows


def _copies(rows: np.ndarray, store: Store, local: bool) -> np.ndarray:
    """Mark the rows that repeat an earlier one in time and values, as overlapping exports do."""
    times = store.records["time"][rows]
    copies = pd.Index(times).duplicated(keep=False)
    pairs = pd.DataFrame({"time": times[copies], "values": store.fingerprint(rows[copies])})
    copies[copies] = pairs.duplicated()
    # Two rows can be alike by chance where timestamps lack their seconds, or an hour repeats.
    ties = np.concatenate([[False], np.diff(times) == 0])
    if np.count_nonzero(ties & ~copies) > len(times) // 10:
        copies &= times < np.maximum.accumulate(times)
    for place in clock_changes(times) if local else []:
        again = place + np.flatnonzero(times[place:] <= times[place - 1])
        if not copies[again].all():
            copies[again] = False
    return copies
