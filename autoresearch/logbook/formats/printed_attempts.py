"""The attempts that `history`, `show` and `submit` print with `--json`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from autoresearch.config.reasons import CUT_SHORT
from autoresearch.logbook.formats import verifier_logs
from autoresearch.logbook.results import CaseResult

NAME = "attempts"


class _PrintedAttempt(BaseModel):
    attempt: int
    verdict: str | None
    reason: str | None
    detail: str | None = None
    tree: str | None = None


def matches(document: dict[str, Any]) -> bool:
    """One with `cases` is read as an evaluator's result."""
    return {"attempt", "verdict", "reason"} <= document.keys() and not document.get("cases")


def read(documents: list[dict[str, Any]], path: Path) -> Iterator[CaseResult]:
    return (_attempt(_PrintedAttempt.model_validate(each)) for each in documents)


def _attempt(attempt: _PrintedAttempt) -> CaseResult:
    key, case, reason = attempt.model_dump(), f"attempt {attempt.attempt}", attempt.reason or ""
    if not attempt.verdict or reason in CUT_SHORT:
        return CaseResult(key, case, "skipped")
    if attempt.verdict not in ("failed", "refused"):
        return CaseResult(key, case, "passed")
    first, _, log = (attempt.detail or "").partition("\n")
    message = f"{first}\n{verifier_logs.cause(log)}"
    return CaseResult(key, case, "failed", reason, message, held_out=reason.startswith("holdout_"))
