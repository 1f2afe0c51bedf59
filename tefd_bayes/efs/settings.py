"""Checking the classifier's parameters, and turning them into the kernels' settings."""

import math
from collections.abc import Mapping
from typing import Any

from tefd_bayes._shared.checks import check_choice, check_count, check_number
from tefd_bayes.efs.layout import BY_ORDER, SETTINGS
from tefd_bayes.efs.rulebase import MAX_RULES, RuleBase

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
    "detect_drift": False,
}

_CHOICES: dict[str, tuple[Any, ...]] = {
    "premise": ("shrunk", "paper"),
    "consequent": ("constant", "linear"),
    "one_vs_rest": (False, True),
    "membership": ("auto", "gbellmf", "gaussmf"),
    "balanced": ("auto", False, True),
    "detect_drift": (False, True),
}
_COUNTS = {
    "max_rules": (1, MAX_RULES),
    "min_support": (1, 10**9),
    "prune_interval": (1, 10**9),
    "persistence": (1, 10**9),
}
_NUMBERS: dict[str, tuple[Any, ...]] = {  # lowest, highest, and what else is allowed
    "vigilance": (0, 1e100, None),
    "memory": (10, 1e100),
    "max_age": (1, math.inf, None),
    "min_accuracy": (0, 1),
    "merge_distance": (0, 1e100),
    "merge_consequent": (0, math.inf),
    "learning_rate": (0, 1),
    "initial_spread": (1e-25, 1e25),
    "undersampling": (0.01, math.inf, None),
    "threshold": (0, 1, None),
    "max_novelty": (0, math.inf, None),
}


def check_parameters(parameters: Mapping[str, Any]) -> None:
    """Raise `InputError` for a parameter that the classifier cannot use."""
    for name, choices in _CHOICES.items():
        check_choice(name, parameters[name], *choices)
    for name, span in _COUNTS.items():
        check_count(name, parameters[name], *span)
    for name, allowed in _NUMBERS.items():
        check_number(name, parameters[name], *allowed)


def new_rule_base(parameters: Mapping[str, Any], n_features: int) -> RuleBase:
    """Return an empty rule base with these parameters."""
    check_parameters(parameters)
    linear = parameters["consequent"] == "linear"
    settings = {name: math.inf if value is None else value for name, value in parameters.items()}
    settings["paper"] = parameters["premise"] == "paper"
    membership = parameters["membership"]
    settings["gaussian"] = settings["paper"] if membership == "auto" else membership == "gaussmf"
    if parameters["balanced"] == "auto":
        settings["balanced"] = BY_ORDER
    settings["one_vs_rest"] |= linear  # slopes need rows of the other classes
    if parameters["vigilance"] is None:
        settings["vigilance"] = 2 * math.sqrt(n_features) + 2.5
    return RuleBase(n_features, linear, {name: settings[name] for name in SETTINGS.names or ()})
