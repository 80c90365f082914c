"""What a check says about a would-be keep."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Finding:
    check: str
    result: Literal["passed", "skipped", "flagged", "vetoed"] = "passed"
    reason: str | None = None
    detail: str = ""  # becomes the verdict's, and so reaches the brief
    evidence: str = ""  # for the person
    held_out: str = ""  # for a person who asks for it
    usage: dict[str, float] = field(default_factory=dict)
    log: bytes = b""
