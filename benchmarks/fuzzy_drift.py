"""The evolving fuzzy classifier beside River's adaptive tree, on streams that drift.

    pip install river
    python benchmarks/fuzzy_drift.py [seed]

Each stream has 10,000 rows and changes concept at row 5,000: at once, or over about 2,000 rows.
Each row is predicted, then learned. Both learners have default settings and unscaled input.
It was developed on seed 0; the manual gives seed 1. Times are CPU time in ``learn_one``.
"""

import sys
import time
from functools import partial

import numpy as np
from _harness import print_table

from tefd_bayes import EvolvingFuzzyClassifier

N_ROWS, CHANGE, WIDTH = 10_000, 5000, 2000


def swapping(swapped, seed):
    rng = np.random.default_rng(seed)
    while True:
        label = int(rng.integers(2))
        yield dict(enumerate(rng.normal(2.0 * (label != swapped), 1, 4).tolist())), label


def streams(seed):
    from river.datasets import synth

    concepts = {
        "classes swap": (swapping, 0, 1),
        "SEA": (partial(synth.SEA, noise=0.1), 2, 3),
        "Sine": (synth.Sine, 0, 2),
        "STAGGER": (synth.STAGGER, 0, 2),
        "Mixed": (synth.Mixed, 0, 1),
        "Agrawal 0 to 2": (synth.Agrawal, 0, 2),
        "Agrawal 4 to 6": (synth.Agrawal, 4, 6),
        "RandomRBF": (lambda n, seed: synth.RandomRBF(seed + 10 * n, seed, n_classes=4), 0, 1),
    }
    rng, rows = np.random.default_rng(seed), np.arange(N_ROWS)
    gradual = rng.random(N_ROWS) < 1 / (1 + np.exp(-4 * (rows - CHANGE) / WIDTH))
    for kind, is_new in (("abrupt", rows >= CHANGE), ("gradual", gradual)):
        for name, (make, *pair) in concepts.items():
            sources = [iter(make(concept, seed=seed)) for concept in pair]
            yield f"{name}, {kind}", [next(sources[int(new)]) for new in is_new]
    yield "Hyperplane, turning", list(synth.Hyperplane(seed, 10, 5, 0.01).take(N_ROWS))
    yield (
        "RandomRBF, moving",
        list(synth.RandomRBFDrift(seed, seed, change_speed=1e-3).take(N_ROWS)),
    )


def measure(model, stream):
    """Return the accuracy over all rows and over 1,000 after the change, and µs to learn one."""
    right, seconds = [], 0.0
    for row, label in stream:
        right.append(model.predict_one(row) == label)
        start = time.process_time()
        model.learn_one(row, label)
        seconds += time.process_time() - start
    return np.mean(right), np.mean(right[CHANGE : CHANGE + 1000]), 1e6 * seconds / len(stream)


def main(seed=1):
    from river.tree import HoeffdingAdaptiveTreeClassifier

    results = {}
    for name, stream in streams(int(seed)):
        if not results:
            measure(EvolvingFuzzyClassifier(), stream)  # compile
        models = EvolvingFuzzyClassifier(), HoeffdingAdaptiveTreeClassifier(seed=0)
        results[name] = np.transpose([measure(model, stream) for model in models]).ravel()
    results["**mean**"] = np.mean(list(results.values()), axis=0)
    header = ["stream", "fuzzy", "tree", "fuzzy, after", "tree, after", "fuzzy µs", "tree µs"]
    styles = [".3f"] * 4 + [".0f"] * 2
    print_table(header, ([name, *map(format, row, styles)] for name, row in results.items()))


if __name__ == "__main__":
    main(*sys.argv[1:])
