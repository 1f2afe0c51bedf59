"""The compiled kernels against slow, obvious references."""

import math
from itertools import pairwise

import numpy as np
import pytest

from tefd_bayes.changepoint.evidence.cost import Line
from tefd_bayes.changepoint.partition import search

MODELS = [Line(1.0, 0.0, 0.8, 0.0, 6.0, 4.0), Line(0.6, 0.3, 2.0, 1.5, 5.0, 3.0)]


def sample(seed, length=45):
    rng = np.random.default_rng(seed)
    times = np.sort(rng.choice(2 * length, length, replace=False)).astype(float)
    signal = np.repeat(rng.normal(0, 3, 3), length // 3) + 0.3 * np.maximum(times - length, 0)
    return times, signal + rng.normal(size=length)


def slow_fit(times, values, model):
    """Return a segment's cost, residuals and variance, by least squares on stacked rows."""
    fits = []
    for degree in (0, 1):
        design = np.vander(times, degree + 1)
        root = math.sqrt(model.roughness)
        rows = np.vstack([design, root * np.diff(design, axis=0)])
        target = np.concatenate([values, root * np.diff(values)])
        line = np.linalg.lstsq(rows, target)[0]
        squares = np.sum((target - rows @ line) ** 2)
        variance = (squares + 2 * model.prior_variance) / (len(times) + 1 - degree) + model.floor
        cost = model.weight * len(times) * math.log(variance) + degree * model.slope_penalty
        fits.append((cost, values - design @ line, variance))
    return min(fits, key=lambda fit: fit[0])


def slow_cost(times, values, bounds, model):
    costs = [slow_fit(times[a:b], values[a:b], model)[0] for a, b in pairwise(bounds)]
    return sum(costs) + model.change_penalty * (len(costs) - 1)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("seed", range(3))
def test_partition_is_the_cheapest(model, seed):
    times, values = sample(seed)
    cheapest = {0: -model.change_penalty}
    for stop in range(3, len(values) + 1):
        cheapest[stop] = model.change_penalty + min(
            paid + slow_cost(times, values, [start, stop], model)
            for start, paid in cheapest.items()
            if stop - start >= 3
        )
    bounds = search.best_partition(times, values, np.arange(len(values) + 1), model, 48)
    assert slow_cost(times, values, bounds, model) == pytest.approx(cheapest[len(values)])


def test_a_narrow_beam_keeps_an_old_weak_change():
    values = np.random.default_rng(0).normal(size=20_000) + 0.2 * (np.arange(20_000) >= 8000)
    model = MODELS[0]._replace(change_penalty=20.0, slope_penalty=15.0)
    grid = np.arange(0, 20_001, 16)
    _, onset, _ = search.best_partition(np.arange(20_000.0), values, grid, model, 8)
    assert abs(onset - 8000) < 400


@pytest.mark.parametrize("model", MODELS)
def test_onset_costs_and_their_median(model):
    times, values = sample(4, length=90)
    places = np.arange(8, 83)
    expected = np.array([slow_cost(times, values, [5, cut, 85], model) for cut in places])
    first, costs = search.onset_costs(times, values, 5, 20, 85, model)
    np.testing.assert_allclose(costs + model.change_penalty, expected[first - 8 :][: len(costs)])

    mass = np.exp((expected.min() - expected) / 2).cumsum()
    bounds = np.array([5, 20, 85])
    search.centre_onsets(times, values, bounds, model)
    assert bounds[1] == places[np.searchsorted(mass, mass[-1] / 2)]


@pytest.mark.parametrize("model", MODELS)
def test_standard_residuals(model):
    times, values = sample(5)
    bounds = np.array([0, 15, 45])
    fits = [slow_fit(times[a:b], values[a:b], model) for a, b in pairwise(bounds)]
    standard, mean_square = search.standard_residuals(times, values, bounds, model)
    assert mean_square == pytest.approx(np.mean(np.concatenate([fit[1] for fit in fits]) ** 2))
    np.testing.assert_allclose(
        standard,
        np.concatenate([residuals / math.sqrt(variance) for _, residuals, variance in fits]),
    )
