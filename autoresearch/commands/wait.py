"""`wait`: follow a run until it ends."""

import click

from autoresearch.commands.common import OnProgress, ignore
from autoresearch.commands.status import print_outcome
from autoresearch.search import requests, runs
from autoresearch.terminal import options
from autoresearch.terminal.help import command
from autoresearch.terminal.progress import Progress
from autoresearch.views import documents
from autoresearch.views.results import Status


def wait(run: str | None = None, *, timeout: float | None = None, on_progress: OnProgress = ignore) -> Status:
    """Wait until the run ends. After `timeout` seconds it returns anyway, with the state `running`."""
    folder = runs.find(run)
    requests.wait(folder, on_progress, timeout)
    return Status(documents.status(folder))


@command("wait", example="--timeout 1h")
@options.run
@click.option(
    "--timeout", callback=options.duration, metavar="TIME", help="Give up after this long, with status 1."
)
@options.as_json
def cli(run: str | None, timeout: float | None, as_json: bool) -> int:
    """Follow a run until it ends. Ctrl-C leaves it running."""
    with Progress(as_json) as progress:
        status = wait(run, timeout=timeout, on_progress=progress.update)
    return print_outcome(status, as_json, ran_here=False) or int(status.state == "running")
