import errno
import itertools
import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import tefd_bayes as tb
from tefd_bayes.cli.watching.watchers import locked

FAULTS = [("flow", 100, 160, -8), ("heat", 400, 450, 8)]


@pytest.fixture
def live(plant):
    table = plant(600, seed=1, faults=FAULTS)
    table.to_csv("live.csv")
    return table


@pytest.fixture
def watch(tefd, model):
    def run(*arguments, state="s", **how):
        return news(tefd("watch", *arguments, "-m", model, "--state", state, **how).stdout)

    return run


def news(text):
    lines = map(json.loads, text.splitlines())
    return [(line["id"], line["what"], line["position"]) for line in lines]


@pytest.fixture
def expected(watch, live):
    return watch("live.csv", "--once", state="reference")


def test_a_fault_is_one_event_that_opens_and_ends(watch, expected):
    first, second = "20260301T082000-1", "20260302T092000-2"
    assert [line[:2] for line in expected] == [
        (event, what) for event in (first, second) for what in ("opened", "ended")
    ]
    assert watch(stdin=Path("live.csv").read_bytes()) == expected
    assert watch("live.csv", "--once") == []


def test_a_lasting_fault_never_becomes_normal(watch, plant):
    plant(20_000, seed=1, faults=[("flow", 100, None, -4)]).to_csv("live.csv")
    assert [what for _, what, _ in watch("live.csv", "--once")] == ["opened"]
    assert watch("live.csv", "--once", "--exit-code", code=3) == []


def test_overlapping_exports_count_once(watch, live, expected):
    revised = live[120:430].copy()
    revised.iloc[:10] += 0.001
    exports = [live[:130], revised.assign(extra=1.0), live[::-1][:300]]
    found = []
    for table in exports:
        table.to_csv("export.csv")
        found += watch("export.csv", "--once")
    assert found == expected
    glued = (live[:130].to_csv() + live[125:].to_csv()).encode()
    assert watch(stdin=glued, state="piped") == expected


def test_the_hour_that_the_clock_repeats_is_watched_once(watch, live):
    times = pd.date_range("2026-10-24 17:20", periods=600, freq="5min", tz="Europe/Berlin")
    live.index = times.tz_localize(None).rename("time")  # rows 104 to 115 come twice
    found = []
    for stop in (110, 120, 120, 600):
        found += watch(stdin=live[:stop].to_csv().encode())
    assert [position for _, what, position in found if what == "opened"] == [100, 400]


def test_rows_without_times_resume_or_follow_on(watch, live):
    found = []
    for part in (live[:130], live[:300], live[300:]):
        found += watch(stdin=part.to_csv(index=False).encode())
    assert [event for event, what, _ in found if what == "opened"] == ["row100-1", "row400-2"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_half_written_line_waits(watch, live, expected, encoding):
    torn = "\ufeff" + live[:51].to_csv().rstrip().rpartition(",")[0] + ",99"
    Path("torn.csv").write_text(torn, encoding)
    assert watch("torn.csv", "--once") == watch(stdin=torn.encode(encoding)) == []
    assert watch("live.csv", "--once") == expected


def test_a_file_may_grow_be_rotated_and_be_rewritten(watch, live, expected, monkeypatch):
    path, first = Path("feed.csv"), live[:200].to_csv().encode()

    def historian():
        for start in range(0, len(first), 1777):  # cut anywhere
            with path.open("ab") as file:
                file.write(first[start : start + 1777])
            yield
        path.rename("feed.old")
        yield
        live[200:420].to_csv(path)
        yield
        live[300:].to_csv(path)
        yield
        raise KeyboardInterrupt

    path.touch()
    steps = historian()
    monkeypatch.setattr("tefd_bayes.cli.watching.watchers.sleep", lambda seconds: next(steps))
    assert watch(path) == expected


def test_a_full_disk_at_any_write_loses_nothing(tefd, model, live, expected, monkeypatch):
    live[:130].to_csv("early.csv")
    for failing in range(6):
        files = ["--state", f"s{failing}", "--log", f"log{failing}"]
        command, calls = (
            ["watch", "early.csv", "live.csv", "--once", "-m", model],
            itertools.count(),
        )

        def fsync(descriptor, failing=failing, calls=calls):
            if next(calls) == failing:
                raise OSError(errno.ENOSPC, "No space left on device")

        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", fsync)
            failed = tefd(*command, *files, code=2)
        assert "No space left" in failed.stderr
        printed = failed.stdout + tefd(*command, *files).stdout
        for text in (printed, Path(f"log{failing}").read_text()):
            assert news("\n".join(dict.fromkeys(text.splitlines()))) == expected
    assert not list(Path().glob(".*.part"))


def test_a_killed_watcher_is_taken_up_again(watch, model, live, expected):
    command = [sys.executable, "-m", "tefd_bayes", "watch", "-m", model, "--state", "s"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(live[:130].to_csv().encode())
        process.stdin.flush()
        before = news(process.stdout.readline().decode())
        process.kill()
    Path(".s.0123abcd.part").write_text("half a state")
    live[130:].to_csv("rest.csv")  # a live feed does not send old rows again
    assert list(dict.fromkeys(before + watch("rest.csv", "--once"))) == expected
    assert not list(Path().glob(".*.part"))


def test_a_state_is_for_one_watcher(tefd, model, live):
    command = ["watch", "live.csv", "--once", "--state"]
    with locked("s"):
        assert "Another tefd watch" in tefd(*command, "s", "-m", model, code=2).stderr
    tb.load(model).save("other.tefd")
    assert "not a watch state" in tefd(*command, "other.tefd", "-m", model, code=2).stderr
    assert "overwrite the input" in tefd(*command, "live.csv", "-m", model, code=2).stderr


def test_an_empty_export_hides_no_later_one(tefd, model, watch, live, expected):
    live[:0].to_csv("header.csv")
    Path("empty.csv").touch()
    assert watch("header.csv", "empty.csv", "live.csv", "--once") == expected
    assert (
        "no rows"
        in tefd("watch", "header.csv", "--once", "-m", model, "--state", "s", code=2).stderr
    )


def test_a_damaged_state_is_kept_and_the_way_out_is_named(tefd, model, live):
    Path("s").write_text("torn")
    said = tefd("watch", "live.csv", "--once", "-m", model, "--state", "s", code=2).stderr
    assert "damaged" in said
    assert "name a new --state" in said
    assert Path("s").read_text() == "torn"
