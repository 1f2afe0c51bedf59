"""Many similar assets: a model for each, shared faults, and which to look at first."""

from tefd_bayes.fleet.diagnosis import diagnose_fleet
from tefd_bayes.fleet.results import Asset, Fleet

__all__ = ["Asset", "Fleet", "diagnose_fleet"]
