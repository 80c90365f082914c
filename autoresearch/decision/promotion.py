"""What stands between an attempt and its export, and what has become of each export."""

from collections.abc import Callable, Iterable, Iterator
from typing import Literal, NamedTuple, TypeVar

from autoresearch.config.reasons import FAILED_HOLDOUT
from autoresearch.record import events
from autoresearch.record.attempt import Attempt
from autoresearch.record.state import State

Kind = TypeVar("Kind", bound=events.Event)


class Standing(NamedTuple):
    status: Literal["none", "approved", "void", "denied"]
    owner: str | None = None


def recorded(state: State, kind: type[Kind]) -> dict[int, Kind]:
    """The steps of that kind, by the number of their event."""
    return {entry.seq: entry.event for entry in state.promotions if isinstance(entry.event, kind)}


def last_word(state: State, attempt: Attempt, tree: str | None) -> tuple[int, events.Approval] | None:
    """The latest on this tree, unless a later no to what it builds on stands. With its event's number."""
    own = (attempt.number, tree or attempt.tree)
    line = {(each.number, each.tree) for each in state.lineage(attempt)} if state.promotions else set()
    found = None
    for seq, said in reversed(recorded(state, events.Approval).items()):
        about = (said.attempt, said.tree)
        if (about == own and not found) or (about in line and not said.granted):
            found = seq, said
            if not said.granted or seq > state.news:
                break
        line.discard(about)
    return found


def standing(state: State, attempt: Attempt, tree: str | None = None) -> Standing:
    """New evidence voids a yes, but not a no."""
    if not (word := last_word(state, attempt, tree)):
        return Standing("none")
    seq, said = word
    return Standing("denied" if not said.granted else "approved" if seq > state.news else "void", said.owner)


def stopped(state: State, attempt: Attempt) -> Iterator[Attempt]:
    """It and its stepping stones, as far as they broke a rule or failed the holdout. A keep clears what it rests on."""
    while not attempt.accepted and attempt.parent is not None:
        if attempt.verdict == "refused" or attempt.reason in FAILED_HOLDOUT:
            yield attempt
        attempt = state.attempts[attempt.parent]


def is_required(state: State) -> bool:
    return bool(state.config.policy.require_approval)


def is_applied(state: State, export: int) -> bool:
    """Whether the record shows it to have reached a branch of the user's."""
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


def undoing(state: State, attempt: Attempt) -> Literal["denied", "rolled_back"] | None:
    """What a person has done against a keep, unless they have exported it since."""

    def bring_it(steps: Iterable[events.Exported | events.RolledBack]) -> bool:
        return any(each is attempt for step in steps for each in state.lineage(state.attempts[step.attempt]))

    if standing(state, attempt).status == "denied":
        return "denied"
    rollbacks, exports = recorded(state, events.RolledBack).values(), open_exports(state).values()
    return "rolled_back" if bring_it(rollbacks) and not bring_it(exports) else None
