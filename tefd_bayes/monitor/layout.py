"""Which tags the normal model takes, and the inputs that are made for it.

Its columns are the sensors, then the user's inputs, then a flag for each operating state, and
last the time of day. A column of states is itself a sensor that reads 1 in a state never seen.
"""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from tefd_bayes._shared.archive import State
from tefd_bayes._shared.errors import InputError
from tefd_bayes._shared.rows import NO_TIME
from tefd_bayes.io.info import reading_info
from tefd_bayes.monitor.columns import (
    ColumnFinder,
    column_names,
    find_tag,
    holds_states,
    state_name,
)
from tefd_bayes.monitor.normal.signals import MIN_VALUES
from tefd_bayes.monitor.running import Running
from tefd_bayes.monitor.tables import nanoseconds

MAX_STATES = 20

_ONE_ROW = np.ones(1, bool)  # a live feed would make this anew for every row
_BY_TAG = ("ignored", "states", "units")
_DAY = 86_400 * 10**9
_CLOCK = ["sine", "cosine", "half-day sine", "half-day cosine"]
_DAYS_FOR_A_CYCLE, _CYCLE_SHARE = 5, 0.3  # of a tag's variance


@dataclass(frozen=True)
class Layout:
    """The tags of a monitor, by their roles.

    Attributes
    ----------
    names : list of str
        All columns of the training data.
    sensors, inputs : list of str
    ignored : dict
        The columns that are neither, each with the reason.
    states, units : dict
        The known states, and the unit, of each tag that has them.
    running : str or None
        See `running`.
    has_clock : bool
        Whether the time of day is an input.
    """

    names: list[str]
    sensors: list[str]
    inputs: list[str]
    ignored: dict[str, str]
    states: dict[str, list[str]]
    units: dict[str, str]
    running: str | None
    has_clock: bool

    @classmethod
    def of(cls, tables: list[pd.DataFrame], inputs: Any, running: str | None) -> Self:
        """Take every column of the training data that can be read."""
        names = column_names(tables[0].columns)
        given = [inputs] if isinstance(inputs, str) else [] if inputs is None else inputs
        inputs = list(dict.fromkeys(find_tag(name, names, "inputs") for name in given))
        finder, states = ColumnFinder(names, names), {}
        for place in np.flatnonzero([dtype.kind == "O" for dtype in tables[0].dtypes]):
            parts = [table.iloc[:, finder.places(table.columns)[place]] for table in tables]
            if holds_states(parts[0]):
                found = {state_name(state) for part in parts for state in part.dropna().unique()}
                states[names[place]] = sorted(found)
        sensors, units = [n for n in names if n not in inputs], reading_info(tables[0]).units
        return cls(names, sensors, inputs, {}, states, units, running, False)

    def narrowed(self, normal: np.ndarray, times: np.ndarray) -> Self:
        """Keep what these normal rows of `columns` can teach, and add the clock if it tells."""
        tags, states, ignored = self.columns.watched, {}, {}
        for tag, column in zip(tags, normal.T, strict=True):
            values = column[np.isfinite(column)]
            if tag in self.states:
                states[tag] = [self.states[tag][int(code)] for code in np.unique(values)]
            if len(values) < MIN_VALUES:
                ignored[tag] = f"fewer than {MIN_VALUES} values in the normal data"
            elif len(states.get(tag, ())) > MAX_STATES:
                ignored[tag] = f"text with more than {MAX_STATES} different values"
        for tag in self.condition.tags if self.condition else ():
            if tag in ignored:
                raise InputError(f"running: {tag!r} has {ignored[tag]}.")
            if tag in states:  # the state in which it stops is known too
                states[tag] = self.states[tag]
        sensors = [tag for tag in self.sensors if tag not in ignored]
        inputs = [tag for tag in self.inputs if tag not in ignored]
        judged = normal[:, [tags.index(tag) for tag in sensors]]
        if not (np.fmax.reduce(judged) > np.fmin.reduce(judged)).any():
            raise InputError(
                "No sensor varies in the normal data: each is constant or nearly empty."
            )
        states = {tag: known for tag, known in states.items() if tag not in ignored}
        roles: State = {"sensors": sensors, "inputs": inputs, "ignored": ignored, "states": states}
        return replace(self, **roles, has_clock=_follows_the_day(judged, times))

    @cached_property
    def columns(self) -> ColumnFinder:
        """What finds the sensors and inputs in a table."""
        return ColumnFinder(self.names, self.sensors + self.inputs, self.states)

    @cached_property
    def condition(self) -> Running | None:
        """When the plant is on."""
        return None if self.running is None else Running(self.running, self.columns)

    @cached_property
    def signals(self) -> list[str]:
        """The names of the normal model's columns."""
        flags = [tag for tag, known in self.states.items() for _ in known]
        return self.sensors + self.inputs + flags + ["time of day"] * len(_CLOCK) * self.has_clock

    def is_running(self, values: np.ndarray) -> np.ndarray:
        """Mark the rows of `columns` in which the plant is on."""
        if self.condition is None:
            return _ONE_ROW if len(values) == 1 else np.ones(len(values), bool)
        return self.condition.rows(values, self.columns.watched)

    def extended(self, values: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Turn rows of `columns` into those of the normal model."""
        if not (self.states or self.has_clock):
            return values
        parts = [values.copy()]
        for tag, known in self.states.items():
            codes = parts[0][:, self.columns.watched.index(tag)]
            parts.append(np.where(codes[:, None] >= 0, codes[:, None] == range(len(known)), np.nan))
            codes[:] = np.where(np.isnan(codes), np.nan, codes < 0)
        return np.hstack(parts + [_clock(times)] * self.has_clock)

    def readings(self, table: pd.DataFrame) -> np.ndarray:
        """Return a table as the normal model's rows, which are empty while the plant is off."""
        values = self.columns.of_table(table)
        rows = self.extended(values, nanoseconds(table.index))
        return np.where(self.is_running(values)[:, None], rows, np.nan) if self.running else rows

    def to_state(self) -> State:
        """Return JSON values. Users' names are never keys, some of which a model file reserves."""
        state = asdict(self)
        return state | {name: list(state[name].items()) for name in _BY_TAG}

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild from `to_state`."""
        by_tag: State = {name: dict(state[name]) for name in _BY_TAG}
        return cls(**state | by_tag)


def _clock(times: np.ndarray) -> np.ndarray:
    angles = np.where(times == NO_TIME, np.nan, times % _DAY) * (2 * np.pi / _DAY)
    return np.column_stack([wave(turns * angles) for turns in (1, 2) for wave in (np.sin, np.cos)])


def _follows_the_day(values: np.ndarray, times: np.ndarray) -> bool:
    """Tell whether the time of day explains much of any tag, over several whole days."""
    rows = np.random.default_rng(0).permutation(np.flatnonzero(times != NO_TIME))[:5000]
    hours = np.unique(times[rows] // (_DAY // 8))
    if np.bincount(hours % 8, minlength=8).min() < _DAYS_FOR_A_CYCLE:
        return False
    ranks = pd.DataFrame(values[rows]).rank(pct=True).sub(0.5).fillna(0).to_numpy()
    ranks, clock = ranks - ranks.mean(axis=0), _clock(times[rows])
    fitted = clock @ np.linalg.lstsq(clock, ranks)[0]
    return bool((fitted.var(axis=0) > _CYCLE_SHARE * ranks.var(axis=0) + 1e-9).any())
