"""All that a report says, in the order in which it says it. Of held-out data it has only the gain."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from autoresearch.decision import samples
from autoresearch.promotion import steps
from autoresearch.record import events, lock
from autoresearch.record.attempt import ECHO, FINAL, SEARCH, Attempt
from autoresearch.record.run import Record
from autoresearch.record.state import State
from autoresearch.report.attempts import PROSE, Attempts
from autoresearch.report.hiding import Censor
from autoresearch.report.notices import notices
from autoresearch.util.text import one_line
from autoresearch.views import documents, terminal
from autoresearch.views.documents import Document

_FREE_TEXT = ("goal", "metric", "detail", "caveat", "steering", "promotion", "adjusted", "objective", "gain")
_STEPS = 20  # of the lineage, and of promotion


def document(record: Record, *, short: bool = False) -> Document:
    """A `short` one has only the foremost attempts, without their diffs and logs."""
    pid = lock.controller_pid(record.folder)
    record.refresh()
    state, censor, run = record.state, Censor(record.state), documents.standing(record, pid)
    run |= {key: censor.throughout(run[key], PROSE) for key in _FREE_TEXT}
    if run["outer"]:
        run |= {"detail": None, "caveat": None}
    attempts = Attempts(record, censor)
    facts = {label: str(said) for label, said in terminal.facts(run) if said}
    damage = record.damage and record.damage[1].replace(str(record.folder.path), "the run's folder")
    best = state.best if state.best and state.best.number else None
    return {
        "run": run,
        "facts": facts,
        "notices": list(notices(run, state, damage, censor.text(_evidence(record, run), 400))),
        "scores": [(each.number, each.verdict, each.score) for each in state.attempts],
        "accepted": [each.number for each in state.accepted],
        "noise": samples.known_noise(state) if state.best else None,
        "lineage": list(_lineage(state, attempts)),
        "change": best and attempts.change(state.attempts[0], best),
        "attempts": attempts.foremost() if short else attempts.listed(),
        "reasons": _reasons(state, attempts),
        "work": _work(state),
        "promotion": [
            (each["attempt"], terminal.promotion_step(each)) for each in run["promotion"][-_STEPS:]
        ],
        "provenance": [
            (label, censor.text(said, PROSE)) for label, said in _provenance(state, run, facts) if said
        ],
        "events": len(record.entries),
        "until": documents.timestamp(state.last.time),
    }


def _evidence(record: Record, run: Document) -> str | None:
    if run["outer"] or not run["flagged"]:
        return None
    findings = documents.attempt(record, record.state.attempts[run["flagged"][-1]["attempt"]])["findings"]
    return next((each["evidence"] for each in reversed(findings) if each["result"] == "flagged"), None)


def _lineage(state: State, attempts: Attempts) -> Iterator[Document]:
    """From the baseline to the best. Of a long line, its ends and its largest steps."""
    line = state.lineage(state.best) if state.best else []
    gains = [0.0, *(_step(state, *pair) for pair in zip(line[1:], line, strict=False))][: len(line)]
    largest = sorted(range(1, len(line) - 1), key=lambda place: -gains[place])[: _STEPS - 2]
    findings = {each["attempt"]: each["finding"] for each in state.ablation.changes} if state.ablation else {}
    before = -1
    for place in sorted({0, *largest, len(line) - 1}) if line else ():
        attempt = line[place]
        yield attempts.row(attempt, 600) | {
            "gain": gains[place],
            "skipped": place - before - 1,
            "branches": attempt.children - (attempt is not state.best),
            "ablation": findings.get(attempt.number),
        }
        before = place


def _step(state: State, new: Attempt, old: Attempt) -> float:
    return 0.0 if new.score is None or old.score is None else samples.gain(state, new.score, old.score)


def _reasons(state: State, attempts: Attempts) -> list[Document]:
    """Why attempts were not kept: the failures, the refusals, and then the rejections."""
    groups = defaultdict(list)
    for each in state.attempts:
        if each.reason:
            groups[each.verdict, each.reason].append(each)
    found: list[Document] = [
        {"verdict": verdict, "reason": reason, "count": len(group), "latest": group[-1].number}
        | {"example": one_line(terminal.cause(attempts.row(group[-1], PROSE)["detail"]))}
        for (verdict, reason), group in groups.items()
    ]
    return sorted(found, key=lambda each: (each["verdict"], -each["count"]))


def _work(state: State) -> list[Document]:
    """Held-out jobs are left out: the time of one is close to its score where time is the metric."""
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    for event in (entry.event for attempt in state.attempts for entry in attempt.entries):
        if name := _kind_of_work(event):
            job = vars(event)
            totals[name].update({"jobs": 1, "seconds": job["seconds"], "cost": job["usage"].get("cost", 0)})
    ordered = sorted(totals.items(), key=lambda each: -each[1]["seconds"])
    return [{"name": name, **total} for name, total in ordered]


def _kind_of_work(event: events.Event) -> str | None:
    match event:
        case events.Proposed():
            return "Proposing"
        case events.Tried():
            return "Proposers' own tries"
        case events.Measured() if event.purpose in (FINAL, ECHO):
            return "Measuring the gain"
        case events.Measured() if event.purpose != SEARCH:
            return "Confirming"
        case events.Measured() | events.Staged():
            return "First measurements"
        case events.Compared():
            return "Ablation"
    return None


def _provenance(state: State, run: Document, facts: dict[str, str]) -> Iterator[tuple[str, str | None]]:
    start, evaluator = state.start, run["evaluator"]
    yield "Run", run["run"]
    yield "Started", run["started"].replace("T", " ").replace("+00:00", " UTC")
    yield "Goal", run["goal"]
    yield "Start commit", start.commit + f" on {start.branch}" * bool(start.branch)
    yield "Best tree", state.best.tree if state.best else None
    yield "Objective", start.objective_digest
    yield "Evaluator", f"{evaluator['name']}@{evaluator['digest']}"
    yield "Proposer", steps.proposer(state)
    yield "Search", f"strategy {run['strategy']}, rule {run['rule']}, workers {run['workers']}"
    for label in ("Boundary", "Steering", "Sandbox", "Holdout", "Sealed"):
        yield label, facts.get(label)
    yield "Made by", f"autoresearch {start.version}"
