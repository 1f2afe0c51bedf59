"""``tefd watch``: a monitor that keeps running."""

from typing import Any

import click

from tefd_bayes.cli import _options as options
from tefd_bayes.cli._reading import INPUT_FILE, reading_options


@click.command()
@click.argument("files", nargs=-1, type=INPUT_FILE)
@click.option(
    "-m", "--model", type=options.MODEL_FILE, required=True, help="A model from tefd fit."
)
@click.option(
    "--state", type=options.OUTPUT_FILE, help="Where to keep progress.  [default: MODEL.state]"
)
@click.option("--once", is_flag=True, help="Read what FILES hold now, in turn, and exit.")
@click.option("--log", type=options.OUTPUT_FILE, help="Also append the lines to this file.")
@click.option(
    "--poll",
    type=click.FloatRange(0.01, 86_400),
    default=1.0,
    metavar="SECONDS",
    help="How often to look at a growing file.  [default: 1]",
)
@options.exit_code
@reading_options
def watch(
    files: tuple[str, ...],
    model: str,
    state: str | None,
    once: bool,
    log: str | None,
    poll: float,
    exit_code: bool,
    reading: dict[str, Any],
) -> None:
    """Follow live data, and print a JSON line for each piece of news.

    A line is printed when an event opens, changes its name or ends. The input is a growing file,
    or standard input if there is no FILE. Progress is kept on disk, so a restart loses no event,
    and rows that were seen before are skipped.

    \b
      tefd watch live.csv --model plant.tefd
      tefd watch exports/*.csv --model plant.tefd --once --exit-code
    """  # noqa: D301
    files, state = files or ("-",), state or f"{model}.state"
    if len(files) > 1 and not once:
        raise click.UsageError("Only one file can be followed; --once reads several in turn.")
    options.check_outputs([state, f"{state}.lock", log], [*files, model])

    from tefd_bayes.cli._following import read_inputs
    from tefd_bayes.cli._watcher import open_watcher
    from tefd_bayes.io.source import NoRowsError

    n_empty = 0
    with open_watcher(options.load_monitor(model), state, log) as watcher:
        try:
            for tables in read_inputs(files, reading, None if once else poll):
                try:
                    watcher.read(tables)
                except NoRowsError as error:  # one empty export must not hide all the later ones
                    if (n_empty := n_empty + 1) == len(files):
                        raise
                    click.echo(f"note: {error}", err=True)
        except KeyboardInterrupt:  # the usual way to stop; all is on disk already
            return
    if exit_code and watcher.saw_event:
        raise SystemExit(options.EVENT_EXIT_CODE)
