"""The steps from an attempt's proposal to the user's branch, each with its owner."""

from typing import Any

from autoresearch.config.objective import Proposer
from autoresearch.decision import promotion, scope
from autoresearch.record import events
from autoresearch.record.attempt import Attempt
from autoresearch.record.events import Entry
from autoresearch.record.run import Record
from autoresearch.record.state import State

Step = dict[str, Any]


def steps(record: Record, attempt: Attempt) -> list[Step]:
    in_search = (
        each for each in attempt.own_entries if isinstance(each.event, events.Proposed | events.Decided)
    )
    later = (
        each for each in record.state.promotions if getattr(each.event, "attempt", None) == attempt.number
    )
    return [step(record, entry) for entry in sorted((*in_search, *later), key=lambda each: each.seq)]


def by_people(record: Record) -> list[Step]:
    """The steps that people took, for all attempts: everything except proposals and verdicts."""
    return [step(record, entry) for entry in record.state.promotions]


def step(record: Record, entry: Entry) -> Step:
    state, facts = record.state, vars(entry.event)
    owner, details = facts.get("owner"), {key: facts[key] for key in ("tree", "commit") if facts.get(key)}
    match event := entry.event:
        case events.Proposed():
            name, owner = "proposed", _author(record, event)
        case events.Decided():
            name, owner = "evaluated", f"{state.config.evaluator.name}@{state.start.evaluator['digest']}"
            details = {"verdict": event.verdict}
        case events.Approval(granted=True):
            name, details = (
                "approved",
                details | {"head": event.head, "void": entry.seq < state.latest_evidence},
            )
        case events.Approval():
            name = "denied"
        case events.Overridden():
            name, details = "overridden", {"gates": event.gates}
        case events.Exported():
            name = "applied" if event.form == "apply" else "exported"
            details |= {"form": event.form, "target": event.target}
        case events.AppliedMeasured():
            rests_on = (event.gain or {}).get("scope") or scope.of_best(state).name
            name = "measured"
            details |= {"verdict": event.verdict, "gain": event.gain, "scope": rests_on}
        case _:
            name = event.kind
    comment = record.text(entry, "comment") or record.text(entry, "why")
    placed = {
        "step": name,
        "attempt": facts["attempt"],
        "owner": owner,
        "event": entry.seq,
        "time": entry.time,
    }
    return placed | {"comment": comment} | details


def _author(record: Record, event: events.Proposed) -> str | None:
    if event.submission:
        return getattr(record.entries.event(event.submission), "owner", None)
    return _described(record.state.proposer_of(record.state.attempts[event.attempt]).settings)


def proposer(state: State) -> str:
    return ", ".join(_described(each.settings) for each in state.config.proposers.values())


def _described(settings: Proposer) -> str:
    what = " ".join(filter(None, (settings.kind, settings.agent, settings.model)))
    return f"{settings.name} ({what})" if settings.name else what


def approval(record: Record) -> Step:
    """Whether the best attempt needs approval, and whether it has it."""
    state = record.state
    standing = (
        promotion.approval_status(state, state.best) if state.best else promotion.ApprovalStatus("none")
    )
    return {"required": promotion.is_required(state), **standing._asdict()}
