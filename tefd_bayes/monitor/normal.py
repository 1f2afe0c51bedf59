"""Fit the normal model: lags and shrinkage by cross-validation, missing cells by EM."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tefd_bayes.monitor.gaussian import NormalModel, complete

N_FOLDS = 10

_MAX_LAGS = 4
_MAX_WINDOW = 1000  # cells; more lags than the first must fit within this
_RIDGES = (1e-6, 1e-4, 1e-3, 1e-2, 1e-1, 1.0)
_WORTHWHILE = 0.01  # a more complex model must cut the typical error by this share
_LEAST_NOISE = 1e-4  # duplicate sensors predict each other perfectly
_FREE_LEVEL = 1e3  # the variance granted to a drifting sensor's level
_MAX_EM_STEPS = 15
_REFILLS, _NOTABLE_GAPS = 2, 0.005
_MAX_ROWS, _PIECE_ROWS = 50_000, 1000
_EM_BUDGET = 1e9  # multiplications in one step


@dataclass(frozen=True)
class _Fold:
    """Consecutive stretches of normal rows, each with the earlier rows that its windows need."""

    pieces: list[np.ndarray]
    lags: int

    @property
    def gaps(self) -> float:
        """The share of cells that are missing."""
        return float(np.mean([np.isnan(piece).mean() for piece in self.pieces]))

    def shortened(self, lags: int) -> "_Fold":
        return _Fold([piece[self.lags - lags :] for piece in self.pieces], lags)

    def moments(self, centre: np.ndarray, precision: np.ndarray) -> np.ndarray:
        """Return the expected sums of products of the windows' cells and a final 1."""
        shape = (self.lags + 1, self.pieces[0].shape[1])
        windows = np.concatenate([sliding_window_view(piece, shape) for piece in self.pieces])
        windows = windows.reshape(len(windows), -1)
        total = np.zeros((len(centre) + 1,) * 2)
        if self.gaps:
            windows -= centre
            total[:-1, :-1] = complete(windows, precision)
            windows += centre
        extended = np.c_[windows, np.ones(len(windows))]
        return total + extended.T @ extended


def fit_normal_model(
    stretches: Sequence[np.ndarray], drifting: np.ndarray
) -> tuple[NormalModel, np.ndarray, np.ndarray]:
    """Fit standardised stretches of normal rows.

    Returns the model, the rows that it used, and their out-of-fold residuals. Alarm limits need
    those, since a model's errors on its own training rows are too small.
    """
    folds = _cut_folds(stretches)
    moments = _expected_moments(folds, drifting)
    lags, ridge = _choose(moments, drifting, range(1, folds[0].lags + 1))
    folds, moments = (
        [fold.shortened(lags) for fold in folds],
        _shorten(moments, lags, len(drifting)),
    )
    total = moments.sum(axis=0)

    # Filled-in cells carry what the whole baseline knows, so each fold needs its own filling.
    refills = _REFILLS if np.mean([fold.gaps for fold in folds]) > _NOTABLE_GAPS else 0
    noise = _held_out_noise(moments, range(len(folds)), drifting, ridge)
    residuals: list[np.ndarray] = []
    for fold, own in zip(folds, moments, strict=True):
        gaussian = _gaussian(total - own, drifting, ridge)
        for _ in range(refills):
            others = sum(other.moments(*gaussian) for other in folds if other is not fold)
            gaussian = _gaussian(np.asarray(others), drifting, ridge)
        residuals += map(NormalModel(*gaussian, noise, ridge).residuals, fold.pieces)
    rows = [piece[lags:] for fold in folds for piece in fold.pieces]
    model = NormalModel(*_gaussian(total, drifting, ridge), noise, ridge)
    return model, np.vstack(rows), np.vstack(residuals)


def _cut_folds(stretches: Sequence[np.ndarray]) -> list[_Fold]:
    n_rows, width = sum(map(len, stretches)), stretches[0].shape[1]
    shortest = min(map(len, stretches))
    lags = max(min(_MAX_LAGS, min(n_rows * 3 // 5, _MAX_WINDOW) // width - 1, shortest // 4), 1)
    length = min(_PIECE_ROWS, max(n_rows // (10 * N_FOLDS), 1))
    pieces = [
        rows[start - lags : start + length]
        for rows in stretches
        for start in range(lags, len(rows), length)
    ]
    # Of a long baseline, an even sample says as much as the whole.
    size = (lags + 1) * width
    gaps = np.concatenate([np.isnan(piece).sum(axis=1) for piece in pieces]) * (lags + 1.0)
    affordable = _EM_BUDGET / max(np.mean(gaps**3 + gaps * size), 1)
    wanted = max(min(_MAX_ROWS, affordable), 5 * size, 2000)
    count = min(len(pieces), int(np.ceil(len(pieces) * wanted / n_rows)))
    chosen = np.linspace(0, len(pieces) - 1, max(count, min(N_FOLDS, len(pieces)))).astype(int)
    groups = np.array_split(chosen, min(N_FOLDS, len(chosen)))
    return [_Fold([pieces[number] for number in group], lags) for group in groups]


def _expected_moments(folds: list[_Fold], drifting: np.ndarray) -> np.ndarray:
    """Return each fold's moments, with missing cells filled in by EM."""
    lags = folds[0].lags
    size = (lags + 1) * len(drifting)
    centre, precision = np.zeros(size), np.eye(size)
    has_gaps = any(fold.gaps for fold in folds)
    for step in range(_MAX_EM_STEPS):
        moments = np.array([fold.moments(centre, precision) for fold in folds])
        if not has_gaps:
            break
        if step % 2 == 0:
            _, ridge = _choose(moments, drifting, [lags])
        before = precision.diagonal()
        centre, precision = _gaussian(moments.sum(axis=0), drifting, ridge)
        if step % 2 == 0 and step and np.abs(np.log(precision.diagonal() / before)).max() < 0.05:
            break
    return moments


def _choose(moments: np.ndarray, drifting: np.ndarray, lags: Sequence[int]) -> tuple[int, float]:
    """Return the simplest lags and ridge that predict unseen blocks about as well as any."""
    judges = range(len(moments))[::3]
    losses = {}
    for count, ridge in product(lags, reversed(_RIDGES)):
        noise = _held_out_noise(_shorten(moments, count, len(drifting)), judges, drifting, ridge)
        losses[count, ridge] = np.log(noise).mean()
    good_enough = min(losses.values()) + _WORTHWHILE
    return next(setting for setting, loss in losses.items() if loss <= good_enough)


def _shorten(moments: np.ndarray, lags: int, width: int) -> np.ndarray:
    size = (lags + 1) * width + 1
    return moments[:, -size:, -size:]


def _held_out_noise(
    moments: np.ndarray, held_out: Sequence[int], drifting: np.ndarray, ridge: float
) -> np.ndarray:
    """Return each sensor's root-mean-square error on folds left out in turn."""
    total, width = moments.sum(axis=0), len(drifting)
    squares, n_rows = np.zeros(width), 0
    for own in (moments[number] for number in held_out):
        centre, covariance = _covariance(total - own, drifting, ridge)
        weights = np.linalg.solve(covariance, np.eye(len(centre), width, width - len(centre)))
        weights /= weights[-width:].diagonal().copy()
        weights = np.vstack([weights, -centre @ weights])
        squares += (weights * (own @ weights)).sum(axis=0)
        n_rows += own[-1, -1]
    return np.sqrt(np.maximum(squares / n_rows, _LEAST_NOISE**2))


def _covariance(
    moments: np.ndarray, drifting: np.ndarray, ridge: float
) -> tuple[np.ndarray, np.ndarray]:
    centre = moments[-1, :-1] / moments[-1, -1]
    covariance = moments[:-1, :-1] / moments[-1, -1] - np.outer(centre, centre)
    covariance[np.diag_indices(len(centre))] += ridge
    # A free level leaves only a drifting sensor's changes to predict, and to be predicted.
    for sensor in np.flatnonzero(drifting):
        covariance[sensor :: len(drifting), sensor :: len(drifting)] += _FREE_LEVEL
    return centre, covariance


def _gaussian(
    moments: np.ndarray, drifting: np.ndarray, ridge: float
) -> tuple[np.ndarray, np.ndarray]:
    centre, covariance = _covariance(moments, drifting, ridge)
    precision = np.linalg.inv(covariance)
    return centre, (precision + precision.T) / 2
