"""A tree in words."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf, isnan
from typing import Any

import numpy as np

from tefd_bayes.gptree.tree import Tree


class Text(str):
    """A string that a prompt or a notebook shows as it would be printed."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)


@dataclass
class Condition:
    """What a path asks of one column: ``low < x <= high``, or perhaps no value at all."""

    low: float = -inf
    high: float = inf
    or_missing: bool = True

    def describe(self, name: str, mention_missing: bool) -> str:
        """Return the condition as text."""
        if self.low >= self.high:
            return f"{name} is missing" if self.or_missing else f"{name} has no possible value"
        if self.low == -inf and self.high == inf:
            return f"{name} is anything" if self.or_missing else f"{name} is not missing"
        if self.low == -inf:
            text = f"{name} <= {_number(self.high)}"
        elif self.high == inf:
            text = f"{name} > {_number(self.low)}"
        else:
            text = f"{_number(self.low)} < {name} <= {_number(self.high)}"
        return f"({text} or missing)" if self.or_missing and mention_missing else text


@dataclass
class SetCondition:
    """What a path asks of a column of categories: which may pass, and whether all else may."""

    categories: list[Any]
    passing: np.ndarray
    or_missing: bool = True  # or unknown

    @property
    def listed(self) -> list[Any]:
        """The categories that fare otherwise than a missing value does."""
        return [self.categories[i] for i in np.flatnonzero(self.passing != self.or_missing)]

    def describe(self, name: str, mention_missing: bool) -> str:
        """Return the condition as text."""
        listed = ", ".join(map(repr, self.listed))
        return f"{name} {'not in' if self.or_missing else 'in'} [{listed}]"


def _number(value: float) -> str:
    return repr(float(value)).removesuffix(".0")


def conditions_of(
    tree: Tree, steps: Sequence[tuple[int, bool]]
) -> dict[int, Condition | SetCondition]:
    """Return what the (node, goes left) steps ask of each column."""
    conditions: dict[int, Condition | SetCondition] = {}
    for node, left in steps:
        levels = tree.categories[tree.feature[node]]
        fresh = Condition() if levels is None else SetCondition(levels, np.ones(len(levels), bool))
        condition = conditions.setdefault(int(tree.feature[node]), fresh)
        if isinstance(condition, SetCondition):
            condition.passing &= tree.members[node, : len(condition.passing)] == left
        elif left:
            condition.high = min(condition.high, float(tree.threshold[node]))
        else:
            condition.low = max(condition.low, float(tree.threshold[node]))
        condition.or_missing &= bool(tree.nan_left[node] == left)
    return conditions


def describe_path(
    tree: Tree, steps: Sequence[tuple[int, bool]], names: Sequence[str], conjunction: str = "and"
) -> str:
    """Return what the (node, goes left) steps ask, with one condition for each column."""
    conditions = conditions_of(tree, steps)
    parts = [c.describe(names[column], tree.has_nan[column]) for column, c in conditions.items()]
    return f" {conjunction} ".join(parts) or "always"


def describe_leaf(tree: Tree, leaf: int, classes: Sequence[Any] | np.ndarray) -> str:
    """Return a leaf's class, with how often that was right in training and on how much of it."""
    label, weight = tree.label[leaf], tree.counts[leaf].sum()
    if not weight:
        return f"{classes[label]} (no training rows)"
    right, share = tree.counts[leaf, label] / weight, weight / tree.counts.sum()
    return f"{classes[label]} ({right:.0%} right, covers {share:.1%})"


def describe_rules(tree: Tree, names: Sequence[str], classes: np.ndarray) -> Text:
    """Return one numbered line for each leaf."""
    width = len(str(tree.n_leaves - 1))
    return Text(
        "\n".join(
            f"{leaf:>{width}}: if {describe_path(tree, tree.path(leaf), names)} "
            f"then {describe_leaf(tree, leaf, classes)}"
            for leaf in range(tree.n_leaves)
        )
    )


def describe_row(tree: Tree, row: np.ndarray, names: Sequence[str], classes: np.ndarray) -> Text:
    """Return the tests that a row meets, in order and with its values, and the verdict."""
    leaf, lines = tree.apply(row[None])[0], []
    for node, left in tree.path(leaf):
        name, value = names[tree.feature[node]], row[tree.feature[node]]
        test = describe_path(tree, [(node, left)], names)
        if (levels := tree.categories[tree.feature[node]]) is not None:
            test += " (is missing or new)" if isnan(value) else f" (is {levels[int(value)]!r})"
        elif not isnan(value):
            test += f" (is {str(value).removesuffix('.0')})"
        elif test != f"{name} is missing":
            test = f"{name} is missing: taken as {test}"
        lines.append(test)
    return Text("\n".join([*lines, f"so rule {leaf}: {describe_leaf(tree, leaf, classes)}"]))
