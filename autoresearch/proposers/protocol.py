"""What a proposer is given and what it returns. These names are public: see docs/proposers.md."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol

from autoresearch.process.job import Job, Outcome
from autoresearch.proposers.run_view import RunView


@dataclass(frozen=True)
class Assignment:
    run: RunView
    brief: str
    seed: int
    worktree: Path  # holds the parent's tree; the proposer edits it
    scratch: Path  # empty, and outside the worktree
    env: dict[str, str]
    supervise: Callable[[Job], Outcome]  # in the role's sandbox, which also hides the job's `access.hidden`
    sandboxed: bool = False  # whether `supervise` has a sandbox
    poll: Callable[[], object] = lambda: None  # to call often while waiting; it raises when the work must end
    reviewing: bool = False  # it serves as the verifier: its answer counts, and its edits do not
    stdin: Path | None = None  # a program's standard input, if that is not the brief


@dataclass
class Proposal:
    """What a proposer says about its work. The candidate itself is whatever the worktree then holds.

    Only `proposed` and `failed` use an attempt. `unavailable` is asked again later. `blocked` halts the
    run, with the remedy in `detail`.
    """

    outcome: Literal["proposed", "failed", "unavailable", "blocked"] = "proposed"
    reason: str | None = None  # of a failure
    detail: str = ""
    hypothesis: str = ""
    prediction: str = ""
    parameters: dict[str, Any] = field(default_factory=dict)
    addresses: list[str] = field(default_factory=list)
    usage: dict[str, float] = field(default_factory=dict)  # input_tokens, output_tokens, cost; what is known
    log: bytes = b""
    retry_after: float | None = None  # seconds, if it is unavailable and knows for how long
    reply: str = ""  # a model's last words
    objection: str | None = None  # of a command that serves as the verifier
    # It ended as it might if its provider had failed. Unless it edited something, it is then `unavailable`.
    doubts_provider: bool = False
    notes: str = ""  # for later attempts and runs
    tune: Any = None  # constants for the tuner, in the shape of [proposer.parameters]


# A function may return just its hypothesis, as a string.
Propose = Callable[[Assignment], Proposal | str | None]


class Proposer(Protocol):
    """The shape of a plug-in."""

    # Which of "tokens" and "cost" it reports. Leave it out, or None, if it is not known to spend any.
    meters: frozenset[str] | None

    def check(self, paths: Sequence[str], editable: Sequence[str], read: Callable[[str], bytes]) -> None:
        """Raise InputError if it could not work on the start tree."""

    def propose(self, assignment: Assignment) -> Proposal: ...


def reason_for(failed: Outcome) -> str:
    """The reason code of an attempt whose proposer's job failed."""
    reasons = {"timeout": "proposer_timeout", "supervisor_lost": "supervisor_lost", "disk": "disk"}
    return reasons.get(failed.ending, "proposer_error")


def no_tokens() -> dict[str, float]:
    """The usage when nothing was spent. An empty usage means that the amount is not known."""
    return {"input_tokens": 0, "output_tokens": 0}
