"""Terminal-Bench's `results.json`, of a trial or of a whole run."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, model_validator

from autoresearch.logbook.formats import verifier_logs
from autoresearch.logbook.results import CaseResult, parse_time
from autoresearch.util import files

NAME = "terminal-bench"


class _TerminalBenchTrial(BaseModel):
    id: str | None = None
    task_id: str
    trial_name: str = ""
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


def read(documents: list[dict[str, Any]], path: Path) -> Iterator[CaseResult]:
    for each in documents:
        for trial in [each] if "is_resolved" in each else _TerminalBenchRun.model_validate(each).results:
            yield _trial(trial, path.parent)


def _trial(document: dict[str, Any], folder: Path) -> CaseResult:
    trial = _TerminalBenchTrial.model_validate(document)
    key, time = trial.id or files.digest(document), parse_time(trial.trial_ended_at)
    if trial.is_resolved:
        return CaseResult(key, trial.task_id, "passed", time=time)
    own = folder / Path(trial.task_id).name / Path(trial.trial_name).name
    pane = verifier_logs.read((own if own.is_dir() else folder) / "panes/post-test.txt")
    tests = sorted(name for name, status in (trial.parser_results or {}).items() if status == "failed")
    if trial.failure_mode in ("unset", "none"):
        category, message = "unresolved", verifier_logs.cause(pane, tests) or f"failed {', '.join(tests)}"
    else:  # after a `parse_error`, the pane shows why the tests never ran
        why = verifier_logs.cause(pane) if trial.failure_mode == "parse_error" else ""
        category, message = "error", f"{trial.failure_mode}: {why}".removesuffix(": ")
    unfair = trial.failure_mode == "agent_installation_failed"
    return CaseResult(key, trial.task_id, "failed", category, message, time, no_fair_try=unfair)
