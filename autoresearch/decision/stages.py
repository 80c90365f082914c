"""The evaluator's `stages`: cheap evaluations, which a candidate must pass to get the full one."""

from typing import NamedTuple

from autoresearch.config import evaluator
from autoresearch.decision import samples
from autoresearch.record.attempt import Attempt
from autoresearch.record.state import State
from autoresearch.util.units import Margin, show_score
from autoresearch.util.values import Decision


class Stage(NamedTuple):
    """One that is still to be run."""

    number: int
    name: str
    seed: int


def step(state: State, attempt: Attempt) -> Stage | Decision | None:
    """None once it has passed them all. The baseline only has to score."""
    rival = state.rival(attempt)
    for number, stage in enumerate(state.config.evaluator.stages):
        name = stage.name
        if (result := attempt.stages.get(name)) is None:
            # One seed for a stage, so that each score is paired with the incumbent's.
            return Stage(number, name, samples.seed(state, "stage", name))
        if result.score is None:
            return Decision("failed", result.reason)
        if rival and (miss := _miss(state, stage, result.score, rival)):
            return Decision(
                "rejected", "stage", f"Scored {show_score(result.score)} in the stage {name}, {miss}."
            )
    return None


def _miss(state: State, stage: evaluator.Stage, score: float, rival: Attempt) -> str | None:
    if stage.threshold is not None and samples.gain(state, score, stage.threshold) < 0:
        return f"short of its `threshold` of {show_score(stage.threshold)}"
    theirs = rival.stages[stage.name].score
    if stage.within is None or theirs is None:
        return None
    allowed = Margin.parse(stage.within).of(theirs)
    if -samples.gain(state, score, theirs) > allowed * (1 + 1e-9):
        return f"not `within` {show_score(allowed)} of attempt {rival.number}'s {show_score(theirs)}"
    return None
