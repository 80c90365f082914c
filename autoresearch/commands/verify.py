"""`verify`: check a run, a bundle or a journal."""

import dataclasses
import re
from pathlib import Path

import click

from autoresearch.bundle import reader, summary
from autoresearch.bundle.verify import RunOnDisk, Verification
from autoresearch.bundle.verify import verify as verify_source
from autoresearch.commands.common import log, open_record
from autoresearch.errors import InputError, Warn
from autoresearch.evidence import journals
from autoresearch.record.database import Damaged
from autoresearch.search import runs
from autoresearch.terminal import options, output
from autoresearch.terminal.help import command
from autoresearch.views.documents import Document


def verify(run: str | None = None, *, head: str | None = None, warn: Warn = log) -> Document:
    """`head` is a hash that the chain must end in."""
    head, folder = _hash(head), runs.find(run, to_read=True)
    found = verify_source(RunOnDisk(folder), head)
    if found.problem is None:
        open_record(folder.id, warn).close()  # for its warnings
    return {"run": folder.id, "ok": found.problem is None} | dataclasses.asdict(found) | {"published": head}


def verify_bundle(path: Path, *, head: str | None = None) -> Document:
    """It needs no home and no repository, and writes nothing. Only an intact bundle has a `run` and `shows`."""
    head, run, shows = _hash(head), None, None
    try:
        with reader.opened(path) as bundled:
            found = verify_source(bundled, head)
            if found.problem is None:
                run, shows = bundled.record.state.start.run, summary.document(bundled.record)
    except Damaged as damaged:
        found = Verification(problem=damaged.problem)
    outcome = {"run": run, "ok": found.problem is None} | dataclasses.asdict(found)
    return outcome | {"bundle": str(path), "published": head, "shows": shows}


def _hash(given: str | None) -> str | None:
    if given is None:
        return None
    if not (match := re.fullmatch(r"(?:sha256:)?([0-9a-f]{64})", given.strip().lower())):
        raise InputError("--head takes all 64 hex digits of a head, as `autoresearch verify` prints it.")
    return match[1]


@command("verify", example="run.zip")
@click.argument("bundle", metavar="[FILE]", type=options.PATH, required=False)
@options.run
@click.option("--head", metavar="HASH", help="Fail unless the chain ends in this hash, as it was published.")
@click.option(
    "--journal", is_flag=True, help="Check this repository's journal, which need only contain HASH."
)
@options.as_json
def cli(bundle: Path | None, run: str | None, head: str | None, journal: bool, as_json: bool) -> int:
    """Check the hash chain, the notes and every tree of a run, or of the bundle FILE."""
    if bundle and run:
        raise click.UsageError("FILE is a bundle, and --run names a run on this host. Choose one.")
    if journal and (bundle or run):
        raise click.UsageError("The journal belongs to no run and no bundle. Give --journal alone.")
    if journal:
        checked = journals.verify(runs.repository_here(), _hash(head))
        found = {"ok": checked.problem is None} | dataclasses.asdict(checked)
        output.show(found, as_json, summary.of_journal)
    elif bundle:
        output.show(found := verify_bundle(bundle, head=head), as_json, summary.of_bundle)
    else:
        output.show(found := verify(run, head=head, warn=output.warn), as_json, summary.of_run)
    return int(not found["ok"])
