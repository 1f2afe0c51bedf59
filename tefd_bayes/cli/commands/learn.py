"""``tefd learn``: name an event, so that the model knows it next time."""

from typing import Any

import click

from tefd_bayes._shared.names import NORMAL
from tefd_bayes.cli import options
from tefd_bayes.cli.reading import INPUT_FILE, reading_options


@click.command()
@click.argument("file", type=INPUT_FILE)
@click.option("--name", required=True, help="The fault's name, new or known.")
@options.revision
@reading_options
def learn(file: str, name: str, model: str, output: str, **choice: Any) -> None:
    """Name an event, so that the model knows it next time.

    Say where in FILE the fault is with --event or --period; neither is needed if FILE has one
    clear event. The old training data is not needed, and the old model is kept.

    \b
      tefd learn june.csv -m plant.tefd --event 2 --name "pump wear" -o plant-2.tefd
    """  # noqa: D301
    name = " ".join(name.split())
    if name.casefold() == NORMAL:
        raise click.UsageError("To say that these rows were fine, use tefd accept, without --name.")

    from tefd_bayes.cli.choosing import revising

    with revising(file, model, output, **choice) as (monitor, stretches):
        name = next((one for one in monitor.faults_ if one.casefold() == name.casefold()), name)
        for when, table in stretches:
            monitor.learn(table, name)
            click.echo(f"Learned from {when}", err=True)
