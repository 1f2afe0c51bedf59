"""Time `read_table` beside `pandas.read_csv` on a year of minutes × 50 tags.

    python benchmarks/reading_speed.py [ROWS]

pandas is told each file's dialect, status words and time format, and is timed both to the same
table and bare (no options but the dialect, so times and status words stay text). No peer needs
installing. `read_table` uses a thread for each core; one column holds it to one. The
last is the first call in a new process, which also imports the reader.
"""

import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute
import pyarrow.csv

import tefd_bayes as tb

TAGS = 50
WORDS = ["Bad Input", "I/O Timeout"]
GERMAN = {"sep": ";", "decimal": ","}
FIRST_CALL = """
import sys, time, pandas, tefd_bayes
start = time.perf_counter()
tefd_bayes.read_table(sys.argv[1])
print(time.perf_counter() - start)
"""


def write_exports(folder, rows):
    """Yield each kind of file, with its dialect and the further options that pandas needs."""
    rng = np.random.default_rng(0)
    index = pd.date_range("2025-01-01", periods=rows, freq="min")
    values = rng.normal(rng.uniform(1, 500, (TAGS, 1)), 2, (TAGS, rows)).round(3)
    numbers = {f"tag{n}": pa.array(series).cast(pa.string()) for n, series in enumerate(values)}
    worded = {
        name: pa.compute.if_else(rng.random(rows) < 0.001, WORDS[n % 2], column)
        for n, (name, column) in enumerate(numbers.items())
    }
    commas = {name: pa.compute.replace_substring(c, ".", ",") for name, c in numbers.items()}
    for title, columns, time_format, dialect, more in [
        ("clean", numbers, "%Y-%m-%d %H:%M:%S", {}, {}),
        ("0.1% status words", worded, "%Y-%m-%d %H:%M:%S", {}, {"na_values": WORDS}),
        ("semicolons, decimal commas, day first", commas, "%d.%m.%Y %H:%M", GERMAN, {}),
    ]:
        path = folder / "export.csv"
        table = pa.table({"time": index.strftime(time_format), **columns})
        style = pyarrow.csv.WriteOptions(delimiter=dialect.get("sep", ","), quoting_style="none")
        pyarrow.csv.write_csv(table, path, style)
        yield title, path, dialect, {"date_format": time_format, **more}


def best_of_five(read, *args, **options):
    seconds = []
    for _ in range(5):
        table = None  # or each run would wait for fresh memory beside the last one's
        start = time.perf_counter()
        table = read(*args, **options)
        seconds.append(time.perf_counter() - start)
    return min(seconds), table


def main(rows=525_600):
    warnings.simplefilter("ignore", pd.errors.DtypeWarning)
    cores = pa.cpu_count()
    print(f"{rows:,} rows × {TAGS} tags, {cores} cores; in brackets, pandas' time over ours\n")
    print("| file | read_table | pandas, same table | pandas, bare | one thread | first call |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for title, path, dialect, more in write_exports(Path(folder), rows):
            ours, table = best_of_five(tb.read_table, path)
            same, expected = best_of_five(
                pd.read_csv, path, index_col=0, parse_dates=True, **dialect, **more
            )
            np.testing.assert_allclose(table, expected, rtol=1e-14)
            assert (table.index == expected.index).all()
            bare, _ = best_of_five(pd.read_csv, path, **dialect)
            pa.set_cpu_count(1)
            alone, _ = best_of_five(tb.read_table, path)
            pa.set_cpu_count(cores)
            first = float(subprocess.check_output([sys.executable, "-c", FIRST_CALL, path]))
            print(
                f"| {title} | {ours:.2f} s | {same:.2f} s ({same / ours:.1f}×) "
                f"| {bare:.2f} s ({bare / ours:.1f}×) | {alone:.2f} s ({same / alone:.1f}×) "
                f"| {first:.2f} s ({same / first:.1f}×) |"
            )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
