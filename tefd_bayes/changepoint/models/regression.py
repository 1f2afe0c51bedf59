"""The default model, fitted to one series: a change of level, slope or spread in AR(1) noise."""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tefd_bayes.changepoint.cleaning import Cleaned, clean
from tefd_bayes.changepoint.families import fit_student
from tefd_bayes.changepoint.models.regression_evidence import (
    COLLINEAR,
    CORRELATION_PRIOR,
    CORRELATIONS,
    DURATIONS,
    FORM_PRIOR,
    NOISE_DOF,
    RAMP,
    RAMP_ON_TREND,
    SPREAD,
    STEP_ON_TREND,
    TREND_PRIOR,
    lags,
    log_weights,
    prior_width,
)
from tefd_bayes.changepoint.models.switchpoint import (
    Draws,
    Switchpoint,
    defensive,
    level_or_spread,
    log,
    normalised,
    side_by_side,
)
from tefd_bayes.changepoint.prepared import Prepared, Regime
from tefd_bayes.changepoint.priors import Priors

_HYPOTHESIS = ("form", "correlation", "m")


class _Conditional(NamedTuple):
    """The normal-inverse-gamma posterior under a hypothesis. An unused part keeps its prior."""

    dof: np.ndarray  # of the two variances
    energy: np.ndarray
    regime: np.ndarray  # whose variance scales each of the three coefficients
    mean: np.ndarray
    variance: np.ndarray
    triangle: np.ndarray  # orthonormal coefficients = triangle @ natural ones


class _Curve(NamedTuple):
    """The mean and the noise of each state, on the model's scale; times are in ticks."""

    before: Regime
    after: Regime
    onset: np.ndarray
    knee: np.ndarray  # the last sample of the old regime
    rise: np.ndarray  # how long the new level takes to arrive

    def mean(self, time: np.ndarray) -> np.ndarray:
        before, after = (Regime(*(v[:, None] for v in side)) for side in self[:2])
        onset, knee, rise = (v[:, None] for v in self[2:])
        is_new = time >= onset - 1e-9
        arrived = is_new * np.clip((time - knee) / rise, 0, 1)
        slope = np.where(is_new, after.slope, before.slope)
        return before.level + (after.level - before.level) * arrived + slope * (time - onset)


class RegressionSwitchpoint(Switchpoint):
    """A cleaned series with one change."""

    def __init__(self, series: Prepared, priors: Priors) -> None:
        cleaned = clean(series.bounded, series.times)
        constant = not cleaned.values.size
        if constant:
            n = series.rows.size
            cleaned = cleaned._replace(values=np.zeros(n), rows=series.rows, ticks=np.ones(n))
        super().__init__(series, cleaned.rows, priors)
        self.cleaned, self.width = cleaned, prior_width(cleaned.values)
        if priors.effect and not constant:  # the g that gives a step in the middle this prior
            self.width = float(
                np.clip(priors.effect / max(self.noise, 1e-300), 1e-6, 1e9) ** 2
                * self.rows.size
                / 4
            )
        logs = log_weights(cleaned.values, cleaned.ticks, cleaned.rounding, self.width)
        peaks = logs.max(axis=(0, 1))
        self._shares = np.exp(logs - peaks)  # of each form and correlation, given m
        totals = self._shares.sum(axis=(0, 1))
        self._shares /= totals
        self.log_factors = peaks + np.log(totals) - (peaks[0] + np.log(totals[0]))
        if constant:
            self.log_factors[1:] = -np.inf
        self._conditionals: dict[tuple[int, ...], _Conditional] = {}

    @property
    def noise(self) -> float:
        """The size of the noise at the series' mean, in the sensor's units."""
        return self.series.regime(self.cleaned.centre, 0.0, self.cleaned.noise).spread

    def form_log_factors(self, form: int) -> np.ndarray:
        """Return the log Bayes factor of each m, if the change is known to have this form."""
        factors = self.log_factors + log(self._shares[form].sum(axis=0) / FORM_PRIOR[form])
        return np.append(0.0, factors[1:])

    @property
    def correlation(self) -> float:
        """The posterior mean of the noise's autocorrelation."""
        mass = self._with_none(self.onset_mass, self.p_change)
        return float(CORRELATIONS @ self._shares.sum(axis=0) @ mass)

    @property
    def kind(self) -> str:
        """What most probably changed."""
        forms = self._shares.sum(axis=1) @ self.onset_mass
        slope, spread = forms[RAMP] + forms[RAMP_ON_TREND], forms[SPREAD]
        shares = {"level": forms.sum() - slope - spread, "slope": slope, "spread": 0.0}
        if spread > 0.01:  # that form has a level for each side too, which may matter more
            curve = self._curve(self._likeliest_state(self.likeliest, SPREAD))
            shares[level_or_spread(*(_first(side) for side in curve[:2]))] += spread
        return max(shares, key=shares.__getitem__)

    def _likeliest_state(self, m: int, form: int | None = None) -> Draws:
        shares = self._shares[:, :, m % self.rows.size]
        form = int(shares.sum(axis=1).argmax()) if form is None else form
        state = dict(
            zip(_HYPOTHESIS, np.array([[form], [shares[form].argmax()], [m]]), strict=True)
        )
        given = self._given(state)
        return state | {"variances": given.energy / given.dof, "coefficients": given.mean}

    @cached_property
    def _summary(self) -> dict[str, float]:
        state = self._likeliest_state(self.likeliest)
        return {name: float(values[0]) for name, values in self.complete(state).items()}

    @property
    def regimes(self) -> tuple[Regime, Regime]:
        """The two sides of the likeliest change."""
        before, after = (
            Regime(*(self._summary[f"{name}_{side}"] for name in Regime._fields))
            for side in ("before", "after")
        )
        return before, after

    @property
    def effect(self) -> float:
        """How far the likeliest change moved the mean of the rows after it."""
        return self._summary["effect"]

    @cached_property
    def _tails(self) -> tuple[float, float] | None:
        """The degrees of freedom and relative scale of Student t innovations; None if normal."""
        if not (self.series.may_be_student and self.cleaned.noise):
            return None
        state = self._likeliest_state(self.likeliest if self.p_change > 0.5 else self.rows.size)
        fresh = np.isin(self.series.rows, self.rows)
        dof, scale, is_better = fit_student(self._innovations(state)[0][0, fresh])
        return (dof, scale) if is_better or self.series.family == "student" else None

    @property
    def family(self) -> str:
        """The distribution of the observations."""
        return "student" if self._tails else self.series.family

    def draw(self, count: int, rng: np.random.Generator, prior: bool = False) -> Draws:
        """Return independent states from the exact posterior, or from the prior."""
        if not prior:
            return self._draw_from(self._shares * self.m_posterior, count, rng)[0]
        weights = self._form_prior[:, None, None] * CORRELATION_PRIOR[:, None] * self.m_prior
        state = self._draw_hypotheses(weights * (self._shares > 0), count, rng)
        variances = NOISE_DOF / rng.chisquare(NOISE_DOF, (count, 2))
        scales = self.width * np.take_along_axis(variances, self._given(state).regime, 1)
        return state | {"variances": variances, "coefficients": rng.normal(0, np.sqrt(scales))}

    def propose(self, count: int, rng: np.random.Generator) -> tuple[Draws, np.ndarray]:
        """Propose a hypothesis, then parameters from its conjugate posterior."""
        weights = self._shares * self.m_posterior
        return self._draw_from(defensive(weights, self._shares * self.m_prior), count, rng)

    @property
    def _form_prior(self) -> np.ndarray:
        if self.priors.change:
            return FORM_PRIOR
        return np.pad([1 - TREND_PRIOR, TREND_PRIOR], (0, FORM_PRIOR.size - 2))

    def _draw_hypotheses(self, weights: np.ndarray, count: int, rng: np.random.Generator) -> Draws:
        cells = rng.choice(weights.size, count, p=normalised(weights.ravel()))
        form, correlation, m = np.unravel_index(cells, weights.shape)
        return {"form": form, "correlation": correlation, "m": np.where(m, m, self.rows.size)}

    def _draw_from(
        self, chances: np.ndarray, count: int, rng: np.random.Generator
    ) -> tuple[Draws, np.ndarray]:
        """Draw hypotheses and their parameters; return those and their log density."""
        from scipy.special import gammaln

        state = self._draw_hypotheses(chances, count, rng)
        given = self._given(state)
        ratio, normal = rng.gamma(given.dof / 2), rng.standard_normal((count, 3))
        variances = given.energy / 2 / ratio
        spread = np.sqrt(given.variance * np.take_along_axis(variances, given.regime, 1))
        gamma = given.dof / 2 * np.log(ratio) - ratio - gammaln(given.dof / 2) - np.log(variances)
        density = gamma.sum(axis=1) - (normal**2 / 2 + np.log(spread)).sum(axis=1)
        density += np.log(chances[state["form"], state["correlation"], state["m"] % self.rows.size])
        state |= {"variances": variances, "coefficients": given.mean + spread * normal}
        return state, density

    def _given(self, states: Draws) -> _Conditional:
        """Return the conditional posterior of each state's hypothesis, stacked."""
        keys = list(zip(*(states[name].tolist() for name in _HYPOTHESIS), strict=True))
        for key in set(keys) - self._conditionals.keys():
            self._conditionals[key] = _regress(self.cleaned, self.width, *key)
        return _Conditional(*map(np.array, zip(*map(self._conditionals.get, keys), strict=True)))

    def _curve(self, states: Draws) -> _Curve:
        form, m, cleaned = states["form"], states["m"], self.cleaned
        natural = np.linalg.solve(self._given(states).triangle, states["coefficients"][..., None])
        level, trend, change = cleaned.noise * natural[..., 0].T
        trend = trend * ((form == STEP_ON_TREND) | (form == RAMP_ON_TREND))
        change = change * (m < self.rows.size)
        ramp, spread = (form == RAMP) | (form == RAMP_ON_TREND), form == SPREAD
        time = np.append(cleaned.ticks, 1).cumsum()
        rise = (
            time[np.minimum(m + DURATIONS[form], np.maximum(m + 1, self.rows.size)) - 1]
            - time[m - 1]
        )
        before = level + trend * time[m]
        after = np.where(
            spread, change, before + change * np.where(ramp | (DURATIONS[form] > 1), rise, 1)
        )
        phi = CORRELATIONS[states["correlation"]]
        first, second = cleaned.noise * np.sqrt(states["variances"].T / (1 - phi**2))
        return _Curve(
            Regime(cleaned.centre + before, trend, first),
            Regime(cleaned.centre + after, trend + change * ramp, np.where(spread, second, first)),
            time[m],
            time[m - 1],
            rise,
        )

    def complete(self, states: Draws) -> Draws:
        """Express states in the series' own units."""
        curve, m = self._curve(states), states["m"]
        before, after = (
            self.series.regime(level, slope / self.cleaned.interval, spread)
            for level, slope, spread in curve[:2]
        )
        # Both lines are taken on to the middle of the rows after the onset.
        ahead = (self.cleaned.ticks.sum() - curve.onset) / 2
        old, new = (self.series.to_readings(side.level + side.slope * ahead) for side in curve[:2])
        noise = {"duration": DURATIONS[states["form"]], "phi": CORRELATIONS[states["correlation"]]}
        return {"m": m, "effect": new - old} | side_by_side(before, after) | noise

    def _process(self, states: Draws) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each valid row's mean, spread, and correlation with the row before, by state."""
        times, curve = self.series.times, self._curve(states)
        time = 1 + (times[self.series.rows] - times[self.rows[0]]) / self.cleaned.interval
        is_new = self.series.rows >= np.append(self.rows, times.size)[states["m"], None]
        spread = np.where(is_new, curve.after.spread[:, None], curve.before.spread[:, None])
        rho = CORRELATIONS[states["correlation"], None] ** lags(np.diff(time, prepend=0))
        rho[:, 0] = 0.0
        rho[:, 1:][np.diff(is_new) & (states["form"] == SPREAD)[:, None]] = 0.0
        return curve.mean(time), spread + 1e-300, rho

    def _innovations(self, states: Draws) -> tuple[np.ndarray, np.ndarray]:
        """Return the raw observations' standardised innovations, and their standard deviations."""
        mean, spread, rho = self._process(states)
        errors = self.series.values[self.series.rows] - mean
        spread = spread * np.sqrt(1 - rho**2)
        with np.errstate(over="ignore"):
            return (errors - rho * np.roll(errors, 1, axis=1)) / spread, spread

    def replicate(self, states: Draws, rng: np.random.Generator) -> np.ndarray:
        """Simulate the readings once for each state."""
        mean, spread, rho = self._process(states)
        dof, scale = self._tails or (None, 1.0)
        shocks = rng.standard_t(dof, mean.shape) if dof else rng.standard_normal(mean.shape)
        noise = scale * np.sqrt(1 - rho**2) * shocks
        for i in range(1, noise.shape[1]):
            noise[:, i] += rho[:, i] * noise[:, i - 1]
        season = 0 if self.series.season is None else self.series.season[self.series.rows]
        return self.series.to_readings(mean + spread * noise + season)

    def log_likelihood(self, states: Draws) -> np.ndarray:
        """Return each reading's log density, given the one before, for each state."""
        from scipy import stats

        innovations, spread = self._innovations(states)
        shocks = stats.t(self._tails[0], scale=self._tails[1]) if self._tails else stats.norm
        density = shocks.logpdf(innovations.clip(-1e100, 1e100)) - np.log(spread)
        if self.series.family == "lognormal":
            density -= np.log(np.abs(self.observed[1] - self.series.origin))
        return density

    def pymc_model(self) -> Any:
        """Return the model in PyMC, with nothing integrated out."""
        from tefd_bayes.changepoint.models.pymc_models import regression_model

        return regression_model(self.cleaned, self.width, self._form_prior, self.m_prior)


def _first(regime: Regime) -> Regime:
    return Regime(*(values[0] for values in regime))


def _regress(cleaned: Cleaned, width: float, form: int, correlation: int, m: int) -> _Conditional:
    """Fit one hypothesis by dense least squares: a level, maybe a trend, and the change."""
    n, phi, time = cleaned.values.size, CORRELATIONS[correlation], cleaned.ticks.cumsum()
    columns, rho = np.zeros((4, n)), phi ** lags(cleaned.ticks)
    columns[0, : m if form == SPREAD else n] = 1
    columns[1] = time if form in (STEP_ON_TREND, RAMP_ON_TREND) else 0
    columns[2, m:] = time[m:] - time[m - 1] if form in (RAMP, RAMP_ON_TREND) else 1
    if DURATIONS[form] > 1:
        columns[2, m:] = np.minimum(time[m:], time[min(m + DURATIONS[form], n) - 1]) - time[m - 1]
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

    split = m if form == SPREAD else n
    shrink, regime = width / (1 + width), np.array([0, 0, int(form == SPREAD)])
    projections = basis @ columns[3]
    before, after = columns[3, :split], columns[3, split:]
    sizes = np.array([split, n - split])
    energy = NOISE_DOF + cleaned.rounding * sizes + [before @ before, after @ after]
    energy -= shrink * np.bincount(regime, projections**2, minlength=2)
    variance = np.where(used, shrink, width)
    return _Conditional(NOISE_DOF + sizes, energy, regime, shrink * projections, variance, triangle)
