"""Fit a change point, inspect its trace with ArviZ, and compare three ways to propose."""

import warnings

import arviz as az
import matplotlib.pyplot as plt
import numpy as np

import tefd_bayes as tb
from tefd_bayes.changepoint import ConvergenceWarning

y = np.random.default_rng(3).normal(size=40)
y[25:] += 2.5

exact = tb.fit_changepoint(y, preset="paper", random_state=0)
print(exact)
print(az.summary(exact.to_arviz()["posterior"]))

warnings.simplefilter("ignore", ConvergenceWarning)  # the table below says the same
print(f"\n{'proposal':10}{'accepted':>9}{'R-hat':>8}{'ESS':>7}{'from exact':>12}  converged")
for proposal in ("prior", "walk", "guided"):
    post = tb.fit_changepoint(
        y, "metropolis", "paper", random_state=0, proposal=proposal, draws=1000, chains=2
    )
    trace = post.to_arviz()
    accepted = float(trace["sample_stats"]["accepted"].mean())
    distance = np.abs(post.pmf - exact.pmf).sum() / 2
    print(
        f"{proposal:10}{accepted:9.0%}{post.r_hat:8.3f}{post.ess:7.0f}{distance:12.3f}",
        "",
        post.converged,
    )
    az.plot_trace(trace, var_names=["a", "m"])
    plt.savefig(f"trace_{proposal}.png", bbox_inches="tight")
print("\nWrote trace_prior.png, trace_walk.png and trace_guided.png")
