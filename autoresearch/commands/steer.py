"""`steer`: give the proposer more guidance."""

import click

from autoresearch.search import requests, runs
from autoresearch.terminal import options, output
from autoresearch.terminal.help import command
from autoresearch.views import documents
from autoresearch.views.results import Status


def steer(text: str, run: str | None = None) -> Status:
    """Add guidance to every later brief. `queued` is true if the run has not recorded it yet."""
    folder = runs.find(run)
    recorded = requests.steer(folder, text)
    return Status(documents.status(folder) | {"queued": not recorded})


@command("steer", example='"Leave the lexer alone."')
@click.argument("text")
@options.run
@options.as_json
def cli(text: str, run: str | None, as_json: bool) -> None:
    """Add guidance to every later brief of a run."""
    status = steer(text, run)
    if status["queued"]:
        message = "Queued: the run is busy or suspended, and has not answered. `status` lists it once it is recorded."
    elif status.state == "running":
        message = "Recorded. Every later brief will have it."
    else:
        message = f"Recorded. Every later brief will have it, once the run goes on: it is {status.state}."
    output.show(status, as_json, message)
