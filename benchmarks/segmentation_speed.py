"""Speed and memory of `segment`, on one core, with a step of 1σ to 3σ every thousand samples.

Peer: skchange's FPOP (pip install skchange), which is told that the noise is white with variance 1
and gives onsets only. Compilation is left out for both.
"""

import argparse
import timeit
import tracemalloc
from functools import partial
from importlib.util import find_spec

from threadpoolctl import threadpool_limits

from tefd_bayes.changepoint import segment
from tefd_bayes.datasets.synthetic import make_steps


def onsets(values):
    return segment(values).onsets


def posteriors(values):
    return segment(values).changes


def fpop(values):
    from skchange.detectors import FPOP

    return FPOP().fit(values[:, None]).predict(values[:, None])


def milliseconds(find, values):
    find(values)
    return 1000 * min(timeit.repeat(partial(find, values), number=1, repeat=5))


def bytes_per_sample(values):
    tracemalloc.start()
    onsets(values)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / len(values)


def main(length):
    print("| samples | steps | onsets, ms | with posteriors, ms ", end="")
    print("| FPOP, ms | FPOP / onsets | peak bytes a sample |\n" + "| --- " * 7 + "|")
    for size in (length // 10, length, 4 * length):
        for count in (size // 1000, 0)[: 1 + (size == length)]:
            values = make_steps(size, count, random_state=0).values
            ours = milliseconds(onsets, values)
            peer = "skipped | –"
            if find_spec("skchange"):
                theirs = milliseconds(fpop, values)
                peer = f"{theirs:.0f} | {theirs / ours:.1f}×"
            print(
                f"| {size:,} | {count:,} | {ours:.0f} | {milliseconds(posteriors, values):.0f} "
                f"| {peer} | {bytes_per_sample(values):.0f} |"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--length", type=int, default=1_000_000)
    with threadpool_limits(1):
        main(parser.parse_args().length)
