"""What the loop needs from anything that measures trees: this machine's slots, or a cluster's workers."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

from autoresearch.evaluation.commands import Evaluation
from autoresearch.evaluation.results import Result


class WorkspaceKey(NamedTuple):
    """Identifies a built tree. Jobs with the same key may reuse each other's build."""

    attempt: int
    cold: bool = False
    split: str = "dev"


@dataclass(frozen=True)
class EvaluationJob:
    """An evaluation, and which built trees its slot may reuse and should keep."""

    evaluation: Evaluation
    key: WorkspaceKey
    needed: tuple[WorkspaceKey, ...] = ()  # later jobs will use these builds
    accepted: bool = False  # the tree is the best, so later trees may start from its build output
    reported: bool = False  # the score is only reported, and takes no part in selection
    pair: tuple[str, int] | None = None  # for half of a timed pair: its comparison, and its number in that


class SlotLost(Exception):
    """The slot is gone or unreachable. Its measurement is discarded, but its `usage` is still charged."""

    def __init__(self, why: str, usage: dict[str, float]) -> None:
        super().__init__(why)
        self.usage = usage


class Executor(Protocol):
    """A `place` names a slot. Each slot runs one job at a time, and threads may use different slots at once."""

    def places(self) -> list[str]:
        """The slots that exist now, the preferred one first. It must not block."""

    def machine(self, place: str) -> str:
        """The same for all the slots whose jobs can disturb each other."""

    def evaluate(self, place: str, order: EvaluationJob, live_log: Path | None) -> Result:
        """The result's artifacts are left in the slot's `outbox`."""

    def outbox(self, place: str) -> Path: ...

    def save_cache(self, place: str, holder: WorkspaceKey) -> None:
        """Keep that workspace's build output for later trees, if the slot still has it."""

    def close(self) -> None: ...
