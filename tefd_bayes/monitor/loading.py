"""Open a model file of any kind."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from tefd_bayes._shared.archive import State, read_archive
from tefd_bayes._shared.files import PathLike

_HOMES = {"FaultMonitor": "monitor", "GPTreeClassifier": "gptree", "EvolvingFuzzyClassifier": "efs"}
_HOMES |= dict.fromkeys(["ChangepointTree", "WaveletFuzzy", "PaperWaveletFuzzy"], "pipelines")


def load(path: PathLike) -> Any:
    """Return the monitor, classifier or pipeline that ``save`` wrote. No code in it is run.

    Examples
    --------
    >>> import numpy as np
    >>> import tefd_bayes as tb
    >>> tb.FaultMonitor().fit(np.random.default_rng(0).normal(size=(200, 2))).save("plant.tefd")
    >>> tb.load("plant.tefd").sensors_
    ['x1', 'x2']
    """
    return read_archive(path, {kind: _restorer(kind) for kind in _HOMES})


def _restorer(kind: str) -> Callable[[State], Any]:
    return lambda state: getattr(import_module(f"tefd_bayes.{_HOMES[kind]}"), kind).from_state(
        state
    )
