"""Find a baseline in a history of which nothing is known."""

import warnings
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from tefd_bayes._shared.errors import InputError
from tefd_bayes._shared.names import NORMAL
from tefd_bayes.monitor.monitor import FaultMonitor
from tefd_bayes.monitor.tables import as_table

_N_PARTS = 3
_BLINDER = 3.0  # times; by this much a later part must be more sensitive, to be preferred
_SLIGHT = 1.5  # the severity of some thirty rows at the limit
_UNSOUND = 0.25  # of rows flagged in the back-test
_TELLING_ROWS = 100  # a shorter back-test fails for want of rows to fit on, however sound they are


def find_normal(
    table: Any, *, inputs: Sequence[str] | None = None, running: str | None = None
) -> np.ndarray:
    """Return, for each row, whether it can serve as a baseline.

    A monitor is fitted on each third of the history. A fault in its baseline makes a monitor less
    sensitive, and plants wear, so the earliest of the most sensitive ones judges all rows. Its
    events are left out, each from its earliest likely onset.

    Parameters
    ----------
    table : table
        One run, with rows in time order.
    inputs, running : optional
        As for `FaultMonitor`.

    Warns
    -----
    UserWarning
        If no part looks sound.

    Examples
    --------
    >>> flow = np.random.default_rng(0).normal(50, 1, (900, 1))
    >>> flow[500:600] -= 8
    >>> normal = find_normal(flow)
    >>> bool(normal[:490].all()), bool(normal[500:600].any()), bool(normal[650:].all())
    (True, False, True)
    """
    normal, looks_unsound = search_baseline(table, inputs, running, verbose=False)
    if looks_unsound:
        warnings.warn(
            "No part of this history looks sound: even the best keeps changing. If you know a "
            "period in which the plant was well, give that as normal.",
            stacklevel=2,
        )
    return normal


def search_baseline(
    table: Any, inputs: Sequence[str] | None, running: str | None, verbose: bool
) -> tuple[np.ndarray, bool]:
    """Return the rows that `find_normal` does, and whether even the best part looks unsound."""
    frame, candidates, errors = as_table(table), [], []
    for start, stop in pairwise(np.linspace(0, len(frame), _N_PARTS + 1).astype(int)):
        try:
            candidates.append(
                FaultMonitor(inputs=inputs, running=running, verbose=verbose).fit(
                    frame.iloc[start:stop]
                )
            )
        except InputError as error:  # such as a part in which the plant stood still
            errors.append(error)
    if not candidates:
        raise InputError(f"No third of the history can serve as a baseline. {errors[0]}")
    monitor = _most_sensitive(candidates)
    backtest = monitor.summary()["backtest"]
    looks_unsound = backtest["rows"] >= _TELLING_ROWS and backtest["false_alarm_rate"] > _UNSOUND

    diagnosis = monitor.diagnose(frame)
    normal = np.isfinite(monitor.columns_.of_table(frame)).any(axis=1)
    for event in diagnosis.events:
        if event.kind == "instrument":
            rows = slice(event.onset, event.end + 1)
            normal[rows] &= diagnosis.faults[rows] == NORMAL
        elif event.severity > _SLIGHT or diagnosis.scores[event.alarm : event.end + 1].max() > 2:
            # What took long to be noticed may have begun as long before that again.
            # One that began within another event cannot have begun before that one.
            is_beside = not normal[event.onset_low]
            start = event.onset_low - (event.alarm - event.onset_low) * (not is_beside)
            normal[max(start, 0) : event.end + 1] = False
    return normal, looks_unsound


def _most_sensitive(monitors: list[FaultMonitor]) -> FaultMonitor:
    sizes = pd.DataFrame([monitor.summary()["smallest_change"] for monitor in monitors])
    blindness = (sizes / sizes[sizes > 0].min()).max(axis=1).fillna(1).to_numpy()
    return monitors[int(np.argmax(blindness <= _BLINDER * blindness.min()))]
