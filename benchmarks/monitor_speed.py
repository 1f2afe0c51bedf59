"""The monitor beside its peers: start-up, a year of minutes, single rows, and many tags.

    python benchmarks/monitor_speed.py [start-up] [files] [rows] [wide]

Peer: River's HalfSpaceTrees (pip install river). "files" writes 2.3 GB to a temporary folder.
Commands are timed as whole processes, with compiled code already cached unless it says "cold".
"""

import os
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

from _harness import TEFD, plant, print_table, python, run, write_plant

YEAR, TWO_WEEKS = 525_600, 20_160


def start_up():
    commands = {
        "`import pandas`": python("import pandas"),
        "`import tefd_bayes`": python("import tefd_bayes"),
        "`tefd --help`": [*TEFD, "--help"],
    }
    times = {name: run(command, 5)[0] for name, command in commands.items()}
    with tempfile.TemporaryDirectory() as folder:
        options = {"cwd": folder, "env": os.environ | {"NUMBA_CACHE_DIR": folder}}
        times["`tefd demo`, cold"] = run([*TEFD, "demo"], **options)[0]
        times["`tefd demo`, again"] = run([*TEFD, "demo"], **options)[0]
    with tempfile.TemporaryDirectory() as folder:
        cold = os.environ | {
            "NUMBA_CACHE_DIR": folder,
            "PYTENSOR_FLAGS": f"base_compiledir={folder}",
        }
        call = "import tefd_bayes as tb; tb.fit_changepoint([0, 1] * 9 + [8, 9] * 9, 'metropolis')"
        times['`fit_changepoint(y, "metropolis")`, cold'] = run(python(call), env=cold)[0]
    print_table(["command", "seconds"], [[name, f"{t:.2f}"] for name, t in times.items()])


def files():
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        write_plant(f"{folder}/train.csv", 40_000, TWO_WEEKS, labelled=True)
        write_plant(f"{folder}/1.csv", YEAR, TWO_WEEKS)
        write_plant(f"{folder}/10.csv", 10 * YEAR, TWO_WEEKS)
        run([*TEFD, "fit", "train.csv", "-o", "model"], cwd=folder)
        reading, memory, _ = run(python("import pandas; pandas.read_csv('1.csv')"), 5, cwd=folder)
        rows.append(["`pandas.read_csv`", "1", f"{reading:.2f}", "1", f"{memory:,.0f}"])
        for options in (
            "--model model",
            f"--normal 0..{TWO_WEEKS - 1}",
            "--model model --report r.html",
        ):
            for years, repeats in ((1, 5), (10, 1)):
                command = [*TEFD, "diagnose", f"{years}.csv", *options.split()]
                seconds, memory, _ = run(command, repeats, cwd=folder)
                figures = [f"{seconds:.2f}", f"{seconds / reading / years:.1f}", f"{memory:,.0f}"]
                rows.append([f"`tefd diagnose {options}`", str(years), *figures])
    print_table(["command", "years", "seconds", "× `read_csv`, per year", "peak MB"], rows)


def microseconds_a_row(step, rows, reset=lambda: None):
    times = []
    for _ in range(5):
        reset()
        started = time.perf_counter()
        for row in rows:
            step(row)
        times.append((time.perf_counter() - started) / len(rows))
    return 1e6 * min(times)


def single_rows():
    if not find_spec("river"):
        return print("Skipped: River is not installed.\n")
    import numpy as np
    from river.anomaly import HalfSpaceTrees

    import tefd_bayes as tb

    monitor = tb.FaultMonitor().fit(*plant(24_000, 52, quiet_rows=8000))
    calm = plant(3000, 52, seed=1)[0]
    faulty = calm.assign(tag0=calm["tag0"] + 6)
    brief = calm.assign(tag0=calm["tag0"] + 6 * (np.arange(3000) % 300 < 150))
    peer = HalfSpaceTrees(seed=0, limits=dict.fromkeys(calm, (80, 120)))

    def score_and_learn(row):
        peer.score_one(row)
        peer.learn_one(row)

    theirs = microseconds_a_row(score_and_learn, calm.to_dict("records"))
    rows = [["HalfSpaceTrees, score and learn", "dict", f"{theirs:.1f}", "1"]]
    states = {"normal": calm, "naming a lasting fault": faulty, "a new fault every 300 rows": brief}
    for state, table in states.items():
        forms = {
            "array": list(table.to_numpy()),
            "dict": table.to_dict("records"),
            "Series": [row for _, row in table.iterrows()],
        }
        for form, stream in forms.items():
            ours = microseconds_a_row(monitor.update, stream, monitor.reset)
            rows.append([f"`update`, {state}", form, f"{ours:.1f}", f"{theirs / ours:.1f}"])
    return print_table(["52 sensors", "row", "µs a row", "times as fast"], rows)


def wide():
    code = (
        "import numpy as np, tefd_bayes as tb; from _harness import plant;"
        "table = plant(5000, {}, quiet_rows=5000)[0];"
        "tb.FaultMonitor().fit(table.mask(np.random.default_rng(0).random(table.shape) < 0.05))"
    )
    run(python(code.format(10)), cwd=Path(__file__).parent)  # to compile
    rows = []
    for width in (200, 2000):
        seconds, memory, _ = run(python(code.format(width)), cwd=Path(__file__).parent)
        rows.append([f"{width:,}", f"{seconds:.1f}", f"{memory:,.0f}"])
    print_table(["tags; 5,000 rows, 5% missing", "seconds to fit", "peak MB"], rows)


if __name__ == "__main__":
    sections = {"start-up": start_up, "files": files, "rows": single_rows, "wide": wide}
    for name in sys.argv[1:] or sections:
        sections[name]()
