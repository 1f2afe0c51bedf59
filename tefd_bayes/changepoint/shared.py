"""One onset for many sensors."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tefd_bayes.changepoint.evidence.regression import STEP
from tefd_bayes.changepoint.inputs import Timeline
from tefd_bayes.changepoint.models.regression import RegressionSwitchpoint
from tefd_bayes.changepoint.models.switchpoint import Switchpoint, bayes_rule, log, softmax
from tefd_bayes.changepoint.posterior import ChangepointPosterior, OnsetPosterior
from tefd_bayes.changepoint.prepared import Prepared
from tefd_bayes.changepoint.priors import OnsetPrior, Priors
from tefd_bayes.changepoint.single import fit_model, fit_one_change

_FAINT = 0.5  # noise deviations: the size of steps that only show together
_PLOTTED = 8


@dataclass(frozen=True, eq=False, repr=False)
class SharedChangepoint(OnsetPosterior):
    """The posterior of one onset that some or all of a table's sensors share.

    It has the onset's attributes of `ChangepointPosterior`, and `series` is the table.

    Attributes
    ----------
    sensors : dict
        A `ChangepointPosterior` for each usable column, given the shared change. Its `p_change`
        is the probability that this sensor took part.

    Examples
    --------
    >>> import tefd_bayes as tb
    >>> table = np.random.default_rng(0).normal(size=(100, 3))
    >>> table[60:, :2] += [4, -3]
    >>> post = tb.fit_changepoint(table)
    >>> post.onset, [round(sensor.effect) for sensor in post.sensors.values()]
    (60, [4, -3, 0])
    """

    sensors: dict[Hashable, ChangepointPosterior]

    def to_frame(self, probability: float = 0.9) -> Any:
        """Return a row for each sensor: whether it took part, and its effect with an interval."""
        import pandas as pd

        rows = [
            (post.p_change, post.kind, post.family, *post.effects(probability)["effect"])
            for post in self.sensors.values()
        ]
        columns = ["p_change", "kind", "family", "effect", "effect_low", "effect_high"]
        return pd.DataFrame(rows, pd.Index(list(self.sensors), name="sensor"), columns)

    def to_arviz(self, draws: int = 1000, chains: int = 4) -> Any:
        """Return draws of the onset m and of each sensor's effect, and the observations."""
        from tefd_bayes.changepoint.export import sample_shape, table_to_arviz

        shape, rng = sample_shape(chains, draws), np.random.default_rng(self._seed)
        count, order = chains * draws, rng.permutation(chains * draws)
        # Sensors are independent given m, so sorting each one's draws by m lines them up.
        m = np.sort(rng.choice(self.pmf.size, count, p=self.pmf[self._timeline.order]))
        each = [post._fitted.effect_draws(count, rng) for post in self.sensors.values()]
        effects = np.stack([d["effect"][d["m"].argsort(kind="stable")] for d in each], axis=-1)
        posterior = {
            "m": ((), self._timeline.positions(m)[order].reshape(shape)),
            "effect": (("sensor",), effects[order].reshape(*shape, -1)),
        }
        return table_to_arviz(posterior, self.series, self.index, list(self.sensors), self._facts())

    def _lines(self) -> dict[str, np.ndarray]:
        ranked = sorted(self.sensors.items(), key=lambda item: -item[1].p_change)[:_PLOTTED]
        masked = {str(name): np.ma.masked_invalid(post.series) for name, post in ranked}
        return {
            name: ((y - y.mean()) / (y.std() or 1)).filled(np.nan) for name, y in masked.items()
        }


def fit_shared(
    sensors: dict[Hashable, Prepared], priors: Priors, timeline: Timeline, seed: Any
) -> SharedChangepoint:
    """Pool the sensors' Bayes factors, as Xie and Siegmund (2013) pool likelihood ratios.

    Each sensor takes part with the same unknown probability, and changes either as it might
    alone or by a faint step.
    """
    fits = [fit_one_change(series, priors) for series in sensors.values()]
    factors = np.array([_row_factors(fit) for fit in fits]).swapaxes(0, 1)  # size, sensor, row
    powers = _independence(np.array([series.values for series in sensors.values()]))
    seen = np.any([np.isfinite(series.readings) for series in sensors.values()], axis=0)
    row_prior = log(OnsetPrior(np.where(seen, 0.0, np.nan), seen.nonzero()[0], priors.onset).by_row)

    logs, parts = [], []
    for share in (1 / (len(fits) + 1), 0.4, 0.95):
        for own in factors:
            either = np.logaddexp(np.log1p(-share), np.log(share) + own)
            total, nobody = powers @ either, powers.sum() * np.log1p(-share)
            somebody = total + log(np.maximum(-np.expm1(nobody - total), 1e-300))
            logs.append(row_prior + somebody - np.log(-np.expm1(nobody)))
            parts.append(np.exp(np.log(share) + own - either) @ softmax(logs[-1]))
    mass, evidences = softmax(np.array(logs)), np.logaddexp.reduce(logs, axis=1)
    p_change = bayes_rule(priors.change, np.logaddexp.reduce(evidences) - np.log(len(logs)))
    pmf, takes_part = mass.sum(axis=0), p_change * softmax(evidences) @ np.array(parts)

    posteriors = {}
    for name, fit, own, chance in zip(sensors, fits, factors[0], takes_part, strict=True):
        # The other sensors' evidence is this one's prior.
        others = softmax(log(pmf) - np.maximum(own, -700)) + 1e-300
        given = fit_model(fit.series, Priors(1.0, others, priors.effect))
        readings = timeline.restore(sensors[name].readings)
        own_pmf = timeline.restore(given.onset_prior.over_rows(given.onset_mass))
        posteriors[name] = ChangepointPosterior(
            float(chance), own_pmf, readings, timeline, seed, given, None
        )
    table = np.column_stack([post.series for post in posteriors.values()])
    return SharedChangepoint(p_change, timeline.restore(pmf), table, timeline, seed, posteriors)


def _row_factors(fit: Switchpoint) -> np.ndarray:
    """Return each row's log Bayes factor as the onset of any change, and of a faint step."""
    faint = fit.log_factors
    if isinstance(fit, RegressionSwitchpoint) and fit.cleaned.noise and not fit.priors.effect:
        size = _FAINT * fit.noise
        faint = RegressionSwitchpoint(fit.series, Priors(effect=size)).form_log_factors(STEP)
    return np.array([fit.log_factors, faint])[:, fit.onset_prior.shown_in]


def _independence(values: np.ndarray) -> np.ndarray:
    """Return the share of each sensor's evidence that is its own, and not noise in common."""
    with np.errstate(invalid="ignore", over="ignore"):
        moves = np.nan_to_num(np.sign(np.diff(values)))  # signs are blind to steps and spikes
    norms = np.sqrt((moves**2).sum(axis=1)).clip(1)
    squares = np.sin(np.pi / 2 * (moves @ moves.T / np.outer(norms, norms))) ** 2
    chance = 3 / np.outer(norms, norms)  # what unrelated sensors show
    np.fill_diagonal(squares, 0)
    return 1 / (1 + (squares * (squares > 9 * chance)).sum(axis=1))
