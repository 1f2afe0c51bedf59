"""Whether Metropolis chains can be believed."""

from dataclasses import dataclass

import numpy as np

from tefd_bayes.changepoint.models.switchpoint import Draws

MAX_R_HAT, MIN_ESS, MAX_PMF_ERROR = 1.01, 400, 0.05


class ConvergenceWarning(UserWarning):
    """Metropolis chains disagree, or are too short for their answer to be trusted."""


@dataclass(frozen=True)
class Convergence:
    """Diagnostics of a Metropolis run.

    Attributes
    ----------
    r_hat, ess : dict
        ArviZ's rank-normalised R-hat and bulk effective sample size, for each variable. One that
        never varies, such as a certain onset, has an R-hat of 1 and counts every draw.
    pmf_error : float
        The Monte Carlo error of `pmf` in total variation, judged by how the chains differ.

    Examples
    --------
    >>> Convergence({"m": 1.2}, {"m": 900.0}, 0.01).problems
    ['R-hat of m is 1.200, above 1.01']
    """

    r_hat: dict[str, float]
    ess: dict[str, float]
    pmf_error: float

    @property
    def problems(self) -> list[str]:
        """Why the run has not converged; empty if it has."""
        worst = max(self.r_hat, key=self.r_hat.__getitem__)
        thinnest = min(self.ess, key=self.ess.__getitem__)
        found = []
        if self.r_hat[worst] > MAX_R_HAT:
            found.append(f"R-hat of {worst} is {self.r_hat[worst]:.3f}, above {MAX_R_HAT}")
        if self.ess[thinnest] < MIN_ESS:
            found.append(f"ESS of {thinnest} is {self.ess[thinnest]:.0f}, below {MIN_ESS}")
        if self.pmf_error > MAX_PMF_ERROR:
            found.append(f"the error of pmf is {self.pmf_error:.3f}, above {MAX_PMF_ERROR}")
        return found


def diagnose(draws: Draws, pmfs: np.ndarray) -> Convergence:
    """Judge draws by chain and draw, with the onset probabilities that each chain gives."""
    import arviz as az

    r_hat, ess = {}, {}
    for name, values in draws.items():
        if np.ptp(values) == 0:
            r_hat[name], ess[name] = 1.0, float(values.size)
            continue
        with np.errstate(invalid="ignore", divide="ignore"):
            r_hat[name] = float(np.nan_to_num(az.rhat(values), nan=np.inf, posinf=np.inf))
            ess[name] = float(np.nan_to_num(az.ess(values)))
    scatter = np.abs(pmfs - pmfs.mean(axis=0)).sum(axis=1).mean() / 2
    return Convergence(r_hat, ess, float(scatter / np.sqrt(len(pmfs) - 1)))
