"""Cells to floats.

A bad value is a NaN that carries a code for its reason in its spare bits. The reason so follows
the cell through sorting, alignment and chunking, and is counted once the table is final.
"""

import re
import zlib
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tefd_bayes._shared.errors import InputError
from tefd_bayes.io import cells
from tefd_bayes.io.head import Head
from tefd_bayes.io.info import Notes
from tefd_bayes.io.options import ReadOptions, option

EMPTY, NOT_LOGGED, _OTHER = "empty", "not logged", "other text"
_QUIET_NAN, _CODE_BITS = 0x7FF8 << 48, 0xFFFF_FFFF
_REASONS_KEPT, _REASONS_SHOWN = 10_000, 12
_PIECE = 1 << 16  # cells cast at once: an odd cell slows its own piece alone
_PLAIN = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}(\1\d{3})+")
_SWAP_MARKS = bytes.maketrans(b".,", b",.")


class Reasons:
    """Why values are bad."""

    def __init__(self) -> None:
        self._words = {0: "NaN"}

    def mark(self, reason: str) -> float:
        """Return the NaN that stands for a reason."""
        code = zlib.crc32(reason.encode())
        if len(self._words) < _REASONS_KEPT:
            self._words[code] = reason
        return float(np.uint64(_QUIET_NAN | code).view(np.float64))

    def has(self, values: np.ndarray, reason: str) -> np.ndarray:
        """Tell the values that are bad for one reason."""
        return values.view(np.uint64) == np.float64(self.mark(reason)).view(np.uint64)

    def settle(self, values: np.ndarray, tags: Sequence[str]) -> dict[str, dict[str, int]]:
        """Count each tag's bad values by reason, and make them ordinary NaNs."""
        found = {}
        for tag, series in zip(tags, values, strict=True):
            bad = np.isnan(series)
            if bad.any():
                codes, counts = np.unique(
                    series[bad].view(np.uint64) & _CODE_BITS, return_counts=True
                )
                tally: Counter[str] = Counter()
                for rank, n in enumerate(np.argsort(-counts, kind="stable")):
                    reason = self._words.get(int(codes[n]), _OTHER)
                    tally[reason if rank < _REASONS_SHOWN else _OTHER] += int(counts[n])
                found[tag], series[bad] = dict(tally), np.nan
        return found


class Numbers:
    """Reads numbers as one file spells them."""

    def __init__(self, head: Head, columns: list[int], options: ReadOptions, notes: Notes) -> None:
        self.reasons = Reasons()
        self._notes = notes
        self._missing = options.missing
        self._semicolons = head.delimiter == ";"
        marks = Counter(_decimal_mark(cell) for n in columns[:200] for cell in head.column(n))
        seen = [mark for mark in ".," if marks[mark]]
        # Unless the file shows one mark alone, 1.234 and 1,234 cannot be taken for thousands.
        self._settled = bool(options.decimal) or len(seen) == 1
        self.decimal_mark = options.decimal or max(".,", key=marks.__getitem__)
        if not self._settled and not seen and self._semicolons:
            self.decimal_mark = (
                "," if any("," in c for n in columns for c in head.column(n)) else "."
            )
        if self.decimal_mark == "," and not options.decimal:
            notes.add(f"read commas as decimal marks; see {option('decimal')}")

    def read(self, columns: list[pa.ChunkedArray], switches: Sequence[bool] = ()) -> np.ndarray:
        """Return a row of floats for each column. In `switches`, ON is 1 and OFF is 0."""
        values = np.empty((len(columns), len(columns[0])))
        if all(column.type == pa.string() for column in columns) and not any(switches):
            self._read_text(columns, values.reshape(-1), switch=False)
        else:
            for n, column in enumerate(columns):
                if column.type == pa.string() or pa.types.is_timestamp(column.type):
                    self._read_text(
                        [column.cast(pa.string())], values[n], bool(switches) and switches[n]
                    )
                else:
                    values[n] = pc.cast(column, pa.float64(), safe=False).to_numpy()
                    values[n, np.isnan(values[n])] = self.reasons.mark(EMPTY)
        values[np.isinf(values)] = self.reasons.mark("infinite")
        self.mark_sentinels(values)
        return values

    def mark_sentinels(self, values: np.ndarray) -> None:
        """Turn the numbers that stand for a bad value into bad values."""
        for sentinel in self._missing:
            values[values == float(sentinel)] = self.reasons.mark(sentinel)

    def _read_text(self, columns: list[pa.ChunkedArray], out: np.ndarray, switch: bool) -> None:
        if not len(out):
            return
        text = pa.concat_arrays([chunk for column in columns for chunk in column.chunks])
        text = text.fill_null("") if text.null_count else text
        _, offsets, data = text.buffers()
        letters = data.to_pybytes().translate(_SWAP_MARKS) if self.decimal_mark == "," else data
        pointed = pa.StringArray.from_buffers(len(text), offsets, pa.py_buffer(letters))
        for start in range(0, len(text), _PIECE):
            piece = out[start : start + _PIECE]
            piece[:] = _plain_numbers(pointed.slice(start, _PIECE))
            odd = np.flatnonzero(np.isnan(piece))
            if len(odd):
                words = text.take(odd + start).dictionary_encode()
                meanings = [self._read_cell(word, switch) for word in words.dictionary.to_pylist()]
                piece[odd] = np.array(meanings)[words.indices.to_numpy()]

    def _read_cell(self, cell: str, switch: bool) -> float:
        text = cells.plain_digits(cell)
        if not cells.is_number(text):
            if switch and cells.is_state(text):
                return cells.STATES[text.lower()]
            infinite = text.lower().lstrip("+-") in ("inf", "infinity", "∞")
            return np.inf if infinite else self.reasons.mark(cells.tidy(cell)[:60] or EMPTY)
        text = re.sub(r"[ '’%]", "", text).lower().replace("d", "e")
        mark = _decimal_mark(text) or self.decimal_mark
        if not self._settled and _EITHER_WAY.fullmatch(text):
            if "," in text and not self._semicolons:
                raise InputError(
                    f"{cell!r} reads both as a fraction and as thousands; "
                    f"name the decimal mark with {option('decimal')}"
                )
            mark = text[-4]
        try:
            return float(text.replace("," if mark == "." else ".", "").replace(",", "."))
        except ValueError:
            return self.reasons.mark(cells.tidy(cell)[:60])


def _decimal_mark(text: str) -> str | None:
    """Return the decimal mark that a number proves; 12 and 1,234 prove none."""
    marks = re.findall(r"[.,]", text)
    if not marks or _EITHER_WAY.fullmatch(text) or not cells.is_number(text):
        return None
    return marks[-1].translate({44: 46, 46: 44}) if _GROUPED.fullmatch(text) else marks[-1]


def _plain_numbers(text: pa.StringArray) -> np.ndarray:
    """Cast cells such as -1.5e3, and give NaN for the rest."""
    # Nearly all words end in a letter: with those masked, the cast seldom needs the slow pattern.
    _, offsets, data = text.buffers()
    ends = np.frombuffer(offsets, np.int32)[text.offset : text.offset + len(text) + 1]
    if ends[0] == ends[-1]:
        return np.full(len(text), np.nan)
    last = np.frombuffer(data, np.uint8).take(ends[1:] - 1)
    likely = (last - np.uint8(ord("0")) < 10) & (ends[1:] > ends[:-1])
    if not (last == ord(" ")).any():
        valid = None if likely.all() else pa.py_buffer(np.packbits(likely, bitorder="little"))
        masked = pa.StringArray.from_buffers(len(text), pa.py_buffer(ends), data, valid)
        try:
            return masked.cast(pa.float64()).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:
            pass
    text = pc.ascii_trim_whitespace(text)
    plain = pc.if_else(pc.match_substring_regex(text, _PLAIN), text, None)
    return plain.cast(pa.float64()).to_numpy(zero_copy_only=False)
