"""What the two single-change models have in common."""

from typing import Any, Protocol

import numpy as np

Draws = dict[str, np.ndarray]  # a value of each variable for each draw
Point = dict[str, np.ndarray]  # one state of a PyMC model, on the scale that it is sampled on


class Switchpoint(Protocol):
    """A model fitted to one series. Its m counts the samples that it kept, not the rows."""

    observed_name: str
    observed: np.ndarray
    rows: np.ndarray

    @property
    def default_draws(self) -> int:
        """The length of chain that Metropolis needs."""

    def mass(self) -> np.ndarray:
        """Return the exact posterior of the onset, with no change in place 0."""

    def draw(self, count: int, rng: np.random.Generator) -> Draws:
        """Return independent draws from the exact posterior."""

    def replicate(self, draws: Draws, rng: np.random.Generator) -> np.ndarray:
        """Simulate the observations once for each draw."""

    def pymc_model(self) -> Any:
        """Return the model for Metropolis to sample."""

    def propose(self, rng: np.random.Generator) -> Point:
        """Propose a whole new state, whatever the present one."""

    def log_proposal(self, point: Point) -> float:
        """Return the log density with which `propose` gives this point."""

    def complete(self, chain: Draws, rng: np.random.Generator) -> Draws:
        """Turn draws of the PyMC model into the variables that `draw` gives."""

    def sampled_mass(self, chain: Draws) -> np.ndarray:
        """Estimate `mass` from one chain."""


def normalised(weights: np.ndarray) -> np.ndarray:
    """Scale weights to sum to 1."""
    return weights / weights.sum()


def defensive(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a proposal a little wider than the weights, and its running total.

    The chain then reaches, and corrects, whatever the weights understate.
    """
    chances = 0.95 * normalised(weights) + 0.05 * normalised(weights**0.25 + 1e-12)
    return chances, chances.cumsum()


def pick(running_total: np.ndarray, rng: np.random.Generator) -> int:
    """Draw a position from a cumulative distribution."""
    return int(running_total.searchsorted(rng.random() * running_total[-1]))
