"""What travels with a table: its units, what was assumed, and its bad values."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field

import pandas as pd

_KEY = "tefd_bayes"


@dataclass
class ReadingInfo:
    """What the reader learned about a table.

    Attributes
    ----------
    source : str
        The file's name.
    units : dict
        The unit of each tag that has one.
    notes : list of str
        What was assumed, each with the option that overrides it.
    bad_values : dict
        For each tag that has any, the number of bad values by reason. A chunk counts its own.
    """

    source: str = ""
    units: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    bad_values: dict[str, dict[str, int]] = field(default_factory=dict)

    def attach(self, table: pd.DataFrame) -> pd.DataFrame:
        """Store this with a table, as one string: pandas deep-copies `attrs` at every step."""
        table.attrs[_KEY] = json.dumps(vars(self))
        return table


def reading_info(table: pd.DataFrame) -> ReadingInfo:
    r"""Return the units, notes and bad-value counts of a table; empty ones if we did not read it.

    Examples
    --------
    >>> from pathlib import Path
    >>> from tefd_bayes.io import read_table
    >>> _ = Path("export.csv").write_text("flow,level\nm3/h,%\n1.5,40\nBad Input,41\n")
    >>> info = reading_info(read_table("export.csv"))
    >>> info.units, info.bad_values
    ({'flow': 'm3/h', 'level': '%'}, {'flow': {'Bad Input': 1}})
    """
    return ReadingInfo(**json.loads(table.attrs.get(_KEY, "{}")))


class Notes(dict[str, None]):
    """What was assumed: each note once, in order."""

    def add(self, note: str) -> None:
        """Keep a note."""
        self[note] = None


def counted(number: int, noun: str) -> str:
    """Put a number before a noun, in the plural where due."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Iterable[object], most: int = 6) -> str:
    """Quote the first few names."""
    quoted = [repr(str(name)[:60]) for name in names]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest
