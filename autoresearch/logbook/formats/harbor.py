"""Harbor's `result.json` of a trial or of a job, and the rewards that it gives a metric as JSON Lines."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal

from pydantic import BaseModel, FiniteFloat, model_validator

from autoresearch.logbook.results import CaseResult, parse_time
from autoresearch.util import files

NAME = "harbor"


class _ExceptionInfo(BaseModel):
    exception_type: str
    exception_message: str = ""


class _VerifierResult(BaseModel):
    rewards: dict[str, FiniteFloat] | None = None

    @model_validator(mode="before")
    @classmethod
    def _require_rewards(cls, given: Any) -> Any:
        if isinstance(given, dict) and given and "rewards" not in given:
            raise ValueError("it has no `rewards`")
        return given


class _HarborStep(BaseModel):
    exception_info: _ExceptionInfo | None = None


class _HarborTrial(_HarborStep):
    schema_version: Literal[1] = 1
    id: str | None = None
    task_name: str
    verifier_result: _VerifierResult | None = None
    reward_valid: bool = True  # Harbor ignores the reward if this is false
    step_results: list[_HarborStep] | None = None
    finished_at: str | None = None


class _HarborJob(BaseModel):
    trial_results: list[dict[str, Any]] = []  # Harbor leaves them out now: each is in its trial's folder


def matches(document: dict[str, Any]) -> bool:
    outcome = document.keys() & {"verifier_result", "exception_info", "task_checksum"}
    return "n_total_trials" in document or bool("task_name" in document and outcome)


def read(documents: list[dict[str, Any]]) -> Iterator[CaseResult]:
    for each in documents:
        yield from map(
            _trial, _HarborJob.model_validate(each).trial_results if "n_total_trials" in each else [each]
        )


def _trial(document: dict[str, Any]) -> CaseResult:
    trial = _HarborTrial.model_validate(document)
    rewards = trial.verifier_result.rewards if trial.verifier_result and trial.reward_valid else None
    result = _from_rewards(trial.id or files.digest(document), trial.task_name, rewards)
    errors = [step.exception_info for step in (trial, *(trial.step_results or ())) if step.exception_info]
    if errors and result.outcome != "passed":  # an agent that timed out may still pass
        message = f"{errors[0].exception_type}: {errors[0].exception_message}"
        result = replace(result, outcome="failed", category="error", message=message)
    return replace(result, time=parse_time(trial.finished_at))


def _from_rewards(key: object, task: str, rewards: dict[str, float] | None) -> CaseResult:
    if not rewards:
        return CaseResult(key, task, "skipped")
    counted = {"reward": rewards["reward"]} if "reward" in rewards else rewards
    short = [f"{name} {value:g}" for name, value in sorted(counted.items()) if value < 1]
    return CaseResult(key, task, "failed" if short else "passed", "unresolved", ", ".join(short))


def are_rewards(lines: list[Any]) -> bool:
    return any(lines) and all(
        line is None
        or (isinstance(line, dict) and "reward" in line and {int, float} >= set(map(type, line.values())))
        for line in lines
    )


def read_rewards(lines: list[Any]) -> Iterator[CaseResult]:
    """A line has no id, so it is identified by all the lines up to it."""
    key = ""
    for line in lines:
        key = files.digest([key, line])
        if line:
            yield _from_rewards(key, "", _VerifierResult(rewards=line).rewards)
        else:
            yield CaseResult(key, "", "failed", "no reward")
