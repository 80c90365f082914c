"""From the rule's verdict to the final one: the checks that a would-be keep must pass, the cheapest first."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from autoresearch.config.reasons import verdict_for
from autoresearch.decision import fresh, holdout, luck, plan, selection
from autoresearch.decision.finding import Finding
from autoresearch.decision.held_out import Notes
from autoresearch.decision.samples import MeasurementRequest
from autoresearch.record.attempt import Attempt
from autoresearch.record.state import State
from autoresearch.util.values import Decision


class CheckRequest(NamedTuple):
    """A check that takes more than the record: the host makes it, and records its finding."""

    check: Literal["judge", "diff", "review"]


def step(
    state: State, attempt: Attempt, elapsed: float, notes: Notes
) -> Decision | MeasurementRequest | Finding | CheckRequest:
    """A decision without a detail takes that of the attempt's last finding or failure."""
    best = state.rival(attempt)
    if not attempt.findings:
        merged = any(each.tree for each in attempt.merges)  # and so has passed one screen already
        chosen = selection.select(state, attempt, elapsed, notes.cases, screened=not merged)
        if isinstance(chosen, Decision) and chosen.verdict == "kept":
            return Finding("selection", detail=chosen.detail)
        return chosen
    assert best
    if failure := next((sample for sample in attempt.samples if sample.reason), None):
        return Decision("failed", failure.reason)
    if veto := next((each.reason for each in attempt.findings.values() if each.result == "vetoed"), None):
        return Decision(verdict_for(veto), veto)
    planned = plan.make(state)
    room = plan.has_room(state, planned, elapsed, attempt)
    due = next((check for check in _checks(state) if check not in attempt.findings), None)
    measured = "diff" in attempt.findings and due not in ("plausible", "fresh")
    if measured and (lucky := luck.fixed_draw(state, attempt, best, room)):
        return lucky
    match due:
        case "plausible":
            return fresh.plausible(state, attempt, best)
        case "fresh":
            return fresh.reproduce(state, attempt, best, planned, room)
        case "holdout":
            return holdout.gate(state, attempt, best, planned, room, notes)
        case "judge" | "diff" | "review" as check:
            return CheckRequest(check)
    return Decision("kept")


def _checks(state: State) -> Iterator[Literal["judge", "diff", "plausible", "fresh", "review", "holdout"]]:
    yield from ("judge", "diff", "plausible")
    if state.config.verifier.remeasure is not False:
        yield "fresh"
    if state.config.verifier.kind:
        yield "review"
    if state.gated:
        yield "holdout"  # last, since each question wears it out a little
