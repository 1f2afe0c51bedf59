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


def frozen_after(longest_hold: int, n_rows: int) -> float:
    """Return the rows of one value from which a tag is frozen, given its holds in sound rows.

    Holds of a coarse or idle sensor have a long tail, so its limit grows with their square. One
    that holds values for long is a set point or a switch, and is never frozen.

    Examples
    --------
    >>> [frozen_after(hold, 1000) for hold in (1, 5, 30, 31)]
    [8, 40, 256, inf]
    """
    if longest_hold > min(30, n_rows / 4):
        return np.inf
    return min(max(longest_hold * (longest_hold + 3), 8), 256)
