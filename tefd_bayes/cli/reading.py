"""The reading options that all commands share, and reading with the notes on standard error."""

import functools
import re
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    import pandas as pd

    from tefd_bayes.io import Run

# An input file, or "-" for standard input.
INPUT_FILE = click.Path(exists=True, dir_okay=False, allow_dash=True)

_OPTIONS: dict[str, dict[str, Any]] = {
    "encoding": {"metavar": "NAME", "help": "Text encoding, such as cp1251."},
    "delimiter": {"metavar": "CHAR", "help": "Between cells: a character, tab or space."},
    "decimal": {"type": click.Choice([".", ","]), "help": "Decimal mark."},
    "header": {
        "type": click.IntRange(0),
        "metavar": "LINE",
        "help": "Line that names the columns, from 1; 0 for none.",
    },
    "sheet": {"metavar": "NAME", "help": "Sheet of a workbook."},
    "layout": {
        "type": click.Choice(["wide", "long", "transposed"]),
        "help": "A column per tag, a row per reading, or a row per tag.",
    },
    "time_column": {"metavar": "NAME", "help": "Column of timestamps, or none."},
    "time_format": {
        "metavar": "FORMAT",
        "help": "A strptime format, excel, unix, unix-ms, -us or -ns.",
    },
    "date_order": {"type": click.Choice(["dmy", "mdy", "ymd"]), "help": "How to read 04/03/26."},
    "timezone": {"metavar": "ZONE", "help": "The plant's time zone, such as Europe/Berlin."},
    "tag_column": {"metavar": "NAME", "help": "Long layout: column of tag names."},
    "value_column": {"metavar": "NAME", "help": "Long layout: column of values."},
    "quality_column": {"metavar": "NAME", "help": "Long layout: column of quality, or none."},
    "good_quality": {"metavar": "CODE", "multiple": True, "help": "Quality of a good reading."},
    "missing": {"metavar": "NUMBER", "multiple": True, "help": "Number that marks a bad value."},
    "keep": {"metavar": "NAME", "multiple": True, "help": "Keep a column that was left out."},
    "interval": {"metavar": "TIME", "help": "Align tags on a grid of this step, such as 1min."},
    "max_gap": {"metavar": "TIME", "help": "When aligning, hold a reading at most this long."},
    "label_column": {"metavar": "NAME", "help": "Column with each row's class, or none."},
    "run_column": {"metavar": "NAME", "help": "Column that tells runs or assets apart, or none."},
    "fault_start": {
        "type": click.IntRange(1),
        "metavar": "SAMPLE",
        "help": "Rieth's layout: first faulty sample.  [default: by the runs' length]",
    },
}


def reading_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the reading options to a command, which gets those given as one dict, ``reading``.

    Put it directly above the function, so that these options come last in the help.
    """

    @functools.wraps(command)
    def gather(*args: Any, **kwargs: Any) -> Any:
        values = {name: kwargs.pop(name) for name in _OPTIONS}
        reading = {name: value for name, value in values.items() if value not in (None, ())}
        return command(*args, reading=reading, **kwargs)

    for name, settings in reversed(_OPTIONS.items()):
        click.option("--" + name.replace("_", "-"), **settings)(gather)
    return gather


def flags_only(message: str) -> str:
    """Drop the Python spelling that follows each reading option in a message."""
    return re.sub(rf" \((?:{'|'.join(_OPTIONS)})=[^()]*\)", "", message)


def note(text: str) -> None:
    """Say something on standard error."""
    click.echo(f"note: {text}", err=True)


def print_notes(table: "pd.DataFrame", seen: set[str] | None = None) -> None:
    """Say on standard error what was assumed in reading a table, but for the notes in `seen`."""
    from tefd_bayes.io import reading_info

    seen = set() if seen is None else seen
    info = reading_info(table)
    for text in info.notes:
        if text not in seen:
            seen.add(text)
            note(f"{info.source}: {flags_only(text)}")


def load_runs(path: str, reading: dict[str, Any]) -> "list[Run]":
    """Read the runs of a file, and print each note once."""
    from tefd_bayes.datasets.tep import with_rieth_onset
    from tefd_bayes.io import read_runs

    runs = read_runs(path, **reading)
    seen: set[str] = set()
    for run in runs:
        print_notes(run.table, seen)
    if "fault_start" in reading:
        return runs
    dated = list(map(with_rieth_onset, runs))
    if dated != runs:
        note(f"{path}: faults are taken to start as in Rieth's data set; see --fault-start")
    elif any(run.onset == 0 and "simulationRun" in run.name for run in runs):
        note(f"{path}: faults are taken to start at the first sample; see --fault-start")
    return dated


def load_chunks(path: str, reading: dict[str, Any]) -> "Iterator[pd.DataFrame]":
    """Read a long file in chunks, and print each note once."""
    from tefd_bayes.io import read_chunks

    seen: set[str] = set()
    for table in read_chunks(path, **reading):
        print_notes(table, seen)
        yield table
