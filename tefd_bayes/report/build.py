"""From tables to a report, with a fitted monitor, a known-good period, or neither."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tefd_bayes._shared.errors import InputError
from tefd_bayes._shared.progress import progress_bar
from tefd_bayes.io import reading_info
from tefd_bayes.monitor import FaultMonitor
from tefd_bayes.monitor.tables import as_table
from tefd_bayes.report.baseline import find_baseline
from tefd_bayes.report.context import Context
from tefd_bayes.report.findings import DiagnosedRun
from tefd_bayes.report.history import History
from tefd_bayes.report.report import Report

Chunks = Iterable[pd.DataFrame]


def build_report(
    data: pd.DataFrame | np.ndarray | Mapping[str, pd.DataFrame | Chunks],
    monitor: FaultMonitor | None = None,
    *,
    normal: str | Sequence[str] = (),
    exclude: str | Sequence[str] = (),
    ignore: str | Sequence[str] = (),
    inputs: str | Sequence[str] = (),
    running: str | None = None,
    false_alarm_rate: float | None = None,
    title: str | None = None,
    descriptions: Mapping[str, str] | None = None,
    remarks: str | Sequence[str] = (),
    reading: Mapping[str, Any] | None = None,
    verbose: bool = False,
) -> Report:
    """Diagnose sensor history, as ``tefd diagnose`` does.

    Parameters
    ----------
    data : table, or dict of tables
        One run, or several by name. In a dict, a run may also be consecutive chunks, in a
        collection that can be read more than once.
    monitor : FaultMonitor, optional
        A fitted monitor. Without one, a monitor is fitted on the `normal` periods or, without
        those, on the rows that `find_normal` chooses.
    normal, exclude : str or list of str
        Periods, as "FROM..TO", in which the plant was well, and periods to leave out.
    ignore : str or list of str
        Tags to leave out of the fit, by name or by a pattern such as ``"LAB-*"``.
    inputs, running, false_alarm_rate : optional
        For the fit, as in `FaultMonitor`.
    title : str, optional
        What to call the data; by default, the name of its file.
    descriptions : dict, optional
        What each tag measures, to show beside its name.
    remarks : str or list of str
        Your own words, to show under the summary.
    reading : dict, optional
        The options of `read_table` that say how the periods are written, such as ``date_order``.
    verbose : bool
        Whether to show progress.

    Examples
    --------
    >>> import tefd_bayes as tb
    >>> flow = np.random.default_rng(0).normal(50, 1, 400) - 8 * (np.arange(400) >= 340)
    >>> report = tb.report.build_report(pd.DataFrame({"flow": flow}), normal="0..299")
    >>> report.ranked[0].event.onset
    340
    >>> report.save("report.html")
    """
    context = Context(_several(normal), _several(exclude), _several(ignore), dict(reading or {}))
    if isinstance(data, Mapping):
        runs = {str(name): _as_chunks(run) for name, run in data.items()}
    else:
        runs = {"": _as_chunks(as_table(data))}
    if not runs:
        raise InputError("There is no run to diagnose.")
    if monitor is not None and context.normal:
        raise InputError("Give a fitted monitor or a normal period, and not both.")
    histories = {name: History(chunks, context) for name, chunks in runs.items()}
    for name, history in histories.items():
        if not len(history.index):
            raise InputError(f"{name or 'The table'} has no rows.")
    known_good = [context.known_good(one.index) & ~one.excluded for one in histories.values()]
    drivers = _several(inputs) or None
    if monitor is None:
        if not context.normal:
            known_good = find_baseline([*histories.values()], context, drivers, running, verbose)
        healthy = [
            context.without_ignored(table)
            for history, rows in zip(histories.values(), known_good, strict=True)
            for table in history.tables(rows)
        ]
        context.check_all_matched()
        if not healthy:
            raise InputError("Every row of the normal period is left out.")
        rate = FaultMonitor().false_alarm_rate if false_alarm_rate is None else false_alarm_rate
        monitor = FaultMonitor(rate, inputs=drivers, running=running, verbose=verbose)
        monitor.fit(healthy)
    elif context.ignore or inputs or running or false_alarm_rate is not None:
        raise InputError("A monitor's tags and false-alarm rate are settled when it is fitted.")

    with progress_bar(show=verbose, label="Diagnosing rows") as bar:
        diagnosed = [
            _diagnose(name, history, rows, monitor, bar)
            for (name, history), rows in zip(histories.items(), known_good, strict=True)
        ]
    context.check_all_matched()
    title = title or reading_info(next(iter(diagnosed[0].history.as_read))).source
    meanings = {
        str(tag).strip().casefold(): str(text)
        for tag, text in dict(descriptions if descriptions is not None else {}).items()
    }
    described = {
        tag: text
        for tag in monitor.columns_.names
        if (text := meanings.get(tag.strip().casefold()))
    }
    return Report(
        title or "sensor history", monitor, diagnosed, context, described, _several(remarks)
    )


def _several(items: str | Sequence[str]) -> tuple[str, ...]:
    return (items,) if isinstance(items, str) else tuple(items)


def _as_chunks(run: pd.DataFrame | Chunks) -> Chunks:
    if isinstance(run, pd.DataFrame | np.ndarray):
        return [as_table(run)]
    if isinstance(run, Iterator):
        raise InputError("A report reads its chunks more than once: give a list, not an iterator.")
    return run


def _diagnose(
    name: str, history: History, known_good: np.ndarray, monitor: FaultMonitor, bar: Any
) -> DiagnosedRun:
    def counted() -> Iterator[pd.DataFrame]:
        for chunk in history:
            yield chunk
            bar.update(len(chunk))

    diagnosis, excluded = monitor.diagnose(counted()), history.excluded
    # To the monitor, rows that we blanked look like sensors that stopped reporting.
    events = [
        event for event in diagnosis.events if not excluded[event.alarm : event.end + 1].all()
    ]
    units = reading_info(next(iter(history.as_read))).units
    return DiagnosedRun(name, history, replace(diagnosis, events=events), known_good, units)
