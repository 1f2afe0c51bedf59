"""Tables of scores, for people and for programs."""

import json
from typing import Any

import pandas as pd

# The heading and the number format of each score.
_SCORES = {
    "rows": ("rows", ",.0f"),
    "detection_rate": ("detected", ".1%"),
    "false_alarm_rate": ("false alarms", ".1%"),
    "false_events_per_week": ("false/week", ".1f"),
    "missed": ("missed", ".4g"),
    "delay": ("delay", ".4g"),
    "onset_error": ("onset error", ".4g"),
    "f1": ("F1", ".3f"),
    "harmonic_mean": ("harmonic mean", ".3f"),
    "mean_recall": ("mean recall", ".3f"),
    "macro_f1": ("macro F1", ".3f"),
}


def as_markdown(table: pd.DataFrame, number_format: str = ".3f") -> str:
    """Lay a table out in aligned Markdown, with a dash for NaN.

    Examples
    --------
    >>> print(as_markdown(pd.DataFrame({"detection_rate": [0.951, None]}, ["a", "b"])))
    |   | detected |
    |---|---------:|
    | a |    95.1% |
    | b |        – |
    """
    names = [" ".join(str(name).split()).replace("|", r"\|") for name in table.index]
    columns = [[str(table.index.name or ""), *names]]
    for name, values in table.items():
        heading, spec = _SCORES.get(name, (str(name), number_format))
        columns.append([heading, *(_cell(value, spec) for value in values)])
    first, *rest = widths = [max(map(len, column)) for column in columns]
    lines = [
        " | ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths[1:])])
        for row in zip(*columns, strict=True)
    ]
    rule = "|".join(["-" * (first + 2), *("-" * (width + 1) + ":" for width in rest)])
    return "\n".join([f"| {lines[0]} |", f"|{rule}|", *(f"| {line} |" for line in lines[1:])])


def as_json(table: pd.DataFrame) -> dict[str, dict[str, Any]]:
    """Return a dict of rows, with None for NaN."""
    return json.loads(table.to_json(orient="index"))


def _cell(value: Any, spec: str) -> str:
    return value if isinstance(value, str) else "–" if pd.isna(value) else format(value, spec)
