"""The runs within a file, and the class of each row."""

from typing import Any

import numpy as np
import pandas as pd

from tefd_bayes._shared.errors import InputError
from tefd_bayes._shared.names import NORMAL
from tefd_bayes.io import cells
from tefd_bayes.io.options import option
from tefd_bayes.io.parser import Parser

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


def split_runs(records: np.ndarray, parser: Parser) -> dict[str, Any]:
    """Return each run's rows by its name, in order of appearance."""
    columns, roles = parser.columns, ["run"]
    if "run" not in columns.other:
        return {parser.source: slice(len(records))}
    table = pd.DataFrame({role: records[role] for role in {*columns.other} - {"tag", "unit"}})
    # Where each fault has a run 1 of its own, the label is part of a run's name.
    if table.shape[1] == 3 and table.drop_duplicates().duplicated(["run", "sample"]).any():
        roles = ["label", "run"]
    runs, texts = {}, {role: list(parser.names[role]) for role in roles}
    for codes, group in table.groupby(roles, sort=False):
        rows = group.index.to_numpy()
        if "sample" in table:
            rows = rows[np.argsort(records["sample"][rows], kind="stable")]
        elif np.ptp(rows) >= len(rows) and not columns.has_assets:
            column = columns.name_of("run")
            raise InputError(
                f"{column!r} returns to earlier values, so it may be a sensor; give "
                f"{option('run_column', 'none')} or {option('run_column', column)}"
            )
        parts = [f"{columns.name_of(r)} {texts[r][n]}" for r, n in zip(roles, codes, strict=True)]
        runs[", ".join(parts)] = rows
    if len(runs) > 1:
        parser.notes.add(f"it holds {len(runs):,} runs, one after another")
    return runs


def read_classes(records: np.ndarray, parser: Parser) -> np.ndarray | None:
    """Return the class of each row, or None if the file has no labels."""
    if "label" not in parser.columns.other:
        return None
    names = [class_name(text, parser.columns.name_of("label")) for text in parser.names["label"]]
    labels = np.array(names, dtype=object)[records["label"]]
    if parser.options.fault_start and "sample" in parser.columns.other:
        labels[records["sample"] < parser.options.fault_start] = NORMAL
    return labels
