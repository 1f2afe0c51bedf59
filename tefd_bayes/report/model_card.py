"""A fitted monitor in words."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

from tefd_bayes._shared.words import and_list, duration, rounded
from tefd_bayes.io.info import counted
from tefd_bayes.monitor import FaultMonitor
from tefd_bayes.report import terminal

_PERIODS = 6
_CLASSIFIERS = {"tree": "an evolved decision tree", "fuzzy": "an evolving fuzzy system"}


def model_facts(monitor: FaultMonitor) -> dict[str, str]:
    """Return its settings and what it has learned, by heading."""
    summary = monitor.summary()
    units, seconds = summary["units"], summary["seconds_between_rows"]
    pace = f", {duration(pd.Timedelta(seconds=seconds))} apart" if seconds else ""
    by_reason: dict[str, list[str]] = {}
    for name, reason in monitor.ignored_.items():
        by_reason.setdefault(reason, []).append(name)
    drifting, smallest = summary["drifting_sensors"], summary["smallest_change"]
    kinds = {"counters": "by their rate", "angles": "as angles", "states": "as operating states"}
    facts = {
        "Learned from": counted(summary["normal_rows"], "normal row") + pace,
        "Left out": _periods(summary["left_out"]),
        "Accepted": _periods(summary["accepted"]),
        "Watches": f"{counted(len(monitor.sensors_), 'tag')}: {and_list(monitor.sensors_)}",
        "Inputs": and_list(summary["inputs"] or [], 8),
        "Running": summary["running"] or "",
        "Taken": "; ".join(
            f"{and_list([*summary[kind]], 8)} {how}" for kind, how in kinds.items() if summary[kind]
        ),
        "Not watched": "; ".join(f"{and_list(tags, 20)}: {why}" for why, tags in by_reason.items()),
        "Drifting": f"{and_list(drifting, 8)}: unsettled in the normal data, so given more room"
        * bool(drifting),
        "False alarms": false_alarms(summary["backtest"]),
        "Would notice": "a lasting change of "
        + and_list(
            [f"{_change(size, units.get(tag, ''))} in {tag}" for tag, size in smallest.items()], 12
        ),
        "Known faults": "; ".join(monitor.faults_) or "none, so every event is “unknown”",
    }
    if monitor.faults_:
        classifier = and_list([_CLASSIFIERS.get(kind, kind) for kind in summary["named_by"]])
        rules = counted(summary["rules"], "rule")
        facts["Named by"] = f"{classifier} with {rules} (seed {summary['random_state']})"
    return {name: text for name, text in facts.items() if text}


def false_alarms(backtest: dict[str, Any]) -> str:
    """Say what the back-test of the baseline measured."""
    if not backtest["rows"]:
        return "not measured for this model; a fit to 30 rows or more measures them"
    weekly = backtest["false_events_per_week"]
    return (
        f"fitted on the first two thirds of its normal rows, it flagged "
        f"{backtest['false_alarm_rate']:.1%} of the last {backtest['rows']:,}, in "
        + counted(backtest["false_events"], "event")
        + ("" if weekly is None else f" ({weekly:,.1f} a week)")
    )


def _periods(periods: list[dict[str, Any]]) -> str:
    told = [f"{one['period']} ({and_list(one['tags'], 2) or 'nothing unusual'})" for one in periods]
    return "; ".join(
        told[:_PERIODS] + [f"and {len(told) - _PERIODS:,} more"] * bool(told[_PERIODS:])
    )


def _change(size: float, unit: str) -> str:
    return f"{rounded(size)} {unit}".rstrip() if size else "any size"


def describe_model(monitor: FaultMonitor, title: str) -> str:
    """Return `model_facts` for a terminal."""
    return f"{terminal.heading(title)}\n{terminal.labelled(model_facts(monitor))}"


def describe_rules(rules: Sequence[str]) -> str:
    """Return the rules for a terminal."""
    if not rules:
        return "It has no rules yet: they come from labelled faults (tefd fit --labels)."
    lines = [
        terminal.paragraph(rule + f" ({count} rules read alike)" * (count > 1), "  - ")
        for rule, count in Counter(rules).items()
    ]
    return "\n".join([terminal.heading("Rules"), *lines])


def words_used(monitor: FaultMonitor, rules: Iterable[str]) -> dict[str, str]:
    """Return the glossary's entries for the words in some rules."""
    text = " ".join(rules)
    entries = monitor.glossary().items()
    return {word: meaning for word, meaning in entries if re.search(rf"\b{word}\b", text)}
