"""The option that sends a command's independent work to a Dask cluster."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import click

from tefd_bayes._shared.errors import InputError

_CONNECT_SECONDS = 10


def scheduler_option(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add ``--scheduler`` to a command, whose joblib work then runs on that cluster."""

    @click.option(
        "--scheduler", metavar="ADDRESS", help="Run on a Dask cluster, such as tcp://host:8786."
    )
    @functools.wraps(command)
    def run(*args: Any, scheduler: str | None, **kwargs: Any) -> Any:
        if scheduler is None:
            return command(*args, **kwargs)
        with _cluster(scheduler):
            return command(*args, **kwargs)

    return run


@contextmanager
def _cluster(address: str) -> Iterator[None]:
    from joblib import parallel_config

    try:
        from distributed import Client
    except ImportError:
        raise InputError('--scheduler needs Dask: pip install "dask[distributed]"') from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
        except TimeoutError:
            raise InputError(f"The Dask scheduler at {address} has no workers.") from None
        with parallel_config(backend="dask"):
            yield
