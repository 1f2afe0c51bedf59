"""The default model's exact posterior: regressions with AR(1) noise, in closed form.

A hypothesis is a form of change, an autocorrelation and an onset. Levels, slopes and variances
have conjugate priors, and running sums give every onset's evidence in one pass.
"""

import math
from typing import Any

import numpy as np

from tefd_bayes._shared.jit import kernel
from tefd_bayes.changepoint.cleaning import Cleaned
from tefd_bayes.changepoint.noise import dot
from tefd_bayes.changepoint.vector_math import in_order, log_in_place, vectorised

STEP, STEP_ON_TREND, RAMP, RAMP_ON_TREND, QUICK_RISE, SLOW_RISE, SPREAD = range(7)
FORM_PRIOR = np.array([0.64, 0.02, 0.16, 0.05, 0.03, 0.05, 0.05])
DURATIONS = np.array([1, 1, 1, 1, 4, 10, 1])  # a rise is a ramp that stops after this many samples
HAS_TREND = np.isin(range(7), [STEP_ON_TREND, RAMP_ON_TREND])
IS_RAMP = np.isin(range(7), [RAMP, RAMP_ON_TREND])
CORRELATIONS = np.array([-0.4, 0.0, 0.3, 0.55, 0.75, 0.88, 0.96, 0.998])
CORRELATION_PRIOR = np.array([0.03, 0.22, 0.05, 0.08, 0.14, 0.2, 0.18, 0.1])
TREND_PRIOR = 0.03  # of a steady drift, given no change
NOISE_DOF = 2.0  # the prior on a regime's variance is worth this many samples
COLLINEAR = 1e-11

_FORMS, _PHIS = FORM_PRIOR.size, CORRELATIONS.size
_IMPOSSIBLE = -1e300

# What a design holds for each correlation and sample. Whitening turns x[i] into
# GAIN * x[i] - LAG * x[i-1]; LEVEL and TREND are orthonormal after it. The rest describe a change
# at that sample: its regressor's overlap with TREND, and the inverse of each squared length.
_GAIN, _LAG, _LEVEL, _TREND, _STEP_OVERLAP, _RAMP_OVERLAP, _BEFORE, _AFTER, _INVERSE = range(9)
_FIELDS = _INVERSE + SPREAD


@kernel
def lags(ticks: Any) -> Any:
    """Return the whole number of intervals over which the noise's correlation decays."""
    return np.maximum(np.floor(ticks + 0.5), 1)


@kernel
def default_g(values: np.ndarray) -> float:
    """Return Zellner's (1986) g: the sample count, or more where the series dwarfs its noise."""
    return max(dot(values, values), float(values.size))


@kernel
def lay_out(ticks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return all that depends on the sample times alone: the design, and each log weight's base."""
    n = ticks.size
    design, offsets = np.empty((_PHIS, n, _FIELDS)), np.empty((_FORMS, _PHIS, n))
    gammas, ramps = np.empty(n + 1), np.empty((n + 1, 3))
    for size in range(n + 1):
        gammas[size] = math.lgamma((NOISE_DOF + size) / 2)
    second_variance = NOISE_DOF / 2 * math.log(NOISE_DOF) - gammas[0] - gammas[n]
    for j in range(_PHIS):
        base = math.log(CORRELATION_PRIOR[j]) + _whiten(ticks, CORRELATIONS[j], design[j])
        _measure_changes(ticks, design[j], ramps)
        for form in range(_FORMS):
            prior = base + math.log(FORM_PRIOR[form])
            offsets[form, j, 0] = _IMPOSSIBLE
            for m in range(1, n):
                possible = form == SPREAD or design[j, m, _INVERSE + form] > 0
                offsets[form, j, m] = prior if possible else _IMPOSSIBLE
        restart = math.log(design[j, 0, _GAIN]) + second_variance
        for m in range(1, n):
            offsets[SPREAD, j, m] += restart + gammas[m] + gammas[n - m]
            if ticks[m] >= 1.5:
                offsets[SPREAD, j, m] -= math.log(design[j, m, _GAIN])
        offsets[STEP, j, 0] = base + math.log(1 - TREND_PRIOR)
        offsets[STEP_ON_TREND, j, 0] = base + math.log(TREND_PRIOR)
    return design, offsets


@kernel
def _whiten(ticks: np.ndarray, phi: float, design: np.ndarray) -> float:
    """Fill in the filter and the whitened level and trend; return the filter's log determinant."""
    log_determinant, time, level_energy, overlap = 0.0, 0.0, 0.0, 0.0
    for i in range(ticks.size):
        gain, rho = 1.0, phi
        if i == 0 or ticks[i] >= 1.5:
            rho = math.pow(phi, lags(ticks[i])) if i else 0.0
            gain = math.sqrt((1 - phi * phi) / (1 - rho * rho))
            log_determinant += math.log(gain)
        level, trend = gain * (1 - rho), gain * (time + ticks[i] - rho * time)
        design[i, _GAIN], design[i, _LAG] = gain, gain * rho
        design[i, _LEVEL], design[i, _TREND] = level, trend
        time += ticks[i]
        level_energy += level * level
        overlap += level * trend
    trend_energy = 0.0
    for i in range(ticks.size):
        design[i, _TREND] -= overlap / level_energy * design[i, _LEVEL]
        trend_energy += design[i, _TREND] * design[i, _TREND]
    level_scale, trend_scale = 1 / math.sqrt(level_energy), 1 / math.sqrt(trend_energy)
    for i in range(ticks.size):
        design[i, _LEVEL] *= level_scale
        design[i, _TREND] *= trend_scale
    return log_determinant


@kernel
def _measure_changes(ticks: np.ndarray, design: np.ndarray, ramps: np.ndarray) -> None:
    """Fill in the overlaps and lengths of each change at every onset, from the end back.

    `ramps` is working space, for each ramp's squared length, overlap with the level, and height.
    """
    n = ticks.size
    ramps[n, 0] = ramps[n, 1] = ramps[n, 2] = 0.0
    first = design[0, _LEVEL]
    unit = design[0, _GAIN] / first  # the length of the whitened level
    tail = trend_tail = ramp_level = ramp_trend = ramp_energy = 0.0
    for m in range(n - 1, -1, -1):
        gain, level, tick = design[m, _GAIN], design[m, _LEVEL], ticks[m]
        step_energy = gain * gain + unit * unit * tail
        step_level = gain * level + unit * tail
        step_trend = gain * design[m, _TREND] + unit * trend_tail
        ramp_energy += tick * (2 * unit * ramp_level + tick * step_energy)
        ramp_level += tick * step_level
        ramp_trend += tick * step_trend
        design[m, _STEP_OVERLAP], design[m, _RAMP_OVERLAP] = step_trend, ramp_trend
        for form, energy, on_level, on_trend in (
            (STEP, step_energy, step_level, step_trend),
            (RAMP, ramp_energy, ramp_level, ramp_trend),
        ):
            free = energy - on_level * on_level
            design[m, _INVERSE + form] = 1 / free if free > COLLINEAR * energy else 0.0
            free -= on_trend * on_trend
            design[m, _INVERSE + form + 1] = 1 / free if free > COLLINEAR * energy else 0.0
        ramps[m, 0], ramps[m, 1], ramps[m, 2] = ramp_energy, ramp_level, ramps[m + 1, 2] + tick
        for form in range(QUICK_RISE, SPREAD):  # this ramp, less the one that starts at its top
            top = min(m + DURATIONS[form], n)
            height = ramps[m, 2] - ramps[top, 2]
            energy = ramp_energy - ramps[top, 0] - 2 * height * unit * ramps[top, 1]
            on_level = ramp_level - ramps[top, 1]
            free = energy - on_level * on_level
            design[m, _INVERSE + form] = 1 / free if free > COLLINEAR * energy else 0.0
        design[m, _AFTER] = 1 / (first * first + tail)
        tail += level * level
        trend_tail += level * design[m, _TREND]
        design[m, _BEFORE] = 1 / (1 - tail) if m else 0.0


@in_order
def _residual_squares(cleaned: Cleaned, shrink: float, design: np.ndarray) -> np.ndarray:
    """Return what each regression leaves unexplained; a change of spread has a table a side."""
    values, ticks, rounding, n = cleaned.values, cleaned.ticks, cleaned.rounding, cleaned.rows.size
    out = np.empty((_FORMS + 1, _PHIS, n))
    for j in range(_PHIS):
        energy = on_level = on_trend = previous = 0.0
        for i in range(n):
            z = design[j, i, _GAIN] * values[i] - design[j, i, _LAG] * previous
            previous = values[i]
            explained = shrink * on_level * on_level * design[j, i, _BEFORE]
            out[SPREAD, j, i] = NOISE_DOF + energy - explained
            out[SPREAD + 1, j, i] = z
            energy += z * z + rounding
            on_level += z * design[j, i, _LEVEL]
            on_trend += z * design[j, i, _TREND]
        flat = NOISE_DOF + energy - shrink * on_level * on_level
        tilted = flat - shrink * on_trend * on_trend

        step = ramp = carried = tail_energy = tail_level = 0.0
        for m in range(n - 1, 0, -1):
            z, level = out[SPREAD + 1, j, m], design[j, m, _LEVEL]
            residual = z - on_level * level
            step += design[j, m, _GAIN] * residual - carried
            carried = design[j, m, _LAG] * residual
            ramp += ticks[m] * step
            out[SLOW_RISE, j, m] = ramp  # kept here until the rises have used it
            net_step = step - on_trend * design[j, m, _STEP_OVERLAP]
            net_ramp = ramp - on_trend * design[j, m, _RAMP_OVERLAP]
            out[STEP, j, m] = flat - shrink * step * step * design[j, m, _INVERSE + STEP]
            out[RAMP, j, m] = flat - shrink * ramp * ramp * design[j, m, _INVERSE + RAMP]
            gained = net_step * net_step * design[j, m, _INVERSE + STEP_ON_TREND]
            out[STEP_ON_TREND, j, m] = tilted - shrink * gained
            gained = net_ramp * net_ramp * design[j, m, _INVERSE + RAMP_ON_TREND]
            out[RAMP_ON_TREND, j, m] = tilted - shrink * gained

            fresh = design[j, 0, _GAIN] * values[m]  # a new regime forgets the old one's noise
            total = tail_level + fresh * design[j, 0, _LEVEL]
            explained = shrink * total * total * design[j, m, _AFTER]
            out[SPREAD + 1, j, m] = NOISE_DOF + tail_energy + fresh * fresh + rounding - explained
            tail_energy += z * z + rounding
            tail_level += z * level
        for form in range(QUICK_RISE, SPREAD):
            for m in range(1, n):
                top = m + DURATIONS[form]
                rise = out[SLOW_RISE, j, m] - (out[SLOW_RISE, j, top] if top < n else 0.0)
                out[form, j, m] = flat - shrink * rise * rise * design[j, m, _INVERSE + form]
        for form in range(_FORMS + 1):
            out[form, j, 0] = tilted if form == STEP_ON_TREND else flat
    return out


@vectorised
def log_weights(cleaned: Cleaned, g: float, design: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Return the log evidence by form, correlation and onset, with the priors of the first two.

    Onset 0 stands for no change: on a level under ``STEP``, on a trend under ``STEP_ON_TREND``.
    """
    n, weights = cleaned.values.size, _residual_squares(cleaned, g / (1 + g), design)
    cells, bases, table = weights.reshape(-1), offsets.reshape(-1), _PHIS * n
    log_in_place(cells)
    occam, power = math.log1p(g) / 2, (NOISE_DOF + n) / 2  # occam: the price of a coefficient
    for form in range(SPREAD):
        price = 2 * occam if HAS_TREND[form] else occam
        own, base = cells[form * table : (form + 1) * table], bases[form * table :]
        for i in range(table):
            own[i] = base[i] - price - power * own[i]
    for j in range(_PHIS):
        weights[STEP, j, 0] += occam
        weights[STEP_ON_TREND, j, 0] += occam
        for m in range(n):
            before = (NOISE_DOF + m) * weights[SPREAD, j, m]
            after = (NOISE_DOF + n - m) * weights[SPREAD + 1, j, m]
            weights[SPREAD, j, m] = offsets[SPREAD, j, m] - occam - (before + after) / 2
    return weights[:_FORMS]
