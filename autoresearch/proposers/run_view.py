"""All that a proposer may know about a run. Briefs and proposers read this, and never the tracker.

It holds nothing of a held-out sample, and no finding's evidence or flag, which can tell of held-out data.
An outer run's scores are private too: what its proposer writes goes to inner runs. It sees their gain on dev.
What takes a read is a function, so that a proposer pays only for what it asks.
"""

import shlex
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, overload
from weakref import WeakKeyDictionary

from autoresearch.config.capabilities import Capabilities
from autoresearch.decision import battery, cases, confirm, plan, samples
from autoresearch.git.store import Store
from autoresearch.proposers.memory import Memory
from autoresearch.record.attempt import Attempt
from autoresearch.record.run import Record
from autoresearch.record.state import State
from autoresearch.rules.boundary import Boundary
from autoresearch.util import files
from autoresearch.util.values import Verdict

_CONFLICT_BRIEFS = 10  # that tell of one conflict
_PUBLIC_NOTES = ("hypothesis", "prediction", "detail", "feedback")
_TEXTS_KEPT = 500  # a brief reads a hundred at most, nearly all of which the last one read


@dataclass(frozen=True)
class Past:
    """An attempt that has its verdict."""

    number: int
    verdict: Verdict
    reason: str | None
    score: float | None  # of a repeat, that of the attempt that it repeats
    paths: list[str]
    parameters: dict[str, Any]
    parent: int | None = None
    submitted: bool = False  # by a person
    repeated_reason: str | None = None  # why the attempt that it repeats was rejected
    depth: int = 0  # steps from the baseline
    unconfirmed: bool = False  # it was kept, perhaps by luck


@dataclass(frozen=True)
class Conflict:
    """An attempt that looked better than its parent, and could not be merged onto a new best."""

    attempt: int
    onto: int
    paths: list[str]
    verdict: Verdict | None


@dataclass
class _Cache:
    """Nothing of an attempt changes once it has its verdict, so what was read of it serves later projections."""

    past: dict[int, Past] = field(default_factory=dict)
    texts: dict[tuple[int, str], str] = field(default_factory=dict)


_CACHES: WeakKeyDictionary[Record, _Cache] = WeakKeyDictionary()


class _Decided(Sequence[Past]):
    """The attempts that have their verdicts now, in order. Each is read when it is first asked for."""

    def __init__(self, state: State, known: dict[int, Past]) -> None:
        self._state, self._known = state, known
        self._gaps = sorted(state.in_flight)
        self._places = range(len(state.attempts) - len(self._gaps))

    def __len__(self) -> int:
        return len(self._places)

    @overload
    def __getitem__(self, index: int) -> Past: ...
    @overload
    def __getitem__(self, index: slice) -> list[Past]: ...
    def __getitem__(self, index: int | slice) -> Past | list[Past]:
        places = self._places[index]
        return list(map(self._at, places)) if isinstance(places, range) else self._at(places)

    def _at(self, number: int) -> Past:
        for gap in self._gaps:
            number += gap <= number
        if number not in self._known:
            self._known[number] = _past(self._state, self._state.attempts[number])
        return self._known[number]


@dataclass(frozen=True)
class RunView:
    goal: str
    metric: str
    direction: Literal["minimize", "maximize"]
    target: float | None
    mutable: list[str]
    off_limits: list[str]
    context: list[str]
    constraints: dict[str, dict[str, float | None]]
    max_edits: int | None
    has_holdout: bool
    attempt: int
    parent: int
    past: Sequence[Past]  # in the order of their numbers
    paths: list[str]  # of the parent's tree
    editable: list[str]
    read: Callable[[str], bytes]  # a file of the parent's tree
    read_baseline: Callable[[str], bytes]
    text: Callable[[int, str], str]  # an attempt's hypothesis, prediction, detail or feedback
    size: Callable[[str], int] = lambda path: 0  # in bytes, to spare reading a file that is too large
    guards: list[dict[str, Any]] = field(default_factory=list)  # as the objective stores them
    must_pass: list[str] = field(default_factory=list)
    max_regressions: int | None = None
    kind: str = "command"  # of the proposer
    capabilities: Capabilities = field(default_factory=Capabilities)
    outer: bool = False  # the candidate is a researcher
    template: str | None = None
    researcher: str | None = None  # its folder, in an inner run
    skills: Callable[[], Iterable[bytes]] = tuple  # the researcher's
    keeps: int = 0
    since_keep: int = 0  # attempts in a row
    plateau: int | None = None  # how many of those end the run
    tries: int = 0
    try_command: str = ""  # quoted for a shell; empty without tries
    metrics: dict[str, float] = field(default_factory=dict)  # the parent's others
    cases: Callable[[], dict[str, float]] = dict  # the parent's, on dev
    higher_cases_are_better: Callable[[], bool] = lambda: True
    noise: Callable[[], float | None] = lambda: None  # the standard deviation of a pair's difference
    guidance_count: int = 0
    guidance: Callable[[], Iterable[str]] = tuple  # a person's, newest first
    best: int | None = None  # where that is not the parent
    others: int = 0  # attempts in flight
    pending: list[dict[str, Any]] = field(default_factory=list)  # their parameters
    conflicts: list[Conflict] = field(default_factory=list)  # of late
    remembered: Callable[[], Memory] = Memory  # the logbook, and earlier runs' negative results

    def read_template(self, path: str) -> bytes:
        return read_researcher(self.researcher, path) if self.researcher else self.read_baseline(path)

    def find(self, number: int) -> Past:
        """The attempt must have its verdict. Only those in flight are missing, so it is near its own place."""
        places = range(min(number, len(self.past) - 1), -1, -1)
        return next(each for place in places if (each := self.past[place]).number == number)


def project(
    record: Record, store: Store, attempt: int, parent: int, remembered: Callable[[], Memory] = Memory
) -> RunView:
    state = record.state
    config, evaluator = state.config, state.config.evaluator
    tree = state.attempts[parent].tree
    assert tree
    boundary = Boundary.of(state)
    private, tries, steering = _has_private_scores(state), plan.tries(state), list(state.steering)
    sample = None if private else state.attempts[parent].sample
    cache = _CACHES.setdefault(record, _Cache())

    def text(number: int, name: str) -> str:
        if name not in _PUBLIC_NOTES:
            raise ValueError(f"A proposer may read {', '.join(_PUBLIC_NOTES)}, and not {name}.")
        if private and name == "detail" and _tells_of_scores(state.attempts[number]):
            return ""
        if (found := cache.texts.get((number, name))) is None:
            found = record.text(state.attempts[number], name) or ""
            if len(cache.texts) >= _TEXTS_KEPT:
                cache.texts.clear()
            if state.attempts[number].verdict:
                cache.texts[number, name] = found
        return found

    return RunView(
        goal=config.goal,
        metric=battery.PUBLIC if private else evaluator.metric,
        direction=evaluator.direction,
        target=None if private else config.target,
        mutable=config.mutable,
        off_limits=[*config.protected, *state.start.protected, *evaluator.frozen],
        context=config.context,
        constraints={name: bounds.model_dump() for name, bounds in evaluator.constraints.items()},
        max_edits=boundary.max_edits,
        guards=[each.model_dump() for each in config.guards],
        must_pass=config.selection.must_pass,
        max_regressions=config.selection.max_regressions,
        has_holdout=state.gated,
        attempt=attempt,
        parent=parent,
        past=_Decided(state, cache.past),
        paths=store.paths(tree),
        editable=store.paths(tree, boundary.editable),
        read=lambda path: store.content(tree, path),
        read_baseline=lambda path: store.content(state.start.tree, path),
        text=text,
        size=lambda path: store.size(store.file(tree, path).id),
        kind=config.proposer.kind,
        capabilities=config.proposer_can,
        outer=config.scores_are_held_out,
        template=config.proposer.template,
        researcher=config.proposer_folder,
        skills=lambda: (read_researcher(config.proposer_folder or "", path) for path in config.skills),
        keeps=state.verdicts.get("kept", 0),
        since_keep=state.since_keep,
        plateau=state.budget.plateau,
        tries=tries,
        try_command=shlex.quote(str(record.folder.try_command)) if tries else "",
        metrics=dict(sample.metrics) if sample else {},
        cases=lambda: record.cases(sample) if sample else {},
        higher_cases_are_better=lambda: cases.higher_is_better(
            state, [sample] if sample else [], record.cases
        ),
        noise=lambda: None if private else samples.known_noise(state),
        guidance_count=len(steering),
        guidance=lambda: (record.text(entry, "text") or "" for entry in reversed(steering)),
        best=state.best.number if state.best and state.best.number != parent else None,
        others=len(state.in_flight.keys() - {attempt}),
        pending=[each.proposal.parameters for each in state.in_flight.values() if each.proposal],
        remembered=remembered,
        conflicts=[
            Conflict(number, found.onto, found.conflicts, state.attempts[number].verdict)
            for number, started in state.conflicts.items()
            if attempt < started + _CONFLICT_BRIEFS and (found := state.attempts[number].conflict)
        ],
    )


def read_researcher(folder: str | Path, path: str) -> bytes:
    """Raises KeyError, as a store does. A template names the path, so it may lead anywhere."""
    if path not in {name for name, _ in files.walk(folder)} or not Path(folder, path).is_file():
        raise KeyError(path)
    return Path(folder, path).read_bytes()


def public_score(state: State, attempt: Attempt) -> float | None:
    if attempt.score is not None and attempt.sample and _has_private_scores(state):
        return attempt.sample.metrics[battery.PUBLIC]
    return attempt.score


def _has_private_scores(state: State) -> bool:
    """The tuner is the host's own code, and writes nothing but draws from its ranges."""
    return state.config.scores_are_held_out and state.config.proposer_can.reads_brief


def _tells_of_scores(attempt: Attempt) -> bool:
    return attempt.reason == "repeat" or (
        attempt.verdict in ("kept", "rejected") and attempt.reason != "vetoed"
    )


def _past(state: State, attempt: Attempt) -> Past:
    assert attempt.verdict
    proposal, repeats = attempt.proposal, attempt.repeats
    own = repeats.get("run") == state.start.run
    return Past(
        attempt.number,
        attempt.verdict,
        attempt.reason,
        repeats.get("score") if repeats and not _has_private_scores(state) else public_score(state, attempt),
        proposal.paths if proposal else [],
        proposal.parameters if proposal else {},
        attempt.parent,
        attempt.submitted,
        state.attempts[repeats["attempt"]].reason if own else repeats.get("reason"),
        attempt.depth,
        confirm.was_confirmed(state, attempt) is False,
    )
