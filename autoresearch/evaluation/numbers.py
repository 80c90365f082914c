"""Read one reported value as a number, without guessing."""

import math
import re
from contextlib import suppress
from typing import NamedTuple

from autoresearch.evaluation import units
from autoresearch.util.text import one_line
from autoresearch.util.values import Failure

# tensor(0.93, device='cuda:0'), np.float64(0.93), array([0.93]), Decimal('0.93')
_WRAPPED = re.compile(
    r"(?:\w+\.)?(?:tensor|array|float\d*|u?int\d*|decimal)"
    r"\(\[*['\"]?([^,()\[\]'\"]+)['\"]?\]*(?:, ?(?:\w+=|shape|dtype).*)?\)",
    re.IGNORECASE,
)
_NUMBER = re.compile(
    r"""(?P<sign>[-+\u2212]?)(?P<currency>[$\u20ac\u00a3]?)
    (?P<digits>
        [1-9]\d{0,2}(?:(?:,\d{3})+\.\d+|(?:,\d{3}){2,})  # commas that can only mark thousands
        | (?:\d+(?:_\d+)*\.?\d*|\.\d+)(?:[eE][-+]?\d+)?
    )""",
    re.VERBOSE | re.ASCII,
)
# A word that starts the next `name=value` is not a unit.
_UNIT = re.compile(r"\s?(%|(?>[^\W\d_]+(?:/[^\W\d_]+)?)(?!\w*\s*[:=]|\w))")
_AFTER = re.compile(r"$|\.$|[,;]($|\s|[^\W\d])|[|\])}\u00b1(]|\+/-|\s+(?![\s\d]|[-+*/x^]\s*\d)")
# After one of these, more digits go on with the same quantity: 1 min 30 s, 1.2 x 10^3.
_CONTINUING = ("d", "h", "m", "min", "s", "hour", "minute", "day", "x")
_ONE_COMMA = re.compile(r"[1-9]\d{0,2},\d{3}(?![.,]?\d)")
# A point, and a comma, that can only mark decimals: not 1.234, 1.2.3 or v1.2.
_DECIMAL = r"(?<![\w.,])(?![1-9]\d{0,2}MARK\d{3}(?!\d))\d+MARK\d++(?![.,]\d)"
_POINT, _COMMA = (re.compile(_DECIMAL.replace("MARK", mark)) for mark in (r"\.", ","))
_LARGEST = 1e300  # so that sums and differences of scores are finite too


class Reading(NamedTuple):
    value: float
    unit: str = ""


class Excerpt(NamedTuple):
    """What a pattern's group took, and the rest of its line."""

    text: str
    before: str
    after: str
    is_cut: bool  # it is only a part of the number there


def read(value: object, name: str) -> Reading:
    """Raises Failure for all but a finite number, or text that spells exactly one."""
    if isinstance(value, Excerpt):
        reading, value = _in_its_line(value, name), value.text
    elif isinstance(value, str):
        reading = _parse(value, name, value)
    elif isinstance(value, int | float) and not isinstance(value, bool):
        reading = Reading(float(value) if abs(value) < 2**1023 else math.inf)
    else:
        reading = None
    if reading is None or not abs(reading.value) < _LARGEST:
        shown = (
            {None: "null", True: "true", False: "false"}[value]
            if value is None or isinstance(value, bool)
            else value
        )
        shown = one_line(str(shown), 80) or "empty"
        raise Failure("no_metric", f"{name} is {shown}, which is not a finite number.")
    return reading


def is_number(value: object) -> bool:
    with suppress(Failure):
        read(value, "")
        return True
    return False


def is_bare(text: str) -> bool:
    """Whether a line holds a would-be number and nothing else."""
    return bool(
        re.fullmatch(r"[-+\u2212]?(\d*[.,]?\d[\d.,_]*(e[-+]?\d+)? ?%?|nan|inf(inity)?)", _unwrap(text), re.I)
    )


def _unwrap(text: str) -> str:
    text = text.strip()
    if quoted := re.fullmatch(r"\"(.*)\",?|'(.*)',?|\[([^,]*)\]", text):
        text = quoted[quoted.lastindex or 0].strip()
    wrapped = _WRAPPED.match(text)
    return wrapped[1].strip() if wrapped else text


def _in_its_line(excerpt: Excerpt, name: str) -> Reading | None:
    text, before, after, is_cut = excerpt
    if is_cut:
        raise Failure(
            "ambiguous_metric",
            f"`pattern` takes only {one_line(text, 40)} of the number in "
            f"`{one_line(before[-20:] + text + after[:20])}`. Have its group take it all, as (\\S+) does.",
        )
    reading = _parse(text, name, before + text + after)
    if not reading or not text.endswith(tuple("0123456789.")):
        return reading
    return Reading(reading.value, reading.unit + units.beside(after))


def _parse(text: str, name: str, line: str) -> Reading | None:
    text = _unwrap(text)
    if _ONE_COMMA.match(text) and _POINT.search(line) and not _COMMA.search(line):
        text = text.replace(",", "", 1)
    number = _NUMBER.match(text)
    if not number:
        return None
    rest = text[number.end() :]
    if re.match(r"[,'\u2019\u00a0\u202f]\d| \d{3}\b", rest):
        raise Failure(
            "ambiguous_metric",
            f"{name} is {one_line(text, 80)}, whose separator could mark decimals or thousands. "
            "Print it with a decimal point and no other separator.",
        )
    found = _UNIT.match(rest)
    unit = units.singular(found[1]) if found else ""
    rest = rest[found.end() :] if found else rest
    next_field = re.match(r"\s+\d", rest) and unit and unit not in _CONTINUING
    if unit in ("e", "E") or not (_AFTER.match(rest) or next_field):
        return None
    unit = unit or units.beside(rest)
    value = float(number["digits"].replace(",", ""))
    return Reading(-value if number["sign"] in ("-", "\u2212") else value, number["currency"] + unit)
