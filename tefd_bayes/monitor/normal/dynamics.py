"""Fit how the signals move: lags and shrinkage by cross-validation, missing cells by EM."""

from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tefd_bayes._shared.progress import progress_bar
from tefd_bayes.monitor import constants
from tefd_bayes.monitor.normal.gaussian import Dynamics, complete, innovations_of
from tefd_bayes.monitor.normal.groups import related_groups
from tefd_bayes.monitor.normal.sample import N_FOLDS, Sample

_MAX_LAGS = 4
_MAX_WINDOW = 1000  # cells; more lags than the first must fit within this
_RIDGES = (1.0, 1e-1, 1e-2, 1e-3, 1e-4, 1e-6)
_WORTHWHILE = 0.01  # a more complex model must cut the typical error by this share
_FREE_LEVEL = 1e3  # the variance granted to a drifting signal's level
_MOST_EM_STEPS, _NOTABLE_GAPS = 8, 0.002
_TIGHTENING = 1.1  # EM goes on while any relation does so; the tightest take longest

Gaussian = tuple[np.ndarray, np.ndarray]  # a centre and a precision


def fit_dynamics(
    sample: Sample, drifting: np.ndarray, verbose: bool
) -> tuple[Dynamics, np.ndarray]:
    """Return the model, and the sample's innovations, each from a fit that has not seen its block.

    Limits need those, since a model's errors on its own training rows are too small.
    """
    filled, (n_rows, width) = sample.filled, sample.levels.shape
    shortest = np.diff(sample.starts, append=n_rows).min()
    most = max(min(_MAX_LAGS, min(n_rows * 3 // 5, _MAX_WINDOW) // width - 1, shortest // 4), 1)
    # Too wide a plant for one window has a single lag, so all its groups have the same.
    members, homes = related_groups(filled, drifting, _MAX_WINDOW // 3)
    noise, innovations = np.empty(width), np.empty((n_rows, width))
    gain_errors, gaussians = np.zeros((width, width), np.float32), []
    for group, signals in enumerate(progress_bar(members, show=verbose, label="Fitting groups")):
        part = sample._replace(
            levels=sample.levels.take(signals, 1), filled=filled.take(signals, 1)
        )
        model, own = _fit_group(part, drifting[signals], most)
        is_home = homes[signals] == group
        noise[signals[is_home]] = model.noise[is_home]
        innovations[:, signals[is_home]] = own[:, is_home]
        gain_errors[np.ix_(signals, signals[is_home])] = model.gain_errors[:, is_home]
        gaussians.append((model.centre, model.precision))
    centre, precision = map(np.concatenate, zip(*gaussians, strict=True))
    ranges = np.array([filled.min(axis=0), filled.max(axis=0)])
    return Dynamics(members, homes, centre, precision, noise, ranges, gain_errors), innovations


def _fit_group(sample: Sample, drifting: np.ndarray, most: int) -> tuple[Dynamics, np.ndarray]:
    """Fit one Gaussian with at most this many lags; also return the innovations."""
    levels, width = sample.levels, len(drifting)
    moments = _moments(sample._replace(levels=sample.filled), most)
    lags, ridge = _choose(moments, drifting, most)
    precisions = np.zeros((most + 1) * width)
    for _ in range(_MOST_EM_STEPS if np.isnan(levels).mean() > _NOTABLE_GAPS else 0):
        gaussian = _gaussian(moments.sum(axis=0), drifting, ridge)
        if (gaussian[1].diagonal() < _TIGHTENING * precisions).all():
            break
        moments, precisions = _moments(sample, most, gaussian), gaussian[1].diagonal()
        lags, ridge = _choose(moments, drifting, most)
    moments = _shorten(moments, lags, width)
    total, noise = moments.sum(axis=0), _held_out_noise(moments, range(N_FOLDS), drifting, ridge)

    whole = Dynamics.of_one_group(*_gaussian(total, drifting, ridge), noise)
    innovations, gains, scatter = np.empty(levels.shape), whole.gains(), np.zeros((width, width))
    for fold, pieces in groupby(sample.pieces(), itemgetter(0)):
        model = Dynamics.of_one_group(*_gaussian(total - moments[fold], drifting, ridge), noise)
        scatter += (model.gains() - gains) ** 2
        predictor = model.predictor()
        for _, rows, start in pieces:
            recent = model.new_memory()
            known = levels[max(rows.start - lags, start) : rows.start]
            recent[lags - len(known) :] = known
            innovations[rows] = innovations_of(predictor, levels[rows], recent)
    np.fill_diagonal(scatter, 0)  # its own excursion is what the innovation is to show
    # The jackknife's variance of each gain.
    gain_errors = constants.GAIN_EXTRAPOLATION**2 * scatter * (1 - 1 / N_FOLDS)
    return whole._replace(gain_errors=gain_errors), innovations


def _moments(sample: Sample, lags: int, gaussian: Gaussian | None = None) -> np.ndarray:
    """Return each block's expected sums of products of the windows' cells and a final 1."""
    width = sample.levels.shape[1]
    totals = np.zeros((N_FOLDS, (lags + 1) * width + 1, (lags + 1) * width + 1))
    for fold, rows, start in sample.pieces():
        piece = sample.levels[max(rows.start - lags, start) : rows.stop]
        if len(piece) > lags:
            windows = sliding_window_view(piece, (lags + 1, width)).reshape(len(piece) - lags, -1)
            if gaussian:
                windows = windows - gaussian[0]
                complete(windows, gaussian[1], totals[fold])
                windows += gaussian[0]
            extended = np.c_[windows, np.ones(len(windows))]
            totals[fold] += extended.T @ extended
    return totals


def _choose(moments: np.ndarray, drifting: np.ndarray, most_lags: int) -> tuple[int, float]:
    """Return the simplest lags and ridge that predict unseen blocks about as well as any.

    Each is searched from simple to complex, until that no longer helps.
    """
    judges, losses = range(N_FOLDS)[::3], dict[tuple[int, float], float]()
    for lags in range(1, most_lags + 1):
        best_before, previous = min(losses.values(), default=np.inf), np.inf
        for ridge in _RIDGES:
            noise = _held_out_noise(_shorten(moments, lags, len(drifting)), judges, drifting, ridge)
            loss = losses[lags, ridge] = np.log(noise).mean()
            if loss > previous - _WORTHWHILE / 10:
                break
            previous = loss
        if min(losses.values()) >= best_before:
            break
    good_enough = min(losses.values()) + _WORTHWHILE
    return next(setting for setting, loss in losses.items() if loss <= good_enough)


def _shorten(moments: np.ndarray, lags: int, width: int) -> np.ndarray:
    size = (lags + 1) * width + 1
    return moments[:, -size:, -size:]


def _held_out_noise(
    moments: np.ndarray, held_out: Sequence[int], drifting: np.ndarray, ridge: float
) -> np.ndarray:
    """Return each signal's root-mean-square error on blocks left out in turn."""
    total, width = moments.sum(axis=0), len(drifting)
    squares, n_rows = np.zeros(width), 0
    for own in (moments[number] for number in held_out):
        centre, covariance = _covariance(total - own, drifting, ridge)
        weights = np.linalg.solve(covariance, np.eye(len(centre), width, width - len(centre)))
        weights /= weights[-width:].diagonal().copy()
        weights = np.vstack([weights, -centre @ weights])
        squares += (weights * (own @ weights)).sum(axis=0)
        n_rows += own[-1, -1]
    return np.sqrt(np.maximum(squares / n_rows, constants.LEAST_INNOVATION**2))


def _covariance(
    moments: np.ndarray, drifting: np.ndarray, ridge: float
) -> tuple[np.ndarray, np.ndarray]:
    centre = moments[-1, :-1] / moments[-1, -1]
    covariance = moments[:-1, :-1] / moments[-1, -1] - np.outer(centre, centre)
    covariance[np.diag_indices(len(centre))] += ridge
    # A free level leaves only a drifting signal's changes to predict, and to be predicted.
    for sensor in np.flatnonzero(drifting):
        covariance[sensor :: len(drifting), sensor :: len(drifting)] += _FREE_LEVEL
    return centre, covariance


def _gaussian(moments: np.ndarray, drifting: np.ndarray, ridge: float) -> Gaussian:
    centre, covariance = _covariance(moments, drifting, ridge)
    precision = np.linalg.inv(covariance)
    return centre, (precision + precision.T) / 2
