from itertools import pairwise

import numpy as np
import pytest

from tefd_bayes import InputError
from tefd_bayes.evaluation.segmentation import covering, onset_f1


def test_f1_pools_precision_and_averages_recall():
    precision, recall = 3 / 4, (2 / 3 + 2 / 2) / 2
    expected = 2 * precision * recall / (precision + recall)
    assert onset_f1([[10, 30], [60]], [15, 36, 61]) == pytest.approx(expected)


def test_an_onset_matches_one_mark_only():
    assert onset_f1([[20, 22]], [21]) == pytest.approx(0.8)
    assert onset_f1([[21]], [20, 22]) == pytest.approx(0.8)


@pytest.mark.parametrize("seed", range(10))
def test_covering_against_sets(seed):
    rng = np.random.default_rng(seed)
    *marks, found = (np.unique(rng.integers(1, 50, rng.integers(6))) for _ in range(3))

    def segments(onsets):
        return [set(range(a, b)) for a, b in pairwise([0, *onsets, 50])]

    expected = [
        sum(len(a) * max(len(a & b) / len(a | b) for b in segments(found)) for a in segments(truth))
        for truth in marks
    ]
    assert covering(marks, found, 50) == pytest.approx(np.mean(expected) / 50)


def test_bad_input():
    with pytest.raises(InputError, match="between 0 and 49"):
        covering([[10]], [50], 50)
    with pytest.raises(InputError, match="no annotations"):
        onset_f1([], [5])
