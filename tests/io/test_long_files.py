"""Chunks, memory, and the limits."""

import tracemalloc
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.csv
import pytest
from pandas.testing import assert_frame_equal

from tefd_bayes import InputError, read_table
from tefd_bayes.io import limits, read_chunks, reading_info, source, table, text


@pytest.fixture
def small_blocks(monkeypatch):
    """Make a small file take the path of a huge one."""
    monkeypatch.setattr(source, "BLOCK_BYTES", 1 << 14)
    monkeypatch.setattr(table, "CHUNKED_MEMORY_BYTES", 1 << 14)


def history(rows=2000, tags=5):
    rng = np.random.default_rng(0)
    index = pd.date_range("2026-01-01", periods=rows, freq="10min", name="time", unit="us")
    values = rng.normal(0, 100, (rows, tags)).round(3)
    values[rng.random(values.shape) < 0.01] = np.nan
    return pd.DataFrame(values, index, [f"tag{n}" for n in range(tags)])


@pytest.mark.parametrize(
    "save",
    [
        lambda t: t.to_csv(na_rep="Bad"),
        lambda t: t.to_csv(na_rep="Störung", sep=";", decimal=",").encode("cp1252"),
        lambda t: t.to_csv(quoting=1, lineterminator="\r\n").encode("utf-16"),
        lambda t: t.to_csv(lineterminator="\r"),
        lambda t: t.to_csv(date_format="%d/%m/%Y %H:%M"),  # settled only by the 13th
        lambda t: t[::-1].to_csv(),
        lambda t: t[:1500].to_csv() + t[1000:].to_csv(),
        lambda t: t.reset_index().melt("time", var_name="tag").to_csv(index=False),
        lambda t: t.to_parquet(),
    ],
)
def test_chunks_and_blocks_give_the_whole_table(small_blocks, read, save):
    expected = history()
    whole = read(save(expected))
    assert_frame_equal(whole, expected, check_exact=True, check_freq=False)
    chunks = list(read_chunks("export", chunk_rows=300))
    assert len(chunks) == 7
    assert_frame_equal(pd.concat(chunks), whole, check_exact=True)
    counts = [Counter(reading_info(chunk).bad_values.get("tag0")) for chunk in chunks]
    assert sum(counts, Counter()) == reading_info(whole).bad_values["tag0"]


def test_chunks_need_less_memory_than_the_table(small_blocks, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", 1 << 16)
    expected = history(rows=40_000, tags=40).fillna(0)
    pyarrow.csv.write_csv(pyarrow.table(expected.reset_index()), "export")
    next(read_chunks("export"))  # imports
    tracemalloc.start()
    rows = sum(map(len, read_chunks("export", chunk_rows=2000)))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert rows == len(expected)
    assert peak < expected.size * 8 / 2


def test_odd_lines_and_new_columns_in_later_blocks(small_blocks, monkeypatch, read):
    monkeypatch.setattr(text, "_PIECE_BYTES", 1 << 10)
    expected = history()
    lines = expected[:1200].drop(columns="tag4").to_csv().splitlines(keepends=True)
    lines[900] = lines[900][:25] + lines[899]
    lines[1100] = "?" + lines[1100][5:]
    found = read("".join(lines) + expected[1200:].iloc[:, ::-1].to_csv())
    expected.iloc[:1200, 4] = np.nan
    assert_frame_equal(found, expected.drop(expected.index[[899, 1099]]), check_exact=True)
    assert_frame_equal(pd.concat(read_chunks("export", chunk_rows=300)), found)
    notes = " ".join(reading_info(found).notes)
    assert "line 901: it has 6 cells" in notes
    assert "line 1101: '?01-08" in notes


def test_a_long_layout_takes_less_than_twice_its_size(small_blocks, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", 1 << 17)
    history(10_000, 30).reset_index().melt("time", var_name="tag").to_csv("export", index=False)
    tracemalloc.start()
    read_table("export")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2 * Path("export").stat().st_size


def test_a_wide_table_is_not_held_twice(monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", 1 << 16)
    expected = history(rows=20_000, tags=40).fillna(0)
    pyarrow.csv.write_csv(pyarrow.table(expected.reset_index()), "export")
    tracemalloc.start()
    found = read_table("export")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    np.testing.assert_array_equal(found, expected)
    assert peak < 1.6 * expected.size * 8


def test_more_rows_than_the_first_lines_suggest(small_blocks, read):
    expected = history()
    expected[300:] = expected[300:].round(-2)
    assert_frame_equal(read(expected.to_csv()), expected, check_freq=False)


def test_limits_are_above_a_year_of_minutes_by_a_thousand_tags():
    limits.check_size(527_040, 1000)
    limits.check_size(527_040 * 1000, 1, long=True)


def test_too_many_tags(read):
    names = [f"t{n}" for n in range(limits.MAX_TAGS + 1)]
    with pytest.raises(InputError, match="limit of 10,000 tags"):
        read(",".join(names) + "\n" + ",".join("1" * len(names)) + "\n")
    with pytest.raises(InputError, match="limit of 10,000 tags"):
        read("tag,time,value\n" + "".join(f"{name},2026-03-14,1\n" for name in names))


@pytest.mark.parametrize("save", [pd.DataFrame.to_csv, pd.DataFrame.to_parquet])
@pytest.mark.parametrize("limit", ["MAX_ROWS", "MAX_CELLS"])
def test_too_much_is_refused_before_it_is_parsed(monkeypatch, save, limit):
    save(history(), "export")
    monkeypatch.setattr(limits, limit, 1999)
    monkeypatch.setattr(source, "BLOCK_BYTES", 1 << 10)
    monkeypatch.delattr(table, "_judge_bad_lines")
    with pytest.raises(InputError, match="limit of 1,999"):
        read_table("export")


def test_limits_hold_for_compressed_files_and_endless_lines(monkeypatch, small_blocks):
    history().to_csv("export.gz")
    monkeypatch.setattr(limits, "MAX_ROWS", 1999)
    with pytest.raises(InputError, match="limit of 1,999 rows"):
        read_table("export.gz")
    monkeypatch.setattr(limits, "MAX_LINE_BYTES", 1 << 15)
    Path("line").write_bytes(b"1" * (1 << 17))
    with pytest.raises(InputError, match="line is longer"):
        read_table("line")


def test_too_fine_a_grid_is_refused(inputs):
    with pytest.raises(InputError, match="longer --interval"):
        read_table(inputs / "clean.csv", interval="1us", max_gap="5min")
