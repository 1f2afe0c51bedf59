"""Among tests that do equally well on the training rows, choose the one with room to spare.

Many columns may separate two classes in one run of a plant. The one that separates them widely
is the likeliest to do so in the next run.
"""

import numpy as np

from tefd_bayes.gptree.binning import BinnedTable
from tefd_bayes.gptree.genome import (
    BY_SET,
    CUT,
    FEATURE,
    LABEL,
    LOW,
    SIZE,
    TIE,
    members_of,
    mirror,
    route,
    subtree,
)

_BLUR = 0.15  # in standard deviations within a side
_SCREENED_ROWS = 128
_FINALISTS = 8
_CUTS = 32


def widen_margins(genome: np.ndarray, sample: BinnedTable, tops: list[np.ndarray]) -> np.ndarray:
    """Return the tree with each test, from the root down, made the most tolerant of noise.

    A test that misdirects e rows may give way to one that misdirects up to e + √e, so a perfect
    test only gives way to another.
    """
    genome, values, pending = genome.copy(), _scaled_values(tops), [sample.all_rows]
    values[sample.is_categorical] = np.nan
    for node in range(len(genome)):
        rows = pending.pop()
        if genome[node, FEATURE] < 0:
            continue
        left = subtree(genome, node + 1)
        works_left = _is_correct(left, sample, rows)
        works_right = _is_correct(subtree(genome, node + 1 + len(left)), sample, rows)
        sides = rows[works_left & ~works_right], rows[works_right & ~works_left]
        if min(map(len, sides)) > 1 and genome[node, LOW] != BY_SET:
            *genome[node, :SIZE], mirrored = _widest_test(genome[node], sides, sample, values)
            if mirrored:
                genome = mirror(genome, np.arange(len(genome)) == node)
        goes_left = _passes(genome[node], sample, rows)
        pending += [rows[~goes_left], rows[goes_left]]
    return genome


def _scaled_values(tops: list[np.ndarray]) -> np.ndarray:
    """Return the value of each code of each column, scaled to [0, 1]; NaN for code 0."""
    values = np.full((len(tops), 1 + max(map(len, tops))), np.nan)
    for column, top in enumerate(tops):
        if len(top) > 2:
            values[column, 1 : len(top)] = (top[1:] / 2 - top[1] / 2) / (top[-1] / 2 - top[1] / 2)
    return values


def _passes(test: np.ndarray, sample: BinnedTable, rows: np.ndarray) -> np.ndarray:
    feature, cut, low = test[:SIZE]
    codes = sample.codes[feature, rows]
    if low == BY_SET:
        return members_of(test[None])[0, codes]
    return (codes >= low) & (codes <= cut)


def _is_correct(genome: np.ndarray, sample: BinnedTable, rows: np.ndarray) -> np.ndarray:
    order, spans = route(genome, sample.codes, rows)
    leaves = genome[:, FEATURE] < 0
    verdicts = np.empty(len(sample.labels), np.int32)
    verdicts[order] = np.repeat(genome[leaves, LABEL], spans[leaves, 1] - spans[leaves, 0])
    return verdicts[rows] == sample.labels[rows]


def _moments(
    rows: np.ndarray, sample: BinnedTable, values: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Estimate each column's mean and variance, without missing values."""
    codes = sample.codes[:, rows[:: 1 + len(rows) // _SCREENED_ROWS]]
    seen = np.take_along_axis(values, codes, axis=1)
    n_seen = np.maximum(np.count_nonzero(codes, axis=1), 1)
    mean = np.nansum(seen, axis=1) / n_seen
    return mean, np.nansum((seen - mean[:, None]) ** 2, axis=1) / n_seen


def _widest_test(
    test: np.ndarray, sides: tuple[np.ndarray, np.ndarray], sample: BinnedTable, values: np.ndarray
) -> tuple[int, int, int, bool]:
    """Return the feature, cut and low that best part two sets of rows, and if they trade sides."""
    weights = [sample.weights[rows] for rows in sides]
    errors = weights[0] @ ~_passes(test, sample, sides[0]) + weights[1] @ _passes(
        test, sample, sides[1]
    )
    allowed = errors + np.sqrt(errors) + TIE
    (mean_left, var_left), (mean_right, var_right) = (_moments(s, sample, values) for s in sides)
    spread = np.sqrt((var_left + var_right) / 2) + 1e-12
    distance = (mean_right - mean_left) / spread
    finalists = np.argsort(-np.abs(distance).round(6), kind="stable")[:_FINALISTS]
    finalists = finalists[~sample.is_categorical[finalists]]

    best, least = (test[FEATURE], test[CUT], test[LOW], False), np.inf
    for feature, mirrored in [(test[FEATURE], False), *((f, distance[f] < 0) for f in finalists)]:
        n_codes = sample.n_codes[feature]
        below, above = (
            np.bincount(sample.codes[feature, sides[side]], weights[side], n_codes + 1)
            for side in ((1, 0) if mirrored else (0, 1))
        )
        lean = (below - above)[1:]
        floor = min(below[0], above[0]) + below[1:].sum()  # the errors if all values went right
        cuts = 1 + np.flatnonzero((floor - np.cumsum(lean))[:-1] <= allowed)
        if not len(cuts):
            continue
        cuts, value = cuts[:: 1 + len(cuts) // _CUTS], values[feature]
        room = (value[cuts] + value[cuts + 1])[:, None] / 2 - value[1 : n_codes + 1]
        room /= _BLUR * spread[feature]
        # A blur with heavy tails, so that the width of even a very wide gap counts.
        blurred = floor - (0.5 + 0.5 * room / np.hypot(1, room)) @ lean
        if blurred.min() < least - TIE:
            least = blurred.min()
            best = feature, cuts[blurred.argmin()], int(above[0] > below[0]), mirrored
    return best
