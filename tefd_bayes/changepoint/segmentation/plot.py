"""The picture of a segmentation."""

from collections.abc import Hashable, Sequence

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tefd_bayes.changepoint.plot import MUTED, ONSET, SERIES, time_axis
from tefd_bayes.changepoint.segmentation.changes import Change, Shift

_MAX_LABELS = 12


def plot_segmentation(
    data: pd.DataFrame,
    lines: pd.DataFrame,
    changes: list[Change],
    sensors: Sequence[Hashable],
    wandering: list[Hashable],
    probability: float,
) -> Figure:
    """Draw a panel for each sensor, and one for the onsets' posteriors."""
    credible = [change.credible_set(probability) for change in changes]
    figure, grid = plt.subplots(
        len(sensors) + 1,
        sharex=True,
        squeeze=False,
        figsize=(10, 1.8 + 1.5 * len(sensors)),
        height_ratios=[2] * len(sensors) + [1],
        layout="constrained",
    )
    *panels, bottom = grid[:, 0]
    x = np.asarray(bottom.convert_xunits(time_axis(grid[:, 0], data.index, len(data))))
    for ax, name in zip(panels, sensors, strict=True):
        shifts = [shift for change in changes for shift in change.shifts if shift.sensor == name]
        _draw_sensor(ax, x, data[name].to_numpy(), lines[name].to_numpy(), shifts)
        title = f"sensor {name}" if isinstance(name, int) else str(name)
        title += " (wanders)" * (name in wandering)
        ax.set_title(title, loc="left", fontsize="small", parse_math=False)

    if changes:
        spans = [(x[inside[0]], x[inside[-1]] - x[inside[0]]) for inside in credible]
        upright = bottom.get_xaxis_transform()
        bottom.broken_barh(spans, (0, 1), transform=upright, color=ONSET, alpha=0.15, lw=0)
        positions = np.concatenate([change.positions for change in changes])
        pmf = np.concatenate([change.pmf for change in changes])
        bottom.vlines(x[positions[pmf > 1e-3]], 0, pmf[pmf > 1e-3], color=ONSET, lw=1.2)
    bottom.set(ylabel="P(onset)", ylim=(0, None))

    count = len(changes)
    headline = f"{count:,} change{'s' * (count > 1)}" if count else "No change"
    if len(sensors) < data.shape[1]:
        headline += f"; showing {len(sensors)} of {data.shape[1]} sensors"
    figure.suptitle(headline, x=0.01, ha="left", fontsize="medium")
    return figure


def _draw_sensor(
    ax: Axes, x: np.ndarray, readings: np.ndarray, lines: np.ndarray, shifts: list[Shift]
) -> None:
    # Dots keep a sensor visible that is read less often than the others.
    sparse = len(x) <= 300 or np.isnan(readings).mean() > 0.3
    order = np.argsort(x, kind="stable")
    ax.plot(x[order], readings[order], color=MUTED, lw=0.7, marker="." if sparse else "", ms=3)
    valid = order[np.isfinite(lines[order])]
    onsets = np.array([shift.onset for shift in shifts], dtype=int)
    breaks = np.searchsorted(x[valid], x[onsets])
    ax.plot(
        np.insert(x[valid], breaks, x[onsets]),
        np.insert(lines[valid], breaks, np.nan),
        color=SERIES,
    )
    upright = ax.get_xaxis_transform()
    ax.vlines(x[onsets], 0, 1, transform=upright, color=ONSET, lw=0.8, ls="--")
    if len(shifts) <= _MAX_LABELS:
        for shift in shifts:
            ax.annotate(
                shift.kind,
                (x[shift.onset], 1),
                xycoords=upright,
                xytext=(2, 0),
                textcoords="offset points",
                rotation=90,
                va="top",
                fontsize="x-small",
                color=ONSET,
            )
