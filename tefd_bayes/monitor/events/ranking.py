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
from tefd_bayes.monitor.normal.model import NormalModel
from tefd_bayes.monitor.normal.signals import WORKING

MAX_SENSORS = 40
A, B, C, D = 1.0, 1.0, 0.5, 0.1


def rank_sensors(
    episode: Episode, before: Rows, early: Rows, model: NormalModel
) -> dict[int, float]:
    """Return the sensors that take part, each with its evidence, strongest first."""
    width = early.levels.shape[1]
    noise, means, background = (
        model.regression.noise[:width],
        episode.means,
        episode.sums.background,
    )
    steps = np.sqrt(mean_of(np.diff(before.levels, axis=0).astype(float) ** 2))
    jitter = np.maximum(steps, model.dynamics.noise[:width])
    moves = np.fmax.reduce(np.abs(early.levels - mean_of(before.levels)), initial=0) / jitter
    shift, old = means[LEVEL] - means[EXPECTED], background[2]
    deviation = np.sqrt(np.abs(means[DEVIATION_SQUARE] - 2 * shift * old + old**2)) / noise
    deviation = np.nan_to_num(deviation)
    surprise = np.nan_to_num(np.sqrt(np.abs(means[INNOVATION_SQUARE] - background[1] ** 2)))
    strength = (
        np.hypot(1, moves / 3) ** A * np.hypot(1, deviation) ** B * np.hypot(1, surprise) ** C
    )
    strength **= 1 / (A + B + C)
    strength *= early.condition[0] == WORKING  # a failed instrument has an event of its own
    order = np.argsort(-strength, kind="stable")[:MAX_SENSORS]
    least = min(max(2.0, D * strength.max()), strength.max())
    return {int(j): float(strength[j]) for j in order if strength[j] >= least}
