"""What comes next in a run. The loop only carries it out.

`onward` starts an attempt or ends the run, `advance` takes an attempt to its verdict, and `next_gain_step`
measures the final gain. The caller does the step, records its event, and asks again.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal, NamedTuple

from autoresearch.config.reasons import MERELY_NOT_BETTER, verdict_for
from autoresearch.decision import (
    budget,
    checks,
    close_calls,
    confirm,
    final_gain,
    holdout_gate,
    keep_checks,
    mix,
    parents,
    samples,
    selection,
    statistics,
    stopping,
    tuning,
)
from autoresearch.decision.case_results import Cases
from autoresearch.decision.checks import ChecksRequest
from autoresearch.decision.close_calls import SecondLook
from autoresearch.decision.held_out import Notes
from autoresearch.decision.keep_checks import CheckRequest, CheckResult
from autoresearch.decision.samples import MeasurementRequest
from autoresearch.decision.selection import StageRequest
from autoresearch.record import events
from autoresearch.record.attempt import Attempt
from autoresearch.record.state import State
from autoresearch.util.text import listing
from autoresearch.util.values import Decision


class Merge(NamedTuple):
    """Another attempt has become the best. Merge the two `trees`, or else compare with the new best as it is."""

    trees: bool


Step = Decision | ChecksRequest | StageRequest | MeasurementRequest | CheckResult | CheckRequest | Merge


def onward(
    state: State,
    elapsed: float,
    closing: events.RunEnded | None = None,
    left: int = 0,
    exhausted_at: Attempt | None = None,
    cases: Cases = lambda sample: {},
) -> events.AttemptStarted | events.Reopened | events.RunEnded | MeasurementRequest | SecondLook | None:
    """What a free worker does next. None means to wait for the attempts in flight.

    With `closing` only submissions start, and then the run ends that way. `left` counts the attempts in flight
    that are set aside for a resume, and so are not waited for. While `exhausted_at` is the best, no proposer has
    anything left to try.
    """
    busy = len(state.in_flight) - left
    if busy and (state.best is None or busy >= budget.workers(state)):
        return None
    if not state.submissions:
        ending = closing or stopping.ending(state, elapsed)
        if not ending and state.best and not state.config.proposes:
            ending = events.RunEnded("stopped", "manual")
        if not ending and exhausted_at and exhausted_at is state.best:
            ending = events.RunEnded("finished", "exhausted")
        if not closing and (look := _second_look(state, elapsed, ending, busy)):
            return look
        if ending:
            return None if busy else ending
        if len(state.unproposed) >= budget.concurrent_proposals(state):
            return None
    if draw := tuning.due(state):
        return draw
    proposer = mix.choose(state, elapsed)
    if (parent := parents.choose(state, cases, proposer.can)) is None:
        return events.AttemptStarted(0, None)
    return events.AttemptStarted(len(state.attempts), parent.number, proposer.name)


def _second_look(
    state: State, elapsed: float, ending: events.RunEnded | MeasurementRequest | None, busy: int
) -> SecondLook | events.Reopened | None:
    if ending is None:
        return close_calls.next_step(state, elapsed, "between")
    if not isinstance(ending, events.RunEnded) or busy or state.gain:
        return None
    if ending.reason == "manual":  # the person may go on, and is waiting for a verdict
        return close_calls.next_step(state, elapsed, "between")
    return (
        close_calls.next_step(state, elapsed, "end")
        if ending.reason in ("attempts", "plateau", "cost", "tokens", "exhausted")
        else None
    )


def meanwhile(state: State, elapsed: float) -> SecondLook | None:
    """What to measure while every attempt in flight is still with its proposer."""
    if not state.close_calls or state.ending or state.stopping or state.submissions:
        return None
    thinking = [each for each in state.unproposed if not each.deferrals]
    step = (
        close_calls.next_step(state, elapsed, "meanwhile")
        if 0 < len(thinking) == len(state.in_flight)
        else None
    )
    return step if isinstance(step, SecondLook) else None


def advance(state: State, attempt: Attempt, elapsed: float, notes: Notes) -> Step | None:
    """The next step for an attempt whose tree is within the edit boundary. None if it has to wait."""
    outdated = state.rival(attempt) is not state.best
    if outdated and not attempt.sample and not state.can_merge(attempt):
        return Merge(trees=False)
    step: Step | None = None
    if not attempt.samples:
        step = checks.before_measuring(state, attempt) or selection.next_stage(state, attempt)
    step = step or _toward_verdict(state, attempt, elapsed, notes)
    if isinstance(step, Decision) and step.verdict != "kept":
        return _with_conflict(attempt, step)
    if not (outdated and attempt.sample):
        return step
    # It is a winner, or may be. More evidence against a tree that is no longer the best would be wasted.
    if not state.can_merge(attempt):
        return Merge(trees=False)
    return None if _another_is_merged(state) else Merge(trees=True)


def _toward_verdict(
    state: State, attempt: Attempt, elapsed: float, notes: Notes
) -> Decision | ChecksRequest | MeasurementRequest | CheckResult | CheckRequest:
    """Selection on dev, then each check on a would-be keep.

    A decision without a detail takes that of the attempt's last check or failure.
    """
    best = state.rival(attempt)
    if not attempt.findings:
        merged = any(each.tree for each in attempt.merges)  # and so has passed one screen already
        chosen = selection.select(state, attempt, elapsed, notes.cases, screened=not merged)
        if isinstance(chosen, Decision) and chosen.verdict == "kept":
            return CheckResult("selection", detail=chosen.detail, won_on=chosen.won_on)
        return chosen
    assert best
    if failure := next((sample for sample in attempt.samples if sample.reason), None):
        return Decision("failed", failure.reason)
    if veto := next((each.reason for each in attempt.findings.values() if each.result == "vetoed"), None):
        return Decision(verdict_for(veto), veto)
    plan = budget.make_plan(state)
    room = budget.has_room(state, plan, elapsed, attempt)
    due = next((check for check in _check_order(state) if check not in attempt.findings), None)
    if due == "judge" and (doubt := checks.before_keeping(state, attempt, room)):
        return doubt
    measured = "diff" in attempt.findings and due not in ("repetition", "plausible", "fresh")
    if measured and (lucky := keep_checks.fixed_seed(state, attempt, best, room)):
        return lucky
    match due:
        case "plausible":
            return keep_checks.plausible(state, attempt, best)
        case "fresh":
            return keep_checks.reproduce(state, attempt, best, plan, room)
        case "holdout" if attempt.won_on == "constraints":
            return CheckResult(
                "holdout", "skipped", evidence="It is kept for the constraints, whatever its score."
            )
        case "holdout":
            return holdout_gate.check(state, attempt, best, plan, room, notes)
        case "judge" | "diff" | "repetition" | "review" as check:
            return CheckRequest(check)
    return Decision("kept")


def _check_order(
    state: State,
) -> Iterator[Literal["judge", "diff", "repetition", "plausible", "fresh", "review", "holdout"]]:
    """The checks that a would-be keep must pass, the cheapest first."""
    yield from ("judge", "diff")
    if samples.rests_on_a_time(state):
        yield "repetition"
    yield "plausible"
    if state.config.verifier.remeasure is not False:
        yield "fresh"
    if state.config.verifier.kind:
        yield "review"
    if state.gated:
        yield "holdout"  # last, since each look at the holdout leaks a little of it


def _another_is_merged(state: State) -> bool:
    """Whether another winner is being measured on the best. They queue, since a keep voids other merges."""
    return any(
        each.merges and each.merges[-1].tree and not each.deferrals and state.rival(each) is state.best
        for each in state.in_flight.values()
    )


def _with_conflict(attempt: Attempt, decision: Decision) -> Decision:
    """Blames the merge conflict, if there was one, for a rejection on the score alone."""
    conflict = attempt.conflict
    if not conflict or decision.reason not in (*MERELY_NOT_BETTER, "stage", "behind"):
        return decision
    return Decision(
        "rejected",
        "conflict",
        f"It looked better than its parent, attempt {attempt.parent}, but could not be merged onto attempt "
        f"{conflict.onto}: both changed the same part of {listing(conflict.conflicts)}. On its own: {decision.detail}",
    )


def checked(attempt: Attempt, found: CheckResult) -> events.Checked:
    return events.Checked(attempt.number, found.check, found.result, found.reason, found.usage, found.won_on)


def decided(state: State, attempt: Attempt, decision: Decision) -> events.Decided:
    event = events.Decided(
        attempt.number, decision.verdict, decision.reason, attempt.incumbent, decision.repeats
    )
    if (rival := state.rival(attempt)) is None:
        return event
    event = replace(
        event,
        score=confirm.paired_score(state, attempt, rival),
        baseline=confirm.baseline_score(state, attempt, rival),
    )
    if decision.verdict != "kept":
        return event
    gains = samples.gains(state, attempt, rival)
    if not gains and attempt.score is not None:
        gains = [samples.gain(state, attempt.score, confirm.incumbent_score(state, attempt, rival))]
    return replace(
        event,
        confirmed=confirm.is_confirmed(state, attempt),
        gain=0.0 if attempt.won_on == "tie_break" else statistics.mean(gains or [0.0]),
        noise=samples.noise(state, attempt, rival).sd,
    )


def next_gain_step(
    state: State, attempt: Attempt, elapsed: float, notes: Notes, *, on_holdout: bool
) -> MeasurementRequest | events.GainMeasured | None:
    """The next measurement to make or event to record for the attempt's final gain. None when nothing is left.

    The gain on dev is measured first and recorded last, so that a run which is killed meanwhile comes back here.
    """
    if state.gain:
        return None
    on_dev = final_gain.on_dev(state, attempt, elapsed, notes.cases)
    holdout_due = on_holdout and attempt.number and "holdout" not in state.held_out_gains
    if holdout_due and isinstance(on_dev, events.GainMeasured):
        return final_gain.on_holdout(state, attempt, elapsed, notes, on_dev) or on_dev
    return on_dev
