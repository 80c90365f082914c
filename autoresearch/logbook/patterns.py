"""The logbook itself: the journal's entries, grouped into patterns of failure."""

from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from datetime import datetime

from autoresearch.logbook.entries import LogbookEntries, Mark, MinedFailure, PastAttempt
from autoresearch.record.journal import Journal, JournalDamaged
from autoresearch.record.journal_events import LogbookPruned, LogbookUpdated


@dataclass(frozen=True)
class Pattern:
    failures: list[MinedFailure]  # oldest first
    attempts: list[PastAttempt] = field(default_factory=list)  # likewise
    mark: Mark | None = None

    @property
    def id(self) -> str:
        return self.latest.pattern

    @property
    def latest(self) -> MinedFailure:
        return self.failures[-1]

    @property
    def count(self) -> int:
        return len(self.failures)

    @property
    def cases(self) -> list[str]:
        """Newest first."""
        return list(dict.fromkeys(each.case for each in reversed(self.failures) if each.case))

    @property
    def confidence(self) -> float:
        """Each source halves the doubt. Failures are not counted, since one glitch can fail a hundred tests."""
        return round(1 - 0.5 ** len({(each.source, each.data) for each in self.failures}), 2)

    @property
    def failed_attempts(self) -> list[PastAttempt]:
        return [each for each in self.attempts if not each.still_kept]

    @property
    def status(self) -> str:
        """Set by the latest mark or kept attempt, unless the failure occurred again after that."""
        if self.mark and self.mark.status == "ignored":
            return "ignored"
        changes: list[tuple[datetime, str]] = [(self.mark.time, self.mark.status)] if self.mark else []
        changes += [(each.time, "addressed") for each in self.attempts if each.still_kept]
        time, status = max(changes, default=(self.latest.time, "open"))
        return "recurred" if status != "open" and self.latest.time > time else status


def cluster(failures: Iterable[MinedFailure]) -> list[Pattern]:
    """Group failures into patterns: the most frequent first, and then the most recent."""
    groups = defaultdict(list)
    for failure in sorted(failures, key=lambda each: (each.time, each.id)):
        groups[failure.pattern].append(failure)
    patterns = map(Pattern, groups.values())
    return sorted(patterns, key=lambda each: (-each.count, -each.latest.time.timestamp(), each.id))


class Logbook:
    def __init__(self, journal: Journal, held_out: Container[str]) -> None:
        """Entries from data with one of the digests in `held_out` are never shown."""
        require_intact(journal)
        self._held_out = held_out
        self._failures: dict[str, MinedFailure] = {}
        self._attempts: dict[str, PastAttempt] = {}
        self._marks: dict[str, Mark] = {}
        self._pruned: set[str] = set()
        self.withheld: set[str] = set()
        for entry in journal.entries:
            if isinstance(entry.event, LogbookPruned):
                self._pruned.update(entry.event.patterns)
            elif isinstance(entry.event, LogbookUpdated):
                if not (note := journal.note(entry, "entries")):
                    raise JournalDamaged(
                        journal.folder, f"the note of event {entry.seq} is missing or altered"
                    )
                self.add(LogbookEntries.model_validate_json(note))

    def new_entries(self, given: LogbookEntries) -> LogbookEntries:
        """The entries of `given` that would change this logbook."""
        withheld = set(given.withheld) - self.withheld
        failures = {
            each.id: each
            for each in reversed(given.failures)
            if not (each.id in self._failures or each.id in withheld or self.hides(each))
        }
        attempts = {
            each.id: each for each in sorted(given.attempts, key=lambda each: each.revised or each.time)
        }
        marks = self._marks
        return LogbookEntries(
            failures=list(failures.values()),
            attempts=[each for key, each in attempts.items() if each.is_newer_than(self._attempts.get(key))],
            marks=[new for new in given.marks if not (old := marks.get(new.pattern)) or new.time > old.time],
            withheld=sorted(withheld),
        )

    def add(self, new_entries: LogbookEntries) -> None:
        self._failures |= {each.id: each for each in new_entries.failures}
        self._pruned -= {each.pattern for each in new_entries.failures}
        self._attempts |= {each.id: each for each in new_entries.attempts}
        self._marks |= {each.pattern: each for each in sorted(new_entries.marks, key=lambda each: each.time)}
        self.withheld.update(new_entries.withheld)

    def store(self, journal: Journal, new_entries: LogbookEntries, owner: str) -> None:
        if new_entries != LogbookEntries():
            counts = (
                len(new_entries.failures),
                len(new_entries.attempts),
                len(new_entries.marks),
                len(new_entries.withheld),
            )
            journal.append(LogbookUpdated(owner, *counts), entries=new_entries.model_dump_json(by_alias=True))
            self.add(new_entries)

    def hides(self, item: MinedFailure | PastAttempt) -> bool:
        return item.id in self.withheld or item.data in self._held_out

    def failures(self) -> list[MinedFailure]:
        return [each for each in self._failures.values() if not self.hides(each)]

    def attempts(self) -> list[PastAttempt]:
        """Oldest first."""
        public = (each for each in self._attempts.values() if not self.hides(each))
        return sorted(public, key=lambda each: (each.time, each.run, each.attempt))

    def patterns(self) -> list[Pattern]:
        attempts = defaultdict(list)
        for attempt in self.attempts():
            for addressed in attempt.addresses:
                attempts[addressed].append(attempt)
        found = cluster(self.failures())
        patterns = (Pattern(each.failures, attempts[each.id], self._marks.get(each.id)) for each in found)
        return [each for each in patterns if each.id not in self._pruned or _is_protected(each)]

    def prune(
        self, journal: Journal, min_count: int, max_patterns: int | None, owner: str
    ) -> tuple[list[Pattern], list[Pattern]]:
        """Returns the pruned patterns and the protected ones. A new failure restores a pattern, with its count."""
        patterns = self.patterns()
        protected = [each for each in patterns if _is_protected(each)]
        common = [each for each in patterns if each.count >= min_count and not _is_protected(each)]
        room = None if max_patterns is None else max(max_patterns - len(protected), 0)
        staying = {each.id for each in (*protected, *common[:room])}
        if gone := [each for each in patterns if each.id not in staying]:
            journal.append(LogbookPruned(owner, [each.id for each in gone]))
            self._pruned.update(each.id for each in gone)
        return gone, protected


def require_intact(journal: Journal) -> None:
    """Reading a damaged journal in part could show entries that a later event marked as held out."""
    if journal.damage:
        raise JournalDamaged(journal.folder, journal.damage[1])


def _is_protected(pattern: Pattern) -> bool:
    return bool(pattern.failed_attempts or pattern.mark)
