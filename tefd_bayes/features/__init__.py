"""Causal wavelet features, the paper's preprocessors, normalising and LARS selection.

Each name loads its module on first use, so that the filter bank needs no scikit-learn.
"""

from typing import TYPE_CHECKING

from tefd_bayes._shared.lazy import lazy_names

if TYPE_CHECKING:
    from tefd_bayes.features.bank import FilterBank
    from tefd_bayes.features.normalizer import ClippedNormalizer
    from tefd_bayes.features.preprocessors import PAPER_METHODS, PaperPreprocessor
    from tefd_bayes.features.selection import LarsSelector
    from tefd_bayes.features.wavelets import WaveletFeatures

__all__ = [
    "PAPER_METHODS",
    "ClippedNormalizer",
    "FilterBank",
    "LarsSelector",
    "PaperPreprocessor",
    "WaveletFeatures",
]

_HOMES = {
    "PAPER_METHODS": "preprocessors",
    "ClippedNormalizer": "normalizer",
    "FilterBank": "bank",
    "LarsSelector": "selection",
    "PaperPreprocessor": "preprocessors",
    "WaveletFeatures": "wavelets",
}
__getattr__ = lazy_names(__name__, _HOMES)
