"""Each compiled kernel against a slow, obvious reference."""

import numpy as np
import pytest
from scipy import special, stats
from skfuzzy.cluster import cmeans

import tefd_bayes as tb
from tefd_bayes.changepoint import fuzzy_memberships
from tefd_bayes.changepoint.cleaning import SPIKE_LIMIT, clean
from tefd_bayes.changepoint.evidence import regression as evidence
from tefd_bayes.changepoint.vector_math import exp_in_place, log_in_place


def test_log_and_exp_match_numpy():
    x = np.linspace(-699, 699, 10_001)
    values = np.exp(x)
    log_in_place(values)
    np.testing.assert_allclose(values, x, rtol=0, atol=1e-12)
    exp_in_place(values, 0.5)
    np.testing.assert_allclose(values, np.exp(x - 0.5), rtol=1e-9)
    hopeless = np.array([-800.0, -1e300])
    exp_in_place(hopeless, 0.0)
    assert not hopeless.any()


def test_memberships_match_scikit_fuzzy():
    rng = np.random.default_rng(0)
    for _ in range(40):
        y = rng.standard_t(3, 24) + rng.uniform(0, 5) * (np.arange(24) >= 12)
        to_low, to_high = (y - y.mean() + [[y.std()], [-y.std()]]) ** 2
        start = np.array([to_high, to_low]) / (to_low + to_high)
        centres, expected, *_ = cmeans(y[None], 2, 2.0, 1e-9, 1000, init=start)
        np.testing.assert_allclose(fuzzy_memberships(y), expected[centres.argmin()], atol=1e-5)


def test_cleaning_drops_gaps_and_holds_and_pulls_in_spikes():
    readings = np.random.default_rng(0).uniform(size=30)
    spiked = np.where(np.arange(30) == 10, 1000, readings).repeat(3)
    spiked[30 + 30 : 30 + 36] = np.nan
    cleaned = clean(spiked, np.arange(90.0))
    kept = np.delete(np.arange(30), [20, 21])
    np.testing.assert_array_equal(cleaned.rows, 3 * kept)
    np.testing.assert_array_equal(cleaned.ticks[1:], np.diff(kept))
    values = cleaned.centre + cleaned.noise * cleaned.values
    assert SPIKE_LIMIT <= (values[10] - np.median(spiked[24:39])) / cleaned.noise < 2 * SPIKE_LIMIT
    assert np.isclose(values, readings[kept]).mean() > 0.8


def student_evidence(values, times, phi, columns, width):
    """Zellner's prior and an inverse-gamma variance make the data a multivariate t."""
    noise = phi ** np.abs(times[:, None] - times) / (1 - phi**2)
    x = np.column_stack(columns)
    shape = noise + width * x @ np.linalg.solve(x.T @ np.linalg.solve(noise, x), x.T)
    return stats.multivariate_t(shape=shape, df=evidence.NOISE_DOF).logpdf(values)


def test_default_weights_match_dense_multivariate_t():
    y = np.random.default_rng(1).normal(size=16) + np.arange(16) / 4
    y[[3, 7, 8]] = np.nan
    cleaned = clean(y, np.arange(16.0))._replace(rounding=0.0)
    x, t, n = cleaned.values, cleaned.rows, cleaned.rows.size
    one, width = np.ones(n), max(x @ x, n)
    expected = np.full((7, 8, n), -np.inf)
    for j, phi in enumerate(evidence.CORRELATIONS):
        for trend, prior in enumerate([1 - evidence.TREND_PRIOR, evidence.TREND_PRIOR]):
            base = [one, t][: trend + 1]
            expected[trend, j, 0] = student_evidence(x, t, phi, base, width) + np.log(prior)
            for m in range(1, n):
                step, ramp = t >= t[m], np.maximum(t - t[m - 1], 0)
                expected[trend, j, m] = student_evidence(x, t, phi, [*base, step], width)
                if m > trend:
                    expected[2 + trend, j, m] = student_evidence(x, t, phi, [*base, ramp], width)
        for m in range(1, n):
            for form, duration in ((4, 4), (5, 10)):
                rise = np.maximum(np.minimum(t, t[m : m + duration][-1]) - t[m - 1], 0)
                expected[form, j, m] = student_evidence(x, t, phi, [one, rise], width)
            sides = slice(m), slice(m, n)
            expected[6, j, m] = sum(
                student_evidence(x[s], t[s], phi, [one[s]], width) for s in sides
            )
    expected = np.exp(expected) * evidence.CORRELATION_PRIOR[:, None]
    expected[:, :, 1:] *= evidence.FORM_PRIOR[:, None, None]
    weights = np.exp(evidence.log_weights(cleaned, width, *evidence.lay_out(cleaned.ticks)))
    np.testing.assert_allclose(weights / weights.sum(), expected / expected.sum(), rtol=1e-6)


@pytest.mark.parametrize(("n", "size"), [(8, 0), (8, 1000), (24, 2), (60, 0)])
def test_paper_posterior_matches_a_fine_grid(n, size):
    y = np.random.default_rng(n).normal(size=n) + size * (np.arange(n) >= n // 3)
    u, step = fuzzy_memberships(y), 0.08
    a = np.exp(np.arange(-16, 8, step))
    prior = stats.gamma.logpdf(a, 0.1, scale=10) + np.log(a * step)
    log_beta = special.betaln(a[:, None], a)

    def integral(part):
        of_a, of_b = (a - 1) * np.log(part).sum() + prior, (a - 1) * np.log1p(-part).sum() + prior
        return np.log(np.exp(of_a[:, None] + of_b - part.size * log_beta).sum()) if part.size else 0

    expected = special.softmax([integral(u[:m]) + integral(u[m:]) for m in range(1, n + 1)])
    post = tb.fit_changepoint(y, preset="paper")
    assert post.p_change == pytest.approx(1 - expected[-1], abs=0.002)
    assert np.abs(post.pmf[1:] - expected[:-1] / expected[:-1].sum()).sum() / 2 < 0.002
