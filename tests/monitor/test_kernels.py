"""Each compiled kernel against a slow, obvious version."""

from dataclasses import astuple, replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from tefd_bayes.monitor import signature
from tefd_bayes.monitor.alarm import Alarm
from tefd_bayes.monitor.calibration import scores_of
from tefd_bayes.monitor.detector import Detector
from tefd_bayes.monitor.gaussian import NormalModel, complete
from tefd_bayes.monitor.history import Rows
from tefd_bayes.monitor.naming import Ballot
from tefd_bayes.monitor.novelty import Gallery, Likeness
from tefd_bayes.monitor.scales import channels_of, new_bank, z_scores
from tefd_bayes.monitor.sensors import FROZEN, MISSING, WORKING, Sensors, screen


def covariance_of(size, rng):
    mix = rng.normal(size=(size, size))
    return mix @ mix.T / size + 0.1 * np.eye(size)


def with_holes(values, share, rng):
    return np.where(rng.random(values.shape) < share, np.nan, values)


@pytest.mark.parametrize("share", [0, 0.1, 0.6])
def test_residuals_are_those_of_conditioning_on_the_observed_cells(share):
    rng = np.random.default_rng(0)
    covariance, centre = covariance_of(9, rng), rng.normal(size=9)
    precision = np.linalg.inv(covariance)
    model = NormalModel(centre, precision, precision.diagonal()[-3:] ** -0.5, 0)
    rows = with_holes(rng.normal(size=(80, 3)), share, rng)
    rows[50:60, 1] = np.nan

    expected = np.full((78, 3), np.nan)
    for row, sensor in np.argwhere(np.isfinite(rows[2:])):
        window, own = rows[row : row + 3].ravel() - centre, 6 + sensor
        known = [cell for cell in np.flatnonzero(np.isfinite(window)) if cell != own]
        slopes = np.linalg.solve(covariance[np.ix_(known, known)], covariance[known, own])
        variance = covariance[own, own] - slopes @ covariance[known, own]
        expected[row, sensor] = (window[own] - slopes @ window[known]) / np.sqrt(variance)
    np.testing.assert_allclose(model.residuals(rows), expected, atol=1e-9)


def test_completion_gives_conditional_means_and_covariances():
    rng = np.random.default_rng(1)
    covariance = covariance_of(6, rng)
    windows = with_holes(rng.normal(size=(60, 6)), 0.3, rng)
    expected, expected_doubt = windows.copy(), np.zeros((6, 6))
    for window in expected:
        gone, known = np.isnan(window), np.isfinite(window)
        slopes = np.linalg.solve(covariance[known][:, known], covariance[known][:, gone]).T
        window[gone] = slopes @ window[known]
        block = covariance[gone][:, gone] - slopes @ covariance[known][:, gone]
        expected_doubt[np.ix_(gone, gone)] += block
    doubt = complete(windows, np.linalg.inv(covariance))
    np.testing.assert_allclose(windows, expected, atol=1e-9)
    np.testing.assert_allclose(doubt, expected_doubt, atol=1e-9)


def running_mean(values, window):
    return pd.DataFrame(values).rolling(window, min_periods=1).sum().to_numpy() / window


def test_scales_are_standardised_running_means():
    rng = np.random.default_rng(2)
    residuals = with_holes(rng.standard_t(3, size=(200, 2)), 0.1, rng)
    energies, gains = rng.uniform(0.8, 1.2, (2, 2)), rng.uniform(0.5, 1, (5, 3, 2))
    found = z_scores(channels_of(residuals, energies), new_bank(5, 2), gains)

    value = np.nan_to_num(residuals.clip(-4, 4))
    slow = np.minimum(4 * running_mean(value, 4) ** 2, 16)
    for level, window in enumerate([2, 4, 8, 16, 32]):
        expected = [running_mean(value, window) * np.sqrt(window)]
        for energy, usual, freedom in zip([value**2, slow], energies, [1, 1 / 2.75], strict=True):
            excess = running_mean(np.where(np.isnan(residuals), 0, energy / usual - 1), window)
            expected.append((np.sqrt(1 + excess) - 1) * np.sqrt(2 * window * freedom))
        np.testing.assert_allclose(found[:, level], np.stack(expected, 1) * gains[level], atol=1e-3)


def test_score_is_the_largest_statistic_that_still_counts():
    rng = np.random.default_rng(3)
    residuals, levels = rng.normal(size=(2, 400, 2))
    residuals[100:140, 0] += 3
    residuals[280:, 1] += 0.8
    residuals[350, 0] = 20
    ones = np.ones((2, 2))
    alarm = Alarm(ones, np.ones((6, 3, 2)), rng.uniform(0.15, 0.25, (6, 3)), ones / 5)
    statistics = z_scores(channels_of(residuals, ones), new_bank(6, 2), alarm.gains)

    last_upset, expected = -np.inf, []
    for row, z in enumerate(statistics):
        counted = abs(z)
        for level, window in [(4, 32), (5, 64)]:
            agreed = 2 * np.maximum(np.sign(z[level]) * z[level - 2] + 1.5, 0)
            is_clear = row - 1 - last_upset >= window
            counted[level] = np.minimum(counted[level], agreed) * is_clear
        counted *= alarm.weights[..., None]
        cells = np.maximum(abs(residuals[row]), abs(levels[row])) / 5
        last_upset = row if counted[:4].max() > 1.5 or cells.max() > 3 else last_upset
        expected.append(max(counted.max(), cells.max()))
    assert last_upset > 100
    np.testing.assert_allclose(scores_of(alarm, levels, residuals), expected, rtol=1e-6)


def test_the_detector_joins_the_stages(detector, eventful):
    baseline, values = detector._model.baseline, np.array(eventful[:370], order="C")
    block = Detector(baseline).push(values)
    levels = (values - baseline.sensors.mean) / baseline.sensors.spread
    residuals = baseline.model.residuals(np.r_[np.full((baseline.model.lags, 6), np.nan), levels])
    np.testing.assert_allclose(block.residuals, residuals)
    np.testing.assert_allclose(block.scores, scores_of(baseline.alarm, levels, residuals))
    np.testing.assert_array_equal(block.scores, block.evidence.max(axis=1))
    np.testing.assert_array_equal(block.flags, baseline.alarm.flag(block.scores))


def test_an_alarm_holds_until_three_calm_rows_and_a_fade_is_not_for_ever():
    alarm = Alarm(*[np.empty(0)] * 4, release=0.7)
    scores = np.array([0.9, 1.1, 0.8, 0.6, 0.6, 0.8, 0.6, 0.6, 0.6, 0.9])
    assert alarm.flag(scores).tolist() == [0, 1, 1, 1, 1, 1, 1, 1, 0, 0]
    remnant = np.r_[np.full(200, 30.0), np.full(8000, 3.0)]
    assert alarm.flag(remnant).all()
    flags = replace(alarm, fade=0.3).flag(remnant)
    assert flags[:200].all() and not flags[250:1000].any() and flags[-1]


def test_screening_counts_held_and_absent_rows():
    sensors = Sensors(
        np.array([10.0]), np.array([2.0]), *np.zeros((2, 1)), np.array([[1.0], [3], [2]])
    )
    values = np.array([12, 14, 14, np.nan, 14, 16, np.inf, np.nan, 10.0])[:, None]
    (levels, trusted), condition = np.empty((2, 9, 1)), np.empty((9, 1), np.int8)
    habits = sensors.mean, sensors.spread, sensors.patience
    troubled = screen(values, *habits, sensors.new_memory(), levels, trusted, condition)
    np.testing.assert_array_equal(levels[:, 0], [1, 2, 2, np.nan, 2, 3, np.nan, np.nan, 0])
    np.testing.assert_array_equal(np.flatnonzero(np.isfinite(trusted)), [0, 1, 5, 8])
    assert condition[:, 0].tolist() == [*[WORKING] * 4, FROZEN, WORKING, WORKING, MISSING, WORKING]
    assert troubled


def test_features_are_means_since_the_start():
    rng = np.random.default_rng(4)
    levels, errors = rng.normal(1, 2, (2, 90, 3))
    condition = rng.integers(0, 2, (90, 3)).astype(np.int8)
    rows = Rows(0, np.zeros(90, np.int64), levels, errors, condition)
    found = signature.features(signature.running_moments(signature.new_sums(3), rows))[-1]

    squares = (errors**2).mean(axis=0) + 0.01
    slow = (4 * running_mean(errors, 4) ** 2).mean(axis=0) + 0.01
    expected = {
        "level": levels.mean(axis=0),
        "offset": errors.mean(axis=0),
        "surprise": np.sqrt(squares),
        "steadiness": errors.mean(axis=0) / np.sqrt(squares),
        "share": np.sqrt(squares / squares.mean()),
        "slowness": np.sqrt(slow / squares),
        "frozen": (condition == FROZEN).mean(axis=0),
    }
    named = dict(zip(signature.feature_names(["a", "b", "c"]), found, strict=True))
    for word, values in expected.items():
        np.testing.assert_allclose([named[f"{s} {word}"] for s in "abc"], values, rtol=1e-5)


def test_novelty_is_the_relative_distance_to_the_nearest_pattern():
    rng = np.random.default_rng(5)
    moments = rng.lognormal(0, 3, (300, 5, 4))
    likenesses = [Likeness.of(moments[:6], wanders=False), Likeness.of(moments[6:12], wanders=True)]
    faults = rng.integers(0, 2, 300)
    expected = []
    for one in moments:
        pattern = np.r_[np.log(np.maximum(one[signature.SQUARE], 1)) / 2, np.arcsinh(one[0])]
        fits = []
        for known, limit, _ in map(astuple, likenesses):
            sizes = np.maximum(pattern @ pattern, (known**2).sum(axis=1)) + 1 + 0.3 * 4
            fits.append(np.sqrt(((known - pattern) ** 2).sum(axis=1) / sizes).min() <= limit)
        expected.append(not any(fits))
    assert 0.1 < np.mean(expected) < 0.9
    np.testing.assert_array_equal(Gallery(likenesses).is_novel(moments, faults), expected)


def test_a_row_is_named_by_the_fading_votes_so_far():
    rng = np.random.default_rng(6)
    probabilities = rng.dirichlet([0.2, 0.2], 900) * np.repeat([[1, 0.3], [0.3, 1]], 450, axis=0)
    is_novel = (np.arange(900) < 20) | (np.arange(900) // 100 == 3)
    namer = SimpleNamespace(classifier=True, names=[*"?abn"], rules=["rule"], edition=1)
    namer.assess = lambda *_: (probabilities, np.zeros(900, int), is_novel)
    cells = np.zeros((900, 1))
    codes = Ballot.new(1).vote(namer, Rows(0, cells[:, 0], cells, cells, cells.astype(np.int8)))

    votes, expected = np.zeros(3), []
    for age, (shares, novel) in enumerate(zip(probabilities, is_novel, strict=True)):
        if not (novel and age >= 256 and votes.argmax()):
            vote = np.array([1, 0, 0] if novel else [0, *shares])
            votes = votes * 127 / 128 + min(age + 1, 64) * vote
        expected.append(votes.argmax())
    assert set(expected) == {0, 1, 2}
    np.testing.assert_array_equal(codes, expected)
