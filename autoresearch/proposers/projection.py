"""All that a proposer may know about a run. Briefs and proposers read this, and never the tracker."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from autoresearch.git.store import Store
from autoresearch.judge.audit import Boundary
from autoresearch.spec.values import Verdict
from autoresearch.tracker.record import Record


@dataclass(frozen=True)
class Past:
    """An attempt that has its verdict."""

    number: int
    verdict: Verdict
    reason: str | None
    score: float | None
    paths: list[str]
    parameters: dict[str, Any]


@dataclass(frozen=True)
class Projection:
    goal: str
    metric: str
    direction: Literal["minimize", "maximize"]
    target: float | None
    mutable: list[str]
    off_limits: list[str]
    context: list[str]
    constraints: dict[str, dict[str, float | None]]
    max_edits: int | None
    has_holdout: bool
    attempt: int
    parent: int
    past: list[Past]
    paths: list[str]  # of the parent's tree
    editable: list[str]
    read: Callable[[str], bytes]  # a file of the parent's tree
    read_baseline: Callable[[str], bytes]
    text: Callable[[int, str], str]  # an attempt's hypothesis, detail or feedback


def project(record: Record, store: Store, attempt: int, parent: int) -> Projection:
    state = record.state
    objective, evaluator = state.objective, state.evaluator
    tree = state.attempts[parent].tree
    assert tree
    nodes = store.files(tree)
    boundary = Boundary.of(state)

    def text(number: int, name: str) -> str:
        assert name in ("hypothesis", "detail", "feedback")
        return record.text(state.attempts[number], name) or ""

    return Projection(
        goal=objective["goal"],
        metric=evaluator["metric"],
        direction=evaluator["direction"],
        target=objective["target"],
        mutable=objective["mutable"],
        off_limits=[*objective["protected"], *state.start.protected, *evaluator["frozen"]],
        context=objective["context"],
        constraints=evaluator["constraints"],
        max_edits=boundary.max_edits,
        has_holdout="holdout" in state.start.held_out,
        attempt=attempt,
        parent=parent,
        past=[
            Past(
                each.number,
                each.verdict,
                each.reason,
                each.score,
                each.proposal.paths if each.proposal else [],
                each.proposal.parameters if each.proposal else {},
            )
            for each in state.attempts
            if each.verdict
        ],
        paths=list(nodes),
        editable=[path for path in nodes if boundary.editable(path)],
        read=lambda path: store.read(nodes[path].id),
        read_baseline=lambda path: store.read(store.files(state.start.tree)[path].id),
        text=text,
    )
