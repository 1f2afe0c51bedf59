"""The monitor: the product's main object."""

from collections.abc import Iterator
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd

from tefd_bayes._shared.archive import State, write_archive
from tefd_bayes._shared.errors import InputError
from tefd_bayes._shared.files import PathLike
from tefd_bayes._shared.names import NORMAL
from tefd_bayes.monitor import tables, training
from tefd_bayes.monitor.baseline import Baseline
from tefd_bayes.monitor.classifiers import check_kind
from tefd_bayes.monitor.examples import find_cases
from tefd_bayes.monitor.naming import Namer
from tefd_bayes.monitor.recovery import with_fade
from tefd_bayes.monitor.results import Diagnosis, Status
from tefd_bayes.monitor.sensors import DRIFTING
from tefd_bayes.monitor.signature import GLOSSARY
from tefd_bayes.monitor.stream import Model, Stream

ARCHIVE_KIND = "FaultMonitor"


class FaultMonitor:
    """Tells from sensor history whether something is wrong, since when, where and what.

    With normal data alone it detects, and calls every fault "unknown". With labelled faults it
    names them too. What it says of a row depends on that row and earlier ones only.

    Parameters
    ----------
    false_alarm_rate : float
        The share of unseen normal rows that may be flagged.
    classifier : "tree", "fuzzy" or a scikit-learn classifier
        "tree" evolves one tree of at most 64 leaves. "fuzzy" can also `learn` faults later.
    random_state : int or None
    n_jobs : int, optional
        Workers for fitting, as in joblib. The result does not depend on it.
    verbose : bool
        Whether to show progress on standard error.

    Attributes
    ----------
    sensors_ : list of str
        The columns that it watches.
    ignored_ : dict
        The other columns, each with the reason.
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
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.false_alarm_rate = false_alarm_rate
        self.classifier = classifier
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose
        self._fitted: Model | None = None

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in self._settings.items())
        return f"FaultMonitor({settings})"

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
        names = tables.column_names(frames[0].columns)
        values = [tables.Columns(names, names).of_table(frame) for frame in frames]
        named = tables.row_labels(labels, [len(frame) for frame in frames])
        times = [tables.nanoseconds(frame.index) for frame in frames]
        interval = tables.usual_interval(times)

        stretches = training.useful_stretches(
            [
                stretch
                for run in zip(values, named, times, strict=True)
                for stretch in training.normal_stretches(*run, interval)
            ]
        )
        ignored = training.useless_sensors(names, stretches)
        watched = np.array([name not in ignored for name in names])
        columns = tables.Columns(names, [name for name in names if name not in ignored])
        baseline = Baseline.fit(stretches, watched, self.false_alarm_rate)

        faulty = [
            (run[:, watched], own)
            for run, own in zip(values, named, strict=True)
            if tables.is_fault(own).any()
        ]
        baseline = with_fade(baseline, faulty)
        cases = training.gather_cases(baseline, faulty, self.n_jobs, self.verbose)
        namer, rng = Namer(columns.watched), np.random.default_rng(self.random_state)
        namer.fit(cases, self.classifier, rng, n_jobs=self.n_jobs, verbose=self.verbose)
        return self._adopt(Model(columns, interval, baseline, namer), ignored)

    def learn(self, table: Any, name: str) -> Self:
        """Add a fault, or another case of a known one, without the old data.

        Parameters
        ----------
        table : table
            Rows that show the fault. Normal rows before and after it do no harm.
        name : str
        """
        model, frame = self._model, tables.as_table(table)
        if self.classifier != "fuzzy":
            raise InputError(
                "Only a monitor with classifier='fuzzy' can learn a fault on its own. Fit this "
                "one again, with the new run among the others."
            )
        training.check_size([frame])
        (labels,) = tables.row_labels([name], [len(frame)])
        if labels[0] in (NORMAL, tables.NO_LABEL):
            raise InputError(f"{name!r} cannot be the name of a fault.")
        if set(self.predict(frame)) == {NORMAL}:
            raise InputError(f"None of these rows is flagged, so they cannot teach {name!r}.")
        ((name, case),) = find_cases(model.baseline, model.columns.of_table(frame), labels)
        model.namer.learn(name, [case], np.random.default_rng(self.random_state))
        return self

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
        """Return a new live run, or the one that `Stream.to_state` left off."""
        stream = Stream(self._model)
        return stream if state is None else stream.restore(state)

    @property
    def sensors_(self) -> list[str]:
        """The columns that it watches."""
        return list(self._model.columns.watched)

    @property
    def faults_(self) -> list[str]:
        """The faults that it can name."""
        return self._model.namer.names[1:-1].tolist()

    @property
    def classifier_(self) -> Any:
        """The fitted classifier; None until there is a fault to name."""
        classifier = self._model.namer.classifier
        return classifier and classifier.estimator

    def rules(self) -> list[str]:
        """Return the rules that name faults; `glossary` explains their words."""
        return list(self._model.namer.rules)

    def glossary(self) -> dict[str, str]:
        """Return what each word in the rules means. All are taken since the event began."""
        return {
            word: text for word, text in GLOSSARY.items() if f" {word} " in " ".join(self.rules())
        }

    def summary(self) -> dict[str, Any]:
        """Return the settings and what fitting found, as plain values."""
        model, baseline = self._model, self._model.baseline
        is_drifting = baseline.sensors.wander > DRIFTING
        return self._settings | {
            "classifier": str(self.classifier),
            "normal_rows": baseline.n_rows,
            "seconds_between_rows": model.interval and model.interval / 1e9,
            "sensors": len(self.sensors_),
            "ignored_sensors": dict(self.ignored_),
            "drifting_sensors": np.array(self.sensors_)[is_drifting].tolist(),
            "lags": baseline.model.lags,
            "ridge": baseline.model.ridge,
            "longest_window": 2 ** len(baseline.alarm.gains),
            "faults": self.faults_,
            "rules": len(self.rules()),
        }

    def save(self, path: PathLike) -> None:
        """Write the model, without the live run, to a file of JSON and arrays."""
        write_archive(path, ARCHIVE_KIND, self.to_state())

    def to_state(self) -> State:
        """Return the model as JSON values and arrays."""
        model = self._model
        if not isinstance(self.classifier, str):
            raise InputError(
                f"A monitor with a {type(self.classifier).__name__} cannot be saved, because "
                "model files hold data only. Use classifier='tree' or 'fuzzy'."
            )
        return {
            "settings": self._settings,
            "columns": model.columns.names,
            "ignored": list(self.ignored_.items()),
            "interval": model.interval,
            "baseline": model.baseline.to_state(),
            "namer": model.namer.to_state(),
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild a monitor from `to_state`."""
        self, ignored = cls(**state["settings"]), dict(state["ignored"])
        watched = [name for name in state["columns"] if name not in ignored]
        baseline = Baseline.from_state(state["baseline"])
        if baseline.width != len(watched):
            raise ValueError("the baseline does not fit the columns")
        namer = Namer(watched).restore(state["namer"], self.classifier)
        columns = tables.Columns(state["columns"], watched)
        return self._adopt(Model(columns, state["interval"], baseline, namer), ignored)

    def _adopt(self, model: Model, ignored: dict[str, str]) -> Self:
        self._fitted, self.ignored_ = model, ignored
        self.reset()
        return self

    @property
    def _model(self) -> Model:
        if self._fitted is None:
            raise InputError("This monitor is not fitted yet. Call fit, or load a model file.")
        return self._fitted

    @property
    def _settings(self) -> dict[str, Any]:
        names = ("false_alarm_rate", "classifier", "random_state")
        settings = {name: getattr(self, name) for name in names}
        is_seed = isinstance(self.random_state, Real)  # a generator is no setting to keep
        return settings if is_seed else settings | {"random_state": None}


def _with_rows(table: Any) -> pd.DataFrame:
    frame = tables.as_table(table)
    if not len(frame):
        raise InputError("The table has no rows.")
    return frame
