"""A repository's logbook, brought up to date with the attempts of its runs."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from autoresearch.errors import Error, Warn
from autoresearch.evidence import memory
from autoresearch.evidence.journals import open_journal
from autoresearch.git.repository import Repository
from autoresearch.home import RunFolder, TrackerFolder, home
from autoresearch.record import anchor
from autoresearch.record.journal import Journal
from autoresearch.record.run import Record
from autoresearch.search import runs

if TYPE_CHECKING:
    from autoresearch.evidence.contents import Attempted
    from autoresearch.evidence.logbook import Logbook

_EARLIER_RUNS = 20  # that a controller opens; of older ones it knows what `logbook update` stored


def attempts_of(folders: Iterable[RunFolder]) -> "list[Attempted]":
    from autoresearch.evidence.mining.attempts import worth_remembering

    found: list[Attempted] = []
    for folder in folders:
        with suppress(Error), Record(folder) as record:  # a damaged run is not this command's business
            found += worth_remembering(record)
    return found


def logbook(journal: Journal, attempts: "list[Attempted]") -> "Logbook":
    """With those `attempts` too, which are not stored by this."""
    from autoresearch.evaluation.held_out import Registered
    from autoresearch.evidence.contents import Contents
    from autoresearch.evidence.logbook import Logbook

    book = Logbook.of(journal, Registered().digests)
    book.add(book.news(Contents(attempts=attempts)))
    return book


class Recall:
    """What a run's briefs say of the logbook. It depends on the journal, and not on when the controller began."""

    def __init__(self, record: Record, warn: Warn) -> None:
        self._folder, self._state, self._warn = record.folder, record.state, warn
        self._journal: TrackerFolder | None = None
        self._read_at: object = None
        self._memory = memory.Memory()

    def __call__(self) -> memory.Memory:
        if self._state.config.independent:  # inner runs all start alike
            return self._memory
        if (now := self._position()) != self._read_at:
            self._read_at, self._memory = now, self._read()
        return self._memory

    def _position(self) -> object:
        """The journal's head. Until there is a journal, every one in the home: the next may be ours."""
        folders = [self._journal] if self._journal else map(TrackerFolder, home().glob("journals/[!.]*"))
        return {each.id: each is self._journal and anchor.read(each.anchor) for each in folders}

    def _read(self) -> memory.Memory:
        start = self._state.start
        try:
            if not ((self._position() or self._earlier) and self._repository):
                return memory.Memory()
            with open_journal(self._repository) as journal:
                self._journal = journal.folder if journal.folder.path.exists() else None
                return memory.for_run(logbook(journal, self._earlier), start.run, start.evaluator["digest"])
        except Error as error:
            self._warn(f"The brief goes without the logbook. {error}")
            return memory.Memory()

    @cached_property
    def _repository(self) -> Repository | None:
        return runs.repository_of(self._folder, self._state.checkout, prefer_current=False)

    @cached_property
    def _earlier(self) -> "list[Attempted]":
        """What other runs had decided when this one began."""
        folders = runs.everywhere()
        folders = folders[: folders.index(self._folder)] if self._folder in folders else []
        ours = [each for each in folders if self._repository and runs.belongs(each, self._repository)]
        found = attempts_of(ours[-_EARLIER_RUNS:]) if ours else []
        return [each for each in found if each.time.timestamp() <= self._state.first.time]
