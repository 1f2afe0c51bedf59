"""A diagnosis to hand over."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from click import unstyle

from tefd_bayes import __version__
from tefd_bayes._shared.errors import InputError
from tefd_bayes._shared.files import PathLike, atomic_write
from tefd_bayes.report import rows, terminal, trends
from tefd_bayes.report.contents import Contents
from tefd_bayes.report.records import Record, as_csv, event_record, plain
from tefd_bayes.report.words import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Report(Contents):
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
    descriptions : dict
        What each tag measures.
    remarks : list of str
    paths : tuple of str
        What the commands that it suggests call the export and the model.

    Examples
    --------
    >>> import numpy as np, pandas as pd, tefd_bayes as tb
    >>> flow = np.random.default_rng(0).normal(50, 1, 400) - 8 * (np.arange(400) >= 340)
    >>> report = tb.report.build_report(pd.DataFrame({"flow": flow}), normal="0..299")
    >>> report.summary[0]
    '1 event was found.'
    >>> report.save("events.csv")
    """

    def to_text(self, listed: int | None = 20, styled: bool = False) -> str:
        """Return the summary, a line for each of the `listed` largest events, and one in full."""
        headline, *rest = self.summary
        several = len(self.runs) > 1
        parts = [f"{terminal.heading(self.title)}\n{terminal.paragraph(self.extent)}"]
        lines, commands = [terminal.heading(headline)], dict(self.advice)
        for paragraph in rest:
            lines.append(terminal.paragraph(paragraph))
            if commands.get(paragraph):  # on one line, so that it can be pasted
                lines.append(f"  {printable(commands[paragraph])}")
        lines += [terminal.paragraph(remark, "Remark: ") for remark in self.remarks]
        parts.append("\n".join(lines))
        if len(self.findings) > 1:
            shown = self.most_important(listed)
            parts.append(terminal.event_table(shown, several))
            if len(shown) < len(self.findings):
                parts[-1] += f"\n  and {len(self.findings) - len(shown):,} smaller"
        if self.findings:
            parts.append(terminal.event_card(self.ranked[0], several, self.descriptions))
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
            "normal_periods": self.normal_periods,
            "commands": [command for _, command in self.advice if command],
            "descriptions": self.descriptions,
            "remarks": self.remarks,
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

    def to_rows(self) -> pd.DataFrame:
        """Return every row's score, name, event and expected values."""
        pieces = rows.judged_rows(self.runs, self.ranked, self.monitor)
        return pd.concat(pieces, ignore_index=True)

    def save_rows(self, path: PathLike) -> None:
        """Write `to_rows` to .csv or .parquet, a piece at a time, and whole or not at all."""
        writers = {".csv": rows.write_csv, ".parquet": rows.write_parquet}
        if (write := writers.get(Path(path).suffix.lower())) is None:
            raise InputError(f"Cannot tell what to write to {path}: end it in .csv or .parquet.")
        with atomic_write(path) as file:
            write(rows.judged_rows(self.runs, self.ranked, self.monitor), file)

    def plot_timeline(self) -> "Figure":
        """Draw the alarm score over all the data, with the events shaded."""
        from tefd_bayes.report.plots import plot_timeline

        return plot_timeline(self.runs, self.findings, self.ranked[:10])

    def plot_onset(self, number: int) -> "Figure":
        """Draw the posterior of an event's onset."""
        from tefd_bayes.report.plots import plot_onset

        return plot_onset(self.finding(number))

    def plot_trends(self, number: int) -> "Figure":
        """Draw an event's top sensors around its onset: actual, expected and the normal band."""
        from tefd_bayes.report.plots import plot_trends

        finding = self.finding(number)
        excerpt = trends.excerpt(finding, self.monitor.summary()["band"])
        for piece in trends.replay(finding.run, self.monitor):
            if piece.offset >= excerpt.edges[-1]:
                break
            excerpt.take(piece, self.monitor)
        return plot_trends(finding, excerpt, self.monitor.columns_.states)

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
