"""Decision trees evolved by genetic programming.

The classifier loads on first use, so that a fitted `Tree` needs neither scikit-learn nor DEAP.
"""

from typing import TYPE_CHECKING, Any

from tefd_bayes.gptree.tree import Tree

if TYPE_CHECKING:
    from tefd_bayes.gptree.classifier import GPTreeClassifier

__all__ = ["GPTreeClassifier", "Tree"]


def __getattr__(name: str) -> Any:
    if name == "GPTreeClassifier":
        from tefd_bayes.gptree.classifier import GPTreeClassifier

        return GPTreeClassifier
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
