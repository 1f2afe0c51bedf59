"""How every kernel is compiled."""

import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.extending import is_jitted

from tefd_bayes._shared.version import __version__

Function = TypeVar("Function", bound=Callable[..., Any])


class _Cache(FunctionCache):
    """numba's cache, in which a file that is damaged, or names an old type, is only a miss."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # unpickling can raise anything
            self.flush()
            return None


def kernel_with(**options: Any) -> Callable[[Function], Function]:
    """Return a decorator that compiles with extra numba options, such as ``fastmath``.

    Kernels are serial and release the GIL: numba's own thread pool survives neither a fork nor
    callers in threads, so parallel work goes through joblib.
    """
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **options}

    def compile_lazily(function: Function) -> Function:
        # The name goes into the cache's file names. numba itself would keep stale code after a
        # change to a kernel that this one calls from another file.
        function.__qualname__ += f"_{_stamp(function.__module__):08x}"
        compiled = numba.njit(**options)(function)
        with suppress(RuntimeError):  # nowhere to write a cache, as in a read-only install
            compiled._cache = _Cache(function)
        return cast(Function, compiled)

    return compile_lazily


def kernel(function: Function) -> Function:
    """Compile a function on its first call, and cache the result on disk."""
    return kernel_with()(function)


def inlined(function: Function) -> Function:
    """Compile a function that is also written out in each kernel that calls it."""
    return kernel_with(inline="always")(function)


@cache
def _stamp(module_name: str) -> int:
    """Return a checksum of the release, a module, and those whose kernels or tuples it imports."""
    module = sys.modules[module_name]
    imported = [v for v in vars(module).values() if is_jitted(v) or hasattr(v, "_field_defaults")]
    homes = {value.__module__ for value in imported}
    stamps = [_stamp(home) for home in sorted(homes - {module_name})]
    return zlib.crc32(f"{__version__}{stamps}".encode() + Path(str(module.__file__)).read_bytes())
