"""Approvals, exports and rollbacks, as the record shows them."""

from collections.abc import Callable, Iterable, Iterator
from typing import Literal, NamedTuple, TypeVar

from autoresearch.config.reasons import FAILED_HOLDOUT
from autoresearch.record import events
from autoresearch.record.attempt import Attempt
from autoresearch.record.state import State

Kind = TypeVar("Kind", bound=events.Event)


class ApprovalStatus(NamedTuple):
    status: Literal["none", "approved", "void", "denied"]
    owner: str | None = None


def recorded(state: State, kind: type[Kind]) -> dict[int, Kind]:
    """The promotion events of one kind, by their number in the record."""
    return {entry.seq: entry.event for entry in state.promotions if isinstance(entry.event, kind)}


def latest_approval(state: State, attempt: Attempt, tree: str | None) -> tuple[int, events.Approval] | None:
    """The latest yes or no to this tree, with its event's number. A later no to an ancestor overrides it."""
    own = (attempt.number, tree or attempt.tree)
    line = {(each.number, each.tree) for each in state.lineage(attempt)} if state.promotions else set()
    found = None
    for seq, approval in reversed(recorded(state, events.Approval).items()):
        about = (approval.attempt, approval.tree)
        if (about == own and not found) or (about in line and not approval.granted):
            found = seq, approval
            if not approval.granted or seq > state.latest_evidence:
                break
        line.discard(about)
    return found


def approval_status(state: State, attempt: Attempt, tree: str | None = None) -> ApprovalStatus:
    """Whether a person has approved the tree. New evidence voids a yes, but not a no."""
    if not (latest := latest_approval(state, attempt, tree)):
        return ApprovalStatus("none")
    seq, approval = latest
    return ApprovalStatus(
        "denied" if not approval.granted else "approved" if seq > state.latest_evidence else "void",
        approval.owner,
    )


def blocked_ancestors(state: State, attempt: Attempt) -> Iterator[Attempt]:
    """The attempt and its ancestors since the last keep that broke a rule or failed the holdout."""
    while not attempt.accepted and attempt.parent is not None:
        if attempt.verdict == "refused" or attempt.reason in FAILED_HOLDOUT:
            yield attempt
        attempt = state.attempts[attempt.parent]


def is_required(state: State) -> bool:
    return state.config.policy.require_approval


def is_applied(state: State, export: int) -> bool:
    """Whether the record shows that the export reached one of the user's branches."""
    found = (each.export for each in recorded(state, events.Applied).values())
    return recorded(state, events.Exported)[export].form == "apply" or export in found


def open_exports(state: State, counts: Callable[[str], object] = bool) -> dict[int, events.Exported]:
    """The exports of code since the attempt's last rollback whose commit `counts`, latest first."""
    undone = {
        each.attempt: seq for seq, each in recorded(state, events.RolledBack).items() if counts(each.commit)
    }
    return {
        seq: each
        for seq, each in reversed(recorded(state, events.Exported).items())
        if each.form != "artifacts" and seq > undone.get(each.attempt, 0)
    }


def reversal(state: State, attempt: Attempt) -> Literal["denied", "rolled_back"] | None:
    """Whether a person has denied a keep, or rolled it back and not exported it since."""

    def bring_it(steps: Iterable[events.Exported | events.RolledBack]) -> bool:
        return any(each is attempt for step in steps for each in state.lineage(state.attempts[step.attempt]))

    if approval_status(state, attempt).status == "denied":
        return "denied"
    rollbacks, exports = recorded(state, events.RolledBack).values(), open_exports(state).values()
    return "rolled_back" if bring_it(rollbacks) and not bring_it(exports) else None
