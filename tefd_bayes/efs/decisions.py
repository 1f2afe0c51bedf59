"""From class scores to probabilities and answers."""

from typing import NamedTuple

import numpy as np

FEATURES_PER_DEGREE = 12


class Assessment(NamedTuple):
    """What the rules say of each row taken alone.

    Attributes
    ----------
    best : ndarray of int
        The most probable class, as a position in ``classes_``.
    probabilities : ndarray of shape (rows, classes)
    novelty : ndarray of float
        As `EvolvingFuzzyClassifier.novelty`.
    rule : ndarray of int
        That class's most active rule, as a position in ``rules()``.
    """

    best: np.ndarray
    probabilities: np.ndarray
    novelty: np.ndarray
    rule: np.ndarray


def probabilities(scores: np.ndarray, one_vs_rest: bool, n_features: int) -> np.ndarray:
    """Normalise one-vs-rest outputs or log activations; a class not yet seen has -inf."""
    if one_vs_rest:
        weights = np.where(scores > -np.inf, scores.clip(1e-9, 1.0), 0.0)
    else:
        # A density over many features is far too sure of itself; tempering keeps the order.
        temperature = max(n_features / FEATURES_PER_DEGREE, 1.0)
        weights = np.exp((scores - scores.max(axis=1, keepdims=True)) / temperature)
    return weights / weights.sum(axis=1, keepdims=True)


def confirm(
    outputs: np.ndarray, normal: int, threshold: float | None, persistence: int, streaks: np.ndarray
) -> np.ndarray:
    """Answer the strongest fault that has been detected for `persistence` rows, or else normal.

    `streaks` holds each class's run of detections before these rows, and is updated.
    """
    if threshold is None:
        detected = outputs.argmax(axis=1)[:, None] == np.arange(outputs.shape[1])
    else:
        detected = outputs > threshold
    detected[:, normal] = False
    rows = np.arange(len(outputs))[:, None]
    lengths = rows - np.maximum.accumulate(np.where(detected, -1 - streaks, rows))
    streaks[:] = lengths[-1]
    confirmed = lengths >= persistence
    strongest = np.where(confirmed, outputs, -np.inf).argmax(axis=1)
    return np.where(confirmed.any(axis=1), strongest, normal)
