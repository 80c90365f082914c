"""Tell a file's format by its content, and read it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from autoresearch.errors import InputError
from autoresearch.evidence import privacy, sharing
from autoresearch.evidence.contents import Contents
from autoresearch.evidence.mining import harbor, junit, records, superqode, terminal_bench
from autoresearch.evidence.mining.results import NotUnderstood, Result, Source
from autoresearch.evidence.stream import Stream
from autoresearch.util import files, limits, text
from autoresearch.util.units import show_bytes

_KNOWN = (
    "a run, evidence records, JUnit XML, SuperQode's eval JSON, Harbor's or Terminal-Bench's results, "
    "or an exported logbook"
)


def read(path: Path, name: str) -> Source | Contents:
    """Results, or an exported logbook."""
    with _explaining(name):
        with path.open("rb") as file:
            data = file.read(limits.MINED_BYTES + 1)
        if len(data) > limits.MINED_BYTES:
            raise NotUnderstood(f"is over the limit of {show_bytes(limits.MINED_BYTES)}")
        source = text.decode(data).strip().rstrip("\x1a")
        time = datetime.fromtimestamp(path.stat().st_mtime, UTC)
        if not source:
            raise NotUnderstood("is empty")
        if source.startswith("<"):
            format, results = "junit", junit.read(source)
        elif source.startswith(("{", "[", "null")):
            format, results = _json(_documents(source), time)
        elif sharing.claims(source):
            return sharing.load(source)
        else:
            raise NotUnderstood("is neither XML, JSON nor a logbook")
        return Source(name, format, files.digest_bytes(data), time, results)


def _documents(source: str) -> list[Any]:
    try:
        return [each for _, each in Stream(source, json.JSONDecoder(parse_constant=lambda _: None))]
    except ValueError as error:
        raise NotUnderstood(f"is not valid JSON, or was cut short: {error}") from None


def _json(documents: list[Any], time: datetime) -> tuple[str, list[Result]]:
    if harbor.are_rewards(documents):
        return harbor.NAME, list(harbor.read_rewards(documents))
    for format in (superqode, harbor, terminal_bench, records):
        claimed = [isinstance(each, dict) and format.claims(each) for each in documents]
        if not any(claimed):
            continue
        if not all(claimed):
            raise NotUnderstood(
                f"looks like {format.NAME}, but its entry {claimed.index(False) + 1} does not"
            )
        with _checking(format.NAME):
            if format is records:
                return records.NAME, list(records.read(documents, time))
            return format.NAME, [result for each in documents for result in format.read(each)]
    raise NotUnderstood("is JSON, but of no known shape")


@contextmanager
def _checking(format: str) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"])) or "its content"
        wrong = privacy.redact(f"{place}: {problem['msg'].removeprefix('Value error, ')}")
        raise NotUnderstood(f"looks like {format}, but does not fit at {text.one_line(wrong)}") from None


@contextmanager
def _explaining(name: str) -> Iterator[None]:
    try:
        with _checking("a logbook"):
            yield
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}. Name {_KNOWN}.") from None
    except (NotUnderstood, RecursionError, ValueError) as error:
        why = error if isinstance(error, NotUnderstood) else "nests too deeply, or holds too large a number"
        raise InputError(
            f"{name} {why}.\nNothing was mined. Name only what is whole, and is {_KNOWN}."
        ) from None
