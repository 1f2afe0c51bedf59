"""Scores of a method's verdicts on labelled runs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tefd_bayes._shared.errors import InputError
from tefd_bayes._shared.names import NORMAL, UNKNOWN
from tefd_bayes.datasets import Run, Runs
from tefd_bayes.monitor.results import Diagnosis

_WEEK = pd.Timedelta(weeks=1)


@dataclass(frozen=True)
class Scores:
    """How well one method did. A score that the runs cannot give is NaN.

    Attributes
    ----------
    overall : pandas.Series
        - ``detection_rate``: the share of faulty rows flagged, under any name.
        - ``false_alarm_rate``: the share of normal rows flagged.
        - ``false_events_per_week``: alarms that open on a normal row, per week of normal rows.
        - ``missed``: episodes (unbroken stretches of one fault) in which no row is flagged.
        - ``delay``: rows from an episode's start to its first flag; median of those found.
        - ``onset_error``: rows between its start and the stated onset; median of those found.
        - ``f1``: the harmonic mean of the flags' precision and the detection rate.
        - ``harmonic_mean``: that of the detection rate and 1 - the false-alarm rate.
        - ``mean_recall``, ``macro_f1``: the means over the faults of ``recall`` and ``f1`` below.
    per_fault : pandas.DataFrame
        For each fault: its ``rows``, ``detection_rate``, ``missed``, ``delay`` and
        ``onset_error``, and the ``recall``, ``precision`` and ``f1`` of its name.
    confusion : pandas.DataFrame
        Counts of rows, with the truth down and the verdict across.
    """

    overall: pd.Series
    per_fault: pd.DataFrame
    confusion: pd.DataFrame


def score(
    runs: Sequence[Run],
    verdicts: Sequence[Diagnosis | ArrayLike],
    *,
    sample_period: pd.Timedelta | None = None,
    naming: bool = True,
) -> Scores:
    """Score what a method said of each run.

    Parameters
    ----------
    runs : list of Run
    verdicts : list
        For each run a `Diagnosis`, or a name per row. Bare names state no onset, so the first row
        of the alarm stands in for it.
    sample_period : pandas.Timedelta, optional
        The time between rows, for runs that have no time index.
    naming : bool
        False for a method that only raises alarms: scores of names are then NaN, not 0.

    Examples
    --------
    >>> run = Run("Tuesday", pd.DataFrame({"flow": range(6)}), ["normal"] * 2 + ["leak"] * 4)
    >>> said = ["normal", "normal", "normal", "unknown", "leak", "leak"]
    >>> score([run], [said]).overall[["detection_rate", "delay", "mean_recall"]].tolist()
    [0.75, 1.0, 0.5]
    """
    if len(runs) != len(verdicts) or not runs:
        raise InputError(f"Scoring needs a verdict for each run: {len(verdicts)} for {len(runs)}.")
    names = [_names(run, verdict) for run, verdict in zip(runs, verdicts, strict=True)]
    faults = Runs(runs).faults
    confusion = _confusion(np.concatenate(Runs(runs).labels), np.concatenate(names), faults)
    episodes = pd.DataFrame(
        [row for parts in zip(runs, names, verdicts, strict=True) for row in _episodes(*parts)],
        columns=["fault", "missed", "delay", "onset_error"],
    ).astype({"missed": int, "delay": float, "onset_error": float})
    timing = {"missed": "sum", "delay": "median", "onset_error": "median"}

    rows = confusion.sum(axis=1)
    flagged = rows - confusion[NORMAL]
    right = pd.Series([confusion.at[name, name] if naming else np.nan for name in faults], faults)
    given = confusion.sum()[faults]
    per_fault = pd.DataFrame(
        {
            "rows": rows[faults],
            "detection_rate": flagged[faults] / rows[faults],
            **episodes.groupby("fault").agg(timing).reindex(faults),
            "recall": right / rows[faults],
            "precision": right / given,
            "f1": 2 * right / (rows[faults] + given),
        }
    ).rename_axis("fault")

    detection_rate = _ratio(flagged[faults].sum(), rows[faults].sum())
    false_alarm_rate = _ratio(flagged[NORMAL], rows[NORMAL])
    overall = {
        "detection_rate": detection_rate,
        "false_alarm_rate": false_alarm_rate,
        "false_events_per_week": _false_events_per_week(runs, names, sample_period),
        **episodes.agg(timing),
        "f1": _ratio(2 * flagged[faults].sum(), rows[faults].sum() + flagged.sum()),
        "harmonic_mean": harmonic_mean(detection_rate, 1 - false_alarm_rate),
        "mean_recall": per_fault["recall"].mean(),
        "macro_f1": per_fault["f1"].mean(),
    }
    return Scores(pd.Series(overall, dtype=float), per_fault, confusion)


def harmonic_mean(sensitivity: float, specificity: float) -> float:
    """Return what the wavelet paper calls F1.

    Examples
    --------
    >>> round(harmonic_mean(0.9737, 0.5925), 4)
    0.7367
    """
    total = sensitivity + specificity
    return float(2 * sensitivity * specificity / total) if total else 0.0


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole else np.nan


def _names(run: Run, verdict: Diagnosis | ArrayLike) -> np.ndarray:
    names = np.asarray(verdict.faults if isinstance(verdict, Diagnosis) else verdict, dtype=object)
    if names.shape != run.labels.shape:
        raise InputError(f"{run.name} has {len(run.labels):,} rows but {names.size:,} verdicts.")
    return names.astype(str).astype(object)


def _confusion(truth: np.ndarray, said: np.ndarray, faults: list[str]) -> pd.DataFrame:
    classes = pd.Index([NORMAL, *faults], name="truth")
    answers = pd.Index(dict.fromkeys([*classes, *pd.unique(said[said != UNKNOWN]), UNKNOWN]))
    cells = classes.get_indexer(truth) * len(answers) + answers.get_indexer(said)
    counts = np.bincount(cells, minlength=len(classes) * len(answers))
    return pd.DataFrame(counts.reshape(len(classes), -1), classes, answers.rename("verdict"))


def _openings(flags: np.ndarray) -> np.ndarray:
    """Return the first row of each stretch of flags."""
    return np.flatnonzero(np.diff(flags.astype(np.int8), prepend=0) == 1)


def _episodes(
    run: Run, names: np.ndarray, verdict: Diagnosis | ArrayLike
) -> Iterator[tuple[str, bool, float, float]]:
    """Yield the name, whether missed, the delay and the onset error of each episode."""
    flags = names != NORMAL
    if isinstance(verdict, Diagnosis):
        alarms = np.array([event.alarm for event in verdict.events])
        onsets = np.array([event.onset for event in verdict.events])
    else:
        alarms = onsets = _openings(flags)
    edges = [0, *(np.flatnonzero(run.labels[1:] != run.labels[:-1]) + 1), len(names)]
    for start, stop in pairwise(edges):
        if start == stop or run.labels[start] == NORMAL:
            continue
        if not flags[start:stop].any():
            yield run.labels[start], True, np.nan, np.nan
            continue
        delay = flags[start:stop].argmax()
        covering = np.searchsorted(alarms, start + delay, side="right") - 1
        error = abs(onsets[covering] - start) if covering >= 0 else np.nan
        yield run.labels[start], False, delay, error


def _false_events_per_week(
    runs: Sequence[Run], names: list[np.ndarray], sample_period: pd.Timedelta | None
) -> float:
    events, weeks = 0, 0.0
    for run, said in zip(runs, names, strict=True):
        normal, index, period = run.labels == NORMAL, run.table.index, sample_period
        if isinstance(index, pd.DatetimeIndex) and len(index) > 1:
            period = (index[1:] - index[:-1]).median()
        if period is None:
            return np.nan
        events += normal[_openings(said != NORMAL)].sum()
        weeks += normal.sum() * (period / _WEEK)
    return _ratio(events, weeks)
