"""`segment` beside Rbeast on steps under a cycle, and `OnlineChangepoint` beside online peers.

    python benchmarks/changepoint_peers.py [seasonal] [stream]

Peers, each skipped if absent: pip install Rbeast fast-bocpd changepoint. Rbeast is told the period,
and that the cycle does not change; `segment` is told nothing. Times are of one core.
"""

import sys
import time
from importlib.util import find_spec

import numpy as np
from _harness import print_table
from scipy.signal import lfilter

import tefd_bayes as tb


def count_by_segment(y, period):
    return tb.segment(y).n_changes_pmf.argmax()


def count_by_rbeast(y, period):
    import Rbeast

    fit = Rbeast.beast(y, period=period, scp_minmax=[0, 0], quiet=True, mcmc_seed=1)
    return np.argmax(fit.trend.ncpPr)


def three_steps(rng, length):
    """Return steps of 1.5σ to 2σ, up or down, under a cycle of 1σ to 3σ; and its period."""
    rows, period = np.arange(length), int(rng.choice([12, 24, 50]))
    onsets = length * (np.array([0.25, 0.5, 0.75]) + rng.uniform(-0.05, 0.05, 3))
    steps = (rows[:, None] >= onsets) @ (rng.uniform(1.5, 2, 3) * rng.choice([-1, 1], 3))
    cycle = rng.uniform(1, 3) * np.sin(2 * np.pi * (rows / period + rng.random()))
    return rng.normal(steps + cycle), period


def seasonal():
    runs = [("segment", count_by_segment, length, 200) for length in (300, 500, 1000)]
    runs += [("Rbeast", count_by_rbeast, 1000, 40)] * bool(find_spec("Rbeast"))
    rows = []
    for name, count, length, repeats in runs:
        rng = np.random.default_rng(2024)
        cases = [three_steps(rng, length) for _ in range(repeats)]
        count(*cases[0])
        start = time.process_time()
        right = np.mean([count(*case) == 3 for case in cases])
        each = (time.process_time() - start) / repeats
        rows.append([name, f"{length:,}", str(repeats), f"{right:.1%}", f"{1000 * each:.0f}"])
    print_table(["method", "samples", "series", "likeliest number is 3", "ms a series"], rows)


def reports(y):
    detector = tb.OnlineChangepoint()
    return [row for row, x in enumerate(y.tolist()) if detector.update(x).changed]


def updaters():
    yield "OnlineChangepoint", tb.OnlineChangepoint().update
    if find_spec("fast_bocpd"):
        import fast_bocpd as peer

        prior, hazard = peer.GaussianNIG(0.0, 1.0, 1.0, 1.0), peer.ConstantHazard(1000.0)
        yield "fast-bocpd", peer.BOCPD(prior, hazard).update
    if find_spec("changepoint"):
        import changepoint as peer

        yield "changepoint", peer.Bocpd(peer.NormalGamma(), 1000.0).step


def stream():
    rng, length = np.random.default_rng(2024), 200_000
    noises = {
        "white": rng.normal(size=length),
        "AR(0.9)": lfilter([1], [1, -0.9], rng.normal(size=length)),
        "Student t(3)": rng.standard_t(3, length),
        "lognormal": rng.lognormal(size=length),
        "Poisson counts": rng.poisson(3, length),
    }
    rows = [[name, f"{len(reports(y)) / 10:.1f}"] for name, y in noises.items()]
    print_table(["noise", "false changes in 20,000"], rows)

    rows = []
    for onset in (50, 100, 500):
        series = (rng.normal(2.0 * (np.arange(onset + 100) >= onset)) for _ in range(200))
        delays = [min([r - onset for r in reports(y) if r >= onset], default=100) for y in series]
        rows.append([str(onset), f"{np.median(delays):.0f}"])
    print_table(["samples before a 2σ step", "median delay"], rows)

    rows, samples = [], rng.normal(np.repeat([0, 3] * 10, 500)).tolist()
    for name, update in updaters():
        start = time.process_time()
        for x in samples:
            update(x)
        rows.append([name, f"{(time.process_time() - start) / len(samples) * 1e6:.1f}"])
    print_table(["a step every 500 samples", "µs a sample"], rows)


for part in (seasonal, stream):
    if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
        part()
