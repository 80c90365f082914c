"""Find named values in what a program printed."""

import re
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from autoresearch.evaluation import documents, numbers
from autoresearch.spec.values import Failure

_LONGEST_LINE = 4096
# A name starts the line, or follows a number or a separator. "baseline seconds: 9" does not name `seconds`.
_BEFORE = r"(?:^(?:METRIC\s+|[-*>]\s+)?|[|,;\]\[]\s*|[\d%]\S{0,4}\s+)"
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
    field = re.compile(rf"{_BEFORE}({names})\s*[:=]\s*(?=(\S.{{0,200}}))", re.IGNORECASE)
    whole = output.strip()
    one_document = whole.startswith("{") and whole.endswith("\n}")
    for line in [whole] if one_document and len(json_documents(whole)) == 1 else whole.split("\n"):
        line = line.strip()
        if line.startswith("{"):
            for document in json_documents(line):
                for name, value in document.items() if isinstance(document, dict) else ():
                    values[name].append(value)
        elif len(line) <= _LONGEST_LINE and (":" in line or "=" in line):
            for name, value in field.findall(line):
                values[name].append(value)
    for name in set(wanted) - values.keys():
        if other := next((other for other in values if other.lower() == name.lower()), None):
            values[name] = values.pop(other)
    return dict(values)


def lone_numbers(output: str) -> list[str]:
    lines = [line for line in map(str.strip, output.split("\n")) if line]
    if len(lines) == 1 and len(lines[0].split()) <= 2:
        with suppress(Failure):
            numbers.read(lines[0], "")
            return lines
    return [line for line in lines if len(line) <= 200 and numbers.is_bare(line)]
