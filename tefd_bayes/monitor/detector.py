"""From rows to flags: one run's passage through a baseline, in a single compiled call."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from tefd_bayes._shared.archive import State
from tefd_bayes._shared.bundle import bundle
from tefd_bayes._shared.jit import kernel
from tefd_bayes.features.bank import filter_rows
from tefd_bayes.monitor.alarm import latch, new_latch, weigh, weigh_cells
from tefd_bayes.monitor.baseline import Baseline
from tefd_bayes.monitor.gaussian import ModelArrays, predict_errors
from tefd_bayes.monitor.scales import fill_channels, fill_z_scores, new_bank, new_recent, z_factors
from tefd_bayes.monitor.sensors import screen
from tefd_bayes.monitor.steps import hold_steps, new_steps
from tefd_bayes.monitor.storage import stored
from tefd_bayes.monitor.tables import chunks

_TILE_ROWS = 16  # whose running statistics stay in the processor's cache
_N_ROWS, _CALM_ROWS = range(2)


class Block(NamedTuple):
    """What the detector makes of some consecutive rows. The arrays are by row first.

    Attributes
    ----------
    levels, residuals : ndarray
        Each cell in standard deviations from its normal mean, and from its prediction.
    condition : ndarray
        Whether each cell's sensor is working, frozen or missing.
    evidence : ndarray
        Each cell's score.
    scores, windows, flags : ndarray
        Each row's score, the length of the statistic that gave it, and whether it is flagged.
    is_quiet : bool
        Whether no row is flagged, and no sensor frozen or missing.
    """

    levels: np.ndarray
    residuals: np.ndarray
    condition: np.ndarray
    evidence: np.ndarray
    scores: np.ndarray
    windows: np.ndarray
    flags: np.ndarray
    is_quiet: bool


class _Constants(NamedTuple):
    mean: np.ndarray
    spread: np.ndarray
    patience: np.ndarray
    least_step: np.ndarray
    model: ModelArrays
    energies: np.ndarray
    filters: np.ndarray
    starts: np.ndarray
    factors: np.ndarray
    weights: np.ndarray
    cell_weights: np.ndarray
    release: float
    fade: float


class _Memory(NamedTuple):
    sensors: np.ndarray
    last_rows: np.ndarray
    recent: np.ndarray
    bank: np.ndarray
    steps: np.ndarray
    latch: np.ndarray
    counts: np.ndarray


class Detector:
    """Follows one run. Any way of cutting the run gives the same flags."""

    def __init__(self, baseline: Baseline) -> None:
        sensors, alarm, width = baseline.sensors, baseline.alarm, baseline.width
        bank = new_bank(len(alarm.gains), width)
        self._constants = _Constants(
            sensors.mean,
            sensors.spread,
            sensors.patience,
            sensors.least_step,
            baseline.model.arrays,
            alarm.energies,
            bank.filters,
            bank.starts,
            z_factors(alarm.gains),
            alarm.channel_weights,
            alarm.cell_weights,
            float(alarm.release),
            float(alarm.fade),
        )
        self._memory = _Memory(
            sensors.new_memory(),
            np.full((baseline.model.lags, width), np.nan),
            new_recent(width),
            bank.history,
            new_steps(width),
            new_latch(),
            np.array([0, bank.span]),
        )

    @cached_property
    def _bundle(self) -> Any:
        return bundle((self._constants, self._memory))

    def __getstate__(self) -> State:
        return {"_constants": self._constants, "_memory": self._memory}

    def forget_last_rows(self) -> None:
        """Predict the next row without the ones before it, as after a gap in time."""
        self._memory.last_rows.fill(np.nan)

    def push(self, values: np.ndarray) -> Block:
        """Take the next rows, as a C-contiguous float array."""
        return Block._make(_detect(values, self._bundle))

    def follow(self, values: np.ndarray) -> Iterator[tuple[slice, Block]]:
        """Take any number of rows, piece by piece."""
        for rows in chunks(*values.shape):
            yield rows, self.push(np.array(values[rows], order="C"))

    def to_state(self) -> State:
        """Return a copy of what the next rows depend on."""
        return {name: array.copy() for name, array in self._memory._asdict().items()}

    def restore(self, state: State) -> Self:
        """Go on from `to_state`."""
        for name, array in self._memory._asdict().items():
            array[...] = stored(state[name], *array.shape, dtype=array.dtype.type)
        return self


@kernel
def _detect(values: np.ndarray, run: Any) -> tuple:
    known, memory = run.content
    (n_rows, width), lags, n_levels = values.shape, len(memory.last_rows), len(known.factors)
    levels, condition = np.empty((n_rows, width)), np.empty((n_rows, width), np.int8)
    trusted = np.empty((lags + n_rows, width))
    _copy(memory.last_rows, trusted)
    habits = known.mean, known.spread, known.patience
    is_quiet = not screen(values, *habits, memory.sensors, levels, trusted[lags:], condition)
    _copy(trusted[n_rows:], memory.last_rows)
    residuals = predict_errors(known.model, trusted)

    evidence, scores = np.empty((n_rows, width)), np.empty(n_rows)
    windows, flags = np.empty(n_rows, np.int64), np.empty(n_rows, np.bool_)
    weigh_cells(levels, residuals, known.cell_weights, evidence)
    for start in range(0, n_rows, _TILE_ROWS):
        stop, counts = min(start + _TILE_ROWS, n_rows), memory.counts
        channels = np.empty((stop - start, 3 * width))
        means = np.empty((1, stop - start, n_levels, 3 * width))
        statistics = np.empty((stop - start, n_levels, 3 * width), np.float32)
        fill_channels(residuals[start:stop], known.energies, memory.recent, channels)
        filter_rows(channels, known.filters, memory.bank, known.starts, counts[_N_ROWS], means)
        fill_z_scores(means[0], known.factors, statistics)
        outputs = evidence[start:stop], scores[start:stop], windows[start:stop]
        counts[_CALM_ROWS] = weigh(statistics, known.weights, counts[_CALM_ROWS], *outputs)
        counts[_N_ROWS] += stop - start
    hold_steps(trusted[lags:], known.least_step, memory.steps, evidence, scores)
    latch(scores, known.release, known.fade, memory.latch, flags)
    for flag in flags:
        is_quiet &= not flag
    return levels, residuals, condition, evidence, scores, windows, flags, is_quiet


@kernel
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    """Copy into the first rows of `target`; a slice assignment would take seconds to compile."""
    for row in range(len(source)):
        for j in range(source.shape[1]):
            target[row, j] = source[row, j]
