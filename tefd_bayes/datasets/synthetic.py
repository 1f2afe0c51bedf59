"""Series with known changes, for tests, benchmarks and examples."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tefd_bayes._shared.errors import InputError

Seed = int | np.random.Generator | None


class Synthetic(NamedTuple):
    """A series, the positions at which its regimes begin, and its mean without the noise."""

    values: np.ndarray
    onsets: np.ndarray
    signal: np.ndarray


def make_noise(
    length: int,
    *,
    correlation: float = 0.0,
    degrees_of_freedom: float | None = None,
    hold: int = 1,
    random_state: Seed = None,
) -> np.ndarray:
    """Return stationary AR(1) noise, of unit variance where it is Gaussian.

    Parameters
    ----------
    length : int
    correlation : float
        Between one new value and the next.
    degrees_of_freedom : float, optional
        Draw from Student's t, for heavy tails.
    hold : int
        Repeat each value this many times, as a slow analyser does.
    random_state : int or Generator, optional

    Examples
    --------
    >>> noise = make_noise(50_000, correlation=0.8, random_state=0)
    >>> print(f"{noise.std():.1f} {np.corrcoef(noise[1:], noise[:-1])[0, 1]:.1f}")
    1.0 0.8
    """
    from scipy.signal import lfilter

    if length < 1 or hold < 1 or not -1 < correlation < 1:
        raise InputError("length and hold must be at least 1, and correlation between -1 and 1")
    rng = np.random.default_rng(random_state)
    count = -(-length // hold)
    if degrees_of_freedom is None:
        draws = rng.standard_normal(count)
    else:
        draws = rng.standard_t(degrees_of_freedom, count)
    draws[1:] *= np.sqrt(1 - correlation**2)
    return np.repeat(lfilter([1.0], [1.0, -correlation], draws), hold)[:length]


def make_changes(
    length: int,
    onsets: Sequence[int] | np.ndarray,
    *,
    steps: ArrayLike = 0.0,
    slopes: ArrayLike = 0.0,
    spreads: ArrayLike = 1.0,
    correlation: float = 0.0,
    random_state: Seed = None,
) -> Synthetic:
    """Return a series that starts at zero and changes at `onsets`.

    Parameters
    ----------
    length : int
    onsets : sequence of int
        The first position of each new regime, in order.
    steps : float, or one for each onset
        The jump in level.
    slopes, spreads : float, or one for each segment
        The rise per sample, and the noise's standard deviation.
    correlation : float
        Of the AR(1) noise.
    random_state : int or Generator, optional

    Examples
    --------
    >>> make_changes(7, [2, 4], steps=[5, 0], slopes=[0, 0, 1], spreads=0).values
    array([0., 0., 5., 5., 6., 7., 8.])
    """
    onsets = np.asarray(onsets, dtype=np.int64)
    sizes = np.diff(onsets, prepend=0, append=length)
    if (sizes < 1).any():
        raise InputError(f"onsets must rise, from at least 1 to at most {length - 1}")
    try:
        slope, spread = (np.broadcast_to(v, sizes.shape).repeat(sizes) for v in (slopes, spreads))
        rise = slope.astype(float)
        rise[0] = 0.0
        rise[onsets] += steps
    except ValueError as error:
        raise InputError(
            f"give {len(onsets)} steps, and {len(sizes)} slopes and spreads, or one of each"
        ) from error
    signal = rise.cumsum()
    noise = make_noise(length, correlation=correlation, random_state=random_state)
    return Synthetic(signal + spread * noise, onsets, signal)


def make_steps(
    length: int,
    count: int,
    *,
    sizes: tuple[float, float] = (1.0, 3.0),
    min_gap: int = 20,
    correlation: float = 0.0,
    random_state: Seed = None,
) -> Synthetic:
    """Return unit noise with `count` steps, up or down, at least `min_gap` samples apart.

    Their places are uniform, and so are their heights, between the two `sizes`.

    Examples
    --------
    >>> values, onsets, signal = make_steps(1000, 4, random_state=0)
    >>> np.array_equal(np.flatnonzero(np.diff(signal)) + 1, onsets)
    True
    """
    slack = length - (count + 1) * min_gap
    if slack < 0:
        raise InputError(f"{count} steps {min_gap} samples apart do not fit in {length} samples")
    rng = np.random.default_rng(random_state)
    onsets = np.sort(rng.integers(0, slack + 1, count)) + min_gap * np.arange(1, count + 1)
    steps = rng.uniform(*sizes, count) * rng.choice([-1, 1], count)
    return make_changes(length, onsets, steps=steps, correlation=correlation, random_state=rng)
