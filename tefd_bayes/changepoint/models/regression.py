"""The default model, fitted to one series: a change of level, slope or spread in AR(1) noise."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tefd_bayes.changepoint.cleaning import Cleaned, clean
from tefd_bayes.changepoint.evidence.regression import (
    COLLINEAR,
    CORRELATION_PRIOR,
    CORRELATIONS,
    DURATIONS,
    FORM_PRIOR,
    HAS_TREND,
    IS_RAMP,
    NOISE_DOF,
    SPREAD,
    TREND_PRIOR,
    default_g,
    lags,
    lay_out,
    log_weights,
)
from tefd_bayes.changepoint.families import fit_student
from tefd_bayes.changepoint.models.switchpoint import (
    Draws,
    Switchpoint,
    level_or_spread,
    log,
    side_by_side,
    with_no_change,
)
from tefd_bayes.changepoint.prepared import Prepared, Regime
from tefd_bayes.changepoint.priors import Priors

_HYPOTHESIS = ("form", "correlation", "m")


class _Conditional(NamedTuple):
    """The normal-inverse-gamma posterior under a hypothesis. An unused part keeps its prior."""

    dof: np.ndarray  # of the two variances
    squares: np.ndarray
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
        self.cleaned = cleaned = clean(series.bounded, series.times)
        super().__init__(series, cleaned.rows, priors)
        self.g = default_g(cleaned.values)
        if priors.effect and cleaned.noise:  # the g that gives a step in the middle this prior
            size = np.clip(priors.effect / max(self.noise, 1e-300), 1e-6, 1e9)
            self.g = float(size**2 * self.rows.size / 4)
        logs = log_weights(cleaned, self.g, *lay_out(cleaned.ticks))
        peaks = logs.max(axis=(0, 1))
        self._shares = np.exp(logs - peaks)  # of each form and correlation, given m
        totals = self._shares.sum(axis=(0, 1))
        self._shares /= totals
        self.log_factors = peaks + np.log(totals) - (peaks[0] + np.log(totals[0]))
        if not cleaned.noise:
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
        mass = with_no_change(self.onset_mass, self.p_change)
        return float(CORRELATIONS @ self._shares.sum(axis=0) @ mass)

    @property
    def kind(self) -> str:
        """What most probably changed."""
        forms = self._shares.sum(axis=1) @ self.onset_mass
        slope, spread = forms[IS_RAMP].sum(), forms[SPREAD]
        shares = {"level": forms.sum() - slope - spread, "slope": slope, "spread": 0.0}
        if spread > 0.01:  # that form has a level for each side too, which may matter more
            curve = self._curve(self._likeliest_state(self.likeliest, SPREAD))
            shares[level_or_spread(*(Regime(*np.ravel(side)) for side in curve[:2]))] += spread
        return max(shares, key=shares.__getitem__)

    def _likeliest_state(self, m: int, form: int | None = None) -> Draws:
        shares = self._shares[:, :, m % self.rows.size]
        form = int(shares.sum(axis=1).argmax()) if form is None else form
        hypothesis = {"form": form, "correlation": shares[form].argmax(), "m": m}
        state = {name: np.array([value]) for name, value in hypothesis.items()}
        given = self._given(state)
        return state | {"variances": given.squares / given.dof, "coefficients": given.mean}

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

    @property
    def form_prior(self) -> np.ndarray:
        """The prior of the forms; without a change, that of a level and of a trend."""
        if self.priors.change:
            return FORM_PRIOR
        return np.pad([1 - TREND_PRIOR, TREND_PRIOR], (0, FORM_PRIOR.size - 2))

    def prior_given(self, m: np.ndarray, rng: np.random.Generator) -> Draws:
        """Draw a form, a correlation and their parameters from the prior."""
        prior = np.outer(self.form_prior, CORRELATION_PRIOR)[..., None]
        state = _hypotheses(prior * (self._shares[:, :, m % self.rows.size] > 0), m, rng)
        variances = NOISE_DOF / rng.chisquare(NOISE_DOF, (m.size, 2))
        scales = self.g * np.take_along_axis(variances, self._given(state).regime, 1)
        return state | {"variances": variances, "coefficients": rng.normal(0, np.sqrt(scales))}

    def propose_given(self, m: np.ndarray, rng: np.random.Generator) -> tuple[Draws, np.ndarray]:
        """Draw a form and a correlation, and then parameters from their conjugate posterior."""
        from scipy.special import gammaln

        state = _hypotheses(self._shares[:, :, m % self.rows.size], m, rng)
        given = self._given(state)
        ratio, normal = rng.gamma(given.dof / 2), rng.standard_normal((m.size, 3))
        variances = given.squares / 2 / ratio
        spread = np.sqrt(given.variance * np.take_along_axis(variances, given.regime, 1))
        gamma = given.dof / 2 * np.log(ratio) - ratio - gammaln(given.dof / 2) - np.log(variances)
        density = gamma.sum(axis=1) - (normal**2 / 2 + np.log(spread)).sum(axis=1)
        density += np.log(self._shares[state["form"], state["correlation"], m % self.rows.size])
        state |= {"variances": variances, "coefficients": given.mean + spread * normal}
        return state, density

    def _given(self, states: Draws) -> _Conditional:
        """Return the conditional posterior of each state's hypothesis, stacked."""
        keys = list(zip(*(states[name].tolist() for name in _HYPOTHESIS), strict=True))
        for key in set(keys) - self._conditionals.keys():
            self._conditionals[key] = _regress(self.cleaned, self.g, *key)
        return _Conditional(*map(np.array, zip(*map(self._conditionals.get, keys), strict=True)))

    def _curve(self, states: Draws) -> _Curve:
        form, m, cleaned = states["form"], states["m"], self.cleaned
        natural = np.linalg.solve(self._given(states).triangle, states["coefficients"][..., None])
        level, trend, change = cleaned.noise * natural[..., 0].T
        trend = trend * HAS_TREND[form]
        change = change * (m < self.rows.size)
        ramp, spread = IS_RAMP[form], form == SPREAD
        time = np.append(cleaned.ticks, 1).cumsum()
        top = np.minimum(m + DURATIONS[form], np.maximum(m + 1, self.rows.size)) - 1
        rise = time[top] - time[m - 1]
        height = change * np.where(ramp | (DURATIONS[form] > 1), rise, 1)
        before = level + trend * time[m]
        after = np.where(spread, change, before + height)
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


def _hypotheses(weights: np.ndarray, m: np.ndarray, rng: np.random.Generator) -> Draws:
    """Draw a hypothesis for each m, from weights by form, correlation and draw."""
    totals = weights.reshape(-1, m.size).cumsum(axis=0)
    cells = (totals <= rng.uniform(0, totals[-1])).sum(axis=0)
    form, correlation = np.unravel_index(cells, weights.shape[:2])
    return {"form": form, "correlation": correlation, "m": m}


def whitened_design(xp: Any, ticks: np.ndarray, form: Any, correlation: Any, m: Any) -> Any:
    """Return a hypothesis' regression, in `xp`: NumPy for its draws, and PyTensor for PyMC.

    Whitening turns x[i] into ``gain[i] * (x[i] - rho[i] * x[i - 1])``. This returns rho, gain, the
    whitened columns of the level, the trend and the change, and an orthonormal basis of those,
    on which Zellner's prior is spherical. A column that adds nothing has zeros in the basis.
    """
    places, time = np.arange(ticks.size), ticks.cumsum()
    lagged = np.append(0.0, time[:-1])
    spread, trend, ramp, duration = (
        xp.take(table, form)
        for table in (np.arange(SPREAD + 1) == SPREAD, HAS_TREND, IS_RAMP, DURATIONS)
    )

    def clip(value: Any, high: Any) -> Any:  # uncompiled, PyTensor's takes one value at a time
        return xp.minimum(xp.maximum(value, 0), high)

    phi, after, past = xp.take(CORRELATIONS, correlation), m <= places, m < places
    rho = xp.where(spread & after & ~past, 0.0, phi ** lags(ticks).astype(np.int64) * (places > 0))
    gain = xp.sqrt((1 - phi**2) / (1 - rho**2))
    knee, top = (xp.take(time, clip(place - 1, ticks.size - 1)) for place in (m, m + duration))
    height = xp.where(ramp, time[-1], top - knee)
    ramped = clip(time - knee, height) - rho * clip(lagged - knee, height)
    columns = (
        gain * xp.where(spread & after, 0.0, 1 - rho),
        gain * trend * (time - rho * lagged),
        gain * xp.where(ramp | (duration > 1), ramped, after - rho * past),
    )
    basis: list[Any] = []
    for column in columns:
        free = column - sum((unit * column).sum() * unit for unit in basis)
        squares = (free**2).sum()
        distinct = squares > COLLINEAR * (column**2).sum()
        basis.append(distinct * free / xp.sqrt(xp.where(distinct, squares, 1.0)))
    return rho, gain, columns, basis


def _regress(cleaned: Cleaned, g: float, form: int, correlation: int, m: int) -> _Conditional:
    """Fit one hypothesis by least squares."""
    rho, gain, columns, units = whitened_design(np, cleaned.ticks, form, correlation, m)
    basis, shrink = np.array(units), g / (1 + g)
    z = gain * (cleaned.values - rho * np.roll(cleaned.values, 1))
    projections, used = basis @ z, basis.any(axis=1)
    triangle = np.where(used, np.triu(basis @ np.transpose(columns)), np.eye(3))

    before, after = np.split(z, [m if form == SPREAD else z.size])
    sizes, regime = np.array([before.size, after.size]), np.array([0, 0, int(form == SPREAD)])
    squares = NOISE_DOF + cleaned.rounding * sizes + [before @ before, after @ after]
    squares -= shrink * np.bincount(regime, projections**2, minlength=2)
    mean, variance = shrink * projections, np.where(used, shrink, g)
    return _Conditional(NOISE_DOF + sizes, squares, regime, mean, variance, triangle)
