"""Marks on the rows of a run."""

import numpy as np

NO_TIME = int(np.iinfo(np.int64).min)  # what NumPy and pandas store for NaT


def stretches(marks: np.ndarray) -> np.ndarray:
    """Return a (start, stop) row for each unbroken stretch of True.

    Examples
    --------
    >>> stretches(np.array([True, True, False, True])).tolist()
    [[0, 2], [3, 4]]
    """
    return np.flatnonzero(np.diff(marks, prepend=False, append=False)).reshape(-1, 2)
