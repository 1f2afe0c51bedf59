"""The report's figures in Matplotlib, for scripts and papers.

The horizontal axis counts rows and is labelled in plant time, so that a gap in the record takes no
room and an hour that the clock repeats is drawn twice.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import dates, font_manager, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tefd_bayes._shared.rows import stretches
from tefd_bayes.report.findings import DiagnosedRun, Finding
from tefd_bayes.report.trends import POINTS, Trends, even_edges, onset_posterior
from tefd_bayes.report.words import printable

INK, MUTED, RULE = "#1c2733", "#5d6b7a", "#c9d1d9"
TREND, PROCESS, INSTRUMENT, HEALTHY = "#24578a", "#c8452d", "#b07d0a", "#2f855a"

_WIDTH = 9.0  # inches
_DENSE_ROWS = 20 * POINTS
# Matplotlib's own font has no Chinese, Japanese, Korean, Thai or Indian letters.
_WIDE_FONTS = ["Noto Sans CJK JP", "Microsoft YaHei", "Yu Gothic", "Malgun Gothic", "Nirmala UI"]
_WIDE_FONTS += ["Leelawadee UI", "Arial Unicode MS", "Noto Sans Thai", "Noto Sans Devanagari"]


def plot_timeline(
    runs: Sequence[DiagnosedRun], findings: Sequence[Finding], numbered: Sequence[Finding]
) -> Figure:
    """Draw the alarm score of the runs, end to end, and shade the events."""
    figure = Figure((_WIDTH, 2.1))
    axes = _plain(figure.add_axes((0.06, 0.19, 0.9, 0.69)))
    *starts, n_rows = np.cumsum([0, *map(len, runs)])
    start_of = dict(zip(runs, starts, strict=True))
    scores = np.concatenate([np.where(r.excluded, np.nan, r.diagnosis.scores) for r in runs])
    edges = even_edges(0, n_rows)
    peaks = np.fmax.reduceat(scores, edges[:-1]).clip(0.2, 1e4)
    middles, is_dense = (edges[:-1] + edges[1:] - 1) / 2, n_rows > _DENSE_ROWS
    axes.plot(middles, peaks, color=INK, linewidth=0.7)
    if is_dense:  # the peaks alone would look like one long alarm
        lows = np.fmin.reduceat(scores, edges[:-1]).clip(0.2, 1e4)
        axes.fill_between(middles, lows, peaks, color=INK, alpha=0.12, linewidth=0)
    axes.axhline(1, color=PROCESS, linewidth=0.8, linestyle=(0, (4, 3)))
    top = np.fmax.reduce(peaks, initial=2) * 1.3
    axes.set(yscale="log", xlim=(-0.5, n_rows - 0.5), ylim=(0.19, top))
    axes.yaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if top < 20 else (1,)))
    axes.yaxis.set_major_formatter("{x:g}×")
    axes.minorticks_off()
    across = axes.get_xaxis_transform()

    def shade(marks: np.ndarray, colour: str, alpha: float, height: float = 1) -> None:
        spans = edges[stretches(np.logical_or.reduceat(marks, edges[:-1]))]
        bars = [(start - 0.5, stop - start) for start, stop in spans]
        axes.broken_barh(bars, (0, height), transform=across, color=colour, alpha=alpha, lw=0)

    shade(np.concatenate([run.known_good for run in runs]), HEALTHY, 0.11)
    shade(np.concatenate([run.excluded for run in runs]), MUTED, 0.2)
    marks = {"process": np.zeros(n_rows, bool), "instrument": np.zeros(n_rows, bool)}
    for finding in (found for found in findings if not (is_dense and found.is_slight)):
        event, start = finding.event, start_of[finding.run]
        marks[event.kind][start + min(event.onset, event.alarm) : start + event.end + 1] = True
    shade(marks["process"], PROCESS, 0.2)
    shade(marks["instrument"], INSTRUMENT, 0.85, height=0.05)

    taken: list[float] = []
    for finding in (found for found in numbered if found.event.kind == "process"):
        middle = start_of[finding.run] + (finding.event.onset + finding.event.end) / 2
        room = n_rows * 0.009 * (len(str(finding.number)) + 0.5)
        if all(abs(middle - other) > room for other in taken):
            taken.append(middle)
            number = axes.text(middle, 1.03, str(finding.number), transform=across)
            number.set(color=PROCESS, size=9, weight="bold", ha="center")
    if len(runs) == 1:
        _label_rows(axes, runs[0], 0, n_rows, most=11)
    else:
        _label_runs(axes, runs, starts)
    return figure


def plot_onset(finding: Finding) -> Figure:
    """Draw how probable each row is as the first of the new regime."""
    event = finding.event
    figure = Figure((_WIDTH * 0.36, 1.65))
    axes = _plain(figure.add_axes((0.15, 0.24, 0.73, 0.6)))
    pmf = onset_posterior(finding)
    start, stop = pmf.index[0], pmf.index[-1] + 1
    edges = np.arange(start, stop + 1) - 0.5
    inside = (pmf.index >= event.onset_low) & (pmf.index <= event.onset_high)
    axes.stairs(pmf.to_numpy(), edges, fill=True, color=RULE)
    axes.stairs(pmf.to_numpy() * inside, edges, fill=True, color=_colour(finding))
    axes.set(xlim=edges[[0, -1]], ylim=(0, None))
    axes.yaxis.set_major_locator(ticker.MaxNLocator(3, steps=[1, 2, 5]))
    axes.yaxis.set_major_formatter(ticker.FuncFormatter(lambda share, _: f"{100 * share:g}%"))
    _title(axes, "Probability that it began here")
    _label_rows(axes, finding.run, start, stop, most=3)
    return figure


def plot_trends(finding: Finding, excerpt: Trends, states: dict[str, list[str]]) -> Figure:
    """Draw each top sensor in its own units, against its expected value and normal band."""
    event, rows, (start, stop) = finding.event, excerpt.rows, excerpt.edges[[0, -1]]
    n_columns = 1 if len(excerpt.tags) < 2 else 2
    n_lines = max(-(-len(excerpt.tags) // n_columns), 1)
    figure = Figure((_WIDTH, 1.6 * n_lines))
    margins = {"left": 0.07, "right": 0.96, "top": 1 - 0.16 / n_lines, "bottom": 0.24 / n_lines}
    grid = figure.add_gridspec(n_lines, n_columns, wspace=0.19, hspace=0.72, **margins)
    onset, end = event.onset - 0.5, event.end + 0.5
    for place, tag in enumerate(excerpt.tags):
        axes = _plain(figure.add_subplot(grid[place]))
        values, expected = excerpt.actual[:, place], excerpt.expected[:, place]
        band, extremes = excerpt.bands[place], (excerpt.low[:, place], excerpt.high[:, place])
        axes.plot(rows, values, color=TREND, linewidth=0.9, label="actual", zorder=3)
        axes.plot(rows, expected, color=HEALTHY, linewidth=0.8, label="expected")
        bounds = expected - band, expected + band
        axes.fill_between(rows, *bounds, color=HEALTHY, alpha=0.18, lw=0, label="normal band")
        axes.fill_between(rows, *extremes, color=TREND, alpha=0.2, linewidth=0)
        alone = np.isnan(np.r_[np.nan, values[:-1]]) & np.isnan(np.r_[values[1:], np.nan])
        axes.plot(rows[alone], values[alone], ".", color=TREND, ms=2.5)
        if not place:
            corner = (0.96, 1 - 0.16 / n_lines)
            style: dict[str, Any] = {"fontsize": 8, "frameon": False, "borderpad": 0}
            figure.legend(loc="lower right", bbox_to_anchor=corner, ncols=3, **style)
        axes.axvspan(onset, end, color=_colour(finding), alpha=0.09, linewidth=0)
        axes.axvline(onset, color=_colour(finding), linewidth=1)
        axes.set_xlim(start - 0.5, stop - 0.5)
        axes.yaxis.set_major_locator(ticker.MaxNLocator(4, steps=[1, 2, 5]))
        axes.yaxis.set_major_formatter("{x:z.7g}")
        if tag in states:
            names = ["(new)", *(printable(state, 8) for state in states[tag])]
            axes.set_yticks(range(-1, len(names) - 1), names, parse_math=False, family=_fonts())
        unit = finding.run.units.get(tag)
        _title(axes, printable(tag, 48) + (f"  [{printable(unit, 12)}]" if unit else ""))
        _label_rows(axes, finding.run, start, stop, most=11 // n_columns)
    return figure


def _colour(finding: Finding) -> str:
    return INSTRUMENT if finding.event.kind == "instrument" else PROCESS


def _plain(axes: Axes) -> Axes:
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(RULE)
    axes.tick_params(color=RULE, labelcolor=MUTED, labelsize=8, length=3)
    return axes


def _title(axes: Axes, text: str) -> None:
    axes.set_title(text, loc="left", size=9, color=INK, y=1, parse_math=False, family=_fonts())


def _fonts() -> list[str]:
    installed = set(font_manager.get_font_names())
    return [
        *font_manager.FontProperties().get_family(),
        *filter(installed.__contains__, _WIDE_FONTS),
    ]


def _label_rows(axes: Axes, run: DiagnosedRun, start: int, stop: int, most: int) -> None:
    """Put ticks on the rows where the plant's clock shows a round time."""
    if run.clock.times is None:
        axes.xaxis.set_major_locator(ticker.MaxNLocator(most, integer=True))
        axes.xaxis.set_major_formatter("row {x:.0f}" if stop < 10_000 else "{x:,.0f}")
        return
    rows = np.unique(np.linspace(start, stop - 1, 5000).astype(int))
    rows = rows[run.clock.times[rows].notna()]
    times = run.clock.times[rows].tz_localize(None)
    reached = np.maximum.accumulate(dates.date2num(times))
    picks = np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(int)
    places, ticks = rows[picks].astype(float), reached[picks]
    if reached[-1] > reached[0]:
        round_times = _round_times(reached[0], reached[-1], most)
        round_places = np.interp(round_times, reached, rows)
        apart = np.diff(round_places, append=np.inf) > 0.6 * (stop - start) / most
        if apart.sum() >= 2:
            places, ticks = round_places[apart], round_times[apart]
    axes.set_xticks(places, _tick_labels(pd.DatetimeIndex(dates.num2date(ticks)).round("ms")))


def _round_times(first: float, last: float, most: int) -> np.ndarray:
    """Return at most `most` round times between two, all in Matplotlib's days."""
    minutes = [1 / 600, 1 / 120, *np.array([1, 2, 5, 10, 15, 30]) / 60, 1, 2, 5, 10, 15, 30]
    for step in np.array([*minutes, 60, 120, 180, 360, 720, 1440, 2880, 10080, 20160]) / 1440:
        if last - first < step * most:
            return np.arange(np.ceil(first / step - 1e-6), last / step + 1e-6) * step
    months = pd.date_range(*dates.num2date([first, last]), freq="MS", normalize=True)
    every = next(n for n in (1, 2, 3, 6, 12, 24, 60, 120, 1200, 12000) if len(months) <= n * most)
    months = dates.date2num(months[(12 * months.year + months.month - 1) % every == 0])
    return months[months >= first]


def _tick_labels(times: pd.DatetimeIndex) -> list[str]:
    """Write the time of day, and beneath it the date wherever that changes."""
    upper, lower = "%H:%M", "%d %b %Y"
    if (times == times.normalize()).all():
        upper, lower = "%d %b", "%Y"
    elif times.second.any() or times.microsecond.any():
        upper += ":%S.%f" if times.microsecond.any() else ":%S"
    above, below = times.strftime(upper).str[:12], times.strftime(lower)
    return [
        text if place and below[place] == below[place - 1] else f"{text}\n{below[place]}"
        for place, text in enumerate(above)
    ]


def _label_runs(axes: Axes, runs: Sequence[DiagnosedRun], starts: Sequence[int]) -> None:
    every = -(-len(runs) // 10)
    longest = 130 // len(runs[::every])
    names = [printable(run.name, 2 * longest).replace(", ", "\n", 1) for run in runs[::every]]
    names = ["\n".join(printable(line, longest) for line in name.split("\n")) for name in names]
    middles = [start + len(run) / 2 for start, run in zip(starts, runs, strict=True)]
    axes.set_xticks(middles[::every], names, parse_math=False, family=_fonts())
    if len(runs) <= 60:
        axes.vlines(starts[1:], 0, 1, transform=axes.get_xaxis_transform(), color=RULE, lw=0.8)
