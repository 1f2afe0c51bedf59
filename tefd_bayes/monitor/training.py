"""Fit a monitor: sort the rows into normal stretches and cases of faults, and learn from each."""

from collections import defaultdict
from itertools import pairwise

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from tefd_bayes._shared.errors import InputError
from tefd_bayes._shared.names import NORMAL
from tefd_bayes._shared.progress import progress_bar
from tefd_bayes._shared.rows import stretches as marked_stretches
from tefd_bayes.monitor.baseline import Baseline
from tefd_bayes.monitor.examples import Case, find_cases
from tefd_bayes.monitor.sensors import why_useless
from tefd_bayes.monitor.tables import follows_gap, is_fault

MIN_NORMAL_ROWS = 20
MAX_SENSORS = 2000

_SHORT_STRETCH, _LEAST_STRETCH = 64, 4


def normal_stretches(
    values: np.ndarray, labels: np.ndarray, times: np.ndarray, interval: int | None
) -> list[np.ndarray]:
    """Return a run's unbroken stretches of normal rows, less the recovery from each fault."""
    is_normal = labels == NORMAL
    starts, ends = marked_stretches(is_fault(labels)).T
    for start, end, following in zip(starts, ends, [*starts[1:], len(labels)], strict=False):
        # A plant takes about as long to settle as it was disturbed.
        is_normal[end : end + min(end - start, (following - end) * 3 // 4)] = False
    is_normal &= np.isfinite(values).any(axis=1)
    cuts = np.r_[True, is_normal[1:] != is_normal[:-1], True]
    if interval:
        cuts[1:-1] |= follows_gap(times[1:], times[:-1], interval)
    return [values[a:b] for a, b in pairwise(np.flatnonzero(cuts)) if is_normal[a]]


def useful_stretches(stretches: list[np.ndarray]) -> list[np.ndarray]:
    """Drop stretches too short to show the plant's dynamics, and check that enough is left."""
    n_rows = sum(map(len, stretches))
    if not n_rows:
        raise InputError(
            f"There are no normal rows to learn from. Give some the label {NORMAL!r}, and values."
        )
    lengths = [len(rows) for rows in stretches]
    typical = np.median(np.repeat(lengths, lengths))  # the stretch that a row is likely to be in
    shortest = max(min(_SHORT_STRETCH, typical / 2), _LEAST_STRETCH)
    kept = [rows for rows in stretches if len(rows) >= shortest]
    if sum(map(len, kept)) < MIN_NORMAL_ROWS:
        raise InputError(
            f"Too few normal rows to calibrate an alarm: {n_rows}. It needs at least "
            f"{MIN_NORMAL_ROWS} consecutive ones, and does better with a thousand."
        )
    return kept


def useless_sensors(names: list[str], stretches: list[np.ndarray]) -> dict[str, str]:
    """Return the sensors that cannot be watched, each with the reason."""
    reasons = {
        name: why_useless(np.concatenate([rows[:, j] for rows in stretches]))
        for j, name in enumerate(names)
    }
    if all(reasons.values()):
        raise InputError("No sensor varies in the normal data: each is constant or nearly empty.")
    return {name: reason for name, reason in reasons.items() if reason}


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
    baseline: Baseline,
    runs: list[tuple[np.ndarray, np.ndarray]],
    n_jobs: int | None,
    verbose: bool,
) -> dict[str, list[Case]]:
    """Return the cases of each fault in labelled runs."""
    found = Parallel(n_jobs, prefer="threads", return_as="generator")(
        delayed(find_cases)(baseline, *run) for run in runs
    )
    cases = defaultdict(list)
    for of_run in progress_bar(found, show=verbose, label="Following faults", total=len(runs)):
        for name, case in of_run:
            cases[name].append(case)
    return dict(sorted(cases.items()))
