"""An evolving fuzzy classifier: it learns from a stream, and its rules can be read."""

from tefd_bayes.efs.classifier import Assessment, EvolvingFuzzyClassifier
from tefd_bayes.efs.plots import plot_history, plot_rule, plot_rules
from tefd_bayes.efs.rules import FuzzyRule, RuleSet, Term

__all__ = [
    "Assessment",
    "EvolvingFuzzyClassifier",
    "FuzzyRule",
    "RuleSet",
    "Term",
    "plot_history",
    "plot_rule",
    "plot_rules",
]
