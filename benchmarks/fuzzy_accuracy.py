"""Accuracy of the evolving fuzzy classifier on streams, and on Tennessee Eastman.

    pip install river
    TEFD_DATA=folder python benchmarks/fuzzy_accuracy.py

Streams: each row is predicted, then learned, beside River's Hoeffding tree. Both have default
settings and unscaled input. The streams come with River: three data sets in full, and 10,000 rows
of each generator.

Tennessee Eastman: the 52 raw sensors of the normal files and the paper's ten faults, learned one
file after another; then the faulty rows of the test files. The folder holds tep-braatz/.
"""

import os
from importlib.util import find_spec

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tefd_bayes import EvolvingFuzzyClassifier
from tefd_bayes.datasets import ON_OFF_FAULTS, fault_label, load_tep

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


def compare_on_streams():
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


def compare_on_plant():
    data, faults = load_tep(), [fault_label(number) for number in ON_OFF_FAULTS]
    train, test = data.train.only("normal", *faults), data.test.only(*faults)
    batch_models = {
        "LDA, Ledoit-Wolf": LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto"),
        "QDA, reg_param=0.01": QuadraticDiscriminantAnalysis(reg_param=0.01),
        "QDA, reg_param=0.1": QuadraticDiscriminantAnalysis(reg_param=0.1),
    }
    models = {"fuzzy, one pass": EvolvingFuzzyClassifier()}
    models |= {name: make_pipeline(StandardScaler(), model) for name, model in batch_models.items()}
    print("\n| classifier | mean recall | pre-fault rows flagged |\n|---|--:|--:|")
    for name, model in models.items():
        model.fit(np.vstack(train.tables), np.concatenate(train.labels))
        answers = [(run, model.predict(run.table.to_numpy())) for run in test]
        recall = np.mean([np.mean(said[run.onset :] == run.fault) for run, said in answers])
        flagged = np.mean([np.mean(said[: run.onset] != "normal") for run, said in answers])
        print(f"| {name} | {recall:.3f} | {flagged:.1%} |")


if __name__ == "__main__":
    if find_spec("river"):
        compare_on_streams()
    else:
        print("Skipped the streams: River is not installed.")
    if "TEFD_DATA" in os.environ:
        compare_on_plant()
    else:
        print("\nSkipped Tennessee Eastman: TEFD_DATA is not set.")
