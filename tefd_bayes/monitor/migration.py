"""Bring what format 1 stored into today's form. Only data is changed; one detector runs on both."""

import numpy as np

from tefd_bayes._shared.archive import State
from tefd_bayes.monitor import constants
from tefd_bayes.monitor.alarm.statistics import ENERGY, JUMP, SLOW_SPAN, SOURCES, SPANS
from tefd_bayes.monitor.baseline import Backtest
from tefd_bayes.monitor.events.episode import NO_SLOT
from tefd_bayes.monitor.naming.signature import DEVIATION as DEVIATION_MOMENT
from tefd_bayes.monitor.naming.signature import FEATURES
from tefd_bayes.monitor.normal.gaussian import Dynamics
from tefd_bayes.monitor.normal.regimes import DEVIATION, LEVEL, Regimes
from tefd_bayes.monitor.normal.regression import Regression
from tefd_bayes.monitor.storage import to_state

_OLD_FEATURES = {"tree": list(FEATURES[:7]), "fuzzy": list(FEATURES[:3])}
_OLD_DRIFTING = 0.5
_OLD_ROWS_TO_A_DEGREE = 2.75  # of freedom, in its energy of four-row sums
_UNTESTED = 1.7  # room for a statistic that has never been run on the model's baseline


def upgraded_monitor(state: State) -> State:
    """Return a monitor's state in today's form.

    Format 1 has the dynamics, the faults and the rules. The expected values are linear ones from
    its covariance, and each limit comes from that of its nearest statistic.
    """
    if "layout" in state:
        return state
    old, ignored, kind = state["baseline"], dict(state["ignored"]), state["settings"]["classifier"]
    sensors, width = old["sensors"], len(old["sensors"]["mean"])
    regression, zeros = _regression(old), np.zeros(width)
    signals = dict.fromkeys(("tolerance", "direction", "period", "valid_rows"), zeros)
    signals |= {
        "mean": sensors["mean"],
        "spread": sensors["spread"],
        "patience": sensors["patience"].T,
    }
    dynamics = Dynamics.of_one_group(*map(old["model"].get, ("centre", "precision", "noise")))
    model = {
        "signals": signals,
        "dynamics": to_state(dynamics),
        "regression": to_state(regression),
        "regimes": to_state(Regimes.baseline(width)),
        "wander": sensors["wander"] * constants.DRIFTING / _OLD_DRIFTING,
        "is_input": zeros,
    }
    exemplars = [
        (name, own | {"ages": np.full(len(own["patterns"]), np.inf)})
        for name, own in state["namer"]["likenesses"]
    ]
    expert = {"kind": kind, "classifier": state["namer"]["classifier"], "exemplars": exemplars}
    layout = {
        "names": state["columns"],
        "inputs": [],
        "ignored": ignored,
        "states": {},
        "units": {},
    }
    layout["sensors"] = [name for name in state["columns"] if name not in ignored]
    return {
        "settings": state["settings"],
        "layout": layout | {"running": None, "has_clock": False},
        "interval": state["interval"],
        "baseline": {
            "model": model,
            "alarm": _alarm(old),
            "backtest": Backtest()._asdict(),
            "n_rows": old["n_rows"],
        },
        "experts": [expert | {"features": _OLD_FEATURES[kind]}] * bool(exemplars),
        "left_out": [],
        "accepted": [],
    }


def _regression(old: State) -> Regression:
    from tefd_bayes.monitor.normal.selection import choose_parents

    is_steady = old["sensors"]["wander"] <= _OLD_DRIFTING
    width = len(is_steady)
    covariance = np.linalg.inv(old["model"]["precision"])[-width:, -width:]
    factors, coefficients, counts, noise = [], [], [0], []
    for j in range(width):
        parents = choose_parents(covariance, j, is_steady & is_steady[j])
        slopes = np.linalg.solve(covariance[np.ix_(parents, parents)], covariance[parents, j])
        factors += [(parent, width) for parent in parents]
        coefficients += [*slopes]
        counts.append(len(parents))
        noise.append(min(covariance[j, j], 1) - slopes @ covariance[parents, j])
    terms = np.zeros((len(factors), 4))
    terms[:, 0] = coefficients
    return Regression(
        basis_starts=np.arange(width + 1),
        rates=np.ones(width),
        knots=np.full(width, np.nan),
        lag_errors=np.zeros(width),
        term_starts=np.cumsum(counts),
        factors=np.array(factors, int).reshape(-1, 2),
        terms=terms,
        noise=np.sqrt(np.maximum(noise, constants.LEAST_DEVIATION**2)),
    )


def _alarm(old: State) -> State:
    alarm, step = old["alarm"], old["sensors"]["least_step"]
    innovation, level = 1 / alarm["cell_weights"]
    limits = np.empty((len(SPANS), len(level)))
    limits[SOURCES == LEVEL] = level
    limits[SOURCES == DEVIATION] = _UNTESTED * level
    limits[SOURCES == JUMP] = _UNTESTED * np.maximum(step, innovation)
    for statistic in np.flatnonzero(SOURCES == ENERGY):
        span, n_windows = SPANS[statistic], len(alarm["gains"])
        nearest = min(int(np.log2(span)), n_windows) - 1
        weights = alarm["weights"][nearest].max() * alarm["gains"][nearest, 2]
        limit = _UNTESTED / (weights * np.sqrt(2 * min(span, 2**n_windows) / _OLD_ROWS_TO_A_DEGREE))
        # It clipped its residuals, and so let through a spike that today's energies would not.
        limits[statistic] = np.maximum(limit, np.sqrt(1 + innovation**2 / span) - 1)
    return {
        "usual_energy": alarm["energies"][1] / SLOW_SPAN,
        "weights": 1 / limits,
        "release": constants.RELEASE,
    }


def upgraded_stream(state: State, fresh: State) -> State:
    """Return a stream's state in today's form, given the `fresh` one of the model that takes it.

    Format 1 did not name its sensors, so they are that model's if their number is the same.
    """
    if "sensors" in state:
        return state
    tracker = state["tracker"]
    width = tracker["history"]["levels"].shape[1]
    episodes, votes = [], []
    for old in tracker["episodes"]:
        evidence, count, level, square = old["totals"]
        facts = ("number", "kind", "alarm", "earliest", "end", "end_time", "n_flagged")
        surprise = count * (1 + evidence / old["n_flagged"]) ** 2
        totals = [count, level, square, 0 * count, 0 * count, surprise]
        episodes.append(
            {name: old[name] for name in facts}
            | {
                "slot": 0 if old["kind"] == "process" else NO_SLOT,
                "sums": {
                    "totals": np.array(totals),
                    "background": np.zeros((3, width)),
                    "stuck": old["stuck"],
                },
                "load": float(evidence.max()),
                "context": old["context"] and _rows(old["context"]),
            }
        )
        sums = np.insert(old["ballot"]["sums"], DEVIATION_MOMENT, 0, axis=0)
        votes.append(old["ballot"] | {"sums": sums, "announced": old["announced"]})
    is_same_width = width == len(fresh["sensors"])
    return {
        "model": None,
        "sensors": fresh["sensors"] if is_same_width else list(range(width)),
        "scales": fresh["scales"] if is_same_width else np.zeros((2, width)),
        "last_time": state["last_time"],
        "detector": {"readings": state["detector"]["sensors"]},
        "tracker": tracker | {"episodes": episodes, "history": _rows(tracker["history"])},
        "votes": votes,
    }


def _rows(old: State) -> State:
    kinds = old["levels"], np.zeros_like(old["levels"]), old["residuals"], old["condition"]
    return {"start": old["start"], "times": old["times"], "cells": np.stack(kinds, axis=1)}
