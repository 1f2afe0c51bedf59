from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tefd_bayes as tb
from tefd_bayes._shared.archive import write_archive


def test_columns_are_found_by_name_or_else_by_position(plant, tree):
    run = plant(300, 1, "leak")
    expected = tree.predict(run)
    same = [run.iloc[:, ::-1], run.assign(note="text"), run.rename(columns=str.upper)]
    for table in [
        *same,
        run.to_numpy(),
        run.to_numpy().tolist(),
        run.astype("Float64"),
        run.astype(str),
    ]:
        np.testing.assert_array_equal(tree.predict(table), expected)


def test_infinities_are_missing_values(plant):
    run, answers = plant(800, 2, "leak", onset=700), []
    for value in (np.inf, np.nan):
        run.iloc[[5, 650, 720], 1] = value
        answers.append(tb.FaultMonitor().fit(run[:600]).diagnose(run[600:]).scores)
    np.testing.assert_array_equal(*answers)


def test_masked_values_are_missing(plant, detector):
    rows = plant(200, 2).to_numpy(copy=True)
    rows[100, 0] = -999
    masked = np.ma.masked_equal(rows, -999)
    detector.reset()
    assert {*detector.predict(masked), *(detector.update(row).fault for row in masked)} == {
        "normal"
    }


def test_a_huge_value_is_an_alarm_that_passes(plant, tree):
    run = plant(400, 3)
    run.iloc[100, 0] = 1e308
    diagnosis = tree.diagnose(run)
    assert np.isfinite(diagnosis.scores).all()
    assert diagnosis.events[0].onset == 100 and diagnosis.events[0].end < 140


def test_the_callers_data_is_left_alone(plant):
    rows = plant(300, 4).to_numpy(copy=True)
    rows[7, 0] = np.inf
    before = rows.copy()
    tb.FaultMonitor().fit(rows).predict(rows)
    np.testing.assert_array_equal(rows, before)


def test_labels_may_be_written_in_several_ways(plant):
    run = plant(900, 5, "leak", onset=700)
    names = np.repeat(["Normal", None, "leak"], [650, 50, 200])
    for labels in (names, [names], pd.Series(names, run.index), [pd.Categorical(names)]):
        assert tb.FaultMonitor().fit(run, labels).summary()["normal_rows"] == 650


def test_a_quiet_run_gives_an_empty_table_with_the_usual_columns(plant, detector):
    events = detector.events(plant(30, 6))
    assert events.empty
    assert list(events) == list(detector.events(plant(300, 6, "leak")))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda run: run[:0], "no rows"),
        (lambda run: run.drop(columns="level"), "lacks columns.*level"),
        (lambda run: run.to_numpy()[:, :4], "has 4 columns.*fitted on 6"),
        (lambda run: run.assign(feed="Bad Input"), "'feed' holds text, 'Bad Input' in row 0"),
        (lambda run: run["feed"].to_numpy(), "rows and columns"),
        (lambda run: pd.concat([run, run["feed"] + 9], axis=1), "two columns called .feed."),
        (lambda run: run.sample(frac=1, random_state=0), "out of order"),
        (lambda run: run[::-1], "newest to oldest"),
        (lambda run: run[::4], "1200 s apart.*300 s apart"),
    ],
)
def test_a_bad_table_is_refused_by_name(plant, detector, spoil, message):
    for ask in (detector.predict, detector.events):
        with pytest.raises(tb.InputError, match=message):
            ask(spoil(plant(200, 7)))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (lambda run: ([],), "no runs"),
        (lambda run: (run[:0],), "no rows"),
        (lambda run: (run[:10],), "Too few normal rows.*: 10"),
        (lambda run: ([run.drop(columns="feed"), run],), "run 0 lacks: feed"),
        (lambda run: (run * 0,), "No sensor varies"),
        (lambda run: (run * np.nan,), "no normal rows"),
        (lambda run: (run, "leak"), "no normal rows"),
        (lambda run: (run.reset_index(),), "holds times"),
        (lambda run: ([run, run], ["normal"]), "2 runs but labels for 1"),
        (lambda run: (run, ["normal"] * 3), "200 rows but 3 labels"),
        (lambda run: (np.ones((30, 2001)),), "at most 2,000"),
    ],
)
def test_bad_training_data_is_refused_by_name(plant, arguments, message):
    with pytest.raises(tb.InputError, match=message):
        tb.FaultMonitor().fit(*arguments(plant(200, 8)))


def test_misuse_is_refused_by_name(plant, detector, fit_with):
    from sklearn.naive_bayes import GaussianNB

    run = plant(200, 9)
    misuses = {
        "not fitted": lambda: tb.FaultMonitor().update([1.0]),
        "false_alarm_rate": lambda: tb.FaultMonitor(5).fit(run),
        "classifier must be": lambda: tb.FaultMonitor(classifier="forest").fit(run),
        "at most 300": lambda: tb.FaultMonitor(classifier="fuzzy").fit(np.ones((30, 301))),
        "name of a fault": lambda: (
            tb.FaultMonitor(classifier="fuzzy").fit(run).learn(run, "normal")
        ),
        "None of these rows": lambda: detector.learn(run, "x"),
        "lost some names": lambda: detector.update(next(run.add_prefix("a ").itertuples())),
        "one row": lambda: detector.update(run),
        "holds text": lambda: detector.update(["a"] * 6),
        "cannot be saved": lambda: fit_with(["leak"], classifier=GaussianNB()).save("m"),
    }
    for message, misuse in misuses.items():
        with pytest.raises(tb.InputError, match=message):
            misuse()


def arrays_in(state, path=()):
    if isinstance(state, np.ndarray):
        yield path
    elif isinstance(state, dict | list | tuple):
        for key, value in state.items() if isinstance(state, dict) else enumerate(state):
            yield from arrays_in(value, (*path, key))


def test_a_damaged_model_file_is_refused(tree):
    tree.save("model.tefd")
    Path("cut.tefd").write_bytes(Path("model.tefd").read_bytes()[:-200])
    with pytest.raises(tb.InputError, match="damaged"):
        tb.load("cut.tefd")
    # Compiled code checks no bounds, so an array of the wrong width must never get that far.
    for *parents, key in arrays_in(tree.to_state()):
        if "classifier" not in parents:
            state = holder = tree.to_state()
            for parent in parents:
                holder = holder[parent]
            holder[key] = holder[key][..., :-1]
            write_archive("odd.tefd", "FaultMonitor", state)
            with pytest.raises(tb.InputError, match="damaged"):
                tb.load("odd.tefd")
