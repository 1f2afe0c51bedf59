"""A causal, undecimated ("à trous") wavelet filter bank that carries its state across chunks."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from tefd_bayes._shared.archive import State
from tefd_bayes._shared.checks import check_count
from tefd_bayes._shared.errors import InputError
from tefd_bayes._shared.jit import kernel

MAX_LEVEL = 16
MAX_STATE_BYTES = 2**30


class FilterBank:
    """Split each channel into time scales, from the present and the past only.

    Level ``j`` filters the approximation of level ``j - 1`` with taps ``2 ** (j - 1)`` rows
    apart. The low-pass filter sums to one, so approximations keep the input's units: Haar's are
    the running means over 2, 4, ... rows. Rows before the first count as zero. Any way of cutting
    a series into chunks gives the same bits.

    Parameters
    ----------
    n_channels : int
        Columns of the input.
    wavelet : str
        Any discrete wavelet of PyWavelets.
    level : int
        Number of time scales, at most 16.

    Examples
    --------
    >>> bank = FilterBank(1, "haar", level=2)
    >>> bank.approximations([[4.0], [4.0]])[:, :, 0]  # a row per sample, a column per level
    array([[2., 1.],
           [4., 2.]])
    >>> FilterBank.from_state(bank.to_state()).approximations([[4.0]])[:, :, 0]
    array([[4., 3.]])
    """

    def __init__(self, n_channels: int, wavelet: str = "haar", level: int = 4) -> None:
        check_count("level", level, 1, MAX_LEVEL)
        self.n_channels, self.wavelet, self.level = int(n_channels), wavelet, int(level)
        self.filters = causal_filters(wavelet)
        # Each level keeps its input in a ring whose length is a power of two.
        reach = (self.filters.shape[1] - 1) << np.arange(self.level)
        self.starts = np.cumsum([0] + [1 << int(rows).bit_length() for rows in reach])
        if 8 * int(self.starts[-1]) * self.n_channels > MAX_STATE_BYTES:
            raise InputError(
                f"{wavelet} at level {level} on {n_channels} columns would keep more than "
                f"{MAX_STATE_BYTES:,} bytes of history. Use fewer levels."
            )
        self.reset()

    @property
    def span(self) -> int:
        """Rows that the coarsest level reads, the present one included."""
        return (self.filters.shape[1] - 1) * (2**self.level - 1) + 1

    def reset(self) -> None:
        """Forget the past."""
        self.history = np.zeros((self.starts[-1], self.n_channels))
        self.n_rows_seen = 0

    def approximations(self, rows: ArrayLike) -> np.ndarray:
        """Take the next rows; return approximations of shape (rows, level, channels)."""
        return self._advance(rows, n_bands=1)[0]

    def decompose(self, rows: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Take the next rows; return approximations and details, each (rows, level, channels)."""
        approximations, details = self._advance(rows, n_bands=2)
        return approximations, details

    def _advance(self, rows: ArrayLike, n_bands: int) -> np.ndarray:
        rows = np.ascontiguousarray(rows, dtype=np.float64)
        if rows.ndim != 2 or rows.shape[1] != self.n_channels:
            raise InputError(f"Expected rows of {self.n_channels} columns, not shape {rows.shape}.")
        if not rows.flags.writeable:  # numba would compile a second version
            rows = rows.copy()
        bands = np.empty((n_bands, len(rows), self.level, self.n_channels))
        filter_rows(rows, self.filters, self.history, self.starts, self.n_rows_seen, bands)
        self.n_rows_seen += len(rows)
        return bands

    def to_state(self) -> State:
        """Return the settings and a copy of the history, as JSON values and arrays."""
        return {
            "wavelet": self.wavelet,
            "level": self.level,
            "n_rows_seen": self.n_rows_seen,
            "history": self.history.copy(),
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild a bank that goes on where `to_state` left off."""
        history = np.array(state["history"], dtype=np.float64, order="C")
        _, n_channels = history.shape
        bank = cls(n_channels, state["wavelet"], state["level"])
        if history.shape != bank.history.shape or not 0 <= state["n_rows_seen"] < 2**62:
            raise InputError("The filter bank's history does not fit its wavelet and level.")
        bank.history, bank.n_rows_seen = history, int(state["n_rows_seen"])
        return bank


def causal_filters(wavelet: str) -> np.ndarray:
    """Return a wavelet's low-pass and high-pass analysis filters, newest sample first.

    Reversing a filter keeps its magnitude response, so each is turned to have the shorter delay.
    The high-pass filter's first response to a rise is positive.

    Examples
    --------
    >>> causal_filters("haar")
    array([[ 0.5,  0.5],
           [ 0.5, -0.5]])
    """
    import pywt

    if wavelet not in pywt.wavelist(kind="discrete"):
        raise InputError(
            f"{wavelet!r} is no discrete wavelet. Try 'haar', 'db4', 'sym4' or 'coif4'; "
            "pywt.wavelist(kind='discrete') lists them all."
        )
    low, high = np.array(pywt.Wavelet(wavelet).filter_bank[:2])
    filters = np.zeros((2, len(low)))
    for turned, padded in zip(filters, (low, high), strict=True):
        taps = np.trim_zeros(padded) / low.sum()
        delay = np.average(np.arange(len(taps)), weights=taps**2)
        turned[: len(taps)] = taps[::-1] if delay > (len(taps) - 1) / 2 + 1e-9 else taps
    filters[1] *= np.sign(filters[1, 0])
    return filters


@kernel
def filter_rows(
    rows: np.ndarray,
    filters: np.ndarray,
    history: np.ndarray,
    starts: np.ndarray,
    n_rows_seen: int,
    bands: np.ndarray,
) -> None:
    """Fill `bands` from a `FilterBank`'s arrays; other kernels may call this too."""
    n_bands, n_rows, n_levels, n_channels = bands.shape
    for row in range(n_rows):
        now = n_rows_seen + row
        for level in range(n_levels):
            start = starts[level]
            wrap = starts[level + 1] - start - 1
            newest = start + (now & wrap)
            if level == 0:
                for channel in range(n_channels):
                    history[newest, channel] = rows[row, channel]
            else:
                for channel in range(n_channels):
                    history[newest, channel] = bands[0, row, level - 1, channel]
            for band in range(n_bands):
                first, second = filters[band, 0], filters[band, 1]  # every wavelet has two taps
                past = start + ((now - (1 << level)) & wrap)
                for channel in range(n_channels):
                    value = first * history[newest, channel] + second * history[past, channel]
                    bands[band, row, level, channel] = value
                for tap in range(2, filters.shape[1]):
                    weight = filters[band, tap]
                    past = start + ((now - (tap << level)) & wrap)
                    for channel in range(n_channels):
                        bands[band, row, level, channel] += weight * history[past, channel]
