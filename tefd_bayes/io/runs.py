"""The runs within a file, and the class of each row."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from tefd_bayes._shared.errors import InputError
from tefd_bayes._shared.names import NORMAL
from tefd_bayes.io import cells
from tefd_bayes.io.options import option
from tefd_bayes.io.parser import Parser
from tefd_bayes.io.times import encode

RIETH_ONSETS = {500: 20, 960: 160}  # by the length of a run
_HEALTHY = {"", "0", "false", "no", "ok", "none", "healthy", NORMAL}
_FLAGS = {"anomaly": "anomaly", "isanomaly": "anomaly", "attack": "attack"}


class Run(NamedTuple):
    """One run of a file.

    Attributes
    ----------
    name : str
    table : pandas.DataFrame
    labels : ndarray of str or None
        A name for each row, "normal" for the healthy class; None if the file has no labels.
    """

    name: str
    table: pd.DataFrame
    labels: np.ndarray | None


def class_name(text: str, column: str = "") -> str:
    """Return the class that a label stands for: 0 is "normal", and 4 is "fault 4"."""
    name = _whole(text)
    if name.lower() in _HEALTHY:
        return NORMAL
    if name.lower() in ("1", "true", "yes") and cells.keyword(column) in _FLAGS:
        return _FLAGS[cells.keyword(column)]
    if name.lower() in ("true", "yes"):
        return "fault"
    return f"fault {name}" if cells.is_number(name) else name


def split_runs(parser: Parser, text: pa.Table, rows: np.ndarray) -> list[tuple[str, np.ndarray]]:
    """Return each run's name and rows, in order of appearance."""
    roles = [role for role in ("label", "run") if role in parser.columns.other]
    if "run" not in roles or not _is_rieth(parser):
        roles = [role for role in roles if role == "run"]
    if not roles:
        return [(parser.source, rows)]
    keys = {}
    for role in roles:
        codes, texts = encode(text[role])
        names = np.array([_whole(name) for name in texts.to_pylist()], dtype=object)
        keys[parser.columns.names[parser.columns.other[role]]] = names[codes[rows]]
    samples = _samples(parser, text)
    runs = []
    for key, group in pd.Series(rows).groupby([*keys.values()], sort=False):
        own = group.to_numpy()
        if samples is not None:
            own = own[np.argsort(samples[own], kind="stable")]
        elif np.ptp(group.index) >= len(own) and not parser.options.run_column:
            column = next(iter(keys))
            raise InputError(
                f"{column!r} returns to earlier values, so it may be a sensor; give "
                f"{option('run_column', 'none')} or {option('run_column', column)}"
            )
        runs.append((", ".join(f"{a} {b}" for a, b in zip(keys, key, strict=True)), own))
    if len(runs) > 1:
        parser.notes.add(f"it holds {len(runs):,} runs, one after another")
    return runs


def read_classes(parser: Parser, text: pa.Table) -> np.ndarray | None:
    """Return the class of each row of the file, or None if it has no labels."""
    if "label" not in parser.columns.other:
        return None
    column = parser.columns.names[parser.columns.other["label"]]
    codes, texts = encode(text["label"])
    labels = np.array([class_name(name, column) for name in texts.to_pylist()], dtype=object)[codes]
    samples, start = _samples(parser, text), parser.options.fault_start
    if samples is not None and _is_rieth(parser) and not start:
        onset = RIETH_ONSETS.get(np.nanmax(samples, initial=0))
        if start := onset and onset + 1:
            parser.notes.add(
                f"faults are taken to start at sample {start}, as in Rieth's runs of this length; "
                f"see {option('fault_start')}"
            )
    if samples is not None and start:
        labels[samples < start] = NORMAL
    elif _is_rieth(parser) and (labels != NORMAL).any():
        parser.notes.add(
            f"faults are taken to start at the first sample; give {option('fault_start')}: "
            "21 in Rieth's training files, 161 in the test files"
        )
    return labels


def _is_rieth(parser: Parser) -> bool:
    """Tell a label that names a whole run's fault, and so is part of the run's name."""
    place = parser.columns.other.get("label")
    return place is not None and cells.keyword(parser.columns.names[place]) == "faultnumber"


def _samples(parser: Parser, text: pa.Table) -> np.ndarray | None:
    if "sample" not in parser.columns.other:
        return None
    return parser.numbers.read([text["sample"]])[0]


def _whole(text: str) -> str:
    name = cells.tidy(text)
    return name[:-2] if name.endswith((".0", ",0")) and cells.is_number(name) else name
