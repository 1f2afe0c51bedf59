"""The picture of one change."""

from typing import Any

import matplotlib.dates as mdates
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from tefd_bayes.changepoint.posterior import ChangepointPosterior

_SERIES, _ONSET, _OUTSIDE = "#1f4e79", "#c8452f", "#9aa5b1"


def plot_posterior(post: ChangepointPosterior, axes: Any = None) -> Any:
    """Draw a series and its onset probabilities on two axes, and return their figure."""
    if axes is None:
        _, axes = plt.subplots(
            2, sharex=True, figsize=(8, 4.5), height_ratios=[2, 1], layout="constrained"
        )
    top, bottom = axes
    timed = isinstance(post.index, pd.DatetimeIndex)
    x = post.index.tz_localize(None).to_numpy() if timed else np.arange(post.series.size)

    top.plot(x, post.series, color=_SERIES, lw=1, marker=".", ms=3 if x.size <= 500 else 0)
    top.set_title(_headline(post, timed), loc="left", fontsize="medium")
    top.set_ylabel("value")

    visible = np.flatnonzero(post.pmf > 1e-3 * post.pmf.max())
    width = float(np.clip(300 / x.size, 1, 5))
    bottom.vlines(x[visible], 0, post.pmf[visible], color=_OUTSIDE, lw=width)
    if post.changed:
        likely = post.credible_set(0.9)
        bottom.vlines(x[likely], 0, post.pmf[likely], color=_ONSET, lw=width, label="90% set")
        bottom.legend(frameon=False, fontsize="small")
        top.axvline(x[post.onset], color=_ONSET, lw=1, ls="--")
    bottom.set(ylabel="P(onset | change)", xlabel="" if timed else "position", ylim=(0, None))
    if timed:
        bottom.xaxis.set_major_formatter(
            mdates.ConciseDateFormatter(bottom.xaxis.get_major_locator())
        )
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
    return top.figure


def _headline(post: ChangepointPosterior, timed: bool) -> str:
    verdict = "No change"
    if post.changed:
        what = f"Change of {post.kind}" if post.kind else "Change"
        verdict = f"{what} at {post.onset}" + (f", {post.onset_time}" if timed else "")
    doubt = "" if post.converged else "; chains not converged"
    return f"{verdict} (probability of a change {post.p_change:.2f}{doubt})"
