"""Batch, chunks, single rows and a restart all give the same answers."""

import json
import subprocess
import sys
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

import tefd_bayes as tb
from tefd_bayes._shared.archive import read_archive, write_archive


def outline(event):
    names = "number kind alarm onset onset_low onset_high end fault rule sensors first_movers times"
    return [getattr(event, name) for name in names.split()]


def test_the_run_has_what_the_other_tests_need(tree, eventful):
    events = tree.events(eventful)
    assert events["kind"].tolist() == ["process", "instrument", "instrument", "process"]
    assert events["fault"].tolist() == ["leak", "unknown", "unknown", "fouling"]


def test_update_row_by_row_equals_predict(tree, eventful):
    tree.reset()
    statuses = [tree.update(row) for _, row in eventful.iterrows()]
    whole = tree.diagnose(eventful)
    assert (
        [status.fault for status in statuses] == list(tree.predict(eventful)) == list(whole.faults)
    )
    np.testing.assert_allclose([status.score for status in statuses], whole.scores, rtol=1e-6)
    assert [status.position for status in statuses] == list(range(len(eventful)))


def test_rows_that_update_has_taken_count_in_all_that_follows(tree, plant):
    run = plant(900, 3, "leak", 100, 700)
    run.iloc[400:, 4] = plant(900, 3, "fouling", 400, 550).iloc[400:, 4]
    whole, stream, names = tree.diagnose(run), tree.stream(), []
    for start, stop in pairwise([0, 61, 90, 333, 340, 480, 500, 645, 900]):
        if start % 10:
            names += [*stream.push(run[start:stop]).faults]
        else:
            names += [stream.update(row).fault for _, row in run[start:stop].iterrows()]
        assert stream.position == stop
        if stop == 333:
            assert [event.end for event in stream.open_events()] == [332]
        if stop == 480:
            stream = tree.stream(stream.to_state())
    assert names == list(whole.faults) and set(names) >= {"normal", "leak", "fouling"}


def test_update_takes_any_kind_of_row(tree, eventful):
    row, scores = eventful.iloc[150], set()
    named = next(eventful.iloc[150:, ::-1].itertuples())
    for form in (
        named,
        row,
        row[::-1],
        row[::-1].to_dict(),
        row.to_numpy(),
        list(row),
        eventful[150:151],
    ):
        tree.reset()
        scores.add(tree.update(form).score)
    assert len(scores) == 1 and scores.pop() > 0


@pytest.mark.parametrize("seed", range(4))
def test_later_rows_never_change_earlier_answers(tree, eventful, seed):
    cut = np.random.default_rng(seed).integers(50, 800)
    changed = eventful.copy()
    changed.iloc[cut:] *= 3
    expected = tree.predict(eventful)[:cut]
    np.testing.assert_array_equal(tree.predict(eventful[:cut]), expected)
    np.testing.assert_array_equal(tree.predict(changed)[:cut], expected)


@pytest.mark.parametrize("seed", range(4))
def test_any_chunks_with_restarts_between_give_the_same_events(tree, eventful, seed):
    cuts = np.sort(np.random.default_rng(seed).integers(0, len(eventful), 30))
    stream, readings = tree.stream(), []
    for start, stop in pairwise([0, *cuts, len(eventful)]):
        readings.append(stream.push(eventful[start:stop]))
        write_archive("state", "stream", stream.to_state())
        stream = read_archive("state", {"stream": tree.stream})
    whole = tree.stream().push(eventful)
    np.testing.assert_array_equal(np.concatenate([r.faults for r in readings]), whole.faults)
    notices = [n for reading in readings for n in reading.notices if n.what != "renamed"]
    assert [(n.what, n.position) for n in notices] == [(n.what, n.position) for n in whole.notices]
    assert [outline(n.event) for n in notices if n.what == "ended"] == [
        outline(n.event) for n in whole.notices if n.what == "ended"
    ]


def test_diagnose_takes_chunks(tree, eventful):
    chunks = (eventful[start : start + 100] for start in range(0, len(eventful), 100))
    pd.testing.assert_frame_equal(tree.events(chunks), tree.events(eventful))


def test_a_stream_remembers_a_bounded_past(tree, plant):
    stream, sizes = tree.stream(), []
    for seed in range(3):
        stream.push(plant(2000, seed, "leak", onset=0).to_numpy())
        write_archive("state", "stream", stream.to_state())
        sizes.append(len(stream.to_state()["tracker"]["history"]["times"]))
    assert sizes == [768] * 3


def test_another_model_takes_over_the_open_events(plant, tree):
    run, stream = plant(700, 3, "leak", stop=500), tree.stream()
    stream.push(run[:300])
    (before,) = stream.open_events()
    refitted = tb.FaultMonitor().fit(plant(900, 4).iloc[:, ::-1].drop(columns="ambient") + 0.1)
    stream = refitted.stream(stream.to_state())
    (after,) = stream.open_events()
    assert (after.number, after.onset, after.sensors[0]) == (before.number, before.onset, "level")
    assert after.changes[0].after == pytest.approx(before.changes[0].after)
    (notice,) = [one for one in stream.push(run[300:]).notices if one.what != "renamed"]
    assert (notice.what, notice.event.number) == ("ended", before.number)
    assert 499 <= notice.event.end < 530


def test_a_saved_model_gives_the_same_answers_in_a_new_process(tree, eventful):
    tree.save("model.tefd")
    eventful.to_parquet("run.parquet")
    program = """
import json, pandas as pd, tefd_bayes as tb
found = tb.load("model.tefd").diagnose(pd.read_parquet("run.parquet"))
print(json.dumps([list(found.faults), found.to_frame().to_json(date_format="iso")]))"""
    output = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True).stdout
    expected = [list(tree.predict(eventful)), tree.events(eventful).to_json(date_format="iso")]
    assert json.loads(output) == expected
