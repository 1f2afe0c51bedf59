"""The picture of a segmentation."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

import matplotlib.dates as mdates
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tefd_bayes._shared.errors import InputError
from tefd_bayes.changepoint.segmentation.changes import Shift

if TYPE_CHECKING:
    from tefd_bayes.changepoint.segmentation.table import Segmentation

_READING, _LINE, _ONSET = "#9aa5b1", "#1f4e79", "#c8452f"
_MAX_SENSORS = 8
_MAX_LABELS = 12


def plot_segmentation(
    result: "Segmentation", sensors: Sequence[Hashable] | None, probability: float
) -> Figure:
    """Draw a panel for each sensor, and one for the onsets' posteriors."""
    data = result.data
    shifts: dict[Hashable, list[Shift]] = {name: [] for name in data.columns}
    for change in result.changes:
        for shift in change.shifts:
            shifts[shift.sensor].append(shift)
    if sensors is None:
        evidence = {name: sum(1 + s.log_odds for s in own) for name, own in shifts.items()}
        usable = [name for name in shifts if name not in result.skipped]
        sensors = sorted(usable, key=lambda name: -evidence[name])[:_MAX_SENSORS]
    elif isinstance(sensors, str):
        sensors = [sensors]
    if unknown := [name for name in sensors if name not in shifts]:
        raise InputError(f"there is no sensor named {unknown[0]!r}")
    credible = [change.credible_set(probability) for change in result.changes]

    timed = isinstance(data.index, pd.DatetimeIndex)
    x = mdates.date2num(data.index.tz_localize(None).to_numpy()) if timed else np.arange(len(data))
    figure, grid = plt.subplots(
        len(sensors) + 1,
        sharex=True,
        squeeze=False,
        figsize=(10, 1.8 + 1.5 * len(sensors)),
        height_ratios=[2] * len(sensors) + [1],
        layout="constrained",
    )
    *panels, bottom = grid[:, 0]
    lines = result.fitted()
    for ax, name in zip(panels, sensors, strict=True):
        _draw_sensor(ax, x, data[name].to_numpy(), lines[name].to_numpy(), shifts[name])
        title = f"sensor {name}" if isinstance(name, int) else str(name)
        title += " (wanders)" * (name in result.wandering)
        ax.set_title(title, loc="left", fontsize="small", parse_math=False)

    if result.changes:
        spans = [(x[inside[0]], x[inside[-1]] - x[inside[0]]) for inside in credible]
        upright = bottom.get_xaxis_transform()
        bottom.broken_barh(spans, (0, 1), transform=upright, color=_ONSET, alpha=0.15, lw=0)
        positions = np.concatenate([change.positions for change in result.changes])
        pmf = np.concatenate([change.pmf for change in result.changes])
        bottom.vlines(x[positions[pmf > 1e-3]], 0, pmf[pmf > 1e-3], color=_ONSET, lw=1.2)
    bottom.set(ylabel="P(onset)", xlabel="" if timed else "position", ylim=(0, None))
    if timed:
        bottom.xaxis_date()
        locator = bottom.xaxis.get_major_locator()
        bottom.xaxis.set_major_formatter(mdates.ConciseDateFormatter(locator))
    for ax in grid[:, 0]:
        ax.spines[["top", "right"]].set_visible(False)

    count = len(result.changes)
    headline = f"{count:,} change{'s' * (count > 1)}" if count else "No change"
    if len(sensors) < len(shifts):
        headline += f"; showing {len(sensors)} of {len(shifts)} sensors"
    figure.suptitle(headline, x=0.01, ha="left", fontsize="medium")
    return figure


def _draw_sensor(
    ax: Axes, x: np.ndarray, readings: np.ndarray, lines: np.ndarray, shifts: list[Shift]
) -> None:
    # Dots keep a sensor visible that is read less often than the others.
    sparse = len(x) <= 300 or np.isnan(readings).mean() > 0.3
    ax.plot(x, readings, color=_READING, lw=0.7, marker="." if sparse else "", ms=3)
    valid = np.flatnonzero(np.isfinite(lines))
    onsets = np.sort([shift.onset for shift in shifts]).astype(int)
    breaks = np.searchsorted(valid, onsets)
    ax.plot(
        np.insert(x[valid], breaks, x[onsets]), np.insert(lines[valid], breaks, np.nan), color=_LINE
    )
    upright = ax.get_xaxis_transform()
    ax.vlines(x[onsets], 0, 1, transform=upright, color=_ONSET, lw=0.8, ls="--")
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
                color=_ONSET,
            )
