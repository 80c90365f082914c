"""SWE-bench's report of a run, and the folder of each instance: logs/run_evaluation/RUN/MODEL/INSTANCE."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from autoresearch.logbook.formats import verifier_logs
from autoresearch.logbook.results import CaseResult, NotUnderstood
from autoresearch.util import files

NAME = "swe-bench"
REPORT, LOG = "report.json", "run_instance.log"
_PATCH_FAULTS = {
    ">>>>> Patch Apply Failed": "the patch did not apply",
    "Test timed out": "the tests timed out",
}


class _SweTests(BaseModel):
    failure: list[str] = []


class _SweInstance(BaseModel):
    resolved: bool
    patch_exists: bool = True
    infra_failure: bool = False
    tests_status: dict[str, _SweTests] = {}


class _SweRun(BaseModel):
    resolved_ids: list[str]
    unresolved_ids: list[str]
    empty_patch_ids: list[str] = []
    error_ids: list[str] = []
    infra_failure_ids: list[str] = []
    failure_reasons: dict[str, str] = {}


def matches(document: dict[str, Any]) -> bool:
    first = next(iter(document.values()), None)
    return "resolved_ids" in document or (isinstance(first, dict) and "patch_successfully_applied" in first)


def read(documents: list[dict[str, Any]], path: Path) -> Iterator[CaseResult]:
    for each in documents:
        if "resolved_ids" in each:
            yield from _run(each, path)
        else:
            yield from (_instance(id, report, path.parent) for id, report in each.items())


def _run(document: dict[str, Any], path: Path) -> Iterator[CaseResult]:
    """An instance whose folder is found is read from there, so it counts once if both are named."""
    run, identity = _SweRun.model_validate(document), files.digest(document)
    places = (each for top in path.parents[:2] for each in sorted(top.glob("logs/run_evaluation/*/*")))
    logs = next((each for each in places if f"{each.name}.{each.parent.name}" == path.stem), None)
    messages = {
        **dict.fromkeys(run.resolved_ids, ""),
        **dict.fromkeys(run.unresolved_ids, "tests failed"),
        **dict.fromkeys(run.error_ids, "it could not be evaluated"),
        **dict.fromkeys(run.empty_patch_ids, "the patch is empty"),
    }
    for id, message in messages.items():
        folder = logs and logs / Path(id).name
        found = in_folder(folder) if folder and folder.is_dir() else None
        if found and (found.outcome == "failed") == bool(message):  # or the logs are of another try
            yield found
        else:
            yield CaseResult(
                [identity, id],
                id,
                "failed" if message else "passed",
                "unresolved",
                run.failure_reasons.get(id, message),
                no_fair_try=id in run.infra_failure_ids,
            )


def in_folder(folder: Path) -> CaseResult:
    """An instance has no report if its patch did not apply, its tests timed out, or the harness failed."""
    id = folder.name
    if report := verifier_logs.read(folder / REPORT).strip():
        try:
            return _instance(id, json.loads(report)[id], folder)
        except (json.JSONDecodeError, KeyError, TypeError):
            raise NotUnderstood(f"lists an instance whose {folder / REPORT} is damaged") from None
    log = verifier_logs.read(folder / LOG)
    fault = next((message for sign, message in _PATCH_FAULTS.items() if sign in log), None)
    message = fault or verifier_logs.raised(log) or "it could not be evaluated"
    return CaseResult(_key(id, folder, None), id, "failed", "error", message, no_fair_try=not fault)


def _instance(id: str, report: object, folder: Path) -> CaseResult:
    instance, key = _SweInstance.model_validate(report), _key(id, folder, report)
    if instance.resolved:
        return CaseResult(key, id, "passed")
    unfixed, broken = (
        instance.tests_status.get(each, _SweTests()).failure for each in ("FAIL_TO_PASS", "PASS_TO_PASS")
    )
    # Before the marker the log shows the patch, and the installation.
    output = verifier_logs.read(folder / "test_output.txt").partition(">>>>> Start Test Output")[2]
    vague = "tests still fail" if unfixed else "it broke other tests" if broken else "the tests did not run"
    message = verifier_logs.cause(output, unfixed or broken) or vague
    message = message if instance.patch_exists else "the patch is empty"
    return CaseResult(key, id, "failed", "unresolved", message, no_fair_try=instance.infra_failure)


def _key(id: str, folder: Path, report: object) -> object:
    """A report does not name its run. The log's times tell runs apart."""
    return [NAME, id, report, files.digest(verifier_logs.read(folder / LOG) or folder.parts[-3:])]
