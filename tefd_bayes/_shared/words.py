"""Lengths of time, numbers and lists as a person would write them."""

import math
from collections.abc import Sequence
from itertools import pairwise

import pandas as pd

_UNITS = [("d", 86_400), ("h", 3_600), ("min", 60), ("s", 1)]


def duration(length: pd.Timedelta) -> str:
    """Write a length of time in its two largest units.

    Examples
    --------
    >>> duration(pd.Timedelta("26h 5min")), duration(pd.Timedelta("250ms"))
    ('1 d 2 h', '0.25 s')
    """
    seconds = length.total_seconds()
    for (unit, size), (smaller, small_size) in pairwise(_UNITS):
        if seconds >= size:
            whole, rest = divmod(round(seconds / small_size), size // small_size)
            return f"{whole} {unit}" + (f" {rest} {smaller}" if rest else "")
    return f"{seconds:.3g} s"


def numbers(before: float, after: float) -> tuple[str, str]:
    """Write two values with enough digits to tell them apart.

    Examples
    --------
    >>> numbers(1248.113, 1193.92), numbers(120.4012, 120.4533), numbers(2.5, float("nan"))
    (('1,248', '1,194'), ('120.401', '120.453'), ('2.50', '–'))
    """
    size = max((abs(value) for value in (before, after) if math.isfinite(value)), default=0) or 1
    gap = abs(after - before)
    finest = min(size / 100, gap / 10) if gap > 0 else size / 100
    decimals = -math.floor(math.log10(max(finest, size / 1e9)))
    digits = decimals + math.floor(math.log10(size))
    spec = f"z,.{max(decimals, 0)}f" if 1e-4 <= size < 1e12 else f"z.{digits}e"
    first, second = (format(v, spec) if math.isfinite(v) else "–" for v in (before, after))
    return first, second


def rounded(value: float) -> str:
    """Write a size to two digits.

    Examples
    --------
    >>> rounded(1248.1), rounded(0.03004)
    ('1,200', '0.03')
    """
    return f"{float(f'{value:.2g}'):,g}"


def and_list(names: Sequence[str], most: int = 4) -> str:
    """Join the first few names.

    Examples
    --------
    >>> and_list(["a", "b", "c"]), and_list(["a", "b", "c", "d"], most=2)
    ('a, b and c', 'a, b and 2 more')
    """
    shown = [*names[:most], f"{len(names) - most:,} more"] if len(names) > most + 1 else [*names]
    return " and ".join([", ".join(shown[:-1]), shown[-1]] if len(shown) > 1 else shown)
