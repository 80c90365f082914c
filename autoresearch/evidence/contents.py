"""What the logbook is made of. The journal and an exported logbook hold the same."""

from functools import lru_cache
from typing import Annotated, Literal

from pydantic import Field

from autoresearch.evidence import privacy
from autoresearch.evidence.fields import Moment, Strict, short_digest
from autoresearch.evidence.memory import PATTERN_ID
from autoresearch.util.text import one_line
from autoresearch.util.values import Verdict

PatternId = Annotated[str, Field(pattern=f"^{PATTERN_ID}$")]
Setting = Literal["open", "resolved", "ignored"]

redacted = lru_cache(4096)(privacy.redact)


def fit_text(text: str) -> str:
    """As it may be stored. It is redacted first, since a secret that is cut short is not recognised."""
    return one_line(redacted(text[:4000]), 500)


class Sighting(Strict):
    """One failure. However often it is read, it has the same `id`."""

    id: str
    pattern: PatternId
    signature: str
    case: str
    message: str
    time: Moment
    source: str
    format: str
    data: str  # the source's digest


class Attempted(Strict):
    """An attempt that said that it addressed a pattern, or whose hypothesis was rejected or refused."""

    run: str
    attempt: int
    verdict: Verdict
    reason: str | None
    hypothesis: str
    addresses: list[PatternId]
    time: Moment
    evaluator: str
    data: str  # the digest of its dev split
    held_out: bool = False  # its verdict tells of held-out data
    revised: Moment | None = None  # when a person last acted on its run. A keep that they undid has a reason.

    @property
    def stands(self) -> bool:
        return self.verdict == "kept" and not self.reason

    def outdates(self, other: "Attempted | None") -> bool:
        return other is None or (self.revised or self.time) > (other.revised or other.time)

    @property
    def id(self) -> str:
        """The same as that of its sighting, if it failed."""
        return short_digest([self.run, self.attempt])


class Mark(Strict):
    """A status that a person set."""

    pattern: PatternId
    status: Setting
    owner: str
    note: str = ""
    time: Moment


class Contents(Strict):
    sightings: list[Sighting] = Field(default_factory=list)
    attempts: list[Attempted] = Field(default_factory=list)
    marks: list[Mark] = Field(default_factory=list)
    withheld: list[str] = Field(default_factory=list)  # the ids of results that came from held-out data
