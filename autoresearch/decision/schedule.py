"""What comes next, for an attempt in flight and for a worker that has none. The loop only carries it out."""

from typing import NamedTuple

from autoresearch.config.reasons import MERELY_NOT_BETTER
from autoresearch.decision import parents, plan, stages, stopping, verifier
from autoresearch.decision.finding import Finding
from autoresearch.decision.held_out import Notes
from autoresearch.decision.samples import MeasurementRequest
from autoresearch.decision.stages import Stage
from autoresearch.record import events
from autoresearch.record.attempt import Attempt
from autoresearch.record.state import State
from autoresearch.util.text import listing
from autoresearch.util.values import Decision


class Merge(NamedTuple):
    """The best has moved on. Without `trees`, the attempt meets it as it is."""

    trees: bool


Step = Decision | Stage | MeasurementRequest | Finding | verifier.CheckRequest | Merge


def advance(state: State, attempt: Attempt, elapsed: float, notes: Notes) -> Step | None:
    """For an attempt with a tree that the audit has passed. None if it has to wait."""
    outdated = state.rival(attempt) is not state.best
    if outdated and not attempt.sample and not _mergeable(state, attempt):
        return Merge(trees=False)
    step = (not attempt.samples and stages.step(state, attempt)) or verifier.step(
        state, attempt, elapsed, notes
    )
    if isinstance(step, Decision) and step.verdict != "kept":
        return _with_conflict(attempt, step)
    if not (outdated and attempt.sample):
        return step
    # It is a winner, or may be. More evidence against a tree that is no longer the best would be wasted.
    if not _mergeable(state, attempt):
        return Merge(trees=False)
    return None if _another_is_merged(state) else Merge(trees=True)


def _mergeable(state: State, attempt: Attempt) -> bool:
    """A tuner's draw is a whole point, and so is a step from a tree that never was the best."""
    drawn = state.config.proposer_can.draws_points and not attempt.submitted
    return attempt.parent == attempt.incumbent and not (drawn or attempt.as_is)


def _another_is_merged(state: State) -> bool:
    """Winners queue, since each keep voids the merges of all the others."""
    return any(
        each.merges and each.merges[-1].tree and not each.deferrals and state.rival(each) is state.best
        for each in state.in_flight.values()
    )


def _with_conflict(attempt: Attempt, decision: Decision) -> Decision:
    conflict = attempt.conflict
    if not conflict or decision.reason not in (*MERELY_NOT_BETTER, "stage"):
        return decision
    return Decision(
        "rejected",
        "conflict",
        f"It looked better than its parent, attempt {attempt.parent}, but could not be merged onto attempt "
        f"{conflict.onto}: both changed the same part of {listing(conflict.conflicts)}. On its own: {decision.detail}",
    )


def onward(
    state: State, elapsed: float, closing: events.RunEnded | None = None, left: int = 0
) -> events.AttemptStarted | events.RunEnded | MeasurementRequest | None:
    """With `closing` only submissions start. None means to wait for the attempts in flight, but those `left`."""
    busy = len(state.in_flight) - left
    if busy and (state.best is None or busy >= plan.workers(state)):
        return None
    if not state.submissions:
        waits = state.best and not state.config.proposer_can.proposes
        ending = closing or stopping.ending(state, elapsed)
        if ending := ending or (events.RunEnded("stopped", "manual") if waits else None):
            return None if busy else ending
        if len(state.unproposed) >= plan.proposals(state):
            return None
    parent = parents.choose(state)
    return events.AttemptStarted(len(state.attempts), parent.number if parent else None)
