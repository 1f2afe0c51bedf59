"""The HTML report: one file, with nothing to fetch."""

import base64
import hashlib
from importlib.resources import files

import jinja2
import pandas as pd

from tefd_bayes import __version__
from tefd_bayes._shared.words import and_list
from tefd_bayes.io.info import counted
from tefd_bayes.report.charts import chart_data
from tefd_bayes.report.contents import Contents
from tefd_bayes.report.model_card import model_facts, words_used

LISTED_EVENTS = 300
LISTED_TAGS = 200


def render(report: Contents, details: int) -> str:
    """Return the page, with plots for the `details` most important events."""
    clear = [finding for finding in report.ranked if not finding.is_slight]
    detailed = (clear or report.ranked[:3])[:details]
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("tefd_bayes.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(and_list=and_list, counted=counted)
    qualities = [(run.name, run.history.quality) for run in report.runs]
    troubled = [(name, tag) for name, quality in qualities for tag in quality.tags if tag.problems]
    troubled.sort(key=lambda one: -(one[1].missing + sum(flat.rows for flat in one[1].frozen)))
    licence = _asset("uplot/LICENSE")
    script = f"/* uPlot\n{licence}*/\n{_asset('uplot/uPlot.iife.min.js')}\n{_asset('report.js')}"
    return environment.get_template("report.html").render(
        report=report,
        several=len(report.runs) > 1,
        listed=report.most_important(LISTED_EVENTS),
        detailed=detailed,
        glossary=words_used(report.monitor, [finding.event.rule for finding in detailed]),
        qualities=qualities,
        troubled=troubled,
        n_troubled=len({tag.name for _, tag in troubled}),
        listed_tags=LISTED_TAGS,
        settings=_settings(report),
        version=__version__,
        data=chart_data(report, detailed),
        style=_asset("uplot/uPlot.min.css") + _asset("report.css"),
        script=script,
        # The browser runs this script and no other, whatever a tag is called.
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _asset(name: str) -> str:
    return files("tefd_bayes.report").joinpath(f"templates/{name}").read_text("utf-8")


def _settings(report: Contents) -> dict[str, str]:
    context = report.context
    given = {
        "Normal period": "; ".join(context.normal),
        "Periods left out": "; ".join(context.exclude),
        "Tags left out": ", ".join(context.ignore),
        "Reading options": ", ".join(f"{name} {value}" for name, value in context.reading.items()),
    }
    hashes = {f"SHA-256 of {name}": value for name, value in report.files.items()}
    if report.title not in report.files:
        digest = hashlib.sha256()
        for chunk in (chunk for run in report.runs for chunk in run.history.as_read):
            digest.update(pd.util.hash_pandas_object(chunk).to_numpy().tobytes())
        hashes = {"Hash of the values as read": digest.hexdigest(), **hashes}
    return (
        {name: text for name, text in given.items() if text} | model_facts(report.monitor) | hashes
    )
