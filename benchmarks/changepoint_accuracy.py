"""How far `fit_changepoint` can be believed.

    python benchmarks/changepoint_accuracy.py [PART ...]

The parts are noise, changes, families, calibration, shared, quadrature and metropolis. Each takes
under a minute, and with no argument all run. The row of plant data needs TEFD_DATA to name a
folder that holds tep-braatz/d00_te.dat. No peer needs installing.
"""

import os
import sys
from pathlib import Path

import numpy as np
from scipy import special, stats
from scipy.signal import lfilter

import tefd_bayes as tb
from tefd_bayes.changepoint import fuzzy_memberships
from tefd_bayes.changepoint.evidence.regression import CORRELATION_PRIOR, CORRELATIONS

SERIES, PAPER_SERIES = 600, 50
ROWS = np.arange(200)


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
    "cycle of 12, 3σ": lambda rng, n: rng.normal(
        3 * np.sin(np.arange(n) * np.pi / 6 + rng.uniform(0, 7))
    ),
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
    heading(
        "no change: `changed` in",
        "n = 24",
        "n = 200",
        "n = 1,000",
        "fuzzy, n = 200",
        "paper, n = 200",
    )
    settings = [(n, {}, SERIES) for n in (24, 200, 1000)]
    settings += [(200, {"model": "fuzzy"}, SERIES // 2), (200, {"preset": "paper"}, PAPER_SERIES)]
    for name, make in noises.items():
        cells = []
        for n, model, count in settings:
            if name not in NOISES and n > 200:
                cells.append("")
                continue
            fits = (tb.fit_changepoint(make(rng, n), **model) for _ in range(count))
            cells.append(f"{np.mean([post.changed for post in fits]):.{int(count > 100)}%}")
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


FAMILIES = {
    "normal, 2σ": lambda rng, late: rng.normal(2 * late),
    "Student t(3), by 2": lambda rng, late: rng.standard_t(3, 200) + 2 * late,
    "Student t(2), by 2": lambda rng, late: rng.standard_t(2, 200) + 2 * late,
    "Cauchy, by 2": lambda rng, late: rng.standard_cauchy(200) + 2 * late,
    "lognormal, times e": lambda rng, late: rng.lognormal(1.0 * late),
    "Poisson, 3 to 1": lambda rng, late: rng.poisson(3 - 2 * late),
    "negative binomial, 6 to 18": lambda rng, late: rng.negative_binomial(2, 0.25 - 0.15 * late),
    "events, 2% to 15%": lambda rng, late: rng.random(200) < 0.02 + 0.13 * late,
    "2σ under a cycle of 12": lambda rng, late: rng.normal(2 * late + 3 * np.sin(ROWS * np.pi / 6)),
}


def families(rng):
    heading("noise and step", "false changes", "found", "covered", "median set")
    cases = [(name, make, {}) for name, make in FAMILIES.items()]
    for name, make, model in [*cases, ("fuzzy model, 2σ", cases[0][1], {"model": "fuzzy"})]:
        results = []
        for onset in rng.integers(40, 161, SERIES):
            quiet, post = (
                tb.fit_changepoint(make(rng, onset + k <= ROWS), **model) for k in (200, 0)
            )
            likely = post.credible_set(0.9)
            results.append((quiet.changed, post.changed, onset in likely, likely.size))
        *shares, sizes = np.transpose(results)
        row(name, *(f"{share.mean():.1%}" for share in shares), f"{np.median(sizes):.0f}")


def like_the_prior(rng, changed):
    """The prior's autocorrelations; a step of N(0, 2²), a ramp or a new spread, as often."""
    phi = rng.choice(CORRELATIONS, p=CORRELATION_PRIOR)
    y, onset = autoregressive(rng, 100, phi), rng.integers(1, 100)
    if changed:
        form, size = rng.choice(["step", "ramp", "spread"], p=[0.74, 0.21, 0.05]), rng.normal(0, 2)
        if form == "spread":
            y[onset:] *= np.exp(size / 2)
        else:
            shape = 1 if form == "step" else np.linspace(0, 2, 101 - onset)[1:]
            y[onset:] += size * shape / np.sqrt(1 - min(phi, 0.96) ** 2)
    return y


def easier_than_the_prior(rng, changed):
    """White or AR(0.5) noise, and steps alone, of N(0, 1.5²)."""
    y = autoregressive(rng, 100, rng.choice([0, 0.5]))
    y[rng.integers(1, 100) :] += changed * rng.normal(0, 1.5)
    return y


def calibration(rng):
    """Series of 100, of which 15% change."""
    edges, cells = np.arange(0, 1, 0.2), []
    for make in (like_the_prior, easier_than_the_prior):
        truth = rng.random(20_000) < 0.15
        chances = np.array([tb.fit_changepoint(make(rng, changed)).p_change for changed in truth])
        bins = [np.digitize(chances, edges) == k + 1 for k in range(edges.size)]
        cells.append([f"{chances[b].mean():.2f} / {truth[b].mean():.2f}" for b in bins])
    heading("mean `p_change` / share that changed", "like the prior", "easier than the prior")
    for low, *pair in zip(edges, *cells, strict=True):
        row(f"{low:.1f} to {low + 0.2:.1f}", *pair)


def shared(rng):
    heading("20 sensors, 200 rows", "`changed`", "within 3 rows", "covered")
    for name, sizes in {
        "each 0.4σ": [0.4] * 20,
        "one 2σ": [2] + [0] * 19,
        "none": [0] * 20,
    }.items():
        results = []
        for onset in rng.integers(50, 151, SERIES):
            steps = rng.choice([-1, 1], 20) * sizes
            post = tb.fit_changepoint(rng.normal(np.outer(onset <= ROWS, steps)))
            near = post.changed and abs(post.onset - onset) <= 3
            results.append((post.changed, near, onset in post.credible_set(0.9)))
        cells = [f"{share:.1%}" for share in np.mean(results, axis=0)]
        row(name, *(cells if any(sizes) else [cells[0], "", ""]))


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
    heading("total variation / R-hat / ESS", "default", "fuzzy", "paper")
    for name, y in cases.items():
        cells = []
        for model in ({}, {"model": "fuzzy"}, {"preset": "paper"}):
            post = tb.fit_changepoint(y, "metropolis", random_state=rng, **model)
            apart = distance(post.pmf, tb.fit_changepoint(y, **model).pmf)
            cells.append(f"{apart:.3f} / {post.r_hat:.3f} / {post.ess:,.0f}")
        row(name, *cells)

    heading("paper's model, n = 24, 2σ step", "accepted", "R-hat", "ESS", "total variation")
    y = cases["n = 24, 2σ step"]
    for proposal in ("prior", "walk", "guided"):
        post = tb.fit_changepoint(y, "metropolis", "paper", rng, proposal=proposal)
        accepted = float(post.to_arviz()["sample_stats"]["accepted"].mean())
        apart = distance(post.pmf, tb.fit_changepoint(y, preset="paper").pmf)
        row(proposal, f"{accepted:.0%}", f"{post.r_hat:.3f}", f"{post.ess:,.0f}", f"{apart:.3f}")


for part in (noise, changes, families, calibration, shared, quadrature, metropolis):
    if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
        part(np.random.default_rng(2024))
