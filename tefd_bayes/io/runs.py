"""The runs within a file, and the class of each row."""

import numpy as np
import pandas as pd
import pyarrow as pa

from tefd_bayes._shared.errors import InputError
from tefd_bayes._shared.names import NORMAL
from tefd_bayes.io import cells
from tefd_bayes.io.options import option
from tefd_bayes.io.parser import Parser
from tefd_bayes.io.times import encode

_HEALTHY = {"", "0", "false", "no", "ok", "none", "healthy", NORMAL}
_FLAGS = {"anomaly": "anomaly", "isanomaly": "anomaly", "attack": "attack"}


def class_name(text: str, column: str = "") -> str:
    """Return the class that a label stands for: 0 is "normal", and 4 is "fault 4"."""
    name = cells.whole(text)
    if name.lower() in _HEALTHY:
        return NORMAL
    if name.lower() in ("1", "true", "yes") and cells.keyword(column) in _FLAGS:
        return _FLAGS[cells.keyword(column)]
    if name.lower() in ("true", "yes"):
        return "fault"
    return f"fault {name}" if cells.is_number(name) else name


def split_runs(parser: Parser, other: pa.Table, rows: np.ndarray) -> dict[str, np.ndarray]:
    """Return each run's rows by its name, in order of appearance."""
    columns = parser.section.columns
    if "run" not in columns.other:
        return {parser.source: rows}
    keys = {}
    for role in filter(columns.other.__contains__, ["label", "run"]):
        codes, texts = encode(other[role])
        keys[columns.name_of(role)] = pd.Categorical(texts)[codes[rows]]
    table, samples = pd.DataFrame(keys), _samples(other)
    # Where each fault has a run 1 of its own, the label is part of a run's name.
    if (
        samples is None
        or not pd.MultiIndex.from_arrays([table.iloc[:, -1], samples[rows]]).has_duplicates
    ):
        table = table.iloc[:, -1:]
    runs = {}
    for key, group in table.groupby(list(table), sort=False, observed=True):
        own = rows[group.index]
        if samples is not None:
            own = own[np.argsort(samples[own], kind="stable")]
        elif np.ptp(group.index) >= len(own) and not columns.has_assets:
            column = columns.name_of("run")
            raise InputError(
                f"{column!r} returns to earlier values, so it may be a sensor; give "
                f"{option('run_column', 'none')} or {option('run_column', column)}"
            )
        runs[", ".join(f"{a} {b}" for a, b in zip(table, key, strict=True))] = own
    if len(runs) > 1:
        parser.notes.add(f"it holds {len(runs):,} runs, one after another")
    return runs


def read_classes(parser: Parser, other: pa.Table) -> np.ndarray | None:
    """Return the class of each row of the file, or None if it has no labels."""
    if "label" not in other.column_names:
        return None
    column, (codes, texts) = parser.section.columns.name_of("label"), encode(other["label"])
    labels = np.array([class_name(text, column) for text in texts], dtype=object)[codes]
    if parser.options.fault_start and (samples := _samples(other)) is not None:
        labels[samples < parser.options.fault_start] = NORMAL
    return labels


def _samples(other: pa.Table) -> np.ndarray | None:
    if "sample" not in other.column_names:
        return None
    codes, texts = encode(other["sample"])
    return np.array(list(map(cells.to_float, texts)))[codes]
