"""The experiment of the GP-tree paper.

It is "A New Fault Classification Approach Based on Decision Tree Induced by Genetic Programming".
"""

from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import delayed

from tefd_bayes._shared.errors import InputError
from tefd_bayes.datasets import FAULTS, SENSORS, Run, Runs
from tefd_bayes.evaluation.plots import plot_bars
from tefd_bayes.evaluation.repeats import run_tasks, seeds
from tefd_bayes.evaluation.reproduction import Reproduction

_DROPPED = [f"xmeas_{i}" for i in (5, 6, 12, 13, 14, 15, 16, 17, 19, 20, 21, 22, 33)]
_DROPPED += [f"xmv_{i}" for i in range(3, 12)]
VARIABLES = [tag for tag in SENSORS if tag not in _DROPPED]
WINDOW, N_VECTORS, RUNS_PER_FAULT, TEST_SHARE = 24, 730, 10, 0.3
SPLITS = ("shuffled", "by run")

# fmt: off
TABLE_2 = pd.DataFrame({
    "paper": [
        99.27, 96.43, 50.67, 67.16, 97.45, 94.33, 93.17, 98.66, 9.84, 94.95, 74.37,
        98.73, 91.78, 86.80, 88.94, 75.81, 90.06, 62.58, 89.15, 80.84, 45.78,
    ],
    "paper's PCA": [
        87.19, 87.50, 18.33, 72.71, 4.06, 90.21, 89.69, 85.00, 20.00, 76.15, 65.42,
        85.83, 69.06, 86.56, 23.02, 69.48, 74.48, 59.90, 84.06, 77.50, 85.00,
    ],
    "paper's SVM": [
        87.19, 85.83, 15.21, 49.48, 50.60, 78.85, 88.85, 32.19, 12.00, 22.60, 11.88,
        50.21, 21.46, 54.90, 18.85, 12.81, 48.02, 32.19, 46.25, 38.96, 8.23,
    ],
}, index=pd.Index(FAULTS, name="fault"))
# fmt: on
_PUBLISHED = {"training": 81.48, "test": 80.43, "test s.d.": 3.65, "nodes": 150.32}

# The paper's pipeline, then controls that swap its classifier, and its features too.
_PIPELINES = [("GP tree", "probabilities"), ("extra trees", "probabilities")]
_PIPELINES += [("extra trees", "shifts")]


class Windows(NamedTuple):
    """For each window: its vectors of two kinds, its fault, and the position of its run."""

    vectors: dict[str, np.ndarray]
    labels: np.ndarray
    owners: np.ndarray


def reproduce_gp_tree(
    runs: Sequence[Run],
    *,
    repeats: int = 5,
    generations: int = 1000,
    random_state: int = 0,
    n_jobs: int = -1,
    progress: bool = False,
) -> Reproduction:
    """Classify change-point probability vectors with the paper's trees, as its Table 2 does.

    Parameters
    ----------
    runs : list of Run
        Tennessee Eastman runs with a normal start; the first ten of each fault are used.
    repeats : int
        Random 70/30 splits of each kind. The paper has 100.
    generations : int
        Fewer than the paper's 1,000 give a quick look.
    random_state : int
    n_jobs : int
        Trials to run at once.
    progress : bool

    Examples
    --------
    >>> from tefd_bayes.datasets import load_rieth
    >>> print(reproduce_gp_tree(load_rieth("train.parquet")).to_markdown())  # doctest: +SKIP
    """
    faults = [fault for fault in FAULTS if fault in Runs(runs).faults]
    chosen = Runs(run for fault in faults for run in Runs(runs).only(fault)[:RUNS_PER_FAULT])
    if len(faults) < 2 or min(len(chosen.only(fault)) for fault in faults) < 3:
        raise InputError("Splitting by run needs two faults or more, with three runs or more each.")
    windows = dict.fromkeys(SPLITS, onset_windows(chosen))
    windows["one run, shuffled"] = onset_windows([chosen.only(fault)[0] for fault in faults])

    cases = list(product(_PIPELINES, windows, seeds(random_state, repeats)))
    tasks = [
        delayed(_trial)(*pipeline, windows[split], split == "by run", seed, generations)
        for pipeline, split, seed in cases
    ]
    names = [f"{model} on {kind}, {split}" for (model, kind), split, _ in cases]
    trials = pd.DataFrame(run_tasks(tasks, n_jobs, progress), names).groupby(level=0, sort=False)
    means = trials.mean().assign(**{"test s.d.": trials["test"].std()})

    accuracy = pd.concat([pd.DataFrame(_PUBLISHED, ["paper"]), means[list(_PUBLISHED)]])
    ours = {f"here, {split}": means.loc[f"GP tree on probabilities, {split}"] for split in SPLITS}
    recall = TABLE_2.loc[faults].assign(**ours)
    recall.loc["mean"] = recall.mean()
    notes = [
        f"{len(windows['shuffled'].labels)} vectors of {len(VARIABLES)} variables, from windows of "
        f"{WINDOW} rows that hold the onset, in {len(chosen)} runs of {len(faults)} faults.",
        f"70/30 splits of each kind: {repeats}. Generations: {generations}. "
        f"Chance is {100 / len(faults):.1f}%.",
        'The paper\'s pipeline is "GP tree on probabilities, shuffled"; the rest are controls.',
        '"Shifts" are each variable\'s change in mean and spread over the same windows. "One run" '
        "takes every such window of one run a fault, so test windows overlap training windows.",
    ]
    tables = {"Table 2: recall (%)": recall, "Accuracy (%)": accuracy}
    figure = plot_bars({"recall": recall[["paper", *ours]]}, "The GP-tree paper's Table 2")
    return Reproduction("gp-tree", notes, tables, {"table2": figure})


def onset_windows(runs: Sequence[Run]) -> Windows:
    """Return up to 730 windows, evenly spaced among all that hold a normal and a faulty row."""
    from tefd_bayes.pipelines import changepoint_tree

    pieces, owners = [], []
    for place, run in enumerate(runs):
        if lacking := [tag for tag in VARIABLES if tag not in run.table]:
            raise InputError(f"{run.name} lacks the paper's variable {lacking[0]}.")
        onset = run.onset or 0
        rows = run.table[VARIABLES].iloc[max(onset - WINDOW + 1, 0) : onset + WINDOW - 1]
        if not onset or len(rows) < WINDOW or not np.isfinite(rows).all(axis=None):
            raise InputError(f"{run.name} has no {WINDOW} whole rows around the start of a fault.")
        pieces.append(np.lib.stride_tricks.sliding_window_view(rows.to_numpy(), WINDOW, axis=0))
        owners += [place] * len(pieces[-1])
    kept = np.linspace(0, len(owners) - 1, min(N_VECTORS, len(owners))).round().astype(int)
    windows = np.concatenate(pieces)[kept]  # by window, variable and row
    early, late = np.split(windows, 2, axis=2)
    peaks = changepoint_tree("paper").features.fit_transform(windows.transpose(0, 2, 1))
    vectors = {
        "probabilities": peaks.to_numpy(),
        "shifts": np.hstack([late.mean(2) - early.mean(2), late.std(2) - early.std(2)]),
    }
    places = np.array(owners)[kept]
    return Windows(vectors, np.array([run.fault for run in runs])[places], places)


def held_out(windows: Windows, by_run: bool, seed: int) -> np.ndarray:
    """Mark 30% of each fault's windows as the test: single ones, or those of whole runs."""
    units = windows.owners if by_run else np.arange(len(windows.labels))
    rng, test = np.random.default_rng(seed), np.zeros(len(units), bool)
    for fault in np.unique(windows.labels):
        own = np.unique(units[windows.labels == fault])
        test |= np.isin(units, rng.choice(own, round(TEST_SHARE * len(own)), replace=False))
    return test


def _trial(
    model: str, kind: str, windows: Windows, by_run: bool, seed: int, generations: int
) -> dict[str, float]:
    from sklearn.ensemble import ExtraTreesClassifier

    from tefd_bayes.pipelines import changepoint_tree

    classifier: Any = ExtraTreesClassifier(random_state=seed)
    if model == "GP tree":  # the pipeline's second half: all trials share the vectors of its first
        classifier = changepoint_tree("paper", seed, n_generations=generations).tree
    vectors, labels, test = windows.vectors[kind], windows.labels, held_out(windows, by_run, seed)
    right = 100.0 * (classifier.fit(vectors[~test], labels[~test]).predict(vectors) == labels)
    return {
        "training": right[~test].mean(),
        "test": right[test].mean(),
        "nodes": 2 * getattr(classifier, "n_leaves_", np.nan) - 1,
        **pd.Series(right[test]).groupby(labels[test]).mean(),
    }
