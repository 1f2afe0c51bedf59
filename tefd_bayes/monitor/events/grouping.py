"""Share out the evidence among the events that are open at once.

A *channel* is one kind of evidence in one signal. An event holds the channels that rose with it,
and goes on while any of them stays above where it was before. New evidence joins the newest event
while that is still spreading. It opens its own if that has settled, or if it comes as a clear step.
"""

from typing import Annotated, NamedTuple

import numpy as np

from tefd_bayes._shared.jit import kernel
from tefd_bayes.monitor import constants
from tefd_bayes.monitor.alarm.statistics import MOTION, POSITION
from tefd_bayes.monitor.normal.residuals import MOST_SUSPECTS

N_SLOTS = 8  # for the events that can be open at once
CLOSED = -1.0  # the strength of an empty slot

_YOUNG_ROWS = 10  # in which all that rises belongs to one event
_LEAST_PATIENCE, _MOST_PATIENCE = 4, 64  # an event survives a calm about as long as it has lasted
_PEAK_MEMORY, _SETTLING_MEMORY = 256, 512  # rows
_RISE = 1.3  # times its recent peak, at which a channel has risen
_STIRRED = 0.6  # evidence that joins a spreading event, though it cannot keep one open
_AGE, _SINCE_SPREAD, _CALM_ROWS, _ACTIVE_ROWS, _LOG_TYPICAL, _STRONGEST, _LONGEST_CALM = range(7)
_PEAK, _REMNANT, _RECENT = range(3)
_LAG = 3  # rows; a step may take this long


class Rules(NamedTuple):
    """See `constants`."""

    step: float
    settled_rows: int
    recovery: float
    relapse: float


def rules() -> Rules:
    """Return the constants as the kernel takes them."""
    return Rules(constants.STEP, constants.SETTLED_ROWS, constants.RECOVERY, constants.RELAPSE)


class Slots(NamedTuple):
    """The open events, and what the channels have shown of late.

    Attributes
    ----------
    counts : ndarray
        For each event: its age or -1, the rows since it last spread, its calm and active rows,
        the mean logarithm of its strength, its strength when it last grew, and its longest calm.
    floors : ndarray
        The evidence from which a channel counts for an event; infinite if it is no part of it.
    channels : ndarray
        Each channel's recent peak, the evidence that is only the remnant of an ended event, and
        the last rows.
    """

    counts: Annotated[np.ndarray, float, N_SLOTS, 7]
    floors: Annotated[np.ndarray, np.float32, N_SLOTS, 3, "sensor"]
    channels: Annotated[np.ndarray, np.float32, _RECENT + _LAG, 3, "sensor"]

    @staticmethod
    def empty(width: int) -> "Slots":
        """Return the slots at the start of a run."""
        floors = np.full((N_SLOTS, 3, width), np.inf, np.float32)
        channels = np.zeros((_RECENT + _LAG, 3, width), np.float32)
        return Slots(np.full((N_SLOTS, 7), -1.0), floors, channels)

    def hold(self, slot: int, sensors: list[int]) -> None:
        """Keep a slot for an event that is already open, until its evidence has built up again."""
        self.counts[slot] = [0, 0, 0, _MOST_PATIENCE, 0, 0, 0]
        self.floors[slot][:, sensors] = 1


@kernel
def group(
    rules: Rules, evidence: np.ndarray, running: np.ndarray, slots: Slots
) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's score, and the strength of each slot's event: 0 while it is calm."""
    n_rows, counts = len(evidence), slots.counts
    rows = evidence.reshape(n_rows, -1)
    floors, channels = slots.floors.reshape(N_SLOTS, -1), slots.channels.reshape(-1, rows.shape[1])
    scores, strengths = np.empty(n_rows), np.empty((n_rows, N_SLOTS))
    traces = channels[:_RECENT].ravel()  # of earlier events, which must go on fading
    has_traces = _largest(traces) > 0
    for row in range(n_rows):
        now, newest = rows[row], int(np.int64(-1))  # a literal would compile `_share_out` twice
        scores[row] = _largest(now)
        for slot in range(N_SLOTS):
            strengths[row, slot] = 0.0 if counts[slot, _AGE] >= 0 else CLOSED
            if counts[slot, _AGE] >= 0 and (
                newest < 0 or counts[slot, _AGE] < counts[newest, _AGE]
            ):
                newest = slot
        if running[row] and (newest >= 0 or scores[row] >= 1 or has_traces):
            _share_out(rules, now, newest, counts, floors, channels, strengths[row])
            _move_on(rules, now, counts, floors, channels, strengths[row])
            has_traces = _largest(traces) > 0
    return scores, strengths


@kernel
def _largest(values: np.ndarray) -> np.float32:
    # Positive floats sort as their bits do, and only a maximum of integers is vectorised.
    top = np.int32(0)
    for bits in values.view(np.int32):
        top = max(top, bits)
    return np.int32(top).view(np.float32)


@kernel
def _share_out(
    rules: Rules,
    now: np.ndarray,
    newest: int,
    counts: np.ndarray,
    floors: np.ndarray,
    channels: np.ndarray,
    strengths: np.ndarray,
) -> None:
    peaks = channels[_PEAK]
    is_open = newest >= 0
    if not is_open or counts[newest, _AGE] > _YOUNG_ROWS:
        since_spread = counts[newest, _SINCE_SPREAD] if is_open else np.inf
        is_new = _is_new(rules, now, since_spread, counts, floors, channels)
        for slot in range(N_SLOTS if is_new else 0):
            if counts[slot, _AGE] < 0:
                newest, strengths[slot] = slot, 0.0
                for field in range(counts.shape[1]):
                    counts[slot, field] = 0
                break
    if newest < 0:
        return
    is_young = counts[newest, _AGE] <= _YOUNG_ROWS
    is_spreading = counts[newest, _SINCE_SPREAD] <= rules.settled_rows
    for c in range(len(now)):
        if now[c] < max(_STIRRED, channels[_REMNANT, c]):
            continue
        holder = _holder(max(now[c], 1), c, counts, floors)
        if holder < 0 and (now[c] >= 1 or is_spreading):
            holder, floors[newest, c] = newest, 1
            if now[c] >= 1:
                counts[newest, _SINCE_SPREAD] = 0
        elif is_young and holder != newest and now[c] >= max(_RISE * peaks[c], 1):
            holder, floors[newest, c] = newest, max(_RISE * peaks[c], 1)
        for slot in range(N_SLOTS if now[c] >= 1 else 0):
            if floors[slot, c] <= now[c]:  # an older event accounts for what was there before
                share = now[c] if slot == holder else floors[holder, c]
                strengths[slot] = max(strengths[slot], share * (share >= channels[_REMNANT, c]))


@kernel
def _is_new(
    rules: Rules,
    now: np.ndarray,
    since_spread: float,
    counts: np.ndarray,
    floors: np.ndarray,
    channels: np.ndarray,
) -> bool:
    """Tell whether some evidence is more than the open events account for."""
    peaks, width, n_displaced, n_stepped = channels[_PEAK], len(now) // 3, 0, 0
    for c in range(POSITION * width, (POSITION + 1) * width):
        n_displaced += channels[-1, c] >= _STIRRED and peaks[c] >= 1
        n_stepped += max(now[c], now[c + width]) > max(rules.step * peaks[c], 1)
    if n_stepped > MOST_SUSPECTS:
        return True
    # An upset that is spreading, or plant-wide, stirs any signal. Innovations echo every fault.
    is_wide = since_spread < np.inf and n_displaced > MOST_SUSPECTS
    is_unruly, top = is_wide or since_spread <= rules.settled_rows // 4, _largest(peaks)
    is_settled = since_spread > rules.settled_rows and not is_wide
    for c in range(len(now)):
        if now[c] >= max(1, channels[_REMNANT, c]):
            usual = top if is_unruly or c // width == MOTION else peaks[c]
            if now[c] > rules.step * usual or (
                is_settled and _holder(now[c], c, counts, floors) < 0
            ):
                return True
    return False


@kernel
def _holder(evidence: float, channel: int, counts: np.ndarray, floors: np.ndarray) -> int:
    """Return the newest event for which a channel's evidence counts, or -1."""
    holder = -1
    for slot in range(N_SLOTS):
        is_newer = holder < 0 or counts[slot, _AGE] < counts[holder, _AGE]
        if floors[slot, channel] <= evidence and is_newer:
            holder = slot
    return holder


@kernel
def _move_on(
    rules: Rules,
    now: np.ndarray,
    counts: np.ndarray,
    floors: np.ndarray,
    channels: np.ndarray,
    strengths: np.ndarray,
) -> None:
    """Age the events and the peaks, and close the events that have been calm for long enough."""
    is_busy = _largest(now) >= 1
    for slot in range(N_SLOTS):
        own = counts[slot]
        if own[_AGE] < 0:
            continue
        own[_AGE] += 1
        own[_SINCE_SPREAD] += 1
        if strengths[slot] > _RISE * own[_STRONGEST]:
            own[_STRONGEST], own[_SINCE_SPREAD] = strengths[slot], 0
        recovered = rules.recovery * np.exp(own[_LOG_TYPICAL])
        if strengths[slot] >= max(recovered, 1):
            for c in range(len(now) if recovered > 1 else 0):
                if floors[slot, c] <= now[c]:
                    channels[_REMNANT, c] = max(channels[_REMNANT, c], recovered)
            own[_LONGEST_CALM] = max(own[_LONGEST_CALM], own[_CALM_ROWS])
            own[_CALM_ROWS], own[_ACTIVE_ROWS] = 0, min(own[_ACTIVE_ROWS] + 1, _SETTLING_MEMORY)
            own[_LOG_TYPICAL] += (np.log(strengths[slot]) - own[_LOG_TYPICAL]) / own[_ACTIVE_ROWS]
        else:
            # A fault that has come back before is not believed to be gone so soon.
            own[_CALM_ROWS] += 1
            strengths[slot] = own[_CALM_ROWS] <= rules.relapse * own[_LONGEST_CALM]
        if own[_CALM_ROWS] >= min(_LEAST_PATIENCE + own[_ACTIVE_ROWS], _MOST_PATIENCE):
            own[_AGE], strengths[slot] = -1, CLOSED
            for c in range(len(now)):
                floors[slot, c] = np.inf
        is_busy |= own[_AGE] >= 0
    keep = np.float32(is_busy)
    for c in range(len(now)):
        faded = channels[_PEAK, c] * np.float32(1 - 1 / _PEAK_MEMORY)
        channels[_PEAK, c] = keep * max(faded, channels[-1, c])
        # A remnant that stays is flagged again in time.
        channels[_REMNANT, c] *= 1 - 1 / (_SETTLING_MEMORY if now[c] >= _STIRRED else _YOUNG_ROWS)
        channels[_REMNANT, c] *= channels[_REMNANT, c] > 1
    for back in range(len(channels) - 1, _RECENT - 1, -1):
        for c in range(len(now)):
            channels[back, c] = keep * (channels[back - 1, c] if back > _RECENT else now[c])
