"""One run's passage from readings to the strength of each event."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Annotated, Any, NamedTuple, cast

import numpy as np
from numba import typeof

from tefd_bayes._shared.bundle import bundle
from tefd_bayes._shared.jit import inlined, kernel
from tefd_bayes.monitor.alarm.statistics import (
    N_MEMORIES,
    N_STATISTICS,
    SLOW_SPAN,
    Alarm,
    evidence_of,
)
from tefd_bayes.monitor.events.grouping import N_SLOTS, Rules, Slots, group, rules
from tefd_bayes.monitor.events.history import CONDITIONS, EXPECTATIONS, INNOVATIONS, LEVELS, Rows
from tefd_bayes.monitor.normal.gaussian import Predictor, innovations_of
from tefd_bayes.monitor.normal.model import NormalModel
from tefd_bayes.monitor.normal.regression import plausible
from tefd_bayes.monitor.normal.residuals import (
    INNOVATION,
    Past,
    ResidualModel,
    residual_model,
    residuals_of,
)
from tefd_bayes.monitor.normal.signals import Signals, encode
from tefd_bayes.monitor.tables import chunks


class Detection(NamedTuple):
    """What the detector makes of some consecutive rows. The arrays are by row first.

    Attributes
    ----------
    cells : ndarray
        As in `Rows`, for every signal.
    scores, strengths : ndarray
        See `events.grouping`.
    changes : ndarray
        Whether an event opens, calms or ends in the row, or an instrument's condition changes.
    """

    cells: np.ndarray
    scores: np.ndarray
    strengths: np.ndarray
    changes: np.ndarray

    @staticmethod
    def empty(n_rows: int, width: int) -> "Detection":
        """Return room for some rows."""
        cells = np.empty((n_rows, 4, width), np.float32)
        return Detection(
            cells, np.empty(n_rows), np.empty((n_rows, N_SLOTS)), np.empty(n_rows, bool)
        )

    @property
    def flags(self) -> np.ndarray:
        """Whether each row belongs to a process event."""
        return self.strengths.max(axis=1) > 0

    def rows(self, start: int, times: np.ndarray, width: int) -> Rows:
        """Return what events are described from, for the first `width` signals: the sensors."""
        is_whole = width == self.cells.shape[2]
        return Rows(start, times, self.cells if is_whole else self.cells[..., :width].copy())


class Memory(NamedTuple):
    """What the next rows depend on, for each stage in turn."""

    readings: Annotated[np.ndarray, float, 3, "sensor"]
    window: Annotated[np.ndarray, float, "lag", "sensor"]
    past: Past
    statistics: Annotated[np.ndarray, np.float32, N_MEMORIES, "sensor"]
    slots: Slots


class _Stages(NamedTuple):
    signals: Signals
    predictor: Predictor
    residuals: ResidualModel
    alarm: Alarm
    rules: Rules


class Detector:
    """Follows one run. Any way of cutting the run gives the same results."""

    def __init__(self, model: NormalModel, alarm: Alarm) -> None:
        residuals = residual_model(model.dynamics, model.regression, model.regimes, model.is_input)
        width = len(model.wander)
        predictor = model.dynamics.predictor(alarm.usual_energy * SLOW_SPAN)
        self._stages = _Stages(model.signals, predictor, residuals, alarm, rules())
        self.memory = Memory(
            model.signals.new_memory(),
            model.dynamics.new_memory(),
            Past.none(residuals),
            alarm.new_memory(),
            Slots.empty(width),
        )
        # The last row's conditions and signs of strength; a first row always differs.
        self._pattern = np.full(width + N_SLOTS, np.nan, np.float32)

    @cached_property
    def _bundle(self) -> Any:
        return bundle((self._stages, self.memory, self._pattern))

    @cached_property
    def _compiled(self) -> Any:
        """`_detect_one` without numba's look-up by type, which is a tenth of a row's time."""
        row, running, into = np.empty((1, 1)), np.empty(1, bool), Detection.empty(1, 1)
        types = tuple(map(typeof, (row, running, self._bundle, 0, *into)))
        return cast(Any, _detect_one).compile(types)

    def __getstate__(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in ("_stages", "memory", "_pattern")}

    def forget_last_rows(self) -> None:
        """Predict the next row without the ones before it, as after a gap in time."""
        self._forget_readings()
        self._forget_bases()

    def _forget_readings(self) -> None:
        self.memory.readings[0] = self.memory.window[:] = np.nan

    def _forget_bases(self) -> None:
        self.memory.past.bases[:] = self._stages.residuals.regression.new_memory()

    def start(
        self, values: np.ndarray, running: np.ndarray, is_after_gap: bool = False
    ) -> Callable[[], Detection]:
        """Take the next rows, as a C-contiguous float array, and whether the plant ran in each.

        Returns the rest of the work. That must be done in order, but another thread may do it
        while later rows are started.
        """
        if is_after_gap:
            self._forget_readings()
        started = _start(values, running, self._bundle)

        def finish() -> Detection:
            if is_after_gap:
                self._forget_bases()
            _finish(started, running, self._bundle, 0, *(found := Detection.empty(*values.shape)))
            return found

        return finish

    def write(
        self, row: np.ndarray, running: np.ndarray, into: Detection, at: int
    ) -> tuple[float, bool]:
        """Take one row in a single call, into a place that exists; return its score and change."""
        return self._compiled(row, running, self._bundle, at, *into)

    def follow(self, values: np.ndarray) -> Iterator[tuple[slice, Detection]]:
        """Take any number of rows, piece by piece. One with no value counts as a stop."""
        for rows in chunks(*values.shape):
            piece = np.array(values[rows], order="C")
            yield rows, self.start(piece, np.isfinite(piece).any(axis=1))()


@kernel
def _detect_one(
    row: np.ndarray,
    running: np.ndarray,
    run: Any,
    at: int,
    cells: np.ndarray,
    scores: np.ndarray,
    strengths: np.ndarray,
    changes: np.ndarray,
) -> tuple[float, bool]:
    _finish(_start(row, running, run), running, run, at, cells, scores, strengths, changes)
    return scores[at], changes[at]


@inlined
def _start(values: np.ndarray, running: np.ndarray, run: Any) -> tuple[np.ndarray, ...]:
    stages, memory, _ = run.content
    levels, trusted, condition = encode(stages.signals, values, running, memory.readings)
    return levels, trusted, condition, innovations_of(stages.predictor, trusted, memory.window)


@inlined
def _finish(
    started: tuple[np.ndarray, ...],
    running: np.ndarray,
    run: Any,
    at: int,
    cells: np.ndarray,
    scores: np.ndarray,
    strengths: np.ndarray,
    changes: np.ndarray,
) -> None:
    (stages, memory, pattern), (levels, trusted, condition, innovations) = run.content, started
    errors, expected, is_settling = residuals_of(
        stages.residuals, trusted, innovations, memory.past
    )
    last = np.empty((1, N_STATISTICS, levels.shape[1]), np.float32)
    evidence = evidence_of(stages.alarm, errors, running, memory.statistics, last)
    tops, shares = group(stages.rules, evidence, running & ~is_settling, memory.slots)
    (n_rows, width), ranges = levels.shape, stages.residuals.ranges
    for row in range(n_rows):
        out, n_changes = np.uintp(at + row), 0
        for j in range(width):
            level, low, high = levels[row, j], ranges[0, j], ranges[1, j]
            cells[out, LEVELS, j] = level
            cells[out, EXPECTATIONS, j] = plausible(expected[row, j], level, low, high)
        for j in range(width):
            cells[out, INNOVATIONS, j] = errors[row, INNOVATION, j]
            n_changes += pattern[j] != condition[row, j]
            cells[out, CONDITIONS, j] = pattern[j] = condition[row, j]
        for slot in range(N_SLOTS):
            strengths[out, slot], sign = shares[row, slot], np.sign(shares[row, slot])
            n_changes += pattern[width + slot] != sign
            pattern[width + slot] = sign
        scores[out], changes[out] = tops[row], n_changes > 0
