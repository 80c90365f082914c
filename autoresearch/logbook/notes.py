"""The notes that proposers leave for later attempts, gathered from the records of runs."""

from collections.abc import Iterable
from contextlib import closing, suppress
from math import inf

from autoresearch.errors import Error
from autoresearch.home import RunFolder
from autoresearch.proposers.memory import Note, note_id
from autoresearch.proposers.run_view import own_words
from autoresearch.record import notes
from autoresearch.record.database import Database
from autoresearch.record.events import Decided
from autoresearch.record.journal import Journal
from autoresearch.record.journal_events import NoteRemoved
from autoresearch.record.run import Record
from autoresearch.search import runs

_EARLIER_RUNS = 20  # that have notes


class Notebook:
    """A note that is written again is kept once, as the newest."""

    def __init__(self) -> None:
        self.notes: dict[str, Note] = {}  # by id, oldest first
        self._read: dict[str, int] = {}  # how many events of each run

    def follow(self, record: Record, until: float = inf) -> bool:
        """Read what the run has added since the last call. Returns whether there was a note in it."""
        run, changed = record.state.start.run, False
        for entry in record.entries[self._read.get(run, 0) :]:
            if isinstance(event := entry.event, Decided) and entry.time <= until:
                attempt = record.state.attempts[event.attempt]
                if text := record.text(attempt, "notes"):
                    changed, id = True, note_id(text)
                    self.notes.pop(id, None)
                    if own_words(record, attempt, "notes"):
                        self.notes[id] = Note(id, text, run, attempt.number, event.verdict)
        self._read[run] = len(record.entries)
        return changed

    def add_earlier(self, folders: Iterable[RunFolder], evaluator: str, until: float) -> None:
        """An outer run's verdicts rest on held-out data, so its notes stay in that run."""
        alike = (each for each in folders if runs.origin(each).get("evaluator") == evaluator)
        for folder in list(filter(_has_notes, alike))[-_EARLIER_RUNS:]:
            with suppress(Error), Record(folder) as record:
                if not record.state.config.scores_are_held_out:
                    self.follow(record, until)


def removed(journal: Journal) -> frozenset[str]:
    return frozenset(each.note for _, each in journal.of_kind(NoteRemoved))


def _has_notes(folder: RunFolder) -> bool:
    """Far quicker than to open its record."""
    with suppress(Error), closing(Database(folder.tracker)) as database:
        return notes.any_named(database, "notes")
    return False
