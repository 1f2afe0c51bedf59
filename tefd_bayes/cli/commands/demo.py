"""``tefd demo``: the whole job on the bundled sample, beside the truth."""

import json
from typing import TYPE_CHECKING, Any

import click

from tefd_bayes.cli import options

if TYPE_CHECKING:
    from tefd_bayes.datasets import Dataset, Run
    from tefd_bayes.report import Finding

_TITLE = "Tennessee Eastman sample"


@click.command()
@click.option(
    "--report",
    "page",
    type=options.OUTPUT_FILE,
    default="tefd-demo.html",
    show_default=True,
    help="The report to write.",
)
@options.classifier
@click.option(
    "--export",
    "folder",
    type=click.Path(file_okay=False),
    help="Instead, write the sample to this folder as plant exports, to practise on.",
)
@options.as_json
def demo(page: str, classifier: str, folder: str | None, as_json: bool) -> None:
    """Diagnose a simulated chemical plant, offline.

    Fit on the bundled Tennessee Eastman sample, diagnose runs that the model has not seen, and
    show each answer beside the truth.
    """
    from tefd_bayes.datasets import load_sample

    if folder is not None:
        _export(load_sample(), folder)
        return
    options.check_outputs([page], [])
    options.check_suffix("--report", page, ".html", ".htm")

    from tefd_bayes.monitor import FaultMonitor
    from tefd_bayes.report import build_report, model_card, terminal

    data = load_sample()
    click.echo(
        f"Fitting on {len(data.train)} runs of a simulated chemical plant, with "
        f"{data.train[0].table.shape[1]} sensors and {len(data.train.faults)} faults.\n"
        "The first time, this also compiles the numerical code.",
        err=True,
    )
    monitor = FaultMonitor(classifier=classifier, random_state=0, n_jobs=-1, verbose=True)
    monitor.fit(data.train.tables, data.train.labels)
    report = build_report({run.name: run.table for run in data.test}, monitor, title=_TITLE)
    report.save(page)
    if as_json:
        truth = [{"run": run.name, "fault": run.fault, "onset": run.onset} for run in data.test]
        click.echo(json.dumps(report.to_dict() | {"truth": truth}, indent=2, allow_nan=False))
        return

    right, rules = 0, []
    for run in data.test:
        findings = [found for found in report.ranked if found.run.name == run.name]
        main = next((found for found in findings if _overlaps_fault(found, run)), None)
        right += main is not None and main.event.fault == run.fault
        rules += [main.event.rule] if main else []
        click.echo(f"\n{terminal.heading(run.name.capitalize())}")
        click.echo(terminal.labelled(_beside_the_truth(run, main, findings)))
    if glossary := model_card.words_used(monitor, rules):
        click.echo(f"\n{terminal.heading('Words in the rules')}\n{terminal.labelled(glossary)}")
    n_faults = sum(run.onset is not None for run in data.test)
    click.echo(
        "\n" + terminal.heading(f"{right} of {n_faults} faults were found and named rightly.")
    )
    click.echo(f"The report is in {page}. Now try your own plant:")
    click.echo("  tefd diagnose export.csv --report report.html")


def _overlaps_fault(finding: "Finding", run: "Run") -> bool:
    return run.onset is not None and finding.event.end >= run.onset


def _beside_the_truth(
    run: "Run", main: "Finding | None", findings: "list[Finding]"
) -> dict[str, str]:
    from tefd_bayes._shared.words import and_list
    from tefd_bayes.io.info import counted
    from tefd_bayes.report.words import PlantTime

    clock = PlantTime(run.table.index)
    lines = {"Truth": "no fault"}
    if run.onset is not None:
        lines["Truth"] = f"{run.fault}, from {clock.at(run.onset)}"
    if main is not None:
        lines["Found"] = f"{main.name}, from {main.facts['Began']}"
        lines["First to move"] = and_list(main.event.first_movers)
        lines["Rule"] = main.event.rule
    others = [found for found in findings if found is not main]
    again = [found for found in others if run.onset is not None and found.event.alarm >= run.onset]
    false = [found for found in others if found not in again]
    also = [f"{counted(len(again), 'more event')} during the fault"] * bool(again)
    if false:
        rows = sum(found.event.end - found.event.alarm + 1 for found in false)
        also.append(f"{counted(len(false), 'false alarm')}, over {rows} of {len(run.table)} rows")
    lines["Also" if main else "Found"] = "; ".join(also) or ("" if main else "nothing")
    return {name: text for name, text in lines.items() if text}


def _export(data: "Dataset", folder: str) -> None:
    """Write a history with a log of two faults, a run with one of them, and two with a third."""
    from pathlib import Path

    import pandas as pd

    from tefd_bayes._shared.errors import InputError
    from tefd_bayes._shared.files import atomic_write

    first, second, unlogged = (data.train.faults[place] for place in (2, 0, 4))
    faulty = [data.train.only(first)[0], data.test.only(second)[0]]
    log: list[dict[str, Any]] = [
        {"start": run.table.index[run.onset], "end": run.table.index[-1], "cause": run.fault}
        for run in faulty
    ]
    tables = {
        "history.csv": pd.concat([data.train[0].table, *(run.table for run in faulty)]),
        "log.csv": pd.DataFrame(log).set_index("start"),
        "known.csv": data.test.only(first)[0].table,
        "new.csv": data.train.only(unlogged)[0].table,
        "again.csv": data.test.only(unlogged)[0].table,
    }
    contents = {Path(folder, name): t.to_csv().encode() for name, t in tables.items()}
    for path, content in contents.items():
        if path.exists() and path.read_bytes() != content:
            raise InputError(f"{path} exists, and is left alone. Name another folder.")
    Path(folder).mkdir(parents=True, exist_ok=True)
    for path, content in contents.items():
        with atomic_write(path) as file:
            file.write(content)
        click.echo(f"Wrote {path}")
