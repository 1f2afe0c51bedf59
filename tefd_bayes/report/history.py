"""A run as it is judged: without the periods left out, and what a historian made up."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from tefd_bayes._shared.rows import stretches
from tefd_bayes.io import QualityCheck
from tefd_bayes.report.context import Context, with_offsets

_OUTAGE_TAGS = 3  # on straight lines at once; one or two may be a set point's ramp, or lab samples


class History:
    """A run's chunks, with blanks for what is no reading, so that positions stay the file's.

    Attributes
    ----------
    as_read : iterable of DataFrame
    index : pandas.Index
    quality : DataQuality
    outage : ndarray of bool
        The rows in which most tags that ever change lie on interpolated lines.
    excluded : ndarray of bool
        Those, and the rows of the periods left out.
    """

    def __init__(self, chunks: Iterable[pd.DataFrame], context: Context) -> None:
        check, indexes = QualityCheck(), []
        for chunk in chunks:
            check.update(chunk)
            indexes.append(chunk.index)
        self.as_read, self.quality = chunks, check.result()
        self.index = indexes[0].append(indexes[1:]) if indexes else pd.RangeIndex(0)
        # The ends of an interpolated line are readings.
        self._lines = {
            tag.name: [(line.start + 1, line.end) for line in tag.interpolated]
            for tag in self.quality.tags
            if tag.interpolated
        }
        counts = np.zeros(len(self.index), np.int32)
        for lines in self._lines.values():
            for start, stop in lines:
                counts[start:stop] += 1
        n_changing = sum(tag.minimum != tag.maximum for tag in self.quality.tags)
        self.outage, self._is_shared = counts > max(n_changing / 2, 1), counts >= _OUTAGE_TAGS
        self.excluded = self.outage | context.excluded(self.index)

    def __iter__(self) -> Iterator[pd.DataFrame]:
        for offset, chunk in with_offsets(self.as_read):
            rows = slice(offset, offset + len(chunk))
            left_out, is_shared = self.excluded[rows], self._is_shared[rows]
            if left_out.any() or is_shared.any():
                blank = np.repeat(left_out[:, None], chunk.shape[1], axis=1)
                for place, name in enumerate(chunk.columns):
                    for start, stop in self._lines.get(str(name), []):
                        line = slice(max(start - offset, 0), max(stop - offset, 0))
                        blank[line, place] |= is_shared[line]
                chunk = _maskable(chunk).mask(blank)
            yield chunk

    def tables(self, rows: np.ndarray) -> list[pd.DataFrame]:
        """Return each unbroken stretch of some rows, whatever chunks it spans."""
        pieces: list[list[pd.DataFrame]] = []
        reached = None
        for offset, chunk in with_offsets(self):
            for start, stop in stretches(rows[offset : offset + len(chunk)]):
                if offset + start != reached:
                    pieces.append([])
                pieces[-1].append(chunk.iloc[start:stop].copy())
                reached = offset + stop
            if not rows[offset + len(chunk) :].any():
                break
        return [pd.concat(parts) for parts in pieces]


def _maskable(chunk: pd.DataFrame) -> pd.DataFrame:
    """Make switches numbers: with a blank among them, True and False would turn into objects."""
    return chunk.astype(dict.fromkeys(chunk.select_dtypes("bool").columns, float))
