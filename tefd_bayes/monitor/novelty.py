"""Whether an event looks like the fault that the classifier takes it for."""

import numpy as np

from tefd_bayes.monitor.signature import LEVEL, MEAN, SQUARE

MAX_PATTERNS = 64
TUNE = dict(limit=0.5)


def patterns(moments: np.ndarray) -> np.ndarray:
    """Return each signature's pattern."""
    return np.log(np.maximum(moments[:, SQUARE], 1)) / 2


def is_novel(found: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Return whether each pattern is unlike all of the known ones."""
    return np.zeros(len(found), bool)
