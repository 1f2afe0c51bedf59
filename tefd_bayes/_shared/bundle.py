"""Many arrays as one argument of a kernel.

numba spends a third of a microsecond on each array that it is passed, which is most of the work
where a call handles one row. A bundle is passed as a single pointer, and its arrays are borrowed,
so that handing them on from kernel to kernel counts no references.
"""

from typing import Any

from numba import types
from numba.experimental import structref
from numba.extending import intrinsic

from tefd_bayes._shared.jit import kernel


@structref.register
class _BundleType(types.StructRef):
    pass


class _Bundle(structref.StructRefProxy):
    pass


structref.define_proxy(_Bundle, _BundleType, ["content", "owner"])


@kernel
def bundle(content: tuple) -> Any:
    """Wrap a tuple, without copying its arrays; a kernel reads it as ``.content``."""
    return _Bundle(_borrowed(content), content)


@intrinsic
def _borrowed(_: Any, kind: Any) -> Any:
    """Return nested tuples whose arrays do not own their memory, as `numba.carray`'s do not."""

    def disowned(builder: Any, kind: Any, value: Any) -> Any:
        if isinstance(kind, types.Array):  # whose first field is its owner
            return builder.insert_value(value, value.type.elements[0](None), 0)
        for place, part in enumerate(kind if isinstance(kind, types.BaseTuple) else ()):
            item = disowned(builder, part, builder.extract_value(value, place))
            value = builder.insert_value(value, item, place)
        return value

    return kind(kind), lambda context, builder, signature, args: disowned(builder, kind, args[0])
