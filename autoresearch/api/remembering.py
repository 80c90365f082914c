"""Mining failures, and the logbook that keeps their patterns."""

import os
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, cast

from autoresearch.api.common import Warn, log
from autoresearch.errors import InputError
from autoresearch.evidence import logbook_text as documents
from autoresearch.git.repository import Repository
from autoresearch.search import runs as finder
from autoresearch.util import files
from autoresearch.views.documents import Document

if TYPE_CHECKING:
    from autoresearch.evidence.logbook import Logbook, Pattern
    from autoresearch.evidence.mining.harvest import Harvest

Paths = Sequence[str | Path]


def mine(paths: Paths = (), *, held_out: bool = False, warn: Warn = log) -> Document:
    """Cluster the failures in files, folders and runs, or else in this repository's runs and records."""
    from autoresearch.evidence.logbook import cluster

    harvest = _harvest(paths, held_out, warn)
    clusters = [
        documents.cluster(each) | {"held_out": sum(map(harvest.hides, each.sightings))}
        for each in cluster(harvest.sightings.values())
    ]
    return documents.harvest(harvest) | {"clusters": clusters}


def update_logbook(paths: Paths = (), *, held_out: bool = False, warn: Warn = log) -> Document:
    """Store what `mine` finds, and the attempts of this repository's runs."""
    from autoresearch.evidence import recall
    from autoresearch.evidence.journals import open_journal
    from autoresearch.search.person import person

    owner, repository = person("change the logbook"), _repository()
    if held_out and not paths:
        raise InputError("--held-out cannot be taken back, so name the results that it is for.")
    harvest = _harvest(paths, held_out, warn)
    harvest.attempts += recall.attempts_of(finder.here()) if paths else []
    with open_journal(repository, write=True) as journal:
        book = recall.logbook(journal, [])
        before, news = {each.id for each in book.patterns()}, book.news(harvest.contents())
        book.store(journal, news, owner)
    patterns, touched = book.patterns(), {each.pattern for each in news.sightings}
    return documents.harvest(harvest) | {
        "held_out": sum(book.hides(each) or harvest.hides(each) for each in harvest.sightings.values()),
        "new_failures": len(news.sightings),
        "new_patterns": len(touched - before),
        "new_attempts": len(news.attempts),
        "total_patterns": len(patterns),
        "patterns": [documents.pattern(each) for each in patterns if each.id in touched],
    }


def logbook() -> list[Document]:
    """The commonest pattern first."""
    return list(map(documents.pattern, _logbook().patterns()))


def logbook_pattern(pattern: str) -> Document:
    return documents.pattern(_find(_logbook(), pattern))


def mark_pattern(pattern: str, status: str, note: str = "") -> Document:
    from autoresearch.evidence.contents import Contents, Mark, Setting, fit_text
    from autoresearch.evidence.journals import open_journal
    from autoresearch.search.person import person

    owner, found = person("change the logbook"), _find(book := _logbook(), pattern)
    mark = Mark(
        pattern=found.id,
        status=cast(Setting, status),
        owner=owner,
        note=fit_text(note),
        time=datetime.now(UTC),
    )
    with open_journal(_repository(), write=True) as journal:
        book.store(journal, Contents(marks=[mark]), owner)
    return documents.pattern(_find(book, found.id))


def prune_logbook(min_count: int = 1, max_patterns: int | None = None) -> Document:
    from autoresearch.evidence import recall
    from autoresearch.evidence.journals import open_journal
    from autoresearch.search.person import person

    owner, repository = person("change the logbook"), _repository()
    attempts = recall.attempts_of(finder.here())
    with open_journal(repository, write=True) as journal:
        book = recall.logbook(journal, attempts)
        gone, spared = book.prune(journal, min_count, max_patterns, owner)
    return {
        "pruned": [each.id for each in gone],
        "spared": [each.id for each in spared],
        "total_patterns": len(book.patterns()),
    }


def export_logbook(output: Path | None = None) -> Document:
    """Without `output`, the YAML is in the document."""
    from autoresearch.evidence import sharing

    book = _logbook()
    text = sharing.dump(book)
    if output:
        sharing.check_replaceable(output, book)
        try:
            files.write_bytes(output.resolve(), text.encode())
        except OSError as error:
            raise InputError(f"Cannot write {output}: {error.strerror}. Name another file.") from None
    counts = {"patterns": len(book.patterns()), "attempts": len(book.attempts())}
    return {"output": output and str(output), "yaml": None if output else text} | counts


def _repository() -> Repository:
    if repository := Repository.find(finder.current_folder()):
        return repository
    raise InputError(
        "A logbook belongs to a git repository, and this folder is in none. Go to the repository."
    )


def _logbook() -> "Logbook":
    from autoresearch.evidence import recall
    from autoresearch.evidence.journals import open_journal

    with open_journal(_repository()) as journal:
        return recall.logbook(journal, recall.attempts_of(finder.here()))


def _find(book: "Logbook", prefix: str) -> "Pattern":
    start = "f-" + prefix.lower().removeprefix("f-")
    found = [each for each in book.patterns() if each.id.startswith(start)]
    if len(found) != 1:
        problem = f"{len(found)} patterns' ids start" if found else "No pattern's id starts"
        raise InputError(f"{problem} with {prefix!r}. `autoresearch logbook list` shows them.")
    return found[0]


def _harvest(paths: Paths, held_out: bool, warn: Warn) -> "Harvest":
    from autoresearch.evaluation.held_out import Registered
    from autoresearch.evidence.journals import open_journal
    from autoresearch.evidence.logbook import check_whole
    from autoresearch.evidence.mining import records
    from autoresearch.evidence.mining.harvest import Harvest

    harvest = Harvest(Registered(), warn, held_out)
    for path in paths:
        if os.path.lexists(path):
            harvest.take_path(Path(path))
        elif finder.exists(str(path)):
            harvest.take_run(finder.find(str(path), to_read=True))
        else:
            raise InputError(
                f"{str(path)!r} is no file, folder or run. `autoresearch runs --all` lists the runs."
            )
    if not paths:
        with open_journal(_repository()) as journal:
            check_whole(journal)
            if (recorded := records.of_journal(journal)).results:
                harvest.take(recorded)
        for folder in finder.here():
            harvest.take_run(folder)
        if not harvest.sources:
            raise InputError(
                "This repository has no run or record to mine. Name a file or folder of results."
            )
    return harvest
