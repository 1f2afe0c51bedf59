"""The numbers behind the page's charts, in a size that does not grow with the rows."""

import base64
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from tefd_bayes._shared.rows import stretches
from tefd_bayes.report.contents import Contents
from tefd_bayes.report.findings import DiagnosedRun, Finding
from tefd_bayes.report.records import plain
from tefd_bayes.report.trends import (
    Trends,
    even_edges,
    excerpt,
    onset_posterior,
    replay,
    rows_around,
)

_CELLS = 330_000  # bins × tags, at 23 bytes each
_EPOCH, _MILLISECOND = pd.Timestamp("1970"), pd.Timedelta("1ms")
_FEWEST_BINS, _MOST_BINS = 300, 9000
_STEPS_PER_BAND, _NO_DEPARTURE = 10, -128  # a departure is sent as one signed byte


def chart_data(report: Contents, detailed: Sequence[Finding]) -> dict[str, Any]:
    """Return what report.js draws, as JSON values. The runs lie end to end."""
    monitor, runs, summary = report.monitor, report.runs, report.monitor.summary()
    tags = monitor.columns_.watched
    starts = np.cumsum([0, *map(len, runs)]).tolist()
    start_of = dict(zip(runs, starts, strict=False))
    close_ups = [np.add(rows_around(found), start_of[found.run]) for found in detailed]
    whole = Trends(_edges(starts[-1], len(tags), close_ups), tags, summary["band"])
    excerpts = [(finding, excerpt(finding, summary["band"])) for finding in detailed]
    for run in runs:
        for piece in replay(run, monitor):
            whole.take(piece, monitor, start_of[run])
            for finding, trends in excerpts:
                if finding.run is run:
                    trends.take(piece, monitor)

    def spans(marks: list[np.ndarray]) -> list[list[int]]:
        return stretches(np.concatenate(marks)).tolist()

    units = summary["units"] | runs[0].units
    scores = np.concatenate([np.where(r.excluded, np.nan, r.diagnosis.scores) for r in runs])
    steps = (whole.departure.T * _STEPS_PER_BAND).clip(-127, 127).round()
    return {
        "tags": [[tag, units.get(tag, ""), report.descriptions.get(tag, "")] for tag in tags],
        "states": [summary["states"].get(tag) for tag in tags],
        "runs": [[run.name, start_of[run]] for run in runs],
        "axis": _axis(runs, whole.edges),
        "scores": _packed(np.fmax.reduceat(scores, whole.edges[:-1]).clip(0.2, 1e4)),
        "trends": _trends(whole, tags),
        "departures": _packed(np.nan_to_num(steps, nan=_NO_DEPARTURE), "i1"),
        "normal": spans([run.known_good for run in runs]),
        "excluded": spans([run.excluded for run in runs]),
        "events": [_event(finding, start_of[finding.run], tags) for finding in report.ranked],
        "cards": [
            {
                "event": _event(finding, 0, tags),
                "axis": _axis([finding.run], trends.edges),
                "trends": _trends(trends, tags),
                "onset": _onset(finding),
            }
            for finding, trends in excerpts
        ],
    }


def _edges(n_rows: int, n_tags: int, close_ups: Sequence[np.ndarray]) -> np.ndarray:
    """Spread the bins over all rows, but for a third that go to the rows around the events."""
    n_bins = int(np.clip(_CELLS // n_tags, _FEWEST_BINS, _MOST_BINS))
    if n_rows <= n_bins or not close_ups:
        return even_edges(0, n_rows, n_bins)
    fine = [even_edges(start, stop, n_bins // 3 // len(close_ups)) for start, stop in close_ups]
    return np.unique(np.concatenate([even_edges(0, n_rows, n_bins - sum(map(len, fine))), *fine]))


def _axis(runs: Sequence[DiagnosedRun], edges: np.ndarray) -> dict[str, Any]:
    """Return the bins' edges, and what the plant's clock showed at each, in milliseconds."""
    clocks = [run.clock.times for run in runs if run.clock.times is not None]
    if len(clocks) < len(runs):
        return {"edges": edges.tolist(), "times": None}
    times = np.concatenate([(one.tz_localize(None) - _EPOCH) / _MILLISECOND for one in clocks])
    times = np.r_[times, times[-1] + runs[-1].clock.step / _MILLISECOND]
    return {"edges": edges.tolist(), "times": _packed(times[edges], "<f8")}


def _trends(trends: Trends, tags: list[str]) -> list[dict[str, Any]]:
    """Return each tag's lines, from a level near them so that single precision is enough."""
    lines = {"actual": trends.actual, "expected": trends.expected}
    if np.diff(trends.edges).max() > 1:
        lines |= {"low": trends.low, "high": trends.high}
    found = []
    for place, tag in enumerate(trends.tags):
        values = lines["actual"][:, place]
        values = values[np.isfinite(values)]
        level = float(np.median(values)) if len(values) else 0.0
        packed = {name: _packed(line[:, place] - level) for name, line in lines.items()}
        band = plain(trends.bands[place])
        found.append({"tag": tags.index(tag), "level": level, "band": band, **packed})
    return found


def _event(finding: Finding, start_of_run: int, tags: list[str]) -> dict[str, Any]:
    event = finding.event
    return {
        "number": finding.number,
        "kind": event.kind,
        "slight": bool(finding.is_slight),
        "start": int(start_of_run + min(event.onset, event.alarm)),
        "stop": int(start_of_run + event.end + 1),
        "tags": [tags.index(change.name) for change in event.leading],
    }


def _onset(finding: Finding) -> dict[str, Any]:
    pmf, event = onset_posterior(finding), finding.event
    edges = even_edges(pmf.index[0], pmf.index[-1] + 1, 150)
    return {
        "axis": _axis([finding.run], edges),
        "shares": _packed(np.add.reduceat(pmf.to_numpy(), edges[:-1] - edges[0])),
        "credible": [int(event.onset_low), int(event.onset_high)],
    }


def _packed(values: np.ndarray, kind: str = "<f4") -> str:
    with np.errstate(over="ignore"):
        return base64.b64encode(values.astype(kind).tobytes()).decode()
