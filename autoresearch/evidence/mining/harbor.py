"""Harbor's `result.json` of a trial or of a job, and the rewards that it gives a metric as JSON Lines."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal

from pydantic import BaseModel, FiniteFloat, model_validator

from autoresearch.evidence.mining.results import Result, moment
from autoresearch.util import files

NAME = "harbor"


class _Exception(BaseModel):
    exception_type: str
    exception_message: str = ""


class _VerifierResult(BaseModel):
    rewards: dict[str, FiniteFloat] | None = None

    @model_validator(mode="before")
    @classmethod
    def _is_not_misspelled(cls, given: Any) -> Any:
        if isinstance(given, dict) and given and "rewards" not in given:
            raise ValueError("it has no `rewards`")
        return given


class _Step(BaseModel):
    exception_info: _Exception | None = None


class _Trial(_Step):
    schema_version: Literal[1] = 1
    id: str | None = None
    task_name: str
    verifier_result: _VerifierResult | None = None
    reward_valid: bool = True  # Harbor counts no other reward
    step_results: list[_Step] | None = None
    finished_at: str | None = None


class _Job(BaseModel):
    trial_results: list[dict[str, Any]] = []  # Harbor leaves them out now: each is in its trial's folder


def claims(document: dict[str, Any]) -> bool:
    outcome = document.keys() & {"verifier_result", "exception_info", "task_checksum"}
    return "n_total_trials" in document or bool("task_name" in document and outcome)


def read(document: dict[str, Any]) -> Iterator[Result]:
    trials = _Job.model_validate(document).trial_results if "n_total_trials" in document else [document]
    return map(_trial, trials)


def _trial(document: dict[str, Any]) -> Result:
    trial = _Trial.model_validate(document)
    rewards = trial.verifier_result.rewards if trial.verifier_result and trial.reward_valid else None
    result = _judged(trial.id or files.digest(document), trial.task_name, rewards)
    errors = [step.exception_info for step in (trial, *(trial.step_results or ())) if step.exception_info]
    if errors and result.outcome != "passed":  # a late agent may still pass
        message = f"{errors[0].exception_type}: {errors[0].exception_message}"
        result = replace(result, outcome="failed", category="error", message=message)
    return replace(result, time=moment(trial.finished_at))


def _judged(key: object, task: str, rewards: dict[str, float] | None) -> Result:
    if not rewards:
        return Result(key, task, "skipped")
    counted = {"reward": rewards["reward"]} if "reward" in rewards else rewards
    short = [f"{name} {value:g}" for name, value in sorted(counted.items()) if value < 1]
    return Result(key, task, "failed" if short else "passed", "unresolved", ", ".join(short))


def are_rewards(lines: list[Any]) -> bool:
    return any(lines) and all(
        line is None
        or (isinstance(line, dict) and "reward" in line and {int, float} >= set(map(type, line.values())))
        for line in lines
    )


def read_rewards(lines: list[Any]) -> Iterator[Result]:
    """A line names no trial, so it is known by all the lines up to it."""
    key = ""
    for line in lines:
        key = files.digest([key, line])
        if line:
            yield _judged(key, "", _VerifierResult(rewards=line).rewards)
        else:
            yield Result(key, "", "failed", "no reward")
