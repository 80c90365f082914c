"""The machine that says which event may come next in a run, and what it does to the state."""

from __future__ import annotations

from typing import TYPE_CHECKING

from autoresearch.record import events
from autoresearch.record.events import Entry
from autoresearch.record.transitions import attempts, promotion, run, samples, spending
from autoresearch.record.transitions.rules import require

if TYPE_CHECKING:
    from autoresearch.record.state import State

# Each is False for an event that is not its own.
_PARTS = (samples.apply, attempts.apply, run.apply, promotion.apply)


def apply(state: State, entry: Entry) -> None:
    require(entry.seq == state.last.seq + 1, "events are numbered in order")
    require(entry.elapsed >= state.last.elapsed, "elapsed time never shrinks")
    require(entry.request not in state.requests, "a request is answered once")
    event, cut_short = entry.event, spending.proposals_cut_short(state, entry)
    require(any(part(state, entry) for part in _PARTS), "a run starts once")
    number = getattr(event, "about", getattr(event, "attempt", None))
    if number is not None and not isinstance(event, events.Withdrawn):
        state.attempts[number].entries.append(entry)
    spending.account(state, event, cut_short)
    if promotion.is_news(event):
        state.news = entry.seq
    if entry.request:
        state.requests.add(entry.request)
    state.last = entry
