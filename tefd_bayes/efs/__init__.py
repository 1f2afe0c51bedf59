"""An evolving fuzzy classifier: it learns from a stream, and its rules can be read."""

from tefd_bayes.efs.classifier import EvolvingFuzzyClassifier
from tefd_bayes.efs.decisions import Assessment
from tefd_bayes.efs.plots import plot_history, plot_rule, plot_rules
from tefd_bayes.efs.rules import FuzzyRule, RuleSet, Term
from tefd_bayes.efs.system import FuzzySystem, SystemRule

__all__ = [
    "Assessment",
    "EvolvingFuzzyClassifier",
    "FuzzyRule",
    "FuzzySystem",
    "RuleSet",
    "SystemRule",
    "Term",
    "plot_history",
    "plot_rule",
    "plot_rules",
]
