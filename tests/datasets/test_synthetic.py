import numpy as np
import pytest

from tefd_bayes import InputError
from tefd_bayes.datasets.synthetic import make_changes, make_noise, make_steps


def test_steps_keep_their_distance_and_size():
    values, onsets, signal = make_steps(500, 20, sizes=(2, 3), random_state=0)
    assert np.diff([0, *onsets, 500]).min() >= 20
    assert np.abs(np.diff(signal)[onsets - 1]) == pytest.approx(np.full(20, 2.5), abs=0.5)
    assert np.array_equal(values, make_steps(500, 20, sizes=(2, 3), random_state=0).values)


def test_spread_changes_at_the_onset():
    values = make_changes(2000, [500], spreads=[0, 3], random_state=0).values
    assert np.flatnonzero(values)[0] == 500
    assert values[500:].std() == pytest.approx(3, rel=0.1)


def test_held_noise():
    assert np.flatnonzero(np.diff(make_noise(12, hold=5, random_state=0))).tolist() == [4, 9]


@pytest.mark.parametrize(
    "call",
    [
        lambda: make_changes(10, [5, 3]),
        lambda: make_changes(10, [5], slopes=[1, 2, 3]),
        lambda: make_steps(100, 5),
        lambda: make_noise(10, correlation=1),
    ],
)
def test_impossible_settings(call):
    with pytest.raises(InputError):
        call()
