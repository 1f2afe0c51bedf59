"""Fault detection and diagnosis from sensor history.

Each name loads its module on first use, so that importing the package costs nothing.

Examples
--------
>>> import tefd_bayes as tb
>>> tb.fit_changepoint([0.0] * 10 + [1.0] * 10).onset
10
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tefd_bayes import datasets, evaluation, report
    from tefd_bayes._shared.errors import InputError
    from tefd_bayes.changepoint import (
        fit_changepoint,
        scan_changepoints,
        segment,
        switchpoint_model,
    )
    from tefd_bayes.efs import EvolvingFuzzyClassifier
    from tefd_bayes.features import WaveletFeatures
    from tefd_bayes.gptree import GPTreeClassifier
    from tefd_bayes.io import read_table
    from tefd_bayes.monitor import FaultMonitor, load

__version__ = "0.1.0"

__all__ = [
    "EvolvingFuzzyClassifier",
    "FaultMonitor",
    "GPTreeClassifier",
    "InputError",
    "WaveletFeatures",
    "datasets",
    "evaluation",
    "fit_changepoint",
    "load",
    "read_table",
    "report",
    "scan_changepoints",
    "segment",
    "switchpoint_model",
]

_HOMES = {
    "EvolvingFuzzyClassifier": "efs",
    "FaultMonitor": "monitor",
    "GPTreeClassifier": "gptree",
    "InputError": "_shared.errors",
    "WaveletFeatures": "features",
    "fit_changepoint": "changepoint",
    "load": "monitor",
    "read_table": "io",
    "scan_changepoints": "changepoint",
    "segment": "changepoint",
    "switchpoint_model": "changepoint",
}
_SUBPACKAGES = {*_HOMES.values(), "datasets", "evaluation", "report"}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name in _SUBPACKAGES:
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
