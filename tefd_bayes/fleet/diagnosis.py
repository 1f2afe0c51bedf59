"""Fitting, teaching and diagnosing each asset of a fleet."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from tefd_bayes._shared.checks import as_pandas
from tefd_bayes._shared.errors import InputError
from tefd_bayes._shared.names import NORMAL
from tefd_bayes._shared.progress import progress_bar
from tefd_bayes.fleet.results import Asset, Fleet
from tefd_bayes.io import period_mask
from tefd_bayes.io.info import listed
from tefd_bayes.monitor import FaultMonitor
from tefd_bayes.report import build_report

_LEAD_IN = 200  # rows before a fault's period, from which its onset is seen
_FIT_ONLY = ("normal", "ignore", "false_alarm_rate")


def diagnose_fleet(
    assets: Mapping[str, Any] | Iterable[tuple[str, Any]],
    *,
    faults: Sequence[tuple[str, str, str]] = (),
    monitors: Mapping[str, FaultMonitor] | None = None,
    n_jobs: int | None = None,
    verbose: bool = False,
    **settings: Any,
) -> Fleet:
    """Give each asset a model of its own, and rank the assets by their worst event.

    Parameters
    ----------
    assets : dict of tables
        Each asset's history, by name; or (name, table) pairs that can be read more than once.
    faults : list of tuple
        Known cases, each as (asset, the fault's name, "FROM..TO"). Every asset with the same tags
        then names that fault.
    monitors : dict of FaultMonitor, optional
        Models to use instead of fitting. They are copied, and their faults are shared too.
    n_jobs : int, optional
        Workers, as in joblib. The result does not depend on it.
    verbose : bool
        Whether to show progress.
    **settings
        `normal`, `exclude`, `ignore`, `false_alarm_rate` and `reading`, as for `build_report`.

    Returns
    -------
    Fleet
        An asset that cannot be diagnosed comes last, with the reason.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> pumps = {f"P-{n}": pd.DataFrame({"flow": rng.normal(10 * n, 1, 400)}) for n in (1, 2, 3)}
    >>> pumps["P-2"].loc[350:, "flow"] -= 8
    >>> diagnose_fleet(pumps, normal="0..299").assets[0].name
    'P-2'
    """
    if isinstance(assets, Iterator):
        raise InputError("The assets are read more than once: give a dict, not an iterator.")
    pairs, known = assets.items() if isinstance(assets, Mapping) else assets, dict(monitors or {})
    run = Parallel(n_jobs, return_as="generator")
    taught = dict(
        run(
            delayed(_taught)(name, table, known.get(name), cases, settings)
            for name, table in (pairs if faults else [])
            if (cases := [case[1:] for case in faults if case[0] == name])
        )
    )
    if absent := [name for name, _, _ in faults if name not in taught]:
        raise InputError(f"A fault is given for {listed(absent)}, but there is no such asset.")
    teachers = dict(taught)
    for name, monitor in known.items():  # one is enough for each fault and set of tags
        if any(_lacks(teachers.values(), monitor, fault) for fault in monitor.faults_):
            teachers.setdefault(name, monitor)
    known |= taught
    tasks = (delayed(_diagnosed)(n, table, known.get(n), teachers, settings) for n, table in pairs)
    found = list(progress_bar(run(tasks), show=verbose, label="Diagnosing assets"))
    if not any(asset.monitor for asset in found):
        raise InputError(f"{found[0].name}: {found[0].problem}" if found else "There is no asset.")
    return Fleet(
        sorted(found, key=lambda asset: (asset.monitor is None, -asset.severity, asset.name))
    )


def _lacks(teachers: Iterable[FaultMonitor], monitor: FaultMonitor, fault: str) -> bool:
    return not any(fault in one.faults_ and one.sensors_ == monitor.sensors_ for one in teachers)


def _in_tag_order(table: Any) -> pd.DataFrame:
    """Sort the columns, since faults pass only between models with the same order of tags."""
    frame = pd.DataFrame(as_pandas(table))
    return frame.sort_index(axis=1) if frame.columns.inferred_type == "string" else frame


def _taught(
    name: str,
    table: Any,
    monitor: FaultMonitor | None,
    cases: list[tuple[str, str]],
    settings: dict[str, Any],
) -> tuple[str, FaultMonitor]:
    try:
        table = _in_tag_order(table)
        monitor = deepcopy(monitor) if monitor else build_report(table, **settings).monitor
        for fault, period in cases:
            rows = np.flatnonzero(period_mask(period, table.index, **settings.get("reading", {})))
            if not len(rows):
                raise InputError(f"The period {period!r} holds no row of the data.")
            start = max(rows[0] - _LEAD_IN, 0)
            earlier = np.flatnonzero(monitor.predict(table.iloc[: rows[0] + 1])[start:-1] != NORMAL)
            start += earlier[-1] + 1 if len(earlier) else 0  # but for those of another event
            monitor.learn(table.iloc[start : rows[-1] + 1], fault)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    return name, monitor


def _diagnosed(
    name: str,
    table: Any,
    monitor: FaultMonitor | None,
    teachers: dict[str, FaultMonitor],
    settings: dict[str, Any],
) -> Asset:
    try:
        if isinstance(table, InputError):  # its file could not be read
            raise table
        table = _in_tag_order(table)
        report = None if monitor else build_report(table, **settings)
        monitor = deepcopy(monitor) if report is None else report.monitor
        assert monitor
        own = set(monitor.faults_)
        for sister in (one for other, one in teachers.items() if other != name):
            if not own.issuperset(sister.faults_):
                with suppress(InputError):  # it has other tags, and so is no sister
                    monitor.adopt_faults(sister)
        if report is None or set(monitor.faults_) != own:
            rest = {key: value for key, value in settings.items() if key not in _FIT_ONLY}
            report = build_report(table, monitor, **rest)
    except InputError as error:
        return Asset(name, problem=str(error))
    return Asset(name, monitor, [finding.event for finding in report.ranked], len(table))
