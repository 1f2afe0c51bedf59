"""How much each training row counts, and which rows are held out together."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.validation import check_array

from tefd_bayes._shared.errors import InputError
from tefd_bayes.gptree.binning import BinnedTable

N_FOLDS = 5
_MOST_FOLDS = 10
_FEWEST_ROWS = 20  # below this, held-out rows tell nothing
_HELD_OUT_ROWS = 4000  # enough to tell sizes apart


def weigh_rows(
    sample_weight: Any, class_weight: Any, classes: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's weight and the observations that it stands for.

    The weights sum to Kish's effective number of rows, so that chance wins as much as without them.
    """
    weights = np.ones(len(labels))
    if sample_weight is not None:
        weights = check_array(
            sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight"
        )
        if weights.shape != labels.shape:
            raise InputError(f"sample_weight has shape {weights.shape}, not {labels.shape}.")
    repeats = repeats_of(weights)
    if class_weight == "balanced":
        totals = np.bincount(labels, np.abs(weights))
        weights = weights * (totals.mean() / np.where(totals > 0, totals, 1))[labels]
    elif class_weight is not None:
        weights = weights * compute_class_weight(class_weight, classes=classes, y=classes)[labels]
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise InputError("Each weight must be finite and not negative, and some above zero.")
    weights = weights / (weights[weights > 0] / repeats[weights > 0]).max()
    return weights * (weights.sum() / (weights**2 / repeats.clip(min=1)).sum()), repeats


def repeats_of(weights: np.ndarray) -> np.ndarray:
    """Return whole weights over their common factor, and 1 for each row if some are not whole."""
    if (weights % 1 == 0).all() and 0 < np.abs(weights).sum() < 2**53:
        return weights / np.gcd.reduce(weights.astype(np.int64))
    return np.ones(len(weights))


def deal_folds(
    sample: BinnedTable, places: np.ndarray, repeats: np.ndarray, groups: Any
) -> list[np.ndarray]:
    """Return, for each fold, the weight of each row of the sample that it holds out.

    `places` gives each table row's place in the sample. A small table is dealt several times,
    and of a large one only some folds are used. A class's only row or group is never held out.
    The deal is the same for every seed.
    """
    rng, counts = np.random.default_rng(0), np.bincount(places, repeats)
    if counts.sum() < _FEWEST_ROWS:
        return []
    n_folds = int(np.clip(np.ceil(N_FOLDS * _HELD_OUT_ROWS / counts.sum()), 3, _MOST_FOLDS))
    units = np.bincount(sample.labels, counts)  # of each class, that can be held out apart
    if groups is not None:
        members, names = pd.factorize(np.asarray(groups), sort=True, use_na_sentinel=False)
        if len(names) < 2:
            raise InputError("groups must name two groups or more, so that one can be held out.")
        group_labels = np.zeros(len(names))
        group_labels[members] = sample.labels[places]
        units = np.bincount(np.unique(np.c_[sample.labels[places], members], axis=0)[:, 0])
        n_folds = max(n_folds, N_FOLDS)  # groups differ more than rows do
    folds: list[np.ndarray] = []
    while len(folds) < n_folds:
        if groups is None:  # the repeats of a row are separate observations, and part at random
            held = rng.multinomial(counts.astype(np.int64) - 1, [1 / N_FOLDS] * N_FOLDS).T
            held[_stratified(sample.labels, rng), np.arange(len(counts))] += 1
        else:
            fold_of = _stratified(group_labels, rng)[members]
            held = np.array([np.bincount(places, repeats * (fold_of == k)) for k in range(N_FOLDS)])
        folds += list(sample.weights * (held / counts) * (units > 1)[sample.labels])
    return [fold for fold in folds[:n_folds] if fold.any() and (fold < sample.weights).any()]


def _stratified(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a fold for each item, with each class spread evenly."""
    return np.argsort(np.argsort(labels + rng.random(len(labels)))) % N_FOLDS
