"""A tree as Graphviz, Python and SQL. Users' names and categories stay text in each.

Code has one flat branch for each leaf, so that no depth passes a parser's limit on nesting.
"""

import keyword
from collections.abc import Callable, Sequence
from math import inf
from typing import Any

import numpy as np

from tefd_bayes._shared.errors import InputError
from tefd_bayes.gptree.rules import (
    Condition,
    SetCondition,
    Text,
    conditions_of,
    describe_leaf,
    describe_path,
)
from tefd_bayes.gptree.tree import Tree

_DOT_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "", "&": "&amp;"})


def to_graphviz(tree: Tree, names: Sequence[str], classes: np.ndarray) -> Text:
    """Return a directed graph, with a box for each test and a rounded one for each leaf."""
    lines = ["digraph tree {", "  node [shape=box];"]
    leaf_at = {node: leaf for leaf, node in enumerate(tree.leaf_nodes.tolist())}
    for node, parent in enumerate(tree.parent.tolist()):
        if node in leaf_at:
            label, style = describe_leaf(tree, leaf_at[node], classes), ", style=rounded"
        else:
            label, style = describe_path(tree, [(node, True)], names), ""
        lines.append(f'  {node} [label="{label.translate(_DOT_ESCAPES)}"{style}];')
        if node:
            lines.append(f'  {parent} -> {node} [label="{"yes" if node == parent + 1 else "no"}"];')
    return Text("\n".join([*lines, "}"]))


def to_python(tree: Tree, keys: Sequence[Any], classes: np.ndarray, name: str) -> Text:
    """Return a function of one row, in which None or NaN is a missing value."""
    if not name.isidentifier() or keyword.iskeyword(name):
        raise InputError(f"{name!r} cannot name a Python function.")
    lines = [f"def {name}(row):"]
    for column in tree.used_features:
        lines.append(f"    x{column} = row[{keys[column]!r}]")
        if tree.categories[column] is None:
            lines.append(f'    x{column} = float("nan" if x{column} is None else x{column})')
    *branches, (_, last) = _branches(tree, classes, lambda column, c: _python(f"x{column}", c))
    for parts, label in branches:
        lines += [f"    if {' and '.join(parts)}:", f"        return {label!r}"]
    return Text("\n".join([*lines, f"    return {last!r}", ""]))


def to_sql(tree: Tree, names: Sequence[str], classes: np.ndarray) -> Text:
    """Return a ``CASE`` expression, with names and text quoted as the SQL standard has it."""
    *branches, (_, last) = _branches(
        tree, classes, lambda column, c: _sql(_quoted(names[column], '"'), c)
    )
    if not branches:
        return Text(_literal(last))
    lines = [f"  WHEN {' AND '.join(parts)} THEN {_literal(label)}" for parts, label in branches]
    return Text("\n".join(["CASE", *lines, f"  ELSE {_literal(last)}", "END"]))


def _branches(
    tree: Tree, classes: np.ndarray, write: Callable[[int, Condition | SetCondition], str]
) -> list[tuple[list[str], Any]]:
    """Return each leaf's written conditions and its class."""
    labels = [label.item() if isinstance(label, np.generic) else label for label in classes]
    return [
        ([write(*item) for item in conditions_of(tree, tree.path(leaf)).items()], labels[label])
        for leaf, label in enumerate(tree.label)
    ]


def _python(name: str, condition: Condition | SetCondition) -> str:
    if isinstance(condition, SetCondition):
        return f"{name} {'not in' if condition.or_missing else 'in'} {condition.listed!r}"
    present = " and ".join(_bounds(name, condition)) or f"{name} == {name}"
    return f"({present} or {name} != {name})" if condition.or_missing else present


def _sql(name: str, condition: Condition | SetCondition) -> str:
    if isinstance(condition, Condition):
        present = " AND ".join(_bounds(name, condition)) or f"{name} IS NOT NULL"
    elif listed := ", ".join(map(_literal, condition.listed)):
        present = f"{name} {'NOT IN' if condition.or_missing else 'IN'} ({listed})"
    else:
        present = "1 = 1" if condition.or_missing else "1 < 0"
    return f"({present} OR {name} IS NULL)" if condition.or_missing else present


def _bounds(name: str, condition: Condition) -> list[str]:
    """Return the comparisons that a value must pass, which read alike in both languages."""
    if condition.low >= condition.high:
        return ["1 < 0"]
    ends = (">", condition.low), ("<=", condition.high)
    return [f"{name} {sign} {end!r}" for sign, end in ends if abs(end) < inf]


def _literal(value: Any) -> str:
    return repr(value).upper() if isinstance(value, int | float) else _quoted(str(value), "'")


def _quoted(text: str, quote: str) -> str:
    if "\0" in text:
        raise InputError(f"SQL cannot hold the NUL character in {text!r}.")
    return quote + text.replace(quote, 2 * quote) + quote
