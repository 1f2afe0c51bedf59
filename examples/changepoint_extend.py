"""Extend the PyMC model with a prior on the onset, a derived quantity and a second witness."""

import arviz as az
import numpy as np
import pymc as pm

import tefd_bayes as tb
from tefd_bayes.changepoint import fuzzy_memberships

rng = np.random.default_rng(1)
rows = np.arange(60)
temperature = rng.normal(80 + 2 * (rows >= 35))
trips = rng.poisson(np.where(rows >= 35, 3.0, 0.5))

# The maintenance log says that all was well until row 20.
model = tb.switchpoint_model(
    fuzzy_memberships(temperature), priors={"m": lambda name: pm.DiscreteUniform(name, 20, 59)}
)
with model:
    a, b, c, d, m = (model[name] for name in "abcdm")
    pm.Deterministic("drop", a / (a + b) - c / (c + d))  # in the mean membership of "cool"

    # A count of relay trips changes its rate at the same onset.
    rate = pm.Exponential("rate", 0.5, shape=2)
    pm.Poisson("trips", pm.math.switch(m > rows, rate[0], rate[1]), observed=trips)

    step = pm.Metropolis(model.free_RVs)
    trace = pm.sample(
        5000, tune=300, step=step, chains=2, cores=1, random_seed=1, progressbar=False
    )

print(az.summary(trace["posterior"], var_names=["m", "drop", "rate"]))
