"""Choose the model for one series, and the stretch of it that holds one change."""

import numpy as np

from tefd_bayes.changepoint.models.beta import BetaSwitchpoint
from tefd_bayes.changepoint.models.rates import RateSwitchpoint
from tefd_bayes.changepoint.models.regression import RegressionSwitchpoint
from tefd_bayes.changepoint.models.switchpoint import Switchpoint
from tefd_bayes.changepoint.partition.fit import are_changes_briefer
from tefd_bayes.changepoint.prepared import LONG_ENOUGH, Prepared
from tefd_bayes.changepoint.priors import Priors

_SUSPICIOUS = 0.15  # autocorrelation that may be further changes
_FIRM = 5.0  # log odds


def fit_model(series: Prepared, priors: Priors) -> Switchpoint:
    """Fit the model of the series' family."""
    if series.family == "beta":
        return BetaSwitchpoint(series, priors)
    return (RateSwitchpoint if series.is_conjugate else RegressionSwitchpoint)(series, priors)


def fit_one_change(series: Prepared, priors: Priors) -> Switchpoint:
    """Fit the whole series or, if it has several changes, one of them between its neighbours.

    To a model of one change the others look like wandering noise, which hides them all.
    """
    whole = fit_model(series, priors)
    if whole.rows.size < LONG_ENOUGH or whole.correlation < _SUSPICIOUS or not priors.change:
        return whole
    partition = series.partition()
    if len(partition.onsets) < 2 or partition.wanders:
        return whole
    if not series.is_conjugate:
        x, y, bounds = partition.x, partition.y, partition.bounds
        if not are_changes_briefer(y, x, bounds, partition.model.change_penalty):
            return whole
    edges = np.append(partition.rows, series.readings.size)[partition.bounds]
    apart = np.abs(partition.onsets - whole.rows[whole.likeliest])
    if priors.onset is not None:  # the change whose neighbourhood the prior favours
        halfway = (edges[1:] + edges[:-1]) // 2
        chosen = np.add.reduceat(priors.onset, halfway)[:-1].argmax()
    elif whole.p_change > 0.5 and apart.min() <= 2:
        chosen = apart.argmin()
    else:
        odds = np.array([partition.onset_evidence(change)[2] for change in range(apart.size)])
        chosen = np.argmax(odds >= min(_FIRM, odds.max()))
    start, stop = edges[chosen], edges[chosen + 2]
    if priors.onset is not None and priors.onset[start + 1 : stop].sum() < priors.onset.sum() / 2:
        return whole
    return fit_model(series.only(start, stop), priors)
