"""Back-tests, their metrics and baselines, and the two papers' experiments."""

from tefd_bayes.evaluation.backtest import Evaluation, evaluate, split_runs
from tefd_bayes.evaluation.gp_tree_paper import reproduce_gp_tree
from tefd_bayes.evaluation.metrics import Scores, harmonic_mean, score
from tefd_bayes.evaluation.plots import plot_confusion
from tefd_bayes.evaluation.reproduction import Reproduction
from tefd_bayes.evaluation.segmentation import covering, onset_f1
from tefd_bayes.evaluation.tables import as_markdown
from tefd_bayes.evaluation.wavelet_efs_paper import reproduce_wavelet_efs, score_on_off

__all__ = [
    "Evaluation",
    "Reproduction",
    "Scores",
    "as_markdown",
    "covering",
    "evaluate",
    "harmonic_mean",
    "onset_f1",
    "plot_confusion",
    "reproduce_gp_tree",
    "reproduce_wavelet_efs",
    "score",
    "score_on_off",
    "split_runs",
]
