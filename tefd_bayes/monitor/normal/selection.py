"""Find what each signal should read, given the others: a few terms, chosen on unseen blocks.

The terms are those of adaptive regression splines (Friedman, 1991, Annals of Statistics 19),
with running means of the other signals beside them, since heat and levels follow their causes
slowly. A signal's own past is never a term, or its prediction would follow a slow fault.
"""

from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from tefd_bayes._shared.progress import progress_bar
from tefd_bayes.monitor import constants
from tefd_bayes.monitor.normal.regression import Regression, basis_values
from tefd_bayes.monitor.normal.sample import N_FOLDS, Sample

MAX_PARENTS = 6

_MAX_TERMS = 12
_RATES = np.array([1, 1 / 2, 1 / 5, 1 / 16, 1 / 64, 1, 1, 1])
_KNOTS = np.array([np.nan] * 5 + [0.25, 0.5, 0.75])  # as shares of a signal's range
_N_BASES, _SLOW_BASIS = len(_RATES), 3
_FITTING_ROWS = 5000
_ONE = -1  # the constant factor
_LEAST_PRESENT = 0.8  # of its cells, for a signal to predict others
_SMOOTH = 0.01  # a step from row to row, in standard deviations


class _Terms(NamedTuple):
    """One signal's terms. The last axis of `fits` is the fit without each block, then with all."""

    factors: np.ndarray
    fits: np.ndarray  # by term: the coefficient, and the lowest and highest value seen
    noise: float


def fit_regression(sample: Sample, drifting: np.ndarray, verbose: bool) -> list[Regression]:
    """Return a regression without each block of the sample, and last the one with all."""
    filled, (n_rows, width) = sample.filled, sample.levels.shape
    knots = (filled.min(axis=0)[:, None] + np.ptp(filled, axis=0)[:, None] * _KNOTS).ravel()
    rates, owners = np.tile(_RATES, width), np.arange(width).repeat(_N_BASES)
    bases = np.ones((len(rates) + 1, n_rows), np.float32)
    for stretch in np.split(np.arange(n_rows), sample.starts[1:]):
        bases[:-1, stretch] = basis_values(filled[stretch], owners, rates, knots).T
    chosen = slice(None, None, -(-n_rows // _FITTING_ROWS))
    thinned, folds = np.ascontiguousarray(bases[:, chosen]), sample.folds
    edges = np.searchsorted(folds[chosen], range(1, N_FOLDS))

    # Two lines that a historian drew are always in step, which shows no relation between them.
    is_line = drifting & (np.diff(filled, axis=0).std(axis=0) < _SMOOTH)
    can_predict = ~is_line & (np.isfinite(sample.levels).mean(axis=0) >= _LEAST_PRESENT)
    covariance = np.cov(np.vstack([thinned[:-1:_N_BASES], thinned[_SLOW_BASIS::_N_BASES]]))
    terms = []
    for sensor in progress_bar(range(width), show=verbose, label="Relating sensors"):
        factors = _candidates(choose_parents(covariance, sensor, can_predict & ~is_line[sensor]))
        design = _design(thinned, factors, sample.levels[chosen, sensor])
        grams = np.array([block @ block.T for block in np.split(design, edges, axis=1)])
        is_curve = (factors[:, 1] != _ONE) | np.isfinite(np.r_[knots, np.nan][factors[:, 0]])
        kept = _select(grams, constants.TERM_GAIN * (1 + is_curve))
        values = bases[factors[kept, 0]] * bases[factors[kept, 1]]
        terms.append(_fit(factors[kept], grams[:, [*kept, -1]][:, :, [*kept, -1]], values, folds))

    used = np.unique(np.concatenate([own.factors.ravel() for own in terms]))[1:]
    fits = np.concatenate([own.fits for own in terms])
    whole = Regression(
        basis_starts=np.searchsorted(owners[used], np.arange(width + 1)),
        rates=rates[used],
        knots=knots[used],
        lag_errors=(bases[used] - filled.T[owners[used]]).std(axis=1) * (rates[used] < 1),
        term_starts=np.cumsum([0, *(len(own.factors) for own in terms)]),
        factors=np.searchsorted(used, np.vstack([own.factors for own in terms]) % len(bases)),
        terms=np.empty(0),
        noise=np.maximum([own.noise for own in terms], constants.LEAST_DEVIATION),
    )
    # The jackknife's standard error of each coefficient.
    errors = constants.EXTRAPOLATION * fits[:, 0, :-1].std(axis=1) * np.sqrt(N_FOLDS - 1)
    return [whole._replace(terms=np.c_[fit, errors].copy()) for fit in np.moveaxis(fits, -1, 0)]


def choose_parents(covariance: np.ndarray, sensor: int, allowed: np.ndarray) -> list[int]:
    """Return the signals that explain most of one, by forward selection in a covariance matrix.

    The matrix may hold several columns for each signal, a whole set of signals at a time.
    """
    owners = np.arange(len(covariance)) % len(allowed)
    is_open = allowed[owners] & (owners != sensor)
    variances, shared = covariance.diagonal().copy(), covariance[sensor].copy()
    directions, parents = np.empty((0, len(covariance))), dict[int, None]()
    while len(parents) < MAX_PARENTS:
        gains = np.where(is_open & (variances > 1e-6), shared**2 / np.maximum(variances, 1e-6), 0)
        best = gains.argmax()
        if gains[best] <= 0.01 * max(variances[sensor], 1e-6):
            break
        direction = (covariance[best] - directions[:, best] @ directions) / np.sqrt(variances[best])
        directions = np.vstack([directions, direction])
        variances, shared = variances - direction**2, shared - direction * direction[sensor]
        parents[int(owners[best])] = None
    return list(parents)


def _candidates(parents: list[int]) -> np.ndarray:
    """Return the two factors of each possible term, the intercept first."""
    firsts = [parent * _N_BASES for parent in parents]
    single = [(first + basis, _ONE) for first in firsts for basis in range(_N_BASES)]
    squares = [(first + basis,) * 2 for first in firsts for basis in range(1, _SLOW_BASIS + 1)]
    return np.array([(_ONE, _ONE), *single, *combinations_with_replacement(firsts, 2), *squares])


def _design(bases: np.ndarray, factors: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return each term's values and last the target's, all 0 where the target is missing."""
    design, is_known = np.empty((len(factors) + 1, len(target))), np.isfinite(target)
    np.multiply(bases[factors[:, 0]] * is_known, bases[factors[:, 1]], out=design[:-1])
    design[-1] = np.nan_to_num(target)
    return design


def _select(grams: np.ndarray, least_gains: np.ndarray) -> list[int]:
    """Add terms while one cuts the error on unseen blocks, by two standard errors to spare.

    `grams` holds each block's sums of products of the terms and, last, the target.
    """
    seen, kept = grams.sum(axis=0) - grams, [0]
    tiny = 1e-6 * seen.diagonal(axis1=1, axis2=2) + 1e-9
    while len(kept) <= _MAX_TERMS:
        ridge = 1e-3 * tiny[:, kept, None] * np.eye(len(kept))
        fitted = np.linalg.inv(seen[:, kept][..., kept] + ridge) @ seen[:, kept]
        squares, products = _remainders(seen, kept, fitted)
        slopes = products / (squares + tiny)
        squares, products = _remainders(grams, kept, fitted)
        before = squares[:, -1:]
        after = before - 2 * slopes * products + slopes**2 * squares
        floor = before.mean() / 4 + tiny[:, 0].mean()  # or the calmest block would decide
        gains = np.log((before + floor) / (np.maximum(after[:, :-1], 0) + floor))
        margins = gains.mean(axis=0) - 2 * gains.std(axis=0, ddof=1) / N_FOLDS**0.5 - least_gains
        margins[kept] = 0
        if margins.max() <= 0:
            break
        kept.append(int(margins.argmax()))
    return kept


def _remainders(
    grams: np.ndarray, kept: list[int], slopes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's sum of squares, and of products with the target, less the kept terms."""
    shared = grams[:, kept]
    half = shared - shared[..., kept] @ slopes / 2
    squares = grams.diagonal(axis1=1, axis2=2) - 2 * (slopes * half).sum(axis=1)
    return squares, grams[:, -1] - (slopes[..., -1:] * half + half[..., -1:] * slopes).sum(axis=1)


def _fit(factors: np.ndarray, grams: np.ndarray, values: np.ndarray, folds: np.ndarray) -> _Terms:
    seen = grams.sum(axis=0) - np.r_[grams, np.zeros_like(grams[:1])]
    normal = seen[:, :-1, :-1]
    normal = normal + np.eye(len(factors)) * (1e-7 * normal + 1e-9)
    coefficients = np.linalg.solve(normal, seen[:, :-1, -1:])[..., 0]
    errors = np.c_[-coefficients[:-1], np.ones(N_FOLDS)]
    variance = np.einsum("fi,fij,fj", errors, grams, errors) / max(grams[:, 0, 0].sum(), 1)
    edges = np.searchsorted(folds, range(N_FOLDS))
    is_left_out = np.eye(N_FOLDS + 1, N_FOLDS, dtype=bool)
    low = np.where(is_left_out, np.inf, np.minimum.reduceat(values, edges, axis=1)[:, None])
    high = np.where(is_left_out, -np.inf, np.maximum.reduceat(values, edges, axis=1)[:, None])
    fits = np.stack([coefficients.T, low.min(axis=2), high.max(axis=2)], axis=1)
    return _Terms(factors, fits, np.sqrt(max(variance, 0)))
