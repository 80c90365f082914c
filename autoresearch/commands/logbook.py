"""`logbook`: the patterns of failure that are kept across runs."""

from datetime import UTC, datetime
from pathlib import Path

import click

from autoresearch.commands.evidence import held_out_option, logbook_repository, paths_argument, read_failures
from autoresearch.errors import InputError
from autoresearch.evidence.journals import open_journal
from autoresearch.logbook import recall, yaml_file
from autoresearch.logbook.entries import LogbookEntries, Mark, MarkStatus, storable_text
from autoresearch.logbook.patterns import Logbook, Pattern
from autoresearch.search import runs
from autoresearch.search.person import person
from autoresearch.terminal import options, output
from autoresearch.terminal.help import group
from autoresearch.util import files
from autoresearch.views import logbook_text
from autoresearch.views.documents import Document


def _logbook() -> Logbook:
    with open_journal(logbook_repository()) as journal:
        return recall.logbook(journal, recall.attempts_of(runs.here()))


def _patterns() -> list[Document]:
    return list(map(logbook_text.pattern, _logbook().patterns()))


def _find(book: Logbook, prefix: str) -> Pattern:
    start = "f-" + prefix.lower().removeprefix("f-")
    found = [each for each in book.patterns() if each.id.startswith(start)]
    if len(found) != 1:
        problem = f"{len(found)} patterns' ids start" if found else "No pattern's id starts"
        raise InputError(f"{problem} with {prefix!r}. `autoresearch logbook list` shows them.")
    return found[0]


_pattern_argument = click.argument(
    "pattern",
    shell_complete=options.completer(lambda *_: {each["id"]: each["status"] for each in _patterns()}),
)


@group("logbook")
def cli() -> None:
    """Keep patterns of failure across runs, for later briefs."""


@cli.command("list")
@options.as_json
def list_(as_json: bool) -> None:
    """List the patterns, the most common first."""
    output.show(_patterns(), as_json, logbook_text.patterns)


@cli.command("update", example="junit.xml")
@paths_argument
@held_out_option
@options.as_json
def update(paths: tuple[str, ...], held_out: bool, as_json: bool) -> None:
    """Store the failures that `evidence mine` finds.

    A PATH may also be an exported logbook. What is stored already is not counted again.
    """
    owner, repository = person("change the logbook"), logbook_repository()
    if held_out and not paths:
        raise InputError("--held-out cannot be taken back, so name the results that it is for.")
    miner = read_failures(paths, held_out)
    if paths:
        miner.attempts += recall.attempts_of(runs.here())
    with open_journal(repository, write=True) as journal:
        book = recall.logbook(journal, [])
        miner.group(book)
        before, new_entries = {each.id for each in book.patterns()}, book.new_entries(miner.contents())
        book.store(journal, new_entries, owner)
    patterns, touched = book.patterns(), {each.pattern for each in new_entries.failures}
    done = logbook_text.miner(miner) | {
        "held_out": sum(book.hides(each) or miner.hides(each) for each in miner.failures.values()),
        "new_failures": len(new_entries.failures),
        "new_patterns": len(touched - before),
        "new_attempts": len(new_entries.attempts),
        "total_patterns": len(patterns),
        "patterns": [logbook_text.pattern(each) for each in patterns if each.id in touched],
    }
    output.show(done, as_json, logbook_text.updated)


@cli.command("show", example="f-66a9c789")
@_pattern_argument
@options.as_json
def show(pattern: str, as_json: bool) -> None:
    """Show a pattern, and the attempts that addressed it."""
    output.show(logbook_text.pattern(_find(_logbook(), pattern)), as_json, logbook_text.one_pattern)


@cli.command("mark", example="f-66a9c789 resolved")
@_pattern_argument
@click.argument("status", type=click.Choice(["open", "resolved", "ignored"]))
@click.option("-m", "--note", default="", help="The reason.")
@options.as_json
def mark(pattern: str, status: MarkStatus, note: str, as_json: bool) -> None:
    """Set a pattern's status. Briefs show only open ones."""
    owner, book = person("change the logbook"), _logbook()
    id = _find(book, pattern).id
    new = Mark(pattern=id, status=status, owner=owner, note=storable_text(note), time=datetime.now(UTC))
    with open_journal(logbook_repository(), write=True) as journal:
        book.store(journal, LogbookEntries(marks=[new]), owner)
    output.show(logbook_text.pattern(_find(book, id)), as_json, logbook_text.one_pattern)


@cli.command("prune", example="--min-count 2")
@click.option(
    "--min-count", type=click.IntRange(1), metavar="N", help="Drop patterns that were seen less often."
)
@click.option("--max-patterns", type=click.IntRange(0), metavar="N", help="Keep the N most common.")
@options.as_json
def prune(min_count: int | None, max_patterns: int | None, as_json: bool) -> None:
    """Drop rare patterns. Rejected attempts always stay."""
    if min_count is None and max_patterns is None:
        raise click.UsageError("Give --min-count, --max-patterns or both.")
    owner, repository = person("change the logbook"), logbook_repository()
    attempts = recall.attempts_of(runs.here())
    with open_journal(repository, write=True) as journal:
        book = recall.logbook(journal, attempts)
        pruned, spared = book.prune(journal, min_count or 1, max_patterns, owner)
    done = {
        "pruned": [each.id for each in pruned],
        "spared": [each.id for each in spared],
        "total_patterns": len(book.patterns()),
    }
    output.show(done, as_json, logbook_text.pruned)


@cli.command("export", example="logbook.yaml")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path), required=False)
@options.as_json
def export(file: Path | None, as_json: bool) -> None:
    """Write the logbook as YAML, to FILE or standard output."""
    book = _logbook()
    text = yaml_file.dump(book)
    if file:
        yaml_file.check_replaceable(file, book)
        try:
            files.write_bytes(file.resolve(), text.encode())
        except OSError as error:
            raise InputError(f"Cannot write {file}: {error.strerror}. Name another file.") from None
    counts = {"patterns": len(book.patterns()), "attempts": len(book.attempts())}
    done = {"output": file and str(file), "yaml": None if file else text} | counts
    output.show(done, as_json, logbook_text.exported)
