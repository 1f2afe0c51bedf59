import numpy as np
import pandas as pd
import pytest

from tefd_bayes import InputError
from tefd_bayes.io import period_mask, read_labels

HOURS = pd.date_range("2026-03-14", periods=48, freq="h")


@pytest.mark.parametrize(
    ("period", "first", "last"),
    [
        ("2026-03-14 06:00..2026-03-14T08:00", 6, 8),
        ("14.03.2026 06:00 .. 08:00", 6, 8),
        ("14.03.2026 06.00..14.03.2026 08.00", 6, 8),
        ("2026-03-14 22:00..02:00", 22, 26),
        ("2026-03-14...2026-03-14", 0, 23),
        ("2026-03..2026-03", 0, 47),
        ("20260314..20260314", 0, 23),
        ("..2026-03-14", 0, 23),
        ("2026-03-15..", 24, 47),
        ("3..5", 3, 5),
        ("40..40000", 40, 47),
        ("..", 0, 47),
    ],
)
@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_periods_include_both_ends(period, first, last, zone):
    rows = np.flatnonzero(period_mask(period, HOURS.tz_localize(zone)))
    assert list(rows) == list(range(first, last + 1))


def test_chunks_offsets_and_options():
    assert list(period_mask("11..12", HOURS[10:14], offset=10)) == [False, True, True, False]
    assert period_mask("..2026-03-14T00:00Z", HOURS.tz_localize("Asia/Tokyo")).sum() == 10
    assert period_mask("04/03/2026..", HOURS, date_order="dmy").all()
    assert period_mask("2026-03-14..", HOURS, time_format="unix").all()


@pytest.mark.parametrize(
    ("period", "index", "message"),
    [
        ("2026-03-14", HOURS, "FROM..TO"),
        ("5..3", HOURS, "comes before"),
        ("Tuesday..", HOURS, "cannot read 'Tuesday'"),
        ("14.03.2026 6am..", HOURS, "cannot read '14.03.2026 6am'"),
        ("5..2026-03-14", HOURS, "cannot read '5'"),
        ("04/03/2026..", HOURS, "--date-order"),
        ("2026-03-14T06:00Z..", HOURS, "--timezone"),
        ("2026-03-14..", pd.RangeIndex(9), "no timestamps"),
    ],
)
def test_bad_periods(period, index, message):
    with pytest.raises(InputError, match=message):
        period_mask(period, index)


def test_the_sample_log(inputs, clean):
    labels = read_labels(inputs / "fault-log.csv", clean.index)
    assert list(labels) == ["normal"] * 25 + ["Feed filter blocked"] * 15


@pytest.mark.parametrize(
    "log",
    [
        "start,end,cause\n2,3,leak\n",
        "2,3,leak\n",
        "start,end,cause\n2,3,leak\n40000,50000,trip\n",
        "2026-03-14 02:00,2026-03-14 03:00,leak",
        "Shift log\n\nUrsache;Von;Bis;Wer\n leak ;14.03.2026 02:00;14.03.2026 03:00;night shift\n",
        "No,Stop,Start,Notes,Fault\n1,3/14/2026 3:00 AM,3/14/2026 2:00 AM,small,leak\n",
        "Start date,Start time,End date,End time,Cause\n2026-03-14,02:00,2026-03-14,03:00,leak\n",
        "start,end,cause\n2026-03-14 02:00,03:00,leak\n",
        "Date,From,To,Cause\n2026-03-14,2:00,3:00,leak\n",
        "start;end;cause\n14.3.2026 2.00;14.3.2026 3.00;leak\n",
        "start,end,cause\n2,2,leak\n3,3,Leak\n",
        "Start,End,Cause\n46095.0833333333,46095.125,leak\n",
    ],
)
def test_logs_as_people_keep_them(read, log):
    assert list(read(log, read_labels, index=HOURS[:5])) == ["normal"] * 2 + ["leak"] * 2 + [
        "normal"
    ]


def test_a_log_in_a_workbook():
    pd.DataFrame({"Start": HOURS[[23]], "End": HOURS[[24]], "Cause": "leak"}).to_excel("log.xlsx")
    assert list(np.flatnonzero(read_labels("log.xlsx", HOURS) == "leak")) == [23, 24]


def test_open_ends_and_overlaps(read):
    labels = read("start,end,cause\n2,3,trip\n1,,leak\n0,0,Normal\n", read_labels, index=HOURS[:5])
    assert list(labels) == ["normal", "leak", "trip", "trip", "leak"]
    for end in ["", "Ongoing"]:
        log = f"start,end,cause\n2026-03-15,{end},leak\n"
        assert read(log, read_labels, index=HOURS)[-1] == "leak"


@pytest.mark.parametrize(
    ("log", "message"),
    [
        ("", "no entries"),
        ("start,cause\n1,leak\n", "needs the columns"),
        ("start,end,cause\n1,2,\n", "lacks a start or a cause"),
        ("start,end,cause\n2026-03-15,2026-03-13,leak\n", "comes before"),
        ("start,end,cause\nMonday,2026-03-14,trip\n2026-03-15,2026-03-15,leak\n", "'Monday'"),
        ("start,end,cause\nMonday,Tuesday,trip\n2026-03-15,2026-03-15,leak\n", "'Monday'"),
    ],
)
def test_bad_logs(read, log, message):
    with pytest.raises(InputError, match=message):
        read(log, read_labels, index=HOURS)
