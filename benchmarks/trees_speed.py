"""Speed and memory of the evolved trees: the paper's setting beside gatree, and a large table.

Peer: gatree, which pins an old NumPy. Give it an environment of its own, and name its Python:
``python -m venv gatree && gatree/bin/pip install gatree``, ``GATREE_PYTHON=gatree/bin/python``.
``--scale 0.1`` gives a short run.
"""

import argparse
import os
import subprocess
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
from sklearn.datasets import make_classification
from sklearn.tree import DecisionTreeClassifier

from tefd_bayes import GPTreeClassifier

# gatree scores its whole population in every generation, the first included.
GATREE_RUN = """
import sys, time
import numpy as np, pandas as pd
from gatree.methods.gatreeclassifier import GATreeClassifier

table, generations = np.load(sys.argv[1]), int(sys.argv[2])
X, y = pd.DataFrame(table["X"]), pd.Series(table["y"])
start = time.perf_counter()
GATreeClassifier(max_depth=100, random_state=0).fit(
    X, y, population_size=100, max_iter=generations, mutation_probability=0.4
)
print(100 * (generations + 1), time.perf_counter() - start)
"""


def make_table(n_rows, n_features, n_classes):
    X, y = make_classification(
        n_rows, n_features, n_informative=15, n_classes=n_classes, class_sep=2, random_state=0
    )
    return X.astype(np.float32), y


def seconds_to_fit(model, X, y):
    start = time.perf_counter()
    model.fit(X, y)
    return time.perf_counter() - start


def run_gatree(python, X, y, generations):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.npz")
        np.savez(path, X=X, y=y)
        output = subprocess.check_output([python, "-c", GATREE_RUN, path, str(generations)])
    return map(float, output.split())


def paper_setting(scale):
    X, y = make_table(511, 30, 21)
    GPTreeClassifier.paper(n_generations=1).fit(X, y)  # compiles
    model = GPTreeClassifier.paper(n_generations=round(1000 * scale), random_state=0)
    seconds = seconds_to_fit(model, X, y)
    scored = sum(model.logbook_.select("scored"))
    print("| 511 × 30, 21 classes | trees scored | seconds | trees a second | ours ÷ this |")
    print("|---|--:|--:|--:|--:|")
    print(
        f"| `GPTreeClassifier.paper()` | {scored:,} | {seconds:.1f} | {scored / seconds:,.0f} | 1 |"
    )
    if python := os.environ.get("GATREE_PYTHON"):
        theirs, their_seconds = run_gatree(python, X, y, round(5 * scale))
        rate = theirs / their_seconds
        ratio = scored / seconds / rate
        print(f"| gatree | {theirs:,.0f} | {their_seconds:.1f} | {rate:,.1f} | {ratio:,.0f} |")
    else:
        print("| gatree | skipped: set GATREE_PYTHON | | | |")


def large_table(scale):
    X, y = make_table(round(100_000 * scale), 100, 10)
    GPTreeClassifier(n_generations=1).fit(X[:200], y[:200])  # compiles
    cart = seconds_to_fit(DecisionTreeClassifier(random_state=0), X, y)
    print(f"\n| {len(X):,} × 100, 10 classes | seconds | ÷ CART |\n|---|--:|--:|")
    print(f"| unpruned scikit-learn CART | {cart:.1f} | 1 |")
    for max_leaves, n_jobs in ((32, 1), (32, 2), (None, 2)):
        model = GPTreeClassifier(max_leaves, n_jobs=n_jobs, random_state=0)
        seconds = seconds_to_fit(model, X, y)
        name = f"`GPTreeClassifier({max_leaves}, n_jobs={n_jobs})`"
        print(f"| {name} | {seconds:.1f} | {seconds / cart:.2f} |")

    print("\n| rows | table, MB | peak allocation in a fit of one generation, MB |\n|--:|--:|--:|")
    for n_rows in (len(X) // 4, len(X)):
        tracemalloc.start()
        GPTreeClassifier(32, n_generations=1, random_state=0).fit(X[:n_rows], y[:n_rows])
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"| {n_rows:,} | {X[:n_rows].nbytes / 1e6:.0f} | {peak / 1e6:.0f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0)
    scale = parser.parse_args().scale
    paper_setting(scale)
    large_table(scale)
