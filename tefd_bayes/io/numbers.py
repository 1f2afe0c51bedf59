"""Cells to floats.

A cell that is no number becomes a NaN that carries a code for its text in its spare bits. The text
so follows the cell through sorting, alignment and chunking. Once the table is final, it is counted
as the reason for a bad value, or turns out to be the state of a tag that holds no numbers.
"""

import re
import zlib
from collections import Counter
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tefd_bayes._shared.errors import InputError
from tefd_bayes.io import cells
from tefd_bayes.io.columns import Columns
from tefd_bayes.io.options import option

EMPTY, NOT_LOGGED, OTHER = "empty", "not logged", "other text"
_QUIET_NAN, _CODE_BITS = 0x7FF8 << 48, 0xFFFF_FFFF
_REASONS_KEPT = 10_000
_PLAIN = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}(\1\d{3})+")
_SWAP_MARKS = bytes.maketrans(b".,", b",.")


class Reasons:
    """Why values are no numbers."""

    def __init__(self) -> None:
        self._texts = {0: "NaN"}
        self.words: set[str] = set()  # the reasons that are a cell's own text, and no known status

    def mark(self, reason: str, is_word: bool = False) -> float:
        """Return the NaN that stands for a reason."""
        code = zlib.crc32(reason.encode())
        if len(self._texts) < _REASONS_KEPT:
            self._texts[code] = reason
            self.words.update([reason] * is_word)
        return float(np.uint64(_QUIET_NAN | code).view(np.float64))

    def has(self, values: np.ndarray, reason: str) -> np.ndarray:
        """Tell the values that are bad for one reason."""
        return values.view(np.uint64) == np.float64(self.mark(reason)).view(np.uint64)

    def count(self, marks: np.ndarray, most: int) -> Counter[str]:
        """Count NaNs by reason; all but the `most` common are other text."""
        codes, counts = np.unique(marks.view(np.uint64) & _CODE_BITS, return_counts=True)
        tally: Counter[str] = Counter()
        for rank, n in enumerate(np.argsort(-counts, kind="stable")):
            tally[self._texts.get(int(codes[n]), OTHER) if rank < most else OTHER] += int(counts[n])
        return tally


class Block(NamedTuple):
    """Consecutive lines of a file, with their values read but not yet their times."""

    columns: Columns
    values: np.ndarray  # a row for each column of values
    stamps: list[pa.ChunkedArray]  # the cells of each clock
    other: dict[str, tuple[np.ndarray, list[str]]]  # the other roles' cells, encoded
    blank: np.ndarray  # the lines in which no column of values has anything
    lines: np.ndarray


class Numbers:
    """Reads the values below one header, as the file spells them."""

    def __init__(self, columns: Columns, reasons: Reasons) -> None:
        head, options, places = columns.head, columns.options, columns.values
        self.columns, self._reasons, self._semicolons = columns, reasons, head.delimiter == ";"
        self.units = {n: unit for n in places if (unit := cells.shared_unit(head.column(n)))}
        bare = [n for n in places if n not in self.units]
        self.plain = [n for n in bare if all(map(cells.is_number, head.column(n)))]
        sample = [cells.split_unit(cell)[0] for n in places[:200] for cell in head.column(n)]
        marks = Counter(filter(None, map(_decimal_mark, sample)))
        # Unless the file shows one mark alone, 1.234 and 1,234 cannot be taken for thousands.
        self._settled = bool(options.decimal) or len(marks) == 1
        self.decimal_mark = options.decimal or max(".,", key=marks.__getitem__)
        if not (self._settled or marks) and self._semicolons and "," in "".join(sample):
            self.decimal_mark = ","
        if self.decimal_mark == "," and not options.decimal:
            columns.notes.add(f"read commas as decimal marks; see {option('decimal')}")

    def parse(self, table: pa.Table, lines: np.ndarray) -> Block:
        """Read the values of some lines. Safe to call from several threads."""
        columns, mark, found = self.columns, self._reasons.mark, table.columns
        for place, unit in self.units.items():  # in the long layout, each tag has its own
            suffix = r"[\s\pZ]+[^\d\s]\S*" if columns.long else rf"[\s\pZ]*\Q{unit}\E"
            text = found[place].cast(pa.string())
            found[place] = pc.replace_substring_regex(text, rf"(\d){suffix}\s*$", r"\1")
        values, texts = np.empty((len(columns.values), len(table))), {}
        empty = pa.scalar(mark(EMPTY))
        for number, column in enumerate(found[place] for place in columns.values):
            if (kind := column.type) != pa.float64():
                if pa.types.is_decimal(kind):  # by way of text, which rounds once
                    column = column.cast(pa.string())
                elif pa.types.is_temporal(kind) or not pa.types.is_primitive(kind):
                    texts[number] = column.cast(pa.string()).chunks
                    continue
                column = column.cast(pa.float64(), safe=False)
            values[number] = pc.coalesce(column, empty) if column.null_count else column
        if texts:  # one pass is faster than many
            text = pa.concat_arrays([*chain(*texts.values())]).fill_null("")
            values[[*texts]] = self._read_text(text).reshape(len(texts), -1)
        values[np.isinf(values)] = mark("infinite")
        for code in columns.options.missing:  # it may have been stored in single precision
            values[np.isclose(values, float(code), rtol=6e-8, atol=0)] = mark(code)
        blank = self._reasons.has(values[0], EMPTY)
        blank[blank] = self._reasons.has(values[:, blank], EMPTY).all(axis=0)
        for series, place in zip(values, columns.values, strict=True):
            if place in columns.quality:
                codes, qualities = encode(found[columns.quality[place]])
                marks = np.array(list(map(self._judge, qualities)))[codes]
                np.copyto(series, marks, where=np.isnan(marks) & ~self._reasons.has(series, EMPTY))
        other = {role: encode(table[place]) for role, place in columns.other.items()}
        return Block(columns, values, [c.cells(table) for c in columns.clocks], other, blank, lines)

    def _judge(self, quality: str) -> float:
        """Return 0 for a good reading's quality, or else the mark of a bad value."""
        if good := self.columns.options.good_quality:
            is_good = quality.lower() in (cells.whole(code).lower() for code in good)
        elif cells.is_number(quality) or cells.is_switch(quality) or quality.startswith("0x"):
            raise InputError(
                f"quality codes such as {quality!r} differ by vendor (good is 1 in WinCC, 0 in "
                f"IP.21, 192 in OPC); name the good one with {option('good_quality')}, or ignore "
                f"them with {option('quality_column', 'none')}"
            )
        else:
            is_good = quality.lower().startswith("good") or quality.lower() in ("", "ok")
        return 0.0 if is_good else self._reasons.mark(f"quality {quality[:40]}")

    def _read_text(self, text: pa.StringArray) -> np.ndarray:
        values = plain_numbers(text, self.decimal_mark)
        odd = np.flatnonzero(np.isnan(values))
        words = text.take(odd).dictionary_encode()
        meanings = np.array(list(map(self._read_cell, words.dictionary.to_pylist())))
        values[odd] = meanings[words.indices.to_numpy()]
        return values

    def _read_cell(self, cell: str) -> float:
        """Read what Arrow cannot: words, thousands separators, and the other decimal mark."""
        text = cells.plain_digits(cell)
        if text.lower().lstrip("+-") in ("inf", "infinity", "∞"):
            return np.inf
        if cells.is_number(text):
            text = re.sub(r"[ '’%]", "", text).lower().replace("d", "e")
            mark = _decimal_mark(text) or self.decimal_mark
            if not self._settled and _EITHER_WAY.fullmatch(text):
                if "," in text and not self._semicolons:
                    raise InputError(
                        f"{cell!r} reads both as a fraction and as thousands; "
                        f"name the decimal mark with {option('decimal')}"
                    )
                mark = text[-4]
            with suppress(ValueError):
                return float(text.replace("," if mark == "." else ".", "").replace(",", "."))
        word = cells.tidy(cell)[:60]
        return self._reasons.mark(word or EMPTY, is_word=bool(word) and not cells.is_status(word))


def _decimal_mark(text: str) -> str | None:
    """Return the decimal mark that a number proves; 12 and 1,234 prove none."""
    marks = re.findall(r"[.,]", text)
    if not marks or _EITHER_WAY.fullmatch(text) or not cells.is_number(text):
        return None
    return marks[-1].translate({44: 46, 46: 44}) if _GROUPED.fullmatch(text) else marks[-1]


def plain_numbers(text: pa.StringArray, decimal_mark: str) -> np.ndarray:
    """Cast cells such as -1.5e3, and give NaN for the rest."""
    _, offsets, data = text.buffers()
    data = pa.py_buffer(bytes(data).translate(_SWAP_MARKS)) if decimal_mark == "," else data
    # Nearly all words end in a letter: with those masked, the cast seldom needs the slow pattern.
    ends, size = np.frombuffer(offsets, np.int32)[: len(text) + 1], len(text)
    if ends[-1] and b" " not in (last := np.frombuffer(data, "S1").take(ends[1:] - 1)).tobytes():
        likely = (last.view(np.uint8) - np.uint8(ord("0")) < 10) & (ends[1:] > ends[:-1])
        valid = pa.py_buffer(np.packbits(likely, bitorder="little"))
        with suppress(pa.ArrowInvalid):
            return np.array(pa.StringArray.from_buffers(size, offsets, data, valid).cast("double"))
    text = pc.ascii_trim_whitespace(pa.StringArray.from_buffers(size, offsets, data))
    return np.array(pc.if_else(pc.match_substring_regex(text, _PLAIN), text, None).cast("double"))


def encode(column: pa.ChunkedArray) -> tuple[np.ndarray, list[str]]:
    """Return a code for each cell, and the distinct texts, tidied, in order of appearance."""
    coded = column.cast(pa.string()).fill_null("").dictionary_encode().combine_chunks()
    return coded.indices.to_numpy(), list(map(cells.whole, coded.dictionary.to_pylist()))
