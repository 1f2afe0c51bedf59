"""Periods and label logs."""

from typing import Any

import numpy as np
import pandas as pd

from tefd_bayes._shared.files import PathLike


def period_mask(period: str, index: pd.Index, *, offset: int = 0, **options: Any) -> np.ndarray:
    """Mark the rows in "FROM..TO", both ends included; `offset` is a chunk's first position."""
    mask = np.ones(len(index), bool)
    for text, sign in zip(period.split(".."), (np.greater_equal, np.less_equal), strict=True):
        if text.isdigit():
            mask &= sign(np.arange(len(index)) + offset, int(text))
        elif text:
            mask &= sign(index, pd.Timestamp(text))
    return mask


def read_labels(path: PathLike, index: pd.Index, **options: Any) -> np.ndarray:
    """Turn a start, end, cause log into a name for each row of a table."""
    labels = np.full(len(index), "normal", dtype=object)
    for start, end, cause in pd.read_csv(path, dtype=str).to_numpy():
        labels[period_mask(f"{start}..{end}", index)] = cause
    return labels
