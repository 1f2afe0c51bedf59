"""The picture of one change, and the time axis that every picture here has."""

from typing import Any

import matplotlib.dates as mdates
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

SERIES, ONSET, MUTED = "#1f4e79", "#c8452f", "#9aa5b1"


def time_axis(axes: Any, index: Any, length: int) -> np.ndarray:
    """Label the lowest of some axes with an index if that has an order, and return each row's x."""
    bottom = axes[-1]
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
    index = index.to_timestamp() if isinstance(index, pd.PeriodIndex) else index
    if isinstance(index, pd.DatetimeIndex):
        bottom.xaxis_date()
        locator = bottom.xaxis.get_major_locator()
        bottom.xaxis.set_major_formatter(mdates.ConciseDateFormatter(locator))
        return index.tz_localize(None).to_numpy()
    if isinstance(index, pd.TimedeltaIndex):
        bottom.set_xlabel("seconds")
        return index.total_seconds().to_numpy()
    if (
        index is not None
        and index.dtype.kind in "iuf"
        and (index.name or index.is_monotonic_increasing)
    ):
        bottom.set_xlabel(str(index.name or "index"), parse_math=False)
        return index.to_numpy()
    bottom.set_xlabel("position")
    return np.arange(length)


def plot_onset(
    lines: dict[str, np.ndarray],
    index: Any,
    pmf: np.ndarray,
    likely: np.ndarray | None,
    onset: int | None,
    headline: str,
    axes: Any = None,
) -> Any:
    """Draw some series above the onset's probabilities, and return the figure."""
    if axes is None:
        _, axes = plt.subplots(
            2, sharex=True, figsize=(8, 4.5), height_ratios=[2, 1], layout="constrained"
        )
    top, bottom = axes
    x = time_axis(axes, index, pmf.size)
    order, alone = np.argsort(x, kind="stable"), len(lines) == 1
    for name, y in lines.items():
        style = {"color": SERIES, "marker": ".", "ms": 3 * (x.size <= 500)} if alone else {}
        top.plot(
            x[order], y[order], lw=1 if alone else 0.7, label=name.replace("$", r"\$"), **style
        )
    if not alone:
        top.legend(frameon=False, fontsize="x-small", loc="upper left", bbox_to_anchor=(1, 1))
    top.set_title(headline, loc="left", fontsize="medium", parse_math=False)
    top.set_ylabel("value" if alone else "standardised value")

    visible = np.flatnonzero(pmf > 1e-3 * pmf.max())
    width = float(np.clip(300 / x.size, 1, 5))
    bottom.vlines(x[visible], 0, pmf[visible], color=MUTED, lw=width)
    if onset is not None:
        bottom.vlines(x[likely], 0, pmf[likely], color=ONSET, lw=width, label="90% set")
        bottom.legend(frameon=False, fontsize="small")
        top.axvline(x[onset], color=ONSET, lw=1, ls="--")
    bottom.set(ylabel="P(onset | change)", ylim=(0, None))
    return top.figure
