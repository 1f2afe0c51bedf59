"""Keep one stage of a pipeline a few items ahead of the next, on another core."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_LEAD = 32


def ahead(jobs: Iterable[tuple[Item, Callable[[], Result]]]) -> Iterator[tuple[Item, Result]]:
    """Yield each item with its job's result. They run in order, all but the first in a thread."""
    jobs, waiting = iter(jobs), deque[tuple[Item, Future[Result]]]()
    for item, job in islice(jobs, 1):
        yield item, job()
    with ThreadPoolExecutor(1) as pool:
        for item, job in jobs:
            waiting.append((item, pool.submit(job)))
            if len(waiting) > _LEAD:
                item, future = waiting.popleft()
                yield item, future.result()
        for item, future in waiting:
            yield item, future.result()
