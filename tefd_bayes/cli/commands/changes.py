"""``tefd changes``: when each sensor's level, slope or spread changed."""

import json
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tefd_bayes._shared.errors import InputError
from tefd_bayes.cli.reading import INPUT_FILE, load_runs, reading_options

if TYPE_CHECKING:
    from tefd_bayes.changepoint.segmentation import Change, Segmentation, Shift

_PICTURES = (".png", ".svg", ".pdf")
_MOMENTS, _TOGETHER, _NAMED = 8, 3, 4  # most moments shown; least sensors in one; sensors named
_REACH = 3  # rows on each side of a moment within which sensors change together
_SHORT_LIST = 30  # lines; a longer list would push the moments off the screen


@click.command()
@click.argument("file", type=INPUT_FILE)
@click.option("--sensor", "sensors", metavar="NAME", multiple=True, help="Only this sensor.")
@click.option("--run", "run_name", metavar="NAME", help="Only this run of a file that has several.")
@click.option(
    "--plot",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Draw the changes in this .png, .svg or .pdf file.",
)
@click.option("--all", "list_all", is_flag=True, help="List every change, however many.")
@click.option("--json", "as_json", is_flag=True, help="Print every detail as JSON.")
@reading_options
def changes(
    file: str,
    sensors: tuple[str, ...],
    run_name: str | None,
    plot: Path | None,
    list_all: bool,
    as_json: bool,
    reading: dict[str, Any],
) -> None:
    """Find when each sensor's level, slope or spread changed.

    FILE is an export as it is, or - for standard input. It needs no model and no tuning. Rows count
    from 0, and an onset is the first row of the new regime. The moments at which many sensors
    changed together come first.
    """
    if plot and plot.suffix.lower() not in _PICTURES:
        raise InputError(f"--plot needs a .png, .svg or .pdf file, not {plot.name!r}")
    if plot and not plot.parent.is_dir():
        raise InputError(f"--plot: there is no folder {plot.parent}")

    from tefd_bayes.changepoint import segment
    from tefd_bayes.io import reading_info
    from tefd_bayes.report.terminal import heading

    tables = {run.name: run.table.select_dtypes("number") for run in load_runs(file, reading)}
    run_names = _choose("run", [] if run_name is None else [run_name], list(tables))
    if plot and len(run_names) > 1:
        raise InputError(f"--plot draws one run: choose it with --run, such as {run_names[0]!r}")

    records, pages = [], []
    for name in run_names:
        table = tables[name]
        where = f"run {name}: " * (len(tables) > 1)
        try:
            result = segment(table[_choose("sensor", sensors, list(table.columns))])
        except InputError as error:
            raise InputError(f"{where}{error}") from error
        _note_skipped(result, where)
        if as_json:
            records += [{"run": name, **record} for record in _records(result)]
        else:
            pages.append(heading(where + _headline(result)))
            if moments := _moments(result):
                pages += ["When the most sensors changed together:", _moment_table(result, moments)]
            if (
                moments
                and not list_all
                and sum(len(c.shifts) for c in result.changes) > _SHORT_LIST
            ):
                pages.append("Add --all to list every change, or --sensor NAME for one sensor's.")
            else:
                pages += _tables(result, reading_info(table).units)
    if as_json:
        click.echo(json.dumps({"changes": records}, indent=2, allow_nan=False))
    else:
        click.echo("\n\n".join(pages))
    if plot:
        _save_plot(result, plot)


def _choose(noun: str, wanted: Sequence[str], names: list[str]) -> list[str]:
    for name in wanted:
        if name not in names:
            (closest,) = get_close_matches(name, names, n=1, cutoff=0)
            raise InputError(f"there is no {noun} named {name!r}; the closest is {closest!r}")
    return list(dict.fromkeys(wanted)) or names


def _note_skipped(result: "Segmentation", where: str) -> None:
    from tefd_bayes._shared.words import and_list
    from tefd_bayes.report.words import printable

    if result.skipped:
        names = and_list([str(name) for name in result.skipped])
        click.echo(printable(f"note: {where}too few valid readings to segment {names}"), err=True)


def _headline(result: "Segmentation") -> str:
    count, sensors = len(result.changes), result.data.shape[1] - len(result.skipped)
    found = f"{count:,} change{'s' * (count > 1)}" if count else "No change"
    return f"{found} in {len(result.data):,} rows of {sensors:,} sensor{'s' * (sensors > 1)}"


def _moments(result: "Segmentation") -> list[tuple[int, list[str]]]:
    """Return the onsets near which the most sensors changed, each with those, strongest first."""
    import numpy as np

    onsets, left = result.onsets, np.ones(len(result.changes), dtype=bool)
    sizes = np.array([len(change.shifts) for change in result.changes])
    moments: list[tuple[int, list[str]]] = []
    while left.any() and len(moments) < _MOMENTS:
        by_row = np.bincount(onsets[left], sizes[left], len(result.data))
        nearby = np.convolve(by_row, np.ones(2 * _REACH + 1))[onsets + _REACH]
        near = left & (np.abs(onsets - onsets[(nearby * left).argmax()]) <= _REACH)
        shifts = [shift for j in np.flatnonzero(near) for shift in result.changes[j].shifts]
        names = [str(shift.sensor) for shift in sorted(shifts, key=lambda s: -s.log_odds)]
        moments.append((int(onsets[(sizes * near).argmax()]), list(dict.fromkeys(names))))
        left &= ~near
    moments.sort(key=lambda moment: -len(moment[1]))
    return [m for m in moments if len(m[1]) >= max(_TOGETHER, len(moments[0][1]) / 4)]


def _moment_table(result: "Segmentation", moments: list[tuple[int, list[str]]]) -> str:
    from tefd_bayes.report.terminal import table
    from tefd_bayes.report.words import PlantTime

    clock = PlantTime(result.data.index)
    rows = [
        [
            "" if clock.times is None else str(onset),
            clock.at(onset),
            str(len(names)),
            ", ".join(names[:_NAMED]) + f" and {len(names) - _NAMED} more" * (len(names) > _NAMED),
        ]
        for onset, names in moments
    ]
    return table(["row", "onset", "sensors", "strongest first"], rows, right={"row", "sensors"})


def _tables(result: "Segmentation", units: dict[str, str]) -> Iterator[str]:
    """List mere turns apart, so that they do not bury the changes in steady sensors."""
    turns = {c for c in result.changes if all(s.may_be_drift for s in c.shifts)}
    if firm := [change for change in result.changes if change not in turns]:
        yield _table(result, firm, units)
    if turns:
        yield "In sensors that wander, where these turns may be mere drift:"
        yield _table(result, [change for change in result.changes if change in turns], units)


def _table(result: "Segmentation", listed: "list[Change]", units: dict[str, str]) -> str:
    from tefd_bayes._shared.words import numbers
    from tefd_bayes.report.terminal import table
    from tefd_bayes.report.words import PlantTime

    clock = PlantTime(result.data.index)

    def cells(shift: "Shift") -> list[str]:
        before, after = (getattr(side, shift.kind) for side in (shift.before, shift.after))
        unit = units.get(str(shift.sensor), "") + " per row" * (shift.kind == "slope")
        chance = ">0.99" if shift.p_change > 0.99 else f"{shift.p_change:.2f}"
        chance = "" if shift.may_be_drift else chance
        return [str(shift.sensor), shift.kind, *numbers(before, after), unit.strip(), chance]

    rows = []
    for change in listed:
        credible = [change.onset, *change.credible_set(0.9)]
        when = [
            "" if clock.times is None else str(change.onset),
            clock.at(change.onset),
            clock.between(min(credible), max(credible), beside=change.onset),
        ]
        rows.append([*when, *cells(change.shifts[0])])
        rows += [["", "", "", *cells(shift)] for shift in change.shifts[1:]]
    header = ["row", "onset", "90% within", "sensor", "kind", "before", "after", "unit", "p"]
    return table(header, rows, right={"row", "before", "after", "p"})


def _records(result: "Segmentation") -> list[dict[str, Any]]:
    import pandas as pd

    from tefd_bayes.report.records import plain

    index = result.data.index
    timed = isinstance(index, pd.DatetimeIndex)
    return [
        plain(
            {
                "onset": change.onset,
                "onset_time": index[change.onset].isoformat() if timed else None,
                "credible_set": change.credible_set(0.9),
                "p_change": change.p_change,
                "kind": change.kind,
                "sensors": [
                    {
                        "sensor": shift.sensor,
                        "onset": shift.onset,
                        "kind": shift.kind,
                        "p_change": shift.p_change,
                        "may_be_drift": shift.may_be_drift,
                        "before": shift.before._asdict(),
                        "after": shift.after._asdict(),
                    }
                    for shift in change.shifts
                ],
            }
        )
        for change in result.changes
    ]


def _save_plot(result: "Segmentation", path: Path) -> None:
    import matplotlib.pyplot as plt

    from tefd_bayes._shared.files import atomic_write

    plt.switch_backend("agg")
    figure = result.plot()
    with atomic_write(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=120)
    plt.close(figure)
    click.echo(f"Wrote {path}", err=True)
