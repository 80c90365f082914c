"""Commands that take a result to the user's branch, and back."""

import shlex
from pathlib import Path

import click

from autoresearch import api
from autoresearch.cli.output import json_option, run_option, scheduler_option, show, warn
from autoresearch.util.text import listing
from autoresearch.util.units import show_score
from autoresearch.views import terminal

attempt_option = click.option("--attempt", type=int, metavar="N", help="This attempt, and not the best.")
ablated_option = click.option("--ablated", is_flag=True, help="The smallest tree that `ablate` found.")
export_option = click.option(
    "--attempt", type=int, metavar="N", help="This attempt's export, and not the latest."
)

_EXPORTED = {
    "branch": "to the branch {0}.\nTo make it the new baseline: git merge {0}",
    "apply": "onto the checkout, as commits.\nA new run starts from there.",
    "patch": "to {0}.\nTo apply it, from the repository's root: git apply {0}",
    "dir": "to the folder {0}.",
    "artifacts": "as its artifacts, from the evaluation with seed {1}, to {0}.",
}


@click.command()
@run_option
@attempt_option
@ablated_option
@click.option("--deny", is_flag=True, help="Say no. It is then not exported until it is approved.")
@click.option(
    "--head", metavar="HASH", help="Only if the evidence is as it was when the chain had this head."
)
@click.option("--comment", metavar="TEXT", help="Recorded with the decision.")
@json_option
def approve(
    run: str | None,
    attempt: int | None,
    ablated: bool,
    deny: bool,
    head: str | None,
    comment: str | None,
    as_json: bool,
) -> None:
    """Approve the best tree for export, on the evidence so far.

    A later keep, gain, sealed score or rollback voids the approval.
    """
    done = api.approve(
        run, attempt=attempt, ablated=ablated, deny=deny, head=head, comment=comment, warn=warn
    )
    text = (
        f"{done['owner']} {'denied' if deny else 'approved'} attempt {done['attempt']}{', ablated' * ablated} "
        f"(score {show_score(done['score'])}): tree {done['tree'][:12]}, at head {done['head'][:12]}."
    )
    show(done, as_json, lambda _: text)


@click.command()
@run_option
@attempt_option
@click.option("--branch", metavar="NAME", help="As a new branch. Default: autoresearch/RUN-ATTEMPT")
@click.option("--apply", is_flag=True, help="As commits on the checkout's own branch.")
@click.option("--patch", type=Path, metavar="FILE", help="As one patch against the start commit.")
@click.option("--dir", "folder", type=Path, metavar="DIR", help="As a new folder with the whole tree.")
@click.option(
    "--artifacts", type=Path, metavar="DIR", help="Its artifacts, alone or beside one of the above."
)
@ablated_option
@click.option("--if-proven", is_flag=True, help="Decline unless the gain is proven.")
@click.option(
    "--override", metavar="REASON", help="Even if it was refused, or failed its holdout. This is recorded."
)
@json_option
def export(
    run: str | None,
    attempt: int | None,
    branch: str | None,
    apply: bool,
    patch: Path | None,
    folder: Path | None,
    artifacts: Path | None,
    ablated: bool,
    if_proven: bool,
    override: str | None,
    as_json: bool,
) -> None:
    """Export the best tree, by default as a branch with one commit for each keep."""
    done = api.export(
        run,
        attempt=attempt,
        branch=branch,
        apply=apply,
        patch=patch,
        folder=folder,
        artifacts=artifacts,
        if_proven=if_proven,
        ablated=ablated,
        override=override,
        warn=warn,
    )
    what = f"Exported attempt {done['attempt']}{', ablated' * ablated} (score {show_score(done['score'])})"
    lines = [
        f"{what} {how.format(shlex.quote(done[form]), done.get('seed'))}"
        for form, how in _EXPORTED.items()
        if form in done
    ]
    if done["gain"] and done["gain"]["proven"] and done["gain"]["attempt"] == done["attempt"]:
        lines.insert(0, f"Result: {terminal.gain(done['gain'], False)}.")
    show(done, as_json, lambda _: "\n".join(lines))


@click.command()
@click.argument("revision", metavar="[REV]", required=False)
@run_option
@export_option
@click.option(
    "--held-out/--dev",
    default=True,
    help="Where to measure the gain. Default: on the holdout, if there is one.",
)
@scheduler_option
@json_option
def measure(
    revision: str | None,
    run: str | None,
    attempt: int | None,
    held_out: bool,
    scheduler: str | None,
    as_json: bool,
) -> int:
    """Score what was applied against the run's baseline, in fresh pairs.

    REV is HEAD by default, and must hold the export. Exits 0 if the gain holds.
    """
    found = api.measure(revision, run, attempt=attempt, held_out=held_out, scheduler=scheduler, warn=warn)
    show(found, as_json, terminal.measurement)
    return int(found["verdict"] != "better")


@click.command()
@run_option
@export_option
@click.option("--reason", metavar="TEXT", help="For the commit's message and the record.")
@json_option
def rollback(run: str | None, attempt: int | None, reason: str | None, as_json: bool) -> None:
    """Revert an applied export with a new commit. Later work stays."""
    done = api.rollback(run, attempt=attempt, reason=reason, warn=warn)
    changed = f", which changes {listing(done['paths'])}" if done["paths"] else ""
    text = f"Rolled back attempt {done['attempt']} with commit {done['commit'][:12]}{changed}."
    show(done, as_json, lambda _: text)


COMMANDS = (approve, export, measure, rollback)
