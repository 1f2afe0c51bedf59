"""A Gaussian over a window of rows, in which missing cells are integrated out exactly.

A window is the last few rows laid end to end, oldest first. With precision matrix P and missing
cells M, the precision of the rest is P - P[:, M] inv(P[M, M]) P[M, :], so the work grows with the
number of missing cells and not with the window.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from tefd_bayes._shared.archive import State
from tefd_bayes._shared.jit import kernel, kernel_with
from tefd_bayes.monitor.storage import stored

_VARIANCE, _OPTIMISM, _WHOLE_SCALE = range(3)


class ModelArrays(NamedTuple):
    """A `NormalModel` as kernels take it.

    Attributes
    ----------
    centre, precision : ndarray
    present : ndarray
        The precision's rows for the window's newest cells.
    errors : ndarray of shape (3, n_sensors)
        Each sensor's error variance, by how much the precision understates it, and the factor
        that standardises it when no cell is missing.
    """

    centre: np.ndarray
    precision: np.ndarray
    present: np.ndarray
    errors: np.ndarray


@dataclass(frozen=True)
class NormalModel:
    """How the sensors move together in normal operation.

    Attributes
    ----------
    centre, precision : ndarray
        Of a window of standardised rows.
    noise : ndarray
        Each sensor's error on unseen rows, when predicted from the rest of the window.
    ridge : float
        What was added to the covariance's diagonal.
    """

    centre: np.ndarray
    precision: np.ndarray
    noise: np.ndarray
    ridge: float

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild from ``asdict(model)``."""
        centre, noise = stored(state["centre"], -1), stored(state["noise"], -1)
        if not 0 < len(noise) < len(centre) or len(centre) % len(noise):
            raise ValueError("the normal model's window is no whole number of rows")
        precision = stored(state["precision"], len(centre), len(centre))
        return cls(centre, precision, noise, float(state["ridge"]))

    @property
    def lags(self) -> int:
        """The rows before the present one that a window holds."""
        return len(self.centre) // len(self.noise) - 1

    @cached_property
    def arrays(self) -> ModelArrays:
        """What `predict_errors` needs."""
        present = np.ascontiguousarray(self.precision[-len(self.noise) :])
        diagonal = self.precision.diagonal()[-len(self.noise) :]
        optimism = np.maximum(self.noise**2 * diagonal, max(np.median(self.noise**2 * diagonal), 1))
        errors = np.array([self.noise**2, optimism, 1 / (diagonal * self.noise)])
        return ModelArrays(self.centre, self.precision, present, errors)

    def residuals(self, rows: np.ndarray) -> np.ndarray:
        """Return each cell's standardised prediction error, for all but the first `lags` rows."""
        return predict_errors(self.arrays, rows)


@kernel
def predict_errors(model: ModelArrays, rows: np.ndarray) -> np.ndarray:
    """Return `NormalModel.residuals`; other kernels may call this too."""
    size, width = len(model.centre), rows.shape[1]
    cells, windows = rows.ravel(), np.empty((len(rows) + 1 - size // width, size))
    is_whole = _gather(cells, model.centre, width, windows)
    if len(windows) == 1:  # a matrix product would spend longer rearranging its operands
        pulls = np.dot(model.present, windows[0]).reshape(1, width)
    else:
        pulls = np.dot(windows, model.present.T)
    if is_whole:
        for row in range(len(pulls)):
            for j in range(width):
                pulls[row, j] *= model.errors[_WHOLE_SCALE, j]
    else:
        _allow_for_gaps(cells, windows, model.precision, model.errors, pulls)
    return pulls


def complete(windows: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """Fill the missing cells of centred windows, in place, with their conditional means.

    Returns the sum of the conditional covariances.
    """
    doubt = np.zeros(precision.shape)
    _complete(windows, precision, doubt)
    return doubt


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
    """Turn ``windows @ precision[:, present]`` into residuals, given the cells that exist."""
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
def _complete(windows: np.ndarray, precision: np.ndarray, doubt: np.ndarray) -> None:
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
                doubt[missing[a], missing[b]] += covariance[a, b]
