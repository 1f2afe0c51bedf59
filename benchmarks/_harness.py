"""What the monitor and interface benchmarks share: a made-up plant, and timing a process."""

import os
import subprocess
import sys
import time
from itertools import chain
from pathlib import Path

TEFD = [sys.executable, "-m", "tefd_bayes"]
FAULT_EVERY, FAULT_ROWS = 4000, 200


def plant(n_rows, width=50, seed=0, first_row=0, quiet_rows=0):
    """Return minute data from coupled, lagging sensors, and a label for each row.

    After `quiet_rows`, every 4,000th row starts one of four faults that lasts 200 rows.
    """
    import numpy as np
    import pandas as pd
    from scipy.signal import lfilter

    mixing = np.random.default_rng(width).normal(size=(8, width))
    rng, rows = np.random.default_rng([seed, first_row]), first_row + np.arange(n_rows)
    drivers = lfilter([0.3], [1, -0.95], rng.normal(size=(n_rows + 200, 8)), axis=0)[200:]
    values = 100 + drivers @ mixing + rng.normal(size=(n_rows, width))
    is_faulty = (rows % FAULT_EVERY >= FAULT_EVERY - FAULT_ROWS) & (rows >= quiet_rows)
    fault = rows // FAULT_EVERY % 4
    values[is_faulty, fault[is_faulty]] += 6
    index = pd.Timestamp("2026-01-01") + pd.to_timedelta(rows, unit="min")
    columns = [f"tag{number}" for number in range(width)]
    table = pd.DataFrame(values.round(3), index.rename("time"), columns)
    return table, np.where(is_faulty, np.array(list("ABCD"))[fault], "normal")


def write_plant(path, n_rows, quiet_rows=0, labelled=False):
    """Write a CSV from another process, so that this one stays small: children inherit its peak."""
    arguments = map(str, (path, n_rows, quiet_rows, int(labelled)))
    subprocess.run([sys.executable, __file__, *arguments], check=True)


def _write_plant(path, n_rows, quiet_rows, labelled):
    import pyarrow as pa
    from pyarrow import csv

    with Path(path).open("wb") as file:
        for first in range(0, n_rows, 100_000):
            table, labels = plant(min(100_000, n_rows - first), 50, 0, first, quiet_rows)
            table = table.assign(label=labels) if labelled else table
            table = table.set_axis(table.index.as_unit("s")).reset_index()
            options = csv.WriteOptions(include_header=not first)
            csv.write_csv(pa.Table.from_pandas(table), file, options)


def run(command, repeats=1, **options):
    """Return the best seconds of a command, its peak memory in MB, and its output."""
    results = []
    for _ in range(repeats):
        started = time.perf_counter()
        child = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
        )
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
        if status:
            raise SystemExit(f"{command} failed:\n{output}")
        megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
        results.append((time.perf_counter() - started, megabytes, output))
    return min(results)


def python(code):
    return [sys.executable, "-c", code]


def print_table(header, rows):
    for cells in chain([header, ["---"] * len(header)], rows):
        print("|", " | ".join(cells), "|", flush=True)
    print()


if __name__ == "__main__":
    _write_plant(sys.argv[1], *map(int, sys.argv[2:]))
