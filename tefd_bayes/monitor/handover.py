"""Fit one model's stream state to another model of the plant, so that its open events go on."""

import numpy as np

from tefd_bayes._shared.archive import State
from tefd_bayes.monitor.events.episode import COUNT, DEVIATION_SQUARE, EXPECTED, LEVEL, LEVEL_SQUARE
from tefd_bayes.monitor.events.history import CONDITIONS, EXPECTATIONS, LEVELS


def handed_over(old: State, fresh: State) -> State:
    """Return the `old` state in the sensors and scales of the `fresh` one.

    The detector starts again, but for how long each reading has been held or absent.
    A sensor that the old model lacked has no past.
    """
    known = {name: place for place, name in enumerate(old["sensors"])}
    places = [known.get(name, -1) for name in fresh["sensors"]]

    def moved(array: np.ndarray, absent: float = 0) -> np.ndarray:
        return np.insert(array, len(known), absent, axis=-1)[..., places]

    (old_mean, old_spread), (mean, spread) = moved(old["scales"]), fresh["scales"]
    has_scale = (spread > 0) & (old_spread > 0)
    gain = np.divide(old_spread, spread, out=np.ones(len(mean)), where=has_scale)
    shift = np.divide(old_mean - mean, spread, out=np.zeros(len(mean)), where=has_scale)

    def rows(state: State) -> State:
        cells = moved(state["cells"], np.nan)
        cells[:, [LEVELS, EXPECTATIONS]] = gain * cells[:, [LEVELS, EXPECTATIONS]] + shift
        cells[:, CONDITIONS] = np.nan_to_num(cells[:, CONDITIONS])
        return state | {"cells": cells}

    def episode(state: State) -> State:
        sums = {name: moved(array) for name, array in state["sums"].items()}
        totals = sums["totals"]
        totals[[LEVEL, EXPECTED]] *= gain
        totals[[LEVEL_SQUARE, DEVIATION_SQUARE]] *= gain**2
        totals[LEVEL_SQUARE] += shift * (2 * totals[LEVEL] + shift * totals[COUNT])
        totals[[LEVEL, EXPECTED]] += shift * totals[COUNT]
        return state | {"sums": sums, "context": state["context"] and rows(state["context"])}

    tracker = old["tracker"]
    episodes = [episode(one) for one in tracker["episodes"]]
    readings = moved(old["detector"]["readings"][:, : len(known)])
    readings[0, np.array(places) < 0] = np.nan
    return old | {
        "readings": readings,
        "tracker": tracker | {"history": rows(tracker["history"]), "episodes": episodes},
        "votes": [votes | {"sums": moved(votes["sums"])} for votes in old["votes"]],
    }
