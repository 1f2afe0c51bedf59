"""Keep one stage of a pipeline a few items ahead of the next, on other cores."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def ahead(
    jobs: Iterable[tuple[Item, Callable[[], Result]]], threads: int = 1, lead: int = 32
) -> Iterator[tuple[Item, Result]]:
    """Yield each item with its job's result, in order, with up to `lead` more jobs under way.

    The first job runs in the caller's thread, so a single one starts no other. With one thread, the
    jobs also run in order.
    """
    jobs, waiting = iter(jobs), deque[tuple[Item, Future[Result]]]()
    for item, job in islice(jobs, 1):
        yield item, job()
    with ThreadPoolExecutor(threads) as pool:
        for item, job in jobs:
            waiting.append((item, pool.submit(job)))
            if len(waiting) > lead:
                item, future = waiting.popleft()
                yield item, future.result()
        for item, future in waiting:
            yield item, future.result()
