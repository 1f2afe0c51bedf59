"""Training examples for the classifier: what a labelled fault looks like at any age and size.

One run shows one start, one size and one sign of a fault. Restarting its signature at other rows,
and scaling it, keeps the classifier from learning the accidents of that run.
"""

from dataclasses import dataclass

import numpy as np

from tefd_bayes.monitor.alarm import chunks
from tefd_bayes.monitor.detector import Baseline, Detector
from tefd_bayes.monitor.history import Rows
from tefd_bayes.monitor.results import NORMAL
from tefd_bayes.monitor.sensors import FROZEN
from tefd_bayes.monitor.signature import amplified, new_sums, running_moments
from tefd_bayes.monitor.tables import NO_LABEL

TUNE = dict(per=1000, crops=24, true=0.3, amp=0.4, samp=0.15, flip=0.5, steady=0.5, power=1.5)
_LONGEST_CASE = 2000
_LEAST_DETECTED = 0.05
_STEADINESS_BLOCKS = 16


@dataclass(frozen=True)
class Case:
    """One occurrence of a fault, from where its event would begin."""

    rows: Rows
    flags: np.ndarray


def find_cases(
    baseline: Baseline, values: np.ndarray, labels: np.ndarray
) -> list[tuple[str, Case]]:
    """Return each labelled stretch of a run, with its name."""
    edges = np.flatnonzero(np.r_[True, labels[1:] != labels[:-1], True])
    cases = []
    for start, stop in zip(edges[:-1], edges[1:], strict=True):
        if labels[start] not in (NORMAL, NO_LABEL):
            lead = min(start, 2 ** len(baseline.alarm.gains))
            cases.append((labels[start], _case(baseline, values[start - lead : stop], lead)))
    return cases


def _case(baseline: Baseline, values: np.ndarray, lead: int) -> Case:
    """Follow a stretch that the label marks from row `lead` on."""
    detector, pieces, first, n_rows = Detector(baseline), [], None, 0
    for rows in chunks(*values.shape):
        block = detector.push(np.array(values[rows], order="C"))
        flags = block.flags | (block.condition == FROZEN).any(axis=1)
        flags[: max(lead - rows.start, 0)] = False
        pieces.append((block.levels, block.residuals, block.condition, flags))
        if first is None and flags.any():
            row = int(flags.argmax())
            first = max(rows.start + row - block.flags[row] * block.trigger(row)[0] // 2, 0)
        n_rows = rows.stop
        if first is not None and n_rows > first + _LONGEST_CASE:
            break
    levels, residuals, condition, flags = map(np.concatenate, zip(*pieces, strict=True))
    # The classifier is asked about flagged rows only, but a fault that is hardly ever flagged
    # must still be learned.
    if first is None or flags.sum() < _LEAST_DETECTED * (n_rows - max(first, lead)):
        first, flags[lead:] = lead, True
    stop = min(int(np.flatnonzero(flags)[-1]) + 1, first + _LONGEST_CASE)
    whole = Rows(0, np.zeros(n_rows, np.int64), levels, residuals, condition)
    return Case(whole.between(first, stop), flags[first:stop])


def draw_examples(cases: list[Case], rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return the moments of examples of one fault, and the age in rows of each."""
    n_examples = int(TUNE["per"] * min(len(cases), 9) ** 0.5)
    n_starts = max(TUNE["crops"] * n_examples // TUNE["per"] // len(cases), 1)
    wanders = _steadiness(cases) < TUNE["steady"]
    moments, ages = [], []
    for case in cases:
        flagged = np.flatnonzero(case.flags)
        restarts = flagged[
            (np.arange(1, n_starts + 1) * 0.85 / n_starts * len(flagged)).astype(int)
        ]
        counts = np.r_[TUNE["true"], np.full(n_starts, (1 - TUNE["true"]) / n_starts)]
        counts = np.ceil(counts * n_examples / len(cases)).astype(int)
        for start, count in zip([0, *restarts], counts, strict=True):
            later = flagged[flagged >= start] - start
            chosen = later[(rng.random(count) ** TUNE["power"] * len(later)).astype(int)]
            rows = case.rows.between(
                case.rows.start + start, case.rows.start + start + chosen.max() + 1
            )
            running = running_moments(new_sums(rows.levels.shape[1]), *rows[2:])
            moments.append(running[chosen])
            ages.append(chosen + 1)
    age = np.concatenate(ages)
    gains = rng.lognormal(0, TUNE["amp"] if wanders else TUNE["samp"], len(age))
    if wanders:
        gains[rng.random(len(age)) < TUNE["flip"]] *= -1
    return amplified(np.concatenate(moments), gains), age


def _steadiness(cases: list[Case]) -> float:
    """Return about 1 for a fault that pushes one way, and about 0 for one that wanders."""
    blocks = np.array(
        [
            block.mean(axis=0)
            for case in cases
            for errors in [np.arcsinh(np.nan_to_num(case.rows.residuals))]
            for block in np.array_split(errors, min(_STEADINESS_BLOCKS, len(errors)))
        ]
    )
    power = (blocks**2).mean(axis=0)
    return float(blocks.mean(axis=0) ** 2 @ power / max(power @ power, 1e-12))
