"""Commands that hand a run's record to others, and check one."""

from pathlib import Path

import click

from autoresearch import api
from autoresearch.bundle import summary
from autoresearch.cli.output import json_option, run_option, show, warn


@click.command()
@run_option
@click.option(
    "--output",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="A web page (.html) or a pull request's text (.md). Default: a page in the run's folder.",
)
@click.option(
    "--bundle",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Write the chain, the trees and the evaluator's identity to this new zip file.",
)
@click.option(
    "--allow",
    multiple=True,
    metavar="PLACE",
    help="What looks like a credential at this path or glob is none. May be repeated.",
)
@json_option
def report(
    run: str | None, output: Path | None, bundle: Path | None, allow: tuple[str, ...], as_json: bool
) -> None:
    """Write a run's report, or pack it for others to check.

    Neither has secrets or held-out results. No file is replaced, but for an unedited report.
    """
    show(api.report(run, output=output, bundle=bundle, allow=allow, warn=warn), as_json, summary.written)


@click.command()
@click.argument("bundle", metavar="[FILE]", type=click.Path(path_type=Path), required=False)
@run_option
@click.option("--head", metavar="HASH", help="Fail unless the chain ends in this hash, as it was published.")
@click.option("--journal", is_flag=True, help="Check this repository's journal, which need only hold HASH.")
@json_option
def verify(bundle: Path | None, run: str | None, head: str | None, journal: bool, as_json: bool) -> int:
    """Check the hash chain, the notes and every tree of a run, or of the bundle FILE."""
    if bundle and run:
        raise click.UsageError("FILE is a bundle, and --run names a run on this host. Choose one.")
    if journal and (bundle or run):
        raise click.UsageError("The journal belongs to no run and no bundle. Give --journal alone.")
    if journal:
        show(found := api.verify_journal(head=head), as_json, summary.of_journal)
        return int(not found["ok"])
    found = api.verify_bundle(bundle, head=head) if bundle else api.verify(run, head=head, warn=warn)
    show(found, as_json, summary.of_bundle if bundle else summary.of_run)
    return int(not found["ok"])


COMMANDS = (report, verify)
