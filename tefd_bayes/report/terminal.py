"""Findings as text for a terminal. Click drops the styles where the output is no terminal."""

import shutil
import textwrap
from collections.abc import Collection, Mapping, Sequence

from click import style

from tefd_bayes.report.findings import Finding, SensorLine
from tefd_bayes.report.words import printable

_SENSORS_SHOWN = 6


def heading(text: str) -> str:
    """Return a line in bold."""
    return style(printable(text), bold=True)


def paragraph(text: str, label: str = "") -> str:
    """Wrap text to the terminal, hanging it beside a label if there is one."""
    width = max(min(shutil.get_terminal_size((100, 24)).columns, 100), len(label) + 30)
    return textwrap.fill(
        printable(text),
        width,
        initial_indent=printable(label),
        subsequent_indent=" " * len(label),
        break_long_words=False,
        break_on_hyphens=False,
    )


def labelled(facts: Mapping[str, str]) -> str:
    """Lay out texts beside their headings."""
    width = max(map(len, facts), default=0)
    return "\n".join(paragraph(text, f"  {name:<{width}}  ") for name, text in facts.items())


def table(header: Sequence[str], rows: Sequence[Sequence[str]], right: Collection[str] = ()) -> str:
    """Align rows under a header, without the columns that are empty."""
    columns = []
    for name, *cells in zip(header, *rows, strict=True):
        if any(cells):
            cells = [name, *map(printable, cells)]
            pad = str.rjust if name in right else str.ljust
            width = max(map(len, cells))
            columns.append([pad(cell, width) for cell in cells])
    first, *rest = ("  " + "  ".join(line).rstrip() for line in zip(*columns, strict=True))
    return "\n".join([style(first, dim=True), *rest])


def event_table(findings: Sequence[Finding], with_runs: bool) -> str:
    """Return a line for each event."""
    named = any(finding.name != "unknown fault" for finding in findings)
    rows = [
        [
            str(finding.number),
            finding.run.name * with_runs,
            finding.began,
            finding.lasted,
            f"{finding.event.severity:.1f}",
            finding.name * named,
            finding.sensors + " (slight)" * finding.is_slight,
        ]
        for finding in findings
    ]
    header = ["event", "run", "began", "lasted", "severity", "fault", "sensors"]
    return table(header, rows, right={"event", "lasted", "severity"})


def event_card(finding: Finding, with_runs: bool, descriptions: Mapping[str, str]) -> str:
    """Return all that is known of one event."""
    where = f" ({finding.run.name})" * with_runs
    parts = [f"{heading(f'Event {finding.number}: {finding.name}{where}')}\n"]
    parts[0] += labelled(finding.facts)
    if lines := finding.sensor_lines(_SENSORS_SHOWN):
        rows = [[*line, descriptions.get(line.sensor, "")] for line in lines]
        header = [*SensorLine._fields, "description"]
        parts.append(table(header, rows, right={"actual", "expected", "off"}))
        if (more := len(finding.event.changes) - len(lines)) > 0:
            parts[-1] += f"\n  and {more:,} more"
    return "\n\n".join(parts)
