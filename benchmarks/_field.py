"""Real recordings as cases of a baseline and unseen runs, and the monitor's scores on them.

The folder that TEFD_DATA names holds field/ and skab/; docs/accuracy.md says where they are from.
A row's truth is 1 if it is faulty, 0 if it is normal, and -1 if it is not scored.
"""

from collections import defaultdict
from itertools import groupby

import numpy as np
import pandas as pd

import tefd_bayes as tb
from tefd_bayes._shared.rows import stretches

GRACE = 10  # rows by which an alarm may miss an incident
PRONTO_NORMAL = [(1559, 3540), (4544, 7314), (9594, 11700)]


def recording(path):
    table = pd.read_parquet(path)
    labels = table.pop("label")
    return table.astype(float), np.where(labels.isna(), -1, labels.astype(str) != "normal")


def cases(data):
    """Yield each case's set, baseline, runs, and the true sensors by an incident's first row."""
    field = data / "field"
    runs = [recording(path) for path in sorted((field / "cranfield").glob("*.parquet"))]
    before = [table[: truth.argmax()] for table, truth in runs]
    for number, (table, truth) in enumerate(runs):
        is_recovery = (np.maximum.accumulate(truth) == 1) & (truth == 0)
        others = before[:number] + before[number + 1 :]
        yield "cranfield", others, [(table, np.where(is_recovery, -1, truth))], {}

    table, truth = recording(field / "pronto" / "day4.parquet")
    for tested in PRONTO_NORMAL:
        others, scored = [slice(*b) for b in PRONTO_NORMAL if b != tested], truth.copy()
        scored[np.r_[tuple(others)]] = -1
        yield "pronto", [table[rows] for rows in others], [(table, scored)], {}

    for path in sorted((field / "wells").glob("*.parquet")):
        table, truth = recording(path)
        split = int(0.6 * np.count_nonzero(truth == 0))
        yield "wells", [table[:split]], [(table[split:], truth[split:])], {}

    paths = sorted((field / "healthy-wells").glob("*.parquet"))
    for _, own in groupby(paths, lambda path: path.name.split("_")[1]):
        tables, truths = zip(*map(recording, own), strict=True)
        tags = sorted(tag for tag in tables[0] if all(tag in table for table in tables))
        tables = [table[tags] for table in tables]
        yield "healthy-wells", tables[:4], list(zip(tables, truths, strict=True))[4:], {}

    for name in ("smd", "asd"):
        for server, log in pd.read_csv(field / name / "incidents.csv").groupby("entity"):
            train, test = (
                recording(field / name / f"{server}_{part}.parquet") for part in ("train", "test")
            )
            yield (
                name,
                [train[0]],
                [test],
                dict(zip(log["start"], log["sensors"].str.split(), strict=True)),
            )

    for path in sorted((data / "skab").glob("*.csv")):
        table = pd.read_csv(path, sep=";").drop(columns=["datetime", "changepoint"])
        truth = table.pop("anomaly").to_numpy(int)
        yield "skab", [table[:400]], [(table[400:], truth[400:])], {}


def score_case(baseline, runs, culprits):
    monitor, found = tb.FaultMonitor().fit(baseline), defaultdict(list)
    for table, truth in runs:
        diagnosis = monitor.diagnose(table)
        flags, unexplained = (
            diagnosis.faults != "normal",
            {event.number for event in diagnosis.events if truth[event.alarm] == 0},
        )
        found["normal flagged"] += flags[truth == 0].tolist()
        found["faulty flagged"] += flags[truth == 1].tolist()
        for start, stop in stretches(truth == 1):
            own = [e for e in diagnosis.events if start - GRACE <= e.alarm < stop + GRACE]
            unexplained -= {event.number for event in own}
            found["own event"].append(bool(own))
            true = [tags for row, tags in culprits.items() if start - GRACE <= row < stop]
            if own and true:
                found["sensors"].append(np.isin(true[0], own[0].sensors[: len(true[0])]).mean())
        found["false"] += unexplained
    false = 1e4 * len(found.pop("false")) / len(found["normal flagged"])
    return {name: np.mean(values) for name, values in found.items() if values} | {
        "false events": false
    }


def scores(data, sets=None):
    """Return the mean over each set's cases, and last the mean over the sets."""
    rows = [
        {"set": name} | score_case(*case) for name, *case in cases(data) if not sets or name in sets
    ]
    table = pd.DataFrame(rows).groupby("set", sort=False).mean()
    table.loc["mean"] = table.mean()
    return table
