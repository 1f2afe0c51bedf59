"""Progress bars, on standard error."""

from collections.abc import Iterable
from typing import Any


def progress_bar(
    items: Iterable[Any] | None = None, *, show: bool, label: str, total: int | None = None
) -> Any:
    """Return a tqdm bar that appears only once the work has taken a second."""
    from tqdm import tqdm

    return tqdm(items, desc=label, total=total, disable=not show, delay=1, leave=False)
