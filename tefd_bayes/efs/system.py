"""A rule base as a plain Takagi-Sugeno system, evaluated by scikit-fuzzy and NumPy alone.

``skfuzzy.control`` cannot hold these rules: its terms each test one input on a grid, and a rule
here is an ellipsoid at any angle. So each rule has one derived input, its distance.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tefd_bayes._shared.checks import as_floats
from tefd_bayes._shared.errors import InputError
from tefd_bayes.efs.decisions import probabilities
from tefd_bayes.efs.inference import DEGREES_OF_FREEDOM, log_peak
from tefd_bayes.efs.layout import COEFFICIENTS, ORIGIN, WHOLE, Arrays, entry_kernel
from tefd_bayes.efs.rulebase import RuleBase


@dataclass(frozen=True, eq=False)
class SystemRule:
    """IF the distance from `centre` is small THEN the class is `label`.

    Attributes
    ----------
    label : object
    centre : ndarray of shape (n_features,)
    axes : ndarray of shape (n_features, n_features)
        A row's distance is the length of ``axes @ (row - centre)``.
    log_weight : float
        The logarithm of the rule's activation at its centre.
    intercept, slopes : float, ndarray
        In one-vs-rest, its output is ``intercept + slopes @ (row - centre)``.
    """

    label: Any
    centre: np.ndarray
    axes: np.ndarray
    log_weight: float
    intercept: float
    slopes: np.ndarray


@dataclass(frozen=True, eq=False)
class FuzzySystem:
    """Fixed rules that give the classifier's outputs; `dataclasses.replace` changes any part.

    Attributes
    ----------
    rules : list of SystemRule
        In the order of the classifier's ``rules()``.
    membership : callable
        A scikit-fuzzy function of an array of distances.
    hedge : float
        The power to which a membership is raised.
    one_vs_rest : bool
    n_varying : int
        The features that count, which temper the probabilities.

    Examples
    --------
    >>> from tefd_bayes.efs import EvolvingFuzzyClassifier
    >>> model = EvolvingFuzzyClassifier().fit([[0], [1], [8], [9]], ["normal"] * 2 + ["leak"] * 2)
    >>> system = model.to_fuzzy_system()
    >>> system.membership.func.__name__
    'gbellmf'
    >>> bool(np.allclose(system.predict_proba([[4.4]]), model.predict_proba([[4.4]])))
    True
    """

    rules: list[SystemRule]
    membership: Callable[[np.ndarray], np.ndarray]
    hedge: float
    one_vs_rest: bool
    n_varying: int

    @property
    def classes(self) -> list[Any]:
        """The classes that have rules, in the order of the outputs."""
        return list(dict.fromkeys(rule.label for rule in self.rules))

    def memberships(self, X: ArrayLike) -> np.ndarray:
        """Return each row's degree in each rule, before the hedge."""
        rows = self._read(X)
        distances = (np.linalg.norm((rows - r.centre) @ r.axes.T, axis=1) for r in self.rules)
        return np.column_stack([self.membership(distance) for distance in distances])

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return each row's probability of each of `classes`."""
        rows, labels = self._read(X), np.array([rule.label for rule in self.rules], dtype=object)
        logs = self.hedge * np.log(self.memberships(rows).clip(min=np.finfo(float).tiny))
        logs += [rule.log_weight for rule in self.rules]
        outputs = np.column_stack([r.intercept + (rows - r.centre) @ r.slopes for r in self.rules])
        scores = []
        for own in (labels == label for label in self.classes):
            total = np.logaddexp.reduce(logs[:, own], axis=1)
            blend = (np.exp(logs[:, own] - total[:, None]) * outputs[:, own]).sum(axis=1)
            scores.append(blend if self.one_vs_rest else total)
        return probabilities(np.column_stack(scores), self.one_vs_rest, self.n_varying)

    def _read(self, X: ArrayLike) -> np.ndarray:
        rows, width = as_floats(X, "the table"), len(self.rules[0].centre)
        if rows.shape[1:] != (width,) or not np.isfinite(rows).all():
            raise InputError(f"An exported system takes rows of {width} finite numbers.")
        return rows


def export_system(base: RuleBase, labels: list[Any]) -> FuzzySystem:
    """Return the system of a rule base; `labels` are in its order."""
    from skfuzzy import gaussmf, gbellmf

    arrays, rules = base.arrays, []
    for number in sorted(range(len(labels)), key=labels.__getitem__):
        for slot in base.slots(number):
            centre, axes = arrays.means[slot, WHOLE].copy(), np.tril(arrays.metrics[slot])
            if arrays.settings["paper"][0]:
                values, vectors = np.linalg.eigh(axes)  # it reads the lower triangle
                axes = (vectors * np.sqrt(values.clip(min=0))).T
            coefficients, origin = arrays.consequents[slot, [COEFFICIENTS, ORIGIN]]
            slopes, intercept = np.zeros_like(centre), float(coefficients[0])
            if len(coefficients) > 1:
                slopes = coefficients[1:]
                intercept += slopes @ (centre - origin[1:])
            log_weight = _log_weight(arrays, number + 1, slot)
            rules.append(SystemRule(labels[number], centre, axes, log_weight, intercept, slopes))
    n_varying = int(arrays.totals["live_features"][0])
    if arrays.settings["gaussian"][0]:
        # A wide Gaussian under a strong hedge is the same curve, and does not underflow.
        membership, hedge = partial(gaussmf, mean=0.0, sigma=100.0), 100.0**2
    else:
        membership = partial(gbellmf, a=DEGREES_OF_FREEDOM**0.5, b=1.0, c=0.0)
        hedge = (DEGREES_OF_FREEDOM + n_varying) / 2
    return FuzzySystem(rules, membership, hedge, base.one_vs_rest, n_varying)


@entry_kernel
def _log_weight(base: Arrays, group: int, slot: int) -> float:
    return log_peak(base, group, slot)
