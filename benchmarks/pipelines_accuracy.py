"""Both pipelines on Tennessee Eastman, beside their simpler forms.

    TEFD_DATA=folder python benchmarks/pipelines_accuracy.py [tree] [fuzzy]

The folder holds tep-runs/ and tep-braatz/. The on-off runs need the extra "simulate" once.
Settings were chosen on the training runs of tep-runs/ and on ``load_on_off(seed=1)``.
"""

import os
import sys
from pathlib import Path

import numpy as np
from _harness import print_table
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.tree import DecisionTreeClassifier

import tefd_bayes as tb
from tefd_bayes.datasets import ON_OFF_FAULTS, fault_label, load_on_off, load_rieth, load_tep
from tefd_bayes.evaluation.wavelet_efs_paper import score_on_off
from tefd_bayes.pipelines import changepoint_tree, wavelet_fuzzy

SEEDS = range(5)


def cut(runs, start):
    """Return 260 rows of each faulty run, with the onset at row 20, and the faults."""
    faulty = [run for run in runs if run.onset is not None]
    return [run.table.iloc[start : start + 260] for run in faulty], [run.fault for run in faulty]


def tree():
    folder = Path(os.environ["TEFD_DATA"], "tep-runs")
    runs, y = cut(load_rieth(folder / "train.parquet"), 0)
    test_runs, y_test = cut(load_rieth(folder / "test.parquet"), 140)

    def row(name, model, X, X_test):
        models = [clone(model).set_params(random_state=seed).fit(X, y) for seed in SEEDS]
        scores = [100 * each.score(X_test, y_test) for each in models]
        folds = StratifiedKFold(5, shuffle=True, random_state=0)
        validated = 100 * cross_val_score(models[0], X, y, cv=folds).mean()
        leaves = max(getattr(each, "n_leaves_", 0) for each in models)
        spread = f"{min(scores):.1f} to {max(scores):.1f}"
        return name, f"{np.mean(scores):.1f}", spread, f"{validated:.1f}", str(leaves or "")

    def rows():
        default = changepoint_tree()
        X, X_test = default.features.fit_transform(runs), default.features.transform(test_runs)
        yield row("`changepoint_tree()`", default.tree, X, X_test)
        yield row("no generations", clone(default.tree).set_params(n_generations=0), X, X_test)
        for criterion in ("gini", "entropy"):
            cart = DecisionTreeClassifier(criterion=criterion, max_leaf_nodes=40)
            yield row(f"CART, {criterion}, 40 leaves", cart, X, X_test)
        yield row("100 extra trees", ExtraTreesClassifier(), X, X_test)
        of_change = tb.ChangepointFeatures().fit(runs).get_feature_names_out()
        yield row("only the change's four columns", default.tree, X[of_change], X_test[of_change])
        rest = X.columns.difference(of_change, sort=False)
        yield row("only the run's three columns", default.tree, X[rest], X_test[rest])
        features = changepoint_tree(model="fuzzy").features.fit(runs)
        yield row('`model="fuzzy"`', default.tree, *map(features.transform, (runs, test_runs)))

    print_table(["pipeline", "test runs", "over 5 seeds", "cross-validated", "most leaves"], rows())


def fuzzy():
    braatz, on_off = load_tep(), load_on_off()
    ten = [fault_label(number) for number in ON_OFF_FAULTS]

    def row(name, pipeline):
        cells = []
        for faults in (ten, braatz.test.faults):
            train, test = braatz.train.only("normal", *faults), braatz.test.only(*faults)
            said = pipeline.fit(train.tables, train.labels).predict(test.tables)
            pairs = list(zip(test, said, strict=True))
            cells.append(np.mean([names[run.onset :] == run.fault for run, names in pairs]))
            cells.append(np.mean([names[: run.onset] != "normal" for run, names in pairs]))
        test = on_off.test.only(*ten)
        said = pipeline.fit(on_off.train.tables, on_off.train.labels).predict(test.tables)
        own = [names == run.fault for run, names in zip(test, said, strict=True)]
        cells.append(score_on_off(test, own).loc["mean", "harmonic mean"] / 100)
        return name, *(f"{100 * cell:.1f}" for cell in cells)

    pipelines = {
        "`wavelet_fuzzy()`": wavelet_fuzzy(),
        "`wavelet=None`": wavelet_fuzzy(wavelet=None),
    }
    header = ["pipeline", "10 faults", "false alarms", "21 faults", "false alarms", "on-off"]
    print_table(header, map(row, pipelines, pipelines.values()))


if __name__ == "__main__":
    for part in sys.argv[1:] or ["tree", "fuzzy"]:
        {"tree": tree, "fuzzy": fuzzy}[part]()
