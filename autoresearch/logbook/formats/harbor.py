"""Harbor's `result.json` of a trial or of a job, and the rewards that it gives a metric as JSON Lines."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from pydantic import AliasPath, BaseModel, Field, FiniteFloat, ValidationError, model_validator

from autoresearch.logbook.formats import verifier_logs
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


class _CtrfTest(BaseModel):
    status: str
    message: str | None = None
    trace: str | None = None


class _Ctrf(BaseModel):
    tests: list[_CtrfTest] = Field(validation_alias=AliasPath("results", "tests"))


class _HarborStep(BaseModel):
    step_name: str = ""
    verifier_result: _VerifierResult | None = None
    exception_info: _ExceptionInfo | None = None


class _HarborTrial(_HarborStep):
    schema_version: Literal[1] = 1
    id: str | None = None
    task_name: str
    trial_name: str = ""
    source: str | None = None  # the dataset
    agent: str | None = Field(None, validation_alias=AliasPath("agent_info", "name"))
    model: str | None = Field(None, validation_alias=AliasPath("agent_info", "model_info", "name"))
    reward_valid: bool = True  # Harbor ignores the reward if this is false
    step_results: list[_HarborStep] | None = None
    finished_at: str | None = None


class _HarborJob(BaseModel):
    trial_results: list[dict[str, Any]] = []  # Harbor leaves them out now: each is in its trial's folder


def matches(document: dict[str, Any]) -> bool:
    outcome = document.keys() & {"verifier_result", "exception_info", "task_checksum"}
    return "n_total_trials" in document or bool("task_name" in document and outcome)


def read(documents: list[dict[str, Any]], path: Path) -> Iterator[CaseResult]:
    for each in documents:
        for trial in _HarborJob.model_validate(each).trial_results if "n_total_trials" in each else [each]:
            yield _trial(trial, path.parent)


def _trial(document: dict[str, Any], folder: Path) -> CaseResult:
    trial = _HarborTrial.model_validate(document)
    rewards = trial.verifier_result.rewards if trial.verifier_result and trial.reward_valid else None
    result = _from_rewards(trial.id or files.digest(document), trial.task_name, rewards)
    errors = [step.exception_info for step in (trial, *(trial.step_results or ())) if step.exception_info]
    if errors and result.outcome != "passed":  # an agent that timed out may still pass
        kind, said = errors[0].exception_type, errors[0].exception_message
        if command := re.match(r"Command failed \(exit -?\d+\)", said):  # the prompt and the output follow
            said = command[0]
        unfair = not rewards and kind != "AgentTimeoutError"
        result = replace(
            result, outcome="failed", category="error", message=f"{kind}: {said}", no_fair_try=unfair
        )
    elif result.outcome == "failed":
        causes = map(_cause, _verifier_folders(trial, folder))
        result = replace(result, message=next(filter(None, causes), result.message))
    setup = {"model": trial.model, "harness": trial.agent, "task_set": trial.source}
    return replace(result, time=parse_time(trial.finished_at), setup=setup)


def _verifier_folders(trial: _HarborTrial, folder: Path) -> Iterator[Path]:
    """`folder` is the trial's or its job's."""
    if (own := folder / Path(trial.trial_name).name).is_dir():
        folder = own
    yield folder / "verifier"
    for step in trial.step_results or ():
        rewards = step.verifier_result.rewards if step.verifier_result else None
        if _from_rewards("", "", rewards).outcome != "passed":
            yield folder / "steps" / Path(step.step_name).name / "verifier"


def _cause(verifier: Path) -> str:
    with suppress(ValidationError):  # a task need not write this file, and may have been killed meanwhile
        for test in _Ctrf.model_validate_json(verifier_logs.read(verifier / "ctrf.json")).tests:
            if test.status == "failed":
                said = (test.message or "").strip().partition("\n")[0]
                # pytest-json-ctrf 0.3 has this one message for all failures.
                said = "" if said.startswith("The test failed in the") else said
                if found := verifier_logs.raised(test.trace or "") or said:
                    return found
    logs = (verifier_logs.read(verifier / name) for name in ("test-stdout.txt", "test-stderr.txt"))
    return verifier_logs.cause("\n".join(logs))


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
