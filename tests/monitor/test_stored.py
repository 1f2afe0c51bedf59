"""What earlier releases stored still opens. The files were written by the format's first commit."""

from pathlib import Path

import numpy as np
import pytest

import tefd_bayes as tb
from tefd_bayes._shared.archive import read_archive

STORED = Path(__file__).parents[1] / "stored"


@pytest.mark.parametrize("kind", ["tree", "fuzzy"])
def test_a_format_1_monitor_keeps_its_faults_and_can_do_all_that_is_new(plant, kind):
    tb.load(STORED / f"monitor-{kind}-1.tefd").save("again.tefd")
    monitor = tb.load("again.tefd")
    assert monitor.faults_ == ["fouling", "leak"] and len(monitor.rules()) >= 2
    assert np.mean(monitor.predict(plant(3000, 9)) != "normal") < 0.01
    monitor.learn(plant(400, 30, "chatter"), "chatter")
    for fault in ("leak", "fouling", "chatter"):
        assert np.mean(monitor.predict(plant(400, 20, fault))[150:] == fault) > 0.9
    run = plant(400, 21)
    shifted = run.assign(valve=run["valve"] + 3)
    assert np.mean(shifted - monitor.expected(shifted), axis=0)["valve"] == pytest.approx(
        3, rel=0.1
    )
    assert np.mean(monitor.accept(shifted).predict(shifted) != "normal") < 0.03


def test_a_format_1_rule_is_the_same_test_in_new_words():
    assert tb.load(STORED / "monitor-tree-1.tefd").rules() == [
        "IF level is at most 1.1 times as erratic as the whole plant THEN fouling",
        "IF level is more than 1.1 times as erratic as the whole plant THEN leak",
    ]


def test_a_format_1_stream_keeps_its_open_events(plant):
    monitor = tb.load(STORED / "monitor-tree-1.tefd")
    stream = read_archive(
        STORED / "watch-1.state", {"watch state": lambda s: monitor.stream(s["stream"])}
    )
    frozen, leak = sorted(stream.open_events(), key=lambda event: event.number)
    assert (frozen.number, frozen.kind, frozen.sensors, frozen.onset) == (
        1,
        "instrument",
        ["ambient"],
        120,
    )
    assert (leak.number, leak.fault, leak.sensors[0], leak.onset) == (2, "leak", "level", 200)
    run = plant(700, 7, "leak", 200, 400)
    run.iloc[120:500, 5] = 50.25
    notices = [one for one in stream.push(run[300:]).notices if one.what != "renamed"]
    assert [(one.what, one.event.number) for one in notices] == [("ended", 2), ("ended", 1)]
    assert 399 <= notices[0].event.end < 430 and notices[1].event.end == 499
