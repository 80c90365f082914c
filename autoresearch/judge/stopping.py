"""Whether a run starts another attempt."""

from autoresearch.judge.selection import broken_constraint, gain
from autoresearch.spec.values import VIOLATIONS
from autoresearch.tracker.events import RunEnded
from autoresearch.tracker.state import State


def out_of_time(state: State, elapsed: float) -> bool:
    return state.budget["time"] is not None and bool(elapsed >= state.budget["time"])


def ending(state: State, elapsed: float) -> RunEnded | None:
    """None while the run should go on."""
    if state.best is None:
        return RunEnded("halted", "baseline") if state.attempts else None
    last = state.last_decided
    if last and last.reason in VIOLATIONS and state.objective["policy"]["halt_on_violation"]:
        return RunEnded("halted", "violation")
    if state.failures >= state.budget["failures"]:
        return RunEnded("halted", "failures")
    if _on_target(state):
        return RunEnded("finished", "target")
    for name, used in (
        ("attempts", len(state.attempts) - 1),
        ("plateau", state.since_keep),
        ("time", elapsed),
    ):
        if state.budget[name] is not None and used >= state.budget[name]:
            return RunEnded("finished", name)
    return None


def _on_target(state: State) -> bool:
    target, sample = state.objective["target"], state.best and state.best.sample
    if target is None or not sample or sample.score is None:
        return False
    return gain(state, sample.score, target) >= 0 and not broken_constraint(state, sample.metrics)
