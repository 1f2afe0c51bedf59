"""How every kernel is compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel_with(**options: Any) -> Callable[[Function], Function]:
    """Return a decorator that compiles with extra numba options, such as ``fastmath``.

    Kernels are serial and release the GIL: numba's own thread pool survives neither a fork nor
    callers in threads, so parallel work goes through joblib.
    """
    options = {"nogil": True, "error_model": "numpy", **options}

    def compile_lazily(function: Function) -> Function:
        try:
            return cast(Function, numba.njit(cache=True, **options)(function))
        except RuntimeError:  # nowhere to write a cache, as in a read-only install
            return cast(Function, numba.njit(**options)(function))

    return compile_lazily


def kernel(function: Function) -> Function:
    """Compile a function on its first call, and cache the result on disk."""
    return kernel_with()(function)
