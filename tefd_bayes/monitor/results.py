"""What a monitor says: of a sensor, an event, a row and a whole run."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from tefd_bayes._shared.names import NORMAL


@dataclass(frozen=True)
class SensorChange:
    """How one sensor changed in an event.

    Attributes
    ----------
    name : str
    evidence : float
        How far it left both its usual range and what the other sensors predict; for ranking.
    change : {"up", "down", "noisier", "quieter", "frozen", "missing"}
    before, after : float
        Its mean on either side of the onset, in its own units.
    spread_before, spread_after : float
        Its standard deviation on either side.
    onset, onset_low, onset_high : int
        The row where this sensor itself moved, and the bounds of the 90% credible set.
    """

    name: str
    evidence: float
    change: Literal["up", "down", "noisier", "quieter", "frozen", "missing"]
    before: float
    after: float
    spread_before: float
    spread_after: float
    onset: int
    onset_low: int
    onset_high: int


@dataclass(frozen=True)
class Event:
    """One stretch of abnormal operation. Rows are 0-based positions in the run.

    Attributes
    ----------
    number : int
        Its place among the run's events, from 0. It never changes.
    alarm : int
        The row at which it was noticed.
    onset, onset_low, onset_high : int
        The most probable first row of the new regime, and the bounds of its 90% credible set.
    end : int
        The last flagged row so far.
    ongoing : bool
        Whether the plant had yet to recover at the last row seen.
    fault : str
        The name given to most of the flagged rows, or "unknown".
    confidence : float
        That name's share of the classifier's votes, from 0 to 1; NaN for "unknown".
    rule : str
        The rule that gave the name.
    kind : {"process", "instrument"}
        "instrument" where a sensor froze or failed and the rest of the plant did not change.
    changes : tuple of SensorChange
        The sensors involved, strongest evidence first.
    first_movers : tuple of str
        The sensors that moved first; several where the data cannot order them.
    onset_rows, onset_pmf : ndarray
        The onset posterior: candidate rows, and the probability of each.
    times : dict
        With a time index, the timestamps of "alarm", "onset", "onset_low", "onset_high" and "end".
    """

    number: int
    alarm: int
    onset: int
    onset_low: int
    onset_high: int
    end: int
    ongoing: bool
    fault: str
    confidence: float
    rule: str
    kind: Literal["process", "instrument"]
    changes: tuple[SensorChange, ...]
    first_movers: tuple[str, ...]
    onset_rows: np.ndarray = field(repr=False, compare=False)
    onset_pmf: np.ndarray = field(repr=False, compare=False)
    times: dict[str, pd.Timestamp] = field(default_factory=dict, repr=False, compare=False)

    @property
    def sensors(self) -> list[str]:
        """The names of the sensors involved, strongest evidence first."""
        return [change.name for change in self.changes]


class Status(NamedTuple):
    """What a monitor says of one row of a live stream.

    Attributes
    ----------
    position : int
        The row's 0-based position in the stream.
    fault : str
        "normal", the name of a fault, or "unknown".
    score : float
        The alarm statistic, as a multiple of its limit.
    """

    position: int
    fault: str
    score: float

    @property
    def alarm(self) -> bool:
        """Whether the row is flagged."""
        return self.fault != NORMAL


@dataclass(frozen=True)
class Notice:
    """News of an event in a live stream.

    Attributes
    ----------
    what : {"opened", "renamed", "ended"}
    position : int
        The row that brought the news.
    event : Event
        The event as known at that row.
    """

    what: Literal["opened", "renamed", "ended"]
    position: int
    event: Event


@dataclass(frozen=True)
class Reading:
    """What a monitor says of the next rows of a live stream.

    Attributes
    ----------
    faults : ndarray of str
        A name for each row.
    scores : ndarray of float
        The alarm statistic for each row, as a multiple of its limit.
    notices : list of Notice
    """

    faults: np.ndarray
    scores: np.ndarray
    notices: list[Notice]


@dataclass(frozen=True)
class Diagnosis:
    """All that a monitor says of one run.

    Attributes
    ----------
    index : pandas.Index
        The table's index.
    faults : ndarray of str
        A name for each row.
    scores : ndarray of float
        The alarm statistic for each row, as a multiple of its limit.
    events : list of Event
    """

    index: pd.Index
    faults: np.ndarray
    scores: np.ndarray
    events: list[Event]

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each event, with timestamps beside the positions where there are any."""
        positions = ["alarm", "onset", "onset_low", "onset_high", "end"]
        details = ["ongoing", "kind", "fault", "confidence", "sensors", "first_movers", "rule"]
        frame = pd.DataFrame(
            {name: [getattr(event, name) for event in self.events] for name in positions + details}
        ).astype(dict.fromkeys(positions, int))
        if isinstance(self.index, pd.DatetimeIndex):
            for place, name in enumerate(positions):
                frame.insert(2 * place + 1, f"{name}_time", self.index[frame[name].to_numpy()])
        return frame
