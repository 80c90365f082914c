"""Evidence records, as their feedback leaves them: those of a file, or of the journal."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Any

from autoresearch.evidence import records
from autoresearch.evidence.mining.results import Result, Source, moment
from autoresearch.evidence.schema import FAILURES, model_for
from autoresearch.record.journal import Journal

NAME = "records"


def claims(document: dict[str, Any]) -> bool:
    return "task_class" in document or document.get("kind") == "feedback"


def read(documents: list[dict[str, Any]], time: datetime) -> Iterator[Result]:
    found: dict[str, records.Standing] = {}
    for document in documents:
        record = model_for(document).model_validate(document).identified()
        records.take_in(found, record, time.timestamp())
    return _results(found.values())


def of_journal(journal: Journal) -> Source:
    results = list(_results(records.standings(journal).values()))
    return Source("the journal", NAME, f"sha256:{journal.head}", datetime.now(UTC), results)


def _results(standings: Iterable[records.Standing]) -> Iterator[Result]:
    for each in standings:
        work = each.work
        yield Result(
            ["record", work.id],
            work.task or work.task_class,
            "skipped" if each.excluded else "failed" if work.observed in FAILURES else "passed",
            work.observed,
            work.failure_category or "",
            moment(each.time),
            work.held_out,
        )
