import itertools

import pytest

from tefd_bayes._shared.ahead import ahead


@pytest.mark.parametrize("count", [0, 1, 2, 200])
def test_items_are_worked_and_yielded_in_order(count):
    turns = itertools.count()
    assert list(ahead((n, turns.__next__) for n in range(count))) == [(n, n) for n in range(count)]


def test_it_stays_a_bounded_way_ahead():
    items = itertools.count()
    list(itertools.islice(ahead((n, int) for n in items), 10))
    assert next(items) < 50


def test_an_error_in_the_thread_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        list(ahead([(1, int), (2, lambda: 1 / 0), (3, int)]))
