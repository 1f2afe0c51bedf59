"""Fit a monitor: sort the rows into normal stretches and cases of faults, and learn from each."""

from collections import defaultdict
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tefd_bayes._shared.errors import InputError
from tefd_bayes._shared.names import NORMAL
from tefd_bayes._shared.progress import progress_bar
from tefd_bayes._shared.rows import stretches as marked_stretches
from tefd_bayes.monitor.baseline import MIN_NORMAL_ROWS, fit_baseline
from tefd_bayes.monitor.layout import Layout
from tefd_bayes.monitor.model import Model, Period
from tefd_bayes.monitor.naming.examples import Case, find_cases
from tefd_bayes.monitor.tables import follows_gap, is_fault, nanoseconds, period_of, usual_interval

MAX_SENSORS = 2000

_SHORT_STRETCH, _LEAST_STRETCH = 64, 4
_NEARBY_ROWS = 16  # cells left out within this of each other are told as one stretch


class _RunRows(NamedTuple):
    run: int
    rows: slice


def fit_normal(
    tables: list[pd.DataFrame],
    labels: list[np.ndarray],
    layout: Layout,
    false_alarm_rate: float,
    verbose: bool,
) -> Model:
    """Learn the rows labelled normal."""
    times = [nanoseconds(table.index) for table in tables]
    interval = usual_interval(times)
    values = [layout.columns.of_table(table) for table in tables]
    stretches = _useful(
        [
            _RunRows(number, rows)
            for number, run in enumerate(values)
            for rows in _normal_rows(run, layout, labels[number], times[number], interval)
        ]
    )

    def gathered(runs: list[np.ndarray]) -> list[np.ndarray]:
        return [runs[run][rows] for run, rows in stretches]

    layout = layout.narrowed(np.vstack(gathered(values)), np.concatenate(gathered(times)))
    signals = gathered([layout.readings(table) for table in tables])
    is_input = np.arange(len(layout.signals)) >= len(layout.sensors)
    baseline, marks = fit_baseline(signals, is_input, false_alarm_rate, verbose)

    left_out, ends = [], np.cumsum([len(rows) for rows in signals])
    for (run, rows), own in zip(stretches, np.split(marks, ends[:-1]), strict=True):
        odd = np.flatnonzero(own.any(axis=1))
        for near in (
            np.split(odd, np.flatnonzero(np.diff(odd) > _NEARBY_ROWS) + 1) if len(odd) else []
        ):
            tags = [layout.signals[j] for j in np.flatnonzero(own[near].any(axis=0))]
            period = period_of(tables[run].index, *(rows.start + near[[0, -1]]))
            left_out.append(Period(period, len(near), list(dict.fromkeys(tags))))
    return Model.of(layout, interval, baseline, left_out)


def _normal_rows(
    values: np.ndarray, layout: Layout, labels: np.ndarray, times: np.ndarray, interval: int | None
) -> list[slice]:
    """Return a run's unbroken stretches of normal rows, less the recovery from each fault."""
    is_normal = labels == NORMAL
    starts, ends = marked_stretches(is_fault(labels)).T
    for start, end, following in zip(starts, ends, [*starts[1:], len(labels)], strict=False):
        # A plant takes about as long to settle as it was disturbed.
        is_normal[end : end + min(end - start, (following - end) * 3 // 4)] = False
    is_normal &= np.isfinite(values).any(axis=1) & layout.is_running(values)
    cuts = np.r_[True, is_normal[1:] != is_normal[:-1], True]
    if interval:
        cuts[1:-1] |= follows_gap(times[1:], times[:-1], interval)
    return [slice(a, b) for a, b in pairwise(np.flatnonzero(cuts)) if is_normal[a]]


def _useful(stretches: list[_RunRows]) -> list[_RunRows]:
    """Drop stretches too short to show the plant's dynamics, and check that enough is left."""
    lengths = np.array([rows.stop - rows.start for _, rows in stretches], int)
    if not lengths.sum():
        raise InputError(
            f"There are no normal rows to learn from. Give some the label {NORMAL!r}, and values "
            "with which the plant is running."
        )
    typical = np.median(np.repeat(lengths, lengths))  # the stretch that a row is likely to be in
    is_kept = lengths >= max(min(_SHORT_STRETCH, typical / 2), _LEAST_STRETCH)
    if lengths[is_kept].sum() < MIN_NORMAL_ROWS:
        raise InputError(
            f"Too few normal rows to calibrate an alarm: {lengths.sum()}. It needs at least "
            f"{MIN_NORMAL_ROWS} consecutive ones, and does better with a thousand."
        )
    return [stretches[number] for number in np.flatnonzero(is_kept)]


def check_size(tables: list[pd.DataFrame]) -> None:
    """Refuse empty runs, runs of unequal width, and more sensors than one model can hold."""
    for number, table in enumerate(tables):
        if table.empty:
            what = "columns" if len(table) else "rows"
            raise InputError(f"{f'Run {number}' if tables[1:] else 'The table'} has no {what}.")
        if table.shape[1] > tables[0].shape[1]:
            extra = ", ".join(map(str, table.columns.difference(tables[0].columns)[:5]))
            raise InputError(f"Run {number} has columns that run 0 lacks: {extra}.")
    if tables[0].shape[1] > MAX_SENSORS:
        raise InputError(
            f"The table has {tables[0].shape[1]:,} columns, and a monitor takes at most "
            f"{MAX_SENSORS:,}. Use one monitor for each unit of the plant."
        )


def gather_cases(
    model: Model, runs: list[tuple[pd.DataFrame, np.ndarray]], n_jobs: int | None, verbose: bool
) -> dict[str, list[Case]]:
    """Return the cases of each fault in labelled runs."""
    runs = [(table, labels) for table, labels in runs if is_fault(labels).any()]
    if not runs:
        return {}
    from joblib import Parallel, delayed

    known: Any = model.baseline, len(model.layout.sensors)
    found = Parallel(n_jobs, prefer="threads", return_as="generator")(
        delayed(find_cases)(*known, model.layout.readings(table), labels) for table, labels in runs
    )
    cases = defaultdict(list)
    for of_run in progress_bar(found, show=verbose, label="Following faults", total=len(runs)):
        for name, case in of_run:
            cases[name].append(case)
    return dict(sorted(cases.items()))
