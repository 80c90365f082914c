"""A candidate must not win by fixing its seed, however it does that. Its scores give it away."""

import math
from collections import Counter

from autoresearch.decision import samples, scope, statistics
from autoresearch.decision.finding import Finding
from autoresearch.decision.samples import MeasurementRequest
from autoresearch.record.attempt import REPEAT, Attempt
from autoresearch.record.state import State

_CHANCE = 0.001  # that an honest candidate repeats its score so often
_FEWEST, _MOST = 4, 8  # scores

_DETAIL = (
    "Its score is the same on every seed, where that of the best so far varies, and one lucky seed could "
    "give such a lead. Take all randomness from the seed that the evaluation is given, and change the method."
)


def fixed_draw(
    state: State, attempt: Attempt, best: Attempt, room: bool
) -> Finding | MeasurementRequest | None:
    """None unless the scores so far look like one draw, again and again."""
    theirs = samples.by_seed(best)
    excused = state.config.evaluator.exact or "seed_only" in state.config.verifier.allow
    if (
        excused
        or len(theirs) < 3
        or not statistics.usual_sd(theirs)
        or not scope.is_one_draw(state, attempt, least=2)
    ):
        return None
    # The score of a few pass/fail cases often repeats by chance.
    ties = sum(count * (count - 1) for count in Counter(theirs).values()) / (len(theirs) * (len(theirs) - 1))
    needed = max(1 + math.ceil(math.log(_CHANCE) / math.log(ties)) if ties else 0, _FEWEST)
    if needed > _MOST:
        return None
    if len(samples.by_seed(attempt)) >= needed:
        evidence = f'{_DETAIL}\nIf that is honest work, set allow = ["seed_only"] under [verifier].'
        return Finding("seed", "vetoed", "seed_only", _DETAIL, evidence)
    return samples.fresh(state, attempt, REPEAT, attempt.number) if room else None
