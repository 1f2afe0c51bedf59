"""``tefd reproduce``: repeat the experiment of either paper."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tefd_bayes.cli import options
from tefd_bayes.cli.parallel import scheduler_option

if TYPE_CHECKING:
    from tefd_bayes.evaluation import Reproduction


@click.group()
def reproduce() -> None:
    """Repeat a paper's experiment, and set the results beside its own."""


def _shared_options(command: Callable[..., Any]) -> Callable[..., Any]:
    folder = click.Path(file_okay=False, path_type=Path)
    shared: list[Callable[..., Any]] = [
        scheduler_option,
        options.as_json,
        click.option("-o", "--output", type=folder, help="Write the tables and figures here."),
        click.option("--jobs", type=click.IntRange(1), help="Cores to use.  [default: all]"),
        click.option("--seed", type=click.IntRange(0, 2**31), default=0, show_default=True),
        click.option("--repeats", type=click.IntRange(1), default=5, show_default=True),
    ]
    for option in shared:
        command = option(command)
    return command


@reproduce.command("gp-tree")
@click.option(
    "--runs",
    "path",
    type=click.Path(exists=True, dir_okay=False),
    help="Parquet file of runs in Rieth's layout.",
)
@click.option("--generations", type=click.IntRange(1), default=1000, show_default=True)
@_shared_options
def gp_tree(
    path: str | Path | None,
    generations: int,
    repeats: int,
    seed: int,
    jobs: int | None,
    output: Path | None,
    as_json: bool,
) -> None:
    """Change-point probabilities into GP-evolved trees: Table 2.

    Without --runs, it reads tep-runs/train.parquet in the folder that TEFD_DATA names, or else
    simulates ten runs of each of 20 faults once, which needs the extra "simulate".
    """
    from tefd_bayes.datasets import load_onsets, load_rieth
    from tefd_bayes.evaluation import reproduce_gp_tree

    _prepare(output)
    if path is None and (root := os.environ.get("TEFD_DATA")):
        path = next(Path(root).glob("tep-runs/train.parquet"), None)
    click.echo(f"note: the runs are {f'from {path}' if path else 'simulated'}", err=True)
    work: dict[str, Any] = {"n_jobs": jobs or -1, "progress": True}
    runs = load_rieth(path) if path else load_onsets(**work)
    result = reproduce_gp_tree(
        runs, repeats=repeats, generations=generations, random_state=seed, **work
    )
    _deliver(result, output, as_json)


@reproduce.command("wavelet-efs")
@click.option(
    "--monitor/--no-monitor", default=True, help="Add the default monitor as a further row."
)
@_shared_options
def wavelet_efs(
    monitor: bool, repeats: int, seed: int, jobs: int | None, output: Path | None, as_json: bool
) -> None:
    """Eight preprocessors into evolving fuzzy rules: Tables 3 to 5.

    The runs are simulated once and then cached, which needs the extra "simulate".
    """
    from tefd_bayes.datasets import load_on_off
    from tefd_bayes.evaluation import reproduce_wavelet_efs

    _prepare(output)
    work: dict[str, Any] = {"n_jobs": jobs or -1, "progress": True}
    result = reproduce_wavelet_efs(
        load_on_off(**work), repeats=repeats, monitor=monitor, random_state=seed, **work
    )
    _deliver(result, output, as_json)


def _prepare(output: Path | None) -> None:
    """Find out before the long work, not after it, whether the folder can be made."""
    if output:
        output.mkdir(parents=True, exist_ok=True)


def _deliver(result: "Reproduction", output: Path | None, as_json: bool) -> None:
    click.echo(json.dumps(result.to_dict(), indent=2) if as_json else result.to_markdown())
    if output:
        click.echo(f"Wrote {', '.join(map(str, result.save(output)))}", err=True)
    else:
        click.echo("note: --output FOLDER also draws the figures", err=True)
