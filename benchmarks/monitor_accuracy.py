"""The default monitor's accuracy on real plants, everyday situations and Tennessee Eastman.

    TEFD_DATA=folder python benchmarks/monitor_accuracy.py [SECTION ...]

The folder holds field/, tep-braatz/, tep-runs/, petrobras/ and skab/. Section on-off also needs the
extra "simulate". A section whose data is absent is reported as skipped. Every monitor has default
settings and sees no test row before it is scored. Where an alarm must be named, "unknown" is wrong.
"""

import os
import time
import warnings
from functools import cache
from itertools import product
from pathlib import Path

import _field
import _situations
import click
import numpy as np
import pandas as pd
from scipy.signal import lfilter

import tefd_bayes as tb
from tefd_bayes.datasets import ON_OFF_FAULTS, Run, Runs, fault_label
from tefd_bayes.evaluation import as_markdown, score, score_on_off

TEN_FAULTS = [fault_label(number) for number in ON_OFF_FAULTS]
ABRUPT_FAULTS = [fault_label(number) for number in (1, 4, 5, 6, 7, 14)]
SECTIONS = {}
seed = 0
results = {}


def section(function):
    SECTIONS[function.__name__.replace("_", "-")] = function
    return function


def record(figure, measured, low=None, high=None):
    """Keep a headline figure, with the target that it should meet if it has one."""
    target, met = "", ""
    if low is not None or high is not None:
        target = f"≥ {low:g}" if high is None else f"≤ {high:g}"
        met = "yes" if (measured >= low if high is None else measured <= high) else "NO"
    results[figure] = {"measured": f"{measured:.4g}", "target": target, "met": met}


def show(table):
    print(as_markdown(table), end="\n\n", flush=True)


def data_path(name):
    path = Path(os.environ.get("TEFD_DATA", "data"), name)
    if not path.exists():
        raise FileNotFoundError(f"{path} is absent; set TEFD_DATA")
    return path


@cache
def braatz():
    return tb.datasets.load_tep(data_path("tep-braatz"))


@cache
def rieth(name):
    return tb.datasets.load_rieth(data_path(f"tep-runs/{name}.parquet"))


def fit(runs, **settings):
    return tb.FaultMonitor(random_state=seed, n_jobs=-1, **settings).fit(runs.tables, runs.labels)


@cache
def detector():
    return tb.FaultMonitor(random_state=seed).fit(braatz().train.only("normal").tables)


def scores_of(monitor, runs):
    verdicts = [monitor.diagnose(table) for table in runs.tables]
    return score(runs, verdicts, sample_period=braatz().sample_period)


def record_false_alarms(name, monitor, high, runs=None):
    overall = scores_of(monitor, runs or rieth("normal")).overall
    record(f"{name}: rows of long normal runs flagged", overall["false_alarm_rate"], high=high)
    record(f"{name}: false events a week in them", overall["false_events_per_week"])


@section
def field():
    """Seven sets of real recordings, each fitted on a baseline and run on later rows."""
    table = _field.scores(data_path("field").parent)
    show(table)
    mean = table.loc["mean"]
    record("field: normal rows flagged", mean["normal flagged"], high=0.08)
    record("field: faulty rows flagged", mean["faulty flagged"], low=0.58)
    record("field: incidents with their own event", mean["own event"], low=0.8)
    record("field: false events in 10,000 rows", mean["false events"], high=5)
    record("field: R-precision of the sensors", mean["sensors"], low=0.6)


@section
def situations():
    """Fifteen everyday situations on a simulated compressor; means over five seeds."""
    runs = [
        pd.DataFrame({name: _situations.score(one) for name, one in found.items()}).T.astype(float)
        for found in map(_situations.situations, range(seed, seed + 5))
    ]
    show(table := sum(runs) / len(runs))
    holds = table.eval("`healthy flagged` <= 0.03 & `faulty flagged` >= 0.9 & `right sensor` > 0.5")
    record("situations that hold", holds.sum(), low=len(table))


@section
def no_baseline():
    """Each situation and recording as one table, with the baseline that `find_normal` finds."""
    histories = [
        ("situations", one.table, np.select([one.faulty, one.unscored], [1, -1], 0))
        for one in _situations.situations(seed).values()
    ]
    for name, baseline, runs, _ in _field.cases(data_path("field").parent):
        earlier = [] if name in ("cranfield", "pronto") else baseline  # or they are other runs'
        table = pd.concat([*earlier, *(table for table, _ in runs)], ignore_index=True)
        truth = np.concatenate([np.zeros(sum(map(len, earlier))), *(truth for _, truth in runs)])
        histories.append((name, table, truth))
    rows = []
    warnings.filterwarnings("ignore", "No part of this history")
    for name, table, truth in histories:
        labels = np.where(tb.find_normal(table), "normal", None)
        flags = pd.Series(tb.FaultMonitor().fit(table, labels).predict(table) != "normal")
        rows.append((name, flags[truth == 0].mean(), flags[truth == 1].mean()))
    table = pd.DataFrame(rows, columns=["set", "normal flagged", "faulty flagged"])
    show(table := table.groupby("set", sort=False).mean())
    record("no baseline: healthy rows of situations flagged", table.iloc[0, 0], high=0.04)
    record("no baseline: faulty rows of situations flagged", table.iloc[0, 1], low=0.85)


@section
def onsets():
    """Steps and ramps of 8σ in one of five correlated sensors; sudden faults of test.parquet."""
    rng, covered = np.random.default_rng(seed), {}
    for memory, length in product((0.5, 0.9), (1, 30, 100, 400)):
        hits = []
        for _ in range(10):
            noise = lfilter([1], [1, -memory], rng.normal(size=(12_000, 5)), axis=0)
            rows = (noise + noise.mean(axis=1, keepdims=True)).reshape(12, 1000, 5)
            monitor = tb.FaultMonitor().fit(np.vstack(rows[:2]))
            rows[2:, :, 0] += (
                8 * rows[..., 0].std() * np.clip((np.arange(1000) - 399) / length, 0, 1)
            )
            found = [monitor.events(run).query("end >= 400")[:1] for run in rows[2:]]
            hits += [one.eval("onset_low <= 400 <= onset_high").any() for one in found]
        covered[memory, length] = np.mean(hits)
    show(table := pd.Series(covered).unstack())
    record("onsets: steps in their 90% interval", table[1].mean(), low=0.85)
    record("onsets: ramps in their 90% interval", table.drop(columns=1).mean(axis=None), low=0.8)
    runs = rieth("test").only(*ABRUPT_FAULTS)
    errors = [np.abs(detector().events(table)["onset"] - 160).min() for table in runs.tables]
    record("onsets: worst error for sudden faults of test.parquet (rows)", max(errors), high=3)


@section
def trending_tags():
    """The detection protocol, with five unrelated tags that rise steadily through all the runs."""
    rng = np.random.default_rng(seed)

    def with_trends(table, first):
        rows = first + np.arange(len(table))
        return table.assign(**{f"trend {k}": rng.normal(rows / 100, 0.1) for k in range(5)})

    normal = braatz().train.only("normal").tables
    monitor = tb.FaultMonitor().fit([with_trends(normal[0], 0), with_trends(normal[1], 500)])
    test = Runs(Run(run.name, with_trends(run.table, 1460), run.labels) for run in braatz().test)
    alone, among = scores_of(detector(), braatz().test), scores_of(monitor, test)
    loss = alone.overall["detection_rate"] - among.overall["detection_rate"]
    record("trending tags: loss of detection", loss, high=0.02)


@section
def cranfield():
    """Each run of the flow rig is named by a monitor fitted on the other fifteen."""
    paths = sorted(data_path("field/cranfield").glob("*.parquet"))
    tables, labels, rows = [pd.read_parquet(path) for path in paths], [], []
    named = []
    for table in tables:
        names = table.pop("label").to_numpy(object, copy=True, na_value=None)
        names[(np.maximum.accumulate(names != "normal")) & (names == "normal")] = None
        labels.append(names)
    for run, (table, names) in enumerate(zip(tables, labels, strict=True)):
        others = tables[:run] + tables[run + 1 :], labels[:run] + labels[run + 1 :]
        found = tb.FaultMonitor(random_state=seed, n_jobs=-1).fit(*others).diagnose(table)
        said, faulty = found.faults, pd.notna(names) & (names != "normal")
        named += [
            (e.confidence, e.fault == names[e.alarm]) for e in found.events if faulty[e.alarm]
        ]
        rows.append(
            (names[faulty][0], (said != "normal")[faulty].mean(), (said == names)[faulty].mean())
        )
    table = pd.DataFrame(rows, columns=["fault", "detected", "recall"]).groupby("fault").mean()
    show(table)
    show_reliability(named)
    record("Cranfield: mean recall", table["recall"].mean(), low=0.7)


@section
def confidence():
    """How often a name is right, by its confidence, for events cut short at several ages."""
    monitor, rows = fit(braatz().train), []
    for run, stop in product(braatz().test, (170, 180, 200, 250, 400, 960)):
        events = monitor.diagnose(run.table[:stop]).events
        rows += [(e.confidence, e.fault == run.fault) for e in events]
    show_reliability(rows)


def show_reliability(rows):
    table = pd.DataFrame(rows, columns=["confidence", "right"])
    bins = table.groupby(pd.cut(table["confidence"], [0, 0.5, 0.7, 0.9, 1]), observed=True)
    show(bins.mean().assign(events=bins.size()))


@section
def detection():
    """Fitted on d00 and d00_te alone; tested on the 21 Braatz test runs and normal.parquet."""
    scores = scores_of(detector(), braatz().test)
    show(scores.per_fault[["detection_rate", "delay", "onset_error"]])
    record("detection: faulty rows flagged", scores.overall["detection_rate"], low=0.96)
    record("detection: rows before the faults flagged", scores.overall["false_alarm_rate"])
    record_false_alarms("detection", detector(), high=0.02)
    record_onsets("detection", scores)


def record_onsets(name, scores):
    worst = scores.per_fault.loc[ABRUPT_FAULTS, "onset_error"].max(skipna=False)
    record(f"{name}: worst onset error, faults 1, 4, 5, 6, 7, 14 (rows)", worst, high=3)


def diagnose_with_tree(name, train, low):
    test, fresh = braatz().test, rieth("test")
    started = time.perf_counter()
    monitor = fit(train)
    record(f"{name}: seconds to fit", time.perf_counter() - started, high=120)
    scores, on_fresh = scores_of(monitor, test), scores_of(monitor, fresh)
    table = scores.per_fault[["detection_rate", "delay", "onset_error", "recall", "precision"]]
    show(table.assign(**{"recall, test.parquet": on_fresh.per_fault["recall"]}))
    record(f"{name}: mean recall, Braatz test runs", scores.overall["mean_recall"], low=low)
    record(f"{name}: mean recall, test.parquet", on_fresh.overall["mean_recall"])
    record(f"{name}: leaves", monitor.classifier_.n_leaves_, high=64)
    record(f"{name}: rows before the faults flagged", scores.overall["false_alarm_rate"], high=0.02)
    record_false_alarms(name, monitor, high=0.02)
    record_onsets(name, scores)


@section
def tree_braatz():
    """Fitted on d00, d00_te and d01 to d21; every test row from the onset counts."""
    diagnose_with_tree("tree, Braatz", braatz().train, low=0.93)


@section
def tree_runs():
    """Fitted on train.parquet alone, ten runs a class; every test row from the onset counts."""
    diagnose_with_tree("tree, ten runs", rieth("train"), low=0.94)


@section
def fuzzy():
    """Fitted on d00, d00_te and the ten faults' training files; tested on their test files."""
    monitor = fit(braatz().train.only("normal", *TEN_FAULTS), classifier="fuzzy")
    scores = scores_of(monitor, braatz().test.only(*TEN_FAULTS))
    rules = pd.Series([rule.label for rule in monitor.classifier_.rules()]).value_counts()
    show(scores.per_fault[["detection_rate", "recall", "precision"]])
    record("fuzzy: mean recall", scores.overall["mean_recall"], low=0.93)
    record("fuzzy: most rules for a fault", rules.max(), high=40)
    record("fuzzy: rows before the faults flagged", scores.overall["false_alarm_rate"], high=0.02)
    record_false_alarms("fuzzy", monitor, high=0.02)


@section
def new_fault():
    """The fuzzy monitor without each of the ten faults, before and after it learns that fault."""
    train, test, rows = braatz().train, braatz().test.only(*TEN_FAULTS), {}
    for fault in TEN_FAULTS:
        others = [name for name in TEN_FAULTS if name != fault]
        monitor = fit(train.only("normal", *others), classifier="fuzzy")
        before = scores_of(monitor, test)
        monitor.learn(train.only(fault)[0].table, fault)
        recall = scores_of(monitor, test).per_fault["recall"]
        alarmed = before.confusion.loc[fault].drop("normal")
        rows[fault] = {
            "unknown": alarmed["unknown"] / max(alarmed.sum(), 1),
            "recall once learned": recall[fault],
            "others' loss": (before.per_fault["recall"] - recall)[others].mean(),
        }
    table = pd.DataFrame(rows).T
    show(table)
    record("new fault: alarmed rows called unknown, mean", table["unknown"].mean(), low=0.88)
    record("new fault: alarmed rows called unknown, worst", table["unknown"].min(), low=0.5)
    record("new fault: mean recall once learned", table["recall once learned"].mean(), low=0.85)
    record("new fault: other nine's loss of recall, mean", table["others' loss"].mean(), high=0.02)
    record("new fault: other nine's loss of recall, worst", table["others' loss"].max())


@section
def on_off():
    """The wavelet paper's runs; one that trips the plant is scored up to the trip."""
    try:
        data = tb.datasets.load_on_off(progress=True)
    except tb.InputError as error:
        raise FileNotFoundError(error) from error
    monitor = fit(data.train)
    runs = data.test.only(*TEN_FAULTS)
    said = [monitor.predict(table) for table in runs.tables]
    flags = [np.asarray(names) != "normal" for names in said]
    table = score_on_off(runs, flags) / 100
    named = score(runs, said).per_fault["recall"]
    named["mean"] = named.mean()
    show(table.assign(**{"rightly named": named}))
    record("on-off: harmonic mean", table.loc["mean", "harmonic mean"], low=0.87)
    record("on-off: sensitivity", table.loc["mean", "sensitivity"])
    record("on-off: specificity", table.loc["mean", "specificity"])
    healthy = monitor.predict(data.test.only("normal")[0].table)
    record("on-off: rows of the normal run flagged", np.mean(np.asarray(healthy) != "normal"))


@section
def petrobras():
    """Fitted from 2017-12-24 12:00 to 2018-01-01 00:00; the upset is on 2 January at 06:00."""
    table = tb.read_table(data_path("petrobras/real_process_data.csv"))
    start, end, upset = pd.to_datetime(["2017-12-24 12:00", "2018-01-01 00:00", "2018-01-02 06:00"])
    monitor = tb.FaultMonitor(random_state=seed).fit(table.loc[start:end])
    later = table[table.index > end]
    flags = np.asarray(monitor.predict(later)) != "normal"
    first = later.index[flags & (later.index >= upset)].min()
    record("Petrobras: rows before the upset flagged", flags[later.index < upset].mean(), high=0.02)
    record("Petrobras: minutes to the alarm", (first - upset) / pd.Timedelta(minutes=1), high=15)


@section
def skab():
    """Fitted on each file's first 400 rows, scored on the rest; counts are pooled."""
    runs, verdicts = Runs(), []
    for path in sorted(data_path("skab").rglob("*.csv")):
        table = pd.read_csv(path, sep=";", index_col="datetime", parse_dates=True)
        labels = np.where(table["anomaly"] > 0, "anomaly", "normal")
        table = table.drop(columns=["anomaly", "changepoint"])
        runs.append(Run(path.stem, table[400:], labels[400:]))
        verdicts.append(tb.FaultMonitor(random_state=seed).fit(table[:400]).predict(table[400:]))
    each = {
        run.name: score([run], [said]).overall for run, said in zip(runs, verdicts, strict=True)
    }
    show(pd.DataFrame(each).T[["detection_rate", "false_alarm_rate", "delay", "f1"]])
    pooled = score(runs, verdicts).overall
    always = score(runs, [np.full(len(table), "unknown") for table in runs.tables]).overall
    record("SKAB: F1", pooled["f1"], low=0.80)
    record("SKAB: normal rows flagged", pooled["false_alarm_rate"], high=0.12)
    record("SKAB: F1 of always alarming", always["f1"])


@section
def missing():
    """The detection protocol with 5% of cells blanked at random: in testing, then throughout."""
    rng = np.random.default_rng(seed)

    def blanked(runs):
        holes = [rng.random(table.shape) < 0.05 for table in runs.tables]
        return Runs(
            Run(r.name, r.table.mask(h), r.labels) for r, h in zip(runs, holes, strict=True)
        )

    whole = scores_of(detector(), braatz().test)
    table = pd.DataFrame({"nothing missing": whole.per_fault["detection_rate"]})
    test, normal = blanked(braatz().test), blanked(rieth("normal"))
    monitors = {"in testing": detector(), "throughout": fit(blanked(braatz().train.only("normal")))}
    for where, monitor in monitors.items():
        scores = scores_of(monitor, test)
        table[f"missing {where}"] = scores.per_fault["detection_rate"]
        loss = whole.overall["detection_rate"] - scores.overall["detection_rate"]
        record(f"missing {where}: loss of detection", loss, high=0.03)
        before = scores.overall["false_alarm_rate"]
        record(f"missing {where}: rows before the faults flagged", before, high=0.03)
        record_false_alarms(f"missing {where}", monitor, high=0.03, runs=normal)
    show(table)


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(SECTIONS)))
@click.option("--seed", "chosen_seed", default=0, help="Of the monitors and the missing cells.")
def main(names, chosen_seed):
    global seed
    seed = chosen_seed
    for name in names or SECTIONS:
        print(f"## {name}\n\n{SECTIONS[name].__doc__}\n", flush=True)
        try:
            SECTIONS[name]()
        except FileNotFoundError as error:
            print(f"Skipped: {error}.\n")
    print("## Summary\n")
    show(pd.DataFrame(results).T)


if __name__ == "__main__":
    main()
