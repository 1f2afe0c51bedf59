"""A Gaussian over a window of rows, in which missing cells are integrated out exactly.

A window is the last few rows laid end to end, oldest first. With precision matrix P and missing
cells M, the precision of the rest is P - P[:, M] inv(P[M, M]) P[M, :], so the work grows with the
number of missing cells and not with the window.
"""

from typing import Annotated, NamedTuple

import numpy as np

from tefd_bayes._shared.jit import kernel, kernel_with
from tefd_bayes.monitor.storage import PerSensor

_VARIANCE, _OPTIMISM, _WHOLE_SCALE = range(3)


class Predictor(NamedTuple):
    """`Dynamics` as kernels take them.

    Attributes
    ----------
    centre, precision : ndarray
    present : ndarray
        The precision's rows for the window's newest cells.
    errors : ndarray of shape (3, n_sensors)
        Each signal's error variance, by how much the precision understates it, and the factor
        that standardises it when no cell is missing.
    """

    centre: np.ndarray
    precision: np.ndarray
    present: np.ndarray
    errors: np.ndarray


class Dynamics(NamedTuple):
    """How the signals move together from row to row.

    Attributes
    ----------
    centre, precision : ndarray
        Of a window.
    noise : ndarray
        Each signal's error on unseen rows, when predicted from the rest of the window.
    ranges : ndarray
        Each signal's lowest and highest level in the baseline.
    gain_errors : ndarray
        The variance to allow in each innovation, for a unit by which the signal in a row is out
        of range.
    """

    centre: Annotated[np.ndarray, float, "cell"]
    precision: Annotated[np.ndarray, float, "cell", "cell"]
    noise: PerSensor
    ranges: Annotated[np.ndarray, float, 2, "sensor"]
    gain_errors: Annotated[np.ndarray, np.float32, "sensor", "sensor"]

    @property
    def lags(self) -> int:
        """The rows before the present one that a window holds."""
        return len(self.centre) // len(self.noise) - 1

    def predictor(self) -> Predictor:
        """Return what `innovations_of` needs."""
        present = np.ascontiguousarray(self.precision[-len(self.noise) :])
        diagonal = self.precision.diagonal()[-len(self.noise) :]
        optimism = np.maximum(self.noise**2 * diagonal, max(np.median(self.noise**2 * diagonal), 1))
        errors = np.array([self.noise**2, optimism, 1 / (diagonal * self.noise)])
        return Predictor(self.centre, self.precision, present, errors)

    def gains(self) -> np.ndarray:
        """Return the lasting innovation of each signal, for a unit shift of the one in a row."""
        width = len(self.noise)
        present = self.predictor().present.reshape(width, -1, width)
        return present.sum(axis=1).T * self.predictor().errors[_WHOLE_SCALE]

    def step_responses(self) -> np.ndarray:
        """Return, by row and signal, the innovations that follow a unit step in that signal."""
        width = len(self.noise)
        own = self.precision[-width:].reshape(width, -1, width).diagonal(axis1=0, axis2=2)[::-1]
        return own.cumsum(axis=0) / (own[0] * self.noise)


@kernel
def innovations_of(model: Predictor, levels: np.ndarray, recent: np.ndarray) -> np.ndarray:
    """Return each cell's standardised error, given the rest of its window.

    `recent` holds the rows before these, and is moved on.
    """
    (n_rows, width), lags = levels.shape, len(recent)
    rows = np.empty((lags + n_rows, width))
    _copy(recent, rows)
    _copy(levels, rows[lags:])
    _copy(rows[n_rows:], recent)
    cells, windows = rows.ravel(), np.empty((n_rows, len(model.centre)))
    is_whole = _gather(cells, model.centre, width, windows)
    if n_rows == 1:  # a matrix product would spend longer rearranging its operands
        pulls = np.dot(model.present, windows[0]).reshape(1, width)
    else:
        pulls = np.dot(windows, model.present.T)
    if is_whole:
        for row in range(n_rows):
            for j in range(width):
                pulls[row, j] *= model.errors[_WHOLE_SCALE, j]
    else:
        _allow_for_gaps(cells, windows, model.precision, model.errors, pulls)
    return pulls


@kernel
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    """Copy into the first rows of `target`; a slice assignment would take seconds to compile."""
    for row in range(len(source)):
        for j in range(source.shape[1]):
            target[row, j] = source[row, j]


@kernel
def _gather(cells: np.ndarray, centre: np.ndarray, width: int, windows: np.ndarray) -> bool:
    """Copy out the centred windows, with zero for a missing cell; return whether none is."""
    for row in range(len(windows)):
        source = cells[row * width :]
        for k in range(len(centre)):
            windows[row, k] = source[k] - centre[k] if source[k] == source[k] else 0.0
    n_missing = 0
    for k in range(len(cells)):
        n_missing += cells[k] != cells[k]
    return n_missing == 0


@kernel_with(fastmath={"reassoc", "contract"})
def _dot(left: np.ndarray, right: np.ndarray, length: int) -> float:
    total = 0.0
    for k in range(length):
        total += left[k] * right[k]
    return total


@kernel
def _find_missing(window: np.ndarray, size: int, missing: np.ndarray) -> tuple[int, bool]:
    """List the missing cells; return their number and whether the list was overwritten."""
    count, changed = 0, False
    for k in range(size):
        if window[k] != window[k]:
            changed |= missing[count] != k
            missing[count] = k
            count += 1
    changed |= missing[count] != -1
    missing[count] = -1
    return count, changed


@kernel
def _factor(precision: np.ndarray, missing: np.ndarray, count: int, lower: np.ndarray) -> None:
    """Write the Cholesky factor of the missing cells' block of the precision."""
    for a in range(count):
        for b in range(a + 1):
            rest = precision[missing[a], missing[b]] - _dot(lower[a], lower[b], b)
            lower[a, b] = np.sqrt(max(rest, 1e-12)) if a == b else rest / lower[b, b]


@kernel
def _solve_rows(lower: np.ndarray, count: int, right: np.ndarray, width: int) -> None:
    """Replace the first rows and columns of `right` by ``inv(lower) @ right``."""
    for a in range(count):
        target = right[a]
        for b in range(a):
            weight, source = lower[a, b], right[b]
            for j in range(width):
                target[j] -= weight * source[j]
        weight = 1 / lower[a, a]
        for j in range(width):
            target[j] *= weight


@kernel
def _allow_for_gaps(
    cells: np.ndarray,
    windows: np.ndarray,
    precision: np.ndarray,
    errors: np.ndarray,
    pulls: np.ndarray,
) -> None:
    """Turn ``windows @ precision[:, present]`` into innovations, given the cells that exist."""
    size, width = len(precision), pulls.shape[1]
    first = size - width
    missing, explained = np.full(size + 1, -1), np.zeros(width)
    lower, coupling, pull = np.empty((0, 0)), np.empty((0, 0)), np.empty(size)
    for row in range(len(windows)):
        window, out = cells[row * width :], pulls[row]
        count, changed = _find_missing(window, size, missing)
        if count >= width and missing[count - width] == first:  # the whole row is missing
            for j in range(width):
                out[j] = np.nan
            missing[0] = -2  # nothing was factored for this list
            continue
        if changed:  # a dead sensor leaves the same cells missing row after row
            if count > len(lower):
                lower, coupling = np.empty((count, count)), np.empty((count, width))
            _factor(precision, missing, count, lower)
            for a in range(count):
                for j in range(width):
                    coupling[a, j] = precision[missing[a], first + j]
            _solve_rows(lower, count, coupling, width)
            for j in range(width):
                explained[j] = 0.0
            for a in range(count):
                for j in range(width):
                    explained[j] += coupling[a, j] ** 2
        for a in range(count):
            own = _dot(precision[missing[a]], windows[row], size)
            pull[a] = (own - _dot(lower[a], pull, a)) / lower[a, a]
            for j in range(width):
                out[j] -= coupling[a, j] * pull[a]
        for j in range(width):
            whole = precision[first + j, first + j]
            left = whole - explained[j]
            variance = errors[_VARIANCE, j] + errors[_OPTIMISM, j] * (1 / left - 1 / whole)
            is_missing = window[first + j] != window[first + j]
            out[j] = np.nan if is_missing else out[j] / (left * np.sqrt(variance))


@kernel
def complete(windows: np.ndarray, precision: np.ndarray, moments: np.ndarray) -> None:
    """Give the missing cells of centred windows their means; add their covariances to `moments`."""
    size = len(precision)
    missing, pull = np.full(size + 1, -1), np.empty(size)
    covariance = np.empty((0, 0))
    for row in range(len(windows)):
        window = windows[row]
        count, changed = _find_missing(window, size, missing)
        if changed:
            lower, inverse = np.empty((count, count)), np.zeros((count, count))
            _factor(precision, missing, count, lower)
            covariance = np.zeros((count, count))
            for a in range(count):
                inverse[a, a] = 1.0
            _solve_rows(lower, count, inverse, count)
            for k in range(count):
                for a in range(k + 1):
                    for b in range(k + 1):
                        covariance[a, b] += inverse[k, a] * inverse[k, b]
        for a in range(count):
            window[missing[a]] = 0.0
        for a in range(count):
            pull[a] = _dot(precision[missing[a]], window, size)
        for a in range(count):
            window[missing[a]] = -_dot(covariance[a], pull, count)
            for b in range(count):
                moments[missing[a], missing[b]] += covariance[a, b]
