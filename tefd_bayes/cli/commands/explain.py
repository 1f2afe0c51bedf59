"""``tefd explain``: what a model is, and why it said what it said."""

import json
from typing import Any

import click

from tefd_bayes.cli import options
from tefd_bayes.cli.reading import INPUT_FILE, reading_options

_EXPLAINED = 10


@click.command()
@click.argument("model", type=options.MODEL_FILE)
@click.argument("file", type=INPUT_FILE, required=False)
@options.event_numbers
@options.exclude
@options.as_json
@reading_options
def explain(
    model: str,
    file: str | None,
    numbers: tuple[int, ...],
    exclude: tuple[str, ...],
    as_json: bool,
    reading: dict[str, Any],
) -> None:
    """Show a model and its rules, or the reasons for each event.

    With MODEL alone, print what it watches, what was accepted, its faults and its rules. With
    FILE, print the onset, sensors and rule of the ten largest events, or of those named.
    """
    if file is None and (numbers or exclude):
        raise click.UsageError("--event and --exclude need a FILE.")

    from tefd_bayes.cli.history import open_history, title_of
    from tefd_bayes.report import build_report, model_card, terminal
    from tefd_bayes.report.records import plain

    monitor = options.load_monitor(model, reading)
    if file is None:
        rules = list(map(str, monitor.rules()))
        result = {"monitor": plain(monitor.summary()), "rules": rules}
        parts = [model_card.describe_model(monitor, model), model_card.describe_rules(rules)]
    else:
        with open_history(file, reading) as runs:
            report = build_report(
                runs, monitor, exclude=exclude, title=title_of(file), reading=reading, verbose=True
            )
        chosen = [*map(report.finding, numbers)] or report.most_important(_EXPLAINED)
        rules = [finding.event.rule for finding in chosen]
        records = report.to_dict()["events"]
        result = {"events": [records[number - 1] for number in numbers] or records}
        parts = [terminal.event_card(finding, len(runs) > 1, {}) for finding in chosen]
        if not chosen:
            parts.append(report.summary[0])
        elif not numbers and (more := len(report.findings) - len(chosen)):
            parts.append(f"{more:,} more: tefd diagnose --all lists them, and --event picks one.")
    glossary = model_card.words_used(monitor, rules)
    if glossary:
        parts.append(f"{terminal.heading('Words in the rules')}\n{terminal.labelled(glossary)}")
    if as_json:
        click.echo(json.dumps(result | {"glossary": monitor.glossary()}, indent=2, allow_nan=False))
    else:
        click.echo("\n\n".join(parts))
