"""`stop`: end a live run."""

import click

from autoresearch.commands.common import OnProgress, ignore
from autoresearch.search import requests, runs
from autoresearch.terminal import options, output
from autoresearch.terminal.help import command
from autoresearch.terminal.progress import Progress
from autoresearch.views import documents, phrases
from autoresearch.views.results import Status


def stop(run: str | None = None, *, after: bool = False, on_progress: OnProgress = ignore) -> Status:
    """With `after`, the attempts in flight get their verdicts first."""
    folder = runs.find(run)
    if after:
        requests.stop_after(folder, on_progress)
    requests.stop(folder)
    return Status(documents.status(folder))


@command("stop", example="--after")
@options.run
@click.option("--after", is_flag=True, help="Let the attempts in flight finish first.")
@options.as_json
def cli(run: str | None, after: bool, as_json: bool) -> None:
    """Stop a run now. The job in flight is ended, and is done again on resume."""
    with Progress(as_json) as progress:
        status = stop(run, after=after, on_progress=progress.update)
    output.show(status, as_json, phrases.status)
