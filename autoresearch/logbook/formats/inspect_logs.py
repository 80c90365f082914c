"""Inspect's logs, as `.json` or as `.eval`. Answers and explanations quote the model, so none is kept."""

import io
import json
import sys
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from autoresearch.logbook.formats import discreet
from autoresearch.logbook.results import CaseResult, NotUnderstood, parse_time
from autoresearch.util import limits
from autoresearch.util.units import show_bytes

NAME = "inspect"
_GRADES = {"c": 1, "p": 0.5, "i": 0, "n": 0, "yes": 1, "true": 1, "no": 0, "false": 0}


class _InspectScore(BaseModel):
    value: Any


class _InspectSample(BaseModel):
    id: str | int
    epoch: int = 1
    uuid: str | None = None  # it stays the same in the log of a retry
    scores: dict[str, _InspectScore] | None = None
    error: str | dict[str, Any] | None = None  # a summary has only the text, here and in `limit`
    limit: str | dict[str, Any] | None = None
    completed_at: str | None = None


class _InspectTask(BaseModel):
    task: str
    task_id: str = ""
    created: str
    model: str


class _InspectLog(BaseModel):
    status: str
    eval: _InspectTask
    samples: list[dict[str, Any]] | None = None


def matches(document: dict[str, Any]) -> bool:
    return {"eval", "plan"} <= document.keys()


def read(documents: list[dict[str, Any]], path: Path) -> Iterator[CaseResult]:
    for log in map(_InspectLog.model_validate, documents):
        if log.status == "started":
            raise NotUnderstood("is the log of an Inspect task that has not ended")
        yield from (_sample(each, log.eval) for each in log.samples or ())


def unpack(data: bytes) -> dict[str, Any]:
    """An `.eval` file as a `.json` log. Only a sample with an error is read whole."""
    if sys.version_info >= (3, 14):
        import zipfile

        from compression.zstd import ZstdError
    else:
        from backports.zstd import ZstdError, zipfile

    def member(name: str) -> Any:
        if archive.getinfo(name).file_size > limits.MINED_BYTES:
            raise NotUnderstood(f"holds a file over the limit of {show_bytes(limits.MINED_BYTES)}")
        return json.loads(archive.read(name), parse_constant=lambda _: None)

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            latest = {
                f"samples/{each['id']}_epoch_{each['epoch']}.json": each for each in member("summaries.json")
            }
            samples = [member(name) if each.get("error") else each for name, each in latest.items()]
            return {**member("header.json"), "samples": samples}
    except (KeyError, TypeError):
        raise NotUnderstood("is a ZIP archive, but not the log of an Inspect task that has ended") from None
    except (zipfile.BadZipFile, zlib.error, ZstdError, EOFError, RuntimeError, ValueError):
        raise NotUnderstood("is a damaged ZIP archive, or was cut short") from None


def _sample(document: dict[str, Any], task: _InspectTask) -> CaseResult:
    sample = _InspectSample.model_validate(document)
    scores = {
        name: number
        for scorer, score in (sample.scores or {}).items()
        for name, number in _numbers(scorer, score.value)
    }
    short = [f"{name} gave {number:g}" for name, number in sorted(scores.items()) if number < 1]
    category, message = "score", "the scorer " + ", ".join(short)
    if error := sample.error.get("message") if isinstance(sample.error, dict) else sample.error:
        said = [document.get(key) for key in ("input", "target", "messages", "output", "metadata")]
        category, message = "error", discreet.opening(str(error), said)
    elif limit := sample.limit.get("type") if isinstance(sample.limit, dict) else sample.limit:
        category, message = "limit", f"it reached the {limit} limit"
    return CaseResult(
        sample.uuid or [task.task_id, task.created, sample.id, sample.epoch],
        f"{task.task}[{sample.id}]",
        "failed" if short or (error and not scores) else "passed" if scores else "skipped",
        category,
        message,
        parse_time(sample.completed_at or task.created),
        setup={"model": task.model, "task_class": task.task},
        no_fair_try=not scores,
    )


def _numbers(name: str, value: object) -> Iterator[tuple[str, float]]:
    """Text that is no grade may be the model's answer, and is left out."""
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _numbers(f"{name}.{key}", each)
    else:
        with suppress(ValueError):
            yield name, float(_GRADES.get(str(value).lower(), str(value)))
