"""Memory and finiteness of the evolving fuzzy classifier over ten million drifting rows.

    python benchmarks/fuzzy_endurance.py [--paper]

Four classes in 7 inputs wander all the time. Every 500,000 rows they jump, and the noise changes
size; one row in 10,000 is a wild outlier, and one sensor is frozen half of the time. Accuracy is
on the first 100 rows of each chunk of 10,000, before they are learned. Needs a Unix.
"""

import resource
import sys

import numpy as np

from tefd_bayes import EvolvingFuzzyClassifier

N_ROWS, CHUNK, REPORT_EVERY, JUMP_EVERY = 10_000_000, 10_000, 1_000_000, 500_000


def chunks():
    rng = np.random.default_rng(0)
    for start in range(0, N_ROWS, CHUNK):
        if start % JUMP_EVERY == 0:
            centres, noise = rng.normal(0, 2, (4, 7)), rng.uniform(0.3, 1.5)
        labels, velocity = rng.integers(4, size=CHUNK), rng.normal(0, 0.2, (4, 7))
        drift = np.linspace(0, 1, CHUNK)[:, None] * velocity[labels]
        rows = centres[labels] + drift + rng.normal(0, noise, (CHUNK, 7))
        centres = centres + velocity
        rows[rng.integers(CHUNK)] *= 1e9
        if start // JUMP_EVERY % 2:
            rows[:, 0] = 1.0
        yield start + CHUNK, rows, labels


def is_finite(model, rows):
    arrays = list(model.assess(rows))
    for array in model.to_state()["rule_base"].values():
        if "max_age" not in (array.dtype.names or ()):  # "no limit" is inf
            arrays += [array[name] for name in array.dtype.names] if array.dtype.names else [array]
    return all(np.isfinite(array).all() for array in arrays)


def main():
    model = EvolvingFuzzyClassifier.paper() if "--paper" in sys.argv else EvolvingFuzzyClassifier()
    print("| rows | rules | peak memory (MB) | all finite | accuracy |\n|--:|--:|--:|---|--:|")
    scores, finite = [], True
    for seen, rows, labels in chunks():
        if seen > CHUNK:
            scores.append(model.score(rows[:100], labels[:100]))
        finite &= is_finite(model.partial_fit(rows, labels), rows[:100])
        if seen % REPORT_EVERY == 0:
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
            megabytes = peak / (1e6 if sys.platform == "darwin" else 1e3)
            verdict = "yes" if finite else "NO"
            print(
                f"| {seen:,} | {model.n_rules_} | {megabytes:.1f} | {verdict} "
                f"| {np.mean(scores):.3f} |"
            )
            scores = []
    sys.exit(not finite)


if __name__ == "__main__":
    main()
