"""A diagnosis to hand over."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from click import unstyle

from tefd_bayes import __version__
from tefd_bayes._shared.errors import InputError
from tefd_bayes._shared.files import PathLike, atomic_write
from tefd_bayes._shared.words import duration
from tefd_bayes.io.info import counted
from tefd_bayes.monitor import FaultMonitor
from tefd_bayes.report import terminal
from tefd_bayes.report.context import Context, with_offsets
from tefd_bayes.report.findings import DiagnosedRun, Finding, summarise
from tefd_bayes.report.model_card import false_alarms
from tefd_bayes.report.records import Record, as_csv, event_record, plain

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Report:
    """The events of one or more runs, as text, a page, plots or data. `build_report` makes one.

    Attributes
    ----------
    title : str
    monitor : FaultMonitor
    findings : list of Finding
        The events, in order of their alarms.
    ranked : list of Finding
        The same, the most important first.
    files : dict
        The SHA-256 of each file behind the report, by name. The page prints them.

    Examples
    --------
    >>> import numpy as np, pandas as pd, tefd_bayes as tb
    >>> flow = np.random.default_rng(0).normal(50, 1, 400) - 8 * (np.arange(400) >= 340)
    >>> report = tb.report.build_report(pd.DataFrame({"flow": flow}), normal="0..299")
    >>> report.summary[0]
    '1 event was found.'
    >>> report.save("events.csv")
    """

    def __init__(
        self, title: str, monitor: FaultMonitor, runs: Sequence[DiagnosedRun], context: Context
    ) -> None:
        self.title, self.monitor, self.runs, self.context = title, monitor, runs, context
        events = [(event, run) for run in runs for event in run.diagnosis.events]
        self.findings = [Finding(number, *found) for number, found in enumerate(events, 1)]
        self.ranked = sorted(
            self.findings, key=lambda found: (found.is_slight, -found.event.severity)
        )
        self.files: dict[str, str] = {}

    @property
    def summary(self) -> list[str]:
        """A headline, then a few plain paragraphs."""
        return summarise(self.runs, self.ranked, false_alarms(self.monitor.summary()["backtest"]))

    @property
    def extent(self) -> str:
        """How much data there is, and of when."""
        rows, clock = sum(map(len, self.runs)), self.runs[0].clock
        text = f"{counted(rows, 'row')}, {counted(len(self.monitor.sensors_), 'tag')} watched"
        if len(self.runs) > 1:
            return f"{len(self.runs):,} runs, {text}"
        if clock.times is None:
            return text
        zone = f" ({clock.times.tz})" if clock.times.tz else ""
        step = f", every {duration(clock.step)}" if rows > 1 else ""
        return f"{text}, {clock.between(0, rows - 1)}{zone}{step}"

    def finding(self, number: int) -> Finding:
        """Return an event by its number, from 1."""
        if not 1 <= number <= len(self.findings):
            found = counted(len(self.findings), "event")
            raise InputError(f"There is no event {number}: {self.title} has {found}.")
        return self.findings[number - 1]

    def most_important(self, count: int | None) -> list[Finding]:
        """Return that many events, or all for None, in order of their alarms."""
        return sorted(self.ranked[:count], key=lambda finding: finding.number)

    def to_text(self, listed: int | None = 20, styled: bool = False) -> str:
        """Return the summary, a line for each of the `listed` largest events, and one in full."""
        headline, *rest = self.summary
        several = len(self.runs) > 1
        parts = [f"{terminal.heading(self.title)}\n{terminal.paragraph(self.extent)}"]
        parts.append("\n".join([terminal.heading(headline), *map(terminal.paragraph, rest)]))
        if len(self.findings) > 1:
            shown = self.most_important(listed)
            parts.append(terminal.event_table(shown, several))
            if len(shown) < len(self.findings):
                parts[-1] += f"\n  and {len(self.findings) - len(shown):,} smaller"
        if self.findings:
            parts.append(terminal.event_card(self.ranked[0], several))
        text = "\n\n".join(parts)
        return text if styled else unstyle(text)

    def to_dict(self) -> dict[str, Any]:
        """Return the summary, the settings and every event, as JSON values."""
        periods = {name: getattr(self.context, name) for name in ("normal", "exclude", "ignore")}
        return {
            "version": __version__,
            "title": self.title,
            "sha256": self.files,
            "rows": sum(map(len, self.runs)),
            "summary": self.summary,
            "settings": plain({**periods, "reading": self.context.reading}),
            "monitor": plain(self.monitor.summary()),
            "events": self._records(),
        }

    def to_json(self) -> str:
        """Return `to_dict` as strict JSON."""
        return json.dumps(self.to_dict(), indent=2, allow_nan=False)

    def to_csv(self) -> str:
        """Return a line for each event."""
        return as_csv(self._records())

    def to_html(self, details: int = 10) -> str:
        """Return one self-contained page, with plots for the `details` most important events."""
        from tefd_bayes.report.page import render

        return render(self, details)

    def save(self, path: PathLike) -> None:
        """Write the page or the events, whole or not at all: to .html, .csv or .json."""
        formats: dict[str, Callable[[], str]] = {".csv": self.to_csv, ".json": self.to_json}
        formats |= {".html": self.to_html, ".htm": self.to_html}
        suffix = Path(path).suffix.lower()
        if suffix not in formats:
            raise InputError(
                f"Cannot tell what to write to {path}: end it in .html, .csv or .json."
            )
        # Excel reads CSV as UTF-8 only after a byte-order mark.
        content = formats[suffix]().encode("utf-8-sig" if suffix == ".csv" else "utf-8", "replace")
        with atomic_write(path) as file:
            file.write(content)

    def plot_timeline(self) -> "Figure":
        """Draw the alarm score over all the data, with the events shaded."""
        from tefd_bayes.report.plots import plot_timeline

        return plot_timeline(self.runs, self.findings, self.ranked[:10])

    def plot_onset(self, number: int) -> "Figure":
        """Draw the posterior of an event's onset."""
        from tefd_bayes.report.plots import plot_onset

        return plot_onset(self.finding(number))

    def plot_trends(self, number: int) -> "Figure":
        """Draw an event's top sensors around its onset."""
        from tefd_bayes.report.plots import Excerpt, plot_trends

        finding = self.finding(number)
        excerpt = Excerpt(finding, self.monitor.columns_)
        for offset, chunk in with_offsets(finding.run.chunks):
            excerpt.take(chunk, offset)
        return plot_trends(excerpt)

    def __str__(self) -> str:
        return self.to_text()

    def _records(self) -> list[Record]:
        several = len(self.runs) > 1
        return [
            {
                "event": finding.number,
                "run": finding.run.name if several else None,
                "peak": plain(finding.peak),
                **event_record(finding.event),
            }
            for finding in self.findings
        ]
