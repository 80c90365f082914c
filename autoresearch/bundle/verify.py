"""Verify a run's whole record, in its folder or in a bundle: the events' hashes, the notes and the trees."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Protocol

from pydantic import ValidationError

from autoresearch.evaluation import sources
from autoresearch.evaluation.artifacts import Artifacts
from autoresearch.evaluation.registry import Registration
from autoresearch.git.objects import StoreDamaged
from autoresearch.git.store import Store
from autoresearch.home import RunFolder
from autoresearch.meta.start import evaluator_of_battery
from autoresearch.record.database import Damaged, TooNew
from autoresearch.record.events import Approval, Entry, InnerEnded, Measured, Submitted
from autoresearch.record.run import Record
from autoresearch.util import files

Problem = tuple[int | None, str]  # the event that it concerns, and what is wrong


@dataclass(frozen=True)
class Verification:
    events: int = 0
    trees: int = 0
    head: str | None = None
    event: int | None = None  # the first bad one
    problem: str | None = None


class RecordSource(Protocol):
    """A run's folder or a bundle. Each leaves out other notes and trees."""

    def open(self) -> Record: ...
    def expects_note(self, record: Record, entry: Entry, name: str) -> bool: ...
    def expects_tree(self, record: Record, tree: str) -> bool: ...
    def check_tree(self, tree: str, seen: set[str]) -> None: ...
    def damaged_artifacts(self, sample: Measured) -> list[str]: ...
    def inner(self, record: Record, run: str) -> "RecordSource": ...
    def own_problems(self, record: Record) -> Iterator[Problem]: ...


@dataclass
class RunOnDisk:
    folder: RunFolder

    @cached_property
    def _store(self) -> Store:
        return Store(self.folder.store)

    def open(self) -> Record:
        return Record(self.folder)

    def expects_note(self, record: Record, entry: Entry, name: str) -> bool:
        return not record.was_pruned(entry, name)

    def expects_tree(self, record: Record, tree: str) -> bool:
        return tree not in record.state.pruned_trees

    def check_tree(self, tree: str, seen: set[str]) -> None:
        self._store.check(tree, seen)

    def damaged_artifacts(self, sample: Measured) -> list[str]:
        return Artifacts(self.folder.artifacts).damaged(sample.artifacts)

    def inner(self, record: Record, run: str) -> "RunOnDisk":
        return RunOnDisk(RunFolder(self.folder.inner / run))

    def own_problems(self, record: Record) -> Iterator[Problem]:
        return iter(())


def verify(source: RecordSource, published: str | None = None) -> Verification:
    """`published` is the head that the record must have: the hash of its last event."""
    try:
        with source.open() as record:
            problem = next(_problems(source, record, published), None)
            seen = len(record.entries)
            record.refresh()
            if problem and len(record.entries) > seen:  # `gc --prune` may have run in the meantime
                problem = next(_problems(source, record, published), None)
            trees = {*record.state.stored_trees().values(), record.state.start.tree}
            return Verification(len(record.entries), len(trees), record.head, *(problem or ()))
    except Damaged as damaged:
        return Verification(event=1, problem=damaged.problem)


def _problems(source: RecordSource, record: Record, published: str | None) -> Iterator[Problem]:
    """In the order of the events that they concern."""
    checked: set[str] = set()
    inner_chain = cache(lambda run: _inner_chain(source.inner(record, run)))
    for what in _altered_settings(record):
        yield 1, f"the {what} in event 1 (run_started) does not match its digest"
    for entry in record.entries:
        where, event = f"event {entry.seq} ({entry.event.kind})", entry.event
        for name in entry.notes:
            if not record.has_note(entry, name):
                if source.expects_note(record, entry, name):
                    yield entry.seq, f"the note `{name}` of {where} is missing"
            elif record.note(entry, name) is None:
                yield entry.seq, f"the note `{name}` of {where} was altered"
        if isinstance(event, Measured) and record.state.attempts[event.attempt].with_artifacts is event:
            for path in source.damaged_artifacts(event):
                whose = f"attempt {event.attempt}"
                yield entry.seq, f"the artifact {path} of {whose}, in {where}, is missing or altered"
        if isinstance(event, Approval) and record.entries.hash_at(event.seen) != event.head:
            yield entry.seq, f"{where} was given for a different history, whose head was {event.head}"
        if isinstance(event, InnerEnded):
            problem, hashes = inner_chain(event.run)
            if problem or hashes.get(event.events) != event.head:
                problem = problem or "its events were rewritten"
                yield entry.seq, f"the inner run {event.run}, of {where}, is damaged: {problem}"
        if (tree := getattr(event, "tree", None)) and source.expects_tree(record, tree):
            try:
                source.check_tree(tree, checked)
            except (StoreDamaged, Damaged) as damaged:
                attempt = getattr(event, "attempt", 0)
                whose = "a submission" if isinstance(event, Submitted) else f"attempt {attempt}"
                yield entry.seq, f"the tree {tree} of {whose}, in {where}, is damaged: {damaged.problem}"
    if record.damage:
        yield record.damage
    yield from source.own_problems(record)
    if published and published != record.head:
        yield _other_head(record, published)


def _altered_settings(record: Record) -> Iterator[str]:
    start = record.state.start
    is_intact = files.digest(start.evaluator) == start.evaluator_digest
    if not is_intact or _identity(record) != record.state.config.evaluator_digest:
        yield "evaluator"
    if files.digest(start.objective) != start.objective_digest:
        yield "objective"


def _identity(record: Record) -> str:
    """The digest that the evaluator has on any host."""
    start = record.state.start
    if start.battery:
        return evaluator_of_battery(start.battery).digest
    frozen = Registration(**start.evaluator)
    try:
        return sources.identity(frozen.evaluator, frozen.pins)
    except ValidationError:
        raise TooNew(record.folder.path, "its evaluator has unknown settings") from None


def _inner_chain(source: RecordSource) -> tuple[str | None, dict[int, str]]:
    """What is wrong with an inner run, or else the hash of each of its events."""
    if problem := verify(source).problem:
        return problem, {}
    with source.open() as record:
        return None, {seq: head.decode() for seq, (_, head) in enumerate(record.rows(), 1)}


def _other_head(record: Record, published: str) -> Problem:
    for seq, (_, head) in enumerate(record.rows(), 1):
        if head.decode() == published:
            return (
                seq + 1,
                f"the given head is that of event {seq}, so it does not cover event {seq + 1} or later",
            )
    return (
        None,
        "the given head is not in this record, so this is another run, or it was cut short or rewritten",
    )
