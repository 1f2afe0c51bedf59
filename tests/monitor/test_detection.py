import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from tefd_bayes import FaultMonitor, load


def flagged(monitor, table):
    return monitor.predict(table) != "normal"


def test_false_alarms_stay_under_the_rate_asked_for_and_follow_it(plant):
    unseen, rates = plant(20_000, 99), [0.01, 0.1, 0.3]
    shares = [flagged(FaultMonitor(rate).fit(plant(3000, 0)), unseen).mean() for rate in rates]
    assert shares[0] < rates[0] and shares[0] < shares[1] < rates[1] < shares[2]


@pytest.mark.parametrize(
    ("fault", "sensor", "change"),
    [
        ("leak", "level", "down"),
        ("fouling", "temperature", "up"),
        ("chatter", "pressure", "noisier"),
    ],
)
def test_one_fault_is_one_event_with_its_onset_and_sensor(plant, detector, fault, sensor, change):
    run = plant(600, 5, fault, stop=300)
    (event,) = detector.diagnose(run).events
    assert event.onset_low <= 150 <= event.onset_high <= event.alarm <= 154
    assert 299 <= event.end < 340 and not event.ongoing
    assert (event.kind, event.fault, event.rule) == ("process", "unknown", "")
    assert (event.sensors[0], event.changes[0].change) == (sensor, change)
    assert sensor in event.first_movers
    assert event.changes[0].after == pytest.approx(
        run[sensor].iloc[150:300].mean(), abs=0.2 * run[sensor].iloc[150:300].std()
    )
    assert event.times["onset"] == run.index[event.onset] == detector.events(run)["onset_time"][0]
    assert event.onset_pmf.sum() == pytest.approx(1)


def test_the_credible_set_holds_the_true_onset(plant, detector):
    hits = []
    for seed in range(40):
        run = plant(260, 100 + seed)
        run.iloc[150:, 5] += 3.5
        event = detector.diagnose(run).events[-1]
        hits.append(event.onset_low <= 150 <= event.onset_high)
    assert np.mean(hits) >= 0.8


def test_a_broken_relation_is_seen_though_each_sensor_stays_in_range(plant, detector):
    run = plant(300, 6)
    run.iloc[150:, 1] += 0.3 * run["valve"].std()
    assert flagged(detector, run)[151:].all()


def test_a_lasting_fault_never_becomes_normal(plant, detector):
    assert flagged(detector, plant(20_000, 7, "leak"))[155:].all()


def test_a_large_fault_takes_over_from_a_faint_one(plant, detector):
    run = plant(700, 8)
    run.iloc[100:, 5] += 2.5
    run.iloc[500:, 2] += 60
    *faint, large = detector.diagnose(run).events
    assert faint[-1].sensors[0] == "ambient"
    assert (large.onset, large.sensors[0]) == (500, "level")


@pytest.mark.parametrize(
    "convert", [lambda x: 1e6 * x, lambda x: x + 1e9, np.negative, lambda x: x * 1e-200]
)
def test_units_do_not_matter(plant, detector, convert):
    run = plant(400, 9, "leak")
    other = FaultMonitor().fit(convert(plant(1200, 0)))
    np.testing.assert_array_equal(other.predict(convert(run)), detector.predict(run))
    columns = ["alarm", "onset", "onset_low", "onset_high", "sensors"]
    pd.testing.assert_frame_equal(
        other.events(convert(run))[columns], detector.events(run)[columns]
    )


@pytest.mark.parametrize("holes_in_training", [False, True])
def test_missing_values_cost_little(plant, holes_in_training):
    rng = np.random.default_rng(0)

    def holed(table):
        return table.mask(rng.random(table.shape) < 0.1)

    monitor = FaultMonitor().fit(holed(plant(1500, 0)) if holes_in_training else plant(1500, 0))
    assert flagged(monitor, holed(plant(5000, 10))).mean() < 0.02
    assert flagged(monitor, holed(plant(400, 11, "leak")))[155:].all()


def test_constant_empty_and_duplicate_sensors_are_ordinary(plant):
    def cluttered(table):
        return pd.concat([table.assign(off=0.0, empty=np.nan), table[["feed"]]], axis=1)

    monitor = FaultMonitor().fit(cluttered(plant(1200, 0)))
    assert list(monitor.ignored_) == ["empty"]
    flags = flagged(monitor, cluttered(plant(400, 12, "leak")))
    assert not flags[:150].any() and flags[155:].all()


def test_more_sensors_than_rows():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(300, 5)) @ rng.normal(size=(5, 120)) + rng.normal(size=(300, 120))
    rows[200:, 7] += 15
    monitor = FaultMonitor().fit(rows[:80])
    assert flagged(monitor, rows[80:200]).mean() < 0.05
    assert monitor.diagnose(rows[80:]).events[-1].sensors[0] == "x8"


def test_a_drifting_sensor_is_judged_by_its_changes(plant):
    run = plant(1200, 13)
    run["ambient"] += 0.02 * np.arange(1200)
    monitor = FaultMonitor().fit(run[:600])
    assert monitor.summary()["drifting_sensors"] == ["ambient"]
    assert flagged(monitor, run[600:]).mean() < 0.02
    run.iloc[900:, 5] += 15
    assert flagged(monitor, run[600:])[300]


@pytest.mark.parametrize("memory", [0.9, 0.99])
def test_a_step_in_a_slow_sensor_is_flagged_for_as_long_as_it_lasts(memory):
    rows = lfilter([1], [1, -memory], np.random.default_rng(0).normal(size=(1800, 3)), axis=0)
    rows[500:1500, 1] += 10 * rows[:, 1].std()
    found = FaultMonitor().fit(rows[:300]).diagnose(rows)
    step = max(found.events, key=lambda event: event.severity)
    assert (found.faults[500:1500] != "normal").all() and step.onset == 500 and step.end < 1540


def test_a_set_point_that_had_never_moved_is_one_brief_event(plant):
    run = plant(2000, 17).assign(target=np.repeat([4.2, 4.7], [1700, 300]))
    (event,) = FaultMonitor().fit(run[:1500]).diagnose(run).events
    assert (event.onset, event.sensors) == (1700, ["target"]) and event.end < 1703


def mixed(n_rows, width, seed=0):
    """Sensors that each read a mixture of eight slow drivers, with noise of 1."""
    rng = np.random.default_rng(seed)
    drivers = lfilter([0.3], [1, -0.95], rng.normal(size=(n_rows, 8)), axis=0)
    return drivers @ rng.normal(size=(8, width)) + rng.normal(size=(n_rows, width))


@pytest.mark.parametrize("size", [6, 10])
def test_a_lasting_bias_is_one_event_whatever_it_echoes_in(size):
    rows = mixed(7000, 50)
    monitor = FaultMonitor().fit(rows[:4000])
    for sensor in range(8):
        (event,) = monitor.diagnose(rows[4000:] + size * (np.arange(50) == sensor)).events
        assert event.sensors[0] == f"x{sensor + 1}"


def test_gaps_that_the_baseline_lacked_raise_no_alarm_in_a_very_tight_relation(plant):
    run, rng = plant(9000, 5), np.random.default_rng(0)
    run["copy"] = run["feed"] + 0.008 * rng.normal(size=len(run))
    later = run[3000:].mask(rng.random((6000, 7)) < 0.2)
    assert flagged(FaultMonitor().fit(run[:3000]), later).mean() < 0.01


def test_a_wide_plant_keeps_the_relations_between_far_apart_columns():
    rng = np.random.default_rng(0)
    rows = np.tile(rng.normal(size=(1300, 200)), 2) + 0.1 * rng.normal(size=(1300, 400))
    rows[rng.random(rows.shape) < 0.02] = np.nan
    rows[1150:, ::50] += 0.2 * rng.choice([-4, 4], (150, 8))  # within each sensor's own range
    FaultMonitor().fit(rows[:1000]).save("wide.tefd")
    monitor = load("wide.tefd")
    flags = flagged(monitor, rows[1000:])
    assert not flags[:150].any() and flags[160:].all()
    assert monitor._model.baseline.model.dynamics.noise.max() < 0.3


def test_many_sensors_with_spiky_noise_raise_no_more_alarms_than_a_few():
    rows = np.random.default_rng(0).standard_t(5, size=(7000, 600))
    few, many = (
        flagged(FaultMonitor().fit(rows[:1000, :width]), rows[1000:, :width]).mean()
        for width in (100, 600)
    )
    assert many < 1.5 * few


def test_what_is_expected_of_a_sensor_stays_near_its_range_when_others_run_wild():
    rows = mixed(2300, 12)
    monitor, run = FaultMonitor().fit(rows[:2000]), rows[2000:] + 300 * (np.arange(12) >= 4)
    sound = monitor.expected(run).to_numpy()[:, :4]
    assert (np.abs(sound).max(axis=0) < 4 * np.abs(rows[:, :4]).max(axis=0)).all()


def test_a_sudden_recovery_is_no_lasting_step():
    rows = lfilter([1], [1, -0.9], np.random.default_rng(1).normal(size=(1200, 3)), axis=0)
    rows[500:800, 1] += np.linspace(0, 80, 300)
    (ramp,) = [e for e in FaultMonitor().fit(rows[:400]).diagnose(rows).events if "x2" in e.sensors]
    assert ramp.changes[0].change == "up" and ramp.end < 850


def test_a_jump_in_time_is_no_alarm():
    slow = np.cumsum(np.random.default_rng(0).normal(size=4000))
    slow = pd.Series(slow).sub(pd.Series(slow).ewm(span=100).mean()).to_numpy()
    run = pd.DataFrame({"slow": slow}, pd.date_range("2026", periods=4000, freq="min"))
    monitor = FaultMonitor().fit(run[:3000])
    low, high = 3000 + slow[3000:3500].argmin(), 3500 + slow[3500:].argmax()
    joined = pd.concat([run[low - 9 : low + 1], run[high : high + 9]])
    assert flagged(monitor, joined.to_numpy())[10]
    assert not flagged(monitor, joined)[10]


@pytest.mark.parametrize(
    ("value", "change", "onset"),
    [(None, "frozen", 99), (-9999, "frozen", 100), (np.nan, "missing", 100)],
)
def test_a_failed_instrument_is_told_apart_and_blinds_nothing(
    plant, detector, value, change, onset
):
    run = plant(700, 14, "leak", onset=400, stop=500)
    run.iloc[100:, 0] = run.iloc[99, 0] if value is None else value
    instrument, process = detector.diagnose(run).events
    assert (instrument.kind, instrument.sensors, instrument.onset) == (
        "instrument",
        ["feed"],
        onset,
    )
    assert instrument.changes[0].change == change and instrument.ongoing
    assert (process.kind, process.sensors[0], process.ongoing) == ("process", "level", False)
    assert abs(process.onset - 400) <= 1
    assert flagged(detector, run)[200:400].mean() == (change == "frozen")


def test_an_event_does_not_span_weeks_without_data(plant, detector):
    run = plant(400, 16, "leak")
    later = run[250:].shift(freq="21D")
    first, second = detector.diagnose(pd.concat([run[:250], later])).events
    assert (first.end, second.onset_low) == (249, 250)


def test_a_stalled_historian_is_one_event(plant, detector):
    run = plant(400, 15)
    run.iloc[100:200] = run.iloc[99]
    (event,) = [event for event in detector.diagnose(run).events if event.alarm < 200]
    assert (event.kind, len(event.sensors), event.end) == ("instrument", 6, 199)
