"""Memberships that are Beta(a, b) before the switchpoint and Beta(c, d) from it on."""

import math
from functools import cached_property

import numpy as np

from tefd_bayes.changepoint.evidence.beta import RATE, SHAPE, laplace, log_density
from tefd_bayes.changepoint.evidence.conjugate import Conjugate, split_log_factors
from tefd_bayes.changepoint.families import BETA
from tefd_bayes.changepoint.memberships import fuzzy_memberships
from tefd_bayes.changepoint.models.rates import ConjugateSwitchpoint
from tefd_bayes.changepoint.models.switchpoint import Draws, Switchpoint, log, side_by_side
from tefd_bayes.changepoint.prepared import Prepared, Regime, flat_regime
from tefd_bayes.changepoint.priors import Priors

_TAIL_DOF = 5  # of the Student t that proposes log shapes
_REFINEMENTS = 40
_log_density = np.vectorize(log_density, otypes=[float])


class BetaSwitchpoint(ConjugateSwitchpoint):
    """The fuzzy model. Its draws include no change, where c and d follow their prior."""

    observed_name = "membership"
    draws_no_change = True

    @property
    def default_draws(self) -> int:
        """More where a change is improbable, since few draws then say where it would be."""
        return 2000 * int(np.clip(0.2 / max(self.p_change, 0.01), 1, 10))

    @property
    def observed(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows that the model sees, and their memberships."""
        return self.rows, np.exp(-self.x)

    @cached_property
    def regimes(self) -> tuple[Regime, Regime]:
        """The mean and standard deviation of the readings on each side of the likeliest change."""
        before, after = map(flat_regime, np.split(self.series.values[self.rows], [self.likeliest]))
        return before, after

    def effect_draws(self, count: int, rng: np.random.Generator) -> Draws:
        """Draw m given a change, and each side's mean and spread as if its readings were normal."""
        values = self.series.values[self.rows]
        centre, m = np.median(values), self.draw_m(self.onset_mass, count, rng)
        unit = np.abs(values - centre).max() or 1.0
        powers = np.cumsum(((values - centre) / unit) ** np.arange(3)[:, None], axis=1)
        sides = []
        for size, total, squares in (powers[:, m - 1], powers[:, -1:] - powers[:, m - 1]):
            effective = np.maximum(size * self.model.weight, 2)
            variance = np.maximum(squares / size - (total / size) ** 2, 0)
            spread = np.sqrt(variance * effective / rng.chisquare(effective))
            level = centre + unit * rng.normal(total / size, spread / np.sqrt(effective))
            sides.append(Regime(level, 0 * level, unit * spread))
        return {"m": m, "effect": sides[1].level - sides[0].level} | side_by_side(*sides)

    def prior_given(self, m: np.ndarray, rng: np.random.Generator) -> Draws:
        """Draw the four shapes from their prior."""
        return _named(m, rng.gamma(self.model.a, 1 / self.model.b, (2, 2, m.size)).clip(1e-300))

    def draw(self, count: int, rng: np.random.Generator) -> Draws:
        """Draw m, and then the shapes as the end of an independence chain of their own."""
        m = self.draw_m(self.m_posterior, count, rng)
        size, x, y = self.sums[:, :, m]
        logs, weights = np.zeros((2, 2, count)), np.full((2, count), -np.inf)
        for _ in range(_REFINEMENTS):
            proposed, density = self._propose_shapes(m, rng)
            rates = self.model.b + x, self.model.b + y
            weight = _log_density(*proposed, size, *rates, self.model.a) - density
            accept = weight + rng.exponential(size=weight.shape) > weights
            logs, weights = np.where(accept, proposed, logs), np.where(accept, weight, weights)
        return _named(m, np.exp(logs))

    def propose_given(self, m: np.ndarray, rng: np.random.Generator) -> tuple[Draws, np.ndarray]:
        """Draw the shapes from Laplace's approximation to their posterior."""
        logs, density = self._propose_shapes(m, rng)
        return _named(m, np.exp(logs)), density.sum(axis=0) - logs.sum(axis=(0, 1))

    def complete(self, states: Draws) -> Draws:
        """Return the variables that users see, which are the model's own."""
        return {name: states[name] for name in "abcdm"}

    def _shapes(self, states: Draws) -> list[np.ndarray]:
        return [self.each_sample(states, states[p], states[q]) for p, q in ("ac", "bd")]

    def replicate(self, states: Draws, rng: np.random.Generator) -> np.ndarray:
        """Simulate the memberships once for each state."""
        return rng.beta(*self._shapes(states))

    def log_likelihood(self, states: Draws) -> np.ndarray:
        """Return each membership's log density, for each state."""
        from scipy.special import betaln

        a, b, c, d = (states[name] for name in "abcd")
        first, second = self._shapes(states)
        scale = self.each_sample(states, betaln(a, b), betaln(c, d))
        return (1 - first) * self.x + (1 - second) * self.y - scale

    def sampled_mass(self, chain: Draws) -> np.ndarray:
        """Average P(m | a, b, c, d) over a chain, which is far less noisy than counting m."""
        from scipy.special import betaln, softmax

        a, b, c, d = (chain[name] for name in "abcd")
        contrasts = np.stack([betaln(c, d) - betaln(a, b), c - a, d - b], axis=1)
        blocks = np.array_split(contrasts, 1 + a.size * self.rows.size // 2**20)
        sums, prior = self.sums[:, 0, 1:], log(np.roll(self.m_prior, -1))
        total = sum(softmax(block @ sums + prior, axis=1).sum(axis=0) for block in blocks)
        return np.roll(total, 1) / a.size

    @cached_property
    def _laplace(self) -> np.ndarray:
        """The mode and Cholesky factor for each side and m; a unit one for an empty side."""
        shape, rate = self.model.a, self.model.b
        fits = [
            laplace(size, rate + x, rate + y, shape) if size else (0, 0, 1, 0, 1)
            for size, x, y in self.sums.reshape(3, -1).T
        ]
        return np.array(fits).T.reshape(5, 2, -1)

    def _propose_shapes(
        self, m: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return log shapes, as [[a, c], [b, d]], and the log density of each side's pair."""
        x, y, xx, yx, yy = self._laplace[:, :, m]
        widths = np.sqrt(rng.chisquare(_TAIL_DOF, x.shape) / _TAIL_DOF)
        u, v = rng.standard_normal((2, *x.shape)) / widths
        logs = np.array([x + xx * u, y + yx * u + yy * v]).clip(-600, 600)
        density = -(_TAIL_DOF / 2 + 1) * np.log1p((u * u + v * v) / _TAIL_DOF)
        density -= np.log(2 * np.pi * xx * yy)
        shape, rate, empty = self.model.a, self.model.b, self.sums[0][:, m] == 0
        drawn = rng.gamma(shape, 1 / rate, (2, empty.sum())).clip(1e-300)
        logs[:, empty] = np.log(drawn)
        density[empty] = (shape * np.log(rate * drawn) - rate * drawn - math.lgamma(shape)).sum(0)
        return logs, density


class PaperSwitchpoint(BetaSwitchpoint):
    """The fuzzy model as published: no cleaning, no tempering, and m uniform on 1..n."""

    kind = None

    def __init__(self, series: Prepared) -> None:
        rows = series.rows
        priors = Priors(1 - 1 / rows.size, np.isfinite(series.readings).astype(float))
        Switchpoint.__init__(self, series, rows, priors)
        self._memberships = fuzzy_memberships(series.readings)[rows]
        self.x, self.y = -np.log(self._memberships), -np.log1p(-self._memberships)
        self.model = Conjugate(BETA, SHAPE, RATE)
        self.log_factors = split_log_factors(self.x, self.y, self.model)

    @property
    def observed(self) -> tuple[np.ndarray, np.ndarray]:
        """The valid rows, and their memberships."""
        return self.rows, self._memberships


def _named(m: np.ndarray, shapes: np.ndarray) -> Draws:
    (a, c), (b, d) = shapes
    return {"a": a, "b": b, "c": c, "d": d, "m": m}
