"""Every public function and command, on a small input and on one ten times as large.

    python benchmarks/interfaces_speed.py [WORD]

Each is timed in a process of its own, after a run that fills the cache of compiled code. "first"
is a function's first call, with its imports; "again" is its second. WORD picks the cases whose name
holds it. The input is a made-up plant of 50 sensors that nothing was tuned to.
"""

import os
import sys
import tempfile

from _harness import TEFD, print_table, python, run, write_plant

SIZES = (20_000, 200_000)
QUIET_ROWS = 5000

PREPARE = """
import time, numpy as np, pandas as pd, tefd_bayes as tb
table = pd.read_csv("{rows}.csv", index_col=0, parse_dates=True)
labels, n = table.pop("label").to_numpy(), {rows}
y = table["tag0"].to_numpy()
{setup}
for _ in range(2):
    started = time.perf_counter()
    {call}
    print("seconds", time.perf_counter() - started)
"""
LOAD = "monitor = tb.load('tree')"
RUNS = """
runs, names = table.to_numpy()[: n // 10].reshape(-1, 100, 50).copy(), np.arange(n // 1000) % 4
runs[np.arange(len(runs)), 50:, names] += 10
"""
FUNCTIONS = {
    "read_table": ("", "tb.read_table(f'{n}.csv')"),
    "fit_changepoint, n/100 samples": ("", "tb.fit_changepoint(y[: n // 100])"),
    "fit_changepoint, metropolis, n/1000": (
        "step = y[: n // 1000] + 20 * (np.arange(n // 1000) > n // 2000)",
        "tb.fit_changepoint(step, 'metropolis', random_state=0)",
    ),
    "fit_changepoint, fuzzy, n/100": ("", "tb.fit_changepoint(y[: n // 100], model='fuzzy')"),
    "fit_changepoint, a table of n/100": ("", "tb.fit_changepoint(table[: n // 100])"),
    "OnlineChangepoint.update": ("", "[*map(tb.OnlineChangepoint().update, y)]"),
    "segment, n_changes_pmf": ("", "tb.segment(y).n_changes_pmf"),
    "switchpoint_model, n/100": ("", "tb.switchpoint_model(np.linspace(0.1, 0.9, n // 100))"),
    "scan_changepoints": ("", "tb.scan_changepoints(table)"),
    "segment, one sensor": ("", "tb.segment(y)"),
    "WaveletFeatures": ("", "tb.WaveletFeatures().fit_transform(table)"),
    "GPTreeClassifier.fit": ("", "tb.GPTreeClassifier(random_state=0).fit(table, labels)"),
    "EvolvingFuzzyClassifier.fit": ("", "tb.EvolvingFuzzyClassifier().fit(table, labels)"),
    "FaultMonitor.fit": ("", "tb.FaultMonitor().fit(table, labels)"),
    "FaultMonitor.predict": (LOAD, "monitor.predict(table)"),
    "FaultMonitor.events": (LOAD, "monitor.events(table)"),
    "FaultMonitor.update, n/10 rows": (LOAD, "[*map(monitor.update, table.values[: n // 10])]"),
    "FaultMonitor.learn": ("monitor = tb.load('fuzzy')", "monitor.learn(table, 'E')"),
    "FaultMonitor.expected": (LOAD, "monitor.expected(table)"),
    "FaultMonitor.accept, n/10 rows": (LOAD, "monitor.accept(table[: n // 10] + 3)"),
    "find_normal": ("", "tb.find_normal(table)"),
    "fleet.diagnose_fleet, 4 assets": (
        "assets = {str(k): table[k * n // 4 : (k + 1) * n // 4] for k in range(4)}",
        "tb.fleet.diagnose_fleet(assets)",
    ),
    "ChangepointFeatures, n/1000 runs": (RUNS, "tb.ChangepointFeatures().fit_transform(runs)"),
    "pipelines.changepoint_tree, n/1000 runs": (
        RUNS,
        "tb.pipelines.changepoint_tree(random_state=0).fit(runs, names)",
    ),
    "pipelines.wavelet_fuzzy, n/10 rows": (
        "rows = slice(7000, 7000 + n // 10)",
        "tb.pipelines.wavelet_fuzzy(random_state=0).fit([table[rows]], [labels[rows]])",
    ),
    "load and save": ("", "tb.load('tree').save('copy')"),
    "report.build_report": (LOAD, "tb.report.build_report(table, monitor).save('r.html')"),
}
COMMANDS = {
    "tefd check": "check {rows}.csv",
    "tefd changes": "changes {rows}.csv",
    "tefd fit": "fit {rows}.csv -o new",
    "tefd diagnose --model": "diagnose {rows}.csv --model tree",
    "tefd diagnose --normal --report": "diagnose {rows}.csv --normal 0..4999 --report r.html",
    "tefd diagnose": "diagnose {rows}.csv",
    "tefd accept": "accept {rows}.csv --model tree --period 7800..7999 -o new",
    "tefd fleet": "fleet {rows}.csv 20000-copy.csv",
    "tefd explain": "explain tree {rows}.csv",
    "tefd learn": "learn {rows}.csv --model fuzzy --name E --period 7700..8100 -o new",
    "tefd watch --once": "watch {rows}.csv --model tree --once --state state",
    "tefd evaluate": "evaluate {rows}.csv --train-on 0..{half}",
}


def time_function(setup, call, rows):
    _, memory, output = run(python(PREPARE.format(rows=rows, setup=setup, call=call)))
    first, again = (float(line[8:]) for line in output.splitlines() if line.startswith("seconds"))
    return [f"{first:.3f}", f"{again:.3f}", f"{memory:,.0f}"]


def time_command(words, rows):
    with tempfile.TemporaryDirectory() as scratch:
        words = words.format(rows=rows, half=rows // 2).replace(" state", f" {scratch}/state")
        seconds, memory, _ = run([*TEFD, *words.split()])
    return [f"{seconds:.2f}", f"{memory:,.0f}"]


def main(word=""):
    for rows in SIZES:
        write_plant(f"{rows}.csv", rows, QUIET_ROWS, labelled=True)
    write_plant("20000-copy.csv", SIZES[0], QUIET_ROWS, labelled=True)
    for classifier in ("tree", "fuzzy"):
        run([*TEFD, "fit", f"{SIZES[0]}.csv", "--classifier", classifier, "-o", classifier])
    small, large = SIZES

    def measured(cases, measure):
        for name, case in cases.items():
            if word in name:
                measure(case, small)
                yield [f"`{name}`", *measure(case, small), *measure(case, large)]

    print(f"Seconds and peak MB at n = {small:,} rows, then at n = {large:,}.\n")
    rows = measured(FUNCTIONS, lambda case, rows: time_function(*case, rows))
    print_table(["function", *["first", "again", "MB"] * 2], rows)
    print_table(["command", *["seconds", "MB"] * 2], measured(COMMANDS, time_command))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main(*sys.argv[1:])
