"""Change probabilities over sliding windows."""

from typing import Any, Literal

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from tefd_bayes._shared.checks import check_choice, check_count
from tefd_bayes._shared.errors import InputError
from tefd_bayes._shared.jit import kernel
from tefd_bayes._shared.progress import progress_bar
from tefd_bayes.changepoint.cleaning import clean, valid_samples
from tefd_bayes.changepoint.evidence.beta_table import (
    LONGEST_WINDOW,
    evidence_table,
    switchpoint_weights,
)
from tefd_bayes.changepoint.evidence.conjugate import (
    BEST_SPLIT,
    calibrate,
    membership_samples,
    rate_samples,
    split_log_factors,
)
from tefd_bayes.changepoint.evidence.regression import default_g, lay_out, log_weights
from tefd_bayes.changepoint.families import BETA, NORMAL, discrete_family
from tefd_bayes.changepoint.fit import check_settings, fit_changepoint
from tefd_bayes.changepoint.inputs import MAX_SAMPLES, MIN_SAMPLES, as_table, read_timeline
from tefd_bayes.changepoint.memberships import cluster
from tefd_bayes.changepoint.priors import CHANGE_PRIOR, possible_onsets
from tefd_bayes.changepoint.vector_math import exp_in_place, largest

_SAMPLES_PER_TASK = 500_000  # window samples: long enough to hide joblib's overhead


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
    timeline = read_timeline(frame, len(frame))

    # Sensors lie end to end, so that tasks are the same size whatever the table's shape.
    rows, sensors = frame.shape
    samples = frame.to_numpy()[timeline.order].T.ravel()
    ends = (np.arange(sensors)[:, None] * rows + np.arange(window, rows + 1)).ravel()
    size = max(_SAMPLES_PER_TASK // window, 1) if compiled else 1
    batches = [ends[start : start + size] for start in range(0, ends.size, size)]
    seed = np.random.default_rng(random_state).integers(2**63)
    settings |= {"method": method, "preset": preset}

    def task(batch: np.ndarray) -> Any:
        if compiled and preset:
            return delayed(_scan_paper)(samples, batch, window, peak, evidence_table(window))
        if compiled:
            fuzzy = settings.get("model") == "fuzzy"
            return delayed(_scan)(samples, batch, window, peak, timeline.times, fuzzy)
        sensor, row = divmod(batch[0] - 1, rows)
        labels = frame.index[timeline.positions(np.arange(row + 1 - window, row + 1))]
        series = pd.Series(samples[batch[0] - window : batch[0]], labels)
        return delayed(_fit_window)(series, peak, [seed, sensor, row], settings)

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
def _scan(
    samples: np.ndarray, ends: np.ndarray, window: int, peak: bool, times: np.ndarray, fuzzy: bool
) -> np.ndarray:
    """Return the statistic of each window, under the default priors."""
    out, ticks = np.full(ends.size, np.nan), np.ones(window)
    design, offsets = lay_out(ticks)
    for place, end in enumerate(ends):
        series, clock = samples[end - window : end], times[(end - window) % times.size :]
        if np.isfinite(series).sum() < MIN_SAMPLES:
            continue
        family = BETA if fuzzy else discrete_family(series)
        if family == NORMAL:
            cleaned = clean(series, clock)
            if not cleaned.noise:
                out[place] = 0.0
                continue
            if not np.array_equal(cleaned.ticks, ticks):
                ticks = cleaned.ticks
                design, offsets = lay_out(ticks)
            rows = cleaned.rows
            factors = _sum_by_onset(
                log_weights(cleaned, default_g(cleaned.values), design, offsets)
            )
        else:
            rows, x, y = (
                membership_samples(series, clock) if fuzzy else rate_samples(family, series, clock)
            )
            logs = split_log_factors(x, y, calibrate(family, x, y, 0.0, 0.0, BEST_SPLIT))
            factors = np.exp(logs - logs.max())
        possible, shown_in = possible_onsets(series, rows)
        no_change = factors[0] * possible.sum() * (1 - CHANGE_PRIOR) / CHANGE_PRIOR
        out[place] = _statistic(possible * factors[shown_in], no_change, peak)
    return out


@kernel
def _scan_paper(
    samples: np.ndarray, ends: np.ndarray, window: int, peak: bool, evidence: np.ndarray
) -> np.ndarray:
    out = np.full(ends.size, np.nan)
    for place, end in enumerate(ends):
        values, _, _, extent = valid_samples(samples[end - window : end])
        if values.size >= MIN_SAMPLES:
            weights = switchpoint_weights(cluster(values), evidence)
            out[place] = _statistic(weights[1:], weights[0], peak) if extent else 0.0
    return out


@kernel
def _sum_by_onset(logs: np.ndarray) -> np.ndarray:
    """Return each onset's weight, summed over forms and correlations; `logs` is overwritten."""
    cells, sums = logs.reshape(-1), np.zeros(logs.shape[-1])
    exp_in_place(cells, largest(cells))
    for form, correlation in np.ndindex(logs.shape[:2]):
        for m in range(sums.size):
            sums[m] += logs[form, correlation, m]
    return sums


@kernel
def _statistic(onsets: np.ndarray, no_change: float, peak: bool) -> float:
    """Return the share of every onset's weight, or of the likeliest's."""
    return (onsets.max() if peak else onsets.sum()) / (onsets.sum() + no_change)
