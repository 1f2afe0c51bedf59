"""From a table to alarms, events and named faults."""

from tefd_bayes._shared.names import NORMAL, UNKNOWN
from tefd_bayes.monitor.loading import load
from tefd_bayes.monitor.monitor import FaultMonitor
from tefd_bayes.monitor.results import Diagnosis, Event, Notice, Reading, SensorChange, Status
from tefd_bayes.monitor.search import find_normal
from tefd_bayes.monitor.stream import Stream

__all__ = [
    "NORMAL",
    "UNKNOWN",
    "Diagnosis",
    "Event",
    "FaultMonitor",
    "Notice",
    "Reading",
    "SensorChange",
    "Status",
    "Stream",
    "find_normal",
    "load",
]
