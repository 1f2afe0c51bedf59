"""Finding a cycle in a series, and fitting it beside the changes."""

import math
from typing import NamedTuple

import numpy as np

from tefd_bayes.changepoint.noise import autocorrelation, best_split
from tefd_bayes.changepoint.partition.fit import description_length, detrended, fit_lines

_LEAST_CYCLES = 2.5
_HARMONICS = 16
_PADDING = 4  # frequencies tried for each that the series can tell apart
_AROUND = np.r_[-10:-1.4:0.5, 1.5:10.1:0.5]  # cycles from a peak, where its background is
_SCREEN = 8192  # samples; a longer series is first looked at in part, and in block means
_MOST_CELLS = 4_000_000  # of the harmonics' design
_NOTICEABLE = 9.0  # chi-squared, on two degrees of freedom, of a harmonic worth keeping


class Season(NamedTuple):
    """A cycle's period in usual intervals, and its value at each sample."""

    period: float
    values: np.ndarray


def find_season(values: np.ndarray, times: np.ndarray, period: float | None) -> Season | None:
    """Return the cycle of this period, or else the one that explains the series best, if any does.

    A peak in the periodogram is only a candidate. It must describe the series more briefly than
    changes alone do, so a few evenly spaced steps stay steps.
    """
    sample = np.sort(values[:: 1 + values.size // _SCREEN])
    low, high = sample[[sample.size // 50, -1 - sample.size // 50]] / 2
    if not low < high:
        return None
    if period is None and not _may_have_cycle(values, times, low, high):
        return None
    scaled = _scaled(values, low, high)
    if period is not None:
        season = _fit_cycle(scaled, times, 1 / period, known=True)[0]
        return Season(period, 2 * (high - low) * season.values)
    if not (frequencies := _peaks(scaled, times, values.size)):
        return None
    # Changes make peaks too. If they are too few to follow a cycle, it must show without them.
    bounds = fit_lines(scaled, times).bounds
    if not _peaks(detrended(scaled, times, bounds), times, values.size):
        frequencies = [f for f in frequencies if 1.5 * f * np.ptp(times) < len(bounds) - 1]
    fits = [_fit_cycle(scaled, times, frequency, known=False) for frequency in frequencies]
    if not fits or min(length for _, length in fits) >= _shortest_length(scaled, times, bounds):
        return None
    season = min(fits, key=lambda fit: fit[1])[0]
    return Season(season.period, 2 * (high - low) * season.values)


def _scaled(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """Scale the bulk of the values, whose halves run from low to high, and limit the rest."""
    with np.errstate(over="ignore"):
        return np.clip((values / 2 - low) / (high - low), -0.5, 1.5)


def _shortest_length(values: np.ndarray, times: np.ndarray, bounds: np.ndarray) -> float:
    """Return the description length under these changes, or under none if that is shorter."""
    penalty = 4 + 2 * math.log(values.size)
    return min(description_length(values, times, b, penalty) for b in (bounds, bounds[[0, -1]]))


def _may_have_cycle(values: np.ndarray, times: np.ndarray, low: float, high: float) -> bool:
    if times[-1] - times[0] > 16 * values.size:  # mostly gaps
        return False
    if values.size <= 2 * _SCREEN:
        return True
    block = values.size // _SCREEN
    means = values[: block * _SCREEN].reshape(-1, block) @ np.full(block, 1 / block)
    views = (values[:_SCREEN], times[:_SCREEN]), (means, times[::block][:_SCREEN] / block)
    return any(_peaks(_scaled(view, low, high), clock, values.size**2) for view, clock in views)


def _peaks(values: np.ndarray, times: np.ndarray, tries: int) -> list[float]:
    """Return the frequencies that stand out of the whitened periodogram, and their fundamentals."""
    bounds = best_split(values)
    residuals = detrended(values, times, bounds if np.diff(bounds).min() > 2 else bounds[::2])
    white = residuals[1:] - autocorrelation(residuals) * residuals[:-1]
    if white @ white < 1e-16 * white.size:
        return []
    grid = np.bincount(np.rint(times[1:] - times[1]).astype(np.int64), white)
    size = 1 << math.ceil(math.log2(0.75 * _PADDING * grid.size))
    power = np.abs(np.fft.rfft(grid, size)) ** 2 / (white @ white)
    step = size / grid.size  # places for each cycle more in the series

    def prominence(place: float) -> float:
        """Return a peak's height over the power on both sides of it, or over 1 if that is less."""
        around = np.rint(place + step * _AROUND).astype(np.int64)
        beside = power[around[(around > step / 2) & (around < power.size)]]
        return power[min(round(place), power.size - 1)] / max(beside.mean(), 1.0)

    least = math.log(tries) + 2.5  # noise has a peak this high in one series of ten
    found, left = [], np.where(np.arange(power.size) < _LEAST_CYCLES * step, 0.0, power)
    for _ in range(3):
        place = int(left.argmax())
        if left[place] < least:
            break
        left[max(place - round(2 * step), 0) : place + round(2 * step)] = 0.0
        if prominence(place) > least:
            # The peak may be a harmonic of a slower cycle, whose other harmonics then show too.
            divisors = [k for k in range(1, 8) if place / k >= _LEAST_CYCLES * step]
            support = [
                sum(
                    max(prominence(place * j / k) - 7, 0)
                    for j in range(1, 2 * k)
                    if j != k and place * j / k < power.size
                )
                for k in divisors
            ]
            best = next(
                k for k, s in zip(divisors, support, strict=True) if s >= 0.8 * max(support)
            )
            found += [place / size / k for k in {1, best}]
    return found


def _fit_cycle(
    values: np.ndarray, times: np.ndarray, frequency: float, known: bool
) -> tuple[Season, float]:
    """Fit harmonics and changes in turn; return the cycle and the description length with it."""
    bounds, centred = np.array([0, values.size]), times - times.mean()
    rho = autocorrelation(detrended(values, times, bounds))

    def with_cycle(frequency: float) -> tuple[Season, float]:
        cycle, count, _ = _harmonics(values, centred, bounds, frequency, rho)
        price = 6 + math.log(values.size) + count * (4 + math.log(values.size))
        length = _shortest_length(values - cycle, times, bounds) + price
        return Season(round(1 / frequency, 9), cycle), length

    for turn in range(3):
        if turn:
            rest = values - with_cycle(frequency)[0].values
            bounds = fit_lines(rest, times).bounds
            rho = autocorrelation(detrended(rest, times, bounds))
        if not known:
            frequency += _harmonics(values, centred, bounds, frequency, rho)[2]
    season, length = with_cycle(frequency)
    whole, its_length = with_cycle(1 / max(round(1 / frequency), 2))
    if its_length < length + 6 and not known:
        return whole, min(length, its_length)
    return season, length


def _harmonics(
    values: np.ndarray, times: np.ndarray, bounds: np.ndarray, frequency: float, rho: float
) -> tuple[np.ndarray, int, float]:
    """Regress on harmonics, beside a line for each regime, in AR(1) noise.

    Returns the cycle, how many harmonics it has, and a Gauss-Newton step for the frequency.
    """
    most = min(_HARMONICS, int(0.505 / frequency), values.size // 8, _MOST_CELLS // values.size)
    orders = np.arange(1, max(most, 1) + 1)
    waves = np.exp(2j * np.pi * frequency * times) ** orders[:, None]

    def whitened(columns: np.ndarray) -> np.ndarray:
        columns = detrended(columns, times, bounds)
        return columns[..., 1:] - rho * columns[..., :-1]

    def regress(design: np.ndarray) -> np.ndarray:
        return np.linalg.lstsq(design @ design.T, design @ target, rcond=1e-6)[0]

    target, design = whitened(values), whitened(np.concatenate([waves.real, waves.imag]))
    parts = regress(design)[:, None] * design
    explained = (parts.reshape(2, orders.size, -1).sum(axis=0) ** 2).sum(axis=1)
    noise = np.mean((target - parts.sum(axis=0)) ** 2)
    kept = explained >= min(_NOTICEABLE * noise, explained.max())
    design = design[np.tile(kept, 2)]
    cosines, sines = regress(design).reshape(2, -1)
    amplitudes, waves = cosines - 1j * sines, waves[kept]

    span = np.ptp(times)
    drift = whitened(times / span * (2j * np.pi * orders[kept] * amplitudes @ waves).real)
    size = drift.std() + 1e-300
    cycles = regress(np.vstack([design, drift / size]))[-1] / size
    return (amplitudes @ waves).real, int(kept.sum()), float(np.clip(cycles, -0.3, 0.3) / span)
