import gzip

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from tefd_bayes import InputError, read_table
from tefd_bayes.io import TableStream, reading_info


def follow(content, size, **options):
    stream = TableStream(**options)
    tables = [stream.feed(content[at : at + size]) for at in range(0, len(content), size)]
    return pd.concat([*tables, stream.close()])


@pytest.mark.parametrize("size", [1, 401])
@pytest.mark.parametrize(
    "name",
    [
        "title-and-units.csv",
        "semicolon-decimal-comma.csv",
        "utf16-tabs.txt",
        "date-and-time-columns.csv",
        "status-words.csv",
        "long-with-quality.csv",
        "clock-change.csv",
        "torn-line.csv",
        "column-added.csv",
        "logger-header.dat",
    ],
)
def test_however_it_is_cut_it_reads_as_the_file_does(inputs, name, size):
    assert_frame_equal(follow((inputs / name).read_bytes(), size), read_table(inputs / name))


def test_a_half_written_line_is_held_back():
    stream = TableStream()
    assert stream.feed(b"Report,Unit 4\nInterval,5\n") is None
    assert stream.feed(b"time,a\n,bar\n2026-03-14 06:00,12") is None
    table = stream.feed(b"46.5\n2026-03-14 06:05,Bad\n2026-03-14 06:10,3")
    np.testing.assert_array_equal(table["a"], [1246.5, np.nan])
    assert reading_info(table).units == {"a": "bar"}
    assert list(stream.close()["a"]) == [3]


@pytest.mark.parametrize("name", ["title-and-units.csv", "utf16-tabs.txt"])
def test_a_repeated_header_is_skipped(inputs, clean, name):
    assert_frame_equal(follow((inputs / name).read_bytes() * 2, 61), pd.concat([clean, clean]))


def test_a_quoted_line_break_does_not_end_the_row():
    table = follow(b'a,b,Notes\n1,2,\n3,4,"one\n5,6,two"\n7,8,\n', 1)
    assert table["a"].to_dict() == {0: 1, 1: 3, 2: 7}


@pytest.mark.parametrize("long", [False, True])
def test_the_repeated_hour(inputs, long):
    wide = read_table(inputs / "clock-change.csv")
    saved = wide.rename_axis(columns="tag").stack().rename("value") if long else wide
    expected = read_table(inputs / "clock-change.csv", timezone="America/New_York")
    assert_frame_equal(follow(saved.to_csv().encode(), 120, timezone="America/New_York"), expected)


def test_uneven_readings_need_an_interval(read):
    rng = np.random.default_rng(0)
    times = pd.Timestamp("2026-03-14") + pd.to_timedelta(np.cumsum(rng.integers(5, 60, 900)), "s")
    log = pd.DataFrame({"tag": list("abc") * 300, "value": rng.random(900)}, times)
    content, options = log.to_csv().encode(), {"interval": "1min", "max_gap": "2min"}
    assert_frame_equal(follow(content, 700, **options), read(content, **options))
    with pytest.raises(InputError, match="--interval"):
        follow(content, 700)


def test_what_cannot_be_followed_is_refused(inputs):
    for name, message in [("newest-first.csv", "newest row"), ("long-by-tag.csv", "sorted by tag")]:
        with pytest.raises(InputError, match=message):
            follow((inputs / name).read_bytes(), 50)
    with pytest.raises(InputError, match="not plain text"):
        follow(gzip.compress(b"a\n1\n"), 50)
    with pytest.raises(InputError, match="several assets"):
        follow((inputs / "two-assets.csv").read_bytes(), 50)


def test_a_units_row_that_arrives_alone():
    for encoding in ("cp1252", "utf-8"):
        stream = TableStream()
        lines = ["time,a\n", ",°C\n", "2026-03-14 06:00,1.5\n"]
        *_, table = [stream.feed(line.encode(encoding)) for line in lines]
        assert reading_info(table).units == {"a": "°C"}


@pytest.mark.parametrize("header", [None, 1])
@pytest.mark.parametrize("start", [b"", b"\0" * 99, b"time,b,a\n"])
def test_a_later_file_goes_by_the_earlier_ones_dialect(start, header):
    dialect = {}
    TableStream(dialect=dialect).feed(b"time,b,a\n03/14/2026 06:00,1,2\n")
    table = follow(
        start + b"04/01/2026 06:00,3,4\n04/01/2026 06:05,5,6\n", 7, dialect=dialect, header=header
    )
    assert table["a"].to_dict() == {
        pd.Timestamp("2026-04-01 06:00"): 4,
        pd.Timestamp("2026-04-01 06:05"): 6,
    }


def test_json_lines_read_as_the_table_does(clean):
    long = clean.rename_axis(columns="tag").stack().rename("value")
    for table in (clean, long):
        content = table.reset_index().to_json(orient="records", lines=True, date_format="iso")
        assert_frame_equal(follow(content.encode() + b"{torn\n", 300), clean)
