"""A fitted monitor in words."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

import pandas as pd

from tefd_bayes.io.info import counted
from tefd_bayes.monitor import FaultMonitor
from tefd_bayes.report import terminal
from tefd_bayes.report.words import and_list, duration

_CLASSIFIERS = {"tree": "an evolved decision tree", "fuzzy": "an evolving fuzzy system"}


def model_facts(monitor: FaultMonitor) -> dict[str, str]:
    """Return its settings and what it has learned, by heading."""
    summary = monitor.summary()
    seconds = summary["seconds_between_rows"]
    pace = f", {duration(pd.Timedelta(seconds=seconds))} apart" if seconds else ""
    by_reason: dict[str, list[str]] = {}
    for name, reason in monitor.ignored_.items():
        by_reason.setdefault(reason, []).append(name)
    drifting = summary["drifting_sensors"]
    facts = {
        "Learned from": counted(summary["normal_rows"], "normal row") + pace,
        "Watches": f"{counted(len(monitor.sensors_), 'tag')}: {and_list(monitor.sensors_)}",
        "Not watched": "; ".join(f"{and_list(tags, 20)}: {why}" for why, tags in by_reason.items()),
        "Drifting": f"{and_list(drifting, 8)}: unsettled in the normal data, so given more room"
        * bool(drifting),
        "False alarms": f"at most about {100 * monitor.false_alarm_rate:.3g}% of healthy rows",
        "Memory": f"predicts from {counted(summary['lags'], 'earlier row')}; averages over up to "
        f"{summary['longest_window']} rows",
        "Known faults": "; ".join(monitor.faults_) or "none, so every event is “unknown”",
    }
    if monitor.faults_:
        classifier = _CLASSIFIERS.get(summary["classifier"], summary["classifier"])
        rules = counted(summary["rules"], "rule")
        facts["Named by"] = f"{classifier} with {rules} (seed {summary['random_state']})"
    return {name: text for name, text in facts.items() if text}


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
