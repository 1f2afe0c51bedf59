"""Cells to floats.

A cell that is no number becomes a NaN that carries a code for its text in its spare bits. The text
so follows the cell through sorting, alignment and chunking. Once the table is final, it is counted
as the reason for a bad value, or turns out to be the state of a tag that holds no numbers.
"""

import re
import zlib
from collections import Counter
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tefd_bayes._shared.errors import InputError
from tefd_bayes.io import cells
from tefd_bayes.io.head import Head
from tefd_bayes.io.info import Notes
from tefd_bayes.io.options import ReadOptions, option

EMPTY, NOT_LOGGED, OTHER = "empty", "not logged", "other text"
_QUIET_NAN, _CODE_BITS = 0x7FF8 << 48, 0xFFFF_FFFF
_REASONS_KEPT = 10_000
_PLAIN = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}(\1\d{3})+")
_SWAP_MARKS = bytes.maketrans(b".,", b",.")


class Reasons:
    """Why values are no numbers.

    Attributes
    ----------
    words : set of str
        The reasons that are a cell's own text, and no known status.
    """

    def __init__(self) -> None:
        self._texts = {0: "NaN"}
        self.words: set[str] = set()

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


class Numbers:
    """Reads numbers as one file spells them."""

    def __init__(
        self, head: Head, columns: list[int], options: ReadOptions, reasons: Reasons, notes: Notes
    ) -> None:
        self._reasons, self._missing = reasons, options.missing
        self._semicolons = head.delimiter == ";"
        sample = [cells.split_unit(cell)[0] for n in columns[:200] for cell in head.column(n)]
        marks = Counter(filter(None, map(_decimal_mark, sample)))
        # Unless the file shows one mark alone, 1.234 and 1,234 cannot be taken for thousands.
        self._settled = bool(options.decimal) or len(marks) == 1
        self.decimal_mark = options.decimal or max(".,", key=marks.__getitem__)
        if not (self._settled or marks) and self._semicolons and "," in "".join(sample):
            self.decimal_mark = ","
        if self.decimal_mark == "," and not options.decimal:
            notes.add(f"read commas as decimal marks; see {option('decimal')}")

    def read(self, columns: list[pa.ChunkedArray]) -> np.ndarray:
        """Return a row of floats for each column."""
        values = np.empty((len(columns), len(columns[0])))
        if all(column.type == pa.string() for column in columns):  # one pass is faster than many
            self._read_text(columns, values.reshape(-1))
        else:
            for column, out in zip(columns, values, strict=True):
                if column.type == pa.string() or pa.types.is_timestamp(column.type):
                    self._read_text([column.cast(pa.string())], out)
                    continue
                out[:] = column.to_numpy()
                if column.null_count:
                    out[column.is_null().to_numpy()] = self._reasons.mark(EMPTY)
        values[np.isinf(values)] = self._reasons.mark("infinite")
        for text in self._missing:  # it may have been stored in single precision
            values[np.isclose(values, float(text), rtol=6e-8, atol=0)] = self._reasons.mark(text)
        return values

    def _read_text(self, columns: list[pa.ChunkedArray], out: np.ndarray) -> None:
        if not len(out):
            return
        text = pa.concat_arrays([chunk for column in columns for chunk in column.chunks])
        text = text.fill_null("") if text.null_count else text
        _, offsets, data = text.buffers()
        letters = data.to_pybytes().translate(_SWAP_MARKS) if self.decimal_mark == "," else data
        out[:] = _plain_numbers(len(text), offsets, pa.py_buffer(letters))
        if len(odd := np.flatnonzero(np.isnan(out))):
            words = text.take(odd).dictionary_encode()
            meanings = list(map(self._read_cell, words.dictionary.to_pylist()))
            out[odd] = np.array(meanings)[words.indices.to_numpy()]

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


def _plain_numbers(count: int, offsets: pa.Buffer, letters: pa.Buffer) -> np.ndarray:
    """Cast cells such as -1.5e3, and give NaN for the rest."""
    # Nearly all words end in a letter: with those masked, the cast seldom needs the slow pattern.
    ends = np.frombuffer(offsets, np.int32)[: count + 1]
    if ends[-1] and b" " not in (last := np.frombuffer(letters, "S1").take(ends[1:] - 1)).tobytes():
        likely = (last.view(np.uint8) - np.uint8(ord("0")) < 10) & (ends[1:] > ends[:-1])
        valid = pa.py_buffer(np.packbits(likely, bitorder="little"))
        with suppress(pa.ArrowInvalid):
            masked = pa.StringArray.from_buffers(count, offsets, letters, valid)
            return masked.cast(pa.float64()).to_numpy(zero_copy_only=False)
    text = pc.ascii_trim_whitespace(pa.StringArray.from_buffers(count, offsets, letters))
    plain = pc.if_else(pc.match_substring_regex(text, _PLAIN), text, None)
    return plain.cast(pa.float64()).to_numpy(zero_copy_only=False)
