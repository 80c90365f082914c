"""The JSON and the text output of `evidence mine` and the `logbook` commands."""

from collections import Counter

from autoresearch.logbook.entries import PastAttempt
from autoresearch.logbook.miner import Miner
from autoresearch.logbook.patterns import Pattern
from autoresearch.util.text import counted, listing, one_line
from autoresearch.views.documents import Document, timestamp
from autoresearch.views.layout import fields, table

_ROWS = 30  # of clusters; `--json` and `logbook list` have them all


def miner(found: Miner) -> Document:
    outcomes = Counter(found.outcomes.values())
    return {
        "cases": outcomes.total(),
        "failures": outcomes["failed"],
        "skipped": outcomes["skipped"],
        "held_out": sum(map(found.hides, found.failures.values())),
        "sources": found.sources,
        "passed_over": found.passed_over,
    }


def cluster(found: Pattern) -> Document:
    sources = Counter((each.source, each.format) for each in found.failures)
    return {
        "id": found.id,
        "signature": found.latest.signature,
        "example": found.latest.message,
        "count": found.count,
        "cases": found.cases,
        "first_seen": timestamp(found.failures[0].time.timestamp()),
        "last_seen": timestamp(found.latest.time.timestamp()),
        "sources": [{"source": name, "format": format, "count": n} for (name, format), n in sources.items()],
    }


def pattern(found: Pattern) -> Document:
    return cluster(found) | {
        "confidence": found.confidence,
        "status": found.status,
        "mark": found.mark and found.mark.model_dump(mode="json", exclude={"pattern"}),
        "failed_attempts": list(map(_attempt, found.failed_attempts)),
        "kept_attempts": [_attempt(each) for each in found.attempts if each.still_kept],
    }


def _attempt(attempt: PastAttempt) -> Document:
    return attempt.model_dump(include={"run", "attempt", "verdict", "reason", "hypothesis"})


def mined(found: Document, update: str) -> str:
    """`update` is the command line that would store the failures."""
    clusters = found["clusters"]
    if not clusters:
        return _what_was_read(found)
    rows = [
        (
            each["id"],
            each["count"],
            ("held-out: " if each["held_out"] else "") + one_line(each["signature"], 140),
        )
        for each in clusters[:_ROWS]
    ]
    more = f"\nand {len(clusters) - _ROWS:,} more, which --json lists" if len(clusters) > _ROWS else ""
    advice = f"Nothing was stored. To keep these in the logbook, which briefs read:\n  {update}"
    return f"{_what_was_read(found)}\n\n{table(('pattern', 'count', 'signature'), rows)}{more}\n\n{advice}"


def _what_was_read(found: Document) -> str:
    formats = ", ".join(dict.fromkeys(each["format"] for each in found["sources"]))
    skipped = f", {found['skipped']:,} skipped" if found["skipped"] else ""
    lines = [
        f"Read {counted(found['cases'], 'case')} from {counted(len(found['sources']), 'source')} ({formats}): "
        f"{found['failures']:,} failed{skipped}."
    ]
    if found["skipped"] == found["cases"] > 0:
        lines.append("Every case was skipped, so this does not show what would fail.")
    if found["held_out"]:
        lines.append(f"Held out from the logbook and from briefs: {counted(found['held_out'], 'failure')}.")
    if found["passed_over"]:
        lines.append(f"Ignored, since they are not result files: {listing(found['passed_over'], 3)}.")
    return "\n".join(lines)


def updated(found: Document) -> str:
    new_entries = ", ".join(
        counted(found[f"new_{noun}s"], f"new {noun}") for noun in ("failure", "pattern", "attempt")
    )
    total = counted(found["total_patterns"], "pattern")
    summary = f"{_what_was_read(found)}\nStored {new_entries}. The logbook has {total}."
    return summary + (f"\n\n{patterns(found['patterns'][:_ROWS])}" if found["patterns"] else "")


def patterns(found: list[Document]) -> str:
    if not found:
        return "The logbook is empty. Add the failures in test results with `autoresearch logbook update PATH...`."
    header = ("pattern", "count", "confidence", "status", "failed attempts", "last seen", "signature")
    rows = [
        (
            *(each["id"], each["count"], f"{each['confidence']:.2f}", each["status"]),
            *(len(each["failed_attempts"]), each["last_seen"][:10], one_line(each["signature"], 100)),
        )
        for each in found
    ]
    return table(header, rows)


def one_pattern(found: Document) -> str:
    def attempts(name: str) -> str:
        return "\n".join(
            f"attempt {each['attempt']} of run {each['run']}, {each['reason'] or each['verdict']}"
            + (f": {each['hypothesis']}" if each["hypothesis"] else "")
            for each in found[name]
        )

    if mark := found["mark"]:
        mark = f"{mark['status']}, by {mark['owner']}" + (f": {mark['note']}" if mark["note"] else "")
    shown_as_is = ("id", "signature", "example", "count", "confidence", "status")
    sources = (f"{each['source']} ({each['count']:,})" for each in found["sources"])
    return fields(
        [
            *((name, found[name]) for name in shown_as_is),
            ("marked", mark),
            ("first seen", found["first_seen"]),
            ("last seen", found["last_seen"]),
            ("cases", listing(found["cases"], 10)),
            ("sources", listing(sources, 10)),
            ("failed attempts", attempts("failed_attempts")),
            ("kept attempts", attempts("kept_attempts")),
        ]
    )


def pruned(found: Document) -> str:
    spared = f" {len(found['spared']):,} of them have a failed attempt or a mark, so they always stay."
    summary = f"Pruned {counted(len(found['pruned']), 'pattern')}, which leaves {found['total_patterns']:,}."
    return summary + spared if found["spared"] else summary


def exported(found: Document) -> str:
    counts = f"{counted(found['patterns'], 'pattern')} and {counted(found['attempts'], 'attempt')}"
    return (
        found["yaml"] or f"Wrote {counts} to {found['output']}. `autoresearch logbook update` reads it back."
    )
