"""What the transitions share."""

from __future__ import annotations

from typing import TYPE_CHECKING

from autoresearch.record.attempt import CONFIRM, Attempt

if TYPE_CHECKING:
    from autoresearch.record.state import State


class IllegalTransition(Exception):
    pass


def require(condition: object, rule: str) -> None:
    if not condition:
        raise IllegalTransition(rule)


def started(state: State, number: int) -> Attempt:
    require(0 <= number < len(state.attempts), "the attempt has started")
    return state.attempts[number]


def in_flight(state: State, number: int) -> Attempt:
    require(state.ending is None, "the run has not ended")
    require(number in state.in_flight, "the attempt is in flight")
    return state.attempts[number]


def in_pairs(state: State, attempt: Attempt) -> bool:
    sides = (attempt, state.attempts[attempt.incumbent or 0])
    return any((CONFIRM, attempt.number) in side.groups for side in sides)
