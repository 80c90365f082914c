"""Checks that several transitions make."""

from autoresearch.record.attempt import CONFIRM, Attempt
from autoresearch.record.fields import StateFields


class IllegalTransition(Exception):
    """Its argument is the rule that the event breaks."""


def require(condition: object, rule: str) -> None:
    if not condition:
        raise IllegalTransition(rule)


def started(state: StateFields, number: int) -> Attempt:
    require(0 <= number < len(state.attempts), "the attempt has started")
    return state.attempts[number]


def in_flight(state: StateFields, number: int) -> Attempt:
    require(state.ending is None, "the run has not ended")
    require(number in state.in_flight, "the attempt is in flight")
    return state.attempts[number]


def in_pairs(state: StateFields, attempt: Attempt) -> bool:
    """Whether its paired test against the incumbent has begun."""
    sides = (attempt, state.attempts[attempt.incumbent or 0])
    return any((CONFIRM, attempt.number) in side.groups for side in sides)
