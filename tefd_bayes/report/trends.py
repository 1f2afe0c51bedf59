"""What each sensor read and should have read, summed up in bins of rows for drawing."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from tefd_bayes.monitor import FaultMonitor
from tefd_bayes.report.context import with_offsets
from tefd_bayes.report.findings import DiagnosedRun, Finding

POINTS = 700  # more cannot be seen in one picture
_TRENDS = 4
_SHORTEST_EXCERPT, _LONGEST_EXCERPT = 30, 2000
_PIECE_CELLS = 2**20


class Piece(NamedTuple):
    """Consecutive rows from `offset` on, and what the monitor's sensors should have read."""

    offset: int
    table: pd.DataFrame
    expected: np.ndarray


def replay(run: DiagnosedRun, monitor: FaultMonitor) -> Iterator[Piece]:
    """Pass a run through the monitor again: its expected values are too many to keep."""
    stream = monitor.stream()
    for offset, chunk in with_offsets(run.history):
        length = max(_PIECE_CELLS // chunk.shape[1], 1)
        for start in range(0, len(chunk), length):
            table = chunk.iloc[start : start + length]
            expected = stream.push(table, notices=False, expected=True).expected
            assert expected is not None
            expected[run.excluded[offset + start :][: len(table)]] = np.nan
            yield Piece(offset + start, table, expected)


class Trends:
    """Some tags over the bins of rows between `edges`. Each array is bins × tags.

    An operating state reads as its place among the known ones, and a new one as -1.

    Attributes
    ----------
    low, high : ndarray
        The extremes of the readings, so that no spike is lost.
    bands : ndarray
        For each tag, the half-width of its normal band; NaN for an input.
    """

    def __init__(self, edges: np.ndarray, tags: Sequence[str], bands: dict[str, float]) -> None:
        self.edges, self.tags = edges, list(tags)
        self.bands = np.array([bands.get(tag, np.nan) for tag in tags], float)
        shape = (len(edges) - 1, len(tags))
        self.low, self.high = np.full(shape, np.nan), np.full(shape, np.nan)
        self._sums, self._counts = np.zeros((3, *shape)), np.zeros((3, *shape))

    @property
    def rows(self) -> np.ndarray:
        """The middle of each bin."""
        return (self.edges[:-1] + self.edges[1:] - 1) / 2

    @property
    def actual(self) -> np.ndarray:
        """The mean reading."""
        return self._mean(0)

    @property
    def expected(self) -> np.ndarray:
        """The mean expected value."""
        return self._mean(1)

    @property
    def departure(self) -> np.ndarray:
        """The root-mean-square distance from expected, in bands, with the sign of the mean."""
        with np.errstate(divide="ignore", invalid="ignore"):
            distance = np.sqrt(self._mean(2))
            size = np.where(distance == 0, 0, distance / self.bands)
            return np.copysign(size, self.actual - self.expected)

    def take(self, piece: Piece, monitor: FaultMonitor, start_of_run: int = 0) -> None:
        """Add the rows of a piece that lie within the edges."""
        offset = start_of_run + piece.offset
        start, stop = max(self.edges[0], offset), min(self.edges[-1], offset + len(piece.table))
        if start >= stop or not self.tags:
            return
        rows, columns = slice(start - offset, stop - offset), monitor.columns_
        actual = columns.of_table(piece.table.iloc[rows])
        actual = actual[:, pd.Index(columns.watched).get_indexer(self.tags)]
        actual[np.isinf(actual)] = np.nan
        places = pd.Index(monitor.sensors_).get_indexer(self.tags)
        expected = np.where(places >= 0, piece.expected[rows][:, places], np.nan)
        is_state = np.isin(self.tags, [*columns.states])
        expected[:, is_state] = np.maximum(actual[:, is_state], 0)  # any that is known is fine
        first, last = np.searchsorted(self.edges, [start, stop - 1], "right") - 1
        bins = slice(first, last + 1)
        cuts = np.maximum(self.edges[bins] - start, 0)
        self.low[bins] = np.fmin(self.low[bins], np.fmin.reduceat(actual, cuts))
        self.high[bins] = np.fmax(self.high[bins], np.fmax.reduceat(actual, cuts))
        with np.errstate(over="ignore", invalid="ignore"):
            for place, values in enumerate([actual, expected, (actual - expected) ** 2]):
                known = ~np.isnan(values)
                self._sums[place, bins] += np.add.reduceat(np.where(known, values, 0), cuts)
                self._counts[place, bins] += np.add.reduceat(known, cuts, dtype=np.int32)

    def _mean(self, place: int) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            return self._sums[place] / self._counts[place]


def even_edges(start: int, stop: int, n_bins: int = POINTS) -> np.ndarray:
    """Cut rows into at most so many bins."""
    return np.unique(np.linspace(start, stop, n_bins + 1).round().astype(int))


def rows_around(finding: Finding) -> tuple[int, int]:
    """Return the start and stop of the rows that show an event's onset."""
    event = finding.event
    first = min(event.onset_low, event.alarm)
    length = int(np.clip(event.end - first, _SHORTEST_EXCERPT, _LONGEST_EXCERPT))
    start = max(first - max(length // 2, _SHORTEST_EXCERPT), 0)
    return start, min(max(first + length, event.alarm) + length // 4, len(finding.run))


def excerpt(finding: Finding, bands: dict[str, float]) -> Trends:
    """Return empty trends for an event's top sensors around its onset."""
    return Trends(even_edges(*rows_around(finding)), finding.event.sensors[:_TRENDS], bands)


def onset_posterior(finding: Finding) -> pd.Series:
    """Return the probability of each row in and around the onset's credible set."""
    event = finding.event
    margin = max((event.onset_high - event.onset_low) // 2, 5)
    start = max(event.onset_low - margin, 0)
    stop = min(event.onset_high + margin + 1, len(finding.run))
    return pd.Series(event.onset_pmf, event.onset_rows).reindex(range(start, stop), fill_value=0)
