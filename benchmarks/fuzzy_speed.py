"""Rows learned a second: the evolving fuzzy classifier, its peers and River's Hoeffding tree.

    python benchmarks/fuzzy_speed.py [--quick]

The peers are optional. evolvingfuzzysystems fails on current NumPy, so it gets an environment of
its own, whose interpreter TEFD_EFS_PYTHON names:

    pip install river
    python -m venv efs && efs/bin/pip install evolvingfuzzysystems "numpy<2"

All learn the same stream: two overlapping classes, 7 inputs scaled to [0, 1] as the peers need.
Each learns as much of it as is practical, and is then scored on 1,000 later rows; a regressor's
answer is rounded. Times are the best of three, with compilation done beforehand.
"""

import json
import os
import subprocess
import sys
import time
from functools import partial
from importlib.util import find_spec

import numpy as np

SHRINK = 20 if "--quick" in sys.argv else 1
PEER_REGRESSORS = ["ePL", "ePL_plus", "eMG", "eTS", "Simpl_eTS", "exTS", "ePL_KRLS_DISCO"]

# The legacy generator gives the same stream under both versions of NumPy.
random = np.random.RandomState(0)
LABELS = random.randint(2, size=501_000)
ROWS = ((random.normal(size=(len(LABELS), 7)) + LABELS[:, None] + 4) / 9).clip(0, 1)


def measure(make, n_rows, *, one_by_one=False, rows=ROWS):
    """Return rows learned a second, the accuracy that follows, and the model."""
    n_rows, best = n_rows // SHRINK, np.inf
    train, test, labels = rows[:n_rows], rows[-1000:], LABELS[:n_rows]
    if one_by_one:
        train, test = ([dict(enumerate(row)) for row in part.tolist()] for part in (train, test))
        labels = labels.tolist()
    for _ in range(3):
        model, start = make(), time.perf_counter()
        if one_by_one:
            for row, label in zip(train, labels, strict=True):
                model.learn_one(row, label)
        else:
            model.fit(train, labels)
        best = min(best, time.perf_counter() - start)
    answers = list(map(model.predict_one, test)) if one_by_one else model.predict(test)
    return n_rows / best, np.mean((np.ravel(answers) > 0.5) == LABELS[-1000:]), model


def measure_peers():
    from evolvingfuzzysystems import classification, eFS

    results = {}
    for name in PEER_REGRESSORS:
        *figures, model = measure(getattr(eFS, name), 400 if "KRLS" in name else 2000)
        results[name] = [*figures, int(model.n_rules())]
    *figures, model = measure(partial(classification.ENFS_Uni0, 7, 2), 2000)
    return results | {"ENFS_Uni0": [*figures, model.n_rules_]}


def main():
    from tefd_bayes import EvolvingFuzzyClassifier as Ours

    results, peers, skipped = {}, {}, []
    standardised = (ROWS - ROWS.mean(axis=0)) / ROWS.std(axis=0)
    for name, (*figures, model) in {
        "default, fit": measure(Ours, 500_000),
        "default, learn_one": measure(Ours, 50_000, one_by_one=True),
        "linear consequents, fit": measure(partial(Ours, consequent="linear"), 200_000),
        "paper (standardised), fit": measure(Ours.paper, 100_000, rows=standardised),
    }.items():
        results[f"tefd_bayes {name}"] = [*figures, model.n_rules_]
    if find_spec("river"):
        from river.tree import HoeffdingTreeClassifier

        *figures, tree = measure(HoeffdingTreeClassifier, 50_000, one_by_one=True)
        results["River Hoeffding tree, learn_one"] = [*figures, tree.n_leaves]
    else:
        skipped.append("River (not installed)")
    if python := os.environ.get("TEFD_EFS_PYTHON"):
        command = [python, "-W", "ignore", __file__, "--peers", *sys.argv[1:]]
        peers = json.loads(subprocess.check_output(command).splitlines()[-1])
        results |= {f"evolvingfuzzysystems {name}": figures for name, figures in peers.items()}
    else:
        skipped.append("evolvingfuzzysystems (TEFD_EFS_PYTHON is not set)")

    fastest = max((speed for speed, *_ in peers.values()), default=None)
    print(
        "| learner | rows a second | × fastest evolvingfuzzysystems | accuracy | rules or leaves |"
    )
    print("|---|--:|--:|--:|--:|")
    for name, (speed, accuracy, size) in results.items():
        ratio = f"{speed / fastest:.1f}" if fastest else ""
        print(f"| {name} | {speed:,.0f} | {ratio} | {accuracy:.3f} | {size} |")
    for peer in skipped:
        print(f"\nSkipped: {peer}")


if __name__ == "__main__":
    print(json.dumps(measure_peers())) if "--peers" in sys.argv else main()
