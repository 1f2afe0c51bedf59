"""Options that several commands take, and the check that protects their inputs."""

import os
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tefd_bayes._shared.errors import InputError

if TYPE_CHECKING:
    from tefd_bayes.monitor import FaultMonitor

EVENT_EXIT_CODE = 3  # 1 is Python's for a crash, and 2 is ours for bad input
MODEL_FILE = click.Path(exists=True, dir_okay=False)
OUTPUT_FILE = click.Path(dir_okay=False, writable=True)

normal = click.option(
    "--normal", metavar="FROM..TO", multiple=True, help="A period in which the plant was well."
)
exclude = click.option(
    "--exclude", metavar="FROM..TO", multiple=True, help="A period to leave out, such as a stop."
)
ignore = click.option(
    "--ignore", metavar="TAG", multiple=True, help="A tag to leave out, or a pattern: 'LAB-*'."
)
inputs = click.option(
    "--input",
    "inputs",
    metavar="TAG",
    multiple=True,
    help="A tag that drives the plant, such as its load. It explains, and never alarms.",
)
running = click.option("--running", metavar="TEST", help="When the plant is on: 'amps > 5'.")
false_alarm_rate = click.option(
    "--false-alarm-rate",
    type=click.FloatRange(0, 0.5, min_open=True, max_open=True),
    metavar="SHARE",
    help="Share of healthy rows that may be flagged.  [default: 0.01]",
)
classifier = click.option(
    "--classifier",
    type=click.Choice(["tree", "fuzzy"]),
    default="tree",
    show_default=True,
    help="What names the faults.",
)
event_numbers = click.option(
    "--event",
    "numbers",
    type=click.IntRange(1),
    metavar="N",
    multiple=True,
    help="An event's number in tefd diagnose with this model.",
)
exit_code = click.option(
    "--exit-code", is_flag=True, help=f"Exit with {EVENT_EXIT_CODE} if there is an event."
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def revision(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options that choose rows of a file, and name a model before and after."""
    for option in [
        exclude,
        click.option("--period", "periods", metavar="FROM..TO", multiple=True, help="When it was."),
        event_numbers,
        click.option("-o", "--output", type=OUTPUT_FILE, required=True, help="The new model."),
        click.option("-m", "--model", type=MODEL_FILE, required=True, help="The old model."),
    ]:
        command = option(command)
    return command


def load_monitor(path: str, reading: dict[str, Any] | None = None) -> "FaultMonitor":
    """Open a model, and add to the `reading` options what its data need."""
    from tefd_bayes.monitor import FaultMonitor, load

    if not isinstance(model := load(path), FaultMonitor):
        raise InputError(
            f"{path} holds only a classifier ({type(model).__name__}), which is for use from "
            "Python. Give a model from tefd fit or FaultMonitor.save."
        )
    if reading is not None and (states := model.columns_.states):
        # A file that shows only Running and Stopped of its states would be read as a switch.
        reading["keep"] = list(dict.fromkeys([*reading.get("keep", ()), *states]))
    return model


def check_outputs(outputs: Iterable[str | None], inputs: Iterable[str | None]) -> None:
    """Refuse, before any work, an output that is an input, is named twice or has no folder."""
    taken = {_identity(path): f"the input {path}" for path in inputs if path}
    for path in filter(None, outputs):
        if path == "-" or (Path(path).exists() and not Path(path).is_file()):
            raise InputError(f"Cannot write to {path}: name an ordinary file.")
        if (identity := _identity(path)) in taken:
            raise InputError(f"Writing {path} would overwrite {taken[identity]}.")
        if not Path(path).resolve().parent.is_dir():
            raise InputError(f"Cannot write {path}: its folder does not exist.")
        taken[identity] = "another output"


def check_suffix(option: str, path: str | None, *suffixes: str) -> None:
    """Refuse a name that does not say what the file is to hold."""
    if path and Path(path).suffix.lower() not in suffixes:
        raise click.BadParameter(f"end {path} in {' or '.join(suffixes)}.", param_hint=option)


def check_model_output(path: str) -> None:
    """Refuse to put a model in the place of data, as ``tefd fit -o *.csv`` would."""
    import zipfile

    if Path(path).is_file() and Path(path).stat().st_size and Path(path).suffix != ".tefd":
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
            if "manifest.json" in archive.namelist():
                return
        raise InputError(f"{path} exists and is no model, so it is left alone. Name another file.")


def check_events_output(path: str) -> None:
    """Refuse to put events in the place of an export, as ``--events *.csv`` would."""
    if Path(path).suffix.lower() == ".csv" and Path(path).is_file():
        with Path(path).open(encoding="utf-8-sig", errors="replace") as file:
            header = file.readline(1000)
        if header and "first_movers" not in header:
            raise InputError(
                f"{path} exists and is no list of events, so it is left alone. Name another file."
            )


def check_rows_output(path: str) -> None:
    """Refuse to put judged rows in the place of an export, as ``--rows *.csv`` would."""
    import pyarrow as pa
    from pyarrow import csv, parquet

    if Path(path).is_file() and Path(path).stat().st_size:
        is_csv = Path(path).suffix.lower() == ".csv"
        with suppress(pa.ArrowInvalid, UnicodeError), Path(path).open("rb") as file:
            names = (csv.open_csv(file).schema if is_csv else parquet.read_schema(file)).names
            if {"row", "score", "fault", "event"}.issubset(names):
                return
        raise InputError(
            f"{path} exists and holds no scores, so it is left alone. Name another file."
        )


def _identity(path: str) -> object:
    """Return what all names of one file share: links, and standard input redirected from it."""
    with suppress(OSError):
        status = os.fstat(sys.stdin.fileno()) if path == "-" else Path(path).stat()
        return status.st_dev, status.st_ino
    return Path(path).resolve()
