"""Many arrays as one argument of a kernel.

numba spends a third of a microsecond on each array that it is passed, which is most of the work
where a call handles one row. A bundle is passed as a single pointer.
"""

from typing import Any

from numba import types
from numba.experimental import structref

from tefd_bayes._shared.jit import kernel


@structref.register
class _BundleType(types.StructRef):
    pass


class _Bundle(structref.StructRefProxy):
    pass


structref.define_proxy(_Bundle, _BundleType, ["content"])


@kernel
def bundle(content: tuple) -> Any:
    """Wrap a tuple, without copying its arrays; a kernel reads it as ``.content``."""
    return _Bundle(content)
