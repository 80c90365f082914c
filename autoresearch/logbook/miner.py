"""Collect the failures in the files, folders and runs that one command was given."""

import os
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from autoresearch.errors import InputError, Warn
from autoresearch.evaluation.held_out import RegisteredHeldOut
from autoresearch.evidence.schema import short_digest
from autoresearch.home import RunFolder
from autoresearch.logbook import grouping, signature
from autoresearch.logbook.entries import (
    LogbookEntries,
    Mark,
    MinedFailure,
    PastAttempt,
    redacted,
    storable_text,
)
from autoresearch.logbook.formats import detect, runs
from autoresearch.logbook.patterns import Logbook
from autoresearch.logbook.results import CaseResult, ResultSet
from autoresearch.record.run import Record
from autoresearch.util.text import counted, listing, one_line

_Item = TypeVar("_Item", MinedFailure, PastAttempt, Mark)


@dataclass
class Miner:
    registered: RegisteredHeldOut
    warn: Warn
    held_out: bool = False  # the user passed --held-out
    sources: list[dict[str, object]] = field(default_factory=list)
    passed_over: list[str] = field(default_factory=list)
    outcomes: dict[str, str] = field(default_factory=dict)  # by id, so that each result counts once
    failures: dict[str, MinedFailure] = field(default_factory=dict)
    signatures: dict[str, str] = field(default_factory=dict)  # in full, of the failures that may be grouped
    imported: set[str] = field(default_factory=set)  # from a logbook, so they have their pattern
    private: set[str] = field(default_factory=set)  # results that their own format calls held-out
    # All the results of held-out sources: a list of the failed ones alone would give their score away.
    withheld: set[str] = field(default_factory=set)
    attempts: list[PastAttempt] = field(default_factory=list)
    marks: list[Mark] = field(default_factory=list)

    def contents(self) -> LogbookEntries:
        return LogbookEntries(
            failures=[each for each in self.failures.values() if not self.hides(each)],
            attempts=self.attempts,
            marks=self.marks,
            withheld=sorted(self.withheld),
        )

    def hides(self, failure: MinedFailure) -> bool:
        return failure.id in self.private or failure.id in self.withheld

    def group(self, book: Logbook | None) -> None:
        """Call it once all is read. Held-out failures go last, so that they shape no pattern of the others."""
        settled = [*(self.failures[id] for id in self.imported), *(book.failures() if book else ())]
        hidden = {id for id, each in self.failures.items() if self.hides(each) or (book and book.hides(each))}
        settled = [each for each in settled if each.id not in hidden]
        for ids in (self.failures.keys() - hidden, hidden):
            if new := [self.failures[id] for id in ids - self.imported]:
                self.failures |= (grouped := grouping.by_cause(new, self.signatures, settled))
                settled += grouped.values()

    def add_path(self, path: Path) -> None:
        if run := detect.as_run(path):
            self.add_run(run)
        elif not (self._add_folder(path) if path.is_dir() else self._add_file(path)):
            raise InputError(
                f"{path} holds no test case, task or trial, so there is nothing to mine. "
                "Check that they ran. For a Harbor job, name the whole folder: its own result.json has only totals."
            )

    def _add_folder(self, folder: Path) -> bool:
        found = detect.FolderContents()
        found.walk(folder)
        self.passed_over += map(str, found.ignored)
        if found.unfinished:
            trials = counted(len(found.unfinished), "trial")
            self.warn(
                f"{trials} left no result, and could not be mined: {listing(map(str, found.unfinished))}."
            )
        had_results = [
            self.add_run(RunFolder(path)) if path.is_dir() else self._add_file(path) for path in found.results
        ]
        return any(had_results)

    def _add_file(self, path: Path) -> bool:
        """Returns whether the file held any result."""
        name = min(str(path), os.path.relpath(path), key=len)
        found, held_out = detect.read(path, name), self.registered.contains_path(path)
        if isinstance(found, LogbookEntries):
            self._add_logbook(name, found, held_out or self.held_out)
            return True
        self.take(found, held_out)
        return bool(found.results)

    def add_run(self, folder: RunFolder) -> bool:
        with Record(folder) as record:
            if record.damage:
                self.warn(f"Run {folder.id} is damaged: {record.damage[1]}. Only what came before is mined.")
            self.take(runs.read(record))
            self.attempts += runs.past_attempts(record)
        return True

    def take(self, source: ResultSet, held_out: bool = False) -> None:
        held_out = held_out or self.held_out or source.digest in self.registered.digests
        for result in source.results:
            id = short_digest(result.key)
            if result.outcome == "failed" and id not in self.failures:
                self._add_failure(id, result, source)
            if held_out or result.held_out:
                (self.withheld if held_out else self.private).add(id)
            self.outcomes.setdefault(id, result.outcome)
        outcomes = Counter(result.outcome for result in source.results)
        self._list_source(
            source.name, source.format, len(source.results), outcomes["failed"], outcomes["skipped"]
        )

    def _add_failure(self, id: str, result: CaseResult, source: ResultSet) -> None:
        message, case = redacted(signature.gist(result.message)), redacted(result.case[:2000])
        general = signature.signature(result.category, message, case)
        if not signature.says_nothing(result.category, message):
            self.signatures[id] = general
        self.failures[id] = MinedFailure(
            id=id,
            pattern=signature.pattern_id(general),
            signature=one_line(general, 300),
            case=one_line(case),
            message=one_line(message, 500),
            time=result.time or source.time,
            source=storable_text(source.name),
            format=source.format,
            data=source.digest,
        )

    def _add_logbook(self, name: str, contents: LogbookEntries, held_out: bool) -> None:
        """The file may have been edited, so its texts are redacted again."""
        for each in contents.failures:
            if each.id not in self.imported:
                self.failures[each.id] = _redact_fields(each, "signature", "case", "message", "source")
                self.imported.add(each.id)
            if held_out or each.data in self.registered.digests:
                self.withheld.add(each.id)
            self.outcomes.setdefault(each.id, "failed")
        self.withheld.update(contents.withheld)
        if not held_out:
            self.attempts += [_redact_fields(each, "hypothesis") for each in contents.attempts]
            self.marks += [_redact_fields(each, "note") for each in contents.marks]
        self._list_source(name, "logbook", len(contents.failures), len(contents.failures), 0)

    def _list_source(self, name: str, format: str, cases: int, failures: int, skipped: int) -> None:
        counts = {"cases": cases, "failures": failures, "skipped": skipped}
        self.sources.append({"source": name, "format": format, **counts})


def _redact_fields(item: _Item, *names: str) -> _Item:
    return item.model_copy(update={name: storable_text(getattr(item, name)) for name in names})
