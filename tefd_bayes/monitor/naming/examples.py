"""Training examples for the classifier: what a labelled fault looks like at any age and size.

One run shows one start, one size and one sign of a fault. Restarting its signature at other rows,
and scaling it, keeps the classifier from learning the accidents of that run.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tefd_bayes.monitor.baseline import Baseline
from tefd_bayes.monitor.events.history import CONDITIONS, Rows
from tefd_bayes.monitor.naming.signature import (
    DEVIATION,
    LEVEL,
    OFFSET,
    SLOW_SQUARE,
    SQUARE,
    amplified,
    new_sums,
    running_moments,
)
from tefd_bayes.monitor.normal.signals import FROZEN
from tefd_bayes.monitor.tables import is_fault

_LEAD_ROWS = 128  # before a label, in which the detector settles
_EXAMPLES_FOR_A_START = 30
_SHARE_FROM_TRUE_START = 0.3
_LAST_START = 0.85  # of the way through a case
_YOUTH = 1.5  # above 1 favours young signatures, which differ most from each other
_STEADY_SPREAD, _WANDERING_SPREAD, _SENSOR_SPREAD = 0.25, 0.6, 0.2  # of the logarithm of a gain
_LEVEL_BLUR, _OFFSET_BLUR, _SQUARE_BLUR = 1.5, 0.15, 0.15
_STEADY = 0.5
_LONGEST_CASE = 20_000
_LEAST_DETECTED = 0.05
_STEADINESS_BLOCKS = 16


@dataclass(frozen=True)
class Case:
    """One occurrence of a fault, from where its event would begin."""

    rows: Rows
    flags: np.ndarray


class Examples(NamedTuple):
    """Signatures of one fault, the rows that each covers, and whether the fault changes sign."""

    moments: np.ndarray
    ages: np.ndarray
    wanders: bool


def find_cases(
    baseline: Baseline, width: int, values: np.ndarray, labels: np.ndarray
) -> list[tuple[str, Case]]:
    """Return each labelled stretch of a run, with its name. The first columns are the sensors."""
    edges = np.flatnonzero(np.r_[True, labels[1:] != labels[:-1], True])
    return [
        (labels[start], _case(baseline, width, values[start - lead : stop], lead))
        for start, stop in pairwise(edges.tolist())
        if is_fault(labels[start])
        for lead in [min(start, _LEAD_ROWS)]
    ]


def _case(baseline: Baseline, width: int, values: np.ndarray, lead: int) -> Case:
    """Follow a stretch that the label marks from row `lead` on."""
    pieces, marks = [], []
    for piece, found in baseline.detector().follow(values):
        pieces.append(found.rows(piece.start, np.zeros(len(found.scores), np.int64), width))
        marks.append(found.flags | (found.cells[:, CONDITIONS] == FROZEN).any(axis=1))
        if piece.stop > lead + 2 * _LONGEST_CASE and any(map(np.any, marks)):
            break
    flags = np.concatenate(marks)
    flags[:lead] = False
    # The classifier is asked about flagged rows only, but a fault that is hardly ever flagged
    # must still be learned.
    if flags.sum() <= _LEAST_DETECTED * (len(flags) - flags.argmax()):
        flags[lead:] = True
    flagged = np.flatnonzero(flags)
    rows = Rows.joined(pieces).between(flagged[0], min(flagged[-1] + 1, flagged[0] + _LONGEST_CASE))
    return Case(Rows.joined([rows]), flags[rows.start : rows.stop])


def draw_examples(
    cases: list[Case], for_one_case: int, noise: np.ndarray, rng: np.random.Generator
) -> Examples:
    """Return examples of one fault in random order; more cases give up to twice as many."""
    per_case = for_one_case * min(np.sqrt(len(cases)), 2) / len(cases)
    n_restarts = max(int(per_case / _EXAMPLES_FOR_A_START), 1)
    shares = np.r_[_SHARE_FROM_TRUE_START, [(1 - _SHARE_FROM_TRUE_START) / n_restarts] * n_restarts]
    moments, ages = [], []
    for case in cases:
        flagged, first = np.flatnonzero(case.flags), case.rows.start
        restarts = np.linspace(0, _LAST_START * len(flagged), n_restarts + 1).astype(int)[1:]
        for start, share in zip([0, *flagged[restarts]], shares, strict=True):
            later = flagged[flagged >= start] - start
            places = rng.random(int(np.ceil(share * per_case))) ** _YOUTH * len(later)
            chosen = later[places.astype(int)]
            rows = case.rows.between(first + start, first + start + chosen.max() + 1)
            sums, calm = new_sums(len(noise)), np.zeros((3, len(noise)))
            moments.append(running_moments(sums, rows.cells, noise, calm)[chosen])
            ages.append(chosen + 1)
    drawn, age = np.concatenate(moments), np.concatenate(ages)
    wanders = _steadiness(cases) < _STEADY
    gains = rng.lognormal(0, _WANDERING_SPREAD if wanders else _STEADY_SPREAD, (len(age), 1))
    if wanders:
        gains *= rng.choice([-1, 1], gains.shape)
    order = rng.permutation(len(age))
    return Examples(amplified(drawn, gains)[order], age[order], wanders)


def blurred(moments: np.ndarray, wanders: bool, rng: np.random.Generator) -> np.ndarray:
    """Vary each sensor of each example as runs do, so that only wide margins separate faults."""
    shape = moments[:, OFFSET].shape
    result = amplified(moments, rng.lognormal(0, _SENSOR_SPREAD, shape))
    if wanders:  # which way each sensor leaned is an accident of the run
        result[:, [OFFSET, LEVEL, DEVIATION]] *= rng.normal(1, 1, (shape[0], 1, shape[1]))
    result[:, [LEVEL, DEVIATION]] += rng.normal(0, _LEVEL_BLUR, (shape[0], 2, shape[1]))
    result[:, OFFSET] += rng.normal(0, _OFFSET_BLUR, shape)
    result[:, [SQUARE, SLOW_SQUARE]] *= rng.lognormal(0, _SQUARE_BLUR, (shape[0], 2, shape[1]))
    return result


def _steadiness(cases: list[Case]) -> float:
    """Return about 1 for a fault that pushes one way, and about 0 for one that wanders."""
    blocks = np.array(
        [
            block.mean(axis=0)
            for case in cases
            for errors in [np.arcsinh(np.nan_to_num(case.rows.innovations))]
            for block in np.array_split(errors, min(_STEADINESS_BLOCKS, len(errors)))
        ]
    )
    power = (blocks**2).mean(axis=0)
    return float(blocks.mean(axis=0) ** 2 @ power / max(power @ power, 1e-12))
