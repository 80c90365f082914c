"""Keep or reject: the verdict on an attempt, or the next measurement that it needs."""

from collections.abc import Mapping

from autoresearch.decision import cases as by_case
from autoresearch.decision import confirm, plan, samples, statistics
from autoresearch.decision.samples import MeasurementRequest
from autoresearch.record.attempt import SEARCH, Attempt
from autoresearch.record.state import State
from autoresearch.util.units import show_score
from autoresearch.util.values import Decision


def broken_constraint(state: State, metrics: Mapping[str, float]) -> str | None:
    for name, bounds in state.config.evaluator.constraints.items():
        value = metrics[name]
        if bounds.max is not None and value > bounds.max:
            return f"{name} is {show_score(value)}, above its limit of {show_score(bounds.max)}."
        if bounds.min is not None and value < bounds.min:
            return f"{name} is {show_score(value)}, below its limit of {show_score(bounds.min)}."
    return None


def select(
    state: State, attempt: Attempt, elapsed: float, cases: by_case.Cases, *, screened: bool = True
) -> Decision | MeasurementRequest:
    """Without `screened`, a poor first measurement does not end the comparison."""
    best, greedy = state.rival(attempt), state.config.selection.rule == "greedy"
    planned = plan.make(state)
    room = plan.has_room(state, planned, elapsed, attempt)
    if attempt.sample is None:
        if best is None or greedy:
            return MeasurementRequest(attempt.number, SEARCH, attempt.number, 0, samples.search_seed(state))
        return confirm.screen(state, attempt, best, planned, room)
    if failure := next((sample for sample in attempt.samples if sample.reason), None):
        return Decision("failed", failure.reason)
    means = {
        name: statistics.mean([s.metrics[name] for s in attempt.samples])
        for name in state.config.evaluator.constraints
    }
    broken = broken_constraint(state, means)
    unmet = by_case.must_pass(state, attempt, cases)
    if best is None:
        if unmet and unmet.verdict == "failed":
            return unmet
        caveats = [broken and f"The baseline breaks a constraint: {broken}", unmet.detail if unmet else ""]
        return Decision("baseline", None, " ".join(filter(None, caveats)))
    if broken:
        return Decision("rejected", "constraint", broken)
    if unmet:
        return unmet
    if greedy:
        assert attempt.score is not None and best.score is not None
        step: Decision | MeasurementRequest = confirm.outright(state, attempt.score, best.score, best)
    else:
        step = confirm.decide(state, attempt, best, planned, room, screened)
    if isinstance(step, Decision) and step.verdict == "kept":
        return by_case.veto(state, attempt, planned, room, cases) or step
    return step
