"""What a proposer may know about earlier runs. The logbook fills these in, and the brief shows them."""

from dataclasses import dataclass, field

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
class Memory:
    patterns: list[Known] = field(default_factory=list)
    patterns_left_out: int = 0
    negatives: list[Negative] = field(default_factory=list)  # newest first
