"""Decision trees evolved by genetic programming.

The classifier loads on first use, so that a fitted `Tree` needs neither scikit-learn nor DEAP.
"""

from typing import TYPE_CHECKING

from tefd_bayes._shared.lazy import lazy_names
from tefd_bayes.gptree.tree import Tree

if TYPE_CHECKING:
    from tefd_bayes.gptree.classifier import Generation, GPTreeClassifier
    from tefd_bayes.gptree.genome import join, splice, subtree

__all__ = ["GPTreeClassifier", "Generation", "Tree", "join", "splice", "subtree"]

_HOMES = {
    "GPTreeClassifier": "classifier",
    "Generation": "classifier",
    "join": "genome",
    "splice": "genome",
    "subtree": "genome",
}
__getattr__ = lazy_names(__name__, _HOMES)
