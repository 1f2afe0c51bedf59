"""What is known about one change."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tefd_bayes._shared.checks import check_number
from tefd_bayes._shared.credible import credible_set
from tefd_bayes.changepoint.convergence import Convergence
from tefd_bayes.changepoint.inputs import Timeline
from tefd_bayes.changepoint.models.switchpoint import Draws, Switchpoint
from tefd_bayes.changepoint.prepared import Regime

_EFFECT_DRAWS = 2000


class Chains(NamedTuple):
    """A Metropolis run; arrays go by chain and draw."""

    states: Draws
    accepted: np.ndarray
    convergence: Convergence


class Estimate(NamedTuple):
    """A posterior median, and the ends of an equal-tailed credible interval."""

    median: float
    low: float
    high: float


@dataclass(frozen=True, eq=False, repr=False)
class OnsetPosterior:
    """Whether there is a change, and where."""

    p_change: float
    pmf: np.ndarray
    series: np.ndarray
    _timeline: Timeline
    _seed: np.integer | None

    @property
    def index(self) -> Any:
        """The index of a Series or DataFrame, or None."""
        return self._timeline.index

    @property
    def changed(self) -> bool:
        """Whether a change is more probable than not."""
        return self.p_change > 0.5

    @property
    def onset(self) -> int | None:
        """The most probable first position of the new regime; None where there is no change.

        A change in a gap is put at the first reading after it.
        """
        if not self.changed:
            return None
        pmf = self.pmf[self._timeline.order]
        return int(self._timeline.positions(np.flatnonzero(pmf >= pmf.max() * (1 - 1e-9))[-1]))

    @property
    def onset_time(self) -> Any:
        """The index's label at the onset; None where there is no change or no index."""
        return None if self.index is None or not self.changed else self.index[self.onset]

    @property
    def converged(self) -> bool:
        """Whether the chains can be trusted; an exact posterior always can."""
        return True

    def credible_set(self, probability: float = 0.9) -> np.ndarray:
        """Return the fewest positions that hold the onset with this probability, given a change.

        They are in order, and may have gaps.
        """
        return credible_set(self.pmf, probability)

    def plot(self, axes: Any = None) -> Any:
        """Draw the data above the onset's probabilities, and return the matplotlib figure.

        Parameters
        ----------
        axes : pair of matplotlib Axes, optional
            Where to draw the two; by default in a new figure.
        """
        from tefd_bayes.changepoint.plot import plot_onset

        verdict = "No change"
        if self.changed:
            labelled = self.index is not None and str(self.onset_time) != str(self.onset)
            verdict = f"{self._what().capitalize()} at {self.onset}"
            verdict += f", {self.onset_time}" * labelled
        caveat = "" if self.converged else "; chains not converged"
        headline = f"{verdict} (probability of a change {self.p_change:.2f}{caveat})"
        likely = self.credible_set(0.9)
        return plot_onset(self._lines(), self.index, self.pmf, likely, self.onset, headline, axes)

    def _lines(self) -> dict[str, np.ndarray]:
        return {"": self.series}

    def _what(self) -> str:
        return "change"

    def _notes(self) -> list[str]:
        return []

    def _facts(self) -> dict[str, Any]:
        return {"p_change": self.p_change, "converged": int(self.converged)}

    def __repr__(self) -> str:
        verdict = "no change"
        if self.changed:
            low, high = self.credible_set(0.9)[[0, -1]]
            verdict = f"{self._what()} at {self.onset} (90% within {low}..{high})"
        return f"<{', '.join([verdict, f'p_change={self.p_change:.3f}', *self._notes()])}>"


@dataclass(frozen=True, eq=False, repr=False)
class ChangepointPosterior(OnsetPosterior):
    """The posterior of a single change in one series, as `fit_changepoint` returns it.

    Attributes
    ----------
    p_change : float
        The probability that there is a change.
    pmf : ndarray
        For each position, the probability that the new regime starts there, given a change. It
        sums to 1 even where a change is improbable.
    series : ndarray
        The samples, as given.

    Examples
    --------
    >>> import tefd_bayes as tb
    >>> post = tb.fit_changepoint([3.0] * 12 + [2.0] * 8)
    >>> post
    <change of level at 12 (90% within 12..12), p_change=1.000>
    >>> round(post.effect, 3), round(post.after.level, 3)
    (-1.0, 2.0)
    >>> tb.fit_changepoint([2.0] * 20)
    <no change, p_change=0.000>
    """

    _fitted: Switchpoint
    _chains: Chains | None

    @property
    def kind(self) -> str | None:
        """What changed: "level", "slope" or "spread". None if nothing, or by the paper's model."""
        return self._fitted.kind if self.changed else None

    @property
    def family(self) -> str:
        """The distribution of the observations, as found or given; "beta" for memberships."""
        return self._fitted.family

    @property
    def period(self) -> float | None:
        """The length of the cycle, in rows or usual intervals; None if there is none."""
        return self._fitted.series.period

    @property
    def span(self) -> tuple[int, int]:
        """The first and last position fitted: of several changes, one between its neighbours."""
        first, last = sorted(self._timeline.positions(self._fitted.series.rows[[0, -1]]).tolist())
        return first, last

    @property
    def before(self) -> Regime:
        """The level, slope and spread up to the likeliest onset, even if a change is improbable."""
        return Regime(*map(float, self._fitted.regimes[0]))

    @property
    def after(self) -> Regime:
        """The level, slope and spread from the likeliest onset on."""
        return Regime(*map(float, self._fitted.regimes[1]))

    @property
    def effect(self) -> float:
        """How far the likeliest change moved the rows after it, on average; a fall is negative."""
        return self._fitted.effect

    def effects(self, probability: float = 0.9) -> dict[str, Estimate]:
        """Return the signed sizes of the change, given that there is one, with credible intervals.

        They are "effect", as in `effect`, and after minus before for "level", "slope" and
        "spread". They allow for the doubt about the onset, and come from 2,000 seeded draws.
        """
        check_number("probability", probability, 0, 1)
        draws = self._fitted.effect_draws(_EFFECT_DRAWS, np.random.default_rng(self._seed or 0))
        sizes = {"effect": draws["effect"]} | {
            name: draws[f"{name}_after"] - draws[f"{name}_before"]
            for name in Regime._fields
            if f"{name}_after" in draws
        }
        shares = [0.5, (1 - probability) / 2, (1 + probability) / 2]
        return {name: Estimate(*np.quantile(size, shares).tolist()) for name, size in sizes.items()}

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

    def to_pymc(self) -> Any:
        """Return the fitted model as a ``pm.Model``, with its priors, to sample or to extend.

        Its switchpoint m counts the samples that the model sees, which are at `fitted_positions`.
        """
        from tefd_bayes.changepoint.models.pymc_models import pymc_model

        return pymc_model(self._fitted)

    @property
    def fitted_positions(self) -> np.ndarray:
        """The positions that the model sees, in time order: no gaps, and a held value once."""
        return self._timeline.positions(self._fitted.rows)

    def to_arviz(self, draws: int = 1000, chains: int = 4) -> Any:
        """Return the posterior and the prior, their predictions, the log likelihood and the data.

        The onset m is a position. The fuzzy model's draws have the Beta shapes before it (a, b)
        and from it on (c, d), and m = len(y) is no change. The other models' draws are given a
        change, unless its prior is 0, and have the effect and the regime on each side.

        Parameters
        ----------
        draws, chains : int
            How many independent draws to take from an exact posterior. Metropolis gives its own.

        Returns
        -------
        arviz.InferenceData or xarray.DataTree
            Whichever the installed ArviZ works with.
        """
        from tefd_bayes.changepoint.export import sample_shape, to_arviz

        shape, rng = sample_shape(chains, draws), np.random.default_rng(self._seed)
        if self._chains:
            states, accepted, _ = self._chains
        else:
            flat, accepted = self._fitted.draw(chains * draws, rng), None
            states = {name: v.reshape(*shape, *v.shape[1:]) for name, v in flat.items()}
        facts = self._facts() | {"family": self.family, "period": self.period or 0.0}
        return to_arviz(self._fitted, states, accepted, self._timeline, facts, rng)

    def _what(self) -> str:
        return f"change of {self.kind}" if self.kind else "change"

    def _notes(self) -> list[str]:
        notes = [f"family={self.family}"] * (self.family not in ("normal", "beta"))
        if self.period:
            notes.append(f"period={self.period:.4g}")
        if self._fitted.series.rows.size < np.isfinite(self.series).sum():
            notes.append("one of several, fitted on {}..{}".format(*self.span))
        return notes + ["NOT CONVERGED"] * (not self.converged)
