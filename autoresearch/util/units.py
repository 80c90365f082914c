"""Durations, sizes and margins, as people write them."""

import math
import re
from dataclasses import dataclass
from decimal import Decimal

from autoresearch.util import json_schema

_NUMBER = r"(?:\d+(?:_\d+)*\.?\d*|\.\d+)(?:e[+-]?\d+)?"
_SECONDS = {
    name: seconds
    for seconds, names in (
        (0.001, "ms msec millisecond milliseconds"),
        (1, "s sec secs second seconds"),
        (60, "m min mins minute minutes"),
        (3600, "h hr hrs hour hours"),
        (86400, "d day days"),
    )
    for name in names.split()
}
_SMALL_UNITS = ((1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns"))
_BYTES = {"": 1, "b": 1} | {
    prefix + suffix: base**power
    for power, prefix in enumerate("kmgt", 1)
    for suffix, base in (("b", 1000), ("", 1024), ("i", 1024), ("ib", 1024))
}


def _schema(pattern: str, **bounds: int) -> json_schema.Schema:
    return json_schema.text(pattern.replace("#", json_schema.NUMBER)) | {
        "type": ["number", "string"],
        **bounds,
    }


SECONDS_SCHEMA = _schema(rf"#|(#\s*({json_schema.any_case(_SECONDS)}),?\s*)+", exclusiveMinimum=0)
BYTES_SCHEMA = _schema(rf"#\s*({json_schema.any_case(filter(None, _BYTES))})?", exclusiveMinimum=0)
MARGIN_SCHEMA = _schema(r"#\s*%?", minimum=0)


def _spelling(value: object, example: str) -> str:
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        raise ValueError(f"write it like {example}")
    text = " ".join(str(value).lower().split())
    if re.search(r"\d,\d", text):
        raise ValueError(
            f"the comma in {value!r} could mark decimals or thousands; use a point, or leave it out"
        )
    return text


def _positive(number: float, value: object) -> float:
    if not 0 < number < 1e18:
        raise ValueError(f"{value!r} must be above zero, and finite")
    return number


def seconds(value: object) -> float:
    example = '90 (seconds), "15m" or "1h30m"'
    text = _spelling(value, example)
    if re.fullmatch(f"-?{_NUMBER}", text):
        return _positive(float(text), value)
    part = rf"({_NUMBER}) ?([a-z]+),? ?"
    parts = re.findall(part, text)
    if not parts or re.sub(part, "", text) or any(unit not in _SECONDS for _, unit in parts):
        raise ValueError(f"{value!r} is not a duration; write it like {example}")
    return _positive(sum(float(number) * _SECONDS[unit] for number, unit in parts), value)


def byte_count(value: object) -> int:
    example = '"512MiB" or "8GiB"'
    match = re.fullmatch(rf"({_NUMBER}) ?([a-z]*)", _spelling(value, example))
    if not match or match[2] not in _BYTES:
        raise ValueError(f"{value!r} is not a size; write it like {example}")
    return int(_positive(float(match[1]) * _BYTES[match[2]], value))


@dataclass(frozen=True)
class Margin:
    """An amount in the metric's units, or a percentage of a score."""

    amount: float
    percent: bool

    @classmethod
    def parse(cls, value: object) -> "Margin":
        example = '"1%", or 0.5 in the metric\'s units'
        match = re.fullmatch(rf"({_NUMBER}) ?(%?)", _spelling(value, example))
        if not match or not math.isfinite(float(match[1])):
            raise ValueError(f"{value!r} is not a margin of zero or more; write it like {example}")
        return cls(float(match[1]), bool(match[2]))

    def stored(self) -> float | str:
        return f"{self.amount!r}%" if self.percent else self.amount

    def of(self, score: float) -> float:
        return abs(score) * self.amount / 100 if self.percent else self.amount


def show_seconds(value: float) -> str:
    if value < 60:
        value = float(f"{value:.3g}")  # first, so that 0.9999 is not shown as 1000 ms
        if not 0 < value < 1:
            return f"{value:g}s"
        size, unit = next((each for each in _SMALL_UNITS if value >= each[0]), _SMALL_UNITS[-1])
        return f"{value / size:.3g} {unit}"
    minutes, rest = divmod(round(value), 60)
    hours, minutes = divmod(minutes, 60)
    shown = ((hours, "h"), (minutes, "m"), (0 if hours else rest, "s"))
    return "".join(f"{number}{unit}" for number, unit in shown if number)


def show_bytes(value: float) -> str:
    power = min(int(math.log(max(value, 1), 1024) + 1e-9), 4)
    return f"{value / 1024**power:.4g} {('B', 'KiB', 'MiB', 'GiB', 'TiB')[power]}"


def show_score(value: float | None, digits: int = 6) -> str:
    """Also for a gain or a noise, so that they can be compared with the scores at a glance."""
    if value is None:
        return "-"
    if 1e-10 <= abs(value) < 1e-4:  # with any more zeros, an exponent is easier to read
        return f"{Decimal(f'{value:.{digits}g}'):f}"
    return f"{value:.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:.{digits}g}"
