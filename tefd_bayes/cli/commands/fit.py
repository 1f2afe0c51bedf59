"""``tefd fit``: learn a plant's normal behaviour, and its faults where they are labelled."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tefd_bayes.cli import options
from tefd_bayes.cli.parallel import scheduler_option
from tefd_bayes.cli.reading import INPUT_FILE, load_runs, reading_options

if TYPE_CHECKING:
    import numpy as np

    from tefd_bayes.io import Run
    from tefd_bayes.report.context import Context


def _named_files(
    ctx: click.Context, param: click.Parameter, values: tuple[str, ...]
) -> list[tuple[str, str]]:
    pairs = []
    for value in values:
        name, _, path = value.partition("=")
        if not (name.strip() and path):
            raise click.BadParameter(f"write it as NAME=FILE, not {value!r}.")
        path = str(INPUT_FILE.convert(str(Path(path).expanduser()), param, ctx))
        pairs.append((name.strip(), path))
    return pairs


@click.command()
@click.argument("files", nargs=-1, required=True, type=INPUT_FILE)
@click.option("-o", "--output", type=options.OUTPUT_FILE, required=True, help="The model to write.")
@click.option("--labels", "log", type=INPUT_FILE, help="A log of faults: start, end, cause.")
@click.option(
    "--fault",
    "faults",
    metavar="NAME=FILE",
    multiple=True,
    callback=_named_files,
    help="One more file, which shows this fault.",
)
@options.normal
@options.exclude
@options.ignore
@options.inputs
@options.running
@options.classifier
@options.false_alarm_rate
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, metavar="N", help="Seed.")
@click.option("--jobs", type=click.IntRange(1), metavar="N", help="Cores to use.  [default: all]")
@options.as_json
@scheduler_option
@reading_options
def fit(
    files: tuple[str, ...],
    output: str,
    log: str | None,
    faults: list[tuple[str, str]],
    inputs: tuple[str, ...],
    running: str | None,
    classifier: str,
    false_alarm_rate: float | None,
    seed: int,
    jobs: int | None,
    as_json: bool,
    **known: Any,
) -> None:
    """Learn normal operation, and any labelled faults.

    Every row of FILES counts as normal, unless a label column or the log says otherwise. With
    --normal, only those periods and the labelled faults are used.

    \b
      tefd fit good-week.csv -o plant.tefd
      tefd fit march.csv april.csv --labels log.csv -o plant.tefd
      tefd fit good-week.csv --fault "pump wear=june.csv" -o plant.tefd
    """  # noqa: D301
    options.check_outputs([output], [*files, log, *(path for _, path in faults)])
    options.check_model_output(output)

    from tefd_bayes.monitor import FaultMonitor
    from tefd_bayes.report.context import Context
    from tefd_bayes.report.model_card import describe_model
    from tefd_bayes.report.records import plain

    tables, labels = _training_data(files, faults, log, Context(**known))
    monitor = FaultMonitor(
        classifier=classifier,
        random_state=seed,
        inputs=list(inputs) or None,
        running=running,
        n_jobs=jobs or -1,
        verbose=True,
    )
    monitor.false_alarm_rate = false_alarm_rate or monitor.false_alarm_rate
    monitor.fit(tables, labels).save(output)
    if as_json:
        click.echo(json.dumps(plain(monitor.summary()), indent=2, allow_nan=False))
    else:
        click.echo(describe_model(monitor, f"Wrote {output}"))


def _training_data(
    files: tuple[str, ...], faults: list[tuple[str, str]], log: str | None, context: "Context"
) -> tuple[list[Any], list[Any]]:
    """Return the runs, and for each a name per row, which is None for a row left out."""
    from tefd_bayes._shared.names import NORMAL
    from tefd_bayes.cli.labelling import logged_labels
    from tefd_bayes.report.history import History

    # A pattern such as *.csv also brings the log and the fault files, which are not normal data.
    others = {Path(path).resolve() for path in [log, *(path for _, path in faults)] if path}
    paths = [path for path in dict.fromkeys(files) if Path(path).resolve() not in others]
    runs = [run for path in paths for run in load_runs(path, context.reading)]
    all_labels = (
        logged_labels(log, runs, context.reading) if log else [_own_labels(r, None) for r in runs]
    )
    for fault, path in faults:
        for run in load_runs(path, context.reading):
            runs.append(run)
            all_labels.append(_own_labels(run, fault))
    histories = [History([run.table], context) for run in runs]
    for history, labels in zip(histories, all_labels, strict=True):
        if context.normal:
            labels[(labels == NORMAL) & ~context.known_good(history.index)] = None
        labels[history.excluded] = None
    tables = [context.without_ignored(table) for history in histories for table in history]
    context.check_all_matched()
    if tables:
        _check_same_tags(tables)
    return tables, all_labels


def _check_same_tags(tables: list[Any]) -> None:
    """Refuse files of which one lacks another's tags: the first would decide what is watched."""
    from tefd_bayes._shared.errors import InputError
    from tefd_bayes.io.info import listed, reading_info

    fewest, most = (pick(tables, key=lambda table: table.shape[1]) for pick in (min, max))
    if fewest.shape[1] < most.shape[1]:
        present = {tag.casefold() for tag in fewest}
        lacking = [tag for tag in most if tag.casefold() not in present]
        raise InputError(
            f"{reading_info(fewest).source} lacks {listed(lacking)}, which "
            f"{reading_info(most).source} has. Export it again, or leave tags out with --ignore."
        )


def _own_labels(run: "Run", fault: str | None) -> "np.ndarray":
    """Return a run's labels. In a fault's file, a label column says which rows show it."""
    import numpy as np

    from tefd_bayes._shared.names import NORMAL

    if run.labels is None:
        return np.full(len(run.table), fault or NORMAL, dtype=object)
    labels = run.labels.astype(object)
    if fault is not None:
        labels[labels != NORMAL] = fault
    return labels
