"""What `superqode harness eval --json` prints: each variant of a harness, with each task's result."""

from collections.abc import Iterator
from typing import Any, Literal

from pydantic import BaseModel, model_validator

from autoresearch.evidence.mining.results import Result
from autoresearch.util import files

NAME = "superqode"
_PUBLIC = ("held-in", "all")  # any other name is taken for held-out


class _Evaluation(BaseModel):
    reason: str = ""


class _Task(BaseModel):
    id: str | int
    status: Literal["passed", "failed", "abstained", "error", "ungraded", "skipped"]
    split: str = "held-in"
    reason: str = ""
    evaluation: _Evaluation = _Evaluation()  # after an exception, only this says which


class _Variant(BaseModel):
    tasks: list[_Task]
    failed: int = 0

    @model_validator(mode="after")
    def _lists_what_it_counts(self) -> "_Variant":
        if self.failed > sum(each.status not in ("passed", "skipped") for each in self.tasks):
            raise ValueError("it counts more failed tasks than it lists")
        return self


class _Scorecard(BaseModel):
    split: str = "all"
    variants: list[_Variant]


def claims(document: dict[str, Any]) -> bool:
    return "variants" in document


def read(document: dict[str, Any]) -> Iterator[Result]:
    card, identity = _Scorecard.model_validate(document), files.digest(document)
    for place, task in enumerate(task for variant in card.variants for task in variant.tasks):
        yield Result(
            [identity, place],
            str(task.id),
            "passed" if task.status == "passed" else "skipped" if task.status == "skipped" else "failed",
            task.status,
            ": ".join(dict.fromkeys(filter(None, (task.reason, task.evaluation.reason)))),
            held_out=card.split not in _PUBLIC or task.split not in _PUBLIC,
        )
