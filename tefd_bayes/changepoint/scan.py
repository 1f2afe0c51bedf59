"""Change probabilities over sliding windows."""

from typing import Any, Literal

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from tefd_bayes._shared.checks import check_choice, check_count
from tefd_bayes._shared.errors import InputError
from tefd_bayes._shared.jit import kernel
from tefd_bayes._shared.progress import progress_bar
from tefd_bayes.changepoint.cleaning import MIN_SAMPLES, clean_into, gather
from tefd_bayes.changepoint.families import NORMAL, POISSON, discrete_family
from tefd_bayes.changepoint.fit import check_settings, fit_changepoint
from tefd_bayes.changepoint.inputs import MAX_SAMPLES, as_table, read_timeline
from tefd_bayes.changepoint.memberships import cluster_in_place
from tefd_bayes.changepoint.models.beta_table import (
    LONGEST_WINDOW,
    evidence_table,
    weigh_switchpoints,
)
from tefd_bayes.changepoint.models.conjugate import (
    BETA,
    calibrate,
    pull_in_counts,
    split_log_factors,
    statistics,
)
from tefd_bayes.changepoint.models.regression_evidence import (
    CORRELATIONS,
    FORM_PRIOR,
    lay_out,
    prior_width,
    weigh,
)
from tefd_bayes.changepoint.priors import CHANGE_PRIOR
from tefd_bayes.changepoint.vector_math import exp_in_place, largest

_SAMPLES_PER_TASK = 500_000  # window samples: long enough to hide joblib's overhead
_FORMS, _PHIS = FORM_PRIOR.size, CORRELATIONS.size


def scan_changepoints(
    table: Any,
    window: int = 24,
    *,
    method: Literal["exact", "metropolis"] = "exact",
    preset: Literal["paper"] | None = None,
    statistic: Literal["p_change", "peak"] | None = None,
    random_state: int | np.random.Generator | None = None,
    n_jobs: int | None = -1,
    progress: bool = False,
    **settings: Any,
) -> pd.DataFrame:
    """Return, for each sensor and row, the probability of a change in the window that ends there.

    Each value is what `fit_changepoint` gives for that window, so row t uses rows 0..t only. In
    windows of 48 rows or more, `fit_changepoint` also looks for skew, a cycle and further changes.
    The scan does so only if it is given `family`, `period` or `priors`, which is far slower.

    Parameters
    ----------
    table : DataFrame, Series or array
        Rows in time order, a column for each sensor.
    window : int
        Rows in a window, at least 6.
    method, preset
        As for `fit_changepoint`. "metropolis" takes about a second a window.
    statistic : {"p_change", "peak"}, optional
        The probability of any change, or of the most probable onset (``p_change * pmf.max()``).
        "peak" is the paper's probability vector, and the default under its preset.
    random_state : int or Generator, optional
        Seeds "metropolis". The result is the same for any `n_jobs`.
    n_jobs : int
        Workers, as in joblib; all cores by default.
    progress : bool
        Show a bar on standard error.
    **settings
        `model`, `family`, `period`, `priors`, `draws`, `tune`, `chains` and `proposal`, as for
        `fit_changepoint`.

    Returns
    -------
    DataFrame
        With the table's index and columns. NaN before the first full window, and where a window
        has fewer than 6 valid samples.

    Examples
    --------
    >>> scan = scan_changepoints(pd.DataFrame({"flow": [5.0] * 40 + [6.0] * 40}))
    >>> scan["flow"].iloc[[0, 30, 50, 70]].round(2).tolist()
    [nan, 0.0, 1.0, 0.0]
    """
    check_settings(method, preset, **settings)
    check_choice("statistic", statistic, "p_change", "peak", None)
    check_count("window", window, MIN_SAMPLES, MAX_SAMPLES)
    frame = as_table(table)
    if window > len(frame):
        raise InputError(f"the window is {window:,} rows, but the table has {len(frame):,} rows")
    window = int(window)
    peak = statistic == "peak" or (statistic is None and preset == "paper")
    chosen = any(settings.get(name) is not None for name in ("family", "period", "priors"))
    compiled = method == "exact" and not chosen and (preset is None or window <= LONGEST_WINDOW)
    timeline = read_timeline(frame.index, len(frame))

    # Sensors lie end to end, so that tasks are the same size whatever the table's shape.
    rows, sensors = frame.shape
    samples = frame.to_numpy()[timeline.order].T.ravel()
    ends = (np.arange(sensors)[:, None] * rows + np.arange(window, rows + 1)).ravel()
    size = max(_SAMPLES_PER_TASK // window, 1) if compiled else 1
    batches = [ends[start : start + size] for start in range(0, ends.size, size)]
    if not compiled:
        seed, labels = (
            np.random.default_rng(random_state).integers(2**63),
            frame.index[timeline.order],
        )
        settings |= {"method": method, "preset": preset}

        def task(batch: np.ndarray) -> Any:
            sensor, row = divmod(batch[0] - 1, rows)
            series = pd.Series(
                samples[batch[0] - window : batch[0]], labels[row + 1 - window : row + 1]
            )
            return delayed(_fit_window)(series, peak, [seed, sensor, row], settings)

    else:
        scan_piece: Any = _scan_paper if preset else _scan_cleaned
        fuzzy = settings.get("model") == "fuzzy"
        given = (evidence_table(window),) if preset else (timeline.times, fuzzy)

        def task(batch: np.ndarray) -> Any:
            return delayed(scan_piece)(samples, batch, window, peak, *given)

    run = Parallel(
        n_jobs=n_jobs if len(batches) > 1 else 1,
        prefer="threads" if compiled else "processes",
        return_as="generator",
    )
    results = progress_bar(
        run(map(task, batches)), show=progress, label="Scanning", total=len(batches)
    )
    scan = np.full(samples.size, np.nan)
    for result, batch in zip(results, batches, strict=True):
        scan[batch - 1] = result
    return pd.DataFrame(timeline.restore(scan.reshape(sensors, rows).T), frame.index, frame.columns)


def _fit_window(series: pd.Series, peak: bool, seed: list[int], settings: dict[str, Any]) -> float:
    if np.isfinite(series).sum() < MIN_SAMPLES:
        return np.nan
    posterior = fit_changepoint(series, random_state=np.random.default_rng(seed), **settings)
    return posterior.p_change * (posterior.pmf.max() if peak else 1.0)


@kernel
def _summarise(mass: np.ndarray, peak: bool) -> float:
    """Return the share of every onset, or of the likeliest; ``mass[0]`` is no change."""
    change = highest = 0.0
    for m in range(1, mass.size):
        change, highest = change + mass[m], max(highest, mass[m])
    return (highest if peak else change) / (change + mass[0])


@kernel
def _too_sparse(series: np.ndarray) -> bool:
    valid = 0
    for i in range(series.size):
        valid += np.isfinite(series[i])
    return valid < MIN_SAMPLES


@kernel
def _with_priors(factors: np.ndarray, series: np.ndarray, rows: np.ndarray, peak: bool) -> float:
    """Summarise Bayes factors under the default priors, by which a gap's rows are onsets too."""
    change = highest = 0.0
    onsets = 0
    for m in range(1, factors.size):
        shown = 1
        if rows[m] - rows[m - 1] > 1:
            for row in range(rows[m - 1] + 1, rows[m]):
                shown += not np.isfinite(series[row])
        change, highest, onsets = (
            change + shown * factors[m],
            max(highest, factors[m]),
            onsets + shown,
        )
    none = factors[0] * onsets * (1 - CHANGE_PRIOR) / CHANGE_PRIOR
    return (highest if peak else change) / (change + none)


@kernel
def _conjugate_factors(family: int, values: np.ndarray) -> np.ndarray:
    x, y = statistics(family, values, np.ones(values.size))
    factors = split_log_factors(x, y, calibrate(family, x, y, np.zeros(0, np.int64), 0.0, 0.0))
    exp_in_place(factors, factors.max())
    return factors


@kernel
def _discrete_window(family: int, series: np.ndarray, times: np.ndarray, peak: bool) -> float:
    values, clock, rows, n = np.empty(series.size), times.copy(), np.empty(series.size, np.int64), 0
    for row in range(series.size):
        if np.isfinite(series[row]):
            values[n], clock[n], rows[n], n = series[row], times[row], row, n + 1
    values, high = values[:n], values[:n].max()
    if family == POISSON:
        pull_in_counts(values, clock)
    else:
        for i in range(n):
            values[i] = values[i] == high
    return _with_priors(_conjugate_factors(family, values), series, rows, peak)


@kernel
def _scan_cleaned(
    samples: np.ndarray, ends: np.ndarray, window: int, peak: bool, times: np.ndarray, fuzzy: bool
) -> np.ndarray:
    out, values, scratch = np.empty(ends.size), np.empty(window), np.empty(window)
    rows, ticks, clock = np.empty(window, np.int64), np.empty(window), np.empty(window)
    known = np.ones(window)
    design, offsets = lay_out(known)
    weights = np.empty((_FORMS + 1, _PHIS, window))
    for place in range(ends.size):
        series, first = (
            samples[ends[place] - window : ends[place]],
            (ends[place] - window) % times.size,
        )
        if _too_sparse(series):
            out[place] = np.nan
            continue
        family = NORMAL if fuzzy else discrete_family(series)
        if family != NORMAL:
            out[place] = _discrete_window(family, series, times[first : first + window], peak)
            continue
        n, _, _, rounding, _ = clean_into(
            series, times[first:], values, rows, ticks, scratch, clock
        )
        if n == 0:
            out[place] = 0.0
            continue
        if fuzzy:
            cluster_in_place(values[:n])
            out[place] = _with_priors(_conjugate_factors(BETA, values[:n]), series, rows, peak)
            continue
        same_times = n == weights.shape[2]
        for i in range(n):
            same_times &= ticks[i] == known[i]
            known[i] = ticks[i]
        if not same_times:
            design, offsets = lay_out(ticks[:n])
            weights = np.empty((_FORMS + 1, _PHIS, n))
        weigh(values[:n], ticks[:n], rounding, prior_width(values[:n]), design, offsets, weights)
        cells = weights.reshape(-1)[: _FORMS * _PHIS * n]
        exp_in_place(cells, largest(cells))
        for m in range(n):
            scratch[m] = 0.0
        for form in range(_FORMS):
            for j in range(_PHIS):
                for m in range(n):
                    scratch[m] += weights[form, j, m]
        out[place] = _with_priors(scratch[:n], series, rows, peak)
    return out


@kernel
def _scan_paper(
    samples: np.ndarray, ends: np.ndarray, window: int, peak: bool, evidence: np.ndarray
) -> np.ndarray:
    out, values, weights = np.empty(ends.size), np.empty(window), np.empty(window)
    rows, scratch = np.empty(window, np.int64), np.empty(8 * window)
    for place in range(ends.size):
        n, _, extent = gather(samples[ends[place] - window : ends[place]], values, rows)
        if n < MIN_SAMPLES or extent == 0:
            out[place] = np.nan if n < MIN_SAMPLES else 0.0
            continue
        cluster_in_place(values[:n])
        weigh_switchpoints(values[:n], evidence, weights[:n], scratch)
        out[place] = _summarise(weights[:n], peak)
    return out
