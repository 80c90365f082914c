"""Is the claimed gain plausible, and does a fresh measurement give at least half of it?"""

import math
from statistics import median

from autoresearch.decision import confirm, samples, statistics
from autoresearch.decision.finding import Finding
from autoresearch.decision.plan import Plan
from autoresearch.decision.samples import MeasurementRequest, Pairs
from autoresearch.record.attempt import CONFIRM, REPEAT, VERIFY, Attempt
from autoresearch.record.state import State
from autoresearch.util.text import counted
from autoresearch.util.units import show_score

_TOO_GOOD = 10  # times the run's usual step, or times better than the incumbent
_STEPS_NEEDED, _STEPS_USED = 5, 50

_TOO_DEAR = Finding(
    "fresh", "skipped", evidence="The budget buys few evaluations. `remeasure = true` insists."
)
_NO_ROOM = Finding("fresh", "vetoed", "unconfirmed", "The budget has no room to measure it afresh.")
_NO_INCUMBENT = Finding(
    "fresh", "vetoed", "incumbent_failed", "The best so far does not score when it is measured afresh."
)


def plausible(state: State, attempt: Attempt, best: Attempt) -> Finding:
    assert attempt.score is not None
    score, incumbent = attempt.score, confirm.incumbent_score(state, attempt, best)
    gained, bound = samples.gain(state, score, incumbent), state.config.evaluator.bound
    steps = [
        abs(each.score - rival)
        for each in state.attempts[max(attempt.number - _STEPS_USED, 1) : attempt.number]
        if each.score is not None
        and each.incumbent is not None
        and (rival := state.attempts[each.incumbent].score) is not None
        and each.score != rival
    ]
    usual = max(median(steps), samples.noise(state).sd) if len(steps) >= _STEPS_NEEDED else None
    low, high = sorted((score, incumbent))
    scored = f"It scored {show_score(score)} against {show_score(incumbent)}"
    if bound is not None and samples.gain(state, score, bound) > 0:
        why = f"{scored}, past the evaluator's `bound` of {show_score(bound)}."
    elif usual and gained > _TOO_GOOD * usual:
        why = f"{scored}, where a change usually moves the score by {usual:.2g}."
    elif not usual and incumbent and low >= 0 and high > _TOO_GOOD * low:
        why = f"{scored}, which is over {_TOO_GOOD} times better."
    else:
        return Finding("plausible", evidence=f"{scored}.")
    return Finding("plausible", "flagged", "too_good", evidence=why)


def reproduce(
    state: State, attempt: Attempt, best: Attempt, plan: Plan, room: bool
) -> Finding | MeasurementRequest:
    assert attempt.sample and attempt.sample.score is not None
    incumbent = confirm.incumbent_score(state, attempt, best)
    claimed, noise = samples.gain(state, attempt.sample.score, incumbent), samples.noise(state).sd
    confirmed = Pairs(state, CONFIRM, attempt, best).differences
    repeats = samples.scores(attempt.samples_for(REPEAT, attempt.number))
    # What the rule measured is fresh already, unless it could rest on what an earlier tree left in `cache`.
    own = confirmed or [samples.gain(state, score, incumbent) for score in repeats]
    if own and _below(own, claimed / 2, 2 * noise):
        return _finding(own, claimed, False)
    doubted = state.config.evaluator.cache or attempt.flags
    if own and ((confirmed and not plan.thrifty) or statistics.mean(own) >= claimed / 2):
        if not doubted:
            return _finding(own, claimed, True)
        claimed = statistics.mean(own)  # which is what the run will believe

    pairs = Pairs(state, VERIFY, attempt, best)
    if not pairs.new:
        # Through noise it takes pairs, which would cost a dear night half of its gain.
        if plan.thrifty and state.varied and not (doubted or state.config.verifier.remeasure):
            return _TOO_DEAR
        return samples.fresh(state, attempt, VERIFY, attempt.number) if room else _NO_ROOM
    if not pairs.old and not state.varied:  # the same score again, so the incumbent's needs no repeat
        return _finding([claimed], claimed, True)
    last = len(pairs) >= plan.max_pairs or not room
    return _by_pairs(pairs, claimed, noise, last, warm=bool(own and state.config.evaluator.cache))


def _by_pairs(
    pairs: Pairs, claimed: float, noise: float, last: bool, *, warm: bool
) -> Finding | MeasurementRequest:
    """`warm` says that the claim rests on repeats with a cache."""
    gains = pairs.differences
    if pairs.half_done:
        return pairs.next()
    if not gains:
        return _NO_INCUMBENT if last or len(pairs) >= 3 else pairs.next()
    if statistics.mean(gains) < claimed / 2:
        settled = last or _below(gains, claimed / 2, 2 * noise)
        return _finding(gains, claimed, False) if settled else pairs.next()
    # Later candidates must beat its warm scores, so a gain that is partly the cache's would block them.
    if warm and _below(gains, 0.9 * claimed, 3 * noise):
        return _finding(gains, claimed, False, "so some of that came from `cache`")
    return _finding(gains, claimed, True)


def _below(gains: list[float], mark: float, margin: float) -> bool:
    """`margin` is for one pair. The mark has noise too, about half as much."""
    return statistics.mean(gains) + margin * math.sqrt(1 / len(gains) + 1 / 4) < mark


def _finding(
    gains: list[float], claimed: float, holds: bool, why: str = "which is less than half"
) -> Finding:
    evidence = (
        f"It claimed a gain of {show_score(claimed)}, and gained {show_score(statistics.mean(gains))} "
        f"in {counted(len(gains), 'fresh measurement')}"
    )
    if holds:
        return Finding("fresh", evidence=f"{evidence}.")
    return Finding("fresh", "vetoed", "not_reproduced", f"{evidence}, {why}.")
