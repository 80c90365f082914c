"""`notes`: what proposers have written down for later attempts."""

from dataclasses import asdict

import click

from autoresearch.commands.common import open_record
from autoresearch.errors import InputError
from autoresearch.evidence.journals import open_journal
from autoresearch.logbook.recall import Recall
from autoresearch.record.journal_events import NoteRemoved
from autoresearch.search import runs
from autoresearch.search.person import person
from autoresearch.terminal import options, output
from autoresearch.terminal.help import command
from autoresearch.util import limits
from autoresearch.util.text import one_line
from autoresearch.views.documents import Document


@command("notes", example="--remove n-5d41402a")
@options.run
@click.option("--remove", metavar="ID", help="Keep this note out of every later brief.")
@options.as_json
def cli(run: str | None, remove: str | None, as_json: bool) -> None:
    """List the notes that a run's proposer can read, newest first, or remove one."""
    with open_record(run, output.warn) as record:
        notes = {each.id: asdict(each) for each in Recall(record, output.warn)().notes}
        if remove is None:
            output.show(
                list(notes.values()), as_json, lambda found: "\n".join(map(_text, found)) or "No notes."
            )
            return
        owner, note = person("remove a note"), notes.get(remove.strip().lower())
        if note is None:
            raise InputError(f"No note has the id {remove!r}. `autoresearch notes` lists them.")
        repository = runs.repository_of(record.folder, record.state.checkout, prefer_current=False)
    with open_journal(repository or runs.repository_here(), write=True) as journal:
        journal.append(NoteRemoved(owner, note["id"]))
    output.show(note, as_json, f"Removed {_text(note)}")


def _text(note: Document) -> str:
    whose = f"attempt {note['attempt']} of run {note['run']} ({note['verdict']})"
    return f"{note['id']}, of {whose}:\n  {one_line(note['text'], limits.NOTE_CHARACTERS)}"
