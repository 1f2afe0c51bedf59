"""Keep one stage of a pipeline a few items ahead of the next, on another core."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_LEAD = 32


def ahead(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[tuple[Item, Result]]:
    """Yield each item with its result. They are worked in order, all but the first in a thread."""
    items, waiting = iter(items), deque[tuple[Item, Future[Result]]]()
    for item in items:
        yield item, work(item)
        break
    with ThreadPoolExecutor(1) as pool:
        for item in items:
            waiting.append((item, pool.submit(work, item)))
            if len(waiting) > _LEAD:
                item, future = waiting.popleft()
                yield item, future.result()
        for item, future in waiting:
            yield item, future.result()
