"""`approve`: allow or deny the export of a result."""

from typing import Any

import click

from autoresearch.commands.common import log, open_record
from autoresearch.commands.export import ChosenTree, ablated_option
from autoresearch.errors import Warn
from autoresearch.promotion import approval
from autoresearch.search import runs
from autoresearch.terminal import options, output
from autoresearch.terminal.help import command
from autoresearch.util.units import show_score
from autoresearch.views.documents import Document


def approve(
    run: str | None = None,
    *,
    attempt: int | None = None,
    ablated: bool = False,
    deny: bool = False,
    head: str | None = None,
    comment: str | None = None,
    warn: Warn = log,
) -> Document:
    """`head` is the chain's head in the status or report that was read. If there is newer evidence, it declines."""
    with open_record(runs.find(run).id, warn) as record:
        chosen = ChosenTree(record, attempt, ablated, warn)
        event = approval.approve(record, chosen.attempt, chosen.tree, not deny, head, comment)
        if not deny:
            chosen.warn_of_doubts(warn)
        return {"run": record.folder.id, "score": chosen.score, "gain": chosen.gain, **vars(event)}


@command("approve", example='--comment "Read it all."')
@options.run
@options.attempt_option("This attempt, instead of the best.")
@ablated_option
@click.option("--deny", is_flag=True, help="Say no. It is then not exported until it is approved.")
@click.option(
    "--head", metavar="HASH", help="Only if the evidence is as it was when the chain had this head."
)
@click.option("--comment", metavar="TEXT", help="Recorded with the decision.")
@options.as_json
def cli(as_json: bool, **arguments: Any) -> None:
    """Approve the best tree for export, on the evidence so far.

    A later kept attempt, gain, sealed score or rollback cancels the approval.
    """
    done = approve(**arguments, warn=output.warn)
    which = f"{done['attempt']}, ablated" if arguments["ablated"] else done["attempt"]
    text = (
        f"{done['owner']} {'denied' if arguments['deny'] else 'approved'} attempt {which} "
        f"(score {show_score(done['score'])}): tree {done['tree'][:12]}, at head {done['head'][:12]}."
    )
    output.show(done, as_json, text)
