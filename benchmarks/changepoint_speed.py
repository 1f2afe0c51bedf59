"""Windows a second: `scan_changepoints` beside PyMC's Metropolis on a model that is built once.

    python benchmarks/changepoint_speed.py [--quick]

PyMC gets every advantage short of converging: its model and step are compiled beforehand, the
memberships are given, and it draws one chain of 1,000 + 1,000 with no diagnostics. (Four chains
would cost it four times as much.) Times are the best of three. No peer needs installing.
"""

import logging
import sys
import time
from functools import partial

import numpy as np
import pymc as pm

import tefd_bayes as tb
from tefd_bayes.changepoint import fuzzy_memberships

QUICK = "--quick" in sys.argv
WINDOW, SENSORS = 24, 52
ROWS, DRAWS = (100, 20) if QUICK else (10_000, 1000)


def seconds(job):
    job()
    times = []
    for _ in range(3):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def reused_pymc(memberships):
    """Return a job that swaps a window into a compiled model, and samples it."""
    with pm.Model() as model:
        data = pm.Data("data", memberships)
        a, b, c, d = (pm.Gamma(name, alpha=0.1, beta=0.1) for name in "abcd")
        before = pm.DiscreteUniform("m", 1, WINDOW) > np.arange(WINDOW)
        pm.Beta("u", pm.math.switch(before, a, c), pm.math.switch(before, b, d), observed=data)
        step = pm.Metropolis(blocked=True)  # quicker than a step for each variable

    def job():
        with model:
            pm.set_data({"data": memberships})
            pm.sample(
                DRAWS,
                tune=DRAWS,
                chains=1,
                step=step,
                progressbar=False,
                compute_convergence_checks=False,
                return_inferencedata=False,
            )

    return job


logging.getLogger("pymc").setLevel(logging.ERROR)
rng = np.random.default_rng(0)
table = rng.normal(size=(ROWS, SENSORS)) + 3 * (np.arange(ROWS)[:, None] // 50 % 2)
gappy = np.where(rng.random(table.shape) < 0.02, np.nan, table)
windows = (ROWS - WINDOW + 1) * SENSORS

peer = 1 / seconds(reused_pymc(fuzzy_memberships(table[38 : 38 + WINDOW, 0])))
print("| window of 24 | cores | windows a second | times PyMC |\n|---|---|---:|---:|")
print(f"| PyMC {pm.__version__}, reused model | 1 | {peer:,.2f} | 1 |")
for name, rows, preset in (
    ("default", table, None),
    ("default, 2% of cells missing", gappy, None),
    ("paper", table, "paper"),
):
    for cores, n_jobs in (("1", 1), ("all", -1)):
        job = partial(tb.scan_changepoints, rows, WINDOW, preset=preset, n_jobs=n_jobs)
        rate = windows / seconds(job)
        print(f"| scan, {name} | {cores} | {rate:,.0f} | {rate / peer:,.0f} |")

print("\n| exact `fit_changepoint`, samples | default, ms | paper, ms |\n|---:|---:|---:|")
for n in (24, 400, 2000):
    y = rng.normal(size=n)
    default, paper = (seconds(partial(tb.fit_changepoint, y, preset=p)) for p in (None, "paper"))
    print(f"| {n:,} | {1000 * default:.2f} | {1000 * paper:.2f} |")
