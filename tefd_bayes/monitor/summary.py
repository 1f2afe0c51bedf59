"""What fitting found, as plain values."""

from typing import Any

import numpy as np

from tefd_bayes.monitor import constants
from tefd_bayes.monitor.alarm.statistics import ENERGY, SOURCES, SPANS
from tefd_bayes.monitor.baseline import Baseline
from tefd_bayes.monitor.model import Model
from tefd_bayes.monitor.normal.residuals import DEVIATION, LEVEL

_WEEK = 7 * 86_400e9


def summarise(model: Model) -> dict[str, Any]:
    """Return the facts of `FaultMonitor.summary` that come from the fit."""
    layout, (normal, alarm, backtest, n_rows) = model.layout, model.baseline
    names, signals = np.array(layout.signals, object), normal.signals
    is_sensor, n_tested = ~normal.is_input, backtest.n_rows
    weeks = n_tested * (model.interval or 0) / _WEEK
    parents = [list(dict.fromkeys(names[row])) for row in normal.regression.parents()]
    return {
        "normal_rows": n_rows,
        "seconds_between_rows": model.interval and model.interval / 1e9,
        "sensors": len(layout.sensors),
        "ignored_sensors": dict(layout.ignored),
        "drifting_sensors": names[is_sensor & (normal.wander > constants.DRIFTING)].tolist(),
        "counters": names[signals.direction * signals.mean != 0].tolist(),
        "angles": names[signals.period != 0].tolist(),
        "units": dict(layout.units),
        "states": dict(layout.states),
        "predicted_from": dict(zip(layout.sensors, parents, strict=False)),
        "band": dict(zip(layout.sensors, normal.bands().tolist(), strict=False)),
        "smallest_change": dict(
            zip(layout.sensors, smallest_changes(model.baseline).tolist(), strict=False)
        ),
        "left_out": [period._asdict() for period in model.left_out],
        "accepted": [period._asdict() for period in model.accepted],
        "backtest": {
            "rows": n_tested,
            "false_alarm_rate": backtest.n_flagged / n_tested if n_tested else None,
            "false_events": backtest.n_events,
            "false_events_per_week": backtest.n_events / weeks if weeks else None,
        },
        "lags": normal.dynamics.lags,
        "longest_window": int(SPANS[alarm.weights.any(axis=1)].max()),
        "faults": list(model.namer.faults),
        "named_by": list({expert.classifier.kind: None for expert in model.namer.experts}),
        "rules": len(model.namer.rules),
    }


def smallest_changes(baseline: Baseline) -> np.ndarray:
    """Return the least lasting offset of each signal alone that reaches a limit, in its units."""
    normal, alarm = baseline[:2]
    gains = np.abs(normal.dynamics.step_responses()[-1])
    with np.errstate(divide="ignore", invalid="ignore"):
        limits = 1 / alarm.weights.astype(float)
        slow = np.sqrt(((1 + limits[SOURCES == ENERGY]) ** 2 - 1) * alarm.usual_energy) / gains
        offsets = [
            *slow,
            *limits[SOURCES == DEVIATION] * normal.regression.noise,
            *limits[SOURCES == LEVEL],
        ]
        return np.min(offsets, axis=0) * normal.signals.spread
