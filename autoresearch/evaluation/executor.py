"""What the loop asks of the places where trees are measured: this machine's slots, or a cluster's workers."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from autoresearch.evaluation.results import Result
from autoresearch.evaluation.workspace import Evaluation
from autoresearch.evaluation.workspaces import WorkspaceKey


@dataclass(frozen=True)
class EvaluationJob:
    """An evaluation, and which built trees its place may reuse and should keep."""

    evaluation: Evaluation
    holder: WorkspaceKey
    needed: tuple[WorkspaceKey, ...] = ()
    accepted: bool = False  # the tree is the best, so its build output may be lent to later ones
    reported: bool = False  # it takes no part in selection


class SlotLost(Exception):
    """The place went away, or cannot be reached. Whatever it measured does not count, but for its `usage`."""

    def __init__(self, why: str, usage: dict[str, float]) -> None:
        super().__init__(why)
        self.usage = usage


class Executor(Protocol):
    """A place does one thing at a time. Different places are used by different threads at once."""

    def places(self) -> list[str]:
        """Those that there are now, the preferred first. It must not wait."""

    def evaluate(self, place: str, order: EvaluationJob, live_log: Path | None) -> Result:
        """The result's artifacts are left in the place's `outbox`."""

    def outbox(self, place: str) -> Path: ...

    def save_cache(self, place: str, holder: WorkspaceKey) -> None:
        """Keep the build output of `holder` for later trees, if the place still has it."""

    def close(self) -> None: ...
