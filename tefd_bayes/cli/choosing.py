"""What ``learn`` and ``accept`` share: choosing rows of a file, and writing the new model."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click
import pandas as pd

from tefd_bayes._shared.errors import InputError
from tefd_bayes._shared.rows import stretches
from tefd_bayes.cli import options
from tefd_bayes.cli.history import open_history, title_of
from tefd_bayes.monitor import FaultMonitor
from tefd_bayes.report import Finding, Report, build_report
from tefd_bayes.report.model_card import describe_model

Stretches = list[tuple[str, pd.DataFrame]]


@contextmanager
def revising(
    file: str, model: str, output: str, **choice: Any
) -> Iterator[tuple[FaultMonitor, Stretches]]:
    """Yield the old model and the chosen rows; then write the model, as changed, to `output`."""
    options.check_outputs([output], [file, model])
    options.check_model_output(output)
    monitor = options.load_monitor(model, choice["reading"])
    yield monitor, _chosen_rows(file, monitor, **choice)
    monitor.save(output)
    click.echo(describe_model(monitor, f"Wrote {output}"))


def _chosen_rows(
    file: str,
    monitor: FaultMonitor,
    numbers: Sequence[int],
    periods: Sequence[str],
    exclude: Sequence[str],
    reading: dict[str, Any],
) -> Stretches:
    """Return each unbroken stretch of the chosen rows: when it was, in words, and its table."""
    with open_history(file, reading) as runs:
        report = build_report(runs, monitor, exclude=exclude, title=title_of(file), reading=reading)
        findings = [*map(report.finding, numbers)] if numbers or periods else [_only_event(report)]
        chosen = {run: report.context.rows(periods, run.diagnosis.index) for run in report.runs}
        report.context.check_all_matched(periods)
        for finding in findings:
            event = finding.event
            if event.kind == "instrument":
                raise InputError(
                    f"Event {finding.number} is a failed instrument, which shows nothing of the "
                    "process. Repair it, or fit without it: tefd fit --ignore TAG."
                )
            chosen[finding.run][min(event.onset, event.alarm) : event.end + 1] = True
        found: Stretches = []
        for run, rows in chosen.items():
            rows &= ~run.excluded
            times = [run.clock.between(start, stop - 1) for start, stop in stretches(rows)]
            found += zip(times, run.history.tables(rows), strict=True)
    if not found:
        raise InputError("Every row that was chosen is left out.")
    return found


def _only_event(report: Report) -> Finding:
    clear = [finding for finding in report.findings if not finding.is_slight]
    if len(clear) != 1:
        raise InputError(
            f"{report.title} has {len(clear) or 'no'} clear events: say which rows you mean with "
            "--event or --period."
        )
    return clear[0]
