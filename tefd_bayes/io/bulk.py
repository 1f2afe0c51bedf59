"""A short cut for long files: a compiled pass that converts plain numbers where they lie.

All else in a block (times, words, numbers too long to convert exactly) goes on as text to the
general code, as does any block that is not perfectly regular. Short files never load this module.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tefd_bayes._shared.jit import kernel
from tefd_bayes.io.cells import is_summary
from tefd_bayes.io.parser import Block, Parser

_NEWLINE, _RETURN, _QUOTE, _MINUS, _ZERO = b'\n\r"-0'
# An integer below 2**53 over a power of ten up to 1e22 is rounded once, and so correctly.
_POWERS = np.array([float(10**n) for n in range(19)])
_EXACT = 2**53


def parse_regular(text: bytes, parser: Parser) -> Block | None:
    """Return the block that `Parser.parse` would, or None where the lines need more care."""
    head, columns, numbers = parser.head, parser.columns, parser.numbers
    if head.delimiter == " " or len(head.names) == 1 or not text.endswith(b"\n"):
        return None
    data, width = np.frombuffer(text, np.uint8), len(head.names)
    slots = np.full(width, -1)
    slots[columns.values] = np.arange(len(columns.values))
    values = np.empty((len(columns.values), np.count_nonzero(data == _NEWLINE)))
    if values.shape[1] * width > len(data):
        return None
    letters = np.empty(len(data), np.uint8)
    ends, places, rows = np.empty((3, values.shape[1] * width + 1), np.int32)
    marks = ord(head.delimiter), ord(numbers.decimal_mark)
    count = _convert(data, *marks, slots, values, letters, ends, places, rows)
    if count < 0:
        return None
    rest = pa.StringArray.from_buffers(count, pa.py_buffer(ends), pa.py_buffer(letters))
    places, rows = places[:count], rows[:count]
    leading = pc.utf8_trim(rest.filter(places < 2), "# \t")
    if pc.any(pc.is_in(leading, pa.array(head.words, pa.string()))).as_py():
        return None
    if any(map(is_summary, leading[-8:].to_pylist())):
        return None

    numbers.mark_sentinels(values)
    kinds = np.append(columns.switches, -1)[slots][places]
    for switch in (False, True):
        which = kinds == switch
        found = numbers.read([pa.chunked_array([rest.filter(which)])], [switch])
        values[slots[places[which]], rows[which]] = found[0]
    return parser.block(values, lambda place: pa.chunked_array([rest.filter(places == place)]))


@kernel
def _convert(
    data: np.ndarray,
    delimiter: int,
    mark: int,
    slots: np.ndarray,
    values: np.ndarray,
    letters: np.ndarray,
    ends: np.ndarray,
    places: np.ndarray,
    rows: np.ndarray,
) -> int:
    """Fill `values`, and list the other cells; return their number, or -1 for irregular lines.

    `data` ends with a newline, and has one for each row of `values`: no scan can pass its end.
    """
    one = np.uint64(1)  # unsigned positions spare numba its checks for negative ones
    at, count, size = np.uint64(0), 0, 0
    ends[0] = 0
    for row in range(values.shape[1]):
        for place in range(len(slots)):
            quoted = data[at] == _QUOTE
            if quoted:
                at += one
            stop, start = _QUOTE if quoted else delimiter, at
            negative = data[at] == _MINUS
            at += np.uint64(negative)
            first, whole, decimals = at, np.int64(0), np.uint64(0)
            while _ZERO <= data[at] <= _ZERO + 9:
                whole = 10 * whole + (np.int64(data[at]) - _ZERO)
                at += one
            has_digits = at > first
            if data[at] == mark and mark != stop:
                at += one
                while _ZERO <= data[at] <= _ZERO + 9:
                    whole = 10 * whole + (np.int64(data[at]) - _ZERO)
                    at += one
                    decimals += one
            ended = data[at] == stop or data[at] == _NEWLINE or data[at] == _RETURN
            short = np.int64(at - first) < len(_POWERS) and whole < _EXACT
            if ended and has_digits and short and slots[place] >= 0:
                value = whole / _POWERS[decimals]
                values[slots[place], row] = -value if negative else value
            else:
                at = start
                while data[at] != stop and data[at] != _NEWLINE and data[at] != _RETURN:
                    if data[at] == _QUOTE:
                        return -1
                    letters[size] = data[at]
                    size += 1
                    at += one
                places[count], rows[count] = place, row
                count += 1
                ends[count] = size
            if quoted:
                if data[at] != _QUOTE:
                    return -1
                at += one
            last = place == len(slots) - 1
            if last and data[at] == _RETURN:
                at += one
            if data[at] != (_NEWLINE if last else delimiter):
                return -1
            at += one
    return count
