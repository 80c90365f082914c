"""The commands that record and sum up agents' work."""

from collections.abc import Callable
from typing import IO, Any

import click

from autoresearch import api
from autoresearch.cli.output import json_option, show, warn
from autoresearch.evidence import batch
from autoresearch.evidence import text as views
from autoresearch.util import limits


def _choosing(command: Callable[..., None]) -> Callable[..., None]:
    for field in reversed(batch.FILTERS):
        help = f"Only records with this {field.replace('_', ' ')}."
        command = click.option(batch.flag(field), multiple=True, metavar="NAME", help=help)(command)
    command = click.option("--no-runs", is_flag=True, help="Leave out the attempts of runs.")(command)
    return click.option("--run", metavar="ID", help="Only the attempts of this run.")(command)


@click.group()
def evidence() -> None:
    """Record what agents did, sum it up, and mine its failures."""


@evidence.command()
@click.argument("file", type=click.File("rb"))
@json_option
def record(file: IO[bytes], as_json: bool) -> None:
    """Store records of agents' work, or feedback on them.

    FILE is JSON or JSON Lines, and - is standard input. All of it is stored, or none.
    The page `evidence` of the docs lists the fields.
    """
    label = "standard input" if file.name == "<stdin>" else file.name
    show(api.record_evidence(file.read(limits.RESULT_BYTES + 1), label), as_json, views.recorded)


@evidence.command("list")
@_choosing
@click.option("--last", type=click.IntRange(1), metavar="N", help="Only the last N records.")
@json_option
def list_records(as_json: bool, **choice: Any) -> None:
    """List the records and the runs' attempts, oldest first."""
    show(api.evidence(warn=warn, **choice), as_json, views.records)


@evidence.command()
@_choosing
@click.option(
    "--compare", nargs=2, metavar="OLD NEW", help="Two generations. Default: each against the one before."
)
@json_option
def summary(as_json: bool, **choice: Any) -> None:
    """Give the share of successes in a batch, by generation.

    A batch that mixes task sets, models, evaluators, context policies or runtimes is refused.
    """
    show(api.evidence_summary(warn=warn, **choice), as_json, views.summary)
