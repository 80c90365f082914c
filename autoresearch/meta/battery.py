"""From the gains of inner runs, each in its own task's units, to one score for a researcher."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import median

from autoresearch.decision import samples, statistics
from autoresearch.decision.samples import Pairs
from autoresearch.decision.scope import Claim, Scope
from autoresearch.record.attempt import FINAL
from autoresearch.record.events import GainMeasured
from autoresearch.record.state import State

PRIVATE, LEFT_OUT = "private_gain", "left_out_gain"


def share(inner: State, winner: float, baseline: float, scale: float | None = None) -> float:
    """From -1 to 1: the part of the way from the worse score to the evaluator's `bound` that lies between the two.

    Without a bound that is the way to 0, from whichever score is further from it.
    """
    gained, bound = samples.gain(inner, winner, baseline), inner.config.evaluator.bound or 0.0
    room = scale or max(abs(winner - bound), abs(baseline - bound))
    return max(-1.0, min(gained / room, 1.0)) if gained else 0.0


def by_task(shares: Iterable[tuple[str, float]]) -> dict[str, float]:
    """The median across seeds, which one lucky run cannot move."""
    found: dict[str, list[float]] = {}
    for task, each in shares:
        found.setdefault(task, []).append(each)
    return {task: median(each) for task, each in found.items()}


def aggregate(shares: Iterable[tuple[str, float]]) -> float:
    return statistics.mean(list(by_task(shares).values()))


def gain(attempt: int, new: Sequence[float], first: Sequence[float], split: str = "dev") -> GainMeasured:
    """The gain in two or more pairs of fresh scores."""
    differences = [one - other for one, other in zip(new, first, strict=True)]
    figures = statistics.interval(differences)
    means = statistics.mean(new), statistics.mean(first)
    return GainMeasured(attempt, *figures, len(new), *means, seed_matters=True, split=split)


def claim(found: GainMeasured) -> Claim:
    """The tasks that are left out took no part in selection, so only the luck of the seeds is in their gain."""
    if found.split == "dev":
        return Claim(found, Scope("searched", "fixed_tasks"))
    return Claim(found, Scope("repeats") if found.low != found.high else Scope("held_out", "no_interval"))


def left_out(state: State) -> GainMeasured | None:
    """The best against the first on the tasks that took no part in selection, from the gain's own pairs."""
    if not (state.gain and state.gain.pairs and has_left_out(state)):
        return None
    pairs = Pairs(state, FINAL, state.attempts[state.gain.attempt], state.attempts[0]).scored
    best, first = ([sample.metrics[LEFT_OUT] for sample in side] for side in zip(*pairs, strict=True))
    return replace(gain(state.gain.attempt, best, first, "left_out"), failures=state.gain.failures)


def has_left_out(state: State) -> bool:
    return any(task["left_out"] for task in state.start.battery["tasks"])


def left_out_claim(state: State) -> Claim | None:
    """The result of an outer run that has left tasks out. None for any other run."""
    found = left_out(state) if state.config.scores_are_held_out else None
    return claim(found) if found else None
