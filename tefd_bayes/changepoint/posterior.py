"""What is known about one change in one series."""

from dataclasses import dataclass

import numpy as np

from tefd_bayes._shared.errors import InputError


@dataclass(frozen=True, eq=False)
class ChangepointPosterior:
    """The posterior of a single change."""

    p_change: float
    pmf: np.ndarray

    @property
    def changed(self) -> bool:
        """Whether a change is more probable than not."""
        return self.p_change > 0.5

    @property
    def onset(self) -> int | None:
        """The most probable first position of the new regime; None where there is no change."""
        return int(self.pmf.argmax()) if self.changed else None

    def credible_set(self, probability: float = 0.9) -> np.ndarray:
        """Return the fewest positions that hold the onset with this probability, in order."""
        if not 0 < probability <= 1:
            raise InputError(f"probability must be above 0 and at most 1, not {probability}")
        order = np.argsort(-self.pmf, kind="stable")
        size = np.searchsorted(self.pmf[order].cumsum(), probability - 1e-12) + 1
        return np.sort(order[:size])
