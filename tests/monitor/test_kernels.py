"""Each compiled kernel against a slow, obvious reference."""

import numpy as np
import pandas as pd
import pytest

from tefd_bayes.monitor.alarm import statistics
from tefd_bayes.monitor.events import grouping, onset
from tefd_bayes.monitor.naming import signature
from tefd_bayes.monitor.naming.novelty import Exemplars, NoveltyTest
from tefd_bayes.monitor.normal import residuals
from tefd_bayes.monitor.normal.gaussian import Dynamics, complete, innovations_of
from tefd_bayes.monitor.normal.regression import Regression
from tefd_bayes.monitor.normal.signals import FROZEN, MISSING, encode, fit_signals


def gaussian(rng, width, lags):
    size = width * (lags + 1)
    mixing = rng.normal(size=(size, 2 * size))
    covariance = mixing @ mixing.T / size
    precision = np.linalg.inv(covariance)
    noise = precision.diagonal()[-width:] ** -0.5
    return Dynamics.of_one_group(rng.normal(size=size), precision, noise), covariance


def conditional(covariance, window, wanted):
    """The mean and covariance of some cells of a centred window, given all others that exist."""
    given = np.setdiff1d(np.flatnonzero(np.isfinite(window)), wanted)
    slopes = np.linalg.solve(covariance[np.ix_(given, given)], covariance[np.ix_(given, wanted)])
    return window[given] @ slopes, covariance[np.ix_(wanted, wanted)] - covariance[
        np.ix_(wanted, given)
    ] @ slopes


@pytest.mark.parametrize("share_missing", [0, 0.3])
def test_innovations_are_the_errors_of_gaussian_conditioning(share_missing):
    rng = np.random.default_rng(0)
    model, covariance = gaussian(rng, 4, 2)
    rows = np.where(rng.random((30, 4)) < share_missing, np.nan, rng.normal(size=(30, 4)))
    found = innovations_of(model.predictor(), rows[2:], rows[:2].copy())
    for row, sensor in np.ndindex(found.shape):
        window = rows[row : row + 3].ravel() - model.centre[0]
        mean, variance = conditional(covariance, window, [8 + sensor])
        error = (window[8 + sensor] - mean.item()) / variance.item() ** 0.5
        np.testing.assert_allclose(found[row, sensor], error, atol=1e-8)


def test_each_signal_is_predicted_by_its_home_group_alone():
    rng = np.random.default_rng(9)
    parts, members = [gaussian(rng, 3, 2)[0] for _ in range(2)], np.array([[4, 0, 2], [2, 1, 3]])
    centre, precision = (np.concatenate([part[k] for part in parts]) for k in (2, 3))
    noise = np.r_[parts[0].noise[1], parts[1].noise[[1, 0, 2]], parts[0].noise[0]]
    whole = Dynamics(members, np.array([0, 1, 1, 1, 0]), centre, precision, noise, [], np.eye(5))
    rows = np.where(rng.random((40, 5)) < 0.1, np.nan, rng.normal(size=(40, 5)))
    predictor, recent = whole.predictor(), whole.new_memory()
    found = np.vstack([innovations_of(predictor, one, recent) for one in np.split(rows, [1, 2, 9])])
    for part, signals, own in zip(parts, members, [slice(2), slice(3)], strict=True):
        alone = innovations_of(part.predictor(), rows.take(signals, axis=1), part.new_memory())
        np.testing.assert_allclose(found[:, signals[own]], alone[:, own])
        responses = whole.step_responses()[:, signals[own]]
        np.testing.assert_allclose(responses, part.step_responses()[:, own])
    np.testing.assert_allclose(whole.gains()[np.ix_(members[1], members[1])], parts[1].gains())


def test_missing_cells_are_completed_by_their_conditional_moments():
    rng = np.random.default_rng(1)
    model, covariance = gaussian(rng, 3, 1)
    windows = np.where(rng.random((20, 6)) < 0.3, np.nan, rng.normal(size=(20, 6)))
    means, spreads = windows.copy(), np.zeros((6, 6))
    for window in means:
        gaps = np.flatnonzero(np.isnan(window))
        window[gaps], own = conditional(covariance, window, gaps)
        spreads[np.ix_(gaps, gaps)] += own
    complete(windows, model.precision[0], moments := np.zeros((6, 6)))
    np.testing.assert_allclose(windows, means, atol=1e-8)
    np.testing.assert_allclose(moments, spreads, atol=1e-8)


def test_step_responses_are_the_innovations_after_a_step():
    model, _ = gaussian(np.random.default_rng(2), 3, 2)
    model, step = model._replace(centre=np.zeros((1, 9))), np.tile([0.0, 1, 0], (3, 1))
    after = innovations_of(model.predictor(), step, np.zeros((2, 3)))
    np.testing.assert_allclose(model.step_responses()[:, 1], after[:, 1])
    np.testing.assert_allclose(model.gains()[1], after[-1])


def test_signals_are_what_pandas_makes_of_each_kind_of_tag():
    rng = np.random.default_rng(3)
    rate, turn, plain = (
        rng.uniform(5, 6, 600),
        rng.normal(0, 2, 600).cumsum() / 3,
        rng.normal(size=600),
    )
    lab = pd.Series(np.where(np.arange(600) % 20, np.nan, plain))
    values = np.c_[plain, rate.cumsum() % 1000, turn % 360, lab, np.zeros(600)]
    signals = fit_signals([values])
    values[500:520, 0], values[550:, 0], values[300:, 4] = 0.5, np.nan, -7
    levels, trusted, condition = encode(signals, values, np.ones(600, bool), signals.new_memory())
    rate[np.diff(values[:, 1], prepend=np.inf) < 0] = np.nan
    readings = signals.mean + signals.spread * levels
    np.testing.assert_allclose(
        readings[:, [0, 1, 3]], np.c_[values[:, 0], rate, lab.ffill()], atol=1e-5
    )
    assert np.corrcoef(levels[:, 2], turn)[0, 1] > 0.99
    assert levels[:, 4].tolist() == [0] * 300 + [-1] * 300
    assert np.flatnonzero(condition == FROZEN).tolist() == [5 * row for row in range(507, 520)]
    assert np.flatnonzero(condition == MISSING).tolist() == [5 * row for row in range(579, 600)]
    assert np.isnan(trusted[501:520, 0]).all()


def test_expected_values_are_the_sum_of_the_terms():
    rng = np.random.default_rng(4)
    levels, terms = rng.normal(size=(50, 3)), np.tile([0, -99, 99, 0.0], (4, 1))
    terms[:, 0] = [0.5, 2, -1, 3]
    # The last signal from a running mean of the first, and from the second and its knot.
    regression = Regression(
        *(
            np.array([0, 1, 3, 3]),
            np.array([0.2, 1, 1]),
            np.array([np.nan, np.nan, 0.3]),
            np.zeros(3),
        ),
        *(
            np.array([0, 0, 0, 4]),
            np.array([[3, 3], [0, 3], [2, 3], [0, 1]]),
            terms,
            np.full(3, 50.0),
        ),
    )
    judge = residuals.residual_model(
        gaussian(rng, 3, 1)[0], regression, residuals.Regimes.baseline(3), np.zeros(3, bool)
    )
    found, expected, _ = residuals.residuals_of(
        judge, levels, 0 * levels, residuals.Past.none(judge)
    )
    slow = pd.Series(levels[:, 0]).ewm(alpha=0.2, adjust=False).mean()
    by_hand = 0.5 + 2 * slow - np.abs(levels[:, 1] - 0.3) + 3 * slow * levels[:, 1]
    np.testing.assert_allclose(expected[:, 2], by_hand, atol=1e-5)
    np.testing.assert_allclose(
        found[:, residuals.DEVIATION, 2], (levels[:, 2] - by_hand) / 50, atol=1e-6
    )


def test_statistics_are_exponentially_weighted_means():
    errors = np.random.default_rng(5).normal(size=(200, 5, 2)).astype(np.float32)
    errors[:, residuals.ROOM] = 2
    weights = np.full((statistics.N_STATISTICS, 2), 0.01, np.float32)
    alarm, values = (
        statistics.Alarm(np.full(2, 0.1), weights, 0.4),
        np.empty((200, *weights.shape), np.float32),
    )
    evidence = statistics.evidence_of(alarm, errors, np.ones(200, bool), alarm.new_memory(), values)

    def mean(series, span, start=0):
        return pd.Series(np.r_[start, series]).ewm(span=span, adjust=False).mean().to_numpy()[1:]

    energy = mean(errors[:, 0, 1] / 2, statistics.SLOW_SPAN) ** 2 / 0.1
    by_hand = [np.sqrt(mean(energy, span, 1)) - 1 for span in (8, 32, 128)]
    by_hand += [*(mean(errors[:, 1, 1], span) for span in (1, 8, 32)), errors[:, 2, 1]]
    np.testing.assert_allclose(values[:, :-1, 1].T, by_hand, atol=1e-4)
    largest = 0.01 * np.abs(by_hand[3:]).max(axis=0)
    np.testing.assert_allclose(evidence[:, statistics.POSITION, 1], largest, atol=1e-6)


def test_events_hold_the_channels_that_rose_with_them():
    evidence = np.zeros((900, 3, 2), np.float32)
    evidence[10:700, 1, 0], evidence[300:400, 1, 1], evidence[500:600, 1, 0] = 2, 1.5, 9
    scores, strengths = grouping.group(
        grouping.rules(), evidence, np.ones(900, bool), grouping.Slots.empty(2)
    )
    np.testing.assert_array_equal(scores, evidence.max(axis=(1, 2)))
    assert np.flatnonzero(strengths[:, 0] > 0).tolist() == list(range(10, 700))
    assert np.flatnonzero(strengths[:, 1] > 0).tolist() == [*range(300, 400), *range(500, 600)]
    assert (strengths[[480, 800], 1] == grouping.CLOSED).all() and strengths[550, 0] < 3


def test_onset_evidence_is_that_of_a_regression_on_each_shape():
    rng, response = np.random.default_rng(6), np.array([1.2, 0.5, 0.3])
    series = rng.normal(size=40) + 2 * (np.arange(40) >= 25)
    found = onset.log_evidence(series, response)

    def scatter(*shapes):
        design = np.vstack([np.c_[np.ones(40), *shapes], np.eye(1, len(shapes) + 1)])
        return np.linalg.lstsq(design, np.r_[series, 0])[1].item() + 8

    for (shape, length), start in zip(
        enumerate(onset.RAMP_ROWS), [1, 25, 30, 3, 38, 20, 9], strict=True
    ):
        change = np.clip(np.arange(40) - start + 1, 0, length)
        left = scatter(np.convolve(change, np.diff(response, prepend=0))[:40])
        fit = 48 * np.log(scatter() / left) - np.log(2 + 48 * (scatter() - left) / left)
        assert found[shape, start] == pytest.approx(fit / 2)


def test_a_signature_is_the_mean_since_the_start():
    rng = np.random.default_rng(7)
    cells = rng.normal(size=(60, 4, 2)).astype(np.float32)
    levels, expected, innovations, _ = cells.swapaxes(0, 1)
    moments = signature.running_moments(
        signature.new_sums(2), cells, np.full(2, 0.5), np.ones((3, 2))
    )
    features = dict(zip(signature.FEATURES, signature.features(moments)[-1], strict=True))
    np.testing.assert_allclose(features["level"], levels.mean(axis=0) - 1, atol=1e-5)
    np.testing.assert_allclose(
        features["deviation"], 2 * (levels - expected - 1).mean(axis=0), atol=1e-5
    )
    np.testing.assert_allclose(
        features["surprise"] ** 2, ((innovations - 1) ** 2).mean(axis=0) + 0.01, rtol=1e-5
    )


def test_novelty_is_the_distance_to_the_nearest_exemplar_of_a_fitting_age():
    rng = np.random.default_rng(8)
    known, new = 3 * rng.random((2, 50, signature.N_MOMENTS, 4))
    exemplars, ages = Exemplars.of(known, np.arange(1.0, 51), True, None), rng.integers(1, 90, 50)
    found = NoveltyTest([exemplars]).distances(new, ages, np.zeros(50, int), 0.0)
    for moments, age, distance in zip(new, ages, found, strict=True):
        pattern = np.r_[
            np.log(np.maximum(moments[signature.SQUARE], 1)) / 2,
            np.arcsinh(moments[signature.OFFSET]),
        ]
        others = exemplars.patterns[exemplars.ages >= age]
        sizes = np.maximum((others**2).sum(axis=1), pattern @ pattern) + 1 + 0.3 * 4
        nearest = (((others - pattern) ** 2).sum(axis=1) / sizes).min()
        assert distance == pytest.approx(np.sqrt(nearest) / exemplars.limit, rel=1e-4)
