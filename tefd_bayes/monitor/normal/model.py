"""The normal model as a whole: signals, how they move, and what each should read."""

from typing import Annotated, NamedTuple

import numpy as np

from tefd_bayes.monitor import constants
from tefd_bayes.monitor.normal.gaussian import Dynamics, innovations_of
from tefd_bayes.monitor.normal.regimes import Regimes
from tefd_bayes.monitor.normal.regression import Regression
from tefd_bayes.monitor.normal.residuals import Past, residual_model, residuals_of
from tefd_bayes.monitor.normal.signals import Signals, encode, fit_signals
from tefd_bayes.monitor.storage import PerSensor


class NormalModel(NamedTuple):
    """All that normal rows say of the signals.

    Attributes
    ----------
    wander : ndarray
        See `sample.wander`.
    is_input : ndarray
        The signals that explain the others, and are not judged themselves.
    """

    signals: Signals
    dynamics: Dynamics
    regression: Regression
    regimes: Regimes
    wander: PerSensor
    is_input: Annotated[np.ndarray, bool, "sensor"]

    def bands(self) -> np.ndarray:
        """Return how far each tag is from its expected value in 95% of rows, in its own units."""
        return 2 * self.regression.noise * self.signals.spread

    def residuals(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return a run's levels, expected levels and residuals. A row with no value is a stop."""
        values, running = np.array(values, order="C"), np.isfinite(values).any(axis=1)
        levels, trusted, _ = encode(self.signals, values, running, self.signals.new_memory())
        innovations = innovations_of(self.dynamics.predictor(), trusted, self.dynamics.new_memory())
        judge = residual_model(self.dynamics, self.regression, self.regimes, self.is_input)
        residuals, expected, _ = residuals_of(judge, trusted, innovations, Past.none(judge))
        return levels, expected, residuals

    def check(self) -> None:
        """Refuse parts that would send the compiled code out of bounds."""
        self.regression.check()
        self.dynamics.check()
        if not len(self.regimes.offsets):
            raise ValueError("the normal model has no regime")


class Fit(NamedTuple):
    """A model with the evidence for its limits.

    Attributes
    ----------
    residuals : ndarray
        Of a sample of the normal rows, each from a fit that has not seen its block.
    origins : ndarray
        The position of each of these among all the normal rows.
    """

    model: NormalModel
    residuals: np.ndarray
    origins: np.ndarray


def fit_normal_model(stretches: list[np.ndarray], is_input: np.ndarray, verbose: bool) -> Fit:
    """Fit unbroken stretches of normal readings."""
    from tefd_bayes.monitor.normal.dynamics import fit_dynamics
    from tefd_bayes.monitor.normal.sample import draw_sample, wander
    from tefd_bayes.monitor.normal.selection import fit_regression

    signals, width = fit_signals(stretches), len(is_input)
    sample = draw_sample([signals.levels(values) for values in stretches])
    wanders = wander(sample.filled, 1.0)
    dynamics, innovations = fit_dynamics(sample, wanders > constants.DRIFTING, verbose)
    *without_block, regression = fit_regression(sample, wanders > constants.DRIFTING, verbose)

    regimes, residuals = Regimes.baseline(width), []
    judge = residual_model(dynamics, regression, regimes, is_input)
    for fold, rows, start in sample.pieces():
        if rows.start == start:
            past = Past.none(judge)
        unseeing = judge._replace(regression=without_block[fold])
        residuals.append(residuals_of(unseeing, sample.levels[rows], innovations[rows], past)[0])
    model = NormalModel(signals, dynamics, regression, regimes, wanders, is_input)
    return Fit(model, np.concatenate(residuals), sample.origins)
