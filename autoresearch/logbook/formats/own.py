"""Our own JSON: what an evaluator reports, and the attempts that `history`, `show` and `submit` print."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from autoresearch.config.reasons import CUT_SHORT
from autoresearch.decision.case_changes import failing
from autoresearch.evaluation.results import case_feedback
from autoresearch.logbook.formats import verifier_logs
from autoresearch.logbook.results import CaseResult, NotUnderstood, Outcome
from autoresearch.util import files
from autoresearch.util.values import Failure

NAME = "autoresearch"


class _PrintedAttempt(BaseModel):
    attempt: int
    verdict: str | None
    reason: str | None
    detail: str | None = None
    tree: str | None = None


def matches(document: dict[str, Any]) -> bool:
    return isinstance(document.get("cases"), dict) or "feedback" in document or _is_attempt(document)


def _is_attempt(document: dict[str, Any]) -> bool:
    return {"attempt", "verdict", "reason"} <= document.keys()


def read(documents: list[dict[str, Any]], path: Path) -> Iterator[CaseResult]:
    for each in documents:
        if each.get("cases") or not _is_attempt(each):
            yield from _cases(each)
        else:
            yield _attempt(_PrintedAttempt.model_validate(each))


def _cases(document: dict[str, Any]) -> Iterator[CaseResult]:
    try:
        scores, feedback = case_feedback.of_report(document.get("cases"))
    except Failure as failure:
        raise NotUnderstood(
            f"looks like an evaluator's result, but does not fit: {failure}".rstrip(".")
        ) from None
    if not scores:
        raise NotUnderstood("looks like an evaluator's result, but has no `cases`")
    failed, identity = failing(scores, feedback), files.digest(document)
    if not failed and not set(scores.values()) <= {0, 1}:
        raise NotUnderstood("gives its cases scores, but does not say which failed: give those `feedback`")
    sealed = "dev_score" in document  # `unseal` printed it
    for id in scores:
        outcome: Outcome = "failed" if id in failed else "passed"
        yield CaseResult([identity, id], id, outcome, "case", failed.get(id, ""), held_out=sealed)


def _attempt(attempt: _PrintedAttempt) -> CaseResult:
    key, case, reason = attempt.model_dump(), f"attempt {attempt.attempt}", attempt.reason or ""
    if not attempt.verdict or reason in CUT_SHORT:
        return CaseResult(key, case, "skipped")
    if attempt.verdict not in ("failed", "refused"):
        return CaseResult(key, case, "passed")
    first, _, log = (attempt.detail or "").partition("\n")
    message = f"{first}\n{verifier_logs.cause(log)}"
    return CaseResult(key, case, "failed", reason, message, held_out=reason.startswith("holdout_"))
