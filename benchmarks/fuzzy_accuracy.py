"""Prequential accuracy of the evolving fuzzy classifier, beside River's Hoeffding tree.

    pip install river
    python benchmarks/fuzzy_accuracy.py

Each row is predicted, then learned. Both learners have default settings and unscaled input. The
streams come with River: three real ones in full, and 10,000 rows of each generator.
"""

import sys
from importlib.util import find_spec

import numpy as np

from tefd_bayes import EvolvingFuzzyClassifier

N_ROWS = 10_000


def streams():
    from river import datasets
    from river.datasets import synth

    generators = {
        "Waveform": synth.Waveform(seed=0),
        "RandomRBF": synth.RandomRBF(0, 0, n_classes=4),
        "RandomRBFDrift": synth.RandomRBFDrift(0, 0, n_classes=4, change_speed=1e-4),
        "Hyperplane (drifting)": synth.Hyperplane(seed=0, mag_change=0.001),
        "SEA": synth.SEA(noise=0.1, seed=0),
        "Sine": synth.Sine(2, seed=0),
        "LED": synth.LED(seed=0, noise_percentage=0.1),
        "Agrawal": synth.Agrawal(2, seed=0),
    }
    real = {name: getattr(datasets, name)() for name in ("Bananas", "ImageSegments", "Phishing")}
    return real | {name: stream.take(N_ROWS) for name, stream in generators.items()}


def prequential_accuracy(model, stream):
    right = 0
    for row, label in stream:
        right += model.predict_one(row) == label
        model.learn_one(row, label)
    return right / len(stream)


def main():
    if not find_spec("river"):
        print("Skipped: River is not installed.")
        sys.exit()
    from river.tree import HoeffdingTreeClassifier

    print("| stream | features | classes | fuzzy | rules | Hoeffding tree |\n|---|" + "--:|" * 5)
    scores = []
    for name, source in streams().items():
        stream, fuzzy = list(source), EvolvingFuzzyClassifier()
        ours, theirs = (prequential_accuracy(m, stream) for m in (fuzzy, HoeffdingTreeClassifier()))
        scores.append((ours, theirs))
        shape = f"{fuzzy.n_features_in_} | {len(fuzzy.classes_)}"
        print(f"| {name} | {shape} | {ours:.3f} | {fuzzy.n_rules_} | {theirs:.3f} |")
    ours, theirs = np.mean(scores, axis=0)
    print(f"| mean | | | {ours:.3f} | | {theirs:.3f} |")


if __name__ == "__main__":
    main()
