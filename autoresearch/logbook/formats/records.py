"""Evidence records from a file or from the journal, with their feedback applied."""

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from autoresearch.evidence import records
from autoresearch.evidence.schema import FAILURES, model_for
from autoresearch.logbook.results import CaseResult, ResultSet, parse_time
from autoresearch.record.journal import Journal

NAME = "records"


def matches(document: dict[str, Any]) -> bool:
    return "task_class" in document or document.get("kind") == "feedback"


def read(documents: list[dict[str, Any]], path: Path) -> Iterator[CaseResult]:
    found: dict[str, records.CorrectedWork] = {}
    for document in documents:
        records.fold_in(found, model_for(document).model_validate(document).with_id(), 0.0)
    return (_result(each, each.work.time) for each in found.values())


def of_journal(journal: Journal) -> ResultSet:
    results = [_result(each, parse_time(each.time)) for each in records.corrected_work(journal).values()]
    return ResultSet("the journal", NAME, f"sha256:{journal.head}", datetime.now(UTC), results)


def _result(record: records.CorrectedWork, time: datetime | None) -> CaseResult:
    work = record.work
    return CaseResult(
        ["record", work.id],
        work.task or work.task_class,
        "skipped" if record.excluded else "failed" if work.observed in FAILURES else "passed",
        work.observed,
        work.failure_category or "",
        time,
        work.held_out,
        record=work,
    )
