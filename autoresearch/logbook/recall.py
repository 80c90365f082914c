"""What a run's briefs show of the logbook."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from autoresearch.errors import Error, Warn
from autoresearch.evaluation.held_out import RegisteredHeldOut
from autoresearch.evidence.journals import open_journal, version
from autoresearch.git.repository import Repository
from autoresearch.home import RunFolder
from autoresearch.logbook import notes, rollbacks
from autoresearch.logbook.entries import LogbookEntries, PastAttempt
from autoresearch.logbook.formats.runs import past_attempts
from autoresearch.logbook.patterns import Logbook, Pattern
from autoresearch.proposers.memory import Known, Memory, Negative
from autoresearch.record.journal import Journal
from autoresearch.record.run import Record
from autoresearch.search import runs

_EARLIER_RUNS = 20  # that are opened; of older ones, only what `logbook update` stored is known
_PATTERNS, _ATTEMPTS_PER_PATTERN, _NEGATIVES = 10, 2, 15


def attempts_of(folders: Iterable[RunFolder]) -> list[PastAttempt]:
    """Skips the runs that cannot be opened."""
    found: list[PastAttempt] = []
    for folder in folders:
        with suppress(Error), Record(folder) as record:
            found += past_attempts(record)
    return found


def logbook(journal: Journal, attempts: list[PastAttempt]) -> Logbook:
    """The stored logbook plus `attempts`, which are added in memory only."""
    book = Logbook(journal, RegisteredHeldOut().digests)
    book.add(book.new_entries(LogbookEntries(attempts=attempts)))
    return book


class Recall:
    """Call it for each brief. It follows the journal, so a resumed run gets the same briefs."""

    def __init__(self, record: Record, warn: Warn) -> None:
        self._record, self._folder, self._state, self._warn = record, record.folder, record.state, warn
        self._version: object = "not read yet"
        self._memory = Memory()

    def __call__(self) -> Memory:
        repository = None if self._state.config.independent else self._repository
        changed = self._notebook.follow(self._record)
        if repository and (now := version(repository)) != self._version:
            self._version, self._memory, changed = now, self._read(repository), True
        if changed:
            removed = self._memory.removed_notes
            shown = [each for each in reversed(self._notebook.notes.values()) if each.id not in removed]
            self._memory = replace(self._memory, notes=shown)
        return self._memory

    def _read(self, repository: Repository) -> Memory:
        try:
            with open_journal(repository) as journal:
                acts = Memory(removed_notes=notes.removed(journal), rollbacks=rollbacks.read(journal))
                self._memory = acts  # these count even if the rest cannot be read
                if not self._state.config.has_briefs:
                    return acts
                book = logbook(journal, self._earlier_attempts)
        except Error as error:
            self._warn(f"The logbook cannot be read, so briefs leave it out. {error}")
            return self._memory
        found = _select(book, self._state.start.run, self._state.config.evaluator_digest)
        return replace(found, removed_notes=acts.removed_notes, rollbacks=acts.rollbacks)

    @cached_property
    def _repository(self) -> Repository | None:
        return runs.repository_of(self._folder, self._state.checkout, prefer_current=False)

    @cached_property
    def _earlier_runs(self) -> list[RunFolder]:
        folders = runs.everywhere()
        folders = folders[: folders.index(self._folder)] if self._folder in folders else []
        return [each for each in folders if self._repository and runs.belongs(each, self._repository)]

    @cached_property
    def _notebook(self) -> notes.Notebook:
        notebook, config = notes.Notebook(), self._state.config
        if config.has_briefs and not config.independent:
            notebook.add_earlier(self._earlier_runs, config.evaluator_digest, self._state.first.time)
        return notebook

    @cached_property
    def _earlier_attempts(self) -> list[PastAttempt]:
        """Those of the repository's other runs that had ended when this run began."""
        found = attempts_of(self._earlier_runs[-_EARLIER_RUNS:])
        return [each for each in found if each.time.timestamp() <= self._state.first.time]


def _select(book: Logbook, run: str, evaluator: str) -> Memory:
    """Leaves out the run's own attempts, which are in its brief already."""

    def newest_first(attempts: list[PastAttempt]) -> list[Negative]:
        public = (each for each in reversed(attempts) if each.run != run and not each.held_out)
        return [Negative(each.verdict, each.reason, each.hypothesis) for each in public]

    def known(pattern: Pattern) -> Known:
        failed = newest_first(pattern.failed_attempts)[:_ATTEMPTS_PER_PATTERN]
        latest, recurred = pattern.latest, pattern.status == "recurred"
        return Known(
            pattern.id, pattern.count, recurred, latest.signature, latest.message, pattern.cases, failed
        )

    unsolved = [each for each in book.patterns() if each.status in ("open", "recurred")]
    patterns = list(map(known, unsolved[:_PATTERNS]))
    shown = {"", *(attempt.hypothesis for each in patterns for attempt in each.failed)}
    negatives: dict[str, Negative] = {}
    for each in newest_first([each for each in book.attempts() if each.evaluator == evaluator]):
        if each.verdict in ("rejected", "refused") and each.hypothesis not in shown:
            negatives.setdefault(each.hypothesis, each)
    return Memory(patterns, len(unsolved) - len(patterns), list(negatives.values())[:_NEGATIVES])
