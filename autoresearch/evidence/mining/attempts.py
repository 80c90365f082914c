"""Our own runs. Of an attempt, only what its run's proposer could read is taken."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime

from autoresearch.config.reasons import CUT_SHORT
from autoresearch.decision import promotion
from autoresearch.evaluation.registry import Registration
from autoresearch.evidence.contents import Attempted, fit_text
from autoresearch.evidence.memory import PATTERN_ID
from autoresearch.evidence.mining.results import Result, Source
from autoresearch.record.attempt import Attempt
from autoresearch.record.run import Record
from autoresearch.record.state import State

_BROKE_SOMETHING = ("constraint", "case_loss", "vetoed", "not_reproduced")  # other rejections are no failures
_NOT_JUDGED = (*CUT_SHORT, "repeat", "conflict", "superseded")
_TELLING = re.compile(r"(?i:error|exception|panic|fatal)\b.*:|^FAILED ")


def read(record: Record) -> Source:
    state = record.state
    results = [_result(record, attempt) for attempt in state.attempts if attempt.verdict]
    started = datetime.fromtimestamp(state.first.time, UTC)
    return Source(f"run {state.start.run}", "run", _dev_digest(state), started, results)


def _result(record: Record, attempt: Attempt) -> Result:
    run, reason = record.state.start.run, attempt.reason or ""
    key, case = [run, attempt.number], f"attempt {attempt.number} of run {run}"
    if reason in _NOT_JUDGED:
        return Result(key, case, "skipped")
    if attempt.verdict not in ("failed", "refused") and reason not in _BROKE_SOMETHING:
        return Result(key, case, "passed")
    # A detail says what failed, and then gives the end of its log.
    first, *log = (record.text(attempt, "detail") or reason).strip().split("\n")
    telling = [line for line in log if _TELLING.search(line[:300])] or log
    held_out = _rests_on_held_out(record.state, attempt)
    return Result(key, case, "failed", reason, "\n".join([first, *telling[-1:]]), _ended(attempt), held_out)


def worth_remembering(record: Record) -> Iterator[Attempted]:
    """Those that said that they addressed a pattern, and the hypotheses that were rejected or refused."""
    state, data = record.state, _dev_digest(record.state)
    revised = datetime.fromtimestamp(state.promotions[-1].time, UTC) if state.promotions else None
    tuned = state.config.proposer_can.draws_points  # its draws are no ideas
    for attempt in state.attempts:
        if not (attempt.verdict and attempt.proposal) or (tuned and not attempt.submitted):
            continue
        hypothesis = record.text(attempt, "hypothesis") or ""
        said = hypothesis if attempt.submitted else " ".join(attempt.proposal.addresses)
        addresses = sorted(set(re.findall(rf"\b{PATTERN_ID}\b", said.lower())))
        negative = attempt.verdict in ("rejected", "refused") and attempt.reason not in _NOT_JUDGED
        if addresses or (negative and hypothesis):
            yield Attempted(
                run=state.start.run,
                attempt=attempt.number,
                verdict=attempt.verdict,
                reason=attempt.reason or promotion.undoing(state, attempt),
                hypothesis=fit_text(hypothesis),
                addresses=addresses,
                time=_ended(attempt),
                evaluator=state.config.evaluator_digest,
                data=data,
                held_out=_rests_on_held_out(state, attempt),
                revised=revised if attempt.verdict == "kept" else None,
            )


def _rests_on_held_out(state: State, attempt: Attempt) -> bool:
    """An outer run's scores are those of its tasks' holdouts."""
    reasons = (attempt.reason, attempt.repeats.get("reason"))
    return bool(state.start.battery) or any(str(reason).startswith("holdout_") for reason in reasons)


def _ended(attempt: Attempt) -> datetime:
    return datetime.fromtimestamp(attempt.own_entries[-1].time, UTC)


def _dev_digest(state: State) -> str:
    return Registration(**state.start.evaluator).split_digest("dev")
