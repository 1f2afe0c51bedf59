"""Events for programs and spreadsheets."""

import csv
import math
import re
from collections.abc import Iterable
from io import StringIO
from typing import Any

from tefd_bayes.monitor.results import Event
from tefd_bayes.report.words import printable

Record = dict[str, Any]

_POSITIONS = ["alarm", "onset", "onset_low", "onset_high", "end"]
_DETAILS = ["ongoing", "kind", "fault", "confidence", "sensors", "first_movers", "rule"]
_DETAILS += ["severity", "sentence"]
_COLUMNS = ["event", "run", *(f"{name}_time" for name in _POSITIONS), *_POSITIONS, "peak"]
_COLUMNS += _DETAILS
# Where the list separator is a semicolon, a spreadsheet starts a cell after each one.
_FORMULA = re.compile(r'(^|;)(?=[\s"]*[=+\-@＝＋－＠])')


def event_record(event: Event) -> Record:
    """Return an event as JSON values: times in ISO 8601, and None for what is not known."""
    record: Record = {}
    for name in _POSITIONS:
        time = event.times.get(name)
        record[name] = int(getattr(event, name))
        record[f"{name}_time"] = None if time is None else time.isoformat()
    record |= {name: plain(getattr(event, name)) for name in _DETAILS}
    return record | {"changes": [plain(vars(change)) for change in event.changes]}


def plain(value: Any) -> Any:
    """Turn NumPy values into Python's, and those that JSON cannot hold into None."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def as_csv(records: Iterable[Record]) -> str:
    """Return a line for each event. No text in it is taken for a formula by a spreadsheet."""
    text = StringIO()
    writer = csv.writer(text)
    writer.writerow(_COLUMNS)
    writer.writerows([csv_cell(name, record[name]) for name in _COLUMNS] for record in records)
    return text.getvalue()


def csv_cell(column: str, value: Any) -> Any:
    """Return a record's value as a spreadsheet should get it."""
    if isinstance(value, list):
        value = " | ".join(map(str, value))
    if isinstance(value, float):
        return f"{value:.4g}"
    if not isinstance(value, str):
        return value
    if column.endswith("_time"):
        return value.replace("T", " ")  # spreadsheets take only this form for a time
    return as_text(value)


def as_text(text: str) -> str:
    """Keep a spreadsheet from taking a user's text for a formula."""
    return _FORMULA.sub(r"\1'", printable(text))
