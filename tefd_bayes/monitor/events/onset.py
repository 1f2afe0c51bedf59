"""The posterior of the row at which a sensor changed.

The normal model says how a change shows in a sensor's innovations, so each onset's evidence is that
of a regression on a known shape (Willsky and Jones, 1976, IEEE Transactions on Automatic Control
21). The change is a step, a ramp of one of several lengths, or a burst of noise.
"""

from typing import NamedTuple

import numpy as np

from tefd_bayes._shared.credible import credible_set
from tefd_bayes._shared.jit import kernel

CREDIBILITY = 0.9
RAMP_ROWS = np.array([1, 3, 8, 24, 64, 192, 10**6])

_PRIOR_ROWS = 8  # the worth of knowing that normal innovations have a variance of 1
_ENOUGH = 300.0  # squared innovations; later rows would tell of the change's course, not its start


class Onset(NamedTuple):
    """Candidate rows, the probability of each, and the log odds of there being a change at all."""

    rows: np.ndarray
    pmf: np.ndarray
    log_odds: float

    @staticmethod
    def certain(row: int) -> "Onset":
        """Return the onset that is known to be this row."""
        return Onset(np.array([row]), np.ones(1), np.inf)

    def summary(self) -> tuple[int, int, int]:
        """Return the most probable row and the bounds of the credible set."""
        credible = self.rows[credible_set(self.pmf, CREDIBILITY)]
        return int(self.rows[self.pmf.argmax()]), int(credible[0]), int(credible[-1])


def locate(
    innovations: np.ndarray, response: np.ndarray, start: int, first: int, last: int, surely: int
) -> Onset:
    """Return the posterior over rows `first` to `last`, for innovations from row `start`.

    `response` holds those after a unit step. The rows from `surely` on are used only until they
    have shown the change beyond doubt.
    """
    series = np.nan_to_num(innovations).astype(float)
    before = series[: surely - start]
    usual = np.median(before) if len(before) else 0.0
    shown = np.cumsum((series[surely - start :] - usual) ** 2 - 1)
    if (shown > _ENOUGH).any():
        series = series[: surely - start + int((shown > _ENOUGH).argmax()) + 2]
    last = min(last, start + len(series) - 1)
    evidence = log_evidence(series, np.ascontiguousarray(response))[
        :, first - start : last + 1 - start
    ]
    weights = np.exp(evidence - evidence.max()).mean(axis=0)
    log_odds = evidence.max() + np.log(weights.mean())
    return Onset(np.arange(first, last + 1), weights / weights.sum(), float(log_odds))


@kernel
def log_evidence(series: np.ndarray, response: np.ndarray) -> np.ndarray:
    """Return the log Bayes factor of each shape and onset, by Schwarz's approximation."""
    n, lags = len(series), len(response) - 1
    total = squares = 0.0
    for value in series:
        total, squares = total + value, squares + value * value
    # The series' own mean is all but free, since an earlier event may have moved it.
    scatter, dof = squares - total * total / (n + 1) + _PRIOR_ROWS, n + _PRIOR_ROWS
    evidence = np.empty((len(RAMP_ROWS) + 1, n))

    ramp, matches, tail, far = np.zeros(n), np.zeros(n + 1), np.zeros(n + lags + 1), 0.0
    for k in range(n):
        ramp[k] = response[min(k, lags)] + (ramp[k - 1] if k else 0.0)
    for onset in range(n - 1, -1, -1):  # the product of the series with an endless ramp from here
        tail[onset], far = tail[onset + 1] + series[onset], response[lags] * tail[onset + lags]
        for k in range(min(lags, n - onset)):
            far += response[k] * series[onset + k]
        matches[onset] = matches[onset + 1] + far
    for shape, length in enumerate(RAMP_ROWS):
        sums = powers = 0.0
        for k in range(n):
            height, onset = ramp[k] - (ramp[k - length] if k >= length else 0.0), n - 1 - k
            sums, powers = sums + height, powers + height * height
            match = matches[onset] - matches[min(onset + length, n)] - sums * total / (n + 1)
            explained = match * match / (powers - sums * sums / (n + 1))
            left = max(scatter - explained, 1e-9 * scatter)
            penalty = np.log(2 + explained * dof / left)
            evidence[shape, onset] = (dof * np.log(scatter / left) - penalty) / 2

    early = early_squares = 0.0
    for onset in range(n):
        mean, n_late = early / (onset + 1), n - onset
        before = (early_squares - early * mean + _PRIOR_ROWS) / (onset + _PRIOR_ROWS)
        late = squares - early_squares - 2 * mean * (total - early) + n_late * mean * mean
        after = max(late / n_late, before)
        fit = (onset + _PRIOR_ROWS) * np.log(before) + n_late * np.log(after)
        evidence[-1, onset] = (dof * np.log(scatter / dof) - fit - np.log(2 + n_late) - 2) / 2
        early, early_squares = early + series[onset], early_squares + series[onset] ** 2
    return evidence
