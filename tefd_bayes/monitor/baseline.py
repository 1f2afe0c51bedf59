"""All that a monitor learns from normal rows: the model, its limits, and how they fare."""

from typing import NamedTuple

import numpy as np

from tefd_bayes.monitor.alarm.statistics import Alarm
from tefd_bayes.monitor.detector import Detector
from tefd_bayes.monitor.events.grouping import CLOSED
from tefd_bayes.monitor.normal.model import Fit, NormalModel, fit_normal_model
from tefd_bayes.monitor.normal.residuals import DEVIATION, INNOVATION

MIN_NORMAL_ROWS = 20

_FITTED_SHARE = 2 / 3  # of the baseline, in the back-test


class Backtest(NamedTuple):
    """The rows at the baseline's end, and what a fit to the rest wrongly found in them."""

    n_rows: int = 0
    n_flagged: int = 0
    n_events: int = 0


class Baseline(NamedTuple):
    """The normal model, the alarm's limits, their back-test, and the rows behind them."""

    model: NormalModel
    alarm: Alarm
    backtest: Backtest
    n_rows: int

    def detector(self) -> Detector:
        """Return a detector at the start of a run."""
        return Detector(self.model, self.alarm)


def fit_baseline(
    stretches: list[np.ndarray], is_input: np.ndarray, false_alarm_rate: float, verbose: bool
) -> tuple[Baseline, np.ndarray]:
    """Learn unbroken stretches of normal rows. Also marks the cells that were left out of them."""
    from tefd_bayes.monitor.alarm.limits import calibrate
    from tefd_bayes.monitor.normal.outliers import far_out, stand_ins

    values, cuts = (
        np.vstack(stretches),
        np.cumsum([len(rows) for rows in stretches[:-1]], dtype=int),
    )
    values[np.isinf(values)] = np.nan

    def fit(stop: int = len(values)) -> Fit:
        return fit_normal_model(np.split(values[:stop], cuts[cuts < stop]), is_input, verbose)

    # A wild reading would bend the first fit too, so it goes before that.
    left_out = stand_ins(values)
    left_out |= far_out(np.where(left_out, np.nan, values))
    values[left_out] = np.nan
    whole = fit()
    odd = far_out(whole.residuals[:, INNOVATION]) | far_out(whole.residuals[:, DEVIATION])
    if (odd := odd & ~is_input).any():
        left_out[whole.origins] |= odd
        values[left_out] = np.nan
        whole = fit()

    backtest, split = Backtest(), int(_FITTED_SHARE * len(values))
    if split >= MIN_NORMAL_ROWS:
        early = fit(split)
        alarm = calibrate(early.model, early.residuals, false_alarm_rate)
        backtest = _backtest(
            early.model, alarm, np.split(values[split:], cuts[cuts > split] - split)
        )
    alarm = calibrate(whole.model, whole.residuals, false_alarm_rate)
    return Baseline(whole.model, alarm, backtest, len(values)), left_out


def _backtest(model: NormalModel, alarm: Alarm, stretches: list[np.ndarray]) -> Backtest:
    n_flagged = n_events = 0
    for values in stretches:
        strengths = np.vstack(
            [found.strengths for _, found in Detector(model, alarm).follow(values)]
        )
        n_flagged += (strengths.max(axis=1) > 0).sum()
        n_events += (np.diff(1 * (strengths != CLOSED), axis=0, prepend=0) > 0).sum()
    return Backtest(sum(map(len, stretches)), int(n_flagged), int(n_events))
