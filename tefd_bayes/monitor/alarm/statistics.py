"""Running statistics of the residuals, each held against its limit.

The averages are exponentially weighted (Roberts, 1959, Technometrics 1). An *energy* is the
mean square of the innovation's slow part, which grows with an offset and with noise alike.
"""

from typing import Annotated, NamedTuple

import numpy as np

from tefd_bayes._shared.jit import inlined, kernel_with
from tefd_bayes.monitor.normal.residuals import DEVIATION, INNOVATION, LEVEL, ROOM
from tefd_bayes.monitor.storage import PerSensor

ENERGY, JUMP = 3, 4
SOURCES = np.array([*[ENERGY] * 3, *[DEVIATION] * 3, LEVEL, JUMP])
SPANS = np.array([8, 32, 128, 1, 8, 32, 1, 1])  # the rows that each averages over
N_STATISTICS = len(SPANS)
MOTION, POSITION, SUDDENNESS = range(3)  # the kinds of evidence

SLOW_SPAN = 4
_LONG_SPAN = 32
_KINDS = np.select([SOURCES == ENERGY, SOURCES == JUMP], [MOTION, SUDDENNESS], POSITION)
_RATES = (2 / (SPANS + 1)).astype(np.float32)
_RECENT_RATE = 0.2  # of the mean from which a jump is measured
_RAISED, N_MEMORIES = N_STATISTICS, 2 * N_STATISTICS + 4
_SLOW, _RECENT, _BEFORE_STEP, _STEP_SIDE = range(2 * N_STATISTICS, N_MEMORIES)


class Alarm(NamedTuple):
    """How residuals become evidence, which is 1 at the limit.

    Attributes
    ----------
    usual_energy : ndarray
    weights : ndarray
        One over each statistic's limit; 0 for those not in use.
    release : float
        See `constants`.
    """

    usual_energy: PerSensor
    weights: Annotated[np.ndarray, np.float32, N_STATISTICS, "sensor"]
    release: float

    def new_memory(self) -> np.ndarray:
        """Return `evidence_of`'s memory at the start of a run."""
        memory = np.zeros((N_MEMORIES, len(self.usual_energy)), np.float32)
        memory[:N_STATISTICS][SOURCES == ENERGY], memory[_RECENT] = 1, np.nan
        return memory

    def statistics(self, residuals: np.ndarray) -> np.ndarray:
        """Return a run's statistics by row, statistic and signal, as they are without any limit."""
        n_rows, _, width = residuals.shape
        silent = self._replace(weights=0 * self.weights)
        values = np.empty((n_rows, N_STATISTICS, width), np.float32)
        evidence_of(silent, residuals, np.ones(n_rows, bool), self.new_memory(), values)
        return values


def sizes_of(statistics: np.ndarray) -> np.ndarray:
    """Return what is held against the limits: an energy counts only where it is high."""
    return np.where((SOURCES == ENERGY)[:, None], statistics, np.abs(statistics))


@kernel_with(fastmath={"nsz", "arcp", "contract"})
def evidence_of(
    alarm: Alarm,
    residuals: np.ndarray,
    running: np.ndarray,
    memory: np.ndarray,
    statistics: np.ndarray,
) -> np.ndarray:
    """Return the next rows' evidence, by row, kind and signal.

    Each statistic is also written to `statistics`, if that has a row for every row.
    """
    n_rows, _, width = residuals.shape
    evidence = np.zeros((n_rows, 3, width), np.float32)
    sources = np.empty((JUMP + 1, width), np.float32)
    one, release = np.float32(1), np.float32(alarm.release)
    for row in range(n_rows):
        if not running[row]:
            continue
        _read_sources(alarm, residuals[row], memory, sources)
        values = statistics[row if len(statistics) == n_rows else 0]
        for s in range(N_STATISTICS):
            rate, is_energy, source, kind = _RATES[s], SOURCES[s] == ENERGY, SOURCES[s], _KINDS[s]
            is_long, least = SPANS[s] >= _LONG_SPAN, release if SPANS[s] > 1 else one
            for j in range(width):
                mean = (one - rate) * memory[s, j] + rate * sources[source, j]
                value = np.sqrt(abs(mean)) - one if is_energy else mean
                size = (value if is_energy else abs(value)) * alarm.weights[s, j]
                # While a shorter average is over its limit, a long one sinks to release. It
                # then takes over only if the fault goes on, and so lets go soon after it ends.
                raised, held = memory[_RAISED + s, j], evidence[row, kind, j]
                ceiling = max(raised * (one - rate), release)
                if is_long and held > one and size > ceiling:
                    value, size = value * ceiling / size, ceiling
                    mean = (one + value) * (one + value) if is_energy else value
                is_raised = size >= (least if raised or (is_long and held >= one) else one)
                memory[s, j], memory[_RAISED + s, j] = mean, size * is_raised
                values[s, j] = value
                evidence[row, kind, j] = max(evidence[row, kind, j], size, np.float32(is_raised))
        _hold_steps(
            alarm.weights[-1], residuals[row, DEVIATION], sources[JUMP], memory, evidence[row]
        )
    return evidence


@inlined
def _read_sources(
    alarm: Alarm, residuals: np.ndarray, memory: np.ndarray, sources: np.ndarray
) -> None:
    """Write what each statistic averages. A missing cell shows nothing unusual."""
    rate, zero = np.float32(2 / (SLOW_SPAN + 1)), np.float32(0)
    for kind in (INNOVATION, DEVIATION, LEVEL):
        for j in range(sources.shape[1]):
            value = residuals[kind, j]
            sources[kind, j] = value if value == value else zero
    for j in range(sources.shape[1]):
        deviation, recent = residuals[DEVIATION, j], memory[_RECENT, j]
        away = abs(deviation) - (abs(recent) if deviation * recent > 0 else zero)
        sources[JUMP, j] = away if away > 0 and recent == recent else zero
        # A jump back to normal is unforeseen too, but it is no news of a fault.
        is_back = (abs(recent) - abs(deviation)) * alarm.weights[-1, j] > 1
        sources[INNOVATION, j] *= zero if is_back else 1 / residuals[ROOM, j]
        slow = memory[_SLOW, j] + rate * (sources[INNOVATION, j] - memory[_SLOW, j])
        memory[_SLOW, j], sources[ENERGY, j] = slow, slow * slow / np.float32(alarm.usual_energy[j])


@inlined
def _hold_steps(
    weights: np.ndarray,
    deviations: np.ndarray,
    jumps: np.ndarray,
    memory: np.ndarray,
    evidence: np.ndarray,
) -> None:
    """ResidualModel a signal that jumped from where it was before, until it is half-way back.

    A wandering signal's limit has room for a slow drift, which a jump must not hide in.
    """
    for j in range(len(weights)):
        side, deviation = memory[_STEP_SIDE, j], deviations[j]
        if side and deviation == deviation:
            size = (side * deviation - memory[_BEFORE_STEP, j]) * weights[j]
            back = side * (memory[_RECENT, j] - deviation) * weights[j]
            if size < 0.5 or back > 0.5 * max(size + back, 1):
                memory[_STEP_SIDE, j] = side = 0
        elif jumps[j] * weights[j] >= 1:
            memory[_STEP_SIDE, j] = side = np.sign(deviation)
            memory[_BEFORE_STEP, j] = abs(deviation) - jumps[j]
        if deviation == deviation:
            recent = memory[_RECENT, j] if memory[_RECENT, j] == memory[_RECENT, j] else deviation
            memory[_RECENT, j] = recent + _RECENT_RATE * (deviation - recent)
        if side and deviation == deviation:
            evidence[POSITION, j] = max(evidence[POSITION, j], 1)
