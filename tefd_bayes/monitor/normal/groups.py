"""Split a wide plant into groups of related signals, so that the work grows with its width."""

import numpy as np

_GROUP_SIZE, _OVERLAP = 128, 24


def related_groups(
    levels: np.ndarray, drifting: np.ndarray, widest: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the signals of each group, and for each signal the group in which it is most central.

    Up to `widest` signals are one group. More are put in the order of an average-linkage tree over
    their correlations, which is cut into overlapping groups of one size.
    """
    width = levels.shape[1]
    if width <= widest:
        return np.arange(width)[None], np.zeros(width, int)
    from scipy.cluster.hierarchy import leaves_list, linkage

    # Any two trends are correlated, so only their changes tell.
    series = np.where(drifting, np.diff(levels, axis=0), levels[1:])
    series -= series.mean(axis=0)
    series /= np.linalg.norm(series, axis=0) + np.finfo(float).tiny
    distances = 1 - np.abs(series.T @ series)[np.triu_indices(width, 1)]
    order = leaves_list(linkage(distances.clip(0), "average"))
    n_groups = -(-(width - _OVERLAP) // (_GROUP_SIZE - _OVERLAP))
    starts = np.linspace(0, width - _GROUP_SIZE, n_groups).round().astype(int)
    homes = np.abs(np.argsort(order)[:, None] - (starts + _GROUP_SIZE / 2)).argmin(axis=1)
    return order[starts[:, None] + np.arange(_GROUP_SIZE)].astype(int), homes
