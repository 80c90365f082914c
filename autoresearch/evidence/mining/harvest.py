"""What one command has mined: its sources, and their failures, fit to be stored."""

import os
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from autoresearch.errors import InputError, Warn
from autoresearch.evaluation.held_out import Registered
from autoresearch.evidence import signature
from autoresearch.evidence.contents import Attempted, Contents, Mark, Sighting, fit_text, redacted
from autoresearch.evidence.fields import short_digest
from autoresearch.evidence.mining import attempts, folders, formats
from autoresearch.evidence.mining.results import Result, Source
from autoresearch.home import RunFolder
from autoresearch.record.run import Record
from autoresearch.util.text import counted, listing, one_line

_Item = TypeVar("_Item", Sighting, Attempted, Mark)


@dataclass
class Harvest:
    registered: Registered
    warn: Warn
    held_out: bool = False  # a person says that all of it is
    sources: list[dict[str, object]] = field(default_factory=list)
    passed_over: list[str] = field(default_factory=list)
    tally: Counter[str] = field(default_factory=Counter)  # by outcome, each result once
    sightings: dict[str, Sighting] = field(default_factory=dict)
    private: set[str] = field(default_factory=set)  # results that their own format calls held-out
    # All the results of held-out sources: a list of the failed ones alone would give their score away.
    withheld: set[str] = field(default_factory=set)
    attempts: list[Attempted] = field(default_factory=list)
    marks: list[Mark] = field(default_factory=list)
    _seen: set[str] = field(default_factory=set)

    def contents(self) -> Contents:
        return Contents(
            sightings=[each for each in self.sightings.values() if not self.hides(each)],
            attempts=self.attempts,
            marks=self.marks,
            withheld=sorted(self.withheld),
        )

    def hides(self, sighting: Sighting) -> bool:
        return sighting.id in self.private or sighting.id in self.withheld

    def take_path(self, path: Path) -> None:
        if run := folders.as_run(path):
            self.take_run(run)
        elif not (self._take_folder(path) if path.is_dir() else self._take_file(path)):
            raise InputError(
                f"{path} holds no test case, task or trial, so it cannot say that none failed. "
                "Check that they ran. Of a Harbor job, name the whole folder: its own result.json has only totals."
            )

    def _take_folder(self, folder: Path) -> bool:
        found = folders.look(folder)
        self.passed_over += map(str, found.passed_over)
        if found.unfinished:
            trials = counted(len(found.unfinished), "trial")
            self.warn(
                f"{trials} left no result, and could not be mined: {listing(map(str, found.unfinished))}."
            )
        held = [
            self.take_run(RunFolder(path)) if path.is_dir() else self._take_file(path)
            for path in found.results
        ]
        return any(held)

    def _take_file(self, path: Path) -> bool:
        """Whether it held anything."""
        name = min(str(path), os.path.relpath(path), key=len)
        found, held_out = formats.read(path, name), self.registered.has_place(path)
        if isinstance(found, Contents):
            self._take_logbook(name, found, held_out or self.held_out)
            return True
        self.take(found, held_out)
        return bool(found.results)

    def take_run(self, folder: RunFolder) -> bool:
        with Record(folder) as record:
            if record.damage:
                self.warn(f"Run {folder.id} is damaged: {record.damage[1]}. Only what came before is mined.")
            self.take(attempts.read(record))
            self.attempts += attempts.worth_remembering(record)
        return True

    def take(self, source: Source, held_out: bool = False) -> None:
        held_out = held_out or self.held_out or source.digest in self.registered.digests
        for result in source.results:
            id = short_digest(result.key)
            if result.outcome == "failed":
                self.sightings.setdefault(id, _sighting(id, result, source))
            if held_out or result.held_out:
                (self.withheld if held_out else self.private).add(id)
            self._count(id, result.outcome)
        outcomes = Counter(result.outcome for result in source.results)
        self._list(source.name, source.format, len(source.results), outcomes["failed"], outcomes["skipped"])

    def _take_logbook(self, name: str, contents: Contents, held_out: bool) -> None:
        """It may have been edited, so its texts are redacted as any others."""
        for each in contents.sightings:
            self.sightings.setdefault(each.id, _fit(each, "signature", "case", "message", "source"))
            if held_out or each.data in self.registered.digests:
                self.withheld.add(each.id)
            self._count(each.id, "failed")
        self.withheld.update(contents.withheld)
        if not held_out:
            self.attempts += [_fit(each, "hypothesis") for each in contents.attempts]
            self.marks += [_fit(each, "note") for each in contents.marks]
        self._list(name, "logbook", len(contents.sightings), len(contents.sightings), 0)

    def _count(self, id: str, outcome: str) -> None:
        self.tally[outcome] += id not in self._seen
        self._seen.add(id)

    def _list(self, name: str, format: str, cases: int, failures: int, skipped: int) -> None:
        counts = {"cases": cases, "failures": failures, "skipped": skipped}
        self.sources.append({"source": name, "format": format, **counts})


def _sighting(id: str, result: Result, source: Source) -> Sighting:
    message, case = redacted(signature.gist(result.message)), redacted(result.case[:2000])
    general = signature.signature(result.category, message, case)
    return Sighting(
        id=id,
        pattern=signature.pattern_id(general),
        signature=one_line(general, 300),
        case=one_line(case),
        message=one_line(message, 500),
        time=result.time or source.time,
        source=fit_text(source.name),
        format=source.format,
        data=source.digest,
    )


def _fit(item: _Item, *names: str) -> _Item:
    return item.model_copy(update={name: fit_text(getattr(item, name)) for name in names})
