"""``tefd diagnose``: what happened in an export."""

from typing import Any

import click

from tefd_bayes.cli import options
from tefd_bayes.cli.reading import INPUT_FILE, note, reading_options

_LISTED = 20
_FOR_A_FIT = ("ignore", "inputs", "running", "false_alarm_rate")


@click.command()
@click.argument("file", type=INPUT_FILE)
@click.option("-m", "--model", type=options.MODEL_FILE, help="A model from tefd fit.")
@options.normal
@options.exclude
@options.ignore
@options.inputs
@options.running
@options.false_alarm_rate
@click.option("--report", "page", type=options.OUTPUT_FILE, help="Write a report: NAME.html.")
@click.option(
    "--events", type=options.OUTPUT_FILE, multiple=True, help="Write NAME.csv or NAME.json."
)
@click.option(
    "--rows",
    type=options.OUTPUT_FILE,
    help="Write each row's score, name and expected values: NAME.csv or NAME.parquet.",
)
@click.option("--tags", type=INPUT_FILE, help="A table of tags and their descriptions.")
@click.option(
    "--remark", "remarks", metavar="TEXT", multiple=True, help="Your own words, for the report."
)
@click.option("--all", "list_all", is_flag=True, help=f"List all events, not the top {_LISTED}.")
@options.as_json
@options.exit_code
@reading_options
def diagnose(
    file: str,
    model: str | None,
    page: str | None,
    events: tuple[str, ...],
    rows: str | None,
    tags: str | None,
    list_all: bool,
    as_json: bool,
    exit_code: bool,
    **settings: Any,
) -> None:
    """Find what changed, since when, and in which sensors.

    FILE is an export as it is, or - for standard input. With no option, it finds the history that
    can serve as normal by itself. Or say what normal is, with a period of FILE or with a model:

    \b
      tefd diagnose export.csv
      tefd diagnose export.csv --normal "2026-03-01..2026-03-07" --report report.html
      tefd diagnose export.csv --model plant.tefd --events events.csv
    """  # noqa: D301
    if model and settings["normal"]:
        raise click.UsageError("Say what normal is with --model or --normal, and not both.")
    if model and any(settings[name] for name in _FOR_A_FIT):
        raise click.UsageError(
            "For a model, give --ignore, --input, --running and --false-alarm-rate to tefd fit."
        )
    options.check_outputs([page, rows, *events], [file, model, tags])
    options.check_suffix("--report", page, ".html", ".htm")
    for path in events:
        options.check_suffix("--events", path, ".csv", ".json")
        options.check_events_output(path)
    if rows:
        options.check_suffix("--rows", rows, ".csv", ".parquet")
        options.check_rows_output(rows)

    from tefd_bayes.cli.history import fingerprints, open_history, read_descriptions, title_of
    from tefd_bayes.report import build_report

    monitor = options.load_monitor(model, settings["reading"]) if model else None
    descriptions = read_descriptions(tags, settings["reading"]) if tags else None
    with open_history(file, settings["reading"]) as runs:
        report = build_report(
            runs, monitor, title=title_of(file), descriptions=descriptions, verbose=True, **settings
        )
        report.paths = (file, model or "")
        if tags and not report.descriptions:
            note(f"{tags}: its first column names no tag of the data")
        if page or events or as_json:
            report.files = fingerprints(file, model)
        for path in filter(None, [page, *events]):
            report.save(path)
            click.echo(f"Wrote {path}", err=True)
        if rows:
            report.save_rows(rows)
            click.echo(f"Wrote {rows}", err=True)
    listed = None if list_all else _LISTED
    click.echo(report.to_json() if as_json else report.to_text(listed, styled=True))
    if exit_code and report.findings:
        raise SystemExit(options.EVENT_EXIT_CODE)
