"""The baseline of a report: finding one, saying which it was, and when it is out of date."""

import shlex
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from tefd_bayes._shared.errors import InputError
from tefd_bayes._shared.names import UNKNOWN
from tefd_bayes._shared.rows import stretches
from tefd_bayes._shared.words import and_list
from tefd_bayes.io.info import counted
from tefd_bayes.monitor.search import search_baseline
from tefd_bayes.monitor.tables import period_of
from tefd_bayes.report.context import Context
from tefd_bayes.report.findings import DiagnosedRun, Finding
from tefd_bayes.report.history import History

_RECENT_SHARE, _FEWEST_RECENT_ROWS = 0.25, 200
_GROWTH = 1.25  # the score of a steady ramp from nothing grows by 5/3


class Advice(NamedTuple):
    """A paragraph, and the command or options that it speaks of."""

    text: str
    command: str = ""


def find_baseline(
    histories: Sequence[History],
    context: Context,
    inputs: Sequence[str] | None,
    running: str | None,
    verbose: bool,
) -> list[np.ndarray]:
    """Mark the rows of each run that can serve as normal, and note any doubt in the context."""
    tables = [table for one in histories for table in one.tables(~one.excluded)]
    if not tables:
        raise InputError("Every row is left out.")
    # Runs are judged together, since a whole run may be faulty. Their times may overlap.
    whole = context.without_ignored(pd.concat(tables, ignore_index=len(histories) > 1))
    del tables
    kept = ~np.concatenate([one.excluded for one in histories])
    normal, context.looks_unsound = search_baseline(whole, inputs, running, verbose)
    if not normal.any():
        raise InputError(
            "No part of this history can serve as a baseline. Give a period in which the plant "
            "was well as normal, or a model."
        )
    kept[kept] = normal
    return np.split(kept, np.cumsum([len(one.index) for one in histories])[:-1])


def chosen(runs: Sequence[DiagnosedRun], context: Context) -> list[Advice]:
    """Say which periods were taken as normal, where none was given."""
    n_rows = sum(np.count_nonzero(run.known_good) for run in runs)
    if context.normal or not n_rows:
        return []
    periods = [period for run in runs for period in run.periods(run.known_good)]
    taken = f"{counted(len(periods), 'period')} with {n_rows / sum(map(len, runs)):.0%} of the rows"
    text = f"No normal period was given, so the baseline is {taken}."
    if context.looks_unsound:
        text = f"No part of the data looks sound, so treat these events with care. {text}"
    if len(runs) > 1:  # --normal would apply each period to every run
        told = [f"{run.name} ({and_list(run.periods(run.known_good)) or 'none'})" for run in runs]
        return [Advice(f"{text} By run: {and_list(told, 8)}.")]
    return [Advice(f"{text} To repeat or correct this choice, give:", _options("normal", periods))]


def outages(runs: Sequence[DiagnosedRun]) -> list[str]:
    """Say which periods were passed over because a historian made them up."""
    told = [
        run.clock.between(start, stop - 1) + f" of {run.name}" * (len(runs) > 1)
        for run in runs
        for start, stop in stretches(run.history.outage)
    ]
    text = "Most tags lie on straight lines, as a historian fills an outage, in "
    return [f"{text}{and_list(told, 3)}. These rows count as missing."] * bool(told)


def out_of_date(
    runs: Sequence[DiagnosedRun],
    ranked: Sequence[Finding],
    context: Context,
    normal_rows: int,
    paths: tuple[str, str],
) -> list[Advice]:
    """Say so if unnamed events that one sensor leads cover most of a run's recent rows."""
    run = runs[0]
    n_recent = max(min(int(len(run) * _RECENT_SHARE), normal_rows), _FEWEST_RECENT_ROWS)
    if len(runs) > 1 or len(run) < n_recent:
        return []
    first = len(run) - n_recent
    by_sensor: defaultdict[str, list[Finding]] = defaultdict(list)
    for finding in ranked:
        event = finding.event
        if event.kind == "process" and event.fault == UNKNOWN and event.end >= first:
            for change in event.leading:
                by_sensor[change.name].append(finding)
    for findings in by_sensor.values():
        covered = np.zeros(len(run), bool)
        for finding in findings:
            covered[finding.event.alarm : finding.event.end + 1] = True
        share = covered[first:].mean()
        if share > 0.5 and covered[first + 3 * n_recent // 4 :].any():  # and it has not passed
            longest = max(findings, key=lambda found: found.event.end - found.event.alarm)
            text = (
                f"The baseline looks out of date: {share:.0%} of the last "
                f"{run.clock.lasting(first, len(run) - 1)} was flagged for one reason, as in event "
                f"{longest.number} ({longest.sensors}). "
            )
            text += "It is still growing, as wear and fouling do. " * _is_growing(longest)
            text += "If that is no fault, but how the plant runs now, "
            period = period_of(run.diagnosis.index, longest.event.onset, longest.event.end)
            if run.known_good.any():
                normal = [*(context.normal or run.periods(run.known_good)), period]
                return [Advice(text + "run tefd diagnose with:", _options("normal", normal))]
            return [Advice(text + "accept it:", _accept_command(period, *paths, context))]
    return []


def _is_growing(finding: Finding) -> bool:
    """Compare an event's last third with its middle, by when a step has settled."""
    scores = finding.run.diagnosis.scores[finding.event.alarm : finding.event.end + 1]
    _, middle, last = (pd.Series(third).median() for third in np.array_split(scores, 3))
    return bool(last > _GROWTH * middle)


def _accept_command(period: str, file: str, model: str, context: Context) -> str:
    """Write the command in full, so that it reads the file as this report did."""
    words = [file, "--model", model, "-o", str(Path(model).with_stem(f"{Path(model).stem}-new"))]
    for name, values in {**context.reading, "exclude": context.exclude}.items():
        for value in values if isinstance(values, list | tuple) else [values]:
            words += [f"--{name.replace('_', '-')}", str(value)]
    return f"tefd accept {shlex.join(words)} {_options('period', [period])}"


def _options(name: str, periods: Sequence[str]) -> str:
    """Write periods in double quotes, which every shell takes."""
    return " ".join(f'--{name} "{period}"' for period in periods)
