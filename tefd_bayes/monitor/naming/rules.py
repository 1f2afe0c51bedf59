"""A tree's rules in an engineer's terms and each sensor's own units."""

from dataclasses import dataclass

import numpy as np

from tefd_bayes._shared.words import numbers, rounded
from tefd_bayes.gptree.tree import Tree
from tefd_bayes.monitor.normal.model import NormalModel

GLOSSARY = {
    "expected": "what the other sensors say that it should read",
    "averages": "its mean reading",
    "forecast": "its next value, as the other sensors and its own last rows predict it",
    "erratic": "how far it lands from its forecast, either way",
    "one-sided": "the part of those misses that is a steady push, from 0 to 100%",
    "sluggish": "how long those misses last: 1 for noise, up to 2 for slow swings",
    "frozen": "stuck at one value",
    # Fuzzy rules speak of these as low, typical or high.
    "level": "its mean reading",
    "deviation": "its mean distance from what the other sensors say that it should read",
    "offset": "its mean distance from its next value as the last rows and other sensors predict it",
    "surprise": "how far it lands from that prediction, either way",
}


@dataclass(frozen=True)
class Wording:
    """Puts a test on a sensor's feature into words."""

    sensors: list[str]
    units: dict[str, str]
    model: NormalModel

    def rules(self, tree: Tree, features: list[str], faults: list[str]) -> list[str]:
        """Return a rule for each leaf of a tree whose columns are these features of each sensor."""
        rules = []
        for leaf, label in enumerate(tree.label):
            # Of two tests on one column and side, the later is the tighter.
            tests = {
                (tree.feature[node], left): tree.threshold[node] for node, left in tree.path(leaf)
            }
            clauses = [
                self.clause(features[place], sensor, threshold, not is_left)
                for (column, is_left), threshold in tests.items()
                for place, sensor in [divmod(column, len(self.sensors))]
            ]
            clauses.sort(key=lambda clause: "at most " in clause)  # what stands out comes first
            rules.append(f"IF {' AND '.join(clauses) or 'anything is wrong'} THEN {faults[label]}")
        return rules

    def clause(self, feature: str, sensor: int, threshold: float, is_over: bool) -> str:
        """Say that a feature is over, or not over, a threshold."""
        name, signals = self.sensors[sensor], self.model.signals
        unit = f" {self.units.get(name, '')}".rstrip() + " a row" * bool(signals.direction[sensor])
        spread, size = signals.spread[sensor], abs(threshold)
        over = "more than" if is_over else "at most"
        beyond = "more than" if is_over == (threshold >= 0) else "at most"
        side = "above" if threshold >= 0 else "below"
        if feature == "frozen":
            return f"{name} is frozen {over} {threshold:.0%} of the time"
        if not spread:
            return f"{name} is {'off' if beyond == 'more than' else 'at'} its fixed value"
        if feature == "level":
            reading, _ = numbers(
                *signals.mean[sensor] + spread * np.array([threshold, threshold + 1])
            )
            return f"{name} averages {over} {reading}{unit}"
        if feature in ("deviation", "offset"):
            noise, usual = self.model.dynamics.noise, "its forecast"
            if feature == "deviation":
                noise, usual = self.model.regression.noise, "expected"
            distance = rounded(size * noise[sensor] * spread)
            return f"{name} is {beyond} {distance}{unit} {side} {usual}"
        keeps = "keeps" if beyond == "more than" else "does not keep"
        return {
            "surprise": f"{name} is {over} {size:.2g} times as erratic as usual",
            "share": f"{name} is {over} {size:.2g} times as erratic as the whole plant",
            "steadiness": f"{name} {keeps} {side} its forecast ({beyond} {size:.0%} one-sided)",
            "slowness": f"{name} is {over} {size:.2g} times as sluggish as noise",
        }[feature]
