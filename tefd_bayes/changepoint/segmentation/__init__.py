"""Any number of changes, in one sensor or many."""

from tefd_bayes.changepoint.prepared import Regime
from tefd_bayes.changepoint.segmentation.changes import Change, Shift
from tefd_bayes.changepoint.segmentation.table import Segmentation, segment

__all__ = ["Change", "Regime", "Segmentation", "Shift", "segment"]
