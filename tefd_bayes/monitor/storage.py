"""Named tuples of arrays as plain data, and back.

Compiled code checks no bounds, so each array is declared with its type and shape, as in
``Annotated[np.ndarray, float, 3, "sensor"]``, and is held to them when it comes out of a file.
A named size must be the same wherever it appears.
"""

from functools import cache
from typing import Annotated, Any, TypeVar, cast, get_args, get_origin, get_type_hints

import numpy as np

from tefd_bayes._shared.archive import State

Record = TypeVar("Record")
PerSensor = Annotated[np.ndarray, float, "sensor"]


def to_state(record: Any) -> Any:
    """Return a named tuple as nested dictionaries, with copies of its arrays."""
    if hasattr(record, "_asdict"):
        return {name: to_state(value) for name, value in record._asdict().items()}
    return record.copy() if isinstance(record, np.ndarray) else record


def from_state(kind: type[Record], state: State, sizes: dict[str, int]) -> Record:
    """Rebuild a named tuple. `sizes` holds the named sizes known so far, and gains the rest."""
    hints = _hints(cast(type, kind))
    return kind(**{name: _restore(hint, state[name], sizes) for name, hint in hints.items()})


@cache
def _hints(kind: type) -> dict[str, Any]:
    return get_type_hints(kind, include_extras=True)


def _restore(hint: Any, value: Any, sizes: dict[str, int]) -> Any:
    if hasattr(hint, "_fields"):
        return from_state(hint, value, sizes)
    if get_origin(hint) is not Annotated:
        return hint(value)
    _, dtype, *axes = get_args(hint)
    array = np.array(value, dtype=dtype, order="C")
    shape = tuple(
        sizes.setdefault(axis, found) if isinstance(axis, str) else axis
        for axis, found in zip(axes, array.shape, strict=True)
    )
    if array.shape != shape:
        raise ValueError(f"an array has shape {array.shape}, not {shape}")
    return array
