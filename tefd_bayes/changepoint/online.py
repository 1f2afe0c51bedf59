"""Changes in a stream, one sample at a time."""

import math
from collections import deque
from typing import Any, Literal, NamedTuple

import numpy as np

from tefd_bayes._shared.checks import check_number
from tefd_bayes._shared.errors import InputError
from tefd_bayes._shared.jit import kernel
from tefd_bayes.changepoint.cleaning import pull_in_wild_spikes
from tefd_bayes.changepoint.evidence.conjugate import BEST_SPLIT, beta_statistics, calibrate
from tefd_bayes.changepoint.evidence.cost import (
    MIN_LENGTH,
    NO_STEP,
    Line,
    Moments,
    RegimeModel,
    cost,
    join,
    one_sample,
)
from tefd_bayes.changepoint.families import FAMILIES, can_give, discrete_family
from tefd_bayes.changepoint.memberships import centres, membership
from tefd_bayes.changepoint.noise import best_split, kurtosis, noise_about_levels, smallest_move
from tefd_bayes.changepoint.prepared import check_model

_WARM_UP = 20  # samples that a new regime needs before it is judged
_MEMORY = 512  # samples that the noise is measured on
_CANDIDATES = 24
_WILD = 3.2  # standard deviations of a move
_ONSET, _BEFORE, _AFTER, _WEIGHT, _FIELDS = 0, 1, 7, 13, 14  # columns of the table of candidates


class OnlineUpdate(NamedTuple):
    """What `OnlineChangepoint` knows after one sample."""

    changed: bool
    p_change: float
    onset: int | None


class OnlineChangepoint:
    """Find changes of level, slope or spread in a stream, in constant time and memory.

    This is Shiryaev's (1963) rule with unknown parameters: it keeps the posterior odds that the
    present regime has ended, reports a change when they pass the threshold, and starts again.
    Old candidate onsets are thinned, as in Fearnhead and Liu (2007). Spikes of one or two samples
    are no change, and units do not matter.

    Parameters
    ----------
    hazard : float
        The prior probability of a change at each sample.
    threshold : float
        The `p_change` at which a change is reported.
    model, family : str, optional
        As for `fit_changepoint`. The family is found anew for each regime.

    Attributes
    ----------
    changed : bool
        Whether the last sample revealed a change. It is true once for each change.
    p_change : float
        The probability of a change since the last one reported.
    onset : int or None
        Where the last reported change began, counting calls of `update` from 0.

    Examples
    --------
    >>> y = np.random.default_rng(0).normal(size=300)
    >>> y[200:] += 4
    >>> stream = OnlineChangepoint()
    >>> [(row, stream.onset) for row, x in enumerate(y) if stream.update(x).changed]
    [(203, 200)]
    """

    def __init__(
        self,
        hazard: float = 5e-5,
        threshold: float = 0.5,
        *,
        model: Literal["regression", "fuzzy"] | None = None,
        family: str | None = None,
    ) -> None:
        check_number("hazard", hazard, 1e-300, 0.5)
        check_number("threshold", threshold, 0.01, 1 - 1e-12)
        self.hazard, self.threshold, self._given = hazard, threshold, check_model(model, family)
        self.changed, self.p_change = False, 0.0
        self.onset: int | None = None
        self._row = -1
        self._recent: deque[tuple[int, float]] = deque(maxlen=_MEMORY)
        self._held: list[tuple[int, float]] = []  # wild samples, which may yet prove a change
        self._model: Any = None  # a regime has none until it has warmed up

    def update(self, x: Any) -> OnlineUpdate:
        """Take the next sample; None, NaN and infinities are gaps, which keep their position."""
        try:
            value = math.nan if x is None else float(x)
        except (TypeError, ValueError) as error:
            raise InputError(f"update takes one number, not {x!r}") from error
        if self._given and math.isfinite(value) and not can_give(self._given, value):
            raise InputError(f"family={self._given!r} cannot give the value {x!r}")
        self._row += 1
        self.changed = False
        if math.isfinite(value):
            self._screen(math.log(value) if self._given == "lognormal" else value)
        return OnlineUpdate(self.changed, self.p_change, self.onset)

    def _screen(self, value: float) -> None:
        """Hold a wild sample back until two more follow it, and drop it if they do not."""
        if self._model is None or abs(value - self._recent[-1][1]) <= self._wild:
            self._held.clear()
            self._take(self._row, value)
            return
        self._held.append((self._row, value))
        if len(self._held) == MIN_LENGTH:
            for sample in self._held:
                self._take(*sample)
            self._held.clear()

    def _take(self, row: int, value: float) -> None:
        self._recent.append((row, value))
        if self._model is None or (self._discrete and not can_give(self._family, value)):
            if len(self._recent) >= _WARM_UP:
                self._begin()
            return
        self._due -= 1
        if self._due <= 0:
            self._measure_noise()
        self._weigh(row, value)

    def _begin(self) -> None:
        """Choose the regime's family and scale from the samples at hand, and go through them."""
        rows, values = map(np.array, zip(*self._recent, strict=True))
        self._family = self._given or FAMILIES[discrete_family(values)]
        if self._family == "bernoulli" and not can_give(self._family, values).all():
            self._family = "normal"
        self._discrete = self._family in ("poisson", "bernoulli")
        self._centre, self._scale = 0.0, 1.0
        if not self._discrete:
            self._centre = float(np.median(values))
            values = pull_in_wild_spikes(values, np.arange(values.size, dtype=float))
            self._scale = float(np.abs(values - self._centre).max()) or abs(self._centre) or 1.0
        if self._family == "beta":
            self._centres = centres((values - self._centre) / self._scale)
        samples = list(zip(rows.tolist(), values.tolist(), strict=True))
        self._recent = deque(samples, _MEMORY)
        self._table, self._start = np.zeros((_CANDIDATES + 1, _FIELDS)), samples[0][0]
        self._measure_noise()
        for row, value in samples:
            if self._model is not None:
                self._weigh(row, value)

    def _pair(self, row: Any, value: Any) -> tuple[float, float]:
        """Return the two statistics by which the regime's model knows a sample."""
        if self._discrete:
            return 1.0, value
        scaled = (value - self._centre) / self._scale
        if self._family == "beta":
            return beta_statistics(membership(scaled, *self._centres))
        return float(row - self._start), scaled

    def _measure_noise(self) -> None:
        values = np.array([value for _, value in self._recent])
        self._due, penalty = 1 + len(values) // 4, -2 * math.log(self.hazard)
        scaled = np.clip((values - self._centre) / self._scale, -1e100, 1e100)
        self._wild = _WILD * self._scale * math.sqrt(np.mean(np.diff(scaled) ** 2))
        if self._discrete or self._family == "beta":
            x, y = np.array([self._pair(*sample) for sample in self._recent]).T.copy()
            self._model = calibrate(FAMILIES.index(self._family), x, y, 0.0, penalty, BEST_SPLIT)
            self._wild = max(self._wild, 6.0) if self._discrete else self._wild
        else:
            self._model = Line(*_line_noise(scaled), 0.0, penalty + 9, penalty + 3)

    def _weigh(self, row: int, value: float) -> None:
        x, y = self._pair(row, value)
        self.p_change, onset = weigh_onsets(self._table, row, x, y, self._model)
        if self.p_change > self.threshold:
            self.changed, self.onset, self._model = True, onset, None
            # What came between the onset and its discovery may belong to either regime.
            self._recent = deque((sample for sample in self._recent if sample[0] >= row), _MEMORY)


@kernel
def _line_noise(values: np.ndarray) -> tuple[float, float, float]:
    """Return a `Line`'s weight, floor and prior variance, from the samples of one regime."""
    moves, error = values[1:] - values[:-1], 1 / math.sqrt(values.size)
    variance, inflation = noise_about_levels(
        values, np.ones(values.size), best_split(values), False
    )
    tails = max(kurtosis(moves) - 2, 0.0)
    weight = 1 / max(inflation / (1 + 1.5 * error), (tails / (1 + 4 * error)) ** 2, 1.0)
    is_coarse = 0 < np.count_nonzero(moves) < moves.size
    return weight, (smallest_move(values) ** 2 / 4 if is_coarse else 0.0) + 1e-24, variance


@kernel
def _read(table: np.ndarray, j: int, at: int) -> Moments:
    row = table[j]
    return row[at], row[at + 1], row[at + 2], row[at + 3], row[at + 4], row[at + 5]


@kernel
def _write(table: np.ndarray, j: int, at: int, m: Moments) -> None:
    for k in range(6):
        table[j, at + k] = m[k]


@kernel
def weigh_onsets(
    table: np.ndarray, row: int, x: float, y: float, model: RegimeModel
) -> tuple[float, int]:
    """Add a sample; return the probability that the regime has ended, and the likeliest onset.

    Each row of `table` is a candidate onset, with the moments of the samples on each side of it
    and the number of onsets that it stands for. The last row has the whole regime.
    """
    sample, whole = one_sample(x, y), _read(table, _CANDIDATES, _BEFORE)
    alive = int(table[_CANDIDATES, _WEIGHT])
    if whole[0] >= MIN_LENGTH:
        table[alive, _ONSET], table[alive, _WEIGHT], table[alive, _AFTER] = row, 1.0, 0.0
        _write(table, alive, _BEFORE, whole)
        alive += 1
    whole = join(whole, sample, NO_STEP) if whole[0] else sample
    _write(table, _CANDIDATES, _BEFORE, whole)
    unbroken = cost(whole, model) - model.change_penalty

    odds, best, onset, closest, previous = 0.0, -np.inf, row, np.inf, 0.0
    weaker = stronger = 0
    for j in range(alive):
        after = join(_read(table, j, _AFTER), sample, NO_STEP) if table[j, _AFTER] else sample
        _write(table, j, _AFTER, after)
        log_odds = (unbroken - cost(_read(table, j, _BEFORE), model) - cost(after, model)) / 2
        if log_odds > best:
            best, onset = log_odds, int(table[j, _ONSET])
        if after[0] >= MIN_LENGTH:
            odds += table[j, _WEIGHT] * math.exp(min(log_odds, 600.0))
            spacing = table[j - 1, _AFTER] / after[0] if j else np.inf
            if spacing < closest:
                closest = spacing
                weaker, stronger = (j - 1, j) if previous < log_odds else (j, j - 1)
        previous = log_odds
    if alive == _CANDIDATES:  # the weaker of the two closest gives way to the other
        table[stronger, _WEIGHT] += table[weaker, _WEIGHT]
        alive -= 1
        for j in range(weaker, alive):
            for k in range(_FIELDS):
                table[j, k] = table[j + 1, k]
    table[_CANDIDATES, _WEIGHT] = alive
    return odds / (1 + odds), onset
