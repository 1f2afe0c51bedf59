"""``tefd evaluate``: a back-test on labelled runs, beside the baselines."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tefd_bayes._shared.errors import InputError
from tefd_bayes._shared.files import atomic_write
from tefd_bayes.cli import options
from tefd_bayes.cli.parallel import scheduler_option
from tefd_bayes.cli.reading import load_runs, reading_options

if TYPE_CHECKING:
    from tefd_bayes.datasets import Dataset, Runs
    from tefd_bayes.evaluation import Evaluation
    from tefd_bayes.io import Run as FileRun

_EXISTING = click.Path(exists=True, path_type=Path)
_WAYS = (
    "Give one of: FILES with --train-on FROM..TO; --train with --test (each takes one file or "
    "folder, and may be repeated); the folder of the Braatz files; --dataset."
)


@click.command()
@click.argument("files", nargs=-1, type=_EXISTING)
@click.option("--train-on", metavar="FROM..TO", help="Fit on this period of FILES; test after it.")
@click.option("--train", multiple=True, type=_EXISTING, help="File or folder of runs to fit on.")
@click.option("--test", multiple=True, type=_EXISTING, help="File or folder of runs to test on.")
@click.option(
    "--labels",
    "log",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A log of faults: start, end, cause.",
)
@click.option(
    "--dataset",
    type=click.Choice(["sample", "tep"]),
    help="The bundled sample, or the Braatz files (downloaded once).",
)
@click.option("--normal-only", is_flag=True, help="Fit without the faulty rows: detection alone.")
@options.ignore
@options.false_alarm_rate
@click.option(
    "--classifier", type=click.Choice(["tree", "fuzzy"]), default="tree", show_default=True
)
@click.option("--baselines/--no-baselines", default=True, help="Score textbook methods too.")
@click.option("--repeats", type=click.IntRange(1), default=1, help="Fits, each with its own seed.")
@click.option("--seed", type=click.IntRange(0, 2**31), default=0, show_default=True)
@click.option("--jobs", type=click.IntRange(1), help="Cores to use.  [default: all]")
@click.option(
    "--plot",
    type=options.OUTPUT_FILE,
    help="Draw the confusion matrix in this .png, .svg or .pdf file.",
)
@options.as_json
@scheduler_option
@reading_options
def evaluate(
    normal_only: bool,
    ignore: tuple[str, ...],
    false_alarm_rate: float | None,
    classifier: str,
    baselines: bool,
    repeats: int,
    seed: int,
    jobs: int | None,
    plot: str | None,
    as_json: bool,
    **source: Any,
) -> None:
    """Back-test the monitor on labelled runs, beside textbook methods.

    \b
      tefd evaluate export.csv --labels log.csv --train-on ..2026-03-31
      tefd evaluate --train spring/ --test summer/
      tefd evaluate tep-braatz/
      tefd evaluate --dataset sample

    Labels come from a label column or from --labels. A training file with neither is normal.
    """  # noqa: D301
    options.check_suffix("--plot", plot, ".png", ".svg", ".pdf")
    options.check_outputs([plot], [])

    from tefd_bayes import evaluation
    from tefd_bayes.datasets import Run
    from tefd_bayes.report.context import Context

    context = Context(ignore=ignore)
    data = _load(**source).map(lambda r: Run(r.name, context.without_ignored(r.table), r.labels))
    context.check_all_matched()
    rate: dict[str, Any] = {"false_alarm_rate": false_alarm_rate} if false_alarm_rate else {}
    result = evaluation.evaluate(
        data.without_training_faults() if normal_only else data,
        classifier=classifier,
        baselines=baselines,
        repeats=repeats,
        random_state=seed,
        n_jobs=jobs or -1,
        progress=True,
        **rate,
    )
    click.echo(json.dumps(result.to_dict(), indent=2) if as_json else _tables(result, repeats))
    if plot:
        with atomic_write(plot) as file:
            result.plot_confusion().savefig(file, format=Path(plot).suffix[1:].lower(), dpi=120)


def _load(
    files: tuple[Path, ...],
    train_on: str | None,
    train: tuple[Path, ...],
    test: tuple[Path, ...],
    log: Path | None,
    dataset: str | None,
    reading: dict[str, Any],
) -> "Dataset":
    from tefd_bayes.datasets import Dataset, load_sample, load_tep
    from tefd_bayes.evaluation import split_runs
    from tefd_bayes.io import period_mask

    given = {"files": files, "train_on": train_on, "train": train, "test": test, "log": log}
    named = {name for name, value in {**given, "dataset": dataset}.items() if value}
    if named == {"dataset"}:
        return load_sample() if dataset == "sample" else load_tep(progress=True)
    if named == {"files"} and len(files) == 1 and (files[0] / "d00.dat").exists():
        return load_tep(files[0])
    if named - {"log"} == {"files", "train_on"}:
        (runs,) = _labelled([_read(files, log, reading)], log, reading)
        return split_runs(runs, lambda index: period_mask(str(train_on), index, **reading))
    if named - {"log"} == {"train", "test"}:
        parts = [_read(train, log, reading), _read(test, log, reading)]
        fitted, tested = _labelled(parts, log, reading)
        return Dataset(fitted, tested)
    raise click.UsageError(_WAYS)


def _read(paths: tuple[Path, ...], log: Path | None, reading: dict[str, Any]) -> "list[FileRun]":
    """Return the runs of files, and of the visible files in folders; the log is none of them."""
    runs = []
    for path in paths:
        for file in sorted(path.glob("[!.]*")) if path.is_dir() else [path]:
            if not (file.is_dir() or (log and file.samefile(log))):
                runs += load_runs(str(file), reading)
    return runs


def _labelled(
    parts: "list[list[FileRun]]", log: Path | None, reading: dict[str, Any]
) -> "list[Runs]":
    """Label every run of each part. The last part is scored, so its labels are never assumed."""
    from tefd_bayes._shared.names import NORMAL
    from tefd_bayes.cli.labelling import logged_labels
    from tefd_bayes.datasets import Run, Runs

    if not log and (unscorable := [run.name for run in parts[-1] if run.labels is None]):
        raise InputError(
            f"{unscorable[0]} has no labels to score against; give --labels or --label-column."
        )

    def own_labels(run: "FileRun") -> Any:
        if run.labels is None:
            click.echo(f"note: {run.name}: it has no labels, so all of it is normal", err=True)
        return NORMAL if run.labels is None else run.labels

    runs = [run for part in parts for run in part]
    labels = iter(logged_labels(log, runs, reading) if log else map(own_labels, runs))
    return [Runs(Run(run.name, run.table, next(labels)) for run in part) for part in parts]


def _tables(result: "Evaluation", repeats: int) -> str:
    from tefd_bayes.evaluation import as_markdown

    def shown(table: Any) -> str:
        return as_markdown(table.dropna(axis=1, how="all"))

    summary = result.summary().drop(columns="harmonic_mean")
    parts = [shown(summary)]
    if repeats > 1:
        spread = result.spread()[summary.columns].dropna(how="all")
        parts += [f"Those are means of {repeats} repeats. Standard deviations:", shown(spread)]
    if len(by_fault := result.per_fault()):
        parts += ["tefd, by fault:", shown(by_fault), "Delays and onset errors are median rows."]
    return "\n\n".join(parts)
