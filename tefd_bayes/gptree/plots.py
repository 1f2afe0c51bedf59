"""Pictures of a tree and of its evolution."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from tefd_bayes.gptree.rules import describe_leaf, describe_path
from tefd_bayes.gptree.tree import Tree

_FONT_SIZE = 9
_CHARACTER_WIDTH, _LINE_HEIGHT, _INDENT = 0.075, 0.26, 0.3  # inches


def plot_tree(tree: Tree, names: Sequence[str], classes: np.ndarray, ax: Axes | None) -> Axes:
    """Draw a tree as an outline, a branch to a line, which has room for long names and depth."""
    depths = tree.node_depths * _INDENT
    leaf_at = {node: leaf for leaf, node in enumerate(tree.leaf_nodes.tolist())}
    tests = ["all rows"] + [
        describe_path(tree, [(parent, node == parent + 1)], names)
        for node, parent in enumerate(tree.parent[1:], 1)
    ]
    verdicts = {node: describe_leaf(tree, leaf, classes) for node, leaf in leaf_at.items()}
    width = 0.5 + max(
        depths[node] + _CHARACTER_WIDTH * len(test + verdicts.get(node, ""))
        for node, test in enumerate(tests)
    )
    if ax is None:
        ax = plt.figure(figsize=(width, _LINE_HEIGHT * (len(tests) + 1))).add_axes((0, 0, 1, 1))
    palette = plt.get_cmap("tab10" if len(classes) <= 10 else "tab20")
    style: dict[str, Any] = {"fontsize": _FONT_SIZE, "va": "center", "parse_math": False}
    for node, test in enumerate(tests):
        text = ax.text(depths[node], node, test, **style)
        if node:
            parent = tree.parent[node]
            stem = depths[parent] + _INDENT / 4
            corners = [stem, stem, depths[node] - _INDENT / 6], [parent + 0.45, node, node]
            ax.plot(*corners, color="0.6", linewidth=0.8)
        if node in leaf_at:
            colour = palette(tree.label[leaf_at[node]] % palette.N, alpha=0.3)
            box = {"boxstyle": "round,pad=0.25", "facecolor": colour, "edgecolor": "none"}
            beside: dict[str, Any] = {"xycoords": text, "textcoords": "offset points"}
            ax.annotate(verdicts[node], (1, 0.5), (8, 0), bbox=box, **beside, **style)
    ax.set(xlim=(-0.1, width - 0.1), ylim=(len(tests), -1))
    ax.set_axis_off()
    return ax


def plot_fitness(logbook: Sequence[dict[str, float]], ax: Axes | None) -> Axes:
    """Plot the best and the mean fitness of each population against the generation."""
    if ax is None:
        _, ax = plt.subplots(figsize=(7, 4), layout="constrained")
    for number, log in pd.DataFrame(list(logbook)).groupby("population") if logbook else ():
        (line,) = ax.plot(log["generation"], log["best"], label=f"population {number}")
        ax.plot(log["generation"], log["mean"], color=line.get_color(), linestyle=":")
    ax.set(xlabel="generation", ylabel="fitness: best (solid) and mean (dotted)")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend(frameon=False)
    return ax
