"""What people do with a result."""

from __future__ import annotations

from typing import TYPE_CHECKING

from autoresearch.record import events
from autoresearch.record.events import Entry
from autoresearch.record.transitions.rules import require, started

if TYPE_CHECKING:
    from autoresearch.record.state import State


def apply(state: State, entry: Entry) -> bool:
    match event := entry.event:
        case events.Approval() | events.Overridden():
            attempt = started(state, event.attempt)
            submitted = attempt.submitted and isinstance(event, events.Overridden)
            require(attempt.tree and (attempt.verdict or submitted), "only a tree with a verdict is promoted")
            if isinstance(event, events.Approval):
                offered = (attempt.tree, state.ablation and attempt is state.best and state.ablation.tree)
                require(event.tree in offered, "an approval is of a tree that can be exported")
                require(event.seen >= state.news or not event.granted, "an approver has seen the evidence")
            state.promotions.append(entry)
        case events.Exported():
            require(started(state, event.attempt).tree, "only a tree is exported")
            state.exports.append(event)
            state.promotions.append(entry)
        case events.Applied() | events.AppliedMeasured() | events.RolledBack():
            exports = (each for each in state.promotions if isinstance(each.event, events.Exported))
            require(any(each.seq == event.export for each in exports), "only an export is applied")
            started(state, event.attempt)
            taken = (each.event for each in state.promotions if type(each.event) is type(event))
            again = any(vars(each)["export"] == event.export for each in taken)
            require(isinstance(event, events.AppliedMeasured) or not again, "it is applied and undone once")
            state.promotions.append(entry)
        case _:
            return False
    return True


def is_news(event: events.Event) -> bool:
    """Whether it bears on the case for an export, and so voids every approval before it."""
    match event:
        case events.Decided(verdict="kept") | events.MeasuredHeldOut(split="sealed"):
            return True
    return isinstance(event, events.GainMeasured | events.RolledBack)
