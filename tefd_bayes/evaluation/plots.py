"""Figures of scores."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LONGEST_NAME = 40


def plot_confusion(confusion: pd.DataFrame) -> "Figure":
    """Draw counts of rows, truth down and verdict across, as percentages of each true class.

    Examples
    --------
    >>> counts = pd.DataFrame([[98, 2], [5, 45]], ["normal", "leak"], ["normal", "leak"])
    >>> plot_confusion(counts).savefig("confusion.png")
    """
    from matplotlib.figure import Figure

    confusion = confusion[confusion.sum(axis=1) > 0]
    shares = 100 * confusion.div(confusion.sum(axis=1), axis=0).to_numpy()
    truths, verdicts = _shortened(confusion.index), _shortened(confusion.columns)
    margin = 1.2 + 0.07 * max(map(len, verdicts))
    side = min(0.42, 20 / len(verdicts))
    size = (margin + side * len(verdicts) + 1, 0.7 * margin + side * len(truths) + 0.8)
    figure = Figure(figsize=size, layout="constrained")
    axes = figure.subplots()
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=100, aspect="auto")
    for row, column in np.argwhere(shares > 0.5):
        share = shares[row, column]
        colour = "white" if share > 55 else "black"
        axes.text(column, row, f"{share:.0f}", ha="center", va="center", c=colour, size=21 * side)
    slanted: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(range(len(verdicts)), verdicts, parse_math=False, **slanted)
    axes.set_yticks(range(len(truths)), truths, parse_math=False)
    axes.set(xlabel="verdict", ylabel="truth", title="% of each class's rows")
    return figure


def plot_bars(panels: dict[str, pd.DataFrame], title: str) -> "Figure":
    """Draw each table of percentages in a panel: a group for each row, a bar for each column."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 1.4 + 2.3 * len(panels)), layout="constrained")
    all_axes = figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0]
    for axes, (name, table) in zip(all_axes, panels.items(), strict=True):
        width = 0.8 / table.shape[1]
        for place, (column, values) in enumerate(table.items()):
            centres = np.arange(len(table)) - 0.4 + (place + 0.5) * width
            axes.bar(centres, values, width, label=column)
        axes.set_xticks(range(len(table)), table.index, rotation=30, ha="right")
        axes.set(ylabel=f"{name} (%)", ylim=(0, 100))
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*all_axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=5)
    figure.suptitle(title)
    return figure


def _shortened(names: pd.Index) -> list[str]:
    return [n if len(n) <= _LONGEST_NAME else n[: _LONGEST_NAME - 1] + "…" for n in map(str, names)]
