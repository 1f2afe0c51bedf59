"""Logarithms and exponentials that the compiler can vectorise.

numba calls the C library one value at a time, which makes a scan three times as slow.
"""

import numpy as np

from tefd_bayes._shared.jit import kernel_with

vectorised = kernel_with(fastmath={"contract", "reassoc", "nsz"})
in_order = kernel_with(fastmath={"contract"})

_LOG_2 = 0.6931471805599453
_ROOT_HALF_BITS = 0x3FE6A09E667F3BCD
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in a float's low bits
_ROUNDER_BITS = 0x4338000000000000
_UNDERFLOW = -700.0


@in_order
def log_in_place(values: np.ndarray) -> None:
    """Replace positive, finite values by their logarithms, to within 1e-12."""
    for i in range(values.size):
        bits = np.float64(values[i]).view(np.int64)
        biased = (bits - _ROOT_HALF_BITS + (1023 << 52)) >> 52 & 0x7FF
        mantissa = np.int64(bits - ((biased - 1023) << 52)).view(np.float64)
        power = np.int64(biased + _ROUNDER_BITS).view(np.float64) - (_ROUNDER + 1023)
        s = (mantissa - 1) / (mantissa + 1)
        q = s * s
        series = 2 / 7 + q * (2 / 9 + q * (2 / 11 + q * (2 / 13)))
        values[i] = power * _LOG_2 + s * (2 + q * (2 / 3 + q * (2 / 5 + q * series)))


@in_order
def exp_in_place(values: np.ndarray, shift: float) -> None:
    """Replace values by exp(value - shift), to within 1e-9 of itself; none may overflow."""
    for i in range(values.size):
        x = values[i] - shift
        rounded = np.float64(x * (1 / _LOG_2) + _ROUNDER)
        r = x - (rounded - _ROUNDER) * _LOG_2
        power = np.int64((rounded.view(np.int64) + 1023) << 52).view(np.float64)
        series = 1 / 24 + r * (1 / 120 + r * (1 / 720 + r * (1 / 5040 + r * (1 / 40320))))
        result = power * (1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * series))))
        values[i] = result if x > _UNDERFLOW else 0.0


@in_order
def largest(cells: np.ndarray) -> float:
    """Return the maximum of a multiple of four values, in four independent runs for speed."""
    a = b = c = d = -np.inf
    for i in range(0, cells.size, 4):
        a, b = max(a, cells[i]), max(b, cells[i + 1])
        c, d = max(c, cells[i + 2]), max(d, cells[i + 3])
    return max(max(a, b), max(c, d))
