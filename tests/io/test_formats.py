"""The same table, saved in many ways, reads the same."""

import bz2
import csv
import gzip
import lzma
import re
import zipfile
from decimal import Decimal
from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from tefd_bayes import InputError, read_table
from tefd_bayes.io import reading_info


@pytest.mark.parametrize(
    "name",
    [
        "clean.csv",
        "title-and-units.csv",
        "semicolon-decimal-comma.csv",
        "utf16-tabs.txt",
        "newest-first.csv",
        "date-and-time-columns.csv",
        "long-by-tag.csv",
        "logger-header.dat",
        "weekday-and-zone.csv",
        "compact-times.csv",
        "year-month-day-columns.csv",
        "units-in-cells.csv",
    ],
)
def test_exports_equal_the_clean_file(inputs, clean, name):
    assert_frame_equal(read_table(inputs / name), clean, check_exact=True)


def test_units_travel_with_the_table(inputs):
    units = reading_info(read_table(inputs / "title-and-units.csv").iloc[5:]).units
    assert units == {"FIC-101.PV": "m3/h", "TI-204 Kühler": "°C", "PT_330": "bar"}


def test_units_below_a_loggers_header_and_within_cells(inputs, read):
    logger = (inputs / "logger-header.dat").read_text(encoding="utf-8")
    assert list(reading_info(read(logger)).units.values()) == ["m3/h", "degC", "bar"]
    first, *rest = logger.splitlines()
    as_wide = [first, rest[0] + ",a,b,c", rest[1] + ",V,V,V", *(f"{r},1,2,3" for r in rest[3:])]
    assert list(read("\n".join(as_wide)))[2:] == ["PT_330", "a", "b", "c"]
    units = reading_info(read_table(inputs / "units-in-cells.csv")).units
    assert list(units.values()) == ["m³/h", "°C", "bar"]


def test_a_querys_range_is_not_the_time(inputs, clean, read):
    text = (inputs / "annotated-long.csv").read_text(encoding="utf-8")
    for other in (
        re.sub(r"([^,]+),plant", r"value,\1", text),
        text + text.replace("double", "long"),
        text.replace(",2026", ",026", 1),  # one torn start does not make it move
    ):
        assert_frame_equal(read(other).tz_convert(None), clean)
    assert_frame_equal(read_table(inputs / "annotated-long.csv").tz_convert(None), clean)


def test_a_column_that_is_added_keeps_the_earlier_rows(inputs, clean):
    table = read_table(inputs / "column-added.csv")
    assert_frame_equal(table.drop(columns="LT-410"), clean)
    assert list(table["LT-410"].isna()) == [True] * 12 + [False] * 28


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_a_line_torn_anywhere_spoils_no_other_row(clean, read, quoting):
    lines = clean.to_csv(quoting=quoting).splitlines(keepends=True)
    for cut in range(1, len(lines[11]) - 8):
        for end in ("", "\n"):
            table = read("".join([*lines[:11], lines[11][:cut] + end, *lines[12:]]))
            assert_frame_equal(
                table.drop(table.index.difference(clean.index.delete([10, 11]))),
                clean.drop(clean.index[[10, 11]]),
            )
            assert_frame_equal(
                table.dropna(how="all").fillna(clean), clean.loc[table.dropna(how="all").index]
            )


def test_a_torn_name_is_no_tag_or_asset(read):
    rows = [f"2026-03-14 06:0{n},P-1,flow,{n}\n" for n in range(8)]
    for torn in ("2026-03-14 06:08,P\n", "2026-03-14 06:08,P-1,fl\n"):
        table = read("".join(["time,asset,tag,value\n", *rows, torn]))
        assert table.shape == (8, 1)
        assert "left out line 10" in " ".join(reading_info(table).notes)


def test_a_torn_line_is_named(inputs, clean):
    table = read_table(inputs / "torn-line.csv")
    assert_frame_equal(table, clean.drop(clean.index[[10, 11]]))
    assert reading_info(table).notes == ["left out line 12: it has 5 cells, not 4"]


@pytest.mark.parametrize("decimal", [None, ".", ","])
def test_a_typed_number_has_no_decimal_mark(inputs, read, decimal):
    assert read_table(inputs / "typed-numbers.xlsx", decimal=decimal)["PT_330"].iloc[0] == 2.681
    typed = pd.DataFrame({"a": [Decimal("2.681")], "b": np.float32(-999.9)}).to_parquet()
    np.testing.assert_array_equal(read(typed, decimal=decimal, missing=-999.9), [[2.681, np.nan]])


def test_words_are_states_only_where_a_tag_has_no_number(inputs, clean, read):
    table = read_table(inputs / "grade-column.csv")
    assert_frame_equal(table.drop(columns="grade"), clean)
    assert list(table["grade"]) == list(pd.read_csv(inputs / "grade-column.csv")["grade"])
    assert (table["grade"].dtype, reading_info(table).bad_values) == ("category", {})
    assert_frame_equal(read(table.reset_index().melt("time", var_name="tag").to_csv()), table)
    assert list(read(table[["grade", "PT_330"]].to_csv())) == ["grade", "PT_330"]
    late = read("a,b\n" + "1,Warming\n" * 100 + "1,5\n")
    assert reading_info(late).bad_values == {"b": {"Warming": 100}}


@pytest.mark.parametrize(("place", "code", "cause"), [(8, 1, "password"), (10, 9, "method")])
def test_a_zip_that_cannot_be_opened(read, place, code, cause):
    with zipfile.ZipFile(saved := BytesIO(), "w") as archive:
        archive.writestr("export.csv", "a\n1\n")
    content = bytearray(saved.getvalue())
    content[content.index(b"PK\1\2") + place] = code
    with pytest.raises(InputError, match=f"unpack this zip first.*{cause}"):
        read(bytes(content))


def test_status_words_are_missing_and_counted(inputs, clean):
    table = read_table(inputs / "status-words.csv")
    assert table.isna().sum().sum() == 6
    assert_frame_equal(table.fillna(clean), clean)
    assert reading_info(table).bad_values == {
        "FIC-101.PV": {"Pt Created": 1, "[-11059] No Good Data For Calculation": 1},
        "TI-204 Kühler": {"I/O Timeout": 2},
        "PT_330": {"Bad Input": 1, "#N/A": 1},
    }


def below_header(line):
    return lambda text: text.replace("\n", f"\n{line}\n", 1)


def semicolons(text):
    return re.sub(r"(\d)\.(\d)", r"\1,\2", text.replace(",", ";"))


SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "no last newline": str.rstrip,
    "dos end mark": lambda text: text + "\x1a",
    "blank lines": lambda text: text.replace("\n", "\n\n") + "  \n",
    "empty rows": lambda text: below_header(",,,")(text) + ",,,\n",
    "tabs": lambda text: text.replace(",", "\t"),
    "pipes": lambda text: text.replace(",", "|"),
    "spaces after commas": lambda text: text.replace(",", ", "),
    "spaces around commas": lambda text: text.replace(",", " , "),
    "last separator": lambda text: text.replace("\n", ",\n"),
    "last separator in data": lambda text: re.sub(r"(\.\d\d)\n", r"\1,\n", text),
    "sep line": lambda text: "sep=;\n" + semicolons(text),
    "thousands points": lambda text: semicolons(text).replace(";1", ";1."),
    "thousands spaces": lambda text: semicolons(text).replace(";1", ";1\xa0"),
    "thousands commas": lambda text: re.sub(r",1([\d.]+)", r',"1,\1"', text),
    "quoted decimal commas": lambda text: re.sub(r"(\d+)\.(\d+)", r'"\1,\2"', text),
    "padded title": lambda text: "Unit 4,,,\nExported,2026-03-15,,\nInterval,5,,\n,,,\n" + text,
    "times above": lambda text: "Trend\n2026-03-15 10:00\n\n" + text,
    "comments": lambda text: "# exported, by night\n# " + text,
    "groups above": lambda text: ",Feed,,Cooler\n" + text,
    "descriptions": below_header("Description,Feed flow,Cooler outlet,Head pressure"),
    "ranges": below_header("Max,2000,100,10"),
    "totals": lambda text: text + "Total,49048.45,3439.80,107.83\n",
    "footer": lambda text: text + "\n(40 rows affected)\n",
    "appended twice": lambda text: ("\ufeffTrend\n" + text) * 2,
    "remarks": lambda text: text.replace("\n", ',"fine,\nall"\n').replace(
        '"fine,\nall"', "Notes", 1
    ),
    "cut short": lambda text: text + "2026-03-14 09:20:00,11",
    **{
        encoding: lambda text, encoding=encoding: text.encode(encoding)
        for encoding in ["utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
    },
    **{m.__name__: lambda text, m=m: m.compress(text.encode()) for m in [gzip, bz2, lzma]},
    "fast bz2": lambda text: bz2.compress(text.encode(), 1),
}


@pytest.mark.parametrize("way", SAVED)
def test_ways_of_saving(inputs, clean, read, way):
    text = (inputs / "clean.csv").read_text(encoding="utf-8")
    assert_frame_equal(read(SAVED[way](text)), clean, check_exact=True)


def test_tables_written_by_pandas(clean, read):
    flat = clean.reset_index()
    for content in [
        clean.to_csv(quoting=csv.QUOTE_ALL),
        clean.to_csv(sep=" "),
        clean.to_csv(float_format="%.6E"),
        flat.to_csv(),
        flat.iloc[:, [1, 2, 3, 0]].to_csv(index=False),
        clean.to_parquet(),
        clean.rename_axis(None).to_parquet(),
        flat.set_axis(np.random.default_rng(0).permutation(40)).to_parquet(),
        flat.astype(str).to_parquet(),
        flat.melt("time", var_name="tag").astype({"tag": "category"}).to_parquet(),
    ]:
        assert_frame_equal(read(content), clean)


@pytest.mark.filterwarnings("error:.*load_merged_cells")
def test_workbooks_and_zips(clean, read):
    with pd.ExcelWriter("book.xlsx") as book:
        pd.DataFrame({"about": [1]}).to_excel(book, sheet_name="Cover", index=False)
        clean.to_excel(book, sheet_name="Data", startrow=2, startcol=1)
    assert_frame_equal(read_table("book.xlsx"), clean)
    assert list(read_table("book.xlsx", sheet="Cover")) == ["about"]
    with pytest.raises(InputError, match="'Cover', 'Data'"):
        read_table("book.xlsx", sheet="Other")
    with zipfile.ZipFile(content := BytesIO(), "w") as archive:
        archive.writestr("export.csv", clean.to_csv())
    assert_frame_equal(read(content.getvalue()), clean)


def test_workbook_errors_and_midnight(read):
    times = pd.date_range("2026-03-04 23:00", periods=3, freq="h")
    pd.DataFrame({101: [1.5, "#DIV/0!", 2], "b": 1.25}, times).to_excel("book.xlsx")
    table = read_table("book.xlsx")
    assert list(table.index) == list(times)
    np.testing.assert_array_equal(table["101"], [1.5, np.nan, 2])
    held = read_table("book.xlsx", max_gap="5h")
    assert reading_info(held).bad_values == {"101": {"#DIV/0!": 1}}


def test_other_code_pages_take_an_option(read):
    content = "Давление;Температура\n1,5;2,5\n".encode("cp1251")
    assert "--encoding" in reading_info(read(content)).notes[0]
    assert list(read(content, encoding="cp1251")) == ["Давление", "Температура"]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "utf-16-be", "utf-32-le"])
@pytest.mark.parametrize("names", ["débit,température", "m³/h [°C],±½", "Kühler,“x” – €"])
def test_names_survive_their_encoding(read, names, encoding):
    assert list(read(f"{names}\n1.5,2.5\n".encode(encoding))) == names.split(",")


def test_noise_does_not_change_the_encoding(clean, read):
    assert_frame_equal(read(clean.to_csv().encode() + b"\xff\xfe,\x00,1,2,3\n"), clean)


nan = np.nan


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1.5\n2.5\n", {"x1": [1.5, 2.5]}),
        ("flow\n1,5\n2,5\n", {"flow": [1.5, 2.5]}),
        ("Feed flow\n1.5\nBad Input\n2\n", {"Feed flow": [1.5, nan, 2]}),
        ("1,5\n2,6\n", {"x1": [1, 2], "x2": [5, 6]}),
        ("a,b\n1,5\n2,6\n", {"a": [1, 2], "b": [5, 6]}),
        ("a,b\n1,5\n,\n2,6\n,\n", {"a": [1, nan, 2], "b": [5, nan, 6]}),
        ("a,b\nBad,N/A\n1,5\n2,6\n", {"a": [nan, 1, 2], "b": [nan, 5, 6]}),
        ("a,b\nOffline,Offline\n1,5\n2,6\n", {"a": [nan, 1, 2], "b": [nan, 5, 6]}),
        ("a,b\nOffline,4\n1,5\n2,6\n", {"a": [nan, 1, 2], "b": [4, 5, 6]}),
        ("a,b\n1\n1,5\n2,6\n", {"a": [1, 1, 2], "b": [nan, 5, 6]}),
        ("Bad,4\n1,5\n2,6\n", {"x1": [nan, 1, 2], "x2": [4, 5, 6]}),
        ("a,b\nOffline,5\nOffline,6\n", {"a": [nan, nan], "b": [5, 6]}),
        ("a,b\n,5\n,6\n", {"a": [nan, nan], "b": [5, 6]}),
        ("a,101\n1.5,5\n2.5,6\n", {"a": [1.5, 2.5], "101": [5, 6]}),
        (",0,1\n0,1.5,5\n1,2.5,6\n", {"0": [1.5, 2.5], "1": [5, 6]}),
        ('"a","b"\n"1",7,5\n"2",8,6\n', {"a": [7, 8], "b": [5, 6]}),
        ("a,b\n1,2\nb,a\n3,4\n", {"a": [1, 4], "b": [2, 3]}),
        ("a,b,c\n1,2,3\n1,2,3\na,c\n3,4\n", {"a": [1, 1, 3], "b": [2, 2, nan], "c": [3, 3, 4]}),
        ("1 2 3\n4 5\n6 7 8\n9 1 2\n", {"x1": [1, 6, 9], "x2": [2, 7, 1], "x3": [3, 8, 2]}),
        ('a,b\n1,2\n3,"4\n5,6\n', {"a": [1, 5], "b": [2, 6]}),
        ("flow\n\n1\n\n2\n3\n4\n\n", {"flow": [nan, 1, nan, 2, 3, 4]}),
        ("flow\n\n1\n\n2\n\n3\n\n", {"flow": [1, 2, 3]}),
        ("a;b\n1,5 bar;2°C\nBad;3°C\n", {"a": [1.5, nan], "b": [2, 3]}),
        (
            '{"a": 1.234, "b": {"c": true}}\n{"d": "2,5"}',
            {"a": [1.234, nan], "b.c": [1, nan], "d": [nan, 2.5]},
        ),
        ("a,b\n1.5V,2 deg C\n2.5V,3 deg C\n", {"a": [1.5, 2.5], "b": [2, 3]}),
        ("a,a,a\n1,2,3\n", {"a": [1], "a (2)": [2], "a (3)": [3]}),
        ("# a b\n 1  5\n 2\t6 \n", {"a": [1, 2], "b": [5, 6]}),
        ("1,5 2,5\n3,5 4,5\n", {"x1": [1.5, 3.5], "x2": [2.5, 4.5]}),
        ("1 200\n2 300\n", {"x1": [1, 2], "x2": [200, 300]}),
        ("t,T\n0,5\n0.5,6\n", {"T": [5, 6]}),
        (
            "TS,a\n30000.5,5\n30009.5,6\n30001.5,7\n",
            {"TS": [30000.5, 30009.5, 30001.5], "a": [5, 6, 7]},
        ),
        ("Time (s),a\n36000,5\n36001,6\n", {"a": [5, 6]}),
        ("pump,a\nON,5\nOff,Off\nBad,6\n", {"pump": [1, 0, nan], "a": [5, nan, 6]}),
        ("a;b\n86,350;1,200\n", {"a": [86.35], "b": [1.2]}),
        ("a;b\n1.234;0,5\n", {"a": [1234], "b": [0.5]}),
        ("a;b\n1.234;2.345\n", {"a": [1.234], "b": [2.345]}),
        ("a,b,c,d\n(1.5),2.5-,−3,45%\n", {"a": [-1.5], "b": [-2.5], "c": [-3], "d": [45]}),
        ("a,b\n1,2\ninf,1e999\n0x10,E5\n", {"a": [1, nan, nan], "b": [2, nan, nan]}),
        ('6" pipe,=1+1,<script>\n1,2,3\n', {'6" pipe': [1], "=1+1": [2], "<script>": [3]}),
    ],
)
def test_small_tables(read, text, expected):
    assert_frame_equal(read(text), pd.DataFrame(expected, dtype=float))


def test_options_override_what_is_assumed(read):
    assert read("a\tb\n1,234\t2\n", decimal=",").iloc[0, 0] == 1.234
    assert read("a\tb\n1,234\t2\n", decimal=".").iloc[0, 0] == 1234
    assert list(read("101,102\n1,2\n", header=1)) == ["101", "102"]
    assert list(read("x,y\n\na,b\n1,2\n", header=3)) == ["a", "b"]
    assert len(read("a,b\n1,2\n", header=0)) == 2
    assert read("a:b\n1:2\n", delimiter=":").shape == (1, 2)
    assert list(read("hours,a\n1,5\n2,6\n", keep="hours")) == ["hours", "a"]
    table = read("a\n-9999.0\n1\n", missing=-9999)
    assert reading_info(table).bad_values == {"a": {"-9999": 1}}


def test_bare_numbers_are_transposed_only_if_lines_look_like_tags(read):
    values = np.random.default_rng(0).normal(np.arange(12) * 50, 1, (40, 12))

    def saved(matrix):
        np.savetxt(content := BytesIO(), matrix)
        return content.getvalue()

    np.testing.assert_array_equal(read(saved(values.T)), values)
    np.testing.assert_array_equal(read(saved(values[:5])), values[:5])
    assert read(saved(values.T), layout="wide").shape == (12, 40)


def test_named_lines_can_be_transposed(clean, read):
    assert_frame_equal(read(clean.T.to_csv(), layout="transposed"), clean)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "export: it is empty"),
        ("a,b\n", {}, "no rows of data"),
        ("some words\nmore words\nthe end\n", {}, "no good number"),
        ("a\tb\n1,234\t2\n", {}, "'1,234' reads both.*--decimal"),
        ("a,b\n" + "1,2\n3,4\n5,6,7\n" * 6, {}, "6 lines.*line 4: it has 3 cells, not 2"),
        ("a,b\n1,5,2,5\n3,5,4,5\n", {}, "has 4 cells, not 2"),
        ("time,a\n2026-03-14,2\nb,a\n3,4\n", {}, "layout changes"),
        (gzip.compress(b"a\n1\n" * 99)[:-9], {}, "damaged"),
        (b"BZh91AY&SY not really", {}, "damaged"),
        (b"PAR1 not really", {}, "Parquet"),
        (b"\xd0\xcf\x11\xe0 not really", {}, "workbook"),
        (np.random.default_rng(0).bytes(999), {}, "--encoding"),
        ("a\n1\n", {"seperator": ","}, "no reading option"),
        ("a\n1\n", {"encoding": "klingon"}, "--encoding"),
        ("a\n1\n", {"interval": "5"}, "with its unit"),
        ("a\n1\n", {"interval": "5min"}, "needs timestamps"),
        ("a\n1\n", {"timezone": "Mars/Olympus"}, "--timezone"),
        ("a\n1\n", {"time_column": "b"}, "no 'b' among 'a'"),
    ],
)
def test_refusals_name_the_cause(read, content, options, message):
    with pytest.raises(InputError, match=message):
        read(content, **options)


def test_damaged_files_give_a_table_or_a_message(inputs, read):
    rng = np.random.default_rng(0)
    samples = [path.read_bytes()[:700] for path in sorted(inputs.glob("*-*"))]
    tables = 0
    for _ in range(80):
        content = bytearray(samples[rng.integers(len(samples))][: rng.integers(20, 700)])
        for place in rng.integers(len(content), size=3):
            content[place] = rng.choice(list(b',;\n"\t :-./09aT\0\xff'))
        try:
            table = read(bytes(content))
        except InputError:
            continue
        tables += 1
        assert set(map(str, table.dtypes)) <= {"float64", "category"}
        assert not table.index.hasnans
    assert tables > 20


def test_public_files_need_no_option(real_data):
    refinery = read_table(real_data / "petrobras" / "real_process_data.csv")
    assert refinery.shape == (3169, 108)
    assert refinery.isna().sum().sum() == 498
    for path in (real_data / "skab").glob("*.csv"):
        expected = pd.read_csv(path, sep=";", index_col=0).drop(columns=["anomaly", "changepoint"])
        np.testing.assert_allclose(read_table(path), expected)
    folder = real_data / "tep-braatz"
    normal, test = read_table(folder / "d00.dat"), read_table(folder / "d00_te.dat")
    np.testing.assert_array_equal(normal, np.loadtxt(folder / "d00.dat").T)
    assert test.shape == (960, 52)
    assert list(normal) == list(test)
