"""Scores of found onsets against marked ones.

They are those of the Turing Change Point Dataset (van den Burg and Williams), in which several
people mark each series. Where the truth is known, pass it as the only annotator.
"""

from collections.abc import Iterable

import numpy as np

from tefd_bayes._shared.errors import InputError


def onset_f1(annotations: Iterable[Iterable[int]], onsets: Iterable[int], margin: int = 5) -> float:
    """Return the F1 score of `onsets`, each of which may match one mark within `margin` samples.

    Position 0 joins every set. Precision is against the union of the annotators' marks, and recall
    is averaged over the annotators.

    Examples
    --------
    >>> onset_f1([[50], [52]], [51])
    1.0
    >>> round(onset_f1([[50]], []), 3)
    0.667
    """
    marks = _starts_of_each(annotations)
    found = _starts(onsets)
    precision = _count_matches(np.unique(np.concatenate(marks)), found, margin) / len(found)
    recall = np.mean([_count_matches(truth, found, margin) / len(truth) for truth in marks])
    return float(2 * precision * recall / (precision + recall))


def covering(annotations: Iterable[Iterable[int]], onsets: Iterable[int], length: int) -> float:
    """Return how well the found segments cover the marked ones, in a series of `length` samples.

    Each marked segment scores its best Jaccard overlap with a found one. The scores are weighted
    by length, and averaged over the annotators.

    Examples
    --------
    >>> covering([[50]], [50], 100), covering([[50]], [], 100)
    (1.0, 0.5)
    """
    found = _starts(onsets)
    scores = []
    for truth in _starts_of_each(annotations):
        pieces = np.union1d(truth, found)  # each is the overlap of one marked and one found segment
        if pieces[0] < 0 or pieces[-1] >= length:
            raise InputError(f"onsets must lie between 0 and {length - 1}")
        in_truth = np.searchsorted(truth, pieces, side="right") - 1
        in_found = np.searchsorted(found, pieces, side="right") - 1
        overlap, true_size, found_size = (np.diff(s, append=length) for s in (pieces, truth, found))
        jaccard = overlap / (true_size[in_truth] + found_size[in_found] - overlap)
        best = np.maximum.reduceat(jaccard, np.searchsorted(pieces, truth))
        scores.append(best @ true_size / length)
    return float(np.mean(scores))


def _starts(onsets: Iterable[int]) -> np.ndarray:
    return np.unique([0, *onsets])


def _starts_of_each(annotations: Iterable[Iterable[int]]) -> list[np.ndarray]:
    marks = [_starts(onsets) for onsets in annotations]
    if not marks:
        raise InputError("there are no annotations; for a series without changes, pass [[]]")
    return marks


def _count_matches(truth: np.ndarray, found: np.ndarray, margin: int) -> int:
    """Let each mark in turn take the nearest onset that is still free."""
    taken: set[int] = set()
    for mark in truth:
        first, stop = np.searchsorted(found, [mark - margin, mark + margin + 1])
        free = [(abs(onset - mark), onset) for onset in found[first:stop] if onset not in taken]
        if free:
            taken.add(min(free)[1])
    return len(taken)
