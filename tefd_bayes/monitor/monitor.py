"""The monitor: the product's main object."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from inspect import signature
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd

from tefd_bayes._shared.archive import State, write_archive
from tefd_bayes._shared.errors import InputError
from tefd_bayes._shared.files import PathLike
from tefd_bayes._shared.names import NORMAL
from tefd_bayes.monitor import acceptance, tables, training
from tefd_bayes.monitor.columns import ColumnFinder
from tefd_bayes.monitor.layout import Layout
from tefd_bayes.monitor.migration import upgraded_monitor
from tefd_bayes.monitor.model import Model, Period
from tefd_bayes.monitor.naming.classifiers import check_kind
from tefd_bayes.monitor.naming.namer import Expert
from tefd_bayes.monitor.naming.rules import GLOSSARY
from tefd_bayes.monitor.results import Diagnosis, Status
from tefd_bayes.monitor.stream import Stream
from tefd_bayes.monitor.summary import summarise

ARCHIVE_KIND = "FaultMonitor"


class FaultMonitor:
    """Tells from sensor history whether something is wrong, since when, where and what.

    With normal data alone it detects, and calls every fault "unknown". With labelled faults it
    names them too. What it says of a row depends on that row and earlier ones only.

    Parameters
    ----------
    false_alarm_rate : float
        The share of normal rows that you can bear to have flagged; less gives wider limits.
        `summary` has the rate that a back-test measured.
    classifier : "tree", "fuzzy" or a scikit-learn classifier
        "tree" evolves one tree of at most 64 leaves, and "fuzzy" a few rules for each fault.
    random_state : int or None
    inputs : list of str, optional
        Tags that drive the plant, such as its load. They explain the others, and never alarm.
    running : str, optional
        When the plant is on, as in ``"amps > 5 and mode == auto"``. Other rows are passed over.
    n_jobs : int, optional
        Workers for fitting, as in joblib. The result does not depend on it.
    verbose : bool
        Whether to show progress on standard error.

    Attributes
    ----------
    sensors_ : list of str
        The columns that it watches.
    ignored_ : dict
        The columns that it cannot use, each with the reason.
    faults_ : list of str
        The faults that it can name.
    classifier_ : estimator or None
        The fitted classifier; None until there is a fault to name.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> plant = pd.DataFrame(rng.normal(50, 1, (800, 3)), columns=["flow", "level", "pressure"])
    >>> plant.loc[700:, "level"] -= 8
    >>> monitor = FaultMonitor().fit(plant[:600])
    >>> monitor.events(plant[600:])[["onset", "fault", "sensors"]]
       onset    fault  sensors
    0    100  unknown  [level]
    >>> monitor.update({"flow": 50.2, "level": 49.5, "pressure": 50.9}).fault
    'normal'
    """

    def __init__(
        self,
        false_alarm_rate: float = 0.01,
        classifier: Any = "tree",
        random_state: int | None = 0,
        *,
        inputs: Sequence[str] | None = None,
        running: str | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.false_alarm_rate = false_alarm_rate
        self.classifier = classifier
        self.random_state = random_state
        self.inputs = inputs
        self.running = running
        self.n_jobs = n_jobs
        self.verbose = verbose
        self._fitted: Model | None = None
        self._live: Stream

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in self._settings.items())
        return f"FaultMonitor({settings})"

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the settings, as scikit-learn's ``clone`` needs them."""
        return {name: getattr(self, name) for name in signature(type(self)).parameters}

    def set_params(self, **settings: Any) -> Self:
        """Change settings for the next fit."""
        if unknown := settings.keys() - self.get_params().keys():
            raise InputError(f"A monitor has no setting named {min(unknown)!r}.")
        vars(self).update(settings)
        return self

    def fit(self, runs: Any, labels: Any = None) -> Self:
        """Learn normal operation and, from labels, the faults.

        Parameters
        ----------
        runs : table or list of tables
            DataFrames or 2-D arrays, rows in time order, NaN for a missing value.
        labels : list, optional
            For each run a name, or a name for each row. "normal" is the healthy class, and rows
            labelled None or "unknown" are left out. By default all is normal.
        """
        rate = self.false_alarm_rate
        if not (isinstance(rate, Real) and 1e-9 <= float(rate) <= 0.5):
            raise InputError(f"false_alarm_rate must be a share from 1e-9 to 0.5, not {rate!r}.")
        frames = tables.as_runs(runs)
        training.check_size(frames)
        check_kind(self.classifier, frames[0].shape[1])
        named = tables.row_labels(labels, [len(frame) for frame in frames])
        layout = Layout.of(frames, self.inputs, self.running)
        model = training.fit_normal(frames, named, layout, rate, self.verbose)
        runs, rng = list(zip(frames, named, strict=True)), np.random.default_rng(self.random_state)
        cases = training.gather_cases(model, runs, self.n_jobs, self.verbose)
        model.namer.fit(cases, self.classifier, rng, n_jobs=self.n_jobs, verbose=self.verbose)
        return self._adopt(model)

    def learn(self, table: Any, name: str) -> Self:
        """Add a fault, or another case of a known one, without the old data.

        Parameters
        ----------
        table : table
            Rows that show the fault. Normal rows before and after it do no harm.
        name : str
        """
        model, frame = self._model, tables.as_table(table)
        training.check_size([frame])
        (labels,) = tables.row_labels([name], [len(frame)])
        if labels[0] in (NORMAL, tables.NO_LABEL):
            raise InputError(f"{name!r} cannot be the name of a fault.")
        if set(self.predict(frame)) == {NORMAL}:
            raise InputError(f"None of these rows is flagged, so they cannot teach {name!r}.")
        ((name, cases),) = training.gather_cases(model, [(frame, labels)], None, False).items()
        model.namer.learn(name, cases, np.random.default_rng(self.random_state))
        return self

    def adopt_faults(self, sister: "FaultMonitor") -> Self:
        """Also name the faults that the monitor of a like machine knows, with the same sensors.

        Faults are measured from each machine's own normal, so their offsets may differ.
        """
        if sister.sensors_ != self.sensors_:
            raise InputError("Faults pass only between monitors with the same sensors, in order.")
        namer, width = self._model.namer, len(self.sensors_)
        copies = [Expert.from_state(one.to_state(), width) for one in sister._model.namer.experts]
        namer.adopt([*namer.experts, *copies])
        return self

    def accept(self, table: Any) -> Self:
        """Take in rows that were flagged but were fine, without the old data.

        The way of running that they show is normal from now on. Faults are still found and named,
        in it and elsewhere. `summary` lists what was accepted.

        Parameters
        ----------
        table : table
            Consecutive rows. Normal ones among them do no harm.
        """
        model, frame = self._model, _with_rows(table)
        model.check_pace(tables.nanoseconds(frame.index))
        baseline, unusual = acceptance.accept(model.baseline, model.layout.readings(frame))
        tags = [model.layout.signals[j] for j in unusual]
        first = frame.index.start if isinstance(frame.index, pd.RangeIndex) else 0
        period = Period(
            tables.period_of(frame.index, first, first + len(frame) - 1), len(frame), tags
        )
        self._fitted = replace(model, baseline=baseline, accepted=[*model.accepted, period])
        self._live = self.stream(self._live.to_state())
        return self

    def expected(self, table: Any) -> pd.DataFrame:
        """Return what each sensor of a fresh run should have read, in its own units.

        The result has the table's rows and columns. Inputs and states are as they read. Columns
        that the monitor does not use, and rows in which the plant was off, are NaN.
        """
        frame, layout = _with_rows(table), self._model.layout
        readings = self.stream().push(frame, notices=False, expected=True).expected
        assert readings is not None
        places = dict(
            zip(layout.columns.watched, layout.columns.places(frame.columns), strict=True)
        )
        cells = np.full(frame.shape, np.nan)
        cells[:, [places[tag] for tag in layout.sensors]] = readings
        result = pd.DataFrame(cells, frame.index, frame.columns, copy=False)
        for tag in {*layout.inputs, *layout.states}:
            result.isetitem(int(places[tag]), frame.iloc[:, places[tag]].array)
        return result

    def predict(self, table: Any) -> np.ndarray:
        """Return a name for each row of a fresh run: "normal", a fault or "unknown"."""
        return self.stream().push(_with_rows(table), notices=False).faults

    def events(self, table: Any) -> pd.DataFrame:
        """Return a row for each event of a fresh run; the columns are those of `Event`."""
        return self.diagnose(table).to_frame()

    def diagnose(self, table: Any) -> Diagnosis:
        """Return names, scores and events of a fresh run: a table, or an iterator of its chunks."""
        stream, indexes, readings = self.stream(), [], []
        is_chunked = isinstance(table, Iterator) or tables.is_list_of_tables(table)
        for chunk in table if is_chunked else [table]:
            indexes.append(tables.as_table(chunk).index)
            readings.append(stream.push(chunk))
        if not stream.position:
            raise InputError("The table has no rows.")
        ended = [note.event for one in readings for note in one.notices if note.what == "ended"]
        return Diagnosis(
            indexes[0].append(indexes[1:]),
            np.concatenate([reading.faults for reading in readings]),
            np.concatenate([reading.scores for reading in readings]),
            sorted(ended + stream.open_events(), key=lambda event: event.number),
        )

    def update(self, row: Any) -> Status:
        """Take the next row of the monitor's own live run, which `reset` starts afresh.

        Parameters
        ----------
        row : Series, mapping, vector or one-row table
        """
        return (self._live if self._fitted else self.stream()).update(row)

    def reset(self) -> None:
        """Forget the rows that `update` has seen."""
        self._live = self.stream()

    def stream(self, state: State | None = None) -> Stream:
        """Return a new live run, or the one that `Stream.to_state` left off, with any model."""
        stream = Stream(self._model)
        return stream if state is None else stream.restore(state)

    @property
    def columns_(self) -> ColumnFinder:
        """What finds its sensors and inputs in a table."""
        return self._model.layout.columns

    @property
    def sensors_(self) -> list[str]:
        """The columns that it watches."""
        return list(self._model.layout.sensors)

    @property
    def ignored_(self) -> dict[str, str]:
        """The columns that it cannot use, each with the reason."""
        return dict(self._model.layout.ignored)

    @property
    def faults_(self) -> list[str]:
        """The faults that it can name."""
        return list(self._model.namer.faults)

    @property
    def classifier_(self) -> Any:
        """The fitted classifier; None until there is a fault to name."""
        experts = self._model.namer.experts
        return experts[0].classifier.estimator if experts else None

    def rules(self) -> list[str]:
        """Return the rules that name faults; `glossary` explains their words."""
        return list(self._model.namer.rules)

    def glossary(self) -> dict[str, str]:
        """Return what each word in the rules means. All are taken since the event began."""
        words = set(re.findall(r"[\w-]+", " ".join(self.rules())))
        return {word: meaning for word, meaning in GLOSSARY.items() if word in words}

    def summary(self) -> dict[str, Any]:
        """Return the settings and what fitting found, as plain values; see docs/monitor.md."""
        return self._settings | {"classifier": str(self.classifier)} | summarise(self._model)

    def save(self, path: PathLike) -> None:
        """Write the model, without the live run, to a file of JSON and arrays."""
        write_archive(path, ARCHIVE_KIND, self.to_state())

    def to_state(self) -> State:
        """Return the model as JSON values and arrays."""
        state = self._model.to_state()
        kind = self.classifier if isinstance(self.classifier, str) else "tree"
        return {"settings": self._settings | {"classifier": kind}} | state

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild a monitor from `to_state`, of any release."""
        state = upgraded_monitor(state)
        return cls(**state["settings"])._adopt(Model.from_state(state))

    def _adopt(self, model: Model) -> Self:
        self._fitted = model
        self.reset()
        return self

    @property
    def _model(self) -> Model:
        if self._fitted is None:
            raise InputError("This monitor is not fitted yet. Call fit, or load a model file.")
        return self._fitted

    @property
    def _settings(self) -> dict[str, Any]:
        names = ("false_alarm_rate", "classifier", "random_state", "inputs", "running")
        settings = {name: getattr(self, name) for name in names}
        if self._fitted and self.inputs is not None:
            settings["inputs"] = list(self._fitted.layout.inputs)
        is_seed = isinstance(self.random_state, Real)  # a generator is no setting to keep
        return settings if is_seed else settings | {"random_state": None}


def _with_rows(table: Any) -> pd.DataFrame:
    frame = tables.as_table(table)
    if not len(frame):
        raise InputError("The table has no rows.")
    return frame
