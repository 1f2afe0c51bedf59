"""Pictures of rules and of their history."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tefd_bayes._shared.errors import InputError
from tefd_bayes.efs.rules import WORDS, FuzzyRule, RuleSet, word_degrees

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_WORD_COLOURS = ("#2166ac", "#80b8d8", "#a0a0a0", "#f09a74", "#b2182b")
_MARKERS = {"born": "o", "split": "^", "merged": "s", "pruned": "x", "outdated": "v"}
_LITERAL: dict[str, Any] = {"parse_math": False}  # a "$" in a user's name is a dollar sign
MAX_RULES_PLOTTED = 100


def plot_rule(rule: FuzzyRule) -> "Figure":
    """Draw each term's membership function over those of the words, in the feature's units.

    Examples
    --------
    >>> from tefd_bayes.efs import EvolvingFuzzyClassifier
    >>> model = EvolvingFuzzyClassifier().fit([[0], [1], [8], [9]], ["normal"] * 2 + ["leak"] * 2)
    >>> plot_rule(model.rules()[0]).savefig("rule.png")
    """
    from textwrap import fill

    from skfuzzy import gaussmf

    figure = _figure(7.5, 0.7 + 1.6 * len(rule.terms))
    figure.suptitle(fill(str(rule), 90), fontsize=10, **_LITERAL)
    panels = figure.subplots(len(rule.terms), squeeze=False)[:, 0]
    for axes, term in zip(panels, rule.terms, strict=True):
        unit = term.reference_spread
        spread = max(term.spread, unit / 100)
        around_rule = term.centre + spread * np.linspace(-3.5, 3.5, 141)
        values = np.union1d(around_rule, term.reference + unit * np.linspace(-5, 5, 101))
        degrees = word_degrees((values - term.reference) / unit)
        for word, degree, colour in zip(WORDS, degrees, _WORD_COLOURS, strict=True):
            axes.plot(values, degree, color=colour, linewidth=1.2, label=word)
        membership = gaussmf(values, term.centre, spread)
        axes.fill_between(values, membership, color="0.3", alpha=0.3, label="this rule")
        axes.set_xlabel(str(term), **_LITERAL)
        axes.set(ylabel="membership", ylim=(0, 1.05), xlim=(values[0], values[-1]))
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure


def plot_rules(rules: RuleSet | list[FuzzyRule]) -> "Figure":
    """Draw up to 100 rules as the rows of a grid, with a column for each feature that they name.

    Examples
    --------
    >>> from tefd_bayes.efs import EvolvingFuzzyClassifier
    >>> model = EvolvingFuzzyClassifier().fit([[0], [1], [8], [9]], ["normal"] * 2 + ["leak"] * 2)
    >>> plot_rules(model.rules()).savefig("rules.png")
    """
    if not 1 <= len(rules) <= MAX_RULES_PLOTTED:
        raise InputError(f"Choose 1 to {MAX_RULES_PLOTTED} rules to plot, not {len(rules)}.")
    features = list(dict.fromkeys(term.feature for rule in rules for term in rule.terms))
    colours = dict(zip(WORDS, _WORD_COLOURS, strict=True)) | {"erratic": "#9467bd"}
    figure = _figure(5.0 + 0.35 * len(features), 2.2 + 0.3 * len(rules))
    axes = figure.subplots()
    for word, colour in colours.items():
        cells = [
            (features.index(term.feature), row)
            for row, rule in enumerate(rules)
            for term in rule.terms
            if term.word == word
        ]
        if cells:
            across, down = np.transpose(cells)
            axes.scatter(across, down, s=170, marker="s", color=colour, label=word)
    names = [f"{rule.conclusion} ({rule.support:,} rows, {rule.accuracy:.0%})" for rule in rules]
    axes.set_xticks(range(len(features)), features, rotation=45, ha="right", **_LITERAL)
    axes.set_yticks(range(len(rules)), names, **_LITERAL)
    axes.set(xlim=(-0.6, len(features) - 0.4), ylim=(len(rules) - 0.4, -0.6), axisbelow=True)
    axes.grid(color="0.92")
    figure.legend(loc="outside right upper", frameon=False, markerscale=0.7)
    return figure


def plot_history(history: pd.DataFrame) -> "Figure":
    """Draw each class's number of rules over the stream, from a classifier's ``history()``.

    Examples
    --------
    >>> from tefd_bayes.efs import EvolvingFuzzyClassifier
    >>> model = EvolvingFuzzyClassifier().fit([[0], [1], [8], [9]], ["normal"] * 2 + ["leak"] * 2)
    >>> plot_history(model.history()).savefig("history.png")
    """
    from matplotlib.ticker import MaxNLocator

    figure = _figure(8, 4)
    axes, keys = figure.subplots(), []
    for label, events in history.groupby("label"):
        rows = [*events["row"], history["row"].max()]
        (line,) = axes.step(rows, [*events["n_rules"], events["n_rules"].iloc[-1]], where="post")
        keys.append((line, str(label)))
        for event, alike in events.groupby("event"):
            marker = _MARKERS[str(event)]
            axes.plot(alike["row"], alike["n_rules"], marker, color=line.get_color(), markersize=5)
    for event, marker in _MARKERS.items():
        keys.append((axes.plot([], [], marker, color="0.3")[0], event))
    legend = figure.legend(*zip(*keys, strict=True), loc="outside right upper", frameon=False)
    for text in legend.get_texts():
        text.set(**_LITERAL)
    axes.set(xlabel="rows learned", ylabel="rules", ylim=(0, None))
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    axes.spines[["top", "right"]].set_visible(False)
    return figure


def _figure(width: float, height: float) -> "Figure":
    from matplotlib.figure import Figure

    return Figure(figsize=(width, height), layout="constrained")
