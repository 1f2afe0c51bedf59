"""Hand draws to ArviZ, in the container that its installed generation works with."""

from typing import Any

import arviz as az
import numpy as np
import xarray as xr

from tefd_bayes._shared.checks import check_count
from tefd_bayes.changepoint.inputs import Timeline
from tefd_bayes.changepoint.models.switchpoint import Draws, Switchpoint

_MOST_CELLS = 10_000_000  # of a pointwise group; a long series has one for its first draws only
_SAMPLE = ("chain", "draw")

Variables = dict[str, tuple[tuple[str, ...], np.ndarray]]  # further dimensions, and the values


def sample_shape(chains: int, draws: int) -> tuple[int, int]:
    """Check how many draws are asked for."""
    check_count("draws", draws, 1)
    check_count("chains", chains, 1)
    return chains, draws


def to_arviz(
    fitted: Switchpoint,
    states: Draws,
    accepted: np.ndarray | None,
    timeline: Timeline,
    facts: dict[str, Any],
    rng: np.random.Generator,
) -> Any:
    """Return every group of one series' posterior, from states by chain and draw."""
    chains, count = states["m"].shape
    rows, observed = fitted.observed
    along, coords = _row_coordinates(timeline.positions(rows), timeline.index)
    positions = np.append(timeline.positions(np.arange(timeline.times.size)), timeline.times.size)

    def first(draws: int) -> Draws:
        return {name: np.concatenate(values[:, :draws]) for name, values in states.items()}

    def variables(flat: Draws, chains: int) -> xr.Dataset:
        seen = fitted.complete(flat) | {"m": positions[fitted.draw_rows(flat["m"], rng)]}
        return _draws({name: ((), values.reshape(chains, -1)) for name, values in seen.items()})

    def pointwise(values: np.ndarray, chains: int) -> xr.Dataset:
        shaped = values.reshape(chains, -1, rows.size)
        return _draws({fitted.observed_name: ((along,), shaped)}, coords)

    kept = int(np.clip(_MOST_CELLS // (chains * rows.size), 1, count))
    prior = fitted.prior_given(fitted.draw_m(fitted.m_prior, kept, rng), rng)
    groups = {
        "posterior": variables(first(count), chains).assign_attrs(facts),
        "posterior_predictive": pointwise(fitted.replicate(first(kept), rng), chains),
        "log_likelihood": pointwise(fitted.log_likelihood(first(kept)), chains),
        "prior": variables(prior, 1),
        "prior_predictive": pointwise(fitted.replicate(prior, rng), 1),
        "observed_data": xr.Dataset({fitted.observed_name: (along, observed.copy())}, coords),
    }
    if accepted is not None:
        groups["sample_stats"] = _draws({"accepted": ((), accepted)})
    return _container(groups)


def table_to_arviz(
    posterior: Variables, table: np.ndarray, index: Any, sensors: list[Any], facts: dict[str, Any]
) -> Any:
    """Return a posterior, and the table with a column for each sensor that it describes."""
    along, coords = _row_coordinates(np.arange(len(table)), index)
    names = {"sensor": [str(name) for name in sensors]}
    used = names if any("sensor" in dims for dims, _ in posterior.values()) else {}
    observed = xr.Dataset({"y": ((along, "sensor"), table.copy())}, coords | names)
    draws = _draws(posterior, used).assign_attrs(facts)
    return _container({"posterior": draws, "observed_data": observed})


def _row_coordinates(positions: np.ndarray, index: Any) -> tuple[str, dict[str, Any]]:
    """Return the name of the rows' dimension, and its coordinates. netCDF keeps times in UTC."""
    if index is None or np.array_equal(index, np.arange(len(index))):
        return "position", {"position": positions}
    labels = index[positions]
    labels = labels.tz_convert(None) if getattr(labels, "tz", None) else labels
    labels = np.array([*map(str, labels)]) if labels.dtype.kind == "O" else labels.to_numpy()
    return "time", {"time": labels, "position": ("time", positions)}


def _draws(variables: Variables, coords: dict[str, Any] | None = None) -> xr.Dataset:
    data = xr.Dataset(
        {name: ((*_SAMPLE, *d), v.copy()) for name, (d, v) in variables.items()}, coords
    )
    return data.assign_coords({name: np.arange(data.sizes[name]) for name in _SAMPLE})


def _container(groups: dict[str, xr.Dataset]) -> Any:
    if az.__version__.startswith("0."):
        return az.InferenceData(**groups)
    return xr.DataTree.from_dict(groups)
