"""Keep or reject: the greedy rule."""

import hashlib
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass

from autoresearch.spec.units import Margin, show_score
from autoresearch.spec.values import Decision
from autoresearch.tracker.state import SEARCH, Attempt, State


@dataclass(frozen=True)
class Wanted:
    """A measurement that a decision needs."""

    attempt: int
    purpose: str = SEARCH
    index: int = 0
    split: str = "dev"


def seed(state: State, *position: object) -> int:
    """The same for the same objective seed, start tree and position, and small enough for any library."""
    text = json.dumps([state.objective["seed"], state.start.tree, *position])
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:4]) >> 1


def gain(state: State, score: float, over: float) -> float:
    """Positive when `score` is the better."""
    return over - score if state.evaluator["direction"] == "minimize" else score - over


def broken_constraint(state: State, metrics: Mapping[str, float]) -> str | None:
    for name, bounds in state.evaluator["constraints"].items():
        value = metrics[name]
        if bounds["max"] is not None and value > bounds["max"]:
            return f"{name} is {show_score(value)}, above its limit of {show_score(bounds['max'])}."
        if bounds["min"] is not None and value < bounds["min"]:
            return f"{name} is {show_score(value)}, below its limit of {show_score(bounds['min'])}."
    return None


def select(state: State, attempt: Attempt) -> Decision | Wanted:
    sample = attempt.sample
    if sample is None:
        return Wanted(attempt.number)
    if sample.score is None:
        return Decision("failed", sample.reason)
    broken = broken_constraint(state, sample.metrics)
    if state.best is None:
        return Decision("baseline", None, f"The baseline breaks a constraint: {broken}" if broken else "")
    if broken:
        return Decision("rejected", "constraint", broken)
    incumbent = state.best.score
    assert incumbent is not None
    gained = gain(state, sample.score, incumbent)
    needed = Margin.parse(state.objective["selection"]["min_gain"]).of(incumbent)
    scores = f"{show_score(sample.score)} against {show_score(incumbent)} of attempt {state.best.number}"
    if gained <= 0:
        return Decision("rejected", "not_better", f"Scored {scores}.")
    # In binary, 1.0 - 0.9 falls just short of 0.1.
    if gained < needed and not math.isclose(gained, needed, rel_tol=1e-9):
        detail = f"Scored {scores}, short of the `min_gain` of {show_score(needed)}."
        return Decision("rejected", "below_min_gain", detail)
    return Decision("kept", None, f"Scored {scores}.")
