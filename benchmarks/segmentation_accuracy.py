"""Accuracy of `segment`: annotated series, false changes, single changes, and a million points.

The annotated series are the JSON files of the Turing Change Point Dataset, in $TEFD_DATA/tcpd.
Peer: skchange's FPOP (pip install skchange).
"""

import argparse
import json
import os
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from tefd_bayes.changepoint import segment
from tefd_bayes.datasets.synthetic import make_changes, make_noise, make_steps
from tefd_bayes.evaluation.segmentation import covering, onset_f1

SEED = 1000


def with_spike(rng):
    values = rng.normal(size=200)
    values[rng.integers(200)] += 1000
    return values


NO_CHANGE = {
    "AR(0.8), 1,000": lambda rng: make_noise(1000, correlation=0.8, random_state=rng),
    "white, 1,000": lambda rng: rng.normal(size=1000),
    "white, 30": lambda rng: rng.normal(size=30),
    "AR(0.5), 200": lambda rng: make_noise(200, correlation=0.5, random_state=rng),
    "AR(0.9), 200": lambda rng: make_noise(200, correlation=0.9, random_state=rng),
    "Student-t(3), 200": lambda rng: rng.standard_t(3, 200),
    "values held for 5, 200": lambda rng: make_noise(200, hold=5, random_state=rng),
    "one 1000σ spike, 200": with_spike,
    "a straight trend, 200": lambda rng: rng.normal(size=200) + 0.1 * np.arange(200),
    "AR(0.97) under as much white, 1,000": lambda rng: (
        make_noise(1000, correlation=0.97, random_state=rng) + rng.normal(size=1000)
    ),
    "10 white sensors, 200": lambda rng: rng.normal(size=(200, 10)),
    "four cycles of 3σ, 400": lambda rng: rng.normal(3 * np.sin(np.arange(400) * np.pi / 50)),
    "lognormal, 200": lambda rng: rng.lognormal(size=200),
    "Poisson counts, 200": lambda rng: rng.poisson(3, 200),
    "Cauchy, 200": lambda rng: rng.standard_cauchy(200),
    "random walk, 300": lambda rng: rng.normal(size=300).cumsum(),
}
ONE_CHANGE = {
    "1σ step": ("level", {"steps": 1}),
    "2σ step": ("level", {"steps": 2}),
    "4σ step": ("level", {"steps": 4}),
    "2σ step in AR(0.5)": ("level", {"steps": 2, "correlation": 0.5}),
    "3σ step in AR(0.8)": ("level", {"steps": 3, "correlation": 0.8}),
    "σ to 3σ": ("spread", {"spreads": [1, 3]}),
    "ramp of 0.05σ a sample": ("slope", {"slopes": [0, 0.05]}),
}


def print_table(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(f"{c:.3f}" if isinstance(c, float) else c for c in row) + " |")
    print()


def annotated():
    folder = Path(os.environ.get("TEFD_DATA", ""), "tcpd")
    if not folder.is_dir():
        print("Annotated series skipped: TEFD_DATA names no folder with tcpd in it.\n")
        return
    rows = []
    for name, marks in sorted(json.loads((folder / "annotations.json").read_text()).items()):
        if (path := folder / f"{name}.json").exists():
            table = np.array([s["raw"] for s in json.loads(path.read_text())["series"]], float).T
            row = [name]
            for onsets in (segment(table).onsets, []):
                row += [onset_f1(marks.values(), onsets)]
                row += [covering(marks.values(), onsets, len(table))]
            rows.append(row)
    rows.append(["mean", *np.mean([row[1:] for row in rows], axis=0)])
    print_table(["series", "F1", "covering", "F1 of no change", "covering of no change"], rows)


def false_changes(repeats):
    rows = []
    for name, draw in NO_CHANGE.items():
        rng = np.random.default_rng(SEED)
        share = np.mean([segment(draw(rng), n_jobs=1).onsets.size > 0 for _ in range(repeats)])
        rows.append([name, f"{share:.1%}"])
    print_table(["noise, samples", "series with a change"], rows)


def single_changes(repeats):
    rows = []
    for name, (kind, settings) in ONE_CHANGE.items():
        rng = np.random.default_rng(SEED)
        outcomes = []
        for onset in rng.integers(100, 200, repeats):
            found = segment(make_changes(300, [onset], random_state=rng, **settings).values).changes
            if len(found) == 1:
                credible = found[0].credible_set(0.9)
                outcomes.append((found[0].kind == kind, onset in credible, len(credible)))
        right_kind, covered, sizes = np.transpose(outcomes)
        shares = (len(outcomes) / repeats, right_kind.mean(), covered.mean())
        rows.append([name, *(f"{share:.0%}" for share in shares), f"{np.median(sizes):.0f}"])
    print_table(["change", "found alone", "right kind", "in the 90% set", "median set"], rows)


def many_steps(length):
    finders = {"segment": lambda y: segment(y).onsets}
    if find_spec("skchange"):
        from skchange.detectors import FPOP

        finders["FPOP"] = lambda y: FPOP().fit(y[:, None]).predict(y[:, None])
    else:
        print("FPOP skipped: skchange is not installed.\n")
    rows = []
    for sizes, correlation in (((0.3, 1), 0), ((1, 3), 0), ((3, 10), 0), ((2, 4), 0.8)):
        name = f"{sizes[0]}σ to {sizes[1]}σ, " + (f"AR({correlation})" if correlation else "white")
        scores = []
        for seed in range(SEED, SEED + 5):
            values, truth, _ = make_steps(
                length, length // 1000, sizes=sizes, correlation=correlation, random_state=seed
            )
            found = [find(values) for find in finders.values()]
            scores.append([onset_f1([truth], onsets) for onsets in found])
            scores[-1] += [covering([truth], onsets, length) for onsets in found]
        rows.append([name, *np.mean(scores, axis=0)])
    print_table(["steps", *(f"{s}, {name}" for s in ("F1", "covering") for name in finders)], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=500)
    parser.add_argument("--length", type=int, default=1_000_000)
    arguments = parser.parse_args()
    annotated()
    false_changes(arguments.repeats)
    single_changes(arguments.repeats)
    many_steps(arguments.length)
