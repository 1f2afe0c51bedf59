"""What a single cell looks like. These few patterns are all that tells a header from data."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from decimal import Decimal

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = "|".join(
    [
        r"\d{4}[-/.年]\d\d?[-/.月]\d\d?日?",
        r"\d\d?[-/.]\d\d?[-/.](?:\d{4}|\d\d)",
        rf"\d\d?[-/. ]*{_MONTH}[-/, ]*(?:\d{{4}}|\d\d)",
        rf"\d{{4}}[-/ ]{_MONTH}[-/ ]\d\d?",
        rf"{_MONTH} \d\d?,? \d{{4}}",
        r"\d\d?[-/. ]+[^\W\d]{3,9}[-/. ]+\d{2,4}(?= \d\d?:)",  # a month in another language
        r"(?:19|20)\d\d-(?:0\d|1[012])$",
    ]
)
CLOCK = (  # both Python and Arrow match it
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,:](?P<fraction>\d+))?)?\s*"
    r"(?:(?P<half>[ap])\.?m\.?)?\s*(?P<zone>[a-z]{1,4})?"
    r"(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?"
    r"(?: ?[\[(][\w /]+[\])])?"  # Java and JavaScript add the zone's name
)
_DAY = rf"(?:[a-z]{{3,9}},? )?(?:{_DATE})"
# How to respell times with no colon, as in Finland or DB2, or with the year last, as in Java.
RESPELLED = {
    r"(\d{4}-?\d\d-?\d\d \d\d?)(\d\d)(\d\d)": r"\1:\2:\3",
    r"(\d{1,4}[-/.]\d\d?[-/.]\d{1,4}[T _-]\d\d?)[.-](\d\d)[.-](\d\d(?:[.,]\d+)?)": r"\1:\2:\3",
    r"(\d\d?\.\d\d?\.\d{2,4} \d\d?)\.(\d\d)": r"\1:\2",
    r"(?:\w{3} )?([A-Z][a-z]{2}) +(\d\d?) (\d\d:[\d:.]+(?: [\w+:-]+)?) (\d{4})": r"\1 \2 \4 \3",
}
_TIME = "|".join([rf"{_DAY}(?:[T ,_:-]+{CLOCK})?", *RESPELLED])
is_time = re.compile(_TIME, re.I).fullmatch  # a date, with or without a time of day
is_date = re.compile(_DAY, re.I).fullmatch  # without one
is_clock = re.compile(CLOCK, re.I).fullmatch  # a time of day alone
is_summary = re.compile(r"(totals?|sum|summe|average|mean|(min|max)(imum)?):?", re.I).fullmatch
_NUMBER = re.compile(
    r"[+-]?(?:\d+(?:[.,' ’]\d{3})*(?:[.,]\d*)?|[.,]\d+)(?:[ed][+-]?\d+)? ?%?", re.I
)
# The commonest stand-ins for a reading. Among numbers, any word is a bad value.
is_status = re.compile(
    r"(?:nan|n/?a|null|none|[+-]?inf(?:inity)?|\?+|shutdown|configure|error|offline|-+)$|#|\[-?\d+\]"
    r"|bad\b|(?:under|over|out of) (?:range|serv)|cut short|invalid|timeout|undef|unknown|missing"
    r"|(?:no|not) (?:data|good|conn)|i/o |pt created|comm fail|calc failed|scan off|intf shut",
    re.I,
).match
_UNIT = re.compile(
    r"[\[(].*[\])]|.*[°%℃].*|[\w²³ ]{1,6}/[\w²³]{1,4}|-+|units?:?|deg ?[cfk]?|[cfkavwlmstgh]"
    r"|m?bar[ag]?|[hkm]?pa[ag]?|psi[ag]?|pp[mb]|rpm|hz|[km][wvag]h?|[cm]m|m[23²³]|gpm|pct|min|sec"
    r"|ts|rn|volts?|amps?",
    re.I,
)
_WITH_UNIT = re.compile(r"(.*?\d)( ?)([^\d\s.,:+-]\S{0,11}(?: [^\W\d]\S{0,3})?)")
SWITCH = {
    **dict.fromkeys(["true", "on", "open", "running", "yes", "wahr"], 1.0),
    **dict.fromkeys(["false", "off", "closed", "stopped", "no", "falsch"], 0.0),
}


def tidy(text: str) -> str:
    """Return a name as it is seen: composed accents, no control codes, single plain spaces."""
    if not (text.isascii() and text.isprintable()):
        text = re.sub(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1f\x7f\ufeff\u200b]", "", text)
        text = re.sub("[！-～]", lambda wide: unicodedata.normalize("NFKC", wide[0]), text)
        text = unicodedata.normalize("NFC", text)
    return " ".join(text.split())


def keyword(name: str) -> str:
    """Reduce a column's name to what identifies it: "Time_Stamp (UTC)" is "timestamp"."""
    return re.sub(r"[\[(].*[\])]|[\W_]", "", name).lower()


def plain_digits(text: str) -> str:
    """Replace full-width digits, no-break spaces, and the minus as −5, 5- or (5)."""
    text = unicodedata.normalize("NFKC", text).replace("−", "-").strip()
    negative = text.endswith((")", "-")) and re.fullmatch(r"\((\d[\d., ]*)\)|(\d[\d., ]*)-", text)
    return "-" + (negative[1] or negative[2]) if negative else text


def is_number(text: str) -> bool:
    """Tell a number, in any locale's spelling."""
    return bool(_NUMBER.fullmatch(text) or _NUMBER.fullmatch(plain_digits(text)))


def to_float(text: str) -> float:
    """Return a plain number, with either decimal mark, or else NaN."""
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return math.nan


def floats(column: Iterable[str]) -> list[float]:
    """Return the plain numbers among some cells."""
    return list(filter(math.isfinite, map(to_float, column)))


def whole(text: str) -> str:
    """Tidy a code or a label, and undo its having been stored as a float."""
    name = tidy(text)
    return name[:-2] if name.endswith((".0", ",0")) and is_number(name) else name


def without_mark(number: float | str) -> str:
    """Write a typed number as 2681e-3, which reads the same whatever the decimal mark."""
    sign, digits, exponent = Decimal(str(number)).normalize().as_tuple()
    if not isinstance(exponent, int) or 0 <= exponent < 20:
        return f"{float(number):.0f}"
    return f"{'-' * sign}{''.join(map(str, digits))}e{exponent}"


def split_unit(text: str) -> tuple[str, str]:
    """Return the number and the unit of a cell such as "2.7 bar"; else the cell, and ""."""
    if (found := _WITH_UNIT.fullmatch(text)) and is_number(found[1]):
        is_code = found[1].isdigit() and found[3].isalpha() and found[3].isupper()  # such as 2A
        if found[2] or (is_unit(found[3]) and not is_code):
            return found[1], found[3]
    return text, ""


def shared_unit(column: list[str]) -> str:
    """Return the unit that most of a column's cells carry, or ""."""
    units = Counter(split_unit(cell)[1] for cell in column if not is_status(cell))
    return units.most_common(1)[0][0] if units else ""


def is_value(text: str) -> bool:
    """Tell what can only be data."""
    return bool(is_number(text) or is_time(text) or is_clock(text) or is_unit(split_unit(text)[1]))


def is_switch(text: str) -> bool:
    """Tell the state of a switch."""
    return text.lower() in SWITCH


def is_unit(text: str) -> bool:
    """Tell the commonest units of measurement."""
    return _UNIT.fullmatch(text) is not None and (not is_status(text) or "-" in text)


def share(test: Callable[[str], object], cells: Iterable[str]) -> float:
    """Return the share of the filled cells that pass a test; 0 if there are none."""
    passed = [bool(test(cell)) for cell in cells if cell]
    return sum(passed) / len(passed) if passed else 0.0
