"""Timestamps, and the order of rows."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from tefd_bayes import InputError, read_table
from tefd_bayes.io import reading_info


def notes(table):
    return " ".join(reading_info(table).notes)


def export(times, values=None):
    values = range(len(times)) if values is None else values
    return "time;a\n" + "".join(f"{t};{v}\n" for t, v in zip(times, values, strict=True))


@pytest.mark.parametrize(
    "pattern",
    [
        "%Y-%m-%dT%H:%M:%S.%f0",
        "%Y-%m-%d %H:%M:%S,000",
        "%Y/%m/%d %H:%M",
        "%d.%m.%Y %H.%M",
        "%d/%m/%Y %H.%M.%S",
        "%Y-%m-%d-%H.%M.%S.%f",
        "%Y-%m-%d_%H-%M-%S",
        "%d/%m/%Y %H:%M",
        "%d/%m/%y %H:%M",
        "%m/%d/%Y %I:%M:%S %p",
        "%m/%d/%y, %I:%M\u202f%p",
        "%d.%m.%Y %H:%M:%S",
        "%d-%b-%y %H:%M:%S.0",
        "%d %B %Y %H:%M",
        "%a, %d %b %Y %H:%M:%S",
        "%b %d, %Y %I:%M %p",
        "%Y年%m月%d日 %H:%M",
        "%Y%m%d%H%M%S",
        "%Y%m%dT%H%M%S",
        "%Y%m%d%H%M",
        "%Y%m%d%H",
        "%a %b %d %Y %H:%M:%S (Central European Time)",
        "%Y-%m-%dT%H:%M[Europe/Berlin]",
        "%a %b %d %H:%M:%S %Y",
        "%Y-%m-%d %H:%M CET",
    ],
)
def test_spellings(read, pattern):
    times = pd.date_range("2026-10-10", periods=20, freq="6h")
    assert list(read(export([t.strftime(pattern) for t in times])).index) == list(times)


def test_times_kept_as_numbers(read):
    times = pd.date_range("2026-03-14 06:00", periods=9, freq="5min")
    seconds = (times - pd.Timestamp(0)).total_seconds()
    for numbers in [
        seconds,
        seconds * 1000,
        seconds.astype(int) * 10**9,
        (seconds / 86400 + 25569).round(10),
    ]:
        assert list(read(export(numbers)).index) == list(times)
    table = read("Date,Time,a\n46095,06:00:00,1\n46095,06:05:00,2\n")
    assert list(table.index) == list(times[:2])


def test_midnight_may_lack_its_time(read):
    table = read(export(["3/14/2026 23:00", "3/15/2026", "3/15/2026 1:00"]))
    assert list(table.index.hour) == [23, 0, 1]


def test_ambiguous_dates_are_refused(inputs):
    with pytest.raises(InputError, match=r"04/03/2026.*--date-order.*date_order="):
        read_table(inputs / "ambiguous-dates.csv")
    assert read_table(inputs / "ambiguous-dates.csv", date_order="dmy").index[0].month == 3
    assert read_table(inputs / "ambiguous-dates.csv", date_order="mdy").index[0].month == 4


def test_unreadable_times_are_refused(read):
    with pytest.raises(InputError, match="day first but 03/15/2026"):
        read(export(["14/03/2026", "03/15/2026"]))
    with pytest.raises(InputError, match=r"14-Mrz-26.*--time-format"):
        read(export(["14-Mrz-26 06:00", "14-Mrz-26 06:05"]))
    with pytest.raises(InputError, match="--date-order"):
        read(export(pd.date_range("2026-01-01", periods=14).strftime("%d/%m/%Y")), date_order="mdy")


def test_a_time_format_can_be_given(read):
    assert read(export(["2026_073_06"]), time_format="%Y_%j_%H").index[0] == pd.Timestamp(
        "2026-03-14 06:00"
    )


@pytest.mark.parametrize(
    ("time_format", "text"),
    [("%Y-%m-%d %H:%M %Z", "2026-03-14 06:00 CET"), ("ISO8601", "2026-03-14T06:00+01:00")],
)
def test_a_format_with_a_zone_gives_the_true_instant(read, time_format, text):
    [time] = read(export([text]), time_format=time_format).index
    assert (time.hour, time) == (6, pd.Timestamp("2026-03-14 05:00Z"))


def test_a_named_month_follows_the_date_order(read):
    assert read(export(["26-Mar-14 06:00"]), date_order="ymd").index[0].year == 2026
    assert read(export(["26-Mar-14 06:00"])).index[0].year == 2014


@pytest.mark.parametrize("never", ["1601-01-01 00:00", "9999-12-31 23:59"])
def test_dates_that_stand_for_never_are_left_out(read, never):
    table = read(export([never, "2026-03-14 06:00", "2026-03-14 06:05"]), timezone="Europe/Berlin")
    assert list(table["a"]) == [1, 2]
    assert "line 2" in notes(table)


@pytest.mark.parametrize(
    "pattern",
    [
        "Date,Hour:%Y-%m-%d,%H",
        "Date,Time:%Y%m%d,%H%M%S",
        "Date,Time:%Y%m%d,%H:%M",
        "Year,DOY,Hour:%Y,%j,%H",
        "MESS_DATUM:%Y%m%d%H%M",
        "Source,City,Lat,Lon,Zone\nNSRDB,-,39.7,-105.2,-7\nYear,Month,Day,Hour:%Y,%m,%d,%H",
        "Day,Month,Year,Time:%d,%m,%Y,%H:%M",
        "YY,MM,DD,hh,mm:%Y,%m,%d,%H,%M",
    ],
)
def test_a_time_in_several_columns(read, pattern):
    times, (names, form) = pd.date_range("2026-03-04", periods=30, freq="h"), pattern.split(":", 1)
    table = read(f"{names},a\n" + "".join(times.strftime(f"{form},1.5\n")))
    assert (list(table), list(table.index)) == (["a"], list(times))


def test_a_row_without_a_time_is_left_out_with_a_note(read):
    table = read(export(["2026-02-27", "2026-02-28", "2026-02-30", "2026-03-01"]))
    assert list(table["a"]) == [0, 1, 3]
    assert "'2026-02-30'" in notes(table)


def test_clock_change_keeps_file_order(inputs, clean):
    table = read_table(inputs / "clock-change.csv")
    np.testing.assert_array_equal(table, clean)
    assert "2026-11-01 01:00:00 is repeated" in notes(table)
    zoned = read_table(inputs / "clock-change.csv", timezone="America/New_York")
    assert (np.diff(zoned.index) == pd.Timedelta("5min")).all()


@pytest.mark.parametrize("step", ["1min", "7min", "30min", "1h"])
@pytest.mark.parametrize("direction", [1, -1])
def test_repeated_hour_keeps_every_row_even_if_some_are_alike(read, step, direction):
    times = pd.date_range("2026-10-24 20:00", "2026-10-25 06:00", freq=step, tz="Europe/Berlin")
    values = np.arange(len(times)) % 7
    text = export(times.tz_localize(None)[::direction], values[::direction])
    table = read(text, timezone="Europe/Berlin")
    assert list(table.index) == list(times)
    assert list(table["a"]) == list(values)


def test_offsets_give_true_instants(read):
    times = pd.date_range("2026-10-25 01:00", periods=8, freq="30min", tz="Europe/Berlin")
    table = read(export(times))
    assert list(table.index.tz_convert("UTC")) == list(times.tz_convert("UTC"))
    assert table.index[0].hour == 1
    assert read(export(["2026-03-14T06:00:00Z"]), timezone="Asia/Tokyo").index[0].hour == 15
    parquet = pd.DataFrame({"a": 1.0}, times).to_parquet()
    assert str(read(parquet).index.tz) == "Europe/Berlin"


def test_a_time_that_the_zone_skips_is_refused(read):
    with pytest.raises(InputError, match="no 2026-03-29 02:30"):
        read(export(["2026-03-29 02:30"]), timezone="Europe/Berlin")


@pytest.mark.parametrize("overlap", [0, 1, 5, 12, 20])
def test_overlapping_exports_in_either_order(clean, read, overlap):
    early, late = clean.iloc[:24].to_csv(), clean.iloc[24 - overlap :].to_csv()
    assert_frame_equal(read(early + late), clean)
    assert_frame_equal(read(late + early), clean)


@pytest.mark.parametrize("seed", range(8))
def test_shuffled_rows_are_sorted(clean, read, seed):
    assert_frame_equal(read(clean.sample(frac=1, random_state=seed).to_csv()), clean)


def test_a_restarted_clock_is_not_sorted_together(clean, read):
    table = read(clean.to_csv() + (clean + 1).to_csv(header=False))
    np.testing.assert_allclose(table, np.vstack([clean, clean + 1]))
    assert "time goes back" in notes(table)


def test_timestamps_that_lost_their_seconds_keep_every_row(read):
    times = pd.date_range("2026-03-14 06:00", periods=60, freq="10s").strftime("%Y-%m-%d %H:%M")
    values = np.arange(60) // 2
    assert list(read(export(times, values))["a"]) == list(values)


@pytest.mark.parametrize("clock", ["%H.%M.%S", "%H.%M"])
def test_a_dotted_time_of_day_joins_the_date_beside_it(read, clock):
    times = pd.date_range("2026-03-14 06:00", periods=40, freq="5min")
    table = read("Date;Time;a\n" + "".join(times.strftime(f"%d.%m.%Y;{clock};1.5\n")))
    assert list(table) == ["a"]
    assert list(table.index) == list(times)
