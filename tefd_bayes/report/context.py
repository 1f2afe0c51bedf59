"""What the engineer knows: when the plant was well, and which periods and tags to leave out."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import pandas as pd

from tefd_bayes._shared.errors import InputError
from tefd_bayes.io import period_mask
from tefd_bayes.io.info import listed


@dataclass
class Context:
    """Periods and tag patterns, applied to one table after another.

    It keeps count of those that have matched, since one that never does is a slip of the hand.
    """

    normal: Sequence[str] = ()
    exclude: Sequence[str] = ()
    ignore: Sequence[str] = ()
    reading: dict[str, Any] = field(default_factory=dict)
    looks_unsound: bool = False  # whether the search for a baseline found no sound part
    _matched: set[str] = field(default_factory=set, repr=False)
    _ends: list[Any] = field(default_factory=list, repr=False)
    _tags: dict[str, None] = field(default_factory=dict, repr=False)

    def excluded(self, index: pd.Index, offset: int = 0) -> np.ndarray:
        """Mark the rows to leave out; `offset` is a chunk's first position in its run."""
        return self.rows(self.exclude, index, offset)

    def known_good(self, index: pd.Index, offset: int = 0) -> np.ndarray:
        """Mark the rows of the normal periods, less those left out."""
        return self.rows(self.normal, index, offset) & ~self.excluded(index, offset)

    def without_ignored(self, table: pd.DataFrame) -> pd.DataFrame:
        """Drop the ignored tags. A tag's own name wins over its reading as a pattern."""
        names = [str(name) for name in table.columns]
        self._tags.update(dict.fromkeys(names))
        dropped: set[str] = set()
        for pattern in self.ignore:
            found = [pattern] if pattern in names else [n for n in names if fnmatchcase(n, pattern)]
            dropped.update(found)
            if found:
                self._matched.add(pattern)
        if dropped.issuperset(names):
            raise InputError(f"Ignoring {listed(self.ignore)} leaves no tag.")
        return table.loc[:, [name not in dropped for name in names]] if dropped else table

    def check_all_matched(self, periods: Sequence[str] = ()) -> None:
        """Refuse a period or a pattern that no table has matched."""
        for period in [*self.normal, *self.exclude, *periods]:
            if period not in self._matched:
                extent = f", which runs from {self._ends[0]} to {self._ends[1]}" * bool(self._ends)
                raise InputError(f"The period {period!r} holds no row of the data{extent}.")
        for pattern in self.ignore:
            if pattern not in self._matched:
                raise InputError(f"No tag matches {pattern!r}; there are {listed(self._tags)}.")

    def rows(self, periods: Sequence[str], index: pd.Index, offset: int = 0) -> np.ndarray:
        """Mark the rows of any of the periods."""
        rows = np.zeros(len(index), bool)
        for period in periods:
            inside = period_mask(period, index, offset=offset, **self.reading)
            if inside.any():
                self._matched.add(period)
            rows |= inside
        if len(index):
            self._ends = [self._ends[0] if self._ends else index[0], index[-1]]
        return rows


def with_offsets(chunks: Iterable[pd.DataFrame]) -> Iterator[tuple[int, pd.DataFrame]]:
    """Yield each chunk with the position of its first row."""
    offset = 0
    for chunk in chunks:
        yield offset, chunk
        offset += len(chunk)
