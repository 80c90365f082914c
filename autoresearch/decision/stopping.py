"""Whether a run starts another attempt."""

import math

from autoresearch.config.reasons import VIOLATIONS
from autoresearch.decision import budget, mix, samples, statistics
from autoresearch.decision.budget import BudgetPlan
from autoresearch.decision.samples import MeasurementRequest
from autoresearch.decision.selection import broken_constraint
from autoresearch.record.attempt import TARGET, Attempt
from autoresearch.record.events import RunEnded
from autoresearch.record.state import State

_TARGET_LEVEL = 0.02  # at each look


def spent(state: State, elapsed: float) -> str | None:
    """The name of a budget that is used up, or None. An attempt in flight may not use the final gain's reserve."""
    used = budget.amounts(state.usage, elapsed)
    for name, reserve in budget.make_plan(state).reserve.items():
        if used[name] + (reserve if state.in_flight else 0) >= state.budget.limits[name]:
            return name
    return None


def urgent_halt(state: State) -> RunEnded | None:
    """A halt that does not wait for the attempts in flight."""
    last = state.last_decided
    if last is None or state.best is None:
        return None
    if last.reason in VIOLATIONS and not last.submitted and state.config.policy.halt_on_violation:
        return RunEnded("halted", "violation")
    return RunEnded("halted", "holdout") if last.reason == "holdout_unusable" else None


def ending(state: State, elapsed: float) -> RunEnded | MeasurementRequest | None:
    """How the run ends, or a measurement to decide that. None to go on.

    Each attempt in flight counts as if it will not be kept.
    """
    if state.best is None:
        return RunEnded("halted", "baseline") if state.attempts else None
    if halt := urgent_halt(state):
        return halt
    last = state.last_decided
    if state.failures >= state.budget.failures and not mix.has_hope(state, elapsed):
        return RunEnded("halted", "failures")
    plan = budget.make_plan(state)
    if reached := _target(state, state.best, plan, elapsed):
        return reached
    for name, used in (
        ("attempts", len(state.attempts) - 1),
        ("plateau", state.since_keep + len(state.in_flight)),
    ):
        if name in state.budget.limits and used >= state.budget.limits[name]:
            return RunEnded("finished", name)
    if limit := budget.unaffordable(state, plan, elapsed) or spent(state, elapsed):
        return RunEnded("finished", limit)
    if last and last.number and last.score is not None and not last.submitted and unmetered(state):
        return RunEnded("halted", "unmetered")
    return None


def unmetered(state: State) -> str | None:
    """The name of a budget that could never end the run: nothing reports against it, or tokens have no price."""
    last = state.last_decided
    spent = last.proposal.usage if last and last.proposal else {}
    unpriced = "cost" not in spent and any(spent.values())
    reported = {"cost": "cost" in state.usage and not unpriced, "tokens": bool(state.usage.keys() - {"cost"})}
    if not (unpriced or all(budget.is_priced(state, each) for each in state.config.proposers.values())):
        return None  # another may yet report it
    return next((name for name, seen in reported.items() if name in state.budget.limits and not seen), None)


def _target(
    state: State, best: Attempt, plan: BudgetPlan, elapsed: float
) -> RunEnded | MeasurementRequest | None:
    """Ends the run once fresh samples reach the target. The scores that selection saw only prompt those."""
    target = state.config.target
    if target is None or not best.sample or broken_constraint(state, best.sample.metrics):
        return None
    taken = best.samples_for(TARGET, best.number)
    margins = [samples.gain(state, score, target) for score in samples.scores(taken)]
    known = samples.scores(samples.recent(best, 7)) if best.paired_score is None else [best.paired_score]
    seen = margins or [samples.gain(state, score, target) for score in known]
    if len(margins) < len(taken) or statistics.mean(seen) < 0:
        return None
    pair = samples.noise(state)
    noise = statistics.Noise(pair.sd / math.sqrt(2), pair.dof)
    most = max(plan.check_pairs, 4)
    steady = not state.scores_vary or (len(margins) >= most and not statistics.sd(margins))  # as at a ceiling
    if margins and (steady or (len(margins) > 2 and statistics.p_value(margins, noise) < _TARGET_LEVEL)):
        return RunEnded("finished", "target")
    if len(taken) < most and not budget.exhausted(state, plan, elapsed, 1):
        return samples.next_request(state, best, TARGET, best.number)
    return None
