from itertools import pairwise

import numpy as np
import pytest

from tefd_bayes.report.trends import Trends, replay


@pytest.mark.parametrize("seed", range(3))
def test_bins_agree_with_pandas_however_the_rows_are_cut(plant, report_on, seed):
    rng, table = np.random.default_rng(seed), plant()
    table[650:] = table[650:].mask(rng.random((250, 4)) < 0.3)
    cuts = [0, *np.unique(rng.integers(1, 900, 9)), 900]
    report = report_on({"unit": [table[a:b] for a, b in pairwise(cuts)]})
    edges, tags = np.unique(rng.integers(0, 901, 200)), ["heat", "flow"]
    trends = Trends(edges, tags, {"heat": 2, "flow": 2})
    for piece in replay(report.runs[0], report.monitor):
        trends.take(piece, report.monitor)

    def binned(frame):
        return frame[tags][edges[0] : edges[-1]].groupby(edges[:-1].repeat(np.diff(edges)))

    expected = report.monitor.expected(table)
    np.testing.assert_allclose(trends.actual, binned(table).mean())
    np.testing.assert_array_equal(trends.low, binned(table).min())
    np.testing.assert_array_equal(trends.high, binned(table).max())
    np.testing.assert_allclose(trends.expected, binned(expected).mean(), 1e-5)
    distance = np.sqrt(binned((table - expected) ** 2).mean())
    np.testing.assert_allclose(abs(trends.departure), distance / 2, atol=1e-4)
