"""Credible sets of discrete posteriors."""

import numpy as np

from tefd_bayes._shared.errors import InputError


def credible_set(pmf: np.ndarray, probability: float) -> np.ndarray:
    """Return, in order, the fewest indices of `pmf` that hold this probability.

    Examples
    --------
    >>> credible_set(np.array([0.3, 0.05, 0.65]), 0.9)
    array([0, 2])
    """
    if not 0 < probability <= 1:
        raise InputError(f"probability must be above 0 and at most 1, not {probability}")
    order = np.argsort(-pmf, kind="stable")[: np.count_nonzero(pmf)]
    size = np.searchsorted(pmf[order].cumsum(), probability - 1e-12) + 1
    return np.sort(order[:size])
