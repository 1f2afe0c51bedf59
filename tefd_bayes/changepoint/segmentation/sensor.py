"""What the partition of one sensor says in the sensor's own terms."""

import math
from collections.abc import Hashable
from functools import cached_property
from itertools import pairwise

import numpy as np

from tefd_bayes.changepoint.evidence.cost import Line, cost, fit_line, moments
from tefd_bayes.changepoint.families import fit_student
from tefd_bayes.changepoint.models.switchpoint import level_or_spread, normalised
from tefd_bayes.changepoint.partition.posterior import PartitionPosterior
from tefd_bayes.changepoint.prepared import Prepared, Regime, flat_regime
from tefd_bayes.changepoint.priors import OnsetPrior, possible_onsets
from tefd_bayes.changepoint.segmentation.changes import Change, Kind, Shift


class SegmentedSensor:
    """One of `sensor_count` series, with its best partition. Rows are counted in time order."""

    def __init__(self, name: Hashable, series: Prepared, sensor_count: int) -> None:
        self.name, self.series, self.partition = name, series, series.partition(sensor_count)

    @cached_property
    def posterior(self) -> PartitionPosterior:
        """The posterior over all partitions."""
        return PartitionPosterior(self.partition)

    def p_onset(self) -> np.ndarray:
        """Return the probability that a regime starts at each row."""
        prior = OnsetPrior(self.series.readings, self.partition.rows)
        return prior.over_rows(self.posterior.p_onset)

    def fitted(self) -> np.ndarray:
        """Return each row's line and cycle, in the sensor's units."""
        series, means = self.series, np.full(self.series.readings.size, np.nan)
        edges = np.append(self.partition.rows, means.size)
        for start, stop in pairwise(self.partition.bounds.tolist()):
            times = series.times[edges[start] : edges[stop]]
            level, slope, _ = self._regime(start, stop, times[0])
            means[edges[start] : edges[stop]] = level + slope * (times - times[0])
        if series.family == "poisson":
            means[series.rows] *= series.exposure
        elif series.season is not None:
            means += series.season
        return series.to_readings(np.where(np.isfinite(series.readings), means, np.nan))

    def family(self) -> str:
        """Return the family, which is Student's t if the residuals show that."""
        series, bounds = self.series, self.partition.bounds
        if series.family != "normal" or not series.may_be_student:
            return series.family
        residuals = (series.readings - self.fitted())[self.partition.rows]
        spreads = [self._regime(*side, 0.0).spread for side in pairwise(bounds.tolist())]
        heavy = min(spreads) > 0 and fit_student(residuals / np.repeat(spreads, np.diff(bounds)))[2]
        return "student" if heavy else "normal"

    def changes(self) -> list[Change]:
        """Return each change, with its posterior given its neighbours."""
        return [self._change(number) for number in range(len(self.partition.onsets))]

    def _change(self, number: int) -> Change:
        series, partition = self.series, self.partition
        start, cut, stop = partition.bounds[number : number + 3].tolist()
        onset, (first, costs, log_odds) = int(partition.rows[cut]), partition.onset_evidence(number)
        sides = [self._regime(*side, series.times[onset]) for side in ((start, cut), (cut, stop))]
        before, after = (Regime(*map(float, series.regime(*side))) for side in sides)
        drift = partition.wanders and not _is_beyond_drift(
            partition.y[start:cut], partition.y[cut:stop]
        )
        kind = self._kind(start, cut, stop, *sides)
        shift = Shift(self.name, onset, kind, before, after, log_odds, drift)

        seen = partition.rows[first - 1 : first + len(costs)]
        possible, shown_in = possible_onsets(
            series.readings[seen[0] : seen[-1] + 1], seen - seen[0]
        )
        rows = np.flatnonzero(possible)
        weights = np.exp((costs.min() - costs) / 2)[shown_in[rows] - 1]
        return Change(onset, (shift,), seen[0] + rows, normalised(weights))

    def _regime(self, start: int, stop: int, time: float) -> Regime:
        """Describe samples start..stop-1 on the model's scale, with their level at `time`."""
        fit = self.partition
        if self.series.family == "beta":
            return flat_regime(self.series.values[fit.rows[start:stop]])
        if not isinstance(fit.model, Line):
            return flat_regime(fit.y[start:stop] / fit.x[start:stop])
        count, mean_time, mean, tt, ty, yy = moments(fit.x, fit.y, start, stop, 0.0)
        sloped = fit_line(fit.moments(start, stop), fit.model)[1] != 0
        slope = ty / tt if sloped else 0.0
        return Regime(
            level=fit.centre + fit.scale * (mean + slope * (time - mean_time)),
            slope=fit.scale * slope,
            spread=fit.scale * math.sqrt(max(yy - slope * ty, 0.0) / (count - 1 - sloped)),
        )

    def _kind(self, start: int, cut: int, stop: int, before: Regime, after: Regime) -> Kind:
        """Name what changed most."""
        fit, model = self.partition, self.partition.model
        if not isinstance(model, Line):
            return level_or_spread(before, after) if self.series.family == "beta" else "level"
        # The saving splits into what a second line gives, and what a second variance adds to that.
        costs, _, variances = np.transpose(
            [fit_line(fit.moments(*side), model) for side in ((start, cut), (cut, stop))]
        )
        counts, variances = np.array([cut - start, stop - cut]), variances + model.floor
        by_spread = model.weight * counts @ np.log(counts @ variances / (stop - start) / variances)
        if 2 * by_spread > cost(fit.moments(start, stop), model) - costs.sum():
            return "spread"
        shorter = min(fit.x[cut] - fit.x[start], fit.x[stop - 1] + 1 - fit.x[cut])
        by_slope = abs(after.slope - before.slope) * shorter / 3
        return "slope" if by_slope > abs(after.level - before.level) else "level"


def _is_beyond_drift(before: np.ndarray, after: np.ndarray) -> bool:
    """Say whether a sensor does what a random walk would not: jump, or leave a long calm."""
    usual_move = max(np.median(np.abs(np.diff(side))) for side in (before, after))
    if abs(after[0] - before[-1]) > 15 * usual_move:
        return True
    return any(
        len(calm) >= 30 and np.mean((other - calm.mean()) ** 2) > 100 * calm.var()
        for calm, other in ((before, after), (after, before))
    )
