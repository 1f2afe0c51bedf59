"""Counts or events whose rate changes: Poisson with a Gamma prior, or Bernoulli with a Beta."""

from functools import cached_property
from typing import Any

import numpy as np

from tefd_bayes.changepoint.evidence.conjugate import BEST_SPLIT, calibrate, split_log_factors
from tefd_bayes.changepoint.models.switchpoint import Draws, Switchpoint, side_by_side
from tefd_bayes.changepoint.prepared import Prepared, Regime
from tefd_bayes.changepoint.priors import Priors


class ConjugateSwitchpoint(Switchpoint):
    """Two regimes of a conjugate model."""

    def __init__(self, series: Prepared, priors: Priors) -> None:
        family, rows, self.x, self.y = series.samples()
        super().__init__(series, rows, priors)
        effect = max(priors.effect / series.unit, 1e-6) if priors.effect else 0.0
        self.model = calibrate(family, self.x, self.y, effect, 0.0, BEST_SPLIT)
        self.log_factors = split_log_factors(self.x, self.y, self.model)

    @property
    def correlation(self) -> float:
        """The autocorrelation that the likelihood's power allows for."""
        return (1 - self.model.weight) / (1 + self.model.weight)

    @cached_property
    def sums(self) -> np.ndarray:
        """The tempered count, sum of x and sum of y, by side, for m = 0..n."""
        penalty = self.model.repeat_penalty
        terms = [np.ones(self.y.size), self.x + penalty, self.y + penalty]
        before = np.pad(np.cumsum(terms, axis=1), ((0, 0), (1, 0)))
        return self.model.weight * np.stack([before, before[:, -1:] - before], axis=1)

    def each_sample(self, states: Draws, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """Return, for each state and sample, the value on that sample's side of m."""
        is_before = np.arange(self.rows.size) < states["m"][:, None]
        return np.where(is_before, before[:, None], after[:, None])


class RateSwitchpoint(ConjugateSwitchpoint):
    """A rate for each side of m."""

    kind = "level"

    @property
    def _counts(self) -> bool:
        return self.series.family == "poisson"

    def _rates(self, sums: np.ndarray) -> Any:
        """Return the distribution of the two rates after these `sums`."""
        from scipy import stats

        count, exposure, total = sums
        if self._counts:
            return stats.gamma(self.model.a + total, scale=1 / (self.model.b + exposure))
        return stats.beta(self.model.a + total, self.model.b + np.maximum(count - total, 0))

    def _regime(self, rate: Any) -> Regime:
        variance = self.model.dispersion * rate if self._counts else rate * (1 - rate)
        return self.series.regime(rate, 0 * rate, np.sqrt(variance))

    @cached_property
    def regimes(self) -> tuple[Regime, Regime]:
        """The two sides of the likeliest change."""
        _, exposure, total = self.sums[:, :, self.likeliest]
        prior_size = self.model.b if self._counts else self.model.a + self.model.b
        before, after = (self.model.a + total) / (prior_size + exposure)
        return self._regime(before), self._regime(after)

    def _states(self, m: np.ndarray, rates: Any, rng: np.random.Generator) -> Draws:
        drawn = rates.rvs(random_state=rng).T
        return {"m": m, "rates": drawn.clip(1e-300, np.inf if self._counts else 1 - 1e-16)}

    def prior_given(self, m: np.ndarray, rng: np.random.Generator) -> Draws:
        """Draw the two rates from their prior."""
        return self._states(m, self._rates(np.zeros((3, 2, m.size))), rng)

    def propose_given(self, m: np.ndarray, rng: np.random.Generator) -> tuple[Draws, np.ndarray]:
        """Draw the two rates from their conjugate posterior."""
        rates = self._rates(self.sums[:, :, m])
        states = self._states(m, rates, rng)
        return states, rates.logpdf(states["rates"].T).sum(axis=0)

    def complete(self, states: Draws) -> Draws:
        """Return the variables that users see."""
        first, second = states["rates"].T
        before = self._regime(first)
        after = self._regime(np.where(states["m"] < self.rows.size, second, first))
        sides = {k: v for k, v in side_by_side(before, after).items() if "slope" not in k}
        return {"m": states["m"], "effect": after.level - before.level} | sides

    def _predictive(self, states: Draws) -> Any:
        from scipy import stats

        mean = self.each_sample(states, *states["rates"].T) * self.x
        dispersion = self.model.dispersion
        if not self._counts:
            return stats.bernoulli(mean)
        if dispersion < 1.001:
            return stats.poisson(mean)
        return stats.nbinom(mean / (dispersion - 1), 1 / dispersion)

    def replicate(self, states: Draws, rng: np.random.Generator) -> np.ndarray:
        """Simulate the observations; overdispersed counts are negative binomial."""
        return self.series.to_readings(self._predictive(states).rvs(random_state=rng))

    def log_likelihood(self, states: Draws) -> np.ndarray:
        """Return each observation's log probability, for each state."""
        return self._predictive(states).logpmf(np.rint(self.series.values[self.rows]))
