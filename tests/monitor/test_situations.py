"""Everyday plants: the monitor is quiet while they are well, and sees their faults."""

import warnings

import numpy as np
import pandas as pd
import pytest

import tefd_bayes as tb
from benchmarks import _situations as everyday
from benchmarks._situations import BASELINE, DAY, FAULT, N_ROWS, ROWS, compressor, swings

SITUATIONS = everyday.situations(seed=0)


def flagged(monitor, table):
    return monitor.predict(table) != "normal"


@pytest.mark.parametrize("name", SITUATIONS)
def test_it_holds(name):
    found = everyday.score(SITUATIONS[name])
    assert found["healthy flagged"] <= 0.03 and found["faulty flagged"] >= 0.9
    assert found["right sensor"]


@pytest.mark.parametrize("name", ["three grades", "stops at night", "a warm spring"])
def test_an_offset_is_measured_at_any_load_for_as_long_as_it_lasts(name):
    table = SITUATIONS[name].table.copy()
    offset = everyday.between(25, 35)
    table["gas"] += 12 * offset
    monitor = tb.FaultMonitor().fit(table[:BASELINE])
    errors = (table - monitor.expected(table))[offset]
    np.testing.assert_allclose(errors["gas"].groupby(errors.index.date).mean(), 12, rtol=0.15)
    assert abs(errors["outlet"].mean()) < 0.5  # which the gas temperature helps to predict
    change = max(monitor.diagnose(table[: 36 * DAY]).events, key=lambda e: e.severity).changes[0]
    assert (change.name, change.change) == ("gas", "up")
    assert change.after - change.expected == pytest.approx(12, rel=0.15)


def test_expected_is_causal_and_shaped_like_the_table():
    table = SITUATIONS["a counter and an angle"].table
    monitor = tb.FaultMonitor().fit(table[:BASELINE])
    assert (monitor.summary()["counters"], monitor.summary()["angles"]) == (["total"], ["wind"])
    later = table[BASELINE:].iloc[:, ::-1].assign(remark="none")
    expected = monitor.expected(later)
    assert expected.index.equals(later.index) and expected.columns.equals(later.columns)
    assert expected["remark"].isna().all() and expected["wind"].between(0, 360).all()
    assert (expected["total"] - later["total"]).abs().max() < 20
    pd.testing.assert_frame_equal(monitor.expected(later[:500]), expected[:500])


def test_a_machine_that_stays_cold_is_flagged_while_it_is():
    rng = np.random.default_rng(0)
    cold = np.interp(ROWS, [5000, 5060, 5420, 5421], [0, -5, -5, 0])
    table = pd.DataFrame({"value": 85 + 4 * (rng.normal(swings(rng, 40), 0.05) + cold)})
    found = tb.FaultMonitor().fit(table[:4000]).diagnose(table)
    assert (found.faults[5060:5420] != "normal").mean() > 0.8
    assert [event.changes[0].change for event in found.events] == ["down"]


@pytest.mark.parametrize(
    ("rows", "value"),
    [([700], -9999), (slice(5, None, 90), -9999), (slice(16), 5), (slice(900, 930), 58)],
)
def test_bad_rows_in_the_baseline_are_left_out_and_named(plant, rows, value):
    baseline, run = plant(2000, 0), plant(400, 1, "leak")
    baseline.iloc[rows, 2] = value
    monitor = tb.FaultMonitor().fit(baseline)
    assert flagged(monitor, run)[155:].all() and not flagged(monitor, run)[:150].any()
    periods = [one["period"] for one in monitor.summary()["left_out"] if "level" in one["tags"]]
    named = np.any([tb.io.period_mask(period, baseline.index) for period in periods], axis=0)
    assert named[rows].all() and named.mean() < 0.03


def test_unrelated_tags_leave_the_others_as_they_were(plant, detector):
    def cluttered(table, first):
        rng, rows = np.random.default_rng(first), first + np.arange(len(table))
        trends = {f"trend {k}": rng.normal(rows / 100, 0.1) for k in range(3)}
        return table.assign(**trends, spiky=rng.standard_t(1.5, len(table)))

    monitor = tb.FaultMonitor().fit(cluttered(plant(1200, 0), 0))
    alone, among = (m.summary()["smallest_change"] for m in (detector, monitor))
    np.testing.assert_allclose([among[tag] for tag in alone], list(alone.values()), rtol=0.2)


def test_the_smallest_change_that_is_stated_is_about_where_flags_begin(plant, detector):
    size, shares = detector.summary()["smallest_change"]["ambient"], []
    for factor in (0.5, 1.5):
        run = plant(3000, 5)
        run["ambient"] += factor * size
        shares.append(flagged(detector, run).mean())
    assert shares[0] < 0.1 and shares[1] > 0.9


def test_the_back_test_measures_what_a_fit_to_the_start_finds_in_the_end(plant):
    baseline = plant(1500, 0)
    baseline.iloc[1300:, 2] += 4
    measured = tb.FaultMonitor().fit(baseline).summary()["backtest"]
    assert measured["false_alarm_rate"] == pytest.approx(200 / 500, abs=0.02)
    assert measured["false_events_per_week"] == pytest.approx(7 * 288 / 500)


def test_many_tags_and_few_rows_do_not_flag_their_own_baseline():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(600, 8)) @ rng.normal(size=(8, 150)) + rng.normal(size=(600, 150))
    assert flagged(tb.FaultMonitor().fit(rows[:430]), rows).mean() < 0.01


def test_an_input_may_leave_its_range_and_take_the_others_along():
    rng = np.random.default_rng(0)
    load = swings(rng, 20) + 25 * (ROWS >= 4000)
    table = pd.DataFrame({"load": load, "flow": rng.normal(2 * load, 0.1) + 30 * (ROWS >= 6000)})
    monitor = tb.FaultMonitor(inputs=["Load"]).fit(table[:3000])
    assert monitor.sensors_ == ["flow"]
    assert not flagged(monitor, table)[:6000].any() and flagged(monitor, table)[6000:].all()
    assert flagged(tb.FaultMonitor().fit(table[:3000]), table)[4000:6000].all()
    pd.testing.assert_series_equal(monitor.expected(table)["load"], table["load"])


@pytest.mark.parametrize("running", ["amps > 30", "`mode` == Auto and amps >= 5 or amps > 500"])
def test_rows_in_which_the_plant_is_off_are_passed_over(running):
    rng, is_on = np.random.default_rng(0), ROWS % DAY < 60
    table = compressor(rng, 0.8 + 0.01 * swings(rng, 20), np.full(N_ROWS, 18.0), friction=FAULT)
    table.loc[~is_on] = rng.uniform(-50, 20, (np.count_nonzero(~is_on), 1))
    table["mode"] = np.where(is_on, "auto", "off")
    tb.FaultMonitor(running=running).fit(table[:BASELINE]).save("model.tefd")
    monitor = tb.load("model.tefd")
    (event,) = monitor.diagnose(table).events
    assert event.sensors[0] == "bearing" and flagged(monitor, table)[FAULT & is_on].mean() > 0.95
    assert not flagged(monitor, table)[~is_on].any()
    assert monitor.expected(table)["bearing"].isna().tolist() == (~is_on).tolist()


def test_a_state_explains_a_sensor_and_a_new_state_is_an_event():
    rng, grades = np.random.default_rng(0), np.resize(["A", "B", "C"], 40).repeat(50)
    table = pd.DataFrame({"grade": grades, "heat": rng.normal(np.where(grades == "B", 90, 60))})
    monitor = tb.FaultMonitor().fit(table[:1500])
    table.loc[1660:1690, "heat"] = rng.normal(90, 1, 31)  # right for another grade
    table.loc[1850:, "grade"] = "D"
    wrong, new = monitor.diagnose(table).events[:2]
    assert (wrong.onset, wrong.sensors[0], new.onset, new.sensors[0]) == (
        1660,
        "heat",
        1850,
        "grade",
    )
    assert wrong.changes[0].expected == pytest.approx(60, abs=1)
    assert monitor.update({"heat": 60, "grade": "a "}).fault == "normal"


def test_a_lone_sensor_is_held_to_its_daily_cycle():
    demand = np.random.default_rng(0).normal(50 + 20 * np.sin(2 * np.pi * ROWS / DAY), 1)
    table = pd.DataFrame(
        {"demand": demand + 6 * np.clip((ROWS - 4000) / 500, 0, 1)}, everyday.TIMES
    )
    monitor = tb.FaultMonitor().fit(table[:BASELINE])
    assert monitor.summary()["predicted_from"] == {"demand": ["time of day"]}
    assert not flagged(monitor, table)[:4000].any() and flagged(monitor, table)[4500:].all()
    assert not flagged(monitor, table.to_numpy()[:4000]).any()  # without times, it is less sure


def test_an_accepted_load_is_normal_and_hides_no_fault():
    rng, spells = np.random.default_rng(0), everyday.between(24, 26) | everyday.between(34, 43)
    load = everyday.following(0.8 + 0.01 * swings(rng, 20) - 0.35 * spells, 1)
    hot = FAULT | everyday.between(29, 31)
    table = compressor(rng, load, 18 + 0.3 * swings(rng, 30), friction=hot)
    tb.FaultMonitor().fit(table[:BASELINE]).save("model.tefd")
    assert flagged(tb.load("model.tefd"), table)[spells].mean() > 0.95
    tb.load("model.tefd").accept(table[23 * DAY : 27 * DAY]).save("new.tefd")
    monitor = tb.load("new.tefd")
    flags = flagged(monitor, table)
    assert flags[everyday.between(34, 37)].mean() <= 0.03 and not flags[:BASELINE].any()
    assert flags[FAULT].mean() >= 0.9 and flags[hot & ~FAULT].mean() >= 0.9
    assert monitor.summary()["accepted"][0]["n_rows"] == 4 * DAY


@pytest.mark.parametrize("fault", ["reactor coolant temperature step", "C header pressure loss"])
def test_an_accepted_change_in_few_of_many_sensors_is_normal_the_next_time(fault):
    sample = tb.datasets.load_sample()
    monitor = tb.FaultMonitor().fit(sample.train.only("normal").tables)
    monitor.accept(sample.train.only(fault)[0].table)
    assert flagged(monitor, sample.test.only(fault)[0].table).mean() < 0.1
    assert flagged(monitor, sample.test.only("A feed loss")[0].table)[160:].mean() > 0.75
    assert "valve" in monitor.summary()["accepted"][0]["tags"][0]


def test_a_short_history_keeps_its_sound_start_and_raises_no_warning():
    for run in tb.datasets.load_sample().test.only("A feed loss", "C header pressure loss"):
        with warnings.catch_warnings(action="error"):
            normal = tb.find_normal(run.table)
        assert normal[:155].all() and not normal[165:].any()


@pytest.mark.parametrize("name", ["slow fouling", "three grades", "a fault in the baseline"])
def test_a_baseline_is_found_in_the_whole_history(name):
    situation = SITUATIONS[name]
    normal = tb.find_normal(situation.table)
    assert normal[:BASELINE].mean() > 0.95 and not normal[situation.faulty][5:].any()
    monitor = tb.FaultMonitor().fit(situation.table, np.where(normal, "normal", None))
    assert flagged(monitor, situation.table)[situation.faulty].mean() > 0.85


def test_a_history_that_starts_badly_is_judged_by_a_later_part(plant):
    run = plant(3000, 0, "leak", 200, 600)
    normal = tb.find_normal(run)
    assert not normal[200:600].any() and normal[700:].all()


def test_a_history_that_never_settles_is_said_to_be_unsound():
    spreads = 1.8 ** (np.arange(1800) // 50 % 12 * 3 // 2)
    with pytest.warns(UserWarning, match="No part of this history looks sound"):
        tb.find_normal(np.random.default_rng(0).normal(0, spreads)[:, None])
