"""Checking the classifier's parameters, and turning them into the kernels' settings."""

import math
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

from tefd_bayes._shared.errors import InputError
from tefd_bayes.efs._layout import SETTINGS
from tefd_bayes.efs._rulebase import MAX_FEATURES, MAX_RULES, RuleBase

# Table 2, with the accuracy of Algorithm 1 and the ratio of section 2.4.
PAPER_PARAMETERS: dict[str, Any] = {
    "premise": "paper",
    "one_vs_rest": True,
    "vigilance": 1.2,
    "learning_rate": 0.05,
    "initial_spread": 0.5,
    "max_rules": 40,
    "min_support": 20,
    "prune_interval": 50,
    "persistence": 2,
    "threshold": 0.25,
    "max_age": 500,
    "merge_distance": 0.15,
    "merge_consequent": 0.1,
    "min_accuracy": 0.5,
    "undersampling": 2.0,
}

_CHOICES = {
    "premise": ("shrunk", "paper"),
    "consequent": ("constant", "linear"),
    "one_vs_rest": (False, True),
    "balanced": (False, True),
}
_RANGES = {
    "max_rules": (Integral, 1, MAX_RULES),
    "min_support": (Integral, 1, 10**9),
    "prune_interval": (Integral, 1, 10**9),
    "persistence": (Integral, 1, 10**9),
    "vigilance": (Real, 0, 1e100),
    "memory": (Real, 10, 1e100),
    "max_age": (Real, 1, math.inf),
    "min_accuracy": (Real, 0, 1),
    "merge_distance": (Real, 0, 1e100),
    "merge_consequent": (Real, 0, math.inf),
    "learning_rate": (Real, 0, 1),
    "initial_spread": (Real, 1e-25, 1e25),
    "undersampling": (Real, 0.01, math.inf),
    "threshold": (Real, 0, 1),
    "max_novelty": (Real, 0, math.inf),
}
_OPTIONAL = {"vigilance", "max_age", "undersampling", "threshold", "max_novelty"}


def check_parameters(parameters: Mapping[str, Any]) -> None:
    for name, choices in _CHOICES.items():
        if parameters[name] not in choices:
            raise InputError(f"{name} must be one of {choices}, not {parameters[name]!r}.")
    for name, (kind, low, high) in _RANGES.items():
        value: Any = parameters[name]
        if value is None and name in _OPTIONAL:
            continue
        if not (isinstance(value, kind) and low <= float(value) <= high):  # type: ignore[arg-type]
            number = "a whole number" if kind is Integral else "a number"
            raise InputError(f"{name} must be {number} from {low:g} to {high:g}, not {value!r}.")


def new_rule_base(parameters: Mapping[str, Any], n_features: int) -> RuleBase:
    check_parameters(parameters)
    if not 1 <= n_features <= MAX_FEATURES:
        raise InputError(
            f"Rules take 1 to {MAX_FEATURES:,} features, not {n_features:,}: each keeps a full "
            "covariance. LarsSelector can choose some."
        )
    linear = parameters["consequent"] == "linear"
    settings = {name: math.inf if value is None else value for name, value in parameters.items()}
    settings["paper"] = parameters["premise"] == "paper"
    settings["one_vs_rest"] |= linear  # slopes need rows of the other classes
    if parameters["vigilance"] is None:
        settings["vigilance"] = 2 * math.sqrt(n_features) + 2.5
    return RuleBase(n_features, linear, {name: settings[name] for name in SETTINGS.names or ()})
