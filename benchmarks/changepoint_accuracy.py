"""How far `fit_changepoint` can be believed.

    python benchmarks/changepoint_accuracy.py [noise] [changes] [quadrature] [metropolis]

With no argument it runs all four parts, which takes a few minutes. The row of plant data needs
TEFD_DATA to name a folder that holds tep-braatz/d00_te.dat. No peer needs installing.
"""

import os
import sys
from pathlib import Path

import numpy as np
from scipy import special, stats
from scipy.signal import lfilter

import tefd_bayes as tb
from tefd_bayes.changepoint import fuzzy_memberships

SERIES, PAPER_SERIES = 2000, 200


def autoregressive(rng, n, phi):
    return lfilter([1], [1, -phi], rng.normal(size=n + 200))[200:]


NOISES = {
    "white": lambda rng, n: rng.normal(size=n),
    "AR(0.5)": lambda rng, n: autoregressive(rng, n, 0.5),
    "AR(0.9)": lambda rng, n: autoregressive(rng, n, 0.9),
    "Student t(3)": lambda rng, n: rng.standard_t(3, n),
    "held for 5": lambda rng, n: rng.normal(size=n).repeat(5)[rng.integers(5) :][:n],
    "one 1000σ spike": lambda rng, n: rng.normal(size=n) + 1000 * (np.arange(n) == rng.integers(n)),
    "random walk": lambda rng, n: rng.normal(size=n).cumsum(),
    "steady drift of 4σ": lambda rng, n: rng.normal(size=n) + np.linspace(0, 4, n),
    "exponential": lambda rng, n: rng.exponential(size=n),
    "AR(0.9) plus white": lambda rng, n: autoregressive(rng, n, 0.9) + rng.normal(size=n),
    "held for 5 on average": lambda rng, n: rng.normal(size=n + 1)[(rng.random(n) < 0.2).cumsum()],
}
CHANGES = {
    "1σ step": lambda tail: tail + 1,
    "2σ step": lambda tail: tail + 2,
    "3σ step": lambda tail: tail + 3,
    "4σ step": lambda tail: tail + 4,
    "σ to 3σ": lambda tail: tail * 3,
    "ramp to 4σ": lambda tail: tail + 4 * np.arange(1, tail.size + 1) / tail.size,
}


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(*cells):
    print()
    row(*cells)
    print("|---" + "|---:" * (len(cells) - 1) + "|")


def distance(p, q):
    return np.abs(p - q).sum() / 2


def noise(rng):
    noises, path = dict(NOISES), Path(os.environ.get("TEFD_DATA", ""), "tep-braatz/d00_te.dat")
    if path.exists():
        plant = np.loadtxt(path)
        noises["Tennessee Eastman, normal"] = lambda rng, n: plant[
            rng.integers(len(plant) - n) :, rng.integers(52)
        ][:n]
    heading("no change: `changed` in", "n = 24", "n = 200", "n = 1,000", "paper, n = 200")
    settings = [(n, None, SERIES) for n in (24, 200, 1000)] + [(200, "paper", PAPER_SERIES)]
    for name, make in noises.items():
        cells = []
        for n, preset, count in settings:
            if name not in NOISES and n > 200:
                cells.append("")
                continue
            fits = (tb.fit_changepoint(make(rng, n), preset=preset) for _ in range(count))
            cells.append(f"{np.mean([post.changed for post in fits]):.{0 if preset else 1}%}")
        row(name, *cells)


def changes(rng):
    places = [(200, 40, 160), (200, 3, 197), (24, 5, 19)]
    heading("found / covered / size", *(f"n = {n}, onset {low}–{high}" for n, low, high in places))
    for name, change in CHANGES.items():
        cells = []
        for n, low, high in places:
            results = []
            for onset in rng.integers(low, high + 1, SERIES):
                y = rng.normal(size=n)
                y[onset:] = change(y[onset:])
                post = tb.fit_changepoint(y)
                likely = post.credible_set(0.9)
                results.append((post.changed, onset in likely, likely.size))
            found, covered, sizes = np.transpose(results)
            cells.append(f"{found.mean():.0%} / {covered.mean():.0%} / {np.median(sizes):.0f}")
        row(name, *cells)


def grid_evidence(u):
    """Integrate log a and log b on an even grid, laid again over the part that holds the mass."""
    logs, complements = np.log(u).sum(), np.log1p(-u).sum()
    bounds = [(-25.0, 12.0)] * 2
    for nodes in (40, 40, 200 if u.size < 20 else 60):
        x, y = (np.linspace(*bound, nodes) for bound in bounds)
        a, b = np.exp(x)[:, None], np.exp(y)
        density = (a - 1) * logs + (b - 1) * complements - u.size * special.betaln(a, b)
        density += 0.1 * (x[:, None] + y - a - b) + 2 * (stats.gamma.logpdf(1, 0.1, scale=10) + 0.1)
        rows, columns = np.nonzero(density > density.max() - 25)
        dx, dy = x[1] - x[0], y[1] - y[0]
        bounds = [
            (x[rows.min()] - 2 * dx, x[rows.max()] + 2 * dx),
            (y[columns.min()] - 2 * dy, y[columns.max()] + 2 * dy),
        ]
    return special.logsumexp(density) + np.log(dx * dy)


def quadrature(rng):
    heading("paper's model, n", "largest total variation from a fine grid")
    for n in (8, 24, 200, 2000):
        distances = []
        for size in (0, 1, 4):
            y = rng.normal(size=n) + size * (np.arange(n) >= n // 3)
            u = fuzzy_memberships(y)
            splits = [grid_evidence(u[:m]) + grid_evidence(u[m:]) for m in range(1, n)]
            expected = special.softmax([grid_evidence(u), *splits])
            post = tb.fit_changepoint(y, preset="paper")
            joint = np.append(1 - post.p_change, post.p_change * post.pmf[1:])
            distances += [
                distance(joint, expected),
                distance(post.pmf[1:], special.softmax(splits)),
            ]
        row(f"{n:,}", f"{max(distances):.4f}")


def metropolis(rng):
    def step(n, size):
        return rng.normal(size=n) + size * (np.arange(n) >= 0.4 * n)

    cases = {
        "n = 24, no change": step(24, 0),
        "n = 24, 2σ step": step(24, 2),
        "n = 60, spike": NOISES["one 1000σ spike"](rng, 60),
        "n = 200, no change": step(200, 0),
        "n = 200, 1σ step": step(200, 1),
        "n = 200, pulse (two modes)": rng.normal(size=200) + 3 * (abs(np.arange(200) - 99.5) < 33),
        "n = 2,000, 1σ step": step(2000, 1),
    }
    heading("total variation / R-hat / ESS", "default", "paper")
    for name, y in cases.items():
        cells = []
        for preset in (None, "paper"):
            post = tb.fit_changepoint(y, "metropolis", preset, rng)
            apart = distance(post.pmf, tb.fit_changepoint(y, preset=preset).pmf)
            cells.append(f"{apart:.3f} / {post.r_hat:.3f} / {post.ess:,.0f}")
        row(name, *cells)

    heading("paper's model, n = 24, 2σ step", "accepted", "R-hat", "ESS", "total variation")
    y = cases["n = 24, 2σ step"]
    for proposal in ("prior", "walk", "guided"):
        post = tb.fit_changepoint(y, "metropolis", "paper", rng, proposal=proposal)
        accepted = float(post.to_arviz()["sample_stats"]["accepted"].mean())
        apart = distance(post.pmf, tb.fit_changepoint(y, preset="paper").pmf)
        row(proposal, f"{accepted:.0%}", f"{post.r_hat:.3f}", f"{post.ess:,.0f}", f"{apart:.3f}")


for part in (noise, changes, quadrature, metropolis):
    if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
        part(np.random.default_rng(2024))
