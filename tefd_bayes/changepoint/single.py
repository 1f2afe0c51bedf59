"""Choose the model for one series, and the stretch of it that holds one change."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tefd_bayes.changepoint.models.beta import BetaSwitchpoint
from tefd_bayes.changepoint.models.rates import RateSwitchpoint
from tefd_bayes.changepoint.models.regression import RegressionSwitchpoint
from tefd_bayes.changepoint.models.switchpoint import Switchpoint
from tefd_bayes.changepoint.partition.search import log_odds
from tefd_bayes.changepoint.partition.sensor import description_length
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
    x, y, bounds, model = partition.x, partition.y, partition.bounds, partition.model
    if len(bounds) < 4 or partition.wanders:
        return whole
    if not series.is_conjugate:
        lengths = [
            description_length(y, x, b, model.change_penalty)
            for b in (bounds, bounds[:: len(bounds) - 1])
        ]
        if lengths[0] >= lengths[1]:
            return whole
    edges = np.append(partition.rows, series.readings.size)[bounds]
    odds = np.array([log_odds(x, y, a, b, c, model) for a, b, c in sliding_window_view(bounds, 3)])
    if priors.onset is not None:  # the change whose neighbourhood the prior favours
        halfway = (edges[1:] + edges[:-1]) // 2
        chosen = np.add.reduceat(priors.onset, halfway)[:-1].argmax()
    elif (
        whole.p_change > 0.5
        and (apart := np.abs(edges[1:-1] - whole.rows[whole.likeliest])).min() <= 2
    ):
        chosen = apart.argmin()
    else:
        chosen = np.argmax(odds >= min(_FIRM, odds.max()))
    start, stop = edges[chosen], edges[chosen + 2]
    if priors.onset is not None and priors.onset[start + 1 : stop].sum() < priors.onset.sum() / 2:
        return whole
    return fit_model(series.only(start, stop), priors)
