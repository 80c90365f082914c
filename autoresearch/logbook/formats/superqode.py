"""What `superqode harness eval --json` prints: each variant of a harness, with each task's result."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, model_validator

from autoresearch.logbook.results import CaseResult
from autoresearch.util import files

NAME = "superqode"
_PUBLIC = ("held-in", "all")  # any other split counts as held out


class _Evaluation(BaseModel):
    reason: str = ""


class _ScorecardTask(BaseModel):
    id: str | int
    status: Literal["passed", "failed", "abstained", "error", "ungraded", "skipped"]
    split: str = "held-in"
    reason: str = ""
    evaluation: _Evaluation = _Evaluation()  # after an exception, only this says which


class _Variant(BaseModel):
    tasks: list[_ScorecardTask]
    failed: int = 0

    @model_validator(mode="after")
    def _check_count(self) -> Self:
        if self.failed > sum(each.status not in ("passed", "skipped") for each in self.tasks):
            raise ValueError("it counts more failed tasks than it lists")
        return self


class _Scorecard(BaseModel):
    split: str = "all"
    variants: list[_Variant]


def matches(document: dict[str, Any]) -> bool:
    return "variants" in document


def read(documents: list[dict[str, Any]], path: Path) -> Iterator[CaseResult]:
    for each in documents:
        yield from _scorecard(each)


def _scorecard(document: dict[str, Any]) -> Iterator[CaseResult]:
    card, identity = _Scorecard.model_validate(document), files.digest(document)
    tasks = ((number, task) for number, variant in enumerate(card.variants, 1) for task in variant.tasks)
    for place, (number, task) in enumerate(tasks):
        yield CaseResult(
            [identity, place],
            str(task.id),
            "passed" if task.status == "passed" else "skipped" if task.status == "skipped" else "failed",
            task.status,
            ": ".join(dict.fromkeys(filter(None, (task.reason, task.evaluation.reason)))),
            held_out=card.split not in _PUBLIC or task.split not in _PUBLIC,
            setup={"harness": f"variant-{number}"},
        )
