"""Change probabilities over sliding windows."""

from typing import Any, Literal

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from tefd_bayes._shared.checks import as_floats, check_choice, check_count
from tefd_bayes._shared.errors import InputError
from tefd_bayes._shared.jit import kernel
from tefd_bayes._shared.progress import progress_bar
from tefd_bayes.changepoint.beta_table import LONGEST_WINDOW, evidence_table, weigh_switchpoints
from tefd_bayes.changepoint.cleaning import MIN_SAMPLES, clean_into, gather
from tefd_bayes.changepoint.evidence import CORRELATIONS, FORM_PRIOR, lay_out, weigh
from tefd_bayes.changepoint.fit import check_settings, fit_changepoint
from tefd_bayes.changepoint.inputs import MAX_SAMPLES
from tefd_bayes.changepoint.memberships import cluster_in_place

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
    **sampler: Any,
) -> pd.DataFrame:
    """Return, for each sensor and row, the probability of a change in the window that ends there.

    Each value is what `fit_changepoint` gives for that window, so row t uses rows 0..t only.

    Parameters
    ----------
    table : DataFrame, Series or array
        Rows in time order, a column for each sensor.
    window : int
        Rows in a window, at least 6.
    method, preset
        As for `fit_changepoint`. "metropolis" takes seconds a window.
    statistic : {"p_change", "peak"}, optional
        The probability of any change, or of the most probable onset (``p_change * pmf.max()``).
        "peak" is the paper's probability vector, and the default under its preset.
    random_state : int or Generator, optional
        Seeds "metropolis". The result is the same for any `n_jobs`.
    n_jobs : int
        Workers, as in joblib; all cores by default.
    progress : bool
        Show a bar on standard error.
    **sampler
        `draws`, `tune`, `chains` and `proposal`, as for `fit_changepoint`.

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
    check_settings(method, preset, **sampler)
    check_choice("statistic", statistic, "p_change", "peak", None)
    check_count("window", window, MIN_SAMPLES, MAX_SAMPLES)
    frame = _as_frame(table)
    if window > len(frame):
        raise InputError(f"the window is {window:,} rows, but the table has {len(frame):,} rows")
    window = int(window)
    peak = statistic == "peak" or (statistic is None and preset == "paper")
    compiled = method == "exact" and (preset is None or window <= LONGEST_WINDOW)

    # Sensors lie end to end, so that tasks are the same size whatever the table's shape.
    rows, sensors = frame.shape
    samples = as_floats(frame, "the table").T.ravel()
    ends = (np.arange(sensors)[:, None] * rows + np.arange(window, rows + 1)).ravel()
    size = max(_SAMPLES_PER_TASK // window, 1) if compiled else 1
    batches = [ends[start : start + size] for start in range(0, ends.size, size)]
    pieces = ((samples[b[0] - window : b[-1]], b - (b[0] - window), window, peak) for b in batches)
    if not compiled:
        seed = np.random.default_rng(random_state).integers(2**63)
        settings = {"method": method, "preset": preset, **sampler}
        tasks = (
            delayed(_fit_window)(piece[0], peak, [seed, *divmod(batch[0] - 1, rows)], settings)
            for piece, batch in zip(pieces, batches, strict=True)
        )
    elif preset is None:
        tasks = (delayed(_scan_default)(*piece) for piece in pieces)
    else:
        evidence = evidence_table(window)
        tasks = (delayed(_scan_paper)(*piece, evidence) for piece in pieces)

    run = Parallel(
        n_jobs=n_jobs if len(batches) > 1 else 1,
        prefer="threads" if compiled else "processes",
        return_as="generator",
    )
    results = progress_bar(run(tasks), show=progress, label="Scanning", total=len(batches))
    scan = np.full(samples.size, np.nan)
    for result, batch in zip(results, batches, strict=True):
        scan[batch - 1] = result
    return pd.DataFrame(scan.reshape(sensors, rows).T, index=frame.index, columns=frame.columns)


def _as_frame(table: Any) -> pd.DataFrame:
    try:
        return pd.DataFrame(table)
    except (TypeError, ValueError) as error:
        raise InputError(f"expected a table with a column for each sensor: {error}") from error


def _fit_window(series: np.ndarray, peak: bool, seed: list[int], settings: dict[str, Any]) -> float:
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
def _scan_default(samples: np.ndarray, ends: np.ndarray, window: int, peak: bool) -> np.ndarray:
    out, values, scratch = np.empty(ends.size), np.empty(window), np.empty(window)
    rows, ticks = np.empty(window, np.int64), np.empty(window, np.int64)
    known = np.ones(window, np.int64)
    design, offsets = lay_out(known)
    weights = np.empty((_FORMS + 1, _PHIS, window))
    for place in range(ends.size):
        series = samples[ends[place] - window : ends[place]]
        if _too_sparse(series):
            out[place] = np.nan
            continue
        n, _, _, rounding = clean_into(series, values, rows, ticks, scratch)
        if n == 0:
            out[place] = 0.0
            continue
        same_times = n == weights.shape[2]
        for i in range(n):
            same_times &= ticks[i] == known[i]
            known[i] = ticks[i]
        if not same_times:
            design, offsets = lay_out(ticks[:n])
            weights = np.empty((_FORMS + 1, _PHIS, n))
        weigh(values[:n], ticks[:n], rounding, design, offsets, weights)
        for m in range(n):
            scratch[m] = 0.0
        for form in range(_FORMS):
            for j in range(_PHIS):
                for m in range(n):
                    scratch[m] += weights[form, j, m]
        out[place] = _summarise(scratch[:n], peak)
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
