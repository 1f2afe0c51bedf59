"""Find the stretches of a baseline that were not normal after all."""

import numpy as np
import pandas as pd
from scipy.ndimage import binary_erosion, binary_propagation, uniform_filter1d

from tefd_bayes.monitor import constants

_N_BLOCKS, _ODD_BLOCKS = 20, 2  # what comes back in more blocks than this is a habit
_MOST_LEFT_OUT = 0.06  # of a signal's cells; more than this is another way of running
_EVEN = 1.3  # a high peak over a middling one, in Gaussian noise
_CREST, _ROUGHEST = 2.5, 10  # a usual peak over the ninth decile, in Gaussian noise; and its cap
_LASTING_ROWS = 15
_WILD = 30  # times the reach of all other values
_ALONG_TIME = np.ones((3, 1), bool)


def stand_ins(values: np.ndarray) -> np.ndarray:
    """Mark a value such as -9999 that lies far from all of its tag's others, however often."""
    sizes = _sizes(values)
    is_extreme = sizes == sizes.max(axis=0)
    reach = np.where(is_extreme, 0, sizes).max(axis=0)
    is_rare = is_extreme.mean(axis=0) <= _MOST_LEFT_OUT
    return is_extreme & is_rare & (reach > 0) & (sizes.max(axis=0) / _WILD > reach)


def far_out(residuals: np.ndarray) -> np.ndarray:
    """Mark, by row and signal, the cells far beyond the peaks of nearly all blocks of time."""
    margin = constants.FAR_OUT * _roughness(residuals)
    marks = _far_out(_sizes(residuals), 2 * margin)  # single rows have heavier tails
    if len(residuals) >= _N_BLOCKS * _LASTING_ROWS:
        rest = np.where(marks, 0, _centred(residuals))
        marks |= _far_out(np.abs(uniform_filter1d(rest, _LASTING_ROWS, axis=0)), margin)
    odd = np.flatnonzero(marks.any(axis=0))
    lasting = binary_erosion(marks[:, odd], np.ones((_LASTING_ROWS, 1)))
    spells = np.logical_or.reduceat(lasting, _block_edges(len(marks)))
    # A lasting spell that comes a second time is another way of running.
    marks[:, odd] &= (np.diff(1 * spells, axis=0, prepend=0) > 0).sum(axis=0) < 2
    return marks & np.isfinite(residuals)


def _roughness(residuals: np.ndarray) -> np.ndarray:
    """Return 1 for Gaussian noise, and more for a signal whose upsets are part of its life."""
    steps = np.abs(np.nan_to_num(np.diff(residuals / 2, axis=0, prepend=np.nan)))
    usual = np.sort(np.maximum.reduceat(steps, _block_edges(len(steps))), axis=0)[-_ODD_BLOCKS - 1]
    ordinary = np.quantile(steps[:: len(steps) // 5000 + 1], 0.9, axis=0)
    return np.clip(usual / (_CREST * ordinary + np.finfo(float).tiny + usual / 1e3), 1, _ROUGHEST)


def _block_edges(n_rows: int) -> np.ndarray:
    return np.arange(_N_BLOCKS) * n_rows // _N_BLOCKS


def _centred(values: np.ndarray) -> np.ndarray:
    medians = pd.DataFrame(values[:: len(values) // 5000 + 1]).median().to_numpy()
    return np.nan_to_num(values - medians)


def _sizes(values: np.ndarray) -> np.ndarray:
    return np.abs(_centred(values))


def _far_out(sizes: np.ndarray, margin: np.ndarray) -> np.ndarray:
    peaks = np.sort(np.maximum.reduceat(sizes, _block_edges(len(sizes))), axis=0)
    rounding = 1e-9 * peaks[-1] + np.finfo(float).tiny
    middling, usual = peaks[[_N_BLOCKS // 2, -_ODD_BLOCKS - 1]] + rounding
    # Where the peaks differ much among themselves, a still higher one is to be expected.
    unevenness = np.maximum(usual / middling / _EVEN, 1)
    is_far = sizes / (margin * unevenness**3) > usual
    odd = np.flatnonzero(is_far.any(axis=0))
    whole = binary_propagation(is_far[:, odd], _ALONG_TIME, sizes[:, odd] > usual[odd])
    is_far[:, odd] = whole & (whole.mean(axis=0) <= _MOST_LEFT_OUT)
    return is_far
