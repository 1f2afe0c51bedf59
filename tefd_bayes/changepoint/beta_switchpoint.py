"""The paper's model, fitted to one series: Beta(a, b) memberships, then Beta(c, d)."""

from functools import cached_property
from typing import Any

import numpy as np

from tefd_bayes.changepoint.beta_evidence import (
    RATE,
    SHAPE,
    laplace,
    log_density,
    segment_statistics,
    switchpoint_weights,
)
from tefd_bayes.changepoint.switchpoint import Draws, Point, defensive, normalised, pick

SHAPES = ("a", "b", "c", "d")
_TAIL_DOF = 5  # of the Student t that proposes log shapes
_REFINEMENTS = 40
_log_density = np.vectorize(log_density, otypes=[float])


class BetaSwitchpoint:
    """Memberships at the given rows, with a switchpoint m from 1 to n; m = n is no change."""

    observed_name = "membership"
    default_draws = 2000

    def __init__(self, memberships: np.ndarray, rows: np.ndarray) -> None:
        self.observed, self.rows = memberships, rows
        self._statistics = segment_statistics(memberships)

    def mass(self) -> np.ndarray:
        """Return the exact posterior of the onset, with no change in place 0."""
        return np.roll(normalised(self._weights), 1)

    def draw(self, count: int, rng: np.random.Generator) -> Draws:
        """Return independent draws from the exact posterior."""
        m = rng.choice(self.rows.size, count, p=normalised(self._weights)) + 1
        return {**self.draw_shapes(m, rng), "m": m}

    def draw_shapes(self, m: np.ndarray, rng: np.random.Generator) -> Draws:
        """Draw a, b, c and d for each m, as the end of an independence chain of its own."""
        statistics = np.moveaxis(self._statistics[:, m - 1], -1, 0)
        shapes, weights = np.zeros((2, 2, m.size)), np.full((2, m.size), -np.inf)
        for _ in range(_REFINEMENTS):
            proposed = self._propose_shapes(m, rng)
            weight = _log_density(*proposed, *statistics) - self._log_shape_proposal(m, proposed)
            accept = weight + rng.exponential(size=weight.shape) > weights
            shapes, weights = np.where(accept, proposed, shapes), np.where(accept, weight, weights)
        (a, c), (b, d) = np.exp(shapes)
        return {"a": a, "b": b, "c": c, "d": d}

    def replicate(self, draws: Draws, rng: np.random.Generator) -> np.ndarray:
        """Simulate the memberships once for each draw."""
        a, b, c, d, m = (draws[name][:, None] for name in (*SHAPES, "m"))
        before = np.arange(self.rows.size) < m
        return rng.beta(np.where(before, a, c), np.where(before, b, d))

    def pymc_model(self) -> Any:
        """Return the model for Metropolis to sample."""
        from tefd_bayes.changepoint.pymc_models import switchpoint_model

        return switchpoint_model(self.observed)

    def propose(self, rng: np.random.Generator) -> Point:
        """Propose m, and shapes to suit it, from Laplace's approximation."""
        m = np.array(pick(self._proposal[1], rng) + 1)
        logs = self._propose_shapes(m, rng).T.ravel()
        return {"m": m} | {
            f"{name}_log__": np.array(x) for name, x in zip(SHAPES, logs, strict=True)
        }

    def log_proposal(self, point: Point) -> float:
        """Return the log density with which `propose` gives this point."""
        m = point["m"]
        logs = np.array([point[f"{name}_log__"] for name in SHAPES]).reshape(2, 2).T
        return np.log(self._proposal[0][m - 1]) + self._log_shape_proposal(m, logs).sum()

    def complete(self, chain: Draws, rng: np.random.Generator) -> Draws:
        """Return a chain as `draw` would; it already is."""
        return {name: chain[name] for name in (*SHAPES, "m")}

    def sampled_mass(self, chain: Draws) -> np.ndarray:
        """Average P(m | a, b, c, d) over a chain, which is far less noisy than counting m."""
        from scipy.special import betaln, softmax

        a, b, c, d = (chain[name] for name in SHAPES)
        contrasts = np.stack([betaln(c, d) - betaln(a, b), c - a, d - b], axis=1)
        blocks = np.array_split(contrasts, 1 + a.size * self.rows.size // 2**20)
        total = sum(softmax(block @ self._statistics[0].T, axis=1).sum(axis=0) for block in blocks)
        return np.roll(total, 1) / a.size

    @cached_property
    def _weights(self) -> np.ndarray:
        if np.ptp(self.observed) == 0:
            return np.arange(1.0, self.rows.size + 1) // self.rows.size  # all on m = n
        return switchpoint_weights(self.observed)

    @cached_property
    def _laplace(self) -> np.ndarray:
        """The mode and Cholesky factor for each side and m; a unit one for the empty segment."""
        segments = self._statistics.reshape(-1, 3)[:-1]
        fits = [*(laplace(*segment) for segment in segments), (0, 0, 1, 0, 1)]
        return np.array(fits).T.reshape(5, 2, -1)

    @cached_property
    def _proposal(self) -> tuple[np.ndarray, np.ndarray]:
        x, y, xx, _, yy = self._laplace
        evidence = _log_density(x, y, *np.moveaxis(self._statistics, -1, 0))
        evidence += np.log(2 * np.pi * xx * yy)
        evidence[1, -1] = 0.0
        log_weights = evidence.sum(axis=0)
        return defensive(np.exp(log_weights - log_weights.max()))

    def _propose_shapes(self, m: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return log shapes, as [[a, c], [b, d]]; with no change, c and d follow their prior."""
        x, y, xx, yx, yy = self._laplace[:, :, m - 1]
        u, v = rng.standard_normal((2, *x.shape)) / np.sqrt(
            rng.chisquare(_TAIL_DOF, x.shape) / _TAIL_DOF
        )
        proposed = np.array([x + xx * u, y + yx * u + yy * v])
        empty = self._statistics[:, m - 1, 0] == 0
        if empty.any():
            proposed[:, empty] = np.log(rng.gamma(SHAPE, 1 / RATE, (2, empty.sum())))
        return proposed

    def _log_shape_proposal(self, m: np.ndarray, logs: np.ndarray) -> np.ndarray:
        x, y, xx, yx, yy = self._laplace[:, :, m - 1]
        u = (logs[0] - x) / xx
        v = (logs[1] - y - yx * u) / yy
        density = -(_TAIL_DOF / 2 + 1) * np.log1p((u * u + v * v) / _TAIL_DOF)
        density -= np.log(2 * np.pi * xx * yy)
        empty = self._statistics[:, m - 1, 0] == 0
        if empty.any():
            density[empty] = _log_density(*logs[:, empty], 0.0, RATE, RATE)
        return density
