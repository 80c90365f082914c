"""Find named values in what a program printed."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import Any

from autoresearch.evaluation import documents, numbers
from autoresearch.spec.values import Failure

_LONGEST_LINE = 4096
# A name starts the line, or follows a separator, a number or another field. A word before it is part of
# some other name: "baseline seconds: 9" and "p99 seconds: 9" do not give `seconds`.
_BEFORE = re.compile(
    r"""(?: ^(?:METRIC\s+|[-*>]\s+)? | [|,;:\]\[]\s* | =\S+\s+
        | (?:^|[\s:(])(?:[-+]?(?:\d\S*|nan|inf)|\d\S*\s(?:[mun\u00b5]?s|[KMG]i?B|%))\s+ )$""",
    re.VERBOSE | re.IGNORECASE,
)
_ANY_NAME = r"[A-Za-z_][\w./@-]{0,99}"


def json_documents(output: str) -> list[Any]:
    """The whole output if that is JSON, or else each line that is."""
    for pieces in ([output.strip()], [line.strip() for line in output.split("\n")]):
        found = []
        for piece in pieces:
            if piece.startswith(("{", "[")) and piece.endswith(("}", "]")):
                try:
                    found.append(documents.parse(piece, "The output"))
                except Failure as failure:
                    if failure.reason != "bad_result":
                        raise
        if found:
            return found
    return []


def named_values(output: str, wanted: Collection[str]) -> dict[str, list[Any]]:
    """Each name's values, in the order printed. Names in `wanted` may have any spelling, spaces too."""
    values = defaultdict(list)
    names = "|".join([*(re.escape(name) for name in sorted(wanted, key=len, reverse=True)), _ANY_NAME])
    field = re.compile(rf"(?<![\w./@-])({names})\s*[:=]\s*(?=(\S.{{0,200}}))", re.IGNORECASE)
    whole = output.strip()
    one_document = whole.startswith("{") and whole.endswith("\n}")
    for line in [whole] if one_document and len(json_documents(whole)) == 1 else whole.split("\n"):
        line = line.strip()
        if line.startswith("{"):
            for document in json_documents(line):
                for name, value in document.items() if isinstance(document, dict) else ():
                    values[name].append(value)
        elif len(line) <= _LONGEST_LINE and (":" in line or "=" in line):
            for match in field.finditer(line):
                if _BEFORE.search(line, max(match.start() - 100, 0), match.start()):
                    values[match[1]].append(match[2])
    for name in set(wanted) - values.keys():
        if other := next((other for other in values if other.lower() == name.lower()), None):
            values[name] = values.pop(other)
    return dict(values)


def lone_numbers(output: str, metric: str, others: Iterable[Any]) -> list[str]:
    """None where numbers do have names: then the metric's is misspelled, and a stray number is not it."""
    if re.search(rf"{re.escape(metric)}\s*[:=]", output, re.IGNORECASE) or any(map(_is_number, others)):
        return []
    lines = [line for line in map(str.strip, output.split("\n")) if line]
    if len(lines) == 1 and len(lines[0].split()) <= 2 and _is_number(lines[0]):
        return lines
    return [line for line in lines if len(line) <= 200 and numbers.is_bare(line)]


def _is_number(value: Any) -> bool:
    with suppress(Failure):
        numbers.read(value, "")
        return True
    return False
