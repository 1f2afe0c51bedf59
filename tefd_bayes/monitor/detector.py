"""From rows to flags: the baseline that normal data gives, and its use on one run."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import NamedTuple, Self

import numpy as np

from tefd_bayes._shared.archive import State
from tefd_bayes.monitor.alarm import Alarm, chunks, new_latch
from tefd_bayes.monitor.calibration import calibrate
from tefd_bayes.monitor.gaussian import NormalModel
from tefd_bayes.monitor.normal import fit_normal_model
from tefd_bayes.monitor.sensors import DRIFTING, Sensors
from tefd_bayes.monitor.storage import stored


@dataclass(frozen=True)
class Baseline:
    """All that was learned from normal data."""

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


class Block(NamedTuple):
    """What the detector makes of some consecutive rows. All but the last are by row first.

    Attributes
    ----------
    levels, residuals : ndarray
        Each cell in standard deviations from its normal mean, and from its prediction.
    condition : ndarray
        Whether each cell's sensor is working, frozen or missing.
    evidence, statistics : ndarray
        The score of each cell, and of each of its running statistics.
    scores, flags : ndarray
    troubled : bool
        Whether any sensor is frozen or missing in any row.
    """

    levels: np.ndarray
    residuals: np.ndarray
    condition: np.ndarray
    evidence: np.ndarray
    statistics: np.ndarray
    scores: np.ndarray
    flags: np.ndarray
    troubled: bool

    def part(self, rows: slice) -> "Block":
        """Return some of the rows."""
        if len(self.flags) == 1:
            return self
        return Block._make([*(array[rows] for array in self[:-1]), self.troubled])

    def trigger(self, row: int) -> tuple[int, int]:
        """Return the window and the sensor of the statistic that gave a row its score."""
        sensor = int(self.evidence[row].argmax())
        by_level = self.statistics[row, :, :, sensor].max(axis=1)
        is_single_row = by_level.max() < self.scores[row]
        return 1 if is_single_row else 2 << int(by_level.argmax()), sensor


class Detector:
    """One run's passage through a baseline. Any way of cutting the run gives the same flags."""

    def __init__(self, baseline: Baseline) -> None:
        self._baseline = baseline
        self._memory = baseline.sensors.new_memory()
        self._scales = baseline.alarm.new_scales()
        self._latch = new_latch()
        self.forget_last_rows()

    def forget_last_rows(self) -> None:
        """Predict the next row without the ones before it, as after a gap in time."""
        self._last_rows = np.full((self._baseline.model.lags, self._baseline.width), np.nan)

    def push(self, values: np.ndarray) -> Block:
        """Take the next rows, as a C-contiguous float array."""
        baseline, lags = self._baseline, len(self._last_rows)
        trusted = np.empty((lags + len(values), values.shape[1]))
        trusted[:lags] = self._last_rows
        levels, condition, troubled = baseline.sensors.screen(values, self._memory, trusted[lags:])
        self._last_rows = trusted[-lags:]
        residuals = baseline.model.residuals(trusted)
        scores, evidence, statistics = baseline.alarm.score(levels, residuals, self._scales)
        flags = baseline.alarm.flag(scores, self._latch)
        return Block(levels, residuals, condition, evidence, statistics, scores, flags, troubled)

    def follow(self, values: np.ndarray) -> Iterator[tuple[slice, Block]]:
        """Take any number of rows, piece by piece."""
        for rows in chunks(*values.shape):
            yield rows, self.push(np.array(values[rows], order="C"))

    def to_state(self) -> State:
        """Return a copy of what the next rows depend on."""
        return {
            "memory": self._memory.copy(),
            "last_rows": self._last_rows.copy(),
            "scales": self._scales.to_state(),
            "latch": self._latch.copy(),
        }

    def restore(self, state: State) -> Self:
        """Go on from `to_state`."""
        self._memory = stored(state["memory"], *self._memory.shape)
        self._last_rows = stored(state["last_rows"], *self._last_rows.shape)
        self._scales.restore(state["scales"])
        self._latch = stored(state["latch"], *self._latch.shape)
        return self
