"""The user's condition for when the plant is on, such as ``amps > 5 and mode == 'auto'``.

It is kept in model files, so it is parsed and never evaluated as code.
"""

import operator
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from tefd_bayes._shared.errors import InputError
from tefd_bayes.monitor.columns import ColumnFinder, find_tag, state_name

_OPERATORS = {">=": operator.ge, "<=": operator.le, "!=": operator.ne, "==": operator.eq}
_OPERATORS |= {"=": operator.eq, ">": operator.gt, "<": operator.lt}
_COMPARISON = re.compile(r"(.+?)\s*(>=|<=|!=|==?|>|<)\s*([^<>=]+)")
_QUOTES = "`'\" "


class Running:
    """Comparisons of a tag with a value, joined by "and" and "or". A tag alone means "is not 0".

    Attributes
    ----------
    tags : list of str
        The tags that it reads.
    """

    def __init__(self, text: str, columns: ColumnFinder) -> None:
        if not isinstance(text, str):
            raise InputError(f"running must be a condition such as 'amps > 5', not {text!r}.")
        self._any_of = [
            [_comparison(part, columns) for part in _split(option, "and")]
            for option in _split(text, "or")
        ]
        self.tags = [tag for all_of in self._any_of for tag, *_ in all_of]

    def rows(self, values: np.ndarray, tags: list[str]) -> np.ndarray:
        """Mark the rows in which the plant may be on. A missing value must not silence it."""
        running = np.zeros(len(values), bool)
        for all_of in self._any_of:
            holds = np.ones(len(values), bool)
            for tag, compare, value in all_of:
                readings = values[:, tags.index(tag)]
                holds &= compare(readings, value) | ~np.isfinite(readings)
            running |= holds
        return running


def _split(text: str, word: str) -> list[str]:
    """Split at a word, except inside the backticks that may quote a tag."""
    return re.split(rf"\s+{word}\s+(?=(?:[^`]*`[^`]*`)*[^`]*$)", text, flags=re.IGNORECASE)


def _comparison(text: str, columns: ColumnFinder) -> tuple[str, Callable[..., Any], float]:
    found = _COMPARISON.fullmatch(text.strip())
    name, sign, value = found.groups() if found else (text, "!=", "0")
    tag, value = find_tag(name.strip(_QUOTES), columns.names, "running"), value.strip(_QUOTES)
    if tag in columns.states:
        known = columns.states[tag]
        if state_name(value) not in known or "<" in sign or ">" in sign:
            raise InputError(f"running: compare {tag!r} by == or != with one of {known}.")
        return tag, _OPERATORS[sign], known.index(state_name(value))
    try:
        return tag, _OPERATORS[sign], float({"true": 1, "false": 0}.get(value.lower(), value))
    except ValueError:
        raise InputError(f"running: {value!r} is no number; write it as 'amps > 5'.") from None
