"""An audit's decision, as a document and as text."""

from collections.abc import Callable
from functools import partial

from autoresearch.record.journal import Journal
from autoresearch.record.journal_events import Audited
from autoresearch.util.text import listing, one_line
from autoresearch.views import phrases
from autoresearch.views.documents import Document, timestamp
from autoresearch.views.layout import fields, table


def document(event: Audited, note: Callable[[str], str | None], seq: int | None) -> Document:
    reasons = [reason for gate in event.gates for reason in gate["reasons"]]
    return vars(event) | {
        "ok": event.verdict != "refused",
        "reason": next(iter(reasons), None),
        "reasons": reasons,
        "revision": note("name") or None,
        "base_is": note("footing"),
        "gates": [gate | {"detail": note(gate["gate"])} for gate in event.gates],
        "override": note("why") or None,
        "recorded": seq,
    }


def recorded(journal: Journal) -> list[Document]:
    return [
        document(event, partial(journal.text, entry), entry.seq) | {"time": timestamp(entry.time)}
        for entry, event in journal.of_kind(Audited)
    ]


def _candidate(found: Document) -> str:
    commit = found["commit"][:12]
    if found["uncommitted"]:
        return f"the working tree, on {commit}"
    return commit if found["commit"].startswith(found["revision"] or "") else f"{found['revision']}, {commit}"


def _reasons(found: Document) -> str:
    return listing(
        found["reasons"] or (each["gate"] for each in found["gates"] if each["result"] != "passed"), 10
    )


def decision(found: Document) -> str:
    gates = [(f"  {each['gate']}", f"{each['result']}. {each['detail']}") for each in found["gates"]]
    verdict = "passed" if found["verdict"] == "passed" else f"{found['verdict']} ({_reasons(found)})"
    number = found["recorded"]
    return fields(
        [
            ("Verdict", verdict),
            ("Candidate", _candidate(found)),
            ("Base", f"{found['base'][:12]}, {found['base_is']}"),
            ("Boundary", phrases.adjusted(found["adjusted"])),
            *gates,
            ("Override", found["override"] and f"by {found['owner']}: {one_line(found['override'])}"),
            ("Recorded", number and f"as audit {number}; see `autoresearch audit --list`"),
        ]
    )


def as_table(audits: list[Document]) -> str:
    if not audits:
        return "No audit is recorded for this repository. `autoresearch audit --record` records one."
    rows = (
        (
            each["recorded"],
            phrases.minute(each["time"]),
            _candidate(each),
            each["base"][:12],
            each["verdict"],
            _reasons(each) or None,
            each["owner"],
            "; ".join(filter(None, (one_line(each["override"] or ""), phrases.adjusted(each["adjusted"])))),
        )
        for each in audits
    )
    return table(("audit", "time", "candidate", "base", "verdict", "reasons", "owner", "note"), rows)
