"""Sample a model's PyMC density by Metropolis-Hastings."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from typing import Any, ClassVar

import numpy as np
import pytensor
from pytensor.graph.replace import vectorize_graph
from pytensor.graph.rewriting.basic import in2out, node_rewriter
from pytensor.graph.rewriting.utils import rewrite_graph

from tefd_bayes.changepoint.evidence.beta import RATE, SHAPE
from tefd_bayes.changepoint.models.pymc_imports import (
    BlockedStep,
    local_remove_check_parameter,
    pm,
    pt,
    remove_value_transforms,
)
from tefd_bayes.changepoint.models.pymc_models import pymc_model
from tefd_bayes.changepoint.models.switchpoint import Draws, Switchpoint

_CELLS = 2**19  # samples times states in one evaluation of the density


class PriorMetropolis(BlockedStep):
    """The paper's step: propose each variable from its prior, and let the likelihood decide."""

    name = "prior_metropolis"
    stats_dtypes_shapes: ClassVar[dict[str, Any]] = {"accepted": (np.float64, [])}

    def __init__(self, vars: list[Any], length: int, model: Any) -> None:
        self.vars, self.length = vars, length
        self.likelihood = model.compile_fn(model.observedlogp, inputs=vars)
        self.rng = np.random.default_rng()  # pm.sample gives each chain its own

    def step(self, point: dict[str, Any]) -> tuple[dict[str, Any], list[dict[str, float]]]:
        """Propose, and accept or refuse. PyMC samples the shapes as logarithms."""
        accepted, present = 0, self.likelihood(point)
        for name in (variable.name for variable in self.vars):
            if name == "m":
                value = self.rng.integers(1, self.length + 1)
            else:
                value = np.log(self.rng.gamma(SHAPE, 1 / RATE))
            proposed = point | {name: np.array(value)}
            if (likelihood := self.likelihood(proposed)) + self.rng.exponential() > present:
                point, present, accepted = proposed, likelihood, accepted + 1
        return point, [{"accepted": accepted / len(self.vars)}]


def run_chains(
    fitted: Switchpoint, proposal: str, draws: int, tune: int, chains: int, rng: np.random.Generator
) -> tuple[Draws, np.ndarray]:
    """Return each variable by chain and draw, and the share of each draw's proposals accepted."""
    if proposal == "guided":
        return _independence_chains(fitted, draws, tune, chains, rng)
    model = pymc_model(fitted)
    with model, _compiled(), _quiet_pymc():
        if proposal == "walk":
            step = pm.Metropolis(model.free_RVs, blocked=True)  # still one variable at a time
        else:
            step = PriorMetropolis(model.value_vars, length=fitted.rows.size, model=model)
        # The chains start far apart, so that R-hat notices one that sticks.
        starts = np.linspace(1, fitted.rows.size, chains + 2)[1:-1]
        trace = pm.sample(
            draws,
            tune=tune,
            chains=chains,
            cores=1,  # worker processes would cost more than these chains, and nest badly in a scan
            step=step,
            initvals=[{"m": int(m)} for m in starts],
            random_seed=rng,
            progressbar=False,
            compute_convergence_checks=False,
        )
    accepted = trace["sample_stats"]["accepted"].to_numpy().reshape(chains, draws, -1).mean(axis=2)
    return {rv.name: trace["posterior"][rv.name].to_numpy() for rv in model.free_RVs}, accepted


def _independence_chains(
    fitted: Switchpoint, draws: int, tune: int, chains: int, rng: np.random.Generator
) -> tuple[Draws, np.ndarray]:
    """Run independence chains (Tierney, 1994), whose proposals can all be weighed beforehand."""
    states, log_proposal = fitted.propose(chains * (tune + draws), rng)
    weights = log_joint(pymc_model(fitted), states, fitted.rows.size) - log_proposal
    weights = np.where(np.isnan(weights), -np.inf, weights)
    places = np.arange(weights.size).reshape(chains, -1)
    slack, held = rng.exponential(size=places.shape), places.copy()
    for step in range(1, tune + draws):
        stays = weights[places[:, step]] + slack[:, step] <= weights[held[:, step - 1]]
        held[stays, step] = held[stays, step - 1]
    accepted = (held == places)[:, tune:].astype(float)
    return {name: values[held[:, tune:]] for name, values in states.items()}, accepted


def log_joint(model: Any, states: Draws, length: int) -> np.ndarray:
    """Return a PyMC model's log density at many states.

    The graph is evaluated on whole arrays by NumPy, which needs no compiler and no time to compile.
    """
    for variable in model.free_RVs:
        model.set_initval(variable, None)
    model = remove_value_transforms(model)
    batched = {
        value: pt.tensor(value.name, dtype=value.dtype, shape=(None, *value.type.shape))
        for value in model.value_vars
    }
    density = rewrite_graph(
        model.logp(), (), custom_rewrite=in2out(local_remove_check_parameter, _in_pairs)
    )
    evaluate = pytensor.function(
        list(batched.values()),
        vectorize_graph(density, batched),
        mode=pytensor.compile.Mode("py", None),
    )
    count, size = len(states["m"]), max(_CELLS // length, 1)
    with np.errstate(all="ignore"):
        return np.concatenate(
            [
                evaluate(*(states[value.name][start : start + size] for value in batched))
                for start in range(0, count, size)
            ]
        )


@node_rewriter([pt.mul, pt.add])
def _in_pairs(graph: Any, node: Any) -> list[Any] | None:
    """Split a sum or product of many terms, which PyTensor would take one value at a time."""
    return [reduce(node.op, node.inputs)] if len(node.inputs) > 2 else None


def _compiled() -> Any:
    """Use numba where there is no C compiler: PyMC 5 would interpret the model, for minutes."""
    config: Any = pytensor.config
    is_default = config.mode == "Mode"
    return config.change_flags(mode="NUMBA" if is_default and not config.cxx else config.mode)


@contextmanager
def _quiet_pymc() -> Iterator[None]:
    logger = logging.getLogger("pymc")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Loop fusion failed")  # nothing a user can act on
            yield
    finally:
        logger.setLevel(level)
