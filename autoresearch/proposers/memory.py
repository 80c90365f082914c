"""What a proposer may know about earlier runs. The logbook fills these in, and the brief shows them."""

from dataclasses import dataclass, field

from autoresearch.rules.edits import Edit
from autoresearch.util import files

PATTERN_ID = r"f-[0-9a-f]{8}"


@dataclass(frozen=True)
class Negative:
    """An attempt of another run that was not kept."""

    verdict: str
    reason: str | None
    hypothesis: str


@dataclass(frozen=True)
class Known:
    """A failure pattern in the logbook that is not fixed yet."""

    id: str
    count: int
    recurred: bool
    signature: str
    example: str
    cases: list[str]
    failed: list[Negative]  # the latest attempts that claimed to address it


@dataclass(frozen=True)
class Note:
    """What the proposer of one attempt wrote down for later ones."""

    id: str
    text: str
    run: str
    attempt: int
    verdict: str


def note_id(text: str) -> str:
    """It goes by the words, so a note that was removed stays so if it is written again."""
    return "n-" + files.digest(text.casefold().split())[-8:]


@dataclass(frozen=True)
class Rollback:
    """An export that a person undid."""

    run: str
    attempt: int
    why: str
    ideas: str  # the hypotheses of its attempts
    edits: list[Edit]
    time: float = 0.0


@dataclass(frozen=True)
class Memory:
    patterns: list[Known] = field(default_factory=list)
    patterns_left_out: int = 0
    negatives: list[Negative] = field(default_factory=list)  # newest first
    notes: list[Note] = field(default_factory=list)  # of this run too; newest first
    removed_notes: frozenset[str] = frozenset()  # their ids
    rollbacks: list[Rollback] = field(default_factory=list)  # newest first
