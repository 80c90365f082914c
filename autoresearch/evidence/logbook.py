"""The patterns of a repository's failures: a fold over its journal."""

from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Self

from autoresearch.evidence.contents import Attempted, Contents, Mark, Sighting
from autoresearch.record.journal import Journal, JournalDamaged
from autoresearch.record.journal_events import LogbookPruned, LogbookUpdated


@dataclass(frozen=True)
class Pattern:
    sightings: list[Sighting]  # oldest first
    attempts: list[Attempted] = field(default_factory=list)  # likewise
    mark: Mark | None = None

    @property
    def id(self) -> str:
        return self.latest.pattern

    @property
    def latest(self) -> Sighting:
        return self.sightings[-1]

    @property
    def count(self) -> int:
        return len(self.sightings)

    @property
    def cases(self) -> list[str]:
        """Newest first."""
        return list(dict.fromkeys(each.case for each in reversed(self.sightings) if each.case))

    @property
    def confidence(self) -> float:
        """Each source halves the doubt. A hundred failures in one report may have one passing cause."""
        return round(1 - 0.5 ** len({(each.source, each.data) for each in self.sightings}), 2)

    @property
    def failed_attempts(self) -> list[Attempted]:
        return [each for each in self.attempts if not each.stands]

    @property
    def status(self) -> str:
        """The last word is a person's or a kept attempt's, unless the failure was seen again after it."""
        if self.mark and self.mark.status == "ignored":
            return "ignored"
        words: list[tuple[datetime, str]] = [(self.mark.time, self.mark.status)] if self.mark else []
        words += [(each.time, "addressed") for each in self.attempts if each.stands]
        time, status = max(words, default=(self.latest.time, "open"))
        return "recurred" if status != "open" and self.latest.time > time else status


def cluster(sightings: Iterable[Sighting]) -> list[Pattern]:
    """The commonest first, and of those the one that was seen last."""
    groups = defaultdict(list)
    for sighting in sorted(sightings, key=lambda each: (each.time, each.id)):
        groups[sighting.pattern].append(sighting)
    patterns = map(Pattern, groups.values())
    return sorted(patterns, key=lambda each: (-each.count, -each.latest.time.timestamp(), each.id))


class Logbook:
    def __init__(self, held_out: Container[str] = ()) -> None:
        """What came from data with one of the digests `held_out` is never shown."""
        self._held_out = held_out
        self._sightings: dict[str, Sighting] = {}
        self._attempts: dict[str, Attempted] = {}
        self._marks: dict[str, Mark] = {}
        self._pruned: set[str] = set()
        self.withheld: set[str] = set()

    @classmethod
    def of(cls, journal: Journal, held_out: Container[str]) -> Self:
        check_whole(journal)
        book = cls(held_out)
        for entry in journal.entries:
            if isinstance(entry.event, LogbookPruned):
                book._pruned.update(entry.event.patterns)
            elif isinstance(entry.event, LogbookUpdated):
                if not (note := journal.note(entry, "entries")):
                    raise JournalDamaged(
                        journal.folder, f"the note of event {entry.seq} is missing or altered"
                    )
                book.add(Contents.model_validate_json(note))
        return book

    def news(self, given: Contents) -> Contents:
        """The part that would change this logbook."""
        withheld = set(given.withheld) - self.withheld
        sightings = {
            each.id: each
            for each in reversed(given.sightings)
            if not (each.id in self._sightings or each.id in withheld or self.hides(each))
        }
        attempts = {
            each.id: each for each in sorted(given.attempts, key=lambda each: each.revised or each.time)
        }
        marks = self._marks
        return Contents(
            sightings=list(sightings.values()),
            attempts=[each for key, each in attempts.items() if each.outdates(self._attempts.get(key))],
            marks=[new for new in given.marks if not (old := marks.get(new.pattern)) or new.time > old.time],
            withheld=sorted(withheld),
        )

    def add(self, news: Contents) -> None:
        self._sightings |= {each.id: each for each in news.sightings}
        self._pruned -= {each.pattern for each in news.sightings}
        self._attempts |= {each.id: each for each in news.attempts}
        self._marks |= {each.pattern: each for each in sorted(news.marks, key=lambda each: each.time)}
        self.withheld.update(news.withheld)

    def store(self, journal: Journal, news: Contents, owner: str) -> None:
        if news != Contents():
            counts = len(news.sightings), len(news.attempts), len(news.marks), len(news.withheld)
            journal.append(LogbookUpdated(owner, *counts), entries=news.model_dump_json())
            self.add(news)

    def hides(self, item: Sighting | Attempted) -> bool:
        return item.id in self.withheld or item.data in self._held_out

    def lacks(self, given: Contents) -> bool:
        """Whether it tells of a failure, an attempt or a mark that is not known here."""
        return self.news(given) != Contents()

    def attempts(self) -> list[Attempted]:
        """Oldest first."""
        public = (each for each in self._attempts.values() if not self.hides(each))
        return sorted(public, key=lambda each: (each.time, each.run, each.attempt))

    def patterns(self) -> list[Pattern]:
        attempts = defaultdict(list)
        for attempt in self.attempts():
            for addressed in attempt.addresses:
                attempts[addressed].append(attempt)
        found = cluster(each for each in self._sightings.values() if not self.hides(each))
        patterns = (Pattern(each.sightings, attempts[each.id], self._marks.get(each.id)) for each in found)
        return [each for each in patterns if each.id not in self._pruned or _is_spared(each)]

    def prune(
        self, journal: Journal, min_count: int, max_patterns: int | None, owner: str
    ) -> tuple[list[Pattern], list[Pattern]]:
        """Those that went, and those that were spared. A new sighting brings one back, with its count."""
        patterns = self.patterns()
        spared = [each for each in patterns if _is_spared(each)]
        common = [each for each in patterns if each.count >= min_count and not _is_spared(each)]
        room = None if max_patterns is None else max(max_patterns - len(spared), 0)
        staying = {each.id for each in (*spared, *common[:room])}
        if gone := [each for each in patterns if each.id not in staying]:
            journal.append(LogbookPruned(owner, [each.id for each in gone]))
            self._pruned.update(each.id for each in gone)
        return gone, spared


def check_whole(journal: Journal) -> None:
    """Part of a journal will not do: the rest may withhold what that part shows."""
    if journal.damage:
        raise JournalDamaged(journal.folder, journal.damage[1])


def _is_spared(pattern: Pattern) -> bool:
    return bool(pattern.failed_attempts or pattern.mark)
