"""Add up what the jobs spent, and count those that did not report it."""

from autoresearch.record import events
from autoresearch.record.events import Entry
from autoresearch.record.fields import StateFields


def account(state: StateFields, event: events.Event, cut_short: list[str]) -> None:
    # An outer run's samples give the sum of their inner runs, each of which is charged as it ends.
    summed = state.start.battery and isinstance(event, events.Measured | events.Compared | events.InnerEnded)
    if hasattr(event, "usage") and not summed:
        _charge(state, _role(state, event), event.usage)
    for key in cut_short:
        _charge(state, key, {})


def proposals_cut_short(state: StateFields, entry: Entry) -> list[str]:
    """Whose proposals this event interrupts, which will therefore never report what they spent."""
    event = entry.event
    over = isinstance(event, events.RunEnded | events.RunResumed) and not state.ending
    if not over and getattr(event, "reason", None) != "out_of_budget":
        return []
    return [
        state.proposer_of(each).settings.key
        for each in state.unproposed
        if (over or each.number == getattr(event, "attempt", None)) and not each.waits_at(entry.time)
    ]


def spend(state: StateFields, usage: dict[str, float]) -> None:
    for name, amount in usage.items():
        state.usage[name] = state.usage.get(name, 0) + amount


def _charge(state: StateFields, role: str | None, usage: dict[str, float]) -> None:
    spend(state, usage)
    if role and usage:
        total = state.usage_of.setdefault(role, {})
        total |= {name: total.get(name, 0) + amount for name, amount in usage.items()}
        most = state.most_spent.setdefault(role, {})
        most |= {name: max(amount, most.get(name, 0)) for name, amount in usage.items()}
    always = bool(role and state.config.capabilities(role).always_spends)
    paid = always or role in state.most_spent
    counted = [usage[name] for name in ("input_tokens", "output_tokens") if name in usage]
    if paid and not counted and (always or "cost" not in usage):
        state.unknown["tokens"] += 1
    if "cost" not in usage and (any(counted) or (paid and not counted)):
        state.unknown["cost"] += 1


def _role(state: StateFields, event: events.Event) -> str | None:
    """Whose job the event records, unless that is the evaluator's or a person's."""
    match event:
        case events.Proposed(submission=None) | events.Deferred(stage="proposal"):
            return state.proposer_of(state.attempts[event.attempt]).settings.key
        case events.Checked(check="review") | events.Deferred(stage="review"):
            return "verifier"
    return None
