"""Whether building on the best has stopped paying, and what else has promise. docs/scaling.md gives the method."""

from autoresearch.decision import case_results
from autoresearch.decision.case_results import Cases
from autoresearch.record.attempt import Attempt
from autoresearch.record.state import State

_FEWEST, _REPEATED = 5, 0.25  # changes to the best, and the share of them that were made before
_PATIENCE, _TIMES_THE_USUAL = 20, 3


def share_to_explore(state: State, since: list[Attempt]) -> float:
    """The share of attempts that should start elsewhere. `since` are those that came after the best.

    Most runs find a gain only now and then, and leaving the best too soon would cost them most of it. So a
    long wait is weak evidence, and a proposer that repeats itself is strong evidence.
    """
    assert state.best
    trees = [each.tree for each in since if each.parent == state.best.number and each.verdict and each.tree]
    if len(trees) >= _FEWEST and len(set(trees)) <= (1 - _REPEATED) * len(trees):
        return 0.75
    earlier = [each.children for each in state.accepted[:-1]]
    usual = sum(earlier) / len(earlier) if earlier else 0
    return 0.5 if state.since_keep >= max(_PATIENCE, _TIMES_THE_USUAL * usual) else 0.0


def leads(state: State, attempts: list[Attempt], cases: Cases) -> dict[int, list[str]]:
    """By attempt, the dev cases on which it beats the best and none of the other `attempts` beats it."""
    first = state.best and state.best.sample
    if not first or not (of_best := cases(first)):
        return {}
    sign = 1 if case_results.higher_is_better(state, [first], cases) else -1
    results = {each.number: cases(each.sample) for each in attempts if each.sample}
    found: dict[int, list[str]] = {}
    for id, value in of_best.items():
        gains = {number: sign * (each.get(id, value) - value) for number, each in results.items()}
        if (most := max(gains.values(), default=0)) > 0:
            for number in (number for number, gain in gains.items() if gain == most):
                found.setdefault(number, []).append(id)
    return found
