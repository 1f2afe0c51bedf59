"""All that a fitted monitor knows, and its form in a model file."""

import zlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from tefd_bayes._shared.archive import State
from tefd_bayes._shared.errors import InputError
from tefd_bayes.monitor.baseline import Baseline
from tefd_bayes.monitor.layout import Layout
from tefd_bayes.monitor.naming.namer import Expert, Namer
from tefd_bayes.monitor.naming.rules import Wording
from tefd_bayes.monitor.storage import from_state, to_state
from tefd_bayes.monitor.tables import usual_interval

_INTERVAL_TOLERANCE, _ROWS_TO_JUDGE_INTERVAL = 2.5, 20


class Period(NamedTuple):
    """Some rows of a run, as ``FROM..TO``, and the tags that were unusual in them."""

    period: str
    n_rows: int
    tags: list


@dataclass(frozen=True)
class Model:
    """A monitor's tags, baseline and faults.

    Attributes
    ----------
    interval : int or None
        The nanoseconds between rows of the training data, if it had times.
    left_out, accepted : list of Period
        What the fit found far from normal, and what was later said to be fine.
    """

    layout: Layout
    interval: int | None
    baseline: Baseline
    namer: Namer
    left_out: list[Period]
    accepted: list[Period]

    @classmethod
    def of(
        cls, layout: Layout, interval: int | None, baseline: Baseline, left_out: list[Period]
    ) -> Self:
        """Return a model that knows no fault yet."""
        namer = Namer(Wording(layout.sensors, layout.units, baseline.model))
        return cls(layout, interval, baseline, namer, left_out, [])

    @cached_property
    def fingerprint(self) -> int:
        """A number that tells this baseline from others."""
        model, alarm = self.baseline[:2]
        parts = model.signals.mean, model.dynamics.noise, model.regimes.offsets, alarm.weights
        return zlib.crc32(b"".join(part.tobytes() for part in parts))

    def check_pace(self, times: np.ndarray) -> None:
        """Refuse rows that come at another rate than those that taught the dynamics."""
        found = usual_interval([times])
        if self.interval and found and len(times) >= _ROWS_TO_JUDGE_INTERVAL:
            ratio = found / self.interval
            if max(ratio, 1 / ratio) > _INTERVAL_TOLERANCE:
                raise InputError(
                    f"These rows are {found / 1e9:g} s apart, and the monitor was fitted on rows "
                    f"{self.interval / 1e9:g} s apart. Resample one of the two, as with --interval."
                )

    def to_state(self) -> State:
        """Return JSON values and arrays."""
        return {
            "layout": self.layout.to_state(),
            "interval": self.interval,
            "baseline": to_state(self.baseline),
            "experts": [expert.to_state() for expert in self.namer.experts],
            "left_out": self.left_out,
            "accepted": self.accepted,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild from `to_state`."""
        layout = Layout.from_state(state["layout"])
        baseline = from_state(Baseline, state["baseline"], {"sensor": len(layout.signals)})
        baseline.model.check()
        left_out, accepted = ([*map(Period._make, state[key])] for key in ("left_out", "accepted"))
        model = cls.of(layout, state["interval"], baseline, left_out)
        model.namer.adopt([Expert.from_state(one, len(layout.sensors)) for one in state["experts"]])
        return replace(model, accepted=accepted)
