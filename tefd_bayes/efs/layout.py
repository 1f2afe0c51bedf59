"""The arrays that hold a rule base, as the compiled kernels see them.

Rules live in numbered slots. A *group* is the rules of one class. Group 0 is the background: in
one-vs-rest learning it takes every row as "the rest", and a new class starts as a copy of it.
"""

from typing import NamedTuple

import numpy as np

from tefd_bayes._shared.jit import kernel_with

# These kernels allocate nothing, so they need not count references: with this many arrays,
# counting would cost more than the arithmetic. Sums may be reordered so that they vectorise.
_OPTIONS = {"_nrt": False, "fastmath": {"reassoc", "contract"}}
_INNER = {**_OPTIONS, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
entry_kernel = kernel_with(**_OPTIONS)
inner_kernel = kernel_with(**_INNER)
# Those that run for every row are compiled into their callers, to spare passing the arrays.
hot_kernel = kernel_with(**_INNER, forceinline=True)
# Each level of calls compiles all below it again, so the top levels are folded into one.
inlined = kernel_with(**_OPTIONS, inline="always")


def _numbers(count: int) -> list[int]:
    """Return NumPy integers: for each Python integer passed to it, numba compiles a kernel anew."""
    return list(np.arange(count, dtype=np.int64))


BACKGROUND = 0  # a group
(SCRATCH,) = _numbers(1)  # a slot that holds no rule
WHOLE, LEFT, RIGHT = _numbers(3)  # a rule's moments, and those of the halves it might split into

EVENTS = ("born", "split", "merged", "pruned", "outdated")
BORN, SPLIT, MERGED, PRUNED, OUTDATED = _numbers(5)
HISTORY_LENGTH = 2048
BY_FREQUENCY, EQUAL, BY_ORDER = range(3)  # priors, for balanced=False, True and "auto"


def _record(whole: str, real: str = "") -> np.dtype:
    fields = [(name, "i8") for name in whole.split()] + [(name, "f8") for name in real.split()]
    return np.dtype(fields, align=True)


SETTINGS = _record(
    "paper gaussian one_vs_rest balanced detect_drift max_rules min_support prune_interval",
    "vigilance memory learning_rate initial_spread min_accuracy max_age merge_distance "
    "merge_consequent undersampling",
)
TOTALS = _record(
    "rows groups rules next_id events live_features last_group streak mixed_rows watched",
    "mixing error_rate error_sum lead",
)
GROUP = _record(
    "size clock positives negatives described twin",  # the clock counts rows learned
    "credit independence weight surprise row_weight frequency blame",
)
RULE = _record(
    "id support last_used unfactored failed_trials",  # id 0 marks a free slot
    "weight judged correct confused log_height",
)
EVENT = _record("row kind group rule other size")


class Arrays(NamedTuple):
    """All that a rule base knows; `d` is the number of features, and `p` is 1 or ``d + 1``."""

    settings: np.ndarray  # (1,) of SETTINGS
    totals: np.ndarray  # (1,) of TOTALS
    history: np.ndarray  # (HISTORY_LENGTH,) of EVENT, a ring
    typical: np.ndarray  # (d,) variance within a rule, which covariances shrink towards
    latest: np.ndarray  # (d,) each feature's last value; NaN until it has had one
    work: np.ndarray  # (3, d + 1)
    gaps: np.ndarray  # (d + 2, d): working space for a row with missing values
    firing: np.ndarray  # (3, max_rules): the last group's response to the last row
    groups: np.ndarray  # (groups,) of GROUP
    members: np.ndarray  # (groups, max_rules) slots, oldest rule first
    profiles: np.ndarray  # (groups, PROFILE_LENGTH, d), indexed by the names below
    rules: np.ndarray  # (slots,) of RULE
    counts: np.ndarray  # (slots, 3)
    means: np.ndarray  # (slots, 3, d)
    covariances: np.ndarray  # (slots, 3, d, d), lower triangles
    metrics: np.ndarray  # (slots, d, d): inverse Cholesky factor; the paper's inverse covariance
    consequents: np.ndarray  # (slots, p + 2, p): RLS matrix, then coefficients, then their origin


# Of each class: its mean and variance. Of each group: the variance within its rules, its last
# row, half the mean squared step from row to row, and the square of half the smallest step.
PROFILE_LENGTH = 6
MEAN, VARIANCE, WITHIN, PREVIOUS, STEP, GRAIN = range(PROFILE_LENGTH)
DISTANCE, ACTIVATION, OUTPUT = range(3)  # squared; logarithmic; the consequent's
COEFFICIENTS, ORIGIN = -2, -1
