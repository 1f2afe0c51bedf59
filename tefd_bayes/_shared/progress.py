"""Progress bars, on standard error."""

import sys
from collections.abc import Iterable
from typing import Any


def progress_bar(
    items: Iterable[Any] | None = None, *, show: bool, label: str, total: int | None = None
) -> Any:
    """Return a tqdm bar that appears only once the work has taken a second."""
    from tqdm import tqdm

    every = 0.1 if sys.stderr.isatty() else 10  # seconds; a log file keeps every redraw
    return tqdm(items, label, total, leave=False, mininterval=every, disable=not show, delay=1)
