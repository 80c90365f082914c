"""Helpers for the formats: find JSON among other output, take typed fields from it, and check a time."""

import json
import re
from typing import Any, TypeVar

from autoresearch.evaluation.results import documents
from autoresearch.util.text import one_line
from autoresearch.util.values import Failure

Timing = tuple[str, float]  # a benchmark's name, and its seconds
Object = dict[str, Any]  # of JSON
_T = TypeVar("_T")

_PER_SECOND = {
    "s": 1,
    "second": 1,
    "ms": 1e3,
    "us": 1e6,
    "\u00b5s": 1e6,
    "\u03bcs": 1e6,
    "ns": 1e9,
    "ps": 1e12,
}
_DECIMAL = re.compile(r"\d++(\.\d++)?(e[-+]?\d++)?", re.ASCII)
_OBJECT = re.compile(r'^[ \t]*+(\{)\s*+"', re.MULTILINE)


class WrongFormat(Exception):
    """The text is not in the tool's format. The caller adds how to make the tool write it."""


def quoted(name: object) -> str:
    return f"`{one_line(str(name), 120)}`"


def single_spaced(source: str) -> str:
    """A terminal, a log or an editor may change the white space between columns, and around a line."""
    return "\n".join(" ".join(line.split()) for line in source.split("\n"))


def objects(source: str) -> list[Object]:
    """Every JSON object that starts a line. A broken one is an error, since it may hold benchmarks."""
    # Google Benchmark writes a user's counter beside its own field of that name, so a key that comes twice
    # is an error only where it is read.
    decoder, found, position = json.JSONDecoder(object_pairs_hook=documents.mark_conflicts), [], 0
    while start := _OBJECT.search(source, position):
        try:
            table, position = decoder.raw_decode(source, start.start(1))
        except ValueError as error:
            raise WrongFormat(f"its JSON is broken ({error})") from None
        found.append(table)
    return found


def lists_under(source: str, key: str) -> list[list[Object]]:
    """The list under `key` in each document: a script may run the tool several times."""
    found = [object_list(document, key) for document in objects(source) if key in document]
    if not found:
        raise WrongFormat(f"it holds no JSON object with `{key}`")
    return found


def field(table: Object, key: str, kind: type[_T]) -> _T:
    value = table.get(key)
    if value is documents.CONFLICT:
        raise Failure("ambiguous_metric", f"A benchmark gives two values for `{key}`; rename one.")
    if not isinstance(value, kind):
        raise WrongFormat(f"`{key}` is {'missing' if value is None else 'of the wrong type'}")
    return value


def object_list(table: Object, key: str) -> list[Object]:
    entries = field(table, key, list)
    if not all(isinstance(entry, dict) for entry in entries):
        raise WrongFormat(f"`{key}` must list objects")
    return entries


def seconds(name: str, time: object, unit: str, advice: str = "Give it more work to do.") -> float:
    """Convert the time of the benchmark `name`. `advice` is shown if the time is zero."""
    if unit not in _PER_SECOND:
        raise Failure(
            "bad_result",
            f"{quoted(name)} is measured in {quoted(unit)}, which is not a unit of time. "
            "Read it with `pattern` or `key` in place of `format`.",
        )
    if isinstance(time, str) and _DECIMAL.fullmatch(time):
        time = float(time)
    if isinstance(time, bool) or not isinstance(time, int | float | str):
        raise WrongFormat(f"{quoted(name)} has no single time")
    if isinstance(time, str) or not 0 <= time < 1e18:
        raise WrongFormat(f"{quoted(name)} has {quoted(time)} for a time")
    if not (value := time / _PER_SECOND[unit]):
        raise Failure("bad_result", f"{quoted(name)} took 0 {unit}, which is too short to compare. {advice}")
    return value
