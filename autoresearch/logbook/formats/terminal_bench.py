"""Terminal-Bench's `results.json`, of a trial or of a whole run."""

from collections.abc import Iterator
from typing import Any, Literal, Self

from pydantic import BaseModel, model_validator

from autoresearch.logbook.results import CaseResult, parse_time
from autoresearch.util import files

NAME = "terminal-bench"


class _TerminalBenchTrial(BaseModel):
    id: str | None = None
    task_id: str
    is_resolved: bool | None
    failure_mode: str = "unset"
    parser_results: dict[str, Literal["passed", "failed"]] | None = None
    trial_ended_at: str | None = None


class _TerminalBenchRun(BaseModel):
    results: list[dict[str, Any]]
    n_unresolved: int = 0

    @model_validator(mode="after")
    def _check_count(self) -> Self:
        if self.n_unresolved > sum(not each.get("is_resolved") for each in self.results):
            raise ValueError("it counts more unresolved trials than it lists")
        return self


def matches(document: dict[str, Any]) -> bool:
    listed = document.get("results")
    first = listed[0] if isinstance(listed, list) and listed else document
    return "n_resolved" in document or (isinstance(first, dict) and "is_resolved" in first)


def read(documents: list[dict[str, Any]]) -> Iterator[CaseResult]:
    for each in documents:
        yield from map(
            _trial, [each] if "is_resolved" in each else _TerminalBenchRun.model_validate(each).results
        )


def _trial(document: dict[str, Any]) -> CaseResult:
    trial = _TerminalBenchTrial.model_validate(document)
    if trial.failure_mode in ("unset", "none"):
        tests = sorted(name for name, status in (trial.parser_results or {}).items() if status == "failed")
        category, message = "unresolved", f"failed {', '.join(tests)}"
    else:
        category, message = "error", trial.failure_mode
    outcome: Literal["passed", "failed"] = "passed" if trial.is_resolved else "failed"
    key = trial.id or files.digest(document)
    return CaseResult(key, trial.task_id, outcome, category, message, parse_time(trial.trial_ended_at))
