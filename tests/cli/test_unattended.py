"""What a plant's ordinary year does to `tefd watch`. Later faults are still reported."""

import gzip
import json
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
import zipfile
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tefd_bayes as tb
from tefd_bayes._shared.archive import write_archive
from tefd_bayes.cli.watching import announcing

STORED = Path(__file__).parents[1] / "stored"
FIRST, SECOND = "2026-03-01T08:20:00", "2026-03-02T09:20:00"
BOTH = [(FIRST, "opened"), (FIRST, "ended"), (SECOND, "opened"), (SECOND, "ended")]


@pytest.fixture
def live(plant):
    return plant(600, seed=1, faults=[("flow", 100, 160, -8), ("heat", 400, 450, 8)])


@pytest.fixture
def watch(tefd, model):
    def run(*arguments, model=model, **how):
        result = tefd("watch", *arguments, "-m", model, "--state", "s", **how)
        run.notes += result.stderr
        return list(map(json.loads, result.stdout.splitlines()))

    run.notes = ""
    return run


@pytest.fixture
def follow(watch, monkeypatch):
    """Follow files while a historian takes a step at each of the watcher's pauses."""

    def run(historian, *arguments, **how):
        def pause(seconds):
            if next(historian, "over") == "over":
                raise KeyboardInterrupt

        monkeypatch.setattr("tefd_bayes.cli.watching.watchers.sleep", pause)
        return watch(*arguments, **how)

    return run


@pytest.fixture
def clock(monkeypatch):
    """Return the computer's time, in a list so that it can be set."""
    now = [pd.Timestamp("2026-06-01").timestamp()]
    monkeypatch.setattr(time, "time", lambda: now[0])
    return now


@pytest.fixture
def receiver():
    """Return a webhook on loopback, which keeps what it is sent unless it is down."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.messages += [message] * (not server.is_down)
            self.send_response(503 if server.is_down else 200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.messages, server.is_down = [], False
        server.url = f"json://user:hunter2@127.0.0.1:{server.server_port}/hook"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def story(lines, kind="process"):
    lines = [line for line in lines if line.get("kind") == kind and line["what"] != "renamed"]
    return [(line["alarm_time"], line["what"]) for line in lines]


def append(text, path="feed.csv"):
    with Path(path).open("ab") as file:
        file.write(text.encode() if isinstance(text, str) else text)


def dated(rows, shift):
    return rows.set_axis(rows.index + pd.Timedelta(shift)).to_csv(header=False)


MISHAPS = {
    "2062": (lambda rows: dated(rows[:1], "13149D"), "from line 252 (2062"),
    "an hour of 2062": (lambda rows: dated(rows[:20], "13149D"), "from line 252 (2062"),
    "next week": (lambda rows: dated(rows[:1], "7D"), "line 252 (2026-03-08"),
    "an hour of next week": (lambda rows: dated(rows[:20], "7D"), ""),
    "torn": (lambda rows: "2026-03-01 20:00:00,5" + dated(rows[:1], "0D"), "line 252"),
    "torn quote": (lambda rows: '2026-03-01 20:00:00,"5\n', "line 252"),
    "zeros": (lambda rows: "\0" * 5000, ""),
    "noise": (lambda rows: b"\xff\x81\xfe,\x00\x9d,1,2,3\n", "line 252"),
}


@pytest.mark.parametrize("mishap", MISHAPS)
@pytest.mark.parametrize("once", [False, True])
def test_a_bad_row_is_set_aside(watch, follow, live, clock, mishap, once):
    spoil, note = MISHAPS[mishap]
    pieces = [live[:250].to_csv(), spoil(live[250:]), dated(live[250:300], "0D")]
    if once:
        lines = []
        for n, piece in enumerate([*pieces, dated(live[300:], "0D")]):
            append(piece)
            lines += watch("feed.csv", "--once") if n else []
    else:
        append("")
        lines = follow(map(append, pieces), "feed.csv")
        lines += follow(map(append, [dated(live[300:], "0D")]), "feed.csv")
    assert story(lines) == BOTH
    assert note in watch.notes


@pytest.mark.parametrize("n_wrong", [1, 40])
def test_wrong_dates_do_not_hold_up_the_long_layout(watch, follow, live, clock, n_wrong):
    long = live.melt(var_name="tag", ignore_index=False).sort_index(kind="stable")
    pieces = [dated(long[1000 : 1000 + n_wrong], "13149D")]
    pieces += [dated(long[at : at + 150], "0D") for at in range(1000, 2400, 150)]
    long[:1000].to_csv("feed.csv")
    assert story(follow(map(append, pieces), "feed.csv")) == BOTH
    assert {1: "line 1002, dated 2062", 40: "from line 1005 (2062"}[n_wrong] in watch.notes


def test_the_first_row_after_an_outage_is_not_lost(watch, live):
    kept = live.drop(live.index[300:400])
    lines = [
        watch(stdin=part.to_csv().encode()) for part in (kept[:300], kept[300:301], kept[301:])
    ]
    assert [line["alarm"] for line in lines[2] if line["what"] == "opened"] == [300]
    assert story(lines[2]) == BOTH[2:]


def test_a_second_assets_export_is_not_taken_for_old_rows(watch, plant, live):
    plant(600, seed=2).to_csv("A.csv")
    live.to_csv("B.csv")
    lines = watch("A.csv", "B.csv", "--once", "--exit-code", code=3)
    assert (story(lines), {line["asset"] for line in lines}) == (BOTH, {"B"})
    assert watch("A.csv", "B.csv", "--once") == []


@pytest.mark.parametrize("restart", [False, True])
def test_a_file_cut_short_keeps_its_columns_and_date_order(follow, live, restart):
    live = live.iloc[:, ::-1].set_axis(live.index + pd.Timedelta("30D"))  # 31 March and 1 April
    style, path = {"date_format": "%d/%m/%Y %H:%M"}, Path("feed.csv")
    live[:300].to_csv(path, **style)
    lines = follow(iter([]), path) if restart else []
    steps = map(path.write_text, [live[300:].to_csv(header=False, **style)])
    if restart:
        next(steps)
    lines += follow(steps, path)
    assert [(line["alarm"], line["sensors"][0]) for line in lines if line["what"] == "opened"] == [
        (100, "flow"),
        (400, "heat"),
    ]


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("rotate", [os.rename, shutil.copyfile])
def test_rows_written_just_before_a_rotation_are_read(follow, live, restart, rotate):
    def historian():
        if Path("/proc/self/fd").exists():  # Windows could not rename a file that we held open
            assert Path("feed.csv").resolve() not in [
                fd.resolve() for fd in Path("/proc/self/fd").iterdir()
            ]
        append(dated(live[50:300], "0D"))
        rotate("feed.csv", "feed.csv.1")
        live[300:].to_csv("feed.csv")
        yield

    live[:50].to_csv("feed.csv")
    steps = historian()
    if restart:
        follow(iter([]), "feed.csv")
        next(steps)
    assert story(follow(steps, "feed.csv")) == BOTH


def numbered(_):
    """Rotate as logrotate does, which compresses all but the latest."""
    for n in (3, 2):
        with suppress(FileNotFoundError):
            Path(f"feed.csv.{n}.gz").rename(f"feed.csv.{n + 1}.gz")
    if Path("feed.csv.1").exists():
        Path("feed.csv.2.gz").write_bytes(gzip.compress(Path("feed.csv.1").read_bytes()))
        shutil.copystat("feed.csv.1", "feed.csv.2.gz")
    Path("feed.csv").replace("feed.csv.1")


ROTATIONS = {
    "logrotate": numbered,
    "dated": lambda n: Path("feed.csv").rename(f"feed_2026-03-{n + 8}.csv"),
    "counted": lambda n: Path("feed.csv").rename(f"feed-{n + 8}.csv"),
    "copied": lambda n: shutil.copyfile("feed.csv", f"feed.csv.{9 - n}"),
}


def rotate_thrice(live, rotate, **style):
    append(live[50:90].to_csv(header=False, **style))
    for n, rows in enumerate([live[90:300], live[300:500], live[500:]]):
        time.sleep(0.02)  # longer than a tick of the file system's clock
        rotate(n)
        rows.to_csv("feed.csv", **style)
    yield


def alarms(lines):
    return [line["alarm"] for line in lines if line["what"] == "opened"]


@pytest.mark.parametrize(("restart", "timed"), [(True, True), (True, False), (False, True)])
@pytest.mark.parametrize("scheme", ROTATIONS)
def test_every_rotation_that_was_missed_is_read_once(follow, live, scheme, restart, timed):
    live[:50].to_csv("feed.csv", index=timed)
    steps = rotate_thrice(live, ROTATIONS[scheme], index=timed)
    if restart:
        follow(iter([]), "feed.csv")
        next(steps)
    assert alarms(follow(steps, "feed.csv")) == [100, 400]
    assert follow(iter([]), "feed.csv", "--heartbeat", "1h")[0]["position"] == 599


@pytest.mark.parametrize("first_is_gone", [False, True])
def test_rotations_are_found_without_a_row_to_know_them_by(watch, follow, live, first_is_gone):
    live[: 50 * first_is_gone].to_csv("feed.csv")
    follow(iter([]), "feed.csv")
    next(rotate_thrice(live, ROTATIONS["dated"]))
    if first_is_gone:
        Path("feed_2026-03-8.csv").unlink()
    assert story(follow(iter([]), "feed.csv")) == BOTH
    assert ("rows may be missing" in watch.notes) == first_is_gone


def test_a_neighbours_file_is_no_rotation(follow, plant, live):
    live[:50].to_csv("feed.csv")
    follow(iter([]), "feed.csv")
    for name in ("feed-2.csv", "feed2.csv"):
        plant(600, seed=2).to_csv(name)
    live[50:].to_csv("feed.csv")
    assert story(follow(iter([]), "feed.csv")) == BOTH


def test_a_kill_while_catching_up_loses_no_file(follow, live, monkeypatch):
    def write_once(*arguments):
        write_archive(*arguments)
        raise Killed

    live[:50].to_csv("feed.csv")
    follow(iter([]), "feed.csv")
    next(rotate_thrice(live, numbered))
    monkeypatch.setattr("tefd_bayes.cli.watching.watcher.write_archive", write_once)
    for _ in range(20):
        with suppress(Killed):
            follow(iter([]), "feed.csv", "--log", "log")
            break
    assert story(map(json.loads, Path("log").read_text().splitlines())) == BOTH


def test_a_file_that_windows_has_locked_is_read_later(follow, live, monkeypatch):
    live.to_csv("feed.csv")
    refusals, really_open = [PermissionError(13, "in use")] * 2, Path.open

    def open_unless_locked(path, *more, **named):
        if path.name == "feed.csv" and refusals:
            raise refusals.pop()
        return really_open(path, *more, **named)

    monkeypatch.setattr(Path, "open", open_unless_locked)
    assert story(follow(iter("ab"), "feed.csv")) == BOTH


def test_a_lost_tag_is_an_event_until_its_new_name_is_given(watch, live):
    renamed = live.rename(columns={"level": "LT-1"})
    lines = watch(stdin=(live[:250].to_csv() + renamed[250:260].to_csv()).encode())
    lines += watch(stdin=renamed[260:350].to_csv().encode())
    assert "lacks 'level'" in watch.notes
    lines += watch("--rename", "level=LT-1", stdin=renamed.to_csv().encode())
    assert story(lines) == BOTH
    lost = [(line["what"], line["sensors"]) for line in lines if line["kind"] == "instrument"]
    assert lost == [("opened", ["level"]), ("ended", ["level"])]


@pytest.mark.parametrize("restart", [False, True])
def test_a_new_model_ends_an_open_event_under_its_id(follow, model, plant, live, restart):
    def historian():
        tb.FaultMonitor(1e-4).fit(plant(900, seed=5).drop(columns="level")).save("plant.tefd")
        append(dated(live[130:], "0D"))
        yield

    shutil.copyfile(model, "plant.tefd")
    live[:130].to_csv("feed.csv")
    steps, lines = historian(), []
    if restart:
        lines = follow(iter([]), "feed.csv", model="plant.tefd")
        next(steps)
    lines += follow(steps, "feed.csv", model="plant.tefd")
    assert (story(lines), len({line["id"] for line in lines})) == (BOTH, 2)


def test_an_operating_state_is_read_as_the_model_knows_it(follow, plant):
    step = np.arange(2700) // 100 % 3
    table = plant(2700).add(10 * step, axis=0).assign(mode=np.array(["On", "Auto", "Off"])[step])
    tb.FaultMonitor(1e-4).fit(table[:2400]).save("m.tefd")
    table.iloc[2650:, 0] += 9
    table[2400:2450].to_csv("feed.csv")
    lines = follow(map(append, [dated(table[2450:], "0D")]), "feed.csv", model="m.tefd")
    assert [(line["alarm"], line["sensors"][0]) for line in lines] == [(250, "flow")]


def test_a_state_of_format_1_goes_on(watch):
    shutil.copyfile(STORED / "watch-1.state", "s")
    model = STORED / "monitor-tree-1.tefd"
    times = pd.date_range("2026-03-01 23:00", periods=300, freq="5min", tz="UTC", name="time")
    absent = pd.DataFrame(np.nan, times, tb.load(model).sensors_).assign(other=1.0)
    absent.index += pd.to_timedelta(np.where(np.arange(300) < 100, 0, 30), "D")  # ends all events
    lines = watch(stdin=absent.to_csv().encode(), model=model)
    assert {line["id"][-2:] for line in lines if line["what"] == "ended"} >= {"-2", "-3"}
    assert "skipping" in watch.notes


def test_silence_is_an_event_and_there_is_a_heartbeat(follow, live, clock):
    def historian():
        for _ in range(5):
            clock[0] += 1500
            yield
        append(dated(live[50:], "0D"))
        yield

    live[:50].to_csv("feed.csv")
    lines = follow(historian(), "feed.csv", "--heartbeat", "45min", "--asset", "P-1")
    opened, ended = [line for line in lines if line.get("kind") == "silence"]
    assert (opened["id"], opened["sentence"]) == (ended["id"], "No new row has arrived for 75min.")
    assert [line["open_events"] for line in lines if line["what"] == "heartbeat"] == [0, 0, 1]
    assert story(lines) == BOTH
    assert all(line["asset"] == "P-1" and line["sentence"] for line in lines)


def test_a_scheduler_hears_of_an_export_that_has_stopped_growing(watch, live, clock):
    live[:50].to_csv("feed.csv")
    assert watch("feed.csv", "--once") == []
    clock[0] += 7200
    assert [line["kind"] for line in watch("feed.csv", "--once", "--exit-code", code=3)] == [
        "silence"
    ]


def test_messages_wait_for_a_receiver_and_no_secret_is_kept(watch, live, receiver):
    receiver.is_down = True
    live.to_csv("feed.csv")
    lines = watch("feed.csv", "--once", "--notify", receiver.url)
    assert "cannot be reached" in watch.notes
    assert b"hunter2" not in zipfile.ZipFile("s").read("manifest.json")
    receiver.is_down = False
    for _ in range(2):
        watch("feed.csv", "--once", "--notify", receiver.url)
    assert [one["message"] for one in receiver.messages] == [
        f"{line['sentence']}\nEvent {line['id']}" for line in lines
    ]
    watch("feed.csv", "--once", "--notify", "nonsense://hunter2", code=2)
    assert "hunter2" not in watch.notes


@pytest.mark.parametrize(
    ("options", "told"),
    [
        (["--min-severity", "1e9"], []),
        (["--min-duration", "4h"], [FIRST]),
        (["--mute", "2026-03-01 08:00..20:00"], [SECOND]),
        (["--mute", "2026-03-01 08:00..10:00"], [FIRST, SECOND]),  # it outlasts the work
    ],
)
def test_people_hear_only_of_what_matters(follow, plant, receiver, options, told):
    live = plant(600, seed=1, faults=[("flow", 100, 160, -8), ("heat", 400, 410, 8)])
    live[:10].to_csv("feed.csv")
    pieces = [dated(live[at : at + 10], "0D") for at in range(10, 600, 10)]
    lines = follow(map(append, pieces), "feed.csv", "--notify", receiver.url, *options)
    ids = {line["alarm_time"]: line["id"] for line in lines}
    found = [(one["message"].split()[-1], one["title"].split()[-1]) for one in receiver.messages]
    assert found == [(ids[alarm], what) for alarm in told for what in ("opened", "ended")]
    assert (story(lines), lines[0]["muted"]) == (BOTH, "--mute" in options)


def test_one_process_watches_many_assets(watch, follow, model, plant, live):
    Path("models").mkdir()
    shutil.copyfile(model, "models/P-1.tefd")
    tb.FaultMonitor(1e-4).fit(plant(1000) + 30).save("models/P%2F2.tefd")
    both = pd.concat({"P-1": plant(600, seed=2), "P/2": live + 30}, names=["asset"]).reset_index()
    text = both.sort_values("time").to_json(orient="records", lines=True, date_format="iso")
    lines = watch(stdin=text.encode(), model="models")
    assert (story(lines), {line["asset"] for line in lines}) == (BOTH, {"P/2"})

    later = live.set_axis(live.index + pd.Timedelta("50h"))
    for name in ("P-1_march.csv", "P-9.csv"):
        later.to_csv(name)
    lines = follow(iter([]), "P-9.csv", "P-1_march.csv", model="models")
    assert [line["asset"] for line in lines if line["what"] == "opened"] == ["P-1"] * 2
    assert "P-9.tefd, so these rows are not watched" in watch.notes


@pytest.mark.skipif(not shutil.which("mosquitto_sub"), reason="needs Mosquitto and its clients")
def test_a_mosquitto_broker_can_be_piped_in(model, live):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    Path("broker.conf").write_text(f"listener {port} 127.0.0.1\nallow_anonymous true\n")
    where = ["-h", "127.0.0.1", "-p", port, "-t", "plant/P-1", "-q", "1"]
    subscribe = ["mosquitto_sub", *where, "-c", "-i", "tefd"]
    rows = live.reset_index().to_json(orient="records", lines=True, date_format="iso")
    program = shutil.which("mosquitto") or "/usr/sbin/mosquitto"
    with subprocess.Popen([program, "-c", "broker.conf"], stderr=subprocess.DEVNULL) as broker:
        try:
            for _ in range(100):  # until the broker is up, and keeps messages for our session
                if not subprocess.run([*subscribe, "-E"], capture_output=True).returncode:
                    break
                time.sleep(0.1)
            subprocess.run(["mosquitto_pub", *where, "-l"], input=rows, text=True, check=True)
            with subprocess.Popen(
                [*subscribe, "-C", "600", "-W", "60"], stdout=subprocess.PIPE
            ) as client:
                command = [sys.executable, "-m", "tefd_bayes", "watch", "-m", model, "--state", "s"]
                printed = subprocess.check_output(command, stdin=client.stdout)
        finally:
            broker.terminate()
    assert story(map(json.loads, printed.splitlines())) == BOTH


class Killed(BaseException):
    """Nothing catches it, so the watcher stops where it is."""


def test_a_year(follow, plant, clock, receiver, monkeypatch):
    """Hourly rows, written every second day, with a fault every two weeks."""
    rng, tags = np.random.default_rng(0), ["flow", "level", "heat", "pressure"]
    starts = range(200, 8500, 336)
    year = plant(8760, 3, faults=[(tags[n % 4], at, at + 60, 9) for n, at in enumerate(starts)])
    instants = pd.date_range("2026-01-01", periods=8760, freq="h", tz="Europe/Berlin")
    year.index = instants.tz_localize(None).rename("time")
    style = {"date_format": "%d.%m.%Y %H:%M"}

    def refit(seed):
        tb.FaultMonitor(1e-4).fit(plant(1500, seed).set_axis(year.index[:1500])).save("m.tefd")

    def historian():
        for n, at in enumerate(range(0, 8760, 48)):
            rows = year[at : at + 48].rename(columns={"level": "LT-1"} if n >= 100 else {})
            if n % 15 == 14:
                os.replace("feed.csv", f"feed-{n}.csv")  # noqa: PTH105
            append(rows.to_csv(header=n in (0, 100) or n % 30 == 14, **style))
            append(
                {3: "01.01.2062 00:00,1,2,3,4\n", 7: "14.0\n", 9: "1.1,2,3,4,5,6,7\n"}.get(
                    n % 20, ""
                )
            )
            if n in (60, 130):  # both within a fault
                refit(n)
            clock[0], receiver.is_down = instants[at].timestamp() + 48 * 3600, n in (39, 40)
            yield

    def dying(action):
        def act(*arguments):
            is_killed = kills[0] < 50 and rng.random() < 0.15
            if not is_killed or rng.random() < 0.5:  # just before a write, or just after it
                action(*arguments)
            if is_killed:
                kills[0] += 1
                raise Killed

        return act

    refit(0)
    steps, kills = historian(), [0]
    next(steps)
    monkeypatch.setattr("tefd_bayes.cli.watching.watcher.write_archive", dying(write_archive))
    monkeypatch.setattr("tefd_bayes.cli.watching.announcing._append", dying(announcing._append))
    options = [
        "--log",
        "log",
        "--notify",
        receiver.url,
        "--rename",
        "level=LT-1",
        "--silence",
        "3D",
    ]
    for _ in range(51):
        with suppress(Killed):
            follow(steps, "feed.csv", *options, model="m.tefd")
            break
    assert (kills, next(steps, "over")) == ([50], "over")

    lines = list(map(json.loads, dict.fromkeys(Path("log").read_text().splitlines())))
    opened, ended = (
        [line for line in lines if line["what"] == what] for what in ("opened", "ended")
    )
    assert sorted(line["id"] for line in opened) == sorted({line["id"] for line in ended})
    assert {line["alarm"] for line in opened} >= set(starts)
    assert len(opened) <= len(starts) + 2
    sent = {(one["message"].split()[-1], one["title"].split()[-1]) for one in receiver.messages}
    assert sent >= {(line["id"], line["what"]) for line in opened + ended}
