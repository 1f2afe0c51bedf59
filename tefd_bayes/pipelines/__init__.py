"""Each paper's chain as a scikit-learn estimator over lists of runs.

Each name loads its module on first use, so that one chain does not pay for the other's imports.
"""

from typing import TYPE_CHECKING

from tefd_bayes._shared.lazy import lazy_names

if TYPE_CHECKING:
    from tefd_bayes.pipelines.changepoint_features import ChangepointFeatures
    from tefd_bayes.pipelines.fuzzy_chain import WaveletFuzzy, wavelet_fuzzy
    from tefd_bayes.pipelines.paper_fuzzy_chain import PaperWaveletFuzzy
    from tefd_bayes.pipelines.tree_chain import ChangepointTree, changepoint_tree

__all__ = [
    "ChangepointFeatures",
    "ChangepointTree",
    "PaperWaveletFuzzy",
    "WaveletFuzzy",
    "changepoint_tree",
    "wavelet_fuzzy",
]

_HOMES = {
    "ChangepointFeatures": "changepoint_features",
    "ChangepointTree": "tree_chain",
    "PaperWaveletFuzzy": "paper_fuzzy_chain",
    "WaveletFuzzy": "fuzzy_chain",
    "changepoint_tree": "tree_chain",
    "wavelet_fuzzy": "fuzzy_chain",
}
__getattr__ = lazy_names(__name__, _HOMES)
