"""`rollback`: revert an applied export."""

from typing import Any

import click

from autoresearch.commands.common import log, open_record
from autoresearch.errors import Warn
from autoresearch.promotion.rollback import rollback as revert
from autoresearch.search import runs
from autoresearch.terminal import options, output
from autoresearch.terminal.help import command
from autoresearch.util.text import listing
from autoresearch.views.documents import Document


def rollback(
    run: str | None = None, *, attempt: int | None = None, reason: str | None = None, warn: Warn = log
) -> Document:
    with open_record(runs.find(run).id, warn) as record:
        event, paths = revert(record, attempt, reason, warn)
        return {"run": record.folder.id, "paths": paths, **vars(event)}


@command("rollback", example='--reason "Slower on ARM."')
@options.run
@options.attempt_option("This attempt's export, instead of the latest.")
@click.option("--reason", metavar="TEXT", help="For the commit's message and the record.")
@options.as_json
def cli(as_json: bool, **arguments: Any) -> None:
    """Revert an applied export with a new commit. Later work stays."""
    done = rollback(**arguments, warn=output.warn)
    changed = f", which changes {listing(done['paths'])}" if done["paths"] else ""
    output.show(
        done, as_json, f"Rolled back attempt {done['attempt']} with commit {done['commit'][:12]}{changed}."
    )
