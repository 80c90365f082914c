"""What the pairs of an ablation show."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from autoresearch.decision import final_gain, samples, statistics
from autoresearch.record.events import Compared
from autoresearch.record.state import State

Conclusion = Literal["carries", "needed", "idle", "unclear", "entangled", "undone"]


@dataclass(frozen=True)
class Effect:
    """The first tree's gain on the second, with its 95% interval."""

    estimate: float
    low: float
    high: float
    pairs: int
    scores: list[float]  # the two means


def enough(state: State, pairs: Sequence[Compared], most: int) -> bool:
    """Whether to stop measuring. It never stops for what the scores seem to show, which would bias the interval."""
    steady = not state.scores_vary and len({tuple(pair.scores) for pair in pairs}) == 1
    failed = sum(any(pair.reasons) for pair in pairs)
    return (
        len(pairs) - failed >= (min(final_gain.equal_pairs(state), most) if steady else most) or failed >= 2
    )


def effect(state: State, pairs: Sequence[Compared]) -> Effect | None:
    """The effect that the pairs show. None if a tree failed too often."""
    scored = [
        [score for score in pair.scores if score is not None] for pair in pairs if not any(pair.reasons)
    ]
    if len(pairs) - len(scored) >= 2:
        return None
    interval = statistics.interval([samples.gain(state, *each) for each in scored], samples.noise(state))
    return Effect(*interval, len(scored), [statistics.mean(side) for side in zip(*scored, strict=True)])


def conclusion(found: Effect | None, tolerance: float) -> Conclusion:
    """What the change that only the first tree has is worth. "idle" takes evidence that it is worth little."""
    if found is None:
        return "needed"
    return "carries" if found.low > 0 else "idle" if found.high <= tolerance else "unclear"
