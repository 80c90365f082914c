"""What each job has spent, and which jobs did not say."""

from __future__ import annotations

from typing import TYPE_CHECKING

from autoresearch.record import events
from autoresearch.record.events import Entry

if TYPE_CHECKING:
    from autoresearch.record.state import State


def account(state: State, event: events.Event, cut_short: int) -> None:
    # An outer run's samples give the sum of their inner runs, each of which is charged as it ends.
    summed = state.start.battery and isinstance(event, events.Measured | events.Compared | events.InnerEnded)
    if hasattr(event, "usage") and not summed:
        _charge(state, _role(event), event.usage)
    for _ in range(cut_short):
        _charge(state, "proposer", {})


def proposals_cut_short(state: State, entry: Entry) -> int:
    """How many were under way when the run stopped, died or ran out, and so never said what they spent."""
    event = entry.event
    over = isinstance(event, events.RunEnded | events.RunResumed) and not state.ending
    if not over and getattr(event, "reason", None) != "out_of_budget":
        return 0
    return sum(
        not each.waits_at(entry.time)
        for each in state.unproposed
        if over or each.number == getattr(event, "attempt", None)
    )


def spend(state: State, usage: dict[str, float]) -> None:
    for name, amount in usage.items():
        state.usage[name] = state.usage.get(name, 0) + amount


def _charge(state: State, role: str | None, usage: dict[str, float]) -> None:
    spend(state, usage)
    if role and usage:
        state.spenders.add(role)
        most = state.most_spent.setdefault(role, {})
        most |= {name: max(amount, most.get(name, 0)) for name, amount in usage.items()}
    always = bool(role and state.config.capabilities(role).always_spends)
    paid = always or role in state.spenders
    counted = [usage[name] for name in ("input_tokens", "output_tokens") if name in usage]
    state.unknown["tokens"] += paid and not counted and (always or "cost" not in usage)
    state.unknown["cost"] += "cost" not in usage and (any(counted) or (paid and not counted))


def _role(event: events.Event) -> str | None:
    """Whose job the event records, unless that is the evaluator's or a person's."""
    match event:
        case events.Proposed(submission=None) | events.Deferred(stage="proposal"):
            return "proposer"
        case events.Checked(check="review") | events.Deferred(stage="review"):
            return "verifier"
    return None
