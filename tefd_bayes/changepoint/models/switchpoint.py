"""What every model of a single change has in common."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, Literal

import numpy as np

from tefd_bayes.changepoint.prepared import Prepared, Regime
from tefd_bayes.changepoint.priors import OnsetPrior, Priors

Draws = dict[str, np.ndarray]  # a value of each variable for each draw


class Switchpoint(ABC):
    """A model fitted to one series.

    It sees the n samples at `rows`, and its switchpoint m counts those: 1 to n - 1 is the first
    sample of the new regime, and n is no change. Arrays over m keep no change in place 0.
    A *state* holds the variables of the PyMC model, and `complete` turns it into what users see.
    """

    observed_name = "y"
    draws_no_change = False  # otherwise draws are given a change, unless the prior rules it out
    log_factors: np.ndarray  # the log Bayes factor of each m against no change

    def __init__(self, series: Prepared, rows: np.ndarray, priors: Priors) -> None:
        self.series, self.rows, self.priors = series, rows, priors
        self.onset_prior = OnsetPrior(series.readings, rows, priors.onset)

    @cached_property
    def onset_mass(self) -> np.ndarray:
        """The posterior of m given a change; where the data rule that out, the prior."""
        logs = self.log_factors + log(self.onset_prior.by_sample)
        return softmax(logs) if logs.max() > -np.inf else self.onset_prior.by_sample

    @cached_property
    def p_change(self) -> float:
        """The posterior probability of a change."""
        log_factor = np.logaddexp.reduce(self.log_factors + log(self.onset_prior.by_sample))
        return bayes_rule(self.priors.change, log_factor)

    @property
    def m_prior(self) -> np.ndarray:
        """The prior of m in the PyMC model and in draws."""
        change = self.priors.change
        return with_no_change(
            self.onset_prior.by_sample, change if self.draws_no_change else change > 0
        )

    @property
    def m_posterior(self) -> np.ndarray:
        """The posterior of m in the PyMC model and in draws."""
        change = self.p_change if self.draws_no_change else self.priors.change > 0
        return with_no_change(self.onset_mass, change)

    @property
    def likeliest(self) -> int:
        """The most probable m, given a change."""
        return int(self.onset_mass.argmax())

    def draw_rows(self, m: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Draw an onset row for each m; no change is the series' length."""
        total = self.onset_prior.by_row.cumsum()
        rows = np.append(self.rows, total.size)
        low, high = total[rows[m - 1]], total[rows[np.minimum(m, self.rows.size - 1)]]
        return np.where(high > low, total.searchsorted(rng.uniform(low, high), "right"), rows[m])

    def draw_m(self, weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        """Draw switchpoints with these probabilities."""
        return 1 + rng.choice(weights.size, count, p=np.roll(normalised(weights), -1))

    def draw(self, count: int, rng: np.random.Generator) -> Draws:
        """Return independent states from the exact posterior."""
        return self.propose_given(self.draw_m(self.m_posterior, count, rng), rng)[0]

    def propose(self, count: int, rng: np.random.Generator) -> tuple[Draws, np.ndarray]:
        """Return states for Metropolis to try, and the log density of proposing each."""
        chances = defensive(self.m_posterior, self.m_prior)
        m = self.draw_m(chances, count, rng)
        states, density = self.propose_given(m, rng)
        return states, density + np.log(chances[m % chances.size])

    @property
    def observed(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows of the observations that `replicate` simulates, and their values."""
        return self.series.rows, self.series.readings[self.series.rows]

    @property
    def default_draws(self) -> int:
        """Enough for four chains to count a diffuse onset to a total variation of about 0.03."""
        breadth = np.sqrt(self.onset_mass).sum()
        return int(np.clip(1000 * np.ceil(0.05 * breadth**2), 1000, 50_000))

    def sampled_mass(self, chain: Draws) -> np.ndarray:
        """Estimate `m_posterior` from one chain."""
        return normalised(np.bincount(chain["m"] % self.rows.size, minlength=self.rows.size))

    @property
    def family(self) -> str:
        """The distribution of the observations."""
        return self.series.family

    @property
    def kind(self) -> str | None:
        """What most probably changed."""
        return level_or_spread(*self.regimes)

    @property
    def effect(self) -> float:
        """How far the likeliest change moved the mean of the rows after it."""
        return float(self.regimes[1].level - self.regimes[0].level)

    @property
    @abstractmethod
    def regimes(self) -> tuple[Regime, Regime]:
        """The two sides of the likeliest change."""

    @property
    @abstractmethod
    def correlation(self) -> float:
        """The autocorrelation of what one change leaves unexplained."""

    @abstractmethod
    def prior_given(self, m: np.ndarray, rng: np.random.Generator) -> Draws:
        """Return a state from the prior for each m."""

    @abstractmethod
    def propose_given(self, m: np.ndarray, rng: np.random.Generator) -> tuple[Draws, np.ndarray]:
        """Return a state from the posterior for each m, and its log density given that m."""

    @abstractmethod
    def complete(self, states: Draws) -> Draws:
        """Return the variables that users see."""

    @abstractmethod
    def replicate(self, states: Draws, rng: np.random.Generator) -> np.ndarray:
        """Simulate the observations once for each state."""

    @abstractmethod
    def log_likelihood(self, states: Draws) -> np.ndarray:
        """Return each observation's log density, given those before it, for each state."""

    def effect_draws(self, count: int, rng: np.random.Generator) -> Draws:
        """Return draws of the effect, and of the two regimes."""
        return self.complete(self.draw(count, rng))


def level_or_spread(before: Regime, after: Regime) -> Literal["level", "spread"]:
    """Name the larger of the two terms in the Bhattacharyya distance between normal regimes."""
    pooled = np.hypot(before.spread, after.spread)
    if not pooled:
        return "level"
    ratio = max(2 * (before.spread / pooled) * (after.spread / pooled), 1e-3)
    by_level = min(abs(after.level - before.level) / pooled, 1e3) ** 2 / 4
    return "level" if by_level > -np.log(ratio) / 2 else "spread"


def side_by_side(before: Regime, after: Regime) -> Draws:
    """Name each field of two regimes, as in "level_before"."""
    sides = {"before": before, "after": after}
    return {f"{name}_{s}": getattr(sides[s], name) for name in Regime._fields for s in sides}


def bayes_rule(prior: float, log_factor: float) -> float:
    """Return the posterior probability of a change, from its prior and its log Bayes factor."""
    if prior in (0, 1):
        return prior
    return float(softmax(np.log([1 - prior, prior]) + np.array([0, log_factor]))[1])


def with_no_change(given_change: np.ndarray, change: float) -> np.ndarray:
    """Return the probability of every m, from that of a change and of each m given one."""
    return np.append(1 - change, change * given_change[1:])


def log(weights: Any) -> np.ndarray:
    """Return logarithms, where that of 0 is minus infinity without a warning."""
    with np.errstate(divide="ignore"):
        return np.log(weights)


def normalised(weights: np.ndarray) -> np.ndarray:
    """Scale weights to sum to 1."""
    return weights / weights.sum()


def softmax(logs: np.ndarray) -> np.ndarray:
    """Turn log weights into probabilities."""
    return normalised(np.exp(logs - logs.max()))


def defensive(weights: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """Return a proposal a little wider than the weights, so that chains correct their errors."""
    return 0.95 * normalised(weights) + 0.05 * normalised((weights**0.25 + 1e-12) * (allowed > 0))
