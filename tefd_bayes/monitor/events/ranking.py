"""Which sensors an event is in, and in what order to look at them."""

import numpy as np

from tefd_bayes.monitor.events.episode import (
    DEVIATION_SQUARE,
    EXPECTED,
    INNOVATION_SQUARE,
    LEVEL,
    Episode,
)
from tefd_bayes.monitor.events.history import Rows, mean_of
from tefd_bayes.monitor.normal.signals import WORKING

MAX_SENSORS = 40

_SHARES = np.array([[4], [3], [1]]) / 8  # of the move, the deviation and the innovation
_INVOLVED = 1.9  # a sensor that is as usual has about 1.4
_BRIEF = 0.6  # by this share more can an event of one row show by chance
_DWARFED = 0.05  # of the strongest sensor's evidence


def rank_sensors(
    episode: Episode, before: Rows, early: Rows, noise: np.ndarray, witness: int
) -> dict[int, float]:
    """Return the sensors that take part, each with its evidence, strongest first.

    A move alone may be a change of load, and a deviation or an innovation alone may be the echo of
    another sensor's fault. So the evidence is a geometric mean of all three, each less what an
    earlier event had brought about. `noise` is the size of each sensor's normal deviation. The
    `witness`, which dates the event, always takes part.
    """
    means, (_, old_innovation, old_deviation) = episode.means, episode.sums.background
    shift = means[LEVEL] - means[EXPECTED]
    squares = [
        mean_of((early.levels - mean_of(before.levels)) ** 2),
        (means[DEVIATION_SQUARE] - old_deviation * (2 * shift - old_deviation)) / noise**2,
        means[INNOVATION_SQUARE] - old_innovation**2,
    ]
    evidence = np.prod((1 + np.abs(np.nan_to_num(squares))) ** (_SHARES / 2), axis=0)
    evidence *= early.condition[0] == WORKING  # a failed instrument has an event of its own
    by_chance = _INVOLVED * (1 + _BRIEF / episode.n_flagged)
    least = np.clip(_DWARFED * evidence.max(), min(by_chance, evidence.max()), None)
    order = np.argsort(-evidence, kind="stable").tolist()
    chosen = {witness, *(j for j in order[: MAX_SENSORS - 1] if evidence[j] >= least)}
    return {j: float(evidence[j]) for j in order if j in chosen}
