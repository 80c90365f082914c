"""The attempts and cases of autoresearch's own runs. Only what the run's proposer could read is used."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from autoresearch.config.reasons import CUT_SHORT
from autoresearch.decision import case_changes, promotion
from autoresearch.decision.case_results import is_pass_fail
from autoresearch.evaluation.registry import Registration
from autoresearch.logbook.entries import PastAttempt, storable_text
from autoresearch.logbook.results import CaseResult, ResultSet
from autoresearch.logbook.signature import CASE
from autoresearch.proposers.memory import PATTERN_ID
from autoresearch.proposers.run_view import own_words
from autoresearch.record.attempt import Attempt
from autoresearch.record.run import Record
from autoresearch.record.state import State

_BROKE_SOMETHING = (
    "constraint",
    "case_loss",
    "vetoed",
    "not_reproduced",
)  # other rejections are not failures
_NOT_EVALUATED = (*CUT_SHORT, "repeat", "rolled_back", "conflict", "superseded")
_ERROR_LINE = re.compile(r"(?i:error|exception|panic|fatal)\b.*:|^FAILED ")


def read(record: Record) -> ResultSet:
    state = record.state
    results = [_result(record, attempt) for attempt in state.attempts if attempt.verdict]
    results += _cases(record)
    started = datetime.fromtimestamp(state.first.time, UTC)
    return ResultSet(f"run {state.start.run}", "run", _dev_digest(state), started, results)


def _cases(record: Record) -> Iterator[CaseResult]:
    """Those of the best tree on dev. What an attempt fixed is no failure any more, and what it broke is gone."""
    state, best = record.state, record.state.best
    if not (best and best.sample) or state.config.scores_are_held_out:
        return
    failing = case_changes.failing_in(state, best.sample, record.cases, record.case_feedback)
    time = _ended(best) + timedelta(milliseconds=1)  # what it claims to address, and still fails, stays open
    scores = record.cases(best.sample)
    for id in scores if failing or is_pass_fail(scores) else ():
        key = [state.start.run, id, failing.get(id)]
        if id in failing:
            yield CaseResult(key, id, "failed", CASE, failing[id] or "no feedback", time)
        else:
            yield CaseResult(key, id, "passed")


def _result(record: Record, attempt: Attempt) -> CaseResult:
    run, reason = record.state.start.run, attempt.reason or ""
    key, case = [run, attempt.number], f"attempt {attempt.number} of run {run}"
    if reason in _NOT_EVALUATED:
        return CaseResult(key, case, "skipped")
    if attempt.verdict not in ("failed", "refused") and reason not in _BROKE_SOMETHING:
        return CaseResult(key, case, "passed")
    # The first line of a detail says what failed, and the rest is the end of the log.
    first, *log = (record.text(attempt, "detail") or reason).strip().split("\n")
    errors = [line for line in log if _ERROR_LINE.search(line[:300])] or log
    held_out = _uses_held_out(record.state, attempt)
    return CaseResult(
        key, case, "failed", reason, "\n".join([first, *errors[-1:]]), _ended(attempt), held_out
    )


def past_attempts(record: Record) -> Iterator[PastAttempt]:
    """The attempts that claimed to address a pattern, or whose hypothesis was rejected or refused."""
    state, data = record.state, _dev_digest(record.state)
    revised = datetime.fromtimestamp(state.promotions[-1].time, UTC) if state.promotions else None
    for attempt in state.attempts:
        tuned = state.proposer_of(attempt).can.draws_points  # a tuner's points are not hypotheses
        if not (attempt.verdict and attempt.proposal) or (tuned and not attempt.submitted):
            continue
        hypothesis = own_words(record, attempt, "hypothesis")
        claim = hypothesis if attempt.submitted else " ".join(attempt.proposal.addresses)
        addresses = sorted(set(re.findall(rf"\b{PATTERN_ID}\b", claim.lower())))
        negative = attempt.verdict in ("rejected", "refused") and attempt.reason not in _NOT_EVALUATED
        negative = negative and attempt.kept_with is None
        if addresses or (negative and hypothesis):
            yield PastAttempt(
                run=state.start.run,
                attempt=attempt.number,
                verdict=attempt.verdict,
                reason=attempt.reason or promotion.reversal(state, attempt),
                hypothesis=storable_text(hypothesis),
                addresses=addresses,
                time=_ended(attempt),
                evaluator=state.config.evaluator_digest,
                data=data,
                held_out=_uses_held_out(state, attempt),
                revised=revised if attempt.verdict == "kept" else None,
            )


def _uses_held_out(state: State, attempt: Attempt) -> bool:
    """Whether the attempt's verdict depends on held-out data."""
    reasons = (attempt.reason, attempt.repeats.get("reason"))
    return state.config.scores_are_held_out or any(str(reason).startswith("holdout_") for reason in reasons)


def _ended(attempt: Attempt) -> datetime:
    return datetime.fromtimestamp(attempt.own_entries[-1].time, UTC)


def _dev_digest(state: State) -> str:
    return Registration(**state.start.evaluator).split_digest("dev")
