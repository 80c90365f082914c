"""The rule for errors that we have no words for: a quick failure that edited nothing is the provider's.

It is recorded like an outage, so it uses no attempt, its cost counts, and `max_wait` ends the waiting. This
module says when to halt sooner than that.
"""

from autoresearch.decision import budget
from autoresearch.record import events
from autoresearch.record.attempt import Attempt
from autoresearch.record.state import State

_UNPROVEN = 3  # tries for a program that has not yet worked in this run, since its set-up is the likely cause


def is_last(state: State, attempt: Attempt, failure: events.Deferred) -> bool:
    """Whether the run halts on this failure, which is not yet recorded."""
    if failure.stage == "review":
        return _failed_reviews(attempt) + 1 >= _limit(state, attempt, "review")
    row = [*(event for _, event in budget.try_later_streak(attempt) if event.quick_failure), failure]
    if _has_worked(state, attempt, "proposal"):  # then it is worth waiting for, as long as asking is free
        row = [each for each in row if not each.usage or any(each.usage.values())]
    return len(row) >= _limit(state, attempt, "proposal")


def has_paid_enough(state: State, attempt: Attempt, failure: events.Deferred) -> bool:
    """Whether an outage that breaks off paid work halts the run. A budget of `attempts` would never end it."""
    row = [*(event for _, event in budget.try_later_streak(attempt)), failure]
    paid = [each for each in row if any(each.usage.values()) and not each.wait]
    return bool(paid) and paid[-1] is failure and len(paid) >= state.budget.failures


def has_halted_on_review(state: State, attempt: Attempt) -> bool:
    """The candidate itself may be what the reviewer fails on, so `resume` must be able to get past it."""
    return _failed_reviews(attempt) >= _limit(state, attempt, "review")


def _limit(state: State, attempt: Attempt, stage: str) -> int:
    return (
        state.budget.failures if _has_worked(state, attempt, stage) else min(state.budget.failures, _UNPROVEN)
    )


def _failed_reviews(attempt: Attempt) -> int:
    deferred = (each.event for each in attempt.entries if isinstance(each.event, events.Deferred))
    return sum(each.quick_failure and each.stage == "review" for each in deferred)


def _has_worked(state: State, attempt: Attempt, stage: str) -> bool:
    if stage == "review":
        reviews = (each.findings["review"] for each in state.attempts if "review" in each.findings)
        return any(each.reason != "verifier_error" for each in reviews)
    own = (each for each in state.attempts if each.proposer == attempt.proposer and not each.submitted)
    return any(each.proposal and each.proposal.tree for each in own)
