"""What a monitor says: of a sensor, an event, a row and a whole run."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from tefd_bayes._shared.names import NORMAL, UNKNOWN
from tefd_bayes._shared.words import and_list, duration, numbers

_TRIFLE = 0.05
_VERBS = {"noisier": "grew noisier", "frozen": "froze", "missing": "stopped reporting"}


def is_off(shift: float, move: float, band: float) -> bool:
    """Tell whether a shift from the expected value is real, and no trifle beside the whole move."""
    return abs(shift) > max(band, _TRIFLE * abs(move))


@dataclass(frozen=True)
class SensorChange:
    """How one sensor changed in an event.

    Attributes
    ----------
    name : str
    evidence : float
        How far it moved and how far it left its expected value, where about 1.4 is usual.
    change : {"up", "down", "noisier", "frozen", "missing"}
    before, after : float
        Its mean just before the onset, and in the event, in its own units.
    spread_before, spread_after : float
        Its standard deviation on either side.
    onset, onset_low, onset_high : int
        The row where this sensor itself moved, and the bounds of the 90% credible set.
    expected, band : float
        The mean that it should have had in the event, and how far off it is 95% of the time.
    unit : str
    """

    name: str
    evidence: float
    change: Literal["up", "down", "noisier", "frozen", "missing"]
    before: float
    after: float
    spread_before: float
    spread_after: float
    onset: int
    onset_low: int
    onset_high: int
    expected: float
    band: float
    unit: str

    @property
    def is_off(self) -> bool:
        """Whether it left its expected value, and did not merely go where the others led it."""
        return is_off(self.after - self.expected, self.after - self.before, self.band)

    def __str__(self) -> str:
        unit = f" {self.unit.strip()}".rstrip()
        if self.change in _VERBS:
            return f"{self.name} {_VERBS[self.change]}"
        if np.isnan(self.after):
            return f"{self.name} took a value that it never had before"
        if self.is_off:
            after, expected = numbers(self.after, self.expected)
            return f"{self.name} read {after}{unit} where {expected} was expected"
        before, after = numbers(self.before, self.after)
        verb = "rose" if self.after > self.before else "fell"
        return f"{self.name} {verb} from {before} to {after}{unit}"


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
        The probability that the name is right, among the known faults; NaN for "unknown".
    rule : str
        The rule that gave the name.
    kind : {"process", "instrument"}
        "instrument" where a sensor froze or failed and the rest of the plant did not change.
    severity : float
        How far, how long and how wide. It is the common logarithm of a product: the rows, the
        sensors that clearly take part, and the doublings by which it is past the limit.
    duration : Timedelta or None
        From the onset to the end, where the rows have times.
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
    severity: float
    duration: pd.Timedelta | None
    changes: tuple[SensorChange, ...]
    first_movers: tuple[str, ...]
    onset_rows: np.ndarray = field(repr=False, compare=False)
    onset_pmf: np.ndarray = field(repr=False, compare=False)
    times: dict[str, pd.Timestamp] = field(default_factory=dict, repr=False, compare=False)

    @property
    def sensors(self) -> list[str]:
        """The names of the sensors involved, strongest evidence first."""
        return [change.name for change in self.changes]

    @property
    def leading(self) -> list[SensorChange]:
        """The top three sensors, less any that the first dwarfs."""
        top = self.changes[:3]
        return [change for change in top if change.evidence >= top[0].evidence / 2]

    @property
    def sentence(self) -> str:
        """What happened, for a shift engineer."""
        if self.duration is None:
            n_rows = self.end - self.onset + 1
            start, length = f"row {self.onset}", f"{n_rows:,} row{'s' * (n_rows != 1)}"
        else:
            start = f"{self.times['onset']:%Y-%m-%d %H:%M:%S}".removesuffix(":00")
            length = duration(self.duration)
        what = and_list([*map(str, self.leading)] or ["the plant was not normal"])
        name = f", which matches “{self.fault}”" * (self.fault != UNKNOWN)
        return f"From {start}, for {length}{' so far' * self.ongoing}, {what}{name}."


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
    expected : ndarray or None
        If asked for, what each of the monitor's sensors should have read.
    """

    faults: np.ndarray
    scores: np.ndarray
    notices: list[Notice]
    expected: np.ndarray | None = None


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
        details += ["severity", "sentence"]
        frame = pd.DataFrame(
            {name: [getattr(event, name) for event in self.events] for name in positions + details}
        ).astype(dict.fromkeys(positions, int))
        if isinstance(self.index, pd.DatetimeIndex):
            for place, name in enumerate(positions):
                frame.insert(2 * place + 1, f"{name}_time", self.index[frame[name].to_numpy()])
            frame["duration"] = pd.to_timedelta([event.duration for event in self.events])
        return frame
