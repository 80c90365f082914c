"""What the loop asks of a proposer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol

from autoresearch.process.job import Job, Outcome
from autoresearch.proposers.projection import Projection


@dataclass(frozen=True)
class Assignment:
    run: Projection
    brief: str
    seed: int
    worktree: Path  # holds the parent's tree; the proposer edits it
    scratch: Path  # empty, and outside the worktree
    env: dict[str, str]
    supervise: Callable[[Job], Outcome]
    stdin: Path | None = None  # in place of the brief


@dataclass
class Proposal:
    """What a proposer says about its work. The candidate itself is whatever the worktree then holds."""

    outcome: Literal["proposed", "failed", "unavailable"] = "proposed"
    reason: str | None = None
    detail: str = ""
    hypothesis: str = ""
    prediction: str = ""
    parameters: dict[str, Any] = field(default_factory=dict)
    addresses: list[str] = field(default_factory=list)
    usage: dict[str, float] = field(default_factory=dict)
    log: bytes = b""
    objection: str | None = None  # when it serves as the verifier


class Proposer(Protocol):
    def check(self, paths: Sequence[str], editable: Sequence[str], read: Callable[[str], bytes]) -> None:
        """Raise InputError if it could not work on the start tree."""

    def propose(self, assignment: Assignment) -> Proposal: ...
