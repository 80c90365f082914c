"""Why an attempt's cases fail, and which it fixed or broke, as `show` gives them."""

from autoresearch.decision import case_changes, causes
from autoresearch.record.attempt import Attempt
from autoresearch.record.run import Record
from autoresearch.util.text import counted, listing, one_line
from autoresearch.views.documents import Document

_CAUSES = 10  # shown as text


def document(record: Record, attempt: Attempt) -> Document:
    failing = case_changes.failing_in(record.state, attempt.sample, record.cases, record.case_feedback)
    return {
        "case_feedback": record.case_feedback(attempt.sample) if attempt.sample else {},
        "causes": [{"count": len(each.cases), **each._asdict()} for each in causes.commonest(failing)],
        "case_changes": vars(case_changes.against_parent(record.state, attempt, record.cases)),
    }


def rows(found: Document) -> list[tuple[str, str]]:
    changes, rarer = found["case_changes"], len(found["causes"][_CAUSES:])
    lines = [
        f"{counted(each['count'], 'case')}: {one_line(each['example'])} ({one_line(listing(each['cases'], 3))})"
        for each in found["causes"][:_CAUSES]
    ]
    labels = ("Fixed", "Broke") if changes["beyond_noise"] else ("Now pass", "Now fail")
    doubt = "" if changes["beyond_noise"] else ", perhaps by noise"
    return [
        ("Causes", "\n".join(lines) + (f"\nand {rarer:,} more, which --json lists" if rarer else "")),
        *(
            (label, listing(ids, 20) + doubt)
            for label, ids in zip(labels, (changes["now_pass"], changes["now_fail"]), strict=True)
            if ids
        ),
    ]
