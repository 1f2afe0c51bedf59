"""``tefd learn``: name an event, so that the model knows it next time."""

from typing import TYPE_CHECKING, Any

import click

from tefd_bayes._shared.errors import InputError
from tefd_bayes.cli import _options as options
from tefd_bayes.cli._reading import INPUT_FILE, load_runs, reading_options

if TYPE_CHECKING:
    import numpy as np

    from tefd_bayes.monitor import FaultMonitor
    from tefd_bayes.report.context import Context


@click.command()
@click.argument("file", type=INPUT_FILE)
@click.option("-m", "--model", type=options.MODEL_FILE, required=True, help="The old model.")
@click.option("--name", required=True, help="The fault's name, new or known.")
@click.option("-o", "--output", type=options.OUTPUT_FILE, required=True, help="The new model.")
@options.event_numbers
@click.option("--period", "periods", metavar="FROM..TO", multiple=True, help="When it was on.")
@options.exclude
@reading_options
def learn(
    file: str,
    model: str,
    name: str,
    output: str,
    numbers: tuple[int, ...],
    periods: tuple[str, ...],
    exclude: tuple[str, ...],
    reading: dict[str, Any],
) -> None:
    """Name an event, so that the model knows it next time.

    Say where in FILE the fault is with --event or --period; neither is needed if FILE has one
    clear event. The old training data is not needed, and the old model is kept.

    \b
      tefd learn june.csv -m plant.tefd --event 2 --name "pump wear" -o plant-2.tefd
    """  # noqa: D301
    options.check_outputs([output], [file, model])
    options.check_model_output(output)

    from tefd_bayes._shared.rows import stretches
    from tefd_bayes.report.context import Context
    from tefd_bayes.report.model_card import describe_model
    from tefd_bayes.report.words import Clock

    monitor = options.load_monitor(model)
    name = " ".join(name.split())
    name = next((known for known in monitor.faults_ if known.casefold() == name.casefold()), name)
    tables = {run.name: run.table for run in load_runs(file, reading)}
    context = Context(exclude=exclude, reading=reading)
    chosen = {run: context.rows(periods, table.index) for run, table in tables.items()}
    if numbers or not periods:
        _mark_events(chosen, monitor, tables, numbers, context)
    for run, table in tables.items():
        chosen[run] &= ~context.excluded(table.index)
    context.check_all_matched(periods)
    if not any(rows.any() for rows in chosen.values()):
        raise InputError("Every row of the fault is left out.")
    for run, table in tables.items():
        for start, stop in stretches(chosen[run]):
            monitor.learn(table.iloc[start:stop], name)
            click.echo(f"Learned from {Clock(table.index).between(start, stop - 1)}", err=True)
    monitor.save(output)
    click.echo(describe_model(monitor, f"Wrote {output}"))


def _mark_events(
    chosen: dict[str, "np.ndarray"],
    monitor: "FaultMonitor",
    tables: dict[str, Any],
    numbers: tuple[int, ...],
    context: "Context",
) -> None:
    from tefd_bayes.report import build_report

    report = build_report(tables, monitor, exclude=context.exclude, reading=context.reading)
    findings = [report.finding(number) for number in numbers]
    if not numbers:
        findings = [found for found in report.findings if not found.is_slight]
        if len(findings) != 1:
            raise InputError(
                f"{report.title} has {len(findings) or 'no'} clear events: say where the fault is "
                "with --event or --period."
            )
    for finding in findings:
        event = finding.event
        if event.kind == "instrument":
            raise InputError(f"Event {finding.number} is a failed instrument, which needs no name.")
        chosen[finding.run.name][event.onset : event.end + 1] = True
