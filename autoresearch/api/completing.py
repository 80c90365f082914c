"""What a shell may offer for a word that begins with `start`. No description is a proposer's text."""

from contextlib import suppress

from autoresearch.errors import InputError
from autoresearch.record.run import Record
from autoresearch.search import runs as finder
from autoresearch.views import documents


def runs(start: str) -> dict[str, str]:
    """This repository's, the latest first, or if none of them fits, any on this host."""
    folders = []
    with suppress(InputError):
        folders = [folder for folder in finder.here() if folder.id.startswith(start)]
    return {
        folder.id: f"started {documents.timestamp(finder.origin(folder).get('time', 0))[:16]} UTC"
        for folder in reversed(folders or finder.everywhere())
    }


def attempts(run: str | None, start: str) -> dict[str, str]:
    with Record(finder.find(run, to_read=True)) as record:
        numbered = ((str(number), each) for number, each in enumerate(record.state.attempts))
        return {number: each.verdict or "in flight" for number, each in numbered if number.startswith(start)}
