"""The HTML report: one file, with no script and nothing to fetch."""

import base64
import hashlib
import re
import warnings
from io import StringIO
from typing import TYPE_CHECKING

import jinja2
import matplotlib.style
import pandas as pd
from matplotlib.figure import Figure

from tefd_bayes import __version__
from tefd_bayes._shared.words import and_list
from tefd_bayes.io import DataQuality, QualityCheck
from tefd_bayes.report import plots
from tefd_bayes.report.context import with_offsets
from tefd_bayes.report.model_card import model_facts, words_used
from tefd_bayes.report.words import times_limit

if TYPE_CHECKING:
    from tefd_bayes.report.report import Report

LISTED_EVENTS = 300
LISTED_TAGS = 40

_DRAWING = {"svg.fonttype": "none", "svg.hashsalt": "tefd", "path.simplify_threshold": 0.3}
_FONTS = "font-family: system-ui, 'Segoe UI', Helvetica, Arial, sans-serif"


def render(report: "Report", details: int) -> str:
    """Return the page, with plots for the `details` most important events."""
    clear = [finding for finding in report.ranked if not finding.is_slight]
    detailed = (clear or report.ranked[:3])[:details]
    columns = report.monitor.columns_
    excerpts = [plots.Excerpt(finding, columns) for finding in detailed]
    quality, digest = _read_again(report, excerpts)
    with matplotlib.style.context(["default", _DRAWING]):
        timeline = _image(plots.plot_timeline(report.runs, report.findings, detailed))
        cards = [
            (one.finding, _image(plots.plot_onset(one.finding)), _image(plots.plot_trends(one)))
            for one in excerpts
        ]
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("tefd_bayes.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(times_limit=times_limit, and_list=and_list)
    troubled = [tag for tag in quality.tags if tag.problems]
    troubled.sort(key=lambda tag: -(tag.missing + sum(flat.rows for flat in tag.frozen)))
    return environment.get_template("report.html").render(
        report=report,
        several=len(report.runs) > 1,
        timeline=timeline,
        listed=report.most_important(LISTED_EVENTS),
        detailed=detailed,
        cards=cards,
        glossary=words_used(report.monitor, [finding.event.rule for finding in detailed]),
        quality=quality,
        troubled=troubled,
        listed_tags=LISTED_TAGS,
        settings=_settings(report, digest),
        version=__version__,
    )


def _read_again(report: "Report", excerpts: list[plots.Excerpt]) -> tuple[DataQuality, str]:
    """Fill the excerpts; return the data's quality and a hash of its times and values."""
    check, digest = QualityCheck(), hashlib.sha256()
    for run in report.runs:
        for offset, chunk in with_offsets(run.chunks):
            numeric = chunk.select_dtypes(["number", "bool"])
            check.update(numeric)
            if report.title not in report.files:
                digest.update(pd.util.hash_pandas_object(numeric).to_numpy().tobytes())
            for excerpt in excerpts:
                if excerpt.finding.run is run:
                    excerpt.take(chunk, offset)
    return check.result(), digest.hexdigest()


def _settings(report: "Report", digest: str) -> dict[str, str]:
    context = report.context
    given = {
        "Normal period": "; ".join(context.normal),
        "Periods left out": "; ".join(context.exclude),
        "Tags left out": ", ".join(context.ignore),
        "Reading options": ", ".join(f"{name} {value}" for name, value in context.reading.items()),
    }
    hashes = {f"SHA-256 of {name}": value for name, value in report.files.items()}
    if report.title not in report.files:
        hashes = {"Hash of the values as read": digest, **hashes}
    return (
        {name: text for name, text in given.items() if text} | model_facts(report.monitor) | hashes
    )


def _image(figure: Figure) -> str:
    """Return a figure as the address of an image, in which nothing can run."""
    drawing = StringIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser's fonts draw the text
        figure.savefig(drawing, format="svg", metadata={"Date": None, "Creator": None})
    svg = re.sub(r"font-family: [^;\"]*", _FONTS, drawing.getvalue())
    # A tenth of a point is finer than print, and halves the size of a trend.
    svg = re.sub(r"(?m)^L (-?\d+\.\d)\d* (-?\d+\.\d)\d* $", r"L\1 \2", svg)
    return "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()
