"""From tables to a report, with a fitted monitor or with a known-good period."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tefd_bayes._shared.errors import InputError
from tefd_bayes._shared.progress import progress_bar
from tefd_bayes._shared.rows import stretches
from tefd_bayes.io import reading_info
from tefd_bayes.monitor import FaultMonitor
from tefd_bayes.monitor.tables import as_table
from tefd_bayes.report.context import Context, with_offsets
from tefd_bayes.report.findings import DiagnosedRun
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
        A fitted monitor. Without one, a monitor is fitted on the `normal` periods.
    normal, exclude : str or list of str
        Periods, as "FROM..TO", in which the plant was well, and periods to leave out.
    ignore : str or list of str
        Tags to leave out of the fit, by name or by a pattern such as ``"LAB-*"``.
    inputs, running, false_alarm_rate : optional
        For the fit, as in `FaultMonitor`.
    title : str, optional
        What to call the data; by default, the name of its file.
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
    if (monitor is None) == (not context.normal):
        raise InputError("Give a fitted monitor or a normal period, and not both.")
    if monitor is None:
        healthy = [rows for chunks in runs.values() for rows in _known_good(chunks, context)]
        context.check_all_matched()
        if not healthy:
            raise InputError("Every row of the normal period is left out.")
        rate = FaultMonitor().false_alarm_rate if false_alarm_rate is None else false_alarm_rate
        monitor = FaultMonitor(
            rate, inputs=_several(inputs) or None, running=running, verbose=verbose
        )
        monitor.fit(healthy)
    elif context.ignore or inputs or running or false_alarm_rate is not None:
        raise InputError("A monitor's tags and false-alarm rate are settled when it is fitted.")

    with progress_bar(show=verbose, label="Diagnosing rows") as bar:
        diagnosed = [_diagnose(*run, monitor, context, bar) for run in runs.items()]
    context.check_all_matched()
    source = reading_info(next(iter(diagnosed[0].chunks))).source
    return Report(title or source or "sensor history", monitor, diagnosed, context)


def _several(items: str | Sequence[str]) -> tuple[str, ...]:
    return (items,) if isinstance(items, str) else tuple(items)


def _as_chunks(run: pd.DataFrame | Chunks) -> Chunks:
    if isinstance(run, pd.DataFrame | np.ndarray):
        return [as_table(run)]
    if isinstance(run, Iterator):
        raise InputError("A report reads its chunks more than once: give a list, not an iterator.")
    return run


def _known_good(chunks: Chunks, context: Context) -> list[pd.DataFrame]:
    """Return each unbroken stretch of normal rows, whatever chunks it spans."""
    pieces: list[list[pd.DataFrame]] = []
    reached = None
    for offset, chunk in with_offsets(chunks):
        table = context.without_ignored(chunk)
        for start, stop in stretches(context.known_good(chunk.index, offset)):
            if offset + start != reached:
                pieces.append([])
            pieces[-1].append(table.iloc[start:stop].copy())
            reached = offset + stop
    return [pd.concat(parts) for parts in pieces]


def _diagnose(
    name: str, chunks: Chunks, monitor: FaultMonitor, context: Context, bar: Any
) -> DiagnosedRun:
    def blanked() -> Iterator[pd.DataFrame]:
        for offset, chunk in with_offsets(chunks):
            left_out = context.excluded(chunk.index, offset)
            if left_out.any():  # blank, not dropped, so that positions stay those of the file
                chunk = chunk.mask(np.broadcast_to(left_out[:, None], chunk.shape))
            yield chunk
            bar.update(len(chunk))

    diagnosis = monitor.diagnose(blanked())
    if not len(diagnosis.index):
        raise InputError(f"{name or 'The table'} has no rows.")
    known_good, excluded = context.known_good(diagnosis.index), context.excluded(diagnosis.index)
    # To the monitor, rows that we blanked look like sensors that stopped reporting.
    events = [
        event for event in diagnosis.events if not excluded[event.alarm : event.end + 1].all()
    ]
    diagnosis = replace(diagnosis, events=events)
    units = reading_info(next(iter(chunks))).units
    return DiagnosedRun(name, chunks, diagnosis, known_good, excluded, units)
