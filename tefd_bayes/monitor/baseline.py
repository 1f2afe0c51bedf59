"""All that a monitor learns from normal data."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Self

import numpy as np

from tefd_bayes._shared.archive import State
from tefd_bayes.monitor.alarm import Alarm
from tefd_bayes.monitor.calibration import calibrate
from tefd_bayes.monitor.gaussian import NormalModel
from tefd_bayes.monitor.normal import fit_normal_model
from tefd_bayes.monitor.sensors import DRIFTING, Sensors


@dataclass(frozen=True)
class Baseline:
    """Each sensor's habits, how they move together, and the alarm's limits."""

    sensors: Sensors
    model: NormalModel
    alarm: Alarm
    n_rows: int

    @classmethod
    def fit(
        cls, stretches: Sequence[np.ndarray], watched: np.ndarray, false_alarm_rate: float
    ) -> Self:
        """Learn the watched columns from unbroken stretches of normal rows."""
        values = np.ascontiguousarray(np.vstack([rows[:, watched] for rows in stretches]))
        values[np.isinf(values)] = np.nan
        sensors = Sensors.fit(values)
        values -= sensors.mean
        values /= sensors.spread
        parts = np.split(values, np.cumsum([len(rows) for rows in stretches[:-1]], dtype=int))
        model, levels, residuals = fit_normal_model(parts, sensors.wander > DRIFTING)
        alarm = calibrate(levels, residuals, sensors.wander, false_alarm_rate)
        return cls(sensors, model, alarm, len(values))

    @property
    def width(self) -> int:
        """The number of sensors."""
        return len(self.sensors.mean)

    def to_state(self) -> State:
        """Return JSON values and arrays."""
        return asdict(self)

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild from `to_state`."""
        sensors, alarm = Sensors.from_state(state["sensors"]), Alarm.from_state(state["alarm"])
        model = NormalModel.from_state(state["model"])
        if not len(sensors.mean) == len(model.noise) == alarm.gains.shape[-1]:
            raise ValueError("the parts of the baseline differ in their number of sensors")
        return cls(sensors, model, alarm, int(state["n_rows"]))
