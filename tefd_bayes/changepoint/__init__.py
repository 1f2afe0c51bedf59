"""Change points: the posterior of one change, a scan over windows, segmentation, and a stream.

Each name loads its module on first use, so that one of them does not pay for another's imports.
"""

from typing import TYPE_CHECKING

from tefd_bayes._shared.lazy import lazy_names

if TYPE_CHECKING:
    from tefd_bayes.changepoint.convergence import ConvergenceWarning
    from tefd_bayes.changepoint.fit import fit_changepoint
    from tefd_bayes.changepoint.memberships import fuzzy_memberships
    from tefd_bayes.changepoint.models.pymc_models import switchpoint_model
    from tefd_bayes.changepoint.online import OnlineChangepoint
    from tefd_bayes.changepoint.posterior import ChangepointPosterior
    from tefd_bayes.changepoint.scan import scan_changepoints
    from tefd_bayes.changepoint.segmentation import Segmentation, segment
    from tefd_bayes.changepoint.shared import SharedChangepoint

__all__ = [
    "ChangepointPosterior",
    "ConvergenceWarning",
    "OnlineChangepoint",
    "Segmentation",
    "SharedChangepoint",
    "fit_changepoint",
    "fuzzy_memberships",
    "scan_changepoints",
    "segment",
    "switchpoint_model",
]

_HOMES = {
    "ChangepointPosterior": "posterior",
    "ConvergenceWarning": "convergence",
    "OnlineChangepoint": "online",
    "Segmentation": "segmentation",
    "SharedChangepoint": "shared",
    "fit_changepoint": "fit",
    "fuzzy_memberships": "memberships",
    "scan_changepoints": "scan",
    "segment": "segmentation",
    "switchpoint_model": "models.pymc_models",
}
__getattr__ = lazy_names(__name__, _HOMES)
