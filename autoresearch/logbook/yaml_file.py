"""The logbook as YAML, for a team to commit and to read back."""

import io
import re
from collections import defaultdict
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.events import AliasEvent

from autoresearch.errors import Declined
from autoresearch.evidence.schema import Moment, Strict
from autoresearch.logbook.entries import LogbookEntries, Mark, MinedFailure, PastAttempt, PatternId
from autoresearch.logbook.patterns import Logbook, Pattern
from autoresearch.logbook.results import NotUnderstood
from autoresearch.util.text import decode_file, one_line

_HEADER = """\
# Written by `autoresearch logbook export`. `autoresearch logbook update FILE` reads it back,
# and works out each status, count, confidence, first_seen and last_seen again.
"""


class _FailureYaml(Strict):
    id: str
    case: str
    message: str
    time: Moment


class _SourceYaml(Strict):
    source: str
    format: str
    data: str
    failures: list[_FailureYaml]


class _PatternYaml(Strict):
    id: PatternId
    signature: str
    status: str
    count: int
    confidence: float
    first_seen: Moment
    last_seen: Moment
    mark: Mark | None = None
    sources: list[_SourceYaml] = Field(min_length=1)

    @model_validator(mode="after")
    def _check_mark(self) -> Self:
        if self.status in ("resolved", "ignored") and self.status != (self.mark and self.mark.status):
            raise ValueError(f"set its status with `autoresearch logbook mark {self.id} {self.status}`")
        return self


class _LogbookYaml(Strict):
    logbook: Literal[1]
    attempts: list[PastAttempt]
    withheld: list[str]
    patterns: list[_PatternYaml]
    end: Literal[True]  # last, so that a file which was cut short is noticed


def dump(book: Logbook) -> str:
    """Sorted, so that a committed file has small diffs."""
    patterns = [_pattern(each) for each in sorted(book.patterns(), key=lambda each: each.id)]
    file = _LogbookYaml(
        logbook=1, attempts=book.attempts(), withheld=sorted(book.withheld), patterns=patterns, end=True
    )
    yaml, stream = YAML(), io.StringIO()
    yaml.width = 10_000
    yaml.dump(file.model_dump(mode="json", exclude_defaults=True), stream)
    return _HEADER + stream.getvalue()


def _pattern(pattern: Pattern) -> _PatternYaml:
    sources = defaultdict(list)
    for each in pattern.failures:
        failure = _FailureYaml(id=each.id, case=each.case, message=each.message, time=each.time)
        sources[each.source, each.format, each.data].append(failure)
    return _PatternYaml(
        id=pattern.id,
        signature=pattern.latest.signature,
        status=pattern.status,
        count=pattern.count,
        confidence=pattern.confidence,
        first_seen=pattern.failures[0].time,
        last_seen=pattern.latest.time,
        mark=pattern.mark,
        sources=[
            _SourceYaml(source=source, format=format, data=data, failures=failures)
            for (source, format, data), failures in sources.items()
        ],
    )


def check_replaceable(path: Path, book: Logbook) -> None:
    """Decline to overwrite entries that a teammate has added to the file."""
    if path.is_file() and (source := decode_file(path.read_bytes(), path)).strip():
        try:
            if book.new_entries(load(source)) == LogbookEntries():
                return
            problem = f"holds entries that this logbook lacks. Import them with `autoresearch logbook update {path}`"
        except (NotUnderstood, ValueError, RecursionError):
            problem = "is not a complete logbook, so it was not replaced. Name another file, or remove it"
        raise Declined(f"{path} {problem}.")


def matches(source: str) -> bool:
    return bool(re.search(r"^logbook:", source, re.M))


def load(source: str) -> LogbookEntries:
    file = _LogbookYaml.model_validate(_parse(source))
    return LogbookEntries(
        failures=[
            MinedFailure(
                pattern=pattern.id,
                signature=pattern.signature,
                **each.model_dump(exclude={"failures"}),
                **failure.model_dump(),
            )
            for pattern in file.patterns
            for each in pattern.sources
            for failure in each.failures
        ],
        attempts=file.attempts,
        marks=[each.mark for each in file.patterns if each.mark],
        withheld=file.withheld,
    )


def _parse(source: str) -> Any:
    try:
        if "*" in source and any(isinstance(each, AliasEvent) for each in YAML(typ="safe").parse(source)):
            raise NotUnderstood("has YAML aliases, which an exported logbook never has")
        return YAML(typ="safe").load(source)
    except (YAMLError, ValueError) as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None) or error
        place = f" at line {mark.line + 1}" if mark else ""
        raise NotUnderstood(f"is not valid YAML{place}: {one_line(str(problem), 100)}") from None
