"""Events about the run as a whole: its settings, its budget, its end, and what people do with its result."""

from autoresearch.config.objective import Budget
from autoresearch.record import events
from autoresearch.record.events import Entry
from autoresearch.record.fields import StateFields
from autoresearch.record.transitions.rules import require, started
from autoresearch.record.transitions.spending import spend

# A person who resumes has seen why the run halted, so the same cause must not halt it again at once.
_HALTS_TO_FORGET = ("failures", "violation", "baseline", "unmetered", "holdout")


def apply(state: StateFields, entry: Entry) -> bool:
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
            require(state.start.battery, "only an outer run's budget is set again")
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
        case events.Approval() | events.Overridden():
            attempt = started(state, event.attempt)
            submitted = attempt.submitted and isinstance(event, events.Overridden)
            require(attempt.tree and (attempt.verdict or submitted), "only a tree with a verdict is promoted")
            if isinstance(event, events.Approval):
                offered = (attempt.tree, state.ablation and attempt is state.best and state.ablation.tree)
                require(event.tree in offered, "an approval is of a tree that can be exported")
                require(
                    event.seen >= state.latest_evidence or not event.granted,
                    "an approver has seen the evidence",
                )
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


def _resume(state: StateFields, event: events.RunResumed) -> None:
    if state.ending and state.ending.state == "halted":
        state.standings.clear()
    if state.ending and state.ending.reason in _HALTS_TO_FORGET:
        state.failures, state.last_decided = 0, None
        if state.best is None and state.attempts:
            baseline = state.in_flight[0] = state.attempts[0]
            baseline.verdict = baseline.reason = None
            baseline.samples.clear()
            baseline.groups.clear()
            baseline.stages.clear()
            baseline.check_runs.clear()
            state.since_keep, state.verdicts = 0, {}
    for attempt in state.in_flight.values():
        attempt.deferrals = 0
    state.ending = state.ending_entry = None
    state.stopping = False
    state.checkout = event.checkout


def voids_approvals(event: events.Event) -> bool:
    """Whether it changes the evidence for an export."""
    match event:
        case events.Decided(verdict="kept") | events.MeasuredHeldOut(split="sealed"):
            return True
    return isinstance(event, events.GainMeasured | events.RolledBack)
