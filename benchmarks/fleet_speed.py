"""Time a fleet of 20 and of 200 pumps, and compare the larger with a local Dask cluster's result.

    python benchmarks/fleet_speed.py

Each pump has five days of four tags, with offsets and gains of its own. Two leak, and the leak is
taught on one of them.
"""

import time

import numpy as np
import pandas as pd
from distributed import Client
from joblib import parallel_config

from tefd_bayes.fleet import diagnose_fleet

SETTINGS = {"normal": "0..863", "faults": [("P-3", "leak", "960..1139")]}


def pump(number):
    rng = np.random.default_rng(1000 + number)
    values = rng.normal(size=(1440, 1)) + 0.5 * rng.normal(size=(1440, 4))
    if start := {3: 960, 11: 1200}.get(number):
        values[start : start + 180] += [-4, 0, 3, 0]
    values = values * rng.uniform(0.7, 1.4, 4) + rng.uniform(20, 80, 4)
    return pd.DataFrame(values, columns=["flow", "head", "heat", "amps"])


def main():
    seconds = []
    for size in (4, 20, 200):  # the first loads the compiled code
        pumps, start = {f"P-{n}": pump(n) for n in range(size)}, time.process_time()
        records = diagnose_fleet(pumps, **SETTINGS).to_records()
        seconds.append(time.process_time() - start)
        top = [(record["asset"], record["fault"]) for record in records[:2]]
        print(f"{size:>3} pumps: {seconds[-1]:.2f} CPU seconds; first come {top}")
    print(f"200 take {seconds[2] / seconds[1]:.1f} times as long as 20")
    cluster = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    with Client(**cluster, dashboard_address=None), parallel_config(backend="dask"):
        same = diagnose_fleet(pumps, n_jobs=-1, **SETTINGS).to_records() == records
    print(f"The same on Dask: {same}")


if __name__ == "__main__":
    main()
