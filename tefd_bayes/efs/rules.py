"""Rules and their history, in a form that a person can read."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

import tefd_bayes.efs.layout as layout
from tefd_bayes._shared.errors import InputError
from tefd_bayes.efs.rulebase import RuleBase

# Each word's trapezoid, in spreads from the reference. At any value, the degrees sum to one.
WORDS = {
    "very low": (-np.inf, -np.inf, -4.0, -1.5),
    "low": (-4.0, -1.5, -1.5, 0.0),
    "typical": (-1.5, 0.0, 0.0, 1.5),
    "high": (0.0, 1.5, 1.5, 4.0),
    "very high": (1.5, 4.0, np.inf, np.inf),
}
ERRATIC_SPREADS = 2.5  # a rule this wide around a typical centre is "erratic"
_ENOUGH = 0.01  # a further term must remove this much overlap with the other classes


@dataclass(frozen=True)
class Term:
    """One condition of a rule.

    Attributes
    ----------
    feature : str
    word : str
        "very low", "low", "typical", "high", "very high" or "erratic".
    centre, spread : float
        The rule's own centre and width, in the feature's units.
    reference, reference_spread : float
        The centre and width of "typical".

    Examples
    --------
    >>> print(Term("flow", "high", 43.0, 0.8, 40.0, 2.0))
    flow is high
    """

    feature: str
    word: str
    centre: float
    spread: float
    reference: float
    reference_spread: float

    def __str__(self) -> str:
        return f"{self.feature} is {self.word}"


@dataclass(frozen=True)
class FuzzyRule:
    """One rule. Its terms are a summary: the rule itself weighs every feature.

    Attributes
    ----------
    id : int
        Its number in the classifier's history.
    label : object
        The class that it belongs to.
    terms : tuple of Term
        The most telling first.
    conclusion : str
        The class; in one-vs-rest, the class's output.
    support : int
        Rows that it has learned.
    accuracy : float
        The share of the rows that it decided, each before learning it, that it got right.
    centre, spread : ndarray
        For every feature.
    """

    id: int
    label: Any
    terms: tuple[Term, ...]
    conclusion: str
    support: int
    accuracy: float
    centre: np.ndarray = field(repr=False, compare=False)
    spread: np.ndarray = field(repr=False, compare=False)

    @property
    def text(self) -> str:
        """The rule as "IF ... AND ... THEN ..."."""
        return f"IF {' AND '.join(map(str, self.terms))} THEN {self.conclusion}"

    def __str__(self) -> str:
        return f"{self.text}  (support {self.support:,}, accuracy {self.accuracy:.0%})"


class RuleSet(list[FuzzyRule]):
    """A list of rules that prints one to a line."""

    def __repr__(self) -> str:
        return "\n".join(map(str, self))

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each rule, with its id, label, text, support and accuracy."""
        columns = ("id", "label", "text", "support", "accuracy")
        return pd.DataFrame({name: [getattr(rule, name) for rule in self] for name in columns})


def word_degrees(spreads_from_reference: np.ndarray) -> np.ndarray:
    """Return how well each of `WORDS` fits each value, as an array of shape (words, values).

    Examples
    --------
    >>> word_degrees(np.array([0.75])).ravel()
    array([0. , 0. , 0.5, 0.5, 0. ])
    """
    from skfuzzy import trapmf

    values = spreads_from_reference.clip(-5, 5)
    return np.array([trapmf(values, np.clip(corners, -6, 6)) for corners in WORDS.values()])


def describe_rules(
    base: RuleBase,
    labels: list[Any],
    normal: Any,
    names: list[str],
    max_terms: int,
    reference: tuple[ArrayLike, ArrayLike] | None,
) -> RuleSet:
    """Put every rule into words; `labels` are in the rule base's order."""
    arrays = base.arrays
    if len(names) != len(arrays.typical):
        raise InputError(f"Expected {len(arrays.typical)} feature names, not {len(names)}.")
    if max_terms < 1:
        raise InputError(f"max_terms must be at least 1, not {max_terms}.")
    profiles = arrays.profiles[1 : len(labels) + 1]
    means, spreads = profiles[:, layout.MEAN], np.sqrt(profiles[:, layout.VARIANCE])
    if reference is None:
        among = slice(None) if normal is None else [labels.index(normal)]
        reference = np.median(means[among], axis=0), np.median(spreads[among], axis=0)
    origin, unit = (np.broadcast_to(np.asarray(part, float), len(names)) for part in reference)
    for fallback in (spreads.max(axis=0), np.ptp(means, axis=0) / 4, 1.0):
        unit = np.where(unit > 0, unit, fallback)

    rules = RuleSet()
    for number in sorted(range(len(labels)), key=labels.__getitem__):
        rival_means = np.vstack([np.delete(means, number, axis=0), origin])
        rival_spreads = np.vstack([np.delete(spreads, number, axis=0), unit])
        for slot in base.slots(number):
            centre, spread = arrays.means[slot, layout.WHOLE].copy(), _spread(base, slot)
            words = _words((centre - origin) / unit, spread / unit)
            overlaps = _overlap((centre - rival_means) / unit, spread / unit, rival_spreads / unit)
            terms = tuple(
                Term(names[j], words[j], *(float(a[j]) for a in (centre, spread, origin, unit)))
                for j in _most_telling(overlaps, words != "typical", max_terms)
            )
            rule, label = arrays.rules[slot], labels[number]
            conclusion = str(label)
            if base.one_vs_rest:
                conclusion += f" = {_formula(arrays.consequents[slot], spread, names, max_terms)}"
            support, accuracy = int(rule["support"]), float(rule["correct"] / rule["judged"])
            rules.append(
                FuzzyRule(
                    int(rule["id"]), label, terms, conclusion, support, accuracy, centre, spread
                )
            )
    return rules


def describe_history(base: RuleBase, labels: list[Any]) -> pd.DataFrame:
    """Return the rule base's record of events, oldest first."""
    count = base.arrays.totals["events"][0]
    kept = np.arange(max(count - layout.HISTORY_LENGTH, 0), count)
    events = base.arrays.history[kept % layout.HISTORY_LENGTH]
    return pd.DataFrame(
        {
            "row": events["row"],
            "event": np.array(layout.EVENTS)[events["kind"]],
            "label": np.array(labels)[events["group"] - 1],
            "rule": events["rule"],
            "other": pd.Series(events["other"], dtype="Int64").mask(events["other"] == 0),
            "n_rules": events["size"],
        }
    )


def _spread(base: RuleBase, slot: int) -> np.ndarray:
    arrays = base.arrays
    if arrays.settings["paper"][0]:
        return arrays.metrics[slot].diagonal().clip(min=1e-12) ** -0.5
    variance = arrays.covariances[slot, layout.WHOLE].diagonal()
    return np.sqrt(variance + arrays.typical / arrays.counts[slot, layout.WHOLE])


def _words(offsets: np.ndarray, widths: np.ndarray) -> np.ndarray:
    words = np.array(list(WORDS), dtype=object)[word_degrees(offsets).argmax(axis=0)]
    words[(widths > ERRATIC_SPREADS) & (abs(offsets) < widths / 2)] = "erratic"
    return words


def _overlap(gaps: np.ndarray, width: np.ndarray, rival_widths: np.ndarray) -> np.ndarray:
    """Return the Bhattacharyya coefficient of two Gaussians, for each rival and feature."""
    width, rival_widths = width.clip(min=0.1), rival_widths.clip(min=0.1)
    variance = width**2 + rival_widths**2
    return np.sqrt(2 * width * rival_widths / variance) * np.exp(-(gaps**2) / (4 * variance))


def _most_telling(overlaps: np.ndarray, unusual: np.ndarray, max_terms: int) -> list[int]:
    """Pick features one by one, each leaving the least overlap with the rival classes.

    A rule that is unusual in anything leads with something unusual.
    """
    remaining = np.ones(len(overlaps))
    chosen: list[int] = []
    while len(chosen) < min(max_terms, len(unusual)):
        removed = remaining @ (1 - overlaps) * np.where(unusual, 1.0, 0.25)
        removed[chosen] = -1.0
        if not chosen and unusual.any():
            removed[~unusual] = -1.0
        best = int(removed.argmax())
        if chosen and removed[best] < _ENOUGH:
            break
        chosen.append(best)
        remaining = remaining * overlaps[:, best]
    return chosen


def _formula(consequent: np.ndarray, spread: np.ndarray, names: list[str], max_terms: int) -> str:
    intercept, *slopes = consequent[layout.COEFFICIENTS]
    origin, text = consequent[layout.ORIGIN, 1:], f"{intercept:.2f}"
    order = sorted(np.flatnonzero(slopes), key=lambda j: -abs(slopes[j]) * spread[j])
    for j in order[:max_terms]:
        text += f" {_signed(slopes[j], '.2g')} ({names[j]} {_signed(-origin[j], '.4g')})"
    return text + " + ..." * (len(order) > max_terms)


def _signed(number: float, style: str) -> str:
    return f"{'-' if number < 0 else '+'} {abs(number):{style}}"
