import pickle

import numpy as np
import pytest
from scipy.signal import lfilter

import tefd_bayes as tb
from tefd_bayes.changepoint import online
from tefd_bayes.changepoint.evidence.cost import Line, cost, moments

NOISE = np.random.default_rng(0).normal(size=20_000)
LATE = np.arange(300) >= 200


def reports(y, **settings):
    stream = tb.OnlineChangepoint(**settings)
    return [(row, stream.onset) for row, x in enumerate(y) if stream.update(x).changed]


@pytest.mark.parametrize(
    "y",
    [
        NOISE,
        lfilter([1], [1, -0.9], NOISE),
        NOISE + 1000 * (np.arange(20_000) % 97 == 5),
        NOISE[:4000].repeat(5),
        np.random.default_rng(0).poisson(3, 20_000),
    ],
    ids=["white", "AR(0.9)", "spikes", "held", "counts"],
)
def test_noise_is_rarely_a_change(y):
    assert len(reports(y)) <= 3


@pytest.mark.parametrize(
    ("make", "settings", "delay"),
    [
        (lambda rng: rng.normal(2 * LATE), {}, 10),
        (lambda rng: rng.normal(0, 1 + 2 * LATE), {}, 20),
        (lambda rng: rng.poisson(2 + 4 * LATE), {}, 10),
        (lambda rng: rng.random(300) < 0.1 + 0.7 * LATE, {"family": "bernoulli"}, 20),
        (lambda rng: rng.normal(3 * LATE), {"model": "fuzzy"}, 25),
    ],
    ids=["level", "spread", "counts", "events", "fuzzy"],
)
def test_a_change_is_reported_soon_and_dated(make, settings, delay):
    rng = np.random.default_rng(1)
    found = [reports(make(rng), **settings) for _ in range(15)]
    row, onset = np.median([each[0] for each in found], axis=0)
    assert 200 <= row <= 200 + delay
    assert abs(onset - 200) <= 3
    assert np.median([len(each) for each in found]) == 1


def test_units_do_not_matter_and_gaps_keep_positions():
    y = NOISE[:600] + np.repeat([0, 30, 27], 200)
    y[[3, 150, 390]] = np.nan
    found = reports(y)
    assert [onset for _, onset in found] == [200, 400]
    for same in (1e6 * y, y + 1e9, -y, 1e-200 * y):
        assert reports(same) == found


def test_a_noiseless_step_is_found_and_a_blip_is_not():
    assert reports([5.0] * 50 + [9.0] + [5.0] * 49 + [6.0] * 50) == [(102, 100)]


def test_memory_is_bounded_and_a_copy_carries_on():
    stream, sizes = tb.OnlineChangepoint(), []
    for part in (NOISE[:2000], NOISE[2000:9000]):
        for x in part:
            stream.update(x)
        sizes.append(len(pickle.dumps(stream)))
    assert sizes[1] < 1.1 * sizes[0]
    assert pickle.loads(pickle.dumps(stream)).update(1.0) == stream.update(1.0)


def test_the_odds_sum_over_every_onset():
    model, times, y = Line(0.9, 0.0, 1.0, 0.0, 4.0, 3.0), np.arange(22.0), NOISE[:22]
    table = np.zeros((online._CANDIDATES + 1, online._FIELDS))
    for row in range(22):
        p_change, _ = online.weigh_onsets(table, row, times[row], y[row], model)

    def paid(start, stop):
        return cost(moments(times, y, start, stop, 0.0), model)

    odds = sum(np.exp((paid(0, 22) - paid(0, m) - paid(m, 22) - 4) / 2) for m in range(3, 20))
    assert p_change == pytest.approx(odds / (1 + odds))


def test_bad_input_is_named_and_takes_no_position():
    stream = tb.OnlineChangepoint(family="poisson")
    for x, message in (("high", "one number"), ([1, 2], "one number"), (-1, "cannot give")):
        with pytest.raises(tb.InputError, match=message):
            stream.update(x)
    assert stream._row == -1
