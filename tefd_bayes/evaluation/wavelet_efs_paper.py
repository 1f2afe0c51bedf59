"""The experiment of the wavelet paper.

It is "A Wavelet-Based Evolving Fuzzy Framework for Fault Diagnosis in the Tennessee Eastman
Process".
"""

from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import delayed

from tefd_bayes._shared.errors import InputError
from tefd_bayes._shared.names import NORMAL
from tefd_bayes.datasets import ON_OFF_FAULTS, SENSORS, Dataset, Run, Runs, fault_label
from tefd_bayes.evaluation.metrics import harmonic_mean
from tefd_bayes.evaluation.plots import plot_bars
from tefd_bayes.evaluation.repeats import run_tasks, seeds
from tefd_bayes.evaluation.reproduction import Reproduction

VARIABLES = [f"xmeas_{i}" for i in (1, 4, 18, 21, 23, 25, 28)]
PIPELINE, MONITOR = "default pipeline", "default monitor"

_SCORES = ["sensitivity", "specificity", "harmonic mean"]
TABLES_3_AND_4 = pd.DataFrame.from_dict(
    {
        "none": (94.03, 56.93, 70.67),
        "smoothing": (73.83, 38.60, 50.70),
        "peak_detection": (92.33, 16.43, 27.89),
        "balanced": (98.93, 21.33, 35.09),
        "strong_smoothing": (72.13, 59.99, 65.51),
        "moving_average_db4": (97.37, 59.25, 73.68),
        "haar": (90.39, 55.37, 68.67),
        "coiflet": (79.27, 45.19, 57.56),
    },
    orient="index",
    columns=_SCORES,
)
TABLE_5 = pd.DataFrame(
    [
        (100.00, 54.33, 70.40),
        (100.00, 54.33, 70.40),
        (99.33, 68.10, 80.80),
        (100.00, 54.33, 70.40),
        (96.00, 93.67, 94.89),
        (99.67, 97.00, 98.36),
        (100.00, 54.33, 70.40),
        (89.45, 65.37, 75.53),
        (93.66, 28.66, 43.88),
        (95.67, 45.67, 61.83),
    ],
    [fault_label(number) for number in ON_OFF_FAULTS],
    _SCORES,
)
_METHODS = list(TABLES_3_AND_4.index)
_CONVENTIONAL, _WAVELETS = _METHODS[:5], _METHODS[5:]


class _Interpretation(NamedTuple):
    """What the paper leaves open, or states in two ways."""

    threshold: float = 0.25
    keep: str = "details"
    shuffle: bool = False


_READINGS = {
    "as above": _Interpretation(),
    "threshold 0.5": _Interpretation(threshold=0.5),
    "shuffled rows": _Interpretation(shuffle=True),
    "approximations": _Interpretation(keep="approximation"),
}


def reproduce_wavelet_efs(
    data: Dataset,
    *,
    repeats: int = 5,
    monitor: bool = True,
    random_state: int = 0,
    n_jobs: int = -1,
    progress: bool = False,
) -> Reproduction:
    """Compare the paper's eight preprocessors under its fuzzy system, as its Tables 3 to 5 do.

    Parameters
    ----------
    data : Dataset
        From `load_on_off`.
    repeats : int
        Draws of the undersampled training rows.
    monitor : bool
        Add the default `FaultMonitor`, fitted once on all sensors, after the default pipeline.
    random_state : int
    n_jobs : int
        Trials to run at once.
    progress : bool

    Examples
    --------
    >>> from tefd_bayes.datasets import load_on_off
    >>> print(reproduce_wavelet_efs(load_on_off()).to_markdown())  # doctest: +SKIP
    """
    from tefd_bayes.monitor import FaultMonitor
    from tefd_bayes.pipelines import wavelet_fuzzy

    faults = data.test.faults
    if not faults or not set(faults) <= set(data.train.faults) & set(TABLE_5.index):
        raise InputError("The test runs must be of the paper's faults, each with a training run.")
    test = data.test.only(*faults)
    inputs = Dataset(data.train, test).map(lambda r: Run(r.name, r.table[VARIABLES], r.labels))
    cases = list(product(_METHODS, _READINGS, seeds(random_state, repeats)))
    tasks = [delayed(_trial)(inputs, *case) for case in cases]
    cases.append((PIPELINE, "as above", random_state))
    tasks.append(delayed(_default_trial)(wavelet_fuzzy(), data.train, test))
    if monitor:  # first, since it takes longest
        cases.insert(0, (MONITOR, "as above", random_state))
        tasks.insert(
            0, delayed(_default_trial)(FaultMonitor(random_state=random_state), data.train, test)
        )
    trials = pd.concat(run_tasks(tasks, n_jobs, progress), keys=cases)
    means = trials.groupby(level=[1, 0, 3], sort=False).mean()
    here = means.loc["as above"]
    readings = means.xs("mean", level=2)["harmonic mean"].unstack(0).loc[_METHODS, list(_READINGS)]
    readings["rules a fault, as above"] = here.xs("mean", level=1)["rules"]

    further = [PIPELINE, MONITOR] if monitor else [PIPELINE]
    overall = _beside(TABLES_3_AND_4, here.xs("mean", level=1).loc[_METHODS + further])
    by_fault = here["harmonic mean"].unstack(0).loc[[*faults, "mean"], _WAVELETS + further]
    tables = {
        "Table 3: conventional preprocessing (%)": overall.loc[_CONVENTIONAL],
        "Table 4: wavelets (%)": overall.loc[_WAVELETS + further],
        "Table 5: the paper's db4, by fault (%)": _beside(TABLE_5, here.loc[_WAVELETS[0]][:-1]),
        "Figure 4: harmonic mean by fault (%)": by_fault,
        "Other readings of the paper: harmonic mean (%)": readings,
    }
    notes = [
        f"The paper's variables: {', '.join(VARIABLES)}.",
        f"LARS picks here: {', '.join(_lars_choice(data.train))}.",
        f"Each of {len(faults)} faults has its own detector, scored on a separate run of that "
        f"fault; a run in which the plant trips ends there. Undersampling draws: {repeats}.",
        'The harmonic mean of sensitivity and specificity is what the paper calls "F1".',
    ]
    panels = {
        name: pd.DataFrame({"paper": TABLES_3_AND_4[name], "here": here[name][:, "mean"]})
        for name in _SCORES
    }
    panels = {name: panel.loc[_METHODS + further] for name, panel in panels.items()}
    wavelets = pd.concat([TABLE_5["harmonic mean"][faults].rename("paper's db4"), by_fault], axis=1)
    figures = {
        "figure3": plot_bars(panels, "Preprocessors, after the paper's Figure 3"),
        "figure4": plot_bars(
            {"harmonic mean": wavelets[:-1]}, "Faults, after the paper's Figure 4"
        ),
    }
    return Reproduction("wavelet-efs", notes, tables, figures)


def score_on_off(runs: Sequence[Run], flags: Sequence[np.ndarray]) -> pd.DataFrame:
    """Return the paper's scores in percent, for one run of each fault and as their mean.

    The mean's harmonic mean is that of the mean sensitivity and specificity, as in the paper.

    Examples
    --------
    >>> run = Run("Tuesday", pd.DataFrame({"flow": range(4)}), ["normal", "leak", "leak", "normal"])
    >>> score_on_off([run], [np.array([False, True, True, True])]).round()
          sensitivity  specificity  harmonic mean  true F1
    leak        100.0         50.0           67.0     80.0
    mean        100.0         50.0           67.0     80.0
    """
    rows = []
    for run, flagged in zip(runs, flags, strict=True):
        faulty = run.labels != NORMAL
        f1 = 2 * flagged[faulty].sum() / (faulty.sum() + flagged.sum())
        rows.append((flagged[faulty].mean(), 1 - flagged[~faulty].mean(), f1))
    table = 100 * pd.DataFrame(rows, [run.fault for run in runs], [*_SCORES[:2], "true F1"])
    table.loc["mean"] = table.mean()
    table.insert(2, _SCORES[2], list(map(harmonic_mean, table[_SCORES[0]], table[_SCORES[1]])))
    return table


def _trial(data: Dataset, method: str, reading: str, seed: int) -> pd.DataFrame:
    from tefd_bayes.pipelines import wavelet_fuzzy

    settings = {"method": method, "causal": False, **_READINGS[reading]._asdict()}
    pipeline: Any = wavelet_fuzzy("paper", seed, **settings)
    pipeline.fit(data.train.tables, data.train.labels)
    flags = [pipeline.detect(run.table, run.fault) for run in data.test]
    owners = [rule.label for rule in pipeline.rules(max_terms=1)]
    n_rules = [owners.count(run.fault) for run in data.test]
    return score_on_off(data.test, flags).assign(rules=[*n_rules, np.mean(n_rules)])


def _default_trial(model: Any, train: Runs, test: Runs) -> pd.DataFrame:
    """Score a model that sees all sensors; naming any fault counts as a detection."""
    model.fit(train.tables, train.labels)
    return score_on_off(test, [np.asarray(model.predict(rows)) != NORMAL for rows in test.tables])


def _lars_choice(train: Runs) -> list[str]:
    from tefd_bayes.features import LarsSelector

    measured = pd.concat(train.tables)[[tag for tag in SENSORS if tag.startswith("xmeas")]]
    selector = LarsSelector(len(VARIABLES)).fit(measured, np.concatenate(train.labels))
    return list(selector.get_feature_names_out())


def _beside(paper: pd.DataFrame, here: pd.DataFrame) -> pd.DataFrame:
    table = pd.DataFrame(index=here.index)
    for name, short in zip(_SCORES, ["sens.", "spec.", "h. mean"], strict=True):
        table[f"{short}, paper"], table[f"{short}, here"] = paper[name], here[name]
    return table.assign(**{"true F1, here": here["true F1"]})
