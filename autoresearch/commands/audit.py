"""`audit`: run every gate on a candidate, without a search."""

from typing import Any

import click
from click.core import ParameterSource

from autoresearch.audit import Request, audit, summary
from autoresearch.evidence.journals import open_journal
from autoresearch.git.repository import Repository
from autoresearch.search import runs
from autoresearch.search.objective_file import Adjustments
from autoresearch.terminal import options, output
from autoresearch.terminal.help import command


@command("audit", example="my-branch --base main")
@click.argument("revision", metavar="[REV]", required=False)
@click.option(
    "--base", metavar="REV", help="What it would go into. Default: HEAD, the main line or its parent."
)
@click.option(
    "--objective", type=options.PATH, default="autoresearch.toml", metavar="FILE", help="Sets the gates."
)
@options.boundary
@click.option("--require-holdout", is_flag=True, help="Measure it against the base on the holdout too.")
@click.option("--record", is_flag=True, help="Put the decision in the repository's journal.")
@click.option("--override", metavar="REASON", help="Pass it although a gate fails. This is recorded.")
@options.trust
@click.option("--list", "listed", is_flag=True, help="Show the recorded decisions instead.")
@options.as_json
@click.pass_context
def cli(context: click.Context, /, listed: bool, as_json: bool, **arguments: Any) -> int:
    """Run every gate on a commit, or on the working tree, without a search.

    Exits 1 if one fails. The objective is the base's, so that a candidate cannot loosen it.
    """
    if listed:
        if any(context.get_parameter_source(name) is ParameterSource.COMMANDLINE for name in arguments):
            raise click.UsageError("--list audits nothing. Leave out the other arguments.")
        with open_journal(Repository.around(runs.current_folder())) as journal:
            if journal.damage:
                output.warn(f"The journal is damaged: {journal.damage[1]}. Only what came before is shown.")
            output.show(summary.recorded(journal), as_json, summary.as_table)
        return 0
    adjustments = Adjustments(*map(arguments.pop, ("mutable", "protected", "max_edits")))
    revision = arguments.pop("revision")
    event, notes, seq = audit(Request(revision, adjustments=adjustments, **arguments), output.warn)
    found = summary.document(event, notes.get, seq)
    output.show(found, as_json, summary.decision)
    return int(not found["ok"])
