"""The content of a report, for both templates. Of held-out data it has only the gain."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from autoresearch.decision import budget, samples
from autoresearch.record import events, lock
from autoresearch.record.attempt import ECHO, FINAL, SEARCH, Attempt
from autoresearch.record.run import Record
from autoresearch.record.state import State
from autoresearch.reports.attempts import PROSE, AttemptRows
from autoresearch.util.text import counted, listing, one_line
from autoresearch.views import documents, phrases, proposers, steps
from autoresearch.views.documents import Document

_FREE_TEXT = (
    "goal",
    "metric",
    "detail",
    "caveat",
    "steering",
    "promotion",
    "adjusted",
    "objective",
    "gain",
    "waiting",
)
_STEPS = 20  # of the lineage, and of promotion
_SETUP_FACTS = {  # facts of `status`, with labels for a reader who does not know the tool
    "Boundary": "Changes to the editing rules",
    "Steering": "Instructions from people",
    "Sandbox": "Sandbox",
    "Holdout": "Held-out data",
    "Sealed": "Final test data",
}
_ABLATION = {  # what `autoresearch ablate` found by taking a step out
    "carries": "the result is worse without it",
    "needed": "the rest fails without it",
    "idle": "the result is as good without it",
    "unclear": "its own effect is unclear",
    "entangled": "it cannot be tested alone, since later steps edit its lines",
    "undone": "a later step undid it",
}


class Alert(NamedTuple):
    """Something that a reader must know before trusting the result."""

    serious: bool
    title: str
    text: str  # written by us, and trusted
    quote: str | None = None  # written by anyone, so the templates escape it


def document(record: Record, *, short: bool = False) -> Document:
    """A `short` one has only the most interesting attempts, without their diffs and logs."""
    pid = lock.controller_pid(record.folder)
    record.refresh()
    attempts = AttemptRows(record)
    listed = attempts.for_markdown() if short else attempts.listed()
    found = overview(record, pid, attempts)
    return found | moment(found["run"], attempts) | {"attempts": listed}


def overview(record: Record, pid: int | None, attempts: AttemptRows) -> Document:
    """All but the list of attempts and the `moment`. `record` must have been read after `pid`."""
    state, censor, run = record.state, attempts.censor, documents.standing(record, pid)
    run |= {key: censor.throughout(run[key], PROSE) for key in _FREE_TEXT}
    run["host"] = None  # a report is passed around
    if run["outer"]:
        run |= {"detail": None, "caveat": None}
    facts = {label: str(value) for label, value in phrases.facts(run) if value}
    damage = record.damage and record.damage[1].replace(str(record.folder.path), "the run's folder")
    best = state.best if state.best and state.best.number else None
    return {
        "run": run,
        "facts": facts,
        "alerts": list(_alerts(run, state, damage, censor.text(_flag_evidence(record, run), 400))),
        "scores": [(each.number, each.verdict, each.score) for each in state.attempts],
        "accepted": [each.number for each in state.accepted],
        "noise": samples.known_noise(state) if state.best else None,
        "lineage": list(_lineage(state, attempts)),
        "change": best and attempts.change(state.attempts[0], best),
        "reasons": _reasons(state, attempts),
        "work": _work(state),
        "proposers": [
            each | {"figures": proposers.figures(each)}
            for each in run["proposers"]
            if len(run["proposers"]) > 1
        ],
        "promotion": [(each["attempt"], phrases.promotion_step(each)) for each in run["promotion"][-_STEPS:]],
        "provenance": [
            (label, censor.text(value, PROSE)) for label, value in _provenance(state, run, facts) if value
        ],
        "events": len(record.entries),
        "until": documents.timestamp(state.last.time),
    }


def moment(run: Document, attempts: AttemptRows, since_event: float = 0) -> Document:
    """What changes between events. `budget` has a label, words, the amount used and the limit for each thing."""
    run = run | {"elapsed": run["elapsed"] + since_event}
    facts, used = dict(phrases.facts(run)), budget.amounts(run["usage"], run["elapsed"])
    labels = {key: key.capitalize() for key in ("attempts", "time", "cost", "tokens")}
    used["attempts"] = run["attempts"]
    return {
        "in_flight": attempts.in_flight(),
        "budget": [
            (label, str(facts[label]).partition(": ")[0], used[key], run["budget"][key])
            for key, label in labels.items()
            if facts[label]
        ],
    }


def _flag_evidence(record: Record, run: Document) -> str | None:
    if run["outer"] or not run["flagged"]:
        return None
    findings = documents.attempt(record, record.state.attempts[run["flagged"][-1]["attempt"]])["findings"]
    return next((each["evidence"] for each in reversed(findings) if each["result"] == "flagged"), None)


def _lineage(state: State, attempts: AttemptRows) -> Iterator[Document]:
    """The steps from the baseline to the best. Of many, only the first, the last and the largest."""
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
            "won_on": attempt.won_on,
            "ablation": _ABLATION.get(findings.get(attempt.number, "")),
        }
        before = place


def _step(state: State, new: Attempt, old: Attempt) -> float:
    return 0.0 if new.score is None or old.score is None else samples.gain(state, new.score, old.score)


def _reasons(state: State, attempts: AttemptRows) -> list[Document]:
    """Why attempts were not kept: the failures, the refusals, and then the rejections."""
    groups = defaultdict(list)
    for each in state.attempts:
        if each.reason:
            groups[each.verdict, each.reason].append(each)
    found: list[Document] = [
        {"verdict": verdict, "reason": reason, "count": len(group), "latest": group[-1].number}
        | {"example": one_line(phrases.cause(attempts.row(group[-1], PROSE)["detail"]))}
        for (verdict, reason), group in groups.items()
    ]
    return sorted(found, key=lambda each: (each["verdict"], -each["count"]))


def _work(state: State) -> list[Document]:
    """Time by kind of job. Held-out jobs are left out: where time is the metric, theirs would reveal the score."""
    jobs = defaultdict(list)
    for event in (entry.event for attempt in state.attempts for entry in attempt.entries):
        if name := _kind_of_work(event):
            jobs[name].append(vars(event))
    totals: list[Document] = [
        {"name": name, "jobs": len(done), "seconds": sum(job["seconds"] for job in done)}
        | {"cost": sum(job["usage"].get("cost", 0) for job in done)}
        for name, done in jobs.items()
    ]
    return sorted(totals, key=lambda each: -each["seconds"])


def _kind_of_work(event: events.Event) -> str | None:
    match event:
        case events.Proposed():
            return "Proposing changes"
        case events.Profiled():
            return "Profiling"
        case events.Tried():
            return "Trial runs while proposing"
        case events.Measured() if event.purpose in (FINAL, ECHO):
            return "Measuring the final gain"
        case events.Measured() if event.purpose != SEARCH:
            return "Repeating measurements to confirm them"
        case events.Measured() | events.Staged():
            return "First measurements"
        case events.Remeasured() | events.DuetTried():
            return "Repeating measurements to confirm them"
        case events.ChecksRun():
            return "Building and running the checks"
        case events.Compared():
            return "Testing which changes matter"
    return None


def _provenance(state: State, run: Document, facts: dict[str, str]) -> Iterator[tuple[str, str | None]]:
    start, evaluator = state.start, run["evaluator"]
    yield "Run", run["run"]
    yield "Started", run["started"].replace("T", " ").replace("+00:00", " UTC")
    yield "Goal", run["goal"]
    yield "Start commit", f"{start.commit} on {start.branch}" if start.branch else start.commit
    yield "Best git tree", state.best.tree if state.best else None
    yield "Objective", start.objective_digest
    yield "Evaluator", f"{evaluator['name']}@{evaluator['digest']}"
    yield "Changes made by", steps.proposer(state)
    yield "Search", f"strategy {run['strategy']}, rule {run['rule']}, workers {run['workers']}"
    for fact, label in _SETUP_FACTS.items():
        yield label, facts.get(fact)
    yield "Made by", f"autoresearch {start.version}"


def _alerts(run: Document, state: State, damage: str | None, evidence: str) -> Iterator[Alert]:
    """The most serious first. `evidence` is that of the last flag on the way to the best attempt."""
    best, gain = run["best"]["attempt"], run["gain"]
    if damage:
        yield Alert(True, "The record is damaged", "Only the events before the damage are shown.", damage)
    elif run["state"] == "halted":
        why = "The starting code could not be measured." if best is None else "It did not reach its end."
        yield Alert(True, "The run halted", why, run["detail"] or run["reason"])
    elif run["state"] != "finished":
        title = {"running": "The run is still going", "stopped": "The run was stopped"}
        yield Alert(
            False, title.get(run["state"], "The run was interrupted"), "These are its attempts so far."
        )
    if gain and gain["why_unproven"]:
        yield Alert(False, "Why it is not proven", f"To prove it, {gain['remedy']}.", gain["why_unproven"])
    yield from _promotion_alerts(run)
    if exposure := (run["held_out"] or {}).get("exposure"):
        yield Alert(True, "Possible leak", f"{exposure}. The diffs and logs here may hold some of it.")
    elif unconfined := [role for role, kind in run["sandboxes"]["roles"].items() if kind == "none"]:
        who = " and the ".join(unconfined)
        yield Alert(True, "No sandbox", f"The {who} ran without one, and could have changed the results.")
    if run["flagged"]:
        named = listing(f"{each['attempt']} ({each['reason']})" for each in run["flagged"])
        advice = f"Read the checks of attempt {named} before you trust the gain."
        yield Alert(True, "Suspicious result", advice, evidence)
    if run["unconfirmed"]:
        which = phrases.unconfirmed(run["unconfirmed"]).capitalize()
        yield Alert(False, "Some improvements may be noise", f"{which}.")
    if run["caveat"]:
        yield Alert(False, "A caveat", "Measuring the starting code showed this:", run["caveat"])
    if run["outer"]:
        runs = counted(len(state.inner_runs), "other run")
        words = (
            f"Its scores come from the held-out data of {runs}, so keep it from agents that propose changes."
        )
        yield Alert(False, "This run tuned the search itself", f"{words} The evaluator's output is left out.")
    if state.pruned_before:
        yield Alert(False, "Data was deleted", "Old logs and the diffs of discarded attempts are gone.")


def _promotion_alerts(run: Document) -> Iterator[Alert]:
    latest = {each["step"]: each for each in run["promotion"] if each["attempt"] == run["best"]["attempt"]}
    if undone := latest.get("rolled_back"):
        yield Alert(
            True, "Rolled back", "The best attempt was applied, and then reverted.", undone["comment"]
        )
    if run["approval"]["status"] == "denied":
        yield Alert(True, "Denied", "A person denied the export of the best attempt.")
    if latest.get("measured", {}).get("verdict", "better") != "better":
        yield Alert(True, "Not reproduced", "Once applied, it was not clearly better than the starting code.")
