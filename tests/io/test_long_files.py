"""Chunks, the compiled short cut, and the limits."""

import tracemalloc
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.csv
import pytest
from pandas.testing import assert_frame_equal

from tefd_bayes import InputError, read_table
from tefd_bayes.io import bulk, limits, parser, read_chunks, reading_info, scan, source, table


@pytest.fixture
def small_blocks(monkeypatch):
    """Make a small file take the path of a huge one."""
    for module in (source, scan):
        monkeypatch.setattr(module, "BLOCK_BYTES", 1 << 14)
    monkeypatch.setattr(scan, "COMPILED_FROM_BYTES", 0)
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
    next(read_chunks("export"))  # imports and compiles
    tracemalloc.start()
    rows = sum(map(len, read_chunks("export", chunk_rows=2000)))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert rows == len(expected)
    assert peak < expected.size * 8 / 2


@pytest.mark.parametrize(("delimiter", "mark"), [(",", "."), (";", ","), ("\t", ".")])
def test_compiled_pass_equals_the_general_code(delimiter, mark):
    rng = np.random.default_rng(0)
    odd = ["", "-", "-0", "1.", ".5", "+1", " 2", "1e5", "1.2.3", "Bad 7", '"3.5"', '"x"', "-9"]
    odd += ["9007199254740993", "0.1234567890123456789", "1" * 25, "ON", "é", "inf"]
    plain = [f"{x:.{rng.integers(17)}f}" for x in rng.normal(0, 1000, 300)]
    cells = rng.choice(plain + odd * 5, (500, 3))
    lines = [delimiter.join(["2026-03-14", *row, "OFF"]).replace(".", mark) for row in cells]
    options = parser.ReadOptions.of(missing=-9, decimal=mark)
    names, sample = ["time", "a", "b", "c", "pump"], ["2026-03-14", "1", "2", "3", "ON"]
    head = parser.Head(names, [""] * 5, [sample], delimiter)
    reader = parser.Parser(head, "", options, parser.Notes())
    text = "\r\n".join([*lines, ""]).encode()
    fast, slow = (
        bulk.parse_regular(text, reader),
        reader.parse(scan.split(text, head, reader.notes)),
    )
    np.testing.assert_array_equal(fast.values.view("u8"), slow.values.view("u8"))
    assert fast.text.equals(slow.text)
    for irregular in ["", "1,2", "1,2,3,4,5,6", '1,2,3,4,"5', '1,"a""b",3,4,5', "time,a,b,c,pump"]:
        line = irregular.replace(",", delimiter).encode() + b"\n"
        assert bulk.parse_regular(text + line, reader) is None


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
    monkeypatch.delattr(parser.Parser, "parse")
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
