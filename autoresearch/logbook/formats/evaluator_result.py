"""The JSON that an evaluator reports. `show` and `unseal` print its cases too."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from autoresearch.decision.case_changes import failing
from autoresearch.evaluation.results import case_feedback
from autoresearch.logbook.results import CaseResult, NotUnderstood, Outcome
from autoresearch.util import files
from autoresearch.util.values import Failure

NAME = "evaluator"


def matches(document: dict[str, Any]) -> bool:
    return isinstance(document.get("cases"), dict) or "feedback" in document


def read(documents: list[dict[str, Any]], path: Path) -> Iterator[CaseResult]:
    for each in documents:
        yield from _cases(each)


def _cases(document: dict[str, Any]) -> Iterator[CaseResult]:
    try:
        scores, feedback = case_feedback.of_report(document.get("cases"))
    except Failure as failure:
        raise NotUnderstood(
            f"looks like an evaluator's result, but does not fit: {failure}".rstrip(".")
        ) from None
    if not scores:
        raise NotUnderstood("looks like an evaluator's result, but has no `cases`")
    if isinstance(shown := document.get("case_feedback"), dict):  # `show` prints it apart from the scores
        feedback |= {id: str(said) for id, said in shown.items()}
    failed, identity = failing(scores, feedback), files.digest(document)
    if not failed and not set(scores.values()) <= {0, 1}:
        raise NotUnderstood("gives its cases scores, but does not say which failed: give those `feedback`")
    sealed = "dev_score" in document  # `unseal` printed it
    for id in scores:
        outcome: Outcome = "failed" if id in failed else "passed"
        yield CaseResult(
            [identity, id], id, outcome, "case", failed.get(id) or "no feedback", held_out=sealed
        )
