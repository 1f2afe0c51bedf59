"""Hand draws to ArviZ, in the container that its installed generation works with."""

from typing import Any

import arviz as az
import numpy as np
import xarray as xr

from tefd_bayes.changepoint.switchpoint import Draws, Switchpoint

_MOST_PREDICTIONS = 10_000_000  # values; a long series is replicated for its first draws only
_SAMPLE = ("chain", "draw")


def to_arviz(
    fitted: Switchpoint,
    draws: Draws,
    accepted: np.ndarray | None,
    length: int,
    facts: dict[str, float],
    rng: np.random.Generator,
) -> Any:
    """Return the groups of a posterior, with m as a position in a series of this length."""
    chains, count = draws["m"].shape
    coords = {"chain": np.arange(chains), "draw": np.arange(count)}
    positions = draws | {"m": np.append(fitted.rows, length)[draws["m"]]}
    posterior = {name: (_SAMPLE, values.copy()) for name, values in positions.items()}

    kept = int(np.clip(_MOST_PREDICTIONS // (chains * fitted.rows.size), 1, count))
    simulated = fitted.replicate({name: v[:, :kept].ravel() for name, v in draws.items()}, rng)
    predictive = ((*_SAMPLE, "position"), simulated.reshape(chains, kept, -1))
    name, rows = fitted.observed_name, {"position": fitted.rows}

    groups = {
        "posterior": xr.Dataset(posterior, coords, attrs=facts),
        "posterior_predictive": xr.Dataset(
            {name: predictive}, coords | rows | {"draw": np.arange(kept)}
        ),
        "observed_data": xr.Dataset({name: ("position", fitted.observed.copy())}, rows),
    }
    if accepted is not None:
        groups["sample_stats"] = xr.Dataset({"accepted": (_SAMPLE, accepted)}, coords)
    if az.__version__.startswith("0."):
        return az.InferenceData(**groups)
    return xr.DataTree.from_dict(groups)
