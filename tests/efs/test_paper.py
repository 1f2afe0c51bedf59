"""A slow, literal version of the paper's Algorithms 1 and 2, against the compiled one."""

from dataclasses import dataclass
from itertools import combinations, pairwise

import numpy as np
import pytest

from tefd_bayes import EvolvingFuzzyClassifier


@dataclass(eq=False)
class Rule:
    centre: np.ndarray
    inverse: np.ndarray
    theta: float
    updated: int
    p: float = 1.0
    total: int = 1
    correct: int = 1

    @property
    def accuracy(self):
        return self.correct / self.total


class LiteralSystem:
    def __init__(self, vigilance):
        self.rules, self.counter, self.vigilance, self.events = [], 0, vigilance, set()

    def distances(self, x):  # equation 7
        return np.sqrt([(x - r.centre) @ r.inverse @ (x - r.centre) for r in self.rules])

    def activations(self, x):  # equation 13
        phi = np.exp(-0.5 * self.distances(x) ** 2)
        return phi / phi.sum()

    def output(self, x):
        return self.activations(x) @ [rule.theta for rule in self.rules]

    def learn(self, x, y):  # Algorithm 2
        self.counter += 1
        if not self.rules or (self.distances(x).min() > self.vigilance and len(self.rules) < 40):
            self.rules.append(Rule(x.copy(), np.eye(len(x)) / 0.5**2, y, self.counter))
        else:
            winner = self.distances(x).argmin()
            rule, phi = self.rules[winner], self.activations(x)[winner]
            rule.centre = rule.centre + 0.05 * (x - rule.centre)  # equation 10
            offset, rate = x - rule.centre, 1 / (rule.total + 1)
            q = np.outer(offset, offset) / (offset @ offset + 1e-10)
            rule.inverse = (1 - rate) * rule.inverse + rate * q  # equation 11
            rule.correct += int((rule.theta >= 0.5) == y)
            gain = rule.p / (1 / phi + rule.p)
            rule.theta += gain * (y - rule.theta)  # equation 12
            rule.p *= 1 - gain
            rule.total, rule.updated = rule.total + 1, self.counter
        if len(self.rules) == 40:
            self.events.add("full")
        if self.counter % 50 == 0:
            self.prune()

    def prune(self):  # Algorithm 1
        for rule in list(self.rules):
            if rule.total >= 20 and rule.accuracy < 0.5:
                self.remove(rule, "inaccurate")
            elif self.counter - rule.updated > 500:
                self.remove(rule, "old")
        for one, two in combinations(list(self.rules), 2):
            near = np.linalg.norm(one.centre - two.centre) < 0.15
            if near and abs(one.theta - two.theta) < 0.1 and {one, two} <= set(self.rules):
                kept, gone = (two, one) if two.accuracy > one.accuracy else (one, two)
                weights = [kept.total, gone.total]
                kept.centre = np.average([kept.centre, gone.centre], axis=0, weights=weights)
                kept.total, kept.correct = kept.total + gone.total, kept.correct + gone.correct
                kept.updated = max(kept.updated, gone.updated)
                self.remove(gone, "merged")

    def remove(self, rule, why):
        self.rules.remove(rule)
        self.events.add(why)


def undersampled(targets):
    """Yield the positions of the rows that a binary system learns at a ratio of 2:1."""
    positives, negatives, credit = 0, 0, 0.0
    for position, target in enumerate(targets):
        positives, negatives = positives + target, negatives + (not target)
        if positives and not target:
            credit += min(2 * positives / negatives, 1)
            if credit < 1:
                continue
            credit -= 1
        yield position


@pytest.mark.parametrize(
    ("vigilance", "scale", "events"),
    [(1.2, 1.5, {"full", "old", "inaccurate"}), (0.2, 0.2, {"merged"})],
)
def test_the_compiled_system_is_the_papers(vigilance, scale, events):
    rng = np.random.default_rng(0)
    labels = rng.choice(3, 1500, p=[0.5, 0.35, 0.15])
    labels[:120] = 0  # faults appear late
    rows = scale * (rng.normal(size=(1500, 2)) + np.array([[0, 0], [1, 0], [0, 3]])[labels])
    rows[700:] += 2 * scale
    model = EvolvingFuzzyClassifier.paper(vigilance=vigilance).fit(rows, labels)

    outputs, seen = np.empty((300, 3)), set()
    for label in range(3):
        system = LiteralSystem(vigilance)
        for position in undersampled(labels == label):
            system.learn(rows[position], float(labels[position] == label))
        ours = [rule for rule in model.rules() if rule.label == label]
        np.testing.assert_allclose([r.centre for r in ours], [r.centre for r in system.rules])
        assert [(r.support, r.accuracy) for r in ours] == [
            (r.total, r.accuracy) for r in system.rules
        ]
        outputs[:, label] = [system.output(row) for row in rows[-300:]]
        seen |= system.events
    assert seen >= events
    np.testing.assert_allclose(model.class_outputs(rows[-300:]), outputs, atol=1e-9)

    expected = [0]
    for before, now in pairwise(outputs):
        faults = [fault for fault in (1, 2) if before[fault] > 0.25 and now[fault] > 0.25]
        expected.append(max(faults, key=now.__getitem__, default=0))
    assert model.predict(rows[-300:]).tolist() == expected
    assert set(expected) >= {0, 1}


def test_undersampling_learns_two_rows_of_the_rest_for_each_of_the_class():
    labels = np.tile([1] + [0] * 9, 300)
    model = EvolvingFuzzyClassifier.paper(max_rules=1).fit(np.zeros((3000, 1)), labels)
    assert model.rules()[1].support == pytest.approx(3 * 300, rel=0.02)
