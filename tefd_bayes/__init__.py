"""Fault detection and diagnosis from sensor history.

Each name loads its module on first use, so that importing the package costs nothing.

Examples
--------
>>> import tefd_bayes as tb
>>> tb.fit_changepoint([0.0] * 10 + [1.0] * 10).onset
10
"""

from typing import TYPE_CHECKING

from tefd_bayes._shared.lazy import lazy_names
from tefd_bayes._shared.version import __version__ as __version__

if TYPE_CHECKING:
    from tefd_bayes import datasets, evaluation, fleet, pipelines, report
    from tefd_bayes._shared.errors import InputError
    from tefd_bayes.changepoint import (
        OnlineChangepoint,
        fit_changepoint,
        scan_changepoints,
        segment,
        switchpoint_model,
    )
    from tefd_bayes.efs import EvolvingFuzzyClassifier
    from tefd_bayes.features import WaveletFeatures
    from tefd_bayes.gptree import GPTreeClassifier
    from tefd_bayes.io import read_table
    from tefd_bayes.monitor import FaultMonitor, find_normal, load
    from tefd_bayes.pipelines import ChangepointFeatures

__all__ = [
    "ChangepointFeatures",
    "EvolvingFuzzyClassifier",
    "FaultMonitor",
    "GPTreeClassifier",
    "InputError",
    "OnlineChangepoint",
    "WaveletFeatures",
    "datasets",
    "evaluation",
    "find_normal",
    "fit_changepoint",
    "fleet",
    "load",
    "pipelines",
    "read_table",
    "report",
    "scan_changepoints",
    "segment",
    "switchpoint_model",
]

_HOMES = {
    "ChangepointFeatures": "pipelines",
    "EvolvingFuzzyClassifier": "efs",
    "FaultMonitor": "monitor",
    "GPTreeClassifier": "gptree",
    "InputError": "_shared.errors",
    "OnlineChangepoint": "changepoint",
    "WaveletFeatures": "features",
    "find_normal": "monitor",
    "fit_changepoint": "changepoint",
    "load": "monitor",
    "read_table": "io",
    "scan_changepoints": "changepoint",
    "segment": "changepoint",
    "switchpoint_model": "changepoint",
}
_SUBPACKAGES = [*_HOMES.values(), "datasets", "evaluation", "fleet", "report"]
__getattr__ = lazy_names(__name__, _HOMES | {name: name for name in _SUBPACKAGES})


def __dir__() -> list[str]:
    return __all__
