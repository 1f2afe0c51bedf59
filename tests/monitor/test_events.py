from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tefd_bayes.monitor.results import SensorChange


def test_a_second_fault_has_its_own_event_name_and_end(plant, tree):
    run = plant(1000, 1, "leak", 100, 900)
    run.iloc[:, 4] = plant(1000, 1, "fouling", 400, 600).iloc[:, 4]
    leak, fouling = tree.diagnose(run).events
    assert (leak.fault, leak.sensors[0], leak.onset) == ("leak", "level", pytest.approx(100, abs=2))
    assert (fouling.fault, fouling.sensors[0]) == ("fouling", "temperature")
    assert abs(fouling.onset - 400) <= 1 and 599 <= fouling.end < 630 and 899 <= leak.end < 930
    assert leak.severity > fouling.severity


def test_a_sensor_that_mostly_went_where_the_others_led_it_is_said_to_have_moved():
    change = SensorChange("valve", 9, "up", 39.2, 74.4, 1, 1, 0, 0, 0, 75.0, 0.2, "%")
    assert str(change) == "valve rose from 39.2 to 74.4 %"
    assert str(replace(change, expected=60.0)) == "valve read 74.4 % where 60.0 was expected"


def test_an_unknown_fault_does_not_take_the_name_of_an_open_one(plant, tree):
    run = plant(800, 2, "leak", 100)
    run.iloc[400:, 5] += 12
    assert tree.events(run)["fault"].tolist() == ["leak", "unknown"]


def test_a_second_step_in_one_sensor_is_a_second_event(plant, detector):
    run = plant(1200, 3)
    run.iloc[100:, 5] += 15
    run.iloc[600:900, 5] += 15
    first, second = detector.diagnose(run).events
    assert (first.onset, first.ongoing, second.onset) == (100, True, 600)
    assert 899 <= second.end < 930


def test_a_false_alarm_does_not_date_the_fault_after_it(plant, detector):
    run = plant(400, 4, "leak", 200)
    run.iloc[162, 5] += 30
    assert [event.onset for event in detector.diagnose(run).events] == [162, 200]


@pytest.mark.parametrize("length", [30, 200])
def test_the_credible_set_holds_the_start_of_a_ramp(plant, detector, length):
    hits = []
    for seed in range(40):
        run = plant(700, 200 + seed)
        run.iloc[:, 5] += 8 * np.clip((np.arange(700) - 299) / length, 0, 1)
        event = detector.diagnose(run).events[0]
        hits.append(event.onset_low <= 300 <= event.onset_high)
    assert np.mean(hits) >= 0.8


def test_an_event_tells_one_story_in_plant_time(plant, detector):
    run = plant(600, 5)
    run.iloc[96:216, 5] -= 10
    (event,) = detector.diagnose(run).events
    (change,) = event.changes
    assert (change.onset_low, change.onset_high) == (event.onset_low, event.onset_high) == (96, 96)
    assert pd.Timedelta("10h") <= event.duration < pd.Timedelta("12h")
    assert event.sentence.startswith("From 2026-03-01 08:00, for 1")
    assert event.sentence.endswith(f"ambient read {change.after:.1f} where 50.0 was expected.")
    assert detector.events(run)["duration"][0] == event.duration
