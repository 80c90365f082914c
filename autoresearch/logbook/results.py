"""The types that the reader of every format returns."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

from autoresearch.evidence.schema import Work

Outcome = Literal["passed", "failed", "skipped"]


class NotUnderstood(Exception):
    """The message completes a sentence that starts with the file's name."""


@dataclass(frozen=True)
class CaseResult:
    """The outcome of one test, task or attempt."""

    key: object  # JSON that identifies this result, whichever file it is read from
    case: str
    outcome: Outcome
    category: str = ""
    message: str = ""
    time: datetime | None = None
    held_out: bool = False
    # The rest is for a summary.
    setup: Mapping[str, object] = field(default_factory=dict)  # `model` and other fields of a record
    no_fair_try: bool = False  # if it failed, the harness was at fault
    record: Work | None = None  # if it is one already


@dataclass(frozen=True)
class ResultSet:
    name: str
    format: str
    digest: str  # of the data that the results are about, which may be registered as held-out later
    time: datetime  # for the results that give none
    results: Sequence[CaseResult]


def parse_time(stamp: str | float | None) -> datetime | None:
    """None if it is not a valid time. A time without a zone is taken as local."""
    with suppress(ValueError, OverflowError, OSError):
        if isinstance(stamp, str):
            return datetime.fromisoformat(stamp).astimezone(UTC)
        if stamp is not None:
            return datetime.fromtimestamp(stamp, UTC)
    return None
