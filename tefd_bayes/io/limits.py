"""How much input we take."""

from tefd_bayes._shared.errors import InputError

MAX_ROWS = 50_000_000
MAX_TAGS = 10_000
MAX_CELLS = 2_000_000_000  # a year of minutes × 1,000 tags is a quarter of this
MAX_READINGS = 1_000_000_000  # rows of a file in the long layout
MAX_LINE_BYTES = 64 << 20


def check_size(rows: int, tags: int, *, long: bool = False, advice: str = "") -> None:
    """Refuse a table that is past a limit."""
    sizes = {
        "tags": (tags, MAX_TAGS),
        "rows": (rows, MAX_READINGS if long else MAX_ROWS),
        "cells": (rows * tags, MAX_CELLS),
    }
    for what, (size, limit) in sizes.items():
        if size > limit:
            advice = advice or "export a shorter period or fewer tags"
            raise InputError(f"it has more than the limit of {limit:,} {what}: {advice}")
