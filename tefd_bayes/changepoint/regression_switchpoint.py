"""The default model, fitted to one series: a change of level, slope or spread in AR(1) noise."""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tefd_bayes.changepoint.beta_switchpoint import BetaSwitchpoint
from tefd_bayes.changepoint.cleaning import Cleaned
from tefd_bayes.changepoint.evidence import (
    COLLINEAR,
    CORRELATIONS,
    DURATIONS,
    NOISE_DOF,
    RAMP,
    RAMP_ON_TREND,
    SPREAD,
    STEP_ON_TREND,
    hypothesis_weights,
    prior_width,
)
from tefd_bayes.changepoint.memberships import fuzzy_memberships
from tefd_bayes.changepoint.switchpoint import Draws, Point, defensive, normalised, pick

_HYPOTHESIS = ("form", "correlation", "m")


class _Conditional(NamedTuple):
    """The normal-inverse-gamma posterior under one hypothesis. An unused part keeps its prior."""

    dof: np.ndarray  # of the two variances
    energy: np.ndarray
    regime: list[int]  # whose variance scales each of the three coefficients
    mean: np.ndarray
    variance: np.ndarray
    triangle: np.ndarray  # orthonormal coefficients = triangle @ natural ones

    def draw(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        variances = self.energy / rng.chisquare(self.dof, (count, 2))
        spread = np.sqrt(self.variance * variances[:, self.regime])
        return variances, self.mean + spread * rng.standard_normal((count, 3))

    def log_density(self, log_variances: np.ndarray, coefficients: np.ndarray) -> float:
        ratio = self.energy / 2 / np.exp(log_variances)
        gamma = (self.dof / 2 * np.log(ratio) - ratio).sum() - sum(map(math.lgamma, self.dof / 2))
        variance = self.variance * np.exp(log_variances[self.regime])
        return gamma - ((coefficients - self.mean) ** 2 / variance + np.log(variance)).sum() / 2


class RegressionSwitchpoint:
    """A cleaned series with one change. Draws are given a change, so m runs from 1 to n - 1."""

    observed_name = "y"

    def __init__(self, cleaned: Cleaned) -> None:
        self.cleaned, self.rows = cleaned, cleaned.rows
        self.observed = cleaned.centre + cleaned.noise * cleaned.values
        self._weights = hypothesis_weights(cleaned)
        self._conditionals: dict[tuple[int, int, int], _Conditional] = {}

    @property
    def kind(self) -> str:
        """What most probably changed."""
        forms = self._weights[:, :, 1:].sum(axis=(1, 2))
        slope, spread = forms[RAMP] + forms[RAMP_ON_TREND], forms[SPREAD]
        shares = {"level": forms.sum() - slope - spread, "slope": slope, "spread": spread}
        return max(shares, key=shares.__getitem__)

    @property
    def default_draws(self) -> int:
        """Enough for four chains to count a diffuse onset to a total variation of about 0.03."""
        breadth = np.sqrt(normalised(self.mass()[1:])).sum()
        return int(np.clip(1000 * math.ceil(0.05 * breadth**2), 1000, 50_000))

    def mass(self) -> np.ndarray:
        """Return the exact posterior of the onset, with no change in place 0."""
        return normalised(self._weights.sum(axis=(0, 1)))

    def draw(self, count: int, rng: np.random.Generator) -> Draws:
        """Return independent draws from the exact posterior, given a change."""
        weights = self._weights[:, :, 1:]
        cells = rng.choice(weights.size, count, p=normalised(weights.ravel()))
        form, correlation, m = np.unravel_index(cells, weights.shape)
        chain = {"form": form, "correlation": correlation, "m": m + 1}
        variances, coefficients = np.empty((count, 2)), np.empty((count, 3))
        for i in range(count):
            conditional = self._conditional(form[i], correlation[i], m[i] + 1)
            variances[i : i + 1], coefficients[i : i + 1] = conditional.draw(1, rng)
        return self.complete(chain | {"variances": variances, "coefficients": coefficients}, rng)

    def replicate(self, draws: Draws, rng: np.random.Generator) -> np.ndarray:
        """Simulate the cleaned series once for each draw."""
        m, phi, time = draws["m"], draws["phi"], self.cleaned.ticks.cumsum()
        restarts = draws["spread_before"] != draws["spread_after"]
        height = _height(time, m, draws["duration"])
        jump = draws["level_after"] - draws["level_before"]
        simulated, noise = np.empty((time.size, m.size)), np.zeros(m.size)
        for i, ticks in enumerate(self.cleaned.ticks):
            rho = np.where((i == 0) | (restarts & (i == m)), 0.0, phi**ticks)
            noise = rho * noise + np.sqrt(1 - rho**2) * rng.standard_normal(m.size)
            level = draws["level_before"] + jump * np.clip((time[i] - time[m - 1]) / height, 0, 1)
            slope, spread = (
                np.where(i < m, draws[f"{name}_before"], draws[f"{name}_after"])
                for name in ("slope", "spread")
            )
            simulated[i] = level + slope * self._interval * (time[i] - time[m]) + spread * noise
        return simulated.T

    def pymc_model(self) -> Any:
        """Return the model for Metropolis to sample."""
        from tefd_bayes.changepoint.pymc_models import regression_model

        return regression_model(self.cleaned)

    def propose(self, rng: np.random.Generator) -> Point:
        """Propose a hypothesis, then parameters from its conjugate posterior."""
        chances, running_total = self._proposal
        form, correlation, m = map(int, np.unravel_index(pick(running_total, rng), chances.shape))
        variances, coefficients = self._conditional(form, correlation, m + 1).draw(1, rng)
        point = dict(zip(_HYPOTHESIS, map(np.array, (form, correlation, m + 1)), strict=True))
        return point | {"variances_log__": np.log(variances[0]), "coefficients": coefficients[0]}

    def log_proposal(self, point: Point) -> float:
        """Return the log density with which `propose` gives this point."""
        form, correlation, m = (int(point[name]) for name in _HYPOTHESIS)
        conditional = self._conditional(form, correlation, m)
        density = conditional.log_density(point["variances_log__"], point["coefficients"])
        return density + math.log(self._proposal[0][form, correlation, m - 1])

    def complete(self, chain: Draws, rng: np.random.Generator) -> Draws:
        """Express draws in the series' own units, and add the Beta shapes on each side of m."""
        form, correlation, m = (chain[name] for name in _HYPOTHESIS)
        triangles = [self._conditional(*h).triangle for h in zip(form, correlation, m, strict=True)]
        natural = np.linalg.solve(triangles, chain["coefficients"][..., None])[..., 0]
        level, trend, change = self.cleaned.noise * natural.T
        trend = trend * np.isin(form, (STEP_ON_TREND, RAMP_ON_TREND))
        ramp, spread = np.isin(form, (RAMP, RAMP_ON_TREND)), form == SPREAD
        time, duration = self.cleaned.ticks.cumsum(), DURATIONS[form]
        before = level + trend * time[m]
        height = np.where(ramp | (duration > 1), _height(time, m, duration), 1)
        after = np.where(spread, change, before + change * height)
        phi = CORRELATIONS[correlation]
        spreads = self.cleaned.noise * np.sqrt(chain["variances"].T / (1 - phi**2))
        memberships = BetaSwitchpoint(fuzzy_memberships(self.cleaned.values), self.rows)
        return memberships.draw_shapes(m, rng) | {
            "m": m,
            "level_before": self.cleaned.centre + before,
            "level_after": self.cleaned.centre + after,
            "slope_before": trend / self._interval,
            "slope_after": (trend + change * ramp) / self._interval,
            "spread_before": spreads[0],
            "spread_after": np.where(spread, spreads[1], spreads[0]),
            "duration": duration,
            "phi": phi,
        }

    def sampled_mass(self, chain: Draws) -> np.ndarray:
        """Count a chain's onsets. It is given a change, so the odds of none are the exact ones."""
        exact = self.mass()
        mass = normalised(np.bincount(chain["m"], minlength=exact.size)) * exact[1:].sum()
        mass[0] = exact[0]
        return mass

    @cached_property
    def _interval(self) -> float:
        """Rows in one tick."""
        return (self.rows[-1] - self.rows[0]) / self.cleaned.ticks[1:].sum()

    @cached_property
    def _proposal(self) -> tuple[np.ndarray, np.ndarray]:
        return defensive(self._weights[:, :, 1:])

    def _conditional(self, form: int, correlation: int, m: int) -> _Conditional:
        key = form, correlation, m
        if key not in self._conditionals:
            self._conditionals[key] = _regress(self.cleaned, *key)
        return self._conditionals[key]


def _height(time: np.ndarray, m: Any, duration: Any) -> np.ndarray:
    """Return how far a unit ramp from onset m climbs in so many samples."""
    return time[np.minimum(m + duration, time.size) - 1] - time[m - 1]


def _regress(cleaned: Cleaned, form: int, correlation: int, m: int) -> _Conditional:
    """Fit one hypothesis by dense least squares: a level, maybe a trend, and the change."""
    n, phi, time = cleaned.values.size, CORRELATIONS[correlation], cleaned.ticks.cumsum()
    columns, rho = np.zeros((4, n)), phi**cleaned.ticks
    columns[0, : m if form == SPREAD else n] = 1
    columns[1] = time if form in (STEP_ON_TREND, RAMP_ON_TREND) else 0
    columns[2, m:] = time[m:] - time[m - 1] if form in (RAMP, RAMP_ON_TREND) else 1
    if DURATIONS[form] > 1:
        columns[2, m:] = np.minimum(time[m:] - time[m - 1], _height(time, m, DURATIONS[form]))
    columns[3] = cleaned.values
    rho[[0, m if form == SPREAD else 0]] = 0
    columns[:, 1:] -= rho[1:] * columns[:, :-1]
    columns *= np.sqrt((1 - phi**2) / (1 - rho**2))

    basis, triangle, used = np.zeros((3, n)), np.eye(3), np.zeros(3, dtype=bool)
    for k, column in enumerate(columns[:3]):
        overlaps = basis[:k] @ column
        free = column - overlaps @ basis[:k]
        if free @ free > COLLINEAR * (column @ column):
            used[k], triangle[:k, k], triangle[k, k] = True, overlaps, math.sqrt(free @ free)
            basis[k] = free / triangle[k, k]

    width, split = prior_width(cleaned.values), m if form == SPREAD else n
    shrink, regime = width / (1 + width), [0, 0, int(form == SPREAD)]
    projections = basis @ columns[3]
    before, after = columns[3, :split], columns[3, split:]
    sizes = np.array([split, n - split])
    energy = NOISE_DOF + cleaned.rounding * sizes + [before @ before, after @ after]
    energy -= shrink * np.bincount(regime, projections**2, minlength=2)
    variance = np.where(used, shrink, width)
    return _Conditional(NOISE_DOF + sizes, energy, regime, shrink * projections, variance, triangle)
