"""Mined failures and the logbook: their documents, and those as text."""

from collections import Counter
from typing import TYPE_CHECKING

from autoresearch.util.text import counted, listing, one_line
from autoresearch.views.documents import Document, timestamp
from autoresearch.views.terminal import fields, table

if TYPE_CHECKING:
    from autoresearch.evidence.contents import Attempted
    from autoresearch.evidence.logbook import Pattern
    from autoresearch.evidence.mining.harvest import Harvest

_ROWS = 30  # of clusters; `--json` and `logbook list` have them all


def harvest(found: "Harvest") -> Document:
    return {
        "cases": found.tally.total(),
        "failures": found.tally["failed"],
        "skipped": found.tally["skipped"],
        "held_out": sum(map(found.hides, found.sightings.values())),
        "sources": found.sources,
        "passed_over": found.passed_over,
    }


def cluster(found: "Pattern") -> Document:
    sources = Counter((each.source, each.format) for each in found.sightings)
    return {
        "id": found.id,
        "signature": found.latest.signature,
        "example": found.latest.message,
        "count": found.count,
        "cases": found.cases,
        "first_seen": timestamp(found.sightings[0].time.timestamp()),
        "last_seen": timestamp(found.latest.time.timestamp()),
        "sources": [{"source": name, "format": format, "count": n} for (name, format), n in sources.items()],
    }


def pattern(found: "Pattern") -> Document:
    return cluster(found) | {
        "confidence": found.confidence,
        "status": found.status,
        "mark": found.mark and found.mark.model_dump(mode="json", exclude={"pattern"}),
        "failed_attempts": list(map(_attempt, found.failed_attempts)),
        "kept_attempts": [_attempt(each) for each in found.attempts if each.stands],
    }


def _attempt(attempt: "Attempted") -> Document:
    return attempt.model_dump(include={"run", "attempt", "verdict", "reason", "hypothesis"})


def mined(found: Document, update: str) -> str:
    """`update` is the command that stores it."""
    clusters = found["clusters"]
    if not clusters:
        return _reading(found)
    rows = [
        (each["id"], each["count"], "held-out: " * bool(each["held_out"]) + one_line(each["signature"], 140))
        for each in clusters[:_ROWS]
    ]
    more = f"\nand {len(clusters) - _ROWS:,} more, which --json lists" * (len(clusters) > _ROWS)
    advice = f"Nothing was stored. To keep these in the logbook, which briefs read:\n  {update}"
    return f"{_reading(found)}\n\n{table(('pattern', 'count', 'signature'), rows)}{more}\n\n{advice}"


def _reading(found: Document) -> str:
    formats = ", ".join(dict.fromkeys(each["format"] for each in found["sources"]))
    lines = [
        f"Read {counted(found['cases'], 'case')} from {counted(len(found['sources']), 'source')} ({formats}): "
        f"{found['failures']:,} failed" + f", {found['skipped']:,} skipped" * bool(found["skipped"]) + "."
    ]
    if found["skipped"] == found["cases"] > 0:
        lines.append("Every case was skipped, so this says nothing of what would fail.")
    if found["held_out"]:
        lines.append(
            f"Held-out, and so kept out of the logbook and every brief: {counted(found['held_out'], 'failure')}."
        )
    if found["passed_over"]:
        lines.append(f"Passed over, as no results: {listing(found['passed_over'], 3)}.")
    return "\n".join(lines)


def updated(found: Document) -> str:
    news = ", ".join(
        counted(found[f"new_{noun}s"], f"new {noun}") for noun in ("failure", "pattern", "attempt")
    )
    summary = (
        f"{_reading(found)}\nStored {news}. The logbook has {counted(found['total_patterns'], 'pattern')}."
    )
    return summary + (f"\n\n{patterns(found['patterns'][:_ROWS])}" if found["patterns"] else "")


def patterns(found: list[Document]) -> str:
    if not found:
        return "The logbook has no pattern. `autoresearch logbook update PATH...` adds those of some results."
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
            + f": {each['hypothesis']}" * bool(each["hypothesis"])
            for each in found[name]
        )

    mark = found["mark"]
    sources = (f"{each['source']} ({each['count']:,})" for each in found["sources"])
    return fields(
        [
            *(
                (name, found[name])
                for name in ("id", "signature", "example", "count", "confidence", "status")
            ),
            (
                "marked",
                mark and f"{mark['status']}, by {mark['owner']}" + f": {mark['note']}" * bool(mark["note"]),
            ),
            ("first seen", found["first_seen"]),
            ("last seen", found["last_seen"]),
            ("cases", listing(found["cases"], 10)),
            ("sources", listing(sources, 10)),
            ("failed attempts", attempts("failed_attempts")),
            ("kept attempts", attempts("kept_attempts")),
        ]
    )


def pruned(found: Document) -> str:
    spared = f" {len(found['spared']):,} of them stay whatever the limits, for a failed attempt or a mark."
    summary = f"Pruned {counted(len(found['pruned']), 'pattern')}, which leaves {found['total_patterns']:,}."
    return summary + spared * bool(found["spared"])


def exported(found: Document) -> str:
    counts = f"{counted(found['patterns'], 'pattern')} and {counted(found['attempts'], 'attempt')}"
    return (
        found["yaml"] or f"Wrote {counts} to {found['output']}. `autoresearch logbook update` reads it back."
    )
