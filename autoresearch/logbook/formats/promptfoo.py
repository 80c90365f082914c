"""What `promptfoo eval -o` writes as JSON or JSON Lines. Its reasons quote outputs, so none is kept."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import AliasPath, BaseModel, Field

from autoresearch.evidence.schema import short_digest
from autoresearch.logbook.formats import discreet
from autoresearch.logbook.results import CaseResult, parse_time
from autoresearch.util import files

NAME = "promptfoo"
_ERROR = 2  # a `failureReason`: there was no output to grade


class _PromptfooAssertion(BaseModel):
    type: str
    metric: str | None = None


class _PromptfooGrade(BaseModel):
    passed: bool = Field(alias="pass")
    reason: str | None = None
    assertion: _PromptfooAssertion | None = None
    componentResults: list["_PromptfooGrade"] | None = None


class _PromptfooTest(BaseModel):
    description: str | None = None
    vars: Any = None


class _PromptfooRow(BaseModel):
    id: str | None = None
    success: bool
    failureReason: int | None = None
    error: str | None = None
    gradingResult: _PromptfooGrade | None = None
    testCase: _PromptfooTest = _PromptfooTest()
    prompt: Any = Field(None, validation_alias=AliasPath("prompt", "raw"))
    output: Any = Field(None, validation_alias=AliasPath("response", "output"))
    promptIdx: int = 0
    provider: dict[str, Any] = {}


class _PromptfooTable(BaseModel):
    timestamp: str | None = None
    results: list[dict[str, Any]]


def matches(document: dict[str, Any]) -> bool:
    table = document.get("results")
    return {"promptIdx", "success"} <= document.keys() or (
        isinstance(table, dict) and {"results", "stats"} <= table.keys()
    )


def read(documents: list[dict[str, Any]], path: Path) -> Iterator[CaseResult]:
    for each in documents:
        table = _PromptfooTable.model_validate({"results": [each]} if "success" in each else each["results"])
        yield from (_row(row, table.timestamp) for row in table.results)


def _row(document: dict[str, Any], stamp: str | None) -> CaseResult:
    row = _PromptfooRow.model_validate(document)
    grade, test = row.gradingResult, row.testCase
    if grade and row.failureReason != _ERROR:
        failed = sorted({_describe(each) for each in grade.componentResults or [grade] if not each.passed})
        category, message = "assertion", ", ".join(filter(None, failed)) or "the score is under the threshold"
    else:
        category, message = "error", discreet.opening(row.error or "", [row.prompt, row.output, test.vars])
    return CaseResult(
        row.id or files.digest([stamp, document]),
        f"{test.description or 'test'}[{short_digest(test.vars, 8)}]",  # each repeat has another `testIdx`
        "passed" if row.success else "failed",
        category,
        message,
        parse_time(stamp),
        setup={
            "model": row.provider.get("label") or row.provider.get("id"),
            "harness": f"prompt-{row.promptIdx + 1}",
        },
        no_fair_try=category == "error" and row.output is None,
    )


def _describe(grade: _PromptfooGrade) -> str:
    """Nothing for a set of assertions, whose members are listed beside it."""
    if not grade.assertion:
        return ""
    metric = f" ({grade.assertion.metric})" if grade.assertion.metric else ""
    threw = (grade.reason or "").startswith(("Custom function threw", "Python code execution failed"))
    return f"{grade.assertion.type}{metric} " + (
        f"threw {discreet.kind(grade.reason or '')}" if threw else "failed"
    )
