"""What is known about one change in one series."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tefd_bayes._shared.checks import check_count
from tefd_bayes._shared.credible import credible_set
from tefd_bayes.changepoint.convergence import Convergence
from tefd_bayes.changepoint.regression_switchpoint import RegressionSwitchpoint
from tefd_bayes.changepoint.switchpoint import Draws, Switchpoint


class Chains(NamedTuple):
    """A Metropolis run; arrays go by chain and draw."""

    draws: Draws
    accepted: np.ndarray
    convergence: Convergence


@dataclass(frozen=True, eq=False, repr=False)
class ChangepointPosterior:
    """The posterior of a single change, as `fit_changepoint` returns it.

    Attributes
    ----------
    p_change : float
        The probability that there is a change.
    pmf : ndarray
        For each position, the probability that the new regime starts there, given a change. It
        sums to 1 even where a change is improbable, and is 0 at position 0 and in gaps.
    series : ndarray
        The samples, as given.
    index : pandas.Index or None
        The index of a Series.

    Examples
    --------
    >>> import tefd_bayes as tb
    >>> tb.fit_changepoint([2.0] * 12 + [3.0] * 8)
    <change of level at 12 (90% within 12..12), p_change=1.000>
    >>> tb.fit_changepoint([2.0] * 20)
    <no change, p_change=0.000>
    """

    p_change: float
    pmf: np.ndarray
    series: np.ndarray
    index: Any
    _fitted: Switchpoint
    _chains: Chains | None
    _seed: np.integer | None

    @property
    def changed(self) -> bool:
        """Whether a change is more probable than not."""
        return self.p_change > 0.5

    @property
    def onset(self) -> int | None:
        """The most probable first position of the new regime; None where there is no change."""
        return int(self.pmf.argmax()) if self.changed else None

    @property
    def onset_time(self) -> Any:
        """The index's label at the onset; None where there is no change or no index."""
        return None if self.index is None or not self.changed else self.index[self.onset]

    @property
    def kind(self) -> str | None:
        """What changed: "level", "slope" or "spread". None if nothing, or by the paper's model."""
        if self.changed and isinstance(self._fitted, RegressionSwitchpoint):
            return self._fitted.kind
        return None

    @property
    def convergence(self) -> Convergence | None:
        """Each variable's R-hat and ESS after Metropolis; None for an exact posterior."""
        return self._chains.convergence if self._chains else None

    @property
    def converged(self) -> bool:
        """Whether the chains can be trusted; an exact posterior always can."""
        return not (self.convergence and self.convergence.problems)

    @property
    def r_hat(self) -> float | None:
        """The largest R-hat after Metropolis."""
        return max(self.convergence.r_hat.values()) if self.convergence else None

    @property
    def ess(self) -> float | None:
        """The smallest effective sample size after Metropolis."""
        return min(self.convergence.ess.values()) if self.convergence else None

    def credible_set(self, probability: float = 0.9) -> np.ndarray:
        """Return the fewest positions that hold the onset with this probability, given a change.

        They are in order, and may have gaps.
        """
        return credible_set(self.pmf, probability)

    def to_arviz(self, draws: int = 1000, chains: int = 4) -> Any:
        """Return the posterior, predictive draws and observations, for ArviZ.

        The posterior group holds the onset m, and the Beta shapes of the memberships before it
        (a, b) and from it on (c, d). Under the paper's model, m = len(y) is no change. The default
        model's draws are given a change, and add its level, slope and spread on each side, the
        samples that a new level takes to arrive (duration), and the autocorrelation (phi).

        Parameters
        ----------
        draws, chains : int
            How many independent draws to take from an exact posterior. Metropolis gives its own.

        Returns
        -------
        arviz.InferenceData or xarray.DataTree
            Whichever the installed ArviZ works with.
        """
        from tefd_bayes.changepoint.export import to_arviz

        check_count("draws", draws, 1)
        check_count("chains", chains, 1)
        rng = np.random.default_rng(self._seed)
        if self._chains:
            drawn, accepted, _ = self._chains
        else:
            flat, accepted = self._fitted.draw(chains * draws, rng), None
            drawn = {name: values.reshape(chains, draws) for name, values in flat.items()}
        facts = {"p_change": self.p_change, "converged": int(self.converged)}
        return to_arviz(self._fitted, drawn, accepted, self.series.size, facts, rng)

    def plot(self, axes: Any = None) -> Any:
        """Draw the series above its onset probabilities, and return the matplotlib figure.

        Parameters
        ----------
        axes : pair of matplotlib Axes, optional
            Where to draw the two; by default in a new figure.
        """
        from tefd_bayes.changepoint.plot import plot_posterior

        return plot_posterior(self, axes)

    def __repr__(self) -> str:
        verdict = "no change"
        if self.changed:
            low, high = self.credible_set(0.9)[[0, -1]]
            what = f"change of {self.kind}" if self.kind else "change"
            verdict = f"{what} at {self.onset} (90% within {low}..{high})"
        doubt = "" if self.converged else ", NOT CONVERGED"
        return f"<{verdict}, p_change={self.p_change:.3f}{doubt}>"
