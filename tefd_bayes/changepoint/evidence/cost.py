"""What one regime costs under each model: the piece that the segmentation and the stream search.

A cost is minus twice a log evidence. A sample is a pair: its time and value for a `Line`, and its
two statistics for a `Conjugate` model.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from tefd_bayes._shared.jit import kernel, kernel_with
from tefd_bayes.changepoint.evidence.conjugate import Conjugate, log_evidence

MIN_LENGTH = 3
_PRIOR_SAMPLES = 2.0  # the weight of `Line.prior_variance` in a segment's variance

# Count, mean time, mean value, and the centred sums tt, ty and yy. Unlike running totals, these
# keep their precision beside a step a billion times the noise.
Moments = tuple[float, float, float, float, float, float]
StepSums = tuple[float, float, float]  # what a step between samples adds to the three sums
NO_STEP = (0.0, 0.0, 0.0)


class Line(NamedTuple):
    """What a line with normal noise is charged. Variances are in the series' squared units."""

    weight: float  # independent samples per sample
    floor: float  # variance added to that of every segment
    prior_variance: float
    roughness: float  # what a squared step between residuals adds to their sum of squares
    change_penalty: float
    slope_penalty: float


@kernel_with(fastmath={"reassoc", "contract"})
def moments(
    times: np.ndarray, values: np.ndarray, start: int, stop: int, roughness: float
) -> Moments:
    """Summarise samples start..stop-1, of which there is at least one."""
    t0, y0 = times[start], values[start]
    st = sy = stt = sty = syy = 0.0
    for i in range(np.uint64(start + 1), np.uint64(stop)):  # unsigned, so that the loop vectorises
        before = i - np.uint64(1)
        t, y = times[i] - t0, values[i] - y0
        dt, dy = times[i] - times[before], values[i] - values[before]
        st += t
        sy += y
        stt += t * t + roughness * dt * dt
        sty += t * y + roughness * dt * dy
        syy += y * y + roughness * dy * dy
    n = float(stop - start)
    mean_t, mean_y = st / n, sy / n
    return n, t0 + mean_t, y0 + mean_y, stt - st * mean_t, sty - st * mean_y, syy - sy * mean_y


@kernel
def step_sums(times: np.ndarray, values: np.ndarray, i: int, roughness: float) -> StepSums:
    """Return what the step into sample `i` adds to the sums, unless a segment starts there."""
    dt, dy = times[i] - times[i - 1], values[i] - values[i - 1]
    return roughness * dt * dt, roughness * dt * dy, roughness * dy * dy


@kernel
def one_sample(x: float, y: float) -> Moments:
    """Summarise a single sample."""
    return 1.0, x, y, 0.0, 0.0, 0.0


@kernel
def join(a: Moments, b: Moments, step: StepSums) -> Moments:
    """Summarise two adjacent stretches, and the step between them, together."""
    n = a[0] + b[0]
    share = b[0] / n
    dt, dy, w = b[1] - a[1], b[2] - a[2], a[0] * share
    return (
        n,
        a[1] + share * dt,
        a[2] + share * dy,
        a[3] + b[3] + w * dt * dt + step[0],
        a[4] + b[4] + w * dt * dy + step[1],
        a[5] + b[5] + w * dy * dy + step[2],
    )


@kernel
def fit_line(m: Moments, model: Line) -> tuple[float, float, float]:
    """Return a segment's cost, its slope (zero unless that pays for itself) and its variance."""
    n, prior = m[0], _PRIOR_SAMPLES * model.prior_variance
    flat = (m[5] + prior) / (n - 1 + _PRIOR_SAMPLES)
    explained = m[4] * m[4]  # times m[3]
    # As log x <= x - 1, most segments need no second logarithm to rule a slope out.
    if model.weight * n * explained > model.slope_penalty * (
        (m[5] + prior + (n - 2 + _PRIOR_SAMPLES) * model.floor) * m[3] - explained
    ):
        sloped = (max(m[5] - explained / m[3], 0.0) + prior) / (n - 2 + _PRIOR_SAMPLES)
        cost = model.weight * n * math.log(sloped + model.floor) + model.slope_penalty
        if cost < model.weight * n * math.log(flat + model.floor):
            return cost, m[4] / m[3], sloped
    return model.weight * n * math.log(flat + model.floor), 0.0, flat


RegimeModel = Line | Conjugate


def _line_cost(m: Any, model: Any) -> Any:
    return fit_line(m, model)[0]


def _conjugate_cost(m: Any, model: Any) -> Any:
    return -2 * log_evidence(m[0], m[0] * m[1], m[0] * m[2], model)


_COSTS = {Line: _line_cost, Conjugate: _conjugate_cost}


def cost(m: Moments, model: RegimeModel) -> float:
    """Return a regime's cost. Kernels that call this are compiled for each model apart."""
    return _COSTS[type(model)](m, model)


@overload(cost)
def _compiled_cost(m: Any, model: Any) -> Any:
    return _COSTS[model.instance_class]
