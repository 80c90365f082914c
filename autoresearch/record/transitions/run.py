"""The run as a whole: its settings, its budget, its end."""

from __future__ import annotations

from typing import TYPE_CHECKING

from autoresearch.config.objective import Budget
from autoresearch.record import events
from autoresearch.record.events import Entry
from autoresearch.record.transitions.rules import require
from autoresearch.record.transitions.spending import spend

if TYPE_CHECKING:
    from autoresearch.record.state import State

# Who resumes has seen why the run halted, so the same cause does not halt it again at once.
_HALTS_TO_FORGET = ("failures", "violation", "baseline", "unmetered", "holdout")


def apply(state: State, entry: Entry) -> bool:
    match event := entry.event:
        case events.Steered():
            require("text" in entry.notes, "guidance has a text")
            state.steering.append(entry)
        case events.StopRequested():
            require(state.ending is None and not state.stopping, "only a run that goes on is asked to stop")
            state.stopping = True
        case events.Relocated():
            state.scheduler = event.scheduler
        case events.Confined():
            require(event not in state.confinements[-1:], "only a change of sandbox is recorded")
            state.confinements.append(event)
        case events.BudgetRaised():
            for name, limit in event.limits.items():
                require(name in state.budget.limits, "only a limit that exists is raised")
                require(limit > state.budget.limits[name], "a budget only grows")
            state.changed_limits |= event.limits
        case events.BudgetSet():
            require(state.start.battery, "only an outer run's budget is set anew")
            require(event.limits.keys() <= Budget.model_fields.keys(), "only a known limit is set")
            state.changed_limits |= event.limits
        case events.InnerEnded():
            require(state.start.battery, "only an outer run has inner runs")
            earlier = state.inner_runs.get(event.run, [])
            require(not any("outcome" in each.notes for each in earlier), "an inner run has one outcome")
            state.inner_runs[event.run] = [*earlier, entry]
            spend(state, event.usage)
            for name in state.unknown:
                state.unknown[name] += event.unknown.get(name, 0)
        case events.RunEnded():
            require(state.ending is None, "a run ends once")
            require(event.state != "finished" or not state.in_flight, "a finished run has nothing in flight")
            state.ending, state.ending_entry = event, entry
        case events.RunResumed():
            _resume(state, event)
        case events.Pruned():
            require(state.needed_trees().isdisjoint(event.trees), "kept trees are never pruned")
            state.pruned_trees.update(event.trees)
            state.pruned_before = entry.seq
        case _:
            return False
    return True


def _resume(state: State, event: events.RunResumed) -> None:
    if state.ending and state.ending.reason in _HALTS_TO_FORGET:
        state.failures, state.last_decided = 0, None
        if state.best is None and state.attempts:
            baseline = state.in_flight[0] = state.attempts[0]
            baseline.verdict = baseline.reason = None
            baseline.samples.clear()
            baseline.groups.clear()
            baseline.stages.clear()
            state.since_keep, state.verdicts = 0, {}
    for attempt in state.in_flight.values():
        attempt.deferrals = 0
    state.ending = state.ending_entry = None
    state.stopping = False
    state.checkout = event.checkout
