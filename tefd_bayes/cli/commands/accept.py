"""``tefd accept``: say that an event was fine, so that the model takes it for normal."""

from typing import Any

import click

from tefd_bayes.cli import options
from tefd_bayes.cli.reading import INPUT_FILE, reading_options


@click.command()
@click.argument("file", type=INPUT_FILE)
@options.revision
@reading_options
def accept(file: str, model: str, output: str, **choice: Any) -> None:
    """Say that an event was fine, so that it is normal from now on.

    Say which rows of FILE with --event or --period; neither is needed if FILE has one clear event.
    The old training data is not needed, known faults stay known, and the old model is kept.

    \b
      tefd accept june.csv -m plant.tefd --event 2 -o plant-2.tefd
    """  # noqa: D301
    from tefd_bayes.cli.choosing import revising

    with revising(file, model, output, **choice) as (monitor, stretches):
        for when, table in stretches:
            monitor.accept(table)
            click.echo(f"Accepted {when}", err=True)
