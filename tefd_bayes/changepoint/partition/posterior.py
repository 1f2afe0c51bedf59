"""The posterior over all partitions of a series, by the recursions of Fearnhead (2006)."""

import math

import numpy as np

from tefd_bayes._shared.jit import kernel
from tefd_bayes.changepoint.evidence.cost import (
    MIN_LENGTH,
    Line,
    RegimeModel,
    cost,
    join,
    moments,
    step_sums,
)
from tefd_bayes.changepoint.partition.fit import Partition
from tefd_bayes.changepoint.partition.search import NEGLIGIBLE

_GRID = 1200  # places for a change away from those found; a shorter series has one at each sample
_RARE = 1e-10


class PartitionPosterior:
    """A Markov chain that runs from the series' end, through each onset, back to its start.

    Attributes
    ----------
    n_changes_pmf : ndarray
        Item k is the probability of k changes.
    p_onset : ndarray
        For each sample, the probability that a regime starts there.
    """

    def __init__(self, partition: Partition) -> None:
        from scipy.sparse import csr_array

        self._cuts, widths = _candidates(partition)
        size, model = len(self._cuts), partition.model
        if isinstance(model, Line):  # the search's price has only part of the onset's prior
            price = model.change_penalty + math.log(1 + len(partition.y) / 40)
            model = model._replace(change_penalty=price)
        links = link_regimes(partition.x, partition.y, self._cuts, widths, model)
        self._links = csr_array(links, shape=(size, size))

        reached, visits, counts = np.zeros(size), np.zeros(size), []
        reached[-1] = 1.0
        while (live := np.flatnonzero(reached > _RARE)).size:
            reached = reached[live] @ self._links[live]
            counts.append(reached[0])
            reached[0] = 0.0
            visits += reached
        self.n_changes_pmf = np.array(counts) / sum(counts)
        self.p_onset = np.append(0, (visits / widths)[1:-1].repeat(widths[1:-1]))
        self.p_onset = np.pad(self.p_onset, (0, len(partition.y) - len(self.p_onset)))

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Return a row of onsets for each draw, last onset first, and filled up with 0."""
        links = self._links
        total = np.append(0, links.data.cumsum())
        place, onsets = np.full(count, len(self._cuts) - 1), []
        while place.any():
            first, stop = links.indptr[place], links.indptr[place + 1]
            chosen = total.searchsorted(rng.uniform(total[first], total[stop]), "right") - 1
            place = np.where(place > 0, links.indices[np.clip(chosen, first, stop - 1)], 0)
            onsets.append(self._cuts[place])
        return np.array(onsets).T


def _candidates(partition: Partition) -> tuple[np.ndarray, np.ndarray]:
    """Return the places that may bound a regime, and how many samples each stands for."""
    n = len(partition.y)
    chosen = np.zeros(n + 1, dtype=bool)
    chosen[:: -(-n // _GRID)] = chosen[n] = True
    if n > _GRID:
        for change in range(len(partition.onsets)):
            first, costs, _ = partition.onset_evidence(change)
            likely = first + np.flatnonzero(costs < costs.min() + NEGLIGIBLE)
            chosen[likely[0] : likely[-1] + 2 : 1 + likely.size // _GRID] = True
    cuts = np.flatnonzero(chosen)
    return cuts, np.append(1, np.diff(cuts))


@kernel
def link_regimes(
    x: np.ndarray, y: np.ndarray, cuts: np.ndarray, widths: np.ndarray, model: RegimeModel
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return P(a regime starts at cut s | it ends at cut k), as a sparse matrix with rows k."""
    blocks = [moments(x, y, cuts[k], cuts[k + 1], model.roughness) for k in range(len(cuts) - 1)]
    paid, totals = np.zeros(len(cuts)), np.empty(len(cuts))
    chances, starts, ends = [0.0][:0], [0][:0], np.zeros(len(cuts) + 1, np.int64)
    hopeless = NEGLIGIBLE + model.change_penalty + model.slope_penalty
    for k in range(1, len(cuts)):
        regime, best, first, beaten = blocks[k - 1], np.inf, k, 0
        # As in PELT, no start before a hopeless one can win, unless that is just after a change.
        while first > 0 and beaten <= MIN_LENGTH:
            first -= 1
            if first < k - 1:
                step = step_sums(x, y, cuts[first + 1], model.roughness)
                regime = join(blocks[first], regime, step)
            totals[first] = paid[first] + cost(regime, model) if regime[0] >= MIN_LENGTH else np.inf
            best = min(best, totals[first])
            beaten = beaten + 1 if best + hopeless < totals[first] < np.inf else 0
        mass = 0.0
        for s in range(first, k):
            totals[s] = math.exp((best - totals[s]) / 2) if best < np.inf else 0.0
            mass += totals[s]
        for s in range(first, k):
            if totals[s] > _RARE:
                chances.append(totals[s] / mass)
                starts.append(s)
        ends[k + 1] = len(starts)
        paid[k] = best - 2 * math.log(mass * widths[k]) + model.change_penalty if mass else np.inf
    return np.array(chances), np.array(starts), ends
