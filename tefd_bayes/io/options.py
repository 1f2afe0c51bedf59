"""The options that every reader takes: one for each thing that it would otherwise assume."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any
from zoneinfo import ZoneInfo

import pandas as pd

from tefd_bayes._shared.errors import InputError

NONE = "none"  # as a column's name: there is no such column


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. Whatever is left unset is worked out from the file.

    Attributes
    ----------
    encoding : str
        The text encoding, such as "cp1251".
    delimiter : str
        The character between cells; "tab", or "space" for any run of blanks.
    decimal : {".", ","}
        The decimal mark.
    header : int
        The line, counted from 1, that names the columns; 0 where none does.
    sheet : str
        The sheet of a workbook.
    layout : {"wide", "long", "transposed"}
        A column for each tag, a row for each reading, or a row for each tag.
    time_column : str
        The column of timestamps; "none" to have no time index.
    time_format : str
        A ``strptime`` format, or for numbers "excel", "unix", "unix-ms", "unix-us" or "unix-ns".
    date_order : {"dmy", "mdy", "ymd"}
        How to read a date such as 04/03/26.
    timezone : str
        The plant's time zone, such as "Europe/Berlin".
    tag_column, value_column, quality_column : str
        The columns of the long layout.
    good_quality : tuple of str
        The quality codes that mark a good reading.
    missing : tuple of str
        Numbers that stand for a bad value, such as -9999.
    keep : tuple of str
        Columns to keep as tags, though they look like counters, times or remarks; or as
        words, though they look like switches.
    interval : str
        The step of the grid on which tags are aligned, such as "1min".
    max_gap : str
        How long a reading may be held when tags are aligned.
    label_column : str
        The column that names each row's class; "none" to have no labels.
    run_column : str
        The column that tells runs or assets apart; "none" to have one run.
    fault_start : int
        The first faulty ``sample`` of each run, where a label is given for the whole run.

    Examples
    --------
    >>> ReadOptions.of(missing=-9999).missing
    ('-9999',)
    """

    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    header: int | None = None
    sheet: str | None = None
    layout: str | None = None
    time_column: str | None = None
    time_format: str | None = None
    date_order: str | None = None
    timezone: str | None = None
    tag_column: str | None = None
    value_column: str | None = None
    quality_column: str | None = None
    good_quality: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    interval: str | None = None
    max_gap: str | None = None
    label_column: str | None = None
    run_column: str | None = None
    fault_start: int | None = None

    @classmethod
    def of(cls, **options: Any) -> "ReadOptions":
        """Check the options that a user gave."""
        known = [field.name for field in fields(cls)]
        if unknown := sorted(set(options) - set(known)):
            raise InputError(f"no reading option {unknown[0]!r}; there are: {', '.join(known)}")
        given = {name: value for name, value in options.items() if value is not None}
        for name in given.keys() & {"good_quality", "missing", "keep"}:
            several = isinstance(given[name], list | tuple | set)
            given[name] = tuple(map(str, given[name] if several else [given[name]]))
        if "delimiter" in given:
            given["delimiter"] = _SPELLED.get(given["delimiter"], given["delimiter"])
        for name in given.keys() & _CHECKS.keys():
            is_valid, expected = _CHECKS[name]
            try:
                valid = is_valid(given[name])
            except (ValueError, LookupError, TypeError, OSError):
                valid = False
            if not valid:
                raise InputError(f"{option(name)} must be {expected}, not {options[name]!r}")
        return cls(**given)


def duration(value: Any) -> int:
    """Return a length of time such as "5min" in microseconds; 0 unless it is one, with its unit."""
    length = pd.to_timedelta(str(value), errors="coerce")
    is_valid = not (pd.isna(length) or str(value).replace(".", "").isdigit())
    return max(length.value // 1000, 0) if is_valid else 0


_SPELLED = {"tab": "\t", "\\t": "\t", "space": " "}
_CHECKS: dict[str, tuple[Callable[[Any], object], str]] = {
    "encoding": (lambda name: "a".encode(name), "a text encoding, such as cp1252"),
    "delimiter": (lambda c: c in list(",;\t |:~^!@$&*/"), "tab, space or a mark such as ; or |"),
    "decimal": ((".", ",").__contains__, "'.' or ','"),
    "header": (lambda line: isinstance(line, int) and line >= 0, "a line number, or 0"),
    "layout": (("wide", "long", "transposed").__contains__, "wide, long or transposed"),
    "date_order": (("dmy", "mdy", "ymd").__contains__, "dmy, mdy or ymd"),
    "timezone": (ZoneInfo, "a time zone, such as Europe/Berlin"),
    "missing": (lambda texts: [float(text) for text in texts] or True, "a number"),
    "interval": (duration, "a duration with its unit, such as 1min"),
    "max_gap": (duration, "a duration with its unit, such as 10min"),
    "fault_start": (lambda sample: sample >= 1, "a sample number, from 1"),
}


def option(name: str, value: object = None) -> str:
    """Spell an option for users of the command line and of Python alike.

    Examples
    --------
    >>> print(option("date_order", "dmy"))
    --date-order dmy (date_order='dmy')
    """
    flag = "--" + name.replace("_", "-")
    return f"{flag} ({name}=)" if value is None else f"{flag} {value} ({name}={value!r})"
