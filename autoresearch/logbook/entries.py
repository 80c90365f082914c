"""The entries of the logbook, as the journal and an exported file store them."""

from functools import lru_cache
from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from autoresearch.evidence import privacy
from autoresearch.evidence.schema import Moment, Strict, short_digest
from autoresearch.proposers.memory import PATTERN_ID
from autoresearch.util.text import one_line
from autoresearch.util.values import Verdict

PatternId = Annotated[str, Field(pattern=f"^{PATTERN_ID}$")]
MarkStatus = Literal["open", "resolved", "ignored"]

redacted = lru_cache(4096)(privacy.redact)  # a test report can repeat one message thousands of times


def storable_text(text: str) -> str:
    """One short line without secrets. It is redacted first, since half a secret would not be recognised."""
    return one_line(redacted(text[:4000]), 500)


class MinedFailure(Strict):
    """One failed test, task or attempt. It gets the same `id` wherever it is read from."""

    id: str
    pattern: PatternId
    signature: str
    case: str
    message: str
    time: Moment
    source: str
    format: str
    data: str  # the digest of the source


class PastAttempt(Strict):
    """An attempt that claimed to address a pattern, or whose hypothesis was rejected or refused."""

    run: str
    attempt: int
    verdict: Verdict
    reason: str | None
    hypothesis: str
    addresses: list[PatternId]
    time: Moment
    evaluator: str
    data: str  # the digest of its dev split
    held_out: bool = False  # its verdict depends on held-out data
    revised: Moment | None = None  # when a person last acted on its run. Undoing a keep sets `reason`.

    @property
    def still_kept(self) -> bool:
        return self.verdict == "kept" and not self.reason

    def is_newer_than(self, other: "PastAttempt | None") -> bool:
        return other is None or (self.revised or self.time) > (other.revised or other.time)

    @property
    def id(self) -> str:
        """If the attempt failed, this is also the id of its `MinedFailure`."""
        return short_digest([self.run, self.attempt])


class Mark(Strict):
    """A status that a person set."""

    pattern: PatternId
    status: MarkStatus
    owner: str
    note: str = ""
    time: Moment


class LogbookEntries(Strict):
    model_config = ConfigDict(populate_by_name=True)

    failures: list[MinedFailure] = Field(
        default=[], validation_alias="sightings", serialization_alias="sightings"
    )
    attempts: list[PastAttempt] = Field(default_factory=list)
    marks: list[Mark] = Field(default_factory=list)
    withheld: list[str] = Field(default_factory=list)  # the ids of results that came from held-out data
