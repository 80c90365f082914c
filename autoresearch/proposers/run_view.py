"""All that a proposer may know about a run. Briefs and proposers read this, and never the record itself.

It leaves out held-out samples, and the evidence and flags of findings, which can reveal held-out data.
In an outer run the scores are held out too, since what its proposer writes goes to inner runs. There it shows
the gain on dev instead. Whatever needs a read from disk is a function, so it is read only on demand.
"""

import shlex
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal
from weakref import WeakKeyDictionary

from autoresearch.config.capabilities import Capabilities
from autoresearch.config.evaluator import Bounds
from autoresearch.config.guards import Guard
from autoresearch.config.objective import Parameter, TieBreak
from autoresearch.config.reasons import CHEATING
from autoresearch.config.run import Member
from autoresearch.decision import budget, case_changes, case_results, confirm, plateau, samples, tuning
from autoresearch.git.store import Store
from autoresearch.proposers.memory import Memory, note_id
from autoresearch.record.attempt import Attempt
from autoresearch.record.events import Measured
from autoresearch.record.run import Record
from autoresearch.record.state import State
from autoresearch.rules.boundary import Boundary
from autoresearch.util import files
from autoresearch.util.values import Verdict

PUBLIC_METRIC = "dev_gain"  # shown in place of scores that are held out
_CONFLICT_BRIEFS = 10  # how many briefs mention a conflict
_PUBLIC_NOTES = ("hypothesis", "prediction", "notes", "detail", "feedback", "untuned")
# An attempt seldom changes after its verdict, and summarising 10,000 again would add tens of milliseconds a view.
_PAST: WeakKeyDictionary[Record, dict[int, "Past"]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Past:
    """An attempt that has its verdict."""

    number: int
    verdict: Verdict
    reason: str | None
    score: float | None  # a repeat has the score of the attempt that it repeats
    paths: list[str]
    parameters: dict[str, Any]
    parent: int | None = None
    submitted: bool = False  # by a person
    repeated_reason: str | None = None  # why the attempt that it repeats was rejected
    depth: int = 0  # steps from the baseline
    unconfirmed: bool = False  # it was kept, perhaps by luck
    kept_with: int | None = None  # the attempt that was kept with this one's change in it
    proposer: str = ""  # its name, in a run with several
    drawn: bool = False  # by a tuner, so it differs from its parent only in `parameters`
    tunes: int | None = None  # the attempt that handed those over


@dataclass(frozen=True)
class PastConflict:
    """An attempt that looked better than its parent, and could not be merged onto a new best."""

    attempt: int
    onto: int
    paths: list[str]
    verdict: Verdict | None


@dataclass(frozen=True)
class RunView:
    goal: str
    metric: str
    direction: Literal["minimize", "maximize"]
    target: float | None
    mutable: list[str]
    off_limits: list[str]
    context: list[str]
    constraints: dict[str, Bounds]
    max_edits: int | None
    has_holdout: bool
    attempt: int
    parent: int
    past: Sequence[Past]  # in the order of their numbers
    paths: list[str]  # of the parent's tree
    editable: list[str]
    read: Callable[[str], bytes]  # a file of the parent's tree
    read_baseline: Callable[[str], bytes]
    text: Callable[[int, str], str]  # an attempt's hypothesis, prediction, notes, detail or feedback
    size: Callable[[str], int] = lambda path: 0  # in bytes, to avoid reading a file that is too large
    guards: list[Guard] = field(default_factory=list)
    marked: list[str] | None = None  # files with EVOLVE-BLOCK markers; None in a run without that rule
    must_pass: list[str] = field(default_factory=list)
    max_regressions: int | None = None
    tie_break: TieBreak | None = None
    same_output: list[list[str]] = field(default_factory=list)
    kind: str = "command"  # the proposer's, for users' templates
    capabilities: Capabilities = field(default_factory=Capabilities)
    outer: bool = False  # the candidate is a researcher
    template: str | None = None
    researcher: str | None = None  # the researcher's folder, in an inner run
    skills: Callable[[], Iterable[bytes]] = tuple  # the researcher's
    keeps: int = 0
    since_keep: int = 0  # attempts in a row without a keep
    plateau: int | None = None  # how many of those end the run
    tries: int = 0
    try_command: str = ""  # quoted for a shell; empty without tries
    metrics: dict[str, float] = field(default_factory=dict)  # the parent's other metrics
    cases: Callable[[], dict[str, float]] = dict  # the parent's, on dev
    failing: Callable[[], dict[str, str]] = dict  # the feedback on those that fail
    changes: Callable[[int], case_changes.Changes] = lambda number: case_changes.Changes()
    higher_cases_are_better: Callable[[], bool] = lambda: True
    noise: Callable[[], float | None] = lambda: None  # the standard deviation of a pair's difference
    profile: Callable[[], str] = str  # of the best tree
    guidance_count: int = 0
    guidance: Callable[[], Iterable[str]] = tuple  # from `steer`, newest first
    best: int | None = None  # the best attempt, if that is not the parent
    others: int = 0  # attempts in flight
    pending: list[dict[str, Any]] = field(default_factory=list)  # their parameters
    conflicts: list[PastConflict] = field(default_factory=list)  # recent ones
    remembered: Callable[[], Memory] = Memory  # the logbook, and earlier runs' negative results
    leads: Callable[[], list[str]] = list  # the dev cases on which the parent beats the best
    id: str = ""  # the run's
    history_file: str = ""  # its path, for a proposer that runs programs
    offers_tuning: bool = False  # a proposal may hand constants to the tuner
    handed: dict[str, Parameter] = field(default_factory=dict)  # those that this attempt is to tune
    read_at: Callable[[int, str], bytes] = lambda number, path: b""  # a file of that attempt, if it is stored

    def search(self, words: str = "") -> list[dict[str, Any]]:
        """The rows of the history file that hold all these words, in any letter case."""
        return matching([*self.earlier_notes(), *(row(each, self.text) for each in self.past)], words)

    def earlier_notes(self) -> list[dict[str, Any]]:
        return [
            {"run": each.run, "attempt": each.attempt, "verdict": each.verdict, "notes": each.text}
            for each in reversed(self.remembered().notes)
            if each.run != self.id
        ]

    def read_template(self, path: str) -> bytes:
        return read_researcher(self.researcher, path) if self.researcher else self.read_baseline(path)

    def find(self, number: int) -> Past:
        """The attempt of that number, which must have its verdict."""
        return self.past[bisect_left(self.past, number, key=lambda each: each.number)]


def project(
    record: Record,
    store: Store,
    attempt: int,
    parent: int,
    remembered: Callable[[], Memory] = Memory,
    proposer: Member | None = None,
) -> RunView:
    """The view for the attempt of that number, which starts from `parent`. A future one needs `proposer`."""
    state = record.state
    proposer = proposer or state.proposer_of(state.attempts[min(attempt, len(state.attempts) - 1)])
    config, evaluator = state.config, state.config.evaluator
    tree = state.attempts[parent].tree
    assert tree
    boundary = Boundary.of(state)
    private, tries, steering = _has_private_scores(state), budget.tries(state, proposer), list(state.steering)
    sample = None if private else state.attempts[parent].sample

    read: dict[int, dict[str, float]] = {}  # attempts share their parent's samples

    def cases(of: Measured) -> dict[str, float]:
        return read.get(id(of)) or read.setdefault(id(of), record.cases(of))

    def changes(number: int) -> case_changes.Changes:
        if private:
            return case_changes.Changes()
        return case_changes.against_parent(state, state.attempts[number], cases)

    remembered, can = cache(remembered), proposer.can
    searches = can.reads_brief and can.starts_programs and not can.sees_editable_files

    def read_at(number: int, path: str) -> bytes:
        each = state.attempts[number]
        return store.content(each.tree, path) if each.tree and state.is_stored(each) else b""

    return RunView(
        goal=config.goal,
        metric=PUBLIC_METRIC if private else evaluator.metric,
        direction=evaluator.direction,
        target=None if private else config.target,
        mutable=config.mutable,
        off_limits=[*config.protected, *state.start.protected, *evaluator.frozen],
        context=config.context,
        constraints=evaluator.constraints,
        max_edits=boundary.max_edits,
        guards=config.guards,
        marked=state.start.marked,
        must_pass=config.selection.must_pass,
        max_regressions=config.selection.max_regressions,
        tie_break=config.selection.tie_break,
        same_output=evaluator.same_output,
        has_holdout=state.gated,
        attempt=attempt,
        parent=parent,
        past=past(record),
        paths=store.paths(tree),
        editable=store.paths(tree, boundary.editable),
        read=lambda path: store.content(tree, path),
        read_baseline=lambda path: store.content(state.start.tree, path),
        text=partial(public_text, record, remembered),
        size=lambda path: store.size(store.file(tree, path).id),
        kind=proposer.settings.kind,
        capabilities=proposer.can,
        outer=config.scores_are_held_out,
        template=proposer.settings.template,
        researcher=config.proposer_folder,
        skills=lambda: (read_researcher(config.proposer_folder or "", path) for path in config.skills),
        keeps=state.verdicts.get("kept", 0),
        since_keep=state.since_keep,
        plateau=state.budget.plateau,
        tries=tries,
        try_command=shlex.quote(str(record.folder.try_command_of(proposer.settings.key))) if tries else "",
        metrics=dict(sample.metrics) if sample else {},
        cases=lambda: cases(sample) if sample else {},
        failing=lambda: case_changes.failing_in(state, sample, cases, record.case_feedback),
        changes=changes,
        higher_cases_are_better=lambda: case_results.higher_is_better(
            state, [sample] if sample else [], cases
        ),
        noise=lambda: None if private else samples.known_noise(state),
        profile=lambda: record.text(state.best and state.best.profile, "output") or "",
        guidance_count=len(steering),
        guidance=lambda: (record.text(entry, "text") or "" for entry in reversed(steering)),
        best=state.best.number if state.best and state.best.number != parent else None,
        others=len(state.in_flight.keys() - {attempt}),
        pending=[each.proposal.parameters for each in state.in_flight.values() if each.proposal],
        remembered=remembered,
        id=state.start.run,
        offers_tuning=tuning.is_on(state),
        handed=tuning.ranges(state, attempt),
        read_at=read_at,
        history_file=str(record.folder.history) if searches else "",
        leads=lambda: plateau.leads(state, [state.attempts[parent]], cases).get(parent, []) if sample else [],
        conflicts=[
            PastConflict(number, found.onto, found.conflicts, state.attempts[number].verdict)
            for number, started in state.conflicts.items()
            if attempt < started + _CONFLICT_BRIEFS and (found := state.attempts[number].conflict)
        ],
    )


def public_text(record: Record, remembered: Callable[[], Memory], number: int, name: str) -> str:
    attempt = record.state.attempts[number]
    if name not in _PUBLIC_NOTES:
        raise ValueError(f"A proposer may read {', '.join(_PUBLIC_NOTES)}, and not {name}.")
    if name == "detail" and _has_private_scores(record.state) and _detail_reveals_scores(attempt):
        return ""
    text = own_words(record, attempt, name)
    return "" if name == "notes" and text and note_id(text) in remembered().removed_notes else text


def own_words(record: Record, attempt: Attempt, name: str) -> str:
    """A cheat passes no note on. One that hard-coded cases may have read them, and passes no words on."""
    if name == "notes" and (not attempt.verdict or attempt.reason in CHEATING):
        return ""
    if name in ("hypothesis", "prediction") and attempt.reason == "hardcoded":
        return ""
    return record.text(attempt, name) or ""


def row(attempt: Past, text: Callable[[int, str], str]) -> dict[str, Any]:
    """What can be looked up about an attempt."""
    facts = {name: getattr(attempt, name) for name in ("parent", "verdict", "reason", "score", "paths")}
    texts = {name: text(attempt.number, name) for name in ("hypothesis", "notes", "detail")}
    return {"attempt": attempt.number, **facts, "kept_with": attempt.kept_with, **texts}


def matching(rows: Iterable[dict[str, Any]], words: str) -> list[dict[str, Any]]:
    wanted = words.casefold().split()
    texts = ((each, " ".join(str(value or "") for value in each.values()).casefold()) for each in rows)
    return [each for each, text in texts if all(word in text for word in wanted)]


def read_researcher(folder: str | Path, path: str) -> bytes:
    """Raises KeyError for anything but a file in `folder`, since a template can name any path."""
    if path not in {name for name, _ in files.walk(folder)} or not Path(folder, path).is_file():
        raise KeyError(path)
    return Path(folder, path).read_bytes()


def public_score(state: State, attempt: Attempt) -> float | None:
    """The score that a proposer or a verifier may see."""
    if attempt.score is not None and attempt.sample and _has_private_scores(state):
        return attempt.sample.metrics[PUBLIC_METRIC]
    return attempt.score


def _has_private_scores(state: State) -> bool:
    """A proposer that reads no brief may see them: it is our own code, and only draws numbers from ranges."""
    return state.config.scores_are_held_out and state.config.has_briefs


def _detail_reveals_scores(attempt: Attempt) -> bool:
    return attempt.reason == "repeat" or (
        attempt.verdict in ("kept", "rejected") and attempt.reason != "vetoed"
    )


def past(record: Record) -> list[Past]:
    state, known = record.state, _PAST.setdefault(record, {})
    for attempt in state.attempts:
        if attempt.reopened or attempt.kept_with or attempt.number == 0:
            known.pop(attempt.number, None)
        if attempt.verdict and attempt.number not in known:
            known[attempt.number] = _summarise(state, attempt)
    return [known[number] for number in sorted(known)]


def _summarise(state: State, attempt: Attempt) -> Past:
    assert attempt.verdict
    repeats = attempt.repeats
    same_run = repeats.get("run") == state.start.run
    return Past(
        attempt.number,
        attempt.verdict,
        attempt.reason,
        repeats.get("score") if repeats and not _has_private_scores(state) else public_score(state, attempt),
        attempt.paths,
        attempt.proposal.parameters if attempt.proposal else {},
        attempt.parent,
        attempt.submitted,
        state.attempts[repeats["attempt"]].reason if same_run else repeats.get("reason"),
        attempt.depth,
        confirm.was_confirmed(state, attempt) is False,
        attempt.kept_with,
        attempt.proposer
        if (len(state.config.proposers) > 1 or attempt.tunes) and not attempt.submitted
        else "",
        bool(attempt.number) and state.proposer_of(attempt).can.draws_points and not attempt.submitted,
        attempt.tunes,
    )
