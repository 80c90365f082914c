"""The battery as an outer run stores it, and the order from which an inner run starts."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

from autoresearch.evaluation.registry import Registration
from autoresearch.meta.settings import Inner
from autoresearch.record.config import stored


@dataclass(frozen=True)
class FrozenTask:
    """A task at one commit, with one objective and one version of its evaluator."""

    name: str
    left_out: bool
    scale: float | None
    alone: bool  # it is timed or has `slots`, so no other inner run may run beside it
    checkout: str  # absolute, except that a demo's is relative to the outer run's folder
    path: str  # of the objective file, in the checkout
    commit: str
    tree: str
    links: str  # a digest of the files that the evaluator links
    objective: dict[str, Any]  # as a table, which is merged with each researcher's and only then validated
    evaluator: Registration


@dataclass(frozen=True)
class FrozenBattery:
    """The field `battery` of an outer run's first event."""

    identity: str  # a digest of the battery file's settings
    path: str  # of the battery file, in the researcher's repository
    tasks: list[FrozenTask]
    inner: Inner
    hidden: list[str]  # paths that no job of either loop may read

    @classmethod
    def load(cls, table: Mapping[str, Any]) -> Self:
        tasks = [FrozenTask(**_with_evaluator(task)) for task in table["tasks"]]
        return cls(table["identity"], table["path"], tasks, stored(Inner, table["inner"]), table["hidden"])

    def dump(self) -> dict[str, Any]:
        return asdict(self) | {"inner": self.inner.model_dump()}


@dataclass(frozen=True)
class InnerOrder:
    """All that is needed to start an inner run. Its process reads this as JSON from standard input."""

    objective: dict[str, Any]
    path: str  # of the objective file
    checkout: str
    commit: str
    evaluator: Registration
    links: str  # as in FrozenTask
    inner: dict[str, Any]  # is stored as it is, as the field `inner` of the run's first event

    @classmethod
    def load(cls, table: Mapping[str, Any]) -> Self:
        return cls(**_with_evaluator(table))


def _with_evaluator(table: Mapping[str, Any]) -> dict[str, Any]:
    return {**table, "evaluator": Registration(**table["evaluator"])}
