"""Checks for arrays that come out of a file, since compiled code does not check bounds."""

from typing import Any

import numpy as np


def stored(value: Any, *shape: int, dtype: type = np.float64) -> np.ndarray:
    """Return a fresh array of `value`, which must have this shape; -1 stands for any length."""
    array: np.ndarray = np.array(value, dtype=dtype, order="C")
    fits = zip(array.shape, shape, strict=True)
    if array.ndim != len(shape) or any(wanted not in (found, -1) for found, wanted in fits):
        raise ValueError(f"an array has shape {array.shape}, not {shape}")
    return array
