"""When the tuner works on the constants that a candidate was handed in with. docs/proposers.md gives the rules."""

import math
from typing import Any

from autoresearch.config.objective import Parameter
from autoresearch.config.reasons import CUT_SHORT, MERELY_NOT_BETTER, REFUSALS
from autoresearch.decision import budget, samples
from autoresearch.record.attempt import Attempt
from autoresearch.record.events import AttemptStarted
from autoresearch.record.state import State

_EACH = 4  # attempts for each constant, and as many again
_FEWEST = 3  # with less patience, tuning is not worth starting
_EXTENSIONS, _MOST = 5, 200  # one candidate gets at most so many times the patience, and so many attempts
_FAILURES = 3  # in a row
_WINDOW = 2 * _MOST  # the latest attempts


def is_on(state: State) -> bool:
    return state.config.tuner is not None and _patience(state, 1) > 0


def ranges(state: State, number: int) -> dict[str, Parameter]:
    """Those that the attempt of that number is to draw from, if they were handed over."""
    attempt = state.in_flight.get(number)
    handed = state.attempts[attempt.tunes].proposal if attempt and attempt.tunes else None
    return (
        {address: Parameter.model_construct(**each) for address, each in handed.tune.items()}
        if handed
        else {}
    )


def due(state: State) -> AttemptStarted | None:
    """The tuner's next attempt, which comes before any new idea."""
    best, tuner = state.best, state.config.tuner
    if best is None or tuner is None or state.submissions:
        return None
    draws: dict[int, list[Attempt]] = {}
    for each in state.attempts[-_WINDOW:]:
        if each.proposal and each.proposal.tune and _is_sound(state, each):
            draws[each.number] = []
        elif each.tunes in draws:
            draws[each.tunes].append(each)
    # Only so many can have been handed in at once. Older ones do not come back when a budget is raised.
    for number, own in list(draws.items())[-budget.workers(state) :]:
        if _goes_on(state, state.attempts[number], own) and _has_room(state):
            # With several workers, another change may have been kept on top of it meanwhile.
            is_in_best = any(number in (each.number, each.tunes) for each in state.lineage(best))
            parent = best.number if is_in_best else number
            return AttemptStarted(len(state.attempts), parent, tuner.name, number)
    return None


def _is_sound(state: State, candidate: Attempt) -> bool:
    """Whether nothing is wrong with it but its score."""
    valid = candidate.verdict == "kept" or candidate.reason in MERELY_NOT_BETTER
    return (
        valid and candidate.score is not None and state.is_stored(candidate) and state.has_lineage(candidate)
    )


def _goes_on(state: State, candidate: Attempt, draws: list[Attempt]) -> bool:
    """A draw in flight counts as if it will not be the best of them."""
    assert candidate.proposal and candidate.score is not None
    handed = candidate.proposal.tune.values()
    patience = _patience(state, len(handed))
    best, since, failures = candidate.score, 0, 0
    for each in draws:
        # The objection is probably to the code around the constants, which every draw shares.
        if each.reason in (*REFUSALS, "vetoed", "withdrawn"):
            return False
        since += 1
        if each.score is not None and each.reason in (None, *MERELY_NOT_BETTER) and each.verdict:
            best, since = (each.score, 0) if samples.gain(state, each.score, best) > 0 else (best, since)
        if each.verdict and each.reason not in CUT_SHORT:
            failures = failures + 1 if each.verdict == "failed" else 0
    most = min(_EXTENSIONS * patience, _MOST, math.prod(map(_size, handed)) - 1)
    return since < patience and failures < _FAILURES and len(draws) < most


def _patience(state: State, constants: int) -> int:
    """How many draws in a row may fail to beat the best of a candidate's."""
    if (given := state.config.search.tuning) is not None:
        return given
    attempts, wanted = state.budget.attempts, _EACH * (constants + 1)
    affordable = wanted if attempts is None else attempts // 5
    if affordable < _FEWEST:
        return _FEWEST if state.config.tuner_is_listed else 0
    return min(wanted, affordable)


def _has_room(state: State) -> bool:
    """Whoever sets `attempts` and says nothing of tuning expects most of them to go to the proposer."""
    if state.config.search.tuning is not None or state.budget.attempts is None:
        return True
    return sum(each.tunes is not None for each in state.attempts) < state.budget.attempts // 2


def _size(given: dict[str, Any]) -> float:
    if "choices" in given:
        return len(given["choices"])
    step = given.get("step") or isinstance(given["low"], int)
    return (given["high"] - given["low"]) / step // 1 + 1 if step else math.inf
