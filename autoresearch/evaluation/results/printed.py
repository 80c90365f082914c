"""Finds named values, and numbers without a name, in the lines that a program printed."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any

from autoresearch.evaluation.results import numbers, structures

_LONGEST_LINE = 4096
# A name starts the line, or follows a separator, a number or another field. A word before it is part of
# some other name: "baseline seconds: 9" and "p99 seconds: 9" do not give `seconds`.
_BEFORE = re.compile(
    r"""(?: ^(?:METRIC\s+|[-*>]\s+)? | [|,;:\]\[]\s* | =\S+\s+ | (?P<dash>\s-\s+)
        | (?:^|[\s:(])(?:[-+]?(?:\d\S*|nan|inf)|\d\S*\s(?:[mun\u00b5]?s|[KMG]i?B|%))\s+ )$""",
    re.VERBOSE | re.IGNORECASE,
)
# With 2>&1, what a trainer prints follows tqdm's bar on the same line.
_BAR_END = re.compile(r"(?:it/s|s/it)\](?=\{)")
_ANY_NAME = r"[A-Za-z_][\w./@-]{0,99}"
_LABELLED = re.compile(rf"""(?<![\w./@-])({_ANY_NAME})["')\]]?\s*[:=]\s*\[?(?=([^,}}]{{1,200}}))""")
_AFTER_A_WORD = re.compile(
    r"(?<![\w./@-])[a-z][\w/@-]{1,99}\s+-?\d+\.\d++(?:e[-+]?\d+)?(?!\.\d)(?=(.{0,40}))"
)


def named_values(output: str, wanted: Collection[str]) -> dict[str, list[Any]]:
    """Each name's values, in the order printed. Names in `wanted` may have any spelling, spaces too."""
    values: dict[str, list[Any]] = defaultdict(list)
    progress: dict[str, list[Any]] = defaultdict(list)
    for name, value, is_progress in _fields(output, wanted):
        if is_progress:
            progress[name].append(value)
        else:  # a script's own report outranks what its trainer logged on the way
            progress.pop(name, None)
            values[name].append(value)
    for name, logged in progress.items():
        values[name] += logged
    for name in set(wanted) - values.keys():
        if other := next((other for other in values if other.lower() == name.lower()), None):
            values[name] = values.pop(other)
    return dict(values)


def with_colon(output: str, name: str) -> str:
    """Turns a trainer's `val_loss 3.2` or `val loss 3.2` into a named value. A comma parts it from `lr 0.1`."""
    words = "[ _]".join(map(re.escape, re.split("[ _]", name)))
    spaced = (
        rf"(?i)(?<![\w./@-]){words}(?: *[:=] *| +)([-+]?(?:\.?\d|nan|inf)[\w.+-]*+)(?=( +[a-z][\w/]* +\d)?)"
    )
    return re.sub(spaced, lambda found: f"{name}: {found[1]}{',' if found[2] else ''}", output)


def _fields(output: str, wanted: Collection[str]) -> Iterator[tuple[str, Any, bool]]:
    """Each name and value, and whether it looks like a trainer's progress: a Python dict, or between dashes."""
    names = "|".join([*(re.escape(name) for name in sorted(wanted, key=len, reverse=True)), _ANY_NAME])
    field = re.compile(rf"(?<![\w./@-])({names})\s*[:=]\s*(?=(\S.{{0,200}}))", re.IGNORECASE)
    for line, document, is_json in structures.segments(_BAR_END.sub("\\g<0>\n", output.replace("\b", ""))):
        if isinstance(document, dict):
            yield from ((name, value, not is_json) for name, value in document.items())
        elif document is None and line[0] != "{" and len(line) <= _LONGEST_LINE:
            for match in field.finditer(line):
                if before := _BEFORE.search(line, max(match.start() - 100, 0), match.start()):
                    yield match[1], match[2], bool(before["dash"])


def lone_numbers(output: str, metric: str, constraints: Collection[str]) -> list[str]:
    """The lines that hold only a number. Empty if other numbers have names: then a stray one is not the metric."""
    segments = list(structures.segments(output))
    if len(segments) == 1 and len(segments[0].text.split("\n")) == 1:
        (line, document, _) = segments[0]
        if len(line.split()) <= 2 and not isinstance(document, dict) and numbers.is_number(line):
            return [line]
    words = r"[\W_]*".join(map(re.escape, re.findall(r"[^\W_]+", metric)))
    mention = re.compile(rf"{re.escape(metric)}\W?\s*[:=]|\b{words}[^\w\n]{{1,9}}\d", re.IGNORECASE)
    known = tuple(name.lower() for name in constraints)
    lone = []
    for line, document, _ in segments:
        if len(line) <= 200 and "\n" not in line and numbers.is_bare(line):
            # Among other lines, `2,512.75` may be a row of two cells, and `3,` an item of a list.
            if "," in line and "(" not in line and len(segments) > 1:
                return []
            lone.append(line)
        elif document is None:
            if mention.search(line) or _names_a_number(line[:_LONGEST_LINE], known):
                return []
        elif isinstance(document, dict) and structures.likely_keys(
            {name: value for name, value in document.items() if name.lower() not in known}, metric
        ):
            return []
    return lone


def _names_a_number(line: str, known: tuple[str, ...]) -> bool:
    for each in _LABELLED.finditer(line):
        if numbers.is_number(each[2]) and not line[: each.end(1)].lower().endswith(known):
            return True
    # "val loss 3.52" does, and "loaded in 0.3 s" does not.
    return any(not numbers.unit_after(each[1]) for each in _AFTER_A_WORD.finditer(line))
