"""Tell the JSON and the Python dicts in what a program printed from its other lines."""

import ast
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from autoresearch.evaluation import documents
from autoresearch.util.values import Failure

_LONGEST_LITERAL = 100_000
_MOST_PLACES = 10_000
_OPENS = re.compile(r"""\{\s*+(?:$|["'}]|\d+:)|\[\s*+(?:$|["'{\[\]]|[-\d.eE+]++\s*+(?:$|[,\]]))""")
_STRING = re.compile(r""""(?:[^"\\]|\\.)*+"?|'(?:[^'\\]|\\.)*+'?""")
_AVERAGES = ("mean", "median", "average", "avg", "value", "score")


class Piece(NamedTuple):
    text: str
    document: Any = None  # None for an ordinary line
    is_json: bool = False


def pieces(output: str) -> Iterator[Piece]:
    """Each document that has its lines to itself, and each other line that is not blank."""
    lines = [line for line in map(str.strip, output.split("\n")) if line]
    start = tried = 0
    while start < len(lines):
        piece, end = None, start + 1
        if _OPENS.match(lines[start]):
            # What was no document as a whole is taken line by line, so nothing is scanned over and over.
            end = _closing(lines, start) if start >= tried else end
            piece, tried = _parsed("\n".join(lines[start:end])), max(tried, end)
        yield piece or Piece(lines[start])
        start = end if piece else start + 1


def found_in(output: str) -> list[Any]:
    return [piece.document for piece in pieces(output) if piece.document is not None]


def likely_keys(document: Any, metric: str) -> list[str]:
    """JMESPath for a few of its numbers: those with the metric's name, or else averages, or else any."""
    places = list(islice(_places(document, "", ""), _MOST_PLACES))
    for names in ((metric.lower(),), _AVERAGES):
        if keys := [key for key, name in places if name.lower() in names]:
            return keys[:3]
    return [key for key, _ in places[:3]]


def _places(value: Any, key: str, name: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for label, inner in value.items():
            step = label if label.isascii() and label.isidentifier() else json.dumps(label)
            yield from _places(inner, f"{key}.{step}" if key else step, label)
    elif isinstance(value, list) and value:  # a history ends with its result
        yield from _places(value[-1], f"{key}[{-1 if len(value) > 1 else 0}]", name)
    elif type(value) in (int, float):
        yield key, name


def _closing(lines: list[str], start: int) -> int:
    depth = 0
    for index in range(start, len(lines)):
        bare = _STRING.sub("", lines[index])
        depth += bare.count("{") + bare.count("[") - bare.count("}") - bare.count("]")
        if depth <= 0:
            return index + 1
    return len(lines)


def _parsed(source: str) -> Piece | None:
    if not source.endswith(("}", "]")):
        return None
    try:
        return Piece(source, documents.parse(source, "The output"), True)
    except Failure as failure:
        if failure.reason != "bad_result":
            raise
    if "'" in source and len(source) <= _LONGEST_LITERAL:
        with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
            if isinstance(tree := ast.parse(source, mode="eval").body, ast.Dict | ast.List):
                return Piece(source, _plain(tree))
    return None


def _plain(node: ast.expr) -> Any:
    """As JSON would have it. Nothing is run: `tensor(0.9)` and `nan` stay text."""
    if isinstance(node, ast.Dict):
        return {str(_plain(k)): _plain(v) for k, v in zip(node.keys, node.values, strict=True) if k}
    if isinstance(node, ast.List | ast.Tuple):
        return [_plain(each) for each in node.elts]
    with suppress(ValueError, TypeError):
        if isinstance(value := ast.literal_eval(node), str | int | float | None):
            return value
    return ast.unparse(node)
