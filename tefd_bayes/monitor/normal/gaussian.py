"""A Gaussian over a window of rows, in which missing cells are integrated out exactly.

A window is the last few rows laid end to end, oldest first. With precision matrix P and missing
cells M, the precision of the rest is P - P[:, M] inv(P[M, M]) P[M, :], so the work grows with the
number of missing cells and not with the window. A wide plant has one Gaussian for each group of
related signals.
"""

from typing import Annotated, NamedTuple

import numpy as np

from tefd_bayes._shared.jit import kernel, kernel_with
from tefd_bayes.monitor.storage import PerSensor

_VARIANCE, _OPTIMISM, _WHOLE_SCALE = range(3)
_SMALL_PRODUCT = 2**18  # multiplications


class Predictor(NamedTuple):
    """`Dynamics` as kernels take them. All but `homes` are by group.

    Attributes
    ----------
    members, homes, centre, precision : ndarray
    present : ndarray
        The precision's rows for the window's newest cells.
    errors : ndarray
        Each member's error variance, by how much the precision understates it, and the factor
        that standardises it when no cell is missing.
    """

    members: np.ndarray
    homes: np.ndarray
    centre: np.ndarray
    precision: np.ndarray
    present: np.ndarray
    errors: np.ndarray


class Dynamics(NamedTuple):
    """How the signals move together from row to row.

    Attributes
    ----------
    members, homes : ndarray
        The signals of each group, and the group that predicts each signal. Groups overlap.
    centre, precision : ndarray
        Of each group's window.
    noise : ndarray
        Each signal's error on unseen rows, when predicted from the rest of the window.
    ranges : ndarray
        Each signal's lowest and highest level in the baseline.
    gain_errors : ndarray
        The variance to allow in each innovation, for a unit by which the signal in a row is out
        of range.
    """

    members: Annotated[np.ndarray, int, "group", "member"]
    homes: Annotated[np.ndarray, int, "sensor"]
    centre: Annotated[np.ndarray, float, "group", "cell"]
    precision: Annotated[np.ndarray, float, "group", "cell", "cell"]
    noise: PerSensor
    ranges: Annotated[np.ndarray, float, 2, "sensor"]
    gain_errors: Annotated[np.ndarray, np.float32, "sensor", "sensor"]

    @staticmethod
    def of_one_group(centre: np.ndarray, precision: np.ndarray, noise: np.ndarray) -> "Dynamics":
        """Return those of a single Gaussian over all signals, which holds in any range."""
        width = len(noise)
        group = np.arange(width)[None], np.zeros(width, int), centre[None], precision[None]
        ranges = np.repeat([[-np.inf], [np.inf]], width, axis=1)
        return Dynamics(*group, noise, ranges, np.zeros((width, width), np.float32))

    @property
    def lags(self) -> int:
        """The rows before the present one that a window holds."""
        return self.centre.shape[1] // self.members.shape[1] - 1

    def new_memory(self) -> np.ndarray:
        """Return the rows before a run's start, as `innovations_of` takes them."""
        return np.full((self.lags, len(self.noise)), np.nan)

    def check(self) -> None:
        """Refuse parts that would send the compiled code out of bounds."""
        signals = np.arange(len(self.noise))
        if not np.isin(self.members, signals).all():
            raise ValueError("a group has no such signal")
        if not np.array_equal(self._at_home(self.members), signals):
            raise ValueError("a signal is not in its own group")
        if self.lags < 1 or self.centre.shape[1] % self.members.shape[1]:
            raise ValueError("the normal model's window is no whole number of rows")

    def predictor(self, usual_variance: np.ndarray | float = 1.0) -> Predictor:
        """Return what `innovations_of` needs.

        An innovation that is usually smaller than 1, as in a relation tighter than we trust any to
        be, stays as small beside a missing cell.
        """
        size, noise = self.members.shape[1], self.noise[self.members]
        diagonal = self.precision.diagonal(axis1=1, axis2=2)[:, -size:]
        optimism = noise**2 * diagonal
        optimism = np.maximum(optimism, max(np.median(optimism), 1))
        optimism /= np.broadcast_to(usual_variance, self.noise.shape).clip(max=1)[self.members]
        errors = np.stack([noise**2, optimism, 1 / (diagonal * noise)], axis=1)
        return Predictor(*self[:4], self.precision[:, -size:].copy(), errors)

    def gains(self) -> np.ndarray:
        """Return the lasting innovation of each signal, for a unit shift of the one in a row."""
        size, gains = self.members.shape[1], np.zeros(self.gain_errors.shape)
        for group, members in enumerate(self.members):
            present = self.precision[group, -size:].reshape(size, -1, size)
            own = present.sum(axis=1).T / (present[:, -1].diagonal() * self.noise[members])
            is_home = self.homes[members] == group
            gains[np.ix_(members, members[is_home])] = own[:, is_home]
        return gains

    def step_responses(self) -> np.ndarray:
        """Return, by row and signal, the innovations that follow a unit step in that signal."""
        n_groups, size = self.members.shape
        present = self.precision[:, -size:].reshape(n_groups, size, -1, size)
        own = self._at_home(present.diagonal(axis1=1, axis2=3).swapaxes(1, 2)).T[::-1]
        return own.cumsum(axis=0) / (own[0] * self.noise)

    def _at_home(self, by_member: np.ndarray) -> np.ndarray:
        """Turn an array by group and member into one by signal."""
        is_home = self.homes[self.members] == np.arange(len(self.members))[:, None]
        return by_member[is_home][np.argsort(self.members[is_home])]


@kernel
def innovations_of(model: Predictor, levels: np.ndarray, recent: np.ndarray) -> np.ndarray:
    """Return each cell's standardised error, given the rest of its window.

    `recent` holds the rows before these, and is moved on.
    """
    innovations, lags, size = np.empty(levels.shape), len(recent), model.members.shape[1]
    # Blocks of this length stay in the cache, and are too small for BLAS to wake its threads.
    step = min(max(_SMALL_PRODUCT // model.present[0].size, 8), len(levels))
    rows, pulls = np.empty((lags + step, size)), np.empty((step, size))
    windows = np.empty((step, model.centre.shape[1]))
    for first in range(0, len(levels), max(step, 1)):
        block = levels[first : first + step]
        n_rows = len(block)
        for group in range(len(model.members)):
            members = model.members[group]
            _copy_columns(recent, members, rows[:lags])
            _copy_columns(block, members, rows[lags:])
            _standardise(
                model, group, rows[: lags + n_rows].ravel(), windows[:n_rows], pulls[:n_rows]
            )
            for m in range(size):
                j = np.uintp(members[m])
                for row in range(n_rows if model.homes[j] == group else 0):
                    innovations[np.uintp(first + row), j] = pulls[row, m]
        for row in range(lags):
            source = recent[n_rows + row] if n_rows + row < lags else block[n_rows + row - lags]
            for k in range(len(source)):
                recent[row, k] = source[k]
    return innovations


@kernel
def _standardise(
    model: Predictor, group: int, cells: np.ndarray, windows: np.ndarray, pulls: np.ndarray
) -> None:
    """Write into `pulls` the innovations of a group's rows, which lie end to end in `cells`."""
    (n_rows, size), errors = pulls.shape, model.errors[group]
    is_whole = _gather(cells, model.centre[group], size, windows)
    if n_rows == 1:  # a matrix product would spend longer rearranging its operands
        np.dot(model.present[group], windows[0], pulls[0])
    else:
        np.dot(windows, model.present[group].T, pulls)
    if is_whole:
        for row in range(n_rows):
            for m in range(size):
                pulls[row, m] *= errors[_WHOLE_SCALE, m]
    else:
        _allow_for_gaps(cells, windows, model.precision[group], errors, pulls)


@kernel
def _copy_columns(source: np.ndarray, columns: np.ndarray, target: np.ndarray) -> None:
    for row in range(len(source)):
        for m in range(len(columns)):
            target[row, m] = source[row, np.uintp(columns[m])]


@kernel
def _gather(cells: np.ndarray, centre: np.ndarray, width: int, windows: np.ndarray) -> bool:
    """Copy out the centred windows, with zero for a missing cell; return whether none is."""
    for row in range(len(windows)):
        for k in range(len(centre)):
            cell = cells[np.uintp(row * width + k)] - centre[k]
            windows[row, k] = cell if cell == cell else 0.0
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
