"""The posterior over partitions."""

from itertools import combinations, pairwise

import numpy as np
import pandas as pd
import pytest

import tefd_bayes as tb
from tefd_bayes.changepoint.evidence.conjugate import calibrate
from tefd_bayes.changepoint.evidence.cost import cost, moments
from tefd_bayes.changepoint.families import POISSON
from tefd_bayes.changepoint.partition.fit import Partition
from tefd_bayes.changepoint.partition.posterior import PartitionPosterior


def test_the_recursion_sums_over_every_partition():
    x, y = np.ones(14), np.array([0, 1, 0, 2, 5, 3, 6, 4, 1, 0, 2, 4, 3, 5.0])
    bounds = np.array([0, 4, 8, 14])
    model = calibrate(POISSON, x, y, 0.0, 2.0, bounds)
    counts, onsets = np.zeros(4), np.zeros(14)
    for k in range(4):
        for cuts in combinations(range(1, 14), k):
            if np.diff(edges := [0, *cuts, 14]).min() >= 3:
                paid = sum(cost(moments(x, y, a, b, 0.0), model) for a, b in pairwise(edges))
                counts[k] += np.exp(-paid / 2 - k)
                onsets[list(cuts)] += np.exp(-paid / 2 - k)
    posterior = PartitionPosterior(Partition(np.arange(14), x, y, bounds, model))
    np.testing.assert_allclose(posterior.n_changes_pmf, counts / counts.sum())
    np.testing.assert_allclose(posterior.p_onset, onsets / counts.sum())
    drawn = posterior.draw(20_000, np.random.default_rng(0))
    shares = np.bincount(drawn.ravel(), minlength=14)[1:] / 20_000
    np.testing.assert_allclose(shares, posterior.p_onset[1:], atol=0.015)


@pytest.mark.parametrize("length", [400, 6000])
@pytest.mark.parametrize("size", [2, 1000])
def test_three_steps_under_a_cycle_are_counted(length, size):
    rng, rows, right = np.random.default_rng(0), np.arange(length), []
    onsets = length // 4 * np.arange(1, 4)
    for _ in range(10 if length < 1000 else 2):
        steps = (rows[:, None] >= onsets) @ rng.choice([-size, size], 3)
        result = tb.segment(rng.normal(steps + 2 * np.sin(rows * np.pi / 12)))
        right.append(result.n_changes_pmf.argmax() == 3)
    assert np.mean(right) >= 0.9
    near = [result.p_onset[0][onset - 8 : onset + 9].sum() for onset in onsets]
    assert near == pytest.approx([1, 1, 1], abs=0.15)


def test_noise_most_probably_has_no_change():
    assert tb.segment(np.random.default_rng(0).normal(size=500)).n_changes_pmf[0] > 0.8
    assert tb.segment([1.0] * 20).n_changes_pmf[0] > 0.99


def test_counts_are_segmented_as_counts():
    result = tb.segment({"trips": np.random.default_rng(0).poisson(np.repeat([3, 0.5, 4], 80))})
    assert result.families == {"trips": "poisson"}
    assert result.onsets.tolist() == pytest.approx([80, 160], abs=4)
    assert [change.kind for change in result.changes] == ["level", "level"]


def test_arviz_gets_the_partitions_and_the_index():
    times = pd.date_range("2025", periods=150, freq="h")
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(150, 2)), times, ["flow", "speed"])
    table["flow"] += np.repeat([0, 9, 3], 50)
    result = tb.segment(table["flow"])
    trace = result.to_arviz(500, random_state=0)
    assert (trace["posterior"]["n_changes"] == 2).mean() == pytest.approx(
        result.n_changes_pmf[2], abs=0.03
    )
    assert trace["posterior"]["onset"].median(["chain", "draw"])[:2].values.tolist() == [50, 100]
    assert (trace["observed_data"]["time"] == times).all()
    counts = tb.segment(table).to_arviz(100, random_state=0)["posterior"]["n_changes"]
    assert counts.median(["chain", "draw"]).to_series().to_dict() == {"flow": 2, "speed": 0}
