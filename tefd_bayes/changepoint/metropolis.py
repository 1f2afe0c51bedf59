"""Sample either model with PyMC's Metropolis steps."""

import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

import numpy as np
import pytensor

from tefd_bayes.changepoint._pymc import BlockedStep, pm
from tefd_bayes.changepoint.beta_evidence import RATE, SHAPE
from tefd_bayes.changepoint.switchpoint import Draws, Point, Switchpoint


class IndependenceMetropolis(BlockedStep):
    """A Metropolis-Hastings step whose proposal does not depend on the present state.

    Parameters
    ----------
    vars : list
        The value variables that `propose` gives.
    propose : callable
        Takes a generator, and returns new values by name.
    log_weight : callable
        Takes a point, and returns the log of its target density over its proposal density.
    """

    name = "independence_metropolis"
    stats_dtypes_shapes: ClassVar[dict[str, Any]] = {"accepted": (np.float64, [])}

    def __init__(
        self,
        vars: list[Any],
        propose: Callable[[np.random.Generator], Point],
        log_weight: Callable[[Point], float],
        model: Any = None,
    ) -> None:
        self.vars, self.propose, self.log_weight = vars, propose, log_weight
        self.rng = np.random.default_rng()  # pm.sample gives each chain its own

    def step(self, point: Point) -> tuple[Point, list[dict[str, float]]]:
        """Propose, and accept or refuse."""
        proposed = point | self.propose(self.rng)
        accepted = self.log_weight(proposed) + self.rng.exponential() > self.log_weight(point)
        return proposed if accepted else point, [{"accepted": float(accepted)}]


def run_chains(
    fitted: Switchpoint, proposal: str, draws: int, tune: int, chains: int, rng: np.random.Generator
) -> tuple[Draws, np.ndarray]:
    """Return each variable by chain and draw, and the share of each draw's proposals accepted."""
    model = fitted.pymc_model()
    with model, _compiled(), _quiet_pymc():
        steps = {"guided": _guided_steps, "walk": _walk_steps, "prior": _prior_steps}[proposal]
        trace = pm.sample(
            draws,
            tune=tune,
            chains=chains,
            cores=1,  # worker processes would cost more than these chains, and nest badly in a scan
            step=steps(model, fitted),
            initvals=_spread_out(fitted, chains),
            random_seed=rng,
            progressbar=False,
            compute_convergence_checks=False,
        )
    accepted = trace["sample_stats"]["accepted"].to_numpy().reshape(chains, draws, -1).mean(axis=2)
    return {rv.name: trace["posterior"][rv.name].to_numpy() for rv in model.free_RVs}, accepted


def _spread_out(fitted: Switchpoint, chains: int) -> list[dict[str, int]]:
    """Start the chains far apart, so that R-hat notices one that sticks."""
    return [{"m": int(m)} for m in np.linspace(1, fitted.rows.size, chains + 2)[1:-1]]


def _walk_steps(model: Any, fitted: Switchpoint) -> list[Any]:
    return [pm.Metropolis(model.free_RVs, blocked=True)]  # still one variable at a time


def _guided_steps(model: Any, fitted: Switchpoint) -> list[Any]:
    """Add a joint jump to a random walk, which alone crosses between distant onsets too rarely."""
    logp = model.compile_logp()

    def log_weight(point: Point) -> float:
        return logp(point) - fitted.log_proposal(point)

    jump = IndependenceMetropolis(model.value_vars, fitted.propose, log_weight)
    return [pm.Metropolis([model["m"]]), jump]


def _prior_steps(model: Any, fitted: Switchpoint) -> list[Any]:
    """Propose one variable at a time from its prior, so that only the likelihood decides."""
    likelihood = model.compile_fn(
        model.observedlogp, inputs=model.value_vars, on_unused_input="ignore"
    )

    def step_for(variable: Any) -> IndependenceMetropolis:
        def propose(rng: np.random.Generator) -> Point:
            if variable.name == "m":
                return {"m": np.array(rng.integers(1, fitted.rows.size + 1))}
            return {variable.name: np.array(np.log(rng.gamma(SHAPE, 1 / RATE)))}

        return IndependenceMetropolis([variable], propose, likelihood)

    return [step_for(variable) for variable in model.value_vars]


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
