import json
import tracemalloc

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import tefd_bayes as tb
from tefd_bayes.datasets.synthetic import make_changes, make_noise, make_steps
from tefd_bayes.evaluation.segmentation import covering, onset_f1

ROWS = np.arange(300)
NOISE = make_noise(300, random_state=0)
STEP = NOISE + 8 * (ROWS >= 150)
THREE_KINDS = make_changes(
    800,
    [200, 400, 600],
    steps=[6, 0, 0],
    slopes=[0, 0, 0.1, 0.1],
    spreads=[1, 1, 1, 4],
    random_state=1,
).values


def onsets(y):
    return tb.segment(y).onsets.tolist()


def test_each_kind_is_named_and_measured_in_the_sensors_units():
    level, slope, spread = tb.segment(100 + 10 * THREE_KINDS).changes
    assert (level.kind, slope.kind, spread.kind) == ("level", "slope", "spread")
    assert (level.before.level, level.after.level) == pytest.approx((100, 160), abs=2)
    assert (slope.before.slope, slope.after.slope) == pytest.approx((0, 1), abs=0.05)
    assert (spread.before.spread, spread.after.spread) == pytest.approx((10, 40), rel=0.15)
    for change, truth in ((level, 200), (slope, 400), (spread, 600)):
        assert truth in change.credible_set(0.99)
        assert change.pmf.sum() == pytest.approx(1)
        assert change.p_change > 0.99


@pytest.mark.parametrize("form", [list, pd.Series, lambda y: y[:, None], lambda y: {"flow": y}])
def test_the_container_does_not_matter(form):
    assert onsets(form(THREE_KINDS)) == onsets(THREE_KINDS)


@pytest.mark.parametrize("seed", range(8))
def test_units_do_not_matter(seed):
    y = make_steps(400, 4, correlation=seed / 8, random_state=seed).values
    for converted in (1e6 * y, y + 1e9, -y, 1e-300 * y, 1e300 * y):
        assert onsets(converted) == onsets(y)


def test_the_callers_data_is_neither_changed_nor_kept():
    y = np.where(ROWS == 20, 1000, STEP)
    result = tb.segment(y)
    assert y[20] == 1000
    y[:] = 0
    assert result.data.iloc[20, 0] == 1000


def test_gaps_keep_positions():
    y = np.where(ROWS % 3 == 1, np.nan, STEP)
    y[:40], y[200] = np.nan, np.inf
    result = tb.segment(y)
    assert result.onsets.tolist() == [150]
    assert np.array_equal(result.fitted()[0].notna(), np.isfinite(y))
    y[145:160] = np.nan
    result = tb.segment(y)
    assert result.onsets.tolist() == [161]
    assert result.changes[0].credible_set(0.99).tolist() == list(range(145, 162))
    np.testing.assert_allclose(result.p_onset[0][145:162], 1 / 17, atol=0.002)


@pytest.mark.parametrize(
    "y",
    [
        [5.0] * 6,
        [0.1 + 0.2] * 9 + [0.3] * 9,
        [0] * 20 + [5] + [0] * 20,
        0.1 * ROWS + 1e9,
        np.exp(ROWS / 150),
        np.round(0.4 * NOISE) + 0.002 * NOISE[::-1],
        np.where(ROWS == 99, 1e300, NOISE),
    ],
    ids=["constant", "round-off", "blip", "ramp", "growth", "flicker", "spike"],
)
def test_no_change(y):
    result = tb.segment(y)
    assert result.changes == []
    assert result.to_frame().empty


@pytest.mark.parametrize("sizes", [(4, 4), (97, 3), (20, 20, 20), (7001, 9000, 4003)])
def test_noiseless_steps_are_certain(sizes):
    changes = tb.segment(np.repeat([0, 1, 0.99][: len(sizes)], sizes)).changes
    assert [change.credible_set(0.99).tolist() for change in changes] == [
        [onset] for onset in np.cumsum(sizes)[:-1]
    ]
    assert all(change.p_change > 0.99 for change in changes)


def test_a_huge_step_hides_no_small_one():
    assert onsets(STEP + 1e9 * (ROWS >= 50)) == [50, 150]


def test_a_frozen_stretch_is_a_change_of_spread():
    changes = tb.segment(np.where((ROWS >= 100) & (ROWS < 160), 0.0, NOISE)).changes
    assert [change.kind for change in changes] == ["spread", "spread"]
    assert [change.onset for change in changes] == pytest.approx([100, 160], abs=2)


def test_ties_are_no_change_in_a_sensor_that_is_mostly_frozen():
    assert onsets(np.append(np.round(1.5 * NOISE), np.full(900, 9))) == [300]


def test_the_stored_points_of_a_compressed_archive_are_no_changes():
    stored = 0.01 * NOISE[:21] + 5 * (np.arange(21) > 10)
    assert onsets(np.interp(np.arange(1000), 50 * np.arange(21), stored)) == pytest.approx(
        [500, 550], abs=5
    )


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([], "0 valid samples"),
        ([1, 2, np.nan, 3, 4, 5], "too short: it has 5 valid samples"),
        (list("abcdefg"), "numbers only"),
        (np.zeros((9, 2, 2)), "shape"),
        ({"a": [1] * 9, "b": [1] * 8}, "do not make a table"),
        (pd.DataFrame(np.zeros((9, 2)), columns=["a", "a"]), "two sensors are named 'a'"),
    ],
)
def test_bad_input_is_named(y, message):
    with pytest.raises(tb.InputError, match=message):
        tb.segment(y)


@pytest.mark.parametrize(
    ("length", "noise"),
    [(1000, {"correlation": 0.8}), (200, {}), (200, {"degrees_of_freedom": 3}), (200, {"hold": 5})],
)
def test_noise_rarely_changes(length, noise):
    rng = np.random.default_rng(0)
    found = [bool(onsets(make_noise(length, random_state=rng, **noise))) for _ in range(150)]
    assert np.mean(found) <= 0.05


@pytest.mark.parametrize(
    "change", [{"steps": 1.5}, {"steps": 3, "correlation": 0.8}, {"spreads": [1, 3]}]
)
def test_credible_sets_hold_the_onset(change):
    covered = []
    for seed in range(100):
        found = tb.segment(make_changes(300, [140], random_state=seed, **change).values).changes
        covered.append(len(found) == 1 and 140 in found[0].credible_set(0.9))
    assert np.mean(covered) >= 0.85


def test_only_a_drifting_sensor_is_said_to_wander():
    table = {"walk": NOISE.cumsum(), "step": make_noise(300, correlation=0.8, random_state=0)}
    table["step"][100:] += 100
    assert tb.segment(table).wandering == ["walk"]


def test_a_jump_in_a_wandering_sensor_is_not_taken_for_drift():
    frame = tb.segment(NOISE.cumsum() + 25 * (ROWS >= 150)).to_frame()
    assert len(frame) > 1
    assert frame.loc[~frame["may_be_drift"], "onset"].tolist() == [150]


@pytest.mark.parametrize(
    ("length", "count", "settings", "least"),
    [
        (200_000, 200, {}, 0.94),
        (200_000, 200, {"sizes": (0.3, 1)}, 0.45),
        (20_000, 800, {"sizes": (3, 4), "min_gap": 10}, 0.95),
        (100_000, 100, {"sizes": (3, 5), "correlation": 0.8}, 0.9),
    ],
    ids=["plain", "weak", "crowded", "autocorrelated"],
)
def test_many_steps_in_linear_memory(length, count, settings, least):
    values, truth, _ = make_steps(length, count, random_state=3, **settings)
    assert onset_f1([truth], onsets(values)) > least
    tracemalloc.start()
    tb.segment(values)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * length


@pytest.fixture
def plant():
    rng = np.random.default_rng(2)
    table = pd.DataFrame(
        rng.normal(size=(300, 4)),
        pd.date_range("2026-03-14", periods=300, freq="min", tz="Europe/Berlin"),
        ["flow", "cost in $ per $^", "speed", "level"],
    )
    table += np.outer(ROWS >= 100, [9, 2, 0, 0]) + np.outer(ROWS >= 220, [0, 0, 7, 0])
    return table.assign(spare=1.0, broken=np.nan)


def test_sensors_share_a_change(plant):
    result = tb.segment(plant)
    assert result.onsets.tolist() == [100, 220]
    assert [[s.sensor for s in change.shifts] for change in result.changes] == [
        ["flow", "cost in $ per $^"],
        ["speed"],
    ]
    assert result.skipped == ["broken"]
    frame = result.to_frame()
    assert frame["onset_time"].tolist() == plant.index[[100, 100, 220]].tolist()
    assert frame["level_after"].tolist() == pytest.approx([9, 2, 7], abs=0.3)
    pd.testing.assert_frame_equal(frame, tb.segment(plant, n_jobs=1).to_frame())


def test_plot_shows_the_changed_sensors_first(plant):
    result = tb.segment(plant)
    figure = result.plot()
    figure.savefig("changes.png", dpi=40)
    plt.close(figure)
    assert [ax.get_title("left") for ax in figure.axes[:3]] == ["flow", "speed", plant.columns[1]]
    with pytest.raises(tb.InputError, match="no sensor named 'flo'"):
        result.plot(["flo"])


def test_a_healthy_plant_has_next_to_no_changes(real_data):
    frame = tb.segment(np.loadtxt(real_data / "tep-braatz/d00_te.dat")).to_frame()
    assert (~frame["may_be_drift"]).sum() <= 3


def test_annotated_series(real_data):
    scores = []
    for name, marks in json.loads((real_data / "tcpd/annotations.json").read_text()).items():
        series = json.loads((real_data / f"tcpd/{name}.json").read_text())["series"]
        table = np.array([s["raw"] for s in series], dtype=float).T
        found = onsets(table)
        scores.append(
            [onset_f1(marks.values(), found), covering(marks.values(), found, len(table))]
        )
    assert (np.mean(scores, axis=0) >= [0.75, 0.70]).all()
